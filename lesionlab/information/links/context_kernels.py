"""Kernels that find what a target's levels depend on, by Pearson's chi-square."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.jit import kernel
from lesionlab.core.subroutines import subroutine

Levels = NDArray[np.uint8]


@subroutine
def _exceeds_chance(statistic: float, freedom: int) -> bool:
    """At a p-value of about 0.01."""
    return statistic > freedom + 2.33 * np.sqrt(2.0 * freedom) + 2.5


@kernel
def find_phases(
    levels: Levels,
    past: Levels,
    period: Indices,
    n_periods: int,
    n_levels: int,
    n_phases: int,
    phases: Levels,
) -> None:
    """Grade periods by the rate of the level that varies most, beyond what the past explains."""
    # Samples by period and level, by period and past, and by past and level. The last column sums.
    counts, pasts = np.empty((n_periods, n_levels + 1)), np.empty((n_periods, n_levels))
    follows, phase = np.empty((n_levels, n_levels + 1)), np.empty(n_periods, np.uint8)
    for target in range(levels.shape[1]):
        counts.fill(0)
        pasts.fill(0)
        follows.fill(0)
        for sample in range(len(levels)):
            level, before = levels[sample, target], past[sample, target]
            counts[period[sample], level] += 1
            pasts[period[sample], before] += 1
            follows[before, level] += 1
        _sum_rows(counts)
        _sum_rows(follows)
        most, chosen = 0.0, 0
        for level in range(n_levels):
            statistic = 0.0
            for each in range(n_periods):
                expected = variance = 0.0
                for before in range(n_levels):
                    chance = follows[before, level] / max(follows[before, n_levels], 1.0)
                    expected += pasts[each, before] * chance
                    variance += pasts[each, before] * chance * (1 - chance)
                statistic += (counts[each, level] - expected) ** 2 / (variance + 1e-9)
            if statistic > most + 1e-6:
                most, chosen = statistic, level
        low, high = 1.0, 0.0
        for each in range(n_periods):
            if counts[each, n_levels]:
                counts[each, chosen] /= counts[each, n_levels]
                low, high = min(low, counts[each, chosen]), max(high, counts[each, chosen])
        if high > low and _exceeds_chance(most, n_periods - 1):
            for each in range(n_periods):
                grade = max(counts[each, chosen] - low, 0.0) / (high - low) * n_phases
                phase[each] = min(int(grade), n_phases - 1)
            for sample in range(len(levels)):
                phases[sample, target] = phase[period[sample]]


@kernel
def drop_idle_past(
    levels: Levels, phases: Levels, n_levels: int, n_phases: int, past: Levels
) -> None:
    """Zero the past of each target that it tells nothing about, given the phase."""
    counts = np.empty((n_phases, n_levels, n_levels + 1))
    for target in range(levels.shape[1]):
        counts.fill(0)
        for sample in range(len(levels)):
            counts[phases[sample, target], past[sample, target], levels[sample, target]] += 1
        statistic, freedom = 0.0, 0
        for phase in range(n_phases):
            table = counts[phase]
            total, n_rows, n_columns = _sum_rows(table), 0, 0
            for level in range(n_levels):
                hits = squares = 0.0
                for before in range(n_levels):
                    hits += table[before, level]
                    squares += table[before, level] ** 2 / max(table[before, n_levels], 1.0)
                statistic += squares * total / max(hits, 1.0) - hits
                n_rows, n_columns = n_rows + (table[level, n_levels] > 0), n_columns + (hits > 0)
            freedom += max(n_rows - 1, 0) * max(n_columns - 1, 0)
        if not _exceeds_chance(statistic, freedom):
            for sample in range(len(levels)):
                past[sample, target] = 0


@subroutine
def _sum_rows(counts: Floats) -> float:
    """Add each row up in its last column, and return the sum of all."""
    total = 0.0
    for row in range(len(counts)):
        for column in range(counts.shape[1] - 1):
            counts[row, -1] += counts[row, column]
        total += counts[row, -1]
    return total
