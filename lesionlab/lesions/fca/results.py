"""Turn fitted models into the arrays of a result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.lesions.fca.model import Model, compound_states, ramps
from lesionlab.lesions.fca.model_choice import check_room, select
from lesionlab.lesions.fca.options import N_KNOTS, FcaOptions
from lesionlab.lesions.fca.solver import Tangent
from lesionlab.lesions.observations import Sample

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
    spread = normalising @ Tangent(sample, model).covariance(sample) @ normalising.T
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
        "effective_elements": 1 / (values["net_contribution"][sample.columns] ** 2).sum(),
        "path_nmse": path,
        "path_cv_nmse": np.array(selection.held_out_errors),
    }


def contributions(sample: Sample, model: Model) -> dict[str, Any]:
    """Normalised contributions, the compounds' members, and the elements' credit for compounds."""
    c, n = model.c / np.abs(model.c).sum(), sample.n_elements
    members = np.zeros((len(model.compounds), n))
    for row, compound in zip(members, model.compounds, strict=True):
        row[list(compound)] = 1
    corrected = c[:n] + (c[n:] * 2 ** (1 - members.sum(axis=1))) @ members
    return {
        "contribution": sample.padded(c[:n]),
        "corrected_contribution": sample.padded(_normalised(corrected)),
        "net_contribution": sample.padded(_normalised(_net(sample, model))),
        "compound_contribution": c[n:],
        "compound_member": sample.padded(members),
    }


def _net(sample: Sample, model: Model) -> Floats:
    """Equation 9, with 2^(1-k) replaced by how often the other members are intact where f is steep.

    Where f is flat, c has no effect on performance and the data hardly constrain it.
    """
    net = model.c[: sample.n_elements].copy()
    if model.compounds:
        weight = sample.count * model.slope(model.position(sample.intact)) + 1e-12
        for members, value in zip(model.compounds, model.c[sample.n_elements :], strict=True):
            others = [tuple(m for m in members if m != member) for member in members]
            net[list(members)] += (
                value * compound_states(sample.intact, others) @ weight / weight.sum()
            )
    return net


def _normalised(values: Floats) -> Floats:
    return values / (np.abs(values).sum() or np.nan)


def stacked(results: Sequence[Mapping[str, Any]]) -> dict[str, Floats]:
    """Several results along a new first axis, padded with NaN."""
    stacks = {}
    for name in results[0]:
        shapes = [np.shape(result[name]) for result in results]
        stack = stacks[name] = np.full((len(results), *max(shapes)), np.nan)
        for index, (result, shape) in enumerate(zip(results, shapes, strict=True)):
            corner: Any = (index, *map(slice, shape))
            stack[corner] = result[name]
    return stacks
