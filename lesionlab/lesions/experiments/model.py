"""The protocol of a model that can be lesioned, and plain functions as such models."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.identity import name_of
from lesionlab.lesions.experiments.elements import Parts


class LesionModel(Protocol):
    """Names an agent's elements, and scores a batch of masks. `lesion` and `run_lesions` take one.

    A process scores one agent at a time, so a model may lesion a shared object in place. Give the
    model the attribute ``thread_safe = True`` to let threads share it.

    Examples
    --------
    >>> import lesionlab as ll
    >>> class Chain(LesionModel):
    ...     def elements(self, agent):
    ...         return ["eye", "hand"]
    ...     def scorer(self, agent, seed):
    ...         return lambda masks: masks.prod(axis=1)
    >>> ll.run_lesions(Chain()).performance.values
    array([0., 0., 0., 1.])
    """

    def elements(self, agent: xr.Dataset) -> Sequence[Any] | Parts:
        """The names of the agent's smallest elements. By default, its neurons and synapses."""
        return Parts.of_brain(agent)

    def scorer(self, agent: xr.Dataset, seed: int) -> Callable[[Array], Any]:
        """Get ready for one agent, and return a function from masks to their scores.

        Parameters
        ----------
        agent
            The agent's variables in memory, without padding. Raise `UndefinedError` if it cannot
            be run, and it gets NaN and a ``status``.
        seed
            For all that is random. Every agent and configuration should meet the same luck.

        Returns
        -------
        A function that takes masks over (configuration, element) or, with the default elements,
        over (configuration, source, target). It returns a list with each mask's result, or an
        array or a dict of arrays along ``configuration``. A labelled array may have further
        dimensions, of which ``repeat`` holds independent samples of the scores.
        """


@dataclass(frozen=True)
class FunctionModel:
    """``evaluate(agent, kept)`` or, if there are ``labels``, ``evaluate(mask)``."""

    evaluate: Callable[..., Any]
    repeats: int
    labels: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if not callable(self.evaluate):
            raise InputError("evaluate must be a function that takes a mask and returns a score.")
        taken = ["agent", "kept"] if self.labels is None else ["mask"]
        try:
            self._signature.bind(*taken, **({"seed": 0} if self._wants_seed() else {}))
        except TypeError as error:
            raise InputError(
                f"Here the function is called as evaluate({', '.join(taken)}), with a seed if it "
                f"has that parameter, but: {error}."
            ) from None

    @property
    def _signature(self) -> inspect.Signature:
        try:
            return inspect.signature(self.evaluate)
        except ValueError:  # Some built-in functions have none.
            return inspect.signature(lambda *_: None)

    @property
    def thread_safe(self) -> bool:
        return getattr(self.evaluate, "thread_safe", False)

    def elements(self, agent: xr.Dataset) -> Sequence[Any] | Parts:
        return Parts.of_brain(agent) if self.labels is None else self.labels

    def scorer(self, agent: xr.Dataset, seed: int) -> Callable[[Array], Any]:
        evaluate = partial(self.evaluate, seed=seed) if self._wants_seed() else self.evaluate
        if self.labels is not None:
            return lambda masks: map(evaluate, masks)
        # Each call gets an agent of its own, which it may lesion in place.
        return lambda masks: (evaluate(agent.copy(deep=True), kept) for kept in masks)

    def _wants_seed(self) -> bool:
        """A seed that has a default keeps it, unless that would make all repeats the same."""
        seed = self._signature.parameters.get("seed")
        return seed is not None and (seed.default is seed.empty or self.repeats > 1)


def model_name(model: Any, given: str | None) -> str:
    """What a store calls the model."""
    if given is not None and not (isinstance(given, str) and given):
        raise InputError(f"name must be some text, not {given!r}.")
    return given or name_of(model)
