"""Numbers out of any container, and labels matched by name."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError

_MOST_LISTED = 8
_MOST_SPARSE_CELLS = 10_000**2


def numbers(value: Any, name: str) -> Array:
    """The values by position, with NaN for whatever is masked or missing. Lazy arrays stay lazy."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    if isinstance(value, xr.DataArray | xr.Variable):
        value = value.data
    if hasattr(value, "dask"):
        return value  # type: ignore[no-any-return]
    if hasattr(value, "toarray"):
        check_can_be_dense(name, value.shape)
        value = value.toarray()
    try:
        # Converting a list as a whole would drop the masks of its items.
        has_masks = isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value))
        values = np.ma.stack(value) if has_masks else np.asanyarray(value)
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.promote_types(values.dtype, np.float32)), np.nan)
        if values.dtype.kind in "OU":
            values = np.where(pd.isna(values), np.nan, values.astype(object)).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {values.dtype}.")
    return np.asarray(values)


def floats(value: Any, name: str) -> Array:
    """`numbers` in a type that has NaN."""
    values = numbers(value, name)
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0


def depth(value: Any, *, pairs: bool = False) -> int:
    """How many axes a nested value has. With ``pairs``, a graph or mapping counts as a matrix."""
    if pairs and (isinstance(value, Mapping | pd.Series) or hasattr(value, "is_directed")):
        return 2
    if hasattr(value, "ndim"):
        return int(value.ndim)
    if isinstance(value, str) or not isinstance(value, Collection):
        return 0
    if not len(value):
        return 2 if pairs else 1
    first = next(iter(value.values() if isinstance(value, Mapping) else value))
    return 1 + depth(first, pairs=pairs)


def check_can_be_dense(name: str, shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > _MOST_SPARSE_CELLS:
        raise InputError(
            f"{name} would become a dense array of the shape {shape}, and the limit is "
            f"{_MOST_SPARSE_CELLS:,} cells. Select a part of it."
        )


def as_index(labels: Iterable[Any]) -> "pd.Index[Any]":
    """Labels as numbers or times if all are, and otherwise as text."""
    if isinstance(labels, pd.Index) and labels.dtype.kind in "iufmM":
        return labels.rename(None)
    given = labels.values if isinstance(labels, xr.DataArray) else labels
    index = pd.Index(list(given), tupleize_cols=False)
    return index if index.dtype.kind in "iufmM" else pd.Index(list(map(str, index)), dtype=object)


def is_unlabelled(array: xr.DataArray, dim: Hashable) -> bool:
    """Whether ``dim`` has no labels, or only the row numbers that pandas gives by default."""
    index = array.get_index(dim)
    return isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))


def matched(array: xr.DataArray, dim: str, labels: Iterable[Any]) -> xr.DataArray:
    """The array with these labels along ``dim``: by name if it has labels, else by position."""
    wanted, own = as_index(labels), array.get_index(dim)
    subject = array.name or "the data"
    if own.has_duplicates:
        raise InputError(f"{subject} repeats {listed(own[own.duplicated()])} along {dim!r}.")
    missing, unknown = wanted[~wanted.isin(own)], own[~own.isin(wanted)]
    if dim in array.indexes and missing.empty and unknown.empty:
        return array if own.equals(wanted) else array.isel({dim: own.get_indexer(wanted)})
    if not is_unlabelled(array, dim):
        faults = {"lacks": missing, "has the unknown": unknown}
        said = " and ".join(
            f"{fault} {listed(some)}" for fault, some in faults.items() if len(some)
        )
        raise InputError(f"The labels of {dim!r} do not match: {subject} {said}.")
    if len(own) != len(wanted):
        raise InputError(
            f"{subject} has {len(own)} entries along {dim!r}, but there are {len(wanted)}: "
            f"{listed(wanted)}."
        )
    return array.assign_coords({dim: wanted.to_numpy()})


def listed(labels: Iterable[Any]) -> str:
    """The first few labels, for a message."""
    every = list(labels)
    shown = ", ".join(map(repr, every[:_MOST_LISTED]))
    return shown if len(every) <= _MOST_LISTED else f"{shown} and {len(every) - _MOST_LISTED} more"
