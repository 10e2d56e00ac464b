"""Progress and notes on the terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from plainrule.cli.app import complain
from plainrule.workflows.progress import Progress

_T = TypeVar("_T")


class Terminal(Progress):
    """Writes to standard error, and draws a bar only for work that turns out to be long."""

    def over(self, items: Iterable[_T], total: int, unit: str) -> Iterable[_T]:
        if total < 2 or not sys.stderr.isatty():
            return items
        from tqdm import tqdm

        return tqdm(items, total=total, unit=f" {unit}", delay=0.5, leave=False)

    def note(self, message: str) -> None:
        complain(f"note: {message}")
