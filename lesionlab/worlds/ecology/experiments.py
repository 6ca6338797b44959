"""Lesion experiments on the brains of a simulated ecology or an imported Polyworld run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.brains.lives import SYNAPSE_VARIABLES
from lesionlab.core.aliases import Array, Singles
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.inputs import require
from lesionlab.lesions.designs import MAX_MASK_VALUES
from lesionlab.mapping import map_agents
from lesionlab.schema import with_provenance
from lesionlab.worlds.ecology.arena import Arena
from lesionlab.worlds.ecology.elements import MAX_SYNAPSES, Elements, are_links, element_names
from lesionlab.worlds.ecology.replay import Replay
from lesionlab.worlds.ecology.subject import (
    NEURON_VARIABLES,
    Species,
    Subject,
    species_of,
)
from lesionlab.worlds.options import (
    chosen_tasks,
    design_masks,
)

METHODS = ("stochastic", "mean", "silence")
_MIN_BUDGET, _ROWS_AN_ELEMENT = 256, 6
_MAX_ARENA_STEPS = 1_000_000


def lesion_brains(
    agents: xr.Dataset,
    *,
    seed: int = 0,
    experiment: str = "arena",
    elements: str | Sequence[str] = "groups",
    method: str = "stochastic",
    tasks: str | Sequence[str] | None = None,
    design: str = "auto",
    budget: int | None = None,
    lesion_rate: float | None = None,
    worlds: int = 12,
    steps: int = 200,
    slope: float | None = None,
) -> xr.Dataset:
    """Score the brains of an ecology, or of Polyworld, under many lesion configurations.

    Each brain starts from its weights at birth, and goes on learning. The stochastic lesions follow
    Segev, Aharonov, Meilijson and Ruppin, "High-dimensional analysis of evolutionary autonomous
    agents". All agents and configurations meet the same worlds and random numbers.

    Parameters
    ----------
    agents
        An ecology's or Polyworld's archive, or a selection of its agents.
    experiment
        ``"arena"`` puts the brain in a standard body, among food and partners. ``"replay"`` feeds
        it the inputs of its recorded life, and scores how little its outputs change.
    elements
        ``"groups"`` (by ``neuron_group``), ``"pathways"`` (all synapses from one group to another)
        or a list such as ``["red", "green->turn"]``: these are named alike in all agents, and NaN
        where an agent lacks one. ``"neurons"`` and ``"synapses"`` are numbered in each agent.
    method
        What a lesioned element sends: ``"stochastic"``, its intact activity from a random step;
        ``"mean"``, the mean of that activity; or ``"silence"``, 0.
    tasks
        In the arena ``"forage"``, ``"mate"``, ``"roam"`` or ``"thrift"``; in a replay, the name of
        an output, or ``"outputs"`` for their mean. A list, or by default all, adds ``task``.
    design
        ``"full"``, ``"random"``, ``"single"`` or ``"intact"`` (no lesion). ``"auto"`` is full if
        that fits the budget, and else random.
    budget
        The most configurations; by default 256, or 6 for each element if that is more.
    lesion_rate
        The chance of each lesion in a random design. By default it varies between configurations.
    worlds, steps
        The number and length of the arena's trials.
    slope
        The logistic slope, for a Polyworld run that was imported without its settings.

    Returns
    -------
    ``intact``, ``performance``, ``element_member`` and ``status``; for synapses and pathways
    ``element_source`` and ``element_target``; and for a replay ``replay_error``.

    Examples
    --------
    >>> from lesionlab.worlds.ecology.evolution import evolve_ecology
    >>> run = evolve_ecology("run.zarr", steps=9, record_every=180)
    >>> table = lesion_brains(run.sel(agent=1), elements="eat", method="silence", design="full")
    >>> (table.performance.sel(task="forage") > 0).values.tolist()
    [False, True]
    """
    check_choice("experiment", experiment, ("arena", "replay"))
    check_choice("method", method, METHODS)
    check_count("seed", seed, minimum=0)
    check_count("steps", steps, maximum=_MAX_ARENA_STEPS)
    check_count("worlds", worlds, maximum=_MAX_ARENA_STEPS // steps)
    inputs = _inputs(agents, replay=experiment == "replay")
    species = species_of(agents.attrs, slope)
    known_tasks = (Arena if experiment == "arena" else Replay).tasks(species)
    scored = chosen_tasks(known_tasks if tasks is None else tasks, known_tasks)
    names = element_names(elements, species)
    masks = partial(_masks, design, budget, lesion_rate, seed)
    labels = (
        np.arange(_most_elements(agents, elements)) if names is None else np.array(names, object)
    )
    coords = {
        "configuration": np.arange(len(masks(len(labels)))),
        "element": labels,
        "task": np.array(scored, object),
    }
    _check_size(agents["bias"], len(coords["configuration"]) * len(labels))
    outputs = {"intact": ("configuration", "element"), "performance": ("configuration", "task")}
    parts = ("member", "source", "target") if are_links(elements, names) else ("member",)
    described: dict[str, Sequence[str]] = {f"element_{p}": ("element", "neuron") for p in parts}
    if experiment == "replay":
        described |= {"replay_error": ()}
    columns = [known_tasks.index(task) for task in scored]
    sweep = _Sweep(species, elements, names, masks, method, columns, worlds, steps, seed)
    table = map_agents(sweep, inputs, {**outputs, **described}, coords=coords)
    return with_provenance(
        table.squeeze("task", drop=True) if isinstance(tasks, str) else table,
        "lesion_brains",
        **{"seed": seed, "experiment": experiment, "elements": elements, "method": method},
        **{"design": design, "budget": budget, "lesion_rate": lesion_rate},
        **{"tasks": tasks, "worlds": worlds, "steps": steps, "slope": species.rule.slope},
    )


def _inputs(agents: xr.Dataset, *, replay: bool) -> dict[str, tuple[xr.DataArray, tuple[str, ...]]]:
    dims: dict[str, tuple[str, ...]] = dict.fromkeys(NEURON_VARIABLES, ("neuron",))
    dims |= dict.fromkeys(SYNAPSE_VARIABLES, ("synapse",))
    if replay:
        dims["activation"] = ("time", "neuron")
    arrays = require(agents, *dims)
    return {name: (array, dims[name]) for name, array in zip(dims, arrays, strict=True)}


def _most_elements(agents: xr.Dataset, choice: str | Sequence[str]) -> int:
    """For synapses this reads the wiring, because their number sets the size of the result."""
    if choice == "neurons":
        return max(1, agents.sizes["neuron"])
    (wiring,) = require(agents, "wiring")
    counts = wiring.sum(["source", "target"]).to_numpy()
    return int(counts.max(initial=1, where=counts <= MAX_SYNAPSES))


def _check_size(bias: xr.DataArray, mask_values: int) -> None:
    lengths = {dim: max(bias.chunksizes.get(dim, [size])) for dim, size in bias.sizes.items()}
    n_at_once = math.prod(length for dim, length in lengths.items() if dim != "neuron")
    if n_at_once * mask_values > MAX_MASK_VALUES:
        raise InputError(
            f"The masks of {n_at_once:,} agents at once would exceed {MAX_MASK_VALUES:,} values. "
            "Lower the budget, or use lesion(), which takes an archive two agents at a time."
        )


def _masks(
    design: str, budget: int | None, lesion_rate: float | None, seed: int, n_elements: int
) -> Singles:
    usual = max(_MIN_BUDGET, _ROWS_AN_ELEMENT * n_elements)
    return design_masks(design, budget, lesion_rate, seed, n_elements, usual)


@dataclass(frozen=True)
class _Sweep:
    """Runs one agent through every configuration."""

    species: Species
    choice: str | Sequence[str]
    names: Sequence[str] | None
    masks: Callable[[int], Singles]
    method: str
    columns: list[int]
    worlds: int
    steps: int
    seed: int

    def __call__(self, activation: Array | None = None, **arrays: Any) -> dict[str, Any]:
        subject = Subject(self.species, arrays)
        elements = Elements(subject, self.choice, self.names)
        result: dict[str, Any] = elements.descriptions()
        test: Arena | Replay
        if activation is None:
            test = Arena(subject, self.worlds, self.steps, self.seed)
        else:
            test = Replay(subject, activation)
            result["replay_error"] = test.error
        masks, stand_ins = self.masks(elements.present.sum()), self._stand_ins(test.intact)
        scores = np.array([test.scores(elements.lesion(mask), stand_ins) for mask in masks])
        intact = np.full((len(masks), len(elements.present)), np.nan, np.float32)
        intact[:, elements.present] = masks
        return result | {"intact": intact, "performance": scores[:, self.columns]}

    def _stand_ins(self, intact: Singles) -> Singles:
        """What each neuron's lesioned synapses carry at each step."""
        if self.method == "stochastic":
            rng = np.random.default_rng(derive_seed(self.seed, "stand-ins"))
            return np.ascontiguousarray(rng.permuted(intact, axis=0))
        level = intact.mean(axis=0, dtype=float) if self.method == "mean" else 0
        return np.full(intact.shape, level, np.float32)
