"""Choose the layout of an array from the first data that it gets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from lesionlab.archive.format.attributes import array_attrs
from lesionlab.archive.format.codec import TooNarrowError, to_stored
from lesionlab.archive.format.layout import TEXT, ArrayLayout, GroupLayout
from lesionlab.archive.format.location import LOCK_KEY, ROOT_KEY, SPARE_KEY
from lesionlab.core.errors import InputError
from lesionlab.schema import NEURON_DIMS, VARIABLES

_BLOCK_BYTES = 32 << 20
_BLOCK_ROWS = {"agent": 64}
_OTHER_BLOCK_ROWS = 512
_INDEX_CHUNK = 4096
_TILE_IF_EMPTY = 64
# The first agents may be far smaller than later ones, which would then need thousands of tiles.
_SMALLEST_TILE = {"time": 128, "neuron": 16, "source": 56, "target": 56, "synapse": 1024}
_SMALLEST_TILE |= {"element": 16, "gene": 64}


@dataclass(frozen=True)
class Chunking:
    """Which dimensions are appended, and any wishes for rows a block and lengths of tiles."""

    along: Sequence[str]
    block_size: int | None = None
    tiles: Mapping[str, int] = field(default_factory=dict)

    def tile(self, dim: str, size: int) -> int:
        wished = self.tiles.get(dim) or self.tiles.get("neuron" if dim in NEURON_DIMS else dim)
        return wished or max(size or _TILE_IF_EMPTY, _SMALLEST_TILE.get(dim, 1))


def rows_a_block(dim: str, row_bytes: int, wished: int = 0) -> int:
    """The usual number, or the wished one if that is more, as far as memory allows."""
    rows = max(wished, _BLOCK_ROWS.get(dim, _OTHER_BLOCK_ROWS))
    return max(1, min(rows, _BLOCK_BYTES // max(row_bytes, 1)))


def plan_new_arrays(group: GroupLayout, dataset: xr.Dataset, chunking: Chunking) -> None:
    """Add the dataset's arrays that the group lacks. Its earlier rows have padding in them."""
    names = [str(name) for name in dataset.variables if name not in group.arrays]
    new = {name: _plan_array(name, dataset, chunking, group) for name in names}
    for dim in chunking.along:
        if appended := [array for array in new.values() if array.dims[:1] == [dim]]:
            rows = _block_rows(group, dim, appended, chunking)
            extents, stamps = group.extents.setdefault(dim, {}), group.stamps.setdefault(dim, [])
            for array in appended:
                array.chunks[0] = rows
                extents |= {
                    other: [0] * len(stamps) for other in array.dims[1:] if other not in extents
                }
    for name, array in new.items():
        group.add(name, array, is_coordinate=name in dataset.coords)
    group.sizes = {name: 0 for name in new if name in dataset.dims} | group.sizes


def widened(layout: ArrayLayout, dtype: np.dtype[np.generic]) -> ArrayLayout | None:
    """The layout in a type that holds this one too, if there is such a type."""
    if layout.masked and dtype.kind != "f":
        wider = replace(layout, dtype="int64")
    else:
        wider = replace(
            layout, dtype=np.promote_types(layout.memory_dtype, dtype).name, masked=False
        )
    return None if wider == layout else replace(wider, bare_keys=not layout.bare_keys)


def _block_rows(group: GroupLayout, dim: str, arrays: list[ArrayLayout], chunking: Chunking) -> int:
    if dim in group.arrays:
        return group.block_size(dim)
    if chunking.block_size and dim == chunking.along[0]:
        return chunking.block_size
    row_bytes = max(math.prod(array.chunks[1:]) * array.memory_dtype.itemsize for array in arrays)
    return chunking.tiles.get(dim) or rows_a_block(dim, row_bytes)


def _plan_array(
    name: str, dataset: xr.Dataset, chunking: Chunking, group: GroupLayout
) -> ArrayLayout:
    variable = dataset.variables[name]
    dims = list(map(str, variable.dims))
    if name in ("", ".", "..", ROOT_KEY, SPARE_KEY, LOCK_KEY) or set(name) & set("/\\ "):
        raise InputError(f"{name!r} cannot name a stored variable. Use letters, digits and _.")
    if name in ("run", "present"):
        raise InputError(
            f"{name!r} is kept for several runs opened together. Rename it, or if this is one run "
            'of several, select it with sel(run=..., drop=True) and drop "present".'
        )
    if set(dims[1:]) & set(chunking.along):
        raise InputError(f"{name!r} has two appended dimensions, {dims}. Rename one of them.")
    if variable.dtype.kind not in "biufOUT" or variable.dtype.name == "float128":
        raise InputError(f"{name!r} holds {variable.dtype}; an archive takes numbers and text.")
    chunks = [chunking.tile(dim, dataset.sizes[dim]) for dim in dims]
    if dims == [name]:
        chunks = [max(_INDEX_CHUNK, variable.size)]
    is_text = variable.dtype.kind in "OUT"
    layout = ArrayLayout(
        dims, TEXT if is_text else variable.dtype.name, chunks, False, array_attrs(variable.attrs)
    )
    appended = set(dims) & set(chunking.along)
    is_late = any(group.sizes.get(dim) for dim in appended)
    is_ragged = set(dims) > appended and (appended or name in dataset.data_vars)
    needs_padding = (is_late or is_ragged) and not is_text
    return _with_padding(name, variable, layout) if needs_padding else layout


def _with_padding(name: str, variable: xr.Variable, layout: ArrayLayout) -> ArrayLayout:
    """The layout in a type that can stand for no value."""
    wished = variable.encoding.get("dtype") or (name in VARIABLES and VARIABLES[name].stored)
    if wished and np.dtype(wished).kind == "i" and "scale_factor" not in variable.encoding:
        small = replace(layout, dtype=np.dtype(wished).name, masked=True)
        # Lazy values that turn out not to fit widen the array when they are written.
        if variable.chunks or _fits(variable, small):
            return small
    if variable.dtype.kind == "f":
        return layout
    # The fill value is the lowest number, which unsigned data never takes in a signed type.
    signed = np.promote_types(variable.dtype, np.int8)
    return replace(layout, dtype=signed.name if signed.kind == "i" else "int64", masked=True)


def _fits(variable: xr.Variable, layout: ArrayLayout) -> bool:
    try:
        to_stored(variable.values, "", layout)
    except TooNarrowError:
        return False
    return True
