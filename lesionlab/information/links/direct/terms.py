"""The terms from which a target can be predicted: three functions of each neuron, at each lag.

All lags read one array, ``base[step, function * n_neurons + neuron]``, and term number
``back * width + column`` is that column, ``back + 1`` steps before each sample. A term is used less
its time course and with unit length. Only those that a regression picks are ever written out.
"""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, aligned, load, repeat, store
from lesionlab.information.links.direct.algebra import multiply, padded, zeros
from lesionlab.information.links.time_course import TimeCourse

N_FUNCTIONS = 3


class Strip(NamedTuple):
    """`WIDTH` series over [sample, series], and what it takes to remove their time courses."""

    values: Floats
    factors: Floats
    fit: Floats
    left: Indices
    weight: Floats
    scale: Floats
    below: Floats

    @classmethod
    def of(cls, course: TimeCourse) -> Self:
        values, fit = (zeros(len(each), WIDTH) for each in (course.left, course.scale))
        basis = course.left, course.weight, course.scale, course.below
        return cls(values, zeros(WIDTH), fit, *basis)


class Terms(NamedTuple):
    """
    Attributes
    ----------
    values, normal, order
        Over [neuron, step]: the centred values, the scale on which each target starts (as a rule
        its normal scores), and the steps that sort them.
    scores
        The normal score of each half rank.
    early, swings
        For each neuron: 1 if it acts at once, and so stands in ``base`` one step early; and how
        often it goes from its low values to its high ones, or back.
    drivers, resemblances
        Over [lag, neuron]: the other neuron whose free curve best explains this one that many steps
        later, and the share of the variance that it explains.
    rows, sample_at
        The step of each sample, and the sample of each step or -1.
    owners, backs
        Of each term.
    factors
        Over [back, column]: what gives each term unit length, or 0 if it does not vary.
    plain, by_sample, overlaps
        The first ``n_neurons`` terms, which are the values at the first lag and which most
        regressions use, written out; the same transposed; and the products of each with all terms.
    """

    values: Floats
    normal: Floats
    order: Indices
    scores: Floats
    early: Indices
    swings: Indices
    drivers: Indices
    resemblances: Floats
    base: Floats
    rows: Indices
    sample_at: Indices
    owners: Indices
    backs: Indices
    factors: Floats
    plain: Floats
    by_sample: Floats
    overlaps: Floats
    shifted: Floats
    products: Floats

    @classmethod
    def of(cls, values: Floats, at_once: Mask, rows: Indices, n_lags: int) -> Self:
        """The space for `description` to fill."""
        n_neurons, n_steps = values.shape
        width = padded(N_FUNCTIONS * n_neurons)
        backs, columns = np.divmod(np.arange(n_lags * width), width)
        factors, products = zeros(2, n_lags, width)
        sample_at = np.full(n_steps + n_lags, -1)
        sample_at[rows] = np.arange(len(rows))
        return cls(
            values,
            normal=np.empty_like(values),
            order=values.argsort(),
            scores=_normal_scores(n_steps),
            early=at_once.astype(np.intp),
            swings=np.empty(n_neurons, np.intp),
            drivers=np.empty((n_lags, padded(n_neurons)), np.intp),
            resemblances=np.zeros((n_lags, padded(n_neurons))),
            base=zeros(n_steps, width),
            rows=rows,
            sample_at=sample_at,
            owners=columns % n_neurons,
            backs=backs,
            factors=factors,
            plain=zeros(n_neurons, padded(len(rows))),
            by_sample=zeros(len(rows), padded(n_neurons)),
            overlaps=aligned((n_neurons, n_lags * width)),
            shifted=np.zeros((n_lags, n_steps)),
            products=products,
        )


def _normal_scores(n_steps: int) -> Floats:
    """Tukey's lambda distribution is within 1% of the normal, and quicker."""
    powers = (np.arange(2 * n_steps + 1) / (2 * n_steps)) ** 0.14
    return 4.91 * (powers - powers[::-1])


@subroutine
def read_terms(terms: Terms, first: int, strip: Strip) -> None:
    """Fill the strip with the terms from ``first`` on, which is a multiple of `WIDTH`."""
    base, rows, values = terms.base, terms.rows, strip.values
    width = base.shape[1]
    offset = first % width - (first // width + 1) * width
    for sample in range(len(rows)):
        store(values, sample * WIDTH, load(base, rows[sample] * width + offset))
    standardise(strip)


@subroutine
def copy_series(values: Floats, column: int, out: Floats) -> None:
    for sample in range(len(values)):
        out[sample] = values[sample, column]


@subroutine
def correlate(terms: Terms, series: Floats, out: Floats) -> None:
    """The product with every term of a series that has no time course."""
    base, rows, factors = terms.base, terms.rows, terms.factors
    shifted, products = terms.shifted, terms.products
    for back in range(len(shifted)):
        for sample in range(len(rows)):
            shifted[back, np.uintp(rows[sample] - back - 1)] = series[sample]
    multiply(shifted, len(shifted), len(base), base, products, 0)
    for term in range(0, len(out), WIDTH):
        store(out, term, load(products, term) * load(factors, term))


@subroutine
def standardise(strip: Strip) -> None:
    """Remove each series' time course and give it unit length, or zero it if nothing is left."""
    values, factors, fit = strip.values, strip.factors, strip.fit
    left, weight, scale, below = strip.left, strip.weight, strip.scale, strip.below
    before = after = carried = repeat(0.0)
    for column in range(len(fit)):
        store(fit, column * WIDTH, 0.0)
    for sample in range(len(values)):
        row, at = load(values, sample * WIDTH), left[sample] * WIDTH
        share = row * weight[sample]
        store(fit, at, load(fit, at) + (row - share))
        store(fit, at + WIDTH, load(fit, at + WIDTH) + share)
        before = before + row * row
    for column in range(len(fit)):
        solved = (load(fit, column * WIDTH) - carried) * scale[column]
        store(fit, column * WIDTH, solved)
        carried = solved * below[column]
    for column in range(len(fit) - 1, -1, -1):
        carried = (load(fit, column * WIDTH) - carried * below[column]) * scale[column]
        store(fit, column * WIDTH, carried)
    for sample in range(len(values)):
        at = left[sample] * WIDTH
        start = load(fit, at)
        row = (
            load(values, sample * WIDTH) - start - (load(fit, at + WIDTH) - start) * weight[sample]
        )
        store(values, sample * WIDTH, row)
        after = after + row * row
    store(fit, 0, before)
    store(factors, 0, after)
    for series in range(WIDTH):
        varies = factors[series] > 1e-12 * fit[0, series]
        factors[series] = 1 / np.sqrt(factors[series]) if varies else 0.0
    for sample in range(len(values)):
        store(values, sample * WIDTH, load(values, sample * WIDTH) * load(factors, 0))
