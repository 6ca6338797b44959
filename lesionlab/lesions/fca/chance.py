"""Whether a table holds more than chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr

from lesionlab.core.aliases import Floats
from lesionlab.lesions.covariates import without
from lesionlab.lesions.fca.model import Model, compound_states
from lesionlab.lesions.fca.options import ALPHA, count_candidates
from lesionlab.lesions.observations import Sample, per_design

Values = float | Floats

FEWEST_SPARE = 5  # Rows beyond the parameters, for a test to have any power.
_RAW_HANDICAP = 1000


def is_testable(sample: Sample) -> bool:
    rows = len(sample.scores) if sample.scatter.any() else sample.size
    return sample.luck is not None or rows - sample.n_elements - 1 >= FEWEST_SPARE


class _Basis:
    """Predictors over (predictor, row), made orthonormal and free of the mean and covariates."""

    def __init__(self, predictors: Floats, covariates: Floats | None = None) -> None:
        self._covariates = covariates
        centred = self.centred(predictors)
        whitening = np.linalg.inv(np.linalg.cholesky(centred @ centred.T))
        self.directions = whitening @ centred
        # From effects along the directions to each predictor's own, given the others.
        self.singly = whitening.T / np.linalg.norm(whitening, axis=0)[:, None]
        self.spare = predictors.shape[1] - len(predictors) - 1
        self.spare -= 0 if covariates is None else len(covariates)

    def centred(self, values: Floats) -> Floats:
        values = values - values.mean(axis=1, keepdims=True)
        return values if self._covariates is None else without(self._covariates, values)


def _bases(masks: Floats, covariates: Floats | None = None) -> tuple[_Basis, _Basis]:
    """Of the elements, and of the size of the lesion."""
    return _Basis(masks, covariates), _Basis(masks.sum(axis=0)[None], covariates)


@per_design
def _bases_of_configurations(sample: Sample) -> tuple[_Basis, _Basis]:
    return _bases(sample.intact)


class _Regression:
    """Scores over (repeat, row), regressed on a basis."""

    def __init__(self, basis: _Basis, scores: Floats) -> None:
        self.scores, self.n_repeats, self.spare = basis.centred(scores), len(scores), basis.spare
        self.effects = basis.directions @ self.scores.T  # (direction, repeat)

    def noise(self) -> "_Noise":
        """Of the mean effect along any contrast, if every row's noise is its own."""
        scores, effects, n = self.scores, self.effects, self.n_repeats
        if n > 1:
            scores, effects = scores - scores.mean(axis=0), effects - effects.mean(axis=1)[:, None]
        freedom = max(self.spare * max(n - 1, 1), 1)
        squares = max(float(np.vdot(scores, scores) - np.vdot(effects, effects)), 0) + 1e-12
        return _Noise(squares / freedom / n, freedom)

    def shared(self) -> float:
        """The share of the effects' variance between repeats that is not the rows' own noise."""
        between = self.effects.var(axis=1, ddof=1).mean() / self.n_repeats
        return float(max(1 - self.noise().variance / (between + 1e-300), 0))

    def all_at_once(self) -> float:
        """The F test. Luck that rows share lies along few directions, which costs freedom (Box)."""
        noise, n, directions = self.noise(), self.n_repeats, float(len(self.effects))
        signal = (self.effects.mean(axis=1) ** 2).mean()
        if n > 1:
            departures = self.effects - self.effects.mean(axis=1)[:, None]
            gram = departures.T @ departures
            between, share = gram.trace() / directions / (n - 1) / n, self.shared()
            concentration = (gram**2).sum() / (gram.trace() ** 2 + 1e-300)
            directions = 1 / (share**2 * concentration + (1 - share**2) / directions)
            noise = noise.with_shared(between, directions * (n - 1), share)
        return float(fdtrc(directions, noise.freedom, signal / noise.variance))

    def rises(self, effects: Floats, *, are_new: bool = False) -> Floats:
        """One-sided p-values for effects over (contrast, repeat). New ones lie off the basis."""
        noise, n, mean = self.noise(), self.n_repeats, effects.mean(axis=1)
        if n > 1:
            between = effects.var(axis=1, ddof=1) / n
            share = np.maximum(self.shared(), 1 - noise.variance / (between + 1e-300))
            noise = noise.with_shared(between, n - 1, share)
        elif are_new:
            freedom = max(noise.freedom - 1, 1)
            squares = np.maximum(noise.variance * noise.freedom - mean**2, 1e-12)
            noise = _Noise(squares / freedom, freedom)
        return stdtr(noise.freedom, -mean / np.sqrt(noise.variance))


class _Noise(NamedTuple):
    variance: Values
    freedom: Values

    def with_shared(self, between: Values, freedom: float, share: Values) -> "_Noise":
        """Mixed with the variance between repeats, as far as luck is shared (Satterthwaite)."""
        variance = np.maximum(between, (1 - share) * self.variance + share * between)
        return _Noise(variance, 1 / (share**2 / freedom + (1 - share) ** 2 / self.freedom))


def chance_p_value(sample: Sample, model: Model, order: int) -> float:
    """The chance of so much structure if lesions did nothing: the least of a few tests, corrected.

    They look at all elements at once, at the strongest, at the size of the lesion, and at the
    strongest compound. Scores count by rank, as an outlier in a rarely lesioned element would pass
    for an effect. But ranks hide a lone peak, so size is tested on the scores themselves.
    """
    if not is_testable(sample):
        return np.nan
    masks, scores, (elements, size) = _rows(sample)
    ranked, by_size = _Regression(elements, _normal_scores(scores)), _Regression(size, scores)
    singly = ranked.rises(elements.singly @ ranked.effects)
    tests = [ranked.all_at_once(), _least(singly, len(masks)), by_size.rises(by_size.effects)[0]]
    if model.compounds:
        states = without(
            elements.directions, elements.centred(compound_states(masks, model.compounds))
        )
        states /= np.linalg.norm(states, axis=1)[:, None] + 1e-9
        singly = ranked.rises(states @ ranked.scores.T, are_new=True)
        tests.append(_least(singly, count_candidates(len(masks), order)))
    least = len(tests) * min(tests)
    if least > ALPHA:
        # With few rows to spare, ranks can blur a fit that is beyond all doubt.
        least = min(least, _RAW_HANDICAP * _Regression(elements, scores).all_at_once())
    return float(min(least, 1))


def _least(one_sided: Floats, n_tests: int) -> float:
    return float(2 * n_tests * np.minimum(one_sided, 1 - one_sided).min())


def _rows(sample: Sample) -> tuple[Floats, Floats, tuple[_Basis, _Basis]]:
    """Masks, scores over (repeat, row), and bases. Identical copies of a row count once."""
    if sample.luck is not None:
        luck = sample.luck - sample.luck.mean(axis=1, keepdims=True)
        scores = sample.target + luck * np.sqrt(len(luck) * (len(luck) - 1))
        return sample.intact, scores, _bases_of_configurations(sample)
    if sample.adjustment is None and not sample.scatter.any():
        return sample.intact, sample.target[None], _bases_of_configurations(sample)
    masks = sample.intact[:, sample.configuration_of_scores]
    covariates = None if sample.adjustment is None else sample.adjustment.values
    return masks, sample.scores[None], _bases(masks, covariates)


def _normal_scores(values: Floats) -> Floats:
    _, group, count = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((count.cumsum() - count / 2) / values.size)[group].reshape(values.shape)


def mean_effects(sample: Sample, targets: Floats) -> Floats:
    """Each element's effect in a straight regression, in the units of one configuration's noise."""
    elements = _bases_of_configurations(sample)[0]
    return elements.singly @ (elements.directions @ targets)


def is_exact(sample: Sample, model: Model) -> bool:
    """Whether m.c puts every score in order, in too many rows for that to be chance.

    A system that needs all its elements has just one good row, which no test can tell from an
    outlier.
    """
    if sample.size < 4 * len(model.c) or sample.luck is not None or sample.scatter.any():
        return False
    return bool((np.diff(sample.target[np.argsort(model.position(sample.intact))]) >= 0).all())
