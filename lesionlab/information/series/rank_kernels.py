"""Kernels for `ranks`. Series are arrays over [neuron, step]."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.draws import random_bits, random_unit
from lesionlab.core.jit import kernel


@kernel
def double_ranks(series: Floats, order: Indices, ranks: Indices) -> None:
    """Give each value the sum of the first and the last rank that it takes."""
    n_neurons, n_steps = series.shape
    for neuron in range(n_neurons):
        values, steps, first = series[neuron], order[neuron], 0
        for stop in range(1, n_steps + 1):
            if stop == n_steps or values[steps[stop]] > values[steps[first]]:
                for place in range(first, stop):
                    ranks[neuron, steps[place]] = first + stop - 1
                first = stop


@kernel
def draw_lots(ranks: Indices, seed: int, lots: Floats) -> None:
    """Uniform numbers, from a stream that each neuron's own ranks pick."""
    n_neurons, n_steps = ranks.shape
    keys = np.empty(n_neurons, np.uint64)
    for neuron in range(n_neurons):
        key = np.uint64(seed)
        for step in range(n_steps):
            key = random_bits(key, ranks[neuron, step])
        keys[neuron], n_twins = key, 0
        # Twins need lots of their own, as shared noise would pass for information.
        for earlier in range(neuron):
            n_twins += keys[earlier] == key
        key = random_bits(key, n_twins)
        for step in range(n_steps):
            lots[neuron, step] = random_unit(key, step)
