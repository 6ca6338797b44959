"""What a neuron does at each moment in any case: its drift, onset or evoked response."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices

_FIRST_KNOT = 4


class TimeCourse(NamedTuple):
    """A basis of time courses, over some samples.

    Samples of one class of trial and one time share a column, which fits their mean. Those that are
    alone at their time get a broken line, with knots at 0, 4, 8, 16, ... samples. So a sample has
    ``1 - weight`` in the column ``left`` and ``weight`` in the next, and the basis has a
    tridiagonal Gram matrix. ``scale`` is 1 over the diagonal of its Cholesky factor, and ``below``
    the entries under that diagonal.
    """

    left: Indices
    weight: Floats
    scale: Floats
    below: Floats
    leverage: Floats

    @classmethod
    def of(cls, classes: Indices, times: Indices) -> Self:
        """From each sample's class of trial and its time within the trial."""
        from lesionlab.information.links.course_kernels import factorise

        moment = classes * (times.max() + 1) + times
        is_shared = np.bincount(moment) > 1
        left, weight = is_shared.cumsum()[moment] - 1, np.zeros(len(times))
        n_columns, alone = np.count_nonzero(is_shared), ~is_shared[moment]
        for each in np.bincount(classes[alone]).nonzero()[0]:
            samples = (alone & (classes == each)).nonzero()[0]
            knots = np.sort(times[samples])[_knots(len(samples))]
            place = np.interp(times[samples], knots, np.arange(len(knots)))
            column = place.astype(np.intp)
            left[samples], weight[samples] = n_columns + column, place - column
            n_columns += len(knots)
        # A spare column stands to the right of the last.
        scale, below = np.zeros((2, n_columns + 1))
        leverage = np.empty(len(times))
        factorise(left, weight, scale, below, leverage)
        return cls(left, weight, scale, below, leverage)

    def remove(self, values: Floats) -> None:
        """Subtract the best fit from each column of ``values[sample, column]``, in place."""
        from lesionlab.information.links.course_kernels import subtract_fit

        fit = np.zeros((len(self.scale), values.shape[1]))
        subtract_fit(self.left, self.weight, self.scale, self.below, fit, values)


def _knots(n_samples: int) -> list[int]:
    knots, knot = [0], _FIRST_KNOT
    while 1.4 * knot < n_samples - 1:  # The last piece is not left much shorter than its neighbour.
        knots.append(knot)
        knot *= 2
    return [*knots, n_samples - 1]
