"""Rank a family of links among their surrogates, and stop drawing those once none can pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.information.estimators.plug_in import ZERO

Correction = Literal["max", "fdr"] | None
# Bits over [draw, target, source], for some draws and targets. Draw 0 is the data itself.
Draws = Callable[[range, slice], Floats]

BLOCK_VALUES = 1 << 20
_GROUPS = 10
_FIRST_SHARE, _FEWEST_AT_FIRST = 4, 30


@dataclass
class Ranking:
    """The links marked in ``tested[target, source]``, each as noisy as a count of ``n_samples``.

    The draws come in two rounds. The first sets the scale of each link's scores, so the second
    changes none of them. A draw is scored against those of other ``groups`` than its own, which
    treats the data like any surrogate.
    """

    draws: Draws
    n_draws: int
    tested: Mask
    n_samples: float
    groups: Indices | None = None
    _scales: dict[int, Floats] = field(default_factory=dict)  # By the first target of a block.

    def columns(self, correction: Correction, alpha: float = 1) -> Floats:
        """Bits, corrected bits, p-values, adjusted p-values and scores, over [target, source].

        The second round is left out if the first has beaten every link so often that none could
        reach ``alpha`` any more (Besag and Clifford 1991).
        """
        tested = self.tested
        bits, corrected, p_value, adjusted, score = columns = np.empty((5, *tested.shape))
        total, reached = sums = np.zeros((2, *tested.shape))
        maxima = np.full(self.n_draws, -np.inf)
        for drawn in self._rounds():
            for block, scores in self._scored(drawn, bits, sums):
                if drawn.start == 0:
                    score[block] = scores[0]
                part = maxima[drawn.start : drawn.stop]
                np.maximum(part, scores.max(axis=(1, 2)), out=part)
            beaten = reached[tested]
            if correction == "max":
                beaten = np.maximum(_at_least(maxima, score[tested]), beaten)
            if correction != "fdr" and beaten.min() / self.n_draws > alpha:
                break
        n_drawn = drawn.stop
        corrected[:] = (bits * n_drawn - total) / (n_drawn - 1)
        adjusted[:] = p_value[:] = reached / n_drawn
        if correction == "fdr":
            adjusted[tested] = benjamini_hochberg(self._pooled_p_values(bits, score[tested]))
        else:
            adjusted[tested] = beaten / n_drawn
        # What equals its own surrogates is no link, however it ranks among the other links.
        adjusted[p_value == 1] = 1
        return columns

    def _rounds(self) -> list[range]:
        first = max(self.n_draws // (_FIRST_SHARE * _GROUPS) * _GROUPS, _FEWEST_AT_FIRST)
        if 2 * first > self.n_draws:
            return [range(self.n_draws)]
        return [range(first), range(first, self.n_draws)]

    def _scored(self, drawn: range, bits: Floats, sums: Floats) -> Iterator[tuple[slice, Floats]]:
        """For a few targets at a time, so that memory does not grow with surrogates times links.

        The first round fills ``bits``. Each adds to the ``sums`` that `standardise` keeps.
        """
        from lesionlab.information.links.pairwise_kernels import fit_scales, standardise

        every = np.arange(self.n_draws) % _GROUPS if self.groups is None else self.groups
        groups, unit = every[drawn.start : drawn.stop], 2 * self.n_samples * np.log(2)
        size = max(1, BLOCK_VALUES // (self.n_draws * self.tested.shape[1]))
        for first in range(0, len(self.tested), size):
            block = slice(first, first + size)
            values = np.ascontiguousarray(self.draws(drawn, block))
            flat = values.reshape(len(drawn), -1)
            if drawn.start == 0:
                bits[block] = values[0]
                self._scales[first] = np.zeros((2, every.max() + 2, flat.shape[1]))
                fit_scales(flat, unit, groups, self.tested[block].ravel(), *self._scales[first])
            total, reached = (each[block].ravel() for each in sums)
            bar = bits[block].ravel() - ZERO
            means, scales = self._scales[first]
            standardise(flat, unit, groups, means, scales, bar, total, reached)
            yield block, values

    def _pooled_p_values(self, bits: Floats, scores: Floats) -> Floats:
        """Among the surrogates of all links, a rank resolves far smaller p-values."""
        above, unused = np.ones(len(scores)), np.zeros((2, *bits.shape))
        for drawn in self._rounds():
            for _, rivals in self._scored(drawn, bits, unused):
                above += _at_least(rivals[0 if drawn.start else 1 :].ravel(), scores)
        return above / (1 + (self.n_draws - 1) * len(scores))


def _at_least(values: Floats, thresholds: Floats) -> Indices:
    return len(values) - np.searchsorted(np.sort(values), thresholds - 1e-9)


def benjamini_hochberg(p_values: Floats) -> Floats:
    from scipy.stats import false_discovery_control

    return false_discovery_control(p_values)
