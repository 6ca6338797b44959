"""Lesion experiments on the brains of a simulated ecology or an imported Polyworld run."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import xarray as xr

from lesionlab.brains.lives import SYNAPSE_VARIABLES
from lesionlab.core.aliases import Mask
from lesionlab.inputs import require
from lesionlab.lesions.experiments.elements import (
    MAX_SYNAPSES,
    SYNAPSE_KINDS,
    ElementChoice,
    Elements,
    listed,
)
from lesionlab.lesions.experiments.experiment import Experiment
from lesionlab.lesions.experiments.rounds import Design, DesignChoice
from lesionlab.lesions.experiments.tables import Layout, lesion_agents
from lesionlab.schema import with_provenance
from lesionlab.worlds.ecology.lesioning import EcologyModel, Method, Trial, brain_parts
from lesionlab.worlds.ecology.subject import NEURON_VARIABLES, Species, species_of
from lesionlab.worlds.options import count_repeats, task_axes


def lesion_brains(
    agents: xr.Dataset,
    *,
    seed: int = 0,
    experiment: Trial = "arena",
    elements: ElementChoice = "groups",
    method: Method = "stochastic",
    strength: float = 1.0,
    tasks: str | Sequence[str] | None = None,
    design: DesignChoice = "auto",
    budget: int | None = None,
    lesion_rate: float | None = None,
    repeats: int = 1,
    worlds: int = 48,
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
    elements, design, budget, lesion_rate, repeats, seed
        As in `lesion`.
    method
        What a lesioned element sends: ``"stochastic"``, its intact activity from a random step;
        ``"mean"``, the mean of that activity; or ``"silence"``, 0.
    strength
        The share of this stand-in in what it sends. Below 1, lesions are partial.
    tasks
        In the arena ``"forage"``, ``"mate"``, ``"roam"`` or ``"thrift"``; in a replay, the name of
        an output, or ``"outputs"`` for their mean. A list, or by default all, adds ``task``.
    worlds, steps
        The number and length of the arena's trials.
    slope
        The logistic slope, for a Polyworld run that was imported without its settings.

    Returns
    -------
    The table of `lesion`, lazily if the agents are lazy. In the arena each ``repeat`` is a batch of
    the worlds, and a replay adds ``replay_error``.

    Examples
    --------
    >>> from lesionlab.worlds.ecology.evolution import evolve_ecology
    >>> run = evolve_ecology("run.zarr", steps=9, record_every=180)
    >>> table = lesion_brains(run.sel(agent=1), elements="eat", method="silence", design="full")
    >>> (table.performance.sel(task="forage") > 0).values.tolist()
    [False, True]
    """
    model = EcologyModel(experiment, method, tasks, worlds, steps, slope)
    plan, is_replay = Design(design, budget, lesion_rate, strength, seed), experiment == "replay"
    lesions = Experiment(model, elements, plan, repeats)
    names = [*NEURON_VARIABLES, *SYNAPSE_VARIABLES, *(["activation"] if is_replay else [])]
    require(agents, *names)
    runs = species_of(agents, slope)
    scored = [model.scored(species) for species in runs]
    layout = replace(
        _layout(agents, runs, elements),
        axes=task_axes(scored[0]),
        repeats=repeats * (1 if is_replay else count_repeats(worlds)),
        further={"replay_error": ()} if is_replay else {},
    )
    arguments = lesions.arguments | asdict(model) | {"slope": runs[0].rule.slope}
    table = lesion_agents(agents[names], lesions, layout)
    return with_provenance(table, "lesion_brains", **arguments)


def _layout(agents: xr.Dataset, runs: list[Species], elements: ElementChoice) -> Layout:
    """Groups are known before any brain is read, so only synapses need a look at the wiring."""

    def of_one_brain(wiring: Mask, own_labels: bool) -> Layout:
        brains = (brain_parts(species, np.full(len(wiring), ""), wiring) for species in runs)
        return Layout.of(Elements(replace(b, own_labels=own_labels), elements) for b in brains)

    one_loop = np.diag(np.arange(max(1, agents.sizes["neuron"])) == 0)
    layout = of_one_brain(one_loop, own_labels=True)
    if not any(entry in SYNAPSE_KINDS for entry in listed(elements)):
        return layout
    wired = require(agents, "wiring")[0].transpose(..., "source", "target") > 0
    counts = wired.sum(["source", "target"]).compute()
    fits = counts <= MAX_SYNAPSES
    if layout.numbered:
        return replace(layout, labels=np.arange(counts.values.max(initial=1, where=fits.values)))
    return of_one_brain((wired & fits).any(counts.dims).values, own_labels=False)
