"""The innovations of a life: what neither its time course nor a neuron's own past predicts."""

from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Array, Indices, Singles
from lesionlab.information.flow import Series
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import Life, as_floats

MAX_ORDER = 12
# Over a neuron's variance. The second flattens rhythms but keeps some of a slow signal.
_RIDGES = np.array([1e-9, 0.5])
_ROUNDING = 4  # In units of the last place of the largest value.


class Signals(NamedTuple):
    """What the pairwise test compares, at some ``rows`` of a prepared life.

    ``full`` is each neuron as the target of transfer entropy, and ``soft`` in any other part.
    """

    full: Series
    soft: Series
    rows: Indices


def unchanged(prepared: Prepared, estimator: Estimator) -> Signals:
    """The activation itself."""
    series = estimator.series(prepared.life)
    return Signals(series, series, np.arange(len(prepared.time)))


def whitened(prepared: Prepared, estimator: Estimator, max_order: int = MAX_ORDER) -> Signals:
    """The innovations of an autoregression that costs about an eighth of the samples at most."""
    life, n_neurons = prepared.life, len(prepared.life.neurons)
    is_discrete = estimator.estimator == "discrete"
    if is_discrete and (estimator.binning == "width" or not isinstance(estimator.bins, Integral)):
        return unchanged(prepared, estimator)  # Such levels are defined on the activation.
    order = min(max_order, max(prepared.run_length // 8, int(prepared.run_length >= 4)))
    rows = life.samples(order)
    both = _innovations(prepared, rows, order)
    later = Life(both, life.steps[rows], life.neurons, life.age[rows] - order, life.n_times)
    if is_discrete:
        series = Series(later, *_levels(both, prepared, rows, estimator, merge=max_order > 0))
    else:
        series = estimator.series(later)
    full, soft = series.values[:, :n_neurons], series.values[:, n_neurons:]
    return Signals(replace(series, values=full), replace(series, values=soft), rows)


def _innovations(prepared: Prepared, rows: Indices, order: int) -> Singles:
    """The full and then the softened ones, over [sample, (kind, neuron)], of equal variance."""
    from lesionlab.core.vectors import LANES
    from lesionlab.information.links.whitening_kernels import innovate, rescale

    n_rows, n_neurons = prepared.values.shape
    values = np.zeros((n_rows, n_neurons + -n_neurons % LANES))
    values[:, :n_neurons] = prepared.values
    course = prepared.course(rows)
    innovations = np.empty((len(rows), len(_RIDGES), values.shape[1]))
    basis = course.left, course.weight, course.scale, course.below
    innovate(values, rows, *basis, order, _RIDGES, innovations)
    course.remove(innovations.reshape(len(rows), -1))
    size = np.abs(prepared.bulk).max(axis=0)
    size[size == 0] = 1
    rounding = _ROUNDING * float(np.finfo(prepared.ordered.dtype).eps)
    scaled = np.empty((len(rows), len(_RIDGES), n_neurons), np.float32)
    rescale(innovations, course.leverage, 1 / size, rounding, scaled)
    return as_floats(scaled.reshape(len(rows), -1))


def _levels(
    both: Singles, prepared: Prepared, rows: Indices, estimator: Estimator, merge: bool
) -> tuple[Array, int]:
    """Quantiles of the innovations, and symbols of the neurons that have none to speak of."""
    levels, n_levels = estimator.levels(both), int(estimator.n_levels or 0)
    if merge and n_levels > 2 and n_levels % 2 == 0:
        # Innovations crowd at their median, where a cut would add only noise.
        levels -= levels >= n_levels // 2
    ordered = prepared.ordered
    median = ordered[:, ordered.shape[1] // 2]
    few = (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) < n_levels
    resting = 2 * (ordered == median[:, None]).sum(axis=1) > ordered.shape[1]
    by_kind = levels.reshape(len(rows), len(_RIDGES), -1)
    if (resting := resting & ~few).any():
        values, rest = prepared.life.values[rows][:, resting], median[resting]
        by_kind[:, :, resting] = ((values >= rest).view(np.uint8) + (values > rest))[:, None]
    if few.any():
        symbols = estimator.levels(as_floats(prepared.life.values[rows][:, few]))
        by_kind[:, :, few] = symbols[:, None]
    return levels, int(levels.max()) + 1
