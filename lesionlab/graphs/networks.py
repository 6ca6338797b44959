"""Networks of neurons from wiring and from activity, and their topology."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_keywords
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.inference import DIRECTED, Inference, Network
from lesionlab.graphs.labels import label_order, on_shared_nodes
from lesionlab.graphs.measures import LEIDEN_STARTS, Measures
from lesionlab.graphs.rules import WIRING_SCORES, Rule
from lesionlab.information.options import Estimator
from lesionlab.information.series.inputs import Data, Inputs, life_inputs, role_input
from lesionlab.information.series.levels import Bins
from lesionlab.information.surrogates import LinkTest
from lesionlab.inputs import require
from lesionlab.mapping import OK, map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance
from lesionlab.schema.models import comes_from

_BRIEF_LIFE = 10_000  # Up to here, counting takes less time than the graphs do.


@measure(one_of=["activation", "wiring"], optional=["role", "input_lag", "stimulus"], seconds=0.02)
def networks(
    dataset: Data,
    *,
    rule: str | None = None,
    density: float | None = None,
    threshold: float | None = None,
    alpha: float = 0.05,
    correction: str | None = "max",
    test: str = "surrogates",
    surrogates: int = 200,
    recipe: str = "default",
    nodes: str = "all",
    bins: Bins = 4,
    binning: str = "width",
    estimator: str = "discrete",
    history: int = 1,
    lag: int = 1,
    input_lag: int | None = None,
    corrected: bool = False,
    seed: int = 0,
) -> xr.Dataset:
    """Each agent's wiring, and the networks that mutual information and transfer entropy infer.

    Parameters
    ----------
    dataset
        Holds ``activation``, ``wiring`` or both, and perhaps ``role``. A network is left out if
        its variable is. Only the labels that ``neuron``, ``source`` and ``target`` share count.
    rule
        How links are chosen from the candidates:

        - ``"match-wiring"``: the strongest, in the proportion that the wiring has. This is the
          default where there is wiring, except for foragers, whose wiring is complete.
        - ``"significance"``: those that `link_significance` finds. The default otherwise.
        - ``"conditional"``: those significant links that the target's other sources do not
          explain. For mutual information it is the same as ``"significance"``.
        - ``"density"`` or ``"threshold"``, which giving that option also selects.
    density
        The share of the candidates to link.
    threshold
        The bits that a link must exceed.
    alpha, correction, test, surrogates, input_lag
        As in `link_significance`.
    recipe
        By default no candidate ends at a neuron whose ``role`` is input. ``"paper"`` allows all,
        and reads inputs at the same lag as other neurons.
    nodes
        ``"all"``, or ``"processing"`` to leave the inputs out.
    bins, binning, estimator, history, lag, corrected
        As in `transfer_entropy`. Mutual information is always at lag 0.
    seed
        For surrogates, and for the lot that settles a tie.

    Returns
    -------
    ``adjacency`` over ``network, source, target``, where ``network`` is ``structural``, ``mi`` or
    ``te`` and has the coordinate ``directed``; each network's ``status``; and ``can_receive``.
    With wiring, also ``overlap`` (the precision), ``recall`` and ``auc``, each with a ``*_chance``.
    Rules that count links report ``n_tied`` and ``shortfall``.

    References
    ----------
    Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger, Functional and structural topologies in
    evolved neural networks (ECAL 2009).

    Examples
    --------
    >>> values = np.random.default_rng(0).random((300, 3))
    >>> values[1:, 2] = values[:-1, 0]
    >>> found = networks(xr.DataArray(values, dims=("time", "neuron")))
    >>> np.argwhere(found.adjacency.sel(network="te").values).tolist()
    [[0, 2]]
    """
    options = dict(locals())
    inference, inputs, labels = _plan(**options)
    outputs = {"adjacency": ["network", "source", "target"], "can_receive": ["target"]}
    coords = {} if "wiring" in inputs else {"source": labels, "target": labels}
    kernel = partial(_adjacency, inference=inference)
    results = _map_networks(kernel, inference, inputs, outputs, coords, seed)
    return with_provenance(results, "networks", **_recorded(options, inference))


@measure(
    one_of=["activation", "wiring"],
    optional=["role", "input_lag", "stimulus"],
    seconds=0.02,
    usual=True,
)
def topology(
    dataset: Data,
    *,
    assortativity: str = "out_in",
    pooled: bool = False,
    starts: int = LEIDEN_STARTS,
    nulls: int = 0,
    null_model: str = "degree",
    seed: int = 0,
    **options: Any,
) -> xr.Dataset:
    """`graph_measures` of `networks`, in one pass that keeps no adjacency matrices.

    Parameters
    ----------
    dataset, **options
        As in `networks`.
    assortativity, pooled, starts, nulls, null_model, seed
        As in `graph_measures`.

    Returns
    -------
    The graph measures, the scores against the wiring and ``status``, all over ``network``. A life
    too short for a functional network still has its structural measures.

    Examples
    --------
    >>> wiring = np.roll(np.eye(3), 1, axis=1)
    >>> measures = topology(xr.Dataset({"wiring": (("source", "target"), wiring)}))
    >>> float(measures.closeness.sel(network="structural"))
    1.5
    """
    measures = Measures(assortativity, pooled, starts, nulls, null_model)
    check_keywords("topology", options, signature(networks))
    bound = signature(networks).bind(dataset, seed=seed, **options)
    bound.apply_defaults()
    inference, inputs, _ = _plan(**bound.arguments)
    kernel = partial(_topology, inference=inference, measures=measures)
    outputs = dict.fromkeys(measures.names, ("network",))
    results = _map_networks(kernel, inference, inputs, outputs, {}, seed)
    arguments = _recorded(bound.arguments, inference) | asdict(measures)
    return with_provenance(results, "topology", **arguments)


def _plan(dataset: Data, recipe: str, nodes: str, **options: Any) -> tuple[Inference, Inputs, Any]:
    check_choice("recipe", recipe, ("default", "paper"))
    check_choice("nodes", nodes, ("all", "processing"))
    names = [name for name in signature(Estimator).parameters if name in options]
    estimator = Estimator(**{name: options[name] for name in names})
    estimator = estimator if recipe == "paper" else estimator.suited_to(dataset)
    test = LinkTest(**{name: options[name] for name in signature(LinkTest).parameters})
    inputs = _inputs(dataset, needs_roles=nodes != "all" or estimator.input_lag is not None)
    implied = [name for name in ("density", "threshold") if options[name] is not None]
    rule = options["rule"] or next(iter(implied), None) or _usual_rule(dataset, inputs)
    if rule == "match-wiring" and "wiring" not in inputs:
        raise InputError("rule='match-wiring' needs the variable 'wiring'; try 'significance'.")
    chooser = Rule(rule, options["density"], options["threshold"], test, estimator)
    kinds = ("structural",) * ("wiring" in inputs) + ("mi", "te") * ("activation" in inputs)
    inputs, labels = on_shared_nodes(inputs)
    return Inference(estimator, chooser, recipe, nodes, kinds, label_order(labels)), inputs, labels


def _usual_rule(dataset: Data, inputs: Inputs) -> str:
    # A forager's brain is fully connected, so to match its wiring would link every pair.
    can_match = "wiring" in inputs and not comes_from(dataset, ["forager"], deciding="rule")
    return "match-wiring" if can_match else "significance"


def _inputs(dataset: Data, needs_roles: bool) -> Inputs:
    if isinstance(dataset, xr.DataArray) and dataset.name == "wiring":
        dataset = dataset.to_dataset()
    inputs: Inputs = {}
    if isinstance(dataset, xr.Dataset) and "wiring" in dataset:
        inputs["wiring"] = (require(dataset, "wiring")[0], ["source", "target"])
    if not inputs or "activation" in dataset:
        inputs = life_inputs(dataset) | inputs
    return inputs | role_input(dataset, required=needs_roles)


def _recorded(options: dict[str, Any], inference: Inference) -> dict[str, Any]:
    arguments = {name: value for name, value in options.items() if name != "dataset"}
    return arguments | {"rule": inference.rule.rule, "input_lag": inference.estimator.input_lag}


def _map_networks(
    kernel: Any,
    inference: Inference,
    inputs: Inputs,
    outputs: dict[str, Any],
    coords: dict[str, Any],
    seed: int,
) -> xr.Dataset:
    names = ["status"]
    if "activation" in inputs:
        names += WIRING_SCORES * ("wiring" in inputs)
        names += ("n_tied", "shortfall") * inference.rule.counts_links
    outputs = outputs | dict.fromkeys(names, ("network",))
    coords = {"network": np.array(inference.kinds, object), **coords}
    steps = inputs["activation"][0].sizes["time"] if "activation" in inputs else 0
    counts_little = steps <= _BRIEF_LIFE and not inference.rule.tests_links
    results = map_agents(kernel, inputs, outputs, coords=coords, seed=seed, in_turn=counts_little)
    return results.assign_coords(directed=("network", [DIRECTED[kind] for kind in inference.kinds]))


def _adjacency(inference: Inference, is_input: Mask, **agent: Any) -> dict[str, Any]:
    found = inference.networks(is_input, **agent)
    graphs = {index: each for index, each in enumerate(found) if isinstance(each, Network)}
    size = max((graph.nodes.max() + 1 for graph in graphs.values()), default=0)
    adjacency = np.full((len(found), size, size), np.nan, np.float32)
    can_receive = np.full(size, np.nan)
    for index, (nodes, links, _) in graphs.items():
        adjacency[index, nodes[:, None], nodes] = links
        can_receive[nodes] = inference.can_receive(is_input[nodes])
    facts = _by_network([each.facts if isinstance(each, Network) else each for each in found])
    return facts | {"adjacency": adjacency, "can_receive": can_receive}


def _topology(
    inference: Inference, measures: Measures, is_input: Mask, seed: int, **agent: Any
) -> dict[str, Any]:
    def measure(kind: str, network: Network) -> dict[str, float]:
        can_receive = inference.can_receive(is_input[network.nodes])
        return network.facts | measures.of(Graph(network.links, DIRECTED[kind]), can_receive, seed)

    found = zip(inference.kinds, inference.networks(is_input, seed, **agent), strict=True)
    return _by_network(
        [each if isinstance(each, str) else measure(kind, each) for kind, each in found]
    )


def _by_network(rows: Sequence[dict[str, float] | str]) -> dict[str, Any]:
    """Columns from each network's values, or from the reason that it has none."""
    status = [row if isinstance(row, str) else OK for row in rows]
    if OK not in status:
        raise UndefinedError("; ".join(dict.fromkeys(status)))
    values = [{} if isinstance(row, str) else row for row in rows]
    names = set().union(*values)
    columns = {name: np.array([row.get(name, np.nan) for row in values]) for name in names}
    return columns | {"status": np.array(status, object)}
