"""One agent's lesion table for one task, cleaned for analysis."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError

Compound = tuple[int, ...]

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

    @cached_property
    def range_of_sizes(self) -> float:
        """How many more elements the largest lesion takes than the smallest."""
        return float(np.ptp(self.intact.sum(axis=0)))

    def take(self, chosen: NDArray[Any]) -> Self:
        return replace(
            self,
            intact=self.intact.take(np.arange(self.size)[chosen], axis=1),
            target=self.target[chosen],
            count=self.count[chosen],
            scatter=self.scatter[chosen],
        )

    def squares(self, predicted: Floats) -> Floats:
        """The squared errors of each configuration's rows, over the whole table's variance."""
        return self.count * (predicted - self.target) ** 2 + self.scatter

    def nmse(self, predicted: Floats) -> float:
        return float(self.squares(predicted).sum() / self.count.sum())

    def padded(self, values: Floats) -> Floats:
        """Values whose last axis is these elements, with NaN for those that the agent lacks."""
        result = np.full((*values.shape[:-1], len(self.labels)), np.nan)
        result[..., self.columns] = values
        return result

    def in_units(self, predicted: Floats) -> Floats:
        return self.mean + self.spread * predicted


class Cleaner:
    """Drops padding and missing scores, and merges repeated configurations.

    Agents and tasks often share their masks, so it remembers the work on the last ones.
    """

    def __init__(self, labels: NDArray[Any]) -> None:
        self._labels = labels
        self._last: tuple[NDArray[Any], Mask, Sample] | None = None

    def __call__(self, intact: NDArray[Any], performance: NDArray[Any]) -> Sample:
        scored, last = ~np.isnan(performance), self._last
        if not (last and np.array_equal(last[0], intact) and np.array_equal(last[1], scored)):
            last = self._last = intact, scored, _merged(intact, scored, self._labels)
        return _scored(last[2], performance)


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
        distinct, zeros, count + zeros, zeros, 0, 0, labels, columns, row_configuration, is_binary
    )


def _scored(merged: Sample, performance: NDArray[Any]) -> Sample:
    rows = merged.row_configuration >= 0
    scores, group = performance[rows].astype(np.float64), merged.row_configuration[rows]
    if not np.isfinite(scores).all():
        raise UndefinedError("performance holds infinite values. Set them to NaN to drop them.")
    mean = float(scores.sum() / len(scores))
    scores -= mean
    largest = float(np.abs(scores).max()) or 1.0  # Squares in extreme units would overflow.
    scores /= largest
    deviation = float(np.sqrt(scores @ scores / len(scores)))
    spread = deviation * largest
    if spread <= 1e-13 * abs(mean):
        spread = 0.0
    scores /= deviation if spread else np.inf
    target = np.bincount(group, scores) / merged.count
    scatter = np.bincount(group, (scores - target[group]) ** 2).astype(np.float64)
    return replace(merged, target=target, scatter=scatter, mean=mean, spread=spread)


def configuration_keys(masks: Floats) -> Floats:
    """A number for each row, which two different masks share with a chance of about 1e-15."""
    return np.einsum("ij,j->i", np.ascontiguousarray(masks), _key_weights(masks.shape[1]))


@cache
def _key_weights(n_elements: int) -> Floats:
    return np.random.default_rng(0).standard_normal(n_elements)


def check_identifiable(sample: Sample) -> None:
    """Refuse a table from which some element's effect cannot be told."""
    if not sample.spread:
        raise UndefinedError(
            f"Performance is constant ({sample.mean:g}), so no element contributes to it."
        )
    if sample.size > 1 and np.ptp(sample.target) < LEAST_RANGE:
        raise UndefinedError(
            f"Every configuration has the same mean performance ({sample.mean:g}), so no element "
            "contributes to it."
        )
    if sample.size <= sample.n_elements:
        raise UndefinedError(
            f"{sample.size} distinct configurations are too few for {sample.n_elements} elements. "
            f"Run at least {sample.n_elements + 1}, or group the elements."
        )

    def names(chosen: Mask) -> str:
        listed = [repr(str(label)) for label in sample.labels[sample.columns[chosen]]]
        return ", ".join(listed[:8]) + (f" and {len(listed) - 8} more" if listed[8:] else "")

    lowest, highest = sample.intact.min(axis=1), sample.intact.max(axis=1)
    for cause, chosen in (
        ("never lesioned", lowest == 1),
        ("always lesioned, and to the same degree", lowest == highest),
    ):
        if chosen.any():
            raise UndefinedError(
                f"These elements are {cause}, so their effect is unknown: {names(chosen)}. "
                "Leave them out, or add configurations that vary them."
            )
    centred = sample.intact - sample.intact.mean(axis=1, keepdims=True)
    covariance = centred @ centred.T
    scale = np.sqrt(covariance.diagonal())
    correlation = covariance / scale / scale[:, None]
    twins = correlation > 1 - 1e-10
    if twins.sum() > sample.n_elements:
        raise UndefinedError(
            "These elements are always lesioned together, so their effects cannot be told apart: "
            f"{names(twins[twins.sum(axis=1).argmax()])}. Keep one to stand for the group."
        )
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 1e-10:
        raise UndefinedError(
            "The state of one of these elements always follows from the others, so their effects "
            f"cannot be told apart: {names(np.abs(vectors[:, 0]) > 1e-6)}. Leave one out, or add "
            "configurations."
        )
