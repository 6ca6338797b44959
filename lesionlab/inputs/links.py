"""Edge lists and other libraries' graphs as ``[source, target]`` matrices."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.inputs.values import (
    as_index,
    check_can_be_dense,
    is_unlabelled,
    listed,
    numbers,
)

ENDS = ("source", "target")


@dataclass
class Links:
    """``edges`` holds (source, target, weight), where the weight may be None."""

    edges: list[tuple[Any, Any, Any]]
    nodes: Iterable[Any] | None = None
    directed: bool | None = None

    def matrix(self, name: str, nodes: Iterable[Any] | None = None) -> xr.DataArray:
        """Parallel links have their weights summed. ``nodes`` serves if the links name none."""
        ends = [end for edge in self.edges for end in edge[:2]]
        if pd.isna(pd.Series(ends, dtype=object)).any():
            raise InputError(f"A link of {name} lacks its source or its target.")
        nodes = nodes if self.nodes is None else self.nodes
        index = as_index(dict.fromkeys(ends)).sort_values() if nodes is None else as_index(nodes)
        if index.has_duplicates:
            raise InputError(f"{name} repeats the nodes {listed(index[index.duplicated()])}.")
        places = index.get_indexer(
            pd.Index(list(map(str, ends)) if index.dtype == object else ends, tupleize_cols=False)
        )
        if unknown := dict.fromkeys(end for end, at in zip(ends, places, strict=True) if at < 0):
            raise InputError(f"{name} links {listed(unknown)}, which the neurons do not include.")
        check_can_be_dense(name, (len(index), len(index)))
        values = np.zeros((len(index), len(index)))
        weights = [edge[2] for edge in self.edges if edge[2] is not None]
        if name == "wiring" or not weights:
            values[places[::2], places[1::2]] = 1
            values = np.maximum(values, values.T) if self.directed is False else values
        elif len(weights) == len(self.edges):
            np.add.at(values, (places[::2], places[1::2]), numbers(weights, f"{name}'s weights"))
            values += values.T - np.diag(values.diagonal()) if self.directed is False else 0
        else:
            raise InputError(f"Only some links of {name} have a weight. Give all or none one.")
        facts = {} if self.directed is None else {"directed": self.directed}
        return xr.DataArray(values, dict.fromkeys(ENDS, index) | facts, ENDS, name)


def as_links(value: Any, name: str) -> Links | None:
    """The links of a graph or an edge list. None for anything else, such as a matrix."""
    if hasattr(value, "get_edgelist"):
        return _of_igraph(value)
    if hasattr(value, "is_multigraph"):
        return Links(list(value.edges(data="weight")), list(value), value.is_directed())
    if isinstance(value, pd.Series) and value.index.nlevels == 2:
        if set(value.index.names) != set(ENDS):
            value = value.rename_axis(list(ENDS))
        value = value.rename("weight").reset_index()
    if isinstance(value, pd.DataFrame):
        return _of_frame(value, name) if set(ENDS) <= set(value.columns) else None
    if isinstance(value, Mapping) and not isinstance(value, Set):
        pairs = all(isinstance(ends, tuple) and len(ends) == 2 for ends in value)
        return Links([(*ends, weight) for ends, weight in value.items()]) if pairs else None
    if isinstance(value, np.ndarray) and value.shape[1:] == (2,) and len(value) != 2:
        value = list(map(tuple, value.tolist()))
    if not isinstance(value, Iterable) or hasattr(value, "shape") or isinstance(value, str):
        return None
    rows = list(value)
    return Links([(*row[:2], _weight_of(row)) for row in rows]) if _are_edges(rows) else None


def is_graph(value: Any) -> bool:
    """Whether a lone value is a network, and not a recording of activity."""
    if isinstance(value, xr.Dataset | xr.DataArray):
        return isinstance(value, xr.DataArray) and set(ENDS) <= set(value.dims)
    if isinstance(value, pd.DataFrame):
        shares_names = value.columns.dtype.kind == "O" and value.columns.isin(value.index).any()
        if shares_names or set(ENDS) <= {*value.columns, value.index.name, value.columns.name}:
            return True
    if hasattr(value, "shape") and not isinstance(value, pd.Series):
        return len(value.shape) == 2 and value.shape[0] == value.shape[1]
    if isinstance(value, list) and all(np.shape(row) == (len(value),) for row in value):
        return True
    return as_links(value, "wiring") is not None


def _of_igraph(graph: Any) -> Links:
    keys = [key for key in ("neuron", "name") if key in graph.vs.attributes()]
    nodes = graph.vs[keys[0]] if keys else pd.RangeIndex(graph.vcount())
    weights = graph.es["weight"] if graph.is_weighted() else [None] * graph.ecount()
    edges = zip(graph.get_edgelist(), weights, strict=True)
    named = [(nodes[source], nodes[target], weight) for (source, target), weight in edges]
    return Links(named, nodes, graph.is_directed())


def _of_frame(frame: pd.DataFrame, name: str) -> Links:
    weighted = [column for column in ("weight", name) if column in frame]
    for dim in frame.columns.intersection(["agent", "run", "network", "stage"]):
        if frame[dim].nunique() > 1:
            raise InputError(f"An edge list holds one graph. Select one {dim} of {name}.")
    weights = frame[weighted[0]] if weighted else [None] * len(frame)
    return Links(list(zip(frame["source"], frame["target"], weights, strict=True)))


def _are_edges(rows: list[Any]) -> bool:
    """Tuples are edges, unless they could only be, or are plainly, the rows of a matrix."""
    if not all(isinstance(row, tuple | list) and len(row) in (2, 3) for row in rows):
        return False
    ends = [end for row in rows for end in row[:2]]
    if any(isinstance(end, float | list | np.ndarray) for end in ends):
        return False
    is_square = all(len(row) == len(rows) for row in rows)
    if not is_square or not rows or any(isinstance(end, str) for end in ends):
        return True
    return isinstance(rows[0], tuple) and not set(ends) <= {0, 1}


def _weight_of(edge: Any) -> Any:
    third = edge[2] if len(edge) == 3 else None
    return third.get("weight") if isinstance(third, Mapping) else third


def squared(matrix: xr.DataArray) -> xr.DataArray:
    """The matrix with every node on both axes, so that one that only sends or receives is kept."""
    sources, targets = (matrix.get_index(dim) for dim in ENDS)
    if sources.equals(targets) or sources.has_duplicates or targets.has_duplicates:
        return matrix
    if (sources.dtype.kind in "iuf") != (targets.dtype.kind in "iuf"):
        if set(sources.astype(str)) == set(targets.astype(str)):
            # A CSV file gives numbers down the side and the same as text along the top.
            as_source = sources[sources.astype(str).get_indexer(targets.astype(str))]
            return squared(matrix.assign_coords(target=as_source.to_numpy()))
    elif all(dim in matrix.indexes for dim in ENDS) and not all(
        is_unlabelled(matrix, dim) for dim in ENDS
    ):
        return _on_all_nodes(matrix, sources.append(targets[~targets.isin(sources)]).to_numpy())
    for bare, named in (ENDS, ENDS[::-1]):
        if is_unlabelled(matrix, bare) and len(sources) == len(targets):
            return matrix.assign_coords({bare: matrix[named].values})
    raise InputError(
        f"{matrix.name or 'The matrix'} has the sources {listed(sources)} and the targets "
        f"{listed(targets)}. Give a square matrix, labels of one kind on both axes, or an edge "
        "list with the columns 'source' and 'target'."
    )


def _on_all_nodes(matrix: xr.DataArray, nodes: Any) -> xr.DataArray:
    whole = matrix.reindex(dict.fromkeys(ENDS, nodes))
    if len(nodes) == matrix.sizes["source"] == matrix.sizes["target"]:
        return whole
    known = whole.notnull()
    exists = known.any("target") | known.any("source").rename(target="source")
    given = whole["source"].isin(matrix["source"].values)
    given = given & whole["target"].isin(matrix["target"].values)
    return whole.where(given | ~(exists & exists.rename(source="target")), 0)
