"""The fields by which a clinician says who they are: a key and its passphrase or, before the first key, a name."""

from __future__ import annotations

from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING

from plainrule.audit.log.keys import RECOVERY_CODE
from plainrule.web.fields import Field
from plainrule.web.forms import Form
from plainrule.web.state import app_state
from plainrule.workflows.clinic import clinicians

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer

CLINICIAN = Field("clinician", "Clinician’s name", hint="As it is to be printed", required=True)
PASSPHRASE = Field("passphrase", "Passphrase", "password", required=True)

_ONE_AT_A_TIME = Lock()  # A try takes 128 MB, and guesses must not run side by side.


def signing_fields() -> list[Field]:
    if clinicians.keyring().since is None:
        return [replace(CLINICIAN, hint="Printed as a typed name. Make a key under Settings to sign with that")]
    return key_fields()


def key_fields(label: str = "Clinician", *, or_recovery_code: bool = False) -> list[Field]:
    """Whoever last gave their passphrase is chosen already."""
    names = [key.name for key in clinicians.keyring().in_force]
    last = names[0] if len(names) == 1 else app_state().clinician if app_state().clinician in names else ""
    choices = [("", "Choose…"), *((name, name) for name in names)]
    choices += [(RECOVERY_CODE, "The recovery code, as the passphrase")] if or_recovery_code else []
    return [Field(CLINICIAN.key, label, "choice", choices=choices, required=True, default=last), PASSPHRASE]


def signatory(form: Form) -> str | Signer | None:
    """Who sent a form with `signing_fields`. None unless it is ready."""
    if PASSPHRASE.key in form.fields:
        return unlocked(form)
    return form.typed[CLINICIAN.key] if form.is_ready else None


def proven_name(form: Form) -> str | None:
    """As `signatory`, for what is logged by name alone."""
    by = signatory(form)
    return by if by is None or isinstance(by, str) else by.name


def unlocked(form: Form) -> Signer | None:
    """The key that a form with `key_fields` opens. None unless it is ready."""
    name, passphrase = form.typed[CLINICIAN.key], form.typed[PASSPHRASE.key]
    if form.is_ready:
        with form.blaming(PASSPHRASE.key), _ONE_AT_A_TIME:
            signer = clinicians.recover(passphrase) if name == RECOVERY_CODE else clinicians.unlock(name, passphrase)
            app_state().clinician = "" if name == RECOVERY_CODE else signer.name
            return signer
    return None
