"""Permutation tests on whole runs, which allow for all windows and measures at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from math import factorial, prod
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.trends.measures import mean_and_error

_ROUNDING = 1e-9
_SCORES_IN_CACHE = 2**15


@dataclass(frozen=True)
class Pairs:
    """Driven runs less their twins. Without selection, either sign of a pair is as likely."""

    twins: dict[int, list[int]]

    @property
    def runs(self) -> list[int]:
        return list(chain(self.twins, *self.twins.values()))

    def units(self, means: Floats) -> Floats:
        driven = means[list(self.twins)]
        differences = driven - [mean_and_error(means[runs], 0)[0] for runs in self.twins.values()]
        # The same values added in another order must not pass for a consistent difference.
        differences[np.abs(differences) < 1e-12 * np.abs(driven)] = 0
        return differences

    @property
    def least_p_value(self) -> float:
        return 2 / 2 ** len(self.twins)

    def arrangements(self, most: int, seed: int) -> Floats:
        """Patterns of signs, the observed one first. Mirror images give the same score."""
        n_pairs = len(self.twins)
        if 2 ** (n_pairs - 1) <= most:
            flipped = np.arange(2 ** (n_pairs - 1))[:, None] >> np.arange(n_pairs) & 1
        else:
            flipped = np.random.default_rng(seed).integers(2, size=(most + 1, n_pairs))
            flipped[0] = 0
        return 1.0 - 2 * flipped

    def estimate(self, signs: Floats, values: Floats) -> tuple[Floats, Floats]:
        return mean_and_error(signs[:, None] * values, 0)[:2]

    def scores(self, signs: Floats, values: Floats) -> Floats:
        # Flips keep a column's length, so t rises with the sum of the column scaled to length 1.
        return np.abs(np.nan_to_num(values / np.linalg.norm(values, axis=0)).T @ signs.T)


@dataclass(frozen=True)
class Settings:
    """Runs with a number each. If that makes no difference, any order of the numbers is as likely.

    The effect is the slope on the number, and its error lets runs vary more at one number than at
    another (HC2). For two groups, numbered 1 and 0, that is their difference and Welch's error.
    """

    numbers: dict[int, float]

    @property
    def runs(self) -> list[int]:
        return list(self.numbers)

    def units(self, means: Floats) -> Floats:
        return means[self.runs]

    @property
    def n_orders(self) -> int:
        counts = Counter(self.numbers.values()).values()
        return factorial(len(self.numbers)) // prod(map(factorial, counts))

    @property
    def least_p_value(self) -> float:
        """Where the numbers lie symmetrically, each order ties with its mirror image."""
        steps = np.diff(sorted(self.numbers.values()))
        return (2 if np.allclose(steps, steps[::-1], atol=0) else 1) / self.n_orders

    def arrangements(self, most: int, seed: int) -> Floats:
        """Orders of the numbers, the observed one first."""
        given = tuple(self.numbers.values())
        if self.n_orders <= most:
            return np.array([given, *(order for order in _orders(list(given)) if order != given)])
        drawn = np.random.default_rng(seed).permuted(np.tile(given, (most, 1)), axis=1)
        return np.vstack([given, drawn])

    def estimate(self, numbers: Floats, values: Floats) -> tuple[Floats, Floats]:
        slope, variance = _regression(numbers[None], values)
        return slope[:, 0], np.sqrt(variance[:, 0])

    def scores(self, numbers: Floats, values: Floats) -> Floats:
        # This rises with t, but stays below the root of the number of runs, like a paired score.
        slope, variance = _regression(numbers, values)
        return np.nan_to_num(np.sqrt(len(values) / (1 + (len(values) - 2) * variance / slope**2)))


Design = Pairs | Settings


def _orders(numbers: list[float]) -> Iterator[tuple[float, ...]]:
    """Each distinct order once."""
    if not numbers:
        yield ()
        return
    others = [number for number in numbers if number != numbers[0]]
    for order in _orders(others):
        for places in combinations(range(len(numbers)), len(numbers) - len(others)):
            rest = iter(order)
            yield tuple(numbers[0] if at in places else next(rest) for at in range(len(numbers)))


def _regression(numbers: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The slope of each column of ``values`` on each row of ``numbers``, and its variance."""
    x = numbers.T - numbers.mean(axis=1)
    x *= np.ptp(numbers, axis=1) > 0
    y = values - values.mean(axis=0)
    y *= np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0)
    squares = (x**2).sum(axis=0)
    slope = y.T @ x / squares
    # A run that alone decides the slope leaves no residual to tell how runs vary.
    freedom = 1 - 1 / len(x) - x**2 / squares
    weight = (x / squares) ** 2 / np.where(freedom > _ROUNDING, freedom, np.nan)
    variance = y.T**2 @ weight - 2 * slope * (y.T @ (weight * x))
    return slope, np.maximum(variance + slope**2 * (weight * x**2).sum(axis=0), 0)


def joint_test(design: Design, means: Floats, most: int, seed: int) -> tuple[Floats, Floats]:
    """Test runs' means, which lie over ``run, period, cell``.

    Returns the effect, its error, t, the p-value among all cells, the number of units and the
    p-value within the cell, for each period and cell; and each cell's effect and error overall.
    """
    units, arrangements = design.units(means), design.arrangements(most, seed)
    table = np.full((*units.shape[1:], 6), np.nan)
    table[..., 4] = 0
    overall = np.full((units.shape[-1], 2), np.nan)
    observed, largest = np.full(units.shape[1:], np.nan), np.zeros(len(arrangements))
    for cell in range(units.shape[-1]):
        known, shared = _complete(units[..., cell])
        if not shared.any():
            continue
        values, orders = units[known, :, cell][:, shared], arrangements[:, known]
        effect, error = design.estimate(orders[0], values)
        overall[cell] = np.ravel(design.estimate(orders[0], values.mean(axis=1, keepdims=True)))
        table[shared, cell, :2] = np.stack([effect, error], -1)
        table[shared, cell, 4] = len(values)
        if np.isnan(error).any():
            continue
        parts = np.array_split(orders, -(-len(orders) * len(effect) // _SCORES_IN_CACHE))
        by_chance = np.concatenate([design.scores(part, values).max(axis=0) for part in parts])
        np.maximum(largest, by_chance, out=largest)
        observed[shared, cell] = design.scores(orders[:1], values)[:, 0]
        table[shared, cell, 2] = np.where(effect == 0, 0, effect / error)
        table[:, cell, 5] = _share_as_large(by_chance, observed[:, cell])
    table[..., 3] = _share_as_large(largest, observed)
    return table, overall


def _complete(values: Floats) -> tuple[Any, Any]:
    """The rows that have any value, and the columns in which all of those have one."""
    known = ~np.isnan(values).all(axis=1)
    return known, ~np.isnan(values[known]).any(axis=0) & known.any()


def _share_as_large(by_chance: Floats, observed: Floats) -> Floats:
    n_below = np.searchsorted(np.sort(by_chance), observed - _ROUNDING)
    return np.where(np.isnan(observed), np.nan, (len(by_chance) - n_below) / len(by_chance))
