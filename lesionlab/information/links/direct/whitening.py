"""What is new at each step of a series: the residual of a softened autoregression."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import clear, dot, padded, set_scaled, zeros
from lesionlab.information.links.direct.terms import Terms

# The usual order, and the longest, which a rhythm with sharp edges needs to span its period.
_ORDER, _LONGEST = 12, 96
# This share of the variance is added to the diagonal, which leaves some of a slow signal in.
_SOFTENING = 0.2
# A series has a rhythm if a longer order than the usual brings this much evidence.
_RHYTHM = 15.0


class Whitener(NamedTuple):
    """The whitened plain values that have been asked for so far, and working space.

    Attributes
    ----------
    unsettled
        The samples that too few others lead up to.
    forward, backward, best
        The filter of the present order, the same reversed, and the filter of the best order.
    """

    least_order: int
    longest: int
    n_lags: int
    unsettled: Indices
    is_known: Mask
    is_rhythmic: Mask
    whitened: Floats
    delayed: Floats
    covariances: Floats
    forward: Floats
    backward: Floats
    best: Floats

    @classmethod
    def of(cls, terms: Terms, depth: Indices) -> Self:
        """``depth`` counts the samples that lead up to each one without a break."""
        n_neurons, length = terms.plain.shape
        run = len(depth) // int(np.count_nonzero(depth == 0))
        order, longest = min(_ORDER, run // 8), min(_LONGEST, run // 3)
        is_known, is_rhythmic = np.zeros((2, n_neurons + 1), bool)
        return cls(
            order,
            longest,
            len(terms.factors),
            np.flatnonzero(depth < order),
            is_known,
            is_rhythmic,
            zeros(n_neurons + 1, length),
            np.zeros(padded(longest) + length),
            *zeros(4, padded(longest + 1) + WIDTH),
        )


@subroutine
def whiten(whitener: Whitener, series: Floats, term: int) -> int:
    """The row of ``whitened`` that holds the result, until the next call."""
    whitened, delayed, weights = whitener.whitened, whitener.delayed, whitener.best
    is_plain = 0 <= term < len(whitened) - 1
    slot = term if is_plain else len(whitened) - 1
    if whitener.is_known[slot]:
        return slot
    whitener.is_known[slot] = is_plain
    out, start = whitened[slot], len(delayed) - len(series)
    set_scaled(delayed[start:], series, 1.0)
    for lag in range(whitener.longest + 1):
        whitener.covariances[lag] = dot(series, delayed[start - lag :])
    order, whitener.is_rhythmic[slot] = _find_filter(whitener, len(series))
    for at in range(0, len(series), WIDTH):
        sums = load(series, at)
        for lag in range(1, order + 1):
            sums = sums + load(delayed, start + at - lag) * weights[lag]
        store(out, at, sums)
    for at in range(len(whitener.unsettled)):
        out[whitener.unsettled[at]] = 0.0
    return slot


@subroutine
def _find_filter(whitener: Whitener, n_samples: int) -> tuple[int, bool]:
    """Levinson's recursion, with Akaike's choice among the longer orders.

    Gives the order of ``best``, and whether it shows a rhythm.
    """
    covariances, forward, longest = whitener.covariances, whitener.forward, whitener.longest
    clear(forward)
    clear(whitener.backward)
    forward[0] = whitener.backward[longest] = 1.0
    variance = covariances[0] * (1 + _SOFTENING)
    order, profit, best, usual = 0, 0.0, 0.0, 0.0
    for lag in range(1, longest + 1):
        backward = whitener.backward[longest - lag :]
        reflection = dot(backward[: lag + 1], covariances) / variance
        for at in range(0, lag + 1, WIDTH):
            ahead, behind = load(forward, at), load(backward, at)
            store(forward, at, ahead - behind * reflection)
            store(backward, at, behind - ahead * reflection)
        variance *= 1 - reflection * reflection
        profit += n_samples * reflection * reflection - 2
        if lag <= whitener.least_order or profit > best:
            order, best = lag, profit
            set_scaled(whitener.best[: lag + 1], forward, 1.0)
        if lag <= whitener.least_order:
            usual = profit
    return order, best - usual > _RHYTHM


@subroutine
def best_echo(whitener: Whitener, source: Floats, target: Floats) -> float:
    """The largest product of the target with the source, at longer lags than a link has."""
    delayed, length = whitener.delayed, len(source)
    start, best = len(delayed) - length, 0.0
    set_scaled(delayed[start:], source, 1.0)
    for lag in range(whitener.n_lags + 1, whitener.longest + 1):
        best = max(best, dot(target, delayed[start - lag :]) * length / (length - lag))
    return best
