"""The means of one run's periods."""

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.jit import kernel


@kernel
def average_periods(values: Floats, order: Array, bounds: Indices) -> Floats:
    """The statistics over ``period, cell`` of values over ``agent, cell``."""
    n_cells = values.shape[1]
    out = np.empty((len(bounds) - 1, n_cells, 4))
    for period in range(len(bounds) - 1):
        members = order[bounds[period] : bounds[period + 1]]
        for cell in range(n_cells):
            count, total, squares = 0, 0.0, 0.0
            for agent in members:
                value = values[agent, cell]
                count += np.isfinite(value)
                total += value if np.isfinite(value) else 0.0
            mean = total / count
            for agent in members:
                value = values[agent, cell]
                squares += (value - mean) ** 2 if np.isfinite(value) else 0.0
            out[period, cell, 0] = mean
            out[period, cell, 1] = np.sqrt(squares / (count * (count - 1)))
            out[period, cell, 2] = count
            out[period, cell, 3] = len(members) - count
    return out
