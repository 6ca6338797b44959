"""The plug-in estimate of I(source; target | context) from levels.

A target's state is ``context * n_levels + level``, and a shift rolls the sources' samples. The
kernels sum a fixed-point table of n log2 n, so sums are exact, and equal counts give equal values.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.errors import UndefinedError
from lesionlab.information.series.levels import Levels

# Smaller values are the rounding left over from terms that cancel.
ZERO = 1e-13
_MOST_STATES_IN_A_TABLE = 1 << 16


def counted_bits(
    source: Levels, target: Levels, context: Sequence[Levels], n_levels: int, shifts: Indices
) -> Floats:
    """Bits over [shift, target, source], from arrays over [sample, neuron]."""
    n_samples, n_sources = source.shape
    bits = plane_bits(source, target, context, n_levels, rolled(shifts, n_samples), len(shifts))
    if bits is not None:
        return bits
    from lesionlab.information.estimators.count_kernels import count_sorted

    states = joint_states([*context, target], n_levels).T
    order = np.ascontiguousarray(np.argsort(states, kind="stable"))
    source, states = np.ascontiguousarray(source), np.ascontiguousarray(states, np.int64)
    table, unit = _n_log_n(n_samples.bit_length())
    totals = np.zeros((len(shifts), target.shape[1], n_sources), np.int64)
    count_sorted(source, states, order, n_levels, shifts, table, totals)
    return without_rounding(totals * (unit / n_samples))


def plane_bits(
    source: Levels,
    target: Levels,
    context: Sequence[Levels],
    n_levels: int,
    pieces: Indices,
    n_draws: int,
) -> Floats | None:
    """Bits over [..., draw, target, source], or None if there are too many states for bit planes.

    The arrays are over [..., sample, neuron]. ``pieces`` lists (first sample, length): laid end to
    end, they give each draw's sources in turn.
    """
    from lesionlab.information.estimators.plane_kernels import count_planes

    *sets, n_samples, n_sources = source.shape
    n_states, n_targets = n_levels ** (len(context) + 1), target.shape[-1]
    if not _planes_are_faster(n_states, n_levels, n_samples):
        return None
    source = np.ascontiguousarray(source).reshape(-1, n_samples, n_sources)
    states = np.ascontiguousarray(joint_states([*context, target], n_levels))
    states = states.reshape(len(source), n_samples, n_targets)
    table, unit = _n_log_n(n_samples.bit_length())
    bits = np.empty((len(source), n_draws, n_targets, n_sources))
    count_planes(source, states, n_levels, n_states, pieces, table, unit / n_samples, ZERO, bits)
    return bits if sets else bits[0]


def rolled(shifts: Indices, n_samples: int) -> Indices:
    """The pieces that make these circular shifts."""
    pieces = np.zeros((*shifts.shape, 2, 2), np.intp)
    pieces[..., 0, 1] = shifts
    pieces[..., 0, 0] = pieces[..., 1, 1] = n_samples - shifts
    return pieces.reshape(-1, 2)


def counted_storage(
    present: Levels, past: Sequence[Levels], n_levels: int, shifts: Indices
) -> Floats:
    """I(present; past) over [shift, neuron], from arrays over [sample, neuron]."""
    from lesionlab.information.estimators.count_kernels import count_paired

    n_samples, n_neurons = present.shape
    states = few_states(joint_states(past, n_levels).T)
    n_states = int(states.max()) + 1
    table, unit = _n_log_n(n_samples.bit_length())
    levels, states = (np.ascontiguousarray(part, np.uint32) for part in (present.T, states))
    counts = np.zeros(n_levels * n_states, np.uint32)
    totals = np.empty((len(shifts), n_neurons), np.int64)
    count_paired(levels, states, n_states, shifts, table, counts, totals)
    return without_rounding(totals * (unit / n_samples))


def column_entropy(levels: Levels, corrected: bool) -> Floats:
    """Bits for each column, with the term of Miller and Madow if ``corrected``."""
    from lesionlab.information.estimators.count_kernels import entropies

    bits = np.empty(levels.shape[1])
    entropies(np.ascontiguousarray(levels), int(levels.max()) + 1, bool(corrected), bits)
    return bits


def without_rounding(bits: Floats) -> Floats:
    bits[bits < ZERO] = 0
    return bits


def joint_states(parts: Sequence[Levels], n_levels: int) -> Array:
    """The parts as the digits of one number, in the smallest type that holds it."""
    n_states = n_levels ** len(parts)
    if n_states > 2**62:
        raise UndefinedError(
            f"{len(parts)} values of {n_levels} levels have over 2**62 joint states; "
            "use fewer bins or a shorter history"
        )
    states = parts[0] if n_states <= 256 else parts[0].astype(np.min_scalar_type(n_states - 1))
    for part in parts[1:]:
        states = states * n_levels + part
    return states


def few_states(states: Array) -> Array:
    """States that can index a table: if they are too many, each row's are numbered by rank."""
    if states.max() < _MOST_STATES_IN_A_TABLE:
        return states
    return np.array([np.unique(row, return_inverse=True)[1] for row in states])


def _planes_are_faster(n_states: int, n_levels: int, n_samples: int) -> bool:
    """A cell of the table costs as much as 12 words and its planes; a sorted sample, about 30."""
    cells = n_states * n_levels
    return cells <= 81 or (n_states <= 256 and cells * (12 + n_samples / 64) < 30 * n_samples)


@cache
def _n_log_n(n_bits: int) -> tuple[Indices, float]:
    """n log2 n for all n of ``n_bits`` bits, then its negative, in whole units; and the unit."""
    counts = np.arange(1 << n_bits)
    unit = 2.0 ** (n_bits + n_bits.bit_length() - 61)
    table = np.rint(counts * np.log2(np.maximum(counts, 1)) / unit).astype(np.int64)
    return np.concatenate([table, -table]), unit
