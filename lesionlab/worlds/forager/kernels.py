"""Drawing worlds and living in them. See `encoding` for the layout of cells and tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.draws import random_below, random_bits
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.forager.encoding import (
    AHEAD,
    GROUP_ROWS,
    GROUP_SIZE,
    ITEM,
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
from lesionlab.worlds.forager.vectors import WIDTH, add, load, positive_bits, store, subtract

Array = NDArray[Any]
Count = tuple[int, ...]  # A tuple's length is known when compiling, so loops over it unroll.

# Lives run side by side, which hides the latency of each step and lets their moves vectorise.
LANES = 32
_AT, _AHEAD, _SIDE, _CELL, _FRONT, _VIEW, _MOTORS, _NET, _ARRIVED, _SINCE, _TABLE, _NOISE = range(
    0, 12 * LANES, LANES
)

_CELLS = np.arange(2 * ZONE)
# By cell + coin: the coin is the smell of an empty cell.
_UNDERFOOT_ROWS = (
    UNDERFOOT_ROW + np.where(_CELLS & ITEM, 3 - (_CELLS & POISONED > 0), _CELLS & 1)
).astype(np.uint8)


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
def _tabulate(
    weights: Array, recipe: Array, blocks: int, padded: Array, tables: Array, first: int
) -> None:
    for source in range(weights.shape[0]):
        for neuron in range(weights.shape[1]):
            padded[source, neuron] = weights[source, neuron]
    for index in range(len(recipe)):
        row, earlier = first + recipe[index, 0], first + recipe[index, 1]
        for block in range(blocks):
            before = load(tables, earlier * blocks + block)
            weight = load(padded, recipe[index, 2] * blocks + block)
            after = add(before, weight) if recipe[index, 3] > 0 else subtract(before, weight)
            store(tables, row * blocks + block, after)


@inline
def _sense(lanes: Array, active: int, grids: Array) -> None:
    """Finish the last step's meal, and look. Unsigned indices spare the check for negative ones."""
    for lane in range(active):
        at, side = np.uint32(lanes[_AT + lane]), lanes[_SIDE + lane]
        front = np.uint32(at + lanes[_AHEAD + lane])
        cell, facing = grids[at] & lanes[_CELL + lane], grids[front]
        left, right = grids[np.uint32(front - side)], grids[np.uint32(front + side)]
        grids[at] = lanes[_CELL + lane] = cell
        lanes[_FRONT + lane] = facing
        lanes[_VIEW + lane] = (np.int64(left) + 3 * facing + 9 * right) & SEEN


@inline
def _underfoot(lanes: Array, lane: int, noise: Array, offset: int) -> int:
    coin = noise[np.uint32(lanes[_NOISE + lane] + offset)]
    return _UNDERFOOT_ROWS[np.uint32(lanes[_CELL + lane] + coin)]


@inline
def _record(
    lanes: Array, active: int, states: Array, noise: Array, offset: int, area: int, trace: Array
) -> None:
    for lane in range(active):
        trace[lane, STATE] = states[lane]
        trace[lane, VIEW] = lanes[_VIEW + lane]
        trace[lane, UNDERFOOT] = _underfoot(lanes, lane, noise, offset) - UNDERFOOT_ROW
        trace[lane, POSITION] = lanes[_AT + lane] - lane * area
        trace[lane, AHEAD] = lanes[_AHEAD + lane]


@inline
def _think(
    lanes: Array,
    active: int,
    states: Array,
    tables: Array,
    noise: Array,
    offset: int,
    groups: Count,
    blocks: Count,
    draws: Count,
) -> None:
    size = len(blocks)
    for lane in range(active):
        underfoot, drawn = (
            _underfoot(lanes, lane, noise, offset),
            np.uint32(lanes[_NOISE + lane] + offset),
        )
        fired = 0
        for block in range(size):
            own = lanes[_TABLE + lane] * size + block
            field = load(tables, own + lanes[_VIEW + lane] * size)
            field = add(field, load(tables, own + underfoot * size))
            for draw in range(1, len(draws)):
                field = add(field, load(tables, own + noise[drawn + draw] * size))
            for group in range(len(groups)):
                row = np.int64(states[lane] >> np.uint64(group * GROUP_SIZE)) & (GROUP_ROWS - 1)
                field = add(
                    field, load(tables, own + (NEURON_ROW + group * GROUP_ROWS + row) * size)
                )
            fired |= positive_bits(field) << (block * WIDTH)
        states[lane] = lanes[_MOTORS + lane] = fired


@inline
def _move(lanes: Array, active: int) -> None:
    for lane in range(active):
        motors, cell = lanes[_MOTORS + lane], lanes[_CELL + lane]
        ahead, side = lanes[_AHEAD + lane], lanes[_SIDE + lane]
        turn = np.int32(((motors >> 2) & 1) - ((motors >> 1) & 1))
        eats = (turn == 0) & ((motors & 0b1001) == 0b1000) & ((cell & ITEM) != 0)
        lanes[_NET + lane] += (-1 if cell & POISONED else 1) if eats else 0
        lanes[_CELL + lane] = ZONE if eats else 255
        arrived = lanes[_ARRIVED + lane] | ((cell & ZONE) // ZONE)
        lanes[_ARRIVED + lane] = arrived
        lanes[_SINCE + lane] += arrived
        lanes[_AT + lane] += ahead if motors & ~lanes[_FRONT + lane] & WALL else 0
        lanes[_AHEAD + lane] = turn * side if turn else ahead
        lanes[_SIDE + lane] = -turn * ahead if turn else side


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
    groups: Count,
    blocks: Count,
    draws: Count,
    tables: Array,
    totals: Array,
    trace: Array,
) -> None:
    """Run each brain for ``lives`` lives, in the worlds from ``stride`` times its index onwards.

    ``noise`` (world, step, draw) holds the coin for smell, then rows to add for lesioned sources.
    ``tables`` is zeroed scratch space for each lane. ``totals`` gains each brain's net items and
    its steps since reaching the zone. ``trace`` (life, step, field) is filled unless it is empty.
    """
    area, steps, rows = cells.shape[1], noise.shape[1], tables.shape[1]
    flat_noise = noise.reshape(noise.size)
    grids = np.empty(LANES * area, np.uint8)
    lanes = np.empty(_NOISE + LANES, np.int32)
    states = np.empty(LANES, np.uint64)
    padded = np.zeros((weights.shape[1], len(blocks) * WIDTH), np.float32)
    brain, life, slot = 0, 0, 0
    for first in range(0, len(weights) * lives, LANES):
        active = min(LANES, len(weights) * lives - first)
        for lane in range(active):
            if life == 0:
                slot = brain % len(tables)
                _tabulate(weights[brain], recipe, len(blocks), padded, tables, slot * rows)
            world = brain * stride + life
            grid, fresh = grids[lane * area :], cells[world]
            for place in range(area):
                grid[place] = fresh[place]
            lanes[_AT + lane] = lane * area + poses[world, 0]
            lanes[_AHEAD + lane] = headings[poses[world, 1]]
            lanes[_SIDE + lane] = headings[(poses[world, 1] + 1) & 3]
            lanes[_TABLE + lane] = slot * rows
            lanes[_NOISE + lane] = world * steps * len(draws)
            lanes[_NET + lane] = lanes[_ARRIVED + lane] = lanes[_SINCE + lane] = states[lane] = 0
            lanes[_CELL + lane] = 255
            life += 1
            if life == lives:
                brain, life = brain + 1, 0
        for step in range(steps):
            _sense(lanes, active, grids)
            if len(trace):
                _record(
                    lanes, active, states, flat_noise, step * len(draws), area, trace[first:, step]
                )
            _think(
                lanes, active, states, tables, flat_noise, step * len(draws), groups, blocks, draws
            )
            _move(lanes, active)
        for lane in range(active):
            totals[(first + lane) // lives, 0] += lanes[_NET + lane]
            totals[(first + lane) // lives, 1] += lanes[_SINCE + lane]
