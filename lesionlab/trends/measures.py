"""Apply one NumPy kernel to the measures of a result, in memory or as one Dask task."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError
from lesionlab.inputs import Data, as_dataset
from lesionlab.schema import Labelled

Label = TypeVar("Label")
Variables = Mapping[Hashable, xr.Variable]

# A position along one of these means something else in each agent, so it has no mean.
_UNALIGNED_DIMS = frozenset({"slot", "knot", "synapse", "parent"})
_LABELS = ("birth", "present", "genome_id")
_COURSE_DIMS = ("statistic", "run", "period")


def as_results(data: Data, by: str | None = None) -> Any:
    """An array or a dataset. If ``by`` is a variable with one value a run, it labels the runs."""
    if not isinstance(by, str | None):
        raise InputError(f"by names one coordinate, not {by!r}. Join several into one label.")
    results = data if isinstance(data, xr.DataArray) else as_dataset(data)
    known = variables_of(results)
    if by is None or by not in known or "run" not in known[by].dims:
        return results
    if known[by].ndim > 1 or by not in results.coords:
        rows = known[by].transpose("run", ...).values.reshape(results.sizes["run"], -1)
        labels = [pd.unique(row[pd.notna(row) & (row != "")]) for row in rows]
        if max(map(len, labels)) > 1:
            raise InputError(
                f"{by!r} differs within a run, so it cannot label runs. If runs of several "
                "conditions share a name, such as their seed, give each a name of its own."
            )
        first = pd.Series([next(iter(each), np.nan) for each in labels]).to_numpy()
        return results.drop_vars(by).assign_coords({by: ("run", first)})
    return results


def variables_of(data: xr.Dataset | xr.DataArray) -> Variables:
    """All that the data has a name for."""
    return data.variables if isinstance(data, xr.Dataset) else data.coords.variables


def measures_of(data: xr.Dataset | xr.DataArray, along: str) -> Variables:
    """The variables that hold numbers along a dimension, whatever made them."""
    variables: Variables = (
        {name: data.variables[name] for name in data.data_vars}
        if isinstance(data, xr.Dataset)
        else {data.name: data.variable}
    )
    measures = {
        name: variable
        for name, variable in variables.items()
        if along in variable.dims
        and variable.dtype.kind in "biuf"
        and _UNALIGNED_DIMS.isdisjoint(variable.dims)
        and name not in _LABELS
    }
    if not measures:
        raise InputError(
            f"There is no measure to follow: no variable holds numbers along {along!r} that mean "
            "the same in each agent. For compounds, follow compounds(fit)."
        )
    return measures


def assemble(
    data: Labelled, results: Variables, statistics: Sequence[str], coords: Mapping[Any, Any]
) -> Labelled:
    """The statistics of each measure in place of its values, with ``coords`` added."""
    for name, result in results.items():
        result.attrs = (data if isinstance(data, xr.DataArray) else data.variables[name]).attrs
    dims = {dim for result in results.values() for dim in result.dims}
    kept = {name: c for name, c in data.coords.variables.items() if dims.issuperset(c.dims)}
    labels: dict[Any, Any] = {**kept, **coords, "statistic": np.array(statistics, object)}
    if isinstance(data, xr.DataArray):
        return xr.DataArray(results[data.name], labels, name=data.name)
    if taken := [name for name in results if name in labels]:
        raise InputError(f"The result has its own {taken[0]!r}. Use rename() on that measure.")
    return xr.Dataset(results, labels, data.attrs)


def reduce_course(
    course: xr.Dataset | xr.DataArray, kernel: Callable[..., Floats], made: Mapping[str, int]
) -> Variables:
    """Call a kernel once, as `reduce_cells` does, on the cells of all the measures of a trend."""
    measures = measures_of(course, "period")
    lengths = [course.sizes.get(dim, 1) for dim in _COURSE_DIMS]
    shared = dict(zip(_COURSE_DIMS, lengths, strict=True))
    cells = {
        name: {dim: size for dim, size in measure.sizes.items() if dim not in shared}
        for name, measure in measures.items()
    }
    flat = [
        measure.set_dims({**shared, **cells[name]}).data.reshape(*lengths, -1)
        for name, measure in measures.items()
    ]
    joined = xr.Variable((*shared, "cell"), np.concatenate(flat, axis=-1))
    joined = joined if joined.chunks is None else joined.chunk(-1)
    result = reduce_cells(kernel, joined, consumed=_COURSE_DIMS, made=made).data
    *first, last = made
    bounds = pairwise(accumulate((each.shape[-1] for each in flat), initial=0))
    return {
        name: xr.Variable(
            (*first, *sizes, last),
            result[..., start:stop, :].reshape(*result.shape[:-2], *sizes.values(), made[last]),
        )
        for (name, sizes), (start, stop) in zip(cells.items(), bounds, strict=True)
    }


def reduce_cells(
    kernel: Callable[..., Floats],
    measure: xr.Variable,
    *arguments: Any,
    consumed: Sequence[str],
    made: Mapping[str, int],
) -> xr.Variable:
    """Call a kernel on whole dimensions, with all the others flattened into one axis of cells.

    The kernel gets an array over ``*consumed, cell``, of length 1 where the measure lacks a
    dimension. It returns one over ``made``, with the cells before the last of those.
    """
    kept = [axis for axis, dim in enumerate(measure.dims) if dim not in consumed]
    axes = [measure.dims.index(dim) for dim in consumed if dim in measure.dims]
    shape = [measure.sizes.get(dim, 1) for dim in consumed]
    task = partial(_on_block, kernel, axes, shape, list(made.values()))
    *first, last = made
    dims = (*first, *(measure.dims[axis] for axis in kept), last)
    if isinstance(measure.data, np.ndarray):  # Quicker to tell than by its chunks.
        return xr.Variable(dims, task(measure.data, *arguments))
    import dask.array

    places = {dim: measure.ndim + at for at, dim in enumerate(made)}
    data = dask.array.blockwise(
        task,
        (*(places[dim] for dim in first), *kept, places[last]),
        *(measure.data, tuple(range(measure.ndim))),
        *(item for argument in arguments for item in (argument, None)),
        new_axes={places[dim]: size for dim, size in made.items()},
        concatenate=True,
        token="trend",
        meta=np.empty((0,) * len(dims)),
    )
    return xr.Variable(dims, data)


def _on_block(
    kernel: Callable[..., Floats],
    axes: list[int],
    shape: list[int],
    made: list[int],
    block: NDArray[Any],
    *arguments: Any,
) -> Floats:
    block = np.moveaxis(block, axes, range(len(axes)))
    cells = block.shape[len(axes) :]
    with np.errstate(all="ignore"):
        result = kernel(block.reshape(*shape, math.prod(cells)), *arguments)
    return result.reshape(*made[:-1], *cells, made[-1])


def mean_and_error(
    values: Floats, axis: int | tuple[int, ...] = -1
) -> tuple[Floats, Floats, Floats]:
    """The mean of the values that are not NaN, its standard error, and their number."""
    count = (~np.isnan(values)).sum(axis).astype(float)
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis) / count
        squares = np.nansum((values - np.expand_dims(mean, axis)) ** 2, axis)
        return mean, np.sqrt(squares / (count * (count - 1))), count


def positions(labels: Iterable[Label]) -> dict[Label, list[int]]:
    """Where each label stands, in order of first appearance."""
    found: dict[Label, list[int]] = {}
    for position, label in enumerate(labels):
        found.setdefault(label, []).append(position)
    return found
