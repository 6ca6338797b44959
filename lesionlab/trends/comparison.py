"""Whether runs differ: driven runs from their passive twins, or one condition from another."""

from functools import partial
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.inputs import Data
from lesionlab.schema import with_provenance
from lesionlab.trends.averages import DEFAULT_WINDOWS, as_trend, is_trend
from lesionlab.trends.measures import as_results, assemble, reduce_course
from lesionlab.trends.periods import Window, births, equal_windows
from lesionlab.trends.permutations import Design, Pairs, Settings, joint_test
from lesionlab.trends.replicates import run_labels

MAX_FLIPS = 1_000_000


def compare(
    results: Data,
    *,
    by: str | None = None,
    window: Window | None = None,
    by_period: bool = False,
    flips: int = 10_000,
    seed: int = 0,
) -> Any:
    """Test whether runs differ at any time: from their passive twins, or by a condition.

    Runs are averaged over the same windows of time, and each window of each measure gives a t. The
    largest is ranked among those found when whole runs change sides, so the p-values allow for all
    the windows and measures: pass only those that you ask about. Six pairs are the fewest that can
    reach 0.05, or four runs in each of two conditions.

    Parameters
    ----------
    results
        Results over ``run`` and ``agent``, or a `trend` of them over windows.
    by
        By default runs are paired by ``twin_of``, and several twins of one run are averaged. Name a
        coordinate along ``run`` to compare runs that are not paired. Text is compared label by
        label, and a number is tested for a slope. Runs without a twin or a label are left out.
    window
        As in `trend`. Only windows in which each run has a value count, so by default there are
        20 equal ones, or as many as leave no run out of a window that another fills.
    by_period
        Give each window its own result.
    flips, seed
        Every arrangement of the runs is tried if there are at most ``flips``; else that many are
        drawn.

    Returns
    -------
    Each measure over ``statistic``: the ``difference``, averaged over the windows; its
    ``standard_error``; the ``t`` of largest size and its ``time``; ``p_value``; ``n_pairs``, or
    with ``by``, ``n_runs``; and ``p_uncorrected``, which allows for its own windows only. The
    coordinate ``contrast`` says what the difference is, such as ``driven - passive``. With more
    than two labels it is a dimension.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(12, 200))
    >>> driven = np.arange(12)[:, None] < 6
    >>> runs = [f"driven{i}" for i in range(6)] + [f"passive{i}" for i in range(6)]
    >>> size = xr.DataArray(
    ...     noise + 2 * driven,
    ...     {"run": runs, "twin_of": ("run", [""] * 6 + runs[:6]), "birth": ("agent", range(200))},
    ...     ("run", "agent"),
    ... )
    >>> compare(size).sel(statistic="p_value").item()
    0.03125
    """
    check_count("flips", flips, maximum=MAX_FLIPS)
    check_count("seed", seed, minimum=0)
    results = as_results(results, by)
    designs = _designs(results, by)
    course = _shared_trend(results, designs, window)
    if "run" in course["period_start"].dims:
        raise InputError("Blocks are not aligned in time. Use trend(window=...), or the results.")
    middle = ((course["period_start"] + course["period_end"]) / 2).values
    count = "n_pairs" if by is None else "n_runs"
    statistics = ["difference", "standard_error", "t", "p_value", count, "p_uncorrected"]
    made: dict[str, int] = {"contrast": len(designs)} if len(designs) > 1 else {}
    coords: dict[str, Any] = {
        "contrast": np.array(list(designs), object) if made else next(iter(designs))
    }
    if by_period:
        made["period"] = middle.size
        coords["birth"] = ("period", middle, course["birth"].attrs)
    else:
        statistics.insert(5, "time")
    made["statistic"] = len(statistics)
    time = None if by_period else middle
    kernel = partial(_tests, designs=list(designs.values()), time=time, flips=flips, seed=seed)
    result = assemble(course, reduce_course(course, kernel, made), statistics, coords)
    return with_provenance(
        result, "compare", by=by, window=window, by_period=by_period, flips=flips, seed=seed
    )


def least_p_value(results: xr.Dataset, by: str | None) -> float:
    """The smallest p-value that `compare` could give these runs, whatever their values."""
    designs = _designs(results, by).values()
    return min(design.least_p_value for design in designs) * len(designs)


def compared_trend(results: xr.Dataset, by: str | None) -> xr.Dataset:
    """The trend that `compare` tests."""
    return _shared_trend(results, _designs(results, by), None)


def _designs(results: xr.Dataset | xr.DataArray, by: str | None) -> dict[str, Design]:
    """How to test each contrast, by its name."""
    if by is not None:
        return _contrasts(_labels(results, by), by)
    if not (twins := twins_of(results)):
        raise UndefinedError(
            "compare needs driven runs with their passive twins, and no run here is the twin_of "
            "another. Pass by='condition', or another coordinate along 'run', for runs that are "
            "not paired. Or make twins with `lesionlab evolve ecology OUT --passive-of DRIVEN` and "
            "open them together, or label yours: assign_coords(twin_of=('run', labels))."
        )
    return {"driven - passive": Pairs(twins)}


def _shared_trend(
    results: xr.Dataset | xr.DataArray, designs: dict[str, Design], window: Window | None
) -> Any:
    """Few agents get wide windows, lest most be left out for want of a partner."""
    if is_trend(results) or window is not None:
        return as_trend(results, window)
    birth = births(results)
    compared = list({run for design in designs.values() for run in design.runs})
    runs = [run[~np.isnan(run)] for run in birth.values[compared] if not np.isnan(run).all()]
    first = max((run.min() for run in runs), default=np.inf)
    last = min((run.max() for run in runs), default=-np.inf)
    for count in range(DEFAULT_WINDOWS, 0, -1):
        edges = equal_windows(birth, count)
        during = (edges[1:] > first) & (edges[:-1] <= last)
        if len({(np.histogram(run, edges)[0][during] > 0).tobytes() for run in runs}) < 2:
            break
    return as_trend(results, edges)


def twins_of(data: xr.Dataset | xr.DataArray) -> dict[int, list[int]]:
    """The position of each driven run that has twins, and the positions of those."""
    if "run" not in data.dims or "twin_of" not in data.coords:
        return {}
    position = {label: at for at, label in enumerate(data["run"].values.tolist())}
    twins: dict[int, list[int]] = {}
    for passive, label in enumerate(data["twin_of"].values.tolist()):
        if position.get(label, passive) != passive:
            twins.setdefault(position[label], []).append(passive)
    return dict(sorted(twins.items()))


def _labels(data: xr.Dataset | xr.DataArray, by: str) -> dict[int, Any]:
    """The label of each run that has one, by position."""
    given = run_labels(data, by) if "run" in data.dims else []
    labels = {run: label for run, label in enumerate(given) if not (pd.isna(label) or label == "")}
    if len(set(labels.values())) < 2:
        raise UndefinedError(f"compare needs runs that differ in {by!r}. Open or join such runs.")
    for driven, twins in twins_of(data).items():
        related = [labels[run] for run in (driven, *twins) if run in labels]
        if len(set(related)) < len(related):
            raise InputError(
                f"A run and its twins are not independent, yet they share their {by!r}. Select one "
                "of each, as in sel(run=results.condition == 'driven'), or leave out by."
            )
    return labels


def _contrasts(labels: dict[int, Any], by: str) -> dict[str, Design]:
    if all(isinstance(label, Real) for label in labels.values()):
        if not np.isfinite(list(labels.values())).all():
            raise InputError(f"{by!r} is infinite for some runs. Make it text with astype(str).")
        return {f"per unit of {by}": Settings({run: float(n) for run, n in labels.items()})}
    names = {run: str(label) for run, label in labels.items()}
    return {
        f"{first} - {second}": Settings(
            {run: float(name == first) for run, name in names.items() if name in (first, second)}
        )
        for first, second in combinations(sorted(set(names.values())), 2)
    }


def _tests(
    course: Floats, designs: list[Design], time: Floats | None, flips: int, seed: int
) -> Floats:
    """The statistics of each contrast and cell: overall, or without ``time``, for each period."""
    results = []
    for design in designs:
        table, overall = joint_test(design, course[0], flips, seed)
        table[..., 3] = np.minimum(table[..., 3] * len(designs), 1)  # By Bonferroni.
        if time is not None:
            # Where there is no t, a period that counts still comes before one that does not.
            peak = np.argmax(np.fmax(np.abs(table[..., 2]), 0) - (table[..., 4] == 0), axis=0)
            t, p_value, count, alone = table[peak, np.arange(len(peak)), 2:].T
            when = np.where(np.isnan(t), np.nan, time[peak])
            table = np.column_stack([overall, t, p_value, count, when, alone])
        results.append(table)
    return np.array(results)
