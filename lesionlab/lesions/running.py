"""Run lesion experiments on any Python function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from hashlib import blake2b
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.core.streams import derive_seed
from lesionlab.lesions.adaptive import ADAPTIVE_DESIGNS, MAX_BATCH
from lesionlab.lesions.blas import one_blas_thread
from lesionlab.lesions.designs import FIXED_DESIGNS, make_design
from lesionlab.lesions.logbook import Logbook
from lesionlab.lesions.options import FcaOptions
from lesionlab.lesions.prediction import matching_masks
from lesionlab.lesions.sample import Array
from lesionlab.lesions.table import labels_of
from lesionlab.schema import to_json

Evaluate = Callable[[Array], float | Sequence[float] | Mapping[str, float]]

_GROWTH_BETWEEN_CHECKS = 1.25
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
        budget extends it. If ``evaluate`` has changed, pass ``overwrite``.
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
    labels = labels_of("element", elements)
    design = ("full" if budget is None else "adaptive") if design is None else design
    checked = FcaOptions.checked(len(labels), **options)
    plan = _plan(design, labels, budget, tolerance, batch, lesion_rate, checked, seed)
    arguments = asdict(checked) | {
        "evaluate": getattr(evaluate, "func", evaluate),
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


@dataclass
class _Plan:
    """Which masks to run in each round. It depends only on earlier rounds, so a run can resume."""

    design: str
    fixed: Array | None
    budget: int
    tolerance: float | None
    batch: int | None
    options: FcaOptions
    seed: int
    _checked: tuple[tuple[int, float], ...] = ()

    def round_ends(self, n_elements: int) -> Iterator[int]:
        if self.fixed is not None and self.tolerance is None:
            yield self.budget
            return
        from lesionlab.lesions.choosing import next_batch

        end = n_elements + 2
        while end < self.budget:
            yield end
            end += self.batch or min(next_batch(end, n_elements), MAX_BATCH)
        yield self.budget

    def masks(self, log: Logbook, start: int, end: int) -> Array:
        if self.fixed is not None:
            return self.fixed[start:end]
        from lesionlab.lesions.choosing import candidate_pool, choose

        intact, scores = log.arrays(start)
        n, seed = end - start, derive_seed(self.seed, start)
        pool = candidate_pool(intact.shape[1], n, start, seed)
        with one_blas_thread():
            return pool[
                choose(
                    intact, scores, pool, n=n, design=self.design, options=self.options, seed=seed
                )
            ]

    def has_settled(self, log: Logbook, done: int) -> bool:
        if self.tolerance is None:
            return False
        from lesionlab.lesions.choosing import fittable_samples
        from lesionlab.lesions.resampling import held_out_error
        from lesionlab.lesions.selection import ERROR_FLOOR

        intact, scores = log.arrays(done)
        due = _GROWTH_BETWEEN_CHECKS * self._checked[-1][0] if self._checked else 0
        # Below three rows a term, cross-validated error is too erratic to call settled.
        terms = intact.shape[1] + (
            self.options.compounds if isinstance(self.options.compounds, int) else 0
        )
        if done < max(due, 3 * terms) or not (samples := fittable_samples(intact, scores)):
            return False
        with one_blas_thread():
            errors = [
                held_out_error(s, self.seed, options=self.options)["cv_nmse"] for s in samples
            ]
        self._checked += ((done, float(np.mean(errors)) + ERROR_FLOOR),)
        recent = np.array([error for _, error in self._checked[-3:]])
        return len(recent) == 3 and bool((recent[1:] > (1 - self.tolerance) * recent[:-1]).all())


def _plan(
    design: Any,
    labels: Any,
    budget: int | None,
    tolerance: float | None,
    batch: int | None,
    lesion_rate: float | None,
    options: FcaOptions,
    seed: int,
) -> _Plan:
    check_count("seed", seed, minimum=0)
    if batch is not None:
        check_count("batch", batch, maximum=MAX_BATCH)
    if budget is not None:
        check_count("budget", budget, minimum=2)
    name = design if isinstance(design, str) else "own"
    if lesion_rate is not None and name != "random":
        raise InputError("lesion_rate belongs to design='random'.")
    if tolerance is not None and not (0 < tolerance < 1 and name not in ("full", "single")):
        raise InputError("tolerance must lie between 0 and 1, with a random or adaptive design.")
    if not isinstance(design, str):
        masks = matching_masks(design, xr.DataArray(labels, dims="element"))
        fixed = masks.transpose("configuration", "element").values.astype(np.float64)
        name = f"own {blake2b(fixed.tobytes(), digest_size=8).hexdigest()}"
        return _Plan(name, fixed, len(fixed[:budget]), tolerance, batch, options, seed)
    check_choice("design", design, (*FIXED_DESIGNS, *ADAPTIVE_DESIGNS))
    if design in FIXED_DESIGNS:
        made = make_design(design, len(labels), budget=budget, seed=seed, lesion_rate=lesion_rate)
        return _Plan(name, made.astype(np.float64), len(made), tolerance, batch, options, seed)
    if budget is None:
        raise InputError("An adaptive design needs a budget: the most evaluations to make.")
    return _Plan(name, None, min(budget, 2 ** len(labels)), tolerance, batch, options, seed)


def _evaluations(evaluate: Evaluate, masks: Array) -> Iterator[Any]:
    import dask.base

    if dask.base.get_scheduler() is None:
        return (evaluate(mask.copy()) for mask in masks)
    groups = np.array_split(masks, min(len(masks), _MOST_TASKS))
    results = run_in_order(partial(_evaluate_each, evaluate), groups)
    return (result for group in results for result in group)


def _evaluate_each(evaluate: Evaluate, masks: Array) -> list[Any]:
    return [evaluate(mask.copy()) for mask in masks]
