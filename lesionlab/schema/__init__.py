"""The data model. Each variable is declared once, which drives validation, attributes and docs."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.schema import ecology, forager, graphs, information, lesions, recordings, trends

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

_MOST_VALUES_IN_FULL = 1000

TOPICS = (recordings, forager, ecology, lesions, information, graphs, trends)
VARIABLES = {variable.name: variable for topic in TOPICS for variable in topic.VARIABLES}


def require(data: xr.Dataset | xr.DataArray, *names: str) -> tuple[xr.DataArray, ...]:
    """The named variables, or one error that lists everything wrong with them.

    A lone array stands for the first name.
    """
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise InputError(
            f"Expected an xarray Dataset or DataArray, not {type(data).__name__}. "
            "recording() and lesion_table() label plain arrays."
        )
    available = {names[0]: data} if isinstance(data, xr.DataArray) else data
    problems = [
        problem
        for name in names
        for problem in (
            _problems(name, available[name])
            if name in available
            else [f"there is no variable {name!r} ({VARIABLES[name].dims})"]
        )
    ]
    if problems:
        raise InputError(f"The data does not fit the data model: {'; '.join(problems)}.")
    return tuple(available[name] for name in names)


def _problems(name: str, array: xr.DataArray) -> list[str]:
    declared = VARIABLES[name]
    problems = [
        f"{name!r} lacks the dimension {dim!r} (it has {', '.join(map(str, array.dims)) or 'none'}"
        "; rename() relabels one)"
        for dim in declared.required_dims
        if dim not in array.dims
    ]
    if declared.dtype != "str" and name != "agent" and array.dtype.kind not in "biuf":
        problems.append(f"{name!r} must hold numbers, not {array.dtype}")
    return problems


def described(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset with an index on each dimension and the declared attributes on its variables."""
    unindexed = {dim: np.arange(n) for dim, n in dataset.sizes.items() if dim not in dataset.coords}
    dataset = dataset.assign_coords(unindexed)
    for name, variable in dataset.variables.items():
        if name in VARIABLES:
            variable.attrs = VARIABLES[str(name)].attrs | variable.attrs
    return dataset


def with_provenance(result: Labelled, operation: str, **arguments: Any) -> Labelled:
    """Record what made a result. There is no clock time, so equal inputs give equal outputs."""
    return result.assign_attrs(operation=operation, arguments=to_json(arguments))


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
