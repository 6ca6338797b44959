"""Shapley values and pair interactions of lesion tables."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.lesions.observations import Cleaner
from lesionlab.lesions.per_table import OPTIONAL, lock_of, table_inputs
from lesionlab.lesions.shapley.one_table import EXTREMES, of_outputs, of_table
from lesionlab.mapping import Kernel, map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance


@measure(reads=["performance", "intact"], optional=OPTIONAL, seconds=0.02, usual=True)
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
    they are estimated from a model of the table, if that predicts better than the mean.
    With partial lesions, each element goes from its lowest to its highest level in the table.
    An estimate needs the all-intact and all-lesioned rows, and lesions of sizes between them.

    Parameters
    ----------
    table
        As for `fca`. ``performance`` may have dimensions of its own, as a time series or an image
        does.
    all_lesioned, all_intact
        The performance at either extreme, if you know it without an experiment, such as chance
        level. It holds for every agent and task, and replaces any such rows of the table.
    seed
        Seeds the estimate.

    Returns
    -------
    ``shapley`` along ``element``. Its coordinates are the standard error ``shapley_se``,
    ``shapley_method``, which is ``"exact"`` or ``"estimated"``, and ``status``.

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
    return with_provenance(_map(table, "shapley", options), "shapley", **options)


@measure(reads=["performance", "intact"], optional=OPTIONAL, seconds=0.02)
def shapley_interactions(
    table: xr.Dataset,
    *,
    all_lesioned: float | None = None,
    all_intact: float | None = None,
    seed: int = 0,
) -> xr.DataArray:
    """The Shapley interaction index of each pair, over (element, partner).

    It is the mean change in one element's effect when the other is restored: positive for synergy
    and negative for redundancy. It is not halved, and the diagonal is 0. Like `shapley`, it is
    exact on a whole table and estimated on any other.

    Parameters
    ----------
    table, all_lesioned, all_intact, seed
        As in `shapley`.

    Returns
    -------
    ``shapley_interaction``, with the coordinates ``shapley_interaction_se``, ``shapley_method``
    and ``status``.

    Examples
    --------
    >>> import lesionlab as ll
    >>> either = ll.lesion_table([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 1, 1])
    >>> shapley_interactions(either).sel(element=0, partner=1).round(6).item()
    -1.0
    """
    options = {"all_lesioned": all_lesioned, "all_intact": all_intact, "seed": seed}
    result = _map(table, "shapley_interaction", options)
    return with_provenance(result, "shapley_interactions", **options)


def _map(table: xr.Dataset, name: str, options: dict[str, Any]) -> xr.DataArray:
    inputs = table_inputs(table)
    for state, extreme in enumerate(EXTREMES):
        if options[extreme] is not None:
            inputs = table_inputs(table := _with_extreme(table, state, options[extreme]))
    labels = table["element"].values
    coords = {"partner": labels} if name == "shapley_interaction" else {}
    kernel: Kernel = partial(of_table, Cleaner(labels), bool(coords))
    pixels = _output_dims(table) if len(inputs) == 2 and not coords else []
    if pixels:
        kernel = partial(of_outputs, Cleaner(labels))
        inputs["performance"] = table["performance"], ("configuration", *pixels)
    outputs = dict.fromkeys([name, f"{name}_se"], (*pixels, "element", *coords))
    outputs |= dict.fromkeys(["shapley_method", "status"], tuple(pixels))
    result = map_agents(
        kernel, inputs, outputs, coords=coords, seed=options["seed"], lock=lock_of(table)
    )
    return result.set_coords(list(outputs)[1:])[name]


def _output_dims(table: xr.Dataset) -> list[str]:
    """The dimensions of an image or the like, which share their masks and lie in one chunk."""
    performance = table["performance"]
    return [
        str(dim)
        for dim in performance.dims
        if dim not in (*table["intact"].dims, "run", "agent", "task")
        and len(performance.chunksizes.get(dim, ())) < 2
    ]


def _with_extreme(table: xr.Dataset, state: int, score: float) -> xr.Dataset:
    """The table with this score alone for the configuration that has every element in a state."""
    if not (isinstance(score, Real) and np.isfinite(score)):
        raise InputError(f"{EXTREMES[state]} must be one finite number, not {score!r:.60}.")
    rows = table[[name for name in ("intact", "performance", *OPTIONAL) if name in table]]
    rows = rows.drop_vars([name for name in rows.coords if "configuration" in rows[name].dims])
    present = rows["intact"].notnull().any("configuration")
    row = rows.isel(configuration=[0])
    row["intact"] = xr.full_like(row["intact"], state).where(present)
    row["performance"] = xr.full_like(row["performance"], score, np.float64)
    if "repeat_performance" in rows:
        row["repeat_performance"] = row["repeat_performance"] * np.nan
    if "covariate_value" in rows:  # The score is taken to be that of an average row.
        row["covariate_value"] = rows["covariate_value"].mean("configuration", keepdims=True)
    replaced = ((rows["intact"] == state) | ~present).all("element")
    rows["performance"] = rows["performance"].where(~replaced)
    return xr.concat([rows, row], "configuration")
