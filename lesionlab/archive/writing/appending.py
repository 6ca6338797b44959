"""Write one dataset's chunks, wherever it is held. Nothing here commits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.archive.format.chunks import Rows, read_fixed, to_stored, write_parts
from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.archive.writing.attributes import own_attrs
from lesionlab.archive.writing.planning import Chunking, plan_new_arrays
from lesionlab.core.errors import InputError
from lesionlab.core.padding import check_one_clock
from lesionlab.inputs import require
from lesionlab.schema import VARIABLES, described


@dataclass(frozen=True)
class Receipt:
    """What was written to one block: all that the committing process needs to know."""

    dim: str
    rows: range
    extent: dict[str, int]
    labels: list[Any]


Written = tuple[dict[str, GroupLayout], dict[str, list[Receipt]]]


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
    read, so that many processes can write at once.
    """
    changed, receipts = {}, {}
    datasets: Mapping[str, Any] = data if isinstance(data, dict) else {"": data}
    for path, dataset in datasets.items():
        group = groups.get(path) or GroupLayout(path)
        starts = group.sizes | ({chunking.along[0]: rows.start} if rows else {})
        dataset = _tidied(dataset, starts, chunking)
        if rows and dataset.sizes[chunking.along[0]] != len(rows):
            raise InputError(f"build must return one row for each of its {len(rows)} items.")
        if not settled:
            group = changed[path] = group.copy()
            group.attrs = own_attrs(dataset.attrs) | group.attrs
            _extend_layout(location, group, dataset, chunking)
        receipts[path] = _write_rows(location, group, dataset, starts)
    return changed, receipts


def _tidied(dataset: xr.Dataset, starts: dict[str, int], chunking: Chunking) -> xr.Dataset:
    """The dataset checked against the data model, labelled, with appended dimensions first."""
    if not isinstance(dataset, xr.Dataset):
        raise InputError(
            f"Append an xarray Dataset, not {type(dataset).__name__}; recording() makes one."
        )
    require(dataset, *(str(name) for name in dataset.data_vars if name in VARIABLES))
    if not set(chunking.along) & set(dataset.dims):
        dataset = _as_one_row(dataset, chunking.along[0])
    along = [dim for dim in chunking.along if dim in dataset.dims]
    numbered = {
        dim: starts.get(dim, 0) + np.arange(dataset.sizes[dim])
        for dim in along
        if dim not in dataset.coords
    }
    return described(dataset.assign_coords(numbered)).transpose(*along, ...)


def _as_one_row(dataset: xr.Dataset, dim: str) -> xr.Dataset:
    own = [name for name, coord in dataset.coords.items() if not coord.dims and name != dim]
    return dataset.reset_coords(own).expand_dims(dim).set_coords(own)


def _extend_layout(
    location: Location, group: GroupLayout, dataset: xr.Dataset, chunking: Chunking
) -> None:
    """Give the group the dataset's new arrays and labels. Only one process may do this at once."""
    plan_new_arrays(group, dataset, chunking)
    for dim in map(str, dataset.dims):
        incoming = dataset.indexes[dim]
        if dim in group.extents:
            continue
        if not incoming.is_unique:
            raise InputError(f"The labels along {dim!r} repeat. Give each its own.")
        if dim not in group.fixed_shapes and _counts_up(incoming):
            group.positional.append(dim)
            group.fixed_shapes[dim] = [0]
        if dim in group.positional and _counts_up(incoming):
            continue
        stored = _labels(location, group, dim) if dim in group.fixed_shapes else incoming[:0]
        if len(stored) and (stored.dtype.kind == "O") != (incoming.dtype.kind == "O"):
            raise InputError(f"Label {dim!r} with text in every append, or with numbers in each.")
        labels = stored.append(incoming[~incoming.isin(stored)])
        if dim == "time":
            check_one_clock(labels, [stored, incoming])
        if dim in group.positional and not _counts_up(labels):
            group.positional.remove(dim)
        if len(labels) > len(stored) or dim not in group.fixed_shapes:
            _write_fixed(location, group, dim, labels.to_numpy())
            group.sizes[dim] = len(labels)
    dataset = _aligned(location, group, dataset)
    for name, variable in dataset.variables.items():
        if name not in group.fixed_shapes and not set(variable.dims) & set(group.extents):
            _write_fixed(location, group, str(name), variable.values)
    _grow(location, group, {str(dim): size for dim, size in dataset.sizes.items()})


def _grow(location: Location, group: GroupLayout, sizes: dict[str, int]) -> None:
    for dim in group.positional:
        if sizes.get(dim, 0) > group.sizes[dim]:
            group.sizes[dim] = sizes[dim]
            _write_fixed(location, group, dim, np.arange(sizes[dim]))


def _aligned(location: Location, group: GroupLayout, dataset: xr.Dataset) -> xr.Dataset:
    """The dataset with each label at its stored position."""
    unknown = [name for name in dataset.variables if name not in group.arrays]
    if unknown:
        raise InputError(f"{', '.join(map(repr, unknown))} was not in the first block of rows.")
    indexers = {}
    for dim, incoming in dataset.indexes.items():
        if dim in group.extents or (dim in group.positional and _counts_up(incoming)):
            continue
        stored = _labels(location, group, str(dim))
        if not incoming.isin(stored).all():
            raise InputError(f"There are labels along {dim!r} that the first block of rows lacked.")
        if not incoming.equals(stored[: len(incoming)]):
            indexers[dim] = stored
    text = {name: "" for name, array in group.arrays.items() if array.padding == ""}
    return dataset.reindex(indexers, fill_value=text) if indexers else dataset


def _write_rows(
    location: Location, group: GroupLayout, dataset: xr.Dataset, starts: dict[str, int]
) -> list[Receipt]:
    """Write the dataset from the given row of each appended dimension on."""
    dataset = _aligned(location, group, dataset)
    _check_against_layout(location, group, dataset)
    receipts = []
    for dim in group.extents:
        start = starts.get(dim, 0)
        for rows in group.spans(dim, start, start + dataset.sizes.get(dim, 0)):
            names = [name for name in group.names_along(dim) if name in dataset.variables]
            block = dataset[names].isel({dim: slice(rows.start - start, rows.stop - start)})
            receipts.append(_write_block(location, group, block.compute(), dim, rows))
    return receipts


def record(location: Location, group: GroupLayout, receipt: Receipt) -> None:
    """Make a written block part of the group."""
    block = receipt.rows.start // group.block_size(receipt.dim)
    for other, lengths in group.extents[receipt.dim].items():
        lengths[block:] = [receipt.extent[other]]
    group.sizes[receipt.dim] = receipt.rows.stop
    _grow(location, group, receipt.extent)


def _write_block(
    location: Location, group: GroupLayout, block: xr.Dataset, dim: str, rows: range
) -> Receipt:
    index, held = divmod(rows.start, group.block_size(dim))
    earlier = range(rows.start - held, rows.start)
    extent = {
        other: max(block.sizes.get(other, 0), lengths[index] if held else 0)
        for other, lengths in group.extents[dim].items()
    }
    for name in group.names_along(dim):
        layout = group.arrays[name]
        parts = []
        if held:
            stored = Rows.of(location, group, name)
            parts.append(stored.read(np.array(earlier), stored.extent(index)))
        if name in block.variables:
            parts.append(block.variables[name].transpose(*layout.dims).values)
        shape = [held + len(rows), *(extent[other] for other in layout.dims[1:])]
        write_parts(location, group.key(name), layout, parts, shape=shape, first_row=earlier.start)
    return Receipt(dim, rows, extent, block.indexes[dim].tolist())


def _check_against_layout(location: Location, group: GroupLayout, dataset: xr.Dataset) -> None:
    for name, layout in group.arrays.items():
        variable = dataset.variables.get(name)
        if variable is None:
            needed = name not in group.fixed_shapes and layout.dims[0] in dataset.dims
            if needed and layout.padding is None:
                raise InputError(f"{name!r} is missing, and as {layout.dtype} it cannot be NaN.")
        elif set(variable.dims) != set(layout.dims):
            raise InputError(f"{name!r} is stored over {layout.dims}, not {list(variable.dims)}.")
        elif variable.attrs.get("units", layout.attrs.get("units")) != layout.attrs.get("units"):
            units = layout.attrs.get("units"), variable.attrs["units"]
            raise InputError(f"{name!r} is stored in units of {units[0]!r}, not {units[1]!r}.")
        elif name in group.fixed_shapes and name not in group.sizes:
            given = to_stored(variable.transpose(*layout.dims).values, name, layout)
            stored = to_stored(read_fixed(location, group, name), name, layout)
            if not np.array_equal(given, stored, equal_nan=given.dtype.kind == "f"):
                raise InputError(
                    f"{name!r} differs from the stored one, which all rows share. "
                    f"Give it the dimension {next(iter(group.extents))!r} from the first append on."
                )


def _write_fixed(location: Location, group: GroupLayout, name: str, values: Any) -> None:
    write_parts(location, group.key(name), group.arrays[name], [values], shape=values.shape)
    group.fixed_shapes[name] = list(values.shape)


def _labels(location: Location, group: GroupLayout, dim: str) -> "pd.Index[Any]":
    return pd.Index(read_fixed(location, group, dim))


def _counts_up(labels: "pd.Index[Any]") -> bool:
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))
