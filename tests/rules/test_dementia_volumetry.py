from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import plainrule
from plainrule.audit.analysis.promises import broken_promises
from plainrule.audit.analysis.reach import fired_in
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.examples import example_case, failed_examples
from plainrule.neuro.pipelines import tool_named
from plainrule.rules.syntax import Block, Example, Promise
from plainrule.workflows.drift.screening import judged
from scripts import dementia_volumetry as script
from scripts.dementia_norms import CORE, LOBE_PARTS, PARTS

RULES = plainrule.load("dementia-volumetry")
OURS = "plainrule brain 1.0 (contrast T1, slices thin)"


@pytest.fixture(scope="module")
def cohorts(data):
    return script.Data(data.parent)


def person(age, *volumes):
    return {"age": age, "sex": "F", "intracranial": 1_400_000} | dict(zip(CORE, volumes, strict=True))


USUAL = person(76, 3450, 3570, 1279, 1482, 13480, 12220, 581, 525)
ATROPHIED = (2400, 2500, 850, 950, 25000, 24000, 1800, 1700)


def unfired(rules):
    """A file is not released while one of its rules has no example."""
    traces = (rules.evaluate(example_case(example, rules)) for example in rules.file.all(Example))
    fired = {place for trace in traces for place in fired_in(trace)}
    blocks = rules.file.all(Block)
    return [rule.name for block in blocks for at, rule in enumerate(block.rules) if (block.name, at) not in fired]


def test_its_examples_pass_and_fire_every_rule():
    assert (list(failed_examples(RULES)), unfired(RULES)) == ([], [])


def test_check_proves_every_promise():
    remarks = list(broken_promises(RULES, 60))
    assert (len(RULES.file.all(Promise)), remarks) == (24, [])


def test_a_finding_that_is_loosened_breaks_its_promise():
    loosened = RULES.text.replace("and brain_stem_centile is below 1", "and brain_stem_centile is below 1e-9", 1)
    file = plainrule.RuleSet.parse(loosened).file
    kept = (one for one in file.statements if not isinstance(one, Promise) or one.name.endswith("brain_stem"))
    (remark,) = broken_promises(plainrule.RuleSet.written(replace(file, statements=tuple(kept))), 2)
    assert remark.subject == "no_atrophy_with_small_brain_stem"


def test_the_script_gives_the_shipped_rules(cohorts):
    again, table = script.written(cohorts, script.fitted(cohorts)[0]), script.given_to(RULES, cohorts.synthseg)
    for tool in ("FreeSurfer 6", "SynthSeg", OURS):
        ours, theirs = (rules.evaluate_table(table, tool).filter(regex="_z$") for rules in (RULES, again))
        pd.testing.assert_frame_equal(ours, theirs, atol=0.1)


@pytest.mark.parametrize(
    ("case", "impression"),
    [
        (USUAL, "no_atrophy"),
        (person(76, 3371, 3569, 1279, 1482, 70000, 68000, 3200, 3000), "ventriculomegaly"),
        (person(76, 3371, 3569, 1279, 1482, 60000, 58000, 581, 525), "ventriculomegaly"),
        (person(66, 2500, 4100, 1350, 1600, 11000, 10000, 600, 380), "asymmetric_atrophy"),
        (person(76, 2650, 2800, 1400, 1600, 13480, 12220, 500, 460), "atrophy"),
        (person(59, *ATROPHIED), "atrophy"),
        (person(17, *ATROPHIED), "undetermined"),
        (USUAL | {"left_amygdala": None}, "undetermined"),
        (USUAL | {"left_thalamus": 3, "right_thalamus": 6000}, "undetermined"),
    ],
)
def test_the_impression_is_the_one_that_a_radiologist_would_give(case, impression):
    assert RULES.evaluate(case, "FreeSurfer 7.2").decisions["impression"].outcome == impression


def test_a_child_still_has_an_asymmetry():
    trace = RULES.evaluate(person(12, 2400, 4000, 1500, 1600, 5000, 5000, 300, 300), "FreeSurfer 6")
    assert (trace.number("asymmetry"), trace.centiles) == (-50, {})


def test_several_patterns_can_hold():
    trace = RULES.evaluate(person(76, 2000, 2800, 1279, 1482, 99000, 99000, 3200, 3000), "FreeSurfer 6")
    assert trace.number("patterns") == 3


def test_no_rule_reads_what_the_bridge_cannot_carry():
    trace = RULES.evaluate(USUAL | {"left_amygdala": 300, "left_inferior_lateral_ventricle": 9000}, OURS)
    assert (trace.decisions["impression"].outcome, "left_amygdala" in trace.centiles) == ("no_atrophy", False)
    heading, sentence = plainrule.render(trace, "txt").decode().partition("IMPRESSION\n")[2].splitlines()[:2]
    assert heading == "No hippocampal atrophy; amygdalae, temporal horns and lobes not assessed"
    assert "may be abnormal" in sentence.partition(". ")[0]


def test_thick_slices_never_read_as_normal():
    trace = RULES.evaluate(USUAL | {"slice_thickness": 3}, OURS)
    assert trace.decisions["impression"].outcome == "indeterminate"
    assert "unknown" not in plainrule.render(trace, "txt").decode()


def test_few_patients_are_told_that_there_is_no_atrophy(cohorts):
    results = RULES.evaluate_table(script.given_to(RULES, cohorts.synthseg.query("dementia == 1")), "SynthSeg")
    normal = results[results.impression == "no_atrophy"]
    assert len(normal) < 0.2 * len(results)
    assert (normal.evidence == "against").all()


def test_synthseg_gives_a_young_adult_an_impression_and_says_how():
    decisions = RULES.evaluate(person(25, *ATROPHIED[:4], 5000, 5000, 300, 300), "SynthSeg").decisions
    assert (decisions["impression"].outcome, decisions["coverage"].outcome) == ("atrophy", "extrapolated")


def test_preserved_hippocampi_are_no_evidence_against_a_lobar_dementia():
    decisions = RULES.evaluate(USUAL | lobes(frontal=45_000), "FreeSurfer 6").decisions
    assert (decisions["impression"].rule, decisions["evidence"].outcome) == ("frontotemporal_loss", "not_weighed")


@pytest.mark.parametrize("tool", ["FreeSurfer 6", "SynthSeg", OURS])
def test_the_impression_follows_from_the_findings(cohorts, tool):
    random, table = (
        np.random.default_rng(0),
        script.given_to(RULES, cohorts.synthseg).sample(2000, replace=True, random_state=0),
    )
    volumes = table.drop(columns=script.NINE[:3]).reset_index(drop=True)
    changed = volumes * np.where(random.random(volumes.shape) < 0.03, random.lognormal(0, 0.4, volumes.shape), 1)
    gaps = random.random(volumes.shape) < random.choice([0, 0, 0.02, 1], (len(volumes), 1)) * ~volumes.columns.isin(
        CORE
    )
    results = RULES.evaluate_table(changed.mask(gaps).join(table[script.NINE[:3]].reset_index(drop=True)), tool)
    beyond = pd.DataFrame({name: results[f"{name}_centile"] for name in PARTS}).apply(
        lambda centiles: centiles > 99 if "ventricle" in centiles.name else centiles < 1
    )
    normal, abnormal = results.impression == "no_atrophy", results.impression.isin(script.ABNORMAL)
    assert min(normal.sum(), abnormal.sum()) > 50
    assert not beyond[normal].any(axis=None)
    assert not ((results.structures == 0) & (results.marked == 0))[abnormal].any()


@pytest.mark.parametrize(("cohort", "tool"), [("fcon", "FreeSurfer 6"), ("synthseg", "SynthSeg")])
def test_healthy_people_have_ordinary_centiles(cohorts, cohort, tool):
    results = RULES.evaluate_table(script.given_to(RULES, getattr(cohorts, cohort).query("dementia == 0")), tool)
    centiles = results[[f"{name}_centile" for name in CORE]].dropna()
    assert 0.03 < (centiles < 5).mean(axis=None) < 0.08
    assert 0.03 < (centiles > 95).mean(axis=None) < 0.08
    assert results.impression.isin(script.ABNORMAL).mean() < 0.1


@pytest.mark.parametrize("tool", [OURS, "SynthSeg", "FastSurfer 2.3"])
def test_adapting_gives_every_structure_a_centile_for_that_tool_alone(cohorts, tool):
    table = script.given_to(RULES, cohorts.synthseg[cohorts.synthseg.site == "Guys"])
    adapted = plainrule.adapt(RULES, table[::2], measured_with=tool).rules
    results = adapted.evaluate_table(table[1::2], tool)
    assert results[[f"{name}_centile" for name in [*CORE, *LOBE_PARTS]]].median().between(25, 75).all()
    assert not list(failed_examples(adapted))
    assert not unfired(adapted)
    assert "hippocampi_only" not in adapted.text
    assert [parent.name for parent in adapted.file.header.parents] == [RULES.name, "brain-volumes", "brain-norms"]
    assert adapted.evaluate(USUAL, "FreeSurfer 6").decisions["impression"].outcome == "undetermined"


def test_a_tool_with_no_norms_is_adapted_on_the_nine_measurements_alone(cohorts):
    table = script.given_to(RULES, cohorts.synthseg[cohorts.synthseg.site == "Guys"])[script.NINE]
    adapted = plainrule.adapt(RULES, table, measured_with="FastSurfer 2.3").rules
    assert not list(failed_examples(adapted))
    assert (adapted.evaluate_table(table, "FastSurfer 2.3").impression == "no_atrophy").mean() > 0.4


def test_a_norm_that_no_control_could_correct_stays_locked(cohorts):
    table = script.given_to(RULES, cohorts.synthseg[cohorts.synthseg.site == "Guys"])
    adapted = plainrule.adapt(RULES, table[script.NINE], measured_with=OURS).rules
    assert set(adapted.evaluate(table.iloc[0], OURS).centiles) == {*CORE, "asymmetry", "white_matter"}
    assert not unfired(adapted)
    whole, nine = (adapted.evaluate_table(given, OURS).impression_rule for given in (table, table[script.NINE]))
    assert (whole == nine).mean() > 0.9
    assert "medial_temporal_only" in set(whole)


@pytest.mark.parametrize(
    ("cohort", "tool"), [("fcon", "FreeSurfer 6"), ("synthseg", "SynthSeg"), ("synthseg", OURS)], ids=range(3)
)
@pytest.mark.parametrize(("factor", "stopped"), [(1, False), (0.5, True)])
def test_drift_is_judged_on_each_tools_own_norms(cohorts, cohort, tool, factor, stopped):
    table = getattr(cohorts, cohort).query("age >= 60")[script.NINE]
    table = table.assign(**table.filter(like="hippocampus") * factor)
    sheet = Sheet("table", {name: table[name].to_numpy() for name in table}, tool=tool_named(tool))
    (source,) = judged(RULES, Batch(np.arange(len(table)), (sheet,)))
    assert any(shift.stops for shift in source.shifts) is stopped


@pytest.mark.parametrize(
    ("hippocampi", "rule"), [((7500, 3900), "uneven"), ((1700, 2300), "both_but_uneven")], ids=["swollen", "both small"]
)
def test_a_great_asymmetry_is_neither_normal_nor_blamed_on_one_side_alone(hippocampi, rule):
    case = USUAL | dict(zip(("left_hippocampus", "right_hippocampus"), hippocampi, strict=True))
    assert RULES.evaluate(case, measured_with="FreeSurfer 6").decisions["impression"].rule == rule


def test_thick_slices_give_no_evidence_against_dementia():
    thick = {"slice_thickness": 7, "hippocampal_bias": 6.5, "hippocampal_error": 20.5}
    case = USUAL | thick | {"left_hippocampus": 4300, "right_hippocampus": 4400}
    assert RULES.evaluate(case, measured_with=OURS).decisions["evidence"].outcome == "not_weighed"


def lobes(**sizes):
    sizes = {"frontal": 70_000, "temporal": 48_000, "parietal": 50_000, "occipital": 21_000} | sizes
    return {f"{side}_{lobe}_lobe": size for side in ("left", "right") for lobe, size in sizes.items()}


def sides(**sizes):
    return {f"{side}_{part}": size for side in ("left", "right") for part, size in sizes.items()}


SHRUNK = sides(cerebral_cortex=140_000, cerebral_white_matter=120_000, thalamus=4000) | {"brain_stem": 12_000}


@pytest.mark.parametrize(
    ("changes", "rule", "evidence"),
    [
        (sides(hippocampus=2100, lateral_ventricle=99_000), "ventricles_and_atrophy", "not_weighed"),
        (sides(lateral_ventricle=50_000) | lobes(frontal=45_000), "ventricles_and_atrophy", "not_weighed"),
        (sides(hippocampus=2750) | lobes(frontal=45_000), "medial_temporal_and_lobar", "not_weighed"),
        ({"left_hippocampus": 2400} | lobes(temporal=32_000), "one_sided_and_lobar", "not_weighed"),
        ({"left_hippocampus": 5000, "right_hippocampus": 3000}, "uneven", "not_weighed"),
        ({"left_amygdala": 2600}, "isolated", "not_weighed"),
        (sides(inferior_lateral_ventricle=3000), "isolated", "mixed"),
        (sides(lateral_ventricle=2500), "wide_horns", "mixed"),
        (SHRUNK, "widespread", "not_weighed"),
        ({"right_thalamus": 2000}, None, "undetermined"),
    ],
    ids=range(10),
)
def test_the_impression_and_the_evidence_claim_no_more_than_the_findings_show(changes, rule, evidence):
    decisions = RULES.evaluate(USUAL | changes, "FreeSurfer 6").decisions
    assert (decisions["impression"].rule, decisions["evidence"].outcome) == (rule, evidence)


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        (person(25, *ATROPHIED[:4], 5000, 5000, 300, 300), "hippocampal sclerosis", "TDP-43"),
        (sides(hippocampus=2100, lateral_ventricle=75_000), "exclude hydrocephalus", "out of proportion"),
        ({"brain_stem": 11_000}, "multiple system atrophy", "Against."),
        ({"sex": None}, "times as common", "about at least"),
    ],
    ids=["young", "ventricles", "brainstem", "no sex"],
)
def test_the_wording_fits_the_patient(changes, said, unsaid):
    text = plainrule.render(RULES.evaluate(USUAL | changes, "FreeSurfer 6"), "txt").decode()
    assert (said in text, unsaid in text) == (True, False)


def but(case, *names):
    return {name: value for name, value in case.items() if name not in names}


THREE_REGIONS = {"left_lateraloccipital": 11_000, "left_lingual": 6000, "left_pericalcarine": 2000}


@pytest.mark.parametrize(
    ("given", "impression", "said"),
    [
        (but(lobes(), "left_occipital_lobe"), "no_atrophy", "Left occipital lobe: not measured"),
        (but(lobes(), "left_occipital_lobe") | THREE_REGIONS, "no_atrophy", "some structures not assessed"),
        (but(lobes(frontal=45_000), "left_frontal_lobe"), "lobar_atrophy", "Right frontal lobe: small"),
        (but(lobes(frontal=45_000), "left_parietal_lobe"), "lobar_atrophy", "cannot be compared"),
        (but(lobes(frontal=61_500), "left_frontal_lobe"), "indeterminate", "Right frontal lobe: small"),
        ({"right_thalamus": 6000}, "no_atrophy", "Thalami: only a part was measured"),
        ({"right_thalamus": 4000}, "undetermined", "Needed to settle it: left thalamus."),
        ({"third_ventricle": 1400}, "no_atrophy", "All ventricles: only a part"),
        (
            {"third_ventricle": 18_000} | sides(lateral_ventricle=28_000),
            "undetermined",
            "Needed to settle it: fourth ventricle.",
        ),
        (sides(cerebellum_cortex=48_000), "no_atrophy", "Cerebellum: only a part"),
    ],
    ids=range(10),
)
def test_a_gap_among_the_optional_volumes_is_named_and_hides_nothing(given, impression, said):
    trace = RULES.evaluate(USUAL | given, "FreeSurfer 6")
    text = plainrule.render(trace, "txt").decode().partition("RULES THAT FIRED")[0]
    assert (trace.decisions["impression"].outcome, said in text, "cuneus" in text) == (impression, True, False)


def test_an_interval_that_says_nothing_is_explained(cohorts):
    trace = RULES.evaluate(script.given_to(RULES, cohorts.synthseg).iloc[3], "SynthSeg")
    text = plainrule.render(trace, "txt").decode()
    assert ("under 1 to over 99" in text, "covers the whole usual range" in text) == (False, True)
    page = plainrule.render(trace, "html").decode()
    assert ("No repeat scans by SynthSeg" in page, "part_of_thalami: left thalamus is" in page) == (True, True)
