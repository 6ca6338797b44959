"""The arrays of one life that the kernels work on."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.information.links.direct.algebra import padded, zeros
from lesionlab.information.links.direct.news import News
from lesionlab.information.links.direct.regression import Regression
from lesionlab.information.links.direct.scales import scales_of
from lesionlab.information.links.direct.search import Search
from lesionlab.information.links.direct.terms import N_FUNCTIONS, Strip, Terms, expand
from lesionlab.information.links.direct.verdict import Verdicts, weigh_sources
from lesionlab.information.links.direct.whitening import Whitener
from lesionlab.information.links.time_course import TimeCourse


class Fitting:
    """``values`` is over [step, neuron]. The samples are the steps of ``age >= n_lags``."""

    def __init__(
        self,
        values: Floats,
        age: Indices,
        n_lags: int,
        course: TimeCourse,
        can_receive: Mask,
        lags: Indices,
        cut: float,
    ) -> None:
        (n_steps, n_neurons), rows = values.shape, np.flatnonzero(age >= n_lags)
        self._lags, self._cut = lags, cut
        self._values = values = np.ascontiguousarray(values.T)
        values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
        values -= values.mean(axis=1, keepdims=True)
        self._normal = np.empty_like(values)
        base = zeros(n_steps, padded(N_FUNCTIONS * n_neurons))
        expand(values, values.argsort(), _normal_scores(n_steps), lags == 0, self._normal, base)
        strip = Strip.of(course)
        self._terms = terms = Terms.of(base, n_neurons, rows, n_lags, strip)
        model = Regression.of(terms, len(rows) - course.leverage.sum())
        search, news = Search.of(terms, model, can_receive), News.of(model, course.leverage)
        self._parts = model, terms, strip, search, Whitener.of(terms, age[rows] - n_lags), news
        self.verdicts = Verdicts.of(n_neurons, model)

    def weigh(self, which: Mask, barred: Mask) -> None:
        """Fill the verdicts of some targets. A ``barred`` neuron is not read within the step."""
        targets = np.flatnonzero(which)
        scales = scales_of(self._values[targets], self._normal[targets])
        weigh_sources(targets, scales, self._lags, barred, self._cut, *self._parts, self.verdicts)

    def twins(self) -> Mask:
        """The neurons that another copies exactly, so that nothing can tell which is a source."""
        alike = np.abs(self._terms.overlaps[:, : len(self._lags)]) > 1 - 1e-10
        return (alike & (self._lags == self._lags[:, None])).sum(axis=1) > 1

    def relays(self) -> Mask:
        """The pairs among three or more neurons that rise and fall as one, in any order."""
        scores = self._normal / (np.linalg.norm(self._normal, axis=1, keepdims=True) + 1e-300)
        alike = np.abs(scores @ scores.T) > 0.999
        return alike & (alike.sum(axis=1) > 2)


def _normal_scores(n_steps: int) -> Floats:
    """For each half rank. Tukey's lambda distribution is within 1% of the normal, and quicker."""
    powers = (np.arange(2 * n_steps + 1) / (2 * n_steps)) ** 0.14
    return 4.91 * (powers - powers[::-1])
