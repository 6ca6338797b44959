"""What an agent sees: one row of 22 pixels, pooled into its colour neurons."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Singles
from lesionlab.core.jit import inline, kernel
from lesionlab.core.vectors import HALF_WIDTH, load_half, single, store, where
from lesionlab.worlds.ecology.chart_kernel import ROUNDING_MARGIN, SPARE, Chart, entries_between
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
# Each ray's offset from straight ahead, in pixels. Two spare rays fill the last vector.
_RAYS = np.arange(N_PIXELS + 2, dtype=np.float32) - np.float32((N_PIXELS - 1) / 2)
_HALF, _LAST_RAY = np.float32(0.5), _RAYS[N_PIXELS - 1]
_HALF_WIDTH_PER_DEGREE = math.tan(math.radians(5)) / 10
# Each kind's corners as one vector, in which the first follows the last again.
_CLOSED = np.arange(HALF_WIDTH) % np.maximum(N_CORNERS, 1)[:, None]
_RIGHT, _AHEAD = (np.take_along_axis(OUTLINES[..., axis], _CLOSED, 1) for axis in range(2))


class Retina(NamedTuple):
    """The ``colours`` of the pixels, from left to right, and the room that `look` needs."""

    colours: NDArray[np.int32]
    edges: NDArray[np.int32]  # The nearest edge on each ray, and its nearness, which is 1 / depth.
    nearness: Singles
    in_view: NDArray[np.int32]
    corners: Singles  # Of one thing: a vector of depths, and then one of sides.


@kernel
def make_retina(n_things: int) -> Retina:
    return Retina(
        np.empty(N_PIXELS, np.int32),
        np.empty(len(_RAYS), np.int32),
        np.empty(len(_RAYS), np.float32),
        np.empty(n_things + HALF_WIDTH, np.int32),
        np.empty(2 * HALF_WIDTH, np.float32),
    )


@kernel
def look(things: Records, chart: Chart, viewer: int, retina: Retina) -> None:
    """Give each pixel the colour of the nearest surface."""
    colours, edges, nearness, in_view, corners = retina
    eye = things[viewer]
    forward_x, forward_y = eye.forward_x, eye.forward_y
    eye_x, eye_y = eye.x + forward_x * eye.length / 2, eye.y + forward_y * eye.length / 2
    half_width = _HALF_WIDTH_PER_DEGREE * (20 + 120 * eye.focus)
    zoom = N_PIXELS / 2 / half_width
    n_in_view = _find_in_view(chart, (eye_x, eye_y, forward_x, forward_y), half_width, in_view)
    for pixel in range(len(_RAYS)):
        nearness[pixel] = edges[pixel] = 0
    for index in range(n_in_view):
        if in_view[index] == viewer:
            continue
        thing = things[in_view[index]]
        depth = (thing.x - eye_x) * forward_x + (thing.y - eye_y) * forward_y
        side = (thing.x - eye_x) * forward_y - (thing.y - eye_y) * forward_x
        along = thing.forward_x * forward_x + thing.forward_y * forward_y
        across = thing.forward_x * forward_y - thing.forward_y * forward_x
        right = load_half(_RIGHT, thing.kind * HALF_WIDTH) * thing.width
        ahead = load_half(_AHEAD, thing.kind * HALF_WIDTH) * thing.length
        store(corners, 0, single(ahead * along + depth - right * across))
        store(corners, HALF_WIDTH, single((ahead * across + side + right * along) * zoom))
        first, last = _pixels_spanned(depth, side, thing.radius + ROUNDING_MARGIN, zoom)
        while first <= last:
            _draw(thing, 8 * in_view[index], first, retina)
            first += HALF_WIDTH
    for pixel in range(N_PIXELS):
        thing, edge = things[edges[pixel] >> 3], edges[pixel] & 7
        colours[pixel] = (edge > 0) * (thing.nose if edge <= N_NOSE_EDGES else thing.colour)


@inline
def _find_in_view(
    chart: Chart,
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
            count += np.uint64(seen)
    return np.int64(count)  # type: ignore[return-value]


@inline
def _pixels_spanned(depth: float, side: float, radius: float, zoom: float) -> tuple[int, int]:
    """Pixels outside which no ray meets a circle. The first begins a vector."""
    if depth <= 2 * radius:
        return 0, N_PIXELS - 1
    middle = side / depth
    reach = radius * (1 + abs(middle)) / (depth - radius)
    first, last = (middle - reach) * zoom + N_PIXELS / 2, (middle + reach) * zoom + N_PIXELS / 2
    return int(max(first + 0.5, 0.0)) & -HALF_WIDTH, int(min(last - 0.5, N_PIXELS - 1.0))


@inline
def _draw(thing: Record, number: int, first: int, retina: Retina) -> None:
    """Cast eight rays at the edges of a thing, which count on from ``number``."""
    _, edges, nearness, _, corners = retina
    rays, faintest = load_half(_RAYS, first), np.float32(1 / thing.sight)
    nearest, winners = rays - rays, where(rays > 0, 0, 0)
    start_depth, start_side = corners[0], corners[HALF_WIDTH]
    start_off = rays * start_depth - start_side
    for count in range(1, N_CORNERS[thing.kind] + 1):
        depth, side = corners[np.uint8(count)], corners[np.uint8(count) + HALF_WIDTH]
        off, edge = rays * depth - side, number + count
        here = (off - start_off) * (np.float32(1) / (start_side * depth - side * start_depth))
        hit = (start_off * off <= 0) & (here >= faintest) & (here < _MAX_NEARNESS)
        here = where(hit, here, 0)
        nearer = here > nearest
        nearest, winners = where(nearer, here, nearest), where(nearer, edge, winners)
        start_depth, start_side, start_off = depth, side, off
    # At equal depths the lower number wins, so that the chart's order does not matter.
    before, others = load_half(nearness, first), load_half(edges, first)
    nearer = (nearest > before) | ((nearest == before) & (winners < others))
    store(nearness, first, where(nearer, nearest, before))
    store(edges, first, where(nearer, winners, others))


@kernel
def sense(
    body: Record,
    colours: NDArray[np.int32],
    noise: float,
    energy: float,
    inputs: Floats,
) -> None:
    """Write the input neurons. Each colour neuron is the mean of its equal share of the retina."""
    inputs[0], inputs[1] = noise, energy
    neuron = 2
    for shift, n_neurons in ((16, body.n_red), (8, body.n_green), (0, body.n_blue)):
        # With each pixel n_neurons wide and each neuron 22 wide, the sums are exact.
        total, room = 0, N_PIXELS
        for pixel in range(N_PIXELS):
            level, left = colours[pixel] >> shift & 255, n_neurons
            while left >= room:
                inputs[neuron] = (total + level * room) / (255 * N_PIXELS)
                neuron, left, total, room = neuron + 1, left - room, 0, N_PIXELS
            total, room = total + level * left, room - left
