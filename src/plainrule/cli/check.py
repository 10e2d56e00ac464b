"""The `check` command."""

import click

from plainrule.cli.app import complain
from plainrule.errors import PlainruleError


@click.command(epilog="Example: plainrule check mine.rules")
@click.argument("rules", nargs=-1, required=True)
def check(rules: tuple[str, ...]) -> None:
    """Check rule files and run their own examples."""
    from plainrule.workflows.check import check as check_one

    failed = False
    for name in rules:
        try:
            passed = check_one(name)
            click.echo(f"{name}: ok, {passed.examples} example{'' if passed.examples == 1 else 's'} passed")
        except (PlainruleError, OSError) as error:
            complain(error)
            failed = True
    raise SystemExit(int(failed))
