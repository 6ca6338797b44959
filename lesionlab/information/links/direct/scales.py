"""The scale on which a target is most nearly a sum of terms, such as the logit of a sigmoid."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import (
    clear,
    dot,
    invert,
    multiply,
    row_dots,
    set_scaled,
    subtract_rows,
    zeros,
)
from lesionlab.information.links.direct.regression import (
    NOBODY,
    PLAIN_PRICE,
    Regression,
    drop,
    offer,
    refit,
    restart,
)
from lesionlab.information.links.direct.terms import Strip, Terms, copy_series, standardise

_N_SCALES = WIDTH // 2
_NORMAL, _RAW = 0, 1
_MARGINS = np.array([[1e-4], [1e-2], [0.2]])
# Raw values must leave less than this share of what normal scores leave, since a few extremes can
# flatter them; and a mixture of scales must leave less than this share of what either leaves.
_RAW_LEAVES, _MIXTURE_LEAVES = 0.9, 0.7
# A new scale must differ from the present one by this share of what is unexplained.
_LEAST_CHANGE = 0.1


def scales_of(values: Floats, normal: Floats) -> Floats:
    """Over [target, scale, step]: normal scores, values, and logarithms that undo saturation."""
    scales = np.empty((len(values), _N_SCALES, values.shape[1]))
    scales[:, _NORMAL], scales[:, _RAW] = normal, values
    above = values - values.min(axis=1, keepdims=True)
    above /= np.maximum(above.max(axis=1, keepdims=True), 1e-300)
    np.log(above[:, None] + _MARGINS, out=scales[:, 2:5])
    np.log(1 + _MARGINS - above[:, None], out=scales[:, 5:])
    return scales


class Family(NamedTuple):
    """`WIDTH` related series that are fitted together, and working space.

    Attributes
    ----------
    series, by_sample
        Over [series, sample], and the same transposed.
    gram, unexplained
        The products of the series with each other, and of what the chosen terms leave of them.
    crossed, slopes
        Over [chosen term, series]: their products, and the regression of each series.
    mixture
        A weight for each series.
    """

    series: Floats
    by_sample: Floats
    gram: Floats
    unexplained: Floats
    crossed: Floats
    slopes: Floats
    mixture: Floats
    trial: Floats
    pulled: Floats

    @classmethod
    def of(cls, terms: Terms, model: Regression) -> Self:
        gram, unexplained, vectors = zeros(3, WIDTH, WIDTH)
        crossed, slopes = zeros(2, len(model.chosen), WIDTH)
        series, by_sample = zeros(WIDTH, len(model.target)), zeros(len(terms.rows), WIDTH)
        return cls(series, by_sample, gram, unexplained, crossed, slopes, *vectors[:3])


@subroutine
def adopt(family: Family, strip: Strip) -> None:
    """Take the strip's series, less their time courses."""
    standardise(strip)
    for at in range(0, strip.values.size, WIDTH):
        store(family.by_sample, at, load(strip.values, at))
    for column in range(WIDTH):
        copy_series(strip.values, column, family.series[column])
    multiply(family.series, WIDTH, len(strip.values), strip.values, family.gram, 0)


@subroutine
def regress(family: Family, model: Regression) -> None:
    """Fit each series with the chosen terms."""
    count, crossed, slopes = model.totals[0].count, family.crossed, family.slopes
    multiply(model.series, count, len(family.by_sample), family.by_sample, crossed, 0)
    multiply(model.inverse, count, count, crossed, slopes, 0)
    for column in range(WIDTH):
        sums = load(family.gram, column * WIDTH)
        for row in range(count):
            sums = sums - load(slopes, row * WIDTH) * crossed[row, column]
        store(family.unexplained, column * WIDTH, sums)


@subroutine
def mix(series: Floats, count: int, weights: Floats, out: Floats) -> None:
    clear(out)
    subtract_rows(out, weights, series, count)
    set_scaled(out, out, -1.0)


@subroutine
def begin(model: Regression, terms: Terms, strip: Strip, forms: Family, scales: Floats) -> None:
    """Start on a target's normal scores. Its forms are its scales, now and a step before."""
    rows, values = terms.rows, strip.values
    for sample in range(len(rows)):
        step = np.uintp(rows[sample])
        for scale in range(_N_SCALES):
            values[sample, scale] = scales[scale, step]
            values[sample, _N_SCALES + scale] = scales[scale, step - np.uintp(1)]
    adopt(forms, strip)
    clear(forms.mixture)
    forms.mixture[_NORMAL] = 1.0
    set_scaled(model.target, forms.series[_NORMAL], 1.0)
    restart(model)
    refit(model, terms)


@subroutine
def rescale(model: Regression, terms: Terms, forms: Family) -> bool:
    """Move the target to the scale, or mixture of scales, that the chosen terms explain best."""
    totals, gram, left = model.totals[0], forms.gram, forms.unexplained
    trial, pulled = forms.trial, forms.pulled
    regress(forms, model)
    single = _RAW if left[_RAW, _RAW] < _RAW_LEAVES * left[_NORMAL, _NORMAL] else _NORMAL
    single_leaves = left[single, single]
    # Inverse iteration finds the mixture that leaves least, given the forms of the step before.
    invert(left, 1e-10)
    row_dots(gram, _N_SCALES, forms.mixture, pulled)
    mixture_leaves = 1.0
    for _ in range(12):
        row_dots(left, _N_SCALES, pulled, trial)
        row_dots(gram, _N_SCALES, trial, pulled)
        mixture_leaves = 1 / np.sqrt(max(dot(trial, 0, pulled, 0, WIDTH), 1e-200))
        set_scaled(trial, trial, mixture_leaves)
        set_scaled(pulled, pulled, mixture_leaves)
    freedom = totals.freedom - totals.count
    overfit = freedom / max(freedom - 3 * _N_SCALES, 1e-9)
    is_better = mixture_leaves * overfit < _MIXTURE_LEAVES * single_leaves
    is_mixed = is_better and abs(pulled[_NORMAL]) > 0.5
    if not is_mixed:
        clear(trial)
        trial[single] = 1.0
        row_dots(gram, _N_SCALES, trial, pulled)
    if 1 - dot(forms.mixture, 0, pulled, 0, WIDTH) ** 2 < 1e-7 + _LEAST_CHANGE * totals.unexplained:
        return False
    set_scaled(forms.mixture, trial, 1.0)
    mix(forms.series, _N_SCALES, trial, model.target)
    for row in range(totals.count - 1, -1, -1):
        if model.chosen[row].owner == NOBODY:
            drop(model, row)
    refit(model, terms)
    if is_mixed:
        mix(forms.series[_N_SCALES:], _N_SCALES, trial, model.series[totals.count])
        offer(model, terms, NOBODY, NOBODY, NOBODY, PLAIN_PRICE)
    return True
