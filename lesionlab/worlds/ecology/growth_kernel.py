"""Grow the synapses of a brain from its plan."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.brains.lives import PAPER_INPUTS
from lesionlab.core.draws import random_unit
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.genome import DENSITY, DISTORTION, EE, EI, IE, II, LEARNING_RATE, Plan
from lesionlab.worlds.ecology.records import N_OUTPUTS, Brain

_N_INPUT_GROUPS = len(PAPER_INPUTS)
_PATHWAY_TYPES = np.array([[EE, EI], [IE, II]])
_MAX_INITIAL_WEIGHT = 2.0
_BARELY_NEGATIVE = -1e-10


@kernel
def grow(plan: Plan, max_rate: float, key: int, brain: Brain) -> int:
    """Fill in the synapses, ``ends`` and biases, and return the number of synapses."""
    n_synapses = neuron = int(np.int64(0))  # A literal would compile the helper twice.
    for group in range(len(plan.counts)):
        for sign in range(2):
            for place in range(plan.counts[group, sign]):
                if group >= _N_INPUT_GROUPS:
                    brain.bias[neuron] = plan.group_bias[group - _N_INPUT_GROUPS]
                    target = (neuron, group, sign, place)
                    n_synapses = _grow_onto(target, plan, max_rate, key, brain, n_synapses)
                else:
                    brain.bias[neuron] = 0.0
                brain.ends[neuron] = n_synapses
                neuron += 1
    return n_synapses


@inline
def _grow_onto(
    target: tuple[int, int, int, int], plan: Plan, max_rate: float, key: int, brain: Brain, at: int
) -> int:
    neuron, target_group, target_sign, place = target
    n_targets = plan.counts[target_group, target_sign]
    taken = np.empty(256, np.uint8)
    group_start = 0
    for group in range(len(plan.counts)):
        for sign in range(2):
            one_signed = sign == 1 and group >= _N_INPUT_GROUPS + N_OUTPUTS
            first = group_start + (plan.counts[group, 0] if one_signed else 0)
            n_sources = plan.counts[group, 1 if one_signed else 0]
            kind, onto = _PATHWAY_TYPES[sign, target_sign], target_group - _N_INPUT_GROUPS
            density = plan.pathways[DENSITY, kind, onto, group] / 255
            distortion = plan.pathways[DISTORTION, kind, onto, group] / 255
            rate = plan.pathways[LEARNING_RATE, kind, onto, group] / 255 * max_rate

            recurrent = first <= neuron < first + n_sources
            total = int(density * n_sources * (n_targets - recurrent) + 0.5)
            count = (place + 1) * total // n_targets - place * total // n_targets
            start = int(place * n_sources / n_targets - count / 2)
            start = max(0, min(start, n_sources - count))
            for source in range(n_sources):
                taken[source] = first + source == neuron
            for source in range(start, start + count):
                if random_unit(key, 3 * at) < distortion:
                    shift = (random_unit(key, 3 * at + 1) - 0.5) * distortion * n_sources
                    source = (source + int(shift + n_sources + 0.5)) % n_sources
                brain.source[at] = first + _take_nearest(taken, source, n_sources)
                weight = _MAX_INITIAL_WEIGHT * random_unit(key, 3 * at + 2)
                brain.weight[at] = min(-weight, _BARELY_NEGATIVE) if sign else weight
                brain.rate[at] = min(-rate, _BARELY_NEGATIVE) if sign else rate
                at += 1
        group_start += plan.counts[group, 0] + plan.counts[group, 1]
    return at


@inline
def _take_nearest(taken: NDArray[np.uint8], wanted: int, n_sources: int) -> int:
    """Try the wanted source, then +1, -1, +2, -2 and so on."""
    offset = 0
    while not 0 <= wanted + offset < n_sources or taken[wanted + offset]:
        offset = -offset if offset > 0 else 1 - offset
    taken[wanted + offset] = 1
    return wanted + offset
