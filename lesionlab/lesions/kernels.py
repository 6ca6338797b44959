"""The per-row loops of FCA.

The curve f is a cubic B-spline on equal segments of [0, 1], written as a constant plus smooth
ramps from 0 to 1. It is non-decreasing when no ramp's coefficient (its *rise*) is negative.
"""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import inline, kernel

Array = NDArray[np.float64]


@inline
def _ramp_parts(position: float, ramp: int, n_rises: int) -> tuple[float, float, float]:
    along = min(max(position * (n_rises - 3) + (3 - ramp), 0.0), 3.0)
    return along, max(along - 1.0, 0.0), max(along - 2.0, 0.0)


@kernel
def fill_ramps(position: Array, weight: Array, out: Array) -> None:
    """The weighted constant and ramps at each position."""
    n_rises = len(out)
    for row in range(len(position)):
        out[0, row] = weight[row]
    for ramp in range(1, n_rises):
        for row in range(len(position)):
            a, b, c = _ramp_parts(position[row], ramp, n_rises)
            out[ramp, row] = (a * a * a + 3 * (c * c * c - b * b * b)) * (1 / 6) * weight[row]


@kernel
def fill_slopes(position: Array, rises: Array, out: Array) -> None:
    """Add the derivative of the curve at each position to ``out``."""
    n_rises = len(rises)
    for ramp in range(1, n_rises):
        factor = rises[ramp] * (n_rises - 3) / 2
        for row in range(len(position)):
            a, b, c = _ramp_parts(position[row], ramp, n_rises)
            out[row] += (a * a + 3 * (c * c - b * b)) * factor


@kernel
def solve_rises(gram: Array, rises: Array, work: Array) -> float:
    """Least squares with every coefficient but the first non-negative, by an active set.

    ``gram`` is the penalised Gram matrix of the ramps with the target last. ``rises`` holds a
    feasible start, and then the answer. Returns the least sum of squares.

    Sweeping a ramp in ``work`` frees or pins it, after which the last column holds the free
    coefficients and the pinned ramps' gradients.
    """
    n = len(rises)
    free = work[n + 1]
    for i in range(n + 1):
        for j in range(n + 1):
            work[i, j] = gram[i, j]
        free[i] = 0.0
    for turn in range(8 * n):
        pivot = -1
        if turn < n:
            if turn > 0 and rises[turn] <= 0:
                continue
            pivot = turn
        else:
            step = 1.0
            for i in range(1, n):
                if free[i] and work[i, n] < 0 and rises[i] <= step * (rises[i] - work[i, n]):
                    step, pivot = rises[i] / (rises[i] - work[i, n]), i
            for i in range(n):
                if free[i]:
                    rises[i] += step * (work[i, n] - rises[i])
            if pivot >= 0:
                rises[pivot] = 0.0
            else:
                pull = 1e-11 * gram[0, 0]
                for i in range(1, n):
                    if not free[i] and work[i, n] > pull:
                        pull, pivot = work[i, n], i
                if pivot < 0:
                    break
        inverse = 1 / work[pivot, pivot]
        work[pivot, pivot] = 1.0
        for j in range(n + 1):
            work[pivot, j] *= inverse
        for i in range(n + 1):
            if i != pivot:
                factor = work[i, pivot]
                work[i, pivot] = 0.0
                for j in range(n + 1):
                    work[i, j] -= factor * work[pivot, j]
        free[pivot] = 1.0 - free[pivot]
    return work[n, n]
