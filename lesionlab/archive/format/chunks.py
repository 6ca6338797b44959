"""Move values between NumPy arrays and a group's chunks.

Chunks go straight through the codecs. That takes half the time of Zarr's general pipeline, writes
nothing that readers can see before the commit, and lets a lost chunk be an error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import google_crc32c
import numpy as np
import pandas as pd
from numcodecs import VLenUTF8, Zstd
from numpy.typing import NDArray

from lesionlab.archive.format.layout import (
    TEXT,
    ZSTD_LEVEL,
    ArrayLayout,
    GroupLayout,
    chunk_key,
    grid,
)
from lesionlab.archive.format.location import Location
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.padding import corner

Box = tuple[slice, ...]

_CRC_RESIDUE = 0x48674BC7  # The CRC-32C of any bytes followed by their own CRC-32C.


@dataclass(frozen=True)
class Rows:
    """Reads rows of one appended array. It is small enough to go with every task."""

    location: Location
    key: str
    layout: ArrayLayout
    extents: NDArray[np.int32]  # Over (other dimension, block).

    @classmethod
    def of(cls, location: Location, group: GroupLayout, name: str) -> "Rows":
        dim, *others = group.arrays[name].dims
        extents = np.array([group.extents[dim][other] for other in others], np.int32)
        return cls(location, group.key(name), group.arrays[name], extents)

    def extent(self, block: int) -> list[int]:
        return [int(lengths[block]) for lengths in self.extents]

    def read(self, positions: NDArray[np.intp], shape: Sequence[int] = ()) -> NDArray[Any]:
        """The rows at these positions, each padded to ``shape``. Position -1 gives padding."""
        layout = self.layout
        stored = np.full([len(positions), *shape], layout.stored_fill, layout.stored_dtype)
        blocks, rows = np.divmod(positions, layout.chunks[0])
        order = np.argsort(blocks, kind="stable")
        found, starts = np.unique(blocks[order], return_index=True)
        moves = {}
        for block, members in zip(found.tolist(), np.split(order, starts[1:]), strict=False):
            box = corner(self.extent(block))
            for at in grid(box, layout.chunks[1:]) if block >= 0 else ():
                in_tile, in_box = _overlap(at, layout.chunks[1:], box)
                moves[block, *at] = (_index(rows[members]), *in_tile), (_index(members), *in_box)
        return _gathered(self.location, self.key, layout, moves, stored)


def read_fixed(
    location: Location, group: GroupLayout, name: str, shape: Sequence[int] | None = None
) -> NDArray[Any]:
    """An array that has no appended dimension, padded to ``shape``."""
    layout, written = group.arrays[name], group.fixed_shapes[name]
    stored = np.full(written if shape is None else shape, layout.stored_fill, layout.stored_dtype)
    box = corner(written)
    moves = {at: _overlap(at, layout.chunks, box) for at in grid(box, layout.chunks)}
    return _gathered(location, group.key(name), layout, moves, stored)


def _gathered(
    location: Location,
    key: str,
    layout: ArrayLayout,
    moves: Mapping[Any, tuple[Any, Any]],
    stored: NDArray[Any],
) -> NDArray[Any]:
    """Copy a part of each chunk, which must exist, to its place in ``stored``."""
    keys = [chunk_key(key, position) for position in moves]
    tile = np.empty(layout.chunks, layout.stored_dtype)
    for name, content, move in zip(keys, location.read_many(keys), moves.values(), strict=True):
        if (fault := chunk_fault(content)) or content is None:
            raise StoreError(
                f"The chunk {location}/{name} is {fault}. Restore it from a copy; "
                "`lesionlab verify` lists all damage."
            )
        _decode(content, tile)
        stored[move[1]] = tile[move[0]]
    values = stored.astype(layout.memory_dtype, copy=False)
    if layout.masked:
        np.copyto(values, np.nan, where=stored == layout.stored_fill)
    return values


def _index(positions: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """A slice, which copies faster, if the positions are consecutive."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions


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
    if len(content) <= 4 or google_crc32c.value(content) != _CRC_RESIDUE:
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
        # It reads back as a float, which holds whole numbers exactly up to 2**53.
        kept &= stored != layout.stored_fill
        if layout.dtype == "int64":
            kept &= np.abs(stored) <= 2**53
        stored[absent] = layout.stored_fill
    if not (kept if layout.padding is None else kept | absent).all():
        raise InputError(
            f"{name!r} is stored as {layout.dtype}, which cannot hold all of these {values.dtype} "
            "values exactly. Convert them, or give the first append a wider type (or text)."
        )
    return stored


def _encode(tile: NDArray[Any]) -> bytes:
    flat = tile.reshape(-1)
    packed = Zstd(ZSTD_LEVEL).encode(VLenUTF8().encode(flat) if tile.dtype.hasobject else flat)
    return packed + google_crc32c.value(packed).to_bytes(4, "little")


def _decode(content: bytes, tile: NDArray[Any]) -> None:
    packed = memoryview(content)[:-4]
    if tile.dtype.hasobject:
        tile.reshape(-1)[:] = VLenUTF8().decode(Zstd().decode(packed))
    else:
        Zstd().decode(packed, out=tile.reshape(-1))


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
