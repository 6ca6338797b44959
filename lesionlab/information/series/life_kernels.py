"""Kernels that find an agent's recording within its padding, bin it and shuffle its steps."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Indices, Mask
from lesionlab.core.draws import random_below, random_bits
from lesionlab.core.jit import kernel


@kernel
def survey(values: NDArray[np.floating], follows: Mask) -> tuple[bool, Indices, Indices, Indices]:
    """Whether no value is infinite; and the ``steps``, ``neurons`` and ``age`` of a `Life`."""
    n_rows, n_columns = values.shape
    steps, age = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    neurons, seen = np.empty(n_columns, np.int64), np.empty(n_columns, np.int32)
    seen.fill(0)
    infinite = False
    for row in range(n_rows):
        count = np.int32(0)
        for column in range(n_columns):
            value = values[row, column]
            known = np.int32(value == value)
            count = np.int32(count + known)
            seen[column] += known
            infinite |= abs(value) == np.inf
        age[row] = count
    n_steps = n_neurons = 0
    for column in range(n_columns):
        neurons[n_neurons] = column
        n_neurons += seen[column] > 0
    run = -1
    for first in range(0, n_rows, len(follows)):
        for time in range(len(follows)):
            filled = age[first + time]
            run = -1 if filled < n_neurons else run + 1 if follows[time] else 0
            steps[n_steps], age[n_steps] = first + time, run
            n_steps += filled > 0
    return not infinite, steps[:n_steps], neurons[:n_neurons], age[:n_steps]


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


@kernel
def draw_steps(size: int, count: int, seed: int) -> Indices:
    """Zero, and then up to ``count`` other numbers below ``size``, drawn by lot."""
    order = np.empty(size, np.int64)
    for at in range(size):
        order[at] = at
    count = min(count, size - 1)
    for at in range(1, count + 1):
        other = at + random_below(seed, at, size - at)
        order[at], order[other] = order[other], order[at]
    return order[: count + 1]


@kernel
def hash_trials(
    values: NDArray[np.floating],
    trial: Indices,
    time: Indices,
    hashes: NDArray[np.uint64],
    keys: NDArray[np.uint64],
) -> None:
    """Add up ``keys[trial]``. Sums have no order, so each neuron is known by its own content."""
    for row in range(len(values)):
        of_trial, step = hashes[trial[row]], time[row]
        for neuron in range(values.shape[1]):
            value = np.float64(values[row, neuron]) + 0.0  # Negative zero is zero.
            if value == value:
                of_trial[neuron] += random_bits(np.float64(value).view(np.uint64), step)
    for neuron in range(values.shape[1]):
        of_neuron = np.uint64(0)
        for each in range(len(keys)):
            of_neuron += hashes[each, neuron]
        for each in range(len(keys)):
            keys[each] += random_bits(hashes[each, neuron] ^ of_neuron, 0)
