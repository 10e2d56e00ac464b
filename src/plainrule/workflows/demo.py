"""A report on a synthetic patient, to show what plainrule makes."""

from pathlib import Path

from plainrule.workflows.report import Reports, report

_PATIENT = {
    "case": "synthetic-001",
    "patient name": "Synthetic Patient",
    "birth date": "1950-03-14",
    "scan date": "2026-05-20",
    "accession number": "SYN-000001",
    "age": 76,
    "sex": "female",
    "intracranial": 1_420_000,
    "left_hippocampus": 2710,
    "right_hippocampus": 3040,
    "left_amygdala": 930,
    "right_amygdala": 1260,
    "left_lateral_ventricle": 21_400,
    "right_lateral_ventricle": 18_300,
    "left_inferior_lateral_ventricle": 1390,
    "right_inferior_lateral_ventricle": 820,
}


def demo(output: Path) -> Reports:
    """The log is for real patients, so this one is left out of it."""
    return report("dementia-volumetry", output=output, values=_PATIENT, measured_with="FreeSurfer 6.0", log=False)
