"""The plug-in estimate of I(source; target | context) from levels."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.errors import UndefinedError
from lesionlab.information.levels import Levels

# Smaller values are the rounding left over from terms that cancel.
ZERO = 1e-13


def counted_bits(
    source: Levels,
    target: Levels,
    context: Sequence[Levels],
    n_levels: int,
    shifts: NDArray[np.int64],
) -> NDArray[np.float64]:
    """Bits over [shift, target, source], from arrays over [sample, neuron]."""
    from lesionlab.information.count_kernels import count_planes, count_sorted, pack
    from lesionlab.information.lanes import LANES

    n_samples, n_sources = source.shape
    n_states = n_levels ** (len(context) + 1)
    states = joint_states([*context, target], n_levels)
    table, unit = _n_log_n(n_samples.bit_length())
    totals = np.zeros((len(shifts), target.shape[1], n_sources + -n_sources % LANES), np.int64)
    if _planes_are_faster(n_states, n_levels, n_samples):
        sources = pack(np.ascontiguousarray(source), n_levels)
        targets = pack(np.ascontiguousarray(states), n_states)
        count_planes(sources, targets, n_samples, shifts, table, totals)
    else:
        order = np.ascontiguousarray(np.argsort(states.T, kind="stable"))
        states = np.ascontiguousarray(states.T, np.int64)
        count_sorted(np.ascontiguousarray(source), states, order, n_levels, shifts, table, totals)
    bits = totals[..., :n_sources] * (unit / n_samples)
    bits[bits < ZERO] = 0
    return bits


def column_entropy(levels: Levels, corrected: bool) -> NDArray[np.float64]:
    """Bits for each column, with the term of Miller and Madow if ``corrected``."""
    (n_samples, n_columns), n_levels = levels.shape, int(levels.max()) + 1
    cells = (levels + np.arange(n_columns) * n_levels).ravel()
    counts = np.bincount(cells, minlength=n_columns * n_levels).reshape(n_columns, n_levels)
    bits = (counts * np.log2(n_samples / np.maximum(counts, 1))).sum(axis=1)
    missed = (np.count_nonzero(counts, axis=1) - 1) / (2 * np.log(2)) if corrected else 0
    return (bits + missed) / n_samples


def joint_states(parts: Sequence[Levels], n_levels: int) -> NDArray[Any]:
    """The parts as the digits of one number, in the smallest type that holds it."""
    n_states = n_levels ** len(parts)
    if n_states > 2**62:
        raise UndefinedError(
            f"{len(parts)} values of {n_levels} levels have over 2**62 joint states; "
            "use fewer bins or a shorter history"
        )
    states = parts[0].astype(np.min_scalar_type(n_states - 1), copy=False)
    for part in parts[1:]:
        states = states * n_levels + part
    return states


def _planes_are_faster(n_states: int, n_levels: int, n_samples: int) -> bool:
    """A cell of the table costs as much as 12 words and its planes; a sorted sample, about 30."""
    cells = n_states * n_levels
    return cells <= 64 or (n_states <= 256 and cells * (12 + n_samples / 64) < 30 * n_samples)


@cache
def _n_log_n(n_bits: int) -> tuple[NDArray[np.int64], float]:
    """n log2 n for all n of ``n_bits`` bits, then its negative, in whole units; and the unit."""
    counts = np.arange(1 << n_bits)
    unit = 2.0 ** (n_bits + n_bits.bit_length() - 61)
    table = np.rint(counts * np.log2(np.maximum(counts, 1)) / unit).astype(np.int64)
    return np.concatenate([table, -table]), unit
