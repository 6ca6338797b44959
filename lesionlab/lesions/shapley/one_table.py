"""One agent's Shapley values: exact if its table is whole, and otherwise estimated."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.identifiability import check_identifiable
from lesionlab.lesions.observations import Cleaner, Sample
from lesionlab.lesions.shapley.errors import scatter_variance, shared_variance
from lesionlab.lesions.shapley.exact import weight_matrix, weighted_sums, without_diagonal
from lesionlab.mapping import OK

EXTREMES = ("all_lesioned", "all_intact")
_BLOCK = 2**20  # Scores that are copied at a time.


def of_outputs(
    clean: Cleaner, *, intact: NDArray[Any], performance: NDArray[Any], seed: int
) -> dict[str, Any]:
    """A whole table's values for every output at once, as one product. Others go one by one."""
    scores = performance.reshape(len(performance), -1)
    values = np.full((scores.shape[1], intact.shape[1]), np.nan)
    found = {
        "shapley": values,
        "shapley_se": values.copy(),
        "shapley_method": np.full(len(values), "exact", object),
        "status": np.full(len(values), OK, object),
    }
    design = clean(intact, np.where(np.isnan(np.fmax.reduce(scores, axis=1)), np.nan, 0))
    if design.is_binary and design.count.sum() == design.size == 2**design.n_elements:
        rows = np.flatnonzero(design.row_configuration >= 0)
        weights = weight_matrix(design.intact[:, design.row_configuration[rows]]).T
        step = max(_BLOCK // len(rows), 1)
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            with np.errstate(invalid="ignore"):
                values[block, design.columns] = scores[rows, block].T @ weights
        found["shapley_se"][np.isfinite(values)] = 0
    for index in np.flatnonzero(~np.isfinite(values[:, design.columns]).all(axis=1)):
        try:
            one = of_table(clean, False, intact=intact, performance=scores[:, index], seed=seed)
        except UndefinedError as error:
            one = {
                "shapley": np.nan,
                "shapley_se": np.nan,
                "shapley_method": "",
                "status": str(error),
            }
        for name, value in one.items():
            found[name][index] = value
    return {name: v.reshape(*performance.shape[1:], *v.shape[1:]) for name, v in found.items()}


def of_table(clean: Cleaner, pairs: bool, *, seed: int, **table: NDArray[Any]) -> dict[str, Any]:
    sample = rescaled = clean(**table)
    binary: Any = slice(None)
    if not sample.is_binary:
        lowest, span = sample.intact.min(axis=1)[:, None], np.ptp(sample.intact, axis=1)[:, None]
        rescaled = replace(
            sample, intact=(sample.intact - lowest) / np.where(span, span, 1), memo={}
        )
        binary = (rescaled.intact % 1 == 0).all(axis=0)
    whole = sample if sample.is_binary else rescaled.take(binary)
    is_exact = whole.size == 2**sample.n_elements
    if is_exact or not sample.spread:
        if not is_exact:
            _check_coverage(rescaled)

        def values_of(other: Sample) -> Floats:
            return weighted_sums(whole.intact, other.target[binary], pairs=pairs)

        values = values_of(sample)
        variance = shared_variance(sample, values_of)
        if is_exact and sample.luck is None:
            variance += scatter_variance(whole, 2 if pairs else 1)
    else:
        from lesionlab.lesions.shapley.estimation import estimate

        check_identifiable(sample)
        _check_coverage(rescaled)
        values, variance = estimate(rescaled, seed, pairs=pairs)
    errors = np.sqrt(np.broadcast_to(variance, values.shape))
    name = "shapley_interaction" if pairs else "shapley"

    def padded(found: Floats) -> Floats:
        if pairs:
            return sample.padded(sample.padded(without_diagonal(found * sample.spread)).T)
        return sample.padded(found * sample.spread)

    method = "exact" if is_exact else "estimated"
    return {name: padded(values), f"{name}_se": padded(errors), "shapley_method": method}


def _check_coverage(sample: Sample) -> None:
    """Refuse an estimate that would rest on lesions unlike any observed."""
    n, sizes = sample.n_elements, np.unique((1 - sample.intact).sum(axis=0))
    if sample.size < 2 * n:
        raise UndefinedError(
            f"{sample.size} distinct configurations are too few to estimate Shapley values of "
            f"{n} elements. Run at least {2 * n}, with lesions of all sizes."
        )
    bounds = np.concatenate([[0], sizes, [n]])
    widest = np.diff(bounds).argmax()
    if bounds[widest + 1] - bounds[widest] > n / 2:
        raise UndefinedError(
            f"Shapley values weigh lesions of every size alike, from 0 to all {n} elements, but "
            f"this table has none between {bounds[widest]:.3g} and {bounds[widest + 1]:.3g}. Add "
            "lesions of those sizes, or use the contributions from fca, which describe the "
            "observed range."
        )
    for option, size in zip(EXTREMES, (n, 0), strict=True):
        if size not in sizes:
            raise UndefinedError(
                "Shapley values share out the difference between the all-intact and all-lesioned "
                f"performance, and this table has no {option.replace('_', '-')} row. Performance "
                "may jump there, so it cannot be estimated. Add the row to the table or, in "
                f"Python, give its performance as {option}."
            )
