"""Kernels that find an agent's recording within its padding, and bin it."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import kernel


@kernel
def survey(
    values: NDArray[np.floating], filled: NDArray[np.int32], seen: NDArray[np.int32]
) -> bool:
    """Count the values of each step and of each neuron, and say whether all are finite."""
    infinite = False
    for step in range(values.shape[0]):
        count = np.int32(0)
        for neuron in range(values.shape[1]):
            value = values[step, neuron]
            known = np.int32(value == value)
            count = np.int32(count + known)
            seen[neuron] += known
            infinite |= abs(value) == np.inf
        filled[step] = count
    return not infinite


@kernel
def count_back(
    filled: NDArray[np.int32], n_neurons: int, follows: NDArray[np.bool_], age: NDArray[np.int64]
) -> None:
    """How many complete steps lead up to each step without a break; -1 for an incomplete one."""
    run = -1
    for first in range(0, len(filled), len(follows)):
        for time in range(len(follows)):
            run = run + 1 if follows[time] else 0
            if filled[first + time] < n_neurons:
                run = -1
            age[first + time] = run


@kernel
def equal_widths(values: NDArray[np.floating], n_levels: int, levels: NDArray[np.uint8]) -> None:
    """Bin each neuron over its own range. The level written for NaN is arbitrary."""
    n_steps, n_neurons = values.shape
    low, high = np.empty(n_neurons, values.dtype), np.empty(n_neurons, values.dtype)
    low.fill(np.inf)
    high.fill(-np.inf)
    for step in range(n_steps):
        for neuron in range(n_neurons):
            value = values[step, neuron]
            low[neuron] = value if value < low[neuron] else low[neuron]
            high[neuron] = value if value > high[neuron] else high[neuron]
    width = np.empty(n_neurons)
    for neuron in range(n_neurons):
        span = (np.float64(high[neuron]) - low[neuron]) / n_levels
        width[neuron] = span if span > 0 else 1.0
    for step in range(n_steps):
        for neuron in range(n_neurons):
            # A true division, so that values on an edge fall as they do in JIDT.
            place = (np.float64(values[step, neuron]) - low[neuron]) / width[neuron]
            levels[step, neuron] = np.int32(place if place < n_levels - 1 else n_levels - 1)


@kernel
def close_gaps(levels: NDArray[np.uint8], n_levels: int) -> int:
    """Renumber a flat array of levels without those that are unused, and count the rest."""
    ranks = np.empty(n_levels, np.uint8)
    ranks.fill(0)
    n_seen = 0
    for level in levels:
        if not ranks[level]:
            ranks[level] = 1
            n_seen += 1
            if n_seen == n_levels:
                return n_levels
    n_used = highest = 0
    for level in range(n_levels):
        if ranks[level]:
            ranks[level], highest = n_used, level
            n_used += 1
    if highest >= n_used:
        for index in range(len(levels)):
            levels[index] = ranks[levels[index]]
    return n_used
