"""Information that neurons hold, share and pass on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import InputError, check_count
from lesionlab.information.estimators.plug_in import column_entropy
from lesionlab.information.options import MAX_LAG, Estimator, EstimatorName, InputLag, Scale
from lesionlab.information.series.inputs import Inputs, life_inputs, link_labels, neuron_positions
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.information.series.life import Life, spread
from lesionlab.information.surrogates import BIAS_SURROGATES, estimate
from lesionlab.inputs import Data
from lesionlab.mapping import Kernel, map_to_array
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

Lags = int | Sequence[int]
Neurons = Hashable | Sequence[Hashable]


def _seconds(options: Mapping[str, Any]) -> float:
    draws = 1 + BIAS_SURROGATES if options.get("corrected") else 1
    return 0.001 + draws * (0.02 if options.get("estimator") == "ksg" else 0.0002)


@measure(reads=["activation"], seconds=0.001)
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
    bits = map_to_array(partial(_entropy, options=options), life_inputs(activation), outputs)
    arguments = options.recorded("estimator", "history", "lag", "input_lag")
    return with_provenance(bits, "entropy", **arguments)


def _entropy(activation: Array, follows: Mask, options: Estimator) -> dict[str, Any]:
    life = Life.of(activation, follows)
    levels = options.levels(life.values).take(life.samples(0), axis=0)
    bits = spread(column_entropy(levels, options.corrected), life.neurons)
    return {"entropy": bits, "n_samples": len(levels)}


@measure(name="storage", reads=["activation"], seconds=_seconds)
def active_information_storage(
    activation: Data,
    *,
    bins: Bins = 4,
    history: int = 1,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    neighbours: int = 4,
    theiler: int = 0,
    scale: Scale = "normal-scores",
    corrected: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """What each neuron's last ``history`` steps tell about its next one.

    Parameters
    ----------
    activation, bins, history, binning, estimator, neighbours, theiler, scale, corrected, seed
        As in `transfer_entropy`, but the surrogates are shuffles.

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
    options = Estimator(
        bins, binning, estimator, history, 1, None, corrected, neighbours, theiler, scale
    )
    kernel, outputs = partial(_storage, options=options), {name: ["neuron"], "n_samples": []}
    bits = map_to_array(kernel, life_inputs(activation), outputs, seed=seed)
    return with_provenance(bits, name, **options.recorded("lag", "input_lag"), seed=seed)


def _storage(activation: Array, follows: Mask, seed: int, options: Estimator) -> dict[str, Any]:
    series = options.prepared(activation, follows, seed)
    flow = series.storage(options.history)
    bits = spread(estimate(flow, options.corrected, seed)[:, 0], series.life.neurons)
    return {"active_information_storage": bits, "n_samples": len(flow.source)}


@measure(reads=["activation"], seconds=_seconds)
def mutual_information(
    activation: Data,
    *,
    bins: Bins = 4,
    lag: Lags = 0,
    condition_on: Neurons = (),
    joined_with: Neurons = (),
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    neighbours: int = 4,
    theiler: int = 0,
    scale: Scale = "normal-scores",
    corrected: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """What each source, ``lag`` steps ago, tells about each target now.

    Parameters
    ----------
    condition_on
        Labels of neurons to condition on, each read as if it were a source.
    joined_with
        Labels of neurons that make one variable with each source: what do they tell together?
    activation, bins, lag, binning, estimator, neighbours, theiler, scale, corrected, seed
        As in `transfer_entropy`.

    Returns
    -------
    Bits over ``source, target``, with the coordinates ``n_samples`` and ``status``. Pairs that
    include a neuron of ``condition_on`` or ``joined_with`` are NaN. At lag 0 the diagonal holds
    each neuron's entropy if the estimate is discrete and uncorrected, and NaN otherwise.

    Examples
    --------
    >>> activation = xr.DataArray([[0, 1], [1, 0], [0, 1], [1, 0]], dims=("time", "neuron"))
    >>> float(mutual_information(activation).sel(source=0, target=1))
    1.0
    """
    name = "mutual_information"
    options = Estimator(bins, binning, estimator, 1, 0, None, corrected, neighbours, theiler, scale)
    inputs = life_inputs(activation)
    given = neuron_positions(inputs, condition_on, "condition_on")
    partners = neuron_positions(inputs, joined_with, "joined_with")
    if set(given) & set(partners):
        raise InputError("A neuron cannot be in both condition_on and joined_with.")
    kernel = partial(_mutual_information, options=options, given=given, partners=partners)
    arguments = options.recorded("history", "input_lag") | {"lag": lag, "seed": seed}
    arguments |= {"condition_on": condition_on, "joined_with": joined_with}
    return with_provenance(_over_links(name, kernel, inputs, lag, seed), name, **arguments)


def _mutual_information(
    activation: Array,
    follows: Mask,
    lag: Array | int,
    seed: int,
    options: Estimator,
    given: list[int],
    partners: list[int],
) -> dict[str, Any]:
    series = options.prepared(activation, follows, seed)
    given, partners = series.life.columns_of(given), series.life.columns_of(partners)
    flow = series.flow(0, int(lag)).given(given).joined_with(partners)
    bits = estimate(flow, options.corrected, seed).T
    if lag == 0 and (options.corrected or flow.n_levels is None):
        bits = bits if partners else (bits + bits.T) / 2
        np.fill_diagonal(bits, np.nan)
    bits = _padded(bits, series.life, left_out=given + partners)
    return {"mutual_information": bits, "n_samples": len(flow.source)}


@measure(reads=["activation"], optional=["role", "input_lag"], seconds=_seconds)
def transfer_entropy(
    activation: Data,
    *,
    bins: Bins = 4,
    history: int = 1,
    lag: Lags = 1,
    condition_on: Neurons = (),
    input_lag: InputLag = None,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    neighbours: int = 4,
    theiler: int = 0,
    scale: Scale = "normal-scores",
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
        Another lag for neurons whose ``role`` is input. Or ``"stored"``, to read each neuron when
        the data's variable ``input_lag`` says that it acts, as `link_significance` does.
    estimator
        ``"discrete"`` counts levels. ``"gaussian"`` takes the values as they are and sees linear
        dependence only, which needs far fewer steps. ``"copula"`` does the same on normal scores,
        so that outliers and saturation do no harm. ``"ksg"`` sees any dependence without levels,
        from each sample's nearest neighbours.
    neighbours
        For KSG, how many to use. More lower the noise and raise the bias.
    theiler
        For KSG, samples this many steps apart or closer are not neighbours. Slow neurons need it.
    scale
        For KSG, the units of distance: ``"normal-scores"``, ``"standard"`` deviations as in JIDT,
        or None for the values as they are. In each, equal values are parted by lot.
    corrected
        Subtract the mean of 20 circular shifts of the source, which estimates the bias.
    seed
        Picks those shifts, and the lots of KSG.

    Returns
    -------
    Bits over ``source, target``, with the coordinates ``n_samples`` and ``status``. The diagonal,
    and pairs that include a neuron of ``condition_on``, are NaN.

    References
    ----------
    Schreiber (2000), Measuring information transfer. doi:10.1103/PhysRevLett.85.461

    Kraskov, Stögbauer and Grassberger (2004), Estimating mutual information.
    doi:10.1103/PhysRevE.69.066138

    Examples
    --------
    >>> coin = np.random.default_rng(0).integers(2, size=1000)
    >>> activation = xr.DataArray([coin, np.roll(coin, 1)], dims=("neuron", "time"))
    >>> transfer_entropy(activation).values.round(1)
    array([[nan,  1.],
           [ 0., nan]])
    """
    name = "transfer_entropy"
    options = Estimator(
        bins, binning, estimator, history, 1, input_lag, corrected, neighbours, theiler, scale
    )
    inputs = life_inputs(activation) | options.lag_inputs(activation)
    given = neuron_positions(inputs, condition_on, "condition_on")
    kernel = partial(_transfer_entropy, options=options, given=given)
    arguments = options.recorded() | {"lag": lag, "condition_on": condition_on, "seed": seed}
    return with_provenance(_over_links(name, kernel, inputs, lag, seed), name, **arguments)


def _transfer_entropy(
    activation: Array,
    follows: Mask,
    lag: Array | int,
    seed: int,
    options: Estimator,
    given: list[int],
    is_input: Mask | None = None,
    input_lag: Array | None = None,
) -> dict[str, Any]:
    if lag != options.lag:
        options = replace(options, lag=int(lag))
    series = options.prepared(activation, follows, seed)
    given = series.life.columns_of(given)
    flow = options.transfer(series, is_input, input_lag).given(given)
    bits = estimate(flow, options.corrected, seed).T
    bits.flat[:: len(bits) + 1] = np.nan
    return {"transfer_entropy": _padded(bits, series.life, given), "n_samples": len(flow.source)}


def _padded(bits: Floats, life: Life, left_out: list[int]) -> Floats:
    for neuron in left_out:
        bits[neuron] = bits[:, neuron] = np.nan
    return spread(bits, life.neurons, life.neurons)


def _over_links(name: str, kernel: Kernel, inputs: Inputs, lag: Lags, seed: int) -> xr.DataArray:
    scanned = np.asarray(lag, object).tolist() if np.iterable(lag) else []
    for each in scanned or [lag]:
        check_count("lag", each, minimum=0, maximum=MAX_LAG)
    if scanned:
        inputs = inputs | {"lag": (xr.DataArray(scanned, {"lag": scanned}), [])}
    else:
        kernel = partial(kernel, lag=lag)
    outputs = {name: ["source", "target"], "n_samples": []}
    return map_to_array(kernel, inputs, outputs, coords=link_labels(inputs), seed=seed)
