"""A fitted model p = f(m.c), on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lesionlab.lesions.extrapolation import extended
from lesionlab.lesions.kernels import fill_ramps, fill_slopes
from lesionlab.lesions.sample import Array, Compound

N_RISES = 23


def compound_states(intact: Array, compounds: Sequence[Compound]) -> Array:
    """The product of each compound's members' states. ``intact`` is (element, configuration)."""
    states = np.ones((len(compounds), intact.shape[1]))
    for state, members in zip(states, compounds, strict=True):
        for member in members:
            state *= intact[member]
    return states


def term_states(intact: Array, compounds: Sequence[Compound]) -> Array:
    """The states of the *terms*: the elements, and then the compounds."""
    return np.concatenate([intact, compound_states(intact, compounds)]) if compounds else intact


def ramps(position: Array) -> Array:
    values = np.empty((N_RISES, len(position)))
    fill_ramps(position, np.ones(len(position)), values)
    return values


def slopes(position: Array, rises: Array) -> Array:
    values = np.zeros(len(position))
    fill_slopes(position, rises, values)
    return values


@dataclass(frozen=True)
class Model:
    """``c`` is scaled so that a *position*, m.c less ``origin``, spans [0, 1] in training."""

    compounds: tuple[Compound, ...]
    c: Array
    origin: float
    rises: Array
    noise: float  # The residual variance, which sets the strength of the penalties.
    loss: float  # The penalised sum of squares.

    def position(self, intact: Array) -> Array:
        return self.c @ term_states(intact, self.compounds) - self.origin

    def curve(self, position: Array) -> Array:
        return extended(lambda inside: self.rises @ ramps(inside), position)

    def predict(self, intact: Array) -> Array:
        return self.curve(self.position(intact))
