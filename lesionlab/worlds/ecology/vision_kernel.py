"""What an agent sees: one row of 22 pixels, pooled into its colour neurons."""

import math

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.chart_kernel import SPARE, Chart, entries_between
from lesionlab.worlds.ecology.records import (
    AGENT,
    N_CORNERS,
    N_NOSE_EDGES,
    N_PIXELS,
    OUTLINES,
    SIGHT,
    WALL,
    Record,
    Records,
)

_MAX_NEARNESS = np.float32(1 / 0.01)
# Each ray's offset from straight ahead, in pixels. Two spare rays fill the processor's vectors.
_RAYS = np.arange(N_PIXELS + 2, dtype=np.float32) - np.float32((N_PIXELS - 1) / 2)
_HALF, _LAST_RAY = np.float32(0.5), _RAYS[N_PIXELS - 1]
_HALF_WIDTH_PER_DEGREE = math.tan(math.radians(5)) / 10


@kernel
def look(things: Records, chart: Chart, viewer: int, retina: NDArray[np.int64]) -> None:
    """Fill the retina, left to right, with the colour of the nearest surface at each pixel."""
    eye = things[viewer]
    forward_x, forward_y = eye.forward_x, eye.forward_y
    eye_x, eye_y = eye.x + forward_x * eye.length / 2, eye.y + forward_y * eye.length / 2
    half_width = _HALF_WIDTH_PER_DEGREE * (20 + 120 * eye.focus)
    in_view = np.empty(len(chart.thing), np.int32)
    n_in_view = _find_in_view(
        chart, viewer, (eye_x, eye_y, forward_x, forward_y), half_width, in_view
    )

    nearness, edges = np.zeros(len(_RAYS), np.float32), np.zeros(len(_RAYS), np.int32)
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
                _draw(start, end, 8 * in_view[index] + count, thing.sight, nearness, edges)
            start = end
    for pixel in range(N_PIXELS):
        thing, edge = things[edges[pixel] >> 3], edges[pixel] & 7
        retina[pixel] = (edge > 0) * (thing.nose if edge <= N_NOSE_EDGES else thing.colour)


@inline
def _find_in_view(
    chart: Chart,
    viewer: int,
    eye: tuple[float, float, float, float],
    half_width: float,
    in_view: NDArray[np.int32],
) -> int:
    """List the things whose circles some ray meets, and count them."""
    eye_x, eye_y = np.float32(eye[0]), np.float32(eye[1])
    forward_x, forward_y = np.float32(eye[2]), np.float32(eye[3])
    spread, slack = np.float32(half_width), np.float32(math.sqrt(1 + half_width**2))
    pitch = np.float32(2 * half_width / N_PIXELS)
    circles, flare = chart.circles, half_width * abs(eye[3])
    count = np.uint64(0)
    for kind in range(AGENT, WALL + 1):
        sight = np.float32(SIGHT[kind])
        left, right = SIGHT[kind] * min(eye[2] - flare, 0.0), SIGHT[kind] * max(eye[2] + flare, 0.0)
        start, stop = entries_between(chart, kind, eye[0] + left, eye[0] + right)
        whole_vectors = (stop - start + SPARE) & ~SPARE
        for entry in range(start, start + whole_vectors):
            x, y, radius = circles[0, entry] - eye_x, circles[1, entry] - eye_y, circles[2, entry]
            depth, side = x * forward_x + y * forward_y, x * forward_y - y * forward_x
            within = (abs(side) - spread * depth < radius * slack) & (depth < sight + radius)
            # Most far things lie between two rays.
            ray = min(max(np.floor(side / (depth * pitch)) + _HALF, -_LAST_RAY), _LAST_RAY)
            in_view[entry] = within > (abs(side - ray * pitch * depth) > radius * slack)
        for entry in range(start, stop):
            # Counting rather than branching spares the processor a guess for each thing.
            seen, in_view[count] = in_view[entry], chart.thing[entry]
            count += np.uint64(seen & (chart.thing[entry] != viewer))
    return np.int64(count)  # type: ignore[return-value]


@inline
def _draw(
    start: tuple[np.float32, np.float32],
    end: tuple[np.float32, np.float32],
    edge: int,
    sight: float,
    nearness: NDArray[np.float32],
    edges: NDArray[np.int32],
) -> None:
    """Cast every ray at the edge between two (depth, side) corners. Nearness is 1 / depth."""
    scale = np.float32(1) / (start[1] * end[0] - end[1] * start[0])
    faintest = np.float32(1 / sight)
    for pixel in range(len(_RAYS)):
        start_off, end_off = start[1] - _RAYS[pixel] * start[0], end[1] - _RAYS[pixel] * end[0]
        here = (start_off - end_off) * scale
        hit = (start_off * end_off <= 0) & (here >= faintest) & (here < _MAX_NEARNESS)
        # At equal depths the lower number wins, so that the chart's order does not matter.
        first = (here == nearness[pixel]) & (np.int32(edge) < edges[pixel])
        hit &= (here > nearness[pixel]) | first
        nearness[pixel] = here if hit else nearness[pixel]
        edges[pixel] = np.int32(edge) if hit else edges[pixel]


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
