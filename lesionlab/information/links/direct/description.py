"""What is worked out once for a life, before any target's regression."""

from lesionlab.core.aliases import Floats
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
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
