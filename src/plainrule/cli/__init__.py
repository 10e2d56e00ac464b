"""The command line: a thin front on the workflows."""

from plainrule.cli.app import main

__all__ = ["main"]
