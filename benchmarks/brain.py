"""`plainrule measure brain` against the reference implementation in PyTorch: CPU time, memory, volumes and Dice.

brain.py [SCAN...] takes the scans in ../shared/data/scans by default, at about 30 CPU seconds each. It needs PyTorch.
The sides alternate, each a fresh process, and the ratio is that of their means over the scans.
"""

import ast
import csv
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
from measuring import SHARED_DATA, Ratio

from plainrule.imaging.scans import stem
from plainrule.neuro.segmenter import HIPPOCAMPI, STRUCTURES

REFERENCE = SHARED_DATA.with_name("segmenter")


def run(*arguments: object) -> tuple[float, float, str]:
    """A Python process's CPU seconds, its peak memory in GB, and what it prints."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, printed


def differences_percent(table: Path, printed: str) -> dict[str, float]:
    """Of each volume that was not withheld."""
    [row] = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    found = {}
    for key, theirs in ast.literal_eval(printed[printed.index("{") :]).items():
        name = STRUCTURES.get(key, str(key).replace("insula", "insular"))
        if ours := row.get(f"{name} (mm3)") or row.get(f"{name}_lobe (mm3)"):
            found[name] = 100 * (float(ours) / theirs - 1)
    return found


def hippocampal_dice(one: Path, other: Path) -> float:
    ours, theirs = (np.asarray(nibabel.load(path).dataobj) for path in (one, other))
    shared = np.count_nonzero(np.isin(ours, HIPPOCAMPI) & (ours == theirs))
    return 2 * shared / sum(np.count_nonzero(np.isin(labels, HIPPOCAMPI)) for labels in (ours, theirs))


def compare(scan: Path, scratch: Path) -> tuple[float, float]:
    table = scratch / "volumes.csv"
    seconds, memory_gb, _ = run("-m", "plainrule", "measure", "brain", scan, "-o", table, "--labels", scratch)
    their_seconds, their_gb, printed = run(REFERENCE / "segment.py", REFERENCE / "weights.npz", scan)
    print(f"{stem(scan)}: {seconds:.1f} CPU s and {memory_gb:.2f} GB, against {their_seconds:.1f} and {their_gb:.2f}")
    differences = differences_percent(table, printed)
    horns = {name: differences.pop(name) for name in list(differences) if "inferior_lateral" in name}
    for group, target in ((differences, 1), (horns, 3)):
        worst = max(group, key=lambda name: abs(group[name]))
        print(f"  furthest from the reference: {worst}, {group[worst]:+.2f} % (target {target} %)")
    if (known := scan.with_name(f"{stem(scan)}.labels.mgz")).exists():
        print(f"  hippocampal Dice: {hippocampal_dice(scratch / f'{stem(scan)}_dseg.nii.gz', known):.3f}")
    return seconds, their_seconds


def main(scans: list[Path]) -> None:
    with TemporaryDirectory() as scratch:
        ours, theirs = np.mean([compare(scan, Path(scratch)) for scan in scans], axis=0)
    print(Ratio("Segmenting a head, in CPU time", "segment.py in PyTorch", ours, theirs, 4))


if __name__ == "__main__":
    shared = (path for path in (SHARED_DATA / "scans").iterdir() if not stem(path).endswith(("labels", "iguana")))
    main([*map(Path, sys.argv[1:])] or sorted(shared))
