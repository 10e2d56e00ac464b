"""Rebuilds the built-in rule set `dementia-volumetry` from the data.

    python -m scripts.dementia_volumetry SHARED_FOLDER src/plainrule/rules/library/dementia-volumetry.rules

The folder holds `data` and `segmenter`. The two files that it imports are written to `parts`, beside it. The patterns
and their cutoffs are fixed in the template. The norms and the weights are learned anew inside each fold, and no scan of
OASIS-2 is in the weights.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.model_selection import StratifiedKFold

from plainrule import RuleSet
from plainrule.cases.readers.freesurfer_stats import read_stats
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.examples import failed_examples
from plainrule.models.drift.scale import observe
from plainrule.models.drift.summaries import summarise
from plainrule.models.rounding import significant
from plainrule.models.validation.intervals import auc, proportion
from plainrule.neuro.anatomy import structure_name
from plainrule.rules import syntax as s
from plainrule.rules.norms import value_at
from plainrule.rules.writer import statement_text, write_alone
from scripts import dementia_norms as norms
from scripts import dementia_statements as statements
from scripts.dementia_norms import CORE, LOBE_PARTS, both, with_sums

TEMPLATE = Template(Path(__file__).with_name("dementia-volumetry.template").read_text(encoding="utf-8"))
FEATURES = {
    "hippocampi_z": both("hippocampus"),
    "amygdalae_z": both("amygdala"),
    "lateral_ventricles_z": both("lateral_ventricle"),
    "temporal_horns_z": both("inferior_lateral_ventricle"),
}
ABNORMAL = ("atrophy", "asymmetric_atrophy", "lobar_atrophy", "ventriculomegaly")
NINE = ["age", "sex", "intracranial", *CORE]
PENALTY = 3
_NEWTON_STEPS = 8
BRIDGED = {*both("hippocampus", "lateral_ventricle"), "white_matter"}
_MEDIAL_TEMPORAL = {"hippocampi_z": -1, "amygdalae_z": -1, "temporal_horns_z": 1}
# The temporal horns of these sites measure about half the usual size. docs/norms.md has the figures.
MISMEASURED_SITES = ("Leiden_2200", "Queensland")


class Data:
    def __init__(self, shared):
        self._shared = shared
        self.nomis = norms.Nomis(shared / "data/norms/nomis-fs6.csv")
        fcon = self._table("tables/fcon1000.csv")
        self.fcon = fcon[(fcon.age >= 18) & ~fcon.site.isin(["NewYork_a_ADHD", *MISMEASURED_SITES])].assign(dementia=0)
        oasis1 = self._table("oasis/oasis1.csv")
        self.oasis1 = oasis1[["id", *NINE, "asymmetry"]].assign(site="OASIS-1", dementia=oasis1.dementia.fillna(0))
        ixi = self._table("norms/ixi-synthseg.csv").assign(dementia=0, healthy=True)
        oasis2 = self._table("norms/oasis2-synthseg.csv").assign(site="OASIS-2")
        # Those who converted later are tested as they were at the time, but are in no norm.
        self.synthseg = pd.concat([ixi, oasis2.assign(healthy=oasis2.group == "Nondemented")], ignore_index=True)
        self.repeats = self._table("norms/onharmony-repeats.csv")
        self.simon = pd.read_csv(shared / "data/norms/simon-fs8-repeats.csv")

    def _table(self, path):
        table = pd.read_csv(self._shared / "data" / path).drop(columns="eTIV", errors="ignore")
        table = table.rename(columns=structure_name).copy()
        return with_sums(table.assign(sex=table.sex.map({"F": "female", "M": "male", 0: "female", 1: "male"})))

    def paired(self):
        """Our volumes, FreeSurfer's, and the logarithm of our head size over eTIV where both are known.

        Theirs are counts of voxels, and the norms are of stats files, which allow for partial volume. That
        difference goes with a structure's surface, and is taken from the one FreeSurfer 6 subject that has both.
        """
        table = pd.read_csv(self._shared / "segmenter/paired.csv").set_index(["scan", "structure"])
        ours, counted = table.ours_mm3.unstack(), table.reference_voxels_mm3.unstack().drop(columns="intracranial")
        file = read_stats(self._shared / "data/freesurfer/aomic-0001/stats/aseg.stats")
        stats = pd.Series({column.name: value for column, value in file.values.items()})
        by_surface = (stats[counted.columns] - counted.loc["aomic-0001"]) / counted.loc["aomic-0001"] ** (2 / 3)
        by_surface = by_surface.groupby(lambda name: name.partition("_")[2]).transform("mean")
        heads = self.oasis1.set_index(self.oasis1.id.str[:9]).intracranial.to_dict() | {
            "aomic-0001": stats.intracranial
        }
        ratios = np.log(ours.intracranial / ours.index.map(heads)).dropna()
        return with_sums(ours), with_sums(counted + by_surface * counted ** (2 / 3)), ratios

    def errors(self):
        """The standard deviation of one person's scans on different scanners, in %, by structure, up to a half."""
        scans = self.repeats[self.repeats.measured_with == "FreeSurfer"]
        volumes = scans[[name for name in dict.fromkeys([*norms.BRAIN, *norms.SUMS["ventricles"]]) if name in scans]]
        variances = np.log(volumes).groupby(scans.subject).var().mean()
        errors = 100 * np.sqrt(variances.groupby(norms.sideless).mean())
        sums = [self.simon.filter(regex=f"^{side}.*(Cortex|Gyrus)").sum(axis=1) for side in ("Left", "Right")]
        errors["cortical"] = 100 * np.log(sums).std(axis=1).mean()
        return (np.ceil(2 * errors) / 2).to_dict()


@dataclass(frozen=True)
class Fitted:
    """The curves of each measurement, and the weights of the evidence, for one category of `norm_set`."""

    curves: dict
    weights: dict
    sources: tuple


def weights_on(curves, table, features=tuple(FEATURES)):
    """The terms of the log likelihood ratio, on the people aged 60 and over."""
    old = table[table.age >= 60]
    means = np.column_stack([np.mean([curves[name].z(old) for name in FEATURES[item]], axis=0) for item in features])
    known = ~np.isnan(means).any(axis=1)
    weights = logistic_weights(means[known], old.dementia.to_numpy(float)[known], features)
    return dict(zip(("", *features), np.round(weights, 2), strict=True))


def logistic_weights(means, ill, features=tuple(FEATURES), penalty=PENALTY):
    """So few patients cannot tell the medial temporal structures apart, so their weights are drawn towards one size.

    The first weight is the intercept, less the cohort's own log odds.
    """
    design, signs = np.column_stack([np.ones(len(means)), means]), [_MEDIAL_TEMPORAL.get(name, 0) for name in features]
    apart = np.pad(penalty * (np.eye(len(signs)) - np.outer(signs, signs) / np.dot(signs, signs)), (1, 0))
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = expit(design @ weights)
        curvature = (design.T * (chance * (1 - chance))) @ design + apart
        weights -= np.linalg.solve(curvature, design.T @ (chance - ill) + apart @ weights)
    return weights - np.r_[logit(ill.mean()), np.zeros(len(signs))]


def on_oasis1(data, table):
    """Its FreeSurfer is old, so its z scores come from its own controls."""
    curves = norms.norms_on(data.nomis, table[table.dementia == 0], norms.ADULT_AGES, [*CORE, "asymmetry"])
    return Fitted(curves, weights_on(curves, table), ("nomis", "oasis"))


def on_synthseg(data, table, weights=None):
    """Without `weights`, they are learned on OASIS-2 alone."""
    curves = norms.norms_on(data.nomis, table[table.healthy], norms.SYNTHSEG_AGES, youngest=norms.YOUNGEST_BY_SYNTHSEG)
    return Fitted(curves, weights or weights_on(curves, table[table.site == "OASIS-2"]), ("nomis", "ixi", "oasis"))


def fitted(data):
    """By category of `norm_set`, and the bridge of each measurement that has pairs."""
    old, curves = on_oasis1(data, data.oasis1), norms.freesurfer_norms(data.nomis, data.fcon)
    bridges = norms.bridges(curves, *data.paired())
    tight = {name: norms.bridged(curves[name], bridge) for name, bridge in bridges.items() if bridge.is_tight}
    if set(tight) != BRIDGED:
        raise SystemExit(f"the template is written for a bridge to {sorted(BRIDGED)}, not {sorted(tight)}")
    usable = [feature for feature, names in FEATURES.items() if names[0] in tight]
    # Widening a norm shrinks its z scores just as the bridge's scatter weakens them, so the weights carry over.
    weights = weights_on(old.curves, data.oasis1, usable)
    return {
        "freesurfer": Fitted(curves, old.weights, ("nomis", "fcon1000")),
        "synthseg": on_synthseg(data, data.synthseg, old.weights),
        "bridged": Fitted(tight, weights, ("nomis", "fcon1000", "bridge")),
    }, bridges


def written(data, tools, validation="", rates=(0, 0, 0, 0)):
    text = TEMPLATE.substitute(
        statements.parts(tools, data.errors(), data.fcon),
        fcon=len(data.fcon),
        fcon_old=int((data.fcon.age >= 60).sum()),
        synthseg=int(data.synthseg.healthy.sum()),
        validation=validation,
        **dict(zip(("rate_nine", "rate_all", "rate_bridged", "rate_indeterminate"), rates, strict=True)),
    )
    return RuleSet.parse(text, "dementia-volumetry.template")


def given_to(rules, table):
    return table[[name for name in table if name in rules.plan.inputs]]


def held_out(data, tools):
    """By cohort, each person's results under rules that were learned without them; for fcon1000, without their site."""

    def decided(table, held, category, part, tool):
        part = replace(part, curves=tools[category].curves | part.curves)
        rules = written(data, tools | {category: part})
        given = given_to(rules, table[held])
        nine = rules.evaluate_table(given[NINE], tool).structures.rename("among_nine")
        return table[held][["age", "dementia", "site"]].join([rules.evaluate_table(given, tool), nine])

    def folds(table, strata):
        for _, held in StratifiedKFold(10, shuffle=True, random_state=0).split(table, strata):
            yield np.isin(np.arange(len(table)), held)

    oasis1, synthseg, fcon = data.oasis1, data.synthseg, data.fcon
    weights = tools["synthseg"].weights
    site_folds = fcon.site.map({site: at % 7 for at, site in enumerate(fcon.site.value_counts().index)}).to_numpy()
    results = {
        "OASIS-1": [
            decided(oasis1, held, "freesurfer", on_oasis1(data, oasis1[~held]), "FreeSurfer 6")
            for held in folds(oasis1, oasis1.dementia + 2 * (oasis1.age >= 60))
        ],
        "SynthSeg": [
            decided(synthseg, held, "synthseg", on_synthseg(data, synthseg[~held], weights), "SynthSeg")
            for held in folds(synthseg, synthseg.dementia + 2 * (synthseg.site == "OASIS-2"))
        ],
        "FreeSurfer 6": [
            decided(fcon, held, "freesurfer", part, "FreeSurfer 6")
            for held in (site_folds == fold for fold in range(7))
            for part in [replace(tools["freesurfer"], curves=norms.freesurfer_norms(data.nomis, fcon[~held]))]
        ],
    }
    return {name: pd.concat(parts).sort_index() for name, parts in results.items()}


def healthy_of(data, held):
    return {"FreeSurfer 6": held["FreeSurfer 6"], "SynthSeg": held["SynthSeg"][data.synthseg.healthy]}


def validation_of(data, held):
    def share(label, hits):
        found = proportion(hits.to_numpy(), np.arange(len(hits)))
        return s.Figure(
            label, s.Number(round(100 * found.value), "%"), (round(100 * found.low), round(100 * found.high))
        )

    figures = []
    for name, results in {"OASIS-1": held["OASIS-1"], "OASIS-2": held["SynthSeg"].query("site == 'OASIS-2'")}.items():
        old = results.dropna(subset="likelihood_ratio")
        ill = old.dementia.to_numpy() == 1
        area = auc(old.likelihood_ratio.to_numpy(float), ill, np.arange(len(old)))
        figures += [
            s.Figure(f"AUC on {name}", s.Number(round(area.value, 2)), (round(area.low, 2), round(area.high, 2))),
            share(f"{name} patients with an abnormal impression", old.impression[ill].isin(ABNORMAL)),
            share(f"{name} patients given no atrophy", old.impression[ill] == "no_atrophy"),
        ]
    for tool, results in healthy_of(data, held).items():
        given = results.impression[results.impression != "undetermined"]
        figures += [
            share(f"Healthy people by {tool} with an abnormal impression", given.isin(ABNORMAL)),
            share(f"Healthy people by {tool} who are indeterminate", given == "indeterminate"),
        ]
    method = (
        "10-fold cross-validation of norms and weights, from age 60. The model's form and cutoffs were settled on "
        "these cohorts. OASIS-2, by SynthSeg, takes OASIS-1's weights, and the two share people: it is no external test"
    )
    return statement_text(s.Validation(method, tuple(figures), tuple(map(s.Name, ("oasis", "repeats")))))


def finding_rates(data, tools, held):
    """Of 100 held-out healthy people, how many have a finding, of nine measurements, of all, and of those bridged; and
    from 60, how many are indeterminate."""
    healthy = healthy_of(data, held)
    everyone = pd.concat(healthy.values(), ignore_index=True).query("impression != 'undetermined'")
    whole = healthy["SynthSeg"]
    beyond = [
        everyone[f"{name}_centile"] > 95
        if "ventricle" in name
        else everyone[f"{name}_centile"] < (5 if name in CORE else 1)
        for name in tools["bridged"].curves
    ]
    shares = (everyone.among_nine > 0, whole.structures + whole.marked > 0, pd.concat(beyond, axis=1).any(axis=1))
    old = everyone.impression[everyone.age >= 60] == "indeterminate"
    return [5 * round(20 * share.mean()) for share in (*shares, old)]


def at_home(data, tools):
    """The rules with OASIS-1's own norms, and its reference. That has z scores, so that it serves every tool."""
    table, old = data.oasis1, on_oasis1(data, data.oasis1)
    rules = written(data, tools | {"freesurfer": replace(old, curves=tools["freesurfer"].curves | old.curves)})
    sheet = Sheet("OASIS-1", {name: table[name].to_numpy() for name in NINE}, tool=s.Tool("FreeSurfer", "6"))
    z_scores, ill = [f"{name}_z" for name in [*CORE, "asymmetry"]], (table.dementia == 1).to_numpy()
    groups = {
        s.Group("controls", int((~ill).sum()), s.Tone.NORMAL): ~ill,
        s.Group("dementia", int(ill.sum()), s.Tone.ABNORMAL): ill,
    }
    observed = observe(rules, Batch(np.arange(len(table)), (sheet,)), z_scores)
    reference = summarise("OASIS-1", observed, ["age", "sex", "intracranial", *z_scores], groups)
    return RuleSet.written(replace(rules.file, statements=(*rules.file.statements, reference)))


def examples(data, tools):
    def person(title, outcome, category="freesurfer", age=76, extra=(), without=(), **z):
        given = {"norm_set": category, "age": s.Number(age), "sex": "female", "intracranial": s.Number(1_500_000)}
        for name in [*CORE, *(LOBE_PARTS if z.keys() & norms.LOBES else ())]:
            curves = tools[category].curves.get(name, tools["freesurfer"].curves[name])
            median = np.exp(norms.basis(curves.ages, age) @ curves.medians[0])
            score = z.get(name, z.get(norms.sideless(name), 0))
            value = value_at(score, median, float(curves.spread_at(age)), curves.skew)
            given[name if name in CORE else f"{name}_lobe"] = s.Number(significant(value, 3))
        given |= {name: s.Number(value) for name, value in extra}
        stated = tuple(s.Given(*item) for item in given.items() if item[0].removesuffix("_lobe") not in without)
        return s.Example(f"Synthetic: {title}", stated, (s.Expectation("impression", outcome),))

    thick = {"slice_thickness": 3, "hippocampal_bias": 4.5, "hippocampal_error": 4}.items()
    others = [name for name in dict.fromkeys([*norms.BRAIN, *norms.SUMS["ventricles"]]) if name not in CORE]
    shrunk = [(name, significant(0.6 * data.fcon[name].median(), 2)) for name in others]
    ample = {name: significant(1.2 * data.fcon[name].median(), 2) for name in others if name.startswith("right_")}
    left, right = (tuple(f"{side}_{lobe}" for lobe in norms.LOBES) for side in norms.SIDES)
    every_lobe = dict.fromkeys(norms.LOBES, -3)
    return [
        person("usual volumes", "no_atrophy"),
        person("ample volumes and lobes", "no_atrophy", hippocampus=1, inferior_lateral_ventricle=-2, frontal=0),
        person("usual volumes by plainrule", "no_atrophy", "bridged"),
        person("usual volumes at 30", "no_atrophy", "synthseg", age=30),
        person("evidence neither way", "indeterminate", hippocampus=-0.6, inferior_lateral_ventricle=0.6),
        person("thick slices with no stated bias", "indeterminate", extra=[("slice_thickness", 3)]),
        person("narrow horns", "no_atrophy", inferior_lateral_ventricle=-1.5, extra=[("brain_stem", 20_000)]),
        person("one somewhat large ventricle", "no_atrophy", left_lateral_ventricle=1.9),
        person("weak evidence", "indeterminate", hippocampus=-0.8, inferior_lateral_ventricle=1.5),
        person("moderate evidence", "indeterminate", hippocampus=-1.5, amygdala=-1, inferior_lateral_ventricle=1.5),
        person("motion", "indeterminate", extra=[("hippocampal_bias", 6.5), ("hippocampal_error", 6.5)]),
        person("atrophy everywhere", "atrophy", hippocampus=-4, lateral_ventricle=3, extra=shrunk, **every_lobe),
        person("only the hippocampi small", "atrophy", hippocampus=-2.6, amygdala=1, inferior_lateral_ventricle=-1),
        person("two small hippocampi at 45", "atrophy", age=45, hippocampus=-2.6),
        person(
            "small amygdalae, wide horns",
            "atrophy",
            amygdala=-3,
            hippocampus=-1.5,
            inferior_lateral_ventricle=2,
        ),
        person("a small left hippocampus", "asymmetric_atrophy", left_hippocampus=-3),
        person("a small right hippocampus", "asymmetric_atrophy", right_hippocampus=-3),
        person("both small, the left more so", "asymmetric_atrophy", left_hippocampus=-5.5, right_hippocampus=-2.8),
        person("a swollen hippocampus", "indeterminate", left_hippocampus=4.5),
        person("all too large", "indeterminate", hippocampus=4.5, amygdala=4.5),
        person("wide horns alone", "indeterminate", inferior_lateral_ventricle=2),
        person("a small brainstem", "indeterminate", extra=[("brain_stem", 11_000)]),
        person(
            "a small left temporal lobe too", "asymmetric_atrophy", left_hippocampus=-3, temporal=-1, left_temporal=-4
        ),
        person("large ventricles, small hippocampi", "ventriculomegaly", lateral_ventricle=4, hippocampus=-3.5),
        person("large ventricles", "ventriculomegaly", lateral_ventricle=3, inferior_lateral_ventricle=3),
        person("small frontal lobes", "lobar_atrophy", frontal=-3),
        person("small lobes throughout", "lobar_atrophy", **every_lobe),
        person("small parietal lobes", "lobar_atrophy", parietal=-3),
        person("no left lobes", "no_atrophy", frontal=0, without=left),
        person("sums that lack a part", "no_atrophy", extra=[*ample.items(), ("fourth_ventricle", 1500)]),
        person("small frontal and no right lobes", "lobar_atrophy", frontal=-3.5, without=right),
        person("one small amygdala", "indeterminate", left_amygdala=-2.5),
        person("usual volumes on thick slices", "indeterminate", extra=thick),
        person("a child", s.UNDETERMINED, age=12),
    ]


def shipped(data, tools, held):
    rules = written(data, tools, validation_of(data, held), finding_rates(data, tools, held))
    rules = RuleSet.written(
        replace(
            rules.file, statements=(*rules.file.statements, at_home(data, tools).file.reference, *examples(data, tools))
        )
    )
    if failed := list(failed_examples(rules)):
        raise SystemExit("\n".join(problem.message for problem in failed))
    return rules


def main(shared, output):
    data = Data(shared)
    tools, _ = fitted(data)
    held = held_out(data, tools)
    print(validation_of(data, held))
    file = shipped(data, tools, held).file
    paths = {output: file} | {output.parent / "parts" / f"{part.header.name}.rules": part for part in file.imported}
    for path, part in paths.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(write_alone(part), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
