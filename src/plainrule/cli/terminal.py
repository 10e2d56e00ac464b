"""Progress and notes on the terminal."""

import os
import re
import sys
from collections.abc import Iterable
from typing import TypeVar

import click

from plainrule.cases.addresses import without_passwords
from plainrule.errors import Message, MessageWording, Option, PlainruleError
from plainrule.workflows.progress import Progress

_FLAGS = {"values": "--set", "id_column": "--id", "formats": "--format", "parent": "--from"}
_T = TypeVar("_T")


class _CommandLine(MessageWording):
    def option(self, option: Option) -> str:
        return _FLAGS.get(option.name) or f"--{option.name.replace('_', '-')}"


worded = _CommandLine()


def in_full(error: Exception) -> str:
    """An error that ends a command has its remedy on a line of its own."""
    if not (isinstance(error, PlainruleError) and error.message.remedy):
        return worded(error)
    problem, remedy, place = error.message.parts
    return f"{worded(Message(problem, place=place))}\n  help: {worded(remedy)}"


class Terminal(Progress):
    """Writes to standard error, and draws a bar only for work that turns out to be long."""

    def over(self, items: Iterable[_T], total: int, unit: str) -> Iterable[_T]:
        if total < 2 or not sys.stderr.isatty():
            return items
        from tqdm import tqdm

        return tqdm(items, total=total, unit=f" {unit}", delay=0.5, leave=False)

    def note(self, message: str) -> None:
        complain("note: " + message)


def ask_passphrase(prompt: str = "Passphrase", variable: str = "PLAINRULE_PASSPHRASE", *, new: bool = False) -> str:
    """Never an argument, which other users and the shell's history would see."""
    if passphrase := os.environ.get(variable):
        return passphrase
    if not sys.stdin.isatty():
        raise PlainruleError(f"there is no terminal to ask for the passphrase; set {variable}")
    return str(click.prompt(prompt, hide_input=True, confirmation_prompt=new, err=True))


def complain(error: Exception | str) -> None:
    """Tell the user what could not be done."""
    if isinstance(error, OSError) and error.strerror:
        error = f"{error.filename2 or error.filename or 'output'}: {error.strerror}"
    say(without_passwords(in_full(error) if isinstance(error, Exception) else worded(error)), err=True)


def say(text: str, err: bool = False) -> None:
    """Print text that may hold the users' own cells and ids, which must not steer their terminal."""
    click.echo(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", worded(text)), err=err)
