"""Who a recording is about: its agents, and the labels of their neurons and trials."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.padding import check_one_clock, stack_padded
from lesionlab.inputs.gate import labelled
from lesionlab.inputs.stacking import id_values
from lesionlab.inputs.values import as_index, is_unlabelled, matched, numbers

_DIMS = ("agent", "trial", "time", "neuron")
_TEXT = ("role", "stimulus")


@dataclass
class Agents:
    """``axes`` has the labels of ``neuron`` and ``trial``: one index for all, or one each."""

    dataset: xr.Dataset
    count: int | None
    axes: dict[str, list["pd.Index[Any]"]]

    @classmethod
    def of_activation(cls, given: Any, dims: Any, neurons: Any, agents: Any) -> Self:
        names = _dims_of(given, dims)
        if _is_list(given) and names[0] == "agent":
            parts = [_life(part, names[1:]) for part in given]
            return cls._of_lives(parts, neurons, agents)
        whole = _life(given, names)
        count = whole.sizes.get("agent")
        if _depth(neurons) < 2 and neurons is not None:
            whole = _named(whole, "neuron", neurons)
        if agents is not None and count is not None:
            whole = _named(whole, "agent", agents)
        axes = {dim: [whole.get_index(dim)] for dim in ("neuron", "trial") if dim in whole.dims}
        group = cls(whole.to_dataset(name="activation"), count, axes)
        if _depth(neurons) == 2:
            axes["neuron"] = [
                _distinct("neurons", own) for own in _one_each("neurons", neurons, count)
            ]
            if (
                not is_unlabelled(whole, "neuron")
                or max(map(len, axes["neuron"])) != whole.sizes["neuron"]
            ):
                raise InputError("With ids for each agent, give activation as a list of agents.")
        return group._labelled(agents, own_ids=_depth(neurons) == 2)

    @classmethod
    def of_graphs(cls, given: Any, neurons: Any, agents: Any) -> Self:
        several = _depth(given, pairs=True) == 3
        if isinstance(given, xr.DataArray) and several:
            agents = given.indexes.get("agent") if agents is None else agents
            given = given.transpose("agent", ...) if "agent" in given.dims else given
        graphs = list(given) if several else [given]
        if neurons is None:
            nodes = [labelled(graph, "wiring").get_index("source") for graph in graphs]
        else:
            lists = (
                _one_each("neurons", neurons, len(graphs)) if _depth(neurons) == 2 else [neurons]
            )
            nodes = [_distinct("neurons", own) for own in lists]
        own_ids = _depth(neurons) == 2 or (several and _are_own(nodes))
        if not own_ids and not all(isinstance(own, pd.RangeIndex) for own in nodes):
            nodes = nodes[:1]
        group = cls(xr.Dataset(), len(graphs) if several else None, {"neuron": nodes})
        return group._labelled(agents, own_ids=own_ids)

    @classmethod
    def _of_lives(cls, parts: list[xr.DataArray], neurons: Any, agents: Any) -> Self:
        own_ids = _depth(neurons) == 2
        if neurons is None:
            nodes = [part.get_index("neuron") for part in parts]
            own_ids = _are_own(nodes)
        else:
            nodes = _one_each("neurons", neurons, len(parts)) if own_ids else [neurons] * len(parts)
        if neurons is not None or not all(is_unlabelled(part, "neuron") for part in parts):
            nodes = nodes if own_ids else [nodes[0]] * len(parts)
            parts = [
                _named(part, "neuron", own, short=not own_ids)
                for part, own in zip(parts, nodes, strict=True)
            ]
        axes = {
            dim: [part.get_index(dim) for part in parts]
            for dim in ("neuron", "trial")
            if dim in parts[0].dims
        }
        whole = _stack([part.drop_vars("neuron", errors="ignore") for part in parts], "agent")
        return cls(whole.to_dataset(name="activation"), len(parts), axes)._labelled(
            agents, own_ids=own_ids
        )

    def _labelled(self, agents: Any, *, own_ids: bool) -> Self:
        nodes = self.axes["neuron"]
        longest = max(nodes, key=len)
        coords: dict[str, Any] = {
            "neuron": np.arange(len(longest)) if own_ids else longest.to_numpy()
        }
        if own_ids:
            every = id_values(as_index([label for own in nodes for label in own]))
            ids = np.split(every, np.cumsum([len(own) for own in nodes])[:-1])
            fill = "" if every.dtype == object else np.nan
            coords["neuron_id"] = (
                ["agent", "neuron"],
                stack_padded(ids, fill=fill, dtype=every.dtype),
            )
        if agents is not None and "agent" not in self.dataset.coords:
            coords["agent"] = (
                agents if self.count is None else _distinct("agents", agents, self.count).to_numpy()
            )
        self.dataset = self.dataset.assign_coords(coords)
        return self

    @property
    def dims(self) -> list[str]:
        return [] if self.count is None else ["agent"]

    def each(self, name: str, given: Any) -> Array:
        """A number for each agent."""
        is_labelled = isinstance(given, pd.Series | xr.DataArray | Mapping) and _depth(given)
        if is_labelled and self.count is not None and "agent" in self.dataset.coords:
            given = labelled(given, name, ["agent"], labels={"agent": self.dataset["agent"]})
        values = numbers(given, name)
        if values.shape not in ((), (self.count,)):
            raise InputError(f"{name} must be one number, or one for each agent.")
        return values if self.count is None else np.broadcast_to(values, self.count).copy()

    def along(self, dims: Sequence[str], name: str, given: Any) -> xr.Variable:
        """A variable over neurons or trials, from one value for all agents or from one each."""
        kind = "trial" if "trial" in dims else "neuron"
        if kind not in self.axes:
            raise InputError(f"{name} gives the class of each trial, so dims must include 'trial'.")
        axes, size = self.axes[kind], self.dataset.sizes[kind]
        shape = [*([self.count] if self.count else []), *[size] * len(dims)]
        if isinstance(given, pd.DataFrame) and len(dims) == 1 and self.count:
            given = labelled(given, name, ["agent", *dims])
        if isinstance(given, xr.DataArray) and "agent" in given.dims:
            given = given.transpose("agent", ...)
            if "agent" in self.dataset.coords:
                given = matched(given, "agent", self.dataset["agent"])
        if not isinstance(given, xr.DataArray | pd.DataFrame | pd.Series) and getattr(
            given, "shape", None
        ) == tuple(shape):
            return xr.Variable([*self.dims, *dims], _typed(given, name))
        several = _depth(given, pairs=len(dims) == 2) > len(dims)
        values = _one_each(name, given, self.count) if several else [given]
        if not several and "neuron_id" not in self.dataset.coords and _depth(given):
            axes = [max(axes, key=len)]
        count = max(len(values), len(axes))
        parts = [
            _fitted(value, name, dims, labels, size)
            for value, labels in zip(
                values * (count // len(values)), axes * (count // len(axes)), strict=True
            )
        ]
        fill = "" if name in _TEXT else np.nan
        dtype = np.result_type(*{part.dtype for part in parts})
        stacked = stack_padded(
            [*parts, np.empty([size] * len(dims), dtype)], fill=fill, dtype=dtype
        )[:-1]
        return xr.Variable(
            [*self.dims, *dims], np.broadcast_to(stacked if self.count else stacked[0], shape)
        )


def _fitted(
    value: Any, name: str, dims: Sequence[str], labels: "pd.Index[Any]", most: int
) -> Array:
    """One agent's values in the order of its labels. Plain arrays may come already padded."""
    if not _depth(value, pairs=len(dims) == 2):
        return _typed(np.full([len(labels)] * len(dims), value), name)
    if isinstance(value, np.ndarray) or (_is_list(value) and not isinstance(value[0], tuple)):
        plain = np.asarray(value, object) if _is_list(value) else value
        if plain.shape in ((len(labels),) * len(dims), (most,) * len(dims)):
            return _typed(value, name)
        if plain.shape == plain.shape[:1] * len(dims):
            raise InputError(
                f"{name} has the shape {plain.shape}, but there are {len(labels)} "
                f"{'trials' if 'trial' in dims else 'neurons'}. Check the order of dims."
            )
    if isinstance(value, pd.Series) and "trial" in dims and isinstance(labels, pd.RangeIndex):
        value = value.reset_index(drop=True)
    try:
        array = labelled(value, name, dims, labels=dict.fromkeys(dims, labels))
    except InputError as error:
        unnamed = isinstance(labels, pd.RangeIndex) and "trial" not in dims
        hint = " The neurons count from 0 unless neurons= names them." if unnamed else ""
        raise InputError(f"{error}{hint}") from None
    if array.ndim > len(dims):
        raise InputError(f"{name} must be over {dims}, not {array.dims}.")
    return _typed(array.values, name)


def _typed(values: Any, name: str) -> Array:
    if name in _TEXT:
        return np.asarray(values, object)
    array = numbers(values, name)
    return array.astype(np.promote_types(array.dtype, np.float32), copy=False)


def _dims_of(activation: Any, dims: Any) -> list[str]:
    """The axes of the activation, beginning with that of the list if it is one."""
    item, lists = activation, 0
    while _is_list(item):
        item, lists = item[0], lists + 1
    own = _DIMS[2:] if isinstance(item, pd.DataFrame) else getattr(item, "dims", None)
    names = [dims] if isinstance(dims, str) else list(dims or own or ())
    if not {"time", "neuron"} <= set(names) <= set(_DIMS) or len(set(names)) < len(names):
        raise InputError(
            f"dims must name 'time' and 'neuron', and perhaps 'agent' and 'trial', not {names}."
        )
    axes = _depth(activation)
    if lists and axes == len(names) + 1 and "agent" not in names:
        return ["agent", *names]
    if axes != len(names) and (lists or not isinstance(item, pd.DataFrame)):
        raise InputError(f"activation has {axes} axes, but dims names {len(names)}: {names}.")
    return names


def _life(given: Any, dims: list[str]) -> xr.DataArray:
    """Activation over ``dims``, in the data model's order."""
    if _depth(given) != len(dims) and not isinstance(given, pd.DataFrame):
        raise InputError("The arrays in activation differ in their number of axes.")
    if _is_list(given) and len(dims) > 2:
        parts = [_life(part, dims[1:]) for part in given]
        named = [
            part for part in parts if "neuron" in part.dims and not is_unlabelled(part, "neuron")
        ]
        if named:
            parts = [matched(part, "neuron", named[0]["neuron"]) for part in parts]
        array = _stack(parts, dims[0])
    elif _is_list(given) and not isinstance(given[0], Mapping | pd.Series):
        rows = [_typed(row, "activation") for row in given]
        values = stack_padded(rows, dtype=np.result_type(*{row.dtype for row in rows}))
        array = xr.DataArray(values, dims=dims)
    else:
        if isinstance(given, xr.DataArray) and set(given.dims) != set(dims):
            given = given.rename(dict(zip(given.dims, dims, strict=True)))
        array = labelled(given, "activation", dims)
    array = array.copy(deep=False, data=_typed(array, "activation"))
    return array.transpose(*_DIMS, missing_dims="ignore")


def _stack(parts: list[xr.DataArray], dim: str) -> xr.DataArray:
    """Padded along a new dimension, with the labels that the parts share."""
    coords = {}
    for axis in parts[0].dims:
        indexes = [part.get_index(axis) for part in parts]
        longest = max(indexes, key=len)
        if all(index.equals(longest[: len(index)]) for index in indexes):
            coords[axis] = longest
        elif axis == "time" and not all(map(_is_even, indexes)):
            check_one_clock(longest, indexes)
    arrays = [part.values for part in parts]
    values = stack_padded(arrays, dtype=np.result_type(*{array.dtype for array in arrays}))
    return xr.DataArray(values, coords, [dim, *parts[0].dims])


def _is_even(times: "pd.Index[Any]") -> bool:
    """Whether numbering the steps afresh loses no gap."""
    strides = np.diff(times.to_numpy()) if times.dtype.kind in "iufmM" else np.empty(0)
    return not strides.size or bool(strides.max() < 1.5 * strides.min())


def _named(array: xr.DataArray, dim: str, labels: Any, *, short: bool = False) -> xr.DataArray:
    """With the user's labels. If ``short``, a plain array may have only the first of them."""
    index = _distinct(f"{dim}s", labels)
    if is_unlabelled(array, dim):
        index = index[: array.sizes[dim]] if short else index
        return array.assign_coords({dim: _distinct(f"{dim}s", index, array.sizes[dim]).to_numpy()})
    return matched(array, dim, index)


def _distinct(name: str, given: Any, count: int | None = None) -> "pd.Index[Any]":
    labels = as_index(given if _depth(given) else [given])
    if labels.has_duplicates or count not in (None, len(labels)):
        raise InputError(f"{name} must be {count or len(labels)} different labels.")
    return labels


def _are_own(nodes: list["pd.Index[Any]"]) -> bool:
    """Whether these are the agents' own ids, and neither positions nor names that they share."""
    if all(own.equals(pd.RangeIndex(len(own))) for own in nodes):
        return False
    return any(own.dtype != object or set(own) != set(nodes[0]) for own in nodes)


def _one_each(name: str, given: Any, count: int | None) -> list[Any]:
    items = list(given)
    if len(items) != count:
        raise InputError(f"{name} has an item for {len(items)} agents, but there are {count or 1}.")
    return items


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0


def _depth(value: Any, *, pairs: bool = False) -> int:
    """How many axes a nested value has. With ``pairs``, a graph or mapping counts as a matrix."""
    if pairs and (isinstance(value, Mapping | pd.Series) or hasattr(value, "is_directed")):
        return 2
    if hasattr(value, "ndim"):
        return int(value.ndim)
    if isinstance(value, str) or not isinstance(value, Collection):
        return 0
    if not len(value):
        return 2 if pairs else 1
    first = next(iter(value.values() if isinstance(value, Mapping) else value))
    return 1 + _depth(first, pairs=pairs)
