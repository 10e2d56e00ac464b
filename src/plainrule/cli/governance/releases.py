"""Commands that sign, install and withdraw rule sets."""

from __future__ import annotations

from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plainrule.cli import options
from plainrule.cli.governance.recall import remind
from plainrule.cli.governance.rulefiles import time_limit
from plainrule.cli.terminal import ask_passphrase, complain, say
from plainrule.errors import PlainruleError, UsageError

if TYPE_CHECKING:
    from plainrule.workflows.governance.releases import Proposal

_key = click.option("--key", type=options.PATH, required=True, metavar="FILE", help="Your private key.")


@click.command(epilog='Example: plainrule keygen "Head of neuroradiology" -o mine.key')
@click.argument("name")
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE", help="For the private key.")
def keygen(name: str, output: Path) -> None:
    """Make a signing key.

    NAME is printed on reports. The passphrase is asked for, or taken from PLAINRULE_PASSPHRASE.
    """
    from plainrule.workflows.governance import releases

    public = releases.keygen(name, output, partial(ask_passphrase, new=True))
    say(f"wrote {output}, to keep secret, and {output.with_suffix('.pub')}, to give to clinics")
    say(f"{public.key}  {public.name}")


@click.command(epilog="Example: plainrule trust author.pub approver.pub")
@click.argument("files", nargs=-1, type=options.PATH)
@click.option("--remove", metavar="NAME_OR_KEY", help="Stop trusting a key. What it signed stays installed.")
def trust(files: tuple[Path, ...], remove: str | None) -> None:
    """Trust public keys to sign releases, or list those trusted."""
    from plainrule.workflows.governance import releases

    if remove:
        say(f"no longer trusting {releases.distrust(remove)}")
    for public in map(releases.trust, files):
        say(f"trusting {public.key}  {public.name}")
    if not files and not remove:
        say("\n".join(f"{key}  {name}" for key, name in releases.trusted().items()) or "no key is trusted")


@click.command(
    epilog="\b\nExample: plainrule release mine.rules --review-by 2030-06-30 --key author.key -o mine.release\n"
    "   then: plainrule release mine.release --approve --key approver.key"
)
@click.argument("rules")
@_key
@click.option("--approve", is_flag=True, help="Add the second signature to the release file RULES.")
@click.option("--review-by", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="When it is to be reviewed.")
@click.option(
    "--last-release", "previous", metavar="RULES", help="The last release, if it was not signed or installed here."
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    help="The file to write. [default: NAME-VERSION.release, or RULES]",
)
@time_limit
def release(
    rules: str,
    key: Path,
    approve: bool,
    review_by: datetime | None,
    previous: str | None,
    output: Path | None,
    seconds: int,
) -> None:
    """Check a rule set and sign it, first as its author and then as its approver."""
    from plainrule.workflows.governance import releases

    if approve and (review_by or previous):
        raise UsageError("--review-by and --last-release are the author's to set, so they do not go with --approve")
    if output:
        releases.refuse_to_lose(output, "release")
    if approve:
        proposal, output = releases.consider(Path(rules), seconds), output or Path(rules)
    elif review_by:
        proposal = releases.propose(rules, review_by.date(), previous, seconds)
        output = output or Path(f"{proposal.rules.name}-{proposal.rules.version}.release")
    else:
        raise UsageError("give --review-by as the author, or --approve as the approver")
    _describe(proposal)
    releases.sign(proposal, releases.unlock(key, ask_passphrase), output)
    say(
        f"wrote {output}, " + ("ready for `plainrule install`" if approve else "for an approver to sign with --approve")
    )


def _describe(proposal: Proposal) -> None:
    from plainrule.reports.audits.text import difference_text

    rules = proposal.rules
    say(f"{rules.name}@{rules.version} passes its checks\n  sha256 {rules.sha256}\n  review by {proposal.review_by}")
    for author in proposal.signed.signatures:
        say(f"  signed on {author.day} by {author.name} ({author.key})")
    say(f"\n{difference_text(proposal.difference)}\n" if proposal.difference else "  no earlier release is known here")


@click.command(epilog="Example: plainrule install mine-1.0.0.release")
@click.argument("files", nargs=-1, required=True, type=options.PATH)
def install(files: tuple[Path, ...]) -> None:
    """Install signed releases and withdrawal notices."""
    from plainrule.workflows.governance import releases
    from plainrule.workflows.withdrawals import spared

    failed, withdrawn = False, []
    for path in files:
        try:
            done = releases.install(path)
        except (PlainruleError, OSError) as error:
            complain(error)
            failed = True
            continue
        label, standing = done.edition.label, done.standing
        if not done.is_notice:
            say(f"installed {label}, by {standing.author}, approved by {standing.approver}")
        if standing.withdrawn:
            say(f"{standing.withdrawn}\n`plainrule log recall {label}` lists who was reported under it")
            withdrawn.append(done.edition)
    # These read the log, whose damage must keep no notice from being installed.
    for sentence in chain.from_iterable(map(spared, withdrawn)):
        complain(sentence)
    remind()
    raise SystemExit(int(failed))


@click.command(
    epilog='Example: plainrule withdraw mine@1.0.0 --reason "Wrong cutoff" --key author.key -o mine.withdrawal'
)
@click.argument("rules")
@click.option("--reason", required=True, metavar="TEXT", help="Shown to whoever tries to use it.")
@_key
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="The file to write. [default: NAME-VERSION.withdrawal]"
)
def withdraw(rules: str, reason: str, key: Path, output: Path | None) -> None:
    """Sign a notice that stops a version wherever it is installed."""
    from plainrule.workflows.governance import releases

    if output:
        releases.refuse_to_lose(output, "withdrawal")
    output = releases.withdraw(rules, reason, releases.unlock(key, ask_passphrase), output)
    say(f"wrote {output}; it takes effect with `plainrule install`, here and at each clinic")
