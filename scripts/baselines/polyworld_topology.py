"""Two scripts that take a Polyworld folder to the measures of Lizier et al., without lesionlab.

``usual_script`` uses the field's usual libraries; ``best_script`` is the fastest that we could
write without compiling anything. Both make networks like those of ``topology(recipe="paper")``,
less the links into inputs, and return five of its measures over [agent, network, measure].
"""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scripts.baselines import matmul_information

Array = NDArray[Any]

MEASURES = ("assortativity", "modularity", "clustering", "closeness", "density")
LEIDEN_STARTS = 2


def usual_script(run: Path, limit: int | None = None) -> Array:
    return _analyse(run, limit, _pyinform_information, toolbox_measures)


def best_script(run: Path, limit: int | None = None) -> Array:
    return _analyse(run, limit, _matmul_information, _igraph_measures)


def _analyse(
    run: Path,
    limit: int | None,
    information: Callable[[Array], tuple[Array, Array]],
    measures: Callable[[Array, bool], list[float]],
) -> Array:
    rows = []
    for path in sorted((run / "brain" / "function").glob("*.gz"), key=_agent_id)[:limit]:
        activation, n_inputs = _read_activation(path)
        wiring = np.any(list(_read_anatomies(run, _agent_id(path))), axis=0)
        shared, transfer = information(matmul_information.discretise(activation))
        possible = ~np.eye(len(wiring), dtype=bool) & (np.arange(len(wiring)) >= n_inputs)
        density = wiring[possible].mean()
        undirected = _strongest(shared, np.triu(possible), density)
        graphs = [wiring, undirected | undirected.T, _strongest(transfer, possible, density)]
        rows.append(list(map(measures, graphs, (True, False, True))))
    return np.array(rows)


def _agent_id(path: Path) -> int:
    return int(path.name.split("_")[-1].split(".")[0])


def _read_activation(path: Path) -> tuple[Array, int]:
    _, header, body = gzip.decompress(path.read_bytes()).split(b"\n", 2)
    n_neurons, n_inputs = map(int, header.split()[2:4])
    values = np.loadtxt(body.partition(b"end")[0].splitlines(), usecols=1)
    return values.reshape(-1, n_neurons), n_inputs


def _read_anatomies(run: Path, agent: int) -> Iterator[Array]:
    for stage in ("incept", "birth", "death"):
        path = run / "brain" / "anatomy" / f"brainAnatomy_{agent}_{stage}.txt.gz"
        if path.exists():
            lines = gzip.decompress(path.read_bytes()).splitlines()[1:-1]
            yield np.loadtxt(lines, comments=";")[:, :-1].T != 0


def _strongest(bits: Array, candidates: Array, density: float) -> Array:
    values = bits[candidates]
    chosen = np.zeros(len(values), bool)
    chosen[np.argsort(-values)[: int(density * len(values) + 0.5)]] = True
    links = np.zeros_like(candidates)
    links[candidates] = chosen & (values > 1e-12)
    return links


def _matmul_information(levels: Array) -> tuple[Array, Array]:
    shared = matmul_information.mutual_information(levels)
    return shared, matmul_information.transfer_entropy(levels)


def _pyinform_information(levels: Array) -> tuple[Array, Array]:
    import pyinform

    series = np.ascontiguousarray(levels.T, np.int32)
    shared, transfer = np.zeros((2, len(series), len(series)))
    for source, target in np.ndindex(shared.shape):
        if source < target:
            shared[source, target] = pyinform.mutual_info(series[source], series[target])
        if source != target:
            transfer[source, target] = pyinform.transfer_entropy(series[source], series[target], 1)
    return shared, transfer


def toolbox_measures(links: Array, directed: bool) -> list[float]:
    import bct
    import networkx

    matrix = links.astype(float)
    graph = networkx.DiGraph(matrix) if directed else networkx.Graph(matrix)
    modules = networkx.community.louvain_communities(graph, seed=0)
    distances = bct.distance_bin(matrix)
    reached = np.isfinite(distances) & (distances > 0)
    totals, counts = np.where(reached, distances, 0).sum(axis=1), reached.sum(axis=1)
    return [
        bct.assortativity_bin(matrix, flag=int(directed)),
        networkx.community.modularity(graph, modules),
        (bct.clustering_coef_bd if directed else bct.clustering_coef_bu)(matrix).mean(),
        np.mean(totals[counts > 0] / counts[counts > 0]),
        bct.density_dir(matrix)[0],
    ]


def _igraph_measures(links: Array, directed: bool) -> list[float]:
    import igraph

    graph = igraph.Graph(len(links), np.argwhere(links if directed else np.triu(links)), directed)
    weights = (
        {"node_weights": graph.outdegree(), "node_in_weights": graph.indegree()} if directed else {}
    )
    both = links.astype(np.float32) + links.T
    paths = both @ both
    possible = 2 * (both.sum(axis=1) ** 2 - paths.diagonal())
    return [
        graph.assortativity_degree(),
        max(graph.community_leiden("modularity", **weights).quality for _ in range(LEIDEN_STARTS)),
        np.mean((paths * both).sum(axis=1) / np.maximum(possible, 1)),
        np.nanmean(1 / np.array(graph.closeness(mode="out"))),
        graph.density(),
    ]
