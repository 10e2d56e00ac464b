"""The `clinician` commands, on the keys with which reports are signed."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from plainrule.cli import options
from plainrule.cli.terminal import ask_passphrase, say

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer

_vouched_by = click.option("--vouched-by", metavar="NAME", help="Somebody who has a key, and gives their passphrase.")


def signing_as(name: str) -> str | Signer:
    """The name's key or, where nobody has made one yet, the name as typed."""
    from plainrule.workflows.clinic import clinicians

    return name if clinicians.keyring().since is None else _unlocked(name)


def _unlocked(name: str) -> Signer:
    from plainrule.workflows.clinic import clinicians

    name = clinicians.held_by(clinicians.keyring(), name).name
    return clinicians.unlock(name, ask_passphrase(f"Passphrase of {name}"))


def _new_passphrase(name: str) -> str:
    return ask_passphrase(f"New passphrase for {name}", "PLAINRULE_NEW_PASSPHRASE", new=True)


@click.group(epilog='Example: plainrule clinician add "Duty radiologist"')
def clinician() -> None:
    """Make and retire the keys with which clinicians sign reports.

    Passphrases are asked for, or taken from PLAINRULE_PASSPHRASE and, for a new one, PLAINRULE_NEW_PASSPHRASE.
    """


@clinician.command(epilog='Example: plainrule clinician add "Second radiologist" --vouched-by "Duty radiologist"')
@click.argument("name")
@_vouched_by
@click.option("--recovery-code", is_flag=True, help="Vouch with the recovery code, which is asked for as a passphrase.")
@click.option("--replace", is_flag=True, help="In place of NAME's key, as after a forgotten passphrase.")
@click.option("--unvouched", is_flag=True, help="If all else is lost. `log verify` then needs this key's receipt.")
def add(name: str, vouched_by: str | None, recovery_code: bool, replace: bool, unvouched: bool) -> None:
    """Make a key for NAME, as it is to be printed.

    From the first key on, every sign-off and override here needs a key, and each new key somebody to vouch for it.
    """
    from plainrule.workflows.clinic import clinicians

    if sum(map(bool, [vouched_by, recovery_code, unvouched])) > 1:
        raise click.UsageError("give only one of --vouched-by, --recovery-code and --unvouched")
    voucher = _unlocked(vouched_by) if vouched_by else None
    voucher = clinicians.recover(ask_passphrase("Recovery code")) if recovery_code else voucher
    key, code = clinicians.enrol(name, _new_passphrase(name), voucher, replace=replace, unvouched=unvouched)
    say(f"{key}\n  receipt {key.receipt}")
    if code:
        say(f"  recovery code {code}\nWrite both down, and lock them away. The code is not shown again.")


@clinician.command("list", epilog="Example: plainrule clinician list")
@options.as_json
def list_keys(as_json: bool) -> None:
    """List every key that there has been, with how it began and ended."""
    from plainrule.workflows.clinic import clinicians

    for key in (keys := clinicians.keys()):
        say(json.dumps(asdict(key)) if as_json else str(key))
    if not keys:
        say("nobody has a key, so sign-offs are typed names", err=as_json)


@clinician.command(epilog='Example: plainrule clinician passphrase "Duty radiologist"')
@click.argument("name")
def passphrase(name: str) -> None:
    """Change a passphrase that is still known."""
    from plainrule.workflows.clinic import clinicians

    say(str(clinicians.change_passphrase(_unlocked(name), _new_passphrase(name))))


@clinician.command(epilog='Example: plainrule clinician retire "Second radiologist" --reason "Has left"')
@click.argument("name")
@click.option("--reason", required=True, metavar="TEXT", help="It stays in the log.")
@_vouched_by
def retire(name: str, reason: str, vouched_by: str | None) -> None:
    """End a key, by its holder's passphrase or a colleague's. What it has signed stays signed."""
    from plainrule.workflows.clinic import clinicians

    say(str(clinicians.retire(name, reason, _unlocked(vouched_by or name))))
