"""Worlds and lives on plain arrays.

Weights are (brain, source, neuron). The sources are the neurons, the five sensors and the bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.worlds.forager import encoding as code
from lesionlab.worlds.forager.settings import ForagerSettings

# Worlds are drawn in batches of about this many bytes, which stay in the processor's cache.
_BATCH_BYTES = 600_000
_READING = np.array([0, -1, 1], np.int8)  # of nothing, a wall and an item
_NO_RECORD = np.empty((0, 0, 0), np.int64)


@dataclass(frozen=True)
class Worlds:
    """Everything random about some lives."""

    cells: Array  # (world, cell): rows of a square grid that includes the walls
    poses: Array  # (world, 2): the starting cell and heading
    noise: Array  # (world, step, draw): the smell of an empty cell, then lesion draws

    @property
    def width(self) -> int:
        return round(self.cells.shape[1] ** 0.5)

    @property
    def headings(self) -> Array:
        """The offset of the cell ahead: north, east, south and west, with rows running north."""
        return np.array([self.width, 1, -self.width, -1], np.int32)


def draw_worlds(
    settings: ForagerSettings, seed: int, count: int, *, first: int = 0, start: str = "anywhere"
) -> Worlds:
    """Worlds ``first`` onwards of a seed. A start is "anywhere", "inside" or "outside"."""
    from lesionlab.worlds.forager.kernels import scatter

    empty, places = _floor_plan(settings.world_size, settings.zone_size)
    zone = settings.zone_size**2
    starts = {"anywhere": places, "inside": places[:zone], "outside": places[zone:]}[start]
    arrays = (
        np.empty((count, len(empty)), np.uint8),
        np.empty((count, 2), np.int32),
        np.empty((count, settings.steps, 1), np.uint16),
    )
    scatter(seed, first, empty, places, zone, settings.food, settings.poison, starts, *arrays)
    return Worlds(*arrays)


def batches(
    settings: ForagerSettings, count: int, *, worlds_each: int = 1
) -> Iterator[tuple[int, int]]:
    """The first index and the size of each batch of ``count`` things that need worlds."""
    world_bytes = (settings.world_size + 2) ** 2 + 10 * settings.steps
    worlds = 64 * min(8, 1 + _BATCH_BYTES // (64 * world_bytes))
    size = max(1, worlds // worlds_each)
    for first in range(0, count, size):
        yield first, min(size, count - first)


def many_worlds(settings: ForagerSettings, seed: int, count: int) -> Iterator[Worlds]:
    """The first ``count`` worlds of a seed, in batches."""
    for first, size in batches(settings, count):
        yield draw_worlds(settings, seed, size, first=first)


@cache
def _floor_plan(world_size: int, zone_size: int) -> tuple[Array, Array]:
    """An empty grid, and the cells inside its walls, with the zone's first."""
    inside = np.zeros((world_size, world_size), np.uint8)
    inside[:zone_size, :zone_size] = code.ZONE
    empty = np.pad(inside, 1, constant_values=code.WALL).ravel()
    places = np.concatenate([np.flatnonzero(empty == kind) for kind in (code.ZONE, 0)])
    return empty, places.astype(np.uint32)


def live(weights: Array, worlds: Worlds, *, shared: bool = True) -> Array:
    """Each brain's sums over its lives of net items eaten and of steps since reaching the zone.

    Brains all live in every world, or else divide the worlds among them. With lesion draws in the
    worlds, the sources come twice: first what they send, then what their stand-ins send.
    """
    return _live(weights, worlds, shared, _NO_RECORD)[..., 0]


def live_apart(weights: Array, worlds: Worlds, repeats: int) -> Array:
    """The same sums over (brain, 2, repeat), with the worlds dealt in turn to the repeats."""
    return _live(weights, worlds, True, _NO_RECORD, repeats)


def trace(weights: Array, worlds: Worlds) -> Array:
    """One brain's (life, step, field) record of what it knew as each step began."""
    record = np.empty((*worlds.noise.shape[:2], code.AHEAD + 1), np.int64)
    _live(weights[None], worlds, True, record)
    return record


def _live(weights: Array, worlds: Worlds, shared: bool, record: Array, repeats: int = 1) -> Array:
    from lesionlab.core.vectors import WIDTH, aligned
    from lesionlab.worlds.forager import kernels

    weights = _narrowed(weights)
    brains, sources, neurons = weights.shape
    sets, blocks = sources // (neurons + len(code.SENSORS) + 1), -(-neurons // WIDTH)
    lives = len(worlds.cells) // (1 if shared else brains)
    slots = min(brains, kernels.LANES // (lives % kernels.LANES or kernels.LANES))
    table_size = sets * code.count_rows(neurons) * blocks * WIDTH
    totals = np.zeros((brains, 2, repeats), np.int64)
    kernels.live(
        weights,
        code.table_recipe(neurons, sets),
        worlds.cells,
        worlds.poses,
        worlds.noise,
        worlds.headings,
        lives,
        0 if shared else lives,
        ((0,) * code.count_groups(neurons), (0,) * blocks, (0,) * worlds.noise.shape[2]),
        aligned((slots, table_size), weights.dtype, cleared=True),
        totals,
        record,
    )
    return totals


def _narrowed(weights: Array) -> Array:
    """The weights as int16, which is faster, if that holds all their sums exactly."""
    whole = weights.dtype == np.int8 or (
        np.abs(weights).max() * weights.shape[1] < 2**15 and (np.rint(weights) == weights).all()
    )
    return np.array(weights, np.int16 if whole else np.float32, order="C")


def activations(record: Array, neurons: int) -> Array:
    """A trace as (life, step, source) values of the neurons and the sensors."""
    states = np.ascontiguousarray(record[..., code.STATE, None], "<i8").view(np.uint8)
    firing = np.unpackbits(states, axis=-1, count=neurons, bitorder="little")
    view, underfoot = record[..., code.VIEW], record[..., code.UNDERFOOT]
    seen = [_READING[np.arange(27) // size % 3][view] for size in code.VIEW_PLACES]
    sensed = np.stack([underfoot >> 1, *seen, 2 * (underfoot & 1) - 1], axis=-1, dtype=np.int8)
    return np.concatenate([firing, sensed], axis=-1, dtype=np.int8)


def recorded(weights: Array, worlds: Worlds) -> Array:
    """One brain's activations. The neurons of a step are a function of the step before."""
    return activations(trace(weights, worlds), weights.shape[1])


def mean_fitness(weights: Array, settings: ForagerSettings, seed: int, count: int) -> Array:
    """Each brain's fitness over the first ``count`` worlds of a seed."""
    net = sum(live(weights, worlds)[:, 0] for worlds in many_worlds(settings, seed, count))
    return np.asarray(net) / (count * settings.food)
