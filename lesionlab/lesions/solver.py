"""Fit c and f by damped Gauss-Newton steps, with the best monotone f after every step."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from lesionlab.lesions.kernels import fill_ramps, solve_rises
from lesionlab.lesions.model import N_RISES, Model, slopes, term_states
from lesionlab.lesions.sample import Array, Compound, Sample

# The penalties on f's bends and on c are multiplied by the residual variance, so they fade on
# clean data. The least sum of squares keeps that variance above zero when a fit has no freedom.
STIFFNESS = 10.0
RIDGE = 0.3
LEAST_SQUARES_SUM = 0.01
MAX_STEPS = 40
TOLERANCE = 1e-3
POOR_FIT = 0.1

_BENDS = np.diff(np.eye(N_RISES + 1)[1:-1], axis=0)
ROUGHNESS = STIFFNESS * _BENDS.T @ _BENDS  # Shaped like the Gram matrix of the ramps and target.


@dataclass
class Point:
    """Contributions, and the best curve for them."""

    c: Array
    origin: float
    position: Array
    rises: Array
    loss: float


class Problem:
    """Penalised least squares for one sample and one set of compounds."""

    def __init__(self, sample: Sample, compounds: tuple[Compound, ...] = ()) -> None:
        self.compounds = compounds
        self.terms = term_states(sample.intact, compounds)
        self.n_terms = len(self.terms)
        self.weight = np.sqrt(sample.count * (sample.size / sample.count.sum()))
        self.freedom = max(sample.size - self.n_terms - 3, 1)
        # The weighted Jacobian (a row for each term, then each ramp), and the weighted target.
        self.rows = np.empty((self.n_terms + N_RISES + 1, sample.size))
        self.rows[-1] = sample.target * self.weight
        self.ridge = RIDGE * self.n_terms * _ridge_share(sample, compounds)
        self._work = np.empty((N_RISES + 2, N_RISES + 1))

    def linear_start(self) -> tuple[Array, float]:
        """Ridge regression's coefficients and residual variance."""
        share = self.weight**2 / len(self.weight)
        centred = (self.terms - (self.terms @ share)[:, None]) * self.weight
        gram, moment = centred @ centred.T, centred @ self.rows[-1]
        gram.flat[:: self.n_terms + 1] += 0.01
        c = dposv(gram, moment)[1]
        squares = self.rows[-1] @ self.rows[-1] - c @ moment
        return c, (squares + LEAST_SQUARES_SUM) / self.freedom

    def point(self, c: Array, rises: Array, noise: float) -> Point:
        """Fit the curve to these contributions, starting from ``rises``."""
        position = c @ self.terms
        lowest = position[position.argmin()]
        scale = 1 / max(position[position.argmax()] - lowest, 1e-12)
        position -= lowest
        position *= scale
        c, rises = c * scale, rises.copy()
        curve_rows = self.rows[self.n_terms :]
        fill_ramps(position, self.weight, curve_rows[:-1])
        gram = curve_rows @ curve_rows.T
        loss = solve_rises(gram + noise * ROUGHNESS, rises, self._work)
        loss += noise * self.ridge * float(c @ c)
        return Point(c, lowest * scale, position, rises, loss)

    def linearise(self, point: Point, noise: float) -> tuple[Array, Array]:
        """The Hessian and descent direction over c and the rises, at the last point fitted.

        Stiff penalties hold the span of m.c at 1, and hold at 0 the rises that are there.
        """
        n, rows = self.n_terms, self.rows
        lowest = self.terms[:, point.position.argmin()]
        np.subtract(self.terms, lowest[:, None], out=rows[:n])
        rows[:n] *= slopes(point.position, point.rises) * self.weight
        gram = rows @ rows.T
        gram[n:, n:] += noise * ROUGHNESS
        hessian = gram[:-1, :-1]
        descent = gram[:-1, -1] - gram[:-1, n:-1] @ point.rises
        descent[:n] -= noise * self.ridge * point.c
        stiff = 1e3 * len(self.weight)
        span = self.terms[:, point.position.argmax()] - lowest
        hessian[:n, :n] += span[:, None] * (stiff * span)
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal[:n] += noise * self.ridge
        diagonal[n + 1 : -1] += (point.rises[1:] == 0) * stiff
        return hessian, descent

    def descend(self, c: Array, rises: Array, noise: float) -> Model:
        point, damping = self.point(c, rises, noise), 0.0
        n = self.n_terms
        for _ in range(MAX_STEPS):
            penalty = self._penalty(point)
            squares = point.loss - noise * penalty
            before, noise = noise, (max(squares, 0) + LEAST_SQUARES_SUM) / self.freedom
            point.loss = squares + noise * penalty
            hessian, descent = self.linearise(point, noise)
            enough = TOLERANCE * point.loss
            for _ in range(8):
                damped = hessian.copy()
                damped.reshape(-1)[:: len(damped) + 1][:n] += damping * len(self.weight)
                step = dposv(damped, descent, overwrite_a=True)[1]
                if step @ descent < enough and noise > 0.8 * before:
                    return self.model(point, noise)
                moved = self.point(point.c + step[:n], point.rises, noise)
                if moved.loss <= point.loss:
                    break
                damping = max(8 * damping, 0.02)
            else:
                break
            point, damping = moved, damping / 6
        return self.model(point, noise)

    def model(self, point: Point, noise: float) -> Model:
        return Model(self.compounds, point.c, point.origin, point.rises, noise, point.loss)

    def _penalty(self, point: Point) -> float:
        roughness = point.rises @ ROUGHNESS[:-1, :-1] @ point.rises
        return float(roughness + self.ridge * (point.c @ point.c))


def _ridge_share(sample: Sample, compounds: tuple[Compound, ...]) -> float:
    """Less ridge for tables on which it would bend f to shrink c, with no data to resist it.

    Where lesions are all of a similar size, m.c has a narrow range, so c is large in its units.
    With one configuration more than elements, any f fits exactly, and it should stay straight.
    """
    if not compounds and sample.size == sample.n_elements + 1:
        return 1e-6
    sizes = sample.intact.sum(axis=0)
    return min(max(2 * float(sizes.max() - sizes.min()) / sample.n_elements, 1e-3), 1) ** 2


def fit_model(
    sample: Sample, compounds: tuple[Compound, ...] = (), start: Model | None = None
) -> Model:
    """Fit from the linear solution, or from a model whose terms are the first of these."""
    problem = Problem(sample, compounds)
    if start is not None:
        c = np.concatenate([start.c, np.zeros(problem.n_terms - len(start.c))])
        return problem.descend(c, start.rises, start.noise)
    linear, noise = problem.linear_start()
    equal = (np.arange(problem.n_terms) < sample.n_elements).astype(np.float64)
    if np.abs(linear).max() < 1e-9:  # No term has a linear effect, as in an exclusive or.
        return problem.descend(equal, np.ones(N_RISES), noise)
    best = problem.descend(linear, np.ones(N_RISES), noise)
    if best.noise > POOR_FIT:  # Local minima are common there, so also try "every element helps".
        best = min(best, problem.descend(equal, np.ones(N_RISES), noise), key=lambda m: m.loss)
    return best


def linearised(
    sample: Sample, model: Model, extra: tuple[Compound, ...] = ()
) -> tuple[Problem, Array, Array]:
    """The problem at a model, with its Hessian and descent; ``extra`` compounds join at zero."""
    problem = Problem(sample, model.compounds + extra)
    point = problem.point(np.concatenate([model.c, np.zeros(len(extra))]), model.rises, model.noise)
    return problem, *problem.linearise(point, model.noise)


def covariance(sample: Sample, model: Model) -> Array:
    """The covariance of c, with f free: a sandwich estimate (HC3) plus what the ridge leaves open.

    Where f passes through every point, it falls back on the scatter of repeats, or on the fit's
    own noise level. With hardly more configurations than terms and no repeats, it is NaN.
    """
    problem, hessian, _ = linearised(sample, model)
    n, jacobian = problem.n_terms, problem.rows[:-1]
    inverse = dposv(hessian, np.eye(len(hessian)))[1]
    influence = inverse @ jacobian
    leverage = np.einsum("ij,ij->j", influence, jacobian)
    repeats = sample.count.sum() - sample.size
    if sample.size - leverage.sum() >= 2:
        errors = (problem.rows[-1] - model.rises @ jacobian[n:]) / np.maximum(1 - leverage, 1e-6)
    elif repeats:
        errors = np.sqrt(sample.scatter.sum() / repeats / sample.count.mean())
    elif problem.freedom > 1:
        errors = np.sqrt(model.noise)
    else:
        return np.full((n, n), np.nan)
    spread, on_c = influence[:n] * errors, inverse[:n, :n]
    return spread @ spread.T + model.noise**2 * problem.ridge * (on_c @ on_c)
