"""Direct links: the sources that help to predict a target, given all other neurons and lags.

For each target, `search` builds a `regression` on `terms`, with the target on one of its `scales`.
Each chosen source is then tried against its `rivals`, in `contrasts` between like samples, and
tested by its `news`. `verdict` gathers the evidence.
"""

from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.links.ranking import Correction
from lesionlab.information.links.rhythms import only_in_step

if TYPE_CHECKING:
    from lesionlab.information.links.direct.fitting import Fitting

MAX_LAG = 100
_LEAST_FREEDOM = 8
# Each source has several terms that could be picked, so it counts as this many tests.
_CHANCES = 1.5
# A neuron of which the others leave less than this is a function of them, and so comes after them.
_DETERMINED = 0.01
# Of two relays, either could come first unless it leaves this many times as much, beyond rounding.
_TIED, _ROUNDING = 3.0, 1e-6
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
    age, at_once = prepared.life.age[complete], can_receive & (lags == 0)
    n_lags = _affordable_lags(age, min(max(max_lag, lags.max()), MAX_LAG))
    n_lags = max(n_lags, 2) if at_once.any() else n_lags  # Their own past starts one lag later.
    rows = np.flatnonzero(age >= n_lags)
    course = prepared.course(complete[rows]) if len(rows) >= _LEAST_FREEDOM else None
    if course is None or len(rows) - course.leverage.sum() < _LEAST_FREEDOM:
        raise UndefinedError("the life is too short to look for direct links")
    n_tests = max(int(can_receive.sum()) * (len(lags) - 1), 1)
    cut_for = partial(_cut, alpha, correction, n_tests)
    values, least_cut = prepared.values[complete], cut_for(n_tests)
    fitting = Fitting.of(values, age, n_lags, course, can_receive, lags, least_cut)
    verdicts = fitting.verdicts

    fitting.weigh(can_receive & ~at_once, barred=np.zeros_like(at_once))
    is_unclear = _order_within_step(fitting, at_once, can_receive) if at_once.any() else False

    # Each link loosens the cut for the others. Holm starts from no links, and the FDR from all.
    count = n_tests if correction == "fdr" else 0
    while (links := verdicts.evidence > cut_for(count)).sum() != count:
        count = int(links.sum())
    delay = verdicts.back + np.minimum(lags, 1)[:, None]
    links &= ~fitting.twins()[:, None] & ~(is_unclear & (delay == 0))
    links &= ~only_in_step(prepared, links, delay)
    # As in a Bayes factor, a slope measured to be 0 counts against a link, and an unknown one not.
    score = verdicts.evidence - np.log1p(verdicts.precision * _USUAL_SLOPE)
    return DirectLinks(links, score, delay)


def _order_within_step(fitting: "Fitting", at_once: Mask, can_receive: Mask) -> Mask:
    """Weigh the targets that act at once. Gives the links within a step that remain unclear.

    Time gives them no order, so the neuron that those before it explain best comes next.
    """
    waiting, unexplained, relays = at_once.copy(), fitting.verdicts.unexplained, fitting.relays()
    is_noisy, is_tied = np.zeros((2, len(waiting)), bool)
    while waiting.any():
        fitting.weigh(waiting, barred=waiting)
        first = np.flatnonzero(waiting)[unexplained[waiting].argmin()]
        is_noisy[first] = unexplained[first] > _DETERMINED
        as_good = waiting & relays[first] & (unexplained < _TIED * unexplained[first] + _ROUNDING)
        if as_good.sum() > 1:
            is_tied |= as_good
        waiting[first] = False
    in_chain = relays & (relays.sum(axis=1) > 2)
    return can_receive[:, None] & (is_noisy[:, None] | is_noisy) | is_tied | in_chain


def _cut(alpha: float, correction: Correction, n_tests: int, n_links: int) -> float:
    """The evidence that a link needs, where there are ``n_links``."""
    if correction == "max":
        alpha /= max(n_tests - n_links, (n_tests + 1) // 2)
    elif correction == "fdr":
        alpha *= n_links / n_tests
    return NormalDist().inv_cdf(max(alpha, 1e-200) / (2 * _CHANCES)) ** 2


def _affordable_lags(age: Indices, most: int) -> int:
    """As many lags as leave half of the steps as samples, and seven samples for each lag."""
    samples = np.bincount(age)[::-1].cumsum()[::-1][: most + 1]
    enough = (2 * samples >= len(age)) & (samples >= 7 * np.arange(len(samples)))
    return max(1, int(np.count_nonzero(enough)) - 1)
