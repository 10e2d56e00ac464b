"""Calibration of centiles, drift, adaptation and follow-up at other sites, on the shared cohorts.

With `--full`, each simulation has eight times as many draws.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED_DATA

import plainrule
from plainrule.engine import Case, Record
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.case import Visit
from plainrule.engine.followup import Course
from plainrule.models.adapting.adaptation import Site, adapt
from plainrule.models.drift.shifts import recent_shifts, stopping
from plainrule.models.norms.checking import tails
from plainrule.models.norms.learner import Norms, held_out_z
from plainrule.rules import syntax as s
from plainrule.workflows.drift.screening import judged

sys.path.append(str(Path(__file__).parents[1]))
from scripts import dementia_volumetry as script

HIPPOCAMPI = ["left_hippocampus", "right_hippocampus"]
SCALE = 8 if "--full" in sys.argv else 1
OTHER_TOOL = s.Tool("OASIS-2 segmentation")


def batch_of(table, tool=None):
    return Batch(np.arange(len(table)), (Sheet("table", {item: table[item].to_numpy() for item in table}, tool=tool),))


def adapted(rules, controls, tool=None):
    tools = dict.fromkeys(rules.plan.tools.keys() & set(controls.columns), tool)
    return adapt(rules, batch_of(controls, tool), Site("site", "site", tools)).rules


def simulated(size, random):
    """A shrinking structure with a Gaussian spread that differs by sex, and a growing, skewed one."""
    age, male = random.uniform(18, 90, size), random.integers(0, 2, size)
    head = np.exp(random.normal(0, 0.08, size) + 0.12 * (male - 0.5))
    median = 2200 + 2000 * head + 60 * male - 0.45 * np.maximum(age - 45, 0) ** 2 * (1 + 0.3 * male)
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.where(male, "male", "female"),
            "intracranial": 1.45e6 * head,
            "hippocampus": random.normal(median, (280 + 2 * age) * (1 + 0.15 * male)),
            "ventricle": random.gamma(4, head * np.exp(7 + 0.0003 * (age - 20) ** 2)),
        }
    )


def calibration(oasis):
    random = np.random.default_rng(2027)
    norms, new = Norms().fit(simulated(20_000, random)), simulated(200_000, random)
    z = norms.transform(new)
    for name in z:
        bands = pd.DataFrame({"under": z[name] < -1.645, "over": z[name] > 1.645})[z[name].notna()]
        shares = 100 * bands.groupby([new.sex, new.age // 18]).mean()
        print(f"simulated {name}, over 8 bands of sex and age: {shares.agg(['min', 'max']).round(1).to_dict('list')} %")
    controls = oasis[oasis.dementia != 1].drop(columns="dementia")
    for name, values in pd.concat(held_out_z(Norms(), controls, {}, 5, 0)).items():
        found = tails(values.to_numpy())
        interval = f"{found.share_under.low:.1%} to {found.share_under.high:.1%}"
        print(f"OASIS-1 held out, {name}: {found.under} of {found.controls} under the 5th centile ({interval})")


def learned(estimator, table, target, positive=1):
    return estimator.set_params(positive=positive).fit(table.drop(columns=target), table[target]).rule_set_


def rates(rules, table):
    """Sensitivity and specificity. Undetermined is wrong for both."""
    given = rules.evaluate_table(table).prediction.astype(str)
    ill, well = (outcome.name for outcome in rules.decisions[0].outcomes)
    return (given[table.dementia == 1] == ill).mean(), (given[table.dementia == 0] == well).mean()


def second_cohort(oasis, visits, draws=25 * SCALE):
    old = oasis[oasis.age >= 60].astype({"dementia": int})
    rules, first = learned(plainrule.models.LikelihoodRatio(of=HIPPOCAMPI), old, "dementia"), visits[visits.visit == 1]
    print("hippocampal rule, sensitivity and specificity at home: {:.1%}, {:.1%}".format(*rates(rules, old)))
    print("  on OASIS-2 as it is: {:.1%}, {:.1%}".format(*rates(rules, first)))
    chosen = (first[first.dementia == 0].sample(30, random_state=draw) for draw in range(draws))
    found = np.array([rates(adapted(rules, item), first.drop(item.index)) for item in chosen])
    means, sds = found.mean(axis=0), found.std(axis=0)
    print(
        f"  adapted on 30 controls, {draws} draws: {means[0]:.1%} (SD {sds[0]:.1%}), {means[1]:.1%} (SD {sds[1]:.1%})"
    )


def follow_up(visits):
    controls = visits[(visits.visit == 1) & (visits.dementia == 0)]
    rules, rows = adapted(plainrule.load("dementia-volumetry"), controls, OTHER_TOOL), []
    for _, item in visits.groupby("subject"):
        before, after = ((Record(item.iloc[at].to_dict(), tool=OTHER_TOOL),) for at in (0, -1))
        visit = Visit(before, item.days_from_baseline.iloc[-1] / 365.25)
        courses = {one.course for one in rules.evaluate(Case("", after, previous=visit)).follow_up.developments}
        rows.append((item.group.iloc[0], bool(courses), Course.FASTER in courses, Course.REVERSED in courses))
    table = pd.DataFrame(rows, columns=["group", "compared", "faster", "reversed"])
    print("follow-up, first to last visit, either hippocampus:", table.groupby("group").sum(), sep="\n")


def sites(fcon):
    """Norms from the other sites, corrected on half of a site's people and tried on the other half, both ways."""
    rows = []
    for site, item in fcon.groupby("site"):
        if len(item) >= 20:
            rules = Norms(HIPPOCAMPI).fit(fcon[fcon.site != site].drop(columns="site")).rule_set_
            item = item.sample(frac=1, random_state=0)
            for local, tried in ((item[::2], item[1::2]), (item[1::2], item[::2])):
                try:
                    results = [one.evaluate_table(tried) for one in (rules, adapted(rules, local))]
                except plainrule.PlainruleError:
                    continue
                pairs = zip(
                    *(one[[f"{name}_centile" for name in HIPPOCAMPI]].to_numpy().ravel() for one in results),
                    strict=True,
                )
                rows += [(site, before < 5, after < 5) for before, after in pairs if not np.isnan(before)]
    table = pd.DataFrame(rows, columns=["site", "before", "after"]).groupby("site").agg(["mean", "size"])
    for when in ("before", "after"):
        shares, sizes = table[when, "mean"], table[when, "size"]
        print(
            f"fcon1000, hippocampi under the 5th centile {when} adapting: {np.average(shares, weights=sizes):.1%} "
            f"({len(shares)} sites, {shares.min():.0%} to {shares.max():.0%}; "
            f"mean distance from 5 % {(shares - 0.05).abs().mean():.1%})"
        )


def is_stopped(rules, table):
    return any(shift.stops for source in judged(rules, batch_of(table)) for shift in source.shifts)


def drift(oasis, home, batches=50 * SCALE):
    nyu, others = (pd.read_csv(SHARED_DATA / "adhd200" / f"{item}-variances.csv") for item in ("nyu", "other-sites"))
    nyu = nyu.filter(regex="^var_|^age$|^dx$").assign(dx=(nyu.dx > 0).astype(int))
    tree = learned(plainrule.models.DecisionChain(), nyu, "dx")
    print("NYU tree stopped at:", {site: is_stopped(tree, item) for site, item in others.groupby("site")})
    tables = {
        "heart-cleveland": ("num", ">50_1"),
        "breast-wisconsin": ("Class", "malignant"),
        "darwin-alzheimer": ("class", "P"),
    }
    cohorts = [
        ("NYU tree", tree, nyu, nyu.dx == 1),
        ("dementia-volumetry at home", home, oasis, oasis.dementia == 1),
    ]
    for name, (target, positive) in tables.items():
        table = pd.read_csv(SHARED_DATA / "tables" / f"{name}.csv", na_values="?")
        cohorts.append(
            (
                f"{name} score",
                learned(plainrule.models.Score(), table, target, positive),
                table,
                table[target] == positive,
            )
        )
    random = np.random.default_rng(2027)
    for name, rules, table, ill in cohorts:
        pools = [table[ill], table] * (batches // 2)
        drawn = [
            pool.sample(min(random.choice([5, 10, 20, 50, 200]), len(pool)), random_state=random) for pool in pools
        ]
        found = [[shift.stops for source in judged(rules, batch_of(item)) for shift in source.shifts] for item in drawn]
        print(
            f"{name}: of {batches} own batches, {sum(map(any, found))} stopped, {sum(map(bool, found))} with any shift"
        )
        clinics(name, rules, table, 50 * SCALE)


def first_stops(rules, table, count, size=50):
    """For each clinic drawn from the table and reported one at a time, the patient at whom it is stopped, or 0."""
    (source,), random = (
        judged(rules, batch_of(table.drop(columns="site", errors="ignore"))),
        np.random.default_rng(2027),
    )
    for _ in range(count):
        rows = random.choice(source.rows, size, replace=False)
        looks = (seen for seen in range(1, size + 1) if stopping(recent_shifts(source.measured, rows[-seen:], 1)))
        yield next(looks, 0)


def clinics(name, rules, table, count=250 * SCALE):
    stopped = sum(map(bool, first_stops(rules, table, count)))
    print(f"{name}: {stopped} of {count} clinics of 50 patients, reported one at a time, are ever stopped")


def single_patients(oasis, fcon, home):
    """`dementia-volumetry` is the only built-in rule set with a reference."""
    shipped = plainrule.load("dementia-volumetry")
    pools = {
        "OASIS-1": oasis,
        "OASIS-1 from 60": oasis[oasis.age >= 60],
        "OASIS-1 patients": oasis[oasis.dementia == 1],
    }
    for pool, table in pools.items():
        clinics(f"dementia-volumetry before adapting, {pool}", home, table)
        clinics(f"dementia-volumetry, {pool}", shipped, table)
    clinics("dementia-volumetry, fcon1000", shipped, fcon)
    old = fcon[fcon.age >= 60]
    for factor in (0.6, 0.7, 1.2):
        scaled = old.assign(**old.filter(regex="hippocampus|amygdala") * factor)
        at = np.array(list(first_stops(shipped, scaled, 50 * SCALE)))
        print(
            f"hippocampi and amygdalae of fcon1000 from 60 at {factor}: "
            f"{(at > 0).mean():.1%} of {len(at)} clinics stopped, "
            f"{((at > 0) & (at <= 12)).mean():.1%} by the 12th patient"
        )


def main():
    data = script.Data(SHARED_DATA.parent)
    oasis, fcon = data.oasis1[[*script.NINE, "dementia"]], data.fcon[[*script.NINE, "site"]]
    home = script.at_home(data, script.fitted(data)[0])
    visits = pd.read_csv(SHARED_DATA / "oasis" / "oasis2.csv").rename(columns=script.structure_name)
    visits = visits.assign(intracranial=1000 * visits.oasis_etiv_cm3)
    calibration(oasis)
    second_cohort(oasis, visits)
    follow_up(visits)
    sites(fcon)
    oasis, fcon = (table.assign(norm_set="freesurfer") for table in (oasis, fcon))
    drift(oasis, home)
    single_patients(oasis, fcon, home)


if __name__ == "__main__":
    main()
