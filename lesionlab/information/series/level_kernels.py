"""Kernels that bin each neuron's values."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import inline, kernel

Values = NDArray[np.floating]


@inline
def _count_below(rising: Values, row: int, bound: float, or_equal: bool) -> int:
    """By bisection in one row, whose NaN come last."""
    low, high = 0, rising.shape[1]
    while low < high:
        middle = (low + high) >> 1
        if rising[row, middle] < bound or (or_equal and rising[row, middle] == bound):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def quantile_edges(rising: Values, edges: Values) -> None:
    """Fill ``edges[level - 1, neuron]`` with the least value of each level, or else infinity.

    ``rising[neuron]`` holds its sorted values. If they are few, each has a level. Otherwise equal
    values go by their middle rank, which keeps them together but parts a rare value from them.
    """
    n_levels = len(edges) + 1
    for neuron in range(len(rising)):
        n_known = _count_below(rising, neuron, np.inf, True)
        stop = _count_below(rising, neuron, rising[neuron, 0], True)
        for level in range(1, n_levels):
            edges[level - 1, neuron] = rising[neuron, stop] if stop < n_known else np.inf
            stop = _count_below(rising, neuron, edges[level - 1, neuron], True)
        if stop == n_known:
            continue
        for level in range(1, n_levels):
            value = rising[neuron, (2 * n_known * level + n_levels - 1) // (2 * n_levels)]
            first = _count_below(rising, neuron, value, False)
            stop = _count_below(rising, neuron, value, True)
            if (first + stop) * n_levels >= 2 * n_known * level:
                edges[level - 1, neuron] = value
            else:
                edges[level - 1, neuron] = rising[neuron, stop] if stop < n_known else np.inf


@kernel
def count_edges(values: Values, edges: Values, levels: NDArray[np.uint8]) -> None:
    """Count the edges that each value reaches. ``edges[level - 1]`` repeats along the values."""
    period = edges.shape[1]
    for first in range(0, len(values), period):
        size = min(period, len(values) - first)
        for at in range(size):
            levels[np.uint64(first + at)] = 0
        for level in range(len(edges)):
            for at in range(size):
                levels[np.uint64(first + at)] += values[np.uint64(first + at)] >= edges[level, at]
