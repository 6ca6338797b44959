"""Equal sets of samples from a life. A mean over them is free of the life's length."""

import math

import numpy as np

from lesionlab.core.aliases import Indices
from lesionlab.information.series.life import Life

STRETCH = 32
# Each stretch has one surrogate. A short life has overlapping ones, to average out their noise.
_FEWEST, _MOST = 6, 64
_ENOUGH_PAIRS = 30_000  # Over all stretches. A large brain has its many pairs to average over.


def stretches_of(life: Life, reach: int, size: int, seed: int) -> Indices:
    """Rows of the life over [stretch, sample], each of which can look ``reach`` steps back.

    A stretch takes ``size`` steps in a row, or all that there are. With several trials it takes
    each step from the next trial, so that it also holds what varies between them.
    """
    rows = life.samples(reach)
    if life.has_trials:
        rows = rows[_across_trials(life, rows, seed)]
    size = min(size, len(rows))
    most = min(_ENOUGH_PAIRS // len(life.neurons) ** 2, _MOST)
    count = max(min(math.ceil(len(rows) / size), most), _FEWEST)
    starts = np.arange(count) * (len(rows) - size) // (count - 1)
    return rows[starts[:, None] + np.arange(size)]


def _across_trials(life: Life, rows: Indices, seed: int) -> Indices:
    """An order of the rows that follows the diagonals of the table of trials and times."""
    trial, time = np.divmod(life.steps[rows], life.n_times)
    trials = np.bincount(trial).nonzero()[0]
    # Sorting by content undoes the order in which the trials came, and the lot parts equal ones.
    rng, place = np.random.default_rng(seed), np.empty(trials[-1] + 1, np.intp)
    place[trials[np.argsort(life.trial_keys()[trials])]] = rng.permutation(len(trials))
    time -= time.min()
    diagonal = rng.permutation(len(trials))[(place[trial] - time) % len(trials)]
    # Every other diagonal runs backwards, so that time makes no jump from one to the next.
    return np.argsort(diagonal * life.n_times + np.where(diagonal % 2, time.max() - time, time))
