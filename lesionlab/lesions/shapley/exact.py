"""Shapley values and pair interactions, on plain arrays."""

from functools import cache
from math import comb

import numpy as np

from lesionlab.core.aliases import Floats


def weighted_sums(intact: Floats, performance: Floats, *, pairs: bool) -> Floats:
    """What distinct binary configurations, over (element, configuration), add to the values.

    Given all 2^N, that is the exact answer. A configuration's weight depends only on its size and
    on how many of the elements in question are intact, so each sum is a matrix product.
    """
    size = intact.sum(axis=0).astype(np.intp)
    if not pairs:
        lesioned, kept = size_weights(len(intact), 1)[:, size] * performance
        return intact @ (kept + lesioned) - lesioned.sum()
    neither, one, both = size_weights(len(intact), 2)[:, size] * performance
    single = intact @ (one + neither)
    index = (intact * (neither + 2 * one + both)) @ intact.T
    return without_diagonal(index - single - single[:, None] + neither.sum())


def weight_matrix(intact: Floats) -> Floats:
    """Over (element, configuration): the values are its product with the performances."""
    lesioned, kept = size_weights(len(intact), 1)[:, intact.sum(axis=0).astype(np.intp)]
    return intact * (kept + lesioned) - lesioned


@cache
def size_weights(n: int, group: int) -> Floats:
    """The size of the weight, by the group's intact members and by all intact elements."""
    others = n - group
    by_others = [1 / ((others + 1) * comb(others, size)) for size in range(others + 1)]
    weights = np.zeros((group + 1, n + 1))
    for members in range(group + 1):
        weights[members, members : members + others + 1] = by_others
    return weights


def without_diagonal(index: Floats) -> Floats:
    index = (index + index.T) / 2
    np.fill_diagonal(index, 0)
    return index
