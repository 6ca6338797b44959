"""The test of each pair of neurons for mutual information or transfer entropy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Literal, NamedTuple, get_args

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.information.estimators.plug_in import plane_bits
from lesionlab.information.flow import Flow
from lesionlab.information.links.moves import Moves
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.links.ranking import (
    BLOCK_VALUES,
    Correction,
    Draws,
    Ranking,
    benjamini_hochberg,
)
from lesionlab.information.links.rhythms import only_in_step
from lesionlab.information.links.time_course import TimeCourse
from lesionlab.information.links.whitening import Tested, samples_of, with_telling_context
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import by_content
from lesionlab.information.surrogates import circular_shifts

TestName = Literal["surrogates", "chi2"]

MAX_SURROGATES = 1_000_000
_MANY_LINKS = 200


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
        else:
            draws: Draws
            groups = None
            if stand_ins:
                flows = [flow, *(flow_of(each)[0].into(targets) for each in stand_ins)]
                draws, n_draws = partial(_replaced, flows), len(flows)
            elif measure == "storage":
                draws, n_draws = self._shuffles(flow, seed)
            else:
                # Small rotations are needed to hold the error rate, unless the target is white.
                count, skip_near = self.count(int(tested.sum())), is_whitened and measure == "te"
                moves = Moves.drawn(prepared, rows, count, self.fewest, seed, skip_near)
                is_linear = is_whitened and not (flow.n_levels or flow.search)
                draws = partial(_moved, flow, moves, prepared.course(rows) if is_linear else None)
                n_draws, groups = moves.n_draws, moves.groups
            # The noise of KSG falls only with the root of the samples.
            n_samples = len(rows) ** 0.5 if flow.search else len(rows)
            ranking = Ranking(draws, n_draws, tested, n_samples, groups)
            columns = ranking.columns(self.correction, 1 if self.surrogates else self.alpha)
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
        return partial(_shuffled, flow, shifts), len(shifts)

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
            adjusted[tested] = benjamini_hochberg(p_value[tested])
        return np.stack([bits, bits - freedom / scale, p_value, adjusted, bits])


def _oriented(pairs: Mask, samples: Array) -> Mask:
    """Each pair in one direction, which decides whose samples move, whatever the neurons' order."""
    pairs = pairs | pairs.T
    # Neurons in many pairs come last, so that inputs need not be targets.
    rank = np.lexsort([by_content(samples), pairs.sum(axis=0)]).argsort()
    return pairs & (rank[:, None] < rank)


def _moved(
    flow: Flow, moves: Moves, course: TimeCourse | None, draws: range, targets: slice
) -> Floats:
    """A rotation gives a slow source a new time course, which the target cannot share any more.

    That would lower the surrogates' correlations, so a ``course`` is removed from each draw.
    """
    flow = flow.into(targets)
    if flow.n_levels is not None:
        samples = flow.source, flow.target, flow.context
        if (bits := plane_bits(*samples, flow.n_levels, moves.of(draws), len(draws))) is not None:
            return bits
    # Any estimator takes several surrogates as so many more sources.
    (n_samples, n_sources), parts = flow.source.shape, []
    size = max(1, BLOCK_VALUES // 3 // flow.source.size)
    for first in range(0, len(draws), size):
        orders = moves.orders(draws[first : first + size])
        sources = flow.source.take(orders.T, axis=0).reshape(n_samples, -1)
        if course is not None:
            course.remove(sources)
        bits = replace(flow, source=sources).bits()
        parts.append(bits.reshape(-1, len(orders), n_sources).swapaxes(0, 1))
    return np.concatenate(parts)


def _shuffled(flow: Flow, shifts: Indices, draws: range, targets: slice) -> Floats:
    """Storage takes its first shift for the data, so each range of draws is given that too."""
    later = shifts[max(draws.start, 1) : draws.stop]
    return flow.into(targets).bits(np.append(0, later))[-len(draws) :]


def _replaced(flows: list[Flow], draws: range, targets: slice) -> Floats:
    """The first flow's targets, against the sources of each flow."""
    observed = flows[0].into(targets)
    n_levels = observed.n_levels and max(flow.n_levels or 0 for flow in flows)
    swapped = (
        replace(observed, source=flow.into(targets).source, n_levels=n_levels)
        for flow in flows[draws.start : draws.stop]
    )
    return np.concatenate([flow.bits() for flow in swapped])
