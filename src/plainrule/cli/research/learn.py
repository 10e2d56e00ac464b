"""The `learn` command, with a subcommand for each family of learners, and `validate`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plainrule.cli import options
from plainrule.cli.options import Command
from plainrule.cli.terminal import Terminal, say, worded
from plainrule.errors import UsageError
from plainrule.models.families import FAMILIES, Family, Setting
from plainrule.models.survival import SURVIVAL

if TYPE_CHECKING:
    from plainrule.workflows.research.outputs import ModelCard

_EXAMPLES = {
    "likelihood": '--target dementia --use "*hippocampus" --adjust-for intracranial,age',
    "tree": "--target dementia --use sex,limbic",
    "score": "--target dementia --exclude CDR,MMSE",
    "points": '--target dementia --direction "age=+"',
    "formula": "--target liver_position --max-nodes 15",
    "stack": "--target diagnosis --combine bayes",
    "survival": "--time months --event died --horizon 5y",
    "auto": "--target dementia --exclude CDR,MMSE",
}
_SHARE = click.FloatRange(0, 1, min_open=True)
_Option = Callable[[Command], Command]

_TARGET_HELP = "The column of diagnoses, or of the number to estimate."
LABELS: list[_Option] = [
    click.option("--target", required=True, metavar="COLUMN", help=_TARGET_HELP),
    click.option(
        "--positive", multiple=True, metavar="VALUES", help="The label of the illness or event, or several: 1,2,3."
    ),
    click.option("--group", metavar="COLUMN", help="Rows that share this count as one case. `subject` always does."),
    options.codes,
]
_TIMES: list[_Option] = [
    click.option("--time", metavar="COLUMN", help="For a risk over time: how long each case was followed."),
    click.option("--event", metavar="COLUMN", help="Whether the follow-up ended in the event, such as 1 or dead."),
    click.option("--time-unit", metavar="UNIT", help="Such as days or months, if the column of times does not say."),
    click.option(
        "--horizon", multiple=True, metavar="TIME", help='When the risk is for: 5y, "18 months", or several: 5y,1y.'
    ),
]
# What a written rule set is held against.
_OBSERVED: list[_Option] = [click.option("--target", metavar="COLUMN", help=_TARGET_HELP), *LABELS[1:], *_TIMES]
PREDICTORS: list[_Option] = [
    click.option("--use", multiple=True, metavar="NAMES", help='Only these columns, patterns or groups: "age,var_*".'),
    click.option("--exclude", multiple=True, metavar="NAMES", help="Never these columns, patterns or groups."),
    click.option("--categorical", multiple=True, metavar="NAMES", help="Columns whose numbers are codes."),
    click.option("--region-groups", multiple=True, type=options.PATH, help="A file with groups of your own."),
]
_CUTOFF: list[_Option] = [
    click.option("--sensitivity", type=_SHARE, metavar="SHARE", help="Set the cutoff to reach this, such as 0.9."),
    click.option("--specificity", type=_SHARE, metavar="SHARE", help="Set the cutoff to reach this, such as 0.9."),
    click.option("--miss-cost", type=float, metavar="N", help="Set the cutoff as if a miss cost N false alarms."),
]
_CARD = click.option(
    "--card", default="html", metavar="FORMATS", help="Of html, pdf and json, or none. [default: html]"
)
_PREDICTIONS = click.option(
    "--predictions", type=options.PATH, metavar="FILE.csv", help="Write what each case was given in validation."
)
_RULE_FILE = click.option(
    "-o", "--output", required=True, type=options.PATH, metavar="FILE.rules", help="The file to write."
)
_FITTING: list[_Option] = [
    click.option("--allow-gaps", is_flag=True, help="Write what to do without a measurement, instead of declining."),
    click.option("--folds", type=int, default=5, metavar="N", help="Folds of validation; 0 skips it. [default: 5]"),
    click.option(
        "--repeats",
        type=click.IntRange(1, 100),
        metavar="N",
        help="Rounds of all folds. [default: 3 for a quick learner on a small table, else 1]",
    ),
    click.option("--name", help="The rule set's name. [default: TARGET-FAMILY, or the parent's]"),
    click.option("--parent", metavar="RULES", help="The rule set that this one revises."),
    click.option("--note", metavar="TEXT", help="Why it was revised."),
    _CARD,
    _PREDICTIONS,
]


def with_options(command: Command, *decorators: _Option) -> Command:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def print_card(card: "ModelCard", written: list[Path], as_json: bool) -> None:
    from plainrule.reports.cards.summary import summary

    lines = (
        [card.to_json()] if as_json else [*summary(card.rules, card.findings), *(f"Wrote {path}" for path in written)]
    )
    for line in lines:
        click.echo(
            line if as_json else "".join(character if character.isprintable() else "?" for character in worded(line))
        )


def _beside(
    output: Path, card: str, predictions: Path | None, inputs: list[Path], parent: str | None, force: bool
) -> list[Path]:
    """The cards and the predictions that go with a rule file. They are checked before the work starts."""
    from plainrule.workflows.research.learn import card_paths
    from plainrule.workflows.research.outputs import predictions_path

    cards = card_paths(output, [form.strip().lower() for form in card.split(",")], inputs, parent, force)
    return [*cards.values(), *predictions_path(predictions, [*inputs, output])]


def _save(card: "ModelCard", output: Path, beside: list[Path], force: bool, as_json: bool) -> None:
    card.write([output], beside, force=force)
    print_card(card, [output, *beside], as_json)


def _option(setting: Setting) -> _Option:
    flag = setting.name.replace("_", "-")
    if setting.kind == "switch":
        return click.option(f"--{flag}/--no-{flag}", default=None, help=setting.help)
    if setting.kind == "seconds":
        return click.option(f"--{flag}", type=click.FloatRange(0, min_open=True), metavar="S", help=setting.help)
    if setting.kind == "count":
        return click.option(f"--{flag}", type=click.IntRange(min=1), metavar="N", help=setting.help)
    if setting.kind == "choice":
        return click.option(f"--{flag}", type=click.Choice(setting.choices), help=setting.help)
    if setting.kind == "text file":
        return click.option(f"--{flag}", type=options.PATH, metavar="FILE", help=setting.help)
    return click.option(f"--{flag}", multiple=True, metavar="NAMES", help=setting.help)


def _command(family: Family) -> click.Command:
    def run(cohort: tuple[Path, ...], output: Path, card: str, force: bool, as_json: bool, **given: Any) -> None:
        from plainrule.files import decode
        from plainrule.workflows.research import learn as job
        from plainrule.workflows.research.outputs import NO_PREDICTIONS

        files = {one.name: given[one.name] for one in family.settings if one.kind == "text file" and given[one.name]}
        given |= {name: decode(path.read_bytes(), path) for name, path in files.items()}
        if (predictions := given.pop("predictions")) and not given["folds"]:
            raise UsageError(NO_PREDICTIONS, "leave out --predictions, or --folds 0")
        beside = _beside(output, card, predictions, [*cohort, *files.values()], given["parent"], force)
        _save(job.learn(family.name, *cohort, progress=Terminal(), **given), output, beside, force, as_json)

    callback = with_options(
        run,
        click.argument("cohort", nargs=-1, required=True, type=options.PATH),
        _RULE_FILE,
        *([*_TIMES, *LABELS[1:]] if family is SURVIVAL else LABELS),
        *PREDICTORS,
        *map(_option, family.settings),
        *([] if family is SURVIVAL else _CUTOFF),
        *_FITTING,
        *(options.force, options.seed, options.jobs, options.as_json, options.selection()),
    )
    example = f"Example: plainrule learn {family.name} cohort.csv {_EXAMPLES[family.name]} -o my.rules"
    return click.command(family.name, help=family.summary, short_help=family.summary, epilog=example)(callback)


learn = click.Group(
    "learn",
    list(map(_command, [*FAMILIES.values(), SURVIVAL])),
    help="Learn a rule file from a cohort, with a model card.",
    epilog="Example: plainrule learn score cohort.csv --target dementia -o dementia.rules",
)


@learn.command(
    epilog='Example: plainrule learn norms cohort.csv --where "dementia is 0" --use "*hippocampus" -o norms.rules'
)
@click.argument("cohort", nargs=-1, required=True, type=options.PATH)
@_RULE_FILE
@click.option("--use", multiple=True, metavar="NAMES", help="The measurements: columns, patterns or groups.")
@click.option("--exclude", multiple=True, metavar="NAMES", help="Never these, which may be sex or head size.")
@options.codes
@click.option("--region-groups", multiple=True, type=options.PATH, help="A file with groups of your own.")
@click.option("--folds", type=int, default=5, metavar="N", help="Folds of validation; 0 skips it. [default: 5]")
@click.option("--name", help="The rule set's name. [default: norms]")
@_CARD
@options.force
@options.seed
@options.as_json
@options.selection()
def norms(cohort: tuple[Path, ...], output: Path, card: str, force: bool, as_json: bool, **others: Any) -> None:
    """Centiles by age, sex and head size, from healthy controls."""
    from plainrule.workflows.research.norms import learn_norms
    from plainrule.writer import write_together

    cards = _beside(output, card, None, list(cohort), None, force)
    learned = learn_norms(cohort, progress=Terminal(), **others)
    outcome = learned.card
    write_together({output: learned.rules.text, **outcome.rendered(cards)}, shareable=cards, force=force)
    if as_json:
        print(json.dumps({"file": str(output), **outcome.record}))
        return
    for line in (*outcome.summary, *(f"Wrote {path}" for path in (output, *cards))):
        say(line)


def _validate(
    rules: str,
    cohort: tuple[Path, ...],
    output: tuple[Path, ...],
    predictions: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure a rule set on a labelled cohort, with a model card."""
    from plainrule.workflows.research.outputs import CARD_FORMATS, predictions_path
    from plainrule.workflows.research.validate import validate
    from plainrule.writer import refuse_to_overwrite

    cards = {path.suffix[1:].lower(): path for path in output}
    for form, path in cards.items():
        if form not in CARD_FORMATS:
            raise UsageError(f"{path}: a card's name ends in .html, .pdf or .json")
        refuse_to_overwrite(path, rules, *cohort)
    written = [*cards.values(), *predictions_path(predictions, [rules, *cohort])]
    card = validate(rules, *cohort, progress=Terminal(), **given)
    card.save(*written)
    print_card(card, written, as_json)


validate = click.command(
    "validate", epilog="Example: plainrule validate mine.rules other.csv --target dx -o card.html"
)(
    with_options(
        _validate,
        click.argument("rules"),
        click.argument("cohort", nargs=-1, required=True, type=options.PATH),
        click.option("-o", "--output", multiple=True, type=options.PATH, help="A card: .html, .pdf or .json."),
        *_OBSERVED,
        click.option(
            "--outcome", metavar="NAME", help="The outcome for a patient if none is marked, or the value to measure."
        ),
        _PREDICTIONS,
        options.as_json,
        options.selection(),
    )
)


def _recalibrate(
    rules: str, cohort: tuple[Path, ...], output: Path, card: str, force: bool, as_json: bool, **given: Any
) -> None:
    """Update a rule set's probabilities on your own labelled cases.

    It fits a new intercept and, with 50 people of each outcome, a new slope. A survival file gets a new
    baseline. The result is a child version.
    """
    from plainrule.workflows.research.recalibrate import recalibrate

    beside = _beside(output, card, given.pop("predictions"), list(cohort), rules, force)
    _save(recalibrate(rules, *cohort, progress=Terminal(), **given), output, beside, force, as_json)


recalibrate = click.command(
    "recalibrate",
    epilog='Example: plainrule recalibrate mine.rules north.csv --target dx --site "North" -o north.rules',
)(
    with_options(
        _recalibrate,
        click.argument("rules"),
        click.argument("cohort", nargs=-1, required=True, type=options.PATH),
        _RULE_FILE,
        *_OBSERVED,
        click.option(
            "--site", metavar="NAME", help="The site, which the new rule set is named after. [default: local]"
        ),
        click.option("--outcome", metavar="NAME", help="The outcome for a patient, if none is marked."),
        *(*_CUTOFF, _CARD, _PREDICTIONS, options.force, options.seed, options.as_json, options.selection()),
    )
)
