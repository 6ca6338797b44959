"""The arrays of one life, and the kernel that works on them."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.jit import kernel
from lesionlab.core.subroutines import subroutine
from lesionlab.information.links.direct.description import describe
from lesionlab.information.links.direct.news import News, study_errors
from lesionlab.information.links.direct.regression import Regression, bar
from lesionlab.information.links.direct.scales import begin, logarithms_of
from lesionlab.information.links.direct.search import Search, select
from lesionlab.information.links.direct.terms import Strip, Terms
from lesionlab.information.links.direct.verdict import Verdicts, judge
from lesionlab.information.links.direct.whitening import Whitener
from lesionlab.information.links.time_course import TimeCourse


class Fitting(NamedTuple):
    """``cut`` is the least evidence that can make a link."""

    lags: Indices
    cut: float
    is_described: Mask
    terms: Terms
    strip: Strip
    model: Regression
    search: Search
    whitener: Whitener
    news: News
    verdicts: Verdicts

    @classmethod
    def of(
        cls,
        values: Floats,
        age: Indices,
        n_lags: int,
        course: TimeCourse,
        can_receive: Mask,
        lags: Indices,
        cut: float,
    ) -> Self:
        """``values`` is over [step, neuron]. The samples are the steps of ``age >= n_lags``."""
        values, rows = values.T.copy(), np.flatnonzero(age >= n_lags)
        values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
        values -= values.mean(axis=1, keepdims=True)
        terms = Terms.of(values, lags == 0, rows, n_lags)
        model = Regression.of(terms, len(rows) - course.leverage.sum())
        return cls(
            lags,
            cut,
            np.zeros(1, bool),
            terms,
            Strip.of(course),
            model,
            Search.of(terms, model, can_receive),
            Whitener.of(terms, age[rows] - n_lags),
            News.of(model, course.leverage),
            Verdicts.of(len(lags), model),
        )

    def weigh(self, which: Mask, barred: Mask) -> None:
        """Fill the verdicts of some targets. A ``barred`` neuron is not read within the step."""
        targets = np.flatnonzero(which)
        _weigh(self, targets, logarithms_of(self.terms.values[targets]), barred)

    def twins(self) -> Mask:
        """The neurons that another copies exactly, so that nothing can tell which is a source."""
        alike = np.abs(self.terms.overlaps[:, : len(self.lags)]) > 1 - 1e-10
        return (alike & (self.lags == self.lags[:, None])).sum(axis=1) > 1

    def relays(self) -> Mask:
        """The pairs of neurons that rise and fall as one, and each neuron with itself."""
        normal = self.terms.normal
        scores = normal / (np.linalg.norm(normal, axis=1, keepdims=True) + 1e-300)
        return np.abs(scores @ scores.T) > 0.999


@kernel
def _weigh(fitting: Fitting, targets: Indices, logarithms: Floats, barred: Mask) -> None:
    _weigh_targets(fitting, targets, logarithms, barred)


@subroutine
def _weigh_targets(fitting: Fitting, targets: Indices, logarithms: Floats, barred: Mask) -> None:
    terms, strip, model, search = fitting.terms, fitting.strip, fitting.model, fitting.search
    lags, cut, news, verdicts = fitting.lags, fitting.cut, fitting.news, fitting.verdicts
    if not fitting.is_described[0]:
        describe(terms, strip)
        fitting.is_described[0] = True
    for at in range(len(targets)):
        target = targets[at]
        begin(model, terms, strip, search.forms, target, logarithms[at])
        for source in range(len(lags)):
            too_soon = 0 if source == target else min(lags[source] - 1, len(terms.factors))
            for back in range(max(too_soon, int(barred[source]))):
                bar(model, terms, source, back)
        select(model, terms, strip, search, target, cut)
        study_errors(news, model)
        judge(model, terms, search.rivals, fitting.whitener, news, verdicts, target, cut)
