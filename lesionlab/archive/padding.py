"""Bring arrays of different sizes to one shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def corner(shape: Sequence[int]) -> tuple[slice, ...]:
    """The index of the leading part of an array that has this shape."""
    return tuple(map(slice, shape))


def stack_padded(
    arrays: Sequence[NDArray[Any]], *, fill: object = np.nan, dtype: DTypeLike = np.float32
) -> NDArray[Any]:
    """Stack along a new first axis, padding each array to the largest."""
    shape = [max(lengths) for lengths in zip(*(array.shape for array in arrays), strict=True)]
    stacked = np.full((len(arrays), *shape), fill, dtype)
    for row, array in enumerate(arrays):
        stacked[row, ...][corner(array.shape)] = array
    return stacked
