"""Find neighbours in a k-d tree. See `ksg` for the terms.

A leaf has sixteen samples, which lie close together and so search the tree together, one in each
lane of a vector. Node i has the children 2 i and 2 i + 1, and the root is node 1. A tree is:

    leaves[leaf, variable, lane]    the points, and infinity in the last leaf's spare lanes
    samples[16 leaf + lane]         which sample each is
    spans[node]                     the start and stop of a node's part of ``samples``
    boxes[node, variable]           the least and the greatest value in the node
"""

from typing import Any

import numpy as np

from lesionlab.core.aliases import Array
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
from lesionlab.information.estimators.neighbour_kernels import ROWS, Counts, keep_nearest

_DEEPEST = 64


def plant(points: Array, orders: Counts) -> tuple[Array, Counts, Counts, Array]:
    """The tree of some points. ``orders[variable]`` lists the samples by rising value."""
    n_variables, n_samples = points.shape
    n_leaves = -(-n_samples // WIDTH)
    spans = np.zeros((2 << (n_leaves - 1).bit_length(), 2), np.int32)
    boxes = np.empty((len(spans), n_variables, 2), points.dtype)
    orders = orders.copy()
    spans[1, 1] = n_samples
    _split(points, orders.view(np.uint32), spans, boxes)
    leaves = np.full((n_variables, n_leaves * WIDTH), np.inf, points.dtype)
    leaves[:, :n_samples] = points.take(orders[0], axis=1)
    return leaves.reshape(n_variables, -1, WIDTH).swapaxes(0, 1).copy(), orders[0], spans, boxes


@kernel
def _split(points: Array, orders: Array, spans: Counts, boxes: Array) -> None:
    """Halve each node along its widest variable, keeping every order sorted within each half."""
    goes_left, right = np.empty(points.shape[1], np.uint8), np.empty_like(orders[0])
    for node in range(1, len(spans)):
        first, stop = np.uint64(spans[node, 0]), np.uint64(spans[node, 1])
        if first == stop:
            continue
        widest, width = 0, -1.0
        for variable in range(len(points)):
            least = boxes[node, variable, 0] = points[variable, orders[variable, first]]
            most = boxes[node, variable, 1] = points[variable, orders[variable, spans[node, 1] - 1]]
            if most - least > width:
                widest, width = variable, most - least
        size = spans[node, 1] - spans[node, 0]
        if size <= WIDTH:
            continue
        middle = np.uint64(spans[node, 0] + (size + WIDTH - 1) // WIDTH // 2 * WIDTH)
        spans[2 * node, 0], spans[2 * node, 1] = first, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
        for place in range(first, stop):
            goes_left[orders[widest, place]] = place < middle
        for variable in range(len(points)):
            if variable == widest:
                continue
            n_left = first
            for place in range(first, stop):  # Writing to both sides saves a branch.
                sample = orders[variable, place]
                orders[variable, n_left] = right[place - n_left] = sample
                n_left += goes_left[sample]
            for place in range(middle, stop):
                orders[variable, place] = right[place - middle]


@inline
def _reach(leaves: Array, leaf: int, boxes: Array, node: int) -> tuple[Any, Any]:
    """The least and the greatest distance from each sample of a leaf to a node's box."""
    n_variables = leaves.shape[1]
    least = most = repeat(leaves.dtype.type(0))
    for variable in range(n_variables):
        own = load(leaves, (leaf * n_variables + variable) * WIDTH)
        low = repeat(boxes[np.uint64(node), variable, 0])
        high = repeat(boxes[np.uint64(node), variable, 1])
        least = maximum(least, maximum(low - own, own - high))
        most = maximum(most, maximum(own - low, high - own))
    return least, most


@inline
def _measure(leaves: Array, leaf: int, first: int, distances: Array) -> None:
    """The distances from each sample of a leaf to `ROWS` samples, from the place ``first`` on."""
    n_variables, other, lane = leaves.shape[1], np.uint64(first >> 4), first & 15
    own = load(leaves, leaf * n_variables * WIDTH)
    for row in range(ROWS):
        store(distances, row * WIDTH, absolute(own - leaves[other, 0, np.uint64(lane + row)]))
    for variable in range(1, n_variables):
        own = load(leaves, (leaf * n_variables + variable) * WIDTH)
        for row in range(ROWS):
            apart = absolute(own - leaves[other, np.uint64(variable), np.uint64(lane + row)])
            store(distances, row * WIDTH, maximum(apart, load(distances, row * WIDTH)))


@inline
def _start_at(node: int, waiting: Counts) -> int:
    """Stack a leaf's node above the siblings of its ancestors, nearest on top. Gives the height."""
    depth = 0
    while node >> depth > 1:
        depth += 1
    for level in range(depth):
        waiting[depth - 1 - level] = (node >> level) ^ 1
    waiting[depth] = node
    return depth + 1


@kernel
def find_radii(
    leaves: Array,
    samples: Counts,
    spans: Counts,
    boxes: Array,
    neighbours: int,
    excluded: Counts,
    radii: Array,
) -> None:
    """Fill ``radii[sample]``."""
    nearest = aligned((neighbours, WIDTH), leaves.dtype)
    distances, window = aligned((ROWS, WIDTH), leaves.dtype), np.empty((2, WIDTH), np.int32)
    waiting = np.empty(_DEEPEST, np.int32)
    for home in range(len(spans)):
        start, size = spans[home, 0], spans[home, 1] - spans[home, 0]
        if not 0 < size <= WIDTH:
            continue
        for lane in range(size):
            window[0, lane] = excluded[0, samples[start + lane]]
            window[1, lane] = excluded[1, samples[start + lane]]
        opens, closes = load(window, 0), load(window, WIDTH)
        for rank in range(neighbours):
            store(nearest, rank * WIDTH, np.inf)
        found, leaf, height = load(nearest, 0), start // WIDTH, _start_at(home, waiting)
        while height:
            height -= 1
            node = waiting[height]
            if not bits(_reach(leaves, leaf, boxes, node)[0] < found):
                continue
            if spans[node, 1] - spans[node, 0] > WIDTH:
                waiting[height], waiting[height + 1] = 2 * node, 2 * node + 1
                height += 2
                continue
            for first in range(spans[node, 0], spans[node, 1], ROWS):
                _measure(leaves, leaf, first, distances)
                for row in range(min(ROWS, spans[node, 1] - first)):
                    sample = samples[np.uint64(first + row)]
                    too_close = (opens <= sample) & (closes > sample)
                    if bits(too_close):
                        apart = where(too_close, np.inf, load(distances, row * WIDTH))
                        store(distances, row * WIDTH, apart)
                found = keep_nearest(nearest, neighbours, distances)
        for lane in range(size):
            radii[samples[start + lane]] = nearest[neighbours - 1, lane]


@kernel
def count_in_tree(
    leaves: Array, samples: Counts, spans: Counts, boxes: Array, radii: Array, counts: Counts
) -> None:
    """Fill ``counts[sample]`` with all the samples strictly within its radius."""
    distances, own = aligned((ROWS, WIDTH), leaves.dtype), np.empty(WIDTH, leaves.dtype)
    waiting, totals = np.empty(_DEEPEST, np.int32), np.empty(WIDTH, np.int32)
    for leaf in range(len(leaves)):
        size = min(WIDTH, len(samples) - leaf * WIDTH)
        for lane in range(WIDTH):
            own[lane] = radii[samples[leaf * WIDTH + lane]] if lane < size else 0
        radius, total = load(own, 0), repeat(np.int32(0))
        waiting[0], height = 1, 1
        while height:
            height -= 1
            node = waiting[height]
            least, most = _reach(leaves, leaf, boxes, node)
            if bits(least < radius) == bits(most < radius):  # Each lane takes all or none.
                total = where(most < radius, total + (spans[node, 1] - spans[node, 0]), total)
            elif spans[node, 1] - spans[node, 0] > WIDTH:
                waiting[height], waiting[height + 1] = 2 * node, 2 * node + 1
                height += 2
            else:
                for first in range(spans[node, 0], spans[node, 1], ROWS):
                    _measure(leaves, leaf, first, distances)
                    for row in range(ROWS):
                        total = where(load(distances, row * WIDTH) < radius, total + 1, total)
        store(totals, 0, total)
        for lane in range(size):
            counts[samples[leaf * WIDTH + lane]] = totals[lane]


@kernel
def discount(points: Array, radii: Array, excluded: Counts, counts: Counts) -> None:
    """Take the samples of each Theiler window out of ``counts``."""
    n_samples, reach = len(radii), 0
    for sample in range(n_samples):
        counts[sample] -= 1
        reach = max(reach, excluded[1, sample] - sample)
    distances = np.empty_like(radii)
    for ahead in range(1, reach):
        for sample in range(n_samples - ahead):
            distances[sample] = 0 if sample + ahead < excluded[1, sample] else np.inf
        for variable in range(len(points)):
            for sample in range(n_samples - ahead):
                step = points[variable, np.uint64(sample + ahead)] - points[variable, sample]
                distances[sample] = max(distances[sample], abs(step))
        for sample in range(n_samples - ahead):
            counts[sample] -= distances[sample] < radii[sample]
        for sample in range(n_samples - ahead):
            later = np.uint64(sample + ahead)
            counts[later] -= distances[sample] < radii[later]
