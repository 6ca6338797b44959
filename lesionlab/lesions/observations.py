"""One agent's lesion table for one task, cleaned for analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, wraps
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.covariates import Adjustment, adjust

Compound = tuple[int, ...]
Result = TypeVar("Result")

LEAST_RANGE = 1e-9  # Of a target that varies by more than rounding.


@dataclass(frozen=True)
class Sample:
    """Distinct configurations, in an order that does not depend on the table's."""

    intact: Floats  # (element, configuration)
    target: Floats  # The mean performance of each configuration, less `mean` and over `spread`.
    count: Floats  # The rows behind each mean.
    scatter: Floats  # Their sum of squares about it.
    mean: float
    spread: float
    labels: NDArray[Any]  # Of the padded table's elements.
    columns: Indices  # Where these elements stand among them.
    row_configuration: Indices  # For each row of that table; -1 if it was left out.
    is_binary: bool  # No lesion is partial.
    scores: Floats  # Of the rows that were kept, in the units of `target`.
    # (repeat, configuration): how each repeat departs from the mean, scaled so that the squares of
    # any weighted sum add up to the variance of that sum of `target`.
    luck: Floats | None = None
    adjustment: Adjustment | None = None
    memo: dict[Any, Any] = field(default_factory=dict)  # See `per_design`.

    @property
    def n_elements(self) -> int:
        return len(self.intact)

    @property
    def size(self) -> int:
        return len(self.target)

    @cached_property
    def weight(self) -> Floats:
        """The counts, scaled to a mean of 1."""
        return self.count * (self.size / self.count.sum())

    @property
    def configuration_of_scores(self) -> Indices:
        return self.row_configuration[self.row_configuration >= 0]

    @property
    def adjustment_errors(self) -> Floats:
        """(direction, configuration): how `target` moves with each error of the adjustment."""
        if self.adjustment is None:
            return np.empty((0, self.size))
        return self.by_configuration(self.adjustment.errors @ self.adjustment.values / self.spread)

    def by_configuration(self, by_row: Floats) -> Floats:
        """Means over the rows of each configuration, along the last axis."""
        group = self.configuration_of_scores
        return np.array([np.bincount(group, values) for values in by_row]) / self.count

    def take(self, chosen: NDArray[Any]) -> Self:
        """Some of the configurations, to fit. What describes the table's rows stays as it is."""
        return replace(
            self,
            intact=self.intact.take(np.arange(self.size)[chosen], axis=1),
            target=self.target[chosen],
            count=self.count[chosen],
            scatter=self.scatter[chosen],
            memo={},
        )

    def squares(self, predicted: Floats) -> Floats:
        """The squared errors of each configuration's rows, over the whole table's variance."""
        return self.count * (predicted - self.target) ** 2 + self.scatter

    def nmse(self, predicted: Floats) -> float:
        return float(self.squares(predicted).sum() / self.count.sum())

    def padded(self, values: Floats) -> Floats:
        """Values whose last axis is these elements, with NaN for those that the agent lacks."""
        if len(self.columns) == len(self.labels):
            return values
        result = np.full((*values.shape[:-1], len(self.labels)), np.nan)
        result[..., self.columns] = values
        return result

    def in_units(self, predicted: Floats) -> Floats:
        return self.mean + self.spread * predicted


def per_design(work: Callable[[Sample], Result]) -> Callable[[Sample], Result]:
    """Do work that depends only on the masks once for all the agents and tasks that share them."""

    @wraps(work)
    def remembered(sample: Sample) -> Result:
        if work not in sample.memo:
            sample.memo[work] = work(sample)
        return sample.memo[work]

    return remembered


class Cleaner:
    """Drops padding and missing scores, and merges repeated configurations.

    Agents and tasks often share their masks, so it remembers the work on the last ones.
    """

    def __init__(self, labels: NDArray[Any]) -> None:
        self._labels = labels
        self._last: tuple[NDArray[Any], Mask, Sample] | None = None

    def __call__(
        self,
        intact: NDArray[Any],
        performance: NDArray[Any],
        repeats: NDArray[Any] | None = None,
        covariates: NDArray[Any] | None = None,
    ) -> Sample:
        scored, last = ~np.isnan(performance), self._last
        if covariates is not None:
            scored &= ~np.isnan(covariates).any(axis=1)
        if not (last and np.array_equal(last[0], intact) and np.array_equal(last[1], scored)):
            last = self._last = intact, scored, _merged(intact, scored, self._labels)
        merged, kept = last[2], last[2].row_configuration >= 0
        scores = performance[kept].astype(np.float64)
        if not np.isfinite(scores).all():
            raise UndefinedError("performance holds infinite values. Set them to NaN to drop them.")
        if covariates is None:
            sample = _scored(merged, scores)
        else:
            masks = merged.intact[:, merged.configuration_of_scores]
            adjustment = adjust(masks, scores, covariates[kept].T.astype(np.float64))
            sample = replace(_scored(merged, scores - adjustment.shift), adjustment=adjustment)
        if repeats is None or not sample.spread:
            return sample
        return replace(sample, luck=_luck(sample, scores, repeats[kept].T.astype(np.float64)))


def _merged(intact: NDArray[Any], scored: Mask, labels: NDArray[Any]) -> Sample:
    """The distinct configurations, as yet without performance."""
    masks = np.ascontiguousarray(intact, np.float64)
    missing, columns = np.isnan(masks), np.arange(masks.shape[1])
    if missing.any():
        columns = np.flatnonzero(~missing.all(axis=0))
        scored = scored & ~missing[:, columns].any(axis=1)
    rows = np.flatnonzero(scored)
    if not (len(rows) and len(columns)):
        raise UndefinedError("No configuration has both a whole mask and a performance.")
    if (len(rows), len(columns)) != masks.shape:
        masks = masks[np.ix_(rows, columns)]
    if not (masks.min() >= 0 and masks.max() <= 1):
        raise UndefinedError("intact must lie between 0 and 1. Divide percentages by 100.")
    _, group, count = np.unique(configuration_keys(masks), return_inverse=True, return_counts=True)
    example = np.empty(len(count), np.intp)
    example[group] = np.arange(len(group))
    row_configuration = np.full(len(scored), -1)
    row_configuration[rows] = group
    distinct = np.ascontiguousarray(masks.take(example, axis=0).T)
    is_binary, zeros = bool(((distinct == 0) | (distinct == 1)).all()), np.zeros(len(count))
    return Sample(
        intact=distinct,
        target=zeros,
        count=count.astype(np.float64),
        scatter=zeros,
        mean=0,
        spread=0,
        labels=labels,
        columns=columns,
        row_configuration=row_configuration,
        is_binary=is_binary,
        scores=zeros,
    )


def _scored(merged: Sample, scores: Floats) -> Sample:
    group = merged.configuration_of_scores
    mean = float(scores.sum() / len(scores))
    scores = scores - mean
    largest = float(np.abs(scores).max()) or 1.0  # Squares in extreme units would overflow.
    scores /= largest
    deviation = float(np.sqrt(scores @ scores / len(scores)))
    spread = deviation * largest
    if spread <= 1e-13 * abs(mean):
        spread = 0.0
    scores /= deviation if spread else np.inf
    target = np.bincount(group, scores) / merged.count
    scatter = np.bincount(group, (scores - target[group]) ** 2).astype(np.float64)
    return replace(merged, target=target, scatter=scatter, mean=mean, spread=spread, scores=scores)


def _luck(sample: Sample, scores: Floats, repeats: Floats) -> Floats | None:
    """None where there are no two repeats that differ."""
    repeats = repeats[np.isfinite(repeats).any(axis=1)]
    known = np.isfinite(repeats)
    count = known.sum(axis=0)
    means = np.where(known, repeats, 0).sum(axis=0) / np.maximum(count, 1)
    departures = np.where(known, repeats - means, 0) / np.sqrt(np.maximum(count * (count - 1), 1))
    if np.abs(departures).max(initial=0) <= 1e-12 * np.abs(means).max():
        return None
    scale = scale_of_repeats(means[count > 0], scores[count > 0])
    return sample.by_configuration(departures) * (scale / sample.spread)


def scale_of_repeats(means: Floats, scores: Floats) -> float:
    """Users rescale performance and leave the repeats alone, so these follow by its slope."""
    (variance, shared), (_, own) = np.cov(means, scores, bias=True)
    if shared**2 <= variance * own / 2:
        raise UndefinedError(
            "performance does not follow the mean of repeat_performance. Change both alike, or "
            "drop repeat_performance."
        )
    return float(shared / variance)


def configuration_keys(masks: Floats) -> Floats:
    """A number for each row, which two different masks share with a chance of about 1e-15."""
    return np.einsum("ij,j->i", np.ascontiguousarray(masks), _key_weights(masks.shape[1]))


@cache
def _key_weights(n_elements: int) -> Floats:
    return np.random.default_rng(0).standard_normal(n_elements)
