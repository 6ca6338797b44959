"""Drawing worlds and living in them. See `encoding` for the layout of cells and tables."""

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.core.draws import random_below, random_bits
from lesionlab.core.jit import inline, kernel
from lesionlab.core.vectors import WIDTH, bits, load, store, where
from lesionlab.worlds.forager.encoding import (
    AHEAD,
    GROUP_ROWS,
    GROUP_SIZE,
    ITEM,
    MAX_NEURONS,
    NEURON_ROW,
    POISONED,
    POSITION,
    SEEN,
    STATE,
    UNDERFOOT,
    UNDERFOOT_ROW,
    VIEW,
    WALL,
    ZONE,
)

Count = tuple[int, ...]  # A tuple's length is known when compiling, so loops over it unroll.
Shape = tuple[Count, Count, Count]  # Groups of neurons, vectors of neurons, and draws a step.

# Lives run side by side in lanes. Only looking cells up and adding rows go one lane at a time.
LANES = 64

# Where each field of the lanes starts, in one flat int32 array.
(
    _AT,  # A cell, and the offsets of the cells ahead and to the right.
    _AHEAD,
    _SIDE,
    _CELL,  # What lies underfoot, in front, and to the left and right as a part of a view.
    _FRONT,
    _FLANKS,
    _NET,  # Items eaten, and whether and how long ago it met the zone.
    _ARRIVED,
    _SINCE,
    _WORLD,  # Which world, and where the brain's tables start.
    _TABLES,
    _FIRED,  # The neurons' states, sixteen to a field, and a spare field of zeros.
) = range(0, 12 * LANES, LANES)
_ROWS = _FIRED + (MAX_NEURONS // WIDTH + 1) * LANES  # The rows to add, one field each.


@kernel
def scatter(
    seed: int,
    first: int,
    empty: Array,
    places: Array,
    zone: int,
    food: int,
    poison: int,
    starts: Array,
    cells: Array,
    poses: Array,
    smells: Array,
) -> None:
    """Fill in worlds ``first``, ``first + 1``, ... The zone is ``places[:zone]``."""
    for world in range(len(cells)):
        key = random_bits(seed, first + world)
        grid = cells[world]
        for place in range(len(empty)):
            grid[place] = empty[place]
        poses[world, 0] = starts[random_below(key, 0, len(starts))]
        poses[world, 1] = random_below(key, 1, 4)
        draws, placed = 2, 0
        while placed < food + poison:
            place = places[random_below(key, draws, zone if placed < food else len(places))]
            free = (grid[place] & ITEM) == 0
            grid[place] |= free * (ITEM if placed < food else ITEM | POISONED)
            placed += free
            draws += 1
        for step in range(smells.shape[1]):
            smells[world, step, 0] = random_bits(key, draws + step) >> np.uint64(63)


@inline
def _tabulate(weights: Array, recipe: Array, padded: Array, tables: Array, blocks: Count) -> None:
    width = len(blocks) * WIDTH
    for source in range(weights.shape[0]):
        for neuron in range(weights.shape[1]):
            padded[source, neuron] = weights[source, neuron]
    for index in range(len(recipe)):
        for column in range(0, width, WIDTH):
            before = load(tables, recipe[index, 1] * width + column)
            weight = load(padded, recipe[index, 2] * width + column)
            after = before + weight if recipe[index, 3] > 0 else before - weight
            store(tables, recipe[index, 0] * width + column, after)


@inline
def _look(lanes: Array, active: int, grids: Array) -> None:
    """Leave what remains underfoot, and look ahead. Unsigned indices need no check for a sign."""
    for index in range(active):
        lane = np.uint32(index)
        at, side = lanes[_AT + lane], lanes[_SIDE + lane]
        ahead = at + lanes[_AHEAD + lane]
        left, right = grids[np.uint32(ahead - side)], grids[np.uint32(ahead + side)]
        front = grids[np.uint32(ahead)]
        grids[np.uint32(at)] = lanes[_CELL + lane]
        lanes[_FRONT + lane], lanes[_FLANKS + lane] = front, left + 9 * right


@inline
def _address(lanes: Array, first: int, drawn: Array, shape: Shape) -> None:
    """Find the rows that sixteen lanes must add."""
    width, draws = len(shape[1]) * WIDTH, len(shape[2])
    own, cell = load(lanes, _TABLES + first), load(lanes, _CELL + first)
    view = (load(lanes, _FLANKS + first) + load(lanes, _FRONT + first) * 3) & SEEN
    underfoot = where(cell & ITEM, where(cell & POISONED, 2, 3), load(drawn, first))
    store(lanes, _ROWS + first, own + view * width)
    store(lanes, _ROWS + LANES + first, own + (underfoot + UNDERFOOT_ROW) * width)
    for draw in range(1, draws):
        store(
            lanes,
            _ROWS + (1 + draw) * LANES + first,
            own + load(drawn, draw * LANES + first) * width,
        )
    for group in range(len(shape[0])):
        block, shift = divmod(group * GROUP_SIZE, WIDTH)
        fired = _FIRED + block * LANES + first
        pair = load(lanes, fired) | load(lanes, fired + LANES) << WIDTH
        row = ((pair >> shift) & (GROUP_ROWS - 1)) + (NEURON_ROW + group * GROUP_ROWS)
        store(lanes, _ROWS + (1 + draws + group) * LANES + first, own + row * width)


@inline
def _fire(lanes: Array, active: int, tables: Array, shape: Shape) -> None:
    for index in range(active):
        lane = np.uint32(index)
        for block in range(len(shape[1])):
            field = load(tables, lanes[_ROWS + lane] + block * WIDTH)
            for term in range(1, 1 + len(shape[0]) + len(shape[2])):
                field = field + load(tables, lanes[_ROWS + term * LANES + lane] + block * WIDTH)
            lanes[_FIRED + block * LANES + lane] = bits(field > 0)


@inline
def _move(lanes: Array, first: int) -> None:
    motors, cell = load(lanes, _FIRED + first), load(lanes, _CELL + first)
    front, ahead = load(lanes, _FRONT + first), load(lanes, _AHEAD + first)
    side, turn = load(lanes, _SIDE + first), (motors >> 2 & 1) - (motors >> 1 & 1)
    eaten = where(turn | ((motors & 0b1001) - 0b1000), 0, cell)  # Mouth open, and no move.
    moves = where(front & WALL, 0, motors & 1)
    arrived = load(lanes, _ARRIVED + first) | where(cell & ZONE, 1, 0)
    worth = where(eaten & POISONED, -1, where(eaten & ITEM, 1, 0))
    store(lanes, _NET + first, load(lanes, _NET + first) + worth)
    store(lanes, _ARRIVED + first, arrived)
    store(lanes, _SINCE + first, load(lanes, _SINCE + first) + arrived)
    store(lanes, _CELL + first, where(moves, front, cell - eaten))
    store(lanes, _AT + first, load(lanes, _AT + first) + where(moves, ahead, 0))
    store(lanes, _AHEAD + first, where(turn, turn * side, ahead))
    store(lanes, _SIDE + first, where(turn, turn * ahead * -1, side))


@inline
def _record(lanes: Array, active: int, blocks: int, area: int, trace: Array) -> None:
    for lane in range(active):
        trace[lane, STATE] = 0
        for block in range(blocks):
            trace[lane, STATE] |= np.int64(lanes[_FIRED + block * LANES + lane]) << (block * WIDTH)
        own, width = lanes[_TABLES + lane], blocks * WIDTH
        trace[lane, VIEW] = (lanes[_ROWS + lane] - own) // width
        trace[lane, UNDERFOOT] = (lanes[_ROWS + LANES + lane] - own) // width - UNDERFOOT_ROW
        trace[lane, POSITION] = lanes[_AT + lane] - lane * area
        trace[lane, AHEAD] = lanes[_AHEAD + lane]


@inline
def _enter(
    lanes: Array, lane: int, grid: Array, cells: Array, pose: Array, headings: Array
) -> None:
    for place in range(len(cells)):
        grid[place] = cells[place]
    lanes[_AT + lane], lanes[_CELL + lane] = lane * len(cells) + pose[0], cells[pose[0]]
    lanes[_AHEAD + lane], lanes[_SIDE + lane] = headings[pose[1]], headings[(pose[1] + 1) & 3]
    lanes[_NET + lane] = lanes[_ARRIVED + lane] = lanes[_SINCE + lane] = 0
    for field in range(_FIRED, _ROWS, LANES):
        lanes[field + lane] = 0


@kernel
def live(
    weights: Array,
    recipe: Array,
    cells: Array,
    poses: Array,
    noise: Array,
    headings: Array,
    lives: int,
    stride: int,
    shape: Shape,
    tables: Array,
    totals: Array,
    trace: Array,
) -> None:
    """Run each brain for ``lives`` lives, in the worlds from ``stride`` times its index onwards.

    ``noise`` (world, step, draw) holds the coin for smell, then rows to add for lesioned sources.
    ``tables`` is zeroed scratch space for each brain in the lanes. ``totals`` gains each brain's
    net items and steps since reaching the zone, with the lives dealt in turn along its last axis.
    One brain's ``trace`` is filled unless it is empty.
    """
    area, steps, draws = cells.shape[1], noise.shape[1], len(shape[2])
    grids = np.empty(LANES * area, np.uint8)
    lanes = np.empty(_ROWS + (1 + draws + len(shape[0])) * LANES, np.int32)
    for lane in range(LANES):
        lanes[_WORLD + lane] = -1
    drawn = np.empty((steps, draws, LANES), np.int32)
    padded = np.zeros((weights.shape[1], len(shape[1]) * WIDTH), weights.dtype)
    for first_life in range(0, lives, LANES):
        span = min(LANES, lives - first_life)
        for first_brain in range(0, len(weights), LANES // span):
            active = min(LANES // span, len(weights) - first_brain) * span
            for lane in range(active):
                slot, life = divmod(np.uint32(lane), np.uint32(span))
                if life == 0:
                    _tabulate(weights[first_brain + slot], recipe, padded, tables[slot], shape[1])
                world = (first_brain + slot) * stride + first_life + life
                _enter(lanes, lane, grids[lane * area :], cells[world], poses[world], headings)
                lanes[_TABLES + lane] = slot * tables.shape[1]
                if lanes[_WORLD + lane] != world:  # Shared worlds seldom change lanes.
                    lanes[_WORLD + lane] = world
                    for step in range(steps):
                        for draw in range(draws):
                            drawn[step, draw, lane] = noise[world, step, draw]
            for step in range(steps):
                _look(lanes, active, grids)
                for first in range(0, active, WIDTH):
                    _address(lanes, first, drawn[step], shape)
                if len(trace):
                    _record(lanes, active, len(shape[1]), area, trace[first_life:, step])
                _fire(lanes, active, tables, shape)
                for first in range(0, active, WIDTH):
                    _move(lanes, first)
            for lane in range(active):
                slot, life = divmod(np.uint32(lane), np.uint32(span))
                batch = np.uint32(first_life + life) % np.uint32(totals.shape[2])
                totals[first_brain + slot, 0, batch] += lanes[_NET + lane]
                totals[first_brain + slot, 1, batch] += lanes[_SINCE + lane]
