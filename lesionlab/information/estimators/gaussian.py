"""I(source; target | context) for jointly Gaussian values, from their partial correlation."""

from collections.abc import Sequence

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.errors import UndefinedError
from lesionlab.information.estimators.plug_in import without_rounding

# The share of its variance below which a series counts as explained exactly. It caps an exact
# copy, whose information is infinite, at about 20 bits.
_EXPLAINED = 1e-12


def gaussian_bits(
    source: Floats, target: Floats, context: Sequence[Floats], shifts: Indices
) -> Floats:
    """Bits over [shift, target, source], from arrays over [sample, neuron]."""
    n_samples, n_targets = target.shape
    basis = _basis([np.broadcast_to(part, target.shape) for part in (*context, target)])
    directions = np.concatenate(basis, axis=1).T
    source = _unexplained(source, [])
    twice = np.concatenate([source, source])
    explained = np.empty((len(shifts), n_targets, source.shape[1]))
    for index, shift in enumerate(shifts):
        rolled = twice[n_samples - shift : 2 * n_samples - shift]
        shares = np.square(directions @ rolled).reshape(len(basis), n_targets, -1)
        left = 1 - shares[:-1].sum(axis=0)
        explained[index] = shares[-1] / np.where(left > _EXPLAINED, left, np.inf)
    return _bits(explained)


def gaussian_storage(present: Floats, past: Sequence[Floats], shifts: Indices) -> Floats:
    """I(present; past) over [shift, neuron], from arrays over [sample, neuron]."""
    basis, present = np.array(_basis(past)), _unexplained(present, [])
    fits = [np.einsum("kij,ij->kj", basis, np.roll(present, shift, axis=0)) for shift in shifts]
    return _bits(np.square(fits).sum(axis=1))


def _bits(explained: Floats) -> Floats:
    return without_rounding(np.log2(np.maximum(1 - explained, _EXPLAINED)) / -2)


def _basis(parts: Sequence[Floats]) -> list[Floats]:
    """For each column, what each part adds to those before it."""
    if len(parts[0]) < len(parts) + 2:
        raise UndefinedError(f"a Gaussian estimate needs {len(parts) + 2} samples or more")
    basis: list[Floats] = []
    for part in parts:
        basis.append(_unexplained(part, basis))
    return basis


def _unexplained(values: Floats, basis: Sequence[Floats]) -> Floats:
    """Each column less its mean and its own basis, scaled to length 1; or 0 if nothing is left."""
    values = values - values[0]  # Exactly 0 for a constant, which the mean alone need not give.
    values -= values.mean(axis=0)
    before = np.einsum("ij,ij->j", values, values)
    for direction in basis:
        values -= direction * np.einsum("ij,ij->j", direction, values)
    after = np.einsum("ij,ij->j", values, values)
    return values / np.sqrt(np.where(after > _EXPLAINED * before, after, np.inf))
