"""Redundancy, unique information and synergy in triplets of neurons."""

import math
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.information.estimators.plug_in import without_rounding
from lesionlab.information.flow import UNSHIFTED, Flow, Series
from lesionlab.information.groups.triplets import Redundancy, parts_of
from lesionlab.information.options import Estimator, InputLag
from lesionlab.information.series.inputs import lag_input, life_inputs, link_labels, role_input
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.information.series.life import Life, as_floats, by_content, spread
from lesionlab.information.series.life_stretches import STRETCH, stretches_of
from lesionlab.information.surrogates import BIAS_SURROGATES, circular_shifts
from lesionlab.inputs import Data
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

GroupEstimator = Literal["discrete", "gaussian", "copula"]

MAX_NEURONS = 300
_PARTS = ("redundancy", "unique", "synergy")
_SUMMARY = ("mean_redundancy", "mean_unique", "mean_synergy", "mean_o_information")
_MOST_STRETCHES = 16
_MOST_PAIRS = 1024  # Of sources in a stretch, which is all of them up to 45 neurons.
_TRIPLETS_IN_A_CHUNK = 1 << 22


# Storing the results takes far longer than finding them, and few agents' fit in memory at once.
@measure(reads=["activation"], optional=["role", "input_lag"], seconds=1)
def decompose(
    data: Data,
    *,
    lag: int = 1,
    redundancy: Redundancy = "imin",
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    estimator: GroupEstimator = "discrete",
    input_lag: InputLag = None,
    corrected: bool = False,
    seed: int = 0,
) -> xr.Dataset:
    """Split what a source and a partner, ``lag`` steps ago, tell about a target now.

    The whole is the sum of four parts: the redundancy, the unique information of each, and the
    synergy. To compare agents, use `synergy_summary`.

    Parameters
    ----------
    data
        An array over ``[trial], time, neuron``, or a dataset that holds it. At most 300 neurons.
    redundancy
        ``"imin"`` takes the lesser of what the two tell about each level of the target.
        ``"mmi"`` takes the lesser of their mutual informations.
    estimator
        ``"discrete"``, or with ``"mmi"`` also ``"gaussian"`` or ``"copula"``.
    corrected
        Subtract from each part its mean over 20 circular shifts of the target. Without this, a
        short recording of independent neurons shows synergy.
    lag, bins, binning, input_lag, seed
        As in `transfer_entropy`.

    Returns
    -------
    ``redundancy``, ``unique`` (the source's) and ``synergy``, in bits over
    ``source, partner, target``, and NaN unless the three differ; ``n_samples`` and ``status``.

    References
    ----------
    Williams and Beer (2010), Nonnegative decomposition of multivariate information.
    doi:10.48550/arXiv.1004.2515

    Examples
    --------
    >>> xor = xr.DataArray([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], dims=("time", "neuron"))
    >>> parts = decompose(xor, lag=0).sel(source=0, partner=1, target=2)
    >>> float(parts.redundancy), float(parts.unique), float(parts.synergy)
    (0.0, 0.0, 1.0)
    """
    options = Estimator(bins, binning, estimator, lag=lag, input_lag=input_lag, corrected=corrected)
    _check(redundancy, estimator)
    inputs = life_inputs(data) | options.lag_inputs(data)
    labels = link_labels(inputs)["source"]
    if len(labels) > MAX_NEURONS:
        raise InputError(
            f"The triplets of {len(labels):,} neurons would fill the memory. Select at most "
            f"{MAX_NEURONS} with sel(neuron=...), or use synergy_summary."
        )
    activation, dims = inputs["activation"]
    if activation.chunks and "agent" in activation.dims:
        most = max(1, _TRIPLETS_IN_A_CHUNK // max(len(labels), 1) ** 3)
        if max(activation.chunksizes["agent"]) > most:
            inputs["activation"] = activation.chunk(agent=most), dims
    coords = dict.fromkeys(("source", "partner", "target"), labels)
    outputs = dict.fromkeys(_PARTS, tuple(coords)) | {"n_samples": ()}
    kernel = partial(_decompose, options=options, redundancy=redundancy)
    results = map_agents(kernel, inputs, outputs, coords=coords, seed=seed)
    arguments = options.recorded("history") | {"redundancy": redundancy, "seed": seed}
    return with_provenance(results, "decompose", **arguments)


def _check(redundancy: Redundancy, estimator: GroupEstimator) -> None:
    check_choice("redundancy", redundancy, get_args(Redundancy))
    check_choice("estimator", estimator, get_args(GroupEstimator))
    if redundancy == "imin" and estimator != "discrete":
        raise InputError(f"estimator={estimator!r} has no levels, so it needs redundancy='mmi'.")


def _decompose(
    activation: Array,
    follows: Mask,
    seed: int,
    options: Estimator,
    redundancy: Redundancy,
    is_input: Mask | None = None,
    input_lag: Array | None = None,
) -> dict[str, Any]:
    series = options.prepared(activation, follows)
    neurons = series.life.neurons
    if len(neurons) < 3:
        raise UndefinedError("a triplet takes three neurons")
    flow = series.flow(0, options.source_lags(neurons, is_input, input_lag))
    n_samples, own = len(flow.source), np.arange(len(neurons))
    shifts = circular_shifts(n_samples, BIAS_SURROGATES, seed) if options.corrected else UNSHIFTED
    shared, unique, synergy = bits = np.empty((3, *[len(neurons)] * 3))
    for parts in parts_of(flow, np.array(np.triu_indices(len(own), 1)), redundancy, shifts):
        pair, mirrored = (parts.first, parts.second), (parts.second, parts.first)
        shared[pair] = shared[mirrored] = parts.redundancy
        unique[pair], unique[mirrored] = parts.unique_to_first, parts.unique_to_second
        synergy[pair] = synergy[mirrored] = parts.synergy
    bits[:, own, own, :] = bits[:, own, :, own] = bits[:, :, own, own] = np.nan
    if not options.corrected:
        without_rounding(bits)
    padded = (spread(part, neurons, neurons, neurons) for part in bits)
    return dict(zip(_PARTS, padded, strict=True)) | {"n_samples": n_samples}


@measure(name="synergy", reads=["activation"], optional=["role", "input_lag"], seconds=0.02)
def synergy_summary(
    data: Data,
    *,
    stretch: int = STRETCH,
    lag: int = 1,
    redundancy: Redundancy = "imin",
    bins: Bins = 2,
    binning: BinningRule = "quantile",
    estimator: GroupEstimator = "discrete",
    input_lag: int | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Each agent's mean redundancy, unique information, synergy and O-information, above chance.

    They are means over triplets, so they do not grow with the size of a brain, and over stretches
    of one length, so they do not change with the length of a life.

    Parameters
    ----------
    data
        Holds ``activation``. If it has ``role``, inputs are not targets.
    stretch
        The samples in a stretch; shorter lives are left out. Up to 16 stretches are spread over the
        life, and each is binned on its own. Where there are trials, a stretch runs across them.
    bins
        Two by default, since a stretch has few samples for the joint levels of three neurons.
    input_lag
        As in `link_significance`.
    seed
        Picks the order in which a stretch takes the trials.
    lag, redundancy, binning, estimator
        As in `decompose`.

    Returns
    -------
    ``mean_redundancy``, ``mean_unique``, ``mean_synergy`` and ``mean_o_information`` in bits,
    which are near 0 for independent neurons; ``n_samples`` and ``status``.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).integers(2, size=(2, 500))
    >>> xor = xr.DataArray([first, second, first ^ second], dims=("neuron", "time"))
    >>> round(float(synergy_summary(xor, lag=0).mean_synergy), 1)
    0.9
    """
    options = Estimator(bins, binning, estimator, lag=lag, input_lag=input_lag)
    _check(redundancy, estimator)
    check_count("stretch", stretch, minimum=8)
    inputs = life_inputs(data) | role_input(data, required=input_lag is not None) | lag_input(data)
    settings: dict[str, Any] = {"redundancy": redundancy, "stretch": stretch}
    outputs = dict.fromkeys([*_SUMMARY, "n_samples"], ())
    kernel = partial(_summary, options=options, **settings)
    results = map_agents(kernel, inputs, outputs, seed=seed, lock="shared")
    arguments = options.recorded("history", "corrected") | settings
    return with_provenance(results, "synergy_summary", **arguments, seed=seed)


def _summary(
    activation: Array,
    follows: Mask,
    is_input: Mask,
    seed: int,
    options: Estimator,
    redundancy: Redundancy,
    stretch: int,
    input_lag: Array | None = None,
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    targets = np.flatnonzero(~is_input[life.neurons])
    if len(life.neurons) < 3 or not len(targets):
        raise UndefinedError("a triplet takes three neurons, not all of them inputs")
    lags = options.source_lags(life.neurons, is_input, input_lag)
    raw = Series(life, life.values, None).flow(0, lags)
    rows = life.samples(lags.max())
    if len(rows) < stretch:
        raise UndefinedError(f"the life is shorter than a stretch of {stretch} samples")
    stretches = np.searchsorted(rows, stretches_of(life, lags.max(), stretch, seed))
    stretches = stretches[:: math.ceil(len(stretches) / _MOST_STRETCHES)]
    means, rng = [], np.random.default_rng(seed)
    every_pair = np.array(np.triu_indices(len(life.neurons), 1))
    for samples in stretches:
        both = as_floats(np.hstack([raw.source[samples], raw.target[samples]]))
        values, n_levels = options.encoded(both)
        before, now = np.hsplit(values, 2)
        pairs = every_pair
        if pairs.shape[1] > _MOST_PAIRS:
            drawn = rng.choice(pairs, _MOST_PAIRS, replace=False, axis=1)
            pairs = by_content(raw.target[samples]).argsort()[drawn]
        over_time = _means(before, now, pairs, targets, n_levels, redundancy)
        shared, _, synergy = _means(now, now, pairs, targets, n_levels, "mmi")
        means.append([*over_time, shared - synergy])
    results = dict(zip(_SUMMARY, np.mean(means, axis=0), strict=True))
    return results | {"n_samples": len(np.unique(stretches))}


def _means(
    sources: Array,
    now: Array,
    pairs: Indices,
    targets: Indices,
    n_levels: int | None,
    redundancy: Redundancy,
) -> Floats:
    """Redundancy, unique information and synergy, over triplets of three different neurons.

    Chance is the same with the targets run backwards. Unlike a circular shift, that leaves a slow
    neuron without a jump, and so as likely as before to match another.
    """
    both_ways = np.hstack([now[:, targets], now[::-1, targets]])
    neurons, signs = np.tile(targets, 2), np.repeat([1.0, -1.0], len(targets))
    sums, count = np.zeros(3), 0
    for parts in parts_of(Flow(sources, both_ways, (), n_levels), pairs, redundancy, UNSHIFTED):
        differ = (parts.first[:, None] != neurons) & (parts.second[:, None] != neurons)
        unique, weights = (parts.unique_to_first + parts.unique_to_second) / 2, differ * signs
        sums += [np.vdot(part, weights) for part in (parts.redundancy, unique, parts.synergy)]
        count += differ.sum() // 2
    return sums / count
