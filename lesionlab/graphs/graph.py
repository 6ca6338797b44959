"""The measures of one graph, by igraph wherever it has them.

``igraph.GraphBase`` is ``igraph.Graph`` without the wrappers, which cost much on graphs this small.
"""

import random
import threading
from operator import itemgetter
from typing import Any

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices, Mask

# igraph has one random generator for the whole process.
_GENERATOR_LOCK = threading.Lock()
_SMALL = 100  # Up to this many nodes, fine-tuning does the work of more passes of Leiden.
_WEIGHT_STEPS = 2**28  # Fine-tuning counts weight in whole steps, and squares their sum.


class Graph:
    """``links[source, target]`` has no loops, and is symmetric unless ``directed``.

    ``weights`` is a matrix that is positive on the links, and is read nowhere else. A link's length
    is one over its weight. An edge is a link as igraph lists it: once, if it has no direction.
    """

    def __init__(self, links: Mask, directed: bool, weights: Array | None = None) -> None:
        import igraph

        self.links, self.directed = np.ascontiguousarray(links), directed
        self.weights = None if weights is None else np.where(links, weights, 0).astype(np.float64)
        self.sources, self.targets = np.divmod(self.links.ravel().nonzero()[0], len(links))
        once = slice(None) if directed else self.sources < self.targets
        sources, targets = self.sources[once], self.targets[once]
        edges = zip(sources.tolist(), targets.tolist(), strict=True)
        self.igraph = igraph.GraphBase(len(links), edges, directed)
        self.edge_weights: list[float] | None = None
        if self.weights is not None and len(sources):
            self.edge_weights = self.weights[sources, targets].tolist()

    def degrees(self, mode: str) -> Indices:
        return np.array(self.igraph.degree(mode=mode), np.int64)

    def strengths(self, mode: str) -> list[float]:
        """The summed weights of each node's links, which without weights is its degree."""
        if self.edge_weights is None:
            return self.igraph.degree(mode=mode)
        return self.igraph.strength(mode=mode, weights=self.edge_weights)

    def assortativity(self, ends: str, pooled: bool) -> float:
        """The correlation of one strength of a link's source with one of its target."""
        leaving, reaching = map(self.strengths, ends.replace("total", "all").split("_"))
        if self.weights is None and not (pooled and self.directed):
            return self.igraph.assortativity(leaving, reaching if self.directed else None)
        first, second = np.take(leaving, self.sources), np.take(reaching, self.targets)
        if pooled:
            first, second = np.append(first, second), np.append(second, first)
        # igraph would correlate the rounding in strengths that are all the same.
        return np.corrcoef(first, second)[0, 1] if varies(first) and varies(second) else np.nan

    def clustering(self) -> Floats:
        return clustering(self.links, self.weights)

    def distances(self) -> Floats:
        """The length of the shortest path from each node to each other one; inf without a path."""
        lengths = self.edge_weights and (1 / np.array(self.edge_weights)).tolist()
        distances = np.array(self.igraph.distances(weights=lengths), np.float64)
        np.fill_diagonal(distances, np.inf)
        return distances

    def closeness(self, mode: str = "out") -> Floats:
        """Each node's mean distance to the nodes that it reaches; NaN if there are none."""
        if self.edge_weights is None:
            return 1 / np.array(self.igraph.closeness(mode=mode))
        return _mean_distances(self.distances() if mode == "out" else self.distances().T)

    def paths(self) -> dict[str, float]:
        """The measures that follow from shortest paths."""
        n_pairs = len(self.links) * (len(self.links) - 1)
        if self.edge_weights is None:
            # A histogram is far quicker than the matrix of distances, but knows no weights.
            counts = self.igraph.path_length_hist()[0]
            ways = 1 if self.directed else 2
            n_joined = ways * sum(counts)
            total = ways * sum(n * length for length, n in enumerate(counts, 1))
            inverse = ways * sum(n / length for length, n in enumerate(counts, 1))
            n_linked = np.count_nonzero(self.igraph.degree())
            # Where every linked node reaches all others, the two means agree, which saves a search.
            is_whole = n_joined == n_linked * (n_linked - 1)
            closeness = ratio(total, n_joined) if is_whole else mean_of_known(self.closeness())
        else:
            distances = self.distances()
            joined = distances[np.isfinite(distances)]
            n_joined, total, inverse = len(joined), joined.sum(), (1 / joined).sum()
            closeness = mean_of_known(_mean_distances(distances))
        return {
            "closeness": closeness,
            "path_length": ratio(total, n_joined),
            "efficiency": ratio(inverse, n_pairs),
            "reachable_fraction": ratio(n_joined, n_pairs),
        }

    def betweenness(self) -> list[float]:
        # igraph takes very short links for ties, so the shortest is given the length 1.
        weights = self.edge_weights
        return self.igraph.betweenness(
            weights=weights and (max(weights) / np.array(weights)).tolist()
        )

    def modularity(self, modules: list[int]) -> float:
        return self.igraph.modularity(modules, self.edge_weights)

    def modules(self, starts: int, seed: int) -> tuple[list[int], float]:
        """The best of several fine-tuned Leiden partitions: each node's module, and its Q."""
        import igraph

        from lesionlab.graphs.tuning_kernel import fine_tune

        if not self.sources.size:
            return list(range(len(self.links))), np.nan
        whole: Array = self.links
        weights: dict[str, Any] = {
            "node_weights": self.strengths("out"),
            # Unless told, igraph takes the out-degree for both ends of a directed link.
            "node_in_weights": self.strengths("in") if self.directed else None,
        }
        if self.weights is not None:
            whole = np.ceil(self.weights / self.weights.sum() * _WEIGHT_STEPS).astype(np.int64)
            # Leiden's random choices suit weights of about 1.
            unit = self.weights.sum() / len(self.sources)
            weights["edge_weights"] = self.edge_weights
            weights = {name: w and np.divide(w, unit).tolist() for name, w in weights.items()}
        options = weights | {
            "normalize_resolution": True,
            "n_iterations": 1 if len(self.links) <= _SMALL else 3,
        }
        with _GENERATOR_LOCK:
            igraph.set_random_number_generator(random.Random(seed))
            try:
                found = [self.igraph.community_leiden(**options)[0] for _ in range(starts)]
            finally:
                igraph.set_random_number_generator(random)
        partitions = np.array(found)
        for partition in partitions:
            fine_tune(whole, partition)
        scored = ((each, self.modularity(each)) for each in partitions.tolist())
        return max(scored, key=itemgetter(1))


def clustering(links: Mask, weights: Floats | None = None) -> Floats:
    """Each node's share of its possible triangles, or 0, by Fagiolo (2007).

    For a symmetric matrix that is the usual share. A weighted triangle counts as the geometric mean
    of its weights, in units of the largest weight (Onnela et al. 2005).
    """
    from lesionlab.graphs.kernels import binary_clustering

    shares = np.zeros(len(links))
    if weights is None:
        binary_clustering(links, shares)
    elif links.any():
        roots = np.cbrt(weights / weights.max(), where=links, out=np.zeros(links.shape))
        roots += roots.T
        ways = links.astype(np.int64) + links.T
        possible = 2 * (ways.sum(axis=1) ** 2 - (ways**2).sum(axis=1))
        np.divide((roots @ roots * roots).sum(axis=1), possible, where=possible > 0, out=shares)
    return shares


def varies(values: Array) -> bool:
    """Whether values differ by more than rounding."""
    return bool(len(values) and np.ptp(values) > 1e-12 * np.abs(values).max())


def ratio(numerator: Any, denominator: Any) -> float:
    return numerator / denominator if denominator else np.nan


def mean_of_known(values: Floats) -> float:
    known = values[values == values]
    return ratio(known.sum(), len(known))


def _mean_distances(distances: Floats) -> Floats:
    joined = np.isfinite(distances)
    counts = joined.sum(axis=1)
    return distances.sum(axis=1, where=joined) / np.where(counts, counts, np.nan)
