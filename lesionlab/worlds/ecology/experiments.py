"""Lesion experiments on the brains of a simulated ecology or an imported Polyworld run."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import xarray as xr

from lesionlab.brains.lives import SYNAPSE_VARIABLES
from lesionlab.inputs import require
from lesionlab.lesions.experiments.elements import MAX_SYNAPSES, ElementChoice, Elements
from lesionlab.lesions.experiments.experiment import Experiment
from lesionlab.lesions.experiments.rounds import Design, DesignChoice
from lesionlab.lesions.experiments.tables import Layout, lesion_agents
from lesionlab.schema import with_provenance
from lesionlab.worlds.ecology.lesioning import EcologyModel, Method, Trial, brain_parts
from lesionlab.worlds.ecology.subject import NEURON_VARIABLES, species_of
from lesionlab.worlds.options import count_repeats, task_axes


def lesion_brains(
    agents: xr.Dataset,
    *,
    seed: int = 0,
    experiment: Trial = "arena",
    elements: ElementChoice = "groups",
    method: Method = "stochastic",
    tasks: str | Sequence[str] | None = None,
    design: DesignChoice = "auto",
    budget: int | None = None,
    lesion_rate: float | None = None,
    repeats: int = 1,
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
    elements, design, budget, lesion_rate, repeats, seed
        As in `lesion`. Lesions are whole: masks hold only 0 and 1.
    method
        What a lesioned element sends: ``"stochastic"``, its intact activity from a random step;
        ``"mean"``, the mean of that activity; or ``"silence"``, 0.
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
    plan, is_replay = Design(design, budget, lesion_rate, seed=seed), experiment == "replay"
    names = [*NEURON_VARIABLES, *SYNAPSE_VARIABLES, *(["activation"] if is_replay else [])]
    require(agents, *names)
    runs, width = species_of(agents, slope), max(1, agents.sizes["neuron"])
    scored = [model.scored(species) for species in runs]
    # The groups are known before any brain is read. A loop stands for the synapses.
    wiring = np.diag(np.arange(width) == 0)
    typical = [
        Elements(brain_parts(species, np.full(width, ""), wiring), elements) for species in runs
    ]
    batches = 1 if is_replay else count_repeats(worlds)
    layout = Layout.of(typical, task_axes(tasks, scored[0]), batches * repeats)
    if layout.numbered and typical[0].has_links:
        counts = require(agents, "wiring")[0].sum(["source", "target"]).to_numpy()
        most = int(counts.max(initial=1, where=counts <= MAX_SYNAPSES))
        layout = replace(layout, labels=np.arange(most))
    if is_replay:
        layout = replace(layout, further={"replay_error": ()})
    return with_provenance(
        lesion_agents(agents[names], Experiment(model, elements, plan, repeats, seed), layout),
        "lesion_brains",
        **asdict(model) | {"slope": runs[0].rule.slope},
        seed=seed,
        elements=elements,
        design=plan.name,
        budget=budget,
        lesion_rate=lesion_rate,
        repeats=repeats,
    )
