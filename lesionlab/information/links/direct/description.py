"""What is worked out once for a life, before any target's regression."""

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, repeat, store
from lesionlab.information.links.direct.terms import (
    Strip,
    Terms,
    copy_series,
    correlate,
    read_terms,
)

# If the time course has this share of a target's variance, its ranks tell only the time.
_MOSTLY_COURSE = 0.94
# A neuron jumps if its changes have this kurtosis. That of a normal distribution is 3.
_JUMPY = 4.5
# A free curve has a level for every so many samples, up to this many levels.
_LEVEL_SIZE, _MOST_LEVELS = 12, 24


@subroutine
def describe(terms: Terms, strip: Strip) -> None:
    """Fill the terms."""
    n_neurons, n_samples = len(terms.plain), len(terms.rows)
    for neuron in range(n_neurons):
        _expand(terms, neuron)
    for first in range(0, terms.factors.size, WIDTH):
        read_terms(terms, first, strip)
        store(terms.factors, first, load(strip.factors, 0))
        if first < n_neurons:
            for neuron in range(first, min(first + WIDTH, n_neurons)):
                copy_series(strip.values, neuron - first, terms.plain[neuron])
            for sample in range(n_samples):
                store(terms.by_sample[sample], first, load(strip.values, sample * WIDTH))
    for neuron in range(n_neurons):
        values, plain = terms.values[neuron], terms.plain[neuron]
        correlate(terms, plain, terms.overlaps[neuron])
        for lag in range(1, len(terms.factors)):
            _try_as_driver(terms, neuron, lag, strip.factors)
        # A time course cannot follow jumps, and taking it out of them would only add swings.
        terms.swings[neuron] = _count_swings(values if _has_jumps(values) else plain[:n_samples])
        if _is_mostly_course(values, terms.factors[0, neuron]):
            for step in range(len(values)):
                terms.normal[neuron, step] = values[step]


@subroutine
def _expand(terms: Terms, neuron: int) -> None:
    """Write a neuron's value, normal score and square to ``base``."""
    values, normal, order = terms.values[neuron], terms.normal[neuron], terms.order[neuron]
    first = 0
    for stop in range(1, len(values) + 1):
        if stop == len(values) or values[order[stop]] > values[order[first]]:
            for place in range(first, stop):
                normal[order[place]] = terms.scores[first + stop]
            first = stop
    base, n_neurons, early = terms.base, len(terms.plain), terms.early[neuron]
    for step in range(early, len(values)):
        row, value = base[step - early], values[step]
        row[neuron], row[n_neurons + neuron] = value, normal[step]
        row[2 * n_neurons + neuron] = value * value


@subroutine
def _try_as_driver(terms: Terms, driver: int, lag: int, shares: Floats) -> None:
    """Explain all plain values by their means over like values of a driver, some steps before."""
    order, sample_at, by_sample = terms.order[driver], terms.sample_at, terms.by_sample
    size, width = max(_LEVEL_SIZE, len(order) // _MOST_LEVELS), by_sample.shape[1]
    shift = lag + 1 - terms.early[driver]
    for first in range(0, width, WIDTH):
        squares = repeat(0.0)
        for start in range(0, len(order), size):
            sums = repeat(0.0)
            for at in range(start, min(start + size, len(order))):
                sample = sample_at[np.uintp(order[np.uintp(at)] + shift)]
                if sample >= 0:
                    sums = sums + load(by_sample, sample * width + first)
            squares = squares + sums * sums
        store(shares, 0, (squares - 1.0) * (1 / size))  # Less what chance explains.
        for neuron in range(first, first + WIDTH):
            if shares[neuron - first] > terms.resemblances[lag, neuron] and neuron != driver:
                terms.resemblances[lag, neuron] = shares[neuron - first]
                terms.drivers[lag, neuron] = driver


@subroutine
def _is_mostly_course(values: Floats, factor: float) -> bool:
    """``factor`` gives unit length to what the time course leaves."""
    squares = 0.0
    for step in range(len(values)):
        squares += values[step] * values[step]
    return (1 - _MOSTLY_COURSE) * squares * factor * factor > 1


@subroutine
def _has_jumps(values: Floats) -> bool:
    squares = fourths = 0.0
    for step in range(1, len(values)):
        change = values[step] - values[step - 1]
        squares += change * change
        fourths += change * change * change * change
    return len(values) * fourths > _JUMPY * squares * squares


@subroutine
def _count_swings(values: Floats) -> int:
    """A swing leads from half the mean of the negative values to half that of the positive."""
    mass, n_high = 0.0, 0
    for step in range(len(values)):
        mass += abs(values[step]) / 2
        n_high += values[step] > 0
    low, high = -mass / (len(values) - n_high) / 2, mass / n_high / 2
    count = side = 0
    for step in range(len(values)):
        now = (values[step] > high) - (values[step] < low)
        count += now * side < 0
        side = now if now else side
    return count
