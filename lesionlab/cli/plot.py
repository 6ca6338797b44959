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
    help="Agents in each point of a trend. [default: 20 windows of time]",
)
@click.option(
    "--by", metavar="NAME", help="The runs' attribute to compare them by. [default: condition]"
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

    A file gets the main figure: contributions if the archive holds its own lesions, and otherwise
    the trends of topology. A folder gets every figure that the store has the data for.

    The figures are fitness, population, agents, world, contributions, descent, errors,
    last-contributions, prediction, effects, shapley, robustness, robustness-trend, compounds, net,
    interactions, synapses, orders, selection, learning, views, trends, density, normalised,
    overlap, comparison, normalised-comparison, networks, weights, information, synergy, raster,
    labels and matrices. A measure of your own has a figure of its name.
    """
    from lesionlab.batch.cluster import cluster
    from lesionlab.plots.files import save_figures

    with cluster(workers=0):
        paths = save_figures(store, out, **options)
    for path in paths:
        click.echo(f"Wrote {path}.")
