"""Tell an agent's own positions from its padding."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lesionlab.core.aliases import Array, Indices
from lesionlab.schema import NEURON_DIMS

# Only these can be absent in the middle. Closing a gap in time would join distant steps.
_WITH_GAPS = ("neuron", "trial")


def real_positions(arrays: Iterable[tuple[Sequence[str], Array]]) -> dict[str, Indices]:
    """Along each dimension of one agent's arrays, the positions at which any holds a value."""
    held: dict[str, Any] = {}
    for dims, values in arrays:
        real = values == values
        if values.dtype.kind in "OU":
            real &= values != ""
        for axis, dim in enumerate(dims):
            key = "neuron" if dim in NEURON_DIMS else dim
            others = (*range(axis), *range(axis + 1, real.ndim))
            held[key] = held.get(key, False) | real.any(axis=others)
    positions = {dim: np.flatnonzero(each) for dim, each in held.items()}
    for dim in positions.keys() - set(_WITH_GAPS):
        positions[dim] = np.arange(positions[dim].max(initial=-1) + 1)
    if "neuron" in positions:
        positions |= dict.fromkeys(NEURON_DIMS, positions["neuron"])
    return positions
