"""`learn survival` on three public tables and five of scikit-survival's, from written rule files, beside its ridge Cox.

Four shuffles of stratified 5-fold cross-validation (one on the two largest of the five), with the same folds for both.
A C-index is scikit-survival's, as the mean over the folds. The peer gets a prepared matrix, and chooses its ridge in
each fold by 5 inner folds. Times are CPU times on one thread. Last, the outcomes are shuffled by person, and the card
must not beat chance.
"""

import time

import numpy as np
import pandas as pd
from measuring import SHARED_DATA, Ratio
from scipy.stats import binom
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv import datasets
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

import plainrule
from plainrule.models.cox import RiskSets, fit_cox

SHUFFLES, RIDGES, NULL_RUNS = 4, (1, 10, 100), 60
DEFAULTS_CHOSEN_ON = ("gbsg2", "heart-failure")  # In other shuffles, and on simulated cohorts.
HORIZONS = {"gbsg2": "5y", "heart-failure": "90d", "support2": "1y"}
BUNDLED = {"whas500": "1y", "veterans_lung_cancer": "90d", "aids": "180d", "flchain": "5y", "breast_cancer": "5y"}


def table(name):
    if name in BUNDLED:
        X, y = getattr(datasets, f"load_{name}")()
        event, days = (y[field] for field in y.dtype.names)
        # `chapter` is the cause of death.
        frame = X.drop(columns="chapter", errors="ignore").assign(event=event, time=days)
        codes = {"gender": {"0": "male", "1": "female"}, "sex": {"1": "male", "2": "female"}}
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object)).replace(codes)
        if "raceth" in frame:
            frame["raceth"] = "group " + frame["raceth"]
    else:
        frame = pd.read_csv(SHARED_DATA / "survival" / f"{name}.csv")
    if name == "heart-failure":
        frame["sex"] = frame["sex"].map({0: "female", 1: "male"})
    return frame.sample(2000, random_state=0) if len(frame) > 2000 else frame


def timed(job, *arguments):
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def preparation():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def one_fold(X, y, known, new, horizon):
    def c_index(risks):
        return concordance_index_censored(y["event"][new], y["time"][new], risks)[0]

    learner = plainrule.models.Survival(horizon, time_unit="days", allow_gaps=True)
    _, seconds = timed(learner.fit, X.iloc[known], y[known])
    # Every row must be ranked, so one that the rules decline counts as a case with no evidence.
    risks = pd.Series(learner.predict(X.iloc[new]))
    found = {"C": c_index(risks.fillna(risks.mean())), "items": len(learner.rule_set_.plan.inputs), "seconds": seconds}
    columns = preparation()
    training, held_out = columns.fit_transform(X.iloc[known]), columns.transform(X.iloc[new])
    inner = StratifiedKFold(5, shuffle=True, random_state=0).split(training, y["event"][known])
    search = GridSearchCV(CoxPHSurvivalAnalysis(), {"alpha": RIDGES}, cv=list(inner))
    _, found["peer tuned"] = timed(search.fit, training, y[known])
    found["peer C"] = c_index(search.predict(held_out))
    _, found["peer fit"] = timed(CoxPHSurvivalAnalysis(alpha=RIDGES[1]).fit, training, y[known])
    _, found["one fit"] = timed(lambda: fit_cox(training, RiskSets.of(y["time"][known], y["event"][known]), RIDGES[1]))
    return found


def compare(name, horizon):
    frame = table(name)
    shuffles = 1 if name in ("aids", "flchain") else SHUFFLES
    X, y = frame.drop(columns=["time", "event"]), Surv.from_arrays(frame["event"], frame["time"])
    folds = (StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y["event"]) for seed in range(shuffles))
    found = pd.DataFrame([one_fold(X, y, *fold, horizon) for shuffle in folds for fold in shuffle]).mean()
    lead, peer_seconds = found["C"] - found["peer C"], found["peer fit"]
    print(
        f"{name}{' (defaults were chosen on it)' if name in DEFAULTS_CHOSEN_ON else ''}: C-index {found['C']:.3f} with "
        f"{found['items']:.1f} of {X.shape[1]} columns; ridge Cox on all {found['peer C']:.3f}; "
        f"difference {lead:+.4f} (target at least -0.01, {'met' if lead >= -0.01 else 'MISSED'})"
    )
    if name in BUNDLED:
        return
    peer = "scikit-survival, one ridge Cox fit"
    print(Ratio(f"One ridge Cox fit on {name}", peer, found["one fit"], peer_seconds, 2))
    job = f"Survival.fit on {name}, from the data frame to the rule file"
    print(Ratio(job, "scikit-survival, its ridge chosen by 5 inner folds", found["seconds"], found["peer tuned"], 2))
    print(Ratio(job, peer, found["seconds"], peer_seconds, 2))


def beats_chance(seed):
    """Every other run has three noisy visits of each person, under a header that says nothing."""
    random, frame = np.random.default_rng(seed), table("heart-failure").sample(150, random_state=seed)
    frame[["time", "event"]] = frame[["time", "event"]].to_numpy()[random.permutation(len(frame))]
    if seed % 2:
        frame = pd.concat([frame.assign(k=[f"k{at}" for at in range(len(frame))])] * 3)
        frame["serum_creatinine"] *= random.normal(1, 0.03, len(frame))
    options = {"time": "time", "event": "event", "horizon": 90, "repeats": 1, "jobs": 1}
    card = plainrule.learn("survival", frame.reset_index(drop=True), **options)
    return card.findings.survival.figures.c_index.low > 0.5


def main():
    for name, horizon in (HORIZONS | BUNDLED).items():
        compare(name, horizon)
    count, allowed = sum(map(beats_chance, range(NULL_RUNS))), binom.ppf(0.95, NULL_RUNS, 0.025)
    print(
        f"Outcomes shuffled by person: the C-index's interval lies above chance in {count} of {NULL_RUNS} runs "
        f"(target at most {allowed:.0f}, {'met' if count <= allowed else 'MISSED'})"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
