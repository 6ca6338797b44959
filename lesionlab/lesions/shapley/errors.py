"""Standard errors of Shapley values that come from a table."""

from collections.abc import Callable
from dataclasses import replace
from math import comb

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.lesions.fca.options import Z_95
from lesionlab.lesions.observations import Sample

_SPLINE_ERROR = 5e-5  # Of the variance. Even a clean table is missed by about this, somewhere.


def widening(freedom: float) -> float:
    """Student's t over the normal deviate, so that 1.96 standard errors make a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975) / Z_95)


def shared_variance(sample: Sample, values_of: Callable[[Sample], Floats]) -> Floats | float:
    """From the errors that all rows share: the luck of the repeats, and the covariates' effects."""
    if sample.luck is None and sample.adjustment is None:
        return 0.0
    values = values_of(sample)

    def summed_squares(moves: Floats, scale: float) -> Floats:
        others = (replace(sample, target=sample.target + scale * move) for move in moves)
        return np.sum([(values_of(other) - values) ** 2 for other in others], axis=0) / scale**2

    variance = summed_squares(sample.adjustment_errors, 1)
    if sample.luck is not None:
        repeats = len(sample.luck)
        variance += summed_squares(sample.luck, np.sqrt(repeats)) * widening(repeats - 1) ** 2
    return variance


def scatter_variance(whole: Sample, group: int) -> float:
    """Of an exact value, or a pair's if ``group`` is 2, from the scatter of repeated rows."""
    repeated = whole.count.sum() - whole.size
    if not repeated:
        return 0.0
    size = whole.intact.sum(axis=0).astype(np.intp)
    of_means = np.bincount(size, 1 / whole.count) / np.bincount(size) ** 2
    noise = whole.scatter.sum() / repeated * widening(repeated) ** 2
    return float(noise * _size_factors(whole.n_elements, group) @ of_means)


def gap_variance(sample: Sample, misses: Floats, group: int) -> float:
    """Of an estimate, from how far its model misses held-out configurations.

    The values give lesions of each size a fixed weight. So the table is a survey that has drawn
    some of each size, and errs most where it drew few and the model misses most.
    """
    n, squares = sample.n_elements, misses**2 + _SPLINE_ERROR
    size, sizes = sample.intact.sum(axis=0), np.arange(n + 1)
    drawn = np.bincount(np.rint(size).astype(np.intp), minlength=n + 1)
    nearness = 1 / (1 + ((sizes[:, None] - size) / max(n / 20, 0.7)) ** 2) ** 2
    seen, factors = np.array([1 / comb(n, k) for k in range(n + 1)]), _size_factors(n, group)
    unseen = np.maximum(1 / np.maximum(drawn, 1) - seen, 0)
    parts = (factors * unseen / nearness.sum(axis=1)) @ nearness * squares
    # A variance that rests on a few large misses is itself unsure. Normal misses get 1 each.
    freedom = 3 * parts.sum() ** 2 / (parts @ parts) if parts.any() else np.inf
    # What the model misses at most configurations may be noise, which rows that were run have too.
    noise = np.median(squares) / 0.455  # The median of a squared normal deviate.
    return float(parts.sum() * widening(freedom) ** 2 + noise * factors @ seen)


def design_variance(sample: Sample, misses: Floats) -> Floats:
    """Of each element's effect in a straight regression, which no estimate can beat.

    It is large for an element that is seldom lesioned, or seldom without some other.
    """
    centred = sample.intact - sample.intact.mean(axis=1, keepdims=True)
    return np.mean(misses**2) * np.linalg.inv(centred @ centred.T).diagonal()


def _size_factors(n: int, group: int) -> Floats:
    """For each number of intact elements, what one configuration's variance adds if it is alone."""
    others, factors = n - group, np.zeros(n + 1)
    for members in range(group + 1):
        for size in range(others + 1):
            share = comb(others, size) / comb(n, size + members)
            factors[size + members] += comb(group, members) / share / (others + 1) ** 2
    return factors
