"""The solver of Segev et al. (section 3.2), for replication."""

import numpy as np

from lesionlab.lesions.model import N_RISES, Model, ramps, slopes
from lesionlab.lesions.sample import Array, Compound, Sample
from lesionlab.lesions.solver import Point, Problem

N_TRIALS = 10
N_ITERATIONS = 150
_SMOOTHING = 1e-3


def paper_fit(
    sample: Sample,
    compounds: tuple[Compound, ...],
    start: Model | None,
    *,
    rng: np.random.Generator,
) -> Model:
    """One run: the best of ten trials from random contributions, so ``start`` goes unused."""
    problem = Problem(sample, compounds)
    trials = [_trial(problem, sample, rng.uniform(-1, 1, problem.n_terms)) for _ in range(N_TRIALS)]
    best = min(trials, key=lambda point: point.loss)
    return problem.model(best, _SMOOTHING + best.loss / sample.size)


def _trial(problem: Problem, sample: Sample, c: Array) -> Point:
    """Alternate one gradient step on c, of a length that lowers the error, with a new f."""
    share = problem.weight**2

    def residual(position: Array) -> Array:
        return sample.target - point.rises @ ramps(np.clip(position, 0, 1))

    point, length = _smoothed_isotonic(problem, sample, c), 0.1
    for _ in range(N_ITERATIONS):
        errors = residual(point.position)
        direction = problem.terms @ (share * errors * slopes(point.position, point.rises))
        direction /= np.abs(direction).sum() + 1e-300
        shift, length = direction @ problem.terms, min(2 * length, 0.5)
        while share @ residual(point.position + length * shift) ** 2 >= share @ errors**2:
            length /= 2
            if length < 1e-7:
                break
        point = _smoothed_isotonic(problem, sample, point.c + length * direction)
    point.loss = float(share @ residual(point.position) ** 2)
    return point


def _smoothed_isotonic(problem: Problem, sample: Sample, c: Array) -> Point:
    from scipy.optimize import isotonic_regression

    order = np.argsort(c @ problem.terms)
    weight = problem.weight[order]
    steps = isotonic_regression(sample.target[order], weights=weight**2).x
    problem.rows[-1, order] = steps * weight
    return problem.point(c, np.ones(N_RISES), _SMOOTHING)
