"""The `plainrule` command, which finds its subcommands and turns errors into messages and exit codes."""

import atexit
import errno
import gc
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from plainrule.cases.addresses import without_passwords
from plainrule.cli.terminal import complain, in_full
from plainrule.errors import PlainruleError, UsageError
from plainrule.writer import protecting_inputs

# Each command is an attribute of a module here, which imports its workflow only when it runs.
COMMANDS = {
    "For radiologists and clinics": {
        "demo": "clinic.patients:demo",
        "report": "clinic.patients:report",
        "decide": "clinic.patients:decide",
        "batch": "clinic.batches:batch",
        "receive": "clinic.receiving:receive",
        "send": "clinic.receiving:send",
        "serve": "clinic.site:serve",
        "clinician": "governance.clinicians:clinician",
        "adapt": "clinic.site:adapt",
        "drift": "clinic.site:drift",
        "install": "governance.releases:install",
        "doctor": "clinic.site:doctor",
    },
    "For researchers": {
        "measure": "research.measure:measure",
        "learn": "research.learn:learn",
        "validate": "research.learn:validate",
        "recalibrate": "research.learn:recalibrate",
        "review": "research.analyse:review",
        "select": "research.analyse:select",
        "compare": "research.analyse:compare",
        "regions": "research.regions:regions",
    },
    "For authors and auditors": {
        "list": "governance.rulefiles:list_rules",
        "show": "governance.rulefiles:show",
        "format": "governance.rulefiles:format_rules",
        "check": "governance.rulefiles:check",
        "diff": "governance.rulefiles:diff",
        "keygen": "governance.releases:keygen",
        "trust": "governance.releases:trust",
        "release": "governance.releases:release",
        "withdraw": "governance.releases:withdraw",
        "log": "governance.log:log",
        "export": "governance.rulefiles:export",
    },
}
_HOMES = {name: home for commands in COMMANDS.values() for name, home in commands.items()}


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        module, _, attribute = _HOMES[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"plainrule.cli.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _HOMES and not args[0].startswith("-") and not ctx.resilient_parsing:
            groups = ((name, self.get_command(ctx, name)) for name in _HOMES)
            inner = [
                f"{name} {args[0]}"
                for name, subgroup in groups
                if isinstance(subgroup, click.Group) and subgroup.get_command(ctx, args[0])
            ]
            if meant := inner or get_close_matches(args[0], _HOMES, n=1):
                ctx.fail(f"there is no command `{args[0]}`; did you mean `plainrule {meant[0]}`?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for users, names in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(users):
                formatter.write_dl([(name, found.get_short_help_str(90)) for name, found in commands.items() if found])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with protecting_inputs():
                return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(without_passwords(in_full(error))) from None
        except click.UsageError as error:
            if (safe := without_passwords(error.format_message())) != error.format_message():
                raise click.UsageError(safe, error.ctx) from None
            raise
        except PlainruleError as error:
            complain(error)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            complain(error)
        raise SystemExit(1)


@click.group(cls=_App, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="plainrule", message="%(package)s %(version)s")
def app() -> None:
    """Readable diagnostic rules, and reports that cite every rule fired.

    Start with `plainrule demo`. Each command has its own --help, with an example.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Rule text and names are UTF-8 wherever they are piped, also on a Windows console's code page.
        getattr(stream, "reconfigure", dict)(encoding="utf-8", errors="backslashreplace")
    # Importing the scientific libraries makes many objects that last. Searching them for garbage, time and again
    # and once more at the end, would take a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # On Windows, Click would otherwise expand `--use "*hippocampus*"` as file names and `$$` as a variable.
    app(prog_name="plainrule", windows_expand_args=False)
