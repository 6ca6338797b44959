"""How worlds and brains are laid out for the kernels.

A neuron's weighted sum is never multiplied out. Its sources are split into small groups, and each
group has a table with one row of partial sums for each state that it can take. A step adds one row
from each table, for sixteen neurons at a time.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Singles

MOTORS = ("forward", "turn-left", "turn-right", "mouth")
SENSORS = ("here", "left", "front", "right", "smell")

MAX_NEURONS = 64  # A brain's state is one machine word.
MAX_WEIGHT = 127

# A cell is a byte. Its five low bits are what the eye sees: 0 for nothing, WALL or ITEM.
WALL, ITEM, POISONED, ZONE = 1, 2, 32, 64
SEEN = 31

GROUP_SIZE = 5
GROUP_ROWS = 1 << GROUP_SIZE

# Where each table starts. A view is left + 3 front + 9 right, and underfoot is smell + 2 here.
VIEW_ROW, UNDERFOOT_ROW, NEURON_ROW = 0, 28, 32
VIEW_PLACES = (1, 3, 9)

# The fields of a trace.
STATE, VIEW, UNDERFOOT, POSITION, AHEAD = range(5)


def count_groups(neurons: int) -> int:
    return -(-neurons // GROUP_SIZE)


def count_rows(neurons: int) -> int:
    """The rows of one set of tables."""
    return NEURON_ROW + GROUP_ROWS * count_groups(neurons)


@cache
def table_recipe(neurons: int, sets: int) -> NDArray[np.int32]:
    """Instructions (row, earlier row, source, sign): row = earlier row + sign * source's weights.

    Sources are the neurons, the sensors and the bias, once for each set of tables. Rows that no
    instruction writes, such as the empty view, stay zero.
    """
    here, left, front, right, smell, bias = range(neurons, neurons + len(SENSORS) + 1)
    spare = UNDERFOOT_ROW - 1
    recipe = [(spare, VIEW_ROW, bias, 1)]
    recipe += [(UNDERFOOT_ROW, spare, smell, -1), (UNDERFOOT_ROW + 1, spare, smell, 1)]
    recipe += [(UNDERFOOT_ROW + 2 + row, UNDERFOOT_ROW + row, here, 1) for row in range(2)]
    for size, sensor in zip(VIEW_PLACES, (left, front, right), strict=True):
        for seen, sign in ((WALL, -1), (ITEM, 1)):
            recipe += [(seen * size + row, row, sensor, sign) for row in range(size)]
    for neuron in range(neurons):
        first, size = NEURON_ROW + neuron // GROUP_SIZE * GROUP_ROWS, 1 << neuron % GROUP_SIZE
        recipe += [(row + size, row, neuron, 1) for row in range(first, first + size)]
    steps = np.array(recipe)
    shift = np.array([count_rows(neurons), count_rows(neurons), bias + 1, 0])
    return np.concatenate([steps + index * shift for index in range(sets)], dtype=np.int32)


def row_numbering(neurons: int) -> tuple[Singles, ...]:
    """Each table's first row, and (source, table) offsets for a source that is +1, and -1.

    The tables are those of the neurons, then of the view and of the cell underfoot.
    """
    groups, index = count_groups(neurons), np.arange(neurons)
    firsts = [*range(NEURON_ROW, count_rows(neurons), GROUP_ROWS), VIEW_ROW, UNDERFOOT_ROW]
    up, down = np.zeros((2, neurons + len(SENSORS), groups + 2), np.float32)
    up[index, index // GROUP_SIZE] = 1 << index % GROUP_SIZE
    up[neurons + 1 : -1, groups] = np.multiply(ITEM, VIEW_PLACES)
    down[neurons + 1 : -1, groups] = np.multiply(WALL, VIEW_PLACES)
    up[[neurons, -1], -1] = 2, 1
    return np.array(firsts, np.float32), up, down
