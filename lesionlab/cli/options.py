"""Options that several commands share."""

import json
import pkgutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}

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


def settings_options(command: Command) -> Command:
    """``--settings`` and ``--set``, of which the second wins."""
    file = click.option("--settings", metavar="FILE", help="A TOML file of settings.")
    changes = click.option(
        "--set", "changes", metavar="NAME=VALUE", multiple=True, help="Any setting. Repeatable."
    )
    return file(changes(command))


def named_values(pairs: Iterable[str]) -> dict[str, Any]:
    """``NAME=VALUE`` pairs. A value is JSON, such as ``2`` or ``[0, 1]``, or else plain text."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.", param_hint="--set")
        try:
            values[name] = json.loads(_PYTHON_WORDS.get(text, text))
        except ValueError:
            values[name] = text
    return values


def imported(name: str) -> Any:
    """The object at ``package.module:name``, which may be in the current folder."""
    sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise click.ClickException(
            f"Cannot load {name}: {error}. Write it as package.module:name, without .py."
        ) from None


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the others keep the function's defaults."""
    return {name: value for name, value in options.items() if value is not None and value != ()}
