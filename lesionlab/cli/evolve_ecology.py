"""``lesionlab evolve ecology``."""

import click

from lesionlab.cli.options import (
    cluster_options,
    given,
    named_values,
    overwrite_option,
    seed_option,
    settings_options,
)


@click.command("ecology")
@click.argument("out")
@seed_option
@click.option("--steps", type=int, help="Steps of the world. [default: 30000]")
@click.option("--record-every", type=int, metavar="N", help="Record only every N-th agent.")
@click.option("--passive-of", metavar="DRIVEN", help="Run the passive twin of this archive.")
@click.option(
    "--replicates",
    type=click.IntRange(min=1),
    help="Run this many seeds, each with its passive twin, into the folder OUT.",
)
@settings_options
@overwrite_option
@cluster_options
def ecology_command(
    out: str,
    seed: int,
    passive_of: str | None,
    replicates: int | None,
    settings: str | None,
    changes: tuple[str, ...],
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **sizes: int | None,
) -> None:
    """Run a Polyworld-style ecology into the archive OUT. Run it again to resume."""
    from dask.system import CPU_COUNT

    from lesionlab.batch.cluster import cluster
    from lesionlab.worlds.ecology.evolution import evolve_ecology
    from lesionlab.worlds.ecology.settings import EcologySettings

    if replicates is None and (workers or scheduler):
        raise click.UsageError(
            "One run uses one core. --workers and --scheduler need --replicates."
        )
    chosen = EcologySettings.gather(settings, named_values(changes), given(sizes))
    # A pair takes minutes, so each deserves a worker, but no more than one.
    if workers is None and scheduler is None:
        workers = min(replicates, CPU_COUNT) if replicates and replicates > 1 else 0
    with cluster(workers=workers, scheduler=scheduler):
        run = evolve_ecology(
            out,
            seed=seed,
            settings=chosen.model_dump(exclude_unset=True),
            passive_of=passive_of,
            replicates=replicates,
            overwrite=overwrite,
        )
    if replicates:
        click.echo(f"Wrote {', '.join(f'{label}.zarr' for label in run['run'].values)} in {out}.")
        return
    population = run["population"].to_numpy()
    n_created = int((run["birth_cause"] == "created").sum())
    click.echo(
        f"Wrote {out}: {len(population):,} steps and {run.sizes['agent']:,} recorded agents, of "
        f"which {n_created:,} had to be created. The population ranged from {population.min():.0f} "
        f"to {population.max():.0f}."
    )
