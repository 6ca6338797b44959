"""Turn whatever a user holds into the variables of the data model."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.inputs.ids import with_ids
from lesionlab.inputs.links import ENDS, as_links, squared
from lesionlab.inputs.values import as_index, depth, is_list, listed, matched, numbers
from lesionlab.schema import VARIABLES, with_declared_attrs

# Any stands for arrays, edge lists and the graphs of libraries that need not be installed.
Data: TypeAlias = xr.Dataset | xr.DataArray | pd.DataFrame | Any

_GRAPHS = ("adjacency", "wiring", "weight")
_GRAPH_LABELS = [VARIABLES[name].label for name in _GRAPHS]
_OUTER_DIMS = ("run", "agent", "trial")


def require(data: Data, *names: str) -> tuple[xr.DataArray, ...]:
    """The named variables, or one error that lists everything wrong with them.

    Anything but a dataset stands for the first name.
    """
    data = data.to_dataset() if isinstance(data, xr.DataTree) else data
    available: Mapping[Any, xr.DataArray] = (
        data if isinstance(data, xr.Dataset) else {names[0]: _lone(data, names)}
    )
    problems = [problem for name in names for problem in _problems(name, available)]
    if problems:
        raise InputError(f"The data does not fit the data model: {'; '.join(problems)}.")
    arrays = tuple(_with_all_nodes(available[name], name) for name in names)
    if isinstance(data, xr.Dataset):
        return tuple(with_ids(array, data) for array in arrays)
    return arrays


def as_dataset(data: Data, name: str | None = None) -> xr.Dataset:
    """A dataset as it is, and anything else as the variable ``name`` of a new one.

    Without a name, an array keeps its own, and a data frame has a row for each agent and a column
    for each variable.
    """
    if isinstance(data, xr.DataTree):
        data = data.to_dataset()
    if isinstance(data, xr.Dataset):
        return data
    if name is not None:
        return require(data, name)[0].to_dataset(name=name)
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name=data.name or "value")
    if isinstance(data, pd.Series | pd.DataFrame):
        return _of_agents(pd.DataFrame(data))
    raise InputError(f"Expected an xarray object or a data frame, not {type(data).__name__}.")


def labelled(
    value: Any,
    name: str,
    dims: Sequence[str] | None = None,
    *,
    labels: Mapping[str, Iterable[Any]] | None = None,
) -> xr.DataArray:
    """One array with named dimensions, keeping whatever labels it came with.

    Parameters
    ----------
    value
        A DataArray, pandas object, mapping, list, or NumPy, masked, Dask or sparse array. Over
        ``source, target`` it may also be an edge list, or a graph of igraph or networkx.
    name
        The variable, or the argument to blame in an error.
    dims
        The axes of a plain array, by default those that the variable must have. They come last in
        the result, in this order. An array with too few axes is given leading ones of length 1.
    labels
        The labels that some dimensions must have. They are matched by name where the value has
        labels, and by position where it has none.
    """
    dims = tuple(VARIABLES[name].required_dims if dims is None else dims)
    labels = labels or {}
    is_graph = dims[-2:] == ENDS
    if isinstance(value, xr.Dataset):
        (array,) = require(value, name)
    elif _has_names(value) and (is_graph or not set(dims).isdisjoint(value.dims)):
        array = value.rename(value.name or name)
    elif is_graph and (links := as_links(value, name)):
        array = links.matrix(name, labels.get("source"))
    else:
        array = _named_axes(value, name, dims)
    if absent := [dim for dim in dims if dim not in array.dims]:
        if not set(array.dims) <= set(dims) or dims[-1] in absent or is_graph:
            raise InputError(f"{_lacks(name, array, absent[0])}.")
        array = array.expand_dims(absent)
    array = squared(array) if is_graph else array
    for dim, wanted in labels.items():
        array = matched(array, dim, wanted)
    return array if array.dims == dims else array.transpose(..., *dims)


def assembled(
    data: Mapping[Any, Any], coords: Mapping[Any, Any], *, unnumbered: Sequence[str] = ()
) -> xr.Dataset:
    """As ``described(xr.Dataset(data, coords))``, without the cost of aligning it a second time."""
    variables = {name: xr.as_variable(given) for name, given in data.items()}
    sizes = {dim: size for each in variables.values() for dim, size in each.sizes.items()}
    numbered = {dim: np.arange(sizes[dim]) for dim in sizes if dim not in (*coords, *unnumbered)}
    return with_declared_attrs(xr.Dataset(variables, {**coords, **numbered}))


def _with_all_nodes(array: xr.DataArray, name: str) -> xr.DataArray:
    # Our own matrices are made square, so unequal axes there are a selection, which holds for both.
    is_ours = array.attrs.get("long_name") in _GRAPH_LABELS
    return squared(array) if name in _GRAPHS and not is_ours else array


def _has_names(value: Any) -> bool:
    return isinstance(value, xr.DataArray) and value.dims[:1] != ("dim_0",)


def _lone(data: Any, names: Sequence[str]) -> xr.DataArray:
    if _has_names(data):
        return data
    if len(names) > 1 or isinstance(data, str | PathLike | None):
        raise InputError(
            f"Expected an xarray Dataset with {listed(names)}, not {type(data).__name__}. "
            "open_archive() opens a store, read_lesion_table() reads a file or data frame, and "
            "recording() and lesion_table() label arrays."
        )
    if names[0] != "activation":
        return labelled(data, names[0])
    if not isinstance(data, pd.DataFrame | Mapping) and np.ndim(values := _values(data)) == 1:
        data = data.to_frame() if isinstance(data, pd.Series) else values[:, None]
    array = labelled(data, "activation")
    if not isinstance(data, pd.DataFrame | Mapping) and array.shape[0] <= array.shape[1]:
        raise InputError(
            f"A plain array is read as (time, neuron), but this has the shape {array.shape}. "
            "Name its axes with recording(activation, dims=...)."
        )
    return array


def _values(value: Any, name: str = "activation") -> Any:
    is_text = name in VARIABLES and VARIABLES[name].dtype == "str"
    return np.asarray(value, object) if is_text else numbers(value, name)


def _named_axes(value: Any, name: str, dims: tuple[str, ...]) -> xr.DataArray:
    if isinstance(value, Mapping):
        if (
            len({np.shape(item) for item in value.values() if is_list(item)}) > 1
            or "source" in dims
        ):
            raise InputError(f"{name} is a mapping, but neither of equal columns nor of links.")
        value = pd.Series(value) if depth(value) == 1 else pd.DataFrame(value)
    elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping | pd.Series):
        value = pd.DataFrame([dict(row) for row in value])
    elif isinstance(value, xr.DataArray) and value.ndim <= 2 and value.indexes:
        value = value.to_pandas()
    if isinstance(value, pd.Series | pd.DataFrame):
        return _of_pandas(value, name, dims)
    values = _values(value, name)
    if values.ndim > len(dims):
        raise InputError(
            f"{name} has the shape {values.shape}, but a plain array must have the axes {dims}. "
            "Name its axes with xarray.DataArray(values, dims=...)."
        )
    return xr.DataArray(values, dims=dims[len(dims) - values.ndim :], name=name)


def _of_pandas(table: Any, name: str, dims: tuple[str, ...]) -> xr.DataArray:
    """Axes, levels and columns that bear a dimension's name are that dimension."""
    known = (*_OUTER_DIMS, *dims)
    if isinstance(table, pd.DataFrame):
        # Elsewhere a column named "trial" may well be a task or an element.
        outer = ("agent", "trial") if name == "activation" else ()
        spelt = {case(dim): dim for dim in (*outer, "time") for case in (str.title, str.upper)}
        if outer and not spelt.keys().isdisjoint([*table.columns, *table.index.names]):
            table = table.rename(columns=spelt).rename_axis(index=lambda own: spelt.get(own, own))
        keys = [column for column in table.columns if column in (*outer, *dims)]
        if set(keys) & set(outer) and "time" not in (*keys, *table.index.names):
            table, keys = table.assign(time=table.groupby(keys).cumcount()), [*keys, "time"]
        if keys:
            table = table.set_index(keys, append=set(table.index.names) <= set(known))
        if dims[-1] in table.index.names and table.shape[1] == 1 and not table.columns.name:
            table = table.iloc[:, 0]
    if table.index.nlevels > 1 and not set(known).isdisjoint(table.index.names):
        return _of_levels(table, name, dims)
    if table.index.name == "time" and table.index.is_unique:
        table = table.sort_index()
    given = [axis.name if axis.name in known else None for axis in table.axes]
    free = [dim for dim in dims if dim not in given]
    if len(free) < given.count(None):
        raise InputError(f"{name} must have the axes {dims}, but it is a data frame.")
    axes = [dim or free.pop() for dim in reversed(given)][::-1]
    coords = {dim: as_index(axis) for dim, axis in zip(axes, table.axes, strict=True)}
    return xr.DataArray(_values(table, name), coords, axes, name)


def _of_levels(table: Any, name: str, dims: tuple[str, ...]) -> xr.DataArray:
    levels = list(table.index.names)
    if None in levels or table.index.has_duplicates:
        raise InputError(
            f"The rows of {name} must be told apart by levels or columns with names, such as "
            f"{listed(dims)}. They have {listed(levels)}."
        )
    codes, uniques = zip(
        *(table.index.get_level_values(dim).factorize(sort=dim == "time") for dim in levels),
        strict=True,
    )
    axes = dict(zip(levels, uniques, strict=True))
    if table.ndim == 2:
        axes[table.columns.name if table.columns.name in dims else dims[-1]] = table.columns
    given = _values(table, name)
    values = np.full([*map(len, uniques), *given.shape[1:]], np.nan, np.result_type(given, 0.0))
    values[codes] = given
    if len(axes) != values.ndim:
        raise InputError(
            f"{name} has a row for each {dims[-1]!r}, so it needs one column of values."
        )
    coords = {dim: as_index(axis) for dim, axis in axes.items()}
    return xr.DataArray(values, coords, list(axes), name)


def _of_agents(frame: pd.DataFrame) -> xr.Dataset:
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    if "agent" not in frame:
        frame["agent"] = frame.groupby("run").cumcount() if "run" in frame else range(len(frame))
    frame = frame.set_index([dim for dim in ("run", "agent", "network", "task") if dim in frame])
    if frame.index.has_duplicates:
        raise InputError("Two rows are of the same agent. Tell runs apart by a column 'run'.")
    dataset = xr.Dataset.from_dataframe(frame.assign(present=frame.get("present", True)))
    dataset["present"] = dataset["present"] == True  # noqa: E712  (NaN where a run lacks an agent)
    for name in ("condition", "seed", "twin_of"):
        if name in frame and "run" in dataset.dims:
            by_run = frame[name].groupby("run").first().reindex(dataset["run"].values)
            dataset[name] = ("run", by_run.to_numpy())
    facts = ("birth", "present", "condition", "seed", "twin_of")
    return dataset.set_coords([name for name in facts if name in dataset])


def _problems(name: str, available: Mapping[Any, xr.DataArray]) -> list[str]:
    declared = VARIABLES[name]
    if name not in available:
        return [f"there is no variable {name!r} ({declared.dims})"]
    array = available[name]
    problems = [_lacks(name, array, dim) for dim in declared.required_dims if dim not in array.dims]
    if declared.dtype != "str" and name != "agent" and array.dtype.kind not in "biuf":
        problems.append(f"{name!r} must hold numbers, not {array.dtype}")
    return problems


def _lacks(name: str, array: xr.DataArray, dim: str) -> str:
    has = ", ".join(map(str, array.dims)) or "none"
    return f"{name!r} lacks the dimension {dim!r} (it has {has}; rename() relabels one)"
