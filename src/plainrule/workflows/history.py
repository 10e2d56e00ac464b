"""Every content that has gone by one name on this machine, and how much each was used."""

from dataclasses import dataclass

from plainrule.audit.log.search import Reader, Use
from plainrule.audit.provenance import Standing
from plainrule.audit.releases.lineage import Edition, ordinal
from plainrule.workflows.log import reading
from plainrule.workflows.rulesets import load, own_shelf, standing_of


@dataclass(frozen=True, slots=True)
class Version:
    edition: Edition
    standing: Standing
    use: Use


def history(name: str) -> list[Version]:
    """Built-in and installed versions, and the drafts that were reported on, oldest first."""
    with own_shelf() as shelf:
        editions = shelf.editions(name)
    with reading(None) as log:
        reader = Reader(log)
        editions += [edition for edition in reader.editions() if edition.name == name and edition not in editions]
        editions = sorted(editions or [Edition.of(load(name))], key=lambda edition: ordinal(edition.version))
        return [Version(edition, standing_of(edition.rules), reader.use(edition)) for edition in editions]
