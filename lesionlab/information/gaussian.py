"""I(source; target | context) for jointly Gaussian values, from their partial correlation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError
from lesionlab.information.counting import ZERO

# The share of its variance below which a series counts as explained exactly. It caps an exact
# copy, whose information is infinite, at about 20 bits.
_EXPLAINED = 1e-12


def gaussian_bits(
    source: Floats, target: Floats, context: Sequence[Floats], shifts: NDArray[np.int64]
) -> Floats:
    """Bits over [shift, target, source], from arrays over [sample, neuron]."""
    n_samples, n_targets = target.shape
    if n_samples < len(context) + 3:
        raise UndefinedError(f"a Gaussian estimate needs {len(context) + 3} samples or more")
    basis: list[Floats] = []
    for part in [*context, target]:
        basis.append(_unexplained(np.broadcast_to(part, target.shape), basis))
    directions = np.concatenate(basis, axis=1).T
    source = _unexplained(source, [])
    twice = np.concatenate([source, source])
    bits = np.empty((len(shifts), n_targets, source.shape[1]))
    for index, shift in enumerate(shifts):
        rolled = twice[n_samples - shift : 2 * n_samples - shift]
        shares = np.square(directions @ rolled).reshape(len(basis), n_targets, -1)
        left = 1 - shares[:-1].sum(axis=0)
        correlated = shares[-1] / np.where(left > _EXPLAINED, left, np.inf)
        bits[index] = np.log2(np.maximum(1 - correlated, _EXPLAINED)) / -2
    bits[bits < ZERO] = 0
    return bits


def _unexplained(values: Floats, basis: Sequence[Floats]) -> Floats:
    """Each column less its mean and its own basis, scaled to length 1; or 0 if nothing is left."""
    values = values - values[0]  # Exactly 0 for a constant, which the mean alone need not give.
    values -= values.mean(axis=0)
    before = np.einsum("ij,ij->j", values, values)
    for direction in basis:
        values -= direction * np.einsum("ij,ij->j", direction, values)
    after = np.einsum("ij,ij->j", values, values)
    return values / np.sqrt(np.where(after > _EXPLAINED * before, after, np.inf))
