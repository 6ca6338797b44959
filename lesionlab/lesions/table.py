"""Lesion tables, and the way that every analysis is mapped over them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import require
from lesionlab.lesions.observations import Cleaner, check_identifiable
from lesionlab.mapping import map_agents
from lesionlab.schema import described

_SMALL_TABLE = 30_000  # Cells. Up to here, a fit is mostly Python.


def lesion_table(
    intact: ArrayLike,
    performance: ArrayLike,
    *,
    elements: Sequence[Any] | None = None,
    tasks: Sequence[Any] | None = None,
) -> xr.Dataset:
    """Label the arrays of a lesion experiment.

    Parameters
    ----------
    intact
        Masks over (configuration, element): 1 is intact, 0 is lesioned, and between is a partial
        lesion. A data frame's columns name the elements.
    performance
        Scores over (configuration) or (configuration, task), matched to the masks by position.
        Higher is better, and NaN is a missing score. A data frame's columns name the tasks.
    elements, tasks
        Names. The default is 0, 1, 2 and so on.

    Examples
    --------
    >>> table = lesion_table([[1, 1], [0, 1], [1, 0]], [0.9, 0.2, 0.7], elements=["V1", "SC"])
    >>> dict(table.sizes)
    {'configuration': 3, 'element': 2}
    """
    masks = numbers("intact", intact, ("configuration", "element"))
    scores = numbers("performance", performance, ("configuration", "task"))
    if masks.ndim != 2 or scores.ndim not in (1, 2) or len(masks) != len(scores) or not masks.size:
        raise InputError(
            "intact must have the shape (configuration, element), and performance (configuration) "
            f"or (configuration, task), but they have {masks.shape} and {scores.shape}."
        )
    if ((masks < 0) | (masks > 1)).any():
        raise InputError(
            f"intact must lie between 0 and 1, but it runs from {np.nanmin(masks):g} to "
            f"{np.nanmax(masks):g}. Divide percentages by 100."
        )
    if np.isinf(scores).any():
        raise InputError("performance holds infinite values. Set them to NaN to drop them.")
    if tasks is not None:
        scores = scores.reshape(len(scores), -1)
    coords = {"element": _names("element", elements, intact, masks.shape[1])}
    if scores.ndim == 2:
        coords["task"] = _names("task", tasks, performance, scores.shape[1])
    variables = {
        "intact": (("configuration", "element"), masks),
        "performance": (("configuration", "task")[: scores.ndim], scores),
    }
    return described(xr.Dataset(variables, coords))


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


def numbers(name: str, values: Any, dims: Sequence[str] = ()) -> Floats:
    """A copy as floats. A labelled array is put in the order of ``dims``."""
    if isinstance(values, xr.DataArray):
        values = values.transpose(*dims, ..., missing_dims="ignore")
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None


def _names(what: str, given: Sequence[Any] | None, source: Any, count: int) -> NDArray[Any]:
    if given is None and isinstance(source, pd.DataFrame):
        given = list(source.columns)
    elif given is None and isinstance(source, xr.DataArray) and what in source.dims:
        given = list(source[what].values)
    labels = labels_of(what, count if given is None else given)
    if len(labels) != count:
        raise InputError(f"There are {count} {what}s but {len(labels)} names for them.")
    return labels


def count_elements(table: xr.Dataset) -> int:
    return require(table, "intact", "performance")[0].sizes["element"]


def map_samples(
    analysis: Callable[..., Mapping[str, Any]],
    table: xr.Dataset,
    outputs: Mapping[str, Sequence[str]],
    *,
    coords: Mapping[str, Any] | None = None,
    seed: int,
    check: bool = True,
) -> xr.Dataset:
    """Call ``analysis(sample, seed)`` for each agent and task; ``check`` refuses hopeless ones."""
    intact, performance = require(table, "intact", "performance")
    kernel = partial(_analyse, analysis, Cleaner(intact["element"].values), check)
    inputs = {
        "intact": (intact, ("configuration", "element")),
        "performance": (performance, ("configuration",)),
    }
    is_small = intact.sizes["configuration"] * intact.sizes["element"] <= _SMALL_TABLE
    return map_agents(kernel, inputs, outputs, coords=coords, seed=seed, in_turn=is_small)


def _analyse(
    analysis: Callable[..., Mapping[str, Any]],
    clean: Cleaner,
    check: bool,
    *,
    intact: NDArray[Any],
    performance: NDArray[Any],
    seed: int,
) -> Mapping[str, Any]:
    sample = clean(intact, performance)
    if check:
        check_identifiable(sample)
    return analysis(sample, seed)
