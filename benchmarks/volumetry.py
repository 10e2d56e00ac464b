"""How `dementia-volumetry` does on held-out people and on repeated scans, and whether its promises are proved."""

import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED_DATA
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import plainrule
from plainrule.engine import Case, Record
from plainrule.engine.case import Visit
from plainrule.engine.followup import Course
from plainrule.neuro.pipelines import tool_named
from plainrule.rules.syntax import Promise

sys.path.append(str(Path(__file__).parents[1]))
from scripts import dementia_norms as norms
from scripts import dementia_volumetry as script

RULES = plainrule.load("dementia-volumetry")
PARTITIONS = 5
SHIPPED = (False, np.inf, script.PENALTY)
FORMS = list(product((False, True), (np.inf, 3), (1, 3, 10, 30, 1000)))
"""Whether the worse side counts instead of the mean of both, the largest z score that counts, and the penalty."""
Z_95 = 1.645


def verdict(met):
    return "met" if met else "MISSED"


def log_ratios(form, z, ill, tested):
    """Learned on `z`, which has a column for each of the eight volumes, and applied to `tested`."""
    by_worse_side, limit, penalty = form

    def features(scores):
        sides, towards_disease = np.clip(scores, -limit, limit).reshape(len(scores), 4, 2), np.array([-1, -1, 1, 1])
        return towards_disease * (sides * towards_disease[:, None]).max(axis=2) if by_worse_side else sides.mean(axis=2)

    base, *slopes = script.logistic_weights(features(z), ill, penalty=penalty)
    return base + features(tested) @ slopes


def best_form(z, ill):
    """By the log loss over inner folds."""
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(z, ill))

    def loss(form, kept, left):
        odds = log_ratios(form, z[kept], ill[kept], z[left]) + logit(ill[kept].mean())
        return (np.logaddexp(0, odds) - ill[left] * odds).sum()

    return min(FORMS, key=lambda form: sum(loss(form, *fold) for fold in folds))


def nested(table, is_control, is_tested, ages, youngest, data):
    """For each partition, the AUC of the shipped form and of the form that each fold's inner folds choose."""
    for seed in range(PARTITIONS):
        parts = []
        for kept, left in StratifiedKFold(10, shuffle=True, random_state=seed).split(
            table, table.dementia + 2 * is_tested
        ):
            curves = norms.norms_on(data.nomis, table.iloc[kept][is_control[kept]], ages, norms.CORE, youngest)
            z, ill = np.column_stack([curves[name].z(table) for name in norms.CORE]), table.dementia.to_numpy(float)
            kept, left = kept[is_tested[kept]], left[is_tested[left]]
            forms = SHIPPED, best_form(z[kept], ill[kept])
            parts.append([ill[left], *(log_ratios(form, z[kept], ill[kept], z[left]) for form in forms)])
        ill, *ratios = np.hstack(parts)
        yield [roc_auc_score(ill, ratio) for ratio in ratios]


def accuracy(data, held):
    print(script.validation_of(data, held))
    cohorts = {"OASIS-1": held["OASIS-1"], "OASIS-2": held["SynthSeg"].query("site == 'OASIS-2'")}
    for (name, results), target in zip(cohorts.items(), (0.85, 0.79), strict=True):
        old = results.dropna(subset="likelihood_ratio")
        area = roc_auc_score(old.dementia, old.likelihood_ratio)
        print(f"\n{name}, {len(old)} people, as shipped: AUC {area:.3f} (target {target}, {verdict(area >= target)})")
        print((100 * pd.crosstab(old.dementia, old.impression, normalize="index")).round(1).to_string())
    first, second = data.oasis1, data.synthseg
    studies = {
        "OASIS-1": (first, (first.dementia == 0).to_numpy(), (first.age >= 60).to_numpy(), norms.ADULT_AGES, 0),
        "OASIS-2 with its own weights, so that nobody is shared": (
            *(second, second.healthy.to_numpy(bool), (second.site == "OASIS-2").to_numpy()),
            *(norms.SYNTHSEG_AGES, norms.YOUNGEST_BY_SYNTHSEG),
        ),
    }
    for name, study in studies.items():
        areas = np.array(list(nested(*study, data))).T
        shipped, chosen = (f"{area.mean():.3f} ({area.min():.3f} to {area.max():.3f})" for area in areas)
        print(
            f"{name}, AUC over {PARTITIONS} partitions: {shipped}; best of {len(FORMS)} forms by inner folds: {chosen}"
        )


def with_interval(shares):
    """A mean over people, in %, with its 95 % bootstrap interval."""
    draws = np.random.default_rng(0).choice(shares.to_numpy(float), (2000, len(shares))).mean(axis=1)
    return "{:.1f} ({:.1f} to {:.1f})".format(100 * shares.mean(), *np.percentile(100 * draws, [2.5, 97.5]))


def calibration(data, held):
    for tool, everyone in script.healthy_of(data, held).items():
        results = everyone[everyone.impression != "undetermined"]
        centiles = results[[norm.names.centile for norm in RULES.checked.logic.norms]].dropna(axis=1, how="all")
        shares = pd.DataFrame(
            {
                "under the 5th": (centiles < 5).mean(axis=1),
                "over the 95th": (centiles > 95).mean(axis=1),
                "abnormal": results.impression.isin(script.ABNORMAL),
                "indeterminate": results.impression == "indeterminate",
                "any finding": results.structures + results.marked > 0,
            }
        )
        groups = dict(iter(shares.groupby((results.age // 10 * 10).clip(20, 80).astype(int)))) | {"all": shares}
        table = pd.DataFrame({name: group.apply(with_interval) for name, group in groups.items()}).T
        means = pd.DataFrame({name: group.mean() for name, group in groups.items()}).T
        met = means.iloc[:, :2].apply(pd.Series.between, args=(0.03, 0.08)).all(axis=1) & (means.abnormal <= 0.1)
        print(f"\n{tool}, held-out healthy people by decade, % ({len(everyone) - len(results)} undetermined).")
        print("Targets: 3 to 8 % in each tail, and at most 10 % abnormal.")
        print(table.assign(people=list(map(len, groups.values())), targets=met.map(verdict)).to_string())
        tails = 100 * pd.concat([(centiles < 5).mean().add_suffix(" low"), (centiles > 95).mean().add_suffix(" high")])
        others = tails[~tails.between(3, 8)].round(1).to_dict()
        print(f"{tails.between(3, 8).sum()} of {len(tails)} tails hold 3 to 8 %; others:", others)


def extrapolation(data):
    """No SynthSeg control is under 50, so the way in which its norms are carried down is tried where some are."""
    cohorts = {
        "OASIS-1": (data.oasis1[data.oasis1.dementia == 0], 50, norms.CORE),
        "SynthSeg": (data.synthseg[data.synthseg.healthy], 65, list(norms.PARTS)),
    }
    for name, (controls, youngest, volumes) in cohorts.items():
        curves, young = (
            norms.norms_on(data.nomis, controls, norms.SYNTHSEG_AGES, volumes, youngest),
            controls[controls.age < youngest],
        )
        z = pd.DataFrame({volume: curves[volume].z(young) for volume in volumes})
        under, over = with_interval((z < -Z_95).mean(axis=1)), with_interval((z > Z_95).mean(axis=1))
        print(f"{name}, fitted from {youngest}, on {len(z)} younger, %: {under} under the 5th, {over} over the 95th")


def repeats(data):
    """ON-Harmony has no head sizes, so each person takes their sex's usual one. Its FreeSurfer is taken to be 7."""
    scans = data.repeats[data.repeats.measured_with == "FreeSurfer"]
    scans = scans.assign(intracranial=scans.sex.map(data.fcon.groupby("sex").intracranial.median()))
    given = script.given_to(RULES, scans)
    impressions, tool, rows = RULES.evaluate_table(given, "FreeSurfer 7").impression, tool_named("FreeSurfer 7"), []
    for _, visits in scans.groupby("subject"):
        for first, second in combinations(visits.index, 2):
            before, after = ((Record(given.loc[at].to_dict(), tool=tool),) for at in (first, second))
            changes = RULES.evaluate(Case("", after, previous=Visit(before, 0.1))).follow_up.developments
            rows.append(
                {
                    "same scanner": scans.scanner[first] == scans.scanner[second],
                    "impression differs": impressions[first] != impressions[second],
                    "one is abnormal": impressions[[first, second]].isin(script.ABNORMAL).sum() == 1,
                    "change claimed": any(change.course is not Course.WITHIN for change in changes),
                }
            )
    pairs = pd.DataFrame(rows)
    print(f"\n{len(pairs)} pairs of one person's scans, %:", (100 * pairs.mean()).round(1).to_dict())
    print(f"Target: a change claimed in at most 5 %, {verdict(pairs['change claimed'].mean() <= 0.05)}")
    print((100 * pairs.groupby("same scanner").mean()).round(1).to_string())


def promises():
    result = plainrule.check(RULES)
    stated = len(RULES.file.all(Promise))
    print(f"\n`check` proves {len(result.promises)} of {stated} promises ({verdict(len(result.promises) == stated)})")


def main():
    data = script.Data(SHARED_DATA.parent)
    tools, bridges = script.fitted(data)
    print(
        pd.DataFrame(
            {name: vars(bridge) | {"centile": bridge.is_tight} for name, bridge in bridges.items()}
        ).T.to_string()
    )
    held = script.held_out(data, tools)
    accuracy(data, held)
    calibration(data, held)
    extrapolation(data)
    repeats(data)
    promises()


if __name__ == "__main__":
    main()
