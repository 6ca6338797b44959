"""Cross-validation and the bootstrap, for one sample."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lesionlab.core.aliases import Indices
from lesionlab.core.progress import progress_bar
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.model_choice import (
    ERROR_FLOOR,
    LEAST_FALL,
    N_FOLDS,
    check_room,
    held_out_predictions,
    select,
)
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.fca.results import contributions, fit_and_summarise, stacked
from lesionlab.lesions.observations import LEAST_RANGE, Sample
from lesionlab.schema.lesions import INTERVALS


def held_out_error(
    sample: Sample, seed: int, *, options: FcaOptions, folds: int = N_FOLDS
) -> dict[str, Any]:
    check_room(sample, options)
    predicted = held_out_predictions(sample, options, folds, seed)
    by_row = np.append(sample.in_units(predicted), np.nan)[sample.row_configuration]
    return {"cv_nmse": sample.nmse(predicted), "held_out_performance": by_row}


def refits(sample: Sample, seed: int, *, options: FcaOptions, resamples: int) -> dict[str, Any]:
    check_room(sample, options)
    models = _resampled_models(
        sample, select(sample, options, seed).model, options, resamples, seed
    )
    return stacked([contributions(sample, model) for model in models])


def intervals(
    sample: Sample, seed: int, *, options: FcaOptions, resamples: int, confidence: float
) -> dict[str, Any]:
    whole, values = fit_and_summarise(sample, options, seed)
    draws = []
    for model in _resampled_models(sample, whole, options, resamples, seed):
        draw = contributions(sample, model)
        by_members = dict(zip(model.compounds, draw["compound_contribution"], strict=True))
        draw["compound_contribution"] = [by_members.get(each, 0.0) for each in whole.compounds]
        draws.append({prefix: draw[name] for prefix, (name, _) in INTERVALS.items()})
    stacks = stacked(draws)
    tails = (1 - confidence) / 2, (1 + confidence) / 2
    for name, stack in stacks.items():
        values[f"{name}_low"], values[f"{name}_high"] = np.quantile(stack, tails, axis=0)
    values["selection_frequency"] = (stacks["compound"] != 0).mean(axis=0)
    return values | held_out_error(sample, seed, options=options)


def _resampled_models(
    sample: Sample, whole: Model, options: FcaOptions, resamples: int, seed: int
) -> Iterator[Model]:
    if options.compounds != "all":
        options = replace(options, compounds=len(whole.compounds), target_error=None)
    rng = np.random.default_rng(seed)
    with progress_bar("bootstrap", total=resamples, unit="resamples") as progress:
        for _ in range(resamples):
            drawn = _draw(sample, rng)
            resample = replace(sample, count=sample.count * drawn).take(drawn > 0)
            yield select(resample, options, int(rng.integers(2**63))).model
            progress.update()


def _draw(sample: Sample, rng: np.random.Generator) -> Indices:
    """How often each configuration is drawn. Like a table, a draw needs performance to vary."""
    while True:
        drawn = rng.multinomial(sample.size, np.full(sample.size, 1 / sample.size))
        if np.ptp(sample.target[drawn > 0]) >= LEAST_RANGE:
            return drawn


def errors_by_order(sample: Sample, seed: int, *, options: FcaOptions) -> dict[str, Any]:
    check_room(sample, options)
    predictions = [
        held_out_predictions(sample, replace(options, order=order), N_FOLDS, seed)
        for order in range(1, options.order + 1)
    ]
    errors = [sample.nmse(predicted) for predicted in predictions]
    squares = (predictions - sample.target) ** 2 * sample.count / sample.count.mean()

    def beaten(low: int, high: int) -> bool:
        falls = squares[low] - squares[high]
        chance = 2 * falls.std(ddof=1) / np.sqrt(sample.size)
        return falls.mean() > max(LEAST_FALL * (errors[low] + ERROR_FLOOR), chance)

    orders = range(options.order)
    lowest = next(low for low in orders if not any(beaten(low, high) for high in orders[low + 1 :]))
    return {"order_cv_nmse": errors, "dimensionality": lowest + 1}
