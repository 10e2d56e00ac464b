"""The reports that wait for a signature on this machine."""

from collections.abc import Sequence

from plainrule.audit.log.chain import AlteredError
from plainrule.audit.log.search import LoggedReport
from plainrule.audit.log.unsigned import unsigned_numbers
from plainrule.workflows import log


def waiting_to_be_signed() -> list[int]:
    """The numbers of their entries in the log, oldest first. Those under withdrawn rules are in a recall instead."""
    with log.reading(None) as opened:
        return unsigned_numbers(opened, log.reader_of(opened))


def reports_numbered(numbers: Sequence[int]) -> tuple[list[LoggedReport], list[str]]:
    """The reports, and a message for each that cannot be read because its entry was altered."""
    reports, failures = list[LoggedReport](), list[str]()
    if not numbers:
        return reports, failures
    with log.reading(None) as opened:
        reader = log.reader_of(opened)
        for number in numbers:
            try:
                reports += filter(None, [reader.numbered(number)])
            except AlteredError as error:
                failures.append(str(error))
    return reports, failures
