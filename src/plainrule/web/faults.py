"""Reports a fault in plainrule itself without a word of any patient."""

import logging
import traceback


def log_fault(error: Exception) -> str:
    """Logs where it happened, but not its message, which may quote a case. Returns what to tell the user."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("plainrule").error("%s in plainrule, at:\n%s", type(error).__name__, frames)
    return "There is a fault in plainrule. Its window shows where, and holds nothing about a patient."
