"""Assign agents to periods: blocks in birth order, or windows of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.trends.measures import variables_of

Window = float | Sequence[float] | NDArray[Any]

MAX_WINDOWS = 1_000_000
_RARE_SURVIVORS = 0.01


@dataclass(frozen=True)
class Periods:
    """A run's period p holds the agents at ``order[run, bounds[run, p] : bounds[run, p + 1]]``."""

    order: Indices
    bounds: Indices

    def part(self, first: int, stop: int) -> tuple[Indices, "Periods"]:
        """The positions of the agents of some periods, and those periods among these agents."""
        bounds = self.bounds[:, first : stop + 1]
        places = bounds[:, :1] + np.arange(np.ptp(bounds, axis=1).max() or 1)
        places = np.minimum(places, bounds[:, -1:] - 1)  # A run with fewer repeats its last.
        members, order = np.unique(np.take_along_axis(self.order, places, 1), return_inverse=True)
        return members, Periods(order, bounds - bounds[:, :1])


def births(data: xr.Dataset | xr.DataArray) -> xr.Variable:
    """Times of birth over ``[run], agent``, with NaN for padding.

    Where no birth is known, whole-number ids stand in, since simulators give them out in order.
    """
    if "agent" not in data.dims:
        raise InputError(
            "A trend needs results with the dimension 'agent', such as the result "
            "of topology() on an archive, or one node of open_results(), as in results['topology']."
        )
    sizes = {dim: data.sizes[dim] for dim in ("run", "agent") if dim in data.dims}
    known = variables_of(data)
    birth = known.get("birth")
    if birth is not None and (birth.dtype.kind not in "iuf" or set(birth.dims) - set(sizes)):
        raise InputError("'birth' must hold one number for each agent: a generation or a step.")
    birth = None if birth is None else birth.to_base_variable().compute()
    if birth is None or not np.isfinite(birth.values).any():
        if data["agent"].dtype.kind not in "iu":
            raise UndefinedError(
                "No agent has a time of birth. Add one: assign_coords(birth=('agent', times))."
            )
        birth = xr.Variable("agent", data["agent"].values, {"units": "agent id"})
    times = birth.set_dims(sizes).values.astype(float)
    uncounted = ~np.isfinite(times)
    if "present" in known:
        uncounted |= known["present"].set_dims(sizes).values != 1
    if uncounted.all():
        raise UndefinedError("There are no agents to follow over time.")
    times[uncounted] = np.nan
    return xr.Variable(tuple(sizes), times, birth.attrs)


def divide(
    birth: xr.Variable, ids: NDArray[Any], block: int | None, window: Window | None
) -> tuple[Periods, dict[str, xr.Variable]]:
    """Blocks, or else windows, and the coordinates that describe them.

    Agents are taken in order of birth, and then of id, however they are stored.
    """
    by_id = np.argsort(ids)
    times = np.atleast_2d(birth.values).take(by_id, 1)
    order = np.argsort(times, kind="stable")
    times = np.stack([run.take(places) for run, places in zip(times, order, strict=True)])
    counts = np.array([[np.searchsorted(run, np.inf)] for run in times])
    sizes = dict(birth.sizes)
    del sizes["agent"]

    def by_period(values: NDArray[Any], attrs: Any = None) -> xr.Variable:
        return xr.Variable((*sizes, "period"), values.reshape(*sizes.values(), -1), attrs)

    units = {"units": birth.attrs["units"]} if "units" in birth.attrs else {}
    if block is not None:
        step = min(block, len(ids))
        bounds = np.minimum(np.arange(0, counts.max() + step, step), counts)
        ends = (np.take_along_axis(times, at, 1) for at in (bounds[:, :-1], bounds[:, 1:] - 1))
        start, end = (by_period(np.where(np.diff(bounds), at, np.nan), units) for at in ends)
    else:
        edges = _edges(window, np.nanmin(times), np.nanmax(times))
        closed = np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
        bounds = np.stack([np.searchsorted(run, closed) for run in times])
        if not np.diff(bounds).any():
            raise InputError(f"No agent was born between {edges[0]:g} and {edges[-1]:g}.")
        start, end = (xr.Variable("period", at, units) for at in (edges[:-1], edges[1:]))
    n_agents = np.diff(bounds)
    # The added 0 keeps the last bound inside the array. An empty period's sum is not used.
    padded = np.pad(times, [(0, 0), (0, 1)])
    sums = [np.add.reduceat(run, at)[:-1] for run, at in zip(padded, bounds, strict=True)]
    coords = {
        "period": xr.Variable("period", np.arange(n_agents.shape[1])),
        "birth": by_period(sums / np.where(n_agents, n_agents, np.nan), birth.attrs),
        "period_start": start,
        "period_end": end,
        "n_agents": by_period(n_agents),
    }
    return Periods(by_id.take(order), bounds), coords


def finished_cohorts(survived: xr.Variable, periods: Periods) -> xr.Variable:
    """Whether each agent's period has no survivor, and comes before survivors become common.

    From then on only short lives are complete, even in a period that has no survivor itself.
    """
    alive = np.atleast_2d(survived.values)
    finished = np.zeros(alive.shape, bool)
    for run, (order, bounds) in enumerate(zip(periods.order, periods.bounds, strict=True)):
        survivors = np.append(0, alive[run, order].cumsum())[bounds]
        # Where this is lowest, the best rising fit to the share of survivors passes the rare share.
        common = np.argmin(survivors - _RARE_SURVIVORS * bounds)
        is_over = (np.diff(survivors) == 0) & (np.arange(len(bounds) - 1) < common)
        finished[run, order[bounds[0] : bounds[-1]]] = is_over.repeat(np.diff(bounds))
    return xr.Variable(survived.dims, finished.reshape(survived.shape))


def equal_windows(birth: xr.Variable, count: int) -> Floats:
    """The edges of ``count`` equal windows from the first birth to the last."""
    first, last = np.nanmin(birth.values), np.nanmax(birth.values)
    return np.linspace(first, last, count + 1) if last > first else np.array([first, first + 1])


def _edges(window: Window | None, first: float, last: float) -> Floats:
    if isinstance(window, Real) and not isinstance(window, bool) and 0 < float(window) < np.inf:
        width = float(window)
        if (last - first) / width > MAX_WINDOWS:
            raise InputError(
                f"window={width:g} gives over {MAX_WINDOWS:,} windows, since births run from "
                f"{first:g} to {last:g}. Choose a wider one."
            )
        edges = np.arange(first // width, last // width + 2) * width
        edges[0], edges[-1] = min(edges[0], first), max(edges[-1], last)  # against rounding
        return edges
    edges = np.asarray(window)
    usable = edges.ndim == 1 and edges.size > 1 and edges.dtype.kind in "iuf"
    if not (usable and np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()):
        raise InputError(
            f"window must be a positive width or a list of increasing edges, not {window!r}."
        )
    return edges.astype(float)
