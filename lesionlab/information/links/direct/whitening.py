"""What is new at each step of a series: the residual of a softened autoregression."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import dot, padded, set_scaled, zeros
from lesionlab.information.links.direct.terms import Terms

# The usual order, and the longest, which a rhythm with sharp edges needs to span its period.
_ORDER, _LONGEST = 12, 96
# This share of the variance is added to the diagonal, which leaves some of a slow signal in.
_SOFTENING = 0.2
# A series has a rhythm if a longer order than the usual brings this much evidence.
_RHYTHM = 15.0


class Whitener(NamedTuple):
    """Working space, and the whitened plain values that have been asked for so far."""

    least_order: int
    n_lags: int
    unsettled: Indices
    is_known: Mask
    is_rhythmic: Mask
    whitened: Floats
    delayed: Floats
    covariances: Floats
    filters: Floats

    @classmethod
    def of(cls, terms: Terms, depth: Indices) -> Self:
        """``depth`` counts the samples that lead up to each one without a break."""
        n_neurons, length = terms.plain.shape
        run = len(depth) // int(np.count_nonzero(depth == 0))
        order = min(_ORDER, run // 8)
        longest = min(_LONGEST, run // 3)
        return cls(
            order,
            n_lags=len(terms.factors),
            unsettled=np.flatnonzero(depth < order),
            is_known=np.zeros(n_neurons + 1, bool),
            is_rhythmic=np.zeros(n_neurons + 1, bool),
            whitened=zeros(n_neurons + 1, length),
            delayed=np.zeros(padded(longest) + length),
            covariances=np.empty(longest + 1),
            filters=np.empty((longest + 1, longest + 1)),
        )


@subroutine
def whiten(whitener: Whitener, series: Floats, term: int) -> int:
    """The row of ``whitened`` that holds the result, until the next call."""
    least_order, is_known, whitened = whitener.least_order, whitener.is_known, whitener.whitened
    delayed, covariances, filters = whitener.delayed, whitener.covariances, whitener.filters
    is_plain = 0 <= term < len(whitened) - 1
    slot = term if is_plain else len(whitened) - 1
    out = whitened[slot]
    if is_known[slot]:
        return slot
    is_known[slot] = is_plain
    length, start = len(series), len(delayed) - len(series)
    set_scaled(delayed[start:], series, 1.0)
    for lag in range(len(covariances)):
        covariances[lag] = dot(series, 0, delayed, start - lag, length)
    # Levinson's recursion, with Akaike's choice among the longer orders.
    variance = covariances[0] * (1 + _SOFTENING)
    filters[0, 0], order, profit, best, usual = 1.0, 0, 0.0, 0.0, 0.0
    for lag in range(1, len(covariances)):
        missed = filters[lag - 1, lag] = 0.0
        for back in range(lag):
            missed += filters[lag - 1, back] * covariances[lag - back]
        reflection = missed / variance
        for back in range(lag + 1):
            filters[lag, back] = filters[lag - 1, back] - reflection * filters[lag - 1, lag - back]
        variance *= 1 - reflection * reflection
        profit += length * reflection * reflection - 2
        if lag <= least_order or profit > best:
            order, best = lag, profit
        if lag <= least_order:
            usual = profit
    whitener.is_rhythmic[slot] = best - usual > _RHYTHM
    for at in range(0, length, WIDTH):
        sums = load(series, at)
        for lag in range(1, order + 1):
            sums = sums + load(delayed, start + at - lag) * filters[order, lag]
        store(out, at, sums)
    for sample in whitener.unsettled:
        out[sample] = 0.0
    return slot


@subroutine
def best_echo(whitener: Whitener, source: Floats, target: Floats) -> float:
    """The largest product of the target with the source, at longer lags than a link has."""
    delayed, length = whitener.delayed, len(source)
    start, best = len(delayed) - length, 0.0
    set_scaled(delayed[start:], source, 1.0)
    for lag in range(whitener.n_lags + 1, len(whitener.covariances)):
        best = max(best, dot(target, 0, delayed, start - lag, length) * length / (length - lag))
    return best
