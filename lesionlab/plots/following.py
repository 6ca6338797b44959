"""The measures that a store's figures, tables and findings follow over time, and their tests.

All three read the same periods and the same tests from here, so that they cannot disagree.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np
import xarray as xr

from lesionlab.batch.analyses import built_in_measures
from lesionlab.core.errors import UndefinedError
from lesionlab.information.summary import SUMMARY
from lesionlab.plots import style
from lesionlab.plots.courses import MAIN_MEASURES, Groups, groups_of, readable_trend
from lesionlab.plots.sources import Source
from lesionlab.schema import NEURON_DIMS, VARIABLES
from lesionlab.trends.averages import as_trend
from lesionlab.trends.comparison import compare, least_p_value, twins_of
from lesionlab.trends.periods import births
from lesionlab.trends.shapes import slopes

ALL_RUNS = "all runs together"
EXCESS = tuple(f"excess_{name}" for name in MAIN_MEASURES)
# Each measure that is tested costs the others some power, so the built-in ones are few.
_TESTED = {
    "agents": ("fitness", "n_neurons", "n_steps"),
    "robustness": ("robustness",),
    "topology": (*MAIN_MEASURES, "density", *EXCESS),
    "information": SUMMARY,
    "synergy": ("mean_redundancy", "mean_unique", "mean_synergy", "mean_o_information"),
}
_BESIDE = {
    "topology": (
        *(f"{kind}_{name}" for kind in ("null", "normalised") for name in MAIN_MEASURES),
        *("reachable_fraction", "overlap", "overlap_chance"),
    )
}
_LABELS = ("species",)
_AVERAGED = (*NEURON_DIMS, "element", "partner", "time", "trial", "synapse")
_MOST_LINES, _MOST_MEASURES = 4, 12


class Following:
    def __init__(self, store: Source) -> None:
        self._store = store
        self._measures: dict[str, xr.Dataset] = {}
        self._courses: dict[str, xr.Dataset] = {}

    @property
    def own_analyses(self) -> list[str]:
        """The results of users' measures."""
        return [name for name in self._store.analyses if name not in built_in_measures()]

    def measures(self, analysis: str) -> xr.Dataset:
        """An analysis's followed variables, and what is drawn beside them, in memory."""
        if analysis not in self._measures:
            results = self._store.results(analysis)
            if self._store.by not in (None, "condition") and twins_of(results):
                # Twins are no replicates of their runs.
                results = results.isel(run=results["twin_of"].values == "")
            if results.sizes.get("agent", 0) < 2:
                raise UndefinedError("A trend needs at least two agents.")
            names = [*_TESTED.get(analysis, ()), *_BESIDE.get(analysis, ())]
            kept = {name: results[name] for name in names if name in results}
            if analysis == "agents" or analysis not in _TESTED:
                own = [
                    name
                    for name, array in results.items()
                    if array.dtype.kind in "biuf" and "agent" in array.dims
                    if analysis != "agents" or name not in (*VARIABLES, *_LABELS)
                ]
                kept |= {str(name): _few_lines(results[name]) for name in own[:_MOST_MEASURES]}
            found = xr.Dataset(kept).compute()
            if analysis == "agents":
                found = found[[name for name, one in found.items() if one.max() > one.min()]]
            if not any(one.count() for one in found.values()):
                raise UndefinedError(f"The results of {analysis!r} have no numbers to follow.")
            self._measures[analysis] = found
        return self._measures[analysis]

    def tested(self, analysis: str) -> list[str]:
        return [
            str(name) for name in self.measures(analysis) if name not in _BESIDE.get(analysis, ())
        ]

    def course(self, analysis: str) -> xr.Dataset:
        if analysis not in self._courses:
            self._courses[analysis] = readable_trend(self.measures(analysis), self._store.block)
        return self._courses[analysis]

    @cached_property
    def keys(self) -> dict[str, dict[str, str]]:
        """For each analysis that has a trend, the name of each of its measures in the tests."""
        found: dict[str, dict[str, str]] = {}
        for analysis in (*_TESTED, *self.own_analyses):
            if analysis in self._store.analyses:
                with suppress(UndefinedError):
                    self.course(analysis)
                    taken = {key for keys in found.values() for key in keys.values()}
                    found[analysis] = {
                        name: f"{analysis}.{name}" if name in taken else name
                        for name in self.tested(analysis)
                    }
        return found

    @cached_property
    def _joined(self) -> xr.Dataset:
        """Every tested measure in one dataset, since a test allows only for what it is given."""
        parts = []
        for analysis, keys in self.keys.items():
            results = self.measures(analysis)
            variables = {key: results[name].variable for name, key in keys.items()}
            variables["birth"] = births(results)
            if "death_cause" in results.coords:
                cause = results["death_cause"].variable
                variables["death_cause"] = cause.where(cause != "")
            parts.append(xr.Dataset(variables, {dim: results[dim].values for dim in results.dims}))
        if not parts:
            raise UndefinedError("No measure can be followed over time.")
        joined = xr.merge(parts, join="outer", compat="no_conflicts").set_coords("birth")
        runs = self._store.coordinates
        if "run" not in joined.dims:
            return joined
        return joined.assign_coords(runs.to_dataset().sel(run=joined["run"]).coords)

    @cached_property
    def slopes(self) -> xr.Dataset:
        """Along ``group``, which names the `groups`."""
        course = as_trend(self._joined, None)
        if "run" not in course.dims:
            return slopes(course).expand_dims(group=[""])
        members = [(name, run) for name, runs in self.groups(course).items() for run in runs]
        names, runs = zip(*members, strict=True)
        grouped = course.isel(run=list(runs)).assign_coords(group=("run", np.array(names, object)))
        return slopes(grouped, by="group")

    def groups(self, course: xr.Dataset) -> Groups:
        """Each condition's runs. Unless some are twins, all together show a shared trend best."""
        groups = groups_of(course, self._store.by)
        if len(groups) > 1 and not self._has_twins:
            groups[ALL_RUNS] = list(range(course.sizes["run"]))
        return groups

    @property
    def _has_twins(self) -> bool:
        return bool(twins_of(self._store.coordinates.to_dataset()))

    @property
    def compared_by(self) -> str | None:
        """None if runs are compared with their twins."""
        if self._has_twins and self._store.by in (None, "condition"):
            return None
        if self._store.by is None:
            raise UndefinedError("It takes runs of two or more conditions, or runs with twins.")
        return self._store.by

    @cached_property
    def differences(self) -> xr.Dataset:
        return compare(self._joined, by=self.compared_by)

    @property
    def least_p_value(self) -> float:
        """The smallest that a difference could get."""
        return least_p_value(self._joined, self.compared_by)


def _few_lines(array: xr.DataArray) -> xr.DataArray:
    """A user's variable, averaged over neurons and over whatever would need too many lines."""
    dims = [str(dim) for dim in array.dims if dim not in ("run", "agent")]
    kept = [dim for dim in dims if dim not in _AVERAGED]
    if np.prod([array.sizes[dim] for dim in kept]) > _MOST_LINES:
        kept = []
    if not (averaged := [dim for dim in dims if dim not in kept]):
        return array
    name = array.attrs.get("long_name", str(array.name).replace("_", " "))
    label = f"{name}, mean over {style.listed(averaged)}"
    return array.mean(averaged, keep_attrs=True).assign_attrs(long_name=label)
