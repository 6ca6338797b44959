"""A fitted model p = f(m.c), on plain arrays."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.lesions.fca.extrapolation import extended
from lesionlab.lesions.fca.solver_kernels import N_RISES, fill_curve, fill_ramps, fill_states
from lesionlab.lesions.observations import Compound


def compound_states(intact: Floats, compounds: Sequence[Compound]) -> Floats:
    """The product of each compound's members' states. ``intact`` is (element, configuration)."""
    states = np.empty((len(compounds), intact.shape[1]))
    fill_states(intact, _members(compounds), states)
    return states


def term_states(intact: Floats, compounds: Sequence[Compound]) -> Floats:
    """The states of the *terms*: the elements, and then the compounds."""
    if not compounds:
        return intact
    states = np.empty((len(intact) + len(compounds), intact.shape[1]))
    states[: len(intact)] = intact
    fill_states(intact, _members(compounds), states[len(intact) :])
    return states


def _members(compounds: Sequence[Compound]) -> Indices:
    return np.array([*zip_longest(*compounds, fillvalue=-1)], np.intp, ndmin=2).T.copy()


def ramps(position: Floats) -> Floats:
    values = np.empty((N_RISES, len(position)))
    fill_ramps(position, np.ones(len(position)), values)
    return values


def heights_and_slopes(position: Floats, rises: Floats) -> tuple[Floats, Floats]:
    height, slope = np.empty(position.shape), np.empty(position.shape)
    fill_curve(position.ravel(), rises, height.ravel(), slope.ravel())
    return height, slope


class Model(NamedTuple):
    """``c`` is scaled so that a *position*, m.c less ``origin``, spans [0, 1] in training."""

    compounds: tuple[Compound, ...]
    c: Floats
    rises: Floats
    origin: float
    noise: float  # The residual variance, which sets the strength of the penalties.
    loss: float  # The penalised sum of squares.

    def position(self, intact: Floats) -> Floats:
        return self.c @ term_states(intact, self.compounds) - self.origin

    def curve(self, position: Floats) -> Floats:
        return extended(lambda inside: heights_and_slopes(inside, self.rises)[0], position)

    def slope(self, position: Floats) -> Floats:
        return heights_and_slopes(position, self.rises)[1]

    def predict(self, intact: Floats) -> Floats:
        return self.curve(self.position(intact))

    def with_compounds(self, compounds: tuple[Compound, ...]) -> "Model":
        """The same model with more compounds after its own, which contribute nothing yet."""
        c = np.concatenate([self.c, np.zeros(len(compounds) - len(self.compounds))])
        return self._replace(compounds=compounds, c=c)
