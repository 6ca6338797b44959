"""Run lesion experiments on any Python function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.identity import fingerprint, is_same_model, name_of
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.lesions.experiments.logbook import Logbook
from lesionlab.lesions.experiments.rounds import make_plan
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.table import labels_of
from lesionlab.schema import to_json

Evaluate = Callable[[Floats], float | Sequence[float] | Mapping[str, float]]

_MOST_TASKS = 2000


def run_lesions(
    evaluate: Evaluate,
    elements: int | Sequence[Any],
    *,
    design: str | ArrayLike | None = None,
    budget: int | None = None,
    tolerance: float | None = None,
    batch: int | None = None,
    lesion_rate: float | None = None,
    store: str | PathLike[str] | None = None,
    name: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
    **options: Any,
) -> xr.Dataset:
    """Lesion your own model, and collect a table for `fca` or `shapley`.

    Parameters
    ----------
    evaluate
        Takes one mask, a float array with 1 for intact and 0 for lesioned. Returns the performance
        (higher is better, NaN if missing), or a dict or sequence with one for each task. It runs on
        the active Dask client or scheduler. With none set, calls are made one by one, so that a
        function may lesion a shared model in place.
    elements
        Their names, or how many there are.
    design
        ``"full"``, ``"random"``, ``"single"``, ``"adaptive"``, ``"paper"`` (the adaptive rule of
        Segev et al. 2003), or your own masks. The default is ``"full"``, or with a budget
        ``"adaptive"``.
    budget
        The most evaluations.
    tolerance
        Stop early once the error has settled: when, twice running, a quarter more rows lower the
        cross-validated error by less than this share, such as 0.05.
    batch
        Configurations chosen at a time by the adaptive designs, and so run in parallel. The
        default is one, or a twentieth of those done.
    lesion_rate
        For the random design, the chance that an element is lesioned. By default rates are mixed.
    store
        An archive that keeps evaluations as they finish. The same call resumes it, and a larger
        budget extends it. A few stored configurations are first evaluated again, and a store that
        another model filled is refused. ``overwrite`` starts it afresh.
    name
        The model's name in the store; by default the function's. By giving it you vouch that the
        same name means the same model, so nothing is evaluated again.
    options
        Those of `fca`, for the fits that steer and stop the run.

    Examples
    --------
    >>> def reach(mask):
    ...     return mask[0] * (0.5 + 0.5 * mask[1])
    >>> run_lesions(reach, ["M1", "S1"]).performance.values
    array([0. , 0.5, 0. , 1. ])
    """
    if not callable(evaluate):
        raise InputError("evaluate must be a function that takes a mask and returns performance.")
    if name is not None and not (isinstance(name, str) and name):
        raise InputError(f"name must be some text, not {name!r}.")
    labels = labels_of("element", elements)
    design = ("full" if budget is None else "adaptive") if design is None else design
    checked = FcaOptions.checked(len(labels), **options)
    plan = make_plan(design, labels, budget, tolerance, batch, lesion_rate, checked, seed)
    arguments = asdict(checked) | {
        "evaluate": name or name_of(evaluate),
        "elements": labels,
        "design": plan.design,
        "batch": batch,
        "lesion_rate": lesion_rate,
        "seed": seed,
    }
    attrs = {"operation": "run_lesions", "arguments": to_json(arguments)}
    with (
        Logbook(labels, attrs, store, overwrite=overwrite) as log,
        progress_bar("lesioning", total=plan.budget, unit="configurations") as progress,
    ):
        if store is not None and not len(log):
            log.sign(fingerprint(evaluate))
        elif store is not None and name is None:
            _check_same_model(evaluate, log, store)
        done = 0
        for end in plan.round_ends(len(labels)):
            if len(log) < end:
                masks = plan.masks(log, done, end)[len(log) - done :]
                for mask, result in zip(masks, _evaluations(evaluate, masks), strict=True):
                    log.add(mask, result)
                    progress.update(len(log) - progress.n)
            done = end
            if plan.has_settled(log, done):
                break
        return log.table(done)


def _check_same_model(evaluate: Evaluate, log: Logbook, store: str | PathLike[str]) -> None:
    def score(masks: Floats) -> Iterator[Floats]:
        return map(log.checked, _evaluations(evaluate, masks))

    unchanged = bool(log.fingerprint) and log.fingerprint == fingerprint(evaluate)
    if not is_same_model(score, *log.arrays(len(log)), unchanged=unchanged):
        raise StoreError(
            f"{store} seems to hold another model's scores: evaluate gives different ones for the "
            "same lesions. Choose another path, or replace it with overwrite=True. If this is the "
            f"same model and its scores are noisy, say so with name={name_of(evaluate)!r}."
        )


def _evaluations(evaluate: Evaluate, masks: Floats) -> Iterator[Any]:
    import dask.base

    if dask.base.get_scheduler() is None:
        return (evaluate(mask.copy()) for mask in masks)
    groups = np.array_split(masks, min(len(masks), _MOST_TASKS))
    results = run_in_order(partial(_evaluate_each, evaluate), groups)
    return (result for group in results for result in group)


def _evaluate_each(evaluate: Evaluate, masks: Floats) -> list[Any]:
    return [evaluate(mask.copy()) for mask in masks]
