"""Networks of neurons from wiring and from activity, and their topology."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.inference import DIRECTED, Inference, Kind, Network
from lesionlab.graphs.labels import among
from lesionlab.graphs.measures import LEIDEN_STARTS, Assortativity, Measures
from lesionlab.graphs.nulls import NullModel, usual_nulls
from lesionlab.graphs.planning import Nodes, Plan, Recipe, by_network
from lesionlab.graphs.rules import RuleName
from lesionlab.graphs.stretches import Stretch, survey
from lesionlab.information.links.pairwise import LinkTest, TestName
from lesionlab.information.links.ranking import Correction
from lesionlab.information.options import Estimator, EstimatorName
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.inputs import Data
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_OPTIONAL = ("role", "input_lag", "stimulus", "n_steps")


def _survey_if_asked(
    runs: Sequence[xr.Dataset], options: Mapping[str, Any]
) -> list[dict[str, Floats]]:
    return survey(runs, {"stretch": None, **options})


@measure(
    one_of=["activation", "wiring"], optional=_OPTIONAL, seconds=0.005, survey=_survey_if_asked
)
def networks(
    dataset: Data,
    *,
    only: Kind | Sequence[Kind] | None = None,
    recipe: Recipe = "default",
    nodes: Nodes = "all",
    stretch: Stretch = None,
    alpha: float = 0.05,
    correction: Correction = "max",
    max_lag: int = 5,
    input_lag: int | None = None,
    rule: RuleName | None = None,
    density: float | None = None,
    threshold: float | None = None,
    test: TestName = "surrogates",
    surrogates: int | None = None,
    whiten: bool = True,
    bins: Bins = 4,
    binning: BinningRule | None = None,
    estimator: EstimatorName = "discrete",
    history: int = 1,
    lag: int = 1,
    corrected: bool = False,
    seed: int = 0,
) -> xr.Dataset:
    """Each agent's wiring, and the networks that its activity reveals.

    ``structural`` is the wiring. ``mi`` and ``te`` link the pairs of neurons with significant
    mutual information and transfer entropy. ``direct`` links a source to a target only if it helps
    to predict that target given all other neurons, and finds each link's delay.

    Parameters
    ----------
    dataset
        Holds ``activation``, ``wiring`` or both, and perhaps ``role``, ``input_lag`` and
        ``stimulus``. A network is left out if its variable is.
    only
        The networks to make. By default, all.
    recipe
        ``"paper"`` makes the choices of Lizier et al.: no test but ``rule="match-wiring"``,
        ``binning="width"``, one lag for all neurons, links that may end at inputs, whole lives,
        and no ``direct`` network.
    nodes
        ``"all"``, or ``"processing"`` to leave the inputs out.
    stretch
        How much of each life to use. None takes all of it. A number takes that many first steps,
        and leaves shorter lives undefined. ``"matched"`` cuts lives, if their lengths change with
        ``birth``, until every period of the run has the same distribution of lengths.
    alpha
        The error rate of each network of each agent.
    correction
        ``"max"`` controls the chance of any false link, and ``"fdr"`` the expected share of false
        links. None tests each link on its own.
    max_lag
        How many lags of each neuron ``direct`` looks at, from the first at which it can act.
    input_lag
        The lag of neurons whose ``role`` is input, in place of the variable ``input_lag``.
    rule
        How the links of ``mi`` and ``te`` are chosen:

        - ``"significance"``, the default: those that `link_significance` finds.
        - ``"match-wiring"``: the strongest, in the proportion that the wiring has.
        - ``"density"`` or ``"threshold"``, which giving that option also selects.
        - ``"conditional"``: as the default, but ``te`` holds the links of ``direct``.
    density
        The share of the possible links to make.
    threshold
        The bits that a link must exceed.
    test, surrogates, whiten
        As in `link_significance`, for ``mi`` and ``te``.
    bins, binning, estimator, history, lag, corrected
        As in `transfer_entropy`, for ``mi`` and ``te``. Mutual information is always at lag 0.
    seed
        For surrogates, and for the lot that settles a tie.

    Returns
    -------
    ``adjacency`` over ``network, source, target``, where ``network`` has the coordinate
    ``directed``; the ``delay`` of each direct link; each network's ``status``; ``can_receive``; and
    ``stretch``, the number of steps used. With wiring, also ``overlap`` (the precision), ``recall``
    and ``auc``, each with a ``*_chance``. Rules that count links report ``n_tied`` and
    ``shortfall``.

    References
    ----------
    Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger, Functional and structural topologies in
    evolved neural networks (ECAL 2009).

    Examples
    --------
    >>> values = np.random.default_rng(0).random((300, 3))
    >>> values[3:, 2] += values[:-3, 0]
    >>> found = networks(xr.DataArray(values, dims=("time", "neuron")))
    >>> np.argwhere(found.adjacency.sel(network="direct").values).tolist()
    [[0, 2]]
    >>> float(found.delay.sel(source=0, target=2))
    3.0
    """
    binning = binning or _usual_binning(recipe)
    plan = Plan.of(
        dataset,
        Estimator(bins, binning, estimator, history, lag, input_lag, corrected),
        LinkTest(test, surrogates, alpha, correction, whiten),
        only=only,
        rule=rule,
        density=density,
        threshold=threshold,
        recipe=recipe,
        nodes=nodes,
        max_lag=max_lag,
        stretch=stretch,
    )
    outputs = {"adjacency": ["network", "source", "target"], "can_receive": ["target"]}
    if "direct" in plan.inference.kinds:
        outputs["delay"] = ["source", "target"]
    results = plan.run(partial(_adjacency, inference=plan.inference), outputs, seed)
    return with_provenance(results, "networks", **plan.arguments, seed=seed)


def _usual_options(n_agents: int, given: Mapping[str, Any]) -> dict[str, Any]:
    return {"nulls": 0 if given.get("recipe") == "paper" else usual_nulls(n_agents)}


@measure(
    one_of=["activation", "wiring"],
    optional=lambda given: [*_OPTIONAL, "weight"] if given.get("weighted") else _OPTIONAL,
    seconds=lambda used: 0.005 + 0.001 * used.get("nulls", 0),
    usual=True,
    usual_options=_usual_options,
    survey=survey,
)
def topology(
    dataset: Data,
    *,
    only: Kind | Sequence[Kind] | None = None,
    recipe: Recipe = "default",
    nodes: Nodes = "all",
    stretch: Stretch = "matched",
    alpha: float = 0.05,
    correction: Correction = "max",
    max_lag: int = 5,
    input_lag: int | None = None,
    rule: RuleName | None = None,
    density: float | None = None,
    threshold: float | None = None,
    test: TestName = "surrogates",
    surrogates: int | None = None,
    whiten: bool = True,
    bins: Bins = 4,
    binning: BinningRule | None = None,
    estimator: EstimatorName = "discrete",
    history: int = 1,
    lag: int = 1,
    corrected: bool = False,
    weighted: bool = False,
    stage: str = "birth",
    assortativity: Assortativity = "out_in",
    pooled: bool = False,
    starts: int = LEIDEN_STARTS,
    nulls: int = 0,
    null_model: NullModel = "degree",
    seed: int = 0,
) -> xr.Dataset:
    """`graph_measures` of `networks`, in one pass that keeps no adjacency matrices.

    Parameters
    ----------
    dataset, only, recipe, nodes
        As in `networks`.
    stretch
        As in `networks`. Here the default is ``"matched"``, since a longer life reveals more links
        of the same brain, and lives that lengthen over a run would make a trend.
    alpha, correction, max_lag, input_lag, rule, density, threshold, test, surrogates, whiten
        As in `networks`.
    bins, binning, estimator, history, lag, corrected
        As in `networks`.
    weighted
        Measure the wiring by the size of each ``weight``. The other networks stay binary.
    stage
        Which weights to take, if there are several stages.
    assortativity, pooled, starts, nulls, null_model
        As in `graph_measures`. `analyse` asks for a few nulls, except with ``recipe="paper"``.
    seed
        For surrogates, modules and null graphs.

    Returns
    -------
    The graph measures, the scores against the wiring and ``status``, all over ``network``; and
    the coordinate ``stretch``, the number of steps used. A life too short for a functional network
    still has its structural measures.

    Examples
    --------
    >>> wiring = np.roll(np.eye(3), 1, axis=1)
    >>> measures = topology(xr.Dataset({"wiring": (("source", "target"), wiring)}))
    >>> float(measures.closeness.sel(network="structural"))
    1.5
    """
    measures = Measures(assortativity, pooled, starts, nulls, null_model)
    binning = binning or _usual_binning(recipe)
    plan = Plan.of(
        dataset,
        Estimator(bins, binning, estimator, history, lag, input_lag, corrected),
        LinkTest(test, surrogates, alpha, correction, whiten),
        only=only,
        rule=rule,
        density=density,
        threshold=threshold,
        recipe=recipe,
        nodes=nodes,
        max_lag=max_lag,
        stretch=stretch,
        weighted=weighted,
        stage=stage,
    )
    kernel = partial(_topology, inference=plan.inference, measures=measures)
    results = plan.run(kernel, dict.fromkeys(measures.names, ("network",)), seed)
    arguments = plan.arguments | vars(measures) | {"weighted": weighted, "stage": stage}
    return with_provenance(results, "topology", **arguments, seed=seed)


def _usual_binning(recipe: Recipe) -> BinningRule:
    return "width" if recipe == "paper" else "quantile"


def _adjacency(inference: Inference, is_input: Mask, **agent: Any) -> dict[str, Any]:
    found, stretch = inference.networks(is_input, **agent)
    graphs = {index: each for index, each in enumerate(found) if isinstance(each, Network)}
    size = max((graph.nodes.max() + 1 for graph in graphs.values()), default=0)
    adjacency = np.full((len(found), size, size), np.nan, np.float32)
    can_receive, delays = np.full(size, np.nan), np.full((size, size), np.nan, np.float32)
    for index, (nodes, links, _, delay) in graphs.items():
        adjacency[index, nodes[:, None], nodes] = links
        can_receive[nodes] = inference.can_receive(is_input[nodes])
        if delay is not None:
            delays[nodes[:, None], nodes] = np.where(links, delay, np.nan)
    facts = by_network([each.facts if isinstance(each, Network) else each for each in found])
    return facts | {
        "adjacency": adjacency,
        "delay": delays,
        "can_receive": can_receive,
        "stretch": stretch,
    }


def _topology(
    inference: Inference,
    measures: Measures,
    is_input: Mask,
    seed: int,
    weight: Array | None = None,
    **agent: Any,
) -> dict[str, Any]:
    def measured(kind: str, network: Network) -> dict[str, float] | str:
        links, weights = network.links, None
        if kind == "structural" and weight is not None:
            weights = np.abs(among(weight, network.nodes))
            if not np.isfinite(weights[links]).all():
                return "a wired link has no finite weight"
            links = links & (weights > 0)
        can_receive = inference.can_receive(is_input[network.nodes])
        return network.facts | measures.of(Graph(links, DIRECTED[kind], weights), can_receive, seed)

    found, stretch = inference.networks(is_input, seed, **agent)
    rows = [
        each if isinstance(each, str) else measured(kind, each)
        for kind, each in zip(inference.kinds, found, strict=True)
    ]
    return by_network(rows) | {"stretch": stretch}
