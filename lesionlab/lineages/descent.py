"""Follow an agent's ancestors back to a founder."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import require


def line_of_descent(run: xr.Dataset, agent: Any = None, parent: int = 0) -> xr.Dataset:
    """The agents from a founder to one descendant.

    An elite that was recorded in several generations is on the line in each of them.

    Parameters
    ----------
    run
        An archive, or any dataset with ``parents``. Of several runs, each gives its own line.
    agent
        The id of the descendant. The default is the last champion: the fittest of those born last.
    parent
        Which of an agent's parents to follow, counting from 0. Where it has fewer, its first.

    Returns
    -------
    Those agents with all their variables, oldest first. With several runs, ``present`` marks the
    agents of each run's line. The attribute ``reaches_founder`` is 0 if a line stops short, at an
    agent whose parent was not recorded.

    Examples
    --------
    >>> import lesionlab as ll
    >>> run = ll.recording(
    ...     wiring=np.zeros((4, 2, 2)), parents=[(), (), (1,), (0,)], birth=[0, 0, 1, 1],
    ...     fitness=[0, 0, 5, 2],
    ... )
    >>> line_of_descent(run).birth.values, line_of_descent(run).fitness.values
    (array([0, 1]), array([0., 5.]))
    """
    if isinstance(run, xr.DataTree):
        run = run.to_dataset()
    if not isinstance(run, xr.Dataset) or "agent" not in run.dims:
        raise InputError("A line of descent needs a dataset of agents, as from open_archive().")
    check_count("parent", parent, minimum=0, maximum=require(run, "parents")[0].sizes["parent"] - 1)
    names = [
        name for name in ("parents", "birth", "fitness", "genome_id", "present") if name in run
    ]
    facts = run.reset_coords()[names].compute()
    if "run" not in run.dims:
        line, is_whole = _line(facts, agent, parent)
        return run.isel(agent=line).assign_attrs(reaches_founder=int(is_whole))
    lines = [_line(facts.isel(run=index), agent, parent) for index in range(run.sizes["run"])]
    present = np.zeros((run.sizes["run"], run.sizes["agent"]), bool)
    for row, (line, _) in zip(present, lines, strict=True):
        row[line] = True
    return (
        run.assign_coords(present=(("run", "agent"), present))
        .isel(agent=np.flatnonzero(present.any(axis=0)))
        .assign_attrs(reaches_founder=int(all(is_whole for _, is_whole in lines)))
    )


def _line(facts: xr.Dataset, agent: Any, parent: int) -> tuple[Indices, bool]:
    """Positions from the oldest ancestor on, and whether that is a founder."""
    rows = np.arange(facts.sizes["agent"])
    rows = rows[facts["present"].values.astype(bool)] if "present" in facts else rows
    facts = facts.isel(agent=rows)
    parents = facts["parents"].transpose("agent", "parent").values
    followed = np.where(np.isnan(parents[:, parent]), parents[:, 0], parents[:, parent])
    earlier = _predecessors(facts, followed)
    line = {_last(facts, agent): None}
    while (step := int(earlier[oldest := next(reversed(line))])) >= 0:
        if step in line:
            raise InputError(
                f"Agent {facts['agent'].values[step]} is its own ancestor in 'parents'."
            )
        line[step] = None
    is_founder = bool(np.isnan(followed[oldest]))
    if len(line) == 1 and not is_founder:
        raise InputError(
            f"The parent of agent {facts['agent'].values[oldest]} was not recorded, so it has no "
            "line of descent here. Record every agent, or the champion's ancestors."
        )
    return rows[list(line)[::-1]], is_founder


def _predecessors(facts: xr.Dataset, followed: Any) -> Indices:
    """For each agent, the position of its own earlier record or else of its parent, or -1."""
    if "genome_id" not in facts:
        return facts.get_index("agent").get_indexer(pd.Index(followed))
    count = facts.sizes["agent"]
    records = pd.DataFrame(
        {
            "genome": facts["genome_id"].values.astype(float),
            "birth": facts["birth"].values if "birth" in facts else np.arange(count),
            "position": np.arange(count),
        }
    ).sort_values("birth", kind="stable")

    def latest(genomes: Any, *, same_birth: bool) -> Any:
        wanted = records.assign(genome=genomes[records.index]).rename(columns={"position": "of"})
        found = pd.merge_asof(wanted, records, "birth", by="genome", allow_exact_matches=same_birth)
        return found.set_index("of")["position"].sort_index()

    own = facts["genome_id"].values.astype(float)
    return (
        latest(own, same_birth=False)
        .fillna(latest(followed, same_birth=False))
        .fillna(latest(followed, same_birth=True))
        .fillna(-1)
        .to_numpy(np.intp)
    )


def _last(facts: xr.Dataset, agent: Any) -> int:
    if agent is not None:
        agent = agent.item() if isinstance(agent, xr.DataArray) and agent.size == 1 else agent
        if (
            np.ndim(agent)
            or (position := facts.get_index("agent").get_indexer(pd.Index([agent]))[0]) < 0
        ):
            raise InputError(f"There is no agent {agent!r}. Give one id of the coordinate 'agent'.")
        return int(position)
    if "birth" not in facts:
        raise InputError("Without 'birth' there is no last champion. Name the descendant as agent.")
    fitness = facts["fitness"].values if "fitness" in facts else np.zeros(facts.sizes["agent"])
    # The last of the unscored count only if no agent has a score.
    keys = (-np.arange(len(fitness)), fitness, facts["birth"].fillna(-np.inf), ~np.isnan(fitness))
    return int(np.lexsort(keys)[-1])
