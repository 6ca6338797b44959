"""Information that neurons hold, share and pass on."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Mask
from lesionlab.core.errors import check_count
from lesionlab.information.estimators.plug_in import column_entropy
from lesionlab.information.options import MAX_LAG, Estimator, EstimatorName
from lesionlab.information.series.inputs import (
    Data,
    Inputs,
    as_array,
    life_inputs,
    link_labels,
    neuron_positions,
    role_input,
)
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.information.series.life import Life, spread
from lesionlab.information.surrogates import estimate
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

Lags = int | Sequence[int]


@measure(reads=["activation"], optional=["role", "input_lag"], seconds=0.001)
def entropy(
    activation: Data, *, bins: Bins = 4, binning: BinningRule = "quantile", corrected: bool = False
) -> xr.DataArray:
    """The Shannon entropy of each neuron's levels.

    Parameters
    ----------
    activation, bins, binning
        As in `discretise`.
    corrected
        Add the Miller-Madow estimate of what a short recording misses.

    Returns
    -------
    Bits over ``neuron``, with the coordinates ``n_samples`` and ``status``.

    Examples
    --------
    >>> activation = xr.DataArray([[0, 5], [1, 5], [2, 5], [3, 5]], dims=("time", "neuron"))
    >>> entropy(activation).values
    array([2., 0.])
    """
    options = Estimator(bins, binning, corrected=corrected)
    outputs = {"entropy": ["neuron"], "n_samples": []}
    results = map_agents(partial(_entropy, options=options), life_inputs(activation), outputs)
    arguments = options.recorded("estimator", "history", "lag", "input_lag")
    return with_provenance(as_array(results, "entropy"), "entropy", **arguments)


def _entropy(activation: Array, follows: Mask, options: Estimator) -> dict[str, Any]:
    life = Life.of(activation, follows)
    levels = options.levels(life.values).take(life.samples(0), axis=0)
    bits = spread(column_entropy(levels, options.corrected), life.neurons)
    return {"entropy": bits, "n_samples": len(levels)}


@measure(name="storage", reads=["activation"], optional=["role", "input_lag"], seconds=0.001)
def active_information_storage(
    activation: Data,
    *,
    bins: Bins = 4,
    history: int = 1,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    corrected: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """What each neuron's last ``history`` steps tell about its next one.

    The options are those of `transfer_entropy`, but the surrogates are shuffles.

    Returns
    -------
    Bits over ``neuron``, with the coordinates ``n_samples`` and ``status``.

    References
    ----------
    Lizier, Prokopenko and Zomaya (2012), Local measures of information storage in complex
    distributed computation. doi:10.1016/j.ins.2012.04.016

    Examples
    --------
    >>> blinking = xr.DataArray([[0], [1], [0], [1], [0]], dims=("time", "neuron"))
    >>> active_information_storage(blinking).values
    array([1.])
    """
    name = "active_information_storage"
    options = Estimator(bins, binning, estimator, history, corrected=corrected)
    kernel, outputs = partial(_storage, options=options), {name: ["neuron"], "n_samples": []}
    bits = as_array(map_agents(kernel, life_inputs(activation), outputs, seed=seed), name)
    return with_provenance(bits, name, **options.recorded("lag", "input_lag"), seed=seed)


def _storage(activation: Array, follows: Mask, seed: int, options: Estimator) -> dict[str, Any]:
    life = Life.of(activation, follows)
    flow = options.series(life).storage(options.history)
    bits = spread(estimate(flow, options.corrected, seed)[:, 0], life.neurons)
    return {"active_information_storage": bits, "n_samples": len(flow.source)}


@measure(reads=["activation"], optional=["role", "input_lag"], seconds=0.001)
def mutual_information(
    activation: Data,
    *,
    bins: Bins = 4,
    lag: Lags = 0,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    corrected: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """What each source, ``lag`` steps ago, tells about each target now.

    The options are those of `transfer_entropy`. At lag 0 the matrix is symmetric, and its
    diagonal holds each neuron's entropy; it is NaN there if corrected or Gaussian.

    Returns
    -------
    Bits over ``source, target``, with the coordinates ``n_samples`` and ``status``.

    Examples
    --------
    >>> activation = xr.DataArray([[0, 1], [1, 0], [0, 1], [1, 0]], dims=("time", "neuron"))
    >>> float(mutual_information(activation).sel(source=0, target=1))
    1.0
    """
    name = "mutual_information"
    options = Estimator(bins, binning, estimator, corrected=corrected)
    kernel = partial(_mutual_information, options=options)
    bits = _over_links(name, kernel, life_inputs(activation), lag, seed)
    arguments = options.recorded("history", "input_lag") | {"lag": lag, "seed": seed}
    return with_provenance(bits, name, **arguments)


def _mutual_information(
    activation: Array, follows: Mask, lag: Array, seed: int, options: Estimator
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    flow = options.series(life).flow(0, int(lag))
    bits = estimate(flow, options.corrected, seed).T
    if (options.corrected or flow.n_levels is None) and lag == 0:
        bits = (bits + bits.T) / 2
        np.fill_diagonal(bits, np.nan)
    bits = spread(bits, life.neurons, life.neurons)
    return {"mutual_information": bits, "n_samples": len(flow.source)}


@measure(reads=["activation"], optional=["role", "input_lag"], seconds=0.001)
def transfer_entropy(
    activation: Data,
    *,
    bins: Bins = 4,
    history: int = 1,
    lag: Lags = 1,
    condition_on: Hashable | Sequence[Hashable] = (),
    input_lag: int | None = None,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    corrected: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """What each source tells about each target's next step, beyond the target's own past.

    Samples are pooled over trials. None spans two trials, a gap in the ``time`` labels, or a step
    at which a recorded neuron is NaN.

    Parameters
    ----------
    activation
        An array over ``[trial], time, neuron``, or a dataset that holds it.
    bins, binning
        As in `discretise`.
    history
        Steps of the target's past to condition on.
    lag
        How many steps earlier the source is read. Several lags add the dimension ``lag``.
    condition_on
        Labels of neurons to condition on as well, each read as if it were a source.
    input_lag
        Another lag for neurons whose ``role`` is input. To find the wiring of Polyworld or the
        ecology, whose inputs act at once, give 0, as `networks` and `link_significance` do.
    estimator
        ``"discrete"`` counts levels. ``"gaussian"`` takes the values as they are and sees linear
        dependence only, which needs far fewer steps.
    corrected
        Subtract the mean of 20 circular shifts of the source, which estimates the bias.
    seed
        Picks those shifts.

    Returns
    -------
    Bits over ``source, target``, with the coordinates ``n_samples`` and ``status``. The diagonal,
    and pairs that include a neuron of ``condition_on``, are NaN.

    References
    ----------
    Schreiber (2000), Measuring information transfer. doi:10.1103/PhysRevLett.85.461

    Examples
    --------
    >>> coin = np.random.default_rng(0).integers(2, size=1000)
    >>> activation = xr.DataArray([coin, np.roll(coin, 1)], dims=("neuron", "time"))
    >>> transfer_entropy(activation).values.round(1)
    array([[nan,  1.],
           [ 0., nan]])
    """
    name = "transfer_entropy"
    options = Estimator(bins, binning, estimator, history, input_lag=input_lag, corrected=corrected)
    inputs = life_inputs(activation)
    if input_lag is not None:
        inputs |= role_input(activation, required=True)
    given = neuron_positions(inputs, condition_on, "condition_on")
    kernel = partial(_transfer_entropy, options=options, given=given)
    arguments = options.recorded() | {"lag": lag, "condition_on": condition_on, "seed": seed}
    return with_provenance(_over_links(name, kernel, inputs, lag, seed), name, **arguments)


def _transfer_entropy(
    activation: Array,
    follows: Mask,
    lag: Array,
    seed: int,
    options: Estimator,
    given: list[int],
    is_input: Mask | None = None,
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    if int(lag) != options.lag:
        options = replace(options, lag=int(lag))
    given = given and life.columns_of(given)
    flow = options.transfer(options.series(life), is_input).given(given)
    bits = estimate(flow, options.corrected, seed).T
    bits.flat[:: len(bits) + 1] = np.nan
    for neuron in given:
        bits[neuron] = bits[:, neuron] = np.nan
    bits = spread(bits, life.neurons, life.neurons)
    return {"transfer_entropy": bits, "n_samples": len(flow.source)}


def _over_links(name: str, kernel: Any, inputs: Inputs, lag: Lags, seed: int) -> xr.DataArray:
    scanned = np.atleast_1d(np.asarray(lag, object)).tolist()
    for each in scanned or [lag]:
        check_count("lag", each, minimum=0, maximum=MAX_LAG)
    lags = xr.DataArray(scanned, {"lag": scanned}) if np.ndim(lag) else xr.DataArray(lag)
    outputs = {name: ["source", "target"], "n_samples": []}
    inputs = inputs | {"lag": (lags, [])}
    return as_array(
        map_agents(kernel, inputs, outputs, coords=link_labels(inputs), seed=seed), name
    )
