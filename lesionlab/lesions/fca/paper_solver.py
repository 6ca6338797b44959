"""The solver of Segev et al. (section 3.2), for replication."""

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.lesions.fca.model import Model, heights_and_slopes, term_states
from lesionlab.lesions.fca.solver import LOSS
from lesionlab.lesions.fca.solver_kernels import N_RISES, fit_curve
from lesionlab.lesions.observations import Compound, Sample

N_TRIALS = 10
N_ITERATIONS = 150
_SMOOTHING = 1e-3


def paper_fit(sample: Sample, compounds: tuple[Compound, ...], rng: np.random.Generator) -> Model:
    """One run: the best of ten trials from random contributions."""
    n_terms = sample.n_elements + len(compounds)
    trials = (_trial(sample, compounds, rng.uniform(-1, 1, n_terms)) for _ in range(N_TRIALS))
    return min(trials, key=LOSS)


def _trial(sample: Sample, compounds: tuple[Compound, ...], c: Floats) -> Model:
    """Alternate one gradient step on c, of a length that lowers the error, with a new f."""
    from scipy.optimize import isotonic_regression

    terms, rises, length = term_states(sample.intact, compounds), np.ones(N_RISES), 0.1

    def error(position: Floats) -> float:
        height = heights_and_slopes(position.clip(0, 1), rises)[0]
        return float(sample.weight @ (sample.target - height) ** 2)

    for iteration in range(N_ITERATIONS + 1):
        c = c / max(np.ptp(c @ terms), 1e-12)
        origin = (position := c @ terms).min()
        position -= origin
        order = np.argsort(position)
        steps = isotonic_regression(sample.target[order], weights=sample.weight[order]).x
        fit_curve(position[order], sample.weight[order], steps, _SMOOTHING, rises)
        loss = error(position)
        if iteration < N_ITERATIONS:
            height, slope = heights_and_slopes(position, rises)
            direction = terms @ (sample.weight * (sample.target - height) * slope)
            direction /= np.abs(direction).sum() + 1e-300
            shift, length = direction @ terms, min(2 * length, 0.5)
            while length >= 1e-7 and error(position + length * shift) >= loss:
                length /= 2
            c = c + length * direction
    return Model(compounds, c, rises, origin, _SMOOTHING + loss / sample.size, loss)
