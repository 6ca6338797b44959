"""The manual's figures on null graphs and modularity: ``python -m scripts.checks.graphs``."""

import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Array
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.nulls import random_graphs
from scripts.benchmarks.timing import external_data


def batch(matrices: Array) -> xr.DataArray:
    return xr.DataArray(matrices, {"agent": range(len(matrices))}, ("agent", "source", "target"))


def rising_density() -> Iterator[str]:
    yield "1,000 random graphs of 52 nodes, one null each: mean, null, normalised"
    for density in (0.05, 0.4):
        graphs = batch(np.random.default_rng(0).random((1000, 52, 52)) < density)
        means = ll.graph_measures(graphs, directed=True, nulls=1).drop_vars("status").mean()
        for name in ("clustering", "efficiency", "modularity"):
            cells = (f"{means[kind + name]:.3f}" for kind in ("", "null_", "normalised_"))
            yield f"  density {density}, {name}: {', '.join(cells)}"


def uneven_strengths() -> Iterator[str]:
    yield "50 random graphs of 52 nodes with uneven strengths"
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.7, (50, 52, 1))
    links = (rng.random((50, 52, 52)) < 0.3) & ~np.eye(52, dtype=bool)
    weights = sizes * sizes.swapaxes(1, 2) * rng.lognormal(0, 0.5, links.shape) * links
    for model in ("degree", "strength"):
        found = ll.graph_measures(batch(weights), directed=True, nulls=3, null_model=model)
        names = ("clustering", "efficiency", "modularity")
        cells = (
            f"{name} {found[name].mean() / found['null_' + name].mean():.2f}" for name in names
        )
        yield f"  over {model} nulls: {', '.join(cells)}"
    kept = []
    for weight in weights:
        graph = Graph(weight > 0, True, weight)
        (null,) = random_graphs(graph, np.ones(52, bool), "strength", 1, 0)
        kept.append(np.corrcoef(graph.strengths("out"), null.strengths("out"))[0, 1])
    yield f"  correlation of a null's strengths with the graph's: at least {min(kept):.3f}"


def modularity() -> Iterator[str]:
    graphs = {"random graphs of 52 nodes": np.random.default_rng(0).random((20, 52, 52)) < 0.2}
    if folder := external_data():
        with tempfile.TemporaryDirectory() as scratch:
            ll.import_polyworld(folder / "polyworld" / "every_150th", Path(scratch, "run.zarr"))
            graphs["Polyworld wirings"] = ll.open_archive(Path(scratch, "run.zarr")).wiring.values
    for name, matrices in graphs.items():
        one, many = (
            ll.graph_measures(batch(matrices), directed=True, starts=starts).modularity
            for starts in (1, 100)
        )
        share = (one / many.where(many > 1e-9)).mean()
        yield f"{len(matrices)} {name}: one start finds {share:.1%} of the best Q of 100"


if __name__ == "__main__":
    for line in chain(rising_density(), uneven_strengths(), modularity()):
        print(line, flush=True)
