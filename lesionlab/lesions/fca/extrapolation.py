"""The curve f beyond the range that was fitted, and how far it may be trusted there."""

from collections.abc import Callable

import numpy as np

from lesionlab.core.aliases import Floats

REACH = 0.75  # How far past either end a prediction is given, in fitted ranges.
_END = 0.15  # The share of the range that sets the slope past each end.


def extended(curve: Callable[[Floats], Floats], position: Floats) -> Floats:
    """A curve on [0, 1], continued in a straight line past each end.

    An end rests on few rows and one outlier can turn it upright, so the line is no steeper than
    the curve is on average.
    """
    inside = np.clip(position, 0, 1)
    heights, beyond = curve(inside), position - inside
    if not beyond.any():
        return heights
    bottom, low, high, top = curve(np.array([0, _END, 1 - _END, 1]))
    below, above = np.minimum(np.array([low - bottom, top - high]) / _END, top - bottom)
    return heights + beyond * np.where(beyond < 0, below, above)
