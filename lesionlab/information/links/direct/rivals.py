"""What else could explain a chosen source's part in the target.

The terms cannot follow every curve. What they miss of one neuron's effect, another neuron may pick
up, if it is itself such a curve of the first. It is then a *stand-in*, and no source.
"""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH
from lesionlab.information.links.direct.algebra import (
    add_scaled,
    clear,
    dot,
    padded,
    row_dots,
    set_scaled,
    subtract_rows,
)
from lesionlab.information.links.direct.contrasts import Contrasts, lost_along
from lesionlab.information.links.direct.regression import (
    NOBODY,
    PLAIN_PRICE,
    PRICE,
    REDUNDANT,
    Regression,
    bar,
    drop,
    gain_of,
    noise_of,
    update_residual,
)
from lesionlab.information.links.direct.terms import Terms

# A neuron may be a stand-in for one of which a curve explains this much of its variance.
_RESEMBLANCE = 0.1
# It is one if it loses this share of its slope, and that is this many standard errors.
_LOST, _DEVIATIONS = 0.4, 2.5
# Sums of drivers are costly to try, and tell little if less than this of the target is unexplained.
_NOISY = 0.03
# Each round of the fit of a source by its drivers moves one weight.
_FITTING_ROUNDS = 20
# A comparison with a larger standard error cannot tell a stand-in from a source.
_VAGUE = 0.5
# A curve of the sources' summed effect has this many levels, and needs this evidence for each.
_N_LEVELS, _LEVEL_PRICE = WIDTH, 2.5
# Two terms fit equally well if their evidence differs by less than this.
_EQUAL = 2.0


class Rivals(NamedTuple):
    """Which neurons can be driven by others, and working space.

    Attributes
    ----------
    shared, weights
        For each neuron: what its value shares with a chosen term, and its weight in the ``drive``.
    drive, levels, starts, order
        For each step: the drivers' weighted sum and its level, and what sorts the steps by it.
    curve, sums, counts
        A free curve at each sample, and the residuals' sum and number at each of its levels.
    """

    can_receive: Mask
    contrasts: Contrasts
    shared: Floats
    weights: Floats
    drive: Floats
    levels: Indices
    starts: Indices
    order: Indices
    curve: Floats
    sums: Floats
    counts: Floats

    @classmethod
    def of(cls, terms: Terms, can_receive: Mask) -> Self:
        (n_neurons, length), n_steps = terms.plain.shape, len(terms.base)
        by_neuron = np.empty((2, padded(n_neurons)))
        by_step = np.zeros(padded(n_steps)), *np.empty((3, n_steps), np.intp)
        for_curve = np.empty(length), *np.empty((2, _N_LEVELS))
        return cls(can_receive, Contrasts.of(terms), *by_neuron, *by_step, *for_curve)


@subroutine
def drop_stand_in(rivals: Rivals, model: Regression, terms: Terms, target: int) -> bool:
    """Bar the first clear stand-in, if there is one. Otherwise note each term's ``doubt``."""
    totals, chosen = model.totals[0], model.chosen
    update_residual(model)
    for row in range(totals.count):
        source, back = chosen[row].owner, chosen[row].back
        chosen[row].doubt = 0.0
        if chosen[row].term == NOBODY or source == target or not rivals.can_receive[source]:
            continue
        is_strong = gain_of(model, row) > PRICE * noise_of(model)
        if is_strong and _is_stand_in(rivals, model, terms, row, target):
            for other in range(totals.count - 1, -1, -1):
                if chosen[other].owner == source and chosen[other].back == back:
                    drop(model, other)
            bar(model, terms, source, back)
            return True
    return False


@subroutine
def _is_stand_in(rivals: Rivals, model: Regression, terms: Terms, row: int, target: int) -> bool:
    """The earlier neuron that is most alike may be a sibling, so the search goes on beyond it."""
    source, first = model.chosen[row].owner, model.chosen[row].back
    back, n_lags = first, len(terms.factors)
    while True:
        most, driver = _RESEMBLANCE, NOBODY
        for later in range(back + 1, n_lags):
            if terms.resemblances[later - first, source] > most:
                most, back = terms.resemblances[later - first, source], later
                driver = terms.drivers[later - first, source]
        if driver == NOBODY:
            return False
        if _yields(rivals, model, terms, row, terms.order[driver], back + 1 - terms.early[driver]):
            return True
        is_noisy = model.totals[0].unexplained > _NOISY
        if is_noisy and _weigh_drivers(rivals, model, terms, row, target, back):
            _sort_by_drive(rivals, terms)
            if _yields(rivals, model, terms, row, rivals.order, back + 1):
                return True


@subroutine
def _yields(
    rivals: Rivals, model: Regression, terms: Terms, row: int, order: Indices, lag: int
) -> bool:
    lost, error = lost_along(rivals.contrasts, model, terms, row, order, lag)
    if error < _VAGUE:
        model.chosen[row].doubt = max(model.chosen[row].doubt, lost - error / 2)
    return lost > max(_LOST, _DEVIATIONS * error)


@subroutine
def _weigh_drivers(
    rivals: Rivals, model: Regression, terms: Terms, row: int, target: int, back: int
) -> bool:
    """Fit a chosen term with third neurons' values at one lag, and say whether it takes several."""
    weights, left, n_neurons = rivals.weights, rivals.shared, len(terms.plain)
    set_scaled(left, model.overlaps[row][back * terms.base.shape[1] :], 1.0)
    clear(weights)
    n_drivers, source, price = 0, model.chosen[row].owner, PRICE / len(terms.rows)
    for _ in range(_FITTING_ROUNDS):
        best, most = NOBODY, 0.01 * price
        for neuron in range(n_neurons):
            gain = left[neuron] * left[neuron] - (price if weights[neuron] == 0 else 0.0)
            if gain > most and neuron != target and neuron != source:
                best, most = neuron, gain
        if best == NOBODY:
            break
        n_drivers += weights[best] == 0
        weights[best] += left[best] * terms.factors[back, best]
        add_scaled(left, terms.overlaps[best], -left[best])
    return n_drivers > 1


@subroutine
def _sort_by_drive(rivals: Rivals, terms: Terms) -> None:
    """Put the steps in ``order`` of the weighted sum of values, nearly enough, by counting."""
    drive, order, levels, starts = rivals.drive, rivals.order, rivals.levels, rivals.starts
    for step in range(len(order)):
        drive[step], starts[step] = dot(rivals.weights, terms.base[step]), 0
    _grade(drive, levels, len(order))
    for step in range(len(order)):
        starts[levels[step]] += 1
    total = 0
    for level in range(len(order)):
        starts[level], total = total, total + starts[level]
    for step in range(len(order)):
        order[starts[levels[step]]] = step
        starts[levels[step]] += 1


@subroutine
def _grade(values: Floats, levels: Indices, n_levels: int) -> None:
    """Give centred values levels that are about equally common."""
    spread = np.sqrt(dot(values, values) / len(levels)) + 1e-300
    for at in range(len(levels)):
        place = (1 + values[at] / (spread + abs(values[at]))) / 2
        levels[at] = min(max(int(place * n_levels), 0), n_levels - 1)


@subroutine
def doubt_by_curve(rivals: Rivals, model: Regression, target: int, n_samples: int) -> None:
    """Raise each term's ``doubt`` to what it loses to a free curve of the sources' summed effect.

    This matters for a neuron whose response no scale undoes, such as a rectifier.
    """
    chosen, count, curve = model.chosen, model.totals[0].count, rivals.curve
    levels = rivals.levels[:n_samples]
    clear(curve)
    for row in range(count):
        if chosen[row].owner != target and chosen[row].owner != NOBODY:
            add_scaled(curve, model.series[row], model.slopes[row])
    _grade(curve, levels, _N_LEVELS)
    sums, counts = rivals.sums, rivals.counts
    clear(sums)
    clear(counts)
    for sample in range(len(levels)):
        sums[levels[sample]] += model.residual[sample]
        counts[levels[sample]] += 1
    for sample in range(len(levels)):
        curve[sample] = sums[levels[sample]] / counts[levels[sample]]
    if dot(curve, curve) > _N_LEVELS * _LEVEL_PRICE * noise_of(model):
        row_dots(model.series, count, curve, model.dots)
        row_dots(model.inverse, count, model.dots, model.weights)
        for row in range(count):
            chosen[row].doubt = max(chosen[row].doubt, model.weights[row] / model.slopes[row])


@subroutine
def has_equal(rivals: Rivals, model: Regression, terms: Terms, row: int) -> bool:
    """Whether another neuron's plain value would fit as well in the place of a chosen term."""
    shared, variance, chosen = rivals.shared, model.inverse[row, row], model.chosen[row]
    clear(shared)
    subtract_rows(shared, model.inverse[row], model.overlaps, model.totals[0].count)
    least = gain_of(model, row) - (_EQUAL + chosen.price - PLAIN_PRICE) * noise_of(model)
    for neuron in range(len(terms.plain)):
        novelty = model.novelty[neuron] + shared[neuron] * shared[neuron] / variance
        match = model.matches[neuron] - shared[neuron] * model.slopes[row] / variance
        if neuron != chosen.owner and novelty > REDUNDANT and match * match > least * novelty:
            return True
    return False
