"""A committed group as a dataset: lazily and whole, or a few agents in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.chunks import read_box, read_fixed, read_rows
from lesionlab.archive.layout import ArrayLayout, GroupLayout
from lesionlab.archive.location import Location
from lesionlab.archive.padding import corner
from lesionlab.core.errors import InputError


@dataclass(frozen=True)
class StoredGroup:
    """One commit's view of a group. It is small, and travels to workers in place of data."""

    location: Location
    layout: GroupLayout

    def column(self, name: str) -> NDArray[Any]:
        """All of a one-dimensional appended array."""
        rows = range(self.layout.shape(name)[0])
        return read_rows(self.location, self.layout, name, rows)

    def positions_of(self, agents: Any) -> NDArray[np.intp]:
        positions = pd.Index(self.column("agent")).get_indexer(pd.Index(agents))
        if (positions < 0).any():
            absent = ", ".join(map(str, np.asarray(agents)[positions < 0][:5]))
            raise InputError(f"{self.location} has no agent {absent}.")
        return positions

    def lazy(self, widths: Mapping[str, int] | None = None) -> xr.Dataset:
        """The whole group, with one Dask chunk for each block.

        ``widths`` pads positional dimensions further, at no cost in tasks.
        """
        group = self.layout
        sizes = group.sizes | {d: n for d, n in (widths or {}).items() if d in group.positional}
        return self._dataset({name: self._lazy_values(name, sizes) for name in group.arrays})

    def agents(self, positions: NDArray[np.intp], names: Collection[str]) -> xr.Dataset:
        return self.rows("agent", positions, names)

    def rows(self, along: str, positions: NDArray[np.intp], names: Collection[str]) -> xr.Dataset:
        """Such of these variables as exist, at rising positions, padded only to their blocks."""
        group = self.layout
        names = [name for name in group.arrays if name in names]
        dims = {along} | {dim for name in names for dim in group.arrays[name].dims}
        names += [name for name in group.coordinates if dims.issuperset(group.arrays[name].dims)]
        shared = {dim for n in names if n in group.fixed_shapes for dim in group.arrays[n].dims}
        blocks = positions // group.block_size(along)
        sizes = {dim: group.sizes[dim] for dim in dims} | {along: len(positions)}
        for dim in dims.intersection(group.positional, group.extents[along]) - shared:
            sizes[dim] = max(group.extents[along][dim][block] for block in np.unique(blocks))
        parts = np.split(positions, np.flatnonzero(np.diff(blocks)) + 1)
        return self._dataset(
            {
                name: self._fixed(name, sizes)
                if name in group.fixed_shapes
                else self._rows_at(name, parts, sizes)
                for name in group.arrays
                if name in dims or name in names
            }
        )

    def _dataset(self, values: dict[str, Any]) -> xr.Dataset:
        group = self.layout
        variables = {}
        for name, array in values.items():
            layout = group.arrays[name]
            # xarray would hand text to pandas, which guesses at dates in it.
            variables[name] = xr.Variable(layout.dims, array, dict(layout.attrs), fastpath=True)
            if layout.masked:
                variables[name].encoding = {"dtype": layout.dtype, "_FillValue": layout.stored_fill}
        coords = {
            name: variables.pop(name)
            for name in values
            if name in group.sizes or name in group.coordinates
        }
        return xr.Dataset(variables, coords, dict(group.attrs))

    def _fixed(self, name: str, sizes: Mapping[str, int]) -> NDArray[Any]:
        if name in self.layout.positional:
            return np.arange(sizes[name])
        shape = [sizes[dim] for dim in self.layout.arrays[name].dims]
        return read_fixed(self.location, self.layout, name, shape)

    def _rows_at(
        self, name: str, parts: list[NDArray[np.intp]], sizes: Mapping[str, int]
    ) -> NDArray[Any]:
        shape = [sizes[dim] for dim in self.layout.arrays[name].dims[1:]]
        pieces = []
        for part in parts:
            rows = range(int(part[0]), int(part[-1]) + 1)
            values = read_rows(self.location, self.layout, name, rows, [len(rows), *shape])
            pieces.append(values if len(part) == len(rows) else values[part - rows.start])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _lazy_values(self, name: str, sizes: Mapping[str, int]) -> Any:
        import dask.array
        from dask.tokenize import tokenize

        group, layout = self.layout, self.layout.arrays[name]
        if name in group.fixed_shapes:
            return self._fixed(name, sizes)
        dim, *others = layout.dims
        shape = [sizes[other] for other in others]
        if not group.sizes[dim]:
            return np.empty([0, *shape], layout.memory_dtype)
        if not others and (name == dim or name in group.coordinates):
            return self.column(name)
        blocks = group.spans(dim, 0, group.sizes[dim])
        extents = np.array([group.extents[dim][other] for other in others], np.int32)
        read = partial(_read_block, self.location, group.key(name), layout, extents, shape)
        source = (repr(self.location), group.key(name), group.sizes, shape)
        return dask.array.map_blocks(
            read,
            name=f"read-{name}-{tokenize(source)}",
            chunks=(tuple(map(len, blocks)), *((n,) for n in shape)),
            meta=np.empty([0] * len(layout.dims), layout.memory_dtype),
            dtype=layout.memory_dtype,
        )


def _read_block(
    location: Location,
    key: str,
    layout: ArrayLayout,
    extents: NDArray[np.int32],
    shape: list[int],
    block_info: Any,
) -> NDArray[Any]:
    start, stop = block_info[None]["array-location"][0]
    extent = [int(lengths[start // layout.chunks[0]]) for lengths in extents]
    box = (slice(start, stop), *corner(extent))
    return read_box(location, key, layout, box, [stop - start, *shape])
