import base64
import json
import random
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from plainrule import RuleSet
from plainrule.audit.releases.lineage import Edition
from plainrule.reports.filing import Filing
from plainrule.reports.records.fhir import fhir_bundle
from tests.generated import Author, some_cases
from tests.reports.records import patients
from tests.reports.records.patients import (
    AMEND,
    CORRECT,
    GIVEN,
    ODD_PDF,
    OVERRIDE,
    REPLACE,
    SIGN,
    UNSETTLED,
    WITHDRAW,
    noted,
    trace,
)
from tests.support import rules

CHECKER = Path(__file__).parent / "fhir_checker"
OTHER_RULES = Edition.of(rules("input gone in years\ndecide d\nrule r when gone is above 1 years then old"))
AFTER_OTHER_RULES = replace(noted(SIGN, CORRECT), filing=Filing(other_rules=(OTHER_RULES,)))
LIFE_CYCLE = [
    ((), "partial", "preliminary"),
    ((OVERRIDE,), "partial", "preliminary"),
    ((CORRECT,), "partial", "preliminary"),
    ((SIGN,), "final", "final"),
    ((OVERRIDE, SIGN), "final", "final"),
    ((AMEND, SIGN), "final", "final"),
    ((CORRECT, SIGN), "final", "final"),
    ((SIGN, SIGN), "final", "final"),
    ((SIGN, AMEND), "amended", "final"),
    ((SIGN, OVERRIDE), "amended", "amended"),
    ((SIGN, OVERRIDE, SIGN), "amended", "amended"),
    ((SIGN, CORRECT), "corrected", "corrected"),
    ((SIGN, CORRECT, SIGN), "corrected", "corrected"),
    ((SIGN, REPLACE), "entered-in-error", "entered-in-error"),
    ((SIGN, WITHDRAW), "entered-in-error", "entered-in-error"),
    ((WITHDRAW,), "cancelled", "cancelled"),
]


def bundle(traced=None, particulars=GIVEN):
    return json.loads(fhir_bundle(traced or trace(), particulars, ODD_PDF))


def resources(made, kind):
    return [entry["resource"] for entry in made["entry"] if entry["resource"]["resourceType"] == kind]


def observations(made):
    return {one["code"]["text"]: one for one in resources(made, "Observation")}


def test_medplum_and_the_r4_schema_accept_the_bundles_and_refuse_a_wrong_one(system):
    system(str(CHECKER / "node_modules" / "@medplum" / "core"))
    known = replace(GIVEN, name="Synthetic Patient", birth_date="1950-03-04", scan_date="20260501", accession="A1")
    made = [bundle(particulars=known), bundle(*patients.awkward()), bundle(trace(patients.LARGE, case=""))]
    made += [bundle(trace(values)) for values in UNSETTLED.values()]
    made += [bundle(particulars=noted(*notes)) for notes, *_ in LIFE_CYCLE]
    made += [bundle(particulars=patients.taken_over(SIGN)), bundle(particulars=AFTER_OTHER_RULES)]
    for chance in map(random.Random, range(5)):
        made.append(bundle(RuleSet.written(Author(chance).file()).evaluate(*some_cases(chance, 1), id="1")))
    wrong = json.loads(json.dumps(bundle()).replace('"partial"', '"draft"').replace('"A"', '"ABN"'))
    command = [system("node"), CHECKER / "check.cjs"]
    done = subprocess.run(command, input=json.dumps([*made, wrong]), capture_output=True, text=True, check=True)
    *faults, found = json.loads(done.stdout)
    assert faults == [[]] * len(made)
    assert "status" in str(found)
    assert "ABN" in str(found)


def test_every_reference_leads_to_an_entry():
    made = bundle()
    urls = [entry["fullUrl"] for entry in made["entry"]]
    assert len(set(urls)) == len(urls)
    assert set(re.findall(r'"reference": "([^"]*)"', json.dumps(made))) == set(urls[:-1])


def test_the_bundle_holds_the_measurements_the_pdf_and_the_rule_set():
    made = bundle()
    quantity = {"value": 5900, "unit": "mm³", "system": "http://unitsofmeasure.org", "code": "mm3"}
    assert observations(made)["Both hippocampi"]["valueQuantity"] == quantity
    assert observations(made)["Left hippocampus"]["method"] == {"text": "FreeSurfer 7.2"}
    assert observations(made)["Impression"]["valueCodeableConcept"]["coding"][0]["code"] == "screen/impression/atrophy"
    assert base64.b64decode(resources(made, "DiagnosticReport")[0]["presentedForm"][0]["data"]) == ODD_PDF
    rule_set = resources(made, "Provenance")[0]["entity"][0]["what"]
    assert (rule_set["display"], rule_set["identifier"]["value"]) == ("screen 2.1.0", trace().rules.sha256)


@pytest.mark.parametrize("why", UNSETTLED)
def test_an_undetermined_result_never_reads_as_normal(why):
    made = bundle(trace(UNSETTLED[why]))
    found = observations(made)
    for name in ("Impression", "Uneven"):
        assert found[name]["valueCodeableConcept"]["text"] == "Undetermined"
        assert found[name]["interpretation"][0]["coding"][0]["code"] == "IND"
    assert "dataAbsentReason" in found["Likelihood ratio"]
    assert ("valueQuantity" in found["Left hippocampus"]) == (why == "too young")
    assert "No conclusion, normal or abnormal" in resources(made, "DiagnosticReport")[0]["conclusion"]
    assert "Normal" not in json.dumps(made)


def test_a_ratio_is_capped_as_on_the_page():
    made = bundle(trace(patients.SMALL | {"left_hippocampus": 600, "right_hippocampus": 600}))
    assert {"value": 100, "comparator": ">"}.items() <= observations(made)["Likelihood ratio"]["valueQuantity"].items()


def test_a_unit_outside_ucum_and_an_ambiguous_date_are_not_guessed():
    made = bundle(*patients.awkward())
    assert {"value": 2, "unit": "points"} in [one.get("valueQuantity") for one in observations(made).values()]
    assert "birthDate" not in resources(made, "Patient")[0]
    assert "<script>" not in resources(made, "DiagnosticReport")[0]["text"]["div"]


@pytest.mark.parametrize(("notes", "status", "of_observations"), LIFE_CYCLE)
def test_the_status_follows_what_clinicians_did(notes, status, of_observations):
    made = bundle(particulars=noted(*notes))
    (report,) = resources(made, "DiagnosticReport")
    assert (report["status"], {one["status"] for one in resources(made, "Observation")}) == (status, {of_observations})
    assert ("resultsInterpreter" in report) == report["conclusion"].startswith("Signed") == (notes[-1:] == (SIGN,))
    assert report["id"] == resources(bundle(), "DiagnosticReport")[0]["id"]


def test_observations_that_only_earlier_rules_made_are_taken_back():
    made = bundle(particulars=AFTER_OTHER_RULES)
    gone = [one for one in resources(made, "Observation") if one["status"] == "entered-in-error"]
    assert [one["code"]["coding"][0]["code"].partition("/")[2] for one in gone] == ["d", "gone"]
    assert not any(one["id"] in json.dumps(resources(made, "DiagnosticReport")) for one in gone)


def test_an_override_takes_the_place_of_the_outcome_and_says_what_the_rules_gave():
    impression = observations(bundle(particulars=noted(replace(OVERRIDE, outcome="no_atrophy"))))["Impression"]
    assert impression["valueCodeableConcept"]["text"] == "No atrophy"
    assert (
        "Overridden by Synthetic Reader (typed name): Motion. The rules gave: Atrophy." in impression["note"][0]["text"]
    )


def test_the_same_report_has_the_same_bytes_and_another_patient_has_other_ids():
    unlogged = replace(GIVEN, receipt="")
    assert fhir_bundle(trace(), unlogged, ODD_PDF) == fhir_bundle(trace(), unlogged, ODD_PDF)
    one, other = ({entry["fullUrl"] for entry in bundle(trace(case=case), unlogged)["entry"]} for case in "12")
    assert not one & other
