"""Least squares on the basis of a `TimeCourse`, whose arrays these kernels take."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.jit import kernel


@kernel
def factorise(
    left: Indices, weight: Floats, scale: Floats, below: Floats, leverage: Floats
) -> None:
    """Fill the last three, of which ``scale`` and ``below`` start as zeros."""
    for sample in range(len(left)):
        column, share = left[sample], weight[sample]
        scale[column] += (1 - share) * (1 - share)
        scale[column + 1] += share * share
        below[column] += share * (1 - share)
    above = 0.0
    for column in range(len(scale)):
        pivot = scale[column] - above * above
        scale[column] = 1 / np.sqrt(pivot) if pivot > 1e-9 else 0.0
        below[column] = above = below[column] * scale[column]
    # Only the diagonal of the inverse, and the entries beside it, bear on a sample.
    diagonal, beside = np.empty(len(scale)), np.empty(len(scale))
    later = 0.0
    for column in range(len(scale) - 1, -1, -1):
        slope = below[column] * scale[column]
        beside[column] = -slope * later
        diagonal[column] = later = scale[column] * scale[column] + slope * slope * later
    for sample in range(len(left)):
        column, share = left[sample], weight[sample]
        leverage[sample] = (1 - share) * (
            (1 - share) * diagonal[column] + 2 * share * beside[column]
        ) + share * share * diagonal[column + 1]


@kernel
def subtract_fit(
    left: Indices, weight: Floats, scale: Floats, below: Floats, fit: Floats, values: Floats
) -> None:
    """``fit`` starts as zeros, and ends as the coefficients of each column of ``values``."""
    width = values.shape[1]
    for sample in range(len(left)):
        row, share = values[sample], weight[sample]
        this, following = fit[left[sample]], fit[left[sample] + 1]
        for at in range(width):
            this[at] += (1 - share) * row[at]
            following[at] += share * row[at]
    for column in range(len(scale) - 1):
        this, following, factor, slope = fit[column], fit[column + 1], scale[column], below[column]
        for at in range(width):
            this[at] *= factor
            following[at] -= slope * this[at]
    for column in range(len(scale) - 2, -1, -1):
        this, following, factor, slope = fit[column], fit[column + 1], scale[column], below[column]
        for at in range(width):
            this[at] = (this[at] - slope * following[at]) * factor
    for sample in range(len(left)):
        row, share = values[sample], weight[sample]
        this, following = fit[left[sample]], fit[left[sample] + 1]
        for at in range(width):
            row[at] -= (1 - share) * this[at] + share * following[at]
