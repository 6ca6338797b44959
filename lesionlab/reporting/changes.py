"""How each followed measure changed, and how conditions differ, as rows of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.plots import canvas, style
from lesionlab.plots.courses import banded
from lesionlab.plots.stores import Store
from lesionlab.trends.shapes import plateau


@dataclass(frozen=True)
class Line:
    """One curve of a figure: a measure, at a label of each dimension such as ``network``."""

    analysis: str
    name: str
    key: str
    at: dict[str, Any]
    quantity: str
    part: str

    @property
    def words(self) -> str:
        if "network" in self.at:
            return f"{self.quantity} of the {self.part} network"
        return f"{self.quantity} ({self.part})" if self.part else self.quantity


@dataclass(frozen=True)
class Change:
    """``ends`` are the line's first and last points in its figure, and ``nulls`` their nulls."""

    line: Line
    condition: str
    runs: list[int]
    ends: tuple[float, float]
    nulls: tuple[float, float]
    slope: float
    p_value: float
    bends: list[float]


@dataclass(frozen=True)
class Difference:
    line: Line
    contrast: str
    difference: float
    standard_error: float
    time: float
    count: float
    p_value: float


def lines_of(store: Store) -> Iterator[Line]:
    for analysis, keys in store.following.keys.items():
        means = store.following.course(analysis).sel(statistic="mean", drop=True)
        for name, key in keys.items():
            dims = [str(dim) for dim in means[name].dims if dim not in ("run", "period")]
            for part, values in canvas.series(means[name], "run", "period"):
                at = {dim: values[dim].item() for dim in dims}
                part = style.NETWORK_NAMES.get(part, part)
                yield Line(analysis, name, key, at, style.quantity(values), part)


def changes_of(store: Store) -> list[Change]:
    following, found = store.following, []
    lines = list(lines_of(store))
    for analysis, keys in following.keys.items():
        course = following.course(analysis)
        bends = plateau(course[list(keys)]).sel(statistic="time")
        curves = {
            condition: (runs, banded(course, runs)[0].sel(statistic="mean"))
            for condition, runs in following.groups(course).items()
        }
        for line in (line for line in lines if line.analysis == analysis):
            for condition, (runs, means) in curves.items():
                values = means[line.name].sel(line.at).values
                if not (known := np.flatnonzero(~np.isnan(values))).size:
                    continue
                null = means.get(f"null_{line.name}")
                nulls = values * np.nan if null is None else null.sel(line.at).values
                first, last = known[[0, -1]]
                ends, null_ends = (values[first], values[last]), (nulls[first], nulls[last])
                times = np.atleast_1d(bends[line.name].sel(line.at))[runs]
                levelled = list(times[~np.isnan(times)])
                test = following.slopes[line.key].sel(line.at | {"group": condition})
                slope, p_value = test.sel(statistic=["slope", "p_value"]).values
                found.append(
                    Change(line, condition, runs, ends, null_ends, slope, p_value, levelled)
                )
    return found


def differences_of(store: Store) -> list[Difference]:
    """Raises `UndefinedError` if there are no conditions to compare."""
    tests: xr.Dataset = store.following.differences
    count = "n_pairs" if store.following.compared_by is None else "n_runs"
    tests = tests.sel(statistic=["difference", "standard_error", "time", count, "p_value"])
    tests = tests if "contrast" in tests.dims else tests.expand_dims("contrast")
    return [
        Difference(line, str(contrast), *row)
        for line in lines_of(store)
        for contrast, row in zip(
            tests["contrast"].values, tests[line.key].sel(line.at).values, strict=True
        )
        if not np.isnan(row[0])
    ]
