"""Move values between NumPy arrays and a group's chunks.

Chunks go straight through the codecs. That takes half the time of Zarr's general pipeline, writes
nothing that readers can see before the commit, and lets a lost chunk be an error.
"""

from collections.abc import Sequence
from typing import Any

import google_crc32c
import numpy as np
import pandas as pd
from numcodecs import VLenUTF8, Zstd
from numpy.typing import NDArray

from lesionlab.archive.layout import TEXT, ZSTD_LEVEL, ArrayLayout, GroupLayout, chunk_key, grid
from lesionlab.archive.location import Location
from lesionlab.archive.padding import corner
from lesionlab.core.errors import InputError, StoreError

Box = tuple[slice, ...]


def read_fixed(
    location: Location, group: GroupLayout, name: str, shape: Sequence[int] | None = None
) -> NDArray[Any]:
    """An array that has no appended dimension, padded to ``shape``."""
    box = corner(group.fixed_shapes[name])
    return read_box(location, group.key(name), group.arrays[name], box, shape)


def read_rows(
    location: Location,
    group: GroupLayout,
    name: str,
    rows: range,
    shape: Sequence[int] | None = None,
) -> NDArray[Any]:
    """Rows of one block, or any rows of a one-dimensional array, padded to ``shape``."""
    return read_box(location, group.key(name), group.arrays[name], group.box(name, rows), shape)


def read_box(
    location: Location, key: str, layout: ArrayLayout, box: Box, shape: Sequence[int] | None
) -> NDArray[Any]:
    """Read a region whose chunks must all exist."""
    if shape is None:
        shape = [part.stop - (part.start or 0) for part in box]
    stored = np.full(shape, layout.stored_fill, layout.stored_dtype)
    positions = list(grid(box, layout.chunks))
    keys = [chunk_key(key, position) for position in positions]
    tile = np.empty(layout.chunks, layout.stored_dtype)
    for position, name, content in zip(positions, keys, location.read_many(keys), strict=True):
        if (fault := chunk_fault(content)) or content is None:
            raise StoreError(
                f"The chunk {location}/{name} is {fault}. Restore it from a copy; "
                "`lesionlab verify` lists all damage."
            )
        _decode(content, tile)
        in_tile, in_box = _overlap(position, layout.chunks, box)
        stored[in_box] = tile[in_tile]
    values = stored.astype(layout.memory_dtype, copy=False)
    if layout.masked:
        np.copyto(values, np.nan, where=stored == layout.stored_fill)
    return values


def write_parts(
    location: Location,
    key: str,
    layout: ArrayLayout,
    parts: Sequence[NDArray[Any]],
    *,
    shape: Sequence[int],
    first_row: int = 0,
) -> None:
    """Write ``parts``, one below the other from ``first_row``, as whole chunks over ``shape``."""
    placed, row = [], first_row
    for part in parts:
        placed.append((to_stored(part, key, layout), _placed(part.shape, row)))
        row += len(part) if part.ndim else 0
    tile = np.empty(layout.chunks, layout.stored_dtype)
    contents = {}
    for position in grid(_placed(shape, first_row), layout.chunks):
        tile.fill(layout.stored_fill)
        for values, box in placed:
            in_tile, in_box = _overlap(position, layout.chunks, box)
            tile[in_tile] = values[in_box]
        contents[chunk_key(key, position)] = _encode(tile)
    location.write(contents)


def chunk_fault(content: bytes | None) -> str | None:
    """What is wrong with a chunk, whose last four bytes are the checksum of the rest."""
    if content is None:
        return "missing"
    if len(content) <= 4 or _checksum(content[:-4]) != content[-4:]:
        return "corrupt or cut short"
    return None


def to_stored(values: NDArray[Any], name: str, layout: ArrayLayout) -> NDArray[Any]:
    """The values in the array's type on disk. Nothing is rounded or cut."""
    if (layout.dtype == TEXT) != (values.dtype.kind in "OUT"):
        raise InputError(f"{name!r} is stored as {layout.dtype}, so it cannot take {values.dtype}.")
    if layout.dtype == TEXT:
        text = values.astype(object)
        text[pd.isna(text)] = ""
        if text.size and pd.api.types.infer_dtype(text.reshape(-1)) != "string":
            raise InputError(f"{name!r} mixes text with other objects. Convert it: astype(str).")
        return text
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


def _encode(tile: NDArray[Any]) -> bytes:
    flat = tile.reshape(-1)
    packed = Zstd(ZSTD_LEVEL).encode(VLenUTF8().encode(flat) if tile.dtype.hasobject else flat)
    return packed + _checksum(packed)


def _decode(content: bytes, tile: NDArray[Any]) -> None:
    if tile.dtype.hasobject:
        tile.reshape(-1)[:] = VLenUTF8().decode(Zstd().decode(content[:-4]))
    else:
        Zstd().decode(content[:-4], out=tile.reshape(-1))


def _checksum(content: bytes) -> bytes:
    return google_crc32c.value(content).to_bytes(4, "little")


def _placed(shape: Sequence[int], first_row: int) -> Box:
    return (slice(first_row, first_row + shape[0]), *corner(shape[1:])) if shape else ()


def _overlap(position: Sequence[int], chunks: Sequence[int], box: Box) -> tuple[Box, Box]:
    """What a chunk and a box share, as an index into each."""
    in_tile, in_box = [], []
    for index, length, part in zip(position, chunks, box, strict=True):
        origin, start = index * length, part.start or 0
        low = max(origin, start)
        high = max(low, min(origin + length, part.stop))
        in_tile.append(slice(low - origin, high - origin))
        in_box.append(slice(low - start, high - start))
    return tuple(in_tile), tuple(in_box)
