"""Put agents of different sizes and labels side by side, by position."""

from collections.abc import Container, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.padding import check_one_clock, corner, counts_up, text_padding
from lesionlab.inputs.values import as_index, listed
from lesionlab.schema import NEURON_DIMS

FAMILIES = {"neuron": NEURON_DIMS, "element": ("element",)}


def stack_agents(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """One dataset from those of single agents or of groups, padded to the largest.

    Labels of neurons or elements become ``neuron_id`` or ``element_id``, unless they are positions,
    or names that all the agents share.
    """
    if not datasets or not all(isinstance(each, xr.Dataset) for each in datasets):
        raise InputError("A list of agents must hold xarray Datasets; recording() makes one.")
    for kind, dims in FAMILIES.items():
        labels = [_labels(each, dims) for each in datasets if set(dims) & set(each.dims)]
        shared = all(own.dtype.kind == "O" and set(own) == set(labels[0]) for own in labels)
        has_ids = any(f"{kind}_id" in each.variables for each in datasets)
        if has_ids or not (shared or all(map(counts_up, labels))):
            datasets = [by_position(each, kind) for each in datasets]
    shared_dims = dict.fromkeys(dim for each in datasets for dim in each.dims if dim != "agent")
    datasets = [with_nodes(each, shared_dims) for each in datasets]
    axes = {dim: _shared_axis(datasets, dim) for dim in shared_dims}
    datasets = [_on_axes(each, axes) for each in datasets]
    names = dict.fromkeys(name for each in datasets for name in each.variables if name not in axes)
    if len({"agent" in each.variables for each in datasets}) > 1:
        raise InputError("Give every agent of the list an id in 'agent', or none.")
    variables = {name: _stacked(name, datasets, axes) for name in names}
    coords = {name for each in datasets for name in each.coords if name not in axes}
    return xr.Dataset(variables, axes, datasets[0].attrs).set_coords(coords)


def with_nodes(dataset: xr.Dataset, dims: Container[Hashable]) -> xr.Dataset:
    """The dataset with its neurons as the labels of such of these dimensions as it lacks.

    Else an agent without wiring could have neurons that are no sources, which reads as a selection.
    """
    own = [dim for dim in NEURON_DIMS if dim in dataset.dims]
    lacking = [dim for dim in NEURON_DIMS if dim in dims and dim not in own]
    if not (own and lacking):
        return dataset
    return dataset.assign_coords(dict.fromkeys(lacking, dataset[own[0]].values))


def by_position(dataset: xr.Dataset, kind: str) -> xr.Dataset:
    """The dataset with its neurons or elements numbered, and their labels moved to ``*_id``."""
    dims = [dim for dim in FAMILIES[kind] if dim in dataset.dims]
    if not dims or f"{kind}_id" in dataset.variables:
        return dataset
    labels = _labels(dataset, dims)
    dataset = _on_axes(dataset, dict.fromkeys(dims, labels))
    ids = xr.Variable(kind, id_values(labels))
    if "agent" in dataset.dims:
        ids = ids.set_dims({"agent": dataset.sizes["agent"], kind: len(labels)})
    positions = dict.fromkeys([kind, *dims], np.arange(len(labels)))
    return dataset.assign_coords(positions | {f"{kind}_id": ids})


def id_values(labels: "pd.Index[Any]") -> Array:
    """Ids in a type that can be padded: floats, or text where floats would round them."""
    if labels.dtype.kind in "iuf" and not (np.abs(labels.to_numpy(float)) >= 2**53).any():
        return labels.to_numpy(np.float64)
    return np.array(list(map(str, labels)), object)


def _labels(dataset: xr.Dataset, dims: Sequence[str]) -> "pd.Index[Any]":
    indexes = [dataset.get_index(dim) for dim in dims if dim in dataset.dims]
    return _union(indexes, dims[0])


def _union(indexes: Sequence["pd.Index[Any]"], dim: Hashable) -> "pd.Index[Any]":
    for index in indexes:
        if index.has_duplicates:
            raise InputError(f"The labels {listed(index[index.duplicated()])} of {dim!r} repeat.")
    longest = max(indexes, key=len)
    others = [index for index in indexes if not index.equals(longest[: len(index)])]
    return as_index(longest.append(others).unique())


def _shared_axis(datasets: Sequence[xr.Dataset], dim: Hashable) -> "pd.Index[Any]":
    indexes = [each.get_index(dim) for each in datasets if dim in each.dims]
    labels = _union(indexes, dim)
    if dim == "time":
        check_one_clock(labels, indexes)
    return labels


def _on_axes(dataset: xr.Dataset, axes: dict[Any, "pd.Index[Any]"]) -> xr.Dataset:
    """The dataset with each label where the axes have it. It may stop short of their ends."""
    moved = {
        dim: labels
        for dim, labels in axes.items()
        if dim in dataset.dims and not dataset.get_index(dim).equals(labels[: dataset.sizes[dim]])
    }
    return dataset.reindex(moved, fill_value=text_padding(dataset)) if moved else dataset


def _stacked(name: Hashable, datasets: Sequence[xr.Dataset], axes: dict[Any, Any]) -> xr.Variable:
    given = [each.variables[name] for each in datasets if name in each.variables]
    dims = [dim for dim in given[0].dims if dim != "agent"]
    for variable in given:
        if set(variable.dims) - {"agent"} != set(dims):
            raise InputError(f"{name!r} is over {given[0].dims} and, elsewhere, {variable.dims}.")
        if variable.attrs.get("units") != given[0].attrs.get("units"):
            raise InputError(f"{name!r} must have the same units for every agent of the list.")
    is_text = {variable.dtype.kind in "OUT" for variable in given}
    if len(is_text) > 1:
        raise InputError(f"{name!r} must be text for every agent of the list, or numbers for each.")
    counts = [each.sizes.get("agent", 1) for each in datasets]
    shape = [len(axes[dim]) for dim in dims]
    is_whole = len(given) == len(datasets) and all(
        [variable.sizes[dim] for dim in dims] == shape for variable in given
    )
    dtype = np.dtype(object) if True in is_text else np.result_type(*{v.dtype for v in given})
    if is_whole:
        values = np.empty([sum(counts), *shape], dtype)
    elif True in is_text:
        values = np.full([sum(counts), *shape], "", dtype)
    else:
        values = np.full([sum(counts), *shape], np.nan, np.promote_types(dtype, np.float32))
    for dataset, stop, count in zip(datasets, np.cumsum(counts), counts, strict=True):
        if name in dataset.variables:
            own = dataset.variables[name].transpose(..., *dims).values
            values[stop - count : stop, *corner(own.shape[own.ndim - len(dims) :])] = own
    return xr.Variable(["agent", *dims], values, given[0].attrs)
