"""Assign agents to periods: blocks in birth order, or windows of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError

Window = float | Sequence[float] | NDArray[Any]

MAX_WINDOWS = 1_000_000
NO_PERIOD = -1


@dataclass(frozen=True)
class Periods:
    """Each agent's period, or `NO_PERIOD`, and the coordinates that describe the periods."""

    index: xr.Variable
    size: int
    coords: dict[str, xr.Variable]


def births(data: xr.Dataset | xr.DataArray) -> xr.Variable:
    """Times of birth over ``[run], agent``, with NaN for padding.

    Where no birth is known, whole-number ids stand in, since simulators give them out in order.
    """
    if not isinstance(data, xr.Dataset | xr.DataArray) or "agent" not in data.dims:
        raise InputError(
            "A trend needs a Dataset or DataArray with the dimension 'agent', such as the result "
            "of topology() on an archive, or one node of open_results(), as in results['topology']."
        )
    sizes = {dim: data.sizes[dim] for dim in ("run", "agent") if dim in data.dims}
    known = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
    birth = known.get("birth")
    if birth is not None and (birth.dtype.kind not in "iuf" or set(birth.dims) - set(sizes)):
        raise InputError("'birth' must hold one number for each agent: a generation or a step.")
    if birth is None or not np.isfinite(birth.values).any():
        if data["agent"].dtype.kind not in "iu":
            raise InputError(
                "No agent has a time of birth. Add one: assign_coords(birth=('agent', times))."
            )
        birth = xr.Variable("agent", data["agent"].values, {"units": "agent id"})
    times = birth.to_base_variable().set_dims(sizes).values.astype(float)
    counted = np.isfinite(times)
    if "present" in known:
        counted &= known["present"].set_dims(sizes).values.astype(bool)
    if not counted.any():
        raise InputError("There are no agents to follow over time.")
    return xr.Variable(tuple(sizes), np.where(counted, times, np.nan), birth.attrs)


def blocks(birth: xr.Variable, ids: NDArray[Any], block: int) -> Periods:
    """Runs of ``block`` agents in order of birth, and then of id. The last may be shorter."""
    times = birth.values
    id_rank = np.broadcast_to(np.argsort(np.argsort(ids, kind="stable")), times.shape)
    order = np.lexsort((id_rank, times))
    index = np.where(np.isnan(times), NO_PERIOD, np.argsort(order) // block)
    size = int(index.max()) + 1
    in_order = np.take_along_axis(times, order, -1)
    starts = np.arange(size) * block
    dims = (*birth.dims[:-1], "period")
    first = xr.Variable(dims, in_order[..., starts])
    last = xr.Variable(dims, np.fmax.reduceat(in_order, starts, axis=-1))
    return _periods(birth, index, first, last)


def windows(birth: xr.Variable, window: Window) -> Periods:
    """Windows of one width that start at its multiples, or windows between the given edges."""
    times = birth.values
    edges = _edges(window, np.nanmin(times), np.nanmax(times))
    index = np.searchsorted(edges[:-1], times, side="right") - 1
    index[~(times <= edges[-1])] = NO_PERIOD
    if index.max() == NO_PERIOD:
        raise InputError(f"No agent was born between {edges[0]:g} and {edges[-1]:g}.")
    return _periods(
        birth, index, xr.Variable("period", edges[:-1]), xr.Variable("period", edges[1:])
    )


def equal_windows(birth: xr.Variable, count: int) -> NDArray[np.float64]:
    """The edges of ``count`` equal windows from the first birth to the last."""
    first, last = np.nanmin(birth.values), np.nanmax(birth.values)
    return np.linspace(first, last, count + 1) if last > first else np.array([first, first + 1])


def _edges(window: Window, first: float, last: float) -> NDArray[np.float64]:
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


def _periods(
    birth: xr.Variable, index: NDArray[np.intp], start: xr.Variable, end: xr.Variable
) -> Periods:
    size = start.sizes["period"]
    dims = (*birth.dims[:-1], "period")
    n_agents = period_sums(index, size)
    mean_birth = period_sums(index, size, birth.values) / np.where(n_agents, n_agents, np.nan)
    units = {"units": birth.attrs["units"]} if "units" in birth.attrs else {}
    coords = {
        "period": xr.Variable("period", np.arange(size)),
        "birth": xr.Variable(dims, mean_birth, birth.attrs),
        "period_start": xr.Variable(start.dims, start.values, units),
        "period_end": xr.Variable(end.dims, end.values, units),
        "n_agents": xr.Variable(dims, n_agents),
    }
    return Periods(xr.Variable(birth.dims, index), size, coords)


def period_sums(
    index: NDArray[np.intp], size: int, values: NDArray[np.float64] | None = None
) -> NDArray[Any]:
    """Sums, or counts, by period along the last axis, always added in the agents' order."""
    batch = index.shape[:-1]
    n_cells = int(np.prod(batch)) * (size + 1)
    # Each row has one spare cell in front, which takes the agents that are in no period.
    cells = index + np.arange(1, n_cells + 1, size + 1).reshape(*batch, 1)
    sums = np.bincount(cells.ravel(), None if values is None else values.ravel(), n_cells)
    return sums.reshape(*batch, size + 1)[..., 1:]
