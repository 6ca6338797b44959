"""``lesionlab evolve forager``."""

import click

from lesionlab.cli.options import (
    cluster_options,
    given,
    named_values,
    overwrite_option,
    seed_option,
    settings_options,
)


@click.command("forager")
@click.argument("out")
@seed_option
@click.option(
    "--preset",
    type=click.Choice(["tuned", "paper"]),
    default="tuned",
    show_default=True,
    help="The recipe that the other options change.",
)
@click.option("--generations", type=int, help="Generations of each start.")
@click.option("--population", type=int, help="Individuals in a generation.")
@click.option("--neurons", type=int, help="Neurons in a brain, with the four motors.")
@click.option("--starts", type=int, help="Independent starts; the best is archived.")
@click.option("--champions", type=int, help="Generations whose best agent is archived.")
@click.option(
    "--record",
    type=click.Choice(["champions", "line"]),
    help="Archive those generations' best, or the last champion's ancestors in them.",
)
@settings_options
@overwrite_option
@cluster_options
def forager_command(
    out: str,
    seed: int,
    preset: str,
    settings: str | None,
    changes: tuple[str, ...],
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **sizes: int | str | None,
) -> None:
    """Evolve foragers into the archive OUT. The same command resumes a stopped run."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.worlds.forager.evolution import evolve_forager
    from lesionlab.worlds.forager.settings import gather_settings

    chosen = gather_settings(preset, settings, named_values(changes), given(sizes))
    # The simulator frees the GIL, so threads do as well as local processes and start at once.
    with cluster(workers=workers, scheduler=scheduler, cpu_seconds=0):
        run = evolve_forager(out, seed=seed, settings=chosen.model_dump(), overwrite=overwrite)
    click.echo(
        f"Wrote {out}: {chosen.generations:,} generations and {run.sizes['agent']:,} agents. "
        f"The last scores {float(run.fitness[-1]):.3f} on {chosen.test_worlds:,} new worlds."
    )
