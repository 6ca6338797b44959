"""How a dataset is laid out in a Zarr group, and which of its chunks exist.

Arrays that lead with an appended dimension are cut into *blocks* of rows. Along the other
dimensions a block is cut into *tiles*, and it holds only as many tiles as its own *extent* needs.
Each block has a ledger of its chunks, and the catalogue holds the ledger's *stamp*.
"""

import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lesionlab.core.padding import corner

TEXT = "string"
ZSTD_LEVEL = 1


@dataclass(frozen=True)
class ArrayLayout:
    """One array. A ``masked`` one holds whole numbers on disk and reads as floats with NaN."""

    dims: list[str]
    dtype: str
    chunks: list[int]
    masked: bool
    attrs: dict[str, Any]
    # Chunks are named 0.0, not c.0.0. An array changes over when it is rewritten in a wider type,
    # so that its old chunks stand until the commit.
    bare_keys: bool = False

    def chunk_key(self, array_key: str, position: Sequence[int]) -> str:
        parts = position if self.bare_keys else ("c", *position)
        return f"{array_key}/{'.'.join(map(str, parts))}"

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
            "chunk_key_encoding": {
                "name": "v2" if self.bare_keys else "default",
                "configuration": {"separator": "."},
            },
            "fill_value": "NaN" if self.stored_dtype.kind == "f" else self.stored_fill,
            "codecs": [serialiser, compressor, {"name": "crc32c"}],
            "attributes": self.attrs | ({"_FillValue": self.stored_fill} if self.masked else {}),
            "dimension_names": self.dims,
        }

    @classmethod
    def from_zarr(cls, metadata: dict[str, Any]) -> "ArrayLayout":
        attrs = dict(metadata["attributes"])
        return cls(
            dims=metadata.get("dimension_names") or [],
            dtype=metadata["data_type"],
            chunks=metadata["chunk_grid"]["configuration"]["chunk_shape"],
            masked=attrs.pop("_FillValue", None) is not None,
            attrs=attrs,
            bare_keys=metadata["chunk_key_encoding"]["name"] == "v2",
        )


def is_our_array(node: Mapping[str, Any]) -> bool:
    """Whether Zarr metadata has the key names and the checksum that lesionlab gives an array."""
    separator = node.get("chunk_key_encoding", {}).get("configuration", {}).get("separator")
    codecs = [codec["name"] for codec in node.get("codecs", ())]
    return separator == "." and codecs[1:] == ["zstd", "crc32c"]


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
    # For each appended dimension, each block's stamp.
    stamps: dict[str, list[str]] = field(default_factory=dict)
    # A digest of the values of each array that has no appended dimension.
    digests: dict[str, str] = field(default_factory=dict)
    # False in format 1, which has neither ledgers nor digests.
    sealed: bool = True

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

    def ledger_key(self, dim: str, block: int) -> str:
        return f"{self.key(dim)}/ledger.{block}"

    def extent(self, name: str, block: int) -> list[int]:
        dim, *others = self.arrays[name].dims
        return [self.extents[dim][other][block] for other in others]

    def tile_keys(self, name: str, block: int) -> list[str]:
        """The chunks that an array may have in a block. The ledger says which it has."""
        array, key = self.arrays[name], self.key(name)
        tiles = grid(corner(self.extent(name, block)), array.chunks[1:])
        return [array.chunk_key(key, (block, *at)) for at in tiles]

    def block_keys(self, dim: str, block: int) -> list[str]:
        return [key for name in self.names_along(dim) for key in self.tile_keys(name, block)]

    def fixed_keys(self, name: str) -> list[str]:
        array = self.arrays[name]
        tiles = grid(corner(self.fixed_shapes[name]), array.chunks)
        return [array.chunk_key(self.key(name), at) for at in tiles]

    def blocks(self) -> list[tuple[str, int]]:
        return [(dim, block) for dim, stamps in self.stamps.items() for block in range(len(stamps))]

    def file_keys(self) -> Iterator[str]:
        """Every chunk and ledger that the group may have."""
        for name in self.fixed_shapes:
            yield from self.fixed_keys(name)
        for dim, block in self.blocks():
            yield self.ledger_key(dim, block)
            yield from self.block_keys(dim, block)

    def copy(self) -> "GroupLayout":
        """A copy to change. An array's layout never changes, so those are shared."""
        parts = {name: copy.copy(value) for name, value in vars(self).items()}
        parts["stamps"] = {dim: stamps.copy() for dim, stamps in self.stamps.items()}
        parts["extents"] = {
            dim: {other: lengths.copy() for other, lengths in extents.items()}
            for dim, extents in self.extents.items()
        }
        return GroupLayout(**parts)

    def add(self, name: str, array: ArrayLayout, *, is_coordinate: bool = False) -> None:
        self.arrays[name] = array
        if is_coordinate and array.dims != [name] and name not in self.coordinates:
            self.coordinates.append(name)

    def remove(self, name: str) -> None:
        for entries in (self.arrays, self.fixed_shapes, self.digests):
            entries.pop(name, None)
        self.coordinates = [other for other in self.coordinates if other != name]


def grid(box: Sequence[slice], chunks: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The positions of the chunks that a box touches."""
    return itertools.product(
        *(
            range((part.start or 0) // length, -(-part.stop // length))
            for part, length in zip(box, chunks, strict=True)
        )
    )
