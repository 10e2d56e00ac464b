"""The options of every command that writes a patient's documents."""

import click

from plainrule.cli import options


def _formats(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip().lower() for name in ",".join(given or ["html,pdf"]).split(",")]


_OPTIONS = [
    click.option(
        "--format",
        "formats",
        multiple=True,
        callback=_formats,
        metavar="LIST",
        help="Of html, pdf, json, txt, fhir, dicom. [default: html,pdf]",
    ),
    click.option("--dicom-source", type=options.PATH, help="For dicom: an image of the scan, or a folder of scans."),
    click.option("--letterhead", type=options.PATH, help="An image, or a TOML file with name, lines and logo."),
    click.option("--template", type=options.PATH, help="The clinic's own Jinja2 template for the HTML."),
    click.option(
        "--pdf-engine",
        type=click.Choice(["typst", "weasyprint"]),
        default="typst",
        show_default=True,
        help="weasyprint prints the HTML, and so a --template.",
    ),
    click.option("--operator", metavar="NAME", help="For the log. [default: PLAINRULE_OPERATOR, or your account]"),
]


def issuing(command: options.Command) -> options.Command:
    """Adds `operator`, and the arguments of `Style.chosen`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
