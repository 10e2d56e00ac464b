"""Errors and notes are data, which each front words for itself."""

import ast
import json
import pickle
import re
from pathlib import Path

import pytest

import plainrule
from plainrule.cli.terminal import in_full, worded
from plainrule.errors import Command, Message, Option, PlainruleError, as_data, edited, from_data
from plainrule.web.wording import in_app_words

REPEATED = Message("the id `--id {x}` repeats", "name a unique column with " + Option("id_column"), "a.csv, row 2")


def test_each_front_names_an_option_in_its_own_way_and_leaves_the_users_text_alone():
    start = "a.csv, row 2: the id `--id {x}` repeats"
    assert start + "; name a unique column with `id_column`" == REPEATED
    assert worded(REPEATED) == start + "; name a unique column with --id"
    assert in_full(PlainruleError(REPEATED)) == start + "\n  help: name a unique column with --id"
    assert in_app_words(REPEATED).endswith(
        "“--id {x}” repeats; name a unique column with the field Column of patient ids."
    )


@pytest.mark.parametrize(
    ("remedy", "said"),
    [
        ("try " + Option("rename"), ""),
        ("run " + Command("log verify"), "; see “Back up and verify” under Settings"),
        ("run " + Command("measure"), "; ask whoever looks after plainrule here"),
    ],
)
def test_the_app_gives_no_advice_that_needs_a_command_line(remedy, said):
    assert in_app_words(Message("is damaged", remedy, "a.csv")) == f"a.csv: is damaged{said}."


def test_a_message_is_still_data_after_a_worker_a_store_or_another_message():
    error = PlainruleError(REPEATED)
    copies = [
        pickle.loads(pickle.dumps(error)).message,
        from_data(json.loads(json.dumps(as_data(str(error))))),
        edited(error.message, str),
    ]
    assert [(copy.place, worded(copy.remedy)) for copy in copies] == [
        ("a.csv, row 2", "name a unique column with --id")
    ] * 3
    assert (
        worded(Message("left out " + REPEATED, place=Option("previous"))) == f"--previous: left out {worded(REPEATED)}"
    )


def test_no_module_below_the_command_line_spells_out_an_option():
    root, found = Path(plainrule.__file__).parent, []
    for path in (path for path in root.rglob("*.py") if not path.is_relative_to(root / "cli")):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        commands = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "Command"]
        allowed = {
            id(part)
            for node in nodes
            if isinstance(node, ast.Expr) or node in commands
            for part in ast.iter_child_nodes(node)
        }
        allowed |= {id(part) for node in commands for part in ast.walk(node)}
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and id(node) not in allowed)
        found += [text for text in texts if isinstance(text, str) and re.search(r"(?<![\w-])--[a-z]", text)]
    # These options are another program's.
    assert found == ["dask worker {} --nworkers auto --nthreads 1"]
