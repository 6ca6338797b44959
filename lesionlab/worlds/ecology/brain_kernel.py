"""One step of a Polyworld brain. The ecology, the arena and the replay all use it."""

import math

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.records import Brain, Rule

_HALF = np.float32(0.5)


@kernel
def think(brain: Brain, n_inputs: int, rule: Rule, scratch: NDArray[np.float32]) -> None:
    """Update every neuron but the inputs at once, and then every synapse by Hebb's rule.

    ``scratch`` has room for a number for each synapse and each neuron.
    """
    source, weight, rate, ends, bias, activation = brain
    # Unsigned offsets spare each read the test for a negative index, so that loops vectorise.
    n_synapses = start = np.uint64(0)
    if len(ends):
        n_synapses = np.uint64(ends[-1])
    for neuron in range(n_inputs, len(ends)):
        stop = np.uint64(ends[neuron])
        drive = bias[neuron]
        for synapse in range(start, stop):
            signal = activation[source[synapse]]
            scratch[synapse] = signal
            drive += weight[synapse] * signal
        scratch[n_synapses + np.uint64(neuron)] = 1 / (1 + math.exp(-rule.slope * drive))
        start = stop
    start = np.uint64(0)
    for neuron in range(n_inputs, len(ends)):
        stop = np.uint64(ends[neuron])
        activation[neuron] = response = scratch[n_synapses + np.uint64(neuron)]
        for synapse in range(start, stop):
            scratch[synapse] = (scratch[synapse] - _HALF) * (response - _HALF)
        start = stop
    if rule.learning:
        limit, decay = np.float32(rule.max_weight), np.float32(1 - rule.decay)
        for synapse in range(n_synapses):
            changed = weight[synapse] + rate[synapse] * scratch[synapse]
            weight[synapse] = _bounded(changed, rate[synapse], limit, decay)


@inline
def _bounded(
    weight: np.float32, rate: np.float32, limit: np.float32, decay: np.float32
) -> np.float32:
    """Strong weights decay, and no weight changes its sign, which is that of its rate."""
    excess = max(abs(weight) - _HALF * limit, np.float32(0))
    weight *= np.float32(1) - excess * (decay / (_HALF * limit))
    lowest = np.float32(0) if rate >= 0 else -limit
    highest = limit if rate >= 0 else np.float32(-1e-10)
    return min(max(weight, lowest), highest)
