"""One clinic's list as LibreOffice Calc saves it, in every format, gives the same cases."""

import subprocess
from datetime import date, datetime

import openpyxl
import pytest

from plainrule import RuleSet, report
from plainrule.cases.readers.workbook import read_workbook
from plainrule.cases.source import ReadRequest
from plainrule.workflows import log

RULES = RuleSet.parse("""format 2
ruleset saved version 1.0.0
input age in years, plausible 0 to 120
input left_hippocampus in mm3, plausible 500 to 8000
input right_hippocampus in mm3, plausible 500 to 8000
input both in mm3, plausible 1000 to 16000
input loss in %, plausible 0 to 100
decide result
  rule low
    when left_hippocampus + right_hippocampus is below 6000 mm3 or both is below 6000 mm3
    then low
  rule fast
    when loss is above 10 % and age is above 50 years
    then low
  otherwise normal
    then normal
""")
ROWS = [
    [4711, "Synthetic Zoë", date(1950, 3, 24), date(2024, 5, 26), 2799, 3100, "=E4+F4", 0.07],
    [815, "Synthetic Two", date(1948, 1, 2), datetime(2024, 1, 2, 14, 30), 3400, 3400, "=E5+F5", 0.25],
    [42, "Synthetic Three", date(1955, 12, 31), date(2024, 5, 26), 3000, "=1/0", "=E6+F6", "=1/8"],
]
EXPECTED = {
    "0004711": ("Synthetic Zoë", "1950-03-24", [74, 2799, 3100, 5899, 7], "low"),
    "0000815": ("Synthetic Two", "1948-01-02", [76, 3400, 3400, 6800, 25], "low"),
    "0000042": ("Synthetic Three", "1955-12-31", [68, 3000, None, None, 12.5], "low"),
}
# Cells are written to CSV as they are shown: once as in Britain, and once as in Germany.
LOCALES = {"british": ("[$-809]", "DD/MM/YYYY"), "german": ("[$-407]", "DD.MM.YYYY")}
SAVED_AS = {
    "xlsx": "xlsx",
    "xls": "xls",
    "ods": "ods",
    "csv": "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,,,true,,,-1",
}


def clinic_list(locale, day):
    """No formula has a value until a spreadsheet program has worked it out."""
    book = openpyxl.Workbook()
    book.active.append(["All of these patients are synthetic."])
    sheet = book.create_sheet("Visits")
    sheet.append(["Memory clinic, spring list"])
    sheet.append(["Patient ID", "Name", "Birth date", "Scan date", "Hippocampus (mm3)", None, "Both", "Loss"])
    sheet.append([None, None, None, None, "Left", "Right"])
    for number, row in enumerate(ROWS, 4):
        sheet.append(row)
        codes = [day, day, *[f"{locale}#,##0"] * 3, f"{locale}0.0%"]
        for cell, code in zip(sheet[number], ["0000000", "@", *codes], strict=True):
            cell.number_format = code
    sheet.append(["Mean", None, None, None, "=AVERAGE(E4:E6)"])
    for cells in ("A1:H1", "E2:F2", *(f"{column}2:{column}3" for column in "ABCDGH")):
        sheet.merge_cells(cells)
    sheet = book.create_sheet("Merged")
    for row in [["MRN", "Age", "Loss"], [7, 70, 0.25], [None, 71], [], [8, None, 0.05], [9]]:
        sheet.append(row)
    sheet["A2"].number_format, sheet["C2"].number_format, sheet["C5"].number_format = "0000", "0%", "0%"
    for cells in ("A2:A3", "C2:C4", "B3:B5"):
        sheet.merge_cells(cells)
    return book


@pytest.fixture(scope="module")
def saved(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("libreoffice")
    for name, formats in LOCALES.items():
        clinic_list(*formats).save(folder / f"{name}.xlsx")
    # One call converts many files, but to one format.
    for kind in SAVED_AS.values():
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = [system("soffice"), profile, "--headless", "--convert-to", kind, "--outdir", "saved"]
        subprocess.run([*command, *(f"{name}.xlsx" for name in LOCALES)], cwd=folder, check=True, timeout=120)
    return folder / "saved"


@pytest.mark.parametrize("name", LOCALES)
@pytest.mark.parametrize("suffix", SAVED_AS)
def test_every_format_gives_the_cases_that_the_sheet_shows(saved, tmp_path, name, suffix):
    (path,) = saved.glob(f"{name}-Visits.csv" if suffix == "csv" else f"{name}.{suffix}")
    report(RULES, path, output=tmp_path, formats=["txt"])
    found = {
        one.case_id: (
            one.patient["name"],
            one.patient["birth_date"],
            [*one.trace["inputs"].values()],
            *one.outcomes.values(),
        )
        for one in log.search()
    }
    assert found == EXPECTED


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_cell_that_is_merged_down_holds_for_each_of_its_rows_and_no_other(saved, suffix):
    (block,) = read_workbook((saved / f"british.{suffix}").read_bytes(), "", "Merged", ReadRequest()).blocks
    rows = [[cell if cell == "0007" else cell and float(cell) for cell in row] for row in block.rows]
    assert rows == [["0007", 70, 0.25], ["0007", 71, 0.25], [8, 71, 0.05], [9, "", ""]]
