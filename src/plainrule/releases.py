"""Signed releases: make keys, propose, approve, install and withdraw a rule set, and ask how one stands."""

from plainrule.workflows.clinic.adoption import put_in_use, take_out_of_use
from plainrule.workflows.governance.releases import (
    consider,
    distrust,
    install,
    keygen,
    propose,
    public_key,
    sign,
    trust,
    trusted,
    unlock,
    withdraw,
)
from plainrule.workflows.governance.rulefiles import history
from plainrule.workflows.rulesets import in_force

__all__ = [
    "consider",
    "distrust",
    "history",
    "in_force",
    "install",
    "keygen",
    "propose",
    "public_key",
    "put_in_use",
    "sign",
    "take_out_of_use",
    "trust",
    "trusted",
    "unlock",
    "withdraw",
]
