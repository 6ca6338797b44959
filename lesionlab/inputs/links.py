"""Edge lists and other libraries' graphs as ``[source, target]`` matrices."""

from collections.abc import Iterable, Iterator, Mapping, Set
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

_END_COLUMNS = (ENDS, ("from", "to"), ("pre", "post"))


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
            pd.Index(list(map(str, ends)) if index.dtype.kind == "O" else ends, tupleize_cols=False)
        )
        if unknown := dict.fromkeys(end for end, at in zip(ends, places, strict=True) if at < 0):
            raise InputError(f"{name} links {listed(unknown)}, which the neurons do not include.")
        check_can_be_dense(name, (len(index), len(index)))
        given = [edge[2] for edge in self.edges if edge[2] is not None]
        if 0 < len(given) < len(self.edges):
            raise InputError(f"Only some links of {name} have a weight. Give all or none one.")
        weights = numbers(given, f"{name}'s weights") if given else np.ones(len(self.edges))
        values = np.zeros((len(index), len(index)))
        # Parallel synapses of opposite signs are still wired.
        np.add.at(
            values, (places[::2], places[1::2]), abs(weights) if name == "wiring" else weights
        )
        if self.directed is False:
            values += values.T - np.diag(values.diagonal())
        values = np.sign(values) if name == "wiring" or not given else values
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
        return _of_frame(value, name)
    if isinstance(value, Mapping) and not isinstance(value, Set):
        return _of_mapping(value)
    if isinstance(value, np.ndarray) and value.shape[1:] == (2,) and len(value) != 2:
        value = value.tolist()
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
        if shares_names or value.index.name in ENDS or _of_frame(value, "wiring"):
            return True
    if hasattr(value, "shape") and not isinstance(value, pd.Series):
        return len(value.shape) == 2 and value.shape[0] == value.shape[1]
    if isinstance(value, list) and all(np.shape(row) == (len(value),) for row in value):
        return True
    return isinstance(value, Iterator) or as_links(value, "wiring") is not None


def _of_igraph(graph: Any) -> Links:
    keys = [key for key in ("neuron", "name") if key in graph.vs.attributes()]
    nodes = graph.vs[keys[0]] if keys else pd.RangeIndex(graph.vcount())
    weights = graph.es["weight"] if graph.is_weighted() else [None] * graph.ecount()
    edges = zip(graph.get_edgelist(), weights, strict=True)
    named = [(nodes[source], nodes[target], weight) for (source, target), weight in edges]
    return Links(named, nodes, graph.is_directed())


def _of_frame(frame: pd.DataFrame, name: str) -> Links | None:
    frame = frame.rename(columns=lambda column: str(column).strip().casefold())
    ends = next((pair for pair in _END_COLUMNS if set(pair) <= set(frame.columns)), None)
    if ends is None:
        return None
    for dim in frame.columns.intersection(["agent", "run", "network", "stage"]):
        if frame[dim].nunique() > 1:
            raise InputError(f"An edge list holds one graph. Select one {dim} of {name}.")
    weighted = [column for column in ("weight", name) if column in frame]
    unread = frame.drop(columns=list(ends)).select_dtypes("number").columns
    if name == "weight" and not weighted and len(unread):
        raise InputError(f"Rename the column of weights to 'weight'. It may be {listed(unread)}.")
    weights = frame[weighted[0]] if weighted else [None] * len(frame)
    return Links(list(zip(frame[ends[0]], frame[ends[1]], weights, strict=True)))


def _of_mapping(links: Mapping[Any, Any]) -> Links | None:
    """From pairs to weights, or from each source to its targets' weights."""
    if links and all(isinstance(targets, Mapping) for targets in links.values()):
        edges = [(s, t, _weight_of((s, t, links[s][t]))) for s in links for t in links[s]]
        return Links(edges, dict.fromkeys([*links, *(edge[1] for edge in edges)]))
    if all(isinstance(ends, tuple) and len(ends) == 2 for ends in links):
        return Links([(*ends, weight) for ends, weight in links.items()])
    return None


def _are_edges(rows: list[Any]) -> bool:
    """Tuples are edges, unless they could only be, or are plainly, the rows of a matrix."""
    if not all(isinstance(row, tuple | list) and len(row) in (2, 3) for row in rows):
        return False
    ends = [end for row in rows for end in row[:2]]
    if any(isinstance(end, float | list | np.ndarray) for end in ends):
        return False
    if not rows or any(isinstance(end, str) for end in ends):
        return True
    is_square, is_binary = len(rows) == len(rows[0]), set(ends) <= {0, 1}
    if isinstance(rows[0], tuple):
        return not (is_square and is_binary)
    return not (is_square or is_binary)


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
