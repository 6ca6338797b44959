"""What a fit says about compounds, interactions and tasks."""

from math import comb
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError
from lesionlab.inputs import require
from lesionlab.lesions.fca.normalising import without_normalising_bias
from lesionlab.lesions.fca.options import ALPHA, FEWEST_TO_HOLD_OUT
from lesionlab.lesions.fca.prediction import fit_inputs
from lesionlab.mapping import map_agents
from lesionlab.schema import VARIABLES, with_provenance
from lesionlab.schema.lesions import INTERACTION_TYPES

PARADOXICAL, INVERSE_PARADOXICAL, MODULATING = INTERACTION_TYPES
NEGLIGIBLE = 0.02  # Of the largest contribution: the spline's own error can reach this.
PLAIN = 0.1


def compounds(fit: xr.Dataset) -> xr.DataArray:
    """The compounds' contributions by name, and 0 where a fit did not select one.

    Slots differ between fits, so this is the form to average. The names depend on the values,
    so a lazy fit is computed.

    Parameters
    ----------
    fit
        A result of `fca` or `bootstrap`, above order 1.

    Returns
    -------
    ``compound_contribution`` along ``compound``, with names such as ``"a & b"``.

    Examples
    --------
    >>> import lesionlab as ll
    >>> m = np.random.default_rng(0).integers(0, 2, (200, 5))
    >>> score = m @ [-1, 1, 0.7, 0.4, 0.2] + 2 * m[:, 0] * m[:, 1]
    >>> fit = ll.fca(ll.lesion_table(m, score, elements=list("abcde")), order=2)
    >>> compounds(fit).round(2).to_series().to_dict()
    {'a & b': 0.38}
    """
    _require_compounds(fit)
    fit = fit[["contribution", "compound_contribution", "compound_member"]].compute()
    failed = fit["contribution"].isnull().all("element")
    values = fit["compound_contribution"].transpose(*failed.dims, "slot").values
    members = fit["compound_member"].transpose(*failed.dims, "slot", "element").values
    used = np.nonzero(~np.isnan(values))
    selected = [tuple(np.flatnonzero(row == 1)) for row in members[used]]
    listed = sorted(set(selected), key=lambda compound: (len(compound), compound))
    column = {compound: index for index, compound in enumerate(listed)}
    named = np.zeros((*failed.shape, len(listed)))
    named[(*used[:-1], np.array([column[compound] for compound in selected], int))] = values[used]
    labels = fit["element"].values
    names = np.array([" & ".join(map(str, labels[list(c)])) for c in listed], object)
    result = xr.DataArray(
        named,
        {**failed.coords, "compound": names},
        (*failed.dims, "compound"),
        "compound_contribution",
    )
    attrs = VARIABLES["compound_contribution"].attrs
    return with_provenance(result.where(~failed).assign_attrs(attrs), "compounds")


def interactions(fit: xr.Dataset) -> xr.Dataset:
    """How each element's effect depends on each partner (Segev et al. 2003, section 5.2).

    An element is ``paradoxical`` if it helps only while its partner is intact, ``inverse
    paradoxical`` if it helps only once its partner is lesioned, and otherwise ``modulating``.
    A pair counts only if it differs from 0 at the 5% level, corrected for all possible pairs.
    A reversal counts only if both of its effects are two standard errors from 0.

    Parameters
    ----------
    fit
        A result of `fca`, above order 1.

    Returns
    -------
    ``pair_contribution`` and ``interaction_type`` over (element, partner). They are 0 and empty
    for pairs that the data do not support.

    Examples
    --------
    >>> import lesionlab as ll
    >>> masks, orienting = [[1, 1], [0, 1], [1, 0], [0, 0]], [1.0, 0.1, 0.5, 0.8]
    >>> table = ll.lesion_table(masks, orienting, elements=["cortex", "colliculus"])
    >>> found = interactions(ll.fca(table, order=2))
    >>> found.interaction_type.sel(element="colliculus", partner="cortex").item()
    'paradoxical'
    """
    _require_compounds(fit)
    inputs = fit_inputs(
        fit,
        "contribution",
        "contribution_se",
        "compound_contribution",
        "compound_se",
        "compound_member",
        "compound_covariance",
        "n_configurations",
        "path_nmse",
    )
    if "noise_share" in fit:
        inputs |= fit_inputs(fit, "noise_share")
    outputs = dict.fromkeys(("pair_contribution", "interaction_type"), ("element", "partner"))
    result = map_agents(_classify, inputs, outputs, coords={"partner": fit["element"].values})
    if "status" in fit:
        result["status"] = fit["status"]
    return with_provenance(result, "interactions")


def _require_compounds(fit: xr.Dataset) -> None:
    require(fit, "contribution")
    if "compound_member" not in getattr(fit, "data_vars", ()):
        raise InputError("This fit has no compounds. Fit them with fca(table, order=2).")


def _classify(
    *,
    contribution: NDArray[Any],
    contribution_se: NDArray[Any],
    compound_contribution: NDArray[Any],
    compound_se: NDArray[Any],
    compound_member: NDArray[Any],
    compound_covariance: NDArray[Any],
    n_configurations: NDArray[Any],
    path_nmse: NDArray[Any],
    noise_share: Any = 0,
) -> dict[str, Any]:
    from scipy.special import stdtrit

    # The bias of normalising shrinks every term alike, so it has no bearing on signs.
    contribution_se = without_normalising_bias(contribution_se, contribution, noise_share)
    compound_se = without_normalising_bias(compound_se, compound_contribution, noise_share)
    present = ~np.isnan(contribution)
    values = np.where(np.outer(present, present), 0.0, np.nan)
    types = np.full(values.shape, "", object)
    sizes = np.abs([*contribution, *compound_contribution])
    freedom = np.maximum(n_configurations - np.isfinite(sizes).sum() - 1, 3)
    threshold = stdtrit(freedom, 1 - ALPHA / 2 / max(comb(present.sum(), 2), 1))
    # A tiny table fixes little but the order of its configurations, so its standard errors are
    # huge or undefined. There a plain reversal, which no f could mimic, need only halve the error.
    at_face_value = (
        n_configurations < FEWEST_TO_HOLD_OUT and np.fmin.reduce(path_nmse) < path_nmse[0] / 2
    )
    for slot in np.flatnonzero((compound_member == 1).sum(axis=1) == 2):
        pair, error = compound_contribution[slot], compound_se[slot]
        members = np.flatnonzero(compound_member[slot] == 1)
        floor = np.nanmax(sizes) * (PLAIN if at_face_value else NEGLIGIBLE)
        variance = contribution_se[members] ** 2
        joint_variance = variance + error**2 + 2 * compound_covariance[slot, members]
        doubt = 0 if at_face_value else 2 * np.sqrt(np.abs([variance, joint_variance]))
        effects = contribution[members] + np.array([[0], [pair]])
        reverses = (effects * (np.abs(effects) > np.maximum(doubt, floor))).prod(axis=0) < 0
        if (at_face_value and reverses.any()) or abs(pair) > np.maximum(threshold * error, floor):
            values[members, members[::-1]] = pair
            reversal = PARADOXICAL if pair > 0 else INVERSE_PARADOXICAL
            types[members, members[::-1]] = [reversal if r else MODULATING for r in reverses]
    return {"pair_contribution": values, "interaction_type": types}


def localisation(fit: xr.Dataset) -> xr.DataArray:
    """How few elements each task rests on: 0 if all contribute alike, and 1 if only one does.

    For N elements it is std(c) / sqrt((N - 1) / N^2), over the net contributions c.

    Parameters
    ----------
    fit
        A result of `fca`.

    Returns
    -------
    ``localisation``, for each agent and task.

    Examples
    --------
    >>> fit = xr.Dataset({"net_contribution": ("element", [1.0, 0.0, 0.0])})
    >>> localisation(fit).round(6).item()
    1.0
    """
    (c,) = require(fit, "net_contribution")
    spread, n = _spread(c, "element")
    return _named(spread * n / np.sqrt(n - 1), "localisation")


def specialisation(fit: xr.Dataset) -> xr.DataArray:
    """How unevenly each element serves the tasks, from 0 to 1.

    It is the standard deviation over tasks of the size of the net contribution, divided by
    the most that this can be. So an element that serves all tasks alike, or none, scores 0.

    Parameters
    ----------
    fit
        A result of `fca` with at least two tasks.

    Returns
    -------
    ``specialisation`` along ``element``.

    Examples
    --------
    >>> c = xr.DataArray([[1.0, 0.0, 0.0], [0.0, 0.5, 0.5]], dims=("task", "element"))
    >>> specialisation(xr.Dataset({"net_contribution": c})).values
    array([1. , 0.5, 0.5])
    """
    (c,) = require(fit, "net_contribution")
    if c.sizes.get("task", 0) < 2:
        raise InputError("Specialisation compares tasks, so it needs a fit of at least two.")
    spread, n = _spread(abs(c), "task")
    return _named(spread * n / np.sqrt((n**2 - n % 2) / 4), "specialisation")


def _spread(values: xr.DataArray, dim: str) -> tuple[xr.DataArray, xr.DataArray]:
    """The standard deviation and count, both NaN for fewer than two values, without warnings."""
    count = values.count(dim)
    count = count.where(count > 1)
    deviations = values - values.sum(dim) / count
    return ((deviations**2).sum(dim) / count) ** 0.5, count


def _named(values: xr.DataArray, name: str) -> xr.DataArray:
    values = values.rename(name).drop_attrs(deep=False).assign_attrs(VARIABLES[name].attrs)
    return with_provenance(values, name)
