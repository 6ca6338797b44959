"""Bring arrays of different sizes to one shape."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from lesionlab.core.errors import InputError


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


def counts_up(labels: "pd.Index[Any]") -> bool:
    """Whether the labels are the positions."""
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def text_padding(data: xr.Dataset) -> dict[Hashable, str]:
    """The ``fill_value`` by which xarray pads text as lesionlab does."""
    return {name: "" for name, each in data.variables.items() if each.dtype.kind in "OUT"}


def check_one_clock(shared: "pd.Index[Any]", clocks: Sequence["pd.Index[Any]"]) -> None:
    """Refuse labels of time that would put padding between the steps of one life."""
    unbroken = all((np.diff(shared.get_indexer(clock)) == 1).all() for clock in clocks)
    if not (shared.is_monotonic_increasing and unbroken):
        raise InputError(
            "The labels of 'time' differ between recordings, so they cannot share an axis. Use one "
            "clock from the start of each life, or drop_vars('time') to number the steps."
        )
