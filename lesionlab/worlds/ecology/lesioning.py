"""The arena and the replay as a lesion model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Mask, Singles
from lesionlab.core.errors import UndefinedError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.lesions.experiments.elements import ARROW, Parts, listed
from lesionlab.lesions.experiments.scores import Scores
from lesionlab.worlds.ecology.arena import Arena
from lesionlab.worlds.ecology.replay import Replay
from lesionlab.worlds.ecology.subject import Species, Subject, species_of
from lesionlab.worlds.options import check_tasks, task_scores

Trial = Literal["arena", "replay"]
Method = Literal["stochastic", "mean", "silence"]

_MAX_ARENA_STEPS = 1_000_000
_MAX_SOURCES = 2**16  # A brain numbers its neurons and their blends in 16 bits.


@dataclass(frozen=True)
class EcologyModel:
    """See `lesion_brains`."""

    experiment: Trial = "arena"
    method: Method = "stochastic"
    tasks: str | Sequence[str] | None = None
    worlds: int = 48
    steps: int = 200
    slope: float | None = None
    thread_safe = True

    def __post_init__(self) -> None:
        check_choice("experiment", self.experiment, get_args(Trial))
        check_choice("method", self.method, get_args(Method))
        check_count("steps", self.steps, maximum=_MAX_ARENA_STEPS)
        check_count("worlds", self.worlds, maximum=_MAX_ARENA_STEPS // self.steps)

    def scored(self, species: Species) -> str | Sequence[str]:
        known = (Arena if self.experiment == "arena" else Replay).tasks(species)
        check_tasks(tasks := known if self.tasks is None else self.tasks, known)
        return tasks

    def elements(self, agent: xr.Dataset) -> Parts:
        subject = self._subject(agent)
        return brain_parts(subject.species, subject.groups, subject.wiring)

    def scorer(self, agent: xr.Dataset, seed: int) -> "_Scorer":
        subject = self._subject(agent)
        test: Arena | Replay
        if self.experiment == "arena":
            test = Arena(subject, self.worlds, self.steps, seed)
        else:
            test = Replay(subject, agent["activation"].transpose("time", "neuron").values)
        return _Scorer(
            subject, test, self._stand_ins(test.intact, seed), self.scored(subject.species)
        )

    def _subject(self, agent: xr.Dataset) -> Subject:
        arrays = {str(name): variable.values for name, variable in agent.variables.items()}
        return Subject(species_of(agent, self.slope)[0], arrays)

    def _stand_ins(self, intact: Singles, seed: int) -> Singles:
        """What each neuron's lesioned synapses carry at each step."""
        if self.method == "stochastic":
            rng = np.random.default_rng(derive_seed(seed, "stand-ins"))
            return np.ascontiguousarray(rng.permuted(intact, axis=0))
        level = intact.mean(axis=0, dtype=float) if self.method == "mean" else 0
        return np.full(intact.shape, level, np.float32)


@dataclass(frozen=True)
class _Scorer:
    subject: Subject
    test: Arena | Replay
    stand_ins: Singles
    tasks: str | Sequence[str]

    @property
    def facts(self) -> dict[str, float]:
        return {"replay_error": self.test.error} if isinstance(self.test, Replay) else {}

    def __call__(self, kept: Array) -> Scores:
        if self.subject.wiring.sum() + kept.shape[1] > _MAX_SOURCES and (kept % 1).any():
            raise UndefinedError("it has too many synapses for partial lesions")
        scores = [self.test.scores(mask, self.stand_ins) for mask in kept]
        rows = [self.test.tasks(self.subject.species).index(task) for task in listed(self.tasks)]
        return task_scores(np.array(scores)[:, rows], self.tasks)


def brain_parts(species: Species, group: Array, wiring: Mask) -> Parts:
    """All the species' groups and pathways have names, whether or not this brain has them."""
    groups = {name: np.flatnonzero(group == name).tolist() for name in species.groups}
    inputs = [at for name in species.inputs for at in groups[name]]
    pathways = map(ARROW.join, product(species.groups, species.groups[len(species.inputs) :]))
    kinds = {"pathways": list(pathways)}
    return Parts(range(len(group)), wiring, groups, inputs, kinds, own_labels=True)
