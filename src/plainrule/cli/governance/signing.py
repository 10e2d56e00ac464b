"""The `log` commands of a clinician: show, sign, override, amend and withdraw."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plainrule.cli import options
from plainrule.cli.governance.clinicians import signing_as
from plainrule.cli.options import issuing
from plainrule.cli.terminal import say

if TYPE_CHECKING:
    from plainrule.audit.log.search import LoggedReport


def _reissuing(act: Callable[..., str]) -> options.Command:
    """A command that does something to a report, which gives its receipt, and then writes the report's documents."""

    @click.argument("report", metavar="RECEIPT|FILE")
    @options.new_documents
    @issuing
    @wraps(act)
    def command(
        report: str,
        output: Path,
        formats: list[str],
        letterhead: Path | None,
        template: Path | None,
        pdf_engine: str,
        dicom_source: Path | None,
        **given: Any,
    ) -> None:
        from plainrule.workflows.clinic.signing import issue, retractions
        from plainrule.workflows.issuing.documents import Style
        from plainrule.workflows.log import find, receipt_of
        from plainrule.writer import make_folder

        if Path(report).is_dir():
            raise click.UsageError(f"{report} is a folder; name one report, by its file or its receipt")
        style = Style.chosen(formats, letterhead, template, pdf_engine, dicom_source)
        receipt = receipt_of(Path(report)) if Path(report.rstrip(".")).suffix else report
        style.require_sources(find(one).case for one in [receipt])
        make_folder(output)
        issued = issue(act(receipt=receipt, **given), style, operator=given["operator"])
        _describe(issued.report)
        say(f"  wrote {', '.join(map(str, issued.write(output)))}")
        for earlier in retractions(issued, style, operator=given["operator"]):
            files = ", ".join(map(str, earlier.write(output)))
            say(f"  wrote {files}, to take back report {earlier.report.receipt[:12]} from where it was filed")

    return command


def _describe(logged: "LoggedReport") -> None:
    outcomes = "; ".join(f"{name} is {outcome}" for name, outcome in logged.outcomes.items())
    say(f"{logged.case_id}: {outcomes} ({logged.state})\n  receipt {logged.receipt}")
    for note in logged.notes:
        act = f"{note.act} to {note.outcome}" if note.outcome else note.act
        earlier = "" if note.report == logged.receipt else f", on report {note.report[:12]}"
        lapsed = note.lapsed and f" (lapsed: {note.lapsed})"
        how = note.signed_with and f" ({note.signed_with})"
        say(f"  {act} by {note.by}, {note.time}{how}{earlier}{note.text and ': '}{note.text}{lapsed}")
    if latest := logged.latest:
        say(f"  the {'last report, also withdrawn,' if latest.is_withdrawn else 'report in force'} is {latest.receipt}")


@click.command(epilog="Example: plainrule log show 3fa9c1d27b40 -o out")
@_reissuing
def show(receipt: str, operator: str | None) -> str:
    """Write a logged report again, with all that was added to it."""
    return receipt


@click.command(epilog='Example: plainrule log sign 3fa9c1d27b40 --by "Duty radiologist" -o out')
@options.clinician
@click.option("--looked", is_flag=True, help="Record that you compared a scan's outlines with it, and they are sound.")
@_reissuing
def sign(clinician: str, **given: Any) -> str:
    """Sign a report off.

    Once anybody has a key here, the passphrase of --by is asked for, or taken from PLAINRULE_PASSPHRASE.
    """
    from plainrule.workflows.clinic.signing import sign_off

    return sign_off(clinician=signing_as(clinician), **given).receipt


@click.command(epilog='Example: plainrule log override 3fa9c1d27b40 --outcome atrophy --reason "By eye" --by NAME')
@click.option("--outcome", required=True, metavar="OUTCOME", help="One of the rule set's, or undetermined.")
@click.option("--decision", metavar="NAME", help="Needed only if several decisions have this outcome.")
@click.option("--reason", required=True, metavar="TEXT", help="Printed beside the outcome.")
@options.clinician
@_reissuing
def override(clinician: str, **given: Any) -> str:
    """Put a clinician's outcome in place of the rules'."""
    from plainrule.workflows.clinic import signing

    return signing.override(clinician=signing_as(clinician), **given).receipt


@click.command(epilog='Example: plainrule log amend 3fa9c1d27b40 --reason "Age mistyped" --set age=67 --by NAME')
@click.option("--reason", "text", required=True, metavar="TEXT", help="Printed at the top of the report.")
@click.option("--set", "values", multiple=True, metavar="NAME=VALUE", callback=options.pairs, help="Correct a value.")
@click.option("--measured-with", metavar="TOOL", help="The tool behind those values or, alone, behind all.")
@options.clinician
@_reissuing
def amend(clinician: str, **given: Any) -> str:
    """Add a remark to a report, or correct its inputs and decide it anew."""
    from plainrule.workflows.clinic import signing

    return signing.amend(clinician=signing_as(clinician), **given).receipt


@click.command(epilog='Example: plainrule log withdraw 3fa9c1d27b40 --reason "Made on the wrong person" --by NAME')
@click.option("--reason", required=True, metavar="TEXT", help="Printed at the top of the report.")
@options.clinician
@_reissuing
def withdraw(clinician: str, **given: Any) -> str:
    """Take back one report that should not have been made. It cannot be undone."""
    from plainrule.workflows.clinic import signing

    return signing.withdraw(clinician=signing_as(clinician), **given).receipt
