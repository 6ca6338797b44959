"""Rewire a graph, which in igraph is the bottleneck of null graphs."""

import numpy as np

from lesionlab.core.aliases import Array, Mask
from lesionlab.core.draws import random_below
from lesionlab.core.jit import inline, kernel

_SWAPS_PER_LINK = 10


@kernel
def rewire(links: Mask, allowed: Mask, directed: bool, seed: int, null: Mask) -> None:
    """Fill ``null`` by exchanging the targets of random pairs of links, where both are then new.

    Refused attempts count too, which makes all graphs that can be reached equally likely.
    """
    size, n_links, n_allowed = len(links), 0, 0
    for source in range(size):
        for target in range(size):
            n_links += links[source, target]
            n_allowed += allowed[source, target]
    # Few swaps succeed in a dense graph. Its absent links have fixed degrees too, and move freely.
    dense = 2 * n_links > n_allowed
    free, edges = np.empty((size, size), np.uint8), np.empty((n_links + 1, 2), np.uint32)
    n_edges = 0
    for source in range(size):
        for target in range(size):
            moves = allowed[source, target] & (links[source, target] != dense)
            free[source, target] = allowed[source, target] & (not moves)
            edges[n_edges, 0], edges[n_edges, 1] = source, target
            n_edges += moves & (directed | (source < target))
    for attempt in range(_SWAPS_PER_LINK * n_edges):
        first = np.uint64(random_below(seed, 2 * attempt, n_edges))
        draw = random_below(seed, 2 * attempt + 1, 2 * n_edges)
        second, end = np.uint64(draw >> 1), np.uint64((draw | directed) & 1)
        source_1, target_1 = edges[first, 0], edges[first, 1]
        source_2, target_2 = edges[second, np.uint64(1) - end], edges[second, end]
        # A swap of 0 changes nothing, and costs less than a branch that cannot be predicted.
        swap = free[source_1, target_2] & free[source_2, target_1]
        _move(free, directed, source_1, target_1, target_2, swap)
        _move(free, directed, source_2, target_2, target_1, swap)
        difference = (target_1 ^ target_2) * swap
        edges[first, 1] ^= difference
        edges[second, end] ^= difference
    for source in range(size):
        for target in range(size):
            null[source, target] = allowed[source, target] & (free[source, target] == dense)


@inline
def _move(free: Array, directed: bool, source: int, old: int, new: int, swap: int) -> None:
    free[source, old] ^= swap
    free[source, new] ^= swap
    if not directed:
        free[old, source] ^= swap
        free[new, source] ^= swap
