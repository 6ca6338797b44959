"""Graphs to compare a network with: random ones, and a lattice."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.streams import derive_seed
from lesionlab.graphs.graph import Graph, clustering
from lesionlab.information.links.possible import possible_links

NullModel = Literal["degree", "strength", "density"]
NULL_MODELS = get_args(NullModel)
MAX_NULLS = 100_000
_SCALINGS = 8


def usual_nulls(n_agents: int) -> int:
    """Nulls for each graph of an archive. A mean over many agents averages their nulls too."""
    if n_agents <= 20:
        return 10
    return 3 if n_agents <= 100 else 1


def random_graphs(
    graph: Graph, can_receive: Mask, model: NullModel, count: int, seed: int
) -> Iterator[Graph]:
    """Graphs with the same degrees, or only as many links, among the links that can exist.

    They have the same weights too: shuffled, or dealt so as to keep the strengths as well.
    """
    from lesionlab.graphs.null_kernels import rewire

    allowed = np.ascontiguousarray(possible_links(can_receive, graph.directed) | graph.links)
    for index in range(count):
        key, links = derive_seed(seed, "null", index), np.zeros_like(allowed)
        if model == "density":
            places = allowed if graph.directed else np.triu(allowed)
            links[places] = np.random.default_rng(key).permutation(graph.links[places])
            links = links if graph.directed else links | links.T
        else:
            rewire(graph.links, allowed, graph.directed, key, links)
        weights = _dealt_weights(graph, links, model, key) if graph.edge_weights else None
        yield Graph(links, graph.directed, weights)


def _dealt_weights(graph: Graph, links: Mask, model: NullModel, seed: int) -> Floats:
    """The graph's weights, dealt out to other links.

    To keep strengths, what is shuffled is each weight relative to the mean weights at its two ends.
    The outcome is scaled until the strengths match, and the real weights are dealt in its order.
    """
    rng = np.random.default_rng(derive_seed(seed, "weights"))
    weights, ends = np.array(graph.edge_weights), _ends(links, graph.directed)
    if model != "strength":
        dealt = rng.permutation(weights)
    else:
        own = _ends(graph.links, graph.directed)
        strengths = _sums(own, weights)
        typical = strengths / np.bincount(own.ravel()).clip(min=1)
        wanted = rng.permutation(weights / typical[own].prod(axis=0)) * typical[ends].prod(axis=0)
        goals = strengths[ends]
        for _ in range(_SCALINGS):
            wanted *= np.sqrt((goals / _sums(ends, wanted)[ends]).prod(axis=0))
        dealt = np.empty_like(weights)
        dealt[np.argsort(wanted)] = np.sort(weights)
    sources, targets = ends % len(links)
    return _matrix(len(links), sources, targets, dealt, graph.directed)


def _ends(links: Mask, directed: bool) -> Indices:
    """The two strengths that each edge adds to. In-strengths are numbered after out-strengths."""
    sources, targets = np.nonzero(links if directed else np.triu(links))
    return np.stack([sources, targets + len(links) if directed else targets])


def _sums(ends: Indices, weights: Floats) -> Array:
    return np.bincount(ends.ravel(), np.tile(weights, 2))


def lattice_clustering(graph: Graph) -> float:
    """The mean clustering if the linked nodes stood in a ring, each linked to the nearest.

    The nearer two nodes are, the larger is their weight. Isolated nodes stay so, as in the nulls.
    """
    size = int(np.count_nonzero(graph.igraph.degree()))
    if graph.edge_weights is None:
        total = _binary_ring_clustering(size, graph.igraph.ecount(), graph.directed)
    else:
        weights = ring_lattice(size, np.sort(graph.edge_weights)[::-1], graph.directed)
        total = clustering(weights > 0, weights).sum()
    return total / len(graph.links)


@lru_cache(maxsize=2**14)
def _binary_ring_clustering(size: int, n_edges: int, directed: bool) -> float:
    return float(clustering(ring_lattice(size, np.ones(n_edges), directed) > 0).sum())


def ring_lattice(size: int, weights: Floats, directed: bool) -> Floats:
    """A matrix with these weights between the nodes of a ring, the first between the nearest."""
    laps, sources = np.divmod(np.arange(len(weights)), size)
    # A directed ring gains its neighbours to the right and to the left in turn.
    reach = (laps // 2 + 1) * np.where(laps % 2, -1, 1) if directed else laps + 1
    return _matrix(size, sources, (sources + reach) % size, weights, directed)


def _matrix(
    size: int, sources: Indices, targets: Indices, weights: Floats, directed: bool
) -> Floats:
    matrix = np.zeros((size, size))
    matrix[sources, targets] = weights
    return matrix if directed else matrix + matrix.T
