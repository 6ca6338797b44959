"""Choose the layout of a group from the first data that it gets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from lesionlab.archive.format.layout import TEXT, ArrayLayout, GroupLayout
from lesionlab.archive.writing.attributes import plain_attrs
from lesionlab.core.errors import InputError
from lesionlab.schema import VARIABLES

_BLOCK_BYTES = 32 << 20
_BLOCK_ROWS = {"agent": 64}
_OTHER_BLOCK_ROWS = 512
_INDEX_CHUNK = 4096
_TILE_IF_EMPTY = 64
_SQUARE = ("source", "target")
# The first agents may be far smaller than later ones, which would then need thousands of tiles.
_SMALLEST_TILE = {"time": 128, "neuron": 16, "source": 16, "target": 16, "synapse": 1024}


@dataclass(frozen=True)
class Chunking:
    """Which dimensions are appended, and any wishes for rows a block and lengths of tiles."""

    along: Sequence[str]
    block_size: int | None = None
    tiles: Mapping[str, int] = field(default_factory=dict)

    def tile(self, dim: str, size: int) -> int:
        wished = self.tiles.get(dim) or self.tiles.get("neuron" if dim in _SQUARE else dim)
        return wished or max(size or _TILE_IF_EMPTY, _SMALLEST_TILE.get(dim, 1))


def plan_new_arrays(group: GroupLayout, dataset: xr.Dataset, chunking: Chunking) -> None:
    """Add the dataset's arrays that the group does not have yet."""
    new = {
        str(name): _plan_array(str(name), dataset, chunking)
        for name in dataset.variables
        if name not in group.arrays
    }
    for dim in chunking.along:
        appended = {name: array for name, array in new.items() if array.dims[:1] == [dim]}
        if appended and dim in group.extents:
            raise InputError(
                f"{', '.join(map(repr, appended))} was not in the first append along {dim!r}. "
                "Give the first append every variable, with NaN where there is no value."
            )
        if appended:
            rows = _block_rows(dim, list(appended.values()), chunking)
            for array in appended.values():
                array.chunks[0] = rows
            others = {other for array in appended.values() for other in array.dims[1:]}
            group.extents[dim] = {other: [] for other in sorted(others)}
    group.arrays |= new
    group.coordinates += [n for n in new if n in dataset.coords and n not in dataset.dims]
    group.sizes |= {name: 0 for name in new if name in dataset.dims}


def _block_rows(dim: str, arrays: list[ArrayLayout], chunking: Chunking) -> int:
    if chunking.block_size and dim == chunking.along[0]:
        return chunking.block_size
    if dim in chunking.tiles:
        return chunking.tiles[dim]
    row_bytes = max(math.prod(array.chunks[1:]) * array.memory_dtype.itemsize for array in arrays)
    return max(1, min(_BLOCK_ROWS.get(dim, _OTHER_BLOCK_ROWS), _BLOCK_BYTES // row_bytes))


def _plan_array(name: str, dataset: xr.Dataset, chunking: Chunking) -> ArrayLayout:
    variable = dataset.variables[name]
    dims = list(map(str, variable.dims))
    if not name or name in (".", "..", "zarr.json") or set(name) & set("/\\ "):
        raise InputError(f"{name!r} cannot name a stored variable. Use letters, digits and _.")
    if name in ("run", "present"):
        raise InputError(
            f"{name!r} is kept for several runs opened together. Rename it, or if this is one run "
            'of several, select it with sel(run=..., drop=True) and drop "present".'
        )
    if set(dims[1:]) & set(chunking.along):
        raise InputError(f"{name!r} has two appended dimensions, {dims}. Rename one of them.")
    if variable.dtype.kind not in "biufOUT":
        raise InputError(f"{name!r} holds {variable.dtype}; an archive takes numbers and text.")
    chunks = [chunking.tile(dim, dataset.sizes[dim]) for dim in dims]
    if dims == [name]:
        chunks = [max(_INDEX_CHUNK, variable.size)]
    may_be_padded = name in dataset.data_vars and not set(dims) <= set(chunking.along)
    dtype, masked = _stored_type(name, variable, may_be_padded=may_be_padded)
    return ArrayLayout(dims, dtype, chunks, masked, plain_attrs(variable.attrs))


def _stored_type(name: str, variable: xr.Variable, *, may_be_padded: bool) -> tuple[str, bool]:
    if variable.dtype.kind in "OUT":
        return TEXT, False
    wished = variable.encoding.get("dtype") or (name in VARIABLES and VARIABLES[name].stored)
    if may_be_padded and wished and np.dtype(wished).kind == "i":
        return np.dtype(wished).name, True
    if may_be_padded and variable.dtype.kind != "f":
        # The fill value is the lowest number, which unsigned data never takes in a signed type.
        signed = np.promote_types(variable.dtype, np.int8)
        return (signed.name if signed.kind == "i" else "int64"), True
    return variable.dtype.name, False
