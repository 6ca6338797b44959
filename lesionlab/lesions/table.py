"""Lesion tables from arrays and data frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import Data, assembled, labelled, matched
from lesionlab.inputs.values import depth, is_unlabelled

_MOST_CLASSES = 20


def lesion_table(
    intact: Data,
    performance: Data,
    *,
    elements: Sequence[Any] | None = None,
    tasks: Sequence[Any] | None = None,
    covariates: Data | None = None,
) -> xr.Dataset:
    """Label the arrays of a lesion experiment.

    Rows are matched by name where both sides have labels, as a Series and a data frame do, and
    otherwise by position.

    Parameters
    ----------
    intact
        Masks over (configuration, element): 1 is intact, 0 is lesioned, and between is a partial
        lesion. A data frame's columns name the elements.
    performance
        Scores over (configuration) or (configuration, task). Higher is better, and NaN or a masked
        value is a missing score. A data frame's columns, or a mapping's keys, name the tasks.
    elements, tasks
        Names. The default is 0, 1, 2 and so on. Labels that the data already has are put in this
        order, or replaced if none of them is among the names.
    covariates
        Facts about each row that a fit adjusts for and that are not lesioned, such as age: a data
        frame, a mapping of columns, or an array. A column of text becomes a 0/1 indicator of each
        of its values but the first in sorted order, named like ``"sex=m"``.

    Returns
    -------
    ``intact`` and ``performance``, and ``covariate_value`` if there are covariates.

    Examples
    --------
    >>> table = lesion_table([[1, 1], [0, 1], [1, 0]], [0.9, 0.2, 0.7], elements=["V1", "SC"])
    >>> dict(table.sizes)
    {'configuration': 3, 'element': 2}
    """
    masks, names = _named(labelled(intact, "intact"), "element", elements)
    scores = _scores(performance, tasks)
    if not masks.size:
        raise InputError(f"intact must have rows and elements, but it has the shape {masks.shape}.")
    if ((masks.data < 0) | (masks.data > 1)).any():
        raise InputError(
            f"intact must lie between 0 and 1, but it runs from {float(masks.min()):g} to "
            f"{float(masks.max()):g}. Divide percentages by 100."
        )
    arrays = {"intact": masks, "performance": _on_rows(scores, masks)}
    if covariates is not None:
        arrays["covariate_value"] = _on_rows(_covariates(covariates), masks)
    for name, array in arrays.items():
        if np.isinf(array.data).any():
            raise InputError(f"{name} holds infinite values. Set them to NaN to drop them.")
    coords = {name: v for array in arrays.values() for name, v in array.coords.variables.items()}
    rows = masks.get_index("configuration")
    if rows.has_duplicates or rows.dtype.kind != "O":
        coords.pop("configuration", None)
    variables = {name: (each.dims, each.data.astype(np.float64)) for name, each in arrays.items()}
    return assembled(variables, coords | {"element": names})


def _scores(given: Any, tasks: Sequence[Any] | None) -> xr.DataArray:
    is_named = isinstance(given, xr.DataArray) and "configuration" in given.dims
    has_tasks = "task" in given.dims if is_named else depth(given) > 1
    scores = labelled(given, "performance", ["configuration", *(["task"] if has_tasks else [])])
    if tasks is not None and not has_tasks:
        scores = scores.expand_dims("task", axis=-1)
    if "task" not in scores.dims:
        return scores
    scores, names = _named(scores, "task", tasks)
    return scores.assign_coords(task=names)


def _covariates(given: Any) -> xr.DataArray:
    if isinstance(given, xr.DataArray) and "covariate" in given.dims:
        array = labelled(given, "covariates", ["configuration", "covariate"])
        return array.assign_coords(covariate=_named(array, "covariate", None)[1])
    try:
        frame = pd.DataFrame(given.to_pandas() if isinstance(given, xr.DataArray) else given)
    except ValueError as error:
        raise InputError(f"covariates must have a row for each configuration: {error}") from None
    columns = {}
    for name, column in frame.infer_objects().items():
        if column.dtype.kind in "biuf" or column.dropna().isin([True, False]).all():
            columns[str(name)] = column.astype("Float64")
            continue
        text = column.astype("string")
        classes = sorted(text.dropna().unique())
        if len(classes) > _MOST_CLASSES:
            raise InputError(
                f"The covariate {name!r} is text with {len(classes):,} different values, and the "
                f"limit is {_MOST_CLASSES}. Give it as numbers, or as fewer classes."
            )
        columns |= {f"{name}={each}": (text == each).astype("Float64") for each in classes[1:]}
    indicators = pd.DataFrame(columns, frame.index)
    return labelled(indicators, "covariates", ["configuration", "covariate"])


def _named(
    array: xr.DataArray, dim: str, given: Sequence[Any] | None
) -> tuple[xr.DataArray, NDArray[Any]]:
    """The array in the order of its names, and those names."""
    own = array.get_index(dim)
    names = labels_of(dim, own.tolist() if given is None else given)
    if given is not None and not is_unlabelled(array, dim) and own.isin(names).any():
        return matched(array, dim, names), names
    if len(names) != len(own):
        raise InputError(f"There are {len(own)} {dim}s but {len(names)} names for them.")
    return array, names


def _on_rows(array: xr.DataArray, masks: xr.DataArray) -> xr.DataArray:
    """The array in the order of the masks' rows, and of their agents."""
    for dim in ("agent", "configuration"):
        if dim not in array.dims or dim not in masks.dims:
            continue
        own, wanted = array.get_index(dim), masks.get_index(dim)
        has_names = dim in masks.indexes and dim in array.indexes and not own.equals(wanted)
        if has_names and (not is_unlabelled(masks, dim) or own.isin(wanted).all()):
            array = matched(array, dim, wanted)
        if array.sizes[dim] != len(wanted):
            raise InputError(
                f"intact has the shape {masks.shape} over {masks.dims}, but {array.name} has "
                f"{array.sizes[dim]} {dim}s."
            )
        array = array.drop_vars(dim) if dim in array.coords else array
    return array


def labels_of(what: str, names: int | Sequence[Any]) -> NDArray[Any]:
    """Distinct labels, from a count or a list. Text stays Python strings."""
    if isinstance(names, int | np.integer | float | str):
        check_count(f"{what}s, if not a list of names,", names)
        return np.arange(int(names))
    index = pd.Index(list(names), tupleize_cols=False)
    if index.dtype.kind not in "iuf":
        index = pd.Index([str(name) for name in index], dtype=object)
    if index.has_duplicates:
        raise InputError(
            f"Two {what}s are named {str(index[index.duplicated()][0])!r}. Rename one."
        )
    return index.to_numpy()
