"""The options that say where parallel work runs."""

import click

jobs = click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Processes to use. [default: all cores]")
