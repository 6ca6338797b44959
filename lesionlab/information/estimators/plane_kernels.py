"""Count I(source; target | context) by AND and popcount, which is fastest when states are few.

A *plane* has one bit for each sample, set where a neuron is in some state. The samples at which a
source has level 1 and a target has state 2 are then the AND of two planes, 64 samples to a word:

    sample              0 1 2 3 4 5 6 7 ...
    source's level      0 1 1 2 0 1 2 1
      plane of level 0  1 0 0 0 1 0 0 0
      plane of level 1  0 1 1 0 0 1 0 1  --+
    target's state      2 2 0 1 1 2 0 0    +-- AND: 0 1 0 0 0 1 0 0, so the count is 2
      plane of state 2  1 1 0 0 0 1 0 0  --+

The last level needs no plane: its count is what the others leave. Eight sources make a *block*.
Their words lie side by side in the *lanes* of a vector, so one AND with a target's word serves all
eight. Planes are flat arrays over [block, state, word, lane]:

    | block 0                                                                | block 1
    | state 0                               | state 1                        |
    | word 0            | word 1            | word 0            | ...        |
    | neuron 0, 1 ... 7 | neuron 0, 1 ... 7 | neuron 0, 1 ... 7 |            | neuron 8, 9 ...

A surrogate moves pieces of the sources' planes by shifts of bits, and never returns to the samples.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.jit import inline, kernel
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import LANES, aligned, load_words, popcount, splat, store, sum_entries

Words = NDArray[np.uint64]
Cells = NDArray[np.uint32]

_LOW_BIT_OF_EACH_BYTE = 0x0101010101010101


@kernel
def _pack(states: NDArray[np.uint8], n_states: int) -> Words:
    """The planes of ``states[sample, neuron]``."""
    n_samples, n_neurons = states.shape
    n_blocks, n_words = (n_neurons + LANES - 1) // LANES, (n_samples + 63) // 64
    planes, stride = aligned((n_blocks * n_states * n_words * LANES,), np.uint64), n_words * LANES
    # Spare lanes and bits read beyond the states, so they read from a copy with room for that.
    flat, rows = states.reshape(states.size), np.empty(64 * n_neurons + LANES, np.uint8)
    by_bit = aligned((8 * LANES,), np.uint64)  # Byte b of row r holds sample 8 b + r.
    n_digits = 0
    while 1 << n_digits < n_states:
        n_digits += 1
    for word in range(n_words):
        length = min(64, n_samples - 64 * word)
        for at in range(length * n_neurons):
            rows[at] = flat[np.uint64(64 * word * n_neurons + at)]
        for block in range(n_blocks):
            for bit in range(8):
                gathered = splat(0)
                for byte in range(8):
                    row = load_words(rows, (8 * byte + bit) * n_neurons + block * LANES)
                    gathered = gathered + (row << 8 * byte)
                store(by_bit, bit * LANES, gathered)
            first = block * n_states * stride + word * LANES
            store(planes, first, splat(-1) >> (64 - length))
            for digit in range(n_digits):  # Each binary digit splits the states so far in two.
                ones = _digit(by_bit, digit)
                for state in range(min(1 << digit, n_states - (1 << digit))):
                    both = load_words(planes, first + state * stride)
                    store(planes, first + state * stride, both - (both & ones))
                    store(planes, first + (state + (1 << digit)) * stride, both & ones)
    return planes


@inline
def _digit(by_bit: Words, digit: int) -> Any:
    ones = splat(0)
    for bit in range(8):
        digits = load_words(by_bit, bit * LANES) >> digit & _LOW_BIT_OF_EACH_BYTE
        ones = ones + (digits << bit)
    return ones


@subroutine
def _move(
    sources: Words,
    block: int,
    pieces: Indices,
    piece: Any,
    n_samples: int,
    n_levels: int,
    moved: Words,
) -> Any:
    """Join ``pieces`` of a block's planes, over [word, level but the last, lane].

    Takes them from number ``piece`` on until all samples are placed, and returns the next number.
    """
    n_words, n_planes, placed = (n_samples + 63) // 64, n_levels - 1, 0
    for row in range(n_words * n_planes):
        store(moved, row * LANES, splat(0))
    while placed < n_samples:
        start, stop = pieces[piece, 0], pieces[piece, 0] + pieces[piece, 1]
        while start < stop:
            length, offset = min(stop - start, 64 - (placed & 63)), start & 63
            origin = (block * n_levels * n_words + (start >> 6)) * LANES
            place = (placed >> 6) * n_planes * LANES
            for _ in range(n_planes):
                low, high = load_words(sources, origin), load_words(sources, origin + LANES)
                bits = (low >> offset | high << 1 << (63 - offset)) & splat(-1) >> (64 - length)
                store(moved, place, load_words(moved, place) | bits << (placed & 63))
                origin, place = origin + n_words * LANES, place + LANES
            start, placed = start + length, placed + length
        piece += 1
    return piece


@subroutine
def _part_lanes(planes: Words, n_planes: int, n_words: int, scratch: Words) -> None:
    """Turn each [word, lane] into [lane, word], so that one neuron's plane is in one piece."""
    for first in range(0, n_planes * n_words * LANES, n_words * LANES):
        for word in range(n_words):
            store(scratch, word * LANES, load_words(planes, first + word * LANES))
        for word in range(n_words):
            for lane in range(LANES):
                planes[np.uint64(first + lane * n_words + word)] = scratch[word * LANES + lane]


@subroutine
def _list_terms(
    targets: Words, n_words: int, n_levels: int, table: Indices, terms: Indices, totals: Indices
) -> None:
    """List the states of each target that add to its sum: those that share a context with another.

    A row of ``terms[target]`` has the start of a state's plane, its size, and 1 if it is the last
    of its context. ``totals[target]`` gets the number of rows, and the sum that no source affects.
    """
    n_targets, n_states, _ = terms.shape
    for target in range(n_targets):
        n_terms = margins = np.int64(0)
        for context in range(0, n_states, n_levels):
            first, pooled = n_terms, np.int64(0)
            for state in range(context, context + n_levels):
                start = ((target // LANES * n_states + state) * LANES + target % LANES) * n_words
                size = np.int64(0)
                for word in range(n_words):
                    size += np.int64(popcount(targets[np.uint64(start + word)]))
                term = terms[target, n_terms]
                term[0], term[1], term[2] = start, size, 0
                n_terms += size > 0
                pooled += size
                margins -= table[size]
            margins += table[pooled]
            if n_terms > first + 1:
                terms[target, n_terms - 1, 2] = 1
            else:
                n_terms = first
        totals[target, 0], totals[target, 1] = n_terms, margins


@subroutine
def _write_cells(
    sources: Words,
    targets: Words,
    terms: Indices,
    target: int,
    n_terms: int,
    n_words: int,
    n_levels: int,
    negative: int,
    cells: Cells,
) -> int:
    """Write the counts by level of each context and of its states, and return their number.

    Those of a context are subtracted, so they start at the table's ``negative`` half.
    """
    row, pooled = 0, -1
    for term in range(n_terms):
        if pooled < 0:
            pooled, row = row * LANES, row + n_levels
            for level in range(n_levels):
                store(cells, pooled + level * LANES, splat(negative))
        start, rest = terms[target, term, 0], splat(terms[target, term, 1])
        for level in range(n_levels):
            count = splat(0) if level < n_levels - 1 else rest  # What the other levels leave.
            for word in range(n_words if level < n_levels - 1 else 0):
                bits = splat(targets[np.uint64(start + word)])
                count = count + popcount(
                    bits & load_words(sources, (word * (n_levels - 1) + level) * LANES)
                )
            store(cells, row * LANES, count)
            store(cells, pooled + level * LANES, load_words(cells, pooled + level * LANES) + count)
            rest = rest - count
            row += 1
        if terms[target, term, 2]:
            pooled = -1
    return row


@inline
def _write_few(
    sources: Words,
    targets: Words,
    terms: Indices,
    target: int,
    n_terms: int,
    n_words: int,
    n_levels: np.int64,
    negative: int,
    cells: Cells,
) -> Any:
    """`_write_cells` for two to four levels, in one pass over a plane and in registers.

    ``n_levels`` is a constant where this is called, so the compiler drops the tests of it.
    """
    row, all_0 = np.int64(0), splat(negative)
    all_1 = all_2 = all_3 = all_0
    for term in range(n_terms):
        start = terms[target, term, 0]
        at_1 = at_2 = at_3 = splat(0)
        for word in range(n_words):
            bits, place = splat(targets[np.uint64(start + word)]), (n_levels - 1) * word * LANES
            at_1 = at_1 + popcount(bits & load_words(sources, place))
            if n_levels > 2:
                at_2 = at_2 + popcount(bits & load_words(sources, place + LANES))
            if n_levels > 3:
                at_3 = at_3 + popcount(bits & load_words(sources, place + 2 * LANES))
        at_0 = splat(terms[target, term, 1]) - at_1 - at_2 - at_3
        _put_four(cells, row, at_0, at_1, at_2, at_3)
        row += n_levels
        all_0, all_1, all_2, all_3 = all_0 + at_0, all_1 + at_1, all_2 + at_2, all_3 + at_3
        if terms[target, term, 2]:
            _put_four(cells, row, all_0, all_1, all_2, all_3)
            row += n_levels
            all_0 = all_1 = all_2 = all_3 = splat(negative)
    return row


@inline
def _put_four(
    cells: Cells, row: np.int64, first: Any, second: Any, third: Any, fourth: Any
) -> None:
    store(cells, row * LANES, first)
    store(cells, (row + 1) * LANES, second)
    store(cells, (row + 2) * LANES, third)
    store(cells, (row + 3) * LANES, fourth)


@kernel
def count_planes(
    levels: NDArray[np.uint8],
    states: NDArray[np.uint8],
    n_levels: int,
    n_states: int,
    pieces: Indices,
    table: Indices,
    unit: float,
    least: float,
    bits: Floats,
) -> None:
    """Fill ``bits[set, draw, target, source]``, with zero for less than ``least``.

    ``levels`` and ``states`` are over [set, sample, neuron]. ``pieces`` lists (first sample,
    length): laid end to end, they give the sources of each draw of each set in turn. ``unit`` turns
    a sum of the table's entries into bits.
    """
    n_sets, n_draws, n_targets, n_sources = bits.shape
    n_samples, half = states.shape[1], len(table) // 2
    n_blocks, n_words = (n_sources + LANES - 1) // LANES, (n_samples + 63) // 64
    terms, own = np.empty((n_targets, n_states, 3), np.int64), np.empty((n_targets, 2), np.int64)
    cells = np.empty((n_states * (n_levels + 1) + 4) * LANES, np.uint32)
    totals = np.empty((n_targets, n_blocks * LANES), np.int64)
    moved, following = aligned((n_words * n_levels * LANES,), np.uint64), np.int64(0)
    for each in range(n_sets):
        sources, targets = _pack(levels[each], n_levels), _pack(states[each], n_states)
        _part_lanes(targets, (n_targets + LANES - 1) // LANES * n_states, n_words, moved)
        _list_terms(targets, n_words, n_levels, table, terms, own)
        for draw in range(n_draws):
            piece, out = following, bits[each, draw]
            for block in range(n_blocks):
                following = _move(sources, block, pieces, piece, n_samples, n_levels, moved)
                for target in range(n_targets):
                    given = (moved, targets, terms, target, own[target, 0], n_words)
                    if n_levels == 2:
                        n_rows = _write_few(*given, np.int64(2), half, cells)
                    elif n_levels == 3:
                        n_rows = _write_few(*given, np.int64(3), half, cells)
                    elif n_levels == 4:
                        n_rows = _write_few(*given, np.int64(4), half, cells)
                    else:
                        n_rows = _write_cells(*given, n_levels, half, cells)
                    place = (target * n_blocks + block) * LANES
                    store(totals, place, sum_entries(table, cells, n_rows) + own[target, 1])
            for target in range(n_targets):
                for source in range(n_sources):
                    value = totals[target, source] * unit
                    out[target, source] = value if value >= least else 0.0
