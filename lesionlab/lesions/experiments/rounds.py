"""The rounds of a run of lesion experiments, and when it stops."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.blas import one_blas_thread
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.lesions.designs import FIXED_DESIGNS, check_design_size, make_design
from lesionlab.lesions.experiments.adaptive import ADAPTIVE_DESIGNS, MAX_BATCH
from lesionlab.lesions.experiments.logbook import Logbook
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.fca.prediction import matching_masks

_GROWTH_BETWEEN_CHECKS = 1.25


@dataclass
class Plan:
    """Which masks to run in each round. It depends only on earlier rounds, so a run can resume."""

    design: str
    fixed: Floats | None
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
        from lesionlab.lesions.experiments.next_lesions import next_batch

        end = n_elements + 2
        while end < self.budget:
            yield end
            end += self.batch or min(next_batch(end, n_elements), MAX_BATCH)
        yield self.budget

    def masks(self, log: Logbook, start: int, end: int) -> Floats:
        if self.fixed is not None:
            return self.fixed[start:end]
        from lesionlab.lesions.experiments.next_lesions import candidate_pool, choose

        intact, scores = log.arrays(start)
        n, seed = end - start, derive_seed(self.seed, start)
        pool = candidate_pool(intact.shape[1], n, start, seed)
        with one_blas_thread():
            chosen = choose(
                intact, scores, pool, n=n, design=self.design, options=self.options, seed=seed
            )
        return pool[chosen]

    def has_settled(self, log: Logbook, done: int) -> bool:
        if self.tolerance is None:
            return False
        from lesionlab.lesions.experiments.next_lesions import fittable_samples
        from lesionlab.lesions.fca.model_choice import ERROR_FLOOR
        from lesionlab.lesions.fca.refits import held_out_error

        intact, scores = log.arrays(done)
        due = _GROWTH_BETWEEN_CHECKS * self._checked[-1][0] if self._checked else 0
        # Below three rows a term, cross-validated error is too erratic to call settled.
        n_elements, fixed_count = intact.shape[1], self.options.compounds != "auto"
        terms = n_elements + fixed_count * self.options.slots(n_elements)
        if done < max(due, 3 * terms) or not (samples := fittable_samples(intact, scores)):
            return False
        with one_blas_thread():
            errors = [
                held_out_error(s, self.seed, options=self.options)["cv_nmse"] for s in samples
            ]
        self._checked += ((done, float(np.mean(errors)) + ERROR_FLOOR),)
        recent = np.array([error for _, error in self._checked[-3:]])
        return len(recent) == 3 and bool((recent[1:] > (1 - self.tolerance) * recent[:-1]).all())


def make_plan(
    design: Any,
    labels: Any,
    budget: int | None,
    tolerance: float | None,
    batch: int | None,
    lesion_rate: float | None,
    options: FcaOptions,
    seed: int,
) -> Plan:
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
        fixed = np.ascontiguousarray(masks.transpose("configuration", "element"), np.float64)
        name = f"own {blake2b(fixed.data, digest_size=8).hexdigest()}"
        return Plan(name, fixed, len(fixed[:budget]), tolerance, batch, options, seed)
    check_choice("design", design, (*FIXED_DESIGNS, *ADAPTIVE_DESIGNS))
    if design in FIXED_DESIGNS:
        made = make_design(design, len(labels), budget=budget, seed=seed, lesion_rate=lesion_rate)
        return Plan(name, made.astype(np.float64), len(made), tolerance, batch, options, seed)
    if budget is None:
        raise InputError("An adaptive design needs a budget: the most evaluations to make.")
    budget = min(budget, 2 ** len(labels))
    check_design_size(len(labels), budget)
    return Plan(name, None, budget, tolerance, batch, options, seed)
