"""``lesionlab lesion``."""

from typing import Any

import click

from lesionlab.cli.options import (
    cluster_options,
    given,
    named_values,
    overwrite_option,
    seed_option,
)


@click.command()
@click.argument("archive")
@click.option("--out", required=True, metavar="STORE", help="The store of lesions to write.")
@click.option("--agent", "agents", type=int, multiple=True, help="An agent's id. Repeatable.")
@click.option("--sample", type=int, help="Or this many agents across the run. [default: 50]")
@click.option(
    "--elements",
    metavar="KIND",
    help="neurons, synapses, groups, recurrent-synapses (forager), pathways (ecology), or names "
    "separated by commas.",
)
@click.option(
    "--method", help="stochastic (the default), silence, clamp (forager), mean (ecology)."
)
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="What to score. Repeatable.")
@click.option("--design", help="auto (the default), full, random, single or intact.")
@click.option("--budget", type=int, help="Configurations in a random design.")
@click.option("--worlds", type=int, help="Lives behind each score.")
@click.option("--strength", type=float, help="Below 1, lesions are partial (forager).")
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
    archive: str,
    out: str,
    clamp: tuple[str, ...],
    changes: tuple[str, ...],
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **experiment: Any,
) -> None:
    """Score agents of ARCHIVE under multiple lesions. Run it again to resume."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.batch.lesioning import lesion

    options = given(experiment | {"clamp": named_values(clamp) or None})
    if "," in options.get("elements", ""):
        options["elements"] = [name.strip() for name in options["elements"].split(",")]
    if len(tasks := options.get("tasks", ())):
        options["tasks"] = tasks[0] if len(tasks) == 1 else list(tasks)
    # The simulators free the GIL, so threads do as well as local processes and start at once.
    with cluster(workers=workers, scheduler=scheduler, cpu_seconds=0):
        table = lesion(archive, out, overwrite=overwrite, **options | named_values(changes))
    counts = ", ".join(
        f"{table.sizes[dim]:,} {dim}s" for dim in ("agent", "element", "configuration")
    )
    click.echo(f"Wrote {out}: {counts}.")
    statuses = table.status.to_series().value_counts()
    for reason, count in statuses.drop("ok", errors="ignore").items():
        click.echo(f"{count:,} agent(s) could not be lesioned: {reason}")
    if "ok" not in statuses:
        raise click.ClickException(f"No agent could be lesioned, so {out} holds only NaN.")
    if "command_neuron" in table:
        for agent, neuron in table.command_neuron.to_series().items():
            click.echo(f"Command neuron of agent {agent}: {neuron or 'none'}")
