"""What the figures of a store are drawn from: its results, and the archives behind them."""

import json
import math
from collections.abc import Sequence
from functools import cached_property
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.opening import holds_results
from lesionlab.batch.sources import source_archives
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import UndefinedError
from lesionlab.plots.style import number

MOST_AGENTS_OF_AN_ARCHIVE = 3000
_LATE_SHARE = 0.1
_BRAIN = ("activation", "wiring", "weight", "bias", "role", "neuron_group")


class Store:
    """Results or an archive. Whatever it has no data for raises `UndefinedError`.

    An archive is analysed as far as a figure needs, with the defaults of `analyse`. ``block`` is
    the number of agents in each point of a trend.
    """

    def __init__(self, path: StorePath, block: int | None = None) -> None:
        self.location, self.block = Location.of(path), block
        catalogue = Catalogue.read(self.location)
        self.attrs, self.is_results = catalogue.attrs, holds_results(catalogue)
        self._path, self._every = path, 1
        self._results: dict[str, xr.Dataset] = {}
        if self.is_results:
            nodes = ll.open_results(path).children
            self._results = {name: node.to_dataset() for name, node in nodes.items()}
            self.runs: dict[str, dict[str, Any]] = json.loads(self.attrs["runs"])
        else:
            archive = ll.open_archive(path)
            self.runs = {self.location.stem: dict(archive.attrs)}
            self.archives, self.lesion_stores = {self.location.stem: archive}, {}
            self._every = max(-(-archive.sizes.get("agent", 0) // MOST_AGENTS_OF_AN_ARCHIVE), 1)
        # Figures of one run or one agent show the first run that was under selection.
        self.run = min(self.runs, key=self.is_passive)
        self.model = self.runs[self.run].get("model", "")

    @cached_property
    def archives(self) -> dict[str, xr.Dataset]:
        return source_archives(self._path)

    @cached_property
    def lesion_stores(self) -> dict[str, xr.Dataset]:
        return source_archives(self._path, lesions=True)

    def is_passive(self, run: str) -> bool:
        return self.runs[run].get("condition") == "passive"

    @property
    def analyses(self) -> list[str]:
        return list(self._results)

    def subject(self, kind: str) -> str:
        """In words, which "run", "agents", "agent" or "table" stands for the store, if not all."""
        if kind in ("all", "agents"):
            return f"one agent in {self._every}" * (kind == "agents" and self._every > 1)
        facts: Any = {} if kind == "run" else (self._agent if kind == "agent" else self.fit).coords
        label = facts["run"].item() if "run" in facts else self.run
        run = f"the run {label}" * (len(self.runs) > 1)
        if "agent" not in facts:
            return run
        words = [f"agent {facts['agent'].item()}", f" of {run}" * bool(run)]
        if "birth" in facts and np.isfinite(birth := facts["birth"]):
            words.append(f", born in {birth.attrs.get('units', 'time')} {number(birth.item())}")
        return "".join(words) + (f", on the task {facts['task'].item()}" if "task" in facts else "")

    def results(self, analysis: str) -> xr.Dataset:
        if analysis not in self._results:
            if self.is_results:
                raise UndefinedError(f"{self.location} has no results of {analysis!r}.")
            self._results[analysis] = self._analysed(analysis)
        return self._results[analysis]

    def measures(self, analysis: str, names: Sequence[str]) -> xr.Dataset:
        """Those of these small variables that the results have, read once for all figures."""
        results = self.results(analysis)
        if not (found := [name for name in names if name in results]):
            advice = " Analyse with --nulls 10." * names[0].startswith("normalised")
            raise UndefinedError(f"The results of {analysis!r} have no {names[0]}.{advice}")
        return results[found].load()

    def _analysed(self, analysis: str) -> xr.Dataset:
        with TemporaryDirectory() as folder:
            tree = ll.analyse(
                self._path, Path(folder, "r.zarr"), only=[analysis], every=self._every
            )
            return tree[analysis].to_dataset().compute()

    def arguments(self, analysis: str) -> dict[str, Any]:
        """What the stored results were made with, or nothing."""
        stored = self.is_results and analysis in self._results
        return json.loads(self._results[analysis].attrs.get("arguments", "{}")) if stored else {}

    def archive(self, *names: str) -> xr.Dataset:
        """The example run's archive, which must hold these variables."""
        if self.run not in self.archives:
            raise UndefinedError(f"The archive that {self.location} was made from is not in place.")
        archive = self.archives[self.run]
        if missing := [name for name in names if name not in archive or not archive[name].size]:
            raise UndefinedError(f"The archive has no {' or '.join(missing)}.")
        return archive

    def brain(self, *names: str) -> xr.Dataset:
        """The example agent, in memory, which must have these variables."""
        self.archive(*names)
        return self._agent

    @cached_property
    def _agent(self) -> xr.Dataset:
        """The longest-lived of the last-born tenth, since short lives make poor examples."""
        archive = self.archive()
        brains = archive[[name for name in _BRAIN if name in archive]]
        if not brains.sizes.get("agent"):
            return brains.compute()
        late = _birth_order(archive)[::-1][: int(np.ceil(_LATE_SHARE * archive.sizes["agent"]))]
        lives = archive["n_steps"].values[late] if "n_steps" in archive else [0]
        return brains.isel(agent=late[np.argmax(np.nan_to_num(lives))]).compute()

    @cached_property
    def network_options(self) -> dict[str, Any]:
        used = self.arguments("networks") or self.arguments("topology")
        return {name: used[name] for name in signature(ll.networks).parameters if name in used}

    @cached_property
    def _lesioned_run(self) -> str:
        """The example among the runs that have fits."""
        runs = self._fits.indexes.get("run", self.runs) if self.is_results else self.runs
        return min(runs, key=self.is_passive)

    @property
    def _fits(self) -> xr.Dataset:
        return self.results("uncertainty" if "uncertainty" in self._results else "fca")

    @cached_property
    def table(self) -> xr.Dataset:
        """The lesion table behind `fit`."""
        run = self._lesioned_run
        apart = run in json.loads(self.attrs["lesion_stores"]) if self.is_results else False
        tables = (self.lesion_stores if apart else self.archives).get(run, xr.Dataset())
        if "performance" not in tables or "intact" not in tables:
            raise UndefinedError(f"No table of lesions is in place for {self.location}.")
        tables = tables[["intact", "performance"]].isel(task=0, missing_dims="ignore")
        return (tables.sel(agent=self.fit["agent"]) if "agent" in tables.dims else tables).compute()

    @cached_property
    def fit(self) -> xr.Dataset:
        """The fit of the last-born agent that has one, on the first task."""
        if not self.is_results and "agent" not in self.archive("performance")["performance"].dims:
            return ll.fca(self.table)
        fits = self._fits.isel(task=0, missing_dims="ignore")
        fits = fits.sel(run=self._lesioned_run) if "run" in fits.dims else fits
        fitted = fits["nmse"].isel(agent=_birth_order(fits)).compute().dropna("agent", how="all")
        if not fitted.sizes["agent"]:
            raise UndefinedError(
                f"No agent of {self._lesioned_run} has lesions that could be fitted."
            )
        return fits.sel(agent=fitted["agent"].values[-1]).compute()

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


def _birth_order(data: xr.Dataset) -> Indices:
    birth = data["birth"].values if "birth" in data.coords else np.zeros(data.sizes["agent"])
    return np.argsort(np.nan_to_num(birth, nan=-np.inf), kind="stable")
