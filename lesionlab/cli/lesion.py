"""``lesionlab lesion``."""

import math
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


@click.command()
@click.argument("archives", nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    metavar="STORE",
    help="The store to write; for several archives, a folder.",
)
@click.option("--evaluate", metavar="MODULE:NAME", help="Your own function evaluate(agent, kept).")
@click.option("--model", metavar="MODULE:NAME", help="Or your own LesionModel, or its class.")
@click.option("--agent", "agents", type=int, multiple=True, help="An agent's id. Repeatable.")
@click.option("--line", is_flag=True, help="Or the last champion's line of descent.")
@click.option("--sample", type=int, help="Or this many agents across the run. [default: 50]")
@click.option(
    "--elements",
    metavar="KIND",
    help="neurons, synapses, recurrent-synapses, groups, pathways, or names separated by commas.",
)
@click.option(
    "--method", help="stochastic (the default), silence, clamp (forager), mean (ecology)."
)
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="What to score. Repeatable.")
@click.option(
    "--design", help="auto (the default), full, random, single, intact, adaptive or paper."
)
@click.option("--budget", type=int, help="The most configurations of each agent.")
@click.option("--repeats", type=int, help="Scores of each configuration, for a noisy model.")
@click.option("--name", help="Vouch that a model of this name is the same, when resuming.")
@click.option("--worlds", type=int, help="Lives behind each score.")
@click.option("--strength", type=float, help="Below 1, lesions are partial.")
@click.option("--clamp", multiple=True, metavar="NEURON=STATE", help="Hold a neuron (forager).")
@click.option("--find-commands", is_flag=True, default=None, help="Find command neurons (forager).")
@click.option("--experiment", help="arena (the default) or replay (ecology).")
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="NAME=VALUE",
    help='Any other option, as in elements={"motors": ["n1", "n2"]}. Repeatable.',
)
@seed_option
@overwrite_option
@cluster_options
def lesion_command(
    archives: tuple[str, ...],
    out: str,
    evaluate: str | None,
    model: str | None,
    line: bool,
    clamp: tuple[str, ...],
    changes: tuple[str, ...],
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **experiment: Any,
) -> None:
    """Score agents of ARCHIVES under multiple lesions. Run it again to resume."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.batch.lesioning import lesion

    options = given(experiment | {"clamp": named_values(clamp) or None})
    if "," in options.get("elements", ""):
        options["elements"] = [name.strip() for name in options["elements"].split(",")]
    if len(tasks := options.get("tasks", ())):
        options["tasks"] = tasks[0] if len(tasks) == 1 else list(tasks)
    if line:
        if "agents" in options:
            raise click.UsageError("Give either --line or --agent, not both.")
        options["agents"] = ll.line_of_descent
    if evaluate:
        options["evaluate"] = imported(evaluate)
    if model:
        found = imported(model)
        options["model"] = found() if isinstance(found, type) else found
    # The worlds free the GIL, so threads do as well as local processes and start at once.
    seconds = math.inf if evaluate or model else 0
    with cluster(workers=workers, scheduler=scheduler, cpu_seconds=seconds):
        archive = archives[0] if len(archives) == 1 else archives
        table = lesion(archive, out, overwrite=overwrite, **options | named_values(changes))
    statuses = table.status.to_series().value_counts().drop("", errors="ignore")
    counts = ", ".join(f"{table.sizes[dim]:,} {dim}s" for dim in ("element", "configuration"))
    click.echo(f"Wrote {out}: {statuses.sum():,} agents, {counts}.")
    for reason, count in statuses.drop("ok", errors="ignore").items():
        click.echo(f"{count:,} agent(s) could not be lesioned: {reason}")
    if "ok" not in statuses:
        raise click.ClickException(f"No agent could be lesioned, so {out} holds only NaN.")
    if "command_neuron" in table:
        for agent, neuron in table.command_neuron.to_series().items():
            click.echo(f"Command neuron of agent {agent}: {neuron or 'none'}")
