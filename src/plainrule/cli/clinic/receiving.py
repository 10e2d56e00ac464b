"""The commands that speak DICOM: receive and send."""

import json
import signal
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from plainrule.cli import options
from plainrule.cli.terminal import Terminal, complain, say
from plainrule.workflows.progress import Progress

_SHORT_KEY = 12


def _tls(command: options.Command) -> options.Command:
    for name, text in (
        ("key", "Its private key, unless that is in the same file."),
        ("certificate", "This computer's certificate."),
        ("authority", "Use TLS, and trust the certificates that this one signed."),
    ):
        command = click.option(f"--tls-{name}", type=options.PATH, metavar="FILE.pem", help=text)(command)
    return command


class _Journal(Progress):
    def note(self, message: str) -> None:
        from plainrule.clock import now

        with suppress(OSError):  # A terminal that has gone must not stop the service.
            say(f"{now():%Y-%m-%d %H:%M:%S}  " + message)


@click.command(epilog="Example: plainrule receive --sender MR1@127.0.0.1 --pacs ARCHIVE@127.0.0.1:4242")
@click.option("--sender", "senders", multiple=True, metavar="AE@ADDRESS", help="A scanner or PACS that may send.")
@click.option("--address", metavar="ADDRESS", help="This computer's address to listen on. [default: 127.0.0.1]")
@click.option("--port", type=int, metavar="N", help="The port to listen on; 0 is any that is free. [default: 11112]")
@click.option("--ae-title", metavar="AE", help="Our own AE title. [default: PLAINRULE]")
@click.option("--watch", type=options.PATH, metavar="DIR", help="A folder that scans are copied into.")
@click.option("--pacs", metavar="AE@HOST:PORT", help="Gets the signed reports.")
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="Gets those on watched scans or, with no PACS, all."
)
@click.option("--rules", metavar="RULES", help="The rule set to report with. [default: dementia-volumetry]")
@click.option("--keep-days", type=float, metavar="N", help="Delete received images after this long. [default: 7]")
@click.option("--most-gigabytes", type=float, metavar="N", help="Refuse images beyond this. [default: 20]")
@click.option("--quiet-seconds", type=float, metavar="N", help="How long a study must have paused. [default: 5]")
@_tls
@click.option("--tls-for", type=click.Choice(["both", "incoming", "outgoing"]), help="Which way. [default: both]")
@click.option("--letterhead", type=options.PATH, help="An image or a TOML file. [default: the one set in the app]")
@options.site
@click.option("--operator", metavar="NAME", help="For the log. [default: PLAINRULE_OPERATOR, or your account]")
@click.option("--list", "listing", is_flag=True, help="Only list what is under way, has failed, or waits to be sent.")
@click.option("--retry", metavar="KEY", help="Only have one of those tried again, or measured in spite of a doubt.")
@click.option("--dismiss", metavar="KEY", help="Only take one of those off the list.")
@options.as_json
def receive(listing: bool, retry: str | None, dismiss: str | None, as_json: bool, **others: Any) -> None:
    """Receive head scans, report on them, and send the signed reports back.

    It runs until it is stopped. Reports are signed in the app or with `log sign`. An option that is not given is as
    it was last set in the app.
    """
    if listing or retry or dismiss:
        _manage(retry, dismiss, as_json)
        return
    from plainrule.workflows.clinic.receiving.service import receive as start

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = {name: value for name, value in others.items() if value not in (None, ())}
    with start(progress=_Journal(), **given) as service:
        say(f"plainrule is {service.settings}")
        say(f"Received images are deleted after {service.settings.keep_days:g} days. To stop, press Ctrl+C.")
        with suppress(KeyboardInterrupt):
            service.wait()


def _manage(retry: str | None, dismiss: str | None, as_json: bool) -> None:
    from plainrule.workflows.clinic.receiving import status

    lists = (status.troubles, status.failed, status.in_progress, status.deliveries)
    for key, act in ((retry, status.retry), (dismiss, status.dismiss)):
        if key:
            act(next((item.key for items in lists for item in items() if key == item.key[:_SHORT_KEY]), key))
    found = [item for items in lists for item in items()]
    for item in found:
        say(json.dumps(asdict(item)) if as_json else f"{item.key[:_SHORT_KEY]}  {item.state:<11}" + str(item))
    if not found:
        say("nothing is under way, has failed, or waits to be sent", err=as_json)


@click.command(epilog="Example: plainrule send out/0007.dicom out/0007.dicom-sr --pacs ARCHIVE@127.0.0.1:11112")
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@click.option("--pacs", "address", required=True, metavar="AE@HOST:PORT", help="The PACS: its AE title and address.")
@click.option("--calling-ae", default="PLAINRULE", show_default=True, metavar="AE", help="Our own AE title.")
@_tls
def send(files: tuple[Path, ...], address: str, calling_ae: str, **tls: Path | None) -> None:
    """Send DICOM reports to a PACS.

    Each of FILES is a report written by `report --format dicom`, or a folder of them. The exit status is 0 only if
    the PACS stored every one without a warning.
    """
    from plainrule.workflows.clinic.pacs import send as run
    from plainrule.workflows.clinic.peers import Pacs, tls_of

    clean, secured = True, tls_of(tls["tls_authority"], tls["tls_certificate"], tls["tls_key"])
    for delivery in run(files, Pacs.at(address, calling_ae, secured), Terminal()):
        (complain if delivery.trouble else say)(str(delivery))
        clean &= not delivery.trouble
    raise SystemExit(int(not clean))
