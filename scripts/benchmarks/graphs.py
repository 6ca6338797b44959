"""Random undirected graphs with log-normal weights, of density 0.2 at 52 nodes and 0.05 at 500.

Times are for one graph, in a call of its own unless a batch is named. For a whole graph bctpy takes
clustering, distances (by Floyd and Warshall, its fastest way), assortativity and one start of
Louvain; for nodes, those clustering values, distances and modules, and strengths, betweenness,
participation and core numbers. Its null graph is `null_model_und_sign`, which keeps strengths.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Floats
from scripts.benchmarks.timing import Figure, cpu_seconds, speedup


def run(quick: bool) -> Iterator[Figure]:
    if find_spec("bct"):
        for size, density in [(20, 0.3)] if quick else [(52, 0.2), (500, 0.05)]:
            yield from _against_bctpy(size, density)


def _against_bctpy(size: int, density: float) -> Iterator[Figure]:
    import bct

    rng = np.random.default_rng(0)
    upper = np.triu(rng.lognormal(size=(size, size)) * (rng.random((size, size)) < density), 1)
    weight = upper + upper.T
    graph = xr.DataArray(weight, dims=("source", "target"))
    peer = partial(cpu_seconds, repeats=3 if size < 100 else 1)
    whole, nodes = peer(lambda: _whole(weight)), peer(lambda: _nodes(weight))

    def row(work: str, ours: Callable[[], object], theirs: float, count: int = 1) -> Figure:
        return speedup(f"{work}, {size} nodes", cpu_seconds(ours) / count, "bctpy", theirs, "5x")

    yield row("Weighted `graph_measures`", lambda: ll.graph_measures(graph, directed=False), whole)
    yield row("Weighted `node_measures`", lambda: ll.node_measures(graph, directed=False), nodes)
    if size < 100:
        batch = graph.expand_dims(agent=32)
        work = "Weighted `graph_measures` in a batch"
        yield row(work, lambda: ll.graph_measures(batch, directed=False), whole, 32)
        with np.errstate(invalid="ignore"):
            null = peer(lambda: _whole(bct.null_model_und_sign(weight, seed=0)[0]))
        with_nulls = partial(ll.graph_measures, directed=False, nulls=10, null_model="strength")
        work = "Weighted `graph_measures` with ten nulls that keep strengths"
        yield row(work, lambda: with_nulls(graph), whole + 10 * null)
        links = np.sign(weight)
        with np.errstate(invalid="ignore"):
            club = peer(lambda: bct.rich_club_bu(bct.randmio_und(links, 5, seed=0)[0]))
        yield row(
            "`rich_club` with ten nulls", lambda: ll.rich_club(graph, directed=False), 10 * club
        )


def _whole(weight: Floats) -> tuple[object, ...]:
    import bct

    with np.errstate(divide="ignore"):
        distances = bct.distance_wei_floyd(weight, "inv")[0]
    return (
        bct.community_louvain(weight, seed=0)[0],
        bct.clustering_coef_wu(weight / weight.max()),
        bct.charpath(distances),
        bct.assortativity_wei(weight),
    )


def _nodes(weight: Floats) -> tuple[object, ...]:
    import bct

    return (
        bct.participation_coef(weight, _whole(weight)[0]),
        bct.strengths_und(weight),
        bct.betweenness_wei(bct.invert(weight)),
        bct.kcoreness_centrality_bu(np.sign(weight)),
    )
