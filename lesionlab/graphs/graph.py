"""The measures of one binary graph, by igraph wherever it has them.

``igraph.GraphBase`` is ``igraph.Graph`` without the wrappers, which cost much on graphs this small.
"""

import random
import threading
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask

# igraph has one random generator for the whole process.
_GENERATOR_LOCK = threading.Lock()


@dataclass
class Graph:
    """``links[source, target]`` has no loops, and is symmetric unless ``directed``."""

    links: Mask
    directed: bool

    def __post_init__(self) -> None:
        import igraph

        self.links = np.ascontiguousarray(self.links)
        self.sources, self.targets = np.divmod(self.links.ravel().nonzero()[0], len(self.links))
        once = slice(None) if self.directed else self.sources < self.targets
        edges = zip(self.sources[once].tolist(), self.targets[once].tolist(), strict=True)
        self.igraph = igraph.GraphBase(len(self.links), edges, self.directed)

    def degrees(self, mode: str) -> Indices:
        return np.array(self.igraph.degree(mode=mode), np.int64)

    def assortativity(self, ends: str, pooled: bool) -> float:
        """The correlation of one degree of a link's source with one of its target."""
        modes = ends.replace("total", "all").split("_")
        leaving, reaching = (self.igraph.degree(mode=mode) for mode in modes)
        if not self.directed:
            return self.igraph.assortativity(leaving, directed=False)
        if not pooled:
            return self.igraph.assortativity(leaving, reaching)
        first, second = np.take(leaving, self.sources), np.take(reaching, self.targets)
        count, total = len(first), int(first.sum() + second.sum())
        squares = int(first @ first + second @ second)
        return ratio(4 * count * int(first @ second) - total**2, 2 * count * squares - total**2)

    def clustering(self) -> Floats:
        """Each node's share of its possible triangles, or 0; by Fagiolo (2007) if directed."""
        from lesionlab.graphs.kernels import directed_clustering

        if not self.directed:
            return np.array(self.igraph.transitivity_local_undirected(mode="zero"))
        shares = np.empty(len(self.links))
        directed_clustering(self.links, shares)
        return shares

    def closeness(self, mode: str = "out") -> Floats:
        """Each node's mean distance to the nodes that it reaches; NaN if there are none."""
        return 1 / np.array(self.igraph.closeness(mode=mode))

    def paths(self) -> dict[str, float]:
        counts, unreachable = self.igraph.path_length_hist()
        reachable = sum(counts)
        by_length = list(enumerate(counts, 1))
        return {
            "path_length": ratio(sum(length * n for length, n in by_length), reachable),
            "efficiency": ratio(
                sum(n / length for length, n in by_length), reachable + unreachable
            ),
            "reachable_fraction": ratio(reachable, reachable + unreachable),
        }

    def modules(self, starts: int, seed: int) -> tuple[list[int], float]:
        """The best of several fine-tuned Leiden partitions: each node's module, and its Q."""
        import igraph

        from lesionlab.graphs.tuning_kernel import fine_tune

        if not self.sources.size:
            return list(range(len(self.links))), np.nan
        outgoing, incoming = (self.igraph.degree(mode=mode) for mode in ("out", "in"))
        # Unless told, igraph takes the out-degree for both ends of a directed link.
        leiden = partial(
            self.igraph.community_leiden,
            node_weights=outgoing,
            node_in_weights=incoming if self.directed else None,
            normalize_resolution=True,
            # A sparse graph has many modules, and gains from moving groups of nodes again.
            n_iterations=1 if self.igraph.ecount() > 3 * len(self.links) else 2,
        )
        with _GENERATOR_LOCK:
            igraph.set_random_number_generator(random.Random(seed))
            try:
                partitions = np.array([leiden()[0] for _ in range(starts)])
            finally:
                igraph.set_random_number_generator(random)
        degrees = np.array(outgoing), np.array(incoming)
        for partition in partitions:
            fine_tune(self.links, *degrees, partition)
        scored = ((each, self.igraph.modularity(each)) for each in partitions.tolist())
        return max(scored, key=itemgetter(1))


def ratio(numerator: Any, denominator: Any) -> float:
    return numerator / denominator if denominator else np.nan


def mean_of_known(values: Floats) -> float:
    known = values[values == values]
    return ratio(known.sum(), len(known))
