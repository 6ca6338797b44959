"""What the figures of a store are drawn from: its results, and the archives behind them."""

import json
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.opening import store_attrs
from lesionlab.archive.runs import run_coordinates
from lesionlab.batch.analyses import built_in_measures
from lesionlab.batch.sources import source_archives
from lesionlab.core.errors import UndefinedError, check_choice

MOST_AGENTS_OF_AN_ARCHIVE = 3000
_OF_A_TABLE = ("fca", "uncertainty", "shapley", "lesion_effects", "robustness")
_NOT_CONDITIONS = ("run", "seed", "twin_of", "start", "settings")


class Source:
    """Results, an archive or one lesion table. What it has no data for raises `UndefinedError`.

    An archive is analysed as far as a figure needs, with the defaults of `analyse`. ``block`` is
    the number of agents in each point of a trend, and ``by`` what tells the conditions apart.
    """

    def __init__(
        self, source: StorePath | xr.Dataset, block: int | None = None, by: str | None = None
    ) -> None:
        self.block, self.every, self._source = block, 1, source
        self._results: dict[str, xr.Dataset] = {}
        if isinstance(source, xr.Dataset):
            self.name, self.attrs = "Lesion table", dict(source.attrs)
        else:
            self.name, self.attrs = Location.of(source).stem, store_attrs(Location.of(source))
        self.is_results = self.attrs.get("operation") == "analyse"
        self.is_table = False
        if self.is_results:
            nodes = ll.open_results(self._path).children
            self._results = {name: node.to_dataset() for name, node in nodes.items()}
            self.runs: dict[str, dict[str, Any]] = json.loads(self.attrs["runs"])
        else:
            archive = source if isinstance(source, xr.Dataset) else ll.open_archive(source)
            self.runs = {self.name: dict(archive.attrs)}
            self.archives, self.lesion_stores = {self.name: archive}, {}
            self.is_table = "performance" in archive and "agent" not in archive["performance"].dims
            self.every = max(-(-archive.sizes.get("agent", 0) // MOST_AGENTS_OF_AN_ARCHIVE), 1)
        self.coordinates = xr.Dataset(coords=run_coordinates(self.runs)).coords
        if by is not None:
            check_choice("by", by, [name for name in self.coordinates if name != "run"])
        self.by = by or self._usual_by()

    @property
    def _path(self) -> StorePath:
        assert not isinstance(self._source, xr.Dataset)
        return self._source

    @cached_property
    def archives(self) -> dict[str, xr.Dataset]:
        return source_archives(self._path)

    @cached_property
    def lesion_stores(self) -> dict[str, xr.Dataset]:
        return source_archives(self._path, lesions=True)

    @property
    def analyses(self) -> list[str]:
        return list(_OF_A_TABLE if self.is_table else self._results)

    @property
    def varied(self) -> list[str]:
        """The attributes in which the runs differ, and that may stand for conditions."""
        return [
            str(name)
            for name, values in self.coordinates.items()
            if name not in _NOT_CONDITIONS and values.to_series().nunique(dropna=False) > 1
        ]

    def _usual_by(self) -> str | None:
        """``condition``, or else the only attribute of which each value has replicates."""
        if "condition" in self.varied:
            return "condition"
        counts = {name: self.coordinates[name].to_series().value_counts() for name in self.varied}
        replicated = [name for name, each in counts.items() if len(each) > 1 and each.min() > 1]
        return replicated[0] if len(replicated) == 1 else None

    def is_passive(self, run: str) -> bool:
        return self.runs[run].get("condition") == "passive"

    def results(self, analysis: str) -> xr.Dataset:
        if analysis not in self._results:
            if self.is_results or (self.is_table and analysis not in _OF_A_TABLE):
                raise UndefinedError(self._lack(analysis))
            self._results[analysis] = self._analysed(analysis)
        return self._results[analysis]

    def _lack(self, analysis: str) -> str:
        if self.is_table:
            return "A lesion table holds no brains."
        if analysis in (*_OF_A_TABLE, "views") and not set(_OF_A_TABLE) & set(self._results):
            return (
                "The results have no lesions. `lesionlab lesion` makes them (with --evaluate for a "
                "simulator of your own), and `analyse --lesions` takes them."
            )
        advice = " Analyse with --add synergy." if analysis == "synergy" else ""
        return f"The results have no analysis {analysis!r}.{advice}"

    def _analysed(self, analysis: str) -> xr.Dataset:
        if self.is_table:
            # As one agent of a batch, a table that cannot be fitted still gives its errors.
            table = self.archives[self.name].drop_vars("agent", errors="ignore").compute()
            batch = table.assign(performance=table["performance"].expand_dims(agent=[0]))
            result = built_in_measures()[analysis](batch)
            return result if isinstance(result, xr.Dataset) else result.to_dataset()
        with TemporaryDirectory() as folder:
            tree = ll.analyse(self._path, Path(folder, "r.zarr"), only=[analysis], every=self.every)
            return tree[analysis].to_dataset().compute()

    def arguments(self, analysis: str) -> dict[str, Any]:
        """What the results were made with, or nothing if they are yet to be made."""
        attrs = self._results[analysis].attrs if analysis in self._results else {}
        return json.loads(attrs.get("arguments", "{}"))

    def of_run(self, analysis: str, run: str, name: str | None = None) -> xr.Dataset:
        """One run's own agents in an analysis, on its first task: all variables, or one."""
        results = self.results(analysis) if name is None else self.results(analysis)[[name]]
        results = results.isel(task=0, missing_dims="ignore")
        if "run" not in results.dims:
            return results
        if run not in results.indexes["run"]:
            raise UndefinedError(f"The run {run} has no results of {analysis!r}.")
        results = results.sel(run=run)
        return results.isel(agent=np.flatnonzero(results["present"]))
