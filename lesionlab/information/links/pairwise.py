"""The test of each pair of neurons for mutual information or transfer entropy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Literal, NamedTuple, get_args

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.information.estimators.plug_in import ZERO, plane_bits
from lesionlab.information.flow import Flow
from lesionlab.information.links.moves import Moves
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.links.rhythms import only_in_step
from lesionlab.information.links.time_course import TimeCourse
from lesionlab.information.links.whitening import Tested, samples_of, with_telling_context
from lesionlab.information.options import Estimator
from lesionlab.information.surrogates import circular_shifts

Correction = Literal["max", "fdr"] | None
TestName = Literal["surrogates", "chi2"]
# Bits into a slice of the targets, over [draw, target, source]: observed, then each surrogate.
Draws = Callable[[slice], Floats]

MAX_SURROGATES = 1_000_000
_GROUPS = 10
_MANY_LINKS = 200
_BLOCK_VALUES = 1 << 20


class Verdict(NamedTuple):
    """Arrays over [source, target], which mean something only for the tested links."""

    bits: Floats
    corrected: Floats
    p_value: Floats
    adjusted: Floats
    significant: Mask
    score: Floats
    n_samples: int


@dataclass(frozen=True)
class LinkTest:
    """The options of a test of links, checked once; see `link_significance`."""

    test: TestName = "surrogates"
    surrogates: int | None = None
    alpha: float = 0.05
    correction: Correction = "max"
    whiten: bool = True

    def __post_init__(self) -> None:
        check_choice("test", self.test, get_args(TestName))
        check_choice("correction", self.correction, ("max", "fdr", None))
        check_choice("whiten", self.whiten, (True, False))
        if not (isinstance(self.alpha, Real) and 0 < self.alpha < 1):
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}.")
        if self.surrogates is not None:
            check_count("surrogates", self.surrogates, maximum=MAX_SURROGATES)
        if self.test == "surrogates" and self.count(0) < self.fewest:
            raise InputError(
                f"No p-value from {self.count(0)} surrogates can reach alpha={self.alpha}. "
                f"Use at least {self.fewest}."
            )

    @property
    def fewest(self) -> int:
        """The number of surrogates with which a p-value can just reach alpha."""
        return math.ceil(1 / self.alpha - 1 - 1e-9)

    def count(self, n_links: int) -> int:
        """How many surrogates to draw for a family of links."""
        # The largest score of many links varies little, so fewer surrogates fix the cut as well.
        above_the_cut = 5 if n_links > _MANY_LINKS else 10
        usual = math.ceil(above_the_cut / min(self.alpha, 0.05) - 1e-9) - 1
        return int(self.surrogates or min(usual, MAX_SURROGATES))

    def check_fits(self, estimator: Estimator) -> None:
        if self.test == "chi2" and estimator.estimator == "ksg":
            raise InputError("estimator='ksg' has no chi-square test. Use test='surrogates'.")

    def links(
        self,
        prepared: Prepared,
        estimator: Estimator,
        measure: Tested,
        candidates: Mask,
        lags: int | Indices,
        seed: int,
        given: Sequence[int] = (),
        stand_ins: Sequence[Prepared] = (),
    ) -> Verdict:
        """Test the links marked in ``candidates[source, target]``, as one family.

        Sources are read ``lags`` steps back. ``given`` lists neurons to condition on, and
        ``stand_ins`` are surrogates to use instead of drawn ones. Storage has one row of sources.
        """
        self.check_fits(estimator)
        flow_of = partial(samples_of, measure, estimator, lags, given, self.whiten, seed)
        flow, rows, is_whitened = flow_of(prepared)
        is_mutual = measure == "mi" and not np.any(lags)
        directed = _oriented(candidates, flow.source) if is_mutual else candidates
        targets = np.flatnonzero(directed.any(axis=0))
        if not len(targets):
            blank = np.full(candidates.shape, np.nan)
            return Verdict(blank, blank, blank, blank, candidates, blank, len(rows))
        flow, tested = flow.into(targets), np.ascontiguousarray(directed.T[targets])
        if is_whitened and flow.n_levels and self.test == "surrogates":
            flow = with_telling_context(flow, prepared, rows, len(flow.context) == 1 and not given)
        if self.test == "chi2":
            declared = None if is_whitened else estimator.n_levels
            columns = self._by_chi_square(flow, tested, declared)
        elif stand_ins:
            flows = [flow, *(flow_of(each)[0].into(targets) for each in stand_ins)]
            columns = self.ranked(partial(_replaced, flows), len(flows), tested, len(rows))
        elif measure == "storage":
            columns = self.ranked(*self._shuffles(flow, seed), tested, len(rows))
        else:
            # Small rotations are needed to hold the error rate, unless the target is white.
            count, skip_near = self.count(int(tested.sum())), is_whitened and measure == "te"
            moves = Moves.drawn(prepared, rows, count, self.fewest, seed, skip_near)
            is_linear = is_whitened and not (flow.n_levels or flow.search)
            draws = partial(_moved, flow, moves, prepared.course(rows) if is_linear else None)
            columns = self.ranked(draws, moves.n_draws, tested, len(rows), moves.groups)
        laid_out = np.full((len(columns), *candidates.shape), np.nan)
        laid_out[:, :, targets] = columns.transpose(0, 2, 1)
        if is_whitened and not stand_ins:
            p_values = laid_out[2:4]
            passed = directed & (p_values[1] <= self.alpha)
            p_values[:, only_in_step(prepared, passed, np.reshape(lags, (-1, 1)))] = 1
        if is_mutual:
            laid_out = np.where(directed, laid_out, laid_out.transpose(0, 2, 1))
        bits, corrected, p_value, adjusted, score = laid_out
        significant = candidates & (adjusted <= self.alpha) & (bits > 0)
        return Verdict(bits, corrected, p_value, adjusted, significant, score, len(rows))

    def _shuffles(self, flow: Flow, seed: int) -> tuple[Draws, int]:
        shifts = circular_shifts(len(flow.source), self.count(flow.source.shape[1]), seed)
        if len(shifts) <= self.fewest:
            raise UndefinedError(
                f"the life is too short for the test, which needs {self.fewest + 1} samples"
            )
        return lambda targets: flow.into(targets).bits(shifts), len(shifts)

    def _by_chi_square(self, flow: Flow, tested: Mask, n_levels: int | None) -> Floats:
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
        return np.stack([bits, bits - freedom / scale, p_value, adjusted, bits])

    def ranked(
        self,
        draws: Draws,
        n_draws: int,
        tested: Mask,
        n_samples: int,
        groups: Indices | None = None,
    ) -> Floats:
        """The first four arrays of a `Verdict` and its score, over [target, source].

        Each draw is scored against those of the other ``groups``. By default these are of equal
        size, so that the data is treated like any surrogate, and the test is exact.
        """
        bits, corrected, p_value, adjusted, score = columns = np.empty((5, *tested.shape))
        groups = np.arange(n_draws) * min(_GROUPS, n_draws) // n_draws if groups is None else groups
        scored = partial(_scored, draws, groups, tested, n_samples)
        maxima = np.full(n_draws, -np.inf)
        for block, observed, (total, reached), scores in scored():
            bits[block], score[block], p_value[block] = observed, scores[0], reached / n_draws
            corrected[block] = (observed * n_draws - total) / (n_draws - 1)
            np.maximum(maxima, scores.max(axis=(1, 2)), out=maxima)
        adjusted[:] = p_value
        if self.correction == "max":
            adjusted[tested] = np.maximum(
                _at_least(maxima, score[tested]) / n_draws, p_value[tested]
            )
        elif self.correction == "fdr":
            # Among the surrogates of all links, a rank resolves far smaller p-values.
            above = np.ones(np.count_nonzero(tested))
            for *_, scores in scored():
                above += _at_least(scores[1:].ravel(), score[tested])
            adjusted[tested] = _benjamini_hochberg(above / (1 + (n_draws - 1) * len(above)))
        # What equals its own surrogates is no link, however it ranks among the other links.
        adjusted[p_value == 1] = 1
        return columns


def _oriented(pairs: Mask, samples: Array) -> Mask:
    """Each pair in one direction, which decides whose samples move, whatever the neurons' order."""
    pairs = pairs | pairs.T
    content = np.sqrt(np.arange(len(samples))) @ samples
    # Neurons in many pairs come last, so that inputs need not be targets.
    rank = np.lexsort([content, pairs.sum(axis=0)]).argsort()
    return pairs & (rank[:, None] < rank)


def _scored(
    draws: Draws, groups: Indices, tested: Mask, n_samples: int
) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
    """For a few targets at a time, so that memory does not grow with surrogates times links.

    Yields their slice, their observed bits, the sums of `standardise`, and each draw's scores.
    """
    from lesionlab.information.links.pairwise_kernels import standardise

    n_draws = len(groups)
    size = max(1, _BLOCK_VALUES // (n_draws * tested.shape[1]))
    for first in range(0, len(tested), size):
        block = slice(first, first + size)
        drawn = np.ascontiguousarray(draws(block))
        observed, sums = drawn[0].copy(), np.zeros((2, *drawn.shape[1:]))
        flat, links = drawn.reshape(n_draws, -1), tested[block].ravel()
        standardise(flat, groups, links, n_samples, ZERO, sums.reshape(2, -1))
        yield block, observed, sums, drawn


def _moved(flow: Flow, moves: Moves, course: TimeCourse | None, targets: slice) -> Floats:
    """A rotation gives a slow source a new time course, which the target cannot share any more.

    That would lower the surrogates' correlations, so a ``course`` is removed from each draw.
    """
    flow, n_draws = flow.into(targets), moves.n_draws
    if flow.n_levels is not None:
        samples = flow.source, flow.target, flow.context
        if (bits := plane_bits(*samples, flow.n_levels, moves.pieces, n_draws)) is not None:
            return bits
    # Any estimator takes several surrogates as so many more sources.
    (n_samples, n_sources), parts = flow.source.shape, []
    size = max(1, _BLOCK_VALUES // 3 // flow.source.size)
    for first in range(0, n_draws, size):
        orders = moves.orders(first, min(first + size, n_draws))
        sources = flow.source.take(orders.T, axis=0).reshape(n_samples, -1)
        if course is not None:
            course.remove(sources)
        bits = replace(flow, source=sources).bits()
        parts.append(bits.reshape(-1, len(orders), n_sources).swapaxes(0, 1))
    return np.concatenate(parts)


def _replaced(flows: list[Flow], targets: slice) -> Floats:
    """The first flow's targets, against the sources of each flow."""
    observed = flows[0].into(targets)
    n_levels = observed.n_levels and max(flow.n_levels or 0 for flow in flows)
    swapped = (
        replace(observed, source=flow.into(targets).source, n_levels=n_levels) for flow in flows
    )
    return np.concatenate([flow.bits() for flow in swapped])


def _at_least(values: Floats, thresholds: Floats) -> Indices:
    return len(values) - np.searchsorted(np.sort(values), thresholds - 1e-9)


def _benjamini_hochberg(p_values: Floats) -> Floats:
    from scipy.stats import false_discovery_control

    return false_discovery_control(p_values)
