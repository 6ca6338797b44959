"""Cut lives to comparable lengths, since a longer life reveals more links of the same brain."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError, check_count
from lesionlab.information.series.inputs import Inputs, activation_input
from lesionlab.information.series.life import Life

Stretch = int | Literal["matched"] | None

_MOST_PERIODS = 10
# No life is cut to less than this, below which hardly any link can be found.
_SHORTEST = 40
# Lives are left whole unless their lengths differ between periods at this level.
_ALPHA = 0.01
# The end of a run may leave this share of its agents out. A longer end is matched like any period.
_LONGEST_END = 0.2
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def stretch_input(dataset: xr.Dataset, stretch: Stretch) -> Inputs:
    """``stretch`` for `map_agents`: the steps to use of each life. NaN means all, and 0 none."""
    if stretch is None:
        return {}
    if stretch != "matched":
        check_count("stretch", stretch, minimum=2)
        return {"stretch": (xr.DataArray(float(stretch)), [])}
    if "stretch" in dataset:
        return {"stretch": (dataset["stretch"], [])}
    if "birth" not in dataset or "agent" not in dataset["birth"].dims:
        return {}
    arrays = _lives(dataset)
    dims = [dim for dim in ("run", "agent") if dim in arrays[0].dims]
    matched = xr.apply_ufunc(
        _matched_table,
        *(array.chunk(dict.fromkeys(dims, -1)) if array.chunks else array for array in arrays),
        input_core_dims=[dims] * len(arrays),
        output_core_dims=[dims],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float],
    )
    return {"stretch": (matched, [])}


def survey(runs: Sequence[xr.Dataset], options: Mapping[str, Any]) -> list[dict[str, Floats]]:
    """What a measure must know of whole runs, when `analyse` gives it a block at a time."""
    is_matched = options.get("stretch", "matched") == "matched" and options.get("recipe") != "paper"
    if not is_matched or not all("activation" in run and "birth" in run for run in runs):
        return [{"stretch": np.full(run.sizes["agent"], np.nan)} for run in runs]
    matched = matched_lengths([[array.values for array in _lives(run)] for run in runs])
    return [{"stretch": lengths} for lengths in matched]


def _lives(dataset: xr.Dataset) -> tuple[xr.DataArray, ...]:
    """Each agent's birth, its length of life, and whether the end of the run cut that short."""
    activation, dims = activation_input(dataset)
    if "n_steps" in dataset and "trial" not in dims:
        lengths = dataset["n_steps"].clip(max=activation.sizes["time"])
    else:
        lengths = activation.notnull().any("neuron").sum(dims[:-1])
    survived = dataset.get("death_cause", xr.DataArray("")) == "survived"
    return xr.broadcast(dataset["birth"], lengths, survived)


def _matched_table(*lives: Array) -> Floats:
    runs = zip(*map(np.atleast_2d, lives), strict=True)
    return np.reshape(matched_lengths(list(runs)), lives[0].shape)


def matched_lengths(runs: Sequence[Sequence[Array]]) -> list[Floats]:
    """From the `_lives` of each run, shorter lengths that are alike in all their periods.

    A life at some quantile of its period's lengths is cut to the least that any period has at that
    quantile. Lengths are NaN, for whole lives, if the periods do not differ, and 0 at a run's end.
    """
    matched = [np.where(_born_too_late(*run), 0.0, np.nan) for run in runs]
    periods = [
        (out, agents, lengths[agents])
        for out, (birth, lengths, _) in zip(matched, runs, strict=True)
        for agents in _periods(birth, np.where(out == 0, 0, lengths))
    ]
    if len(periods) < 2 or not _differ([lengths for *_, lengths in periods]):
        return matched
    for out, agents, lengths in periods:
        quantiles = (np.arange(len(agents)) + 0.5) / len(agents)
        least = np.min([_at_most(other, quantiles) for *_, other in periods], axis=0)
        out[agents] = np.minimum(np.maximum(least, _SHORTEST), lengths)
    return matched


def _born_too_late(birth: Array, lengths: Array, survived: Mask) -> Mask:
    """Those born once even a survivor's life falls short of a long one. They can only be short."""
    late = np.zeros(len(birth), bool)
    if (survived := survived & (lengths > 0)).any():
        is_cut = survived & (lengths < np.quantile(lengths[lengths > 0], 0.9))
        late = birth >= np.min(birth[is_cut].astype(float), initial=np.inf)
    return late & (late.sum() <= _LONGEST_END * np.count_nonzero(lengths > 0))


def _periods(birth: Array, lengths: Array) -> Iterator[Indices]:
    """The agents of each period, by rising length. Those born together stay in one period."""
    agents = np.flatnonzero((lengths > 0) & (birth == birth))
    agents = agents[np.argsort(birth[agents], kind="stable")]
    n_periods = min(int(len(agents) ** 0.5 / 2) + 1, _MOST_PERIODS)
    period = birth[agents].searchsorted(birth[agents]) * n_periods // max(len(agents), 1)
    for each in np.unique(period):
        group = agents[period == each]
        # Equal lengths take their ranks in an order that is unrelated to birth.
        yield group[np.lexsort((np.arange(len(group)) * _GOLDEN_RATIO % 1, lengths[group]))]


def _at_most(ordered: Array, quantiles: Floats) -> Array:
    """Quantiles, each one standard error up, since the least of several lies low by chance."""
    places = len(ordered) * quantiles + np.sqrt(len(ordered) * quantiles * (1 - quantiles))
    return ordered.take(places.astype(np.intp), mode="clip")


def _differ(groups: list[Floats]) -> bool:
    """By Kruskal and Wallis's test."""
    pooled = np.sort(np.concatenate(groups))
    if pooled[0] == pooled[-1]:
        return False
    from scipy.special import chdtrc

    def centred_ranks(values: Floats) -> Indices:
        return pooled.searchsorted(values) + pooled.searchsorted(values, "right") - len(pooled)

    between = sum(centred_ranks(group).mean() ** 2 * len(group) for group in groups)
    return chdtrc(len(groups) - 1, between / centred_ranks(pooled).var(ddof=1)) < _ALPHA


def shortened(life: Life, stretch: float, is_required: bool) -> Life:
    """The first ``stretch`` steps. All trials end at one time, so their order does not count."""
    if stretch == 0:
        raise UndefinedError("the run ended too soon after this birth; stretch=None includes it")
    if is_required and len(life.steps) < stretch:
        raise UndefinedError(f"the life is shorter than the stretch of {stretch:.0f} steps")
    if not stretch < len(life.steps):
        return life
    time = life.steps % life.n_times
    return life.of_rows(np.flatnonzero(time <= np.sort(time)[int(stretch) - 1]))
