"""Means of any result over evolutionary time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, check_count
from lesionlab.schema import Labelled, with_provenance
from lesionlab.trends.periods import (
    NO_PERIOD,
    Periods,
    Window,
    births,
    blocks,
    equal_windows,
    period_sums,
    windows,
)

STATISTICS = ("mean", "standard_error", "count", "undefined")
DEFAULT_BLOCK = 100
DEFAULT_WINDOWS = 20
# A position along one of these means something else in each agent, so it has no mean.
UNALIGNED_DIMS = frozenset({"slot", "knot", "synapse", "parent"})
_VALUES_PER_TASK = 4_000_000


def trend(results: Labelled, *, block: int | None = None, window: Window | None = None) -> Labelled:
    """Average each measure over blocks of agents in birth order, or over windows of time.

    Parameters
    ----------
    results
        Any result over ``agent``, of one run or several. Its coordinate ``birth`` gives the order;
        an agent without one is left out, and if none has one the ids stand in. Text is dropped,
        and so is whatever lies along ``slot`` or ``knot``, which differ between fits.
    block
        Agents in a block, 100 by default as in Lizier et al. The last block may be shorter.
    window
        Instead of blocks: a width of time, or the edges of the windows. All runs share them.

    Returns
    -------
    Each measure over ``period`` and ``statistic``: ``mean``, ``standard_error``, ``count`` (agents
    with a value) and ``undefined`` (agents without). ``birth`` is the period's mean time of birth.
    Agents are related, so the standard error describes a period and tests nothing: see `slopes`
    and `compare`.

    References
    ----------
    Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger, "Functional and Structural Topologies in
    Evolved Neural Networks", section 5.

    Examples
    --------
    >>> size = xr.DataArray([9, 1, np.nan, 3], {"birth": ("agent", [30, 0, 20, 10])}, "agent")
    >>> trend(size, block=2).sel(statistic=["mean", "undefined"]).values
    array([[2., 0.],
           [9., 1.]])
    """
    birth = births(results)
    if window is None:
        block = DEFAULT_BLOCK if block is None else block
        check_count("block", block)
        periods = blocks(birth, results["agent"].values, min(block, results.sizes["agent"]))
    elif block is None:
        periods = windows(birth, window)
    else:
        raise InputError("Give block or window, not both.")
    averages = map_measures(results, partial(_average, periods=periods), "agent", STATISTICS)
    averages = averages.assign_coords(periods.coords)
    return with_provenance(averages, "trend", block=block, window=window)


def is_trend(data: xr.Dataset | xr.DataArray) -> bool:
    labels = getattr(data, "indexes", {})
    return "period" in labels and set(STATISTICS) <= set(labels.get("statistic", ()))


def as_trend(results: Labelled, window: Window | None) -> Labelled:
    """A trend as it is, or else the trend of results, by default over 20 equal windows."""
    if not is_trend(results):
        edges = equal_windows(births(results), DEFAULT_WINDOWS) if window is None else window
        return trend(results, window=edges)
    if window is not None:
        raise InputError("This is a trend already. Leave out window, or pass the results.")
    return results.sel(statistic=list(STATISTICS))


def map_measures(
    data: Labelled,
    function: Callable[[xr.Variable], xr.Variable],
    along: str,
    statistics: Sequence[str],
    *,
    consumed: Sequence[str] = (),
) -> Labelled:
    """Replace each numeric variable that lies along a dimension by its statistics."""
    arrays: Mapping[Hashable, xr.DataArray] = (
        data.data_vars if isinstance(data, xr.Dataset) else {data.name: data}
    )
    measures = {
        name: array.variable
        for name, array in arrays.items()
        if along in array.dims
        and array.dtype.kind in "biuf"
        and UNALIGNED_DIMS.isdisjoint(array.dims)
        and name not in ("birth", "present")
    }
    if not measures:
        raise InputError(
            f"There is no measure to follow: no variable holds numbers along {along!r} that mean "
            "the same in each agent. For compounds, follow compounds(fit)."
        )
    results = {name: function(measure) for name, measure in measures.items()}
    for name, result in results.items():
        result.attrs = measures[name].attrs
    kept = {dim for result in results.values() for dim in result.dims} - {"statistic", *consumed}
    coords = {name: c for name, c in data.coords.variables.items() if kept.issuperset(c.dims)}
    labels = {**coords, "statistic": np.array(statistics, object)}
    if isinstance(data, xr.DataArray):
        return xr.DataArray(results[data.name], labels, name=data.name)
    return xr.Dataset(results, labels, data.attrs)


def reduce_along(
    kernel: Callable[..., NDArray[np.float64]],
    inputs: Sequence[xr.Variable],
    core_dims: Sequence[Sequence[str]],
    sizes: Mapping[str, int],
) -> xr.Variable:
    """Apply a NumPy kernel that consumes ``core_dims`` and makes the dimensions in ``sizes``."""
    whole = [
        variable.chunk(dict.fromkeys(dims, -1)) if variable.chunks else variable
        for variable, dims in zip(inputs, core_dims, strict=True)
    ]
    return xr.apply_ufunc(
        kernel,
        *whole,
        input_core_dims=core_dims,
        output_core_dims=[list(sizes)],
        exclude_dims={dim for dim in sizes if any(dim in dims for dims in core_dims)},
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": dict(sizes), "meta": np.empty(0)},
    )


def _average(measure: xr.Variable, periods: Periods) -> xr.Variable:
    """One task for each run, unless the measure is so large that periods must take turns."""
    index = periods.index
    n_tasks = -(-measure.size // measure.sizes.get("run", 1) // _VALUES_PER_TASK)
    if n_tasks <= 1 or periods.size == 1:
        return _average_part(measure, index, periods.size)
    parts = []
    for group in np.array_split(np.arange(periods.size), min(n_tasks, periods.size)):
        inside = (index >= group[0]) & (index <= group[-1])
        members = np.flatnonzero(np.atleast_2d(inside.values).any(axis=0))
        chosen = {"agent": members if members.size else [0]}
        local = (index - group[0]).where(inside, NO_PERIOD)
        parts.append(_average_part(measure[chosen], local[chosen], group.size))
    return xr.Variable.concat(parts, "period")


def _average_part(measure: xr.Variable, index: xr.Variable, size: int) -> xr.Variable:
    averages = reduce_along(
        partial(_moments, size=size),
        [measure, index],
        [["agent"], ["agent"]],
        {"period": size, "statistic": len(STATISTICS)},
    )
    return averages.transpose(*index.dims[:-1], "period", ...)


def _moments(values: NDArray[Any], index: NDArray[np.intp], size: int) -> NDArray[np.float64]:
    n_agents = period_sums(index, size)
    values, index = np.broadcast_arrays(values.astype(float, copy=False), index)
    index = np.where(np.isfinite(values), index, NO_PERIOD)
    count = period_sums(index, size)
    with np.errstate(all="ignore"):
        mean = period_sums(index, size, values) / count
        squares = period_sums(index, size, (values - np.take_along_axis(mean, index, -1)) ** 2)
        error = np.sqrt(squares / (count * (count - 1)))
    return np.stack([mean, error, count, n_agents - count], axis=-1)
