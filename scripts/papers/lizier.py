"""Regenerate the figures and numbers of Lizier et al., with the controls that the paper lacks.

Run as ``python -m scripts.papers.lizier FOLDER``. A run that is stopped resumes.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import xarray as xr

import lesionlab as ll
from lesionlab.batch.cluster import cluster
from lesionlab.cli.options import cluster_options
from lesionlab.plots import canvas, comparison, trends
from lesionlab.plots.courses import PAPER_MEASURES
from lesionlab.plots.files import save_figure

# The paper links any two neurons, and its toolbox pooled the total degrees of both ends of a link.
PAPER = {"recipe": "paper", "assortativity": "total_total", "pooled": True}
RECIPES: dict[str, dict[str, Any]] = {
    "paper": PAPER | {"nulls": 1, "null_model": "density"},
    "default": {},
    "density": {"only": "structural", "nulls": 2, "null_model": "density"},
}
DEFAULT_MEASURES = ["n_links", "modularity", "clustering", "efficiency"]
_SHAPES = [*PAPER_MEASURES, "efficiency"]
MEASURES = [
    *_SHAPES,
    *(f"{kind}_{name}" for kind in ("null", "normalised", "excess") for name in _SHAPES),
    "n_links",
    "density",
    "reachable_fraction",
    "small_world_sigma",
    "overlap",
    "overlap_chance",
    "recall",
]
N_WINDOWS = 30
FULL = {"steps": 30_000, "record_every": 10}
QUICK = {"steps": 60, "record_every": 8}


def summary(measures: xr.Dataset, edges: np.ndarray) -> pd.DataFrame:
    """For each measure and network: early and late means, and tests with the run as the unit.

    ``like_structural`` is the correlation of a network's mean trend with the structural one.
    """
    course = ll.trend(measures, window=edges).compute()
    if "run" not in course.dims:
        course = course.expand_dims(run=["one"]).assign_coords(condition=("run", ["driven"]))
    means = course.sel(statistic="mean", drop=True)
    early, late = (
        means.isel(period=0),
        means.isel(period=slice(-N_WINDOWS // 3, None)).mean("period"),
    )
    driven = {"run": course["condition"] == "driven"}
    bends = ll.plateau(course.sel(driven)).sel(statistic="time")
    typical = means.sel(driven).mean("run")
    columns = {
        "early": early.sel(driven).mean("run"),
        "late": late.sel(driven).mean("run"),
        "runs_rising": (late > early).sel(driven).sum("run"),
        "slope_p": ll.slopes(course).sel(condition="driven", statistic="p_uncorrected"),
        "runs_levelled": bends.count("run"),
        "levels_off": bends.median("run"),
        "like_structural": typical.map(
            lambda one: xr.corr(one, one.sel(network="structural", drop=True), "period")
        ),
        "overall": measures.mean("agent"),
    }
    if "run" in measures.dims:
        passive = {"run": ~driven["run"]}
        tests = ll.compare(course)
        columns |= {
            "overall": columns["overall"].sel(driven).mean("run"),
            "passive_early": early.sel(passive).mean("run"),
            "passive_late": late.sel(passive).mean("run"),
            "difference": tests.sel(statistic="difference"),
            "compare_p": tests.sel(statistic="p_uncorrected"),
        }
    table = {name: values.to_dataarray("measure").to_series() for name, values in columns.items()}
    return pd.DataFrame(table).dropna(subset="overall")


def sizes(archives: list[Path]) -> pd.DataFrame:
    neurons = {path.stem: ll.open_archive(path)["n_neurons"].to_series() for path in archives}
    return pd.DataFrame(neurons).agg(["count", "min", "mean", "max"]).T


def draw(folder: Path, results: dict[str, xr.Dataset], edges: np.ndarray) -> None:
    paper, default = results["paper"], results["default"]
    driven = paper.sel(run=paper["condition"] == "driven")
    normalised = [f"normalised_{name}" for name in PAPER_MEASURES]
    with canvas.offscreen():
        figures = {
            "figure-1": trends(
                ll.trend(driven[list(PAPER_MEASURES)], window=edges), PAPER_MEASURES
            ),
            "default-recipe": trends(
                ll.trend(default.sel(run=driven["run"]), window=edges), DEFAULT_MEASURES
            ),
            "drift": comparison(
                ll.trend(paper[list(PAPER_MEASURES)], window=edges), PAPER_MEASURES
            ),
            "density": comparison(
                ll.trend(results["density"][normalised], window=edges), normalised
            ),
        }
    for name, axes in figures.items():
        save_figure(axes[0].figure, folder / f"lizier-{name}.png", overwrite=True)


def analyse(archives: list[Path], folder: Path, every: int) -> dict[str, xr.Dataset]:
    results = {}
    for recipe, options in RECIPES.items():
        store = folder / f"{recipe}.zarr"
        tree = ll.analyse(archives, store, only=["topology"], every=every, topology=options)
        measures = tree["topology"].to_dataset()
        results[recipe] = measures[[name for name in MEASURES if name in measures]].compute()
    return results


def write(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, float_format="%.4g")
    click.echo(f"\n{path.name}\n{table.to_string(float_format='{:.3g}'.format)}")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pairs", type=click.IntRange(min=1), default=6, show_default=True)
@click.option("--every", default=4, show_default=True, help="Analyse every n-th recorded agent.")
@click.option(
    "--archives",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of finished driven and passive archives, to use in place of new ones.",
)
@click.option(
    "--polyworld",
    type=click.Path(exists=True, path_type=Path),
    help="The archive of a real Polyworld run, to summarise in the same way.",
)
@click.option("--quick", is_flag=True, help="Runs of a few steps, which only show that this works.")
@cluster_options
def main(
    folder: Path,
    pairs: int,
    every: int,
    archives: Path | None,
    polyworld: Path | None,
    quick: bool,
    **where: Any,
) -> None:
    """Evolve driven and passive pairs, analyse them, and write figures and tables to FOLDER."""
    with cluster(**where, cpu_seconds=0 if quick else 1000):
        if archives is None:
            archives = folder / "archives"
            ll.evolve("ecology", archives, replicates=pairs, **(QUICK if quick else FULL))
        paths = sorted(archives.glob("*.zarr"))
        results = analyse(paths, folder / "results", every)
        real = analyse([polyworld], folder / "polyworld", 1) if polyworld else {}
    edges = np.linspace(0, ll.open_archive(paths[0]).sizes["step"], N_WINDOWS + 1)
    write(sizes([*paths, polyworld] if polyworld else paths), folder / "neurons.csv")
    for recipe, measures in results.items():
        write(summary(measures, edges), folder / f"{recipe}.csv")
    for recipe, measures in real.items():
        span = np.linspace(0, measures["birth"].max().item(), N_WINDOWS + 1)
        write(summary(measures, span), folder / f"polyworld-{recipe}.csv")
    draw(folder, results, edges)


if __name__ == "__main__":
    main()
