"""The search for a target's terms."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import clear, multiply, padded, zeros
from lesionlab.information.links.direct.regression import (
    BARRED,
    NOBODY,
    PRICE,
    Regression,
    add_term,
    grow,
    offer,
    prune,
)
from lesionlab.information.links.direct.rivals import Rivals, doubt_by_curve, drop_stand_in
from lesionlab.information.links.direct.scales import Forms, rescale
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
# Within a step every neuron is a function of others, and it takes this many times as much.
_WITHIN_STEP = 15.0
# Products, which are costly to find, are not sought once this little of that is left.
_SETTLED = 0.02


class Search(NamedTuple):
    """Working space. ``plain``, ``others`` and ``own`` are 1 at the terms of each kind."""

    forms: Forms
    rivals: Rivals
    plain: Floats
    others: Floats
    own: Floats
    weighted: Floats
    pairs: Floats

    @classmethod
    def of(cls, terms: Terms, model: Regression, can_receive: Mask) -> Self:
        n_neurons, length = terms.plain.shape
        return cls(
            Forms.of(terms, model),
            Rivals.of(terms, can_receive),
            plain=1.0 * (np.arange(padded(n_neurons)) < n_neurons),
            others=1.0 * (np.arange(terms.factors.size) >= n_neurons),
            own=np.empty(terms.factors.size),
            weighted=zeros(5, length),
            pairs=zeros(5, padded(n_neurons)),
        )


@subroutine
def select(
    model: Regression, terms: Terms, strip: Strip, search: Search, target: int, cut: float
) -> None:
    """Choose the target's own past, then plain values, then any terms that are no stand-ins."""
    totals, n_neurons, width = model.totals[0], len(terms.plain), terms.base.shape[1]
    add_term(model, terms, strip, target + width * terms.early[target], 0.0)
    clear(search.own)
    for first in range(target, len(search.own), width):
        for function in range(N_FUNCTIONS):
            search.own[first + function * n_neurons] = 1.0
    grow(model, terms, strip, search.plain[:0], search.own)
    to_explain = max(totals.unexplained, 1e-9)
    totals.floor = _LEAST_SHARE * to_explain * totals.freedom / cut
    grow(model, terms, strip, search.plain, search.others[:0])
    if terms.early[target]:  # A relay matches its source exactly, but only in normal scores.
        grow(model, terms, strip, search.plain, search.others)
    may_multiply = True
    while True:
        for turn in range(_ROUNDS):
            changed = rescale(model, terms, search.forms)
            changed |= grow(model, terms, strip, search.plain, search.others)
            changed |= prune(model)
            if may_multiply and (turn > 0 or not changed):
                is_settled = totals.unexplained <= _SETTLED * to_explain
                may_multiply = not is_settled and _offer_product(model, terms, strip, search)
                changed |= may_multiply
            if not changed:
                break
        if not drop_stand_in(search.rivals, model, terms, target):
            break
        grow(model, terms, strip, search.plain, search.others)
    if terms.early[target]:
        totals.floor *= _WITHIN_STEP
    doubt_by_curve(search.rivals, model, target, len(terms.rows))


@subroutine
def _offer_product(model: Regression, terms: Terms, strip: Strip, search: Search) -> bool:
    """Offer the product of two plain values that best matches the residual."""
    totals, plain, weighted, pairs = model.totals[0], terms.plain, search.weighted, search.pairs
    (n_neurons, length), n_samples, novelty = plain.shape, len(terms.rows), model.novelty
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
        multiply(weighted, count, n_samples, terms.by_sample, pairs, start)
        for row in range(count):
            for other in range(first + row + 1, n_neurons):
                square = pairs[row, other] * pairs[row, other]
                if square > best and min(novelty[first + row], novelty[other]) > BARRED / 2:
                    owner, partner, best = first + row, other, square
    if owner == NOBODY:
        return False
    for sample in range(n_samples):
        store(strip.values, sample * WIDTH, plain[owner, sample] * plain[partner, sample])
    standardise(strip)
    copy_series(strip.values, 0, model.series[totals.count])
    return offer(model, terms, owner, partner, price)
