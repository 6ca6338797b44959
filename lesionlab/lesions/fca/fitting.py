"""Functional Contribution Analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.streams import derive_seed
from lesionlab.lesions.fca.options import N_KNOTS, CompoundCount, FcaOptions, Recipe, SelectionRule
from lesionlab.lesions.observations import Sample
from lesionlab.lesions.per_table import OPTIONAL, count_elements, map_samples
from lesionlab.mapping.measures import measure
from lesionlab.schema import VARIABLES, with_provenance

PAPER_RUNS = 10
FIT_VARIABLES = (
    "contribution",
    "contribution_se",
    "contribution_low",
    "contribution_high",
    "contribution_p_value",
    "corrected_contribution",
    "net_contribution",
    "compound_contribution",
    "compound_se",
    "compound_low",
    "compound_high",
    "compound_member",
    "compound_credit",
    "compound_covariance",
    "curve_input",
    "curve_performance",
    "nmse",
    "cv_nmse",
    "baseline_nmse",
    "fit_p_value",
    "noise_share",
    "n_configurations",
    "n_lesioned",
    "covariate_effect",
    "covariate_se",
    "effective_elements",
    "path_nmse",
    "path_cv_nmse",
)


@measure(
    reads=["performance", "intact"],
    optional=OPTIONAL,
    seconds=lambda options: 0.002 if options["order"] == 1 else 0.2,
    usual=True,
)
def fca(
    table: xr.Dataset,
    *,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
    seed: int = 0,
) -> xr.Dataset:
    """Fit each element's contribution to performance.

    The model is p = f(m.c): m is the lesion mask, c the contributions, and f a non-decreasing
    curve. A *compound* is a set of elements with a contribution of its own, and its state is the
    product of its members' states.

    Parameters
    ----------
    table
        ``intact`` over (configuration, element) and ``performance`` over (configuration). Each
        agent and task is fitted alone. An element that is NaN throughout is padding, and rows
        with any other NaN are left out. If the table has ``covariate_value``, the fit adjusts for
        it; if it has ``repeat_performance``, the errors include the sampling of the scores.
    order
        The most members that a compound may have. 1 fits no compounds.
    compounds
        How many: a number, ``"all"``, or ``"auto"``, which adds up to 32 while each lowers the
        cross-validated error by 2%.
    selection
        How compounds are chosen: ``"score"`` (a beam search on score tests), or the paper's
        ``"linear-cere"``, ``"cere"``, ``"greedy"``, ``"highest"`` or ``"random"``.
    target_error
        Stop adding compounds at this normalised error, which under ``"auto"`` is cross-validated.
    recipe
        ``"paper"`` uses the paper's solver and protocol: ten runs, along ``repeat``, each the best
        of ten random starts. It gives contributions even for noise.
    seed
        Seeds the folds and the random starts.

    Returns
    -------
    ``contribution``, with ``contribution_p_value``, which is corrected over the elements, the 95%
    limits ``contribution_low`` and ``contribution_high``, and ``contribution_se``. The held-out
    error ``cv_nmse``, that of the lesion's size alone ``baseline_nmse``, and the test against
    chance ``fit_p_value``. Also the curve f (``curve_input``, ``curve_performance``), the training
    error ``nmse``, ``n_configurations``, ``n_lesioned``, ``effective_elements``, ``noise_share``
    and ``status``. Above order 1 there are ``compound_contribution``, ``compound_member`` and their
    errors over ``slot``, and the error by number of compounds.

    A fit that does not beat chance, or needs a higher order, has no contributions. In a batch they
    are NaN and ``status`` says why; a lone table raises `UndefinedError`.

    ``net_contribution`` credits compounds to their members, and is the measure of an element's
    importance at any order. ``corrected_contribution`` is the paper's version (equation 9), which
    can have the wrong sign where f is strongly curved. At order 1 both equal ``contribution``.

    References
    ----------
    Segev, Aharonov, Meilijson and Ruppin, "High-dimensional analysis of evolutionary autonomous
    agents", Artificial Life 9(1), 2003.

    Examples
    --------
    >>> import lesionlab as ll
    >>> intact = np.random.default_rng(0).integers(0, 2, (200, 5))
    >>> table = ll.lesion_table(intact, np.tanh(intact @ [0.45, 0.25, 0.15, -0.1, 0.05]))
    >>> fca(table).contribution.round(2).values
    array([ 0.45,  0.25,  0.15, -0.1 ,  0.05])
    """
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    runs = {"repeat": PAPER_RUNS} if recipe == "paper" else {}
    outputs, coords = fit_layout(FIT_VARIABLES, options, table, runs)
    fits = map_samples(partial(_fit, options), table, outputs, coords=coords, seed=seed)
    return with_provenance(fits, "fca", **asdict(options), seed=seed)


def fit_layout(
    names: Sequence[str], options: FcaOptions, table: xr.Dataset, leading: Mapping[str, int]
) -> tuple[dict[str, tuple[str, ...]], dict[str, Any]]:
    """The variables' dimensions after the ``leading`` ones, and the new dimensions' labels."""
    slots = max(options.slots(count_elements(table)), 1)
    outputs = {name: (*leading, *VARIABLES[name].required_dims) for name in names}
    absent = set() if "covariate_value" in table else {"covariate"}
    if options.order == 1:
        absent |= {"slot", "n_compounds"}
    outputs = {name: dims for name, dims in outputs.items() if absent.isdisjoint(dims)}
    sizes = {"knot": N_KNOTS, "slot": slots, "n_compounds": slots + 1, **leading}
    used = {dim for dims in outputs.values() for dim in dims}
    return outputs, {dim: np.arange(size) for dim, size in sizes.items() if dim in used}


def _fit(options: FcaOptions, sample: Sample, seed: int) -> Mapping[str, Any]:
    from lesionlab.lesions.fca.results import fit_and_summarise, stacked

    if options.recipe != "paper":
        return fit_and_summarise(sample, options, seed)[1]
    runs: list[dict[str, Any]] = []
    for run in range(PAPER_RUNS):
        cv_nmse = runs[0]["cv_nmse"] if runs else None
        runs.append(fit_and_summarise(sample, options, derive_seed(seed, run), cv_nmse=cv_nmse)[1])
    return stacked(runs)
