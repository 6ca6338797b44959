"""Closed-loop lesions: every brain in the same body, in the same few worlds."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from lesionlab.brains.lives import COLOURS, PAPER_INPUTS, PAPER_OUTPUTS
from lesionlab.core.aliases import Array, Singles
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.core.streams import derive_seed
from lesionlab.worlds.ecology.genome import Genetics
from lesionlab.worlds.ecology.records import THING, Habitat, empty_habitat
from lesionlab.worlds.ecology.settings import EcologySettings, Patch
from lesionlab.worlds.ecology.subject import Species, Subject
from lesionlab.worlds.options import count_repeats

# Food is as dense as in the ecology's larger patch.
_SETTINGS = EcologySettings(world_size=50, walls=(), patches=(Patch(),), food_pieces=45)
_N_PARTNERS = 10
_PARTNER_COLOUR, _PARTNER_NOSE = 0x0080FF, 0x808080
# That of a population of 240.
_CROWDING = 0.004


class Arena:
    """``intact`` is the whole brain's activity in all its trials, end to end."""

    def __init__(self, subject: Subject, n_trials: int, n_steps: int, seed: int) -> None:
        senses = [name for name, _ in itertools.groupby(subject.groups[: subject.n_inputs])]
        if tuple(senses) != PAPER_INPUTS:
            raise UndefinedError("its files do not say what each of its inputs senses")
        self._subject, self._n_steps = subject, n_steps
        self._trials = [_trial(subject, derive_seed(seed, "arena", n)) for n in range(n_trials)]
        self._repeats = np.bincount(np.arange(n_trials) % count_repeats(n_trials))
        outputs = subject.species.outputs
        # A counter-turn neuron, if there is one, comes last.
        in_order = sorted(outputs, key=[*PAPER_OUTPUTS, "counter-turn"].index)
        self._motors = subject.motors[[outputs.index(name) for name in in_order]]
        self.intact = np.empty((n_trials * n_steps, subject.n_neurons), np.float32)
        self._run(subject.whole, np.zeros_like(self.intact), self.intact)

    @staticmethod
    def tasks(species: Species) -> tuple[str, ...]:
        unusual = {*species.inputs, *species.outputs} - {"counter-turn"}
        unusual ^= {*PAPER_INPUTS, *PAPER_OUTPUTS}
        if unusual:
            raise InputError(
                "The arena has the usual senses and behaviours only, and this run differs in "
                f"{', '.join(sorted(unusual))}. Use experiment='replay'."
            )
        return ("forage", "mate", "roam", "thrift")

    def scores(self, kept: Array, stand_ins: Singles) -> Array:
        """Energy eaten, matings, distance covered and the negative of the cost, each per step.

        They are over (task, repeat), with the trials dealt in turn to the repeats.
        """
        return self._run(kept, stand_ins, self.intact[:0])

    def _run(self, kept: Array, stand_ins: Array, trace: Array) -> Array:
        from lesionlab.worlds.ecology.arena_kernel import run_trial

        brain, rule, repeats = self._subject.brain, self._subject.species.rule, self._repeats
        totals = np.zeros((4, len(repeats)))
        for number, (start, keys) in enumerate(self._trials):
            # Records copy far faster as bytes.
            things = start.things.view(np.uint8).copy().view(THING)
            habitat = Habitat(things, start.laws, start.patches)
            steps = slice(number * self._n_steps, (number + 1) * self._n_steps)
            cost = run_trial(
                habitat, brain, rule, kept, self._motors, keys, stand_ins[steps], trace[steps]
            )
            body = things[-1]
            earned = body["eaten"], body["matings"], body["travelled"], -cost
            totals[:, number % len(repeats)] += earned
        return totals / (repeats * self._n_steps)


def _trial(subject: Subject, seed: int) -> tuple[Habitat, NDArray[np.int64]]:
    """A world before its first step, with the subject last, and the keys of what happens in it."""
    rng = np.random.default_rng(seed)
    habitat = empty_habitat(_SETTINGS, _N_PARTNERS + 1)
    habitat.laws["crowding"] = _CROWDING
    genetics, bodies = Genetics(_SETTINGS), habitat.things[-_N_PARTNERS - 1 :]
    genetics.embody(bodies, genetics.seed_genome())
    bodies["x"], bodies["y"] = rng.uniform(0, _SETTINGS.world_size, (2, len(bodies)))
    bodies["heading"] = heading = rng.uniform(0, math.tau, len(bodies))
    bodies["forward_x"], bodies["forward_y"] = np.cos(heading), np.sin(heading)
    bodies["colour"], bodies["nose"] = _PARTNER_COLOUR, _PARTNER_NOSE
    body = bodies[-1]
    body["energy"], body["focus"], body["n_inputs"] = body["capacity"] / 2, 0.5, subject.n_inputs
    for colour in COLOURS:
        body[f"n_{colour}"] = (subject.groups == colour).sum()
    return habitat, rng.integers(2**63, size=3)
