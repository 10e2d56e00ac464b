"""Where cases come from, and what this machine has found out about each such source."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainrule.audit.store import Schema, opened
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.tools import is_measured
from plainrule.home import data_folder
from plainrule.models.cohort.description import is_site
from plainrule.rules.names import spelling_key

Kind = Literal["drift", "controls"]
_MOST_SITES = 200
_SCHEMA = Schema(
    "record of sources",
    0x50525352,
    1,
    ("CREATE TABLE findings (sha256, kind, tool, site, content, PRIMARY KEY (sha256, kind, tool, site))",),
)


class Origin(NamedTuple):
    """A measuring tool at a site. Either is empty where it is not stated. A file's name says nothing of its source."""

    tool: str = ""
    site: str = ""

    def may_be(self, other: "Origin") -> bool:
        """Leaving out the site or the tool's version does not make another source."""
        tools = sorted(spelling_key(own.tool) for own in (self, other))
        sites = {spelling_key(own.site) for own in (self, other)} - {""}
        return tools[1].startswith(tools[0]) and len(sites) < 2


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    origin: Origin
    content: dict[str, Any]
    """Summaries only: no case's id or value is kept."""


def origins(rules: RuleSet, batch: Batch, site: str | None) -> Iterator[tuple[Origin, NDArray[np.bool_]]]:
    """Each source in the batch, with its cases. `site` stands where no column names one."""
    tools, sites = _Labels(len(batch), ""), _Labels(len(batch), site or "")
    for sheet in batch.sheets:
        cases = np.arange(len(batch)) if sheet.cases is None else sheet.cases
        targets = (target for header in sheet.columns for target in rules.intake.targets(header))
        if sheet.tool and any(is_measured(target.reader.declared) for target in targets):
            tools.put(cases, str(sheet.tool))
        for header in filter(is_site, sheet.columns):
            names, codes = np.unique(sheet.columns[header].astype(np.dtypes.StringDType()), return_inverse=True)
            for code, name in enumerate(map(cell_text, names.tolist()) if len(names) <= _MOST_SITES else ()):
                if name.casefold() not in (*BLANKS, "none"):
                    sites.put(cases[codes == code], name)
    pairs = tools.codes * len(sites.texts) + sites.codes
    for pair in np.flatnonzero(np.bincount(pairs)).tolist():
        yield Origin(tools.texts[pair // len(sites.texts)], sites.texts[pair % len(sites.texts)]), pairs == pair


class _Labels:
    def __init__(self, size: int, default: str) -> None:
        self.codes, self.texts = np.zeros(size, np.intp), [default]

    def put(self, cases: NDArray[np.intp], text: str) -> None:
        keys = list(map(spelling_key, self.texts))
        self.texts += [text] * (spelling_key(text) not in keys)
        self.codes[cases] = [*keys, spelling_key(text)].index(spelling_key(text))


def recalled(rules: RuleSet) -> list[Finding]:
    with opened(data_folder() / "sources.sqlite3", _SCHEMA, write=False) as store:
        rows = store.execute("SELECT kind, tool, site, content FROM findings WHERE sha256 = ?", [rules.sha256])
        return [Finding(kind, Origin(tool, site), json.loads(content)) for kind, tool, site, content in rows]


def remember(rules: RuleSet, finding: Finding) -> None:
    """It takes the place of an earlier finding of its kind on that source."""
    with opened(data_folder() / "sources.sqlite3", _SCHEMA, write=True) as store:
        row = [rules.sha256, finding.kind, *finding.origin, json.dumps(finding.content)]
        store.execute("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?)", row)
