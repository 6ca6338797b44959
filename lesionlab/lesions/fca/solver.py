"""Fit c and f: quasi-Newton steps on c from a Gauss-Newton Hessian, with the best f after each."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from lesionlab.core.aliases import Floats
from lesionlab.lesions.fca import solver_kernels as kernels
from lesionlab.lesions.fca.model import Model, compound_states, heights_and_slopes, term_states
from lesionlab.lesions.fca.options import FEWEST_TO_HOLD_OUT
from lesionlab.lesions.fca.solver_kernels import LEAST_SQUARES_SUM, N_RISES, ROUGHNESS
from lesionlab.lesions.observations import Compound, Sample, per_design

RIDGE = 0.3
_SLIGHT_BENDING = 0.003
_LOOSE = 0.8
MAX_RESTARTS = 8
POOR_FIT = 0.1
LOSS = attrgetter("loss")


class Start(NamedTuple):
    """Where to begin, and a guess at the inverse Hessian over c, which spares finding it anew."""

    model: Model
    inverse: Floats


def fit_model(sample: Sample, compounds: tuple[Compound, ...] = ()) -> Model:
    """Fit from the linear solution.

    Local minima are common with compounds and in a poor fit, so there "every element helps" is
    tried too. It is the only start where no term has a linear effect, as in an exclusive or. A poor
    fit also starts with an f that bends freely, as c may have to move before a bend pays.
    """
    linear = StraightFits(sample).start(compounds)
    fits = []
    if np.abs(linear.model.c).max() > 1e-9:
        fits.append(converged(sample, descend(sample, linear)))
        if fits[0].noise > POOR_FIT and not compounds:
            fits.append(converged(sample, descend(sample, linear, loosely=True)))
    if compounds or not fits or fits[0].noise > POOR_FIT:
        equal = (np.arange(len(linear.inverse)) < sample.n_elements).astype(np.float64)
        at_rest = Start(linear.model._replace(c=equal), 0 * linear.inverse)
        fits.append(converged(sample, descend(sample, at_rest)))
    return min(fits, key=LOSS)


def fit_warm_and_afresh(sample: Sample, compounds: tuple[Compound, ...], parent: Model) -> Model:
    """The better of `fit_model` and a fit from a model whose compounds are the first of these."""
    warm = converged(sample, parent.with_compounds(compounds))
    return min(fit_model(sample, compounds), warm, key=LOSS)


def descend(sample: Sample, start: Start, *, loosely: bool = False) -> Model:
    """A model near the minimum, by cheap steps alone."""
    model, inverse = start.model, start.inverse.copy()
    terms, ridge = term_states(sample.intact, model.compounds), _ridge(sample, model)
    c, rises, bends = model.c.copy(), model.rises.copy(), _bends(sample, loosely=loosely)
    origin, noise, loss = kernels.descend(
        terms, sample.weight, sample.target, ridge, bends, model.noise, c, rises, inverse
    )
    return Model(model.compounds, c, rises, origin, noise, loss)


def converged(sample: Sample, model: Model) -> Model:
    """Descend again from the true Hessian, until that gains next to nothing."""
    for _ in range(MAX_RESTARTS):
        before, model = model, descend(sample, Start(model, Tangent(sample, model).inverse_on_c))
        if abs(model.loss - before.loss) <= 3 * kernels.TOLERANCE * model.loss:
            break
    return model


class StraightFits:
    """Ridge regressions on a sample's elements and any compounds. They share the elements' part."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._root = sample, np.sqrt(sample.weight)
        self._target, self._elements = sample.target * self._root, self._centred(sample.intact)
        self._inverse = _inverse(self._gram(self._elements))
        self._moment = self._elements @ self._target

    def _centred(self, states: Floats) -> Floats:
        centred = states - (states @ self._sample.weight / self._sample.size)[:, None]
        centred *= self._root
        return centred

    @staticmethod
    def _gram(rows: Floats) -> Floats:
        gram = rows @ rows.T
        gram.flat[:: len(rows) + 1] += 0.01
        return gram

    def start(self, compounds: tuple[Compound, ...]) -> Start:
        """The regression, with c in the units of the target."""
        inverse, moment, n = self._inverse, self._moment, self._sample.n_elements
        if compounds:
            added = self._centred(compound_states(self._sample.intact, compounds))
            shared = added @ self._elements.T
            projection = shared @ inverse
            border = np.hstack([projection, -np.eye(len(added))])
            inverse = border.T @ (_inverse(self._gram(added) - projection @ shared.T) @ border)
            inverse[:n, :n] += self._inverse
            moment = np.concatenate([moment, added @ self._target])
        c = inverse @ moment
        squares = self._target @ self._target - c @ moment + LEAST_SQUARES_SUM
        noise = float(squares) / max(self._sample.size - len(c) - 3, 1)
        return Start(Model(compounds, c, np.ones(N_RISES), 0.0, noise, np.inf), inverse)


def _bends(sample: Sample, *, loosely: bool = False) -> kernels.Bends:
    """The first bends of f are dear, lest it follow noise. More are cheap, for a real threshold.

    A flat stretch frees every element to follow noise, so bends cost more among more elements. They
    also do in a table so small that a curve could pass through every point.
    A tiny table without repeats cannot tell noise from a bend, and is taken at face value.
    """
    if sample.size < FEWEST_TO_HOLD_OUT and sample.luck is None and not sample.scatter.any():
        return 8.0, _LOOSE
    cost = 2 + sample.n_elements / 4 + (32 / max(sample.size, 12)) ** 2
    return cost, _LOOSE if loosely else _SLIGHT_BENDING


def _ridge(sample: Sample, model: Model) -> float:
    """Less ridge for tables on which it would bend f to shrink c, with no data to resist it.

    Where lesions are all of a similar size, m.c has a narrow range, so c is large in its units.
    With one configuration more than elements, any f fits exactly, and it should stay straight.
    """
    saturated = not model.compounds and sample.size == sample.n_elements + 1
    share = 0 if saturated else 2 * _range_of_sizes(sample) / sample.n_elements
    return RIDGE * len(model.c) * min(max(share, 1e-3), 1) ** 2


@per_design
def _range_of_sizes(sample: Sample) -> float:
    return float(np.ptp(sample.intact.sum(axis=0)))


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, which it spoils."""
    root = dtrtri(dpotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    return root @ root.T


class Tangent:
    """The least-squares problem linearised at a model, over c and then the rises.

    Stiff penalties hold the span of m.c at 1, and hold at 0 the rises that are there.
    """

    def __init__(self, sample: Sample, model: Model, damping: float = 0.0) -> None:
        terms, n = term_states(sample.intact, model.compounds), len(model.c)
        position = model.c @ terms
        self._first, self._last = position.argmin(), position.argmax()
        position -= position[self._first]
        position /= max(position[self._last], 1e-12)
        height, self.slope = heights_and_slopes(position, model.rises)
        root = np.sqrt(sample.weight)
        self.residual = sample.target - height
        self._errors, self._gain = self.residual * root, self.slope * root
        self._ridge, self._stiff = model.noise * _ridge(sample, model), 1e3 * sample.size
        self._model = model
        self._smoothing = model.noise * kernels.bend_penalty(model.rises, _bends(sample))[1]

        self._jacobian = np.empty((n + N_RISES, sample.size))
        self._span = self._fill_rows(terms, self._jacobian[:n])
        kernels.fill_ramps(position, root, self._jacobian[n:])
        hessian = self._jacobian @ self._jacobian.T
        hessian[n:, n:] += self._smoothing * ROUGHNESS
        hessian[:n, :n] += self._span[:, None] * (self._stiff * self._span)
        diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
        diagonal[:n] += self._ridge + damping * sample.size
        diagonal[n + 1 :] += (model.rises[1:] == 0) * self._stiff
        self._inverse = _inverse(hessian)
        self.inverse_on_c = self._inverse[:n, :n]

    def _fill_rows(self, states: Floats, out: Floats) -> Floats:
        """Write these terms' rows of the Jacobian, and return what each adds to the span."""
        span = states[:, self._last] - states[:, self._first]
        np.subtract(states, states[:, self._first, None].copy(), out=out)
        out *= self._gain
        return span

    def score(self, states: Floats) -> tuple[Floats, Floats]:
        """For each new term, how far the loss should fall when it joins and all is refitted.

        Also the vector whose outer product then adds to the inverse Hessian. Spoils ``states``.
        """
        model, n = self._model, len(self._model.c)
        span = self._fill_rows(states, states)
        shared = states @ self._jacobian.T
        shared[:, :n] += span[:, None] * (self._stiff * self._span)
        projection = shared @ self._inverse
        downhill = self._jacobian @ self._errors
        downhill[:n] -= self._ridge * model.c
        downhill[n:] -= self._smoothing * (ROUGHNESS @ model.rises)
        own = np.vecdot(states, states) + self._stiff * span**2
        curvature = np.maximum(own - np.vecdot(shared, projection), 1e-13 * own) + self._ridge
        pull = states @ self._errors - projection @ downhill
        projection[:, n] = -1
        return pull**2 / curvature, projection[:, : n + 1] / np.sqrt(curvature)[:, None]

    def influence(self) -> tuple[Floats, Floats]:
        """How c follows each configuration's weighted target, and each one's leverage on itself."""
        influence = self._inverse @ self._jacobian
        return influence[: len(self._model.c)], np.einsum("ij,ij->j", influence, self._jacobian)

    def left_open(self) -> Floats:
        """The covariance of c that the penalties hide from the residuals, as they bias it."""
        n = len(self._model.c)
        on_c, on_rises = self.inverse_on_c, self._inverse[:n, n:]
        bias = self._ridge * on_c @ on_c + self._smoothing * on_rises @ ROUGHNESS @ on_rises.T
        return self._model.noise * bias
