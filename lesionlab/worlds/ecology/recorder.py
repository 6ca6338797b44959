"""Follow agents from conception to death, and hand over their lives."""

from dataclasses import dataclass, field

import numpy as np

from lesionlab.brains.lives import Life, neuron_roles, summed_by_pair
from lesionlab.core.aliases import Array, Singles
from lesionlab.worlds.ecology.records import N_OUTPUTS, Brain

# The kernels write this many steps of every agent before Python collects them.
TAPE_STEPS = 128


@dataclass
class _Following:
    life: Life
    collected_to: int
    pieces: list[Singles] = field(default_factory=list)
    weights: list[Array] = field(default_factory=list)


class Recorder:
    """``ended`` holds the lives that are over, in order of death, until someone takes them."""

    def __init__(self, n_slots: int, max_neurons: int) -> None:
        self.tape = np.empty((n_slots, TAPE_STEPS * max_neurons), np.float32)
        self.ended: list[Life] = []
        self._following: dict[int, _Following] = {}

    def begin(self, slot: int, life: Life, n_inputs: int, brain: Brain, incept: Array) -> None:
        """Follow a newborn, whose weights were ``incept`` before gestation."""
        n_neurons = len(brain.ends)
        life.role = neuron_roles(n_neurons, n_inputs, N_OUTPUTS)
        life.bias = brain.bias.copy()
        life.synapse_source = brain.source.copy()
        life.synapse_target = brain.ends.searchsorted(np.arange(len(incept)), side="right")
        life.synapse_weight, life.synapse_rate = brain.weight.copy(), brain.rate.copy()
        following = _Following(life, int(life.birth), weights=[incept, life.synapse_weight])
        self._following[slot] = following

    def after_step(self, step: int) -> None:
        if step % TAPE_STEPS == 0:
            for slot in self._following:
                self._collect(slot, step)

    def end(self, slot: int, step: int, cause: str, fitness: float, brain: Brain) -> None:
        self._collect(slot, step)
        following = self._following.pop(slot)
        life, n_neurons = following.life, len(brain.ends)
        life.death, life.death_cause, life.fitness = step, cause, fitness
        life.activation = np.concatenate(following.pieces).reshape(-1, n_neurons)
        pairs = life.synapse_source, life.synapse_target
        life.wiring = summed_by_pair(*pairs, None, n_neurons) > 0
        stages = [
            summed_by_pair(*pairs, each, n_neurons) for each in (*following.weights, brain.weight)
        ]
        life.weight = np.array(stages, np.float32)
        if cause == "survived":
            life.weight[-1] = life.fitness = np.nan
        self.ended.append(life)

    def _collect(self, slot: int, step: int) -> None:
        following = self._following[slot]
        n_neurons = len(following.life.role)
        start = following.collected_to % TAPE_STEPS * n_neurons
        stop = start + (step - following.collected_to) * n_neurons
        following.pieces.append(self.tape[slot, start:stop].copy())
        following.collected_to = step
