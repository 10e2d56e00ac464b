from pathlib import Path

import pytest

from plainrule.workflows import log
from tests.audit import clinic as audit
from tests.web.clinic import VOLUMES

ASKED = {"rules": "alzheimer-mtl", "values": {"id": "0007", "age": 72, **VOLUMES}, "measured_with": "FreeSurfer 7.4"}


def test_a_trace_is_given_and_not_logged(nurse):
    trace = nurse.ask("/api/trace", ASKED).json
    assert (trace["case"], trace["values"]["mtl"]) == ("0007", 13200)
    assert trace["decisions"]["impression"]["rule"]
    assert not list(log.search())


@pytest.mark.parametrize("value", [None, "", True, "big", -999, 10**400])
def test_a_value_that_cannot_be_used_is_undetermined(nurse, value):
    trace = nurse.ask("/api/trace", ASKED | {"values": ASKED["values"] | {"left_amygdala": value}}).json
    decision = trace["decisions"]["impression"]
    assert (decision["outcome"], decision["needs"]) == ("undetermined", ["left_amygdala"])


def test_a_report_is_logged_and_can_be_fetched_again(nurse, plainrule):
    answer = nurse.ask("/api/reports", ASKED | {"format": "pdf"})
    assert (answer.status_code, answer.mimetype) == (201, "application/pdf")
    assert answer.headers["Plainrule-Receipt"] == next(log.search()).receipt
    Path("report.pdf").write_bytes(answer.data)
    plainrule("log", "verify", "report.pdf")
    assert nurse.ask(answer.location).data == answer.data


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        ({"rules": "nothing"}, 404, "No such rule set"),
        ({"values": {"age": [72]}}, 400, "values.age"),
        ({"values": {}}, 400, "values"),
        ({"format": "dicom"}, 400, "format"),
        ({"measured-with": "FreeSurfer"}, 400, "measured-with"),
        ({"values": {"id": "1", "age": 70, "Age": 71}}, 422, "correct or remove"),
    ],
)
def test_a_bad_request_says_why(nurse, change, status, said):
    answer = nurse.ask("/api/reports", ASKED | change)
    assert answer.status_code == status
    assert said in answer.json["error"]
    assert not list(log.search())


def test_withdrawn_rules_give_no_trace(nurse):
    audit.install(audit.rules())
    audit.withdraw(audit.rules())
    assert "withdrawn" in nurse.ask("/api/trace", {"rules": "small", "values": {"volume": 5000}}).json["error"]


def test_the_rule_sets_are_listed_with_their_inputs(nurse):
    (rules,) = (item for item in nurse.ask("/api/rules").json if item["name"] == "alzheimer-mtl")
    amygdala = next(item for item in rules["inputs"] if item["name"] == "left_amygdala")
    assert (amygdala["unit"], amygdala["plausible"], amygdala["measured_with"]) == ("mm3", [100, 4000], "FreeSurfer")
