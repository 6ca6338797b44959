"""Agents' own labels for their neurons and elements, while storage stays by position."""

from collections.abc import Hashable
from typing import TypeVar

import xarray as xr

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

NODE_DIMS = ("neuron", "source", "target")
ID_DIMS = (*NODE_DIMS, "element", "partner")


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
    return ("element",) if is_element else NODE_DIMS
