"""Find neighbours for sixteen sources at once. See `ksg` for the terms.

The samples are sorted along the first variable of the context, or else of the target, which makes
them *rows*. Each lane of a vector holds another source or surrogate, so that one distance in the
target and context serves them all. A search moves outwards from its own row, until that first
variable alone is beyond every lane's radius. Rows at infinity pad both ends.
"""

from typing import Any

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.jit import inline, kernel
from lesionlab.core.vectors import (
    WIDTH,
    absolute,
    aligned,
    bits,
    load,
    maximum,
    repeat,
    store,
    where,
)
from lesionlab.information.estimators.neighbour_kernels import (
    ROWS,
    Counts,
    keep_nearest,
)


@inline
def _measure_from(row: int, rows: Array, n_context: int, given: Array, known: Array) -> None:
    """Every row's distance in the context, and in the context and target together."""
    n_variables, n_rows = rows.shape
    for variable in range(n_variables):
        own = rows[variable, row]
        for first in range(0, n_rows, WIDTH):
            distance = absolute(load(rows, variable * n_rows + first) - own)
            if variable:
                distance = maximum(distance, load(known, first))
            store(known, first, distance)
            if variable == n_context - 1:
                store(given, first, distance)


@inline
def _search(
    row: int, axis: Array, lanes: Array, known: Array, nearest: Array, distances: Array
) -> tuple[Any, int, int]:
    """The radii of a row, and the range of rows that can lie within them."""
    own, neighbours = load(lanes, row * WIDTH), len(nearest)
    for rank in range(neighbours):
        store(nearest, rank * WIDTH, np.inf)
    radii, first, stop = load(nearest, 0), row, row
    while True:
        before = axis[np.uint64(row)] - axis[np.uint64(first - 1)]
        after = axis[np.uint64(stop)] - axis[np.uint64(row)]
        if not bits(radii > min(before, after)):
            return radii, first, stop
        backwards = before < after
        start = first - ROWS if backwards else stop
        first, stop = first - ROWS * backwards, stop + ROWS * (not backwards)
        for step in range(ROWS):
            apart = absolute(load(lanes, (start + step) * WIDTH) - own)
            store(distances, step * WIDTH, maximum(apart, known[np.uint64(start + step)]))
        radii = keep_nearest(nearest, neighbours, distances)


@inline
def _count_given(
    row: int, first: int, stop: int, radii: Any, lanes: Array, given: Array, known: Array
) -> tuple[Any, Any, Any]:
    """The rows within the radii in the context: alone, with the source, and with the target."""
    own = load(lanes, row * WIDTH)
    alone = with_source = with_target = repeat(np.int32(0))
    for start in range(first, stop, ROWS):
        for step in range(ROWS):
            other = np.uint64(start + step)
            is_near = radii > given[other]
            both = is_near & (absolute(load(lanes, (start + step) * WIDTH) - own) < radii)
            alone = where(is_near, alone + 1, alone)
            with_source = where(both, with_source + 1, with_source)
            with_target = where(radii > known[other], with_target + 1, with_target)
    return alone, with_source, with_target


@kernel
def _scan_lanes(
    lanes: Array,
    rows: Array,
    n_context: int,
    row_of: Indices,
    neighbours: int,
    excluded: Counts,
    digamma: Floats,
    radii: Array,
    n_excluded: Counts,
    sums: Floats,
) -> None:
    """Add the terms that rows can count to ``sums[lane]``.

    Without a context, the term of the source alone is left to `_scan_ranks`. For that, fill
    ``radii[sample, lane]``, and count the samples of each Theiler window whose source is within it.
    """
    axis, given, known = rows[0], np.empty_like(rows[0]), np.empty_like(rows[0])
    nearest = aligned((neighbours, WIDTH), rows.dtype)
    distances = aligned((ROWS, WIDTH), rows.dtype)
    counts = np.empty((3, WIDTH), np.uint32)
    for sample in range(len(row_of)):
        row = row_of[sample]
        _measure_from(row, rows, n_context, given, known)
        for other in range(excluded[0, sample], excluded[1, sample]):
            given[row_of[other]] = known[row_of[other]] = np.inf
        found, first, stop = _search(row, axis, lanes, known, nearest, distances)
        if n_context:
            for at, count in enumerate(_count_given(row, first, stop, found, lanes, given, known)):
                store(counts, at * WIDTH, count)
            for lane in range(WIDTH):
                apart = digamma[counts[1, lane]] + digamma[counts[2, lane]]
                sums[lane] += digamma[counts[0, lane]] - apart
            continue
        within = repeat(np.int32(0))
        for other in range(first, stop):
            within = where(found > known[np.uint64(other)], within + 1, within)
        store(counts, 0, within)
        for lane in range(WIDTH):
            sums[lane] -= digamma[counts[0, lane]]
        own, within = load(lanes, row * WIDTH), repeat(np.int32(0))
        for other in range(excluded[0, sample], excluded[1, sample]):
            is_near = absolute(load(lanes, row_of[other] * WIDTH) - own) < found
            within = where(is_near, within + 1, within)
        store(radii, sample * WIDTH, found)
        store(n_excluded, sample * WIDTH, within)


@kernel
def _scan_ranks(
    line: Array, samples: Counts, radii: Array, n_excluded: Counts, digamma: Floats, sums: Floats
) -> None:
    """Add the term of the source alone. Each lane of ``line`` has its values, sorted and padded.

    ``samples[rank, lane]`` says whose they are.
    """
    reach, counts = np.empty(WIDTH, line.dtype), np.empty(WIDTH, np.int32)
    for rank in range(len(samples)):
        for lane in range(WIDTH):
            reach[lane] = radii[np.uint32(samples[rank, lane]), lane]
        own, radius, total = load(line, (ROWS + rank) * WIDTH), load(reach, 0), repeat(np.int32(0))
        row = ROWS + rank
        while bits(load(line, row * WIDTH) - own < radius):
            for step in range(ROWS):
                total = where(load(line, (row + step) * WIDTH) - own < radius, total + 1, total)
            row += ROWS
        row = ROWS + rank - 1
        while bits(own - load(line, row * WIDTH) < radius):
            for step in range(ROWS):
                total = where(own - load(line, (row - step) * WIDTH) < radius, total + 1, total)
            row -= ROWS
        store(counts, 0, total)
        for lane in range(WIDTH):
            count = counts[lane] - n_excluded[np.uint32(samples[rank, lane]), lane]
            sums[lane] -= digamma[np.uint32(count)]


@kernel
def scan(
    sources: Array,
    by_source: Indices,
    shifts: Indices,
    points: Array,
    n_context: int,
    order: Indices,
    neighbours: int,
    excluded: Counts,
    digamma: Floats,
    sums: Floats,
) -> None:
    """Fill ``sums``, flat over [shift, source], with the sum of each sample's digamma terms.

    ``points`` has the context and then the target, and ``order`` sorts its first variable. Without
    a context, ``by_source`` sorts each source, and the term of the empty context is left out.
    """
    n_variables, n_samples = points.shape
    n_rows = (n_samples + 2 * ROWS + WIDTH) // WIDTH * WIDTH
    rows, row_of = np.empty((n_variables, n_rows), points.dtype), np.empty(n_samples, np.int64)
    rows.fill(np.inf)
    rows[0, :ROWS].fill(-np.inf)
    for rank in range(n_samples):
        row_of[order[rank]] = ROWS + rank
        for variable in range(n_variables):
            rows[variable, ROWS + rank] = points[variable, order[rank]]
    lanes, line = aligned((n_rows, WIDTH), rows.dtype), aligned((n_rows, WIDTH), rows.dtype)
    lanes.fill(0)
    line.fill(np.inf)
    line[:ROWS].fill(-np.inf)
    radii, totals = aligned((n_samples, WIDTH), rows.dtype), np.empty(WIDTH)
    samples, n_excluded = np.empty(radii.shape, np.int32), np.empty(radii.shape, np.int32)
    for first in range(0, len(sums), WIDTH):
        for lane in range(WIDTH):
            # Spare lanes repeat the last one, so that they do not lengthen the search.
            draw, source = divmod(min(first + lane, len(sums) - 1), len(sources))
            for sample in range(n_samples):  # An index below zero wraps round.
                lanes[row_of[sample], lane] = sources[source, sample - shifts[draw]]
            for rank in range(0 if n_context else n_samples):
                line[ROWS + rank, lane] = sources[source, by_source[source, rank]]
                later = by_source[source, rank] + shifts[draw]
                samples[rank, lane] = later if later < n_samples else later - n_samples
        totals.fill(0)
        _scan_lanes(
            lanes, rows, n_context, row_of, neighbours, excluded, digamma, radii, n_excluded, totals
        )
        if not n_context:
            _scan_ranks(line, samples, radii, n_excluded, digamma, totals)
        for lane in range(min(WIDTH, len(sums) - first)):
            sums[first + lane] = totals[lane]
