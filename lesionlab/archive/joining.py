"""Join several runs along a labelled ``run`` dimension.

`xarray.concat` would spread every run over the agents of all the others in its task graph. Here a
variable is one layer of the graph, however many runs and agents there are.
"""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.format.codec import digest
from lesionlab.archive.format.datasets import Reader, labelled, lazily
from lesionlab.archive.format.layout import TEXT, ArrayLayout
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.runs import Facts, check_same_units, run_coordinates, shared_attrs
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError
from lesionlab.core.padding import check_one_clock
from lesionlab.schema import NEURON_DIMS

Axes = Mapping[str, "pd.Index[Any]"]

_MOST_VALUES_OF_A_LOADED_COORDINATE = 4_000_000
_WHERE_A_RUN_LACKS_IT = {"input_lag": 1}


def join_runs(groups: Mapping[str, StoredGroup], facts: Facts) -> xr.Dataset:
    """One dataset in which ``present`` tells each run's agents from padding."""
    layouts = [group.layout for group in groups.values()]
    check_same_units(layouts)
    labels = [{dim: group.labels(dim) for dim in group.layout.sizes} for group in groups.values()]
    dims = dict.fromkeys(dim for own in labels for dim in own)
    wanted = list(map(_with_nodes, labels))
    axes = {dim: _union(dim, [own[dim] for own in wanted if dim in own]) for dim in dims}
    axes.setdefault("agent", pd.Index([], dtype=int))
    runs = [_Run.of(group, own, axes) for group, own in zip(groups.values(), labels, strict=True)]
    coordinates = {name for group in groups.values() for name in group.coordinates}
    token = digest([group.token for group in groups.values()])
    arrays, values = {}, {}
    for name in dict.fromkeys(name for layout in layouts for name in layout.arrays):
        if name in axes:
            arrays[name] = next(one.arrays[name] for one in layouts if name in one.arrays)
            values[name] = axes[name].to_numpy()
        else:
            variable = _Variable.of(name, runs, axes)
            arrays[name], values[name] = variable.joined(token, is_coordinate=name in coordinates)
    present = np.zeros((len(runs), len(axes["agent"])), bool)
    for row, own in zip(present, labels, strict=True):
        row[axes["agent"].get_indexer(own.get("agent", axes["agent"][:0]))] = True
    joined = labelled(arrays, values, coordinates, shared_attrs([one.attrs for one in layouts]))
    coords = run_coordinates({label: facts[label] for label in groups})
    # A variable of the user's own, such as a condition for each agent, keeps its name.
    coords = {name: labels for name, labels in coords.items() if name not in (*arrays, *axes)}
    return joined.assign_coords(coords | {"present": (("run", "agent"), present)})


def _with_nodes(labels: Axes) -> Axes:
    """The neurons of a run without wiring count as sources and targets, or they would be cut."""
    own = [labels[dim] for dim in NEURON_DIMS if dim in labels]
    return {**dict.fromkeys(NEURON_DIMS, own[0]), **labels} if own else labels


def _union(dim: str, indexes: Sequence["pd.Index[Any]"]) -> "pd.Index[Any]":
    if len({index.dtype.kind == "O" for index in indexes if len(index)}) > 1:
        raise InputError(
            f"Some of the runs number their {dim}s and some name them. Open them apart."
        )
    longest = max(indexes, key=len)
    others = [index for index in indexes if not index.equals(longest[: len(index)])]
    labels = indexes[0].append([longest, *others]).unique() if others else longest
    # Text such as incept, birth, death keeps its order.
    if dim == "agent" or (others and labels.dtype.kind != "O"):
        labels = labels.sort_values()
    if dim == "time":
        check_one_clock(labels, indexes)
    return labels.astype(longest.dtype) if labels.dtype.kind == "O" else labels


@dataclass(frozen=True)
class _Run:
    """``moved`` has the labels of the dimensions that need more than padding at their end."""

    group: StoredGroup
    moved: Axes
    sizes: dict[str, int]  # To read each dimension at.

    @classmethod
    def of(cls, group: StoredGroup, own: Axes, axes: Axes) -> "_Run":
        positional = group.layout.positional
        moved = {
            dim: labels
            for dim, labels in own.items()
            if dim in group.layout.extents
            or not labels.equals(axes[dim][: len(labels)] if dim in positional else axes[dim])
        }
        return cls(group, moved, {dim: len(moved.get(dim, axes[dim])) for dim in own})


@dataclass(frozen=True)
class _Variable:
    name: str
    runs: Sequence[_Run]
    axes: Axes
    layout: ArrayLayout  # Without the dimension of the runs.
    rows: int  # At once along the first dimension, or 0 if no run appends to it.

    @classmethod
    def of(cls, name: str, runs: Sequence[_Run], axes: Axes) -> "_Variable":
        groups = [run.group for run in runs if name in run.group.layout.arrays]
        arrays = [group.layout.arrays[name] for group in groups]
        appended = [g for g in groups if name not in g.layout.fixed_shapes]
        first = [group.layout.arrays[name] for group in appended[:1]]
        dims = list(dict.fromkeys(dim for array in (*first, *arrays) for dim in array.dims))
        sizes = {dim: len(labels) for dim, labels in axes.items()}
        largest = max(appended, key=lambda group: group.layout.sizes[dims[0]], default=None)
        rows = largest.rows_at_once(dims[0], sizes) if largest else 0
        types = {(array.dtype, array.masked) for array in arrays}
        layout = replace(arrays[0], dims=dims)
        if len(types) > 1:
            if any(dtype == TEXT for dtype, _ in types):
                raise InputError(f"{name!r} is text in some runs only. Open them apart.")
            dtype = np.result_type(*{array.memory_dtype for array in arrays})
            layout = replace(layout, dtype=dtype.name, masked=False)
        is_padded = len(groups) < len(runs) or any(
            group.layout.sizes[dim] < sizes[dim]
            for group, array in zip(groups, arrays, strict=True)
            for dim in array.dims
        )
        if is_padded and layout.padding is None:
            layout = replace(layout, dtype="float64")
        return cls(name, runs, {dim: axes[dim] for dim in dims}, layout, rows)

    def joined(self, token: str, *, is_coordinate: bool) -> tuple[ArrayLayout, Any]:
        layout = replace(self.layout, dims=["run", *self.layout.dims])
        shape = [len(self.runs), *map(len, self.axes.values())]
        is_small = len(shape) == 2 and math.prod(shape) <= _MOST_VALUES_OF_A_LOADED_COORDINATE
        if self.rows and shape[1] and not (is_coordinate and is_small):
            own = [run.group.cuttable_dims(self.name) - set(run.moved) for run in self.runs]
            return layout, lazily(
                self._reader,
                shape,
                [1, self.rows],
                layout.memory_dtype,
                name=self.name,
                store=token,
                cuttable=set.intersection(*own),
            )
        each = [self._reader(set(), (slice(at, at + 1), slice(None)))() for at in range(shape[0])]
        values = np.concatenate(each)
        if is_coordinate and not self.rows and (shared := self._shared(values)) is not None:
            return self.layout, shared
        return layout, values

    def _shared(self, values: NDArray[Any]) -> NDArray[Any] | None:
        """The values without the dimension of the runs, if those that have them agree."""
        known = values != "" if values.dtype.hasobject else ~np.isnan(values)
        shared = np.take_along_axis(values, known.argmax(axis=0, keepdims=True), axis=0)[0, ...]
        if not ((values == shared) | ~known).all():
            return None
        arrays = (run.group.layout.arrays for run in self.runs)
        own = next(each[self.name] for each in arrays if self.name in each)
        is_whole = own.padding is None and known.any(axis=0).all()
        return shared.astype(own.memory_dtype) if is_whole else shared

    def _reader(self, cut: Set[str], slices: tuple[slice, ...]) -> Reader:
        run, name, dims = self.runs[slices[0].start], self.name, self.layout.dims
        axes = {
            dim: self.axes[dim][slices[1]] if dim == dims[0] else self.axes[dim] for dim in dims
        }
        shape = list(map(len, axes.values()))
        own = run.group.layout.arrays.get(name)
        if own is None:
            fill = _WHERE_A_RUN_LACKS_IT.get(name, self.layout.padding)
            return partial(np.full, [1, *shape], fill, self.layout.memory_dtype)
        places = {
            dim: run.moved[dim].get_indexer(axes[dim]) for dim in own.dims if dim in run.moved
        }
        read: Reader
        if name in run.group.layout.fixed_shapes:
            read = partial(run.group.fixed, name, run.sizes)
            if self.rows and dims[0] in own.dims and dims[0] not in places:
                places[dims[0]] = np.arange(run.sizes[dims[0]])[slices[1]]
            taken = list(places)
        else:
            rows, sizes = places[own.dims[0]], dict(run.sizes)
            if cut:
                extent = run.group.sizes_at(own.dims[0], rows, run.sizes)
                sizes |= {dim: extent[dim] for dim in dims if dim in cut}
                shape = [extent[dim] if dim in cut else len(axes[dim]) for dim in dims]
            read = partial(run.group.unread(name, rows).read, [sizes[dim] for dim in own.dims[1:]])
            taken = list(places)[1:]
        held = {dim: run.group.layout.sizes[dim] for dim in own.dims if dim not in places}
        return partial(_laid_out, read, own, places, taken, held, self.layout, shape)


def _laid_out(
    read: Reader,
    own: ArrayLayout,
    places: Mapping[str, Indices],
    taken: Sequence[str],
    held: Mapping[str, int],
    layout: ArrayLayout,
    shape: Sequence[int],
) -> NDArray[Any]:
    """One run's values on the joint axes.

    ``places`` has the run's own position of each label, or -1, and the values are yet to be put in
    that order along ``taken``. Along other dimensions the run has ``held`` labels, then padding.
    """
    values = read().astype(layout.memory_dtype, copy=False)
    for axis, dim in enumerate(own.dims):
        if dim in taken and values.shape[axis]:
            values = values.take(places[dim], axis)
        elif dim in taken:
            values = np.insert(values, [0] * len(places[dim]), layout.stored_fill, axis)
        if layout.padding is not None and (dim in taken or own.padding is None):
            absent = places[dim] < 0 if dim in places else slice(held[dim], None)
            np.moveaxis(values, axis, 0)[absent] = layout.padding
    sizes = dict(zip(layout.dims, shape, strict=True))
    spread = xr.Variable(own.dims, values, fastpath=True).set_dims(sizes)
    return np.asarray(spread.data)[None]
