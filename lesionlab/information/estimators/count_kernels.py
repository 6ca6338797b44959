"""Kernels that count samples one by one, for many states or for each neuron on its own."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.jit import inline, kernel


@kernel
def entropies(levels: NDArray[np.uint8], n_levels: int, corrected: bool, bits: Floats) -> None:
    """The entropy of each column, with the term of Miller and Madow if ``corrected``."""
    n_samples, n_columns = levels.shape
    counts = np.empty((n_columns, n_levels), np.int64)
    counts.fill(0)
    for sample in range(n_samples):
        for column in range(n_columns):
            counts[column, levels[sample, column]] += 1
    missed = 1 / (2 * np.log(2)) if corrected else 0.0
    for column in range(n_columns):
        total = -missed
        for level in range(n_levels):
            count = counts[column, level]
            if count:
                total += count * np.log2(n_samples / count) + missed
        bits[column] = total / n_samples


@inline
def _sum_of_counts(keys: NDArray[np.uint32], counts: NDArray[np.uint32], table: Indices) -> int:
    """The sum of ``table`` at the count of each key. ``counts`` is zero before and after."""
    for at in range(len(keys)):
        counts[keys[at]] += 1
    total, is_dense = 0, len(counts) < len(keys)
    for at in range(min(len(counts), len(keys))):
        key = np.uint32(at) if is_dense else keys[at]
        total += table[counts[key]]
        counts[key] = 0
    return total


@kernel
def count_paired(
    levels: NDArray[np.uint32],
    states: NDArray[np.uint32],
    n_states: int,
    shifts: Indices,
    table: Indices,
    counts: NDArray[np.uint32],
    totals: Indices,
) -> None:
    """Fill ``totals[shift, neuron]`` with n I(level; state), from arrays over [neuron, sample]."""
    n_neurons, n_samples = levels.shape
    keys = np.empty(n_samples, np.uint32)
    for neuron in range(n_neurons):
        level, state = levels[neuron], states[neuron]
        margins = _sum_of_counts(level, counts, table) + _sum_of_counts(state, counts, table)
        for index in range(len(shifts)):
            shift = shifts[index]
            for at in range(shift):
                keys[at] = level[np.uint64(at + n_samples - shift)] * n_states + state[at]
            for at in range(n_samples - shift):
                keys[np.uint64(at + shift)] = level[at] * n_states + state[np.uint64(at + shift)]
            joint = _sum_of_counts(keys, counts, table)
            totals[index, neuron] = table[n_samples] + joint - margins


@kernel
def count_sorted(
    sources: NDArray[np.uint8],
    states: Indices,
    order: Indices,
    n_levels: int,
    shifts: Indices,
    table: Indices,
    totals: Indices,
) -> None:
    """Add n I to ``totals[shift, target, source]``.

    Each target's samples are visited in ``order`` of state, so that only occupied states cost.
    """
    n_samples, n_sources = sources.shape
    joint = np.empty((n_sources, n_levels), np.uint32)
    pooled = np.empty((n_sources, n_levels), np.uint32)
    gain = np.empty(n_samples, np.int64)
    for count in range(n_samples):
        gain[count] = table[count + 1] - table[count]
    for target in range(len(states)):
        stop = 0
        while stop < n_samples:
            start = stop
            lowest = states[target, order[target, start]]
            beyond = (lowest // n_levels + 1) * n_levels
            while stop < n_samples and states[target, order[target, stop]] < beyond:
                stop += 1
            if states[target, order[target, stop - 1]] == lowest:
                continue
            for index, shift in enumerate(shifts):
                pooled.fill(0)
                state, entered = -1, start
                for place in range(start, stop):
                    sample = order[target, place]
                    if states[target, sample] != state:
                        state, entered = states[target, sample], place
                        joint.fill(0)
                    margins = gain[place - start] - gain[place - entered]
                    rolled = np.uint64(sample - shift + (n_samples if sample < shift else 0))
                    for source in range(n_sources):
                        level = sources[rolled, source]
                        in_state, in_context = joint[source, level], pooled[source, level]
                        totals[index, target, source] += margins + gain[in_state] - gain[in_context]
                        joint[source, level], pooled[source, level] = in_state + 1, in_context + 1
