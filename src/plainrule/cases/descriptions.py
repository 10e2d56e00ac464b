"""What a column means: its label, its unit and its codes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plainrule.engine.cells import cell_text
from plainrule.errors import PlainruleError
from plainrule.files import read_text
from plainrule.rules.units import unit_named

MAX_SIDECAR_MEGABYTES = 10


@dataclass(frozen=True, slots=True)
class Description:
    label: str | None = None
    unit: str | None = None
    levels: Mapping[str, str] = field(default_factory=dict)
    """From a code, as a cell writes it, to what it stands for."""


def read_sidecar(table: Path) -> dict[str, Description]:
    """What the BIDS sidecar beside a table, such as participants.json, says of each column."""
    path = table.with_suffix(".json") if table.suffix in (".tsv", ".csv") else None
    if path is None or not path.is_file():
        return {}
    text = read_text(path, MAX_SIDECAR_MEGABYTES)
    try:
        document = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise PlainruleError(f"{path}: is not JSON, so it does not describe {table.name}: {error}") from error
    entries = document.items() if isinstance(document, dict) else ()
    return {cell_text(header): _described(entry) for header, entry in entries if isinstance(entry, dict)}


def _described(entry: dict[str, Any]) -> Description:
    label, unit, levels = entry.get("LongName"), entry.get("Units"), entry.get("Levels")
    meanings = {
        cell_text(code): cell_text(level.get("Description", code) if isinstance(level, dict) else level)
        for code, level in (levels.items() if isinstance(levels, dict) else ())
    }
    known = unit_named(unit) if isinstance(unit, str) else None
    symbol = known.symbol if known and not known.is_label else None
    return Description(cell_text(label) if isinstance(label, str) else None, symbol, meanings)
