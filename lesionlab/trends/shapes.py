"""The shape of a trend: its slope, and the time at which it levels off."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError
from lesionlab.schema import Labelled, with_provenance
from lesionlab.trends.averages import as_trend, map_measures, reduce_along
from lesionlab.trends.periods import Window

SLOPE_STATISTICS = ("slope", "standard_error", "low", "high", "p_value", "n_runs")
PLATEAU_STATISTICS = ("time", "start", "level")
_FEWEST_PERIODS = 6
_LATEST_BEND = 0.75
_BENDS_TRIED = 150


def slopes(results: Labelled, *, by: str = "condition", window: Window | None = None) -> Labelled:
    """The change of each measure per unit of time, tested with the run as the unit.

    Each run gives one least-squares slope, and a t-test asks whether the runs' mean slope is zero.
    The agents of a run are related, so a single run gets a slope and no p-value.

    Parameters
    ----------
    results
        Results over ``agent``, or a `trend` of them.
    by
        The coordinate along ``run`` that groups replicates. ``"run"`` gives each run's own slope.
    window
        As in `trend`; by default 20 equal windows. Each weighs as much as it has values.

    Returns
    -------
    Each measure over ``by`` (if there are several runs) and ``statistic``: ``slope``,
    ``standard_error``, the 95% interval from ``low`` to ``high``, ``p_value`` and ``n_runs``.

    Examples
    --------
    >>> size = xr.DataArray([1, 2, 3, 4], {"birth": ("agent", [0, 10, 20, 30])}, "agent")
    >>> slopes(size).sel(statistic=["slope", "p_value"]).values
    array([0.1, nan])
    """
    course = as_trend(results, window)
    groups = _replicates(course, by)
    sizes = {"statistic": len(SLOPE_STATISTICS)}

    def tested(measure: xr.Variable) -> xr.Variable:
        slope: xr.Variable = _along_time(_slope, measure, course["birth"].variable, {})
        if not groups:
            slope = slope.set_dims(("run", *slope.dims))
        tests = [
            reduce_along(_t_test, [slope[{"run": runs}]], [["run"]], sizes)
            for runs in groups.values() or [[0]]
        ]
        return xr.Variable.concat(tests, by) if groups else tests[0]

    consumed = [] if by == "run" else ["run"]
    result = map_measures(course, tested, "period", SLOPE_STATISTICS, consumed=consumed)
    if groups and consumed:
        result = result.assign_coords({by: list(groups)})
    return with_provenance(result, "slopes", by=by, window=window)


def plateau(results: Labelled, *, tolerance: float = 0.2, window: Window | None = None) -> Labelled:
    """The time at which each measure levels off, in each run.

    A line that bends and then stays flat is fitted to the trend. The bend counts only if the last
    quarter of the run is flat, the bent line fits clearly better than a straight one, and what
    change remains after the bend is at most ``tolerance`` times the change before it.

    Parameters
    ----------
    results
        Results over ``agent``, or a `trend` of them. At least six periods must have values.
    window
        As in `trend`; by default 20 equal windows.

    Returns
    -------
    Each measure over ``statistic``: the ``time`` of the bend, and the fitted values at the
    ``start`` and on the ``level``. All are NaN if the measure never changes or never levels off.

    Examples
    --------
    >>> birth = np.arange(101)
    >>> size = xr.DataArray(np.minimum(birth, 30), {"birth": ("agent", birth)}, "agent")
    >>> plateau(size, window=1).values.round()
    array([30.,  0., 30.])
    """
    if not isinstance(tolerance, int | float) or not tolerance > 0:
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}.")
    course = as_trend(results, window)
    kernel = np.vectorize(
        partial(_bend, tolerance=tolerance), [float], signature="(n),(n),(n)->(3)"
    )
    bends = partial(_along_time, kernel, birth=course["birth"].variable, sizes={"statistic": 3})
    result = map_measures(course, bends, "period", PLATEAU_STATISTICS)
    return with_provenance(result, "plateau", tolerance=tolerance, window=window)


def _replicates(course: xr.Dataset | xr.DataArray, by: str) -> dict[object, list[int]]:
    if "run" not in course.dims:
        return {}
    if by != "run" and (by not in course.coords or course[by].dims != ("run",)):
        raise InputError(
            f"The runs have no coordinate {by!r} to group them by. Label them with "
            f"assign_coords({by}=('run', labels)), or pass by='run'."
        )
    groups: dict[object, list[int]] = {}
    for position, label in enumerate(course[by].values.tolist()):
        groups.setdefault(label, []).append(position)
    return groups


def _along_time(
    kernel: Callable[..., Floats], measure: xr.Variable, birth: xr.Variable, sizes: dict[str, int]
) -> xr.Variable:
    mean, count = measure[{"statistic": 0}], measure[{"statistic": 2}]
    return reduce_along(kernel, [mean, count, birth], [["period"]] * 3, sizes)


def _centred(values: Floats, weight: Floats) -> Floats:
    values = np.where(weight > 0, values, 0)
    centre = (weight * values).sum(-1, keepdims=True) / weight.sum(-1, keepdims=True)
    return values - centre


def _slope(mean: Floats, weight: Floats, time: Floats) -> Floats:
    with np.errstate(all="ignore"):
        time = _centred(time, weight)
        spread = (weight * time**2).sum(-1)
        slope = (weight * time * _centred(mean, weight)).sum(-1) / spread
    varies = np.where(weight > 0, time, -np.inf).max(-1) > np.where(weight > 0, time, np.inf).min(
        -1
    )
    return np.where(varies, slope, np.nan)


def mean_and_error(values: Floats, axis: int = -1) -> tuple[Floats, Floats, Floats]:
    """The mean of the values that are not NaN, its standard error, and their number."""
    count = (~np.isnan(values)).sum(axis).astype(float)
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis) / count
        squares = np.nansum((values - np.expand_dims(mean, axis)) ** 2, axis)
        return mean, np.sqrt(squares / (count * (count - 1))), count


def _t_test(slope: Floats) -> Floats:
    from scipy.special import stdtr, stdtrit

    mean, error, count = mean_and_error(slope)
    freedom = np.where(count > 1, count - 1, np.nan)
    margin = stdtrit(freedom, 0.975) * error
    # Runs with one and the same slope are copies, and no evidence of how runs vary.
    t = np.abs(mean) / np.where(error > 1e-12 * np.abs(mean), error, np.nan)
    return np.stack([mean, error, mean - margin, mean + margin, 2 * stdtr(freedom, -t), count], -1)


def _bend(mean: Floats, weight: Floats, time: Floats, tolerance: float) -> Floats:
    never = np.full(3, np.nan)
    mean, weight, time = (values[weight > 0] for values in (mean, weight, time))
    if mean.size < _FEWEST_PERIODS or np.ptp(time) == 0 or np.ptp(mean) <= 1e-9 * abs(mean[0]):
        return never
    # The last candidate bends at the end of the run, so it is the straight line.
    bends = np.linspace(time[time > time[0]][0], time[-1], _BENDS_TRIED)
    bends = np.union1d(bends, time[time > time[0]]) if time.size <= _BENDS_TRIED else bends
    ramps = np.minimum(time, bends[:, None])
    rates = _slope(mean, weight, ramps)
    residuals = _centred(mean, weight) - rates[:, None] * _centred(ramps, weight)
    errors = (weight * residuals**2).sum(-1)
    best = int(np.nanargmin(errors))
    bend, fitted = bends[best], mean - residuals[best]
    later = _slope(mean, weight * (time >= bend), time) * (time[-1] - bend)
    # Twice the penalty of the Bayesian information criterion, since the bend was searched for.
    clearly_bent = errors[best] * mean.size ** (2 / mean.size) < errors[-1]
    early = bend - time[0] <= _LATEST_BEND * np.ptp(time)
    flat = abs(later) <= tolerance * abs(fitted[-1] - fitted[0])
    return np.array([bend, fitted[0], fitted[-1]]) if clearly_bent and early and flat else never
