"""Lesions of a running brain.

A lesioned synapse reads from a *blend*: a further neuron, after the brain's own. It holds the kept
share of the source's activation, and for the rest the source's stand-in.
"""

from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Singles
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.records import Brain


class Lesion(NamedTuple):
    """Each blend's neuron and kept share, and the share of each neuron that the body gets."""

    sources: Indices
    shares: Floats
    own_shares: Floats


@kernel
def lesioned(brain: Brain, kept: Floats) -> tuple[Brain, Lesion]:
    """A fresh copy of the brain, under a mask over (source, target)."""
    n_neurons, source = len(brain.ends), brain.source.copy()
    sources, shares = np.empty(len(source), np.intp), np.empty(len(source))
    latest, own_shares = np.full(n_neurons, -1), np.zeros(n_neurons)
    for neuron in range(n_neurons):
        for target in range(n_neurons):
            own_shares[neuron] = max(own_shares[neuron], kept[neuron, target])
    count, target = 0, 0
    for synapse in range(len(source)):
        while brain.ends[target] <= synapse:
            target += 1
        sender = source[synapse]
        share = kept[sender, target]
        if share < 1:
            if latest[sender] < 0 or shares[latest[sender]] != share:
                sources[count], shares[count], latest[sender] = sender, share, count
                count += 1
            source[synapse] = n_neurons + latest[sender]
    activation = np.full(n_neurons + count, 0.5)
    fresh = Brain(source, brain.weight.copy(), brain.rate, brain.ends, brain.bias, activation)
    return fresh, Lesion(sources[:count], shares[:count], own_shares)


@inline
def blend(lesion: Lesion, stand_ins: Singles, step: int, activation: Floats) -> None:
    """Set what the lesioned synapses carry in this step."""
    for at in range(len(lesion.sources)):
        neuron, share = np.uint64(lesion.sources[at]), lesion.shares[at]
        mixed = share * activation[neuron] + (1 - share) * stand_ins[step, neuron]
        activation[np.uint64(stand_ins.shape[1] + at)] = mixed


@inline
def sent(lesion: Lesion, stand_ins: Singles, step: int, activation: Floats, neuron: int) -> float:
    """What the body gets from a neuron."""
    share = lesion.own_shares[neuron]
    return share * activation[neuron] + (1 - share) * stand_ins[step, neuron]
