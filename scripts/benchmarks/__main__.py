"""Run the benchmarks and print a table for each topic."""

import os
import platform
import re
from importlib import import_module
from importlib.metadata import version
from inspect import getdoc
from pathlib import Path

import click

from scripts.benchmarks import TOPICS

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"


def section(topic: str, *, quick: bool) -> str:
    module = import_module(f"scripts.benchmarks.{topic}")
    lines = [f"## {TOPICS[topic]}", "", getdoc(module) or "", ""]
    lines += ["| Work | lesionlab | Against | Result | Target |", "|---|---|---|---|---|"]
    for row in module.run(quick):
        lines.append(f"| {row.work} | {row.ours} | {row.peer} | {row.result} | {row.target} |")
    return "\n".join(lines).replace("``", "`") + "\n"


def machine() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numba", "xarray", "dask", "zarr"))
    return (
        f"## Machine\n\n{os.cpu_count()} cores ({platform.machine()}), {platform.system()}, "
        f"Python {platform.python_version()}, {packages}.\n"
    )


def renew(text: str) -> None:
    """Replace the page's section of the same heading, or add it."""
    page = PAGE.read_text(encoding="utf-8")
    old = re.search(rf"^{re.escape(text.splitlines()[0])}\n.*?(?=^## |\Z)", page, re.S | re.M)
    page = page.replace(old.group(), text + "\n") if old else f"{page.rstrip()}\n\n{text}"
    PAGE.write_text(page.rstrip() + "\n", encoding="utf-8")


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(list(TOPICS)))
@click.option("--quick", is_flag=True, help="Use tiny inputs; the figures then mean nothing.")
@click.option("--write", is_flag=True, help="Renew these topics in docs/benchmarks.md.")
def main(topics: tuple[str, ...], quick: bool, write: bool) -> None:
    """Run the benchmarks of TOPICS, or all of them."""
    for topic in topics or TOPICS:
        text = section(topic, quick=quick)
        click.echo(text)
        if write:
            renew(text)
    if write:
        renew(machine())


if __name__ == "__main__":
    main()
