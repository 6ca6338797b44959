"""Write chunks, and note them in the ledgers. Nothing here commits."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.archive.format.chunks import checked, overlap, read_fixed, read_tiles
from lesionlab.archive.format.codec import (
    blank_tile,
    checksum_of,
    digest_of_values,
    encode,
    to_memory,
    to_stored,
)
from lesionlab.archive.format.layout import ArrayLayout, GroupLayout, grid
from lesionlab.archive.format.ledger import Checksums, Ledger
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.padding import corner

Values = NDArray[Any]


def write_rows(
    location: Location, group: GroupLayout, dim: str, start: int, values: Mapping[str, Values]
) -> str:
    """Write rows of one block from ``start`` on, and give the block's new stamp.

    Only the tiles that these rows reach are written, so the cost follows their own size.
    """
    block, held = divmod(start, group.block_size(dim))
    stored = {name: to_stored(part, name, group.arrays[name]) for name, part in values.items()}
    stamp = group.stamps[dim][block] if held else ""
    ledger = Ledger.read(location, group.ledger_key(dim, block), stamp)
    contents: dict[str, bytes] = {}
    for name, part in stored.items():
        layout = group.arrays[name]
        box = (slice(start, start + len(part)), *corner(part.shape[1:]))
        places = {layout.chunk_key(group.key(name), at): at for at in grid(box, layout.chunks)}
        for key, tile in _committed_tiles(location, layout, ledger, list(places), held):
            in_tile, in_box = overlap(places[key], layout.chunks, box)
            tile[in_tile] = part[in_box]
            contents[key] = encode(tile)
    checksums: Checksums = dict.fromkeys(sorted(ledger.unsettled))
    checksums |= {key: checksum_of(content) for key, content in contents.items()}
    for name in group.names_along(dim) if ledger.later else ():
        # Rows that a failed write left would show in plain Zarr. On an object store the bytes must
        # change too, or the request of a writer that stalled could still land.
        layout = group.arrays[name]
        start_of_keys = layout.chunk_key(group.key(name), [block])
        left = [
            k for k in checksums if k not in contents and f"{k}.".startswith(f"{start_of_keys}.")
        ]
        for key, tile in _committed_tiles(location, layout, ledger, left, held):
            contents[key] = encode(tile, variant=True)
            checksums[key] = checksum_of(contents[key]) if key in ledger.chunks else None
    stamp = ledger.extend(location, checksums)
    location.write(contents)
    return stamp


def _committed_tiles(
    location: Location, layout: ArrayLayout, ledger: Ledger, keys: list[str], held: int
) -> Iterator[tuple[str, Values]]:
    """Each chunk with its first ``held`` rows, and padding below them."""
    listed = {key: ledger for key in keys if key in ledger.chunks}
    for key, tile in read_tiles(location, layout, listed):
        tile[held:] = layout.stored_fill
        yield key, tile
    tile = np.empty(layout.chunks, layout.stored_dtype)
    for key in keys:
        if key not in listed:
            tile.fill(layout.stored_fill)
            yield key, tile


def write_fixed(location: Location, group: GroupLayout, name: str, values: Values) -> None:
    """Write an array that has no appended dimension."""
    layout = group.arrays[name]
    stored = to_stored(values, name, layout)
    location.write(_chunks(group.key(name), layout, stored))
    group.fixed_shapes[name] = list(values.shape)
    group.digests[name] = digest_of_values([to_memory(stored, layout)])


def store_anew(view: StoredGroup, group: GroupLayout, name: str) -> None:
    """Write all rows of an array in the group's layout, with the values that it has in the view."""
    location, layout = view.location, group.arrays[name]
    dim = layout.dims[0]
    for block, rows in enumerate(group.spans(dim, 0, group.sizes[dim])):
        values = view.unread(name, np.array(rows)).read(group.extent(name, block))
        values = to_stored(values, name, layout)
        contents = _chunks(group.key(name), layout, values, rows.start)
        ledger = Ledger.read(location, group.ledger_key(dim, block), group.stamps[dim][block])
        checksums: Checksums = {key: checksum_of(content) for key, content in contents.items()}
        group.stamps[dim][block] = ledger.extend(location, checksums, same_rows=True)
        location.write(contents)


def widen(location: Location, group: GroupLayout, name: str, wider: ArrayLayout) -> None:
    """Write an array again in a wider type, under other keys. The old chunks stand meanwhile."""
    old = StoredGroup(location, group.copy())
    group.arrays[name] = wider
    if name in group.fixed_shapes:
        write_fixed(location, group, name, read_fixed(location, old.layout, name))
    elif wider.dims and wider.dims[0] in group.extents:
        store_anew(old, group, name)


def seal(location: Location, group: GroupLayout) -> None:
    """Give a group of format 1 its ledgers and digests. No chunk changes."""
    for name in group.fixed_shapes:
        group.digests[name] = digest_of_values([read_fixed(location, group, name)])
    for dim, block in group.blocks():
        checksums: Checksums = {}
        for name in group.names_along(dim):
            keys = group.tile_keys(name, block)
            for key, content in zip(keys, location.read_many(keys), strict=True):
                checksums[key] = checksum_of(
                    checked(location, key, content, group.arrays[name], None)
                )
        # A failed write may have left rows in the last block, which the next one then clears.
        doubtful = [("", checksums)] if block == len(group.stamps[dim]) - 1 else []
        ledger = Ledger(group.ledger_key(dim, block), group.stamps[dim][block], later=doubtful)
        group.stamps[dim][block] = ledger.extend(location, checksums, same_rows=True)
    group.sealed = True


def _chunks(key: str, layout: ArrayLayout, stored: Values, start: int = 0) -> dict[str, bytes]:
    box = (slice(start, start + len(stored)), *corner(stored.shape[1:])) if stored.ndim else ()
    contents = {}
    for position in grid(box, layout.chunks):
        tile = blank_tile(layout)
        in_tile, in_box = overlap(position, layout.chunks, box)
        tile[in_tile] = stored[in_box]
        contents[layout.chunk_key(key, position)] = encode(tile)
    return contents
