"""Write one dataset's chunks, wherever it is held. Nothing here commits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.archive.format.attributes import array_attrs, given_attrs
from lesionlab.archive.format.chunks import read_fixed
from lesionlab.archive.format.codec import TooNarrowError, to_stored
from lesionlab.archive.format.layout import GroupLayout, is_our_array
from lesionlab.archive.format.location import ROOT_KEY, Location
from lesionlab.archive.format.nodes import is_unedited, parsed
from lesionlab.archive.writing.blocks import widen, write_fixed, write_rows
from lesionlab.archive.writing.planning import Chunking, plan_new_arrays, widened
from lesionlab.archive.writing.tidying import checked, tidied
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.padding import check_one_clock, counts_up, text_padding
from lesionlab.inputs import align_labels
from lesionlab.inputs.stacking import FAMILIES, by_position, with_nodes
from lesionlab.schema import NEURON_DIMS

Result = TypeVar("Result")

# Where each agent brings labels of its own, an axis of them all would be nearly all padding.
_MOST_LABELS_OF_ANY_AXIS = 64
_MOST_LABELS_FOR_EACH_OF_AN_AGENT = 4


@dataclass(frozen=True)
class Receipt:
    """What was written to one block: all that the committing process needs to know."""

    dim: str
    rows: range
    extent: dict[str, int]
    stamp: str
    labels: list[Any]


Written = tuple[dict[str, GroupLayout], dict[str, list[Receipt]]]


class OutgrownError(Exception):
    """The data needs a change to a layout that other processes are writing by."""


def write_data(
    location: Location,
    chunking: Chunking,
    groups: Mapping[str, GroupLayout],
    data: xr.Dataset | Mapping[str, xr.Dataset],
    *,
    rows: range | None = None,
    settled: bool = False,
) -> Written:
    """Write a dataset, or several by group, and return the changed layouts and the receipts.

    The data goes after the last row, or at ``rows``. If the layouts are ``settled`` they are only
    read, so that many processes can write at once, and the receipts are left to `record`.
    """
    changed, receipts = {}, {}
    datasets: Mapping[str, Any] = data if isinstance(data, dict) else {"": data}
    for path, dataset in datasets.items():
        group = groups.get(path) or GroupLayout(path)
        starts = group.sizes | ({chunking.along[0]: rows.start} if rows else {})
        dataset = tidied(dataset if path else _for_archive(group, dataset), starts, chunking.along)
        if rows and dataset.sizes[chunking.along[0]] != len(rows):
            raise InputError(f"build must return one row for each of its {len(rows)} items.")
        if not settled:
            group = changed[path] = group.copy()
            group.attrs = given_attrs(dataset.attrs) | group.attrs
        writing = _Writing(location, group, settled)
        if not settled:
            writing.extend_layout(dataset, chunking)
        receipts[path] = writing.write(dataset, starts)
    return changed, receipts


def record(location: Location, group: GroupLayout, receipt: Receipt) -> None:
    """Make a written block part of the group."""
    block = receipt.rows.start // group.block_size(receipt.dim)
    for other, lengths in group.extents[receipt.dim].items():
        lengths[block:] = [receipt.extent[other]]
    group.stamps[receipt.dim][block:] = [receipt.stamp]
    group.sizes[receipt.dim] = receipt.rows.stop
    _grow(location, group, receipt.extent)


def _for_archive(group: GroupLayout, data: object) -> xr.Dataset:
    dataset, labelled = checked(data), set(group.fixed_shapes).difference(group.positional)
    for kind, dims in FAMILIES.items():
        if f"{kind}_id" in group.arrays:
            dataset = by_position(dataset, kind)
        elif f"{kind}_id" in dataset and labelled.intersection(dims):
            # The earlier agents share their labels, so positions would be taken for labels.
            dataset = align_labels(dataset)
    return with_nodes(dataset, group.sizes)


def _grow(location: Location, group: GroupLayout, sizes: Mapping[Any, int]) -> None:
    for dim in group.positional:
        if sizes.get(dim, 0) > group.sizes[dim]:
            group.sizes[dim] = sizes[dim]
            write_fixed(location, group, dim, np.arange(sizes[dim]))


@dataclass(frozen=True)
class _Writing:
    location: Location
    group: GroupLayout
    settled: bool

    def extend_layout(self, dataset: xr.Dataset, chunking: Chunking) -> None:
        """Give the group the dataset's new arrays and labels."""
        group = self.group
        new = [str(name) for name in dataset.variables if name not in group.arrays]
        self._refuse_taken([*map(group.key, new), *([] if group.arrays else [group.path])])
        earlier = [dim for dim in NEURON_DIMS if dim in group.fixed_shapes and not group.path]
        plan_new_arrays(group, dataset, chunking)
        for dim in NEURON_DIMS:
            if earlier and dim in new:  # As `with_nodes` does, for the earlier agents.
                self._extend_labels(dim, self._labels(earlier[0]))
        for dim in map(str, dataset.dims):
            if dim not in group.extents:
                self._extend_labels(dim, dataset.indexes[dim])
        dataset = self._aligned(dataset)
        for name in new:
            variable = dataset.variables[name]
            if name not in group.fixed_shapes and not set(variable.dims) & set(group.extents):
                self._write_fixed(name, variable.values)
        _grow(self.location, group, dataset.sizes)

    def _refuse_taken(self, folders: list[str]) -> None:
        keys = [f"{folder}/{ROOT_KEY}" for folder in folders if folder]
        for key, content in zip(keys, self.location.read_many(keys), strict=True):
            # A copy of a store may have arrays from a later commit than its catalogue's.
            if content and not (is_unedited(content) and is_our_array(parsed(content) or {})):
                raise StoreError(
                    f"{self.location}/{key} was put there by another program, and lesionlab needs "
                    "that name. Move its folder out of the store."
                )

    def _extend_labels(self, dim: str, incoming: "pd.Index[Any]") -> None:
        group = self.group
        if not incoming.is_unique:
            raise InputError(f"The labels along {dim!r} repeat. Give each its own.")
        if counts_up(incoming):
            if dim not in group.fixed_shapes:
                group.positional.append(dim)
                group.sizes[dim] = max(group.sizes[dim], len(incoming))
                self._write_fixed(dim, np.arange(group.sizes[dim]))
            if dim in group.positional:
                return
        stored = self._labels(dim) if dim in group.fixed_shapes else incoming[:0]
        if len(stored) and (stored.dtype.kind == "O") != (incoming.dtype.kind == "O"):
            raise InputError(f"Label {dim!r} with text in every append, or with numbers in each.")
        labels = stored.append(incoming[~incoming.isin(stored)])
        if dim == "time":
            check_one_clock(labels, [stored, incoming])
        if dim in group.positional and not counts_up(labels):
            group.positional.remove(dim)
        if len(labels) > len(stored) or dim not in group.fixed_shapes:
            if dim in NEURON_DIMS and not group.path:
                _check_mostly_shared(dim, len(labels), len(incoming))
            self._write_fixed(dim, labels.to_numpy())
            group.sizes[dim] = len(labels)

    def _aligned(self, dataset: xr.Dataset) -> xr.Dataset:
        """The dataset with each label at its stored position."""
        group = self.group
        if any(name not in group.arrays for name in dataset.variables):
            raise OutgrownError
        indexers = {}
        for dim, incoming in dataset.indexes.items():
            if dim in group.extents or (dim in group.positional and counts_up(incoming)):
                continue
            stored = self._labels(str(dim))
            if not incoming.isin(stored).all():
                raise OutgrownError
            if not incoming.equals(stored[: len(incoming)]):
                indexers[dim] = stored
        return dataset.reindex(indexers, fill_value=text_padding(dataset)) if indexers else dataset

    def write(self, dataset: xr.Dataset, starts: Mapping[str, int]) -> list[Receipt]:
        """Write the dataset from the given row of each appended dimension on."""
        group = self.group
        dataset = self._aligned(dataset)
        self._check_against_layout(dataset)
        receipts = []
        is_lazy = any(v.chunks for name, v in dataset.variables.items() if name not in dataset.dims)
        for dim in group.extents:
            start = starts.get(dim, 0)
            for rows in group.spans(dim, start, start + dataset.sizes.get(dim, 0)):
                names = [name for name in group.names_along(dim) if name in dataset.variables]
                block = dataset
                if len(rows) < dataset.sizes[dim] or is_lazy:
                    part = {dim: slice(rows.start - start, rows.stop - start)}
                    block = dataset[names].isel(part).compute()
                receipts.append(self._write_block(block, names, dim, rows, dataset.sizes))
                if not self.settled:
                    record(self.location, group, receipts[-1])
        return receipts

    def _write_block(
        self, block: xr.Dataset, names: list[str], dim: str, rows: range, sizes: Mapping[Any, int]
    ) -> Receipt:
        group = self.group
        index, held = divmod(rows.start, group.block_size(dim))
        extent = {
            other: max(sizes.get(other, 0), lengths[index] if held else 0)
            for other, lengths in group.extents[dim].items()
        }
        values = {n: block.variables[n].transpose(*group.arrays[n].dims).values for n in names}
        stamp = self._widening(lambda: write_rows(self.location, group, dim, rows.start, values))
        return Receipt(dim, rows, extent, stamp, block.indexes[dim].tolist())

    def _write_fixed(self, name: str, values: Any) -> None:
        self._widening(lambda: write_fixed(self.location, self.group, name, values))

    def _widening(self, write: Callable[[], Result]) -> Result:
        """Write, after widening each array whose type is too narrow for its new values."""
        while True:
            try:
                return write()
            except TooNarrowError as error:
                wider = widened(self.group.arrays[error.name], error.dtype)
                if wider is None:
                    raise
                if self.settled:
                    raise OutgrownError from None
                widen(self.location, self.group, error.name, wider)

    def _check_against_layout(self, dataset: xr.Dataset) -> None:
        group = self.group
        for name, layout in group.arrays.items():
            variable = dataset.variables.get(name)
            if variable is None:
                needed = name not in group.fixed_shapes and layout.dims[0] in dataset.dims
                if needed and layout.padding is None:
                    raise InputError(
                        f"{name!r} is missing, and as {layout.dtype} it cannot be NaN."
                    )
                continue
            if set(variable.dims) != set(layout.dims):
                raise InputError(
                    f"{name!r} is stored over {layout.dims}, not {list(variable.dims)}."
                )
            ours, units = layout.attrs.get("units"), variable.attrs.get("units")
            if units not in (None, ours) and array_attrs(variable.attrs)["units"] != ours:
                raise InputError(f"{name!r} is stored in units of {ours!r}, not {units!r}.")
            if name in group.fixed_shapes and name not in group.sizes:
                self._check_shared(name, variable.transpose(*layout.dims).values)

    def _check_shared(self, name: str, given: Any) -> None:
        stored = read_fixed(self.location, self.group, name)
        is_text = stored.dtype.hasobject or given.dtype.kind in "OUT"
        given = to_stored(given, name, self.group.arrays[name]) if is_text else given
        if not np.array_equal(given, stored, equal_nan=not is_text):
            raise InputError(
                f"{name!r} differs from the stored one, which all rows share. Give it the "
                f"dimension {next(iter(self.group.extents))!r} from the first append on."
            )

    def _labels(self, dim: str) -> "pd.Index[Any]":
        return pd.Index(read_fixed(self.location, self.group, dim))


def _check_mostly_shared(dim: str, n_labels: int, n_own: int) -> None:
    if n_labels > max(_MOST_LABELS_OF_ANY_AXIS, _MOST_LABELS_FOR_EACH_OF_AN_AGENT * n_own):
        raise InputError(
            f"The agents keep bringing new labels along {dim!r} ({n_labels:,} so far, and "
            f"{n_own:,} in this append), so the archive would be nearly all padding. From the "
            "first append on, store them by position, with their own labels in neuron_id: "
            "recording([activation], neurons=[labels], ...) does that."
        )
