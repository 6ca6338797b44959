"""``lesionlab export``."""

from typing import Any

import click

from lesionlab.cli.options import cluster_options, overwrite_option


@click.command()
@click.argument("stores", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="The folder to write in.")
@click.option(
    "--format",
    type=click.Choice(["csv", "parquet", "netcdf", "graphml", "phylogeny"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="The kind of file.",
)
@click.option("--only", multiple=True, metavar="NAME", help="An analysis or variable. Repeatable.")
@click.option("--every", type=click.IntRange(min=1), default=1, help="Export every n-th agent.")
@overwrite_option
@cluster_options
def export_command(
    stores: tuple[str, ...], out: str, workers: int | None, scheduler: str | None, **options: Any
) -> None:
    """Write results or archives as tables, NetCDF, GraphML or phylogenies."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.batch.exports.exporting import export

    # Threads do well here, since the writers release the GIL.
    with cluster(workers=workers, scheduler=scheduler, cpu_seconds=0):
        written = export(stores, out, **options)
    click.echo(f"Wrote {len(written):,} file(s) in {out}.")
