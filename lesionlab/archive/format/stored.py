"""A committed group as a dataset: lazily and whole, or a few agents in memory."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.format.chunks import Rows, read_fixed
from lesionlab.archive.format.layout import ArrayLayout, GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.core.errors import InputError

_MOST_BYTES_AT_ONCE = 128 << 20
_BYTES_WORTH_A_TASK = 4 << 20


@dataclass(frozen=True)
class StoredGroup:
    """One commit's view of a group. It is small, and travels to workers in place of data."""

    location: Location
    layout: GroupLayout

    def column(self, name: str) -> NDArray[Any]:
        """All of a one-dimensional appended array."""
        return self._rows(name).read(np.arange(self.layout.shape(name)[0]))

    def positions_of(self, agents: Any) -> NDArray[np.intp]:
        positions = pd.Index(self.column("agent")).get_indexer(pd.Index(agents))
        if (positions < 0).any():
            absent = ", ".join(map(str, np.asarray(agents)[positions < 0][:5]))
            raise InputError(f"{self.location} has no agent {absent}.")
        return positions

    def lazy(self, widths: Mapping[str, int] | None = None, agents: Any = None) -> xr.Dataset:
        """The whole group, in Dask chunks of `rows_at_once`.

        ``widths`` pads positional dimensions further, and ``agents`` gives the agents' order, with
        padding for those that the group lacks. Neither costs any more tasks.
        """
        group = self.layout
        sizes = group.sizes | {d: n for d, n in (widths or {}).items() if d in group.positional}
        values = {name: self._fixed(name, sizes) for name in group.fixed_shapes}
        for dim in group.extents:
            own = self.column(dim)
            labels = np.asarray(agents) if dim == "agent" and agents is not None else own
            positions = pd.Index(own).get_indexer(pd.Index(labels))
            names = [name for name in group.names_along(dim) if name != dim]
            values |= {dim: labels} | self._lazy_rows(dim, names, positions, sizes)
        return self._with_lag(self._dataset({name: values[name] for name in group.arrays}))

    def rows_at_once(self, dim: str, sizes: Mapping[str, int] | None = None) -> int:
        """A block's rows, or fewer if one giant agent pads the rest to too much memory.

        Small blocks of results go together, since a task costs more than reading one. Those of an
        archive stay apart, because their analysis may be slow.
        """
        sizes = sizes or self.layout.sizes
        arrays = [self.layout.arrays[name] for name in self.layout.names_along(dim)]
        row = max(a.memory_dtype.itemsize * math.prod(sizes[d] for d in a.dims[1:]) for a in arrays)
        rows = self.layout.block_size(dim)
        while rows > 1 and rows * row > _MOST_BYTES_AT_ONCE:
            rows //= 2
        while self.layout.path and 0 < 2 * rows * row <= _BYTES_WORTH_A_TASK:
            rows *= 2
        return rows

    def agents(self, positions: NDArray[np.intp], names: Collection[str]) -> xr.Dataset:
        if "input_lag" in names and "input_lag" not in self.layout.arrays:
            return self._with_lag(self.rows("agent", positions, [*names, "role"]))
        return self.rows("agent", positions, names)

    def _with_lag(self, dataset: xr.Dataset) -> xr.Dataset:
        from lesionlab.schema import described
        from lesionlab.schema.models import POLYWORLD_MODELS

        lacks = "role" in dataset and "input_lag" not in dataset and not self.layout.path
        if not lacks or dataset.attrs.get("model") not in POLYWORLD_MODELS:
            return dataset
        role = dataset["role"]
        lag = (role != "input").astype(np.float32).where(role != "")
        return described(dataset.assign(input_lag=lag.drop_attrs(deep=False)))

    def rows(self, along: str, positions: NDArray[np.intp], names: Collection[str]) -> xr.Dataset:
        """Such of these variables as exist, at these positions, padded only to their blocks."""
        group = self.layout
        names = [name for name in group.arrays if name in names]
        dims = {along} | {dim for name in names for dim in group.arrays[name].dims}
        names += [name for name in group.coordinates if dims.issuperset(group.arrays[name].dims)]
        shared = {dim for n in names if n in group.fixed_shapes for dim in group.arrays[n].dims}
        blocks = positions // group.block_size(along)
        sizes = {dim: group.sizes[dim] for dim in dims} | {along: len(positions)}
        for dim in dims.intersection(group.positional, group.extents[along]) - shared:
            sizes[dim] = max(group.extents[along][dim][block] for block in np.unique(blocks))
        return self._dataset(
            {
                name: self._fixed(name, sizes)
                if name in group.fixed_shapes
                else _read(self._rows(name), [sizes[dim] for dim in array.dims[1:]], positions)
                for name, array in group.arrays.items()
                if name in dims or name in names
            }
        )

    def _rows(self, name: str) -> Rows:
        return Rows.of(self.location, self.layout, name)

    def _lazy_rows(
        self, dim: str, names: list[str], positions: NDArray[np.intp], sizes: Mapping[str, int]
    ) -> dict[str, Any]:
        import dask.array
        from dask.tokenize import tokenize

        from lesionlab.core.pieces import Pieces

        chunks = dask.array.core.normalize_chunks(self.rows_at_once(dim, sizes), positions.shape)
        pieces = Pieces(positions, chunks)
        token = tokenize(repr(self.location), self.layout.attrs, pieces)
        values = {}
        for name in names:
            layout = self.layout.arrays[name]
            shape = [sizes[other] for other in layout.dims[1:]]
            read = partial(_read, self._rows(name), shape)
            if not len(positions) or (not shape and name in self.layout.coordinates):
                values[name] = read(positions)
                continue
            dtype = _padded_dtype(layout, positions)
            values[name] = dask.array.blockwise(
                partial(read, dtype=dtype),
                layout.dims,
                pieces,
                [dim],
                new_axes=dict(zip(layout.dims[1:], shape, strict=True)),
                name=f"read-{name}-{tokenize(token, self.layout.key(name), shape)}",
                align_arrays=False,
                meta=np.empty([0] * len(layout.dims), dtype),
            )
        return values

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


def _padded_dtype(layout: ArrayLayout, positions: NDArray[np.intp]) -> np.dtype[Any]:
    """Whole numbers become floats if some rows are padding."""
    widened = layout.padding is None and (positions < 0).any()
    return np.dtype(float) if widened else layout.memory_dtype


def _read(
    rows: Rows, shape: list[int], positions: NDArray[np.intp], dtype: np.dtype[Any] | None = None
) -> NDArray[Any]:
    dtype = _padded_dtype(rows.layout, positions) if dtype is None else dtype
    values = rows.read(positions, shape).astype(dtype, copy=False)
    if dtype != rows.layout.memory_dtype:
        values[positions < 0] = np.nan
    return values
