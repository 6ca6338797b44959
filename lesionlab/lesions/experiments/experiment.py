"""The one engine behind every lesion experiment: a model, its elements and a design."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from threading import RLock
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.lesions.experiments.elements import ElementChoice, Elements, Parts
from lesionlab.lesions.experiments.model import LesionModel
from lesionlab.lesions.experiments.rounds import Design, ordered_masks
from lesionlab.lesions.experiments.scores import Scores, read_scores
from lesionlab.lesions.table import labels_of

_MASK_VALUES_AT_ONCE = 2**20
_MOST_REPEATS = 10_000
_TURN = RLock()


@dataclass(frozen=True)
class Experiment:
    model: LesionModel
    choice: ElementChoice
    design: Design
    repeats: int = 1

    def __post_init__(self) -> None:
        check_count("repeats", self.repeats, maximum=_MOST_REPEATS)
        if isinstance(self.model, type) or not hasattr(self.model, "scorer"):
            raise InputError(
                "A model is an object with the method scorer(agent, seed): see LesionModel. Give "
                "a plain function as evaluate."
            )

    @property
    def arguments(self) -> dict[str, Any]:
        """The options of `lesion` that made it, for a table's provenance."""
        design = self.design
        return {
            "elements": self.choice,
            "design": design.name,
            "budget": design.budget,
            "lesion_rate": design.lesion_rate,
            "strength": design.strength,
            "repeats": self.repeats,
            "seed": design.seed,
        }

    def turn(self) -> AbstractContextManager[Any]:
        """Hold this while an agent is scored, because a model may lesion itself in place."""
        return nullcontext() if getattr(self.model, "thread_safe", False) else _TURN

    def elements(self, agent: xr.Dataset) -> Elements:
        parts: Any = getattr(self.model, "elements", Parts.of_brain)
        parts = parts(agent) if callable(parts) else parts
        if not isinstance(parts, Parts):
            parts = Parts(labels_of("element", parts).tolist())
        return Elements(parts, self.choice)

    def scorer(self, agent: xr.Dataset, elements: Elements) -> "Scorer":
        if not len(elements.present):
            raise UndefinedError("it has none of the elements")
        seed = self.design.seed
        # Some generators of random numbers take no more than 32 bits.
        further = [derive_seed(seed, "repeat", n) % 2**31 for n in range(1, self.repeats)]
        return Scorer(elements, [self.model.scorer(agent, each) for each in (seed, *further)])


@dataclass(frozen=True)
class Scorer:
    """Scores one agent for states over (configuration, present element)."""

    elements: Elements
    repeats: Sequence[Callable[[Array], Any]]

    def batches(self, intact: Array, most: int = _MASK_VALUES_AT_ONCE) -> list[Array]:
        size = max(1, min(most, _MASK_VALUES_AT_ONCE // math.prod(self.elements.shape)))
        return [intact[start : start + size] for start in range(0, len(intact), size)]

    def __call__(self, intact: Array) -> Scores:
        first, *others = (
            read_scores(score(self.elements.masks(intact)), len(intact)) for score in self.repeats
        )
        if not others:
            return first
        values = [scores.over(first.axes) for scores in (first, *others)]
        return Scores(np.concatenate(values, axis=-1), first.axes)


@dataclass(frozen=True)
class Evaluator:
    """One agent's scorer as a function of one mask, and as a model for `run_lesions`."""

    score: Scorer
    __name__: str
    thread_safe = True

    @property
    def elements(self) -> list[Any]:
        return self.score.elements.names

    def scorer(self, agent: xr.Dataset, seed: int) -> Callable[[Array], Scores]:
        return self.score

    def __call__(self, intact: Any) -> Any:
        masks = ordered_masks(intact, np.array(self.elements, object))
        if len(masks) != 1:
            raise InputError("Give one mask at a time, or pass many as a design to run_lesions.")
        scores = self.score(masks)
        means = scores.variables()["performance"][0].tolist()
        return dict(zip(scores.axes["task"], means, strict=True)) if scores.axes else means
