"""Run the benchmarks and print a table for each topic."""

import os
import platform
import re
from collections.abc import Iterable
from dataclasses import astuple
from importlib import import_module
from importlib.metadata import version
from inspect import getdoc
from pathlib import Path

import click

from scripts.benchmarks import TOPICS
from scripts.benchmarks.timing import Figure

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"


def section(topic: str, figures: Iterable[Figure]) -> str:
    method = getdoc(import_module(f"scripts.benchmarks.{topic}")) or ""
    return "\n".join([f"## {TOPICS[topic]}", "", method.replace("``", "`"), "", table(figures)])


def measured(topic: str, *, quick: bool) -> list[Figure]:
    return list(import_module(f"scripts.benchmarks.{topic}").run(quick))


def table(figures: Iterable[Figure]) -> str:
    lines = ["| Work | lesionlab | Against | Result | Target |", "|---|---|---|---|---|"]
    return "\n".join([*lines, *(f"| {' | '.join(astuple(row))} |" for row in figures), ""])


def machine() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numba", "xarray", "dask", "zarr"))
    return (
        f"Machine: {os.cpu_count()} cores ({platform.machine()}), {platform.system()}, "
        f"Python {platform.python_version()}, {packages}."
    )


def renew(figures: Iterable[Figure]) -> None:
    """Renew those rows that the page has. They are known by their work and their peer."""
    page = PAGE.read_text(encoding="utf-8")
    for row in figures:
        work, peer = re.escape(row.work), re.escape(row.peer.partition(":")[0])
        line = table([row]).splitlines()[-1]
        page = re.sub(rf"^\| {work} \|[^|]*\| {peer}.*$", line, page, flags=re.M)
    PAGE.write_text(re.sub(r"^Machine: .*$", machine(), page, flags=re.M), encoding="utf-8")


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(list(TOPICS)))
@click.option("--quick", is_flag=True, help="Use tiny inputs; the figures then mean nothing.")
@click.option("--write", is_flag=True, help="Renew the rows of docs/benchmarks.md.")
def main(topics: tuple[str, ...], quick: bool, write: bool) -> None:
    """Run the benchmarks of TOPICS, or all of them."""
    for topic in topics or TOPICS:
        figures = measured(topic, quick=quick)
        click.echo(section(topic, figures))
        if write:
            renew(figures)
    click.echo(machine())


if __name__ == "__main__":
    main()
