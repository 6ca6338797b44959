"""One experiment on many agents, as one padded table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.lesions.designs import MAX_MASK_VALUES
from lesionlab.lesions.experiments.agents import AgentReader
from lesionlab.lesions.experiments.elements import KINDS, Elements
from lesionlab.lesions.experiments.experiment import Experiment
from lesionlab.lesions.experiments.logbook import Logbook
from lesionlab.lesions.experiments.scores import Axes, Scores, score_dims
from lesionlab.lesions.table import labels_of
from lesionlab.mapping import map_agents
from lesionlab.schema import described


@dataclass(frozen=True)
class Layout:
    """The shape of a table, which must be known before its agents are scored."""

    labels: Array
    numbered: bool
    descriptions: Sequence[str]
    axes: Axes = field(default_factory=dict)
    repeats: int = 1
    common: Elements | None = None  # If all the agents have the same elements.
    further: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, agents: Iterable[Elements]) -> Self:
        """Room for the elements of each of these agents, of which there is at least one."""
        names: dict[Any, None] = {}
        most, unknown, has_links = 0, None, False
        for elements in agents:
            names |= {} if elements.numbered else dict.fromkeys(elements.names)
            most = max(most, len(elements.names))
            unknown = elements.unknown if unknown is None else unknown & elements.unknown
            has_links |= elements.has_links
        if unknown or not most:
            raise _unknown_element(min(map(repr, unknown or ()), default="That kind"), elements)
        ends = ["element_source", "element_target"] if has_links else []
        descriptions = [] if elements.parts.wiring is None else ["element_member", *ends]
        labels = labels_of("element", most if elements.numbered else list(names))
        return cls(labels, elements.numbered, descriptions)

    def columns(self, elements: Elements) -> Array:
        """Where the agent's present elements lie among the labels."""
        if self.numbered:
            return elements.present
        names = [str(elements.names[at]) for at in elements.present]
        return pd.Index(list(map(str, self.labels))).get_indexer(pd.Index(names))


def _unknown_element(name: str, elements: Elements) -> InputError:
    parts = elements.parts
    known = f"The model's elements are {', '.join(map(str, parts.labels[:24]))}."
    if parts.wiring is not None:
        known = (
            f"Elements are {', '.join(KINDS)}, or are made of neurons, groups and synapses "
            f"('source->target'). The groups are {', '.join(parts.groups) or 'not recorded'}, and "
            f"the neurons {', '.join(map(str, parts.labels[:24]))}."
        )
    return InputError(f"{name} is no part of this brain. {known}")


def lesion_agents(agents: xr.Dataset, experiment: Experiment, layout: Layout) -> xr.Dataset:
    """Each agent's table, lazily if the agents are lazy."""
    design = experiment.design.for_elements(layout.labels, numbered=layout.numbered)
    experiment, n_elements = replace(experiment, design=design), len(layout.labels)
    fixed = design.fixed(np.arange(n_elements))
    size = design.size(n_elements, fixed)
    reader = AgentReader.of(agents)
    coords = {"configuration": np.arange(size), "element": layout.labels} | layout.axes
    outputs = {"intact": ("configuration", "element"), **score_dims(layout.axes), **layout.further}
    if layout.repeats > 1:
        coords["repeat"] = np.arange(layout.repeats)
    else:
        del outputs["repeat_performance"]
    if layout.descriptions:
        coords["neuron"] = reader.neurons
        outputs |= dict.fromkeys(layout.descriptions, ("element", "neuron"))
    if layout.numbered and "neuron_id" in agents.variables:
        outputs["element_id"] = ("element",)
    shared = {}
    if layout.common is not None and fixed is not None:
        once = {"intact": fixed} | layout.common.descriptions()
        shared = {name: (outputs.pop(name), once[name]) for name in once if name in outputs}
    else:
        _check_size(agents, size * n_elements)
    kernel = partial(_one_table, experiment, layout, reader, outputs)
    table = map_agents(kernel, reader.inputs(agents), outputs, coords=coords).assign(shared)
    if "element_id" in table:
        ids = table["element_id"].variable
        if "element_source" not in table and agents["neuron_id"].dtype.kind in "iuf":
            ids = ids.where(ids != "", "nan").astype(float)
        table = table.assign_coords(element_id=ids)
    return described(table)


def _check_size(agents: xr.Dataset, mask_values: int) -> None:
    chunks = agents.chunksizes
    n_at_once = math.prod(max(chunks.get(d, [agents.sizes.get(d, 1)])) for d in ("run", "agent"))
    if n_at_once * mask_values > MAX_MASK_VALUES:
        raise InputError(
            f"The masks of {n_at_once:,} agents at once would exceed {MAX_MASK_VALUES:,} values. "
            "Lower the budget, or let lesion() write a store, two agents at a time."
        )


def _one_table(
    experiment: Experiment,
    layout: Layout,
    reader: AgentReader,
    outputs: Mapping[str, Any],
    /,
    **arrays: Array,
) -> dict[str, Any]:
    agent, neurons = reader.agent(arrays)
    with experiment.turn():
        elements = layout.common or experiment.elements(agent)
        scorer, design = experiment.scorer(agent, elements), experiment.design
        columns = layout.columns(elements)
        fixed = design.fixed(columns)
        log = Logbook(design.size(len(columns), fixed), len(columns))

        def score(intact: Array) -> None:
            for batch in scorer.batches(intact):
                log.add(batch, scorer(batch))

        design.run(fixed, log, score)
    values = Scores(log.values, log.axes).over(layout.axes)
    result: dict[str, Any] = Scores(values, layout.axes).variables()
    result |= getattr(scorer.repeats[0], "facts", {})
    if "intact" in outputs:
        result["intact"] = np.full((log.count, len(layout.labels)), np.nan)
        result["intact"][:, columns] = log.intact
        result["element_id"] = [str(name) for name in elements.names]
        for name, members in elements.descriptions().items():
            result[name] = np.full((len(layout.labels), len(reader.neurons)), np.nan, np.float32)
            result[name][np.ix_(columns, neurons)] = members
    return {name: values for name, values in result.items() if name in outputs}
