"""Notice a table that a model without compounds cannot describe."""

import numpy as np
from scipy.special import fdtrc

from lesionlab.core.aliases import Array, Mask
from lesionlab.lesions.fca.chance import is_testable, mean_effects
from lesionlab.lesions.fca.compound_ranking import straight_starts
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.options import ALPHA, count_candidates
from lesionlab.lesions.fca.solver import converged
from lesionlab.lesions.observations import Sample

# As shares of the variance of performance.
_NEGLIGIBLE = 0.005
_MOST_LEFT_TO_A_PAIR = 0.25
_LARGE = 0.1  # Of the contributions. A smaller one with an arbitrary sign is left to its error.


def missed_pair(sample: Sample, model: Model, error: float) -> str | None:
    """The complaint, if one pair explains much that this model, with this error, does not."""
    if model.compounds or error < _MOST_LEFT_TO_A_PAIR or not 1 < len(model.c) < sample.size - 1:
        return None
    paired = straight_starts(sample, 2)(model).model
    heights = paired.position(sample.intact)
    paired_error = sample.nmse(heights - heights @ sample.weight / sample.size)
    spare, gain = max(sample.count.sum() - sample.n_elements - 2, 1), error - paired_error
    p_value = fdtrc(1, spare, max(gain, 0) / (paired_error + 1e-12) * spare)
    is_real = p_value * count_candidates(sample.n_elements, 2) < ALPHA / 10
    if not is_testable(sample):
        is_real = paired_error < error / 10
    if is_real and gain > _MOST_LEFT_TO_A_PAIR:
        first, second = _names(sample)[list(paired.compounds[0])]
        return (
            f"No single number describes {first} or {second}: the effect of each depends on the "
            f"other. A fit without compounds misses {error:.0%} of the variance, and one with that "
            f"pair {paired_error:.0%}. Use order=2."
        )
    return None


def arbitrary_signs(sample: Sample, model: Model, error: float) -> str | None:
    """The complaint, if some large contributions could as well be reversed."""
    if model.compounds or error < 4 * _NEGLIGIBLE:
        return None
    if not (arbitrary := _reversible(sample, model)).any():
        return None
    return (
        "A fit without compounds would give arbitrary signs to "
        f"{', '.join(_names(sample)[arbitrary])}, whose effect reverses with the state of other "
        "elements. Use a higher order."
    )


def _names(sample: Sample) -> Array:
    return np.array([repr(str(label)) for label in sample.labels[sample.columns]])


def _reversible(sample: Sample, model: Model) -> Mask:
    """A curve can explain a part of a reversal by giving an element a sign, and either will do.

    The fit then claims a mean effect that the table does not show, and fits as well reversed.
    """
    claimed, seen = (mean_effects(sample, p) for p in (model.predict(sample.intact), sample.target))
    unfounded = (claimed**2 > _NEGLIGIBLE * sample.size) & (seen * claimed < claimed**2 / 2)
    unfounded &= np.abs(model.c) > _LARGE * np.abs(model.c).sum()
    if unfounded.sum() > 2:  # A reversal between three elements is the same with two reversed.
        unfounded &= claimed**2 >= np.sort(claimed[unfounded] ** 2)[-2]
    if not unfounded.any():
        return unfounded
    mirrored = converged(sample, model._replace(c=np.where(unfounded, -model.c, model.c)))
    fits_as_well = mirrored.loss < model.loss * (1.05 + 4 / np.sqrt(sample.size))
    return unfounded & fits_as_well & (mirrored.c * model.c < -(model.c**2) / 2)
