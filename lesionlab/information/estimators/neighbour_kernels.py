"""Steps that both searches for neighbours share. See `ksg` for the terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Array
from lesionlab.core.jit import inline
from lesionlab.core.vectors import WIDTH, load, maximum, minimum, store

Counts = NDArray[np.int32]

ROWS = 8


@inline
def _in_order(first: Any, second: Any) -> tuple[Any, Any]:
    return minimum(first, second), maximum(first, second)


@inline
def keep_nearest(nearest: Array, neighbours: int, distances: Array) -> Any:
    """Merge `ROWS` vectors of distances into the rising vectors ``nearest``, and give the last."""
    a, b = load(distances, 0), load(distances, WIDTH)
    c, d = load(distances, 2 * WIDTH), load(distances, 3 * WIDTH)
    e, f = load(distances, 4 * WIDTH), load(distances, 5 * WIDTH)
    g, h = load(distances, 6 * WIDTH), load(distances, 7 * WIDTH)
    least = a
    for rank in range(neighbours):
        # Pairs first, so that few steps wait for the one before.
        (a, b), (c, d) = _in_order(a, b), _in_order(c, d)
        (e, f), (g, h) = _in_order(e, f), _in_order(g, h)
        (a, c), (e, g) = _in_order(a, c), _in_order(e, g)
        a, e = _in_order(a, e)
        least, a = _in_order(load(nearest, rank * WIDTH), a)
        store(nearest, rank * WIDTH, least)
    return least
