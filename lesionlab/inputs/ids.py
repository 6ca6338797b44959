"""Agents' own labels for their neurons and elements, while storage stays by position."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array, Indices
from lesionlab.core.errors import InputError
from lesionlab.inputs.values import as_index, listed
from lesionlab.schema import NEURON_DIMS

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

ID_DIMS = (*NEURON_DIMS, "element", "partner")

_MOST_CELLS = 2**28


def align_labels(
    data: Labelled,
    *,
    neurons: Sequence[Any] | None = None,
    elements: Sequence[Any] | None = None,
) -> Labelled:
    """Spread agents over the union of their own labels, to follow a neuron or element among them.

    Parameters
    ----------
    data
        Agents of an archive, or a result, with ``neuron_id`` or ``element_id``. Without either, it
        is returned as it is.
    neurons, elements
        The ids to keep. The default is all that any agent has.

    Returns
    -------
    The same variables, with the ids as the labels of ``neuron``, ``source``, ``target`` and
    ``element``. Where an agent lacks one, numbers are NaN and text is empty.

    Examples
    --------
    >>> import lesionlab as ll
    >>> run = ll.recording(weight=[{(-1, 0): 0.5}, {(-1, 7): 1.0, (7, 0): 2.0, (-1, 0): 0.25}])
    >>> align_labels(run).weight.sel(source=-1, target=0).values
    array([0.5 , 0.25])
    """
    if isinstance(data, xr.DataArray):
        aligned = align_labels(data.to_dataset(name="_"), neurons=neurons, elements=elements)
        return aligned["_"].rename(data.name)
    data = data.to_dataset() if isinstance(data, xr.DataTree) else data
    if not isinstance(data, xr.Dataset):
        raise InputError(f"Expected an xarray Dataset or DataArray, not {type(data).__name__}.")
    dataset = with_ids(data, data)
    ids: dict[str, xr.Variable] = {
        dim: _known_ids(dataset[f"{dim}_id"], dim)
        for dim in ID_DIMS
        if dim in dataset.dims and f"{dim}_id" in dataset.variables
    }
    axes = {}
    for dim in ids:
        kind = _same_kind(dim, dataset)
        related = [ids[each] for each in ids if _same_kind(each, dataset) == kind]
        axes[dim] = _union(related, neurons if kind == NEURON_DIMS else elements)
    places = {dim: _places(ids[dim], axes[dim]) for dim in ids}
    kept = dataset.drop_vars([*ids, *(f"{dim}_id" for dim in ids)], errors="ignore")
    variables = {name: _spread(name, each, places) for name, each in kept.variables.items()}
    return xr.Dataset(variables, axes, dataset.attrs).set_coords(list(kept.coords))


def with_ids(result: Labelled, *origins: xr.Dataset | xr.DataArray) -> Labelled:
    """The result with a coordinate ``DIM_id`` for each dimension that the origins have ids for.

    An array can carry coordinates only along its own dimensions, so a matrix has ``source_id`` and
    ``target_id`` where its dataset has ``neuron_id``.
    """
    known = {
        dim: origin[f"{dim}_id"]
        for origin in origins
        for dim in ID_DIMS
        if f"{dim}_id" in (origin.variables if isinstance(origin, xr.Dataset) else origin.coords)
    }
    for dim in ID_DIMS if known else ():
        own = next((each for each in _same_kind(dim, result) if each in known), None)
        if own is None or dim not in result.dims or f"{dim}_id" in result.coords:
            continue
        ids = known[own]
        if own not in ids.dims or not set(ids.dims) - {own} <= set(result.dims):
            continue
        places = ids.get_index(own).get_indexer(result.get_index(dim))
        if (places >= 0).all():
            dims = [dim if each == own else each for each in ids.dims]
            in_place = ids.get_index(own).equals(result.get_index(dim))
            values = ids.variable if in_place else ids.variable.isel({own: places})
            result = result.assign_coords({f"{dim}_id": (dims, values.data)})
    return result


def _same_kind(dim: Hashable, data: xr.Dataset | xr.DataArray) -> tuple[str, ...]:
    is_element = dim == "element" or (dim == "partner" and "element" in data.dims)
    return ("element",) if is_element else NEURON_DIMS


def _known_ids(ids: xr.DataArray, dim: str) -> xr.Variable:
    """In memory, with ``dim`` last and NaN as padding."""
    variable = ids.variable.compute().transpose(..., dim)
    if variable.dtype.kind in "OUT":
        return variable.where(variable != "")
    # Agents that were appended before any had ids of their own go by their positions.
    return variable.where(variable.notnull().any(dim), ids[dim].variable)


def _union(ids: Sequence[xr.Variable], wanted: Sequence[Any] | None) -> "pd.Index[Any]":
    found = as_index(pd.Series(np.concatenate([v.values.ravel() for v in ids])).dropna().unique())
    if found.dtype.kind in "iuf":
        found = (found if (found.to_numpy() % 1).any() else found.astype(np.int64)).sort_values()
    if wanted is None:
        return found
    chosen = as_index(np.atleast_1d(wanted).tolist()).unique()
    if len(unknown := chosen[~chosen.isin(found)]):
        raise InputError(f"No agent has the ids {listed(unknown)}. They have {listed(found)}.")
    return chosen


def _places(ids: xr.Variable, labels: "pd.Index[Any]") -> xr.Variable:
    """Where each agent has each label, or -1."""
    codes = labels.get_indexer(pd.Index(ids.values.ravel())).reshape(ids.shape)
    places = np.full((*ids.shape[:-1], len(labels)), -1, np.int32)
    *agents, positions = np.nonzero(codes >= 0)
    places[*agents, codes[codes >= 0]] = positions
    if np.count_nonzero(places >= 0) < len(positions):
        raise InputError(f"An agent has the same {ids.dims[-1]}_id twice. Give each its own.")
    return xr.Variable(ids.dims, places)


def _spread(name: Hashable, variable: xr.Variable, places: dict[str, xr.Variable]) -> xr.Variable:
    dims = [dim for dim in places if dim in variable.dims]
    if not dims:
        return variable
    held = {dim: max(sizes) for dim, sizes in variable.chunksizes.items()} or dict(variable.sizes)
    held |= {dim: places[dim].sizes[dim] for dim in dims}
    if np.prod(list(held.values()), dtype=float) > _MOST_CELLS:
        raise InputError(
            f"Aligned, {name!r} would hold {held} in memory at once. Select fewer agents, such as "
            "a line of descent, or name the ids to keep with neurons= or elements=."
        )
    is_text = variable.dtype.kind in "OUT"
    dtype = np.dtype(object) if is_text else np.promote_types(variable.dtype, np.float32)
    result = variable
    for dim in dims:
        old = result.chunk({dim: -1}) if result.chunks else result
        result = xr.apply_ufunc(
            partial(_take, fill="" if is_text else np.nan, dtype=dtype),
            xr.Variable(["_old" if each == dim else each for each in old.dims], old.data),
            places[dim],
            input_core_dims=[["_old"], [dim]],
            output_core_dims=[[dim]],
            dask="parallelized",
            output_dtypes=[dtype],
        )
    result.attrs = variable.attrs
    return result.transpose(..., *variable.dims)


def _take(values: Array, places: Indices, fill: object, dtype: Any) -> Array:
    """Place -1 finds the padding that is added at the end."""
    padded = np.full((*values.shape[:-1], values.shape[-1] + 1), fill, dtype)
    padded[..., :-1] = values
    axes = max(values.ndim, places.ndim)
    padded, places = (each[(None,) * (axes - each.ndim)] for each in (padded, places))
    return np.take_along_axis(padded, places, axis=-1)
