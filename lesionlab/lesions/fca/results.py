"""Turn fitted models into the arrays of a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.core.padding import stack_padded
from lesionlab.lesions.fca.chance import chance_p_value, is_exact, is_testable
from lesionlab.lesions.fca.errors import Errors, errors_of, holm, normalised
from lesionlab.lesions.fca.held_out import baseline_error, stepped
from lesionlab.lesions.fca.misfit import arbitrary_signs, missed_pair
from lesionlab.lesions.fca.model import Model, compound_states, ramps
from lesionlab.lesions.fca.model_choice import Selection, check_room, held_out_predictions, select
from lesionlab.lesions.fca.normalising import stretched, with_normalising_bias
from lesionlab.lesions.fca.options import ALPHA, FEWEST_TO_HOLD_OUT, N_KNOTS, Z_95, FcaOptions
from lesionlab.lesions.fca.solver import Tangent, fit_model
from lesionlab.lesions.fca.solver_kernels import N_RISES
from lesionlab.lesions.observations import Sample

# With so many configurations a parameter, a fit moves in a straight line when one is left out.
_AMPLE = 10
_LEAST_OF_A_CURVE = 3
_KNOTS = np.linspace(0, 1, N_KNOTS)
_RAMPS_AT_KNOTS = ramps(_KNOTS)


def fit_and_summarise(
    sample: Sample, options: FcaOptions, seed: int, *, cv_nmse: float | None = None
) -> tuple[Model, dict[str, Any]]:
    """The selected model and `fca`'s variables. One that is not to be believed has a ``status``.

    ``cv_nmse`` spares the folds where another run of the same recipe has found it.
    """
    check_room(sample, options)
    selection = select(sample, options, seed)
    model = selection.model
    tangent = Tangent(sample, model)
    influence, leverage = tangent.influence()
    if not selection.trials and sample.size >= _AMPLE * _count_parameters(model, leverage):
        cv_nmse = sample.nmse(sample.target - tangent.residual / np.maximum(1 - leverage, 0.2))
    elif cv_nmse is None:
        cv_nmse = sample.nmse(held_out_predictions(sample, selection, options, seed))
    values: dict[str, Any] = {
        "nmse": selection.errors[len(model.compounds)],
        "cv_nmse": cv_nmse,
        "baseline_nmse": baseline_error(sample),
        "fit_p_value": chance_p_value(sample, model, options.order),
        "n_configurations": sample.size,
        "n_lesioned": sample.padded((sample.intact < 1) @ sample.count),
    }
    if sample.adjustment is not None:
        values["covariate_effect"] = sample.adjustment.effect
        values["covariate_se"] = np.linalg.norm(sample.adjustment.errors, axis=0)
    if options.recipe != "paper" and (reason := _refusal(sample, model, options, values)):
        return model, values | {"status": reason}
    if is_testable(sample):
        errors = errors_of(sample, model, tangent, influence, leverage)
        values |= _error_variables(sample, model, errors)
        if model.compounds and options.compounds != "auto" and options.recipe != "paper":
            doubtful = _may_be_steps(sample, model, options, seed)
            for name in ("compound_se", "compound_low", "compound_high"):
                values[name][doubtful] = np.nan
    return model, values | _model_variables(sample, selection)


def _count_parameters(model: Model, leverage: Floats) -> float:
    """A stiff curve has few. The leverages do not show the freedom to choose compounds."""
    if model.compounds:
        return len(model.c) + N_RISES
    return max(float(leverage.sum()), len(model.c) + _LEAST_OF_A_CURVE)


def _refusal(
    sample: Sample, model: Model, options: FcaOptions, values: Mapping[str, Any]
) -> str | None:
    if reason := missed_pair(sample, model, values["nmse"]):
        return reason
    # A small effect can be real while the fit as a whole is noise. Held-out error shows that only
    # if configurations can be spared, which they cannot where groups of animals share a few.
    can_spare = sample.size >= max(3 * sample.n_elements, FEWEST_TO_HOLD_OUT)
    is_useless = can_spare and values["cv_nmse"] >= 1 and values["nmse"] > 0.5
    if is_useless or (values["fit_p_value"] > ALPHA and not is_exact(sample, model)):
        repeats = "" if sample.luck is None else " or repeats"
        return (
            "The fit does no better than chance, so no element has a contribution. "
            f"Add configurations{repeats}, or try a higher order."
        )
    return arbitrary_signs(sample, model, values["nmse"])


def _may_be_steps(sample: Sample, model: Model, options: FcaOptions, seed: int) -> list[int]:
    """The slots of compounds that may only make up for a threshold too sharp for the spline."""

    def is_sharp(fit: Model) -> bool:
        smooth, steps = fit.predict(sample.intact), stepped(sample, fit, sample.intact)
        # On a smooth curve, steps gain only from their number, which grows as the cube root.
        return bool(sample.nmse(steps) < (1 - 3 * sample.size ** (-2 / 3)) * sample.nmse(smooth))

    if sample.size < FEWEST_TO_HOLD_OUT or not (is_sharp(model) or is_sharp(fit_model(sample))):
        return []
    options = replace(options, compounds="auto", selection="score", target_error=None)
    needed = select(sample, options, seed).model.compounds
    return [slot for slot, compound in enumerate(model.compounds) if compound not in needed]


def _error_variables(sample: Sample, model: Model, errors: Errors) -> dict[str, Any]:
    n, c, deviations = sample.n_elements, normalised(model.c), errors.deviations
    standard_errors = with_normalising_bias(deviations, c, errors.noise_share)
    low, high = stretched(c - Z_95 * deviations, c + Z_95 * deviations, 1 - errors.noise_share)
    return {
        "contribution_low": sample.padded(low[:n]),
        "contribution_high": sample.padded(high[:n]),
        "compound_low": low[n:],
        "compound_high": high[n:],
        "contribution_se": sample.padded(standard_errors[:n]),
        "contribution_p_value": sample.padded(holm(errors.p_values[:n])),
        "compound_se": standard_errors[n:],
        "compound_covariance": sample.padded(errors.covariance[n:, :n]),
        "noise_share": errors.noise_share,
    }


def _model_variables(sample: Sample, selection: Selection) -> dict[str, Any]:
    model = selection.model
    values = contributions(sample, model)
    path = np.full(len(model.compounds) + 1, np.nan)
    path[list(selection.errors)] = list(selection.errors.values())
    return values | {
        "curve_input": (model.origin + _KNOTS) / np.abs(model.c).sum(),
        "curve_performance": sample.in_units(np.maximum.accumulate(model.rises @ _RAMPS_AT_KNOTS)),
        "effective_elements": 1 / (values["net_contribution"][sample.columns] ** 2).sum(),
        "path_nmse": path,
        "path_cv_nmse": np.array([trial.shares.sum() for trial in selection.trials]),
    }


def contributions(sample: Sample, model: Model) -> dict[str, Any]:
    """Normalised contributions, the compounds' members, and the elements' credit for compounds."""
    c, n = normalised(model.c), sample.n_elements
    members = np.zeros((len(model.compounds), n))
    for row, compound in zip(members, model.compounds, strict=True):
        row[list(compound)] = 1
    corrected = c[:n] + (c[n:] * 2 ** (1 - members.sum(axis=1))) @ members
    credit = c[n:, None] * _partners_intact(sample, model)
    net = c[:n] + credit.sum(axis=0)
    total = np.abs(net).sum() or np.nan
    return {
        "contribution": sample.padded(c[:n]),
        "corrected_contribution": sample.padded(normalised(corrected)),
        "net_contribution": sample.padded(net / total),
        "compound_contribution": c[n:],
        "compound_member": sample.padded(members),
        "compound_credit": sample.padded(credit / total),
    }


def _partners_intact(sample: Sample, model: Model) -> Floats:
    """For each compound's members, how often the others are intact where f is steep.

    This replaces the 2^(1-k) of equation 9. Where f is flat, c has no effect on performance and
    the data hardly constrain it.
    """
    shares = np.zeros((len(model.compounds), sample.n_elements))
    if model.compounds:
        weight = sample.count * model.slope(model.position(sample.intact)) + 1e-12
        for row, members in zip(shares, model.compounds, strict=True):
            others = [tuple(m for m in members if m != member) for member in members]
            row[list(members)] = compound_states(sample.intact, others) @ weight / weight.sum()
    return shares


def stacked(results: Sequence[Mapping[str, Any]]) -> dict[str, Floats]:
    """Several results along a new first axis, padded with NaN."""
    return {
        name: stack_padded([np.asarray(result[name]) for result in results], dtype=np.float64)
        for name in results[0]
    }
