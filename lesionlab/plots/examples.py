"""The runs and agents that stand for a store in figures that cannot show them all."""

import json
import math
from contextlib import suppress
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.plots import canvas, style
from lesionlab.plots.sources import Source
from lesionlab.trends.measures import positions

_LATE_SHARE = 0.1
_MOST_TRIED = 2048
_MOST_CONDITIONS = 12
_BRAIN = ("activation", "wiring", "weight", "bias", "role", "neuron_group", "input_lag", "stimulus")
_DESCENT = ("parents", "birth", "fitness", "genome_id")
_TABLE = ("intact", "performance", "repeat_performance", "covariate_value")


class Examples:
    def __init__(self, store: Source) -> None:
        self._store = store
        self._descent: dict[str, xr.Dataset] = {}
        # Figures of one run or one agent show the first run that was under selection.
        self.run = min(store.runs, key=store.is_passive)

    def runs(self, available: list[str], most: int) -> list[str]:
        """At most so many of these runs, or more if it takes more to show every condition."""
        store = self._store
        labels = store.coordinates[store.by or "condition"].sel(run=available).values
        groups = list(positions(map(str, labels)).values())
        in_turn = [at for at in chain(*zip_longest(*groups)) if at is not None]
        kept = in_turn[: min(max(most, len(groups)), _MOST_CONDITIONS)]
        return [available[at] for at in chain(*groups) if at in kept]

    def named(self, agent: xr.Dataset, run: str) -> str:
        """An agent in words."""
        words = f"agent {agent['agent'].item()}" if "agent" in agent.coords else "the agent"
        if self._store.is_table:
            words = "the table"
        if len(self._store.runs) > 1:
            words += f" of the run {run}"
        if "birth" in agent.coords and np.isfinite(birth := agent["birth"]):
            words += f", born at {style.moment(birth, birth.item())}"
        return words + (f", on the task {agent['task'].item()}" if "task" in agent.coords else "")

    def archive(self, *names: str) -> xr.Dataset:
        """The example run's archive, which must hold these variables."""
        store = self._store
        if self.run not in store.archives:
            raise UndefinedError(f"The archive that {store.name} was made from is not in place.")
        archive = store.archives[self.run]
        if missing := [name for name in names if name not in archive or not archive[name].size]:
            raise UndefinedError(f"The archive has no {' or '.join(missing)}.")
        return archive

    def brain(self, *names: str) -> xr.Dataset:
        """The example agent, in memory, which must have these variables."""
        self.archive(*names)
        return self._brain

    @cached_property
    def _brain(self) -> xr.Dataset:
        """The longest-lived of the last-born tenth, since short lives make poor examples."""
        archive = self.archive()
        brains = archive[[name for name in (*_BRAIN, "neuron_id") if name in archive]]
        if not brains.sizes.get("agent"):
            return brains.compute()
        order = _from_last(archive)
        late = order[: math.ceil(_LATE_SHARE * len(order))]
        if "n_steps" in archive:
            late[:] = late[
                np.argsort(-np.nan_to_num(archive["n_steps"].values[late]), kind="stable")
            ]
        position = _first_with_activity(brains, order[:_MOST_TRIED])
        return canvas.own_labels(brains.isel(agent=position).compute())

    @cached_property
    def lesioned_runs(self) -> list[str]:
        """The runs that have fits, those under selection first."""
        fits, store = self._store.results("fca"), self._store
        runs = (
            fits["run"][fits["present"].any("agent")].values if "run" in fits.dims else store.runs
        )
        return sorted(runs, key=store.is_passive)

    @cached_property
    def _last_lesioned(self) -> Any:
        """The last champion, whether or not its fit is any good: choosing by that would flatter."""
        return self._last_champion(self.lesioned_runs[0])

    def _last_champion(self, run: str) -> Any:
        agents = self._lesioned_agents(run)
        if "fitness" in (facts := self._facts(run)) and facts["fitness"].dims == ("agent",):
            agents["fitness"] = facts["fitness"].sel(agent=agents["agent"].values).variable
        return agents["agent"].values[_from_last(agents)[0]]

    def _lesioned_agents(self, run: str) -> xr.Dataset:
        return self._store.of_run("fca", run, "nmse").drop_vars("nmse")

    def _facts(self, run: str) -> xr.Dataset:
        """What a run's archive knows of descent, read once. It is empty if that is not in place."""
        if run not in self._descent:
            archive = self._store.archives.get(run, xr.Dataset()).reset_coords()
            self._descent[run] = archive[[name for name in _DESCENT if name in archive]].compute()
        return self._descent[run]

    def lesioned(self, analysis: str) -> xr.Dataset:
        """The example of a lesioned agent in an analysis, on the first task."""
        results = self._store.of_run(analysis, self.lesioned_runs[0])
        return canvas.own_labels(results.sel(agent=self._last_lesioned).compute())

    @cached_property
    def fit(self) -> xr.Dataset:
        """That agent's fit, which may have no contributions."""
        return self.lesioned("uncertainty" if "uncertainty" in self._store.analyses else "fca")

    @cached_property
    def table(self) -> xr.Dataset:
        """The lesion table behind `fit`."""
        store, run = self._store, self.lesioned_runs[0]
        apart = store.is_results and run in json.loads(store.attrs["lesion_stores"])
        tables = (store.lesion_stores if apart else store.archives).get(run, xr.Dataset())
        if "performance" not in tables or "intact" not in tables:
            raise UndefinedError(f"No table of lesions is in place for {store.name}.")
        tables = tables[[name for name in _TABLE if name in tables]]
        tables = tables.isel(task=0, missing_dims="ignore")
        table = tables.sel(agent=self._last_lesioned) if "agent" in tables.dims else tables
        return canvas.own_labels(table.compute())

    @cached_property
    def paired_fit(self) -> xr.Dataset:
        """A fit with compounds: the stored one, or else up to eight pairs fitted to `table`."""
        if "slot" in self.fit.dims:
            return self.fit
        pairs = min(8, math.comb(self.small_table.sizes["element"], 2))
        return ll.fca(self.small_table, order=2, compounds=pairs)

    @property
    def small_table(self) -> xr.Dataset:
        """`table`, if it is small and full enough to fit again with compounds in seconds."""
        table = self.table.dropna("element", how="all", subset=["intact"])
        n_elements, n_rows = table.sizes["element"], int(table["performance"].count())
        if not (4 <= n_elements <= 16 and n_elements**2 <= n_rows <= 5000):
            raise UndefinedError(
                "This figure refits a table of 4 to 16 elements, with between their number squared "
                f"and 5,000 configurations, and this one has {n_elements} and {n_rows:,}. "
                "Draw it from Python instead."
            )
        return table

    @cached_property
    def lines(self) -> dict[str, Any]:
        """For each run in which a whole line of descent was lesioned, the ids of its agents."""
        found = {}
        for run in self.lesioned_runs:
            lesioned, facts = self._lesioned_agents(run), self._facts(run)
            with suppress(InputError):
                line = ll.line_of_descent(facts, self._last_champion(run))["agent"].values
                shared = line[np.isin(line, lesioned["agent"])]
                if 1 < shared.size == min(line.size, lesioned.sizes["agent"]):
                    found[run] = shared
        return found


def _first_with_activity(brains: xr.Dataset, order: Indices) -> int:
    """Some archives record the activity of only a few agents. Most need one look."""
    for tried in np.split(order, [1, 32, 256]) if "activation" in brains else ():
        start = brains["activation"].isel(agent=tried, time=0)
        if (active := start.count([dim for dim in start.dims if dim != "agent"]).values).any():
            return int(tried[np.argmax(active > 0)])
    return int(order[0])


def _from_last(agents: xr.Dataset) -> Indices:
    """Positions from the last born back, and among those born together from the fittest down."""
    keys = [agents[name].values for name in ("fitness", "birth") if name in agents]
    keys = [np.nan_to_num(key, nan=-np.inf) for key in keys if key.ndim == 1]
    order = np.arange(agents.sizes["agent"])
    return np.lexsort([order, *keys] if "birth" in agents else [order])[::-1]
