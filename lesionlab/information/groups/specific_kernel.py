"""What a source tells about each single level of a target."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.jit import kernel
from lesionlab.information.series.levels import Levels


@kernel
def specific_bits(
    source: Levels, target: Levels, n_levels: int, shifts: Indices, bits: Floats
) -> None:
    """Fill ``bits[shift, level, source, target]`` with that level's part of the MI.

    The arrays are over [sample, neuron], and a shift rolls the targets.
    """
    n_samples, n_sources = source.shape
    width = n_levels * n_sources
    logs = np.empty(n_samples + 1)
    for count in range(n_samples + 1):
        logs[count] = np.log2(max(count, 1))
    margins, joint = np.zeros(width, np.uint32), np.empty((n_levels, width), np.uint32)
    for sample in range(n_samples):
        for neuron in range(n_sources):
            margins[source[sample, neuron] * n_sources + neuron] += 1
    for draw in range(len(shifts)):
        for into in range(target.shape[1]):
            joint.fill(0)
            for sample in range(n_samples):
                level = target[sample - shifts[draw], into]  # An index below zero wraps round.
                for neuron in range(n_sources):
                    joint[level, np.uint64(source[sample, neuron] * n_sources + neuron)] += 1
            for level in range(n_levels):
                size = 0
                for cell in range(0, width, n_sources):
                    size += joint[level, cell]
                rarity = logs[n_samples] - logs[size]
                for neuron in range(n_sources):
                    total = 0.0
                    for cell in range(neuron, width, n_sources):
                        count = joint[level, cell]
                        total += count * (logs[count] - logs[margins[cell]] + rarity)
                    bits[draw, level, neuron, into] = total / n_samples
