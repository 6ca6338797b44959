"""Lesion an archive's agents, into a store of their own."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import Paths, open_archive, stored_archives
from lesionlab.archive.runs import run_coordinates
from lesionlab.archive.writing.jobs import JobWriter, refuse_as_output
from lesionlab.batch.selection import Agents, positions_of
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError, blaming_options, check_count, check_keywords
from lesionlab.core.identity import fingerprint
from lesionlab.inputs import as_dataset
from lesionlab.lesions.experiments.elements import ElementChoice
from lesionlab.lesions.experiments.experiment import Experiment
from lesionlab.lesions.experiments.logbook import open_unfinished
from lesionlab.lesions.experiments.model import FunctionModel, LesionModel, model_name
from lesionlab.lesions.experiments.rounds import Design, DesignChoice
from lesionlab.lesions.experiments.survey import check_same_scores, survey
from lesionlab.lesions.experiments.tables import lesion_agents
from lesionlab.mapping import OK
from lesionlab.schema import to_json, with_provenance

_WORLDS = {"forager": "lesion_foragers", "ecology": "lesion_brains", "polyworld": "lesion_brains"}
# One agent takes about a second, so small blocks lose little to a kill and spread over workers.
_AGENTS_A_BLOCK = 2
_AGENTS_A_READ = 16


def lesion(
    archive: Paths | xr.Dataset,
    out: StorePath | None = None,
    *,
    evaluate: Callable[..., Any] | None = None,
    model: LesionModel | None = None,
    agents: Agents | None = None,
    sample: int = 50,
    elements: ElementChoice = None,
    design: DesignChoice = "auto",
    budget: int | None = None,
    lesion_rate: float | None = None,
    strength: float = 1.0,
    repeats: int = 1,
    name: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Score recorded agents under multiple lesions. A stopped job resumes when called again.

    It runs on the active Dask client or scheduler. A process runs your model on one agent at a
    time, so start a client, or set the scheduler to ``"processes"``, to use several cores.

    Parameters
    ----------
    archive
        An archive, or a list of them, whose settings may differ. Or a dataset of agents, which are
        all lesioned, with no store.
    out
        The store to write, which `fca` and `analyse` read. For a list of archives, a folder that
        gets a store for each.
    evaluate
        ``evaluate(agent, kept)`` runs one agent, a dataset in memory without padding. ``kept`` is
        over [source, target], with 1 for intact, and 0 for a lesioned synapse and in the whole row
        of a lesioned neuron. It returns a score (higher is better), a dict of them by task, or a
        labelled array. If it has a parameter ``seed``, it gets the same for every configuration.
    model
        A `LesionModel`, in place of ``evaluate``. Foragers, ecologies and Polyworld need neither.
    agents, sample
        The agents' ids, a selection of the archive, or a function that makes one from each run,
        such as `line_of_descent`. By default, ``sample`` agents spread evenly over the order of
        birth, which include the first and the last; a sample of one is the last.
    elements
        ``"neurons"`` (the default; in ecologies ``"groups"``), ``"synapses"``,
        ``"recurrent-synapses"`` (those not from inputs), ``"groups"`` (by ``neuron_group``) or
        ``"pathways"`` (from group to group); a list of these, or of neurons, groups and links such
        as ``"a->b"``; or a mapping from names of your own to such lists.
    design
        ``"full"``, ``"random"``, ``"single"``, ``"intact"`` (no lesion), ``"adaptive"``,
        ``"paper"`` (the adaptive rule of Segev et al. 2003), or your own masks over
        (configuration, element). ``"auto"`` is full if that fits the budget. Otherwise it is
        random, and also has every single lesion if those take at most a quarter of the budget.
    budget
        The most configurations of each agent. A random design takes by default 256, or six for each
        element if that is more; foragers have their own default.
    lesion_rate
        The chance of each lesion, which asks for a random design. By default it varies by row.
    strength
        Below 1, lesions are partial: masks hold 1 - ``strength`` in place of 0.
    repeats
        For a noisy model: how often to score each configuration, each time with another seed. The
        errors of `fca` then include this noise. Use 10 or more.
    name
        The model's name in the store. By giving it you vouch that the same name means the same
        model. Otherwise some stored scores are computed again before a job resumes.
    seed
        For the design and the model.
    overwrite
        Whether to replace what is at ``out``.
    **options
        Those of a built-in world, such as ``method``, ``tasks`` and ``worlds``: see
        `lesion_foragers` and `lesion_brains`.

    Returns
    -------
    ``intact``, ``performance`` and ``status``, with ``repeat_performance`` if scores are sampled.
    ``element_member``, and for links ``element_source`` and ``element_target``, say which neurons
    the elements are. Named elements are NaN where an agent lacks them. Neurons and synapses that
    have no shared names are numbered in each agent, and ``element_id`` follows its ``neuron_id``.

    Examples
    --------
    >>> brain = xr.Dataset({"weight": (("source", "target"), [[0.0, 2.0], [0.0, 1.0]])})
    >>> table = lesion(brain, evaluate=lambda agent, kept: (agent.weight.values * kept).sum())
    >>> table.performance.values
    array([0., 2., 1., 3.])
    """
    check_count("sample", sample)
    plan = Design(design, budget, lesion_rate, strength, seed)
    asked = {"elements": elements, "design": design, "budget": budget, "lesion_rate": lesion_rate}
    asked |= {"strength": strength, "repeats": repeats, "seed": seed}
    arguments: dict[str, Any] = {k: v for k, v in asked.items() if v is not None} | options
    own, signature = None, None
    user: Any = model if evaluate is None else evaluate
    if user is not None:
        if options or (evaluate is not None and model is not None):
            extra = next(iter(options), "model")
            raise InputError(f"With a model of your own, there is no further option {extra!r}.")
        arguments["evaluate"] = model_name(user, name)
        own = Experiment(
            user if evaluate is None else FunctionModel(user, repeats), elements, plan, repeats
        )
        signature = fingerprint(user) if out is not None and name is None else None
    if isinstance(archive, xr.Dataset | xr.DataArray | xr.DataTree):
        archive = as_dataset(archive)
        if out is not None or agents is not None:
            raise InputError(
                "A dataset is lesioned whole, so it takes no `out` or `agents`. Give the archive's "
                "path for those, and a function by its keyword, as evaluate=."
            )
        if own is None:
            return _world(archive.attrs, arguments)(archive)
        table = lesion_agents(archive, own, survey(own, _blocks(archive)))
        return with_provenance(table, "lesion", **arguments | {"design": plan.name})
    if out is None:
        raise InputError("Give `out`, the store to write; or the agents as an xarray.Dataset.")
    sources = stored_archives(archive)
    refuse_as_output(Location.of(out), sources.values())
    is_one = isinstance(archive, str | os.PathLike) and Location.of(archive).address in (
        source.location.address for source in sources.values()
    )
    paths = [out if is_one else f"{Location.of(out).address}/{run}.zarr" for run in sources]
    for (run, source), path in zip(sources.items(), paths, strict=True):
        positions = _positions(run, source, agents, sample)
        _write(source, positions, path, own, signature, arguments, overwrite)
    return open_archive(out if is_one else paths)


def _write(
    source: StoredGroup,
    positions: Indices,
    out: StorePath,
    own: Experiment | None,
    signature: str | None,
    arguments: dict[str, Any],
    overwrite: bool,
) -> None:
    """``own`` has a user's model. That has no ``signature`` if the user vouches for its name."""
    facts = source.layout.attrs
    inherited = {"model", "settings", *run_coordinates({"": facts})} - {"run", "twin_of"}
    attrs = {name: value for name, value in facts.items() if name in inherited} | {
        "operation": "lesion",
        "archive_id": facts["id"],
        "arguments": to_json({"agents": source.column("agent")[positions], **arguments}),
    }
    # Tried first, so that a bad option fails before anything is written.
    if own is None:
        experiment = _world(facts, arguments)
        with blaming_options():
            experiment(_read(source, positions[:1]).chunk())
    else:
        parts = np.array_split(positions, -(-len(positions) // _AGENTS_A_READ))
        layout = survey(own, map(partial(_read, source), parts))
        experiment = partial(lesion_agents, experiment=own, layout=layout)
    with JobWriter(
        out, attrs, source=source, overwrite=overwrite, extend=True, block_size=_AGENTS_A_BLOCK
    ) as writer:
        if own is not None and signature is not None:
            if writer.sizes.get("agent"):
                stored = open_unfinished(out)
                scored = np.flatnonzero(stored["status"].values == OK)
                for row in {*scored[:1], *scored[-1:]}:
                    agent, table = _read(source, positions[[row]]), stored.isel(agent=row).compute()
                    check_same_scores(own, agent, table, signature, arguments["evaluate"])
            else:
                writer.update_attrs(fingerprint=signature)
        writer.fill(partial(_build, source, experiment), positions, description="lesioning")


def _world(attrs: Mapping[Any, Any], arguments: dict[str, Any]) -> Callable[..., xr.Dataset]:
    model = str(attrs.get("model")).partition(" + ")[0]
    if model not in _WORLDS or attrs.get("operation") == "lesion":
        raise InputError(
            "This is not a forager, ecology or Polyworld archive, so lesionlab cannot run its "
            "agents by itself. Say how with evaluate= or model= (--evaluate, --model)."
        )
    front = getattr(ll, _WORLDS[model])
    check_keywords(f"Lesions of {model} agents", arguments, inspect.signature(front))
    return partial(front, **arguments)


def _positions(run: str, source: StoredGroup, agents: Agents | None, sample: int) -> Indices:
    if not source.layout.sizes.get("agent"):
        raise InputError(f"{source.location} holds no agents yet, so there is nothing to lesion.")
    if agents is None:
        return np.unique(_spread(source, sample))
    return positions_of(source, agents, run)


def _spread(source: StoredGroup, sample: int) -> Indices:
    order = [source.column(name) for name in ("agent", "birth") if name in source.layout.arrays]
    by_birth = np.lexsort([np.unique(key, return_inverse=True)[1] for key in order])
    if "n_steps" in source.layout.arrays:
        # An agent born on the last step has no life to compare a lesion with.
        lived = source.column("n_steps")[by_birth] > 0
        by_birth = by_birth[lived] if lived.any() else by_birth
    ranks = np.linspace(len(by_birth) - 1, 0, min(sample, len(by_birth)))
    return by_birth[ranks.round().astype(int)]


def _blocks(agents: xr.Dataset) -> Iterator[xr.Dataset]:
    for start in range(0, agents.sizes.get("agent", 1), _AGENTS_A_READ):
        yield agents.isel(agent=slice(start, start + _AGENTS_A_READ), missing_dims="ignore")


def _read(source: StoredGroup, positions: Indices) -> xr.Dataset:
    layout = source.layout
    return source.agents(positions, [*layout.names_along("agent"), *layout.fixed_shapes])


def _build(
    source: StoredGroup, experiment: Callable[..., xr.Dataset], positions: Indices
) -> xr.Dataset:
    return experiment(_read(source, positions))
