"""The per-row loops of FCA.

The curve f is a cubic B-spline on equal segments of [0, 1], written as a constant plus smooth
ramps from 0 to 1. It is non-decreasing when no ramp's coefficient (its *rise*) is negative.
"""

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.jit import inline, kernel
from lesionlab.core.vectors import HALF_WIDTH, load_half, store

Bends = tuple[float, float]  # Bending b costs first * log(1 + b / second).

N_RISES = 23
N_SEGMENTS = N_RISES - 3
# The penalties on f's bends and on c are multiplied by the residual variance, so they fade on
# clean data. The least sum of squares keeps that variance above zero when a fit has no freedom.
LEAST_SQUARES_SUM = 0.01
TOLERANCE = 1e-3
MAX_STEPS = 20

_BENDS = np.diff(np.eye(N_RISES)[1:], axis=0)
_USUAL_STIFFNESS = 10.0
ROUGHNESS = _USUAL_STIFFNESS * _BENDS.T @ _BENDS


@kernel
def bend_penalty(rises: Floats, bends: Bends) -> tuple[float, float]:
    """The cost of a curve's bends, and the multiple of `ROUGHNESS` that has its slope there."""
    cost, slight = bends
    bending = slight
    for i in range(2, N_RISES):
        bending += (rises[i] - rises[i - 1]) * (rises[i] - rises[i - 1])
    return cost * np.log(bending / slight), cost / _USUAL_STIFFNESS / bending


@kernel
def fill_states(intact: Floats, members: Indices, out: Floats) -> None:
    """The product of the states of each row of ``members``, which is padded with -1."""
    for term in range(len(members)):
        for row in range(intact.shape[1]):
            out[term, row] = 1.0
        for member in members[term]:
            if member >= 0:
                for row in range(intact.shape[1]):
                    out[term, row] *= intact[member, row]


@inline
def _segment(position: float) -> tuple[int, float]:
    """The segment that holds a position, and how far along it the position lies."""
    scaled = position * N_SEGMENTS if position > 0 else 0.0
    segment = int(scaled) if scaled < N_SEGMENTS else N_SEGMENTS - 1
    return segment, scaled - segment


@inline
def _splines(t: float) -> tuple[float, float, float, float]:
    """The four B-splines that are above 0 on a segment."""
    first, last = (1 - t) * (1 - t) * (1 - t) * (1 / 6), t * t * t * (1 / 6)
    second = 2 / 3 - t * t + 3 * last
    return first, second, 1 - first - second - last, last


@kernel
def fill_ramps(position: Floats, weight: Floats, out: Floats) -> None:
    """The weighted constant and ramps at each position."""
    for ramp in range(N_RISES):
        for row in range(len(position)):
            a = min(max(position[row] * N_SEGMENTS + (3 - ramp), 0.0), 3.0)
            b, c = max(a - 1.0, 0.0), max(a - 2.0, 0.0)
            out[ramp, row] = (a * a * a + 3 * (c * c * c - b * b * b)) * (1 / 6) * weight[row]


@kernel
def fill_curve(position: Floats, rises: Floats, height: Floats, slope: Floats) -> None:
    """The curve and its derivative at each position in [0, 1]."""
    cubics, level = np.empty((N_SEGMENTS, 4)), 0.0
    for segment in range(N_SEGMENTS):
        level += rises[segment]
        a, b, c = rises[segment + 1], rises[segment + 2], rises[segment + 3]
        cubics[segment, 0], cubics[segment, 1] = level + (5 * a + b) / 6, (a + b) / 2
        cubics[segment, 2], cubics[segment, 3] = (b - a) / 2, (a - 2 * b + c) / 6
    for row in range(len(position)):
        segment, t = _segment(position[row])
        a, b, c = cubics[segment, 1], cubics[segment, 2], cubics[segment, 3]
        height[row] = cubics[segment, 0] + t * (a + t * (b + t * c))
        slope[row] = (a + t * (2 * b + 3 * t * c)) * N_SEGMENTS


@kernel
def fit_curve(
    position: Floats, weight: Floats, target: Floats, smoothing: float, rises: Floats
) -> None:
    """The best monotone curve, in ``rises``. A row touches four B-splines, which sum to ramps."""
    n = N_RISES
    sums, gram = np.zeros((N_SEGMENTS, 4, 5)), np.zeros((n + 1, n + 1))
    for row in range(len(position)):
        segment, t = _segment(position[row])
        a, b, c, d = _splines(t)
        values, share = (a, b, c, d, target[row]), weight[row]
        for i in range(4):
            for j in range(i, 5):
                sums[segment, i, j] += share * values[i] * values[j]
    for segment in range(N_SEGMENTS):
        for i in range(4):
            gram[segment + i, n] += sums[segment, i, 4]
            for j in range(4):
                gram[segment + i, segment + j] += sums[segment, min(i, j), max(i, j)]
    for i in range(n - 2, -1, -1):
        for j in range(n + 1):
            gram[i, j] += gram[i + 1, j]
    for i in range(n):
        total = 0.0
        for j in range(n - 1, -1, -1):
            total += gram[i, j]
            gram[i, j] = total + smoothing * ROUGHNESS[i, j]
    solve_rises(gram, rises)


@inline
def _sweep(work: Floats, pivot: int) -> None:
    """One step of Gauss-Jordan elimination. A row of 24 numbers is three vectors."""
    width, inverse = N_RISES + 1, 1 / work[pivot, pivot]
    work[pivot, pivot] = 1.0
    for j in range(width):
        work[pivot, j] *= inverse
    for i in range(N_RISES):
        if i != pivot:
            factor = work[i, pivot]
            for j in range(0, width, HALF_WIDTH):
                change = load_half(work, pivot * width + j) * factor
                store(work, i * width + j, load_half(work, i * width + j) - change)
            work[i, pivot] = -factor * inverse


@kernel
def solve_rises(work: Floats, rises: Floats) -> None:
    """Least squares with every coefficient but the first non-negative, by an active set.

    ``work`` is the penalised Gram matrix of the ramps with the target last. ``rises`` holds a
    feasible start, and then the answer.

    Sweeping a ramp in ``work`` frees or pins it, after which the last column holds the free
    coefficients and the pinned ramps' gradients.
    """
    n = N_RISES
    free, least_pull = np.zeros(n), 1e-11 * work[0, 0]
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
                pull = least_pull
                for i in range(1, n):
                    if not free[i] and work[i, n] > pull:
                        pull, pivot = work[i, n], i
                if pivot < 0:
                    break
        _sweep(work, pivot)
        free[pivot] = 1.0 - free[pivot]


@kernel
def _evaluate(
    terms: Floats,
    weight: Floats,
    target: Floats,
    ridge: float,
    bends: Bends,
    noise: float,
    c: Floats,
    rises: Floats,
    downhill: Floats,
) -> tuple[float, float, float, float]:
    """Fit ``rises`` to c, and put minus half of the loss's gradient in ``downhill``.

    Returns the sum of squares, the penalty, and the start and length of the range of m.c.
    """
    n_rows, position = len(target), c @ terms
    height, pull = np.empty(n_rows), np.empty(n_rows)
    first = last = 0
    lowest = highest = position[0]
    for row in range(n_rows):
        if position[row] < lowest:
            first, lowest = row, position[row]
        if position[row] > highest:
            last, highest = row, position[row]
    scale = 1 / max(highest - lowest, 1e-12)
    for row in range(n_rows):
        position[row] = (position[row] - lowest) * scale
    fit_curve(position, weight, target, noise * bend_penalty(rises, bends)[1], rises)
    fill_curve(position, rises, height, pull)
    squares = shift = stretch = 0.0
    for row in range(n_rows):
        error = target[row] - height[row]
        squares += weight[row] * error * error
        pull[row] *= weight[row] * error
        shift += pull[row]
        stretch += pull[row] * position[row]
    penalty = ridge * scale * scale * float(c @ c)
    # The two extreme rows set the range, so moving them moves every position.
    stretch -= noise * penalty
    pull[first] += stretch - shift
    pull[last] -= stretch
    pulls = terms @ pull
    for term in range(len(c)):
        downhill[term] = (pulls[term] - noise * ridge * scale * c[term]) * scale
    return squares, penalty + bend_penalty(rises, bends)[0], lowest, 1 / scale


@kernel
def _update_inverse(inverse: Floats, step: Floats, change: Floats) -> None:
    """The BFGS update, from a step and the change in the gradient."""
    n, curvature = len(step), step @ change
    if curvature > 0:
        image = inverse @ change
        factor = 1 + (image @ change) / curvature
        for i in range(n):
            along, across = (factor * step[i] - image[i]) / curvature, step[i] / curvature
            for j in range(n):
                inverse[i, j] += along * step[j] - across * image[j]


@kernel
def descend(
    terms: Floats,
    weight: Floats,
    target: Floats,
    ridge: float,
    bends: Bends,
    noise: float,
    c: Floats,
    rises: Floats,
    inverse: Floats,
) -> tuple[float, float, float]:
    """Quasi-Newton steps on ``c`` and ``rises`` in place, from an inverse Hessian over c.

    Returns the origin, noise and loss of the model.
    """
    n = len(c)
    freedom = max(len(target) - n - 3, 1)
    downhill, step, moved, turned = np.zeros(n), np.zeros(n), np.empty(n), np.empty(n)
    change, trial = np.empty(n), np.empty(N_RISES)
    squares = penalty = origin = span = loss = np.inf
    steps = failures = 0
    while steps <= MAX_STEPS and failures < 6:
        for i in range(n):
            step[i] /= 1 << failures
            moved[i] = c[i] + step[i]
        for i in range(N_RISES):
            trial[i] = rises[i]
        found = _evaluate(terms, weight, target, ridge, bends, noise, moved, trial, turned)
        for i in range(n):
            change[i] = downhill[i] - turned[i]
        # A failed step teaches too: it finds the kinks where another row becomes the extreme.
        _update_inverse(inverse, step, change)
        before = noise * bend_penalty(rises, bends)[1]
        if found[0] + noise * found[1] <= loss:
            squares, penalty, origin, span = found
            noise = (squares + LEAST_SQUARES_SUM) / freedom
            loss, steps, failures = squares + noise * penalty, steps + 1, 0
            for i in range(N_RISES):
                rises[i] = trial[i]
            for i in range(n):
                c[i], downhill[i] = moved[i], turned[i]
        else:
            failures += 1
        step = inverse @ downhill
        has_settled = 0.8 < noise * bend_penalty(rises, bends)[1] / before < 1.25
        if not failures and step @ downhill < TOLERANCE * loss and has_settled:
            break
    for i in range(n):
        c[i] /= span
    return origin / span, noise, loss
