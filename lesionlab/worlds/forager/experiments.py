"""Lesion experiments on foragers."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.streams import derive_seed
from lesionlab.mapping import map_agents
from lesionlab.schema import described, to_json, with_provenance
from lesionlab.worlds.forager.agents import clamp_neurons, join, source_names, text, unpack
from lesionlab.worlds.forager.behaviour import command_neurons
from lesionlab.worlds.forager.elements import ElementChoice, choose_elements
from lesionlab.worlds.forager.lesioning import TASKS, Protocol, Rates
from lesionlab.worlds.forager.settings import ForagerSettings
from lesionlab.worlds.options import (
    chosen_tasks,
    design_masks,
)

_ROWS_AN_ELEMENT = 30


def lesion_foragers(
    agents: xr.Dataset,
    *,
    seed: int = 0,
    elements: ElementChoice = "neurons",
    method: str = "stochastic",
    strength: float = 1.0,
    tasks: str | Sequence[str] = "fitness",
    design: str | ArrayLike = "auto",
    budget: int | None = None,
    lesion_rate: float | None = None,
    worlds: int | None = None,
    clamp: Mapping[str, int] | None = None,
    find_commands: bool = False,
) -> xr.Dataset:
    """Score foragers under many lesion configurations.

    The defaults are the protocol of Segev, Aharonov, Meilijson and Ruppin, "High-dimensional
    analysis of evolutionary autonomous agents", section 3.3. A lesion alters what a neuron sends
    to neurons, never to its motor. All agents and configurations meet the same worlds.

    Parameters
    ----------
    agents
        A forager archive, a selection of its agents, or the result of `forager_agent`.
    elements
        ``"neurons"``, ``"synapses"``, ``"recurrent-synapses"``, ``"groups"`` (by ``neuron_group``),
        a list of neurons, sensors, groups and synapses such as ``["n5", "vision", "n5->n2"]``, or
        a mapping from names of your own to such lists.
    method
        What a lesioned element sends: ``"stochastic"``, random values at its intact rates;
        ``"silence"``, 0; or ``"clamp"``, 1.
    strength
        The share of each lesioned weight that carries this stand-in. Below 1, lesions are partial.
    tasks
        ``"fitness"``, ``"exploration"`` or ``"grazing"``. A list adds a ``task`` dimension.
    design
        ``"full"``, ``"random"``, ``"single"``, ``"intact"`` (no lesion), or masks over
        (configuration, element) from 0 (lesioned) to 1 (intact), which are matched by name if they
        are labelled. ``"auto"`` is full if that fits the budget, and else random.
    budget
        The most configurations. Automatic and random designs take ``lesion_budget`` from the
        agents' settings, or 30 for each element if that is more.
    lesion_rate
        The chance of each lesion, which asks for a random design. By default it varies by row.
    worlds
        Lives behind each score; by default ``lesion_worlds`` of the agents' settings.
    clamp
        Neurons to hold at 0 or 1 throughout, as in `clamp_neurons`.
    find_commands
        Whether to add the results of `command_neurons`.

    Returns
    -------
    ``intact``, ``performance``, ``element_member`` and ``status``, lazily if the agents are lazy.
    With synapses there are also ``element_source`` and ``element_target``.

    Examples
    --------
    >>> from lesionlab.worlds.forager.agents import forager_agent
    >>> agent = forager_agent(np.random.default_rng(0).normal(size=(10, 4)))
    >>> lesion_foragers(agent, tasks=["fitness", "grazing"], worlds=50).performance.shape
    (16, 2)
    """
    agents = agents if clamp is None else clamp_neurons(agents, clamp)
    settings, inputs = unpack(agents)
    protocol = _protocol(settings, elements, method, tasks, worlds, seed)
    if not (isinstance(strength, Real) and 0 < strength <= 1):
        raise InputError(f"strength must be above 0 and at most 1, not {strength!r}.")
    intact = 1 - np.float32(strength) * (1 - _masks(protocol, design, budget, lesion_rate))
    labels = {"configuration": np.arange(len(intact)), "task": text(protocol.tasks)}
    kernel = partial(_sweep, protocol=protocol, intact=intact)
    table = map_agents(kernel, inputs, {"performance": tuple(labels)}, coords=labels)
    table = table.squeeze("task", drop=True) if isinstance(tasks, str) else table
    table = table.assign(
        intact=(("configuration", "element"), intact),
        **{
            name: (("element", "neuron"), of)
            for name, of in protocol.elements.descriptions().items()
        },
    ).assign_coords(
        element=text(protocol.elements.names), neuron=text(source_names(settings.neurons))
    )
    if find_commands:
        found = command_neurons(agents, worlds=protocol.worlds, seed=seed)
        table = table.assign(found.drop_vars("status").data_vars)
    return with_provenance(
        described(table),
        "lesion_foragers",
        seed=seed,
        elements=elements,
        method=method,
        strength=strength,
        tasks=tasks,
        design=design if isinstance(design, str) else "given",
        budget=budget,
        lesion_rate=lesion_rate,
        worlds=protocol.worlds,
        clamp=clamp,
    )


def _protocol(
    settings: ForagerSettings,
    elements: ElementChoice,
    method: str,
    tasks: str | Sequence[str],
    worlds: int | None,
    seed: int,
) -> Protocol:
    return Protocol(
        settings,
        choose_elements(elements, settings.neurons),
        method,
        chosen_tasks(tasks, TASKS),
        settings.lesion_worlds if worlds is None else worlds,
        seed,
    )


def _masks(
    protocol: Protocol, design: str | ArrayLike, budget: int | None, lesion_rate: float | None
) -> Array:
    names = protocol.elements.names
    if isinstance(design, str):
        usual = max(protocol.settings.lesion_budget, _ROWS_AN_ELEMENT * len(names))
        return design_masks(design, budget, lesion_rate, protocol.seed, len(names), usual)
    if lesion_rate is not None:
        raise InputError("lesion_rate applies only to the random design.")
    return _checked_masks(design, names)


def _checked_masks(masks: Any, names: Sequence[str]) -> Array:
    """Masks over (configuration, element). Elements that have names are matched by them."""
    try:
        if isinstance(masks, pd.DataFrame | pd.Series):
            masks = xr.DataArray(masks)
        if isinstance(masks, xr.DataArray) and masks.ndim:
            dim = "element" if "element" in masks.dims else masks.dims[-1]
            named = any(isinstance(label, str) for label in masks.get_index(dim))
            masks = (masks.sel({dim: list(names)}) if named else masks).transpose(..., dim)
        intact = np.atleast_2d(np.asarray(masks, np.float32))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"Masks must be numbers for {', '.join(names)}: {error}") from None
    in_range = intact.size and ((intact >= 0) & (intact <= 1)).all()
    if intact.shape[1:] != (len(names),) or not in_range:
        raise InputError(
            f"Masks must have one column for each of the {len(names)} elements (their shape is "
            f"{intact.shape}), and values from 0 (lesioned) to 1 (intact)."
        )
    return intact


def _sweep(weight: Array, bias: Array, *, protocol: Protocol, intact: Array) -> dict[str, Array]:
    weights = join(weight, bias)
    return {"performance": protocol.performance(weights, protocol.rates(weights), intact)}


@dataclass(frozen=True)
class Evaluator:
    """Scores one forager under a mask. It can be sent to worker processes."""

    protocol: Protocol
    weights: Array
    rates: Rates | None
    by_task: bool

    @property
    def elements(self) -> list[str]:
        return list(self.protocol.elements.names)

    @property
    def __name__(self) -> str:
        """A store of `run_lesions` records this, and so never mixes two experiments."""
        facts = asdict(self.protocol) | {"settings": self.protocol.settings.model_dump()}
        return f"forager_{derive_seed(0, to_json([self.weights, facts])):x}"

    def __call__(self, intact: ArrayLike) -> Any:
        masks = _checked_masks(intact, self.elements)
        if len(masks) != 1:
            raise InputError(
                "Give one mask at a time, or pass many as a design to lesion_foragers."
            )
        scores = self.protocol.performance(self.weights, self.rates, masks)[0].tolist()
        return dict(zip(self.protocol.tasks, scores, strict=True)) if self.by_task else scores[0]


def forager_evaluator(
    agent: xr.Dataset,
    *,
    seed: int = 0,
    elements: ElementChoice = "neurons",
    method: str = "stochastic",
    tasks: str | Sequence[str] = "fitness",
    worlds: int | None = None,
) -> Evaluator:
    """A function from a mask to one forager's performance, for `run_lesions`.

    The options and the scores are those of `lesion_foragers`. With a list of tasks the function
    returns scores by task. Its ``elements`` attribute names the mask's entries.

    Examples
    --------
    >>> from lesionlab.worlds.forager.agents import forager_agent
    >>> evaluate = forager_evaluator(forager_agent(np.zeros((9, 4))), worlds=50)
    >>> evaluate.elements, evaluate([1, 1, 0, 1])
    (['n1', 'n2', 'n3', 'n4'], 0.0)
    """
    settings, inputs = unpack(agent)
    protocol = _protocol(settings, elements, method, tasks, worlds, seed)
    arrays = [array.squeeze().transpose(..., *dims) for array, dims in inputs.values()]
    if arrays[0].ndim > 2:
        raise InputError("An evaluator scores one agent. Select it, as in run.isel(agent=-1).")
    weights = join(*(array.values for array in arrays))
    return Evaluator(protocol, weights, protocol.rates(weights), not isinstance(tasks, str))
