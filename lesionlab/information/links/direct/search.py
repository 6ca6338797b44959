"""The search for each target's regression: its terms, and the scale on which it is linear."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import (
    dot,
    invert,
    multiply,
    padded,
    row_dots,
    set_scaled,
    subtract_rows,
)
from lesionlab.information.links.direct.compiling import subroutine
from lesionlab.information.links.direct.regression import (
    NOBODY,
    PLAIN_PRICE,
    PRICE,
    Regression,
    add_term,
    drop,
    grow,
    offer,
    prune,
    refit,
    update_residual,
)
from lesionlab.information.links.direct.terms import (
    N_FUNCTIONS,
    Strip,
    Terms,
    copy_series,
    standardise,
)

N_SCALES = WIDTH // 2
_NORMAL, _RAW = 0, 1
_MARGINS = 1e-4, 1e-2, 0.2
_ROUNDS = 5
# A mixture of scales must leave less than this share of what the better single scale leaves.
_MIXTURE_LEAVES = 0.7
# No source is linked for less than this share of what the target's own past leaves.
_LEAST_SHARE = 1e-3


def scales_of(values: Floats, normal: Floats) -> Floats:
    """Over [target, scale, step]: normal scores, values, and logarithms that undo saturation."""
    scales = np.empty((len(values), N_SCALES, values.shape[1]))
    scales[:, _NORMAL], scales[:, _RAW] = normal, values
    above = values - values.min(axis=1, keepdims=True)
    above /= np.maximum(above.max(axis=1, keepdims=True), 1e-300)
    margins = np.array(_MARGINS)[:, None]
    np.log(above[:, None] + margins, out=scales[:, 2:5])
    np.log(1 + margins - above[:, None], out=scales[:, 5:])
    return scales


class Search(NamedTuple):
    """Working space. A target's *forms* are its scales, and then those at the step before.

    Attributes
    ----------
    forms, forms_by_sample
        Over [form, sample], and the same transposed.
    gram, unexplained
        The products of the forms with each other, and of what the chosen terms leave of them.
    mixture
        The weight of each form in the target.
    """

    every_term: Indices
    own_terms: Indices
    forms: Floats
    forms_by_sample: Floats
    gram: Floats
    unexplained: Floats
    crossed: Floats
    solved: Floats
    mixture: Floats
    trial: Floats
    pulled: Floats
    plain_by_sample: Floats
    weighted: Floats
    pairs: Floats

    @classmethod
    def of(cls, terms: Terms, model: Regression) -> Self:
        (n_neurons, length), n_samples = terms.plain.shape, len(terms.rows)
        plain_by_sample = np.zeros((length, padded(n_neurons)))
        plain_by_sample[:, :n_neurons] = terms.plain.T
        return cls(
            every_term=np.arange(terms.factors.size),
            own_terms=np.empty(N_FUNCTIONS * len(terms.factors), np.intp),
            forms=np.zeros((WIDTH, length)),
            forms_by_sample=np.empty((n_samples, WIDTH)),
            gram=np.empty((WIDTH, WIDTH)),
            unexplained=np.empty((WIDTH, WIDTH)),
            crossed=np.empty((len(model.chosen), WIDTH)),
            solved=np.empty((len(model.chosen), WIDTH)),
            mixture=np.zeros(WIDTH),
            trial=np.zeros(WIDTH),
            pulled=np.zeros(WIDTH),
            plain_by_sample=plain_by_sample,
            weighted=np.empty((5, length)),
            pairs=np.empty((5, padded(n_neurons))),
        )


@subroutine
def begin(model: Regression, terms: Terms, strip: Strip, search: Search, scales: Floats) -> None:
    """Start again, with no terms, for a target whose scales these are."""
    rows, values = terms.rows, strip.values
    for sample in range(len(rows)):
        for scale in range(N_SCALES):
            values[sample, scale] = scales[scale, np.uintp(rows[sample])]
            values[sample, N_SCALES + scale] = scales[scale, np.uintp(rows[sample] - 1)]
    standardise(strip)
    for sample in range(len(rows)):
        store(search.forms_by_sample, sample * WIDTH, load(values, sample * WIDTH))
    for form in range(WIDTH):
        copy_series(values, form, search.forms[form])
        search.mixture[form] = form == _NORMAL
    multiply(search.forms, WIDTH, len(rows), values, search.gram, 0)
    totals = model.totals[0]
    for at in range(0, totals.count * model.inverse.shape[1], WIDTH):
        store(model.inverse, at, 0.0)
    totals.count, totals.paid, totals.floor = 0, 0.0, 1e-12
    set_scaled(model.target, search.forms[_NORMAL], 1.0)
    refit(model, terms)


@subroutine
def select(
    model: Regression,
    terms: Terms,
    strip: Strip,
    search: Search,
    target: int,
    previous: int,
    cut: float,
) -> None:
    """Choose the target's own past, from the term ``previous``, then plain values, then any."""
    totals, n_neurons, width = model.totals[0], len(terms.plain), terms.base.shape[1]
    add_term(model, terms, strip, previous, 0.0)
    for at in range(len(search.own_terms)):
        search.own_terms[at] = at // N_FUNCTIONS * width + at % N_FUNCTIONS * n_neurons + target
    grow(model, terms, strip, search.own_terms)
    totals.floor = _LEAST_SHARE * max(totals.unexplained, 1e-9) * totals.freedom / cut
    grow(model, terms, strip, search.every_term[:n_neurons])
    seeks_products = True
    for turn in range(_ROUNDS):
        changed = _rescale(model, terms, search, target)
        changed |= grow(model, terms, strip, search.every_term)
        changed |= prune(model)
        if seeks_products and (turn > 0 or not changed):
            seeks_products = _offer_product(model, terms, strip, search, target)
            changed |= seeks_products
        if not changed:
            break
    update_residual(model)


@subroutine
def leave_unexplained(model: Regression, search: Search, values: Floats) -> None:
    """Take from ``search.unexplained``, a strip's Gram matrix, what the chosen terms explain."""
    count, crossed, solved = model.totals[0].count, search.crossed, search.solved
    multiply(model.series, count, len(values), values, crossed, 0)
    multiply(model.inverse, count, count, crossed, solved, 0)
    for form in range(WIDTH):
        sums = load(search.unexplained, form * WIDTH)
        for row in range(count):
            sums = sums - load(solved, row * WIDTH) * crossed[row, form]
        store(search.unexplained, form * WIDTH, sums)


@subroutine
def _rescale(model: Regression, terms: Terms, search: Search, target: int) -> bool:
    """Move the target to the scale, or mixture of scales, that the chosen terms explain best."""
    totals, gram, left = model.totals[0], search.gram, search.unexplained
    trial, pulled = search.trial, search.pulled
    for form in range(WIDTH):
        store(left, form * WIDTH, load(gram, form * WIDTH))
    leave_unexplained(model, search, search.forms_by_sample)
    single = _RAW if left[_RAW, _RAW] < left[_NORMAL, _NORMAL] else _NORMAL
    single_leaves = left[single, single]
    # Inverse iteration finds the mixture that leaves least, given the forms of the step before.
    invert(left, 1e-10)
    set_scaled(trial, search.mixture, 1.0)
    mixture_leaves = 1.0
    for _ in range(12):
        row_dots(gram, N_SCALES, trial, pulled)
        row_dots(left, N_SCALES, pulled, trial)
        row_dots(gram, N_SCALES, trial, pulled)
        mixture_leaves = 1 / np.sqrt(dot(trial, 0, pulled, 0, WIDTH))
        set_scaled(trial, trial, mixture_leaves)
    freedom = totals.freedom - totals.count
    fair = freedom / max(freedom - 3 * N_SCALES, 1e-9)
    mixed = mixture_leaves * fair < _MIXTURE_LEAVES * single_leaves
    if not (mixed and abs(pulled[_NORMAL]) * mixture_leaves > 0.5):
        mixed = False
        for form in range(N_SCALES):
            trial[form] = form == single
    row_dots(gram, N_SCALES, trial, pulled)
    if 1 - dot(search.mixture, 0, pulled, 0, WIDTH) ** 2 < 1e-7 + 0.02 * totals.unexplained:
        return False
    set_scaled(search.mixture, trial, 1.0)
    set_scaled(trial, trial, -1.0)
    _mix(search.forms, trial, model.target)
    for row in range(totals.count - 1, -1, -1):
        if model.chosen[row].term == NOBODY and model.chosen[row].owner == NOBODY:
            drop(model, row)
    refit(model, terms)
    if mixed:
        _mix(search.forms[N_SCALES:], trial, model.series[totals.count])
        offer(model, terms, NOBODY, NOBODY, PLAIN_PRICE)
    return True


@subroutine
def _mix(forms: Floats, negated: Floats, out: Floats) -> None:
    for at in range(0, len(out), WIDTH):
        store(out, at, 0.0)
    subtract_rows(out, negated, forms, N_SCALES)


@subroutine
def _offer_product(
    model: Regression, terms: Terms, strip: Strip, search: Search, target: int
) -> bool:
    """Offer the product of two plain values that best matches the residual."""
    update_residual(model)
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
                allowed = min(model.novelty[first + row], model.novelty[other]) > -0.5
                if pairs[row, other] ** 2 > best and allowed:
                    owner, partner, best = first + row, other, pairs[row, other] ** 2
    if owner == NOBODY:
        return False
    for sample in range(n_samples):
        store(strip.values, sample * WIDTH, plain[owner, sample] * plain[partner, sample])
    standardise(strip)
    store(model.series, (totals.count + 1) * length - WIDTH, 0.0)
    copy_series(strip.values, 0, model.series[totals.count])
    return offer(model, terms, owner, partner, price)
