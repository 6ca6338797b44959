"""One pass over a run's agents, in which several analyses share each block that is read."""

import json
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import xarray as xr

from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.writing.filling import Filling
from lesionlab.batch.analyses import Analysis, Options, apply_analyses
from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.errors import blaming_options
from lesionlab.mapping.measures import declaration_of

# Enough tasks to keep a hundred workers busy, and few enough chunks to open quickly.
_TASKS_A_RUN = 128
_MOST_STEPS_A_TASK = 16
_MOST_SECONDS_A_STEP = 4


@dataclass(frozen=True)
class Pass:
    """``source`` is the archive itself or its lesion store; each has its own agent positions."""

    source: StoredGroup
    archive: StoredGroup
    positions: Indices
    analyses: dict[str, Analysis]
    suffix: str
    archive_positions: Indices
    settled: Options = field(default_factory=dict)  # Each analysis's arguments, once rehearsed.
    surveyed: dict[str, Floats] = field(default_factory=dict)  # More variables, along positions.

    @property
    def options(self) -> Options:
        return {name: analysis.arguments for name, analysis in self.analyses.items()}

    @property
    def seconds_an_agent(self) -> float:
        return sum(self.analyses[name].seconds(settled) for name, settled in self.settled.items())

    @property
    def step(self) -> int:
        """How many agents are in memory at once: at most one block of the source."""
        most = self.source.rows_at_once("agent")
        return int(np.clip(_MOST_SECONDS_A_STEP / self.seconds_an_agent, 1, most))

    def rehearsed(self) -> Self:
        """Set the analyses up lazily, so that a bad option fails before anything is written."""
        agents = self._read(self._items()[:1])
        with blaming_options():
            results = apply_analyses(self.analyses, agents.chunk())
        settled = {name: json.loads(r.attrs.get("arguments", "{}")) for name, r in results.items()}
        return replace(self, settled=settled)

    def filling(self) -> Filling:
        steps = np.clip(len(self.positions) // (self.step * _TASKS_A_RUN), 1, _MOST_STEPS_A_TASK)
        nothing = np.empty(0, np.intp)
        return Filling(
            # Each task is sent its own agents' positions, not all of them.
            replace(
                self,
                positions=nothing,
                archive_positions=nothing,
                surveyed=dict.fromkeys(self.surveyed, np.empty(0)),
            )._analyse,
            self._items(),
            groups=[name + self.suffix for name in self.options],
            block_size=self.step * int(steps),
        )

    def _items(self) -> Floats:
        """A row for each agent: its two positions, and then what was surveyed."""
        columns = [self.positions, self.archive_positions, *self.surveyed.values()]
        return np.stack(columns, axis=1, dtype=float)

    def _analyse(self, items: Floats) -> dict[str, xr.Dataset]:
        step = self.step
        parts = [
            apply_analyses(self.analyses, self._read(items[start : start + step]))
            for start in range(0, len(items), step)
        ]
        return {name + self.suffix: _joined([part[name] for part in parts]) for name in parts[0]}

    def _read(self, items: Floats) -> xr.Dataset:
        here, in_archive = items[:, :2].T.astype(np.intp)
        names = {name for analysis in self.analyses.values() for name in analysis.variables}
        agents = self.source.agents(here, names)
        for name, values in zip(self.surveyed, items.T[2:], strict=True):
            agents[name] = ("agent", values)
        if self.source is not self.archive and (elsewhere := names.difference(agents.variables)):
            brains = self.archive.agents(in_archive, elsewhere)
            return xr.merge(
                [agents, brains], join="outer", compat="override", fill_value=_text(brains)
            )
        return agents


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
                reading = {name: replace(own, variables=own.variables.union(found))}
                passes[place] = replace(
                    one, analyses=one.analyses | reading, surveyed={**one.surveyed, **found}
                )
    return passes


def _text(data: xr.Dataset) -> dict[Hashable, str]:
    """The padding of the variables that hold text."""
    return {name: "" for name, array in data.data_vars.items() if array.dtype.kind == "O"}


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
        fill_value=_text(parts[0]),
    )
