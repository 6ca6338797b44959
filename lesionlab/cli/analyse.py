"""``lesionlab analyse``."""

import sys
from importlib import import_module
from typing import Any

import click

import lesionlab as ll
from lesionlab.cli.options import (
    cluster_options,
    given,
    imported,
    named_values,
    overwrite_option,
    seed_option,
)


def _list_analyses(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from lesionlab.batch.analyses import built_in_measures

        for name, function in sorted(built_in_measures().items()):
            click.echo(f"{name:24}{str(function.__doc__).splitlines()[0]}")
        context.exit()


@click.command()
@click.argument("archives", nargs=-1, required=True)
@click.option("--out", required=True, metavar="RESULTS", help="The results store to write.")
@click.option("--lesions", multiple=True, metavar="STORE", help="Made by `lesion`. Repeatable.")
@click.option("--only", multiple=True, metavar="NAME", help="Run just this analysis. Repeatable.")
@click.option(
    "--add",
    multiple=True,
    metavar="NAME",
    help="Also run this analysis, or your own package.module:name. Repeatable.",
)
@click.option("--every", type=click.IntRange(min=1), default=1, help="Analyse every n-th agent.")
@click.option("--agent", "agents", type=int, multiple=True, help="Just this agent. Repeatable.")
@click.option("--line", is_flag=True, help="Just the last champion's line of descent.")
@click.option("--order", type=int, help="The most members of a compound in FCA. [default: 1]")
@click.option("--nulls", type=int, help="Null graphs to normalise each graph by.")
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="NAME.OPTION=VALUE",
    help="Any argument of an analysis, as in topology.alpha=0.01. Repeatable.",
)
@click.option(
    "--list",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_analyses,
    help="List the analyses and exit.",
)
@seed_option
@overwrite_option
@cluster_options
def analyse_command(
    archives: tuple[str, ...],
    out: str,
    only: tuple[str, ...],
    add: tuple[str, ...],
    line: bool,
    order: int | None,
    nulls: int | None,
    changes: tuple[str, ...],
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **selection: Any,
) -> None:
    """Run every usual analysis that the ARCHIVES have the data for.

    The usual ones are agents, topology, information, fca, shapley and views. --list shows all.

    Run again, it resumes a stopped job, and does only the new agents of an archive that has grown.
    """
    from lesionlab.batch.analysing import plan_analysis
    from lesionlab.batch.cluster import cluster

    options: dict[str, dict[str, Any]] = {}
    shortcuts = given({"fca.order": order, "topology.nulls": nulls})
    for key, value in (shortcuts | named_values(changes)).items():
        name, dot, option = key.partition(".")
        if not dot:
            raise click.BadParameter(f"Name the analysis too: NAME.{key}.", param_hint="--set")
        options.setdefault(name, {})[option] = value
    if line:
        if selection["agents"]:
            raise click.UsageError("Give either --agent or --line, not both.")
        selection["agents"] = ll.line_of_descent
    _import_igraph_alone()
    with cluster(workers=0):
        job = plan_analysis(
            archives,
            only=[imported(name) if ":" in name else name for name in only],
            add=[imported(name) if ":" in name else name for name in add],
            options=options,
            resuming=None if overwrite else out,
            **given(selection),
        )
    with cluster(workers=workers, scheduler=scheduler, cpu_seconds=job.cpu_seconds):
        changed = job.run(out, overwrite=overwrite)
    if changed:
        click.echo(f"Wrote {out}: {job.summary}.")
    else:
        click.echo(f"{out} already exists and is up to date, so nothing was done.")


def _import_igraph_alone() -> None:
    """igraph loads Matplotlib if it can, which would be a fifth of this command's start-up."""
    if "matplotlib" not in sys.modules:
        sys.modules["matplotlib"] = None  # type: ignore[assignment]
        try:
            import_module("igraph")
        finally:
            del sys.modules["matplotlib"]
