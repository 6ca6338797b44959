"""One pass over a run's agents, in which several analyses share each block that is read."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import numpy as np
import xarray as xr

from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.packing import packed
from lesionlab.archive.writing.filling import Filling
from lesionlab.batch.analyses import Analysis, Options, apply_analyses
from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.errors import blaming_options
from lesionlab.core.padding import text_padding
from lesionlab.mapping.measures import declaration_of

# Enough tasks to keep a hundred workers busy, and few enough chunks to open quickly.
_TASKS_A_RUN = 128
_TASKS_A_PACK = 48
_MOST_STEPS_A_TASK = 16
_MOST_SECONDS_A_STEP = 4


@dataclass(frozen=True)
class Pass:
    """``source`` is the archive itself or its lesion store; each has its own agent positions."""

    source: StoredGroup
    archive: StoredGroup
    positions: Indices
    analyses: dict[str, Analysis]
    run: str
    archive_positions: Indices
    settled: Options = field(default_factory=dict)  # Each analysis's arguments, once rehearsed.
    surveyed: dict[str, Floats] = field(default_factory=dict)  # By ANALYSIS/VARIABLE.

    @property
    def options(self) -> Options:
        return {name: analysis.arguments for name, analysis in self.analyses.items()}

    @property
    def seconds_an_agent(self) -> float:
        return sum(self.analyses[name].seconds(settled) for name, settled in self.settled.items())

    @property
    def step(self) -> int:
        """How many agents are in memory at once: at most one block of the source."""
        most = self.source.layout.block_size("agent")
        return int(np.clip(_MOST_SECONDS_A_STEP / self.seconds_an_agent, 1, most))

    def rehearsed(self) -> Self:
        """Set the analyses up lazily, so that a bad option fails before anything is written."""
        agents = self._read(self.items[:1])
        with blaming_options():
            results = apply_analyses(self.analyses, agents.chunk())
        settled = {name: json.loads(r.attrs.get("arguments", "{}")) for name, r in results.items()}
        return replace(self, settled=settled)

    def filling(self, suffix: str) -> Filling:
        """``suffix`` turns the name of an analysis into the path of its group."""
        steps = np.clip(len(self.positions) // (self.step * _TASKS_A_RUN), 1, _MOST_STEPS_A_TASK)
        return Filling(
            partial(self.without_agents().analyse, suffix=suffix),
            self.items,
            groups=[name + suffix for name in self.analyses],
            block_size=self.step * int(steps),
        )

    @property
    def items(self) -> Floats:
        """A row for each agent: its two positions, and then what was surveyed."""
        columns = [self.positions, self.archive_positions, *self.surveyed.values()]
        return np.stack(columns, axis=1, dtype=float)

    def without_agents(self) -> Self:
        """Each task is sent its own agents' positions, not all of them."""
        nothing, surveyed = np.empty(0, np.intp), dict.fromkeys(self.surveyed, np.empty(0))
        return replace(self, positions=nothing, archive_positions=nothing, surveyed=surveyed)

    def analyse(self, items: Floats, suffix: str) -> dict[str, xr.Dataset]:
        parts = [
            apply_analyses(self.analyses, self._read(items[batch]))
            for batch in self.source.batches(items[:, 0].astype(np.intp), self.step)
        ]
        return {name + suffix: _joined([part[name] for part in parts]) for name in parts[0]}

    def _read(self, items: Floats) -> xr.Dataset:
        here, in_archive = items[:, :2].T.astype(np.intp)
        names = {name for analysis in self.analyses.values() for name in analysis.variables}
        agents = self.source.agents(here, names)
        for name, values in zip(self.surveyed, items.T[2:], strict=True):
            agents[name] = ("agent", values)
        if self.source is not self.archive and (elsewhere := names.difference(agents.variables)):
            brains = self.archive.agents(in_archive, elsewhere)
            return xr.merge(
                [agents, brains], join="outer", compat="override", fill_value=text_padding(brains)
            )
        return agents


class _Surveying(Analysis):
    """It takes what was surveyed for itself, since another's variable may have the same name."""

    def apply(self, agents: xr.Dataset, earlier: Mapping[str, xr.Dataset]) -> xr.Dataset:
        keys = {name: f"{declaration_of(self.function).name}/{name}" for name in self.variables}
        own = {name: agents.variables[key] for name, key in keys.items() if key in agents}
        return super().apply(agents.assign(own), earlier)


def with_surveys(passes: list[Pass]) -> list[Pass]:
    """The passes, with what their measures must know of all the runs together."""
    passes = list(passes)
    for name, analysis in {n: each for one in passes for n, each in one.analyses.items()}.items():
        if survey := declaration_of(analysis.function).survey:
            places = [place for place, one in enumerate(passes) if name in one.analyses]
            runs = [passes[at].source.lazy().isel(agent=passes[at].positions) for at in places]
            for place, found in zip(places, survey(runs, analysis.arguments), strict=True):
                one = passes[place]
                own = one.analyses[name]
                reading = _Surveying(own.function, own.arguments, own.variables.union(found))
                surveyed = one.surveyed | {f"{name}/{key}": found[key] for key in found}
                passes[place] = replace(
                    one, analyses=one.analyses | {name: reading}, surveyed=surveyed
                )
    return passes


def packed_filling(members: Sequence[tuple[Pass, str, int]], suffix: str) -> Filling:
    """The filling of a pack, from each pass with its run's slot and its count of agents done."""
    items: list[Any] = [None] * sum(done for *_, done in members)
    for one, slot, done in members:
        task = one.without_agents()
        items += [(slot, task, item) for item in one.items[done:]]
    step = min(one.step for one, *_ in members)
    steps = np.clip(math.ceil(len(items) / (step * _TASKS_A_PACK)), 1, _MOST_STEPS_A_TASK)
    groups = [name + suffix for name in members[0][0].analyses]
    return Filling(partial(_analyse_packed, suffix=suffix), items, groups, step * int(steps))


def _analyse_packed(
    items: Sequence[tuple[str, Pass, Floats]], suffix: str
) -> dict[str, xr.Dataset]:
    parts = defaultdict(list)
    for slot, rows in groupby(items, key=itemgetter(0)):
        _, passes, positions = zip(*rows, strict=True)
        for path, results in passes[0].analyse(np.array(positions), suffix).items():
            parts[path].append(packed(results, slot))
    return {path: _joined(results) for path, results in parts.items()}


def _joined(parts: list[xr.Dataset]) -> xr.Dataset:
    if len(parts) == 1:
        return parts[0]
    return xr.concat(
        parts,
        "agent",
        data_vars="minimal",
        coords="minimal",
        compat="override",
        join="outer",
        fill_value=text_padding(parts[0]),
    )
