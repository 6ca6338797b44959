"""The parts of a graph: its nodes, triads and rich club, and the graph itself as igraph's."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import InputError, check_count
from lesionlab.graphs.graph import Graph, varies
from lesionlab.graphs.labels import among
from lesionlab.graphs.measures import LEIDEN_STARTS, MAX_STARTS
from lesionlab.graphs.networks import networks
from lesionlab.graphs.nulls import MAX_NULLS, random_graphs
from lesionlab.graphs.reading import Negative, Reader, graph_inputs, membership, receivers
from lesionlab.inputs import Data
from lesionlab.mapping import map_agents, map_to_array
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance
from lesionlab.schema.graphs import NODE_MEASURES, RICH_CLUBS

# Davis and Leinhardt's names, in igraph's order: the counts of mutual, one-way and absent links.
_TRIAD_NAMES = "003 012 102 021D 021U 021C 111D 111U 030T 030C 201 120D 120U 120C 210 300"
TRIADS = np.array(_TRIAD_NAMES.split(), object)


@measure(name="nodes", builds_on=networks, seconds=0.002)
def node_measures(
    adjacency: Data,
    *,
    directed: bool | None = None,
    weighted: bool | None = None,
    negative: Negative | None = None,
    starts: int = LEIDEN_STARTS,
    modules: Any = None,
    seed: int = 0,
) -> xr.Dataset:
    """Each node's place in its graph.

    Parameters
    ----------
    adjacency, directed, weighted, negative, starts, seed
        As in `graph_measures`.
    modules
        A module's number or name for each ``neuron``, in place of the best partition found.

    Returns
    -------
    Over ``neuron``: ``degree``, ``strength`` (summed weights) and ``participation``, each also as
    ``in_*`` and ``out_*``; ``core_number``, ``node_clustering``, ``node_closeness`` (mean distance
    out), ``node_closeness_in``, ``betweenness`` and ``module``; and ``local_assortativity``, by the
    corrected formula and as ``local_assortativity_2008``.

    References
    ----------
    Piraveenan, Prokopenko and Zomaya (2008), Local assortativeness in scale-free networks.

    Examples
    --------
    >>> node_measures([("eye", "hub"), ("hub", "leg")], directed=True).betweenness.values
    array([0., 1., 0.])
    """
    check_count("starts", starts, maximum=MAX_STARTS)
    inputs, labels, read = graph_inputs(adjacency, directed, weighted, negative, modules=modules)
    kernel = partial(_node_measures, read=read, starts=starts)
    outputs = dict.fromkeys(NODE_MEASURES, ("neuron",))
    results = map_agents(kernel, inputs, outputs, coords={"neuron": labels}, seed=seed, lock="held")
    return with_provenance(
        results,
        "node_measures",
        directed=directed,
        weighted=weighted,
        negative=negative,
        starts=starts,
        modules=inputs["modules"][0] if "modules" in inputs else None,
        seed=seed,
    )


def _node_measures(
    adjacency: Array,
    directed: Mask,
    seed: int,
    read: Reader,
    starts: int,
    modules: Array | None = None,
) -> dict[str, Any]:
    nodes, graph = read(adjacency, directed)
    partition = membership(
        np.array(graph.modules(starts, seed)[0]) if modules is None else modules[nodes]
    )
    values = {
        "core_number": graph.igraph.coreness(),
        "node_clustering": graph.clustering(),
        "node_closeness": graph.closeness("out"),
        "node_closeness_in": graph.closeness("in"),
        "betweenness": graph.betweenness(),
        "module": partition,
        **_local_assortativity(graph),
    }
    weights = graph.links.astype(np.float64) if graph.weights is None else graph.weights
    members = np.eye(max(partition) + 1)[partition]
    sent, received = weights @ members, weights.T @ members
    by_mode = {"all": ("", sent + received), "in": ("in_", received), "out": ("out_", sent)}
    for mode, (prefix, by_module) in by_mode.items():
        values[f"{prefix}degree"] = graph.degrees(mode)
        values[f"{prefix}strength"] = graph.strengths(mode)
        values[f"{prefix}participation"] = _participation(by_module)
    padded = np.full((len(values), len(adjacency)), np.nan)
    padded[:, nodes] = list(values.values())
    return dict(zip(values, padded, strict=True))


def _participation(by_module: Floats) -> Floats:
    """One less the squared shares of a node's strength in each module; 0 without any."""
    total = by_module.sum(axis=1)
    shares = by_module / np.where(total, total, 1)[:, None]
    return np.where(total, 1 - (shares**2).sum(axis=1), 0)


def _local_assortativity(graph: Graph) -> dict[str, Any]:
    """Two ways to share out the out-in correlation. Each end of a link gets half of its part."""
    one_link = np.mean(graph.edge_weights or 1)
    leaving = np.take(graph.strengths("out"), graph.sources) - one_link
    reaching = np.take(graph.strengths("in"), graph.targets) - one_link
    if not (varies(leaving + one_link) and varies(reaching + one_link)):
        return {}
    scale = 2 * len(leaving) * leaving.std() * reaching.std()

    def credited(to_sources: Floats, to_targets: Floats) -> Floats:
        ends = np.append(graph.sources, graph.targets)
        return np.bincount(ends, np.append(to_sources, to_targets), len(graph.links)) / scale

    products = leaving * reaching - leaving.mean() * reaching.mean()
    return {
        "local_assortativity": credited(
            leaving * (reaching - reaching.mean()), reaching * (leaving - leaving.mean())
        ),
        "local_assortativity_2008": credited(products, products),
    }


@measure(name="triads", builds_on=networks, seconds=0.002)
def triad_census(adjacency: Data, *, directed: bool | None = None) -> xr.DataArray:
    """How many triples of nodes fall in each of the 16 classes.

    Parameters
    ----------
    adjacency, directed
        As in `graph_measures`. Weights play no part, and undirected links count as mutual.

    Returns
    -------
    ``triad_count`` over ``triad``, which has Davis and Leinhardt's names.

    Examples
    --------
    >>> triad_census(np.roll(np.eye(3), 1, axis=1), directed=True).idxmax().item()
    '030C'
    """
    inputs, _, read = graph_inputs(adjacency, directed)
    kernel = partial(_triad_census, read=read)
    counts = map_to_array(kernel, inputs, {"triad_count": ["triad"]}, coords={"triad": TRIADS})
    return with_provenance(counts, "triad_census", directed=directed)


def _triad_census(adjacency: Array, directed: Mask, read: Reader) -> dict[str, Any]:
    graph = read(adjacency, directed)[1].igraph
    graph.to_directed()
    return {"triad_count": np.array(graph.triad_census())}


@measure(builds_on=networks, seconds=0.003)
def rich_club(
    adjacency: Data, *, directed: bool | None = None, nulls: int = 10, seed: int = 0
) -> xr.Dataset:
    """How densely the nodes with the most links are linked to each other.

    Such nodes meet often by chance alone, so the density stands beside that of null graphs.

    Parameters
    ----------
    adjacency, directed
        As in `graph_measures`. Weights play no part, and a degree counts links in and out.
    nulls, seed
        How many random graphs with the same degrees to draw, and their seed.

    Returns
    -------
    Over ``degree_above``: ``rich_club``, the density among the nodes of a higher degree than that,
    or NaN if there are fewer than two. With nulls, also their mean ``null_rich_club``, and the
    ratio ``normalised_rich_club``.

    Examples
    --------
    >>> links = [(0, 1), (1, 2), (2, 0), (2, 3)]
    >>> rich_club(links, directed=False).rich_club.values.round(2)
    array([0.67, 1.  ,  nan])
    """
    check_count("nulls", nulls, minimum=0, maximum=MAX_NULLS)
    inputs, labels, read = graph_inputs(adjacency, directed, for_nulls=nulls > 0)
    ways = 2 if inputs["directed"][0].any() else 1
    levels = np.arange(ways * max(len(labels) - 1, 1))
    kernel = partial(_rich_clubs, read=read, nulls=nulls)
    outputs = dict.fromkeys(RICH_CLUBS if nulls else ["rich_club"], ("degree_above",))
    results = map_agents(
        kernel, inputs, outputs, coords={"degree_above": levels}, seed=seed, lock="held"
    )
    return with_provenance(results, "rich_club", directed=directed, nulls=nulls, seed=seed)


def _rich_clubs(
    adjacency: Array,
    directed: Mask,
    seed: int,
    read: Reader,
    nulls: int,
    can_receive: Array | None = None,
) -> dict[str, Floats]:
    nodes, graph = read(adjacency, directed)
    own = _club_densities(graph)
    if not nulls:
        return {"rich_club": own}
    drawn = random_graphs(graph, receivers(can_receive, nodes), "degree", nulls, seed)
    null = np.mean([_club_densities(each) for each in drawn], axis=0)
    relative = own / np.where(null, null, np.nan)
    return {"rich_club": own, "null_rich_club": null, "normalised_rich_club": relative}


def _club_densities(graph: Graph) -> Floats:
    degrees = graph.degrees("all")
    poorer_ends = np.minimum(degrees[graph.sources], degrees[graph.targets])
    n_nodes, n_links = (
        len(each) - np.bincount(each, minlength=degrees.max() + 1).cumsum()[:-1]
        for each in (degrees, poorer_ends)
    )
    return n_links / np.where(n_nodes > 1, n_nodes * (n_nodes - 1), np.nan)


def to_igraph(adjacency: Data, *, directed: bool | None = None) -> Any:
    """One graph as an ``igraph.Graph``, without padding or self-loops.

    Parameters
    ----------
    adjacency, directed
        As in `graph_measures`.

    Returns
    -------
    A graph whose vertices have their labels as ``neuron``, and as text in ``name``. Its edges have
    the matrix's values, with their signs, as ``weight``, unless those are all 1.

    Examples
    --------
    >>> to_igraph(np.eye(3, k=1), directed=True).get_edgelist()
    [(0, 1), (1, 2)]
    """
    import igraph

    inputs, labels, _ = graph_inputs(adjacency, directed)
    matrix, dims = inputs["adjacency"]
    others = [str(dim) for dim in matrix.dims if dim not in dims]
    if several := [dim for dim in others if matrix.sizes[dim] != 1]:
        raise InputError(
            f"to_igraph takes one graph. Use sel() to pick one {' and '.join(several)}."
        )
    values = matrix.squeeze(others).transpose(*dims).values
    read = Reader(np.arange(len(labels)), weighted=False, negative=None)
    nodes, graph = read(values, inputs["directed"][0].values.reshape(()))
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
