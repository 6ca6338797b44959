"""Predictions of configurations by fits that did not see them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.lesions.fca.model import Model, ramps
from lesionlab.lesions.fca.solver_kernels import ROUGHNESS
from lesionlab.lesions.observations import Sample, per_design

N_FOLDS = 5
_SMOOTHINGS = np.array([0.01, 1, 100])


class Folds(NamedTuple):
    """The configurations that each fold holds out, and the sample that it is fitted to."""

    sample: Sample
    held: list[Mask]
    training: list[Sample]

    @classmethod
    def drawn(cls, sample: Sample, seed: int, n_folds: int = N_FOLDS) -> "Folds":
        fold = np.random.default_rng(seed).permutation(sample.size) % n_folds
        held = [fold == index for index in range(min(n_folds, sample.size))]
        return cls(sample, held, [sample.take(~each) for each in held])

    def predictions(
        self,
        models: Sequence[Model],
        predict: Callable[[Sample, Model, Floats], Floats] = lambda _, model, m: model.predict(m),
    ) -> Floats:
        """Each configuration's target, by the model of the fold that holds it out."""
        predicted = np.empty(self.sample.size)
        for held, training, model in zip(self.held, self.training, models, strict=True):
            predicted[held] = predict(training, model, self.sample.intact[:, held])
        return predicted


def stepped(training: Sample, model: Model, intact: Floats) -> Floats:
    """Predictions with an isotonic f, which can follow a threshold too sharp for the spline."""
    from scipy.optimize import isotonic_regression

    position = model.position(training.intact)
    order = np.argsort(position)
    steps = isotonic_regression(training.target[order], weights=training.count[order]).x
    return np.interp(model.position(intact), position[order], steps)


def baseline_error(sample: Sample) -> float:
    """The leave-one-out error of a spline through the size of the lesion alone."""
    basis, inverses, leverage = _size_smoothers(sample)
    fitted = inverses @ (basis @ (sample.count * sample.target)) @ basis
    misses = (sample.target - fitted) / (1 - leverage)
    return float(((misses**2 @ sample.count).min() + sample.scatter.sum()) / sample.count.sum())


@per_design
def _size_smoothers(sample: Sample) -> tuple[Floats, Floats, Floats]:
    size = sample.intact.sum(axis=0)
    basis = ramps((size - size.min()) / (np.ptp(size) or 1))
    penalties = _SMOOTHINGS[:, None, None] * ROUGHNESS + 1e-6 * np.eye(len(basis))
    inverses = np.linalg.inv((basis * sample.count) @ basis.T + penalties)
    return basis, inverses, np.einsum("sij,ij->sj", inverses @ basis, basis) * sample.count
