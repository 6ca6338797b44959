"""Scores as models return them, and as a table holds them."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.inputs import numbers

Axes = dict[str, Array]

_RESERVED = ("agent", "run", "element")


class Scores(NamedTuple):
    """Values over the configurations, these labelled axes, and last the repeats."""

    values: Array
    axes: Axes

    def over(self, axes: Axes) -> Array:
        """The values in the order of these axes, which earlier scores had."""
        own = self.axes
        if list(own) == list(axes) and all(np.array_equal(own[dim], axes[dim]) for dim in axes):
            return self.values
        if own.keys() != axes.keys() or any(sorted(own[d]) != sorted(axes[d]) for d in axes):
            raise InputError(
                f"The model must return the same tasks each time, but it gave {_named(axes)} and "
                f"then {_named(own)}."
            )
        labelled = xr.DataArray(self.values, own, ("configuration", *own, "repeat"))
        return labelled.sel(axes).transpose("configuration", *axes, "repeat").values

    def variables(self) -> dict[str, Array]:
        if self.values.shape[-1] == 1:
            return {"performance": self.values[..., 0]}
        return {"performance": self.values.mean(axis=-1), "repeat_performance": self.values}


def score_dims(axes: Axes) -> dict[str, tuple[str, ...]]:
    dims = ("configuration", *axes)
    return {"performance": dims, "repeat_performance": (*dims, "repeat")}


def read_scores(result: Any, count: int) -> Scores:
    """What a model returned for ``count`` masks."""
    if isinstance(result, Scores):
        return result
    if isinstance(result, list | tuple | Iterator):
        # One at a time, because a function may fill the same array again.
        rows = [_labelled(each, lead=0) for each in result]
        axes = rows[0].axes if rows else {}
        scores = Scores(np.array([_in_order(row, axes) for row in rows]), axes)
    else:
        scores = _labelled(result, lead=1)
    if len(scores.values) != count:
        raise InputError(f"The model returned {len(scores.values)} scores for {count} masks.")
    if np.isinf(scores.values).any():
        raise UndefinedError("The model returned an infinite score. Return NaN for a missing one.")
    return scores


def _labelled(result: Any, lead: int) -> Scores:
    """A copy of one configuration's result or, with a ``lead`` dimension, of a batch's."""
    # The commonest results come first, because a model may take less time than reading them.
    if isinstance(result, float) and not lead:
        return Scores(np.array([result]), {})
    if not lead and type(result) is dict and all(isinstance(v, float) for v in result.values()):
        return Scores(np.array([*result.values()])[:, None], _task_axes(*result))
    if isinstance(result, xr.DataArray):
        ordered = result.variable.transpose("configuration", ..., "repeat", missing_dims="ignore")
        dims = [str(dim) for dim in ordered.dims[lead:] if dim != "repeat"]
        if taken := set(dims).intersection(_RESERVED):
            raise InputError(f"A score cannot have the dimension {taken.pop()!r}. Rename it.")
        values = _numbers(ordered.values, result)
        values = values if "repeat" in ordered.dims else values[..., None]
        return Scores(values, {dim: result.get_index(dim).to_numpy() for dim in dims})
    if isinstance(result, Mapping) or (hasattr(result, "items") and result.ndim > lead):
        tasks = {str(task): _labelled(value, lead) for task, value in result.items()}
        axes = [scores.axes for scores in tasks.values()]
        if not tasks or "task" in axes[0] or len({s.values.shape for s in tasks.values()}) > 1:
            raise _unreadable(result)
        values = np.stack([scores.values for scores in tasks.values()], axis=lead)
        return Scores(values, _task_axes(*tasks) | axes[0])
    values = _numbers(result, result)
    if values.ndim not in (lead, lead + 1):
        raise _unreadable(result)
    has_tasks = values.ndim > lead
    return Scores(values[..., None], {"task": np.arange(values.shape[-1])} if has_tasks else {})


@lru_cache(maxsize=8, typed=True)
def _task_axes(*tasks: object) -> Axes:
    if not tasks:
        raise _unreadable({})
    return {"task": np.array(list(map(str, tasks)), object)}


def _in_order(row: Scores, axes: Axes) -> Array:
    if row.axes is axes or not (axes or row.axes):
        return row.values
    return Scores(row.values[None], row.axes).over(axes)[0]


def _numbers(values: Any, result: Any) -> Array:
    if values is None or isinstance(values, str):
        raise _unreadable(result)
    array = np.asarray(numbers(values, "A score"))
    return array.astype(np.float32 if array.dtype == np.float32 else np.float64)


def _unreadable(result: Any) -> InputError:
    return InputError(
        f"The model returned {result!r:.80}. A score is a finite number or NaN, a dict or a "
        "sequence with one for each task, or an xarray.DataArray."
    )


def _named(axes: Axes) -> str:
    return "; ".join(f"{dim} {labels[:8].tolist()}" for dim, labels in axes.items()) or "a number"
