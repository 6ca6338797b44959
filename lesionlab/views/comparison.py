"""How well the cheap views of a brain predict what lesions find."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.graphs.graph import ratio
from lesionlab.graphs.planning import matrix_input
from lesionlab.information.options import Estimator, EstimatorName
from lesionlab.information.series.inputs import Inputs, lag_input, life_inputs, role_input
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.inputs import Data, as_dataset, is_graph, labelled, require
from lesionlab.lesions.fca.fitting import fca
from lesionlab.mapping import OK, map_agents
from lesionlab.mapping.measures import measure
from lesionlab.mapping.nodes import on_shared_nodes
from lesionlab.schema import with_provenance
from lesionlab.views.elements import ENDS, element_inputs
from lesionlab.views.scores import VIEWS, Scorer, available_views

_BRAIN = ("weight", "wiring", "activation")
_CONTRIBUTIONS = ("net_contribution", "contribution", "shapley")


@measure(
    name="views",
    reads=["element_member"],
    one_of=_BRAIN,
    optional=["role", "input_lag", *ENDS],
    builds_on=fca,
    seconds=0.005,
    usual=True,
)
def compare_views(
    brains: Data,
    fits: Data,
    *,
    elements: xr.Dataset | None = None,
    signed: bool = False,
    stage: str = "birth",
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    history: int = 1,
    lag: int = 1,
    input_lag: int | None = None,
    corrected: bool = True,
    seed: int = 0,
) -> xr.Dataset:
    """How well weights, centrality and information flow predict each element's contribution.

    Each view scores each element by summing over the links that leave it, or that it stands for.
    The views are ``weight``, ``drive`` (weight times the source's standard deviation), ``degree``,
    ``betweenness``, ``mutual_information`` and ``transfer_entropy``. `trend` of the result shows
    how their worth changes over evolution.

    Parameters
    ----------
    brains
        Holds any of ``weight``, ``wiring`` and ``activation``, which decide the views, and perhaps
        ``role``. Agents that ``fits`` lacks are left out.
    fits
        The result of `fca`, whose ``net_contribution`` counts, or an array over ``element``,
        such as that of `shapley`.
    elements
        Says which neurons the elements are, as the result of `lesion` does: ``element_member``,
        and for synapses ``element_source`` and ``element_target``. By default ``fits`` or
        ``brains`` says so, or else the elements have the labels, or the ids, of neurons.
    signed
        Predict the contributions themselves. By default it is their size, since no view has a sign.
    stage
        Which weights to take, if there are several stages.
    input_lag
        The lag of neurons whose ``role`` is input, in place of the variable ``input_lag``.
    bins, binning, estimator, history, lag, corrected, seed
        As in `transfer_entropy`.

    Returns
    -------
    ``view_correlation`` (Spearman's, for which chance is 0), ``view_elements`` and ``status``
    over ``view``; and ``view_score`` over ``view, element``.

    Examples
    --------
    >>> brain = xr.Dataset({"weight": (("source", "target"), np.diag([1.0, -3.0, 2.0]))})
    >>> contribution = xr.DataArray([0.1, 0.6, 0.3], dims="element")
    >>> float(compare_views(brain, contribution).view_correlation.sel(view="weight"))
    1.0
    """
    brains = as_dataset(brains, "weight" if is_graph(brains) else "activation")
    if not any(name in brains for name in _BRAIN):
        raise InputError("compare_views needs a dataset with 'weight', 'wiring' or 'activation'.")
    check_choice("signed", signed, (True, False))
    options = Estimator(bins, binning, estimator, history, lag, input_lag, corrected)
    contribution = _contribution(fits)
    inputs = _brain_inputs(brains, stage, needs_roles=input_lag is not None)
    inputs |= element_inputs(elements, fits, brains, contribution)
    inputs, _ = on_shared_nodes(_on_shared_agents(inputs | {"fit": (contribution, ["element"])}))
    fit = inputs.pop("fit")
    views = available_views(inputs)
    coords = {"view": np.array(views, object)}
    outputs = {"view_score": ["view", "element"]}
    scorer = Scorer(views, options)
    scores = map_agents(scorer.score, inputs, outputs, coords=coords, seed=seed)["view_score"]
    results = map_agents(
        partial(_correlations, signed=signed),
        {"contribution": fit, "scores": (scores, ["view", "element"])},
        dict.fromkeys(("view_correlation", "view_elements", "status"), ("view",)),
    )
    families = np.array([VIEWS[view][0] for view in views], object)
    results = results.assign(view_score=scores).assign_coords(view_family=("view", families))
    arguments = {"signed": signed, "stage": stage, "seed": seed}
    return with_provenance(results, "compare_views", **options.recorded(), **arguments)


def _contribution(fits: Data) -> xr.DataArray:
    if not isinstance(fits, xr.Dataset | xr.DataTree | xr.DataArray):
        return labelled(fits, "contribution", dims=["element"])
    fits = as_dataset(fits, "contribution")
    name = next((name for name in _CONTRIBUTIONS if name in fits), "contribution")
    return require(fits, name)[0].drop_vars("status", errors="ignore")


def _brain_inputs(brains: xr.Dataset, stage: str, needs_roles: bool) -> Inputs:
    inputs = life_inputs(brains) | lag_input(brains) if "activation" in brains else {}
    if "weight" in brains:
        inputs["weight"] = inputs["wiring"] = matrix_input(brains, "weight", stage)
    if "wiring" in brains:
        inputs["wiring"] = matrix_input(brains, "wiring", stage)
    return inputs | role_input(brains, required=needs_roles)


def _on_shared_agents(inputs: Inputs) -> Inputs:
    arrays = [array for array, _ in inputs.values()]
    for dim in ("run", "agent"):
        labelled = [array[dim] for array in arrays if dim in array.coords]
        if not labelled:
            continue
        shared = min(labelled, key=lambda labels: labels.ndim).values
        known = np.all([np.isin(shared, labels) for labels in labelled], axis=0)
        if not known.any():
            raise InputError(f"The brains and the fits have no {dim} in common.")
        shared = shared[known] if shared.ndim else shared
        arrays = [
            array.sel({dim: shared})
            if dim in array.indexes and not np.array_equal(array[dim], shared)
            else array
            for array in arrays
        ]
    return {name: (array, inputs[name][1]) for name, array in zip(inputs, arrays, strict=True)}


def _correlations(contribution: Floats, scores: Floats, signed: bool) -> dict[str, Any]:
    if np.isnan(contribution).all():
        raise UndefinedError("the agent has no contributions")
    truth = contribution if signed else np.abs(contribution)
    correlations, counts, status = [], [], []
    for score in scores:
        known = ~np.isnan(score + truth)
        first, second = _centred_ranks(score[known]), _centred_ranks(truth[known])
        scale = np.sqrt((first @ first) * (second @ second)) if known.sum() >= 3 else 0
        correlations.append(ratio(first @ second, scale))
        counts.append(known.sum())
        reason = "all elements tie" if known.sum() >= 3 else "the view scores under three elements"
        status.append(OK if scale else reason)
    return {
        "view_correlation": correlations,
        "view_elements": counts,
        "status": np.array(status, object),
    }


def _centred_ranks(values: Floats) -> Floats:
    """Ranks about their mean. Ties share one, and values that differ by rounding alone are ties."""
    values = (values / (np.abs(values).max(initial=0) or 1)).round(10)
    ordered = np.sort(values)
    return (
        ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(values)
    ) / 2
