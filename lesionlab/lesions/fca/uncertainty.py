"""How far a fit can be trusted: held-out error, bootstrap intervals and dimensionality."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, check_count
from lesionlab.lesions.fca.fitting import FIT_VARIABLES, fit_layout
from lesionlab.lesions.fca.options import CompoundCount, FcaOptions, Recipe, SelectionRule
from lesionlab.lesions.per_table import OPTIONAL, count_elements, map_samples
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance
from lesionlab.schema.lesions import INTERVALS

MAX_RESAMPLES = 100_000
_RESAMPLED = [name for name in FIT_VARIABLES if name.endswith(("contribution", "member"))]
_INTERVALS = [f"{name}_{end}" for name in INTERVALS for end in ("low", "high")]


def cross_validate(
    table: xr.Dataset,
    *,
    folds: int = 5,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
    seed: int = 0,
) -> xr.Dataset:
    """The error of `fca` on configurations that it has not seen, and its predictions for them.

    Repeats of a configuration are held out together, and compounds are selected anew inside each
    fold. Unlike `fca`, it answers for noise too.

    Parameters
    ----------
    table
        A lesion table, as for `fca`.
    folds
        Into how many parts the configurations are split.
    order, compounds, selection, target_error, recipe
        As in `fca`.
    seed
        Seeds the folds.

    Returns
    -------
    ``cv_nmse``, ``baseline_nmse``, and ``held_out_performance`` along ``configuration``.

    Examples
    --------
    >>> import lesionlab as ll
    >>> rng = np.random.default_rng(0)
    >>> noise = ll.lesion_table(rng.integers(0, 2, (40, 10)), rng.normal(size=40))
    >>> bool(cross_validate(noise).cv_nmse > 1)
    True
    """
    from lesionlab.lesions.fca.refits import held_out_error

    check_count("folds", folds, minimum=2)
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    outputs = {"cv_nmse": (), "baseline_nmse": (), "held_out_performance": ("configuration",)}
    return _run("cross_validate", held_out_error, table, (outputs, {}), options, seed, folds=folds)


def bootstrap(
    table: xr.Dataset,
    *,
    resamples: int = 200,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
    seed: int = 0,
) -> xr.Dataset:
    """Refit `fca` to configurations drawn with replacement.

    Each resample selects its own compounds, as many as the whole table has. So
    ``(compounds(result) != 0).mean("resample")`` is how often each one is selected.

    Parameters
    ----------
    table
        A lesion table, as for `fca`.
    resamples
        How many times to draw.
    order, compounds, selection, target_error, recipe
        As in `fca`.
    seed
        Seeds the draws.

    Returns
    -------
    The contributions and compounds of `fca`, along a new dimension ``resample``.

    Examples
    --------
    >>> import lesionlab as ll
    >>> intact = np.random.default_rng(0).integers(0, 2, (60, 4))
    >>> bootstrap(ll.lesion_table(intact, intact @ [4, 3, 2, 1]), resamples=20).contribution.shape
    (20, 4)
    """
    from lesionlab.lesions.fca.refits import refits

    check_count("resamples", resamples, minimum=2, maximum=MAX_RESAMPLES)
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    layout = fit_layout(_RESAMPLED, options, table, {"resample": resamples})
    return _run("bootstrap", refits, table, layout, options, seed, resamples=resamples)


@measure(reads=["performance", "intact"], optional=OPTIONAL, seconds=0.5)
def uncertainty(
    table: xr.Dataset,
    *,
    resamples: int = 200,
    confidence: float = 0.95,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
    seed: int = 0,
) -> xr.Dataset:
    """`fca`, with intervals from `bootstrap`.

    Parameters
    ----------
    table
        A lesion table, as for `fca`.
    resamples
        How many times to draw.
    confidence
        How often an interval should hold the true value.
    order, compounds, selection, target_error, recipe
        As in `fca`.
    seed
        Seeds the draws.

    Returns
    -------
    All that `fca` returns, so it serves as a fit. The limits ``contribution_low`` and
    ``contribution_high`` are the bootstrap's, and there are likewise ``net_`` and ``corrected_``.
    Above order 1, each selected compound has ``compound_low``, ``compound_high`` and
    ``selection_frequency``; it counts as 0 in the resamples that do not select it.

    Examples
    --------
    >>> import lesionlab as ll
    >>> rng = np.random.default_rng(0)
    >>> intact = rng.integers(0, 2, (200, 6))
    >>> table = ll.lesion_table(intact, intact @ [3, 2, 1, 1, 0, 0] + rng.normal(size=200))
    >>> (uncertainty(table, resamples=50).contribution_low > 0).values
    array([ True,  True,  True,  True, False, False])
    """
    from lesionlab.lesions.fca.refits import intervals

    check_count("resamples", resamples, minimum=2, maximum=MAX_RESAMPLES)
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    names = [*FIT_VARIABLES, *_INTERVALS, "selection_frequency"]
    layout = fit_layout(names, options, table, {})
    arguments = {"resamples": resamples, "confidence": confidence}
    return _run("uncertainty", intervals, table, layout, options, seed, **arguments)


def dimensionality(
    table: xr.Dataset,
    *,
    max_order: int = 3,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
    seed: int = 0,
) -> xr.Dataset:
    """The order past which held-out error no longer falls (Segev et al. 2003, section 6).

    It is the lowest order that no higher one beats by both 2% and two standard errors, on the same
    folds. It is undefined if no order predicts better than the mean.

    Parameters
    ----------
    table
        A lesion table, as for `fca`.
    max_order
        The highest order to try. A result equal to it is only a lower bound.
    compounds, selection, target_error, recipe
        As in `fca`.
    seed
        Seeds the folds.

    Returns
    -------
    ``dimensionality``, and ``order_cv_nmse`` along ``order``.

    Examples
    --------
    >>> import lesionlab as ll
    >>> m = np.random.default_rng(0).integers(0, 2, (300, 6))
    >>> table = ll.lesion_table(m, m @ [-1, 1, 0.7, 0.4, 0.2, 0.1] + 2 * m[:, 0] * m[:, 1])
    >>> dimensionality(table).dimensionality.item()
    2.0
    """
    from lesionlab.lesions.fca.refits import errors_by_order

    check_count("max_order", max_order, maximum=16)
    options = FcaOptions(max_order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    outputs = {"order_cv_nmse": ("order",), "dimensionality": ()}
    layout = outputs, {"order": np.arange(1, max_order + 1)}
    return _run("dimensionality", errors_by_order, table, layout, options, seed)


def _run(
    operation: str,
    analysis: Callable[..., Mapping[str, Any]],
    table: xr.Dataset,
    layout: tuple[Mapping[str, tuple[str, ...]], Mapping[str, Any]],
    options: FcaOptions,
    seed: int,
    **arguments: Any,
) -> xr.Dataset:
    analysis = partial(analysis, options=options, **arguments)
    result = map_samples(analysis, table, layout[0], coords=layout[1], seed=seed)
    return with_provenance(result, operation, **asdict(options), **arguments, seed=seed)
