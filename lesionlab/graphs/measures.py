"""Measures of whole graphs, on their own and against null graphs."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.graphs.graph import Graph, mean_of_known, ratio
from lesionlab.graphs.labels import label_order, on_shared_nodes, unpadded
from lesionlab.graphs.nulls import NULL_MODELS, NullModel, random_graphs, ring_lattice
from lesionlab.information.series.inputs import Data, Inputs
from lesionlab.inputs import require
from lesionlab.mapping import map_agents
from lesionlab.schema import with_provenance
from lesionlab.schema.graphs import SHAPE_MEASURES, SMALL_WORLD_INDICES

Assortativity = Literal["out_in", "in_out", "out_out", "in_in", "total_total"]
ASSORTATIVITIES = get_args(Assortativity)
LEIDEN_STARTS = 2
MAX_STARTS = 10_000


@dataclass(frozen=True)
class Measures:
    """The options of `graph_measures`, checked once."""

    assortativity: str
    pooled: bool
    starts: int
    nulls: int
    null_model: str

    def __post_init__(self) -> None:
        check_choice("assortativity", self.assortativity, ASSORTATIVITIES)
        check_choice("pooled", self.pooled, (True, False))
        check_choice("null_model", self.null_model, NULL_MODELS)
        check_count("starts", self.starts, maximum=MAX_STARTS)
        check_count("nulls", self.nulls, minimum=0, maximum=100_000)

    @property
    def names(self) -> list[str]:
        compared = [f"{kind}_{name}" for kind in ("null", "normalised") for name in SHAPE_MEASURES]
        own = [*SHAPE_MEASURES, "density", "n_nodes", "n_links"]
        return [*own, *compared, *SMALL_WORLD_INDICES] if self.nulls else own

    def of(self, graph: Graph, can_receive: Mask, seed: int) -> dict[str, float]:
        size = len(graph.links)
        values = self._shape(graph, seed) | {
            "density": ratio(len(graph.sources), size * (size - 1)),
            "n_nodes": size,
            "n_links": graph.igraph.ecount(),
        }
        return (
            values | self._against_nulls(graph, values, can_receive, seed) if self.nulls else values
        )

    def _shape(self, graph: Graph, seed: int) -> dict[str, float]:
        paths = graph.paths()
        connected = paths["reachable_fraction"] == 1
        return {
            "assortativity": graph.assortativity(self.assortativity, self.pooled),
            "modularity": graph.modules(self.starts, seed)[1],
            "clustering": graph.clustering().sum() / len(graph.links),
            # Where every node reaches all others, the two means agree, which saves a search.
            "closeness": paths["path_length"] if connected else mean_of_known(graph.closeness()),
            **paths,
        }

    def _against_nulls(
        self, graph: Graph, own: dict[str, float], can_receive: Mask, seed: int
    ) -> dict[str, float]:
        directed = graph.directed
        drawn = random_graphs(graph.links, directed, can_receive, self.null_model, self.nulls, seed)
        shapes = [self._shape(Graph(links, directed), seed + n) for n, links in enumerate(drawn, 1)]
        null = {
            name: mean_of_known(np.array([shape[name] for shape in shapes])) for name in shapes[0]
        }
        # Modularity that is zero can come out as rounding, which would make a huge ratio.
        relative = {
            name: ratio(own[name], mean * (abs(mean) > 1e-12)) for name, mean in null.items()
        }
        # Assortativity scatters about zero, where a ratio means nothing.
        relative["assortativity"] = own["assortativity"] - null["assortativity"]
        lattice = Graph(ring_lattice(graph.links, directed), directed).clustering().mean()
        return {
            **{f"null_{name}": mean for name, mean in null.items()},
            **{f"normalised_{name}": value for name, value in relative.items()},
            "small_world_sigma": relative["clustering"] / relative["path_length"],
            "small_world_efficiency": relative["clustering"] * relative["efficiency"],
            "small_world_omega": 1 / relative["path_length"] - ratio(own["clustering"], lattice),
        }


def graph_measures(
    adjacency: Data,
    *,
    directed: bool | None = None,
    assortativity: Assortativity = "out_in",
    pooled: bool = False,
    starts: int = LEIDEN_STARTS,
    modules: xr.DataArray | None = None,
    nulls: int = 0,
    null_model: NullModel = "degree",
    seed: int = 0,
) -> xr.Dataset:
    """The topology of any graphs.

    Any value but 0 is a link. Self-loops are dropped, isolated nodes are kept, and a node whose
    row and column are NaN is padding.

    Parameters
    ----------
    adjacency
        An array over ``source, target``, or a dataset that holds it, as from `networks`.
    directed
        By default the coordinate of that name. If false, a link either way joins two nodes.
    assortativity
        Which degrees of a directed link's source and target to correlate: ``"out_in"``,
        ``"in_out"``, ``"out_out"``, ``"in_in"`` or ``"total_total"``.
    pooled
        Give both ends one mean and variance, as the Brain Connectivity Toolbox does.
    starts
        Modularity is the best of this many fine-tuned runs of the Leiden algorithm.
    modules
        A module number for each ``neuron``. Modularity is then that of this partition.
    nulls
        How many random graphs to compare each graph with.
    null_model
        What those keep: each node's ``"degree"`` (in and out), or only the ``"density"``.
    seed
        For Leiden and the null graphs.

    Returns
    -------
    ``assortativity``, ``modularity``, ``clustering``, ``closeness`` (mean distance, so lower is
    closer), ``path_length``, ``efficiency``, ``reachable_fraction``, ``density``, ``n_nodes`` and
    ``n_links``. With nulls, also the first seven as ``null_*`` and ``normalised_*``, and the
    indices ``small_world_*``.

    References
    ----------
    Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger, Functional and structural topologies in
    evolved neural networks (ECAL 2009).

    Examples
    --------
    >>> cycle = xr.DataArray(np.roll(np.eye(3), 1, axis=1), dims=("source", "target"))
    >>> measures = graph_measures(cycle, directed=True)
    >>> float(measures.clustering), float(measures.closeness)
    (0.5, 1.5)
    """
    measures = Measures(assortativity, pooled, starts, nulls, null_model)
    extra: Inputs = {}
    if isinstance(adjacency, xr.Dataset) and "can_receive" in adjacency and nulls:
        extra["can_receive"] = (adjacency["can_receive"], ["target"])
    elif nulls and {"network", "directed"}.issubset(getattr(adjacency, "coords", ())):
        raise InputError(
            "Null graphs must know which links can exist. Pass the whole result of networks(), "
            "with 'can_receive', or drop_vars('network') to allow them all."
        )
    if modules is not None:
        if nulls:
            raise InputError("Null graphs have no given modules; use either modules or nulls.")
        extra["modules"] = (require(modules, "module")[0], ["neuron"])
    inputs, labels = graph_inputs(adjacency, directed, extra)
    kernel = partial(_graph_measures, order=label_order(labels), measures=measures)
    results = map_agents(kernel, inputs, dict.fromkeys(measures.names, ()), seed=seed, in_turn=True)
    arguments = asdict(measures) | {"directed": directed, "modules": modules, "seed": seed}
    return with_provenance(results, "graph_measures", **arguments)


def _graph_measures(
    adjacency: Array,
    directed: Mask,
    seed: int,
    order: Indices,
    measures: Measures,
    can_receive: Array | None = None,
    modules: Array | None = None,
) -> dict[str, float]:
    nodes, graph = padded_graph(adjacency, directed, order)
    receives = np.ones(len(nodes), bool) if can_receive is None else can_receive[nodes] != 0
    values = measures.of(graph, receives, seed)
    if modules is not None:
        if np.isnan(modules[nodes]).any():
            raise UndefinedError("a node's module is NaN")
        membership = np.unique(modules[nodes], return_inverse=True)[1]
        values["modularity"] = graph.igraph.modularity(membership.tolist())
    return values


def graph_inputs(
    data: Data, directed: bool | None, extra: Inputs | None = None
) -> tuple[Inputs, Array]:
    """What `map_agents` takes for a kernel of ``adjacency`` and ``directed``; and node labels."""
    (adjacency,) = require(data, "adjacency")
    if directed is None and "directed" not in adjacency.coords:
        raise InputError("Say whether the links have a direction: directed=True or directed=False.")
    check_choice("directed", directed, (True, False, None))
    kind = adjacency["directed"] if directed is None else xr.DataArray(directed)
    if directed is not None and "directed" in adjacency.coords:
        adjacency = adjacency.assign_coords(directed=directed)
    links: Inputs = {"adjacency": (adjacency, ["source", "target"]), "directed": (kind, [])}
    return on_shared_nodes(links | (extra or {}))


def padded_graph(adjacency: Array, directed: Mask, order: Indices) -> tuple[Indices, Graph]:
    """The positions of a padded matrix's nodes, and their graph."""
    nodes, links = unpadded(adjacency, order)
    return nodes, Graph(links if directed else links | links.T, bool(directed))
