"""Measures of whole graphs, on their own and against null graphs."""

from dataclasses import asdict, dataclass
from functools import partial
from math import isclose
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Mask
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.graphs.graph import Graph, ratio
from lesionlab.graphs.nulls import (
    MAX_NULLS,
    NULL_MODELS,
    NullModel,
    lattice_clustering,
    random_graphs,
)
from lesionlab.graphs.reading import Negative, Reader, graph_inputs, membership, receivers
from lesionlab.inputs import Data
from lesionlab.mapping import map_agents
from lesionlab.schema import with_provenance
from lesionlab.schema.graphs import AGAINST_NULLS, SHAPE_MEASURES, SMALL_WORLD_INDICES

Assortativity = Literal["out_in", "in_out", "out_out", "in_in", "total_total"]
LEIDEN_STARTS = 1
MAX_STARTS = 10_000


@dataclass(frozen=True)
class Measures:
    """The options of `graph_measures`, checked once."""

    assortativity: Assortativity
    pooled: bool
    starts: int
    nulls: int
    null_model: NullModel

    def __post_init__(self) -> None:
        check_choice("assortativity", self.assortativity, get_args(Assortativity))
        check_choice("pooled", self.pooled, (True, False))
        check_choice("null_model", self.null_model, NULL_MODELS)
        check_count("starts", self.starts, maximum=MAX_STARTS)
        check_count("nulls", self.nulls, minimum=0, maximum=MAX_NULLS)

    @property
    def names(self) -> list[str]:
        compared = [f"{kind}_{name}" for kind in AGAINST_NULLS for name in SHAPE_MEASURES]
        own = [*SHAPE_MEASURES, "density", "n_nodes", "n_links"]
        return [*own, *compared, *SMALL_WORLD_INDICES] if self.nulls else own

    def of(self, graph: Graph, can_receive: Mask, seed: int) -> dict[str, float]:
        size = len(graph.links)
        values = self._shape(graph, seed) | {
            "density": ratio(len(graph.sources), size * (size - 1)),
            "n_nodes": size,
            "n_links": graph.igraph.ecount(),
        }
        if self.nulls:
            drawn = random_graphs(graph, can_receive, self.null_model, self.nulls, seed)
            shapes = [self._shape(null, seed + number) for number, null in enumerate(drawn, 1)]
            values |= _against_nulls(values, shapes, lattice_clustering(graph))
        return values

    def _shape(self, graph: Graph, seed: int) -> dict[str, float]:
        return {
            "assortativity": graph.assortativity(self.assortativity, self.pooled),
            "modularity": graph.modules(self.starts, seed)[1],
            "clustering": graph.clustering().sum() / len(graph.links),
            **graph.paths(),
        }


def _against_nulls(
    own: dict[str, float], nulls: list[dict[str, float]], lattice: float
) -> dict[str, float]:
    values = {}
    for name in SHAPE_MEASURES:
        known = [null[name] for null in nulls if null[name] == null[name]]
        mean = ratio(sum(known), len(known))
        # Nulls that only repeat the graph must leave no excess of rounding for a test to find.
        mean = own[name] if isclose(mean, own[name], rel_tol=1e-12) else mean
        values[f"null_{name}"] = mean
        values[f"excess_{name}"] = own[name] - mean
        values[f"normalised_{name}"] = ratio(own[name], mean)
    # Assortativity scatters about zero, where a ratio means nothing.
    values["normalised_assortativity"] = values["excess_assortativity"]
    if abs(values["null_modularity"]) < 1e-12:  # Zero, but for rounding.
        values["normalised_modularity"] = np.nan
    clustering, path_length = values["normalised_clustering"], values["normalised_path_length"]
    # Omega's nulls and lattice stand for the best that a graph could do, so it cannot beat them.
    shortness, cliquishness = min(1 / path_length, 1), min(ratio(own["clustering"], lattice), 1)
    return values | {
        "small_world_sigma": clustering / path_length,
        "small_world_efficiency": clustering * values["normalised_efficiency"],
        "small_world_omega": shortness - cliquishness,
    }


def graph_measures(
    adjacency: Data,
    *,
    directed: bool | None = None,
    weighted: bool | None = None,
    negative: Negative | None = None,
    assortativity: Assortativity = "out_in",
    pooled: bool = False,
    starts: int = LEIDEN_STARTS,
    modules: Any = None,
    nulls: int = 0,
    null_model: NullModel = "degree",
    seed: int = 0,
) -> xr.Dataset:
    """The topology of any graphs, with or without weights.

    Any value but 0 is a link. Self-loops are dropped, isolated nodes are kept, and a node whose
    row and column are NaN is padding.

    Parameters
    ----------
    adjacency
        An array over ``source, target``, or a dataset that holds it, as from `networks`. One graph
        may also be a NumPy or sparse matrix, a data frame, an edge list, or a graph of igraph or
        networkx.
    directed
        By default the coordinate of that name, or the graph's own kind. If false, a link either way
        joins two nodes.
    weighted
        Values other than 0 and 1 are weights, and a link's length is one over its weight. If false,
        every link counts as 1.
    negative
        Negative weights are refused, unless this takes their ``"absolute"`` value or is ``"drop"``.
    assortativity
        Which degrees, or strengths, of a directed link's source and target to correlate.
    pooled
        Give both ends one mean and variance, as the Brain Connectivity Toolbox does.
    starts
        Modularity is the best of this many fine-tuned runs of the Leiden algorithm.
    modules
        A module's number or name for each ``neuron``. Modularity is then that of this partition.
    nulls
        How many random graphs to compare each graph with.
    null_model
        What those keep besides the weights: each node's ``"degree"`` (in and out), that and nearly
        its ``"strength"``, or only the ``"density"``.
    seed
        For Leiden and the null graphs.

    Returns
    -------
    ``assortativity``, ``modularity``, ``clustering``, ``closeness`` (mean distance, so lower is
    closer), ``path_length``, ``efficiency``, ``reachable_fraction``, ``density``, ``n_nodes`` and
    ``n_links``. With nulls, the first seven also come as ``null_*`` (the nulls' mean), ``excess_*``
    (the difference) and ``normalised_*`` (the ratio), beside the indices ``small_world_*``.

    References
    ----------
    Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger, Functional and structural topologies in
    evolved neural networks (ECAL 2009).

    Examples
    --------
    >>> cycle = np.roll(np.eye(3), 1, axis=1)
    >>> measures = graph_measures(cycle, directed=True)
    >>> float(measures.clustering), float(measures.closeness)
    (0.5, 1.5)
    >>> float(graph_measures(2 * cycle, directed=True).closeness)
    0.75
    """
    measures = Measures(assortativity, pooled, starts, nulls, null_model)
    if nulls and modules is not None:
        raise InputError("Null graphs have no given modules; use either modules or nulls.")
    inputs, _, read = graph_inputs(
        adjacency, directed, weighted, negative, modules=modules, for_nulls=nulls > 0
    )
    kernel = partial(_graph_measures, read=read, measures=measures)
    results = map_agents(kernel, inputs, dict.fromkeys(measures.names, ()), seed=seed, lock="held")
    return with_provenance(
        results,
        "graph_measures",
        directed=directed,
        weighted=weighted,
        negative=negative,
        modules=inputs["modules"][0] if "modules" in inputs else None,
        seed=seed,
        **asdict(measures),
    )


def _graph_measures(
    adjacency: Array,
    directed: Mask,
    seed: int,
    read: Reader,
    measures: Measures,
    can_receive: Array | None = None,
    modules: Array | None = None,
) -> dict[str, float]:
    nodes, graph = read(adjacency, directed)
    values = measures.of(graph, receivers(can_receive, nodes), seed)
    if modules is not None:
        values["modularity"] = graph.modularity(membership(modules[nodes]))
    return values
