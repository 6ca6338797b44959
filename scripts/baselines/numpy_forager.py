"""The forager's rules in plain NumPy, batched over agents and worlds.

It is the baseline of the benchmarks and the oracle of the tests, and shares no code with lesionlab.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EMPTY, WALL, FOOD, POISON = range(4)
LOOKS = np.array([0, -1, 1, 1], np.float32)
WORTH = np.array([0, 0, 1, -1], np.int8)


@dataclass(frozen=True)
class World:
    grids: Array  # (world, row, column), with the walls
    starts: Array  # (world,): flat cell indices
    headings: Array  # (world,): 0 is up the rows, and turning right adds 1
    smells: Array  # (world, step): -1 or 1, for empty cells


def random_worlds(rng: np.random.Generator, count: int) -> World:
    """Worlds of the paper's size."""
    inside = np.zeros((count, 900), np.int8)
    zone = (np.arange(10)[:, None] * 30 + np.arange(10)).ravel()
    food = zone[rng.random((count, 100)).argpartition(30)[:, :30]]
    np.put_along_axis(inside, food, FOOD, axis=1)
    poison = (rng.random((count, 900)) + inside).argpartition(250)[:, :250]
    np.put_along_axis(inside, poison, POISON, axis=1)
    grids = np.pad(inside.reshape(count, 30, 30), ((0, 0), (1, 1), (1, 1)), constant_values=WALL)
    rows, columns = rng.integers(1, 31, (2, count))
    smells = rng.choice([-1, 1], (count, 150))
    return World(grids, rows * 32 + columns, rng.integers(0, 4, count), smells)


def simulate(
    weights: Array,
    world: World,
    *,
    intact: Array | None = None,
    stand_ins: Array | None = None,
    history: list[tuple[Array, Array]] | None = None,
) -> Array:
    """Net items eaten, over (agent, world), for weights over (agent, source, neuron).

    ``intact`` is (agent, source) for lesions of whole sources, or shaped like the weights.
    ``stand_ins`` (world, step, source) is what lesioned sources send instead.
    ``history`` gains each step's inputs and cells.
    """
    agents, _, neurons = weights.shape
    count, width, _ = world.grids.shape
    weights = weights.astype(np.float32)
    grids = np.tile(world.grids.ravel(), agents)
    origin = np.arange(agents * count).reshape(agents, count) * width**2
    at, heading = origin + world.starts, np.tile(world.headings, (agents, 1))
    offsets = np.array([width, 1, -width, -1])
    inputs = np.zeros((agents, count, neurons + 6), np.float32)
    inputs[..., -1] = 1
    net = np.zeros((agents, count), int)
    for step in range(world.smells.shape[1]):
        front, side = at + offsets[heading], offsets[(heading + 1) & 3]
        cell, facing = grids[at], grids[front]
        for sensor, seen in enumerate((cell, grids[front - side], facing, grids[front + side])):
            inputs[..., neurons + sensor] = LOOKS[seen]
        worth = WORTH[cell]
        inputs[..., -2] = np.where(worth, worth, world.smells[:, step])
        if history is not None:
            history.append((inputs.copy(), at - origin))
        if intact is None or stand_ins is None:
            field = inputs @ weights
        else:
            kept = weights * intact.reshape(agents, neurons + 6, -1)
            field = inputs @ kept + stand_ins[:, step] @ (weights - kept)
        fired = field > 0
        inputs[..., :neurons] = fired
        forward, left, right, mouth = (fired[..., motor] for motor in range(4))
        eats = mouth & ~forward & (left == right)
        net += eats * worth
        grids[at[eats]] = EMPTY
        at = np.where(forward & (facing != WALL), front, at)
        heading = (heading + right - left) & 3
    return net


def lesion_sweep(weights: Array, masks: Array, rng: np.random.Generator, count: int) -> Array:
    """One agent's fitness under stochastic lesions of neurons, for each mask."""
    neurons, history = weights.shape[1], []
    simulate(weights[None], random_worlds(rng, 2000), history=history)
    rates = np.mean([inputs[0].mean(axis=0) for inputs, _ in history[1:]], axis=0)
    world = random_worlds(rng, count)
    stand_ins = (rng.random((count, 150, len(rates))) < rates).astype(np.float32)
    stand_ins[:, 0] = 0
    intact = np.ones((len(masks), len(weights)), np.float32)
    intact[:, :neurons] = masks
    # Batches of about 8,000 lives stay in the processor's cache, and are the fastest.
    nets = [
        simulate(np.tile(weights, (len(part), 1, 1)), world, intact=part, stand_ins=stand_ins)
        for part in np.array_split(intact, min(len(masks), 1 + len(masks) * count // 8000))
    ]
    return np.concatenate(nets).mean(axis=1) / 30
