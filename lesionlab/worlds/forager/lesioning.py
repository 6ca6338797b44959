"""The forager as a lesion model.

A lesioned synapse carries a stand-in for its source's activity. All configurations meet the same
worlds, starts, smells and stand-ins, so their differences are far less noisy than they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.lesions.experiments.elements import Parts, listed
from lesionlab.lesions.experiments.scores import Scores
from lesionlab.worlds.forager import encoding as code
from lesionlab.worlds.forager.agents import join, neuron_groups, settings_of, source_names
from lesionlab.worlds.forager.settings import MAX_WORLDS, ForagerSettings
from lesionlab.worlds.forager.simulation import (
    Worlds,
    batches,
    draw_worlds,
    live_apart,
    many_worlds,
    recorded,
)
from lesionlab.worlds.options import check_tasks, count_repeats, task_scores

Method = Literal["stochastic", "silence", "clamp"]
# Where the lives of each task start.
TASKS = {"fitness": "anywhere", "exploration": "outside", "grazing": "inside"}

_RATE_WORLDS = 2000
# Partial lesions come in steps that keep sums of whole weights exact, so ties stay ties.
_GRADES = 1024

Rates = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class ForagerModel:
    """See `lesion_foragers`."""

    method: Method = "stochastic"
    tasks: str | Sequence[str] = "fitness"
    worlds: int | None = None
    thread_safe = True

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_tasks(self.tasks, TASKS)
        if self.worlds is not None:
            check_count("worlds", self.worlds, maximum=MAX_WORLDS)

    def elements(self, agent: xr.Dataset) -> Parts:
        return brain_parts(settings_of(agent)[0].neurons)

    def scorer(self, agent: xr.Dataset, seed: int) -> Callable[[Array], Scores]:
        (settings,) = settings_of(agent)
        if "exploration" in self.tasks and settings.zone_size == settings.world_size:
            raise InputError("There is nothing to explore: the food zone fills the world.")
        # Runs with brains of several sizes, when opened together, put the labels in another order.
        at = agent.indexes["neuron"].get_indexer(pd.Index(source_names(settings.neurons)))
        neurons, weight = at[: settings.neurons], agent["weight"].transpose("source", "target")
        weights = join(weight.values[np.ix_(at, neurons)], agent["bias"].values[neurons])
        rates = intact_rates(weights, settings, seed) if self.method == "stochastic" else None
        return partial(self._scores, weights, rates, settings, seed)

    def _scores(
        self, weights: Array, rates: Rates | None, settings: ForagerSettings, seed: int, kept: Array
    ) -> Scores:
        brains = np.repeat(weights[None], len(kept), axis=0)
        brains[:, :-1] *= np.round(kept[..., : settings.neurons] * _GRADES) / _GRADES
        if self.method == "stochastic":
            brains = np.concatenate([brains, weights - brains], axis=1)
        elif self.method == "clamp":
            brains[:, -1] += (weights - brains).sum(axis=1)
        sensors = bool((kept[:, settings.neurons :] < 1).any())
        count, tasks = self.worlds or settings.lesion_worlds, listed(self.tasks)
        repeats = count_repeats(count)
        scores = np.zeros((len(brains), len(tasks), repeats))
        for column, task in enumerate(tasks):
            stream, totals = derive_seed(seed, task), np.zeros((len(brains), 2, repeats))
            for first, size in batches(settings, count):
                worlds = _worlds(settings, stream, first, size, TASKS[task], rates, sensors)
                totals += np.roll(live_apart(brains, worlds, repeats), first, axis=-1)
            net, since = totals[:, 0] / settings.food, totals[:, 1] / settings.steps
            scores[:, column] = since if task == "exploration" else net
        return task_scores(scores / np.bincount(np.arange(count) % repeats), self.tasks)


def brain_parts(neurons: int) -> Parts:
    """Every source reaches every neuron, even where the weight is 0."""
    names, group = source_names(neurons), np.array(neuron_groups(neurons))
    wiring = np.tile(np.arange(len(names)) < neurons, (len(names), 1))
    groups = {name: np.flatnonzero(group == name).tolist() for name in group.tolist()}
    return Parts(names, wiring, groups, range(neurons, len(names)), {"neurons": names[:neurons]})


def intact_rates(weights: Array, settings: ForagerSettings, seed: int) -> Rates:
    """How often each source of the intact brain is +1, and -1."""
    counts = np.zeros((2, len(weights) - 1))
    for worlds in many_worlds(settings, derive_seed(seed, "rates"), _RATE_WORLDS):
        values = recorded(weights, worlds)
        counts += [(values == sign).sum(0, np.uint16).sum(0) for sign in (1, -1)]
    counts[:, : settings.neurons] /= max(1, settings.steps - 1)  # They all begin silent.
    counts[:, settings.neurons :] /= settings.steps
    return tuple(counts[0] / _RATE_WORLDS), tuple(counts[1] / _RATE_WORLDS)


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
