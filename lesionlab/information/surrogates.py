"""Bias and p-values of a flow, from surrogates whose sources are independent of the targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.information.estimators.plug_in import ZERO
from lesionlab.information.flow import Flow

# Bits into a slice of the targets, over [draw, target, source]: observed, then each surrogate.
Draws = Callable[[slice], Floats]

BIAS_SURROGATES = 20
MAX_SURROGATES = 1_000_000
_BLOCK_VALUES = 1 << 18


def circular_shifts(n_samples: int, count: int, seed: int) -> Indices:
    """Zero, then up to ``count`` distinct shifts. A minimum shift would make a test too liberal."""
    from lesionlab.information.series.life_kernels import draw_steps

    return draw_steps(n_samples, int(count), seed)


def estimate(flow: Flow, corrected: bool, seed: int, surrogates: int = BIAS_SURROGATES) -> Floats:
    """Bits over [target, source], less the mean of a few surrogates if ``corrected``."""
    if not corrected:
        return flow.bits()[0]
    shifts = circular_shifts(len(flow.source), surrogates, seed)
    blocks = (flow.into(block).bits(shifts) for block in _blocks(flow, len(shifts)))
    return np.concatenate([(bits[0] - bits[1:]).mean(axis=0) for bits in blocks])


def _blocks(flow: Flow, n_draws: int) -> Iterator[slice]:
    """Slices of the targets, so that memory does not grow with surrogates times links."""
    size = max(4, _BLOCK_VALUES // (n_draws * flow.source.shape[1]))
    return (slice(first, first + size) for first in range(0, flow.target.shape[1], size))


class Verdict(NamedTuple):
    """Arrays over [target, source]. The p-values mean something only for tested links."""

    bits: Floats
    corrected: Floats
    p_value: Floats
    adjusted: Floats


@dataclass(frozen=True)
class LinkTest:
    """The options of a test of links; see `link_significance`."""

    test: str = "surrogates"
    surrogates: int = 200
    alpha: float = 0.05
    correction: str | None = "max"

    def __post_init__(self) -> None:
        check_choice("test", self.test, ("surrogates", "chi2"))
        check_choice("correction", self.correction, ("max", "fdr", None))
        check_count("surrogates", self.surrogates, maximum=MAX_SURROGATES)
        if not (isinstance(self.alpha, Real) and 0 < self.alpha < 1):
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}.")
        if self.test == "surrogates" and self.surrogates < self._fewest:
            raise InputError(
                f"No p-value from {self.surrogates} surrogates can reach alpha={self.alpha}. "
                f"Use at least {self._fewest}."
            )

    @property
    def _fewest(self) -> int:
        return int(np.ceil(1 / self.alpha - 1 - 1e-9))

    def judge(
        self, flow: Flow, tested: Mask, n_levels: int | None, seed: int, draws: Draws | None = None
    ) -> Verdict:
        """Test the links marked in ``tested[target, source]``, as one family."""
        if self.test == "chi2":
            return self._by_chi_square(flow, tested, n_levels)
        if draws is not None:
            return self._by_surrogates(flow, tested, draws, self.surrogates + 1)
        shifts = circular_shifts(len(flow.source), self.surrogates, seed)
        if len(shifts) <= self._fewest:
            raise UndefinedError(
                f"the life is too short for a test at alpha={self.alpha}, "
                f"which needs {self._fewest + 1} samples"
            )
        return self._by_surrogates(
            flow, tested, lambda block: flow.into(block).bits(shifts), len(shifts)
        )

    def _by_chi_square(self, flow: Flow, tested: Mask, n_levels: int | None) -> Verdict:
        from scipy.special import chdtrc

        bits = flow.bits()[0]
        freedom = flow.degrees_of_freedom(flow.n_levels and max(2, n_levels or flow.n_levels))
        scale = 2 * len(flow.source) * np.log(2)
        p_value = chdtrc(freedom, scale * bits)
        adjusted = p_value.copy()
        if self.correction == "max":
            adjusted = np.minimum(1, p_value * tested.sum())
        elif self.correction == "fdr":
            adjusted[tested] = _benjamini_hochberg(p_value[tested])
        return Verdict(bits, bits - freedom / scale, p_value, adjusted)

    def _by_surrogates(self, flow: Flow, tested: Mask, draws: Draws, n_draws: int) -> Verdict:
        bits, corrected, p_value, centred = np.empty((4, *tested.shape))
        maxima = np.full(n_draws, -np.inf)
        for block in _blocks(flow, n_draws):
            drawn = draws(block)
            bits[block] = drawn[0]
            p_value[block] = (drawn >= drawn[0] - ZERO).sum(axis=0) / n_draws
            # Links differ in bias, so they are compared by their excess over their own mean.
            # That mean includes the observed value, which keeps all the draws exchangeable.
            drawn -= drawn.mean(axis=0)
            centred[block] = drawn[0]
            drawn[:, ~tested[block]] = -np.inf
            maxima = np.maximum(maxima, drawn.max(axis=(1, 2)))
        corrected[:] = centred * n_draws / (n_draws - 1)
        adjusted = p_value.copy()
        if self.correction == "max":
            adjusted[tested] = _at_least(maxima, centred[tested]) / n_draws
        elif self.correction == "fdr":
            pooled = _pooled_p_values(flow, tested, draws, n_draws, centred[tested])
            adjusted[tested] = _benjamini_hochberg(pooled)
        # What equals its own surrogates is no link, however it ranks among the other links.
        adjusted[p_value == 1] = 1
        return Verdict(bits, corrected, p_value, adjusted)


def _pooled_p_values(
    flow: Flow, tested: Mask, draws: Draws, n_draws: int, centred: Floats
) -> Floats:
    """Rank each link among the surrogates of all links, which resolves far smaller p-values."""
    above = np.ones(len(centred))
    for block in _blocks(flow, n_draws):
        drawn = draws(block)[:, tested[block]]
        above += _at_least((drawn[1:] - drawn.mean(axis=0)).ravel(), centred)
    return above / (1 + (n_draws - 1) * len(centred))


def _at_least(values: Floats, thresholds: Floats) -> Indices:
    return len(values) - np.searchsorted(np.sort(values), thresholds - ZERO)


def _benjamini_hochberg(p_values: Floats) -> Floats:
    from scipy.stats import false_discovery_control

    return false_discovery_control(p_values)
