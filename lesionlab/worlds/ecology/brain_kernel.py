"""One step of a Polyworld brain. The ecology, the arena and the replay all use it."""

import math

import numpy as np

from lesionlab.core.aliases import Singles
from lesionlab.core.jit import inline, kernel
from lesionlab.core.vectors import WIDTH, store
from lesionlab.worlds.ecology.records import Brain, Rule

_HALF = np.float32(0.5)


@kernel
def make_scratch(n_synapses: int, n_neurons: int) -> Singles:
    """The room that `think` needs for a brain of at most this size."""
    return np.empty(n_neurons + 2 * n_synapses + WIDTH, np.float32)


@kernel
def think(brain: Brain, n_inputs: int, rule: Rule, scratch: Singles) -> None:
    """Update every neuron but the inputs at once, and then every synapse by Hebb's rule."""
    source, weight, rate, ends, bias, activation = brain
    # Unsigned offsets spare each read the test for a negative index, so that loops vectorise.
    n_synapses, start = np.uint64(ends[-1]), np.uint64(0)
    # The scratch holds each neuron's response, each synapse's signal, and its target's response.
    signals = np.uint64(len(ends))
    responses = signals + n_synapses
    for neuron in range(np.uint64(n_inputs), signals):
        stop, drive = np.uint64(ends[neuron]), bias[neuron]
        for synapse in range(start, stop):
            scratch[signals + synapse] = signal = activation[source[synapse]]
            drive += weight[synapse] * signal
        scratch[neuron] = 1 / (1 + math.exp(-rule.slope * drive))
        start = stop
    start = np.uint64(0)
    for neuron in range(np.uint64(n_inputs), signals):
        activation[neuron] = response = scratch[neuron]
        # The next neuron writes over what a whole vector spills.
        for synapse in range(start, np.uint64(ends[neuron]), np.uint64(WIDTH)):
            store(scratch, responses + synapse, response)
        start = np.uint64(ends[neuron])
    if rule.learning:
        limit, decay = np.float32(rule.max_weight), np.float32(1 - rule.decay)
        for synapse in range(n_synapses):
            hebb = (scratch[signals + synapse] - _HALF) * (scratch[responses + synapse] - _HALF)
            changed = weight[synapse] + rate[synapse] * hebb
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
