"""Means of any result over evolutionary time."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import Data, align_labels
from lesionlab.schema import with_provenance
from lesionlab.trends.measures import (
    Variables,
    as_results,
    assemble,
    measures_of,
    reduce_cells,
    variables_of,
)
from lesionlab.trends.periods import (
    Periods,
    Window,
    births,
    divide,
    equal_windows,
    finished_cohorts,
)

STATISTICS = ("mean", "standard_error", "count", "undefined")
DEFAULT_BLOCK = 100
DEFAULT_WINDOWS = 20
_KNOWN_AT_DEATH = ("n_steps", "death", "fitness")
_VALUES_PER_TASK = 4_000_000
_CELLS_AT_ONCE = 16


def trend(results: Data, *, block: int | None = None, window: Window | None = None) -> Any:
    """Average each measure over blocks of agents in birth order, or over windows of time.

    Parameters
    ----------
    results
        Any numbers over ``agent``, of one run or several, or a data frame with a row an agent.
        ``birth`` gives the order; an agent without one is left out, and if none has one the ids
        stand in. Text is dropped, and so is whatever lies along ``slot`` or ``knot``. Neurons and
        elements with ids of their own are followed by those.
    block
        Agents in a block, 100 by default as in Lizier et al. The last block may be shorter.
    window
        Instead of blocks: a width of time, or the edges of the windows. All runs share them.

    Returns
    -------
    Each measure over ``period`` and ``statistic``: ``mean``, ``standard_error``, ``count`` (agents
    with a value) and ``undefined`` (agents without). ``birth`` is the period's mean time of birth.
    Agents are related, so the standard error describes a period and tests nothing: see `bands`,
    `slopes` and `compare`. ``n_steps`` and ``death`` are undefined in periods that have not
    finished dying, going by ``death_cause``. So is ``fitness``, unless the survivors have one.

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
    if window is None:
        block = DEFAULT_BLOCK if block is None else block
        check_count("block", block)
    elif block is not None:
        raise InputError("Give block or window, not both.")
    results = as_results(results)
    if any(f"{dim}_id" in variables_of(results) for dim in results.dims):
        results = align_labels(results)
    birth = births(results)
    periods, coords = divide(birth, results["agent"].values, block, window)
    made: dict[Any, int] = {**coords["n_agents"].sizes, "statistic": len(STATISTICS)}
    measures = dict(measures_of(results, "agent"))
    if (cause := variables_of(results).get("death_cause")) is not None:
        measures |= _complete_lives(measures, cause, birth, periods)
    average = partial(_average, periods=periods, made=made, shared={})
    averages = {name: average(measure) for name, measure in measures.items()}
    course = assemble(results, averages, STATISTICS, coords)
    return with_provenance(course, "trend", block=block, window=window)


def is_trend(data: xr.Dataset | xr.DataArray) -> bool:
    labels = getattr(data, "indexes", {})
    return "period" in labels and set(STATISTICS) <= set(labels.get("statistic", ()))


def as_trend(results: xr.Dataset | xr.DataArray, window: Window | None) -> Any:
    """A trend as it is, or else the trend of results, by default over 20 equal windows."""
    if not is_trend(results):
        edges = equal_windows(births(results), DEFAULT_WINDOWS) if window is None else window
        return trend(results, window=edges)
    if window is not None:
        raise InputError("This is a trend already. Leave out window, or pass the results.")
    in_order = tuple(results.indexes["statistic"]) == STATISTICS
    return results if in_order else results.sel(statistic=list(STATISTICS))


def _complete_lives(
    measures: Variables, cause: xr.Variable, birth: xr.Variable, periods: Periods
) -> Variables:
    """What only death settles, without the periods in which just the short lives have ended."""
    if not (names := measures.keys() & _KNOWN_AT_DEATH):
        return {}
    survived = (cause.to_base_variable().set_dims(birth.sizes) == "survived").compute()
    known = dict.fromkeys(names, finished_cohorts(survived, periods))
    if "fitness" in names:
        known["fitness"] = known["fitness"] | (measures["fitness"].notnull() & survived).any(
            "agent"
        )
    return {name: measures[name].where(known[name]) for name in names}


def _average(
    measure: xr.Variable, periods: Periods, made: dict[str, int], shared: dict[Any, Any]
) -> xr.Variable:
    """One task, unless a lazy measure is so large that its periods must take turns."""
    average = partial(reduce_cells, _averages, consumed=("run", "agent"))
    if isinstance(measure.data, np.ndarray):
        return average(measure, periods, made=made)
    from dask.delayed import delayed

    n_turns = min(measure.size // _VALUES_PER_TASK + 1, made["period"])
    parts = []
    for first, stop in pairwise(turn * made["period"] // n_turns for turn in range(n_turns + 1)):
        # All measures refer to one copy of the agents' order, to keep the graph small.
        if (first, stop) not in shared:
            members, part = periods.part(first, stop) if n_turns > 1 else (slice(None), periods)
            shared[first, stop] = members, delayed(part, pure=True, traverse=False)
        members, part = shared[first, stop]
        sizes = made | {"period": stop - first}
        parts.append(average(measure[{"agent": members}], part, made=sizes))
    return xr.Variable.concat(parts, "period") if n_turns > 1 else parts[0]


def _averages(values: NDArray[Any], periods: Periods) -> Floats:
    """`STATISTICS` over ``run, period, cell``. Periods are summed whole, whatever the chunks."""
    from lesionlab.trends.averages_kernels import average_periods

    n_runs, n_bounds = periods.bounds.shape
    averages = np.empty((n_runs, n_bounds - 1, values.shape[-1], len(STATISTICS)))
    for run, (order, bounds) in enumerate(zip(periods.order, periods.bounds, strict=True)):
        for first in range(0, values.shape[-1], _CELLS_AT_ONCE):
            cells = slice(first, first + _CELLS_AT_ONCE)
            # The copy brings the values into the cache, where the kernel reads them out of order.
            rows = np.array(values[run % len(values), :, cells], float, order="C")
            averages[run, :, cells] = average_periods(rows, order.view(np.uintp), bounds)
    return averages
