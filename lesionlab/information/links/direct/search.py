"""The search for a target's terms, including some that are made for that target alone."""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, bits, load, maximum, repeat, store
from lesionlab.information.links.direct.algebra import (
    clear,
    dot,
    invert,
    multiply,
    padded,
    row_dots,
    zeros,
)
from lesionlab.information.links.direct.regression import (
    BARRED,
    NOBODY,
    PRICE,
    Regression,
    add_term,
    bar,
    drop,
    grow,
    offer,
    prune,
    update_residual,
)
from lesionlab.information.links.direct.scales import Family, adopt, mix, regress, rescale
from lesionlab.information.links.direct.terms import (
    N_FUNCTIONS,
    Strip,
    Terms,
    copy_series,
    standardise,
)

_ROUNDS = 6
# No source is linked for less than this share of what the target's own past leaves.
_LEAST_SHARE = 2e-4
# Products, which are costly to find, are not sought once this little of that is left.
_SETTLED = 0.02
# Hinges at the sixteenths of a neuron's normal scores. The first is a straight line.
_KNOTS = np.array([-9.0, *(NormalDist().inv_cdf(place / WIDTH) for place in range(1, WIDTH))])
# A term may be a stand-in for an earlier one with which it shares this much of its variance.
_RESEMBLANCE = 0.3
# Hinges cannot follow a jump exactly, so a stand-in may keep this share of its slope.
_TRACE = 0.3


class Search(NamedTuple):
    """Which neurons can be driven by others, and working space."""

    can_receive: Mask
    forms: Family
    hinges: Family
    knots: Floats
    plain: Floats
    others: Floats
    own: Floats
    plain_by_sample: Floats
    weighted: Floats
    pairs: Floats

    @classmethod
    def of(cls, terms: Terms, model: Regression, can_receive: Mask) -> Self:
        n_neurons, length = terms.plain.shape
        plain_by_sample = zeros(length, padded(n_neurons))
        plain_by_sample[:, :n_neurons] = terms.plain.T
        return cls(
            can_receive,
            forms=Family.of(terms, model),
            hinges=Family.of(terms, model),
            knots=_KNOTS,
            plain=1.0 * (np.arange(padded(n_neurons)) < n_neurons),
            others=1.0 * (np.arange(terms.factors.size) >= n_neurons),
            own=np.empty(terms.factors.size),
            plain_by_sample=plain_by_sample,
            weighted=zeros(5, length),
            pairs=zeros(5, padded(n_neurons)),
        )


@subroutine
def select(
    model: Regression, terms: Terms, strip: Strip, search: Search, previous: int, cut: float
) -> None:
    """Choose the target's own past, from the term ``previous``, then plain values, then any."""
    totals, n_neurons, width = model.totals[0], len(terms.plain), terms.base.shape[1]
    target = previous % width
    add_term(model, terms, strip, previous, 0.0)
    clear(search.own)
    for first in range(target, len(search.own), width):
        for function in range(N_FUNCTIONS):
            search.own[first + function * n_neurons] = 1.0
    grow(model, terms, strip, search.plain[:0], search.own)
    to_explain = max(totals.unexplained, 1e-9)
    totals.floor = _LEAST_SHARE * to_explain * totals.freedom / cut
    grow(model, terms, strip, search.plain, search.others[:0])
    may_invent = True
    for turn in range(_ROUNDS):
        changed = rescale(model, terms, search.forms)
        changed |= grow(model, terms, strip, search.plain, search.others)
        changed |= prune(model)
        if may_invent and (turn > 0 or not changed):
            may_invent = _unmask(model, terms, strip, search, target)
            if not may_invent and totals.unexplained > _SETTLED * to_explain:
                may_invent = _offer_product(model, terms, strip, search)
            changed |= may_invent
        if not changed:
            break
    update_residual(model)


@subroutine
def _unmask(model: Regression, terms: Terms, strip: Strip, search: Search, target: int) -> bool:
    """Replace a source that merely stands in for a curved effect of an earlier neuron.

    If a driver reaches two neurons through the same saturation, the one that it reaches first
    predicts the other better than any of the driver's terms. Given a free curve of the driver, such
    a stand-in loses most of its slope, while a true source keeps it.
    """
    totals, hinges, n_neurons = model.totals[0], search.hinges, len(terms.plain)
    width = terms.base.shape[1]
    update_residual(model)
    noise = (totals.unexplained + totals.floor) / (totals.freedom - totals.count)
    if totals.freedom - totals.count < 4 * WIDTH:
        return False
    for row in range(totals.count):
        term, source = model.chosen[row].term, model.chosen[row].owner
        slope, variance = model.slopes[row], model.inverse[row, row]
        if term == NOBODY or source == target or not search.can_receive[source]:
            continue
        if slope**2 < 2 * PRICE * noise * variance:
            continue
        rival = _most_alike(model.overlaps[row], (term // width + 1) * width)
        back, driver = rival // width, rival % width % n_neurons
        if rival == NOBODY or driver in (source, target) or model.novelty[rival] < BARRED / 2:
            continue
        for sample in range(len(terms.rows)):
            score = terms.base[terms.rows[sample] - back - 1, n_neurons + driver]
            store(strip.values, sample * WIDTH, maximum(repeat(score), load(search.knots, 0)))
        adopt(hinges, strip)
        _fit_curve(model, hinges)
        row_dots(hinges.unexplained, WIDTH, hinges.slopes[row], hinges.trial)
        loss = dot(hinges.slopes, row * WIDTH, hinges.mixture, 0, WIDTH)
        spread = noise * dot(hinges.slopes, row * WIDTH, hinges.trial, 0, WIDTH)
        if loss / slope > 0.5 and loss**2 > PRICE * spread:
            _replace(model, terms, hinges, term, back * width + n_neurons + driver)
            return True
    return False


@subroutine
def _fit_curve(model: Regression, hinges: Family) -> None:
    """Find the ``mixture`` of hinges that best adds to the chosen terms."""
    regress(hinges, model)
    invert(hinges.unexplained, 1e-8)
    row_dots(hinges.series, WIDTH, model.residual, hinges.pulled)
    row_dots(hinges.unexplained, WIDTH, hinges.pulled, hinges.mixture)


@subroutine
def _replace(model: Regression, terms: Terms, hinges: Family, suspect: int, rival: int) -> None:
    """Put the curve of a rival term in place of a suspect, which may return if it keeps a slope."""
    totals, n_neurons, width = model.totals[0], len(terms.plain), terms.base.shape[1]
    back, source = suspect // width, suspect % width % n_neurons
    value, novelty = back * width + source, model.novelty
    for row in range(totals.count - 1, -1, -1):
        if model.chosen[row].owner == source:
            drop(model, row)
    before = model.matches[value] / novelty[value]
    update_residual(model)
    _fit_curve(model, hinges)
    mix(hinges.series, WIDTH, hinges.mixture, model.series[totals.count])
    offer(model, terms, rival, rival % width % n_neurons, NOBODY, PRICE + WIDTH)
    if abs(model.matches[value] / novelty[value]) < _TRACE * abs(before):
        bar(model, terms, source, back)


@subroutine
def _most_alike(overlaps: Floats, first: int) -> int:
    best, most = NOBODY, _RESEMBLANCE
    for at in range(first, len(overlaps), WIDTH):
        if bits(load(overlaps, at) * load(overlaps, at) > most):
            for term in range(at, at + WIDTH):
                if overlaps[term] ** 2 > most:
                    best, most = term, overlaps[term] ** 2
    return best


@subroutine
def _offer_product(model: Regression, terms: Terms, strip: Strip, search: Search) -> bool:
    """Offer the product of two plain values that best matches the residual."""
    totals, plain, weighted, pairs = model.totals[0], terms.plain, search.weighted, search.pairs
    (n_neurons, length), n_samples = plain.shape, len(terms.rows)
    price = PRICE + 2 * np.log(n_neurons)
    best = price * (totals.unexplained + totals.floor) / (n_samples * totals.freedom)
    owner = partner = NOBODY
    for first in range(0, n_neurons - 1, len(weighted)):
        count = min(len(weighted), n_neurons - 1 - first)
        for row in range(count):
            for at in range(0, length, WIDTH):
                product = load(plain, (first + row) * length + at) * load(model.residual, at)
                store(weighted, row * length + at, product)
        start = (first + 1) // WIDTH * WIDTH
        multiply(weighted, count, n_samples, search.plain_by_sample, pairs, start)
        for row in range(count):
            for other in range(first + row + 1, n_neurons):
                if pairs[row, other] ** 2 > best and (
                    min(model.novelty[first + row], model.novelty[other]) > BARRED / 2
                ):
                    owner, partner, best = first + row, other, pairs[row, other] ** 2
    if owner == NOBODY:
        return False
    for sample in range(n_samples):
        store(strip.values, sample * WIDTH, plain[owner, sample] * plain[partner, sample])
    standardise(strip)
    copy_series(strip.values, 0, model.series[totals.count])
    return offer(model, terms, NOBODY, owner, partner, price)
