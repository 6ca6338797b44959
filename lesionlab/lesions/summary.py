"""Turn fitted models into the arrays of a result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lesionlab.lesions.model import Model, ramps
from lesionlab.lesions.options import N_KNOTS, FcaOptions
from lesionlab.lesions.sample import Array, Sample
from lesionlab.lesions.selection import check_room, select
from lesionlab.lesions.solver import covariance

_KNOTS = np.linspace(0, 1, N_KNOTS)
_RAMPS_AT_KNOTS = ramps(_KNOTS)


def fit_and_summarise(
    sample: Sample, options: FcaOptions, seed: int
) -> tuple[Model, dict[str, Any]]:
    """The selected model, and all of `fca`'s variables."""
    check_room(sample, options)
    selection = select(sample, options, seed)
    model, n = selection.model, sample.n_elements
    values = contributions(sample, model)
    total = np.abs(model.c).sum()
    normalising = (np.eye(len(model.c)) - np.outer(model.c / total, np.sign(model.c))) / total
    spread = normalising @ covariance(sample, model) @ normalising.T
    errors = np.sqrt(np.abs(spread.diagonal()))
    path = np.full(len(model.compounds) + 1, np.nan)
    path[list(selection.errors)] = list(selection.errors.values())
    return model, values | {
        "contribution_se": sample.padded(errors[:n]),
        "compound_se": errors[n:],
        "compound_covariance": sample.padded(spread[n:, :n]),
        "curve_input": (model.origin + _KNOTS) / total,
        "curve_performance": sample.in_units(np.maximum.accumulate(model.rises @ _RAMPS_AT_KNOTS)),
        "nmse": path[-1],
        "n_configurations": sample.size,
        "effective_elements": 1 / (values["corrected_contribution"][sample.columns] ** 2).sum(),
        "path_nmse": path,
        "path_cv_nmse": np.array(selection.held_out_errors),
    }


def contributions(sample: Sample, model: Model) -> dict[str, Any]:
    """Normalised contributions, the compounds' members, and equation 9."""
    c, n = model.c / np.abs(model.c).sum(), sample.n_elements
    members = np.zeros((len(model.compounds), n))
    for row, compound in zip(members, model.compounds, strict=True):
        row[list(compound)] = 1
    corrected = c[:n] + (c[n:] * 2 ** (1 - members.sum(axis=1))) @ members
    return {
        "contribution": sample.padded(c[:n]),
        "corrected_contribution": sample.padded(corrected / (np.abs(corrected).sum() or np.nan)),
        "compound_contribution": c[n:],
        "compound_member": sample.padded(members),
    }


def stacked(results: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """Several results along a new first axis, padded with NaN."""
    stacks = {}
    for name in results[0]:
        shapes = [np.shape(result[name]) for result in results]
        stack = stacks[name] = np.full((len(results), *max(shapes)), np.nan)
        for index, (result, shape) in enumerate(zip(results, shapes, strict=True)):
            stack[(index, *map(slice, shape))] = result[name]
    return stacks
