"""The evidence for each source of each target, given all the other terms."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.jit import kernel
from lesionlab.core.subroutines import subroutine
from lesionlab.information.links.direct.news import News, jackknife, weigh_news
from lesionlab.information.links.direct.regression import (
    PLAIN_PRICE,
    REDUNDANT,
    Regression,
    bar,
    evidence,
)
from lesionlab.information.links.direct.scales import begin
from lesionlab.information.links.direct.search import Search, select
from lesionlab.information.links.direct.terms import Strip, Terms
from lesionlab.information.links.direct.whitening import Whitener

# The degrees of freedom that a weak term costs the other sources, for each unit of its price.
_CHARGE = 2.0


class Verdicts(NamedTuple):
    """Results over [source, target], and working space.

    Attributes
    ----------
    evidence
        For the source, less the prices of its terms beyond that of one plain value.
    precision
        How well the source's slope is measured: 1 over its variance.
    back
        How many steps beyond its first lag the source's strongest term lies.
    unexplained
        The share of each target's variance that its regression leaves.
    """

    evidence: Floats
    precision: Floats
    back: Indices
    unexplained: Floats
    gains: Floats
    charges: Floats
    group: Indices

    @classmethod
    def of(cls, n_neurons: int, model: Regression) -> Self:
        evidence, precision = np.zeros((2, n_neurons, n_neurons))
        gains, charges = np.empty((2, len(model.chosen)))
        back, group = np.zeros(evidence.shape, np.intp), np.empty(len(model.chosen), np.intp)
        return cls(evidence, precision, back, np.ones(n_neurons), gains, charges, group)


@kernel
def weigh_sources(
    targets: Indices,
    scales: Floats,
    lags: Indices,
    barred: Mask,
    cut: float,
    model: Regression,
    terms: Terms,
    strip: Strip,
    search: Search,
    whitener: Whitener,
    news: News,
    verdicts: Verdicts,
) -> None:
    """Fill the verdicts of some targets. A ``barred`` neuron is not read within the step."""
    n_lags, width = terms.factors.shape
    for at in range(len(targets)):
        target = targets[at]
        begin(model, terms, strip, search.forms, scales[at])
        for source in range(len(lags)):
            too_soon = 0 if source == target else min(lags[source] - 1, n_lags)
            for back in range(max(too_soon, int(barred[source]))):
                bar(model, terms, source, back)
        select(model, terms, strip, search, target + width * (lags[target] == 0), cut)
        jackknife(news, model)
        _judge(model, whitener, news, verdicts, target, width, cut)


@subroutine
def _judge(
    model: Regression,
    whitener: Whitener,
    news: News,
    verdicts: Verdicts,
    target: int,
    width: int,
    cut: float,
) -> None:
    totals, chosen = model.totals[0], model.chosen
    gains, charges, group = verdicts.gains, verdicts.charges, verdicts.group
    unexplained, freedom = totals.unexplained + totals.floor, totals.freedom - totals.count
    verdicts.unexplained[target], charged = totals.unexplained, 0.0
    for row in range(totals.count):
        gains[row] = model.slopes[row] ** 2 / model.inverse[row, row]
        # A term too weak to be a link may be fitting noise, which costs the others some freedom.
        is_weak = evidence(gains[row], unexplained, freedom) < chosen[row].price + cut
        charges[row] = _CHARGE * chosen[row].price * is_weak
        charged += charges[row]
    for source in range(len(verdicts.evidence)):
        size = strongest = 0
        prices, left = -PLAIN_PRICE, freedom - charged
        for row in range(totals.count):
            if source != target and (chosen[row].owner == source or chosen[row].partner == source):
                if size == 0 or gains[row] > gains[strongest]:
                    strongest = row
                group[size] = row
                size += 1
                prices += chosen[row].price
                left += charges[row]
        left, novelty, found = max(left, 3.0), max(model.novelty[source], 0.0), 0.0
        if size:
            novelty = 1 / model.inverse[strongest, strongest]
            found = evidence(gains[strongest], unexplained, left) - prices
            if found > cut or size > 1:
                found = weigh_news(news, model, whitener, group[:size], left) - prices
        elif novelty > REDUNDANT:  # No link, but a score to rank it by.
            gain = model.matches[source] ** 2 / novelty
            found = min(evidence(gain, max(unexplained - gain, totals.floor), left), cut)
        verdicts.evidence[source, target] = found
        verdicts.precision[source, target] = novelty * left / unexplained
        verdicts.back[source, target] = max(chosen[strongest].term, 0) // width
