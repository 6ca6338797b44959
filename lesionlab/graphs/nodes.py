"""The parts of a graph: its nodes and triads, and the graph itself as igraph's object."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, check_count
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.labels import among, label_order
from lesionlab.graphs.measures import LEIDEN_STARTS, MAX_STARTS, graph_inputs, padded_graph
from lesionlab.graphs.networks import networks
from lesionlab.information.series.inputs import Data, as_array
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance
from lesionlab.schema.graphs import NODE_MEASURES

# Davis and Leinhardt's names, in igraph's order: the counts of mutual, one-way and absent links.
_TRIAD_NAMES = "003 012 102 021D 021U 021C 111D 111U 030T 030C 201 120D 120U 120C 210 300"
TRIADS = np.array(_TRIAD_NAMES.split(), object)


@measure(name="nodes", builds_on=networks, seconds=0.005)
def node_measures(
    adjacency: Data, *, directed: bool | None = None, starts: int = LEIDEN_STARTS, seed: int = 0
) -> xr.Dataset:
    """Each node's place in its graph. The arguments are those of `graph_measures`.

    Returns
    -------
    Over ``neuron``: ``degree``, ``in_degree``, ``out_degree``, ``node_clustering``,
    ``node_closeness`` (mean distance out), ``node_closeness_in``, ``betweenness``, ``module``, and
    ``local_assortativity`` by the corrected formula and as ``local_assortativity_2008``.

    References
    ----------
    Piraveenan, Prokopenko and Zomaya (2008), Local assortativeness in scale-free networks.

    Examples
    --------
    >>> chain = xr.DataArray(np.eye(3, k=1), dims=("source", "target"))
    >>> node_measures(chain, directed=True).betweenness.values
    array([0., 1., 0.])
    """
    check_count("starts", starts, maximum=MAX_STARTS)
    inputs, labels = graph_inputs(adjacency, directed)
    kernel = partial(_node_measures, order=label_order(labels), starts=starts)
    outputs = dict.fromkeys(NODE_MEASURES, ("neuron",))
    results = map_agents(
        kernel, inputs, outputs, coords={"neuron": labels}, seed=seed, in_turn=True
    )
    return with_provenance(results, "node_measures", directed=directed, starts=starts, seed=seed)


def _node_measures(
    adjacency: Array, directed: Mask, seed: int, order: Indices, starts: int
) -> dict[str, Any]:
    nodes, graph = padded_graph(adjacency, directed, order)
    values = {
        "degree": graph.degrees("all"),
        "in_degree": graph.degrees("in"),
        "out_degree": graph.degrees("out"),
        "node_clustering": graph.clustering(),
        "node_closeness": graph.closeness("out"),
        "node_closeness_in": graph.closeness("in"),
        "betweenness": graph.igraph.betweenness(),
        "module": np.unique(graph.modules(starts, seed)[0], return_inverse=True)[1],
        **_local_assortativity(graph),
    }
    padded = np.full((len(values), len(adjacency)), np.nan)
    padded[:, nodes] = list(values.values())
    return dict(zip(values, padded, strict=True))


def _local_assortativity(graph: Graph) -> dict[str, Any]:
    """Two ways to share the out-in correlation among the sources of the links."""
    leaving = graph.degrees("out")[graph.sources] - 1
    reaching = graph.degrees("in")[graph.targets] - 1
    scale = len(leaving) and len(leaving) * leaving.std() * reaching.std()
    if not scale:
        return {}
    parts = {
        "local_assortativity": leaving * (reaching - reaching.mean()),
        "local_assortativity_2008": leaving * reaching - leaving.mean() * reaching.mean(),
    }
    size = len(graph.links)
    return {name: np.bincount(graph.sources, part, size) / scale for name, part in parts.items()}


@measure(name="triads", builds_on=networks, seconds=0.005)
def triad_census(adjacency: Data, *, directed: bool | None = None) -> xr.DataArray:
    """How many triples of nodes fall in each of the 16 classes. Undirected links count as mutual.

    The arguments are those of `graph_measures`.

    Examples
    --------
    >>> cycle = xr.DataArray(np.roll(np.eye(3), 1, axis=1), dims=("source", "target"))
    >>> triad_census(cycle, directed=True).idxmax().item()
    '030C'
    """
    inputs, labels = graph_inputs(adjacency, directed)
    kernel = partial(_triad_census, order=label_order(labels))
    results = map_agents(
        kernel, inputs, {"triad_count": ["triad"]}, coords={"triad": TRIADS}, in_turn=True
    )
    return with_provenance(as_array(results, "triad_count"), "triad_census", directed=directed)


def _triad_census(adjacency: Array, directed: Mask, order: Indices) -> dict[str, Any]:
    graph = padded_graph(adjacency, directed, order)[1].igraph
    graph.to_directed()
    return {"triad_count": np.array(graph.triad_census())}


def to_igraph(adjacency: Data, *, directed: bool | None = None) -> Any:
    """One graph as an ``igraph.Graph``, without padding or self-loops.

    Its vertices have their labels as ``neuron``, and as text in ``name``. Its edges have the
    matrix's values as ``weight``, unless those are all 1. The arguments are those of
    `graph_measures`.

    Examples
    --------
    >>> chain = xr.DataArray(np.eye(3, k=1), dims=("source", "target"))
    >>> to_igraph(chain, directed=True).get_edgelist()
    [(0, 1), (1, 2)]
    """
    import igraph

    inputs, labels = graph_inputs(adjacency, directed)
    matrix, dims = inputs["adjacency"]
    others = [str(dim) for dim in matrix.dims if dim not in dims]
    if several := [dim for dim in others if matrix.sizes[dim] != 1]:
        raise InputError(
            f"to_igraph takes one graph. Use sel() to pick one {' and '.join(several)}."
        )
    values = matrix.squeeze(others).transpose(*dims).values
    nodes, graph = padded_graph(
        values, inputs["directed"][0].values.reshape(()), np.arange(len(labels))
    )
    edges, names = graph.igraph.get_edgelist(), labels[nodes].tolist()
    values = among(values, nodes)
    weights = [float(values[source, target] or values[target, source]) for source, target in edges]
    return igraph.Graph(
        len(nodes),
        edges,
        graph.directed,
        vertex_attrs={"neuron": names, "name": list(map(str, names))},
        edge_attrs={"weight": weights} if set(weights) - {1} else {},
    )
