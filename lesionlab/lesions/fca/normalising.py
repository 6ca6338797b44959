"""Noise adds to the sum of the contributions' sizes, so dividing by that sum shrinks them all."""

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.lesions.fca.options import Z_95


def stretched(low: Floats, high: Floats, shrinkage: float) -> tuple[Floats, Floats]:
    """Limits that reach away from 0, to what c would be if it were not shrunk by this factor."""
    low, high = np.minimum(low, low / shrinkage), np.maximum(high, high / shrinkage)
    return np.maximum(low, -1), np.minimum(high, 1)


def with_normalising_bias(errors: Floats, c: Floats, noise_share: float) -> Floats:
    """Standard errors that reach the values which c would have if its sum held no noise."""
    return (errors + abs(c) * noise_share / Z_95) / (1 - noise_share)


def without_normalising_bias(errors: Floats, c: Floats, noise_share: float) -> Floats:
    return errors * (1 - noise_share) - abs(c) * noise_share / Z_95
