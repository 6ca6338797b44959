"""Selection against drift: driven runs beside their passive twins."""

from functools import lru_cache, partial
from itertools import chain

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.schema import Labelled, with_provenance
from lesionlab.trends.averages import DEFAULT_WINDOWS, as_trend, is_trend
from lesionlab.trends.measures import map_measures, mean_and_error, reduce_cells
from lesionlab.trends.periods import Window, births, equal_windows

OVERALL_STATISTICS = ("difference", "standard_error", "t", "p_value", "n_pairs", "time")
PERIOD_STATISTICS = OVERALL_STATISTICS[:-1]
MAX_FLIPS = 1_000_000
_ROUNDING = 1e-9


def compare(
    results: Labelled,
    *,
    window: Window | None = None,
    by_period: bool = False,
    flips: int = 10_000,
    seed: int = 0,
) -> Labelled:
    """Test whether driven runs differ from their passive twins at any time.

    Runs are paired by ``twin_of`` and averaged over the same windows of time. Each window gives a
    paired t, and the largest absolute t is ranked among those found when the signs of whole pairs
    are flipped. With n pairs no p-value is below 2 / 2**n, so six are needed to reach 0.05. A
    single pair gets a difference and no p-value.

    Parameters
    ----------
    results
        Results over ``run`` and ``agent``, or a `trend` of them over windows. Runs with no twin are
        left out, and several twins of one run are averaged.
    window
        As in `trend`. Only windows in which each pair has a value count, so by default there are
        20 equal ones, or as many as leave no run out of a window that another fills.
    by_period
        Give each window its own result, with a p-value that allows for all the windows.
    flips, seed
        Every pattern of signs is tried if there are at most ``flips``; else that many are drawn.

    Returns
    -------
    Each measure over ``statistic``: the ``difference`` (driven minus passive, averaged over the
    windows), its ``standard_error`` over pairs, the ``t`` of largest size, ``p_value``, ``n_pairs``
    and the ``time`` of that t. Measures are tested one by one, with no correction between them.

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
    course = paired_trend(results, window)
    twins = twins_of(course)
    if "run" in course["period_start"].dims:
        raise InputError("Blocks are not aligned in time. Use trend(window=...), or the results.")
    middle = ((course["period_start"] + course["period_end"]) / 2).values
    statistics = PERIOD_STATISTICS if by_period else OVERALL_STATISTICS
    made = ({"period": middle.size} if by_period else {}) | {"statistic": len(statistics)}
    kernel = partial(
        _tests, twins=twins, time=None if by_period else middle, flips=flips, seed=seed
    )
    tested = partial(reduce_cells, kernel, consumed=("statistic", "run", "period"), made=made)
    coords = {"birth": ("period", middle, course["birth"].attrs)} if by_period else {}
    result = map_measures(course, tested, "period", statistics, coords)
    return with_provenance(
        result, "compare", window=window, by_period=by_period, flips=flips, seed=seed
    )


def paired_trend(results: Labelled, window: Window | None = None) -> Labelled:
    """The trend that `compare` tests. Few agents get wide windows, lest most be left out."""
    birth = None if is_trend(results) else births(results)
    twins: dict[int, list[int]] = twins_of(results)
    if not twins:
        raise UndefinedError(
            "compare needs driven runs with their passive twins, and no run here is the twin_of "
            "another. Make twins with `lesionlab evolve ecology OUT --passive-of DRIVEN` and open "
            "or analyse them together, or label yours: assign_coords(twin_of=('run', labels))."
        )
    if birth is None or window is not None:
        return as_trend(results, window)
    paired = birth.values[[*twins, *chain(*twins.values())]]
    runs = [run[~np.isnan(run)] for run in paired if not np.isnan(run).all()]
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


def _tests(
    course: Floats, twins: dict[int, list[int]], time: Floats | None, flips: int, seed: int
) -> Floats:
    """The statistics of each cell: overall, or without ``time``, for each period."""
    driven = course[0][list(twins)]
    differences = driven - [mean_and_error(course[0][runs], 0)[0] for runs in twins.values()]
    # The same values added in another order must not pass for a consistent difference.
    differences[np.abs(differences) < 1e-12 * np.abs(driven)] = 0
    _, n_periods, n_cells = differences.shape
    shape = (
        (n_periods, n_cells, len(PERIOD_STATISTICS))
        if time is None
        else (n_cells, len(OVERALL_STATISTICS))
    )
    results = np.full(shape, np.nan)
    results[..., PERIOD_STATISTICS.index("n_pairs")] = 0
    for cell, pairs in enumerate(np.moveaxis(differences, -1, 0)):
        pairs = pairs[~np.isnan(pairs).all(axis=1)]
        shared = ~np.isnan(pairs).any(axis=0)
        if not (pairs.size and shared.any()):
            continue
        table = _sign_flip_test(pairs[:, shared], flips, seed)
        if time is None:
            results[shared, cell] = table
        else:
            peak = np.argmax(np.nan_to_num(np.abs(table[:, 2])))
            overall = mean_and_error(pairs[:, shared].mean(axis=1))[:2]
            when = time[shared][peak] if len(pairs) > 1 else np.nan
            results[cell] = [*overall, *table[peak, 2:], when]
    return results


def _sign_flip_test(differences: Floats, flips: int, seed: int) -> Floats:
    """`PERIOD_STATISTICS` for each column of a complete table of pairs by periods."""
    mean, error, count = mean_and_error(differences, 0)
    if len(differences) < 2:
        return np.stack([mean, error, error, error, count], -1)
    t = np.where(mean == 0, 0, mean / error)
    # Flips keep a column's length, so t rises with the sum of the column scaled to length 1.
    scaled = np.nan_to_num(differences / np.linalg.norm(differences, axis=0))
    signs = _signs(len(differences), flips, seed)
    parts = np.array_split(signs, 1 + len(signs) * mean.size // 2**15)
    largest = np.sort(np.concatenate([np.abs(scaled.T @ part.T).max(axis=0) for part in parts]))
    below = np.searchsorted(largest, np.abs(scaled.sum(axis=0)) - _ROUNDING)
    return np.stack([mean, error, t, 1 - below / len(signs), count], -1)


@lru_cache(maxsize=1)
def _signs(n_pairs: int, flips: int, seed: int) -> Floats:
    """Patterns of signs, the observed one first. Mirror images give the same statistic."""
    if 2 ** (n_pairs - 1) <= flips:
        flipped = np.arange(2 ** (n_pairs - 1))[:, None] >> np.arange(n_pairs) & 1
    else:
        flipped = np.random.default_rng(seed).integers(2, size=(flips + 1, n_pairs))
        flipped[0] = 0
    return 1.0 - 2 * flipped
