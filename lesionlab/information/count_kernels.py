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


@kernel
def pack(states: NDArray[np.uint8], n_states: int) -> Words:
    """Bit planes over [block, state, word, lane], from ``states[sample, neuron]``."""
    n_samples, n_neurons = states.shape
    n_blocks, n_words = (n_neurons + LANES - 1) // LANES, (n_samples + 63) // 64
    size = n_blocks * n_states * n_words * LANES
    memory = np.empty(size + LANES, np.uint64)
    memory.fill(0)
    start = -(np.int64(memory.ctypes.data) // 8) % LANES  # So that no load spans two cache lines.
    planes = memory[start : start + size]
    stride = np.uint64(n_words * LANES)
    for word in range(n_words):
        for block in range(n_blocks):
            first = np.uint64((block * n_states * n_words + word) * LANES)
            for sample in range(word * 64, min(word * 64 + 64, n_samples)):
                bit = np.uint64(1) << np.uint64(sample & 63)
                for lane in range(LANES):
                    if block * LANES + lane < n_neurons:
                        state = states[np.uint64(sample), np.uint64(block * LANES + lane)]
                        planes[first + state * stride + np.uint64(lane)] |= bit
    return planes.reshape(n_blocks, n_states, n_words, LANES)


@inline
def _straddle(low: np.uint64, high: np.uint64, offset: int) -> np.uint64:
    """The 64 bits that start ``offset`` (0 to 63) bits into two words."""
    return (low >> np.uint64(offset)) | (high << np.uint64(1) << np.uint64(63 - offset))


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
            rings[state, word + lap + 1] |= bits >> np.uint64(1) >> np.uint64(63 - offset)


@inline
def _sum_cells(
    sources: Words,
    block: int,
    planes: Words,
    sizes: Integers,
    n_levels: int,
    table: Integers,
    cells: Integers,
    pooled: Integers,
) -> Any:
    """For one context and a block of sources, n log n of (outcome, level) less that of level."""
    n_words = planes.shape[1]
    n_cells = 0
    for level in range(n_levels):
        store(pooled, level * LANES, splat(0))
    for outcome in range(n_levels):
        if sizes[outcome] == 0:
            continue
        rest = splat(sizes[outcome])
        for level in range(n_levels):
            count = rest  # The last level has what the others leave.
            if level < n_levels - 1:
                start = (block * n_levels + level) * n_words
                count = splat(0)
                for word in range(n_words):
                    bits = load(sources, (start + word) * LANES)
                    count += popcount(bits & splat(planes[outcome, word]))
                rest -= count
            store(cells, (n_cells + level) * LANES, count)
            store(pooled, level * LANES, load(pooled, level * LANES) + count)
        n_cells += n_levels
    return sum_entries(table, cells, n_cells) - sum_entries(table, pooled, n_levels)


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
    n_states, n_targets = targets.shape[1], totals.shape[1]
    rings = np.empty((n_states, 2 * n_words + 1), np.uint64)
    planes = np.empty((n_levels, n_words), np.uint64)
    sizes = np.empty(n_states, np.int64)
    pooled = np.empty(n_levels * LANES, np.int64)
    cells = np.empty(n_levels**2 * LANES, np.int64)
    for target in range(n_targets):
        _make_rings(targets, target, n_samples, rings, sizes)
        for context in range(0, n_states, n_levels):
            size = margins = largest = 0
            for state in range(context, context + n_levels):
                size += sizes[state]
                margins -= table[sizes[state]]
                largest = max(largest, sizes[state])
            if largest == size:  # The context fixes the target, so no source can add to it.
                continue
            outcomes = sizes[context:]
            for index, shift in enumerate(shifts):
                for outcome in range(n_levels):
                    for word in range(n_words):
                        ring, at = context + outcome, word + (shift >> 6)
                        planes[outcome, word] = _straddle(
                            rings[ring, at], rings[ring, at + 1], shift & 63
                        )
                place = (index * n_targets + target) * n_blocks * LANES
                own = splat(margins + table[size])
                for block in range(n_blocks):
                    # A constant lets the compiler unroll the usual case.
                    if n_levels == 4:
                        total = _sum_cells(
                            sources, block, planes, outcomes, 4, table, cells, pooled
                        )
                    else:
                        total = _sum_cells(
                            sources, block, planes, outcomes, n_levels, table, cells, pooled
                        )
                    store(totals, place, load(totals, place) + own + total)
                    place += LANES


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
