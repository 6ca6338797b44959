"""One target's regression, to which terms are added while their evidence exceeds their price."""

from typing import Any, NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Array, Floats
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, aligned, bits, load, store
from lesionlab.information.links.direct.algebra import (
    add_scaled,
    clear,
    dot,
    padded,
    row_dots,
    set_scaled,
    subtract_rows,
    zeros,
)
from lesionlab.information.links.direct.terms import (
    N_FUNCTIONS,
    Strip,
    Terms,
    copy_series,
    correlate,
    read_terms,
)

# The evidence that a neuron's value at its first lag must bring, and that any other term must.
PLAIN_PRICE, PRICE = 4.0, 9.0
MAX_TERMS = 127
# A term with less of its variance left than this repeats those already chosen.
REDUNDANT = 1e-6
# The novelty of a term that may not be chosen.
BARRED = -4.0
NOBODY = -1
# Of terms that are this nearly as good, the first wins, which has the shortest lag.
_TIE = 1 + 1e-7

_TOTALS = np.dtype(
    [
        ("count", np.intp),
        ("freedom", float),
        ("unexplained", float),
        ("floor", float),
        ("paid", float),
    ]
)
_CHOSEN = np.dtype(
    [(name, np.intp) for name in ("term", "back", "owner", "partner")]
    + [("price", float), ("doubt", float)]
)


class Regression(NamedTuple):
    """The target and all terms have unit length.

    Attributes
    ----------
    totals
        One record: the ``count`` of chosen terms and the prices ``paid`` for them, the degrees of
        ``freedom`` without them, the ``unexplained`` sum of squares, and a ``floor`` added to it.
    chosen
        Each chosen term's number, lag, neuron and price; for a product, also the other neuron; and
        as ``doubt`` the share of its slope that something else could explain.
    series, overlaps
        Each chosen term written out, and its products with all terms.
    inverse, slopes
        The inverse of the chosen terms' Gram matrix, and their coefficients.
    matches, novelty
        For all terms: the product with the residual, and the share of variance that the chosen
        terms leave. Adding a term would explain ``matches ** 2 / novelty``.
    """

    totals: Array
    chosen: Array
    target: Floats
    residual: Floats
    series: Floats
    overlaps: Floats
    inverse: Floats
    slopes: Floats
    matches: Floats
    novelty: Floats
    dots: Floats
    weights: Floats
    change: Floats

    @classmethod
    def of(cls, terms: Terms, freedom: float) -> Self:
        room = min(int(freedom / 2), MAX_TERMS) + 1
        n_samples, n_terms = terms.plain.shape[1], terms.factors.size
        totals = np.zeros(1, _TOTALS)
        totals["freedom"] = freedom
        target, residual = zeros(2, n_samples)
        matches, novelty, change = zeros(3, n_terms)
        slopes, dots, weights = zeros(3, padded(room))
        series, inverse = zeros(room, n_samples), zeros(room, padded(room))
        chosen, overlaps = np.zeros(room, _CHOSEN), aligned((room, n_terms))
        fit = series, overlaps, inverse, slopes, matches, novelty
        return cls(totals, chosen, target, residual, *fit, dots, weights, change)


@subroutine
def evidence(gain: float, unexplained: float, freedom: float) -> float:
    """Twice the log likelihood ratio: about chi-square, with one degree of freedom."""
    return freedom * np.log1p(gain / unexplained)


@subroutine
def gain_of(model: Regression, row: int) -> float:
    """What a chosen term explains, given the others."""
    return model.slopes[row] * model.slopes[row] / model.inverse[row, row]


@subroutine
def noise_of(model: Regression) -> float:
    """What a term explains by chance."""
    totals = model.totals[0]
    return (totals.unexplained + totals.floor) / (totals.freedom - totals.count)


@subroutine
def restart(model: Regression) -> None:
    """Drop all terms, and lift all bars."""
    totals = model.totals[0]
    for row in range(totals.count):
        clear(model.inverse[row])
    for term in range(0, len(model.novelty), WIDTH):
        store(model.novelty, term, 1.0)
    totals.count, totals.paid, totals.floor = 0, 0.0, 1e-12


@subroutine
def bar(model: Regression, terms: Terms, neuron: int, back: int) -> None:
    """Keep a neuron's terms at one lag from being chosen."""
    for function in range(N_FUNCTIONS):
        model.novelty[back * terms.base.shape[1] + function * len(terms.plain) + neuron] = BARRED


@subroutine
def update_residual(model: Regression) -> None:
    residual, totals = model.residual, model.totals[0]
    set_scaled(residual, model.target, 1.0)
    subtract_rows(residual, model.slopes, model.series, totals.count)
    totals.unexplained = dot(residual, residual)


@subroutine
def refit(model: Regression, terms: Terms) -> None:
    """Fit the chosen terms to a new target."""
    count = model.totals[0].count
    row_dots(model.series, count, model.target, model.dots)
    row_dots(model.inverse, count, model.dots, model.slopes)
    update_residual(model)
    correlate(terms, model.residual, model.matches)


@subroutine
def grow(model: Regression, terms: Terms, strip: Strip, plain: Floats, others: Floats) -> bool:
    """Add the best term until none pays, and say whether any did.

    ``plain`` and ``others`` are 1 for the terms on offer at each price, and may be cut short.
    """
    totals, before = model.totals[0], model.totals[0].count
    while totals.count < len(model.chosen) - 1:
        plain_term, plain_gain = _strongest(model, plain, 0.0)
        least = max(plain_gain, PRICE * totals.unexplained / (totals.freedom + PRICE))
        other_term, other_gain = _strongest(model, others, least)
        plain_profit = _profit(totals, plain_gain, PLAIN_PRICE)
        other_profit = _profit(totals, other_gain, PRICE)
        if other_term != NOBODY and other_profit > max(plain_profit, 0.0):
            add_term(model, terms, strip, other_term, PRICE)
        elif plain_profit > 0:
            add_term(model, terms, strip, plain_term, PLAIN_PRICE)
        else:
            break
    return totals.count > before


@subroutine
def _strongest(model: Regression, offered: Floats, least: float) -> tuple[int, float]:
    """The term that would explain most, if that is over ``least``, and how much."""
    matches, novelty, best = model.matches, model.novelty, NOBODY
    for first in range(0, len(offered), WIDTH):
        squares = load(matches, first) * load(matches, first) * load(offered, first)
        shares = load(novelty, first)
        if bits((squares > shares * least) & (shares > REDUNDANT)):
            for term in range(first, first + WIDTH):
                share, square = novelty[term], matches[term] * matches[term] * offered[term]
                if square > share * least and share > REDUNDANT:
                    best, least = term, square / share * _TIE
    return best, least


@subroutine
def _profit(totals: Any, gain: float, price: float) -> float:
    """Prices count as lost degrees of freedom, which stops a short life from fitting its noise."""
    freedom = totals.freedom - 1 - totals.count - totals.paid
    unexplained = max(totals.unexplained - gain, 0.0) + totals.floor
    return evidence(gain, unexplained, freedom) - price if freedom >= 5 else 0.0


@subroutine
def add_term(model: Regression, terms: Terms, strip: Strip, term: int, price: float) -> None:
    at, n_neurons = model.totals[0].count, len(terms.plain)
    new = model.chosen[at]
    new.term, new.back, new.price = term, terms.backs[term], price
    new.owner, new.partner = terms.owners[term], NOBODY
    if term < n_neurons:
        set_scaled(model.series[at], terms.plain[term], 1.0)
        set_scaled(model.overlaps[at], terms.overlaps[term], 1.0)
    else:
        read_terms(terms, term - term % WIDTH, strip)
        copy_series(strip.values, term % WIDTH, model.series[at])
    _admit(model, terms)
    model.novelty[term] = 0.0


@subroutine
def offer(model: Regression, terms: Terms, owner: int, partner: int, price: float) -> bool:
    """Add the series in the first free row, which is made for this target alone, if it pays."""
    at = model.totals[0].count
    if at == len(model.chosen) - 1:
        return False
    new = model.chosen[at]
    new.term, new.back, new.owner, new.partner, new.price = NOBODY, 0, owner, partner, price
    return _admit(model, terms)


@subroutine
def _admit(model: Regression, terms: Terms) -> bool:
    totals, dots, weights = model.totals[0], model.dots, model.weights
    at = totals.count
    new, term, price = model.series[at], model.chosen[at].term, model.chosen[at].price
    row_dots(model.series, at + 1, new, dots)
    row_dots(model.inverse, at, dots, weights)
    novelty, match = dots[at], dot(new, model.target)
    for row in range(at):
        novelty -= dots[row] * weights[row]
        match -= dots[row] * model.slopes[row]
    if novelty < REDUNDANT / 2:
        return False
    if term == NOBODY and _profit(totals, match * match / novelty, price) <= 0:
        return False
    if not 0 <= term < len(terms.plain):
        correlate(terms, new, model.overlaps[at])
    weights[at], model.slopes[at] = -1.0, 0.0
    totals.count, totals.paid = at + 1, totals.paid + price
    _pivot(model, match, novelty)
    return True


@subroutine
def prune(model: Regression) -> bool:
    """Drop the worst chosen term until all pay. Says whether any went."""
    totals, before = model.totals[0], model.totals[0].count
    while True:
        worst, worst_profit = NOBODY, 0.0
        for row in range(totals.count):
            unexplained = totals.unexplained + totals.floor
            profit = evidence(gain_of(model, row), unexplained, totals.freedom - totals.count)
            if profit - model.chosen[row].price < worst_profit:
                worst, worst_profit = row, profit - model.chosen[row].price
        if worst == NOBODY:
            return totals.count < before
        drop(model, worst)


@subroutine
def drop(model: Regression, row: int) -> None:
    """Remove a chosen term, and move the last into its place."""
    totals, inverse = model.totals[0], model.inverse
    set_scaled(model.weights, inverse[row], 1.0)
    _pivot(model, -model.slopes[row], -inverse[row, row])
    last = totals.count - 1
    totals.count, totals.paid = last, totals.paid - model.chosen[row].price
    model.chosen[row], model.slopes[row] = model.chosen[last], model.slopes[last]
    set_scaled(model.series[row], model.series[last], 1.0)
    set_scaled(model.overlaps[row], model.overlaps[last], 1.0)
    set_scaled(inverse[row], inverse[last], 1.0)
    for other in range(len(inverse)):
        inverse[other, row] = inverse[other, last]
        inverse[other, last] = 0.0
    clear(inverse[last])


@subroutine
def _pivot(model: Regression, match: float, novelty: float) -> None:
    """Bring in the combination ``weights`` of the chosen terms; if ``novelty < 0``, take it out."""
    totals, weights, change = model.totals[0], model.weights, model.change
    for row in range(totals.count, len(weights)):
        weights[row] = 0.0
    for row in range(totals.count):
        add_scaled(model.inverse[row], weights, weights[row] / novelty)
    add_scaled(model.slopes, weights, -match / novelty)
    totals.unexplained = max(totals.unexplained - match * match / novelty, 0.0)
    clear(change)
    subtract_rows(change, weights, model.overlaps, totals.count)
    add_scaled(model.matches, change, -match / novelty)
    for term in range(0, len(change), WIDTH):
        part = load(change, term)
        store(model.novelty, term, load(model.novelty, term) - part * part * (1 / novelty))
