"""Runs that repeat one condition, and how far their trends agree."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array, Floats
from lesionlab.core.errors import InputError
from lesionlab.inputs import Data
from lesionlab.schema import with_provenance
from lesionlab.trends.averages import as_trend
from lesionlab.trends.measures import as_results, assemble, mean_and_error, positions, reduce_course
from lesionlab.trends.periods import Window

BAND_STATISTICS = ("mean", "low", "high", "n_runs")
ACROSS_RUNS = "95% interval across runs"
OF_AGENTS = "spread of one run's agents (1 SD)"


def bands(results: Data, *, by: str | None = "condition", window: Window | None = None) -> Any:
    """Each condition's mean in each period, with a band to draw around it.

    Parameters
    ----------
    results
        Results over ``agent``, or a `trend` of them.
    by
        The coordinate along ``run`` that groups replicates. ``"run"`` keeps each run apart, and
        None takes all runs as one group.
    window
        As in `trend`; by default 20 equal windows.

    Returns
    -------
    Each measure over ``by`` (if there are several runs), ``period`` and ``statistic``: the ``mean``
    of the runs' means, the band from ``low`` to ``high``, and ``n_runs``. The coordinate ``band``
    says what the band is. For several runs it is each period's 95% t interval. One run cannot show
    where another would go, so its band is the standard deviation of its agents.

    Examples
    --------
    >>> size = xr.DataArray([1, 2, 3], {"birth": ("agent", [0, 1, 2])}, "agent")
    >>> drawn = bands(size, window=10)
    >>> drawn.values, drawn.band.item()
    (array([[2., 1., 3., 1.]]), "spread of one run's agents (1 SD)")
    """
    course = as_trend(as_results(results, by), window)
    groups, coords = replicates(course, by)
    sizes = dict.fromkeys(coords, len(groups))
    made = sizes | {"period": course.sizes["period"], "statistic": len(BAND_STATISTICS)}
    kinds = np.array([ACROSS_RUNS if len(runs) > 1 else OF_AGENTS for runs in groups], object)
    times = np.atleast_2d(course["birth"].transpose(..., "period").values)
    birth = np.array([mean_and_error(times[runs], 0)[0] for runs in groups])
    described = {
        "band": (list(sizes), kinds if sizes else kinds[0]),
        "birth": ([*sizes, "period"], birth if sizes else birth[0], course["birth"].attrs),
    }
    found = reduce_course(course, partial(_bands, groups=groups), made)
    result = assemble(course, found, BAND_STATISTICS, coords | described)
    return with_provenance(result, "bands", by=by, window=window)


def _bands(course: Floats, groups: list[list[int]]) -> Floats:
    from scipy.special import stdtrit

    results = []
    for runs in groups:
        mean, error, count = mean_and_error(course[0, runs], 0)
        if len(runs) > 1:
            margin = stdtrit(np.maximum(count - 1, 1), 0.975) * error
        else:
            margin = course[1, runs[0]] * np.sqrt(course[2, runs[0]])
        results.append(np.stack([mean, mean - margin, mean + margin, count], -1))
    return np.array(results)


def replicates(
    course: xr.Dataset | xr.DataArray, by: str | None
) -> tuple[list[list[int]], dict[str, Array]]:
    """The positions of each group's runs, and the groups' coordinate if they have one."""
    if "run" not in course.dims or by is None:
        return [list(range(course.sizes.get("run", 1)))], {}
    # NaN equals nothing, so runs without a label would each be a group of their own.
    groups = positions(np.nan if label != label else label for label in run_labels(course, by))
    return list(groups.values()), {by: pd.Index(list(groups)).to_numpy()}


def run_labels(data: xr.Dataset | xr.DataArray, by: str) -> list[Any]:
    """Each run's value of a coordinate."""
    known = data.coords.variables
    if by != "run" and (by not in known or known[by].dims != ("run",)):
        usable = [str(name) for name, each in known.items() if each.dims == ("run",)]
        raise InputError(
            f"There is no coordinate {by!r} with one value for each run, only {usable}. Label the "
            f"runs with assign_coords({by}=('run', labels)), name another as by, or pass by=None."
        )
    return data[by].values.tolist()
