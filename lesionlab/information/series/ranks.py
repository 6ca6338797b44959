"""Normal scores, ties broken by lot, and trials in an order of their own.

The lots are drawn from the values themselves, so the order of neurons and trials changes nothing.
"""

from functools import lru_cache

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.information.series.life import Life

# As shares of a neuron's spread: how close values count as equal, and the noise that parts them.
_EQUAL, _JITTER = 1e-12, 1e-8
_MOST_SINGLE_SCORES = 1 << 20


def normal_scores(values: Array) -> Floats:
    """The standard normal quantile at rank / (n + 1). Equal values share their middle rank."""
    return _scores(len(values))[_doubled_ranks(values)].T


def distinct_scores(values: Array, seed: int) -> Array:
    """Normal scores with ties broken by lot, except that a constant stays constant."""
    ranks = _doubled_ranks(values)
    tied, lots = _lots(ranks, seed)
    redrawn = np.empty(lots.shape, np.intp)
    np.put_along_axis(redrawn, np.argsort(ranks[tied] + lots), 2 * np.arange(len(values)), axis=1)
    ranks[tied] = redrawn
    # Neighbouring scores lie far apart for single precision, which is twice as quick to search.
    precision = np.float32 if len(values) <= _MOST_SINGLE_SCORES else np.float64
    return _scores(len(values)).astype(precision)[ranks].T


def jittered(values: Array, seed: int) -> Floats:
    """The values from their first, with a little noise on each neuron that has ties."""
    series = np.array(values.T, np.float64, order="C")
    series -= series[:, :1].copy()
    spread = series.std(axis=1, keepdims=True)
    coarse = np.rint(series / np.where(spread > 0, spread * _EQUAL, 1))
    tied, lots = _lots(_doubled_ranks(coarse.T), seed)
    series[tied] += _JITTER * lots * spread[tied]
    return series.T


def in_own_order(life: Life) -> Life:
    """The life with its trials sorted by their content."""
    if not life.has_trials:
        return life
    return life.of_rows(np.argsort(life.trial_keys()[life.steps // life.n_times], kind="stable"))


def _doubled_ranks(values: Array) -> Indices:
    """Twice the middle rank from 0, over [neuron, step]."""
    from lesionlab.information.series.rank_kernels import double_ranks

    series = np.array(values.T, np.float64, order="C")
    ranks = np.empty(series.shape, np.intp)
    double_ranks(series, np.argsort(series), ranks)
    return ranks


def _lots(ranks: Indices, seed: int) -> tuple[Indices, Floats]:
    """The neurons that have ties to break, and a uniform number for each of their steps."""
    from lesionlab.information.series.rank_kernels import draw_lots

    n_steps = ranks.shape[1]
    squares = np.einsum("ij,ij->i", ranks, ranks, dtype=np.uint64, casting="unsafe")
    # Sharing ranks lowers the sum of their squares.
    untied = 2 * n_steps * (n_steps - 1) * (2 * n_steps - 1) // 3 % 2**64
    tied = np.flatnonzero((squares != untied) & (ranks != n_steps - 1).any(axis=1))
    lots = np.empty((len(tied), n_steps))
    draw_lots(ranks[tied], seed, lots)
    return tied, lots


@lru_cache(4)
def _scores(n_steps: int) -> Floats:
    """Indexed by doubled rank."""
    from scipy.special import ndtri

    return ndtri((np.arange(2 * n_steps - 1) / 2 + 1) / (n_steps + 1))
