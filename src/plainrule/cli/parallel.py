"""The options that say where parallel work runs."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any, TypeVar, cast

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

_JOBS = click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Processes to use. [default: all cores]")
_SCHEDULER = click.option(
    "--scheduler", metavar="ADDRESS", help="Send the work, with its patient data, to this Dask cluster."
)


def jobs(command: _Command, /) -> _Command:
    """Adds --jobs, which the command is given, and --scheduler, on whose cluster it is run."""

    @wraps(command)
    def placed(*positional: Any, scheduler: str | None, **arguments: Any) -> Any:
        with ExitStack() as stack:
            if scheduler is not None:
                _join(scheduler, stack)
            return command(*positional, **arguments)

    return cast(_Command, _JOBS(_SCHEDULER(placed)))


def _join(address: str, stack: ExitStack) -> None:
    import logging

    from plainrule.parallel import cluster

    # Dask logs a traceback for each fault that it then raises, and that is explained in our own words.
    logging.disable(logging.CRITICAL)
    stack.callback(logging.disable, logging.NOTSET)
    stack.enter_context(cluster(address))
