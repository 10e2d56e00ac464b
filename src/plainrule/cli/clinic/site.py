"""The commands that look after a site: serve, doctor, drift and adapt."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plainrule.cli import options
from plainrule.cli.terminal import Terminal, say, worded

if TYPE_CHECKING:
    from plainrule.workflows.drift.stops import Stop

_INDENT = "\n" + " " * 19
_MOST_NAMED = 30


@click.command(epilog="Example: plainrule serve --letterhead clinic.toml")
@click.option("--letterhead", type=options.PATH, help="An image or a TOML file. [default: the one set in the app]")
@options.site
@click.option("--operator", metavar="NAME", help="For the log. [default: PLAINRULE_OPERATOR, or your account]")
@click.option(
    "--port", type=click.IntRange(1024, 65535), metavar="N", help="The port to listen on. [default: any that is free]"
)
@click.option(
    "--lock-after",
    type=click.FloatRange(0, 24 * 60, min_open=True),
    default=15,
    metavar="MINUTES",
    help="The idle time after which the pages lock. [default: 15]",
)
@click.option("--token-file", type=options.PATH, metavar="FILE", help="Gets the token, for a radiology system.")
@click.option("--browser/--no-browser", default=True, help="Open the app in your browser. [default: browser]")
def serve(
    letterhead: Path | None,
    site: str | None,
    operator: str | None,
    port: int | None,
    lock_after: float,
    token_file: Path | None,
    browser: bool,
) -> None:
    """Open the app for this workstation in a browser.

    It listens on 127.0.0.1 alone, and lets in only those who have the token that it makes at each start.
    """
    import webbrowser
    from threading import Thread

    from plainrule.reports.render.letterhead import read_letterhead
    from plainrule.web import AppState, Server
    from plainrule.workflows.clinic.letterhead import site_letterhead

    head = read_letterhead(letterhead) if letterhead else site_letterhead()
    server = Server(AppState(head, site, operator, lock_after), port)
    if token_file:
        server.write_token(token_file)
    say(f"plainrule is open at {server.address}")
    say("Keep this window open while you work. To stop, close it or press Ctrl+C.")
    if browser:
        # Some browsers do not return until they are closed.
        Thread(target=webbrowser.open, args=[server.address_for_one_use], daemon=True).start()
    server.run()


@click.command(epilog="Example: plainrule doctor")
@options.as_json
def doctor(as_json: bool) -> None:
    """Check this installation, its log and its installed releases.

    It runs the built-in examples and writes a trial PDF. Nothing is added to the log.
    """
    from importlib.metadata import version

    from plainrule.workflows.clinic.doctor import examine

    about = {"plainrule": version("plainrule"), "python": platform.python_version(), "system": platform.platform()}
    if not as_json:
        say("plainrule {plainrule}, Python {python}, {system}".format_map(about))
    checks = []
    for check in examine():
        checks.append(check)
        if not as_json:
            lines = worded(check.found).splitlines() + ([] if check.passed else ["help: " + worded(check.remedy)])
            say(f"{'ok' if check.passed else 'FAILED':<8}{check.name:<11}{_INDENT.join(lines)}")
    failed = sum(not check.passed for check in checks)
    if as_json:
        say(json.dumps({**about, "passed": not failed, "checks": list(map(asdict, checks))}))
    else:
        say(f"{failed} of {len(checks)} checks failed" if failed else "all checks passed")
    raise SystemExit(int(bool(failed)))


@click.group(epilog="Example: plainrule drift list")
def drift() -> None:
    """List the sources that are stopped as drift, and lift a stop."""


@drift.command("list", epilog="Example: plainrule drift list --reports 3fa9c1d2 -o check-these.csv")
@click.option("--all", "lifted_too", is_flag=True, help="Also the stops that were lifted.")
@click.option("--reports", metavar="STOP", help="List the reports made from that source before it was stopped.")
@click.option("-o", "--output", type=options.PATH, metavar="FILE", help="Write those reports as a .csv or .tsv table.")
@options.as_json
def list_stops(lifted_too: bool, reports: str | None, output: Path | None, as_json: bool) -> None:
    """List each stop, with when it was made and which cases caused it."""
    from plainrule.cli.governance.log import give_rows, report_line
    from plainrule.workflows import log
    from plainrule.workflows.drift import stops

    if reports is not None:
        rows = map(log.summary, stops.reports_before(stops.stop_named(reports)))
        give_rows(rows, log.COLUMNS, report_line, output, as_json, None)
        return
    if output:
        raise click.UsageError("-o writes the reports of one stop; name it with --reports")
    found = [stop for stop in stops.stops() if lifted_too or not stop.lift]
    for stop in found:
        say(json.dumps(stop.summary()) if as_json else "\n  ".join(_lines(stop)))
    if not found:
        say("no source is stopped", err=as_json)


@drift.command(epilog='Example: plainrule drift lift 3fa9c1d2 --reason "The scanner was recalibrated" --by NAME')
@click.argument("stop")
@click.option("--reason", required=True, metavar="TEXT", help="Why the source can be trusted again, for the log.")
@click.option("--by", metavar="NAME", help="Who decided so. [default: PLAINRULE_OPERATOR, or your account]")
def lift(stop: str, reason: str, by: str | None) -> None:
    """End a stop, named by its id or its site.

    The source is then judged afresh, so measurements that are still shifted will stop it again.
    """
    from plainrule.workflows.drift import stops

    say("\n  ".join(_lines(stops.lift(stop, reason, by))))
    say("Reports that it left undetermined stay so: report those patients again.")


def _lines(stop: Stop) -> Iterator[str]:
    yield f"{stop.id}  {stop}"
    yield f"found: {stop.summary()['evidence']}"
    more = f", and {len(stop.cases) - _MOST_NAMED:,} more (see --json)" if len(stop.cases) > _MOST_NAMED else ""
    yield f"caused by: {', '.join(stop.cases[:_MOST_NAMED]) or 'cases whose ids were not stored'}{more}"
    if stop.mended:
        yield "since then a whole batch was sound, so only cases like these are held"
    yield f"earlier reports from this source: plainrule drift list --reports {stop.id}"
    if stop.lift:
        yield f"lifted by {stop.lift.by} on {stop.lift.time[:10]}: {stop.lift.reason}\n  receipt {stop.lift.receipt}"
    else:
        yield f'to lift it: plainrule drift lift {stop.id} --reason "..."'


@click.command(epilog='Example: plainrule adapt dementia-volumetry controls.csv --site "North Clinic" -o north.rules')
@click.argument("rules")
@click.argument("controls", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", type=options.PATH, metavar="FILE.rules", help="The adapted rule file to write.")
@click.option("--check", is_flag=True, help="Only say whether RULES fits these controls. Reports then say so too.")
@click.option(
    "--use-by", metavar="CLINICIAN", help="Also put the adapted rule set in use here, so that the app offers it."
)
@click.option("--healthy", metavar="CLASS", help="The class of healthy people, if RULES does not show which it is.")
@options.force
@options.site
@options.codes
@options.selection()
@options.series
@options.as_json
def adapt(
    rules: str,
    controls: tuple[Path, ...],
    output: Path | None,
    check: bool,
    use_by: str | None,
    force: bool,
    as_json: bool,
    **others: Any,
) -> None:
    """Fit a rule set to your own site's healthy controls.

    CONTROLS are head scans, tables or FreeSurfer subjects of healthy people: at least 10, and better 30 or more.
    """
    from plainrule.cli.governance.clinicians import signing_as
    from plainrule.models.adapting.adaptation import in_words
    from plainrule.workflows.clinic.adoption import put_in_use
    from plainrule.workflows.research import adapt as job
    from plainrule.writer import refuse_to_overwrite, write_whole

    if check == bool(output) or (check and use_by):
        raise click.UsageError("give either -o FILE.rules, to write the adapted rule set, or --check")
    differences = list[str]()
    if output:
        refuse_to_overwrite(output, rules, *controls, force=force)
        clinician = use_by and signing_as(use_by)
        found = job.adapt(rules, *controls, progress=Terminal(), **others)
        found = replace(found, rules=put_in_use(found.rules, clinician)) if clinician else found
        write_whole(output, found.rules.text, force=force)
        verdict = f"Wrote {output}: {found.rules.name}. Its accuracy here is not measured; `validate` does that."
    else:
        found, differences = job.check_on_controls(rules, *controls, progress=Terminal(), **others)
        verdict = "It does not fit these controls: adapt it, with -o." if differences else "It fits these controls."
    if as_json:
        offsets = [asdict(offset) | {"applied": offset.applied} for offset in found.offsets]
        print(json.dumps({"controls": found.controls, "offsets": offsets, "differences": differences}))
    else:
        for offset in found.offsets:
            share = f", of which {offset.applied / offset.found:.0%} is corrected" if output and offset.found else ""
            say(f"{found.rules.labels.name(offset.name)} {in_words(offset, found.rules)}{share}")
        for name in found.unmeasured:
            why = "too few controls have it, or the rule set does not record its values in healthy people"
            say(f"{found.rules.labels.name(name)} is not corrected: {why}")
        say(f"With {found.controls} controls, each is uncertain by up to {found.doubt_sds:.1f} SD. {verdict}")
    if differences:
        raise SystemExit(1)
