"""``lesionlab plot``."""

from typing import Any

import click

from lesionlab.cli.options import overwrite_option


@click.command()
@click.argument("store")
@click.option("--out", required=True, metavar="PATH", help="A .png, .pdf or .svg, or a folder.")
@click.option("--figure", metavar="NAME", help="The figure to draw. [default: the main one]")
@click.option(
    "--block",
    type=click.IntRange(min=1),
    help="Agents in each point of a trend. [default: enough for at most 30 points]",
)
@click.option(
    "--format",
    type=click.Choice(["png", "pdf", "svg"]),
    default="png",
    show_default=True,
    help="The type of the files in a folder.",
)
@overwrite_option
def plot_command(store: str, out: str, **options: Any) -> None:
    """Draw figures of STORE, which is results or an archive.

    A file gets the main figure: contributions over generations for foragers, and otherwise the
    trends of topology. A folder gets every figure that the store has the data for.

    The figures are fitness, population, agents, world, contributions, last-contributions,
    prediction, shapley, compounds, interactions, synapses, orders, selection, learning, views,
    trends, density, normalised, overlap, comparison, normalised-comparison, networks, weights,
    information, raster and matrices.
    """
    from lesionlab.batch.cluster import cluster
    from lesionlab.plots.files import save_figures

    with cluster(workers=0):
        paths = save_figures(store, out, **options)
    for path in paths:
        click.echo(f"Wrote {path}.")
