"""A few numbers for each agent's information, fit to compare across lives of unequal length."""

import math
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Mask
from lesionlab.core.errors import UndefinedError, check_count
from lesionlab.information.complexity import LAST_STEPS, complexity_of
from lesionlab.information.estimators.plug_in import column_entropy
from lesionlab.information.flow import Flow, Storage
from lesionlab.information.links.possible import candidate_links
from lesionlab.information.options import Estimator
from lesionlab.information.series.inputs import Data, life_inputs, role_input
from lesionlab.information.series.levels import Bins
from lesionlab.information.series.life import Life, as_floats
from lesionlab.information.surrogates import BIAS_SURROGATES, estimate
from lesionlab.mapping import OK, map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

SUMMARY = (
    "mean_entropy",
    "mean_storage",
    "mean_mutual_information",
    "mean_transfer_entropy",
    "neural_complexity",
)
_MIN_STEPS = 32
_MOST_STRETCHES = 256


@measure(
    name="information",
    reads=["activation"],
    optional=["role", "input_lag"],
    seconds=0.004,
    usual=True,
)
def information_summary(
    dataset: Data,
    *,
    corrected: bool = True,
    window: int | None = None,
    min_steps: int | None = None,
    bins: Bins = 4,
    binning: str = "width",
    estimator: str = "discrete",
    history: int = 1,
    lag: int = 1,
    input_lag: int | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Each agent's mean entropy, storage, mutual information and transfer entropy, and complexity.

    Raw estimates rise as lives shorten, which can pass for a trend in evolution, so by default
    each is corrected. A window removes the effect of length altogether, at the cost of data.

    Parameters
    ----------
    dataset
        Holds ``activation``, and perhaps ``role``, which limits the means to links that can exist
        and the complexity to processing neurons.
    corrected
        Correct each measure for the length of life. A longer life also shows more of a slow
        neuron, so entropy and storage are then means over stretches of ``min_steps`` steps.
    window
        Measure only the first so many steps of each life, and leave out shorter lives.
    min_steps
        Leave out shorter lives. By default the window, or else 32.
    input_lag
        As in `link_significance`.
    bins, binning, estimator, history, lag, seed
        As in `transfer_entropy`. Entropy is always that of levels.

    Returns
    -------
    ``mean_entropy``, ``mean_storage``, ``mean_mutual_information``, ``mean_transfer_entropy`` and
    ``neural_complexity`` in bits, ``n_samples`` (the steps used), and ``status``, which says why
    any of them is NaN.

    Examples
    --------
    >>> noise = xr.DataArray(np.random.default_rng(0).random((60, 20)), dims=("time", "neuron"))
    >>> round(float(information_summary(noise, corrected=False).mean_transfer_entropy), 1)
    0.5
    >>> abs(float(information_summary(noise).mean_transfer_entropy)) < 0.02
    True
    """
    options = Estimator(bins, binning, estimator, history, lag, input_lag, corrected).suited_to(
        dataset
    )
    for name, steps in (("window", window), ("min_steps", min_steps)):
        if steps is not None:
            check_count(name, steps, minimum=4)
    shortest = max(window or 0, min_steps or 0) or _MIN_STEPS
    settings: dict[str, Any] = {"window": window, "min_steps": shortest}
    inputs = life_inputs(dataset) | role_input(dataset, required=input_lag is not None)
    outputs = dict.fromkeys([*SUMMARY, "n_samples"], ())
    results = map_agents(partial(_summary, options=options, **settings), inputs, outputs, seed=seed)
    return with_provenance(results, "information_summary", **asdict(options), **settings, seed=seed)


def _summary(
    activation: Array,
    follows: Mask,
    is_input: Mask,
    seed: int,
    options: Estimator,
    window: int | None,
    min_steps: int,
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    complete = np.flatnonzero(life.age >= 0)
    if len(complete) < min_steps:
        raise UndefinedError(f"the life is shorter than {min_steps} steps")
    if window:
        life = life.until(complete[window - 1] + 1)
    series, can_receive = options.series(life), ~is_input[life.neurons]
    corrected = options.corrected

    def over_links(flow: Flow, directed: bool) -> float:
        candidates = candidate_links(can_receive, directed).T[can_receive]
        if not candidates.any():
            raise UndefinedError("no two neurons can be linked")
        return estimate(flow.into(can_receive.nonzero()[0]), corrected, seed)[candidates].mean()

    stretch = (window or min_steps) if corrected else None
    measures = (
        lambda: _mean_entropy(life, options, stretch),
        lambda: _mean_storage(life, options, stretch, seed),
        lambda: over_links(series.flow(0, 0), directed=False),
        lambda: over_links(options.transfer(series, is_input), directed=True),
        lambda: complexity_of(life, ~is_input, LAST_STEPS, corrected, seed),
    )
    results: dict[str, Any] = {"n_samples": window or len(complete)}
    reasons = []
    for name, compute in zip(SUMMARY, measures, strict=True):
        try:
            results[name] = compute()
        except UndefinedError as error:
            reasons.append(str(error))
    return results | {"status": "; ".join(dict.fromkeys(reasons)) or OK}


def _mean_entropy(life: Life, options: Estimator, stretch: int | None) -> float:
    if stretch is None:
        return column_entropy(options.levels(life.values)[life.samples(0)], False).mean()
    return column_entropy(options.levels(_stretches(life, 0, stretch)), True).mean()


def _mean_storage(life: Life, options: Estimator, stretch: int | None, seed: int) -> float:
    if stretch is None:
        return options.series(life).storage(options.history).bits().mean()
    values, n_levels = options.encoded(_stretches(life, options.history, stretch))
    present, latest, *earlier = values.reshape(options.history + 1, -1, values.shape[1])
    # The stretches share the work of the usual number of shuffles.
    shuffles = math.ceil(BIAS_SURROGATES * len(life.neurons) / values.shape[1])
    return estimate(Storage(present, latest, tuple(earlier), n_levels), True, seed, shuffles).mean()


def _stretches(life: Life, history: int, size: int) -> Array:
    """Runs of ``size`` samples spread over the life, as [(steps back, sample), (run, neuron)].

    Each run of a neuron has a column of its own, and is so binned over its own range.
    """
    rows = life.samples(history)
    size = min(size, len(rows))
    count = min(math.ceil(len(rows) / size), _MOST_STRETCHES)
    starts = np.arange(count) * (len(rows) - size) // max(count - 1, 1)
    steps = rows[np.arange(size)[:, None] + starts] - np.arange(history + 1)[:, None, None]
    return as_floats(life.values.take(steps, axis=0).reshape((history + 1) * size, -1))
