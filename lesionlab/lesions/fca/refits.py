"""Cross-validation and the bootstrap, for one sample."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.progress import progress_bar
from lesionlab.lesions.fca.errors import shared_luck
from lesionlab.lesions.fca.held_out import N_FOLDS, Folds, baseline_error, stepped
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.model_choice import (
    ERROR_FLOOR,
    LEAST_FALL,
    check_room,
    fold_models,
    select,
)
from lesionlab.lesions.fca.normalising import stretched
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.fca.results import contributions, fit_and_summarise, stacked
from lesionlab.lesions.observations import LEAST_RANGE, Sample
from lesionlab.schema.lesions import INTERVALS


def held_out_error(
    sample: Sample, seed: int, *, options: FcaOptions, folds: int = N_FOLDS
) -> dict[str, Any]:
    check_room(sample, options)
    parts = Folds.drawn(sample, seed, folds)
    predicted = parts.predictions(fold_models(parts, options, seed))
    by_row = np.append(sample.in_units(predicted), np.nan)[sample.row_configuration]
    if sample.adjustment is not None:
        by_row[sample.row_configuration >= 0] += sample.adjustment.shift
    return {
        "cv_nmse": sample.nmse(predicted),
        "baseline_nmse": baseline_error(sample),
        "held_out_performance": by_row,
    }


def refits(sample: Sample, seed: int, *, options: FcaOptions, resamples: int) -> dict[str, Any]:
    whole, values = fit_and_summarise(sample, options, seed)
    if "status" in values:
        return values
    models = _resampled_models(sample, whole, options, resamples, seed)
    return stacked([contributions(sample, model) for model in models])


def intervals(
    sample: Sample, seed: int, *, options: FcaOptions, resamples: int, confidence: float
) -> dict[str, Any]:
    whole, values = fit_and_summarise(sample, options, seed)
    if "status" in values:
        return values
    draws = []
    for model in _resampled_models(sample, whole, options, resamples, seed):
        draw = contributions(sample, model)
        by_members = dict(zip(model.compounds, draw["compound_contribution"], strict=True))
        draw["compound_contribution"] = [by_members.get(each, 0.0) for each in whole.compounds]
        draws.append({prefix: draw[name] for prefix, (name, _) in INTERVALS.items()})
    stacks = stacked(draws)
    tails = (1 - confidence) / 2, (1 + confidence) / 2
    # Noise shrinks normalised contributions, and shrinks the resamples' again. So the true ones may
    # lie farther from 0.
    net = values["net_contribution"]
    again = np.clip(np.nansum(stacks["net"].mean(axis=0) * net) / np.nansum(net**2), 0.5, 1)
    shrinkage = again * (1 - np.nan_to_num(values.get("noise_share", 0)))
    for prefix, stack in stacks.items():
        low, high = np.quantile(stack, tails, axis=0, method="weibull")
        values[f"{prefix}_low"], values[f"{prefix}_high"] = stretched(low, high, shrinkage)
    values["selection_frequency"] = (stacks["compound"] != 0).mean(axis=0)
    return values


def _resampled_models(
    sample: Sample, whole: Model, options: FcaOptions, resamples: int, seed: int
) -> Iterator[Model]:
    if options.compounds != "all":
        options = replace(options, compounds=len(whole.compounds), target_error=None)
    rng = np.random.default_rng(seed)
    targets = _other_targets(sample, rng)
    with progress_bar("bootstrap", total=resamples, unit="resamples") as progress:
        for _ in range(resamples):
            drawn = _draw(sample, rng)
            resample = replace(sample, count=sample.count * drawn, target=next(targets))
            yield select(resample.take(drawn > 0), options, int(rng.integers(2**63))).model
            progress.update()


def _draw(sample: Sample, rng: np.random.Generator) -> Indices:
    """How often each configuration is drawn. Like a table, a draw needs performance to vary."""
    while True:
        drawn = rng.multinomial(sample.size, np.full(sample.size, 1 / sample.size))
        if np.ptp(sample.target[drawn > 0]) >= LEAST_RANGE:
            return drawn


def _other_targets(sample: Sample, rng: np.random.Generator) -> Iterator[Floats]:
    """Targets moved by the errors that all rows share, which drawing rows cannot show."""
    shifts, luck, freedom = sample.adjustment_errors, np.empty((0, sample.size)), 1.0
    if sample.luck is not None:
        luck, freedom = shared_luck(sample, sample.luck)
    while True:
        student = rng.normal(size=len(luck)) * np.sqrt(freedom / rng.chisquare(freedom))
        yield sample.target + rng.normal(size=len(shifts)) @ shifts + student @ luck


def errors_by_order(sample: Sample, seed: int, *, options: FcaOptions) -> dict[str, Any]:
    check_room(sample, options)
    folds, orders = Folds.drawn(sample, seed), range(1, options.order + 1)
    errors, squares = [], {}
    for order in orders:
        models = fold_models(folds, replace(options, order=order), seed)
        smooth, steps = folds.predictions(models), folds.predictions(models, stepped)
        errors.append(sample.nmse(smooth))
        squares[order] = min(map(sample.squares, (smooth, steps)), key=np.sum) / sample.count.mean()

    def beaten(low: int, high: int) -> bool:
        falls = squares[low] - squares[high]
        chance = 2 * falls.std(ddof=1) / np.sqrt(sample.size)
        return bool(falls.mean() > max(LEAST_FALL * (squares[low].mean() + ERROR_FLOOR), chance))

    if min(errors) >= 1:
        reason = "No order predicts held-out configurations better than their mean does."
        return {"order_cv_nmse": errors, "status": reason}
    lowest = next(low for low in orders if not any(beaten(low, high) for high in orders[low:]))
    return {"order_cv_nmse": errors, "dimensionality": lowest}
