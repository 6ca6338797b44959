"""Hands the kernels' worlds to the NumPy simulator, so that lives can be compared exactly."""

import numpy as np

from lesionlab.worlds.forager import encoding as code
from scripts.baselines import numpy_forager as plain


def plain_worlds(worlds):
    cells = worlds.cells
    flags = [cells & flag > 0 for flag in (code.WALL, code.POISONED, code.ITEM)]
    grids = np.select(flags, [plain.WALL, plain.POISON, plain.FOOD]).astype(np.int8)
    smells = 2 * worlds.noise[..., 0].astype(int) - 1
    return plain.World(grids.reshape(-1, worlds.width, worlds.width), *worlds.poses.T, smells)


def plain_stand_ins(worlds, neurons):
    """The value of each source's stand-in, decoded from the rows that stand for them."""
    rows = worlds.noise[..., 1:].astype(int) - code.count_rows(neurons)
    values = [(rows[..., n // 5] % 32 >> n % 5) & 1 for n in range(neurons)]
    view, underfoot = rows[..., -2], rows[..., -1] - code.UNDERFOOT_ROW
    seen = [np.array([0, -1, 1])[view // place % 3] for place in (1, 3, 9)]
    values += [underfoot // 2, *seen, 2 * (underfoot % 2) - 1, 0 * view]
    return np.stack(values, axis=-1).astype(np.float32)
