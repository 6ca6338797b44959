"""Try a user's model on some agents, before a job starts or resumes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.lesions.experiments.agents import each_agent
from lesionlab.lesions.experiments.elements import Elements
from lesionlab.lesions.experiments.experiment import Experiment
from lesionlab.lesions.experiments.logbook import check_same_model
from lesionlab.lesions.experiments.scores import Scores
from lesionlab.lesions.experiments.tables import Layout


def survey(experiment: Experiment, blocks: Iterable[xr.Dataset]) -> Layout:
    """The shape of the table, from every agent's elements and one configuration's scores."""
    tried: list[Scores] = []

    def every_agents_elements() -> Iterator[Elements]:
        reason: object = "there are none"
        for agent in (agent for block in blocks for agent in each_agent(block)):
            try:
                yield (elements := experiment.elements(agent))
                if not tried and len(elements.present):
                    intact = np.full((1, len(elements.present)), experiment.design.quickest)
                    tried.append(experiment.scorer(agent, elements)(intact))
                reason = None
            except UndefinedError as error:
                reason = reason and error
        if reason:
            raise InputError(f"No agent can be lesioned: {reason}.")

    with experiment.turn():
        layout = Layout.of(every_agents_elements())
    if not tried:
        raise InputError("No agent that can be run has any of these elements.")
    return replace(layout, axes=tried[0].axes, repeats=tried[0].values.shape[-1])


def check_same_scores(
    experiment: Experiment, block: xr.Dataset, table: xr.Dataset, fingerprint: str, name: str
) -> None:
    """Refuse a stored table of the block's one agent if the model now gives it other scores."""
    (agent,) = each_agent(block)
    scored = table["intact"].notnull()
    table = table.isel(element=scored.any("configuration"), configuration=scored.any("element"))
    with experiment.turn():
        elements = experiment.elements(agent)
        if not elements.numbered:
            names = [str(elements.names[at]) for at in elements.present]
            table = table.assign_coords(element=table["element"].astype(str)).sel(element=names)
        scorer = experiment.scorer(agent, elements)
        check_same_model(lambda intact: [scorer(intact)], table, fingerprint, name)
