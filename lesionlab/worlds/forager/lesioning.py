"""One brain's performance under lesions, on plain arrays.

A lesioned synapse carries a stand-in for its source's activity. All configurations meet the same
worlds, starts, smells and stand-ins, so their differences are far less noisy than they are.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.worlds.forager import encoding as code
from lesionlab.worlds.forager.elements import Elements
from lesionlab.worlds.forager.settings import MAX_WORLDS, ForagerSettings
from lesionlab.worlds.forager.simulation import (
    Worlds,
    batches,
    draw_worlds,
    live,
    many_worlds,
    recorded,
)

METHODS = ("stochastic", "silence", "clamp")
# Where the lives of each task start.
TASKS = {"fitness": "anywhere", "exploration": "outside", "grazing": "inside"}

_RATE_WORLDS = 2000
# Partial lesions come in steps that keep sums of whole weights exact, so ties stay ties.
_GRADES = 1024
_WEIGHTS_AT_ONCE = 2**21

Rates = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class Protocol:
    """What is lesioned, how, and what is measured."""

    settings: ForagerSettings
    elements: Elements
    method: str
    tasks: tuple[str, ...]
    worlds: int
    seed: int

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_count("worlds", self.worlds, maximum=MAX_WORLDS)
        check_count("seed", self.seed, minimum=0)
        if "exploration" in self.tasks and self.settings.zone_size == self.settings.world_size:
            raise InputError("There is nothing to explore: the food zone fills the world.")

    def rates(self, weights: Array) -> Rates | None:
        """How often each source of the intact brain is +1, and -1, if the method needs that."""
        if self.method != "stochastic":
            return None
        settings, seed = self.settings, derive_seed(self.seed, "rates")
        counts = np.zeros((2, len(weights) - 1))
        for worlds in many_worlds(settings, seed, _RATE_WORLDS):
            values = recorded(weights, worlds)
            counts += [(values == sign).sum(0, np.uint16).sum(0) for sign in (1, -1)]
        counts[:, : settings.neurons] /= max(1, settings.steps - 1)  # They all begin silent.
        counts[:, settings.neurons :] /= settings.steps
        return tuple(counts[0] / _RATE_WORLDS), tuple(counts[1] / _RATE_WORLDS)

    def performance(self, weights: Array, rates: Rates | None, intact: Array) -> Array:
        """Scores over (configuration, task), for masks over (configuration, element)."""
        size = max(1, _WEIGHTS_AT_ONCE // weights.size)
        scores = np.empty((len(intact), len(self.tasks)))
        for first in range(0, len(intact), size):
            brains = self._lesioned(weights, intact[first : first + size])
            for column, task in enumerate(self.tasks):
                scores[first : first + size, column] = self._score(brains, rates, task)
        return scores

    def _lesioned(self, weights: Array, intact: Array) -> Array:
        kept = np.ones((weights.size, len(intact)), np.float32)
        for synapses, states in zip(self.elements.synapses, intact.T, strict=True):
            kept[synapses] *= states
        brains = np.round(kept.T.reshape(-1, *weights.shape) * _GRADES) / _GRADES * weights
        if self.method == "stochastic":
            brains = np.concatenate([brains, weights - brains], axis=1)
        elif self.method == "clamp":
            brains[:, -1] += (weights - brains).sum(axis=1)
        return np.ascontiguousarray(brains)

    def _score(self, brains: Array, rates: Rates | None, task: str) -> Array:
        settings, seed = self.settings, derive_seed(self.seed, task)
        sensors = bool(self.elements.members[:, settings.neurons :].any())
        totals = np.zeros((len(brains), 2))
        for first, size in batches(settings, self.worlds):
            totals += live(
                brains, _worlds(settings, seed, first, size, TASKS[task], rates, sensors)
            )
        net, since = totals.T
        score = since / settings.steps if task == "exploration" else net / settings.food
        return score / self.worlds


@lru_cache(maxsize=48)  # Adaptive designs ask for one configuration at a time.
def _worlds(
    settings: ForagerSettings,
    seed: int,
    first: int,
    size: int,
    start: str,
    rates: Rates | None,
    sensors: bool,
) -> Worlds:
    """A batch of worlds, with the table rows of the stand-ins that fire at these rates."""
    worlds = draw_worlds(settings, seed, size, first=first, start=start)
    if rates is None:
        return worlds
    up, down = np.array(rates, np.float32)
    rng = np.random.default_rng(derive_seed(seed, "stand-ins", first))
    chance = rng.random((size, settings.steps, len(up)), np.float32)
    firsts, by_up, by_down = code.row_numbering(settings.neurons)
    rows = (chance < up) @ by_up + (1 - chance <= down) @ by_down
    rows[:, 0, : code.count_groups(settings.neurons)] = 0  # Stand-ins begin silent too.
    rows = (rows + firsts + code.count_rows(settings.neurons)).astype(np.uint16)
    return replace(worlds, noise=np.dstack([worlds.noise, rows if sensors else rows[..., :-2]]))
