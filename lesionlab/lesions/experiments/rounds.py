"""Which configurations an experiment scores, round by round, and when it stops."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.blas import one_blas_thread
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.inputs import labelled, matched, numbers
from lesionlab.lesions.designs import MAX_LISTED_ELEMENTS, check_design_size, make_design
from lesionlab.lesions.experiments.logbook import Logbook
from lesionlab.lesions.fca.options import FcaOptions

DesignName = Literal["auto", "full", "random", "single", "intact", "adaptive", "paper"]
DesignChoice = DesignName | ArrayLike | pd.DataFrame | xr.Dataset

ADAPTIVE_DESIGNS = ("adaptive", "paper")
MAX_BATCH = 10_000

_GROWTH_BETWEEN_CHECKS = 1.25
_ROWS_FOR_SINGLES = 4  # For each element. With fewer, they would crowd out the random rows.


@dataclass(frozen=True)
class Design:
    """A design by name, or a user's masks. ``budget`` is the most configurations of one agent."""

    choice: Any
    budget: int | None = None
    lesion_rate: float | None = None
    strength: float = 1.0
    seed: int = 0
    tolerance: float | None = None
    batch: int | None = None
    options: FcaOptions = field(default_factory=FcaOptions)
    # Where a random design has no budget.
    least_budget: int = 256
    rows_an_element: int = 6

    def __post_init__(self) -> None:
        if isinstance(self.choice, str):
            check_choice("design", self.choice, get_args(DesignName))
        check_count("seed", self.seed, minimum=0)
        if self.batch is not None:
            check_count("batch", self.batch, maximum=MAX_BATCH)
        if self.budget is not None:
            check_count("budget", self.budget, minimum=2)
        elif self.name in ADAPTIVE_DESIGNS:
            raise InputError("An adaptive design needs a budget: the most configurations to score.")
        rate, is_random = self.lesion_rate, self.name in ("auto", "random")
        if rate is not None and not (is_random and _is_share(rate)):
            raise InputError("lesion_rate must lie between 0 and 1, with the random design.")
        if self.strength != 1 and not _is_share(self.strength):
            raise InputError(f"strength must be above 0 and at most 1, not {self.strength!r}.")
        if self.tolerance is not None and (
            self.name in ("full", "single") or not _is_share(self.tolerance)
        ):
            raise InputError(
                "tolerance must lie between 0 and 1, with a random or adaptive design."
            )

    @property
    def name(self) -> str:
        return self.choice if isinstance(self.choice, str) else "given"

    @property
    def quickest(self) -> float:
        """The state of every element in a trial run: lesioned if any row is, as that ends soon."""
        return 1.0 if self.name in ("single", "intact", "given") else 1.0 - self.strength

    def for_elements(self, labels: Array, *, numbered: bool = False) -> Self:
        """With any masks of the user's as an array in the order of these elements."""
        if self.name != "given":
            return self
        return replace(self, choice=ordered_masks(self.choice, labels, numbered=numbered))

    def fixed(self, columns: Indices) -> Array | None:
        """The masks of these elements, unless they depend on the scores."""
        if self.name in ADAPTIVE_DESIGNS:
            return None
        if self.name == "given":
            masks = self.choice[: self.budget]
            is_all = np.array_equal(columns, np.arange(masks.shape[1]))  # That spares a copy.
            return self._weakened(masks if is_all else masks[:, columns])
        name, budget = self.settled(n := len(columns))
        return self._weakened(
            make_design(name, n, budget=budget, seed=self.seed, lesion_rate=self.lesion_rate)
        )

    def settled(self, n: int) -> tuple[str, int | None]:
        """The name and the budget for ``n`` elements. "auto" remains if single lesions fit."""
        if self.name not in ("auto", "random"):
            return self.name, self.budget
        budget = self.budget or max(self.least_budget, self.rows_an_element * n)
        if self.name == "random" or self.lesion_rate is not None:
            return "random", budget
        if n <= MAX_LISTED_ELEMENTS and 2**n <= budget:
            return "full", budget
        return "auto" if budget >= _ROWS_FOR_SINGLES * n else "random", budget

    def size(self, n_elements: int, fixed: Array | None) -> int:
        size = min(self.budget or 0, 2**n_elements) if fixed is None else len(fixed)
        check_design_size(n_elements, size)
        return int(size)

    def run(self, fixed: Array | None, log: Logbook, score: Callable[[Array], None]) -> int:
        """Have ``score`` add what the log lacks, and return how many of its rows count.

        A round depends only on the earlier ones, so a run can resume.
        """
        done, errors = 0, dict[int, float]()
        for end in self._round_ends(*log.intact.shape, at_once=fixed is not None):
            if log.count < end:
                masks = self._chosen(log, done, end) if fixed is None else fixed[done:end]
                score(masks[log.count - done :])
            done = end
            if self.tolerance and self._has_settled(*log.arrays(done), errors, self.tolerance):
                break
        return done

    def _weakened(self, masks: Array) -> Array:
        return masks if self.strength == 1 else 1 - self.strength * (1 - masks)

    def _round_ends(self, size: int, n_elements: int, *, at_once: bool) -> Iterator[int]:
        end = size if at_once and self.tolerance is None else n_elements + 2
        while end < size:
            from lesionlab.lesions.experiments.next_lesions import next_batch

            yield end
            end += self.batch or min(next_batch(end, n_elements), MAX_BATCH)
        yield size

    def _chosen(self, log: Logbook, start: int, end: int) -> Array:
        from lesionlab.lesions.experiments.next_lesions import candidate_pool, choose

        intact, scores = log.arrays(start)
        n, seed = end - start, derive_seed(self.seed, start)
        pool = candidate_pool(intact.shape[1], n, start, seed)
        whole = np.floor(intact)  # The candidates are not weakened yet.
        with one_blas_thread():
            chosen = choose(
                whole, scores, pool, n=n, design=self.name, options=self.options, seed=seed
            )
        return self._weakened(pool[chosen])

    def _has_settled(
        self, intact: Floats, scores: Floats, errors: dict[int, float], tolerance: float
    ) -> bool:
        """``errors`` keeps the cross-validated error at each size that was checked."""
        from lesionlab.lesions.experiments.next_lesions import fittable_samples
        from lesionlab.lesions.fca.model_choice import ERROR_FLOOR
        from lesionlab.lesions.fca.refits import held_out_error

        due = _GROWTH_BETWEEN_CHECKS * max(errors, default=0)
        # Below three rows a term, cross-validated error is too erratic to call settled.
        done, terms = intact.shape
        if self.options.compounds != "auto":
            terms += self.options.slots(terms)
        if done < max(due, 3 * terms) or not (samples := fittable_samples(intact, scores)):
            return False
        with one_blas_thread():
            held_out = [held_out_error(each, self.seed, options=self.options) for each in samples]
        errors[done] = float(np.mean([each["cv_nmse"] for each in held_out])) + ERROR_FLOOR
        recent = np.array(list(errors.values())[-3:])
        return len(recent) == 3 and bool((recent[1:] > (1 - tolerance) * recent[:-1]).all())


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def ordered_masks(masks: Any, labels: Array, *, numbered: bool = False) -> Floats:
    """Masks over (configuration, element). Columns that have names are matched by them.

    Masks of ``numbered`` elements may have further columns, which only larger agents use.
    """
    if type(masks) is not np.ndarray or masks.shape[-1:] != labels.shape:
        given = labelled(masks, "intact")
        if numbered and given.sizes["element"] > len(labels):
            labels = np.arange(given.sizes["element"])
        masks = matched(given, "element", labels)
    intact = np.atleast_2d(np.asarray(numbers(masks, "intact"), np.float64))
    if intact.ndim > 2 or not intact.size or not ((intact >= 0) & (intact <= 1)).all():
        raise InputError(
            f"Masks must be one table over (configuration, element), not of the shape "
            f"{intact.shape}, with values from 0 (lesioned) to 1 (intact)."
        )
    return intact
