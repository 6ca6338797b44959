"""Direct links: the sources that help to predict a target, given all other neurons and lags.

For each target, `search` builds a `regression` on `terms`, with the target on one of its `scales`.
Each chosen source is then tested by its `news`, and `verdict` gathers the evidence.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.information.links.pairwise import Correction
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.links.rhythms import only_in_step

MAX_LAG = 100
_LEAST_FREEDOM = 8
# Each source has several terms that could be picked, so it counts as this many tests.
_CHANCES = 1.5
# A neuron of which the others leave less than this is a function of them, and so comes after them.
_DETERMINED = 0.05
# The variance of the slopes that links tend to have, between series of one size. It only ranks.
_USUAL_SLOPE = 0.01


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
    from lesionlab.information.links.direct.fitting import Fitting

    complete = prepared.life.samples(0)
    age, waiting = prepared.life.age[complete], can_receive & (lags == 0)
    n_lags = _affordable_lags(age, min(max(max_lag, lags.max()), MAX_LAG))
    n_lags = max(n_lags, 2) if waiting.any() else n_lags  # Their own past starts one lag later.
    rows = np.flatnonzero(age >= n_lags)
    course = prepared.course(complete[rows]) if len(rows) >= _LEAST_FREEDOM else None
    if course is None or len(rows) - course.leverage.sum() < _LEAST_FREEDOM:
        raise UndefinedError("the life is too short to look for direct links")
    n_tests = max(int(can_receive.sum()) * (len(lags) - 1), 1)
    cut = _cut(alpha / n_tests if correction == "max" else alpha)
    fitting = Fitting(prepared.values[complete], age, n_lags, course, can_receive, lags, cut)
    verdicts = fitting.verdicts

    fitting.weigh(can_receive & ~waiting, barred=np.zeros_like(waiting))
    # Within a step, time gives no direction. The neuron that those before it explain best is next.
    unordered = np.zeros_like(waiting)
    while waiting.any():
        fitting.weigh(waiting, barred=waiting)
        first = np.flatnonzero(waiting)[verdicts.unexplained[waiting].argmin()]
        waiting[first], unordered[first] = False, verdicts.unexplained[first] > _DETERMINED

    if correction == "fdr":
        cut = _step_up(verdicts.evidence[verdicts.evidence > cut], alpha / n_tests)
    delay = verdicts.back + np.minimum(lags, 1)[:, None]
    links = (verdicts.evidence > cut) & ~fitting.twins()[:, None]
    if (can_receive & (lags == 0)).any():
        is_unclear = can_receive[:, None] & (unordered[:, None] | unordered) | fitting.relays()
        links &= ~(is_unclear & (delay == 0))
    links &= ~only_in_step(prepared, links, delay)
    # As in a Bayes factor, a slope measured to be 0 counts against a link, and an unknown one not.
    score = verdicts.evidence - np.log1p(verdicts.precision * _USUAL_SLOPE)
    return DirectLinks(links, score, delay)


def _cut(level: float) -> float:
    """The evidence that an unlinked source exceeds with this probability."""
    return NormalDist().inv_cdf(max(level, 1e-200) / (2 * _CHANCES)) ** 2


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
