"""Recorded activity out of arrays, data frames and nested lists of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.padding import check_one_clock, stack_padded
from lesionlab.inputs.gate import labelled
from lesionlab.inputs.values import depth, floats, is_list, matched

DIMS = ("agent", "trial", "time", "neuron")

# Making an index costs more than all else that is done for an agent of a list.
positions = lru_cache(4096)(pd.RangeIndex)


@dataclass
class Activity:
    """A DataArray in all but its cost, since a list may hold thousands.

    ``axes`` has the labels of each axis in order, and a RangeIndex where there are none.
    """

    values: Array
    axes: Mapping[str, "pd.Index[Any]"]

    @classmethod
    def of(cls, given: Any, dims: Sequence[str]) -> "Activity":
        if isinstance(given, np.ndarray) and given.ndim == len(dims):
            return cls(floats(given, "activation"), _plain_axes(tuple(dims), given.shape))
        if depth(given) != len(dims) and not isinstance(given, pd.DataFrame):
            raise InputError("The arrays in activation differ in their number of axes.")
        if is_list(given) and len(dims) > 1 and not isinstance(given[0], Mapping):
            parts = [cls.of(part, dims[1:]) for part in given]
            if named := next((part for part in parts if part.has_labels("neuron")), None):
                parts = [part.matched("neuron", named.axes["neuron"]) for part in parts]
            return cls.stacked(parts, dims[0])
        if len(dims) == 1 and is_list(given):
            return cls.of(floats(given, "activation"), dims)
        if isinstance(given, xr.DataArray) and set(given.dims) != set(dims):
            foreign = [dim for dim in given.dims if dim not in dims]
            lacking = [dim for dim in dims if dim not in given.dims]
            given = given.rename(dict(zip(foreign, lacking, strict=True)))
        return cls.of_array(labelled(given, "activation", dims))

    @classmethod
    def of_array(cls, array: xr.DataArray) -> Self:
        axes = {str(dim): array.get_index(dim) for dim in array.dims}
        return cls(floats(array, "activation"), axes)

    @classmethod
    def stacked(cls, parts: Sequence["Activity"], dim: str) -> Self:
        """Padded along a new dimension, with the labels that the parts share."""
        kinds = without_repeats(part.axes for part in parts)
        if any(list(axes) != list(kinds[0]) for axes in kinds):
            raise InputError("The arrays in activation differ in their axes.")
        axes: dict[str, pd.Index[Any]] = {dim: pd.RangeIndex(len(parts))}
        for axis in kinds[0]:
            indexes = [own[axis] for own in kinds]
            axes[axis] = longest = max(indexes, key=len)
            is_plain = all(map(_is_plain, indexes))
            if not (is_plain or all(own.equals(longest[: len(own)]) for own in indexes)):
                if axis == "time" and not all(map(_is_even, indexes)):
                    check_one_clock(longest, indexes)
                axes[axis] = pd.RangeIndex(len(longest))
        arrays = [np.asarray(part.values) for part in parts]
        return cls(stack_padded(arrays, dtype=np.result_type(*{a.dtype for a in arrays})), axes)

    def has_labels(self, dim: str) -> bool:
        return dim in self.axes and not _is_plain(self.axes[dim])

    def matched(self, dim: str, labels: "pd.Index[Any]") -> "Activity":
        is_mixed = self.has_labels(dim) and not self.axes[dim].equals(labels)
        if is_mixed or len(self.axes[dim]) != len(labels):
            array = xr.DataArray(self.values, self.coords(), list(self.axes), "activation")
            return self.of_array(matched(array, dim, labels))
        return Activity(self.values, {**self.axes, dim: labels})

    def coords(self) -> dict[str, Array]:
        return {dim: self.axes[dim].to_numpy() for dim in self.axes if self.has_labels(dim)}


def dims_of(activation: Any, dims: Sequence[str] | None) -> list[str]:
    """The axes of the activation, beginning with that of the list if it is one."""
    item = activation
    while is_list(item):
        item = item[0]
    is_table = isinstance(item, pd.DataFrame | Mapping)
    own = ("time", "neuron") if is_table else getattr(item, "dims", ())
    names = [dims] if isinstance(dims, str) else list(own if dims is None else dims)
    if not {"time", "neuron"} <= set(names) <= set(DIMS) or len(set(names)) < len(names):
        raise InputError(
            f"dims must name 'time' and 'neuron', and perhaps 'agent' and 'trial', not {names}."
        )
    axes = depth(activation)
    if is_list(activation) and axes == len(names) + 1 and "agent" not in names:
        return ["agent", *names]
    if axes != len(names) and not isinstance(activation, pd.DataFrame):
        raise InputError(f"activation has {axes} axes, but dims names {len(names)}: {names}.")
    return names


def without_repeats(shared: Iterable[Any]) -> list[Any]:
    """Each object once. Agents of one shape share their axes, which need only one look."""
    return list({id(each): each for each in shared}.values())


@lru_cache(4096)
def _plain_axes(dims: tuple[str, ...], shape: tuple[int, ...]) -> Mapping[str, "pd.Index[Any]"]:
    return dict(zip(dims, map(positions, shape), strict=True))


def _is_plain(index: "pd.Index[Any]") -> bool:
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def _is_even(times: "pd.Index[Any]") -> bool:
    """Whether numbering the steps afresh loses no gap."""
    strides = np.diff(times.to_numpy()) if times.dtype.kind in "iufmM" else np.empty(0)
    return not strides.size or bool(strides.max() < 1.5 * strides.min())
