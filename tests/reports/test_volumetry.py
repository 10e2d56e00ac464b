"""The report of a rule set with norms, as a radiologist reads it: in format 1, and with the volumes of format 2."""

import json
import math
import re
from pathlib import Path
from statistics import NormalDist

import pytest

from plainrule import load, render
from plainrule.engine.case import Case, Record, Screening, Visit
from plainrule.neuro.pipelines import tool_named
from plainrule.reports.patient import patient_report
from plainrule.reports.records.fhir import fhir_bundle
from plainrule.reports.render.document import Equation, Table
from plainrule.reports.render.text import blocks_text
from tests.cli.test_patients import pages, table
from tests.reports.records.patients import GIVEN, ODD_PDF, dicom

RULES, NEWEST = load("dementia-volumetry@1.1.0"), load("dementia-volumetry")
PARTS = ("hippocampus", "amygdala", "lateral_ventricle", "inferior_lateral_ventricle")
NAMES = [f"{side}_{part}" for part in PARTS for side in ("left", "right")]
USUAL = dict(zip(NAMES, [3371, 3569, 1279, 1483, 13390, 12230, 582.4, 524.9], strict=True))
MARKED = dict(zip(NAMES, [2799, 2924, 932.2, 1091, 32790, 30100, 1334, 1219], strict=True))
DRIFT = Screening("no mix could give the batch; fit the rules to local healthy controls with `plainrule adapt`")


def records(volumes, **changes):
    cells = {"age": 76, "sex": "female", "intracranial": 1_400_000} | volumes | changes
    return (Record(cells, tool=tool_named("FreeSurfer 6.0")),)


def traced(volumes=USUAL, screening=None, previous=None, **changes):
    return RULES.evaluate(Case("0007", records(volumes, **changes), screening, previous))


def text(trace):
    return render(trace, "txt").decode()


def blocks(trace, title):
    return next(section.blocks for section in patient_report(trace, GIVEN).sections if section.title == title)


@pytest.mark.parametrize("volumes", [USUAL, MARKED])
def test_page_one_holds_all_that_is_read_first_and_there_are_three_pages(tmp_path, system, volumes):
    (tmp_path / "r.pdf").write_bytes(render(traced(volumes)))
    first, *rest = pages(tmp_path / "r.pdf", system)
    wanted = [
        "pattern seen in dementia",
        "CAUTIONS",
        "Findings",
        "95 % interval",
        "Right inferior lateral ventricle, mm³",
    ]
    assert ([words for words in wanted if words not in first], len(rest)) == ([], 2)


def test_the_workings_are_one_table_from_which_each_centile_can_be_had_again():
    workings = blocks(traced(MARKED), "Calculations and inputs")
    assert sum(isinstance(working, Equation) and "z score" in working.title for working in workings) == 1
    assert len(workings[0].rows) == 10
    for row in workings[0].rows[:8]:
        x, median, spread, skew, z, centile = (float(cell.split()[0].replace("−", "-")) for cell in row.cells[1:])
        assert z == pytest.approx(math.expm1(skew * math.log(x / median)) / (skew * spread), abs=0.02)
        assert centile == pytest.approx(100 * NormalDist().cdf(z), abs=0.6)


def test_only_a_requirement_that_fails_prints_its_sentence():
    def notes(trace):
        (requirements,) = blocks(trace, "Requirements")
        return " ".join(cell.note for row in requirements.rows for cell in row.full_cells).strip()

    assert notes(traced()) == ""
    assert notes(traced(intracranial=900_000)).startswith("No control had such a head size")


@pytest.mark.parametrize("volume", [2895, 2897, 2899, 2901, 2903, 2905])
def test_the_usual_range_as_printed_agrees_with_the_finding(volume):
    trace = traced(left_hippocampus=volume)
    (measurements,) = patient_report(trace, GIVEN).sections[1].blocks
    assert isinstance(measurements, Table)
    lowest = float(measurements.rows[1].full_cells[2].text.split()[0])
    assert (volume < lowest) == ("below the 5th centile" in text(trace))


def test_a_younger_adult_gets_centiles_and_no_failure():
    said = text(traced(age=40))
    assert "Centiles only: no impression is given\nAge is 40 years." in said
    assert ("Undetermined" in said, "mm³, centile" in said) == (False, True)


def test_a_child_is_not_told_that_the_centiles_hold():
    said = text(traced(age=16))
    assert ("Undetermined\nAge is 16 years" in said, "centile" in said) == (True, False)


@pytest.mark.parametrize(
    ("volume", "told"), [(None, "Left hippocampus is missing."), (1000, "Left hippocampus is 1000")]
)
def test_a_missing_or_failed_volume_is_undetermined_at_any_age(volume, told):
    assert f"Undetermined\n{told}" in text(traced(left_hippocampus=volume))
    assert volume is None or "Undetermined" in text(traced(left_hippocampus=volume, age=40))


def test_follow_up_says_which_way_and_how_fast():
    said = text(traced(MARKED, previous=Visit(records(USUAL, age=74), 2, "as stated")))
    assert "hippocampus and amygdala on both sides fell by more than" in said
    assert "Left hippocampus: was 3371 mm³, change −17.0 % (error ±3.9 %), −8.5 % a year" in said


def test_a_refused_comparison_shows_on_the_terminal(plainrule):
    earlier = Path("earlier.csv")
    earlier.write_text("id,age,left_hippocampus,measured_with\na,72,3100,FreeSurfer 5.3\n")
    now = table(["a", "Synthetic A", 74, "F", 2900, 3000]), "--measured-with", "FreeSurfer 6.0"
    result = plainrule("report", "dementia-volumetry", *now, "--previous", earlier, "-o", "out", "--format", "txt")
    assert ", row 2): it was measured with FreeSurfer 5.3" in result.stdout


def observations(trace):
    resources = [entry["resource"] for entry in json.loads(fhir_bundle(trace, GIVEN, ODD_PDF))["entry"]]
    return resources[0], {
        resource["code"]["coding"][0]["code"].partition("/")[2]: resource
        for resource in resources
        if resource["resourceType"] == "Observation"
    }


def test_the_records_carry_centiles_and_cap_the_tails():
    trace = traced(MARKED)
    found = observations(trace)[1]
    assert found["left_hippocampus_centile"]["valueQuantity"]["value"] == pytest.approx(2, abs=0.5)
    assert found["occupancy_centile"]["valueQuantity"]["comparator"] == "<"
    assert b"Left hippocampus, centile" in dicom(trace).structured_report


def test_a_drift_stop_reaches_every_format_with_no_centile():
    trace = traced(screening=DRIFT)
    report, found = observations(trace)
    assert "dataAbsentReason" in found["left_hippocampus_centile"]
    for said in (text(trace), report["conclusion"], dicom(trace).structured_report.decode(errors="replace")):
        assert "Stopped as drift" in said


def newest(volumes=USUAL, previous=None, **changes):
    return NEWEST.evaluate(Case("0007", records(volumes, **changes), previous=previous))


def test_page_one_describes_before_it_interprets(tmp_path, system):
    (tmp_path / "r.pdf").write_bytes(render(newest(MARKED | {"left_hippocampus": 2400, "right_hippocampus": 2500})))
    first, *rest = (" ".join(page.split()) for page in pages(tmp_path / "r.pdf", system))
    assert (len(rest), "a triangle marks a finding" in first) == (3, True)
    wanted = ["Both hippocampi are small", "not assessed", "and right hippocampus: small", "Differential and next step"]
    assert sorted(wanted, key=first.index) == wanted


def test_the_condensed_reasoning_accounts_for_every_rule():
    trace = newest(MARKED)
    sections = [one for one in patient_report(trace, GIVEN).sections if one.title.startswith("Rules that")]
    said = "\n".join(blocks_text(section.blocks) for section in sections)
    unnamed = [entry for entry in trace.explanation.rules if not re.search(rf"\b{entry.rule.name}\b", said)]
    assert {entry.state for entry in unnamed} == {"not_fired"}
    assert len(unnamed) <= sum(map(int, re.findall(r" and (\d+) more:", said)))


def test_the_text_says_why_a_volume_was_not_measured():
    why = "Intracranial volume: the scan misses the top of the head."
    assert why in text(newest(intracranial=None, not_measured=why))


def test_outside_the_norms_volumes_and_asymmetry_still_print():
    said = text(newest(age=12, left_hippocampus=2400, right_hippocampus=4000))
    assert "Left hippocampus: 2.40 mL (0.17 % of the head)" in said
    assert ("left less right: −50.0 %" in said, ", centile" in said) == (True, False)


def test_the_lobes_are_drawn_only_when_they_have_centiles():
    sizes = {"frontal": 55_000, "temporal": 50_000, "parietal": 50_000, "occipital": 21_000}
    lobes = {f"{side}_{lobe}_lobe": size for side in ("left", "right") for lobe, size in sizes.items()}
    assert "shaded by centile: left frontal under 1" in render(newest(USUAL | lobes), "html").decode()
    assert "shaded by centile" not in render(newest(), "html").decode()


@pytest.mark.parametrize(("volume", "claimed"), [(3100, False), (2500, True)])
def test_follow_up_allows_for_the_number_of_volumes(volume, claimed):
    trace = newest(previous=Visit(records(USUAL, age=75), 1, "as stated"), left_hippocampus=volume)
    # Eight volumes put the limit at 2.73 standard deviations, each 3.5 % of a measurement.
    assert trace.follow_up.developments[0].error == pytest.approx(2.734 * 0.035 * math.hypot(3371, volume), rel=0.001)
    assert ("left hippocampus fell" in text(trace)) is claimed
    assert "Left hippocampus: was 3.37 mL" in text(trace)


def test_a_close_call_is_told_only_if_it_could_change_the_impression():
    def calls(**changes):
        return [caution for caution in newest(**changes).cautions if caution.startswith("Close call")]

    assert not calls(
        left_lateral_ventricle=99_000, right_lateral_ventricle=99_000, left_inferior_lateral_ventricle=3000
    )
    assert calls(left_hippocampus=2900, right_hippocampus=3000)[0].endswith("could change the impression.")


def test_page_one_says_why_the_head_size_is_missing_and_assumes_nothing_of_it(tmp_path, system):
    why = "Intracranial volume: the field of view cuts the skull."
    (tmp_path / "r.pdf").write_bytes(render(newest(intracranial=None, not_measured=why)))
    first = " ".join(pages(tmp_path / "r.pdf", system)[0].split())
    assert first.index("Undetermined") < first.index(why) < first.index("CAUTIONS")
    assert "taken to be anywhere" not in first


def test_a_true_test_in_an_alternative_that_failed_is_given_as_no_reason():
    fired = blocks(newest(left_hippocampus=2500, right_hippocampus=4100), "Rules that fired")
    rows = {str(row.cells[0]): str(row.cells[1]) for row in fired[-1].rows}
    (why,) = (why for rule, why in rows.items() if "other_pattern" in rule)
    assert ("Side of hippocampal atrophy is left" in why, "ikelihood ratio" in why) == (True, False)
    assert "If ventriculomegaly were" not in blocks_text(fired)
