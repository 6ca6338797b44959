"""A committed group as a dataset: lazily and whole, or a few agents in memory."""

import math
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.format.chunks import Rows, read_fixed
from lesionlab.archive.format.codec import digest
from lesionlab.archive.format.datasets import Reader, labelled, lazily, trim
from lesionlab.archive.format.guests import GuestRows, guest_layout, guest_values
from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError
from lesionlab.core.padding import corner
from lesionlab.schema import NEURON_DIMS, VARIABLES

_MOST_BYTES_AT_ONCE = 128 << 20
_BYTES_WORTH_A_TASK = 4 << 20
# Dimensions that are cut to the agents at hand. Those of one tuple keep one length.
_TRIMMED = (("time",), NEURON_DIMS, ("synapse",))
# As a coordinate it stays with a lone variable, and a trend must know whose life was cut short.
_OPENED_AS_COORDINATES = ("death_cause",)
# Their inputs act within the step, which their first archives did not record.
_MODELS_WITH_PROMPT_INPUTS = ("polyworld", "ecology")


class Unread(Protocol):
    def read(self, shape: Sequence[int] = ()) -> NDArray[Any]: ...


@dataclass(frozen=True)
class StoredGroup:
    """One commit's view of a group. It is small, and travels to workers in place of data."""

    location: Location
    layout: GroupLayout
    guests: Mapping[str, xr.Variable] = field(default_factory=dict)  # Read by xarray.
    selection: Indices | None = None  # The rows on disk, if the view has only some agents.
    supplies_lag: bool = False

    def with_guests(self, dataset: xr.Dataset) -> "StoredGroup":
        group = self.layout.copy()
        guests = {str(name): v.to_base_variable() for name, v in dataset.variables.items()}
        for name, variable in guests.items():
            dim = next((dim for dim in group.extents if dim in variable.dims), None)
            rows = group.block_size(dim) if dim else 1
            array = guest_layout(variable, [dim] if dim else [], rows)
            group.add(name, array, is_coordinate=name in (*dataset.coords, *group.coordinates))
            group.sizes = {str(d): n for d, n in variable.sizes.items()} | group.sizes
            if dim is None:
                group.fixed_shapes[name] = list(variable.shape)
                continue
            blocks = -(-group.sizes[dim] // rows)
            for other in array.dims[1:]:
                group.extents[dim].setdefault(other, [variable.sizes[other]] * blocks)
        return replace(self, layout=group, guests={**self.guests, **guests})

    def with_input_lag(self) -> "StoredGroup":
        """For a model whose inputs act within the step, and whose other neurons a step later."""
        group = self.layout.copy()
        attrs = VARIABLES["input_lag"].attrs
        group.add(
            "input_lag", replace(group.arrays["role"], dtype="int8", masked=True, attrs=attrs)
        )
        if "role" in group.fixed_shapes:
            group.fixed_shapes["input_lag"] = group.fixed_shapes["role"]
        return replace(self, layout=group, supplies_lag=True)

    @property
    def coordinates(self) -> list[str]:
        """Those of the lazy dataset, other than the indexes."""
        names = [*self.layout.coordinates, *_OPENED_AS_COORDINATES]
        return [name for name in self.layout.arrays if name in names]

    @property
    def token(self) -> str:
        """Equal for two views only if they read the same values."""
        group = self.layout
        if self.guests:
            return uuid.uuid4().hex
        return digest([self.location.address, group.path, group.stamps, group.digests, group.sizes])

    def unread(self, name: str, positions: Indices) -> Unread:
        """These rows of an appended array. Position -1 stands for a row of padding."""
        if name == "input_lag" and self.supplies_lag:
            return _LagRows(self.unread("role", positions))
        rows = self._on_disk(positions)
        if name in self.guests:
            return GuestRows(self.location, self.guests[name], self.layout.arrays[name], rows)
        return Rows.of(self.location, self.layout, name, rows)

    def column(self, name: str) -> NDArray[Any]:
        """All of a one-dimensional appended array."""
        return self.unread(name, np.arange(self.layout.shape(name)[0])).read()

    def fixed(self, name: str, sizes: Mapping[str, int] | None = None) -> NDArray[Any]:
        """An array that has no appended dimension, padded to ``sizes``."""
        layout = self.layout.arrays[name]
        shape = [(sizes or self.layout.sizes)[dim] for dim in layout.dims]
        if name in self.layout.positional:
            return np.arange(shape[0])
        if name == "input_lag" and self.supplies_lag:
            return _lags(self.fixed("role", sizes))
        if name not in self.guests:
            return read_fixed(self.location, self.layout, name, shape)
        given = guest_values(self.location, self.guests[name], layout)
        values = np.full(shape, layout.stored_fill, layout.stored_dtype)
        values[corner(given.shape)] = given
        return values

    def labels(self, dim: str) -> "pd.Index[Any]":
        if dim not in self.layout.arrays or dim in self.layout.positional:
            return pd.RangeIndex(self.layout.sizes[dim])
        values = self.column(dim) if dim in self.layout.extents else self.fixed(dim)
        return pd.Index(values, dtype=values.dtype)

    def positions_of(self, agents: Any) -> Indices:
        positions = pd.Index(self.column("agent")).get_indexer(pd.Index(agents))
        if (positions < 0).any():
            absent = ", ".join(map(str, np.asarray(agents)[positions < 0][:5]))
            raise InputError(f"{self.location} has no agent {absent}.")
        return positions

    def lazy(self) -> xr.Dataset:
        """The whole group, in Dask chunks of `rows_at_once`."""
        group, token, coordinates = self.layout, self.token, self.coordinates
        values: dict[str, Any] = {name: self.fixed(name) for name in group.fixed_shapes}
        for dim in group.extents:
            rows = self.rows_at_once(dim)
            for name in group.names_along(dim):
                shape, find = group.shape(name), partial(self._reader, name)
                if shape[0] and (shape[1:] or name not in (dim, *coordinates)):
                    dtype, cuttable = group.arrays[name].memory_dtype, self.cuttable_dims(name)
                    values[name] = lazily(
                        find, shape, [rows], dtype, name=name, store=token, cuttable=cuttable
                    )
                else:
                    values[name] = find(set(), (slice(0, shape[0]),))()
        return labelled(group.arrays, values, coordinates, group.attrs)

    def cuttable_dims(self, name: str) -> set[str]:
        """Those along which a block of this array has nothing but padding beyond its extent."""
        array = self.layout.arrays.get(name)
        if array is None or array.padding is None or name in self.layout.fixed_shapes:
            return set()
        return set(array.dims[1:]).intersection(self.layout.positional)

    def _reader(self, name: str, cut: Set[str], slices: tuple[slice, ...]) -> Reader:
        along, *dims = self.layout.arrays[name].dims
        positions = np.arange(slices[0].start, slices[0].stop)
        held = self.sizes_at(along, positions) if cut else {}
        shape = [(held if dim in cut else self.layout.sizes)[dim] for dim in dims]
        return partial(self.unread(name, positions).read, shape)

    def rows_at_once(self, dim: str, sizes: Mapping[str, int] | None = None) -> int:
        """A block's rows, or fewer if one giant agent pads the rest to too much memory.

        Small blocks of results go together, since a task costs more than reading one. Those of an
        archive stay apart, because their analysis may be slow, unless the ``sizes`` of joined runs
        make most rows padding.
        """
        sizes = sizes or self.layout.sizes
        arrays = [self.layout.arrays[name] for name in self.layout.names_along(dim)]
        row = max(a.memory_dtype.itemsize * math.prod(sizes[d] for d in a.dims[1:]) for a in arrays)
        rows = self.layout.block_size(dim)
        while rows > 1 and rows * row > _MOST_BYTES_AT_ONCE:
            rows //= 2
        spread = sizes[dim] / max(self.layout.sizes[dim], 1)
        most = math.inf if self.layout.path else rows * spread
        while 2 * rows <= most and 0 < 2 * rows * row <= _BYTES_WORTH_A_TASK:
            rows *= 2
        return rows

    def batches(self, positions: Indices, most: int) -> Iterator[slice]:
        """Cut a list of agents into runs that fit in memory, at the sizes of their own blocks."""
        start = 0
        while start < len(positions):
            sizes = self.sizes_at("agent", positions[start : start + most])
            count = min(most, self.rows_at_once("agent", sizes))
            yield slice(start, start + count)
            start += count

    def agents(self, positions: Indices, names: Collection[str]) -> xr.Dataset:
        """Such of these variables as exist, for these agents, padded to the largest of them."""
        return self.rows("agent", positions, names, trimmed=True)

    def rows(
        self, along: str, positions: Indices, names: Collection[str], *, trimmed: bool = False
    ) -> xr.Dataset:
        """Such of these variables as exist, at these positions, padded only to their blocks."""
        group = self.layout
        dims = {along} | {
            dim for name in names if name in group.arrays for dim in group.arrays[name].dims
        }
        coordinates = [
            n
            for n in group.coordinates
            if n in group.arrays and dims.issuperset(group.arrays[n].dims)
        ]
        arrays = {
            n: a for n, a in group.arrays.items() if n in names or n in coordinates or n in dims
        }
        shared = {
            d for n in arrays.keys() - dims if n in group.fixed_shapes for d in arrays[n].dims
        }
        if shared.intersection(NEURON_DIMS):
            shared |= dims.intersection(NEURON_DIMS)
        sizes = self.sizes_at(along, positions) | {dim: group.sizes[dim] for dim in shared}
        values = {
            name: self.unread(name, positions).read([sizes[dim] for dim in array.dims[1:]])
            for name, array in arrays.items()
            if name not in group.fixed_shapes
        }
        for family in _TRIMMED if trimmed else ():
            cut = dims.intersection(family)
            if cut and cut.issubset(group.positional) and not cut & shared:
                width = trim(values, arrays, cut, max(sizes[dim] for dim in cut))
                sizes |= {dim: min(width, sizes[dim]) for dim in cut}
        values |= {name: self.fixed(name, sizes) for name in arrays if name in group.fixed_shapes}
        return labelled(arrays, values, coordinates, group.attrs)

    def sizes_at(
        self, along: str, positions: Indices, most: dict[str, int] | None = None
    ) -> dict[str, int]:
        """The lengths of the dimensions in the blocks of these rows, up to ``most``."""
        group, most = self.layout, most or self.layout.sizes
        blocks = set((self._on_disk(positions) // group.block_size(along)).tolist()) - {-1}
        own = {
            dim: max([1, *(lengths[block] for block in blocks)])
            for dim, lengths in group.extents[along].items()
            if dim in group.positional
        }
        width = max(own.get(dim, 0) for dim in NEURON_DIMS)
        own |= {dim: width for dim in NEURON_DIMS if dim in own}
        return most | {dim: min(length, most[dim]) for dim, length in own.items()}

    def _on_disk(self, positions: Indices) -> Indices:
        if self.selection is None:
            return positions
        return np.where(positions < 0, -1, self.selection[positions])


def lacks_input_lag(group: GroupLayout) -> bool:
    # xarray drops the attributes of a format-1 store that it adds to, but the variables still tell.
    is_unnamed = "model" not in group.attrs and {"neuron_group", "birth_cause"} <= set(group.arrays)
    is_prompt = is_unnamed or group.attrs.get("model") in _MODELS_WITH_PROMPT_INPUTS
    return is_prompt and "role" in group.arrays and "input_lag" not in group.arrays


@dataclass(frozen=True)
class _LagRows:
    roles: Unread

    def read(self, shape: Sequence[int] = ()) -> NDArray[Any]:
        return _lags(self.roles.read(shape))


def _lags(roles: NDArray[Any]) -> NDArray[np.float32]:
    return np.select([roles == "input", roles != ""], [0, 1], np.nan).astype(np.float32)
