"""Shapley values and pair interactions of lesion tables."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.extrapolation import check_lesion_sizes
from lesionlab.lesions.games import weighted_sums
from lesionlab.lesions.sample import Sample, check_identifiable
from lesionlab.lesions.table import map_samples
from lesionlab.schema import require, with_provenance


def shapley(table: xr.Dataset, *, seed: int = 0) -> xr.DataArray:
    """Each element's mean effect on performance, over every order of restoring the elements.

    The values are in the units of performance, and sum to intact less all-lesioned performance.
    They are exact if the table holds all 2^N configurations, with repeats averaged. Otherwise
    they are estimated from a model of the table. The coordinate ``shapley_method`` says which.
    With partial lesions, each element goes from its lowest to its highest level in the table.
    An estimate is refused unless the table's lesions span at least half of the possible sizes.

    Parameters
    ----------
    table
        As for `fca`.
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
    return with_provenance(_map(table, "shapley", {}, seed), "shapley", seed=seed)


def shapley_interactions(table: xr.Dataset, *, seed: int = 0) -> xr.DataArray:
    """The Shapley interaction index of each pair, over (element, partner).

    It is the mean change in one element's effect when the other is restored: positive for synergy
    and negative for redundancy. It is not halved, and the diagonal is 0. Like `shapley`, it is
    exact on a whole table and estimated on any other.

    Examples
    --------
    >>> import lesionlab as ll
    >>> either = ll.lesion_table([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 1, 1])
    >>> shapley_interactions(either).sel(element=0, partner=1).round(6).item()
    -1.0
    """
    partners = {"partner": require(table, "intact")[0]["element"].values}
    result = _map(table, "shapley_interaction", partners, seed)
    return with_provenance(result, "shapley_interactions", seed=seed)


def _map(table: xr.Dataset, name: str, coords: dict[str, Any], seed: int) -> xr.DataArray:
    outputs = {name: ("element", *coords), "shapley_method": ()}
    analysis = partial(_values, pairs=bool(coords))
    result = map_samples(analysis, table, outputs, coords=coords, seed=seed, check=False)
    return result.set_coords(["shapley_method", "status"])[name]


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
        from lesionlab.lesions.estimation import estimate

        check_identifiable(sample)
        if sample.size < 2 * sample.n_elements:
            raise UndefinedError(
                f"{sample.size} distinct configurations are too few to estimate Shapley values of "
                f"{sample.n_elements} elements. Run at least {2 * sample.n_elements}, with lesions "
                "of all sizes."
            )
        check_lesion_sizes(rescaled)
        values = estimate(rescaled, seed, pairs=pairs)
    values = sample.padded(values * sample.spread)
    result = {"shapley_interaction": sample.padded(values.T)} if pairs else {"shapley": values}
    return result | {"shapley_method": "exact" if exact else "estimated"}
