"""What the pairwise test compares: *innovations*, the part of a neuron's activation that neither
its time course nor its own past predicts.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices, Singles
from lesionlab.information.flow import Flow, Series
from lesionlab.information.links.curves import beyond_a_curve, curved
from lesionlab.information.links.moves import enough_to_swap
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import Life, as_floats

Tested = Literal["te", "mi", "storage"]

_MAX_ORDER = 12
# Added to a regression's diagonal, over the neuron's variance. Full innovations are targets of
# transfer entropy. Soft ones flatten a rhythm but keep some of a slow signal, and make mutual
# information. Softer ones keep more, which is safe for a source whose target is fully whitened.
_RIDGES = np.array([1e-9, 0.5, 1.5])
_KINDS = _FULL, _SOFT, _SOFTER, _VALUE = range(4)
_NEGLIGIBLE = 5e-7  # Of a neuron's range; about the rounding of single precision.
_PERIOD = 16  # The fewest samples that show a rate or a mean.
_N_PHASES = 3


class Samples(NamedTuple):
    flow: Flow
    rows: Indices  # Of each sample in the life.
    is_whitened: bool


def samples_of(
    measure: Tested,
    estimator: Estimator,
    lags: int | Indices,
    given: Sequence[int],
    whiten: bool,
    seed: int,
    prepared: Prepared,
) -> Samples:
    """The samples of a measure, from each source at its lag and given some of the sources."""
    life, history = prepared.life, 0 if measure == "mi" else int(estimator.history)
    if measure == "storage":
        return Samples(estimator.series(life, seed).storage(history), life.samples(history), False)
    reach = max(history, int(np.max(lags)))
    # Symbols, edges and equal widths are defined on the activation itself.
    by_quantiles = estimator.binning == "quantile" and isinstance(estimator.bins, Integral)
    if not (whiten and (by_quantiles or estimator.estimator != "discrete")):
        flow = estimator.series(life, seed).flow(history, lags)
        return Samples(flow.given(list(given)), life.samples(reach), False)
    # The regression costs about an eighth of the samples at most. A condition allows none, since
    # only a neuron's value, and not its innovation, explains all that passes through it.
    order = min(max(prepared.run_length // 8, int(prepared.run_length >= 4)), _MAX_ORDER)
    key = (0 if given else order, estimator, seed)
    if key not in prepared.shared:
        prepared.shared[key] = _whitened(prepared, *key)
    series, rows = prepared.shared[key]
    flow = series.flow(history, np.concatenate([lags] * len(_KINDS)) if np.ndim(lags) else lags)

    def part(samples: Array, kind: int) -> Array:
        return samples[:, kind * len(life.neurons) : (kind + 1) * len(life.neurons)]

    past = _VALUE if flow.n_levels else _FULL
    flow = replace(
        flow,
        source=part(flow.source, _SOFTER if measure == "te" else _SOFT),
        target=part(flow.target, _FULL if measure == "te" else _SOFT),
        context=tuple(part(each, past) for each in flow.context),
    )
    return Samples(flow.given(list(given)), rows[series.life.samples(reach)], True)


def with_telling_context(flow: Flow, prepared: Prepared, rows: Indices, screen_past: bool) -> Flow:
    """Give each target the context that its levels depend on, and no more.

    A target's *phase* is whether the rate of its levels is low, middling or high at that time. As
    a context, it keeps a changing rate or variance from passing for a link. But a context that
    tells nothing only costs power, so it is dropped, and with ``screen_past`` so is such a past.
    The choice looks at the target alone, and so leaves the test exact.
    """
    from lesionlab.information.links.context_kernels import drop_idle_past, find_phases

    n_levels, target = int(flow.n_levels or 0), np.ascontiguousarray(flow.target)
    period = _periods(prepared, rows)
    phases, context = np.zeros(target.shape, np.uint8), list(flow.context)
    past = context[0].copy() if screen_past else np.zeros_like(phases)
    find_phases(target, past, period, int(period.max()) + 1, n_levels, _N_PHASES, phases)
    if screen_past:
        drop_idle_past(target, phases, n_levels, _N_PHASES, past)
        context = [past]
    if phases.any():
        context, n_levels = [*context, phases], max(n_levels, _N_PHASES)
    return replace(flow, context=tuple(context), n_levels=n_levels)


def _periods(prepared: Prepared, rows: Indices) -> Indices:
    """Groups of samples between which a change of rate is what the surrogates would undo."""
    trial, classes = prepared.trial[rows], prepared.classes
    are_swapped = len(classes) >= (classes[-1] + 1) * enough_to_swap(classes)
    if are_swapped and len(rows) >= _PERIOD * len(classes):
        return trial
    moment = classes[trial] * prepared.life.n_times + prepared.time[rows]
    crowds = np.bincount(moment)
    return ((crowds.cumsum() - crowds) // max(_PERIOD, int(1.5 * len(rows) ** 0.5)))[moment]


def _whitened(
    prepared: Prepared, order: int, estimator: Estimator, seed: int
) -> tuple[Series, Indices]:
    """Each kind of innovation and the values, side by side; and their rows in the life."""
    life = prepared.life
    rows = life.samples(order)
    kinds = _innovations(prepared, rows, order)
    later = Life(kinds, life.steps[rows], life.neurons, life.age[rows] - order, life.n_times)
    if estimator.estimator != "discrete":
        return estimator.series(later, seed), rows
    levels, n_bins = estimator.levels(kinds), int(estimator.n_levels or 0)
    by_kind, ordered = levels.reshape(len(rows), len(_KINDS), -1), prepared.ordered
    few = (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) < n_bins
    symbols = by_kind[:, _VALUE, few]
    if order and n_bins > 2 and n_bins % 2 == 0:
        # Innovations crowd at their median, where a cut would add only noise.
        levels -= levels >= n_bins // 2
    # A neuron that has few values, or that mostly rests at one, has no innovations to speak of.
    median = prepared.median
    if (resting := 2 * (ordered == median[:, None]).sum(axis=1) > ordered.shape[1]).any():
        values, rest = life.values[rows][:, resting], median[resting]
        by_kind[:, :, resting] = ((values >= rest).view(np.uint8) + (values > rest))[:, None]
    by_kind[:, :, few] = symbols[:, None]
    return Series(later, levels, int(levels.max()) + 1), rows


def _innovations(prepared: Prepared, rows: Indices, order: int) -> Singles:
    """Over [sample, (kind, neuron)], each neuron in units of its own size."""
    from lesionlab.core.vectors import LANES
    from lesionlab.information.links.whitening_kernels import innovate, rescale

    n_rows, n_neurons = prepared.values.shape
    values = np.zeros((n_rows, n_neurons + -n_neurons % LANES))
    size = np.fmax.reduce(np.abs(prepared.values)) + 1e-300
    np.divide(prepared.values, size, out=values[:, :n_neurons])
    course = prepared.course(rows)
    innovations = np.empty((len(rows), len(_RIDGES) * values.shape[1]))
    basis = course.left, course.weight, course.scale, course.below
    innovate(values, rows, *basis, order, _RIDGES, innovations)
    course.remove(innovations)
    if order:
        for neuron in curved(values, rows, innovations, prepared.octiles / size):
            innovations[:, neuron] = beyond_a_curve(values[:, neuron], rows, order, course)
    if 1 < len(prepared.classes) <= len(rows) / _PERIOD:
        _remove_offsets(innovations, prepared.trial[rows])
    rounding = _NEGLIGIBLE + 2 * np.spacing(np.abs(prepared.median)) / size
    kinds = np.empty((len(rows), len(_KINDS), n_neurons), np.float32)
    rescale(innovations.reshape(len(rows), len(_RIDGES), -1), course.leverage, rounding, kinds)
    kinds[:, _VALUE] = values[rows, :n_neurons]
    return as_floats(kinds.reshape(len(rows), -1))


def _remove_offsets(innovations: Floats, trial: Indices) -> None:
    """Take out drift from trial to trial: each trial's mean, as far as the means exceed chance."""
    _, starts, lengths = np.unique(trial, return_index=True, return_counts=True)
    means = np.add.reduceat(innovations, starts) / lengths[:, None]
    between = np.einsum("i,ij,ij->j", lengths, means, means) / max(len(starts) - 1, 1)
    chance = np.einsum("ij,ij->j", innovations, innovations) / len(trial)
    share = 1 - chance / np.maximum(between, chance + 1e-300)
    innovations -= np.repeat(share * means, lengths, axis=0)
