"""Commands that list, show and format rule files."""

import json
from pathlib import Path

import click

from plainrule.cli import options
from plainrule.cli.app import complain
from plainrule.errors import PlainruleError


@click.command("list", epilog="Example: plainrule list")
@options.as_json
def list_rules(as_json: bool) -> None:
    """List the built-in rule sets."""
    from plainrule.workflows.rulesets import available

    for rules in available():
        title = rules.file.header.title or ""
        facts = {"name": rules.name, "version": rules.version, "sha256": rules.sha256, "title": title}
        click.echo(
            json.dumps(facts) if as_json else f"{rules.name:<20} {rules.version:<8} {rules.sha256[:12]}  {title}"
        )


@click.command(epilog="Example: plainrule show alzheimer-mtl > mine.rules")
@click.argument("rules")
@options.as_json
def show(rules: str, as_json: bool) -> None:
    """Print a rule set as the text that runs."""
    from plainrule.workflows.rulesets import load

    loaded = load(rules)
    if as_json:
        click.echo(
            json.dumps({"name": loaded.name, "version": loaded.version, "sha256": loaded.sha256, "text": loaded.text})
        )
    else:
        click.echo(loaded.text.encode(), nl=False)
        click.echo(f"# sha256 {loaded.sha256}", err=True)


@click.command("format", epilog="Example: plainrule format mine.rules")
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@click.option("--check", "dry_run", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
def format_rules(files: tuple[Path, ...], dry_run: bool) -> None:
    """Rewrite rule files in the canonical layout, keeping comments."""
    from plainrule.workflows.rulesets import reformat

    failed = False
    for path in files:
        try:
            if reformat(path, dry_run=dry_run):
                click.echo(f"{path}: {'would be formatted' if dry_run else 'formatted'}")
                failed |= dry_run
        except (PlainruleError, OSError) as error:
            complain(error)
            failed = True
    raise SystemExit(int(failed))
