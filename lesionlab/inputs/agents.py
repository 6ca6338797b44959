"""Who a recording is about: its agents, and the labels of their neurons and trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.padding import counts_up, stack_padded
from lesionlab.inputs.activity import DIMS, Activity, dims_of, positions, without_repeats
from lesionlab.inputs.gate import labelled
from lesionlab.inputs.stacking import id_values
from lesionlab.inputs.values import as_index, depth, floats, is_list, listed, matched, numbers

Indexes = list["pd.Index[Any]"]

_MATCHED: tuple[str, ...] = ("neuron", "trial")
_TEXT = ("role", "stimulus")


@dataclass
class Agents:
    """The parts of a dataset, which is made only once because that is the costly step.

    ``axes`` has the labels of ``neuron`` and ``trial``: one index for all agents, or one each.
    """

    data: dict[str, Any]
    coords: dict[str, Any]
    count: int | None
    axes: dict[str, Indexes]

    @classmethod
    def of_activation(cls, given: Any, dims: Any, neurons: Any, agents: Any) -> Self:
        names = dims_of(given, dims)
        own_ids = depth(neurons) == 2
        if names[0] == "agent" and is_list(given):
            parts = [Activity.of(part, names[1:]) for part in given]
            own_ids |= neurons is None and _are_own([part.axes["neuron"] for part in parts])
            parts = _with_neurons(parts, neurons, own_ids)
            whole = Activity.stacked(parts, "agent")
            axes = {
                dim: [part.axes[dim] for part in parts] for dim in _MATCHED if dim in whole.axes
            }
        else:
            whole = Activity.of(given, names)
            if neurons is not None and not own_ids:
                whole = whole.matched("neuron", _distinct("neurons", neurons))
            axes = {dim: [whole.axes[dim]] for dim in _MATCHED if dim in whole.axes}
            if own_ids:
                axes["neuron"] = _ids_of_padded(whole, neurons)
        if agents is not None and whole.has_labels("agent"):
            whole = whole.matched("agent", _distinct("agents", agents))
        values = xr.Variable(list(whole.axes), whole.values).transpose(*DIMS, missing_dims="ignore")
        group = cls({"activation": values}, whole.coords(), values.sizes.get("agent"), axes)
        return group._labelled(agents, own_ids)

    @classmethod
    def of_graphs(cls, given: Any, neurons: Any, agents: Any) -> Self:
        several, own_ids = depth(given, pairs=True) == 3, depth(neurons) == 2
        if isinstance(given, xr.DataArray) and "agent" in given.dims:
            agents = given.indexes.get("agent") if agents is None else agents
            given = given.transpose("agent", ...)
        graphs = list(given) if several else [given]
        count = len(graphs) if several else None
        if neurons is None:
            nodes = [labelled(graph, "wiring").get_index("source") for graph in graphs]
            own_ids = several and _are_own(nodes)
            nodes = nodes[:1] if nodes[0].dtype.kind == "O" and not own_ids else nodes
        else:
            lists = _one_each("neurons", neurons, count) if own_ids else [neurons]
            nodes = [_distinct("neurons", own) for own in lists]
        return cls({}, {}, count, {"neuron": nodes})._labelled(agents, own_ids)

    def _labelled(self, agents: Any, own_ids: bool) -> Self:
        nodes = self.axes["neuron"]
        longest = max(nodes, key=len)
        if longest.has_duplicates:
            raise InputError(f"The neurons {listed(longest[longest.duplicated()])} stand twice.")
        self.coords["neuron"] = np.arange(len(longest)) if own_ids else longest.to_numpy()
        if own_ids:
            every = id_values(as_index([label for own in nodes for label in own]))
            ids = np.split(every, np.cumsum([len(own) for own in nodes])[:-1])
            self.coords["neuron_id"] = (["agent", "neuron"], _padded(ids))
        if agents is not None:
            labels = _distinct("agents", agents, 1 if self.count is None else self.count)
            self.coords["agent"] = labels[0] if self.count is None else labels.to_numpy()
        return self

    @property
    def dims(self) -> list[str]:
        return [] if self.count is None else ["agent"]

    def in_order(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """The values with an item for each agent, in the agents' order where they have labels."""
        facts, order = dict(facts), self.coords.get("agent")
        for name, given in facts.items() if self.count is not None else ():
            if isinstance(given, Mapping):
                keys, given = as_index(given), list(given.values())
            elif isinstance(given, xr.DataArray) and given.ndim:
                given = given.transpose("agent", ..., missing_dims="ignore")
                keys, given = given.get_index(given.dims[0]), given.values
            elif isinstance(given, pd.Series | pd.DataFrame):
                keys, given = as_index(given.index), given.to_numpy()
            else:
                continue
            if order is None:
                # The agents have no labels, so the first value that has some speaks for them.
                order = _unshuffled(name, keys, "agent")
            if not np.array_equal(keys, order):
                places = xr.DataArray(np.arange(len(keys)), {"agent": keys}, ["agent"], name)
                given = [given[at] for at in matched(places, "agent", order).values]
            facts[name] = given
        return facts

    def each(self, name: str, given: Any) -> Array:
        """A number for each agent."""
        values = numbers(given, name)
        if values.shape not in ((), (self.count,)):
            raise InputError(f"{name} must be one number, or one for each agent.")
        return values if self.count is None else np.broadcast_to(values, self.count).copy()

    def along(self, dims: Sequence[str], name: str, given: Any) -> xr.Variable:
        """A variable over neurons or trials, from one value for all agents or from one each."""
        kind = "trial" if "trial" in dims else "neuron"
        if kind not in self.axes:
            raise InputError(f"{name} gives the class of each trial, so dims must include 'trial'.")
        axes = self.axes[kind]
        size = max(map(len, axes))
        shape = (self.count or 1, *[size] * len(dims))
        if isinstance(given, pd.DataFrame) and len(dims) == 1 and self.count:
            given = labelled(given, name, ["agent", *dims])
        if isinstance(given, xr.DataArray) and "agent" in given.dims:
            given = given.transpose("agent", ...)
            if self.count and "agent" in self.coords:
                given = matched(given, "agent", self.coords["agent"])
        elif self.count and getattr(given, "shape", None) == shape:
            return xr.Variable(["agent", *dims], _typed(given, name))
        if depth(given, pairs=len(dims) == 2) > len(dims):
            values = _one_each(name, given, self.count)
            axes = axes if len(axes) > 1 else axes * len(values)
        else:
            is_shared = depth(given, pairs=len(dims) == 2) and "neuron_id" not in self.coords
            axes = [max(axes, key=len)] if is_shared else axes
            values = [given] * len(axes)
        parts = [_fitted(*each, name, dims, size) for each in zip(values, axes, strict=True)]
        whole = np.broadcast_to(_padded(parts, shape[1:]), shape)
        return xr.Variable([*self.dims, *dims], whole if self.count else whole[0])


def _with_neurons(parts: list[Activity], neurons: Any, own_ids: bool) -> list[Activity]:
    """Each agent's activity under the given labels, or in the order of the first agent's."""
    if own_ids and neurons is not None:
        lists = zip(parts, _one_each("neurons", neurons, len(parts)), strict=True)
        return [part.matched("neuron", _distinct("neurons", own)) for part, own in lists]
    if own_ids or (neurons is None and parts[0].axes["neuron"].dtype.kind != "O"):
        return parts
    shared = _distinct("neurons", parts[0].axes["neuron"] if neurons is None else neurons)
    most = max(len(part.axes["neuron"]) for part in parts)
    _distinct("neurons", shared, most)
    # A smaller brain without labels has the first of them.
    counts = [most if part.has_labels("neuron") else len(part.axes["neuron"]) for part in parts]
    return [part.matched("neuron", shared[:n]) for part, n in zip(parts, counts, strict=True)]


def _ids_of_padded(whole: Activity, neurons: Any) -> Indexes:
    count = len(whole.axes["agent"]) if "agent" in whole.axes else None
    ids = [_distinct("neurons", own) for own in _one_each("neurons", neurons, count)]
    if whole.has_labels("neuron") or max(map(len, ids)) != len(whole.axes["neuron"]):
        raise InputError("With ids for each agent, give activation as a list of agents.")
    return ids


def _fitted(
    value: Any, labels: "pd.Index[Any]", name: str, dims: Sequence[str], most: int
) -> Array:
    """One agent's values in the order of its labels. Plain arrays may come already padded."""
    if isinstance(value, np.ndarray) or (is_list(value) and not isinstance(value[0], tuple)):
        shape = (value if isinstance(value, np.ndarray) else np.asarray(value, object)).shape
        if shape in ((len(labels),) * len(dims), (most,) * len(dims)):
            return _typed(value, name)
        if shape and shape == shape[:1] * len(dims):
            raise InputError(
                f"{name} has the shape {shape}, but there are {len(labels)} "
                f"{'trials' if 'trial' in dims else 'neurons'}. Check the order of dims."
            )
    if not depth(value, pairs=len(dims) == 2):
        return _typed(np.full([len(labels)] * len(dims), value), name)
    is_unnamed = isinstance(labels, pd.RangeIndex)
    if isinstance(value, pd.Series) and "trial" in dims and is_unnamed:
        _unshuffled(name, value.index, "trial")
        value = value.reset_index(drop=True)
    try:
        array = labelled(value, name, dims, labels=dict.fromkeys(dims, labels))
    except InputError as error:
        if not is_unnamed or "trial" in dims:
            raise
        raise InputError(f"{error} The neurons count from 0 unless neurons= names them.") from None
    if array.ndim > len(dims):
        raise InputError(f"{name} must be over {dims}, not {array.dims}.")
    return _typed(array.values, name)


def _unshuffled(name: str, labels: "pd.Index[Any]", dim: str) -> "pd.Index[Any]":
    """The row numbers of a sorted frame may be meant as labels, or be left over."""
    if not counts_up(labels) and counts_up(labels.sort_values()):
        raise InputError(
            f"{name} is labelled {listed(labels)}, and the {dim}s have no labels to match. Give "
            f"{name}.sort_index() if these are the {dim}s' positions, and else {name}.values."
        )
    return labels


def _typed(values: Any, name: str) -> Array:
    return np.asarray(values, object) if name in _TEXT else floats(values, name)


def _padded(parts: list[Array], least: Sequence[int] = (0,)) -> Array:
    dtype = np.result_type(*{part.dtype for part in parts})
    fill = "" if dtype.kind == "O" else np.nan
    return stack_padded([*parts, np.empty(least, dtype)], fill=fill, dtype=dtype)[:-1]


def _distinct(name: str, given: Any, count: int | None = None) -> "pd.Index[Any]":
    labels = as_index(given if depth(given) else [given])
    if labels.has_duplicates or labels.hasnans or count not in (None, len(labels)):
        raise InputError(f"{name} must be {count or len(labels)} different labels.")
    return labels


def _are_own(nodes: Indexes) -> bool:
    """Whether these are the agents' own ids, and neither positions nor names that they share."""
    if all(own.equals(positions(len(own))) for own in without_repeats(nodes)):
        return False
    return any(own.dtype.kind != "O" or set(own) != set(nodes[0]) for own in nodes)


def _one_each(name: str, given: Any, count: int | None) -> list[Any]:
    items = list(given)
    if len(items) != count:
        wanted = "the recording is of one" if count is None else f"there are {count}"
        raise InputError(f"{name} has an item for {len(items)} agents, but {wanted}.")
    return items
