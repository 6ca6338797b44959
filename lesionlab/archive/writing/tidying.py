"""Bring what a user appends into the form that is stored."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from pandas.api.extensions import ExtensionDtype

from lesionlab.core.errors import InputError
from lesionlab.core.padding import text_padding
from lesionlab.inputs import require
from lesionlab.schema import ecology, forager, recordings

_CHECKED = {variable.name for variable in recordings.VARIABLES} - {"status"}
# A variable that shares the name of a result is the user's own, and is stored as it comes.
_DESCRIBED = {v.name: v for topic in (recordings, forager, ecology) for v in topic.VARIABLES}
_IDS = ("neuron_id", "element_id")


def tidied(dataset: xr.Dataset, starts: Mapping[str, int], along: Sequence[str]) -> xr.Dataset:
    """The dataset labelled, and with appended dimensions first."""
    if labels := [name for name in ("birth", *_IDS) if name in dataset.data_vars]:
        dataset = dataset.set_coords(labels)
    if not set(along) & set(dataset.dims):
        own = [n for n, c in dataset.coords.items() if (not c.dims and n != along[0]) or n in _IDS]
        dataset = dataset.reset_coords(own).expand_dims(along[0]).set_coords(own)
    numbered = {
        dim: np.arange(size) + (starts.get(str(dim), 0) if dim in along else 0)
        for dim, size in dataset.sizes.items()
        if dim not in dataset.coords
    }
    dataset = dataset.assign_coords(numbered) if numbered else dataset.copy()
    for name, variable in dataset.variables.items():
        declared = _DESCRIBED.get(str(name))
        if declared and set(declared.required_dims) <= set(variable.dims):
            variable.attrs = declared.attrs | variable.attrs
    if any(set(variable.dims[1:]) & set(along) for variable in dataset.variables.values()):
        return dataset.transpose(*(dim for dim in along if dim in dataset.dims), ...)
    return dataset


def checked(dataset: object) -> xr.Dataset:
    """A dataset for an archive, if it fits the data model. Its matrices become square."""
    if not isinstance(dataset, xr.Dataset):
        raise InputError(
            f"Append an xarray Dataset, not {type(dataset).__name__}; recording() makes one."
        )
    if any(isinstance(index, pd.MultiIndex) for index in dataset.indexes.values()):
        raise InputError("An archive cannot hold a stacked dimension. Use reset_index() on it.")
    for name, variable in dataset.variables.items():
        if isinstance(variable.dtype, ExtensionDtype) and name not in dataset.dims:
            # Categories and nullable numbers, as from a data frame.
            values = pd.Series(variable.data).to_numpy()
            dataset = dataset.assign({name: (variable.dims, values, variable.attrs)})
    names = [str(name) for name in dataset.data_vars if name in _CHECKED]
    arrays = require(dataset, *names)
    grown = [array for array in arrays if array.shape != dataset[array.name].shape]
    if not grown:
        return dataset
    nodes = {dim: grown[0].indexes[dim] for dim in ("source", "target")}
    squared = {array.name: array.variable for array in grown}
    return dataset.reindex(nodes, fill_value=text_padding(dataset)).assign(squared)
