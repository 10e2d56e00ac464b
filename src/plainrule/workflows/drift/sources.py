"""Where cases come from, what this machine knows of each source, and the patients lately reported from it."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import Any, Literal, NamedTuple

import numpy as np

from plainrule.arrays import Flags, Integers
from plainrule.audit.log.chain import DECISION, AlteredError, storable
from plainrule.audit.log.search import LoggedReport, LogReader
from plainrule.audit.store import Schema, opened
from plainrule.cases.identity import Sameness, compare, identity_of
from plainrule.cohorts.roles import is_site
from plainrule.engine import Case, Record, RuleSet
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.cells import BLANKS, cell_text
from plainrule.engine.column_intake import read_distinct
from plainrule.engine.serial import Data
from plainrule.engine.tools import is_as_stated, is_measured
from plainrule.home import data_folder
from plainrule.neuro.pipelines import LONGITUDINAL, tool_named
from plainrule.rules.names import spelling_key
from plainrule.rules.syntax import Tool

Kind = Literal["drift", "controls"]
_MOST_SITES = 200
_SCHEMA = Schema(
    "record of sources",
    0x50525352,
    1,
    ("CREATE TABLE findings (sha256, kind, tool, site, content, PRIMARY KEY (sha256, kind, tool, site))",),
)
# These bound what a report waits for on a long log: the rule set's latest reports, and a site's among those.
_MOST_PAGES, _PAGE, _MOST_READ = 50, 100, 200
_SITES = f"""SELECT number, CASE WHEN json_valid(content) THEN json_extract(content, '$.case.screening.site') END
    FROM entries INDEXED BY by_kind WHERE kind = '{DECISION}' AND number < ? AND instr(?, rules)
    ORDER BY number DESC LIMIT {_PAGE}"""


class ScanSource(NamedTuple):
    """A measuring tool at a site. Either is empty where it is not stated. A file's name says nothing of its source."""

    tool: str = ""
    site: str = ""

    def __str__(self) -> str:
        return f"{self.site or 'an unnamed site'} ({self.tool})" if self.tool else self.site or "an unnamed site"

    def is_source(self, other: "ScanSource") -> bool:
        """Whether both are one source. Cases that name no site are a source of their own."""
        return spelling_key(self.site) == spelling_key(other.site) and self._may_share_tool(other)

    def may_be(self, other: "ScanSource") -> bool:
        """Whether nothing that is stated tells the two apart."""
        return self.is_source(other) if self.site and other.site else self._may_share_tool(other)

    def _may_share_tool(self, other: "ScanSource") -> bool:
        """Leaving out the tool, or its version, does not make another source."""
        if self.tool == other.tool or not (self.tool and other.tool):
            return True
        one, another = tool_named(self.tool), tool_named(other.tool)
        same_stream = (LONGITUDINAL in one.settings) == (LONGITUDINAL in another.settings)
        return same_stream and (is_as_stated(one, another) or is_as_stated(another, one))


@dataclass(frozen=True, slots=True)
class SourceFinding:
    sha256: str
    """The hash of the rule set."""
    kind: Kind
    origin: ScanSource
    content: dict[str, Any]


def origins(rules: RuleSet, batch: Batch, site: str | None) -> Iterator[tuple[ScanSource, Flags]]:
    """Each source in the batch, with its cases. `site` stands where no column names one."""
    tools, sites = _Labels(len(batch), ""), _Labels(len(batch), site or "")
    for sheet in batch.sheets:
        cases = np.arange(len(batch)) if sheet.cases is None else sheet.cases
        targets = (target for header in sheet.columns for target in rules.intake.targets(header))
        if sheet.tool and any(is_measured(target.reader.declared) for target in targets):
            tools.put(cases, str(sheet.tool))
        for header in filter(is_site, sheet.columns):
            codes, names = read_distinct(sheet.columns[header], str)
            for code in sorted(range(len(names)), key=names.__getitem__) if len(names) <= _MOST_SITES else ():
                name = cell_text(names[code])
                if name.casefold() not in (*BLANKS, "none"):
                    sites.put(cases[codes == code], name)
    pairs = tools.codes * len(sites.texts) + sites.codes
    for pair in np.flatnonzero(np.bincount(pairs)).tolist():
        yield ScanSource(tools.texts[pair // len(sites.texts)], sites.texts[pair % len(sites.texts)]), pairs == pair


class _Labels:
    def __init__(self, size: int, default: str) -> None:
        self.codes, self.texts = np.zeros(size, np.intp), [default]

    def put(self, cases: Integers, text: str) -> None:
        keys = list(map(spelling_key, self.texts))
        if spelling_key(text) not in keys:
            self.texts.append(text)
        self.codes[cases] = [*keys, spelling_key(text)].index(spelling_key(text))


def findings(kind: Kind) -> list[SourceFinding]:
    with opened(data_folder() / "sources.sqlite3", _SCHEMA, write=False) as store:
        query = "SELECT sha256, tool, site, content FROM findings WHERE kind LIKE ? || '%' ORDER BY rowid"
        rows = store.execute(query, [kind])
        return [
            SourceFinding(sha256, kind, ScanSource(tool, site), json.loads(content))
            for sha256, tool, site, content in rows
        ]


def store_finding(finding: SourceFinding, name: str = "") -> None:
    """It takes the place of an earlier finding of its kind and name on that source and rule set."""
    with opened(data_folder() / "sources.sqlite3", _SCHEMA, write=True) as store:
        kind = f"{finding.kind} {name}".strip()
        row = [finding.sha256, kind, *map(storable, finding.origin), json.dumps(finding.content)]
        store.execute("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?)", row)


class SourceReports:
    """The reports in force under any version of a rule set, by source. What is read is kept for the next source."""

    def __init__(self, log: sqlite3.Connection, rules: RuleSet) -> None:
        self._log, self._reader, self._rules = log, LogReader(log), rules
        self._hashes = " ".join(edition.sha256 for edition in self._reader.editions() if edition.name == rules.name)
        self._pages: list[list[tuple[int, str | None]]] = []
        self._read = cache(self._with_origin)

    def of(self, origin: ScanSource) -> Iterator[LoggedReport]:
        """All that were given a result, newest first."""
        found = map(self._with_origin, self._numbers(origin, count()))
        return (logged for logged, source in filter(None, found) if source.is_source(origin))

    def recent(self, origin: ScanSource, after: int, replaces: str) -> Iterator[Case]:
        """The latest cases since this entry of the log, newest first, without the report that is being replaced."""
        numbers = (number for number in self._numbers(origin, range(_MOST_PAGES), after) if number > after)
        for logged, source in filter(None, map(self._read, islice(numbers, _MOST_READ))):
            if source.is_source(origin) and logged.receipt != replaces:
                yield _case(logged)

    def hides_its_site(self, receipt: str) -> bool:
        """Whether the report was stopped by an older version of plainrule, which did not log the site."""
        screening = self._reader.find(receipt).content["case"].get("screening") or {}
        return bool(screening.get("stopped")) and "site" not in screening

    def _numbers(self, origin: ScanSource, pages: Iterable[int], after: int = 0) -> Iterator[int]:
        """The entries that may be of this site. Those of older versions of plainrule name it only in their cells."""
        wanted = spelling_key(origin.site)
        for page in pages if self._hashes else ():
            if page == len(self._pages):
                below = self._pages[-1][-1][0] if page else 2**63 - 1
                rows = self._log.execute(_SITES, [below, self._hashes])
                self._pages.append([(number, site and _site_key(str(site))) for number, site in rows])
            yield from (number for number, site in self._pages[page] if site in (wanted, None))
            if len(self._pages[page]) < _PAGE or self._pages[page][-1][0] <= after:
                return

    def _with_origin(self, number: int) -> tuple[LoggedReport, ScanSource] | None:
        """None for a report that is altered, not in force, or had its conclusions withheld."""
        with suppress(AlteredError):
            logged = self._reader.numbered(number)
            if logged and logged.is_current and (origin := judged_origin(self._rules, logged)):
                return logged, origin
        return None


def judged_origin(rules: RuleSet, logged: LoggedReport) -> ScanSource | None:
    """The source of a report, unless its conclusions were withheld."""
    screening = logged.content["case"].get("screening") or {}
    if screening.get("stopped") or screening.get("withheld"):
        return None
    origin, _ = next(origins(rules, batch_of([_case(logged)]), screening.get("site")))
    return origin if is_judged(rules, origin) else None


_site_key = cache(spelling_key)


def is_judged(rules: RuleSet, origin: ScanSource) -> bool:
    """Another tool's measurements are withheld as it is, and the reason given for that is the more useful one."""
    return not rules.intake.objections(tool_named(origin.tool) if origin.tool else None)


def other_patients(cases: Iterable[Case], counted: Collection[Case]) -> Iterator[Case]:
    """The first case of each patient who is not counted yet. Where identity cannot be told, equal cells are one."""
    seen = [(identity_of(case), _cells(case)) for case in counted]
    for case in cases:
        identity, cells = identity_of(case), _cells(case)
        answers = ((compare(identity, other).sameness, cells == values) for other, values in seen)
        if not any(answer is Sameness.SAME or (answer is Sameness.UNKNOWN and equal) for answer, equal in answers):
            seen.append((identity, cells))
            yield case


def batch_of(cases: Sequence[Case]) -> Batch:
    """Records with the same headers and tool share a sheet, so that they are read in bulk."""
    alike = defaultdict[tuple[object, ...], list[tuple[int, Record]]](list)
    for position, case in enumerate(cases):
        for record in case.records:
            alike[record.tool, record.decimal_mark, *record.cells].append((position, record))
    sheets = []
    for rows in alike.values():
        positions, records = zip(*rows, strict=True)
        first = records[0]
        columns = {header: np.fromiter((row.cells[header] for row in records), object) for header in first.cells}
        sheets.append(Sheet(first.place, columns, np.array(positions), None, first.tool, first.decimal_mark))
    return Batch(np.array([case.id for case in cases], object), tuple(sheets))


def _cells(case: Case) -> dict[str, str]:
    return {header: str(cell) for record in case.records for header, cell in record.cells.items()}


def _case(logged: LoggedReport) -> Case:
    """Its id and records. `Logged.case` would import pydantic, which takes longer than all the screening."""

    def record(data: Data) -> Record:
        tool = data["tool"] and Tool(**data["tool"] | {"settings": tuple(map(tuple, data["tool"]["settings"]))})
        return Record(**data)._replace(tool=tool)

    return Case(logged.case_id, tuple(map(record, logged.content["case"]["records"])))
