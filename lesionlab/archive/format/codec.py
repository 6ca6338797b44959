"""Turn values into the bytes of a chunk, and back.

Chunks go straight through the codecs. That is faster than Zarr's general pipeline, and lets each
chunk be checked against its ledger.
"""

import json
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import google_crc32c
import numpy as np
import pandas as pd
from numcodecs import VLenUTF8, Zstd
from numpy.typing import NDArray

from lesionlab.archive.format.layout import TEXT, ZSTD_LEVEL, ArrayLayout
from lesionlab.core.errors import InputError

_CRC_RESIDUE = 0x48674BC7  # The CRC-32C of any bytes followed by their own CRC-32C.


class TooNarrowError(InputError):
    """An array's type cannot hold some values."""

    def __init__(self, message: str, name: str = "", dtype: Any = None) -> None:
        super().__init__(message)
        self.name, self.dtype = name, dtype


def encode(tile: NDArray[Any], *, variant: bool = False) -> bytes:
    """A chunk. Its ``variant`` has other bytes, and the same values."""
    flat = tile.reshape(-1)
    raw = VLenUTF8().encode(flat) if tile.dtype.hasobject else flat
    return with_checksum(Zstd(ZSTD_LEVEL, checksum=variant).encode(raw))


def decode(content: bytes, tile: NDArray[Any]) -> None:
    packed = memoryview(content)[:-4]
    if tile.dtype.hasobject:
        tile.reshape(-1)[:] = VLenUTF8().decode(Zstd().decode(packed))
    else:
        Zstd().decode(packed, out=tile.reshape(-1))


def blank_tile(layout: ArrayLayout) -> NDArray[Any]:
    return np.full(layout.chunks, layout.stored_fill, layout.stored_dtype)


def with_checksum(content: bytes) -> bytes:
    return content + google_crc32c.value(content).to_bytes(4, "little")


def checksum_of(content: bytes) -> int:
    return int.from_bytes(content[-4:], "little")


def chunk_fault(content: bytes | None) -> str | None:
    """What is wrong with a file whose last four bytes are the checksum of the rest."""
    if content is None:
        return "missing"
    if len(content) <= 4 or google_crc32c.value(content) != _CRC_RESIDUE:
        return "corrupt or cut short"
    return None


def encode_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return blake2b(encode_json(value), digest_size=6).hexdigest()


def digest_of_values(parts: Iterable[NDArray[Any]]) -> str:
    """A short hash that depends on neither the type of the values nor where the parts are cut."""
    hashed = blake2b(digest_size=6)
    for part in parts:
        if part.dtype.kind in "OUT":
            hashed.update("".join(f"{text}\0" for text in part.ravel()).encode())
        else:
            hashed.update(np.where(np.isnan(part), np.nan, part.astype(float)).tobytes())
    return hashed.hexdigest()


def to_memory(stored: NDArray[Any], layout: ArrayLayout) -> NDArray[Any]:
    values = stored.astype(layout.memory_dtype, copy=False)
    if layout.masked:
        np.copyto(values, np.nan, where=stored == layout.stored_fill)
    return values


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
        stored = np.asarray(values.astype(layout.stored_dtype))
    kept = stored == values
    if layout.masked:
        kept &= stored != layout.stored_fill
        stored[absent] = layout.stored_fill
    if layout.padding is not None and "i8" in (values.dtype.str[1:], stored.dtype.str[1:]):
        # It reads back as a float, which holds whole numbers exactly up to 2**53.
        kept &= np.abs(values) <= 2**53
    if not (kept if layout.padding is None else kept | absent).all():
        raise TooNarrowError(
            f"{name!r} is stored as {layout.dtype}, which cannot hold all of these {values.dtype} "
            "values exactly. Store such numbers as text.",
            name,
            values.dtype,
        )
    return stored
