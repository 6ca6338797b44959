"""Read an array's chunks, and check that each is the one that was committed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.archive.format.codec import (
    blank_tile,
    checksum_of,
    chunk_fault,
    decode,
    digest_of_values,
    encode,
    to_memory,
)
from lesionlab.archive.format.layout import ArrayLayout, GroupLayout, grid
from lesionlab.archive.format.ledger import FOREIGN, Ledger, damage
from lesionlab.archive.format.location import Location
from lesionlab.core.aliases import Indices
from lesionlab.core.padding import corner

Box = tuple[slice, ...]


@dataclass(frozen=True)
class _Block:
    index: int
    extent: list[int]
    ledger_key: str
    stamp: str


@dataclass(frozen=True)
class Rows:
    """Some rows of one appended array, not yet read. It is small enough to go with a task."""

    location: Location
    key: str
    layout: ArrayLayout
    positions: Indices  # -1 stands for a row of padding.
    blocks: list[_Block]
    sealed: bool

    @classmethod
    def of(cls, location: Location, group: GroupLayout, name: str, positions: Indices) -> "Rows":
        layout = group.arrays[name]
        dim = layout.dims[0]
        blocks = [
            _Block(at, group.extent(name, at), group.ledger_key(dim, at), group.stamps[dim][at])
            for at in sorted(set((positions // layout.chunks[0]).tolist()) - {-1})
        ]
        return cls(location, group.key(name), layout, positions, blocks, group.sealed)

    def read(self, shape: Sequence[int] = ()) -> NDArray[Any]:
        """The rows, each padded or cut to ``shape``."""
        layout = self.layout
        stored = np.full([len(self.positions), *shape], layout.stored_fill, layout.stored_dtype)
        stamps = {block.ledger_key: block.stamp for block in self.blocks}
        read = Ledger.read_many(self.location, stamps) if self.sealed else [None] * len(stamps)
        moves, ledgers = {}, {}
        for block, ledger, (source, target) in zip(self.blocks, read, self._places(), strict=True):
            box = corner(list(map(min, block.extent, shape)))
            for at in grid(box, layout.chunks[1:]):
                key = layout.chunk_key(self.key, (block.index, *at))
                if ledger is None or key in ledger.chunks:
                    in_tile, in_box = overlap(at, layout.chunks[1:], box)
                    moves[key], ledgers[key] = ((source, *in_tile), (target, *in_box)), ledger
        for key, tile in read_tiles(self.location, layout, ledgers):
            stored[moves[key][1]] = tile[moves[key][0]]
        if not self.sealed:
            self.location.check_not_replaced()
        return to_memory(stored, layout)

    def _places(self) -> Iterator[tuple[slice | Indices, slice | Indices]]:
        """For each block, where its wanted rows are in it, and where they go."""
        blocks, rows = np.divmod(self.positions, self.layout.chunks[0])
        order = np.argsort(blocks, kind="stable")
        starts = np.searchsorted(blocks[order], [block.index for block in self.blocks]).tolist()
        # Slices copy faster, and serve wherever no step from one position to the next is a jump.
        jumps = np.cumsum(np.diff(self.positions, prepend=0) != 1)
        for start, stop in pairwise([*starts, len(order)]):
            first, last = order[start], order[stop - 1]
            if jumps[first] == jumps[last]:
                yield slice(rows[first], rows[last] + 1), slice(first, last + 1)
            else:
                yield rows[order[start:stop]], order[start:stop]


def read_fixed(
    location: Location, group: GroupLayout, name: str, shape: Sequence[int] | None = None
) -> NDArray[Any]:
    """An array that has no appended dimension, padded to ``shape``."""
    layout, box = group.arrays[name], corner(group.fixed_shapes[name])
    shape = group.fixed_shapes[name] if shape is None else shape
    stored = np.full(shape, layout.stored_fill, layout.stored_dtype)
    keys = group.fixed_keys(name)
    tiles = read_tiles(location, layout, dict.fromkeys(keys), blank_if_missing=group.sealed)
    for at, (_, tile) in zip(grid(box, layout.chunks), tiles, strict=True):
        in_tile, in_box = overlap(at, layout.chunks, box)
        stored[in_box] = tile[in_tile]
    values = to_memory(stored, layout)
    written = np.asarray(values[box], values.dtype)
    if group.sealed and digest_of_values([written]) != group.digests[name]:
        faults = dict(zip(keys, map(chunk_fault, location.read_many(keys)), strict=True))
        key = next((key for key in keys if faults[key]), " or ".join(keys))
        raise damage(location, key, faults.get(key) or FOREIGN)
    return values


def read_tiles(
    location: Location,
    layout: ArrayLayout,
    ledgers: Mapping[str, Ledger | None],
    *,
    blank_if_missing: bool = False,
) -> Iterator[tuple[str, NDArray[Any]]]:
    """The chunks with these keys, decoded one after the other into the same array."""
    tile = np.empty(layout.chunks, layout.stored_dtype)
    for key, content in zip(ledgers, location.read_many(list(ledgers)), strict=True):
        if content is None and blank_if_missing:
            yield key, blank_tile(layout)
            continue
        content = checked(location, key, content, layout, ledgers[key])
        try:
            decode(content, tile)
        except (ValueError, RuntimeError):
            raise damage(location, key, FOREIGN) from None
        yield key, tile


def checked(
    location: Location, key: str, content: bytes | None, layout: ArrayLayout, ledger: Ledger | None
) -> bytes:
    if content is None and ledger:
        # When Zarr writes an array again, it deletes the chunks that are all padding.
        blank = encode(blank_tile(layout))
        content = blank if checksum_of(blank) == ledger.chunks[key] else None
    fault = ledger.fault(location, key, content) if ledger else chunk_fault(content)
    if fault or content is None:
        raise damage(location, key, str(fault))
    return content


def overlap(position: Sequence[int], chunks: Sequence[int], box: Box) -> tuple[Box, Box]:
    """What a chunk and a box share, as an index into each."""
    in_tile, in_box = [], []
    for index, length, part in zip(position, chunks, box, strict=True):
        origin, start = index * length, part.start or 0
        low = max(origin, start)
        high = max(low, min(origin + length, part.stop))
        in_tile.append(slice(low - origin, high - origin))
        in_box.append(slice(low - start, high - start))
    return tuple(in_tile), tuple(in_box)
