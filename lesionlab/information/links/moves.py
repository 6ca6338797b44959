"""Surrogates, as moves of the sources' samples that keep all but their alignment with the targets.

Where many trials of a class were recorded at a time, their samples change trials and keep their
time. All other samples keep their trial, and rotate within stretches of it. Either move passes over
a missing sample by being made again, so gaps and short trials never put two samples in one place.
"""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.information.links.preparation import Prepared

# Over a longer stretch than twice this, a drifting rate would pass for a link.
_STRETCH = 200
# The first steps of a long trial make a stretch of their own, so that an onset stays in place.
_ONSET = 24
# With m trials in each of c classes, a sure link stands about (m - 1) sqrt(c) deviations above its
# surrogates, because some trials stay in place. It must stand clear of the best of many false ones.
_CLEARANCE = 7
# With fewer orders of the trials, too many draws would repeat the data.
_ORDERS_FOR_A_SURROGATE = 6
_NEAR, _ARCS = 16, 6  # Steps to either side of the data, and groups of the other rotations.


class Moves(NamedTuple):
    """The data and then each surrogate, as pieces (first sample, length) to be laid end to end.

    Those of draw d are ``pieces[bounds[d]:bounds[d + 1]]``. A draw is to be compared only
    with those of other ``groups``, if there are any.
    """

    pieces: Indices
    bounds: Indices
    groups: Indices | None

    @classmethod
    def drawn(
        cls, prepared: Prepared, rows: Indices, count: int, fewest: int, seed: int, skip_near: bool
    ) -> Self:
        """From ``fewest`` to ``count`` surrogates of the samples at some rows of a life.

        A smooth source that is rotated a little still predicts its target, and would hide its own
        link. ``skip_near`` leaves such rotations out. The data then has no close neighbours among
        the draws, so no surrogate may have any either: ``groups`` keeps neighbours together.
        """
        from lesionlab.information.links.pairwise_kernels import draw_pieces
        from lesionlab.information.series.life_kernels import draw_steps

        trial, time, classes = prepared.trial[rows], prepared.time[rows], prepared.classes
        sample_at = np.full((len(classes), time.max() + 1), -1)
        sample_at[trial, time] = np.arange(len(trial))
        firsts = np.searchsorted(classes, np.arange(classes[-1] + 2))
        crowds = np.add.reduceat(sample_at >= 0, firsts[:-1], dtype=np.intp)
        enough = enough_to_swap(classes)
        if_short, stretch = 2, max(_STRETCH, count + 1)
        while math.factorial(if_short) < _ORDERS_FOR_A_SURROGATE * (fewest + 1):
            if_short += 1
        for least in (enough, min(enough, if_short)):
            swaps = crowds >= least
            stretches = _stretches((sample_at >= 0) & ~swaps[classes], firsts, stretch)
            longest = int(np.diff(stretches).max())
            if swaps.any() or longest > fewest:
                break
        else:
            raise UndefinedError(
                f"the life is too short for the test, which at this alpha needs {fewest + 1} "
                f"samples in a trial, or {if_short} trials of a class"
            )
        offsets, groups = draw_steps(max(longest, 2), count, seed)[1:], None
        if not swaps.any():
            near = min(_NEAR, longest // 12, (longest - 1 - fewest) // 2) if skip_near else 0
            if near:
                offsets = near + draw_steps(longest - 2 * near, count, seed)[1:]
                groups = np.append(0, 1 + offsets.argsort().argsort() * _ARCS // len(offsets))
            count = len(offsets)
        given = (trial, time, sample_at, classes, firsts, swaps, stretches, offsets, seed)
        bounds = np.zeros(count + 2, np.intp)
        pieces = np.empty((2 * len(bounds) * (len(classes) + len(trial) // _STRETCH), 2), np.intp)
        draw_pieces(*given, bounds, pieces)
        if bounds[-1] > len(pieces):  # Gaps make more pieces.
            pieces = np.empty((bounds[-1], 2), np.intp)
            draw_pieces(*given, bounds, pieces)
        return cls(pieces[: bounds[-1]], bounds, groups)

    @property
    def n_draws(self) -> int:
        return len(self.bounds) - 1

    def of(self, draws: range) -> Indices:
        return self.pieces[self.bounds[draws.start] : self.bounds[draws.stop]]

    def orders(self, draws: range) -> Indices:
        """The sample that stands at each place, over [draw, place]."""
        starts, lengths = self.of(draws).T
        ends = lengths.cumsum()
        order = np.arange(ends[-1]) + np.repeat(starts - ends + lengths, lengths)
        return order.reshape(len(draws), -1)


def enough_to_swap(classes: Indices) -> float:
    """How many trials of a class must be recorded at a time for their samples to change trials."""
    return 1 + _CLEARANCE / np.sqrt(max(int((np.bincount(classes) > 1).sum()), 1))


def _stretches(rotates: Mask, firsts: Indices, least: int) -> Indices:
    """The start and stop of the stretch around each [class, time], from ``rotates[trial, time]``.

    Removing a mean ties the trials of a class together, so they must rotate as one. Their stretches
    therefore break wherever one of them begins or ends.
    """
    n_times = rotates.shape[1]
    stretches = np.zeros((len(firsts) - 1, n_times, 2), np.intp)
    for of_class, (first, stop) in zip(stretches, pairwise(firsts), strict=True):
        trials = rotates[first:stop][rotates[first:stop].any(axis=1)]
        breaks = {*trials.argmax(axis=1).tolist(), *(n_times - trials[:, ::-1].argmax(axis=1))}
        if breaks and max(breaks) - min(breaks) >= 6 * _ONSET:
            breaks.add(min(breaks) + _ONSET)
        for begin, end in pairwise(sorted(breaks)):
            n_parts = max((end - begin) // least, 1)
            edges = [begin + (end - begin) * part // n_parts for part in range(n_parts + 1)]
            for stretch in pairwise(edges):
                of_class[slice(*stretch)] = stretch
    return stretches
