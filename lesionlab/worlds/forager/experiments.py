"""Lesion experiments on foragers."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.core.streams import derive_seed
from lesionlab.inputs import require
from lesionlab.lesions.experiments.elements import ElementChoice, Elements
from lesionlab.lesions.experiments.experiment import Evaluator, Experiment
from lesionlab.lesions.experiments.rounds import Design, DesignChoice
from lesionlab.lesions.experiments.tables import Layout, lesion_agents
from lesionlab.schema import to_json, with_provenance
from lesionlab.worlds.forager.agents import clamp_neurons, settings_of, source_names, unpack
from lesionlab.worlds.forager.behaviour import command_neurons
from lesionlab.worlds.forager.lesioning import ForagerModel, Method, brain_parts
from lesionlab.worlds.options import count_repeats, task_axes

_ROWS_AN_ELEMENT = 30


def lesion_foragers(
    agents: xr.Dataset,
    *,
    seed: int = 0,
    elements: ElementChoice = "neurons",
    method: Method = "stochastic",
    strength: float = 1.0,
    tasks: str | Sequence[str] = "fitness",
    design: DesignChoice = "auto",
    budget: int | None = None,
    lesion_rate: float | None = None,
    repeats: int = 1,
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
    elements, design, lesion_rate, repeats, seed
        As in `lesion`. ``"neurons"`` leaves out the sensors, which a list can name: ``["n5",
        "smell", "vision", "n5->n2"]``.
    method
        What a lesioned element sends: ``"stochastic"``, random values at its intact rates;
        ``"silence"``, 0; or ``"clamp"``, 1.
    strength
        The share of each lesioned weight that carries this stand-in. Below 1, lesions are partial.
    tasks
        ``"fitness"``, ``"exploration"`` or ``"grazing"``. A list adds a ``task`` dimension.
    budget
        The most configurations. Automatic and random designs take ``lesion_budget`` from the
        agents' settings, or 30 for each element if that is more.
    worlds
        Lives behind each score; by default ``lesion_worlds`` of the agents' settings.
    clamp
        Neurons to hold at 0 or 1 throughout, as in `clamp_neurons`.
    find_commands
        Whether to add the results of `command_neurons`.

    Returns
    -------
    The table of `lesion`, lazily if the agents are lazy. Each ``repeat`` is a batch of the worlds.

    Examples
    --------
    >>> import numpy as np
    >>> from lesionlab.worlds.forager.agents import forager_agent
    >>> agent = forager_agent(np.random.default_rng(0).normal(size=(10, 4)))
    >>> lesion_foragers(agent, tasks=["fitness", "grazing"], worlds=50).performance.shape
    (16, 2)
    """
    agents = agents if clamp is None else clamp_neurons(agents, clamp)
    require(agents, "weight", "bias")
    runs, model = settings_of(agents), ForagerModel(method, tasks, worlds)
    if not all({*source_names(run.neurons)} <= {*agents.get_index("source")} for run in runs):
        raise InputError("A forager needs its whole brain to live. Select agents only.")
    least = max(run.lesion_budget for run in runs)
    plan = Design(design, budget, lesion_rate, strength, seed)
    plan = replace(plan, least_budget=least, rows_an_element=_ROWS_AN_ELEMENT)
    experiment = Experiment(model, elements, plan, repeats)
    chosen = [Elements(brain_parts(n), elements) for n in sorted({run.neurons for run in runs})]
    batches = max(count_repeats(worlds or run.lesion_worlds) for run in runs)
    layout = replace(Layout.of(chosen), axes=task_axes(tasks), repeats=batches * repeats)
    brains = agents[["weight", "bias"]]
    if len(chosen) == 1:
        names, layout = chosen[0].parts.labels, replace(layout, common=chosen[0])
        brains = brains.sel(neuron=names, source=names, target=names)
    table = lesion_agents(brains, experiment, layout)
    worlds = worlds or runs[0].lesion_worlds
    if find_commands:
        found = command_neurons(agents, worlds=worlds, seed=seed)
        table = table.assign(found.drop_vars("status").data_vars)
    arguments = experiment.arguments | asdict(model) | {"worlds": worlds, "clamp": clamp}
    return with_provenance(table, "lesion_foragers", **arguments)


def forager_evaluator(
    agent: xr.Dataset,
    *,
    seed: int = 0,
    elements: ElementChoice = "neurons",
    method: Method = "stochastic",
    tasks: str | Sequence[str] = "fitness",
    worlds: int | None = None,
) -> Evaluator:
    """A function from a mask to one forager's performance, for `run_lesions`.

    Parameters
    ----------
    agent
        One forager.
    seed, elements, method, tasks, worlds
        As in `lesion_foragers`.

    Returns
    -------
    A function that returns a score or, with a list of tasks, scores by task. Its ``elements``
    attribute names the mask's entries.

    Examples
    --------
    >>> import numpy as np
    >>> from lesionlab.worlds.forager.agents import forager_agent
    >>> evaluate = forager_evaluator(forager_agent(np.zeros((9, 4))), worlds=50)
    >>> evaluate.elements, evaluate([1, 1, 0, 1])
    (['n1', 'n2', 'n3', 'n4'], 0.0)
    """
    settings, _ = unpack(agent)
    brain = agent[["weight", "bias"]].squeeze().compute()
    if brain["bias"].ndim > 1:
        raise InputError("An evaluator scores one agent. Select it, as in run.isel(agent=-1).")
    model = ForagerModel(method, tasks, worlds)
    experiment = Experiment(model, elements, Design("auto", seed=seed))
    chosen = experiment.elements(brain)
    labels = Layout.of([chosen]).labels
    # A store of `run_lesions` records the name, and so never mixes two experiments.
    facts = [*brain.values(), settings.model_dump(), asdict(model), elements, labels, seed]
    return Evaluator(
        experiment.scorer(brain, chosen), f"forager_{derive_seed(0, to_json(facts)):x}"
    )
