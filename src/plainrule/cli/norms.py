"""The `learn norms` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from plainrule.cli import options
from plainrule.cli.app import say


@click.command(
    epilog='Example: plainrule learn norms cohort.csv --where "dementia is 0" --use "*hippocampus" -o norms.rules'
)
@click.argument("cohort", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FILE.rules", help="The file to write.")
@click.option("--use", multiple=True, metavar="NAMES", help="The measurements: columns, patterns or groups.")
@click.option("--exclude", multiple=True, metavar="NAMES", help="Never these, which may be sex or head size.")
@click.option("--codes", multiple=True, metavar="TEXT", help='What codes mean: "sex: 1=male, 0=female".')
@click.option("--region-groups", multiple=True, type=options.PATH, help="A file with groups of your own.")
@click.option("--folds", type=int, default=5, metavar="N", help="Folds of validation; 0 skips it. [default: 5]")
@click.option("--name", help="The rule set's name. [default: norms]")
@options.seed
@options.as_json
@options.selection()
def norms(cohort: tuple[Path, ...], output: Path, as_json: bool, **others: Any) -> None:
    """Centiles by age, sex and head size, from healthy controls."""
    from plainrule.cli.terminal import Terminal
    from plainrule.workflows.norms import learn_norms
    from plainrule.workflows.output import refuse_to_overwrite, write_whole

    refuse_to_overwrite(output, *cohort)
    learned = learn_norms(cohort, progress=Terminal(), **others)
    write_whole(output, learned.rules.text)
    if as_json:
        calibration = {name: asdict(found) for name, found in learned.calibration.items()}
        print(json.dumps({"file": str(output), "calibration": calibration, "failures": learned.failures}))
        return
    say(f"{learned.rules.file.header.title}, from {dict(learned.rules.file.header.origin)['cohort']}")
    for name, failures in learned.failures.items():
        parts = [f"{failures} set aside as failures"] if failures else []
        if found := learned.calibration.get(name):
            under, over = (
                f"{own.value:.1%}, {own.low:.1%} to {own.high:.1%}" for own in (found.share_under, found.share_over)
            )
            parts.insert(
                0,
                f"of {found.controls} held out, {found.under} under the 5th centile ({under}), {found.over} over the 95th ({over})",
            )
        say(f"  {learned.rules.labels.name(name)}{': ' * bool(parts)}{'; '.join(parts)}")
    say(f"Wrote {output}")
