"""The shape of a trend: its slope, and the time at which it levels off."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError
from lesionlab.inputs import Data
from lesionlab.schema import with_provenance
from lesionlab.trends.averages import as_trend
from lesionlab.trends.measures import as_results, assemble, mean_and_error, positions, reduce_course
from lesionlab.trends.periods import Window
from lesionlab.trends.replicates import replicates

SLOPE_STATISTICS = ("slope", "standard_error", "low", "high", "p_value", "n_runs", "p_uncorrected")
PLATEAU_STATISTICS = ("time", "start", "level")
_FEWEST_PERIODS = 6
_LATEST_BEND = 0.75
_BENDS_TRIED = 150


def slopes(results: Data, *, by: str | None = "condition", window: Window | None = None) -> Any:
    """The change of each measure per unit of time, tested with the run as the unit.

    Each run gives one least-squares slope, and a t-test asks whether the runs' mean slope is zero.
    That mean must also exceed what drift could give, judged by how the runs wander over time.
    The p-values and intervals allow for every slope in the result, so pass only the measures that
    you ask about. The agents of a run are related, so a single run gets a slope and no p-value.

    Parameters
    ----------
    results
        Results over ``agent``, or a `trend` of them.
    by
        The coordinate along ``run`` that groups replicates. ``"run"`` gives each run's own slope,
        and None takes all runs as one group.
    window
        As in `trend`; by default 20 equal windows. Each weighs as much as it has values.

    Returns
    -------
    Each measure over ``by`` (if there are several runs) and ``statistic``: ``slope``,
    ``standard_error``, Bonferroni's 95% interval from ``low`` to ``high``, Holm's ``p_value``,
    ``n_runs``, and the ``p_uncorrected`` of that slope alone.

    Examples
    --------
    >>> size = xr.DataArray([1, 2, 3, 4], {"birth": ("agent", [0, 10, 20, 30])}, "agent")
    >>> slopes(size).sel(statistic=["slope", "p_value"]).values
    array([0.1, nan])
    """
    course = as_trend(as_results(results, by), window)
    groups, coords = replicates(course, by)
    made = dict.fromkeys(coords, len(groups)) | {"statistic": len(SLOPE_STATISTICS)}
    kernel = partial(_tested_slopes, time=_times(course), groups=groups)
    result = assemble(course, reduce_course(course, kernel, made), SLOPE_STATISTICS, coords)
    return with_provenance(result, "slopes", by=by, window=window)


def plateau(results: Data, *, tolerance: float = 0.2, window: Window | None = None) -> Any:
    """The time at which each measure levels off, in each run.

    A line that bends and then stays flat is fitted to the trend. The bend counts only if the last
    quarter of the run is flat, the bent line fits clearly better than a straight one, and what
    change remains after the bend is at most ``tolerance`` times the change before it.

    Parameters
    ----------
    results
        Results over ``agent``, or a `trend` of them. At least six periods must have values.
    tolerance
        The change that may remain after the bend, as a share of the change before it.
    window
        As in `trend`; by default 20 equal windows.

    Returns
    -------
    Each measure over ``statistic``: the ``time`` of the bend, and the fitted values at the
    ``start`` and on the ``level``. All are NaN if the measure never changes or never levels off.

    Examples
    --------
    >>> birth = np.arange(101)
    >>> size = xr.DataArray(5 + np.minimum(birth, 30), {"birth": ("agent", birth)}, "agent")
    >>> plateau(size, window=1).values.round()
    array([30.,  5., 35.])
    """
    if not isinstance(tolerance, Real) or not float(tolerance) > 0:
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}.")
    course = as_trend(as_results(results), window)
    made = {dim: size for dim, size in course.sizes.items() if dim == "run"} | {"statistic": 3}
    kernel = partial(_bends, time=_times(course), tolerance=tolerance)
    result = assemble(course, reduce_course(course, kernel, made), PLATEAU_STATISTICS, {})
    return with_provenance(result, "plateau", tolerance=tolerance, window=window)


def _times(course: xr.Dataset | xr.DataArray) -> Floats:
    """The mean times of birth over ``run, period, cell``."""
    return np.atleast_2d(course["birth"].transpose(..., "period").values)[..., None]


def _centred(values: Floats, weight: Floats) -> Floats:
    """Values less their weighted mean over the periods, or 0 if they differ only by rounding."""
    values = np.where(weight > 0, values, 0)
    centre = (weight * values).sum(-2, keepdims=True) / weight.sum(-2, keepdims=True)
    deviations = np.where(weight > 0, values - centre, 0)
    return deviations * (np.abs(deviations) > 1e-12 * np.abs(centre)).any(-2, keepdims=True)


def _leverage(weight: Floats, time: Floats) -> Floats:
    """How much the slope rises with each period's mean."""
    time = _centred(time, weight)
    return weight * time / (weight * time**2).sum(-2, keepdims=True)


def _slope(mean: Floats, weight: Floats, time: Floats) -> Floats:
    return (_leverage(weight, time) * _centred(mean, weight)).sum(-2)


def _tested_slopes(course: Floats, time: Floats, groups: list[list[int]]) -> Floats:
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    means, weights = course[0], np.nan_to_num(course[2])
    slope, leverage = _slope(means, weights, time), _leverage(weights, time)
    mean, error, count = np.stack([mean_and_error(slope[runs], 0) for runs in groups], 1)
    by_drift = np.array([_drift_error(means[runs], leverage[runs]) for runs in groups])
    freedom = np.where(count > 1, count - 1, np.nan)
    # Runs with one and the same slope are copies, and no evidence of how runs vary.
    t = np.abs(mean) / np.where(error > 1e-12 * np.abs(mean), error, np.nan)
    z = np.where(by_drift > 0, np.abs(mean) / by_drift, np.inf)
    alone = 2 * np.maximum(stdtr(freedom, -t), ndtr(-z))
    level = 1 - 0.025 / max(int(np.count_nonzero(alone == alone)), 1)
    margin = np.maximum(stdtrit(freedom, level) * error, ndtri(level) * by_drift)
    return np.stack([mean, error, mean - margin, mean + margin, _holm(alone), count, alone], -1)


def _drift_error(means: Floats, leverage: Floats) -> Floats:
    """The error of the runs' mean slope if each is a random walk, with steps like those seen.

    Where drift takes most runs a little way down and a few far up, the runs of a small study often
    all go down. Their slopes then agree too well, but their steps still show the drift.
    """
    known_first = np.argsort(np.isnan(means), axis=1, kind="stable")
    means, leverage = (np.take_along_axis(each, known_first, 1) for each in (means, leverage))
    steps = np.diff(means, axis=1)
    usual, _, n_runs = mean_and_error(steps, 0)
    own = (steps - usual) * np.sqrt(n_runs / (n_runs - 1))
    variance, _, n_steps = mean_and_error(own**2, (0, 1))
    rebound = np.nan_to_num(mean_and_error(own[:, 1:] * own[:, :-1], (0, 1))[0])
    # Noise in a period's mean is undone by the next step, so it is no drift. Two standard errors
    # more are taken off, since noise alone would otherwise often pass for some.
    lasting = variance + 2 * rebound + 6 * np.minimum(rebound, 0) / np.sqrt(n_steps)
    # A step moves all later periods, and their leverage is that of the earlier ones but for sign.
    reach, _, n_slopes = mean_and_error((leverage.cumsum(axis=1) ** 2).sum(axis=1), 0)
    return np.sqrt(np.fmax(lasting * reach / n_slopes, 0))


def _holm(p_values: Floats) -> Floats:
    """P-values that hold the chance of any false finding among all those that are not NaN."""
    rising = np.argsort(p_values, axis=None)[: np.count_nonzero(p_values == p_values)]
    corrected = np.full(p_values.shape, np.nan)
    scaled = p_values.flat[rising] * np.arange(len(rising), 0, -1)
    corrected.flat[rising] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected


def _bends(course: Floats, time: Floats, tolerance: float) -> Floats:
    """`PLATEAU_STATISTICS` over ``run, cell``. Cells known in the same periods go together."""
    means, weights = course[0], course[2]
    results = np.full((len(means), means.shape[-1], 3), np.nan)
    for run, times in enumerate(np.broadcast_to(time, (*means.shape[:2], 1))):
        known = weights[run].T > 0
        for cells in positions(row.tobytes() for row in known).values():
            periods = known[cells[0]]
            if periods.sum() >= _FEWEST_PERIODS and np.ptp(times[periods]) > 0:
                part = np.ix_(periods, cells)
                results[run, cells] = _bend(
                    means[run][part], weights[run][part], times[periods], tolerance
                )
    return results


def _bend(mean: Floats, weight: Floats, time: Floats, tolerance: float) -> Floats:
    """The best line that bends and stays flat, for each column of a table of periods by cells."""
    first, last = time.min(), time.max()
    # The last candidate bends at the end of the run, so it is the straight line.
    bends = np.linspace(time[time > first].min(), last, _BENDS_TRIED)
    bends = np.union1d(bends, time[time > first]) if len(time) <= _BENDS_TRIED else bends
    ramps = np.minimum(time.T, bends[:, None]) - first
    deviations, total = _centred(mean, weight), weight.sum(0)
    centres = ramps @ weight / total
    covariances = ramps @ (weight * deviations)
    rates = covariances / (ramps**2 @ weight - total * centres**2)
    errors = (weight * deviations**2).sum(0) - rates * covariances
    best = np.argmin(errors, 0), np.arange(mean.shape[1])
    bend = bends[best[0]]
    start = (weight * mean).sum(0) / total - rates[best] * centres[best]
    change = rates[best] * (bend - first)
    later = _slope(mean, weight * (time >= bend), time) * (last - bend)
    # Twice the penalty of the Bayesian information criterion, since the bend was searched for.
    clearly_bent = errors[best] * len(time) ** (2 / len(time)) < errors[-1]
    early = bend - first <= _LATEST_BEND * (last - first)
    flat = np.abs(later) <= tolerance * np.abs(change)
    return np.where(clearly_bent & early & flat, [bend, start, start + change], np.nan).T
