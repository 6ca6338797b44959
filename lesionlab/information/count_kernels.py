"""One count of (state, state) pairs gives every discrete measure: I(source; target | context).

A target's state is ``context * n_levels + level``. Both kernels add n I to ``totals[shift, target,
source]``, where a shift rolls the sources' samples. They sum a fixed-point table of n log2 n, so
sums are exact, and equal counts give equal values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import inline, kernel
from lesionlab.information.lanes import LANES, load, popcount, splat, store, sum_entries

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]

_ONE = np.uint64(1)


@kernel
def _aligned_zeros(size: int) -> Words:
    """Words that start on a cache line, so that no load or store of lanes spans two."""
    memory = np.empty(size + LANES, np.uint64)
    memory.fill(0)
    start = -(np.int64(memory.ctypes.data) // 8) % LANES
    return memory[start : start + size]


@kernel
def pack(states: NDArray[np.uint8], n_states: int) -> Words:
    """Bit planes over [block, state, word, lane], from ``states[sample, neuron]``."""
    n_samples, n_neurons = states.shape
    n_blocks, n_words = (n_neurons + LANES - 1) // LANES, (n_samples + 63) // 64
    planes = _aligned_zeros(n_blocks * n_states * n_words * LANES)
    stride = np.uint64(n_words * LANES)
    for word in range(n_words):
        for block in range(n_blocks):
            first = np.uint64((block * n_states * n_words + word) * LANES)
            for sample in range(word * 64, min(word * 64 + 64, n_samples)):
                bit = _ONE << np.uint64(sample & 63)
                for lane in range(LANES):
                    if block * LANES + lane < n_neurons:
                        state = states[np.uint64(sample), np.uint64(block * LANES + lane)]
                        planes[first + state * stride + np.uint64(lane)] |= bit
    return planes.reshape(n_blocks, n_states, n_words, LANES)


@inline
def _straddle(low: np.uint64, high: np.uint64, offset: int) -> np.uint64:
    """The 64 bits that start ``offset`` (0 to 63) bits into two words."""
    return (low >> np.uint64(offset)) | (high << _ONE << np.uint64(63 - offset))


@inline
def _make_rings(targets: Words, target: int, n_samples: int, rings: Words, sizes: Integers) -> None:
    """Lay each state's plane out twice in a row, so that any rotation is a window of it."""
    lap, offset = divmod(n_samples, 64)
    for state in range(len(rings)):
        sizes[state] = 0
        for word in range(rings.shape[1]):
            rings[state, word] = 0
        for word in range(targets.shape[2]):
            bits = targets[target // LANES, state, word, target % LANES]
            sizes[state] += np.int64(popcount(bits))
            rings[state, word] |= bits
            rings[state, word + lap] |= bits << np.uint64(offset)
            rings[state, word + lap + 1] |= bits >> _ONE >> np.uint64(63 - offset)


@inline
def _open_contexts(
    sizes: Integers, n_levels: int, table: Integers, contexts: Integers
) -> tuple[int, int]:
    """List the first state of each context that leaves the target open: the rest add nothing.

    Returns their number, and their part of the sum that no source affects.
    """
    n_open = margins = 0
    for first in range(0, len(sizes), n_levels):
        size = largest = own = 0
        for state in range(first, first + n_levels):
            size += sizes[state]
            own += table[sizes[state]]
            largest = max(largest, sizes[state])
        if largest < size:
            contexts[n_open] = first
            n_open += 1
            margins += table[size] - own
    return n_open, margins


@inline
def _put(cells: NDArray[np.uint32], pooled: int, own: int, level: int, count: Any) -> None:
    store(cells, own + level * LANES, count)
    store(cells, pooled + level * LANES, load(cells, pooled + level * LANES) + count)


@inline
def _write_cells(
    sources: Words,
    block: int,
    planes: Words,
    sizes: Integers,
    context: int,
    n_levels: int,
    negative: int,
    cells: NDArray[np.uint32],
    row: int,
) -> int:
    """From ``row`` on, write one context's counts by level, and then by state and level.

    The first are subtracted, so they start at the table's ``negative`` half. Returns the next row.
    """
    n_words, pooled = planes.shape[1], row * LANES
    for level in range(n_levels):
        store(cells, pooled + level * LANES, splat(negative))
    for state in range(context, context + n_levels):
        if sizes[state] == 0:
            continue
        row += n_levels
        rest = splat(sizes[state])
        start = block * n_levels * n_words * LANES
        if n_levels == 4:  # The usual case, in one pass over the state's plane.
            first = second = third = splat(0)
            for word in range(n_words):
                bits, at = splat(planes[np.uint64(state), word]), start + word * LANES
                first += popcount(bits & load(sources, at))
                second += popcount(bits & load(sources, at + n_words * LANES))
                third += popcount(bits & load(sources, at + 2 * n_words * LANES))
            _put(cells, pooled, row * LANES, 0, first)
            _put(cells, pooled, row * LANES, 1, second)
            _put(cells, pooled, row * LANES, 2, third)
            rest -= first + second + third
        else:
            for level in range(n_levels - 1):
                count = splat(0)
                for word in range(n_words):
                    bits = load(sources, start + (level * n_words + word) * LANES)
                    count += popcount(bits & splat(planes[np.uint64(state), word]))
                _put(cells, pooled, row * LANES, level, count)
                rest -= count
        _put(cells, pooled, row * LANES, n_levels - 1, rest)  # What the other levels leave.
    return row + n_levels


@kernel
def count_planes(
    sources: Words,
    targets: Words,
    n_samples: int,
    shifts: Integers,
    table: Integers,
    totals: Integers,
) -> None:
    """Count by AND and popcount of bit planes, which is fastest when states are few."""
    n_blocks, n_levels, n_words, _ = sources.shape
    n_states, n_targets, half = targets.shape[1], totals.shape[1], len(table) // 2
    rings = np.empty((n_states, 2 * n_words + 1), np.uint64)
    planes = np.empty((n_states, n_words), np.uint64)
    sizes, contexts = np.empty(n_states, np.int64), np.empty(n_states, np.int64)
    cells = np.empty(n_states * (n_levels + 1) * LANES, np.uint32)
    for target in range(n_targets):
        _make_rings(targets, target, n_samples, rings, sizes)
        n_open, margins = _open_contexts(sizes, n_levels, table, contexts)
        for index in range(len(shifts) if n_open else 0):
            lap, offset = divmod(shifts[index], 64)
            for state in range(n_states):
                for word in range(n_words if sizes[state] else 0):
                    at = np.uint64(word + lap)
                    planes[state, word] = _straddle(
                        rings[state, at], rings[state, at + _ONE], offset
                    )
            for block in range(n_blocks):
                row = 0
                for place in range(n_open):
                    row = _write_cells(
                        sources, block, planes, sizes, contexts[place], n_levels, half, cells, row
                    )
                place = ((index * n_targets + target) * n_blocks + block) * LANES
                store(totals, place, sum_entries(table, cells, row) + splat(margins))


@kernel
def count_sorted(
    sources: NDArray[np.uint8],
    states: Integers,
    order: Integers,
    n_levels: int,
    shifts: Integers,
    table: Integers,
    totals: Integers,
) -> None:
    """Visit each target's samples in ``order`` of state, so that only occupied states cost."""
    n_samples, n_sources = sources.shape
    joint = np.empty((n_sources, n_levels), np.uint32)
    pooled = np.empty((n_sources, n_levels), np.uint32)
    gain = np.empty(n_samples, np.int64)
    for count in range(n_samples):
        gain[count] = table[count + 1] - table[count]
    for target in range(len(states)):
        stop = 0
        while stop < n_samples:
            start = stop
            lowest = states[target, order[target, start]]
            beyond = (lowest // n_levels + 1) * n_levels
            while stop < n_samples and states[target, order[target, stop]] < beyond:
                stop += 1
            if states[target, order[target, stop - 1]] == lowest:
                continue
            for index, shift in enumerate(shifts):
                pooled.fill(0)
                state, entered = -1, start
                for place in range(start, stop):
                    sample = order[target, place]
                    if states[target, sample] != state:
                        state, entered = states[target, sample], place
                        joint.fill(0)
                    margins = gain[place - start] - gain[place - entered]
                    rolled = np.uint64(sample - shift + (n_samples if sample < shift else 0))
                    for source in range(n_sources):
                        level = sources[rolled, source]
                        in_state, in_context = joint[source, level], pooled[source, level]
                        totals[index, target, source] += margins + gain[in_state] - gain[in_context]
                        joint[source, level], pooled[source, level] = in_state + 1, in_context + 1
