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
    "left_hippocampus": 2610,
    "right_hippocampus": 2780,
    "left_amygdala": 1040,
    "right_amygdala": 1170,
    "left_entorhinal": 1320,
    "right_entorhinal": 1410,
    "left_parahippocampal": 1690,
    "right_parahippocampal": 1620,
}


def demo(output: Path) -> Reports:
    """The log is for real patients, so this one is left out of it."""
    return report("alzheimer-mtl", output=output, values=_PATIENT, measured_with="FreeSurfer 7.4.1", log=False)
