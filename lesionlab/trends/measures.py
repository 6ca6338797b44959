"""Apply one NumPy kernel to each measure of a result, in memory or as one Dask task."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError
from lesionlab.schema import Labelled

Label = TypeVar("Label")

# A position along one of these means something else in each agent, so it has no mean.
_UNALIGNED_DIMS = frozenset({"slot", "knot", "synapse", "parent"})


def map_measures(
    data: Labelled,
    function: Callable[[xr.Variable], xr.Variable],
    along: str,
    statistics: Sequence[str],
    coords: Mapping[Any, Any],
) -> Labelled:
    """Replace each numeric variable along a dimension by its statistics, and add ``coords``."""
    variables: Mapping[Hashable, xr.Variable] = (
        {name: data.variables[name] for name in data.data_vars}
        if isinstance(data, xr.Dataset)
        else {data.name: data.variable}
    )
    results = {
        name: function(variable)
        for name, variable in variables.items()
        if along in variable.dims
        and variable.dtype.kind in "biuf"
        and _UNALIGNED_DIMS.isdisjoint(variable.dims)
        and name not in ("birth", "present")
    }
    if not results:
        raise InputError(
            f"There is no measure to follow: no variable holds numbers along {along!r} that mean "
            "the same in each agent. For compounds, follow compounds(fit)."
        )
    for name, result in results.items():
        result.attrs = variables[name].attrs
    dims = {dim for result in results.values() for dim in result.dims}
    kept = {name: c for name, c in data.coords.variables.items() if dims.issuperset(c.dims)}
    labels: dict[Any, Any] = {**kept, **coords, "statistic": np.array(statistics, object)}
    if isinstance(data, xr.DataArray):
        return xr.DataArray(results[data.name], labels, name=data.name)
    return xr.Dataset(results, labels, data.attrs)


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
    if measure.chunks is None:
        return xr.Variable(dims, task(measure.values, *arguments))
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


def mean_and_error(values: Floats, axis: int = -1) -> tuple[Floats, Floats, Floats]:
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
