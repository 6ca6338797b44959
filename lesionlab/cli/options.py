"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace the output if it exists."
)


def cluster_options(command: Command) -> Command:
    """``--workers`` and ``--scheduler``, to pass on to `lesionlab.batch.cluster.cluster`."""
    workers = click.option(
        "--workers",
        type=click.IntRange(min=0),
        help="Local worker processes; 0 stays in this process. [default: by the size of the job]",
    )
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="A Dask scheduler's address, or its scheduler file."
    )
    return workers(scheduler(command))
