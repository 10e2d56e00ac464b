"""Puts a rule set that was adapted here into use on this machine, on one clinician's word and with no release."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from plainrule.audit.log.chain import NewEntry
from plainrule.audit.log.keys import ADOPTION, append_signed
from plainrule.audit.releases.lineage import Edition, ordinal
from plainrule.audit.store import transaction
from plainrule.engine import RuleSet
from plainrule.engine.examples import failed_examples
from plainrule.errors import Command, PlainruleError
from plainrule.workflows.clinic.clinicians import signatory
from plainrule.workflows.log import local_log, stamp
from plainrule.workflows.rulesets import available, in_force, installed_rules, logged_editions

if TYPE_CHECKING:
    from plainrule.audit.releases.signed import Signer


def put_in_use(adapted: RuleSet, clinician: str | Signer, *, operator: str | None = None) -> RuleSet:
    """Offer it by its name, as an installed one is. If its version is taken, it is returned under the next."""
    in_force(adapted)
    for problem in failed_examples(adapted):
        raise PlainruleError(f"an example of {adapted.name} fails: {problem.message}")
    with installed_rules() as shelf:
        known = [*shelf.texts(), *logged_editions()]
        offered = {edition.sha256 for name in shelf.names() for edition in shelf.editions(name)}
    header = adapted.file.header
    if dict(header.origin).get("method") != "adapt" or not header.parents or header.parents[0].sha256 not in offered:
        raise PlainruleError(
            "only what was adapted from a built-in or installed rule set is put in use like this",
            "sign any other with " + Command("release"),
        )
    rules = _under_a_free_version(adapted, [edition for edition in known if edition.name == adapted.name])
    edition = Edition.of(rules)
    # The log commits first, so that nothing is in use that it does not know of.
    with installed_rules(write=True) as shelf, local_log() as log, transaction(log):
        by, signer = signatory(log, clinician)
        shelf.adopt(edition, by)
        said = {"by": by, "name": edition.name, "version": edition.version}
        append_signed(log, NewEntry(ADOPTION, said, rules=edition.sha256), stamp(operator), signer)
    return rules


def adapted_from(name: str) -> list[RuleSet]:
    """The newest version of each rule set in force here that was adapted from one of this name."""
    newest = {rules.name: rules for rules, standing in available() if not standing.withdrawn}
    return [rules for rules in newest.values() if _parent_name(rules) == name]


def _parent_name(rules: RuleSet) -> str:
    header = rules.file.header
    return header.parents[0].name if header.parents and dict(header.origin).get("method") == "adapt" else ""


def take_out_of_use(label: str) -> None:
    """Stop offering NAME@VERSION. Its reports stay as they are."""
    with installed_rules(write=True) as shelf:
        if not (found := [edition for edition in shelf.adopted() if edition.label == label]):
            raise PlainruleError(f"{label} was not put in use here")
        shelf.give_up(found[0])


def _under_a_free_version(rules: RuleSet, known: list[Edition]) -> RuleSet:
    if all(edition.holds(rules) for edition in known):
        return rules
    major, minor, _ = max(ordinal(edition.version) for edition in known)
    return RuleSet.written(replace(rules.file, header=replace(rules.file.header, version=f"{major}.{minor + 1}.0")))
