"""Move values between NumPy arrays and a group's chunks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import StorePath

from lesionlab.archive.layout import TEXT, ArrayLayout, GroupLayout
from lesionlab.archive.location import Location
from lesionlab.archive.padding import corner
from lesionlab.core.errors import InputError


def read_box(
    location: Location, key: str, layout: ArrayLayout, box: Sequence[slice]
) -> NDArray[Any]:
    """Read a region whose chunks must all exist."""
    array = _handle(location.checked_store, key, layout, [part.stop for part in box])
    with location.named_errors():
        stored = np.asarray(array[tuple(box)])
    values = stored.astype(layout.memory_dtype, copy=False)
    if layout.masked:
        values[stored == layout.stored_fill] = np.nan
    return values


def read_fixed(location: Location, group: GroupLayout, name: str) -> NDArray[Any]:
    """An array that has no appended dimension, without padding."""
    return read_box(location, group.key(name), group.arrays[name], corner(group.fixed_shapes[name]))


def read_rows(location: Location, group: GroupLayout, name: str, rows: range) -> NDArray[Any]:
    """Rows of one block, or any rows of a one-dimensional array, cut to the block's extent."""
    box = (slice(rows.start, rows.stop), *corner(group.extent(name, rows.start)))
    return read_box(location, group.key(name), group.arrays[name], box)


def padded(values: NDArray[Any], shape: Sequence[int], layout: ArrayLayout) -> NDArray[Any]:
    if values.shape == tuple(shape):
        return values
    whole = np.full(shape, 0 if layout.padding is None else layout.padding, values.dtype)
    whole[corner(values.shape)] = values
    return whole


def write_parts(
    location: Location,
    key: str,
    layout: ArrayLayout,
    parts: Sequence[NDArray[Any]],
    *,
    shape: Sequence[int],
    first_row: int = 0,
) -> None:
    """Write ``parts``, one below the other, as whole chunks that cover ``shape``.

    Whole chunks spare Zarr from merging with what an interrupted writer may have left.
    """
    covered = [-(-n // chunk) * chunk for n, chunk in zip(shape, layout.chunks, strict=True)]
    stored = np.full(covered, layout.stored_fill, layout.stored_dtype)
    row = 0
    for part in parts:
        stored[_placed(part.shape, row)] = to_stored(part, key, layout)
        row += len(part) if part.ndim else 0
    box = _placed(covered, first_row)
    if stored.size:
        with location.named_errors():
            _handle(location.store, key, layout, [part.stop for part in box])[box] = stored


def to_stored(values: NDArray[Any], name: str, layout: ArrayLayout) -> NDArray[Any]:
    """The values in the array's type on disk. Nothing is rounded or cut."""
    if (layout.dtype == TEXT) != (values.dtype.kind in "OUT"):
        raise InputError(f"{name!r} is stored as {layout.dtype}, so it cannot take {values.dtype}.")
    if layout.dtype == TEXT:
        text = values.astype(object)
        return np.where((text != text) | (text == None), "", text)  # noqa: E711
    if values.dtype == layout.stored_dtype and not layout.masked:
        return values
    absent = np.isnan(values)
    with np.errstate(invalid="ignore", over="ignore"):
        stored = values.astype(layout.stored_dtype)
    kept = stored == values
    if layout.masked:
        kept &= stored != layout.stored_fill
        stored[absent] = layout.stored_fill
    if not (kept if layout.padding is None else kept | absent).all():
        raise InputError(
            f"{name!r} is stored as {layout.dtype}, which cannot hold all of these {values.dtype} "
            "values exactly. Convert them, or give the first append a wider type."
        )
    return stored


def _placed(shape: Sequence[int], first_row: int) -> tuple[slice, ...]:
    return (slice(first_row, first_row + shape[0]), *corner(shape[1:])) if shape else ()


def _handle(store: Any, key: str, layout: ArrayLayout, shape: list[int]) -> Any:
    """An array whose shape exists only in memory, so that writing through it commits nothing."""
    metadata: Any = layout.to_zarr(shape)
    config: Any = {"write_empty_chunks": True}
    return zarr.Array(zarr.AsyncArray(metadata, StorePath(store, key), config))
