"""The `log` commands on the whole log: list, verify, replay, recall, backup and restored."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plainrule.cli import options
from plainrule.cli.governance import signing
from plainrule.cli.governance.recall import dismiss, remind, report_again, successor_option
from plainrule.cli.terminal import Terminal, complain, say

if TYPE_CHECKING:
    from plainrule.audit.log.verify import Verified

_MOST_SHOWN, _MOST_NAMED = 100, 20
_DAY = click.DateTime(["%Y-%m-%d"])
_store = click.option("--store", type=options.PATH, metavar="BACKUP", help="Read a backup, not this machine's log.")
_table = click.option("-o", "--output", type=options.PATH, metavar="FILE", help="Write a .csv or .tsv table.")


@click.group(
    commands=[signing.show, signing.sign, signing.override, signing.amend, signing.withdraw, report_again, dismiss],
    epilog="Example: plainrule log list --state unsigned",
)
def log() -> None:
    """Search, sign and check the record of who was told what."""


@log.command("list", epilog="Example: plainrule log list --since 2027-01-01 --state unsigned")
@click.argument("words", nargs=-1)
@click.option("--rules", metavar="NAME[@VERSION]", help="Only reports under this rule set.")
@click.option("--since", type=_DAY, metavar="YYYY-MM-DD", help="The first day.")
@click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="The last day.")
@click.option("--outcome", default="", metavar="OUTCOME", help="As it stands after any override.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(["unsigned", "signed", "replaced", "withdrawn", "not issued"]),
    help="Only reports in this state. Repeat it for several.",
)
@click.option("--operator", default="", metavar="NAME", help="Only reports that this operator made.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N.")
@click.option("--by-rule", is_flag=True, help="Count how often each rule fired and was overridden.")
@_table
@options.as_json
@_store
def list_reports(
    words: tuple[str, ...],
    rules: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int | None,
    by_rule: bool,
    output: Path | None,
    as_json: bool,
    store: Path | None,
    **filters: Any,
) -> None:
    """List reports, newest first.

    WORDS are looked for in ids, names, dates in any spelling, and receipts. Exact ids come first.
    """
    from plainrule.audit.log.search import Query
    from plainrule.audit.log.usage import Usage, usage
    from plainrule.workflows import log as workflow

    hashes = workflow.hashes_named(rules, store) if rules else None
    filters["current"] = by_rule and not filters["states"]
    query = Query(" ".join(words), hashes, since.date() if since else None, until.date() if until else None, **filters)
    found = workflow.search(query, limit, store)
    if by_rule:
        columns = [field.name for field in fields(Usage)]
        give_rows(map(asdict, usage(found)), columns, _usage_line, output, as_json, store)
    else:
        give_rows(map(workflow.summary, found), workflow.COLUMNS, report_line, output, as_json, store)
    if not store:
        remind()


@log.command(epilog="Example: plainrule log verify out/0007.pdf --receipt 3fa9c1d27b40")
@click.argument("documents", nargs=-1, type=options.PATH)
@click.option("--receipt", "receipts", multiple=True, metavar="HASH", help="From a report; the log must hold it.")
@options.as_json
@_store
def verify(documents: tuple[Path, ...], receipts: tuple[str, ...], as_json: bool, store: Path | None) -> None:
    """Check that no entry was edited, removed, lost or forged, and that DOCUMENTS are as they were issued."""
    from plainrule.workflows import log as workflow

    found = [*(f"{path} is as it was issued" for path in documents), *(f"{one} is in the log" for one in receipts)]
    _tell(workflow.verify(receipts, documents, store, Terminal()), as_json, found)


@log.command(epilog="Example: plainrule log replay")
@options.as_json
@_store
def replay(as_json: bool, store: Path | None) -> None:
    """Decide every logged case again, from the log alone, and compare."""
    from plainrule.workflows import log as workflow

    done = workflow.replay(store, Terminal())
    same = done.decisions - len(done.problems)
    _finish(json.dumps(asdict(done)) if as_json else f"{same:,} of {done.decisions:,} decisions replay", done.problems)


@log.command(epilog="Example: plainrule log recall mine@1.0.0 -o recall.csv")
@click.argument("rules", required=False)
@successor_option
@_table
@options.as_json
@_store
def recall(rules: str | None, successor: str | None, output: Path | None, as_json: bool, store: Path | None) -> None:
    """List who was reported under NAME@VERSION, what its successor would tell them, and who is done.

    Copies of that content and rule sets adapted from it are included. With no RULES, list the recalls that wait.
    """
    from plainrule.workflows.governance import recall as workflow
    from plainrule.workflows.withdrawals import waiting

    if not rules:
        rows = [{"ruleset": one.edition.label, "waiting": one.patients, "text": str(one)} for one in waiting(store)]
        give_rows(rows, ["ruleset", "waiting"], itemgetter("text"), output, as_json, store, "no recall waits")
        return
    found = workflow.Recall.named(rules, successor, store)
    ranked = sorted(((one.rank, one.summary()) for one in found.patients(Terminal())), key=itemgetter(0))
    patients = [row for _, row in ranked]
    give_rows(patients, workflow.COLUMNS, _recall_line, output, as_json, store)
    for line in _recall_totals(patients):
        say(line, err=as_json)
    for failure in found.failures[:_MOST_SHOWN]:
        complain(failure)
    if found.failures:
        complain("so this list is NOT COMPLETE")
        raise SystemExit(1)


@log.command(epilog="Example: plainrule log backup /media/stick")
@click.argument("destination", type=options.PATH)
def backup(destination: Path) -> None:
    """Copy the log, scans, keys and settings, and verify the copy. Reports can be made meanwhile.

    If DESTINATION is a folder, the backup is a new folder in it. Otherwise it is the log's copy, and the rest lies
    beside it in DESTINATION.files.
    """
    from plainrule.workflows import log as workflow

    verified = workflow.backup(destination, Terminal())
    say(f"wrote {verified.backup}" + ("" if destination.is_dir() else f" and {verified.backup}.files"))
    _tell(verified, as_json=False)


@log.command(epilog='Example: plainrule log restored --reason "Disk failed; the backup of 4 January was put back"')
@click.option("--reason", required=True, metavar="TEXT", help="What happened. It stays in the log.")
@click.option("--operator", metavar="NAME", help="For the log. [default: PLAINRULE_OPERATOR, or your account]")
def restored(reason: str, operator: str | None) -> None:
    """Account for entries that the log has lost, as after restoring a backup."""
    from plainrule.workflows.log import restored as accept

    for loss in accept(reason, operator):
        say(f"accepted the loss {loss}")
    say("Reports made in the lost part are not in the log, so no search or recall will find them.")


def give_rows(
    rows: Iterable[dict[str, Any]],
    columns: Sequence[str],
    line: Callable[[dict[str, Any]], str],
    output: Path | None,
    as_json: bool,
    store: Path | None,
    if_empty: str = "no report matches",
) -> None:
    from plainrule.workflows.log import export

    if output and as_json:
        raise click.UsageError("--json prints; leave out -o and redirect it")
    if output:
        say(f"wrote {export(rows, columns, output, store):,} rows to {output}")
        return
    row = None
    for row in rows:
        say(json.dumps(row) if as_json else line(row))
    if row is None:
        complain(if_empty)


def report_line(row: dict[str, Any]) -> str:
    who = " ".join(" ".join(dict.fromkeys([row["case"], row["patient_id"], row["name"]])).split())
    overridden = " (overridden)" if row["outcomes"] != row["outcomes_by_rules"] else ""
    start = f"{row['receipt'][:12]}  {row['time'][:16].replace('T', ' ')}  {row['state']:<10}"
    signed = row["signed_by"] and f"  by {row['signed_by']} ({row['signed_with']})"
    return f"{start}  {who}  {row['ruleset']}  {row['outcomes']}{overridden}{signed}"


def _recall_line(row: dict[str, Any]) -> str:
    from plainrule.reports.patient.told import RecallEffect

    lines = [report_line(row)]
    if row["changes"]:
        leads = [row["effect"]] if row["effect"] == RecallEffect.NOT_COMPARED else []
        leads += [f"under {row['successor']}"] if row["successor"] else []
        lines.append(f"{' '.join(leads)}: {row['changes']}")
    if row["closed"]:
        how = f"receipt {row['new_receipt'][:12]}" if row["new_receipt"] else row["reason"]
        lines.append(f"{row['recall']} on {row['closed'][:10]} by {row['closed_by']}: {how}")
    return "\n  ".join(lines)


def _recall_totals(rows: Sequence[dict[str, str]]) -> Iterator[str]:
    """The effects among those who are not done, and then how far the work is."""
    from plainrule.reports.patient.told import RecallEffect
    from plainrule.workflows.governance.recall import RecallStatus

    for effect in RecallEffect:
        if ids := [row["case"] for row in rows if row["effect"] == effect and not row["closed"]]:
            named = f" ({', '.join(ids)})" if effect is RecallEffect.OUTCOME and len(ids) <= _MOST_NAMED else ""
            yield f"{effect}: {len(ids):,}{named}"
    counts = Counter(row["recall"] for row in rows)
    if counts.keys() - {RecallStatus.NOT_WITHDRAWN}:
        shown = (status for status in RecallStatus if counts[status] or status is RecallStatus.WAITING)
        yield ", ".join(f"{counts[status]:,} {status}" for status in shown)
    if counts[RecallStatus.WAITING]:
        yield "close it with `plainrule log report-again` and `plainrule log dismiss`"


def _usage_line(row: dict[str, Any]) -> str:
    counts = f"{row['fired']:>7,} of {row['reports']:,} fired  {row['overridden']:>4,} overridden"
    return f"{row['ruleset']} ({row['sha256'][:8]}) {counts}  {row['rule']}"


def _tell(verified: Verified, as_json: bool, found: Sequence[str] = ()) -> None:
    found = [*found, *(f"note: a loss was {loss}" for loss in verified.accepted_losses), *verified.keys]
    if verified.signatures or verified.typed:
        found.append(f"sign-offs and overrides: {verified.signatures:,} signed with a key, {verified.typed:,} typed")
    if verified.backup:
        found.append(f"files of the backup besides the log: {verified.files:,}")
    if verified.problems:
        text = f"NOT VERIFIED: {verified.entries:,} entries were read"
    else:
        text = "\n".join([*found, f"verified {verified.entries:,} entries; the last hash is {verified.last}"])
    text = text if verified.entries or verified.problems else "the log is empty"
    _finish(json.dumps(asdict(verified)) if as_json else text, verified.problems)


def _finish(text: str, problems: Sequence[str]) -> None:
    for problem in problems[:_MOST_SHOWN]:
        complain(problem)
    say(text)
    raise SystemExit(int(bool(problems)))
