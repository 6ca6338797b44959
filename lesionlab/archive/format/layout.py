"""How a dataset is laid out in a Zarr group, and which of its chunks exist.

Arrays that lead with an appended dimension are cut into *blocks* of rows. Along the other
dimensions a block is cut into *tiles*, and it holds only as many tiles as its own *extent* needs.
The extents are recorded, so that an absent chunk is known to be either padding or damage.
"""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lesionlab.core.padding import corner

TEXT = "string"
ZSTD_LEVEL = 1


@dataclass
class ArrayLayout:
    """One array. A ``masked`` one holds whole numbers on disk and reads as floats with NaN."""

    dims: list[str]
    dtype: str
    chunks: list[int]
    masked: bool
    attrs: dict[str, Any]

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        return np.dtype(object if self.dtype == TEXT else self.dtype)

    @property
    def memory_dtype(self) -> np.dtype[Any]:
        return np.promote_types(self.dtype, np.float32) if self.masked else self.stored_dtype

    @property
    def padding(self) -> Any:
        """What stands for no value in memory, or None if the type has no such thing."""
        return {"f": np.nan, "O": ""}.get(self.memory_dtype.kind)

    @property
    def stored_fill(self) -> Any:
        if self.masked:
            return int(np.iinfo(self.dtype).min)
        return self.stored_dtype.type(0).item() if self.padding is None else self.padding

    def to_zarr(self, shape: list[int]) -> dict[str, Any]:
        serialiser = (
            {"name": "vlen-utf8", "configuration": {}}
            if self.dtype == TEXT
            else {"name": "bytes", "configuration": {"endian": "little"}}
        )
        compressor = {"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": False}}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": "NaN" if self.stored_dtype.kind == "f" else self.stored_fill,
            "codecs": [serialiser, compressor, {"name": "crc32c"}],
            "attributes": self.attrs | ({"_FillValue": self.stored_fill} if self.masked else {}),
            "dimension_names": self.dims,
        }

    @classmethod
    def from_zarr(cls, metadata: dict[str, Any]) -> "ArrayLayout":
        attrs = dict(metadata["attributes"])
        return cls(
            dims=metadata["dimension_names"],
            dtype=metadata["data_type"],
            chunks=metadata["chunk_grid"]["configuration"]["chunk_shape"],
            masked=attrs.pop("_FillValue", None) is not None,
            attrs=attrs,
        )


@dataclass
class GroupLayout:
    """One dataset: the root of an archive, or one analysis in a results store."""

    path: str
    attrs: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, ArrayLayout] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    # Coordinates other than the dimensions' indexes.
    coordinates: list[str] = field(default_factory=list)
    # For each appended dimension, each block's length along the other dimensions.
    extents: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    # The written shape of each array that has no appended dimension.
    fixed_shapes: dict[str, list[int]] = field(default_factory=dict)
    # Dimensions that are labelled 0, 1, 2, ..., and so can grow without knowing their labels.
    positional: list[str] = field(default_factory=list)

    def key(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def shape(self, name: str) -> list[int]:
        return [self.sizes[dim] for dim in self.arrays[name].dims]

    def block_size(self, dim: str) -> int:
        return self.arrays[dim].chunks[0]

    def names_along(self, dim: str) -> list[str]:
        return [name for name, array in self.arrays.items() if array.dims[:1] == [dim]]

    def spans(self, dim: str, start: int, stop: int) -> list[range]:
        """Rows ``start`` to ``stop``, cut where blocks end."""
        size = self.block_size(dim)
        cuts = [start, *range(start - start % size + size, stop, size), stop]
        return [range(low, high) for low, high in itertools.pairwise(cuts) if low < high]

    def box(self, name: str, rows: range) -> tuple[slice, ...]:
        """The written region of some rows of one block."""
        dim, *others = self.arrays[name].dims
        block = rows.start // self.block_size(dim)
        extent = [self.extents[dim][other][block] for other in others]
        return (slice(rows.start, rows.stop), *corner(extent))

    def chunk_keys(self, name: str) -> Iterator[str]:
        """Every chunk that the array must have."""
        array = self.arrays[name]
        if name in self.fixed_shapes:
            boxes = [corner(self.fixed_shapes[name])]
        else:
            blocks = self.spans(array.dims[0], 0, self.sizes[array.dims[0]])
            boxes = [self.box(name, rows) for rows in blocks]
        return (chunk_key(self.key(name), at) for box in boxes for at in grid(box, array.chunks))

    def copy(self) -> "GroupLayout":
        """A copy to change. An array's layout never changes, so those are shared."""
        parts = {name: copy.copy(value) for name, value in vars(self).items()}
        parts["extents"] = {
            dim: {other: lengths.copy() for other, lengths in extents.items()}
            for dim, extents in self.extents.items()
        }
        return GroupLayout(**parts)


def chunk_key(array_key: str, position: Sequence[int]) -> str:
    return ".".join([f"{array_key}/c", *map(str, position)])


def grid(box: Sequence[slice], chunks: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The positions of the chunks that a box touches."""
    return itertools.product(
        *(
            range((part.start or 0) // length, -(-part.stop // length))
            for part, length in zip(box, chunks, strict=True)
        )
    )
