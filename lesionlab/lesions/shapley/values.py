"""Shapley values and pair interactions of lesion tables."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.inputs import require
from lesionlab.lesions.identifiability import check_identifiable
from lesionlab.lesions.observations import Sample
from lesionlab.lesions.per_table import map_samples
from lesionlab.lesions.shapley.exact import weighted_sums
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_EXTREMES = ("all_lesioned", "all_intact")


@measure(reads=["performance", "intact"], seconds=0.02, usual=True)
def shapley(
    table: xr.Dataset,
    *,
    all_lesioned: float | None = None,
    all_intact: float | None = None,
    seed: int = 0,
) -> xr.DataArray:
    """Each element's mean effect on performance, over every order of restoring the elements.

    The values are in the units of performance, and sum to intact less all-lesioned performance.
    They are exact if the table holds all 2^N configurations, with repeats averaged. Otherwise
    they are estimated from a model of the table. The coordinate ``shapley_method`` says which.
    With partial lesions, each element goes from its lowest to its highest level in the table.
    An estimate needs the all-intact and all-lesioned rows, and lesions of sizes between them.

    Parameters
    ----------
    table
        As for `fca`.
    all_lesioned, all_intact
        The performance at either extreme, if you know it without an experiment, such as chance
        level. It holds for every agent and task, and replaces any such rows of the table.
    seed
        Seeds the estimate.

    See Also
    --------
    sample_shapley : Unbiased values with standard errors, from a function.

    References
    ----------
    Shapley, "A value for n-person games", 1953. Keinan et al., "Fair attribution of functional
    contribution in artificial and biological networks", Neural Computation 16(9), 2004.

    Examples
    --------
    >>> import lesionlab as ll
    >>> either = ll.lesion_table([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 1, 1])
    >>> values = shapley(either)
    >>> values.round(6).values, values.shapley_method.item()
    (array([0.5, 0.5]), 'exact')
    """
    options = {"all_lesioned": all_lesioned, "all_intact": all_intact, "seed": seed}
    return with_provenance(_map(table, "shapley", {}, options), "shapley", **options)


@measure(reads=["performance", "intact"], seconds=0.02)
def shapley_interactions(
    table: xr.Dataset,
    *,
    all_lesioned: float | None = None,
    all_intact: float | None = None,
    seed: int = 0,
) -> xr.DataArray:
    """The Shapley interaction index of each pair, over (element, partner).

    It is the mean change in one element's effect when the other is restored: positive for synergy
    and negative for redundancy. It is not halved, and the diagonal is 0. Like `shapley`, whose
    options it shares, it is exact on a whole table and estimated on any other.

    Examples
    --------
    >>> import lesionlab as ll
    >>> either = ll.lesion_table([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 1, 1])
    >>> shapley_interactions(either).sel(element=0, partner=1).round(6).item()
    -1.0
    """
    partners = {"partner": require(table, "intact")[0]["element"].values}
    options = {"all_lesioned": all_lesioned, "all_intact": all_intact, "seed": seed}
    result = _map(table, "shapley_interaction", partners, options)
    return with_provenance(result, "shapley_interactions", **options)


def _map(
    table: xr.Dataset, name: str, coords: dict[str, Any], options: dict[str, Any]
) -> xr.DataArray:
    for state, extreme in enumerate(_EXTREMES):
        if options[extreme] is not None:
            table = _with_extreme(table, state, options[extreme])
    outputs = {name: ("element", *coords), "shapley_method": ()}
    analysis = partial(_values, pairs=bool(coords))
    result = map_samples(analysis, table, outputs, coords=coords, seed=options["seed"], check=False)
    return result.set_coords(["shapley_method", "status"])[name]


def _with_extreme(table: xr.Dataset, state: int, score: float) -> xr.Dataset:
    """The table with this score alone for the configuration that has every element in a state."""
    if not (isinstance(score, Real) and np.isfinite(score)):
        raise InputError(f"{_EXTREMES[state]} must be one finite number, not {score!r:.60}.")
    intact, performance = require(table, "intact", "performance")
    present = intact.notnull().any("configuration")
    replaced = ((intact == state) | ~present).all("element")
    rows = xr.Dataset({"intact": intact, "performance": performance.where(~replaced)})
    rows = rows.drop_vars([name for name in rows.coords if "configuration" in rows[name].dims])
    row = rows.isel(configuration=[0])
    row = row.assign(
        intact=xr.full_like(row["intact"], state).where(present),
        performance=xr.full_like(row["performance"], score),
    )
    return xr.concat([rows, row], "configuration")


def _values(sample: Sample, seed: int, *, pairs: bool) -> dict[str, Any]:
    whole = rescaled = sample
    if not sample.is_binary:
        lowest, span = sample.intact.min(axis=1)[:, None], np.ptp(sample.intact, axis=1)[:, None]
        rescaled = replace(sample, intact=(sample.intact - lowest) / np.where(span, span, 1))
        whole = rescaled.take((rescaled.intact % 1 == 0).all(axis=0))
    exact = whole.size == 2**sample.n_elements
    if exact:
        values = weighted_sums(whole.intact, whole.target, pairs=pairs)
    else:
        from lesionlab.lesions.shapley.estimation import estimate

        check_identifiable(sample)
        _check_coverage(rescaled)
        values = estimate(rescaled, seed, pairs=pairs)
    values = sample.padded(values * sample.spread)
    result = {"shapley_interaction": sample.padded(values.T)} if pairs else {"shapley": values}
    return result | {"shapley_method": "exact" if exact else "estimated"}


def _check_coverage(sample: Sample) -> None:
    """Refuse an estimate that would rest on lesions unlike any observed."""
    n, sizes = sample.n_elements, np.unique((1 - sample.intact).sum(axis=0))
    if sample.size < 2 * n:
        raise UndefinedError(
            f"{sample.size} distinct configurations are too few to estimate Shapley values of "
            f"{n} elements. Run at least {2 * n}, with lesions of all sizes."
        )
    bounds = np.concatenate([[0], sizes, [n]])
    widest = np.diff(bounds).argmax()
    if bounds[widest + 1] - bounds[widest] > n / 2:
        raise UndefinedError(
            f"Shapley values weigh lesions of every size alike, from 0 to all {n} elements, but "
            f"this table has none between {bounds[widest]:.3g} and {bounds[widest + 1]:.3g}. Add "
            "lesions of those sizes, or use the contributions from fca, which describe the "
            "observed range."
        )
    for option, size in zip(_EXTREMES, (n, 0), strict=True):
        if size not in sizes:
            raise UndefinedError(
                "Shapley values share out the difference between the all-intact and all-lesioned "
                f"performance, and this table has no {option.replace('_', '-')} row. Performance "
                "may jump there, so it cannot be estimated. Add the row to the table or, in "
                f"Python, give its performance as {option}."
            )
