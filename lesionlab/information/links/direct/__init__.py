"""Direct links: the sources that help to predict a target, given all other neurons and lags."""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.information.links.pairwise import Correction
from lesionlab.information.links.preparation import Prepared

MAX_LAG = 100
MIN_FREEDOM = 8
# Each source has several chances to be picked, so the cut is that for this many times the tests.
_SELECTION = 2.5
# A neuron that the others explain this well is a function of them, and so comes after them.
_DETERMINED = 0.05


class DirectLinks(NamedTuple):
    """Over [source, target]. ``score`` ranks all candidates; ``delay`` holds at the links."""

    links: Mask
    score: Floats
    delay: Indices


def direct_links(
    prepared: Prepared,
    can_receive: Mask,
    lags: Indices,
    max_lag: int,
    alpha: float,
    correction: Correction,
) -> DirectLinks:
    """``lags`` is the number of steps after which each neuron first acts, which may be 0."""
    from lesionlab.information.links.direct.algebra import aligned, padded
    from lesionlab.information.links.direct.regression import Regression
    from lesionlab.information.links.direct.scales import scales_of
    from lesionlab.information.links.direct.search import Search
    from lesionlab.information.links.direct.terms import N_FUNCTIONS, Strip, Terms, expand
    from lesionlab.information.links.direct.verdict import Verdicts, weigh_sources
    from lesionlab.information.links.direct.whitening import Whitener

    complete = prepared.life.samples(0)
    age, values = prepared.life.age[complete], np.ascontiguousarray(prepared.values[complete].T)
    values -= values.mean(axis=1, keepdims=True)
    n_neurons, n_steps = values.shape
    waiting = can_receive & (lags == 0)
    n_lags = max(_affordable_lags(age, max(max_lag, lags.max())), 1 + waiting.any())
    rows = np.flatnonzero(age >= n_lags)
    course = prepared.course(complete[rows]) if len(rows) >= MIN_FREEDOM else None
    if course is None or (freedom := len(rows) - course.leverage.sum()) < MIN_FREEDOM:
        raise UndefinedError("the life is too short to look for direct links")

    normal, base = np.empty_like(values), aligned(n_steps, padded(N_FUNCTIONS * n_neurons))
    expand(values, values.argsort(), _normal_scores(n_steps), lags == 0, normal, base)
    strip = Strip.of(course)
    terms = Terms.of(base, n_neurons, rows, n_lags, strip)
    model = Regression.of(terms, freedom)
    verdicts = Verdicts.of(terms, model, course.leverage)
    space = model, terms, strip, Search.of(terms, model, can_receive), Whitener.of(terms, age[rows] - n_lags)
    n_tests = max(np.count_nonzero(can_receive) * (n_neurons - 1), 1)
    cut = _cut(alpha / n_tests if correction == "max" else alpha)

    def weigh(which: Mask, barred: Mask) -> None:
        targets = np.flatnonzero(which)
        scales = scales_of(values[targets], normal[targets])
        weigh_sources(targets, scales, lags, barred, cut, *space, verdicts)

    weigh(can_receive & ~waiting, np.zeros_like(waiting))
    unordered = np.zeros_like(waiting)
    while waiting.any():
        weigh(waiting, waiting)
        first = np.flatnonzero(waiting)[verdicts.unexplained[waiting].argmin()]
        waiting[first], unordered[first] = False, verdicts.unexplained[first] > _DETERMINED
    delay = verdicts.back.T + np.minimum(lags, 1)[:, None]
    if correction == "fdr":
        cut = _step_up(verdicts.evidence[verdicts.evidence > cut], alpha / n_tests)
    links = cut < verdicts.evidence.T
    both_at_once = np.outer(can_receive, lags == 0) & (delay == 0)
    links &= ~(both_at_once & (unordered[:, None] | unordered))
    score = verdicts.evidence - np.log1p(verdicts.precision * 0.01)
    return DirectLinks(links, score.T, delay)


def _cut(level: float) -> float:
    """The evidence that an unlinked source exceeds with this probability."""
    return NormalDist().inv_cdf(max(level, 1e-200) / (2 * _SELECTION)) ** 2


def _step_up(evidence: Floats, level: float) -> float:
    """Benjamini and Hochberg's cut, where ``level`` is the rate over the number of tests."""
    for count, found in zip(range(len(evidence), 0, -1), np.sort(evidence), strict=True):
        if found > (cut := _cut(level * count)):
            return cut
    return np.inf


def _affordable_lags(age: Indices, most: int) -> int:
    """As many lags as leave half of the steps as samples, and seven samples for each lag."""
    samples = np.bincount(age)[::-1].cumsum()[::-1][: most + 1]
    enough = (2 * samples >= len(age)) & (samples >= 7 * np.arange(len(samples)))
    return max(1, int(np.count_nonzero(enough)) - 1)


@lru_cache(maxsize=8)
def _normal_scores(n_steps: int) -> Floats:
    """For each half rank. Tukey's lambda distribution is within 1% of the normal, and quicker."""
    powers = (np.arange(2 * n_steps + 1) / (2 * n_steps)) ** 0.14
    return 4.91 * (powers - powers[::-1])
