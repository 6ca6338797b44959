"""``lesionlab demo``."""

from pathlib import Path

import click

from lesionlab.cli.options import cluster_options, overwrite_option, seed_option


@click.command()
@click.argument("folder", default="archives/demo", type=click.Path(file_okay=False, path_type=Path))
@click.option("--quick", is_flag=True, help="Tiny runs, to check an installation.")
@seed_option
@overwrite_option
@cluster_options
def demo_command(
    folder: Path,
    quick: bool,
    seed: int,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Evolve, lesion and analyse both worlds, into FOLDER (archives/demo)."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.demonstration import demonstrate

    with cluster(workers=workers, scheduler=scheduler, cpu_seconds=0 if quick else 40):
        for line in demonstrate(folder, seed=seed, quick=quick, overwrite=overwrite):
            click.echo(line)
