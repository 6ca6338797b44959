"""An index of things by place, so that an agent need not look at all of a large world."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Singles
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.records import KINDS, VACANT, Records

# Entries after the last, so that a scan can round its length up to whole vectors.
SPARE = np.uint64(7)
_N_KINDS = len(KINDS)
_STRIP_WIDTH = 4.0
ROUNDING_MARGIN = 0.01


class Chart(NamedTuple):
    """Things by kind, and then by strip of x. Each strip's entries begin at ``starts[kind]``.

    An entry is the index of a ``thing``, and a column of ``circles``: the x, y and radius of a
    circle around the thing. ``largest`` is each kind's largest radius.
    """

    thing: NDArray[np.int32]
    circles: Singles
    starts: NDArray[np.uint32]
    largest: Floats


@kernel
def survey(things: Records) -> Chart:
    """Chart the things. It holds for as long as none of them moves or grows."""
    rightmost = 0.0
    for thing in things:
        rightmost = max(rightmost, thing.x)
    n_strips = int(rightmost / _STRIP_WIDTH) + 1
    room = len(things) + np.int64(SPARE)
    index, circles = np.empty(room, np.int32), np.zeros((3, room), np.float32)
    starts, largest = np.zeros((_N_KINDS, n_strips + 1), np.uint32), np.zeros(_N_KINDS)
    for thing in things:
        starts[thing.kind, _strip(thing.x, n_strips)] += thing.kind != VACANT
    total = 0
    for kind in range(_N_KINDS):
        for strip in range(n_strips + 1):
            total += starts[kind, strip]
            starts[kind, strip] = total
    # Each strip fills from its end, which leaves its start behind.
    for at in range(len(things)):
        thing = things[at]
        if thing.kind != VACANT:
            strip, radius = _strip(thing.x, n_strips), thing.radius + ROUNDING_MARGIN
            starts[thing.kind, strip] -= 1
            entry = starts[thing.kind, strip]
            index[entry] = at
            circles[0, entry], circles[1, entry], circles[2, entry] = thing.x, thing.y, radius
            largest[thing.kind] = max(largest[thing.kind], radius)
    return Chart(index, circles, starts, largest)


@inline
def entries_between(
    chart: Chart, kind: int, left: float, right: float
) -> tuple[np.uint64, np.uint64]:
    """A range of entries that holds every thing of a kind with any part between two values of x."""
    n_strips, radius = chart.starts.shape[1] - 1, chart.largest[kind]
    first, last = _strip(left - radius, n_strips), _strip(right + radius, n_strips)
    # Unsigned offsets spare each read the test for a negative index, so that loops vectorise.
    return np.uint64(chart.starts[kind, first]), np.uint64(chart.starts[kind, last + 1])


@inline
def _strip(x: float, n_strips: int) -> int:
    return min(max(int(x / _STRIP_WIDTH), 0), n_strips - 1)
