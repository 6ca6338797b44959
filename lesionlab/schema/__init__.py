"""The data model. Each variable is declared once, which drives validation, attributes and docs."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from lesionlab.schema import (
    decomposition,
    ecology,
    forager,
    graphs,
    information,
    knockouts,
    lesions,
    recordings,
    trends,
)

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

# These share their labels, and are padded, selected and cut together.
NEURON_DIMS = ("neuron", "source", "target")
_MOST_VALUES_IN_FULL = 1000

TOPICS = (
    recordings,
    forager,
    ecology,
    lesions,
    knockouts,
    information,
    decomposition,
    graphs,
    trends,
)
VARIABLES = {variable.name: variable for topic in TOPICS for variable in topic.VARIABLES}


def described(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset with an index on each dimension and the declared attributes on its variables."""
    unindexed = {dim: np.arange(n) for dim, n in dataset.sizes.items() if dim not in dataset.coords}
    return with_declared_attrs(dataset.assign_coords(unindexed))


def with_declared_attrs(dataset: xr.Dataset) -> xr.Dataset:
    """Give a new dataset's variables their declared attributes, in place."""
    for name, variable in dataset.variables.items():
        if name in VARIABLES:
            variable.attrs = VARIABLES[str(name)].attrs | variable.attrs
    return dataset


def with_provenance(result: Labelled, operation: str, **arguments: Any) -> Labelled:
    """Record on a new result what made it; no clock time, so equal inputs give equal outputs."""
    result.attrs = result.attrs | {"operation": operation, "arguments": to_json(arguments)}
    return result


def to_json(value: Any) -> str:
    """Canonical JSON. Attributes are kept as text so that they survive NetCDF and Zarr alike."""
    return json.dumps(value, sort_keys=True, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__") or isinstance(value, range):
        if np.size(value) <= _MOST_VALUES_IN_FULL:
            return np.asarray(value).tolist()
        from dask.tokenize import tokenize

        return f"array {np.shape(value)} {tokenize(value)}"
    return getattr(value, "__name__", None) or str(value)
