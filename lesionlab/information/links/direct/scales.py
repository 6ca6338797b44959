"""The scale on which a target is most nearly a sum of terms, such as the logit of a sigmoid."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import (
    add_scaled,
    clear,
    dot,
    invert,
    multiply,
    row_dots,
    set_scaled,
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


def logarithms_of(values: Floats) -> Floats:
    """Over [target, scale, step]: the scales that undo saturation at the low end, and the high."""
    above = values - values.min(axis=1, keepdims=True)
    above /= np.maximum(above.max(axis=1, keepdims=True), 1e-300)
    distances = np.stack([above, 1 - above], axis=1)[:, :, None] + _MARGINS
    return np.log(distances, out=distances).reshape(len(values), 2 * len(_MARGINS), values.shape[1])


class Forms(NamedTuple):
    """A target on each of its scales, now and then a step before; and working space.

    Attributes
    ----------
    series, by_sample
        Over [form, sample], and the same transposed.
    gram, unexplained
        The products of the forms with each other, and of what the chosen terms leave of them.
    crossed, slopes
        Over [chosen term, form]: their products, and the regression of each form.
    mixture
        The weight of each form in the target.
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
        gram, unexplained = zeros(2, WIDTH, WIDTH)
        crossed, slopes = zeros(2, len(model.chosen), WIDTH)
        series, by_sample = zeros(WIDTH, len(model.target)), zeros(len(terms.rows), WIDTH)
        return cls(series, by_sample, gram, unexplained, crossed, slopes, *zeros(3, WIDTH))


@subroutine
def begin(
    model: Regression, terms: Terms, strip: Strip, forms: Forms, target: int, logarithms: Floats
) -> None:
    """Start on a target's normal scores."""
    _write(strip, terms.rows, _NORMAL, terms.normal[target])
    _write(strip, terms.rows, _RAW, terms.values[target])
    for scale in range(len(logarithms)):
        _write(strip, terms.rows, _RAW + 1 + scale, logarithms[scale])
    standardise(strip)
    for at in range(0, strip.values.size, WIDTH):
        store(forms.by_sample, at, load(strip.values, at))
    for form in range(WIDTH):
        copy_series(strip.values, form, forms.series[form])
    multiply(forms.series, WIDTH, len(strip.values), strip.values, forms.gram, 0)
    clear(forms.mixture)
    forms.mixture[_NORMAL] = 1.0
    set_scaled(model.target, forms.series[_NORMAL], 1.0)
    restart(model)
    refit(model, terms)


@subroutine
def _write(strip: Strip, rows: Indices, scale: int, series: Floats) -> None:
    values = strip.values
    for sample in range(len(rows)):
        step = np.uintp(rows[sample])  # Unsigned, so that Numba does not check for a negative one.
        values[sample, scale] = series[step]
        values[sample, _N_SCALES + scale] = series[step - np.uintp(1)]


@subroutine
def _regress(forms: Forms, model: Regression) -> None:
    """Fit each form with the chosen terms."""
    count, crossed, slopes = model.totals[0].count, forms.crossed, forms.slopes
    multiply(model.series, count, len(forms.by_sample), forms.by_sample, crossed, 0)
    multiply(model.inverse, count, count, crossed, slopes, 0)
    for form in range(WIDTH):
        sums = load(forms.gram, form * WIDTH)
        for row in range(count):
            sums = sums - load(slopes, row * WIDTH) * crossed[row, form]
        store(forms.unexplained, form * WIDTH, sums)


@subroutine
def _mix(series: Floats, weights: Floats, out: Floats) -> None:
    clear(out)
    for scale in range(_N_SCALES):
        add_scaled(out, series[scale], weights[scale])


@subroutine
def rescale(model: Regression, terms: Terms, forms: Forms) -> bool:
    """Move the target to the scale, or mixture of scales, that the chosen terms explain best."""
    totals, gram, left = model.totals[0], forms.gram, forms.unexplained
    trial, pulled = forms.trial, forms.pulled
    _regress(forms, model)
    single = _RAW if left[_RAW, _RAW] < _RAW_LEAVES * left[_NORMAL, _NORMAL] else _NORMAL
    single_leaves = left[single, single]
    # Inverse iteration finds the mixture that leaves least, given the forms of the step before.
    invert(left, 1e-10)
    row_dots(gram, _N_SCALES, forms.mixture, pulled)
    mixture_leaves = 1.0
    for _ in range(12):
        row_dots(left, _N_SCALES, pulled, trial)
        row_dots(gram, _N_SCALES, trial, pulled)
        mixture_leaves = 1 / np.sqrt(max(dot(trial, pulled), 1e-200))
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
    likeness = dot(forms.mixture, pulled)
    if 1 - likeness * likeness < 1e-7 + _LEAST_CHANGE * totals.unexplained:
        return False
    set_scaled(forms.mixture, trial, 1.0)
    _mix(forms.series, trial, model.target)
    for row in range(totals.count - 1, -1, -1):
        if model.chosen[row].owner == NOBODY:
            drop(model, row)
    refit(model, terms)
    if is_mixed:
        _mix(forms.series[_N_SCALES:], trial, model.series[totals.count])
        offer(model, terms, NOBODY, NOBODY, PLAIN_PRICE)
    return True
