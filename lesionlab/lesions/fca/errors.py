"""Standard errors and p-values of the normalised contributions."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from lesionlab.core.aliases import Floats
from lesionlab.lesions.covariates import without
from lesionlab.lesions.fca.model import Model, term_states
from lesionlab.lesions.fca.options import Z_95
from lesionlab.lesions.fca.solver import Tangent, converged, fit_model
from lesionlab.lesions.observations import Sample

_FEW_TO_SPARE = 20
_CLEAR = 2.5
_MOST_NOISE = 0.75
_MOST_LINEAR = 0.1  # The summed errors up to which c follows the scores in a straight line.


class Errors(NamedTuple):
    """Over the elements and then the compounds."""

    covariance: Floats  # Widened by Student's t, so that 1.96 deviations make a 95% interval.
    deviations: Floats
    p_values: Floats  # Of each term alone.
    noise_share: float  # Of the sum of the contributions' sizes.


def normalised(values: Floats) -> Floats:
    return values / (np.abs(values).sum() or np.nan)


def refitted(sample: Sample, model: Model) -> Model:
    """The same terms, fitted to other data."""
    return converged(sample, model) if model.compounds else fit_model(sample)


def errors_of(
    sample: Sample, model: Model, tangent: Tangent, influence: Floats, leverage: Floats
) -> Errors:
    """Add up the errors from the rows, from covariates, and from luck that the rows share.

    A contribution is 0 just if the term's mean effect on performance is. The tests use that effect,
    which is free of the noise that the other terms add to the sum of the sizes.
    """
    c = normalised(model.c)
    to_effects, on_slope = _as_effects(sample, model)
    influence = to_effects @ influence + np.outer(c, on_slope)
    residuals, freedom = _row_noise(sample, model, tangent, influence, leverage)
    spread = influence * residuals
    of_effects = spread @ spread.T + to_effects @ tangent.left_open() @ to_effects.T
    influence *= np.sqrt(sample.weight)
    moves = influence @ sample.adjustment_errors.T
    of_effects += moves @ moves.T
    normalising, shared = np.eye(len(c)) - np.outer(c, np.sign(c)), np.zeros_like(of_effects)
    if sample.luck is not None:
        own = own_variance(sample, sample.luck)
        if np.isnan(of_effects).any():  # The rows tell nothing, so the repeats tell all.
            of_effects, freedom, own = np.zeros_like(of_effects), np.ones(len(c)), 0
        shared = _shared(sample, sample.luck, model, normalising @ influence, own)
        total = (of_effects + shared).diagonal() + 1e-300
        share = np.maximum(shared.diagonal() / total, shared.trace() / total.sum())
        freedom = 1 / (share**2 / (len(sample.luck) - 1) + (1 - share) ** 2 / freedom)
    p_values = 2 * stdtr(freedom, -np.abs(c) / _deviations(of_effects + shared))
    widening = stdtrit(freedom, 0.975) / Z_95
    covariance = (normalising @ of_effects @ normalising.T + shared) * np.outer(widening, widening)
    deviations = _deviations(covariance)
    return Errors(covariance, deviations, p_values, _noise_share(np.abs(c), deviations))


def _deviations(covariance: Floats) -> Floats:
    return np.sqrt(np.abs(covariance.diagonal())) + 1e-15


def _as_effects(sample: Sample, model: Model) -> tuple[Floats, Floats]:
    """A mean effect is c times the slope of performance on m.c, here in the units of contributions.

    Returns how the effects follow c, and how that slope follows each weighted target, as a share.
    """
    terms = term_states(sample.intact, model.compounds)
    position = model.c @ terms
    position -= position @ sample.weight / sample.size
    weighted = position * sample.weight
    stretch = terms @ weighted / (position @ weighted + 1e-300)
    to_effects = (np.eye(len(terms)) - np.outer(model.c, stretch)) / np.abs(model.c).sum()
    explained = max(float(weighted @ sample.target), 1e-12)
    return to_effects, position * np.sqrt(sample.weight) / explained


def _row_noise(
    sample: Sample, model: Model, tangent: Tangent, influence: Floats, leverage: Floats
) -> tuple[Floats | float, Any]:
    """Each configuration's noise, as in a sandwich estimate (HC3), and each term's freedom.

    Where few configurations can be spared, the scatter of repeated rows serves, or the fit's own
    noise level. With hardly more configurations than terms and no repeats, it is NaN.
    """
    spare, repeated = max(sample.size - leverage.sum(), 0), sample.count.sum() - sample.size
    if spare < _FEW_TO_SPARE and repeated > spare and sample.scatter.any():
        squares = sample.squares(sample.target - tangent.residual).sum()
        return np.sqrt(squares / (repeated + spare) / sample.count.mean()), repeated + spare
    if spare >= 2:
        # An element that is lesioned in three rows has an error that rests on three residuals.
        weights = influence**2
        freedom = weights.sum(axis=1) ** 2 / (np.vecdot(weights, weights) + 1e-300)
        residuals = tangent.residual * np.sqrt(sample.weight) / np.maximum(1 - leverage, 1e-6)
        return residuals, np.clip(freedom, 1, spare)
    spare = sample.size - len(model.c) - 3
    return np.sqrt(model.noise) if spare > 1 else np.nan, max(spare, 1)


def _shared(sample: Sample, luck: Floats, model: Model, influence: Floats, own: float) -> Floats:
    """The covariance of c between repeats, less what each row's own noise accounts for."""
    moves = influence @ luck.T
    if np.sqrt(np.vecdot(moves, moves)).sum() > _MOST_LINEAR:
        # Each repeat, scaled to the size of the mean's own error.
        scale = np.sqrt(len(luck))
        others = (replace(sample, target=sample.target + scale * each) for each in luck)
        fits = np.array([normalised(refitted(other, model).c) for other in others])
        moves = (fits - normalised(model.c)).T / scale
    accounted = own * np.vecdot(influence, influence) / (np.vecdot(moves, moves) + 1e-300)
    moves *= np.sqrt(np.maximum(1 - accounted, 0))[:, None]
    return moves @ moves.T


def own_variance(sample: Sample, luck: Floats) -> float:
    """The variance of a target from luck that follows no element, and so is each row's own."""
    predictors = np.vstack([np.ones(sample.size), sample.intact])
    left = without(predictors, luck)
    return float(np.vdot(left, left) / max(sample.size - len(predictors), 1))


def shared_luck(sample: Sample, luck: Floats) -> tuple[Floats, float]:
    """The luck, scaled down to what the rows share of it, and the freedom of its size."""
    centred = luck - luck.mean(axis=1, keepdims=True)
    own = own_variance(sample, luck)
    along_elements = np.vdot(centred, centred) - own * (sample.size - sample.n_elements - 1)
    share = float(np.clip(1 - own * sample.n_elements / (along_elements + 1e-300), 1e-3, 1))
    return luck * np.sqrt(share), (len(luck) - 1) / share**2


def _noise_share(sizes: Floats, deviations: Floats) -> float:
    """The sum of the sizes of doubtful terms, but little more than the idle among them can have."""
    z = sizes / deviations
    idle = np.sqrt(2) * np.exp(-(z**2) / 2)  # On average 1 for an idle term, and 0 for a clear one.
    # The size of a normal deviate has a mean of 0.8 and a deviation of 0.6.
    most = 0.8 * idle @ deviations + 0.6 * np.sqrt(idle @ deviations**2)
    return float(min(sizes[z < _CLEAR].sum(), most, _MOST_NOISE))


def holm(p_values: Floats) -> Floats:
    """Corrected for their number, by Holm's step-down rule."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
