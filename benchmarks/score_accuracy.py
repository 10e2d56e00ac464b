"""`score` and `points` on nine public tables, from written rule files, beside tuned ridge and fasterrisk.

score_accuracy.py [TABLE...] runs four shuffles of stratified 5-fold cross-validation, with the same folds for all.
An AUC is the mean over the folds, and a calibration slope the mean over the shuffles. A time is the CPU time of all
fits: for plainrule from the data frame to the rule file, and for fasterrisk only its search on a prepared matrix.
fasterrisk pins an old numpy, so set FASTERRISK_PYTHON to the Python of an environment that has it.
"""

import os
import pickle
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from measuring import SHARED_DATA, Ratio
from scipy.special import logit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import plainrule

SHUFFLES = 4
DEFAULTS_CHOSEN_ON = ["oasis1", "heart-cleveland", "darwin-alzheimer", "support2"]
FASTERRISK = """
import pickle, sys, time, numpy as np
from fasterrisk.fasterrisk import RiskScoreOptimizer
answers, channel, sys.stdout = [], sys.stdout.buffer, sys.stderr
for X, y, new in pickle.load(sys.stdin.buffer):
    search = RiskScoreOptimizer(X=np.array(X), y=2.0 * np.array(y) - 1, k=8)
    start = time.process_time()
    search.optimize()
    multiplier, intercept, points = search.get_models(0)
    seconds = time.process_time() - start
    answers.append(((1 / (1 + np.exp(-(intercept + np.array(new) @ points) / multiplier))).tolist(), seconds))
pickle.dump(answers, channel)
"""


def tables():
    def split(path, target, positive, *dropped):
        table = pd.read_csv(SHARED_DATA / f"{path}.csv")
        return path.partition("/")[2], table.drop(columns=[target, *dropped]), table[target] == positive

    old = pd.read_csv(SHARED_DATA / "oasis" / "oasis1.csv").query("age >= 60").dropna(subset="dementia")
    yield "oasis1", old[["sex", "age"]].join(old.loc[:, "BrainMaskVol":]), old["dementia"] == 1
    yield split("tables/heart-cleveland", "num", ">50_1")
    yield split("tables/darwin-alzheimer", "class", "P", "ID")
    yield split("tables/support2", "hospdead", 1)
    yield split("tables/breast-wisconsin", "Class", "malignant")
    name, frame, labels = split("tables/mammographic-mass", "severity", 1, "birads")
    yield name, frame.astype({"shape": "category", "margin": "category"}), labels
    yield split("tables/wdbc", "malignant", 1)
    yield split("tables/spectf", "abnormal", 1)
    yield split("norms/oasis2-synthseg", "dementia", 1, "id", "Group", "CDR", "MMSE")


def folds_of(y):
    return [
        fold for seed in range(SHUFFLES) for fold in StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y)
    ]


def prepared(X, y, training, held_out):
    """What the peers get: training medians for gaps, standard scores, and a column for each category."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return columns.fit_transform(X.iloc[training]), y.to_numpy()[training], columns.transform(X.iloc[held_out])


def timed(model, X, y, new):
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    # Every model must rank every row, so one that the rules decline counts as a case with no evidence.
    return np.nan_to_num(model.predict_proba(new)[:, 1], nan=np.mean(y)), seconds


def ridge(X, y, new):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return timed(LogisticRegressionCV(Cs=np.logspace(-4, 2, 13), scoring="neg_log_loss", max_iter=500), X, y, new)


def fasterrisk(python, splits):
    plain = pickle.dumps([[part.tolist() for part in split] for split in splits])
    return pickle.loads(subprocess.run([python, "-c", FASTERRISK], input=plain, check=True, capture_output=True).stdout)


def figures(answers, y, folds):
    truths, chances = [y.to_numpy()[held_out] for _, held_out in folds], [np.array(found) for found, _ in answers]
    log_odds = logit(np.concatenate(chances).clip(1e-6, 1 - 1e-6))
    shuffles = zip(np.split(log_odds, SHUFFLES), np.split(np.concatenate(truths), SHUFFLES), strict=True)
    return {
        "AUC": np.mean(list(map(roc_auc_score, truths, chances))),
        "slope": np.mean(
            [LogisticRegression(C=1e6).fit(odds[:, None], truth).coef_.item() for odds, truth in shuffles]
        ),
        "seconds": sum(seconds for _, seconds in answers),
    }


def compared(X, y, python):
    folds = folds_of(y)
    splits = [prepared(X, y, *fold) for fold in folds]
    answers = {
        name: [timed(learner(allow_gaps=True), X.iloc[known], y.iloc[known], X.iloc[new]) for known, new in folds]
        for name, learner in (("score", plainrule.models.Score), ("points", plainrule.models.Points))
    }
    answers |= {"ridge": [ridge(*split) for split in splits], "fasterrisk": fasterrisk(python, splits)}
    return pd.DataFrame({name: figures(found, y, folds) for name, found in answers.items()}).stack()


def verdict(what, value, least, most=np.inf):
    target = f"{least:g} to {most:g}" if most < np.inf else f"at least {least:g}"
    print(f"{what}: {value:.4f} (target {target}, {'met' if least <= value <= most else 'MISSED'})")


def main(python, names):
    found = pd.DataFrame({name: compared(X, y, python) for name, X, y in tables() if name in (names or [name])}).T
    others = found.drop(DEFAULTS_CHOSEN_ON, errors="ignore").mean().rename("mean, no defaults chosen on them")
    print(pd.concat([found, pd.DataFrame([found.mean().rename("mean"), others])]).round(3).to_string())
    auc, seconds = found["AUC"].mean(), found["seconds"].sum() / (5 * SHUFFLES * len(found))
    verdict("AUC of score less that of tuned ridge", auc["score"] - auc["ridge"], 0)
    if "oasis1" in found.index:
        verdict("AUC of score on OASIS-1", found["AUC"]["score"]["oasis1"], 0.84)
    verdict("Median calibration slope of score", found["slope"]["score"].median(), 0.9, 1.1)
    verdict("AUC of points less that of score", auc["points"] - auc["score"], -0.004)
    verdict("AUC of points less that of fasterrisk", auc["points"] - auc["fasterrisk"], 0.02)
    print(Ratio("Points.fit, mean of the tables", "fasterrisk, defaults", seconds["points"], seconds["fasterrisk"], 2))


if __name__ == "__main__":
    main(os.environ.get("FASTERRISK_PYTHON") or sys.exit(__doc__), sys.argv[1:])
