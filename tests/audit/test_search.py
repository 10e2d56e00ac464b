"""A patient is found as people type them, whichever release logged the report."""

import shutil
from pathlib import Path

import pytest

from plainrule import report
from plainrule.audit.log.search import Query
from plainrule.home import log_path
from plainrule.workflows import log
from tests.audit.clinic import lines, rules, sql
from tests.audit.test_history import FIRST_RELEASE

PATIENTS = """id,name,birth_date,volume
W1,Synthetic Søren O’Brien,19540102,5900
W125,Synthetic Łucja D'Arcy,24 Mar 1964,6300
W2,Synthetic Third,24.03.64,5000
"""


@pytest.fixture(params=["this release", "the first release"])
def _logged(plainrule, request):
    if request.param == "the first release":
        shutil.copy(FIRST_RELEASE, log_path())
    else:
        Path("cases.csv").write_text(PATIENTS, encoding="utf-8")
        report(rules(), "cases.csv", output="out", formats=["txt"])


def found(text, **options):
    return [one.case_id for one in log.search(Query(text, current=True, **options))]


@pytest.mark.usefixtures("_logged")
def test_any_spelling_finds_a_patient():
    expected = {
        **{text: ["W1"] for text in ["1954-01-02", "2 Jan 1954", "2.1.1954", "19540102", "January 2, 1954 soren"]},
        **{text: ["W1"] for text in ["O'Brien", "O’BRIEN", "obrien", "Soren", "Søren"]},
        **{text: ["W125"] for text in ["lucja", "D’Arcy", "darcy 24/03/1964"]},
        **{text: ["W2", "W125"] for text in ["1964-03-24", "03/24/1964"]},
        **{text: [] for text in ["1954-01-03", "soren 1964-03-24", "%"]},
    }
    assert {text: found(text) for text in expected} == expected


@pytest.mark.usefixtures("_logged")
def test_an_exact_id_comes_first_and_the_next_page_goes_on_from_it():
    exact, longer = log.search(Query("w1"))
    assert (exact.case_id, longer.case_id) == ("W1", "W125")
    assert (found("w1", before=exact.number), found("w1", before=longer.number)) == (["W125"], [])


@pytest.mark.usefixtures("_logged")
def test_a_receipt_is_found_with_its_full_stop(plainrule):
    (one,) = log.search(Query("W125"))
    assert [row["case"] for row in lines(plainrule("log", "list", f"{one.receipt[:12]}.", "--json"))] == ["W125"]
    assert one.receipt in plainrule("log", "show", f"{one.receipt}.", "--format", "txt").stdout


def test_an_exact_id_is_first_whether_or_not_the_index_of_ids_has_reached_it(plainrule):
    shutil.copy(FIRST_RELEASE, log_path())
    Path("cases.csv").write_text("id,accession,volume\nX1,W2,5900\nW22,A7,6000\n")
    report(rules(), "cases.csv", output="out", formats=["txt"])
    assert found("w2") == ["X1", "W2", "W22"]
    sql("DROP TABLE ids")
    assert found("w2") == ["X1", "W2", "W22"]
