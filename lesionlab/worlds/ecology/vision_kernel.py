"""What an agent sees: one row of 22 pixels, pooled into its colour neurons."""

import math

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.records import (
    N_CORNERS,
    N_NOSE_EDGES,
    N_PIXELS,
    OUTLINES,
    VACANT,
    Record,
    Records,
)

_ROUNDING_MARGIN = 0.01
_MAX_NEARNESS = np.float32(1 / 0.01)
# Each ray's offset from straight ahead, in pixels. Two spare rays fill the processor's vectors.
_RAYS = np.arange(N_PIXELS + 2, dtype=np.float32) - np.float32((N_PIXELS - 1) / 2)
_HALF_WIDTH_PER_DEGREE = math.tan(math.radians(5)) / 10


@inline
def survey(things: Records, bounds: NDArray[np.float32]) -> None:
    """Copy each thing's x, y, radius and range to rows that `look` can scan with vectors."""
    for index in range(len(things)):
        thing = things[index]
        radius = thing.radius + _ROUNDING_MARGIN if thing.kind != VACANT else -np.inf
        bounds[0, index], bounds[1, index] = thing.x, thing.y
        bounds[2, index], bounds[3, index] = radius, thing.sight + radius


@kernel
def look(
    things: Records, bounds: NDArray[np.float32], viewer: int, retina: NDArray[np.int64]
) -> None:
    """Fill the retina, left to right, with the colour of the nearest surface at each pixel."""
    eye = things[viewer]
    forward_x, forward_y = eye.forward_x, eye.forward_y
    eye_x, eye_y = eye.x + forward_x * eye.length / 2, eye.y + forward_y * eye.length / 2
    half_width = _HALF_WIDTH_PER_DEGREE * (20 + 120 * eye.focus)
    in_view = np.empty(len(things), np.int32)
    n_in_view = _find_in_view(
        bounds, viewer, (eye_x, eye_y, forward_x, forward_y), half_width, in_view
    )

    nearness, colours = np.zeros(len(_RAYS), np.float32), np.zeros(len(_RAYS), np.int32)
    zoom = N_PIXELS / 2 / half_width
    for index in range(n_in_view):
        thing = things[in_view[index]]
        depth = (thing.x - eye_x) * forward_x + (thing.y - eye_y) * forward_y
        side = (thing.x - eye_x) * forward_y - (thing.y - eye_y) * forward_x
        along = thing.forward_x * forward_x + thing.forward_y * forward_y
        across = thing.forward_x * forward_y - thing.forward_y * forward_x
        start = (np.float32(0), np.float32(0))
        n_corners = N_CORNERS[thing.kind]
        for count in range(n_corners + 1):
            corner = count if count < n_corners else 0
            right = OUTLINES[thing.kind, corner, 0] * thing.width
            ahead = OUTLINES[thing.kind, corner, 1] * thing.length
            end = (
                np.float32(depth + ahead * along - right * across),
                np.float32((side + ahead * across + right * along) * zoom),
            )
            if count:
                colour = thing.nose if count <= N_NOSE_EDGES else thing.colour
                _draw(start, end, colour, thing.sight, nearness, colours)
            start = end
    for pixel in range(N_PIXELS):
        retina[pixel] = colours[pixel]


@inline
def _find_in_view(
    bounds: NDArray[np.float32],
    viewer: int,
    eye: tuple[float, float, float, float],
    half_width: float,
    in_view: NDArray[np.int32],
) -> int:
    """List the things whose bounding circles reach into the field of view, and count them."""
    eye_x, eye_y = np.float32(eye[0]), np.float32(eye[1])
    forward_x, forward_y = np.float32(eye[2]), np.float32(eye[3])
    spread, slack = np.float32(half_width), np.float32(math.sqrt(1 + half_width**2))
    for index in range(len(in_view)):
        x, y = bounds[0, index] - eye_x, bounds[1, index] - eye_y
        depth, side = x * forward_x + y * forward_y, x * forward_y - y * forward_x
        within = abs(side) - spread * depth < bounds[2, index] * slack
        in_view[index] = within & (depth < bounds[3, index])
    in_view[viewer] = 0
    count = np.uint64(0)
    for index in range(len(in_view)):
        # Counting rather than branching spares the processor a guess for each thing.
        seen, in_view[count] = in_view[index], index
        count += np.uint64(seen)
    return np.int64(count)  # type: ignore[return-value]


@inline
def _draw(
    start: tuple[np.float32, np.float32],
    end: tuple[np.float32, np.float32],
    colour: int,
    sight: float,
    nearness: NDArray[np.float32],
    colours: NDArray[np.int32],
) -> None:
    """Cast every ray at the edge between two (depth, side) corners. Nearness is 1 / depth."""
    scale = np.float32(1) / (start[1] * end[0] - end[1] * start[0])
    faintest = np.float32(1 / sight)
    for pixel in range(len(_RAYS)):
        start_off, end_off = start[1] - _RAYS[pixel] * start[0], end[1] - _RAYS[pixel] * end[0]
        here = (start_off - end_off) * scale
        hit = (start_off * end_off <= 0) & (here >= faintest) & (here < _MAX_NEARNESS)
        hit &= here > nearness[pixel]
        nearness[pixel] = here if hit else nearness[pixel]
        colours[pixel] = np.int32(colour) if hit else colours[pixel]


@kernel
def sense(
    body: Record,
    retina: NDArray[np.int64],
    noise: float,
    energy: float,
    inputs: NDArray[np.float64],
) -> None:
    """Write the input neurons. Each colour neuron is the mean of its equal share of the retina."""
    inputs[0], inputs[1] = noise, energy
    neuron = 2
    for shift, n_neurons in ((16, body.n_red), (8, body.n_green), (0, body.n_blue)):
        # With each pixel n_neurons wide and each neuron 22 wide, the sums are exact.
        total, room = 0, N_PIXELS
        for pixel in range(N_PIXELS):
            level, left = retina[pixel] >> shift & 255, n_neurons
            while left >= room:
                inputs[neuron] = (total + level * room) / (255 * N_PIXELS)
                neuron, left, total, room = neuron + 1, left - room, 0, N_PIXELS
            total, room = total + level * left, room - left
