"""Predict the performance of any lesion configuration from a fit."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError
from lesionlab.inputs import Data, labelled, require
from lesionlab.lesions.fca.extrapolation import REACH, extended
from lesionlab.mapping import map_agents
from lesionlab.schema import VARIABLES, with_provenance


def predict(fit: xr.Dataset, intact: Data) -> xr.DataArray:
    """The performance f(m.c) that a fit expects of each configuration.

    Parameters
    ----------
    fit
        A result of `fca`.
    intact
        A lesion table, its ``intact``, a data frame, or plain masks over (configuration, element).
        Labelled elements are matched by name, and plain ones by position.

    Returns
    -------
    ``performance`` along ``configuration``. Past the range of m.c that was fitted, f continues in a
    straight line. A configuration more than three quarters of that range away gets NaN, and if most
    are so far away the call is refused.

    Examples
    --------
    >>> import lesionlab as ll
    >>> intact = np.random.default_rng(0).integers(0, 2, (50, 3))
    >>> fit = ll.fca(ll.lesion_table(intact, intact @ [5, 3, 1]))
    >>> predict(fit, [[1, 0, 1]]).round(1).values
    array([6.])
    """
    return with_provenance(_apply(fit, intact, "curve_input", "curve_performance"), "predict")


def summed_contribution(fit: xr.Dataset, intact: Data) -> xr.DataArray:
    """m.c for each configuration: where it lies under the curve f."""
    return _apply(fit, intact).rename("curve_input").assign_attrs(VARIABLES["curve_input"].attrs)


def fit_inputs(fit: xr.Dataset, *names: str) -> dict[str, tuple[xr.DataArray, tuple[str, ...]]]:
    """A fit's variables as inputs of `map_agents`. A fit of order 1 has none for compounds."""
    names = tuple(name for name in names if "compound" not in name or "slot" in fit.dims)
    arrays = zip(names, require(fit, *names), strict=True)
    return {name: (array, VARIABLES[name].required_dims) for name, array in arrays}


def _apply(fit: xr.Dataset, intact: Any, *curve: str) -> xr.DataArray:
    (contribution,) = require(fit, "contribution")
    inputs = fit_inputs(fit, "contribution", "compound_contribution", "compound_member", *curve)
    masks = labelled(intact, "intact", labels={"element": contribution["element"].values})
    inputs["intact"] = masks, ("configuration", "element")
    return map_agents(_evaluate, inputs, {"performance": ("configuration",)})["performance"]


def _evaluate(
    *,
    intact: NDArray[Any],
    contribution: NDArray[Any],
    compound_contribution: Any = (),
    compound_member: Any = (),
    curve_input: NDArray[Any] | None = None,
    curve_performance: Any = None,
) -> dict[str, Any]:
    present = ~np.isnan(contribution)
    if not present.any():
        return {}
    masks = intact[:, present].astype(np.float64)
    if ((masks < 0) | (masks > 1)).any():
        raise UndefinedError("intact must lie between 0 and 1. Divide percentages by 100.")
    total = np.einsum("ij,j->i", masks, contribution[present])
    for value, members in zip(compound_contribution, compound_member, strict=True):
        if not np.isnan(value):
            total += value * masks[:, members[present] == 1].prod(axis=1)
    if curve_input is None:
        return {"performance": total}
    return {"performance": _on_curve(total, curve_input, curve_performance)}


def _on_curve(total: Floats, curve_input: Floats, curve_performance: Floats) -> Floats:
    position = (total - curve_input[0]) / np.ptp(curve_input)
    far = np.abs(position - 0.5) > 0.5 + REACH
    if far.sum() > np.isfinite(position).sum() / 2:
        raise UndefinedError(
            f"These lesions lie far outside those that were fitted ({far.sum():,} of {len(far):,} "
            f"configurations): m.c is {total[far][0]:.2f} for the first, and ran from "
            f"{curve_input[0]:.2f} to {curve_input[-1]:.2f} in the table. Add lesions like them to "
            "the table, and fit again."
        )
    knots = np.linspace(0, 1, len(curve_input))
    heights = extended(lambda inside: np.interp(inside, knots, curve_performance), position)
    return np.where(far, np.nan, heights)
