"""Take out of the scores what covariates, such as a patient's age, add to them."""

from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError

_BENDS = np.arange(2, 5)  # The powers of m.c that stand in for the bends of f.


class Adjustment(NamedTuple):
    """The model is p = f(m.c) + effect . values."""

    values: Floats  # (covariate, row), centred.
    effect: Floats
    # (direction, covariate): independent errors of `effect`, each of one standard deviation.
    errors: Floats

    @property
    def shift(self) -> Floats:
        return self.effect @ self.values


def adjust(masks: Floats, scores: Floats, covariates: Floats) -> Adjustment:
    """Regress on the lesions too, so that a covariate takes none of their effect."""
    if not np.isfinite(covariates).all():
        raise UndefinedError("A covariate holds infinite values. Set them to NaN to drop them.")
    straight = np.vstack([np.ones(len(scores)), masks])
    needed = len(straight) + len(covariates) + len(_BENDS) + 2
    if len(scores) < needed:
        raise UndefinedError(
            f"{len(scores)} whole rows are too few for {len(masks)} elements and "
            f"{len(covariates)} covariates. That takes at least {needed}."
        )
    values = covariates - covariates.mean(axis=1, keepdims=True)
    scale = np.linalg.norm(values, axis=1)
    scaled = values / np.where(scale, scale, 1)[:, None]
    spreads = np.linalg.svd(without(straight, scaled), compute_uv=False)
    if spreads.min() < 1e-5:
        raise UndefinedError(
            "A covariate is constant, or follows from the lesions or the other covariates, as the "
            "sum of the lesions does. Leave it out."
        )
    slopes = np.linalg.lstsq(np.vstack([straight, scaled]).T, scores)[0]
    index = slopes[1 : len(straight)] @ masks
    index = (index - index.mean()) / (index.std() or 1)
    lesions = np.vstack([straight, index ** _BENDS[:, None]])
    own, rest = without(lesions, scaled), without(lesions, scores)
    influence = np.linalg.pinv(own.T)
    effect = influence @ rest
    # A sandwich estimate, as scores often vary more where they are worse.
    spread = influence * (rest - effect @ own) * np.sqrt(len(scores) / (len(scores) - needed + 2))
    return Adjustment(values, effect / scale, np.linalg.qr(spread.T, mode="r") / scale)


def without(predictors: Floats, values: Floats) -> Floats:
    """What least squares on the predictors' rows leaves of the values."""
    return values - np.linalg.lstsq(predictors.T, values.T)[0].T @ predictors
