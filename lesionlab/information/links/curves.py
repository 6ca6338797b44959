"""Innovations of a neuron whose last value acts on its next through a curve.

A linear regression leaves that curve in them. Any neuron that has copied the last value would then
seem to drive this one, as the follower of a chaotic map does.
"""

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.information.links.time_course import TimeCourse

_CHANCE = 30  # Eight bins give a chi-square this large once in 10,000 times.
_MOST_KNOTS = 32


def curved(values: Floats, rows: Indices, innovations: Floats, octiles: Floats) -> Indices:
    """The neurons whose innovations, in the first columns, still depend on their last value."""
    from lesionlab.information.links.whitening_kernels import explain_by_bins

    share = np.empty(octiles.shape[1])
    explain_by_bins(values, rows, octiles, innovations, share)
    return np.flatnonzero(share * len(rows) > _CHANCE)


def beyond_a_curve(values: Floats, rows: Indices, order: int, course: TimeCourse) -> Floats:
    """One neuron's innovations, from a regression that takes its last value as a broken line."""
    lagged = values[rows[:, None] - np.arange(order + 1)]
    last, n_knots = lagged[:, 1], min(int(len(rows) ** 0.5), _MOST_KNOTS)
    rising = np.argsort(last, kind="stable")
    knots = np.unique(last[rising[np.arange(n_knots) * (len(rows) - 1) // (n_knots - 1)]])
    place = np.interp(last, knots, np.arange(len(knots)))
    columns = np.hstack([lagged, np.maximum(1 - np.abs(place[:, None] - np.arange(len(knots))), 0)])
    course.remove(columns)
    gram = columns.T @ columns
    ridge = 1e-9 * np.diag(gram.diagonal()[1:] + 1e-9)
    rest = columns[:, 0] - columns[:, 1:] @ np.linalg.solve(gram[1:, 1:] + ridge, gram[0, 1:])
    # Noise differs between neighbouring values twice as much as it varies. What does not is only
    # the curve's finer detail, in a neuron that its own past decides.
    jumps = np.diff(rest[rising])
    return rest if jumps @ jumps > rest @ rest else np.zeros(len(rows))
