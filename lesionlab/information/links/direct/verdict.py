"""The evidence for each source of each target, given all the other terms."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.subroutines import subroutine
from lesionlab.information.links.direct.contrasts import fine_evidence
from lesionlab.information.links.direct.news import News, weigh_news
from lesionlab.information.links.direct.regression import (
    NOBODY,
    PLAIN_PRICE,
    REDUNDANT,
    Regression,
    evidence,
    gain_of,
)
from lesionlab.information.links.direct.rivals import Rivals, has_equal
from lesionlab.information.links.direct.terms import Terms
from lesionlab.information.links.direct.whitening import Whitener

# The degrees of freedom that a weak term costs the other sources, for each unit of its price.
_CHARGE = 1.2
# Unlinked neurons can swing together this often. Each further swing brings at most this evidence.
_CHANCE_SWINGS, _SWING = 5, 3.0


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
    charges: Floats
    group: Indices

    @classmethod
    def of(cls, n_neurons: int, model: Regression) -> Self:
        evidence, precision = np.zeros((2, n_neurons, n_neurons))
        charges, group = np.empty(len(model.chosen)), np.empty(len(model.chosen), np.intp)
        back = np.zeros(evidence.shape, np.intp)
        return cls(evidence, precision, back, np.ones(n_neurons), charges, group)


@subroutine
def judge(
    model: Regression,
    terms: Terms,
    rivals: Rivals,
    whitener: Whitener,
    news: News,
    verdicts: Verdicts,
    target: int,
    cut: float,
) -> None:
    """Fill the verdicts of a target whose terms are chosen."""
    totals, chosen, charges, group = model.totals[0], model.chosen, verdicts.charges, verdicts.group
    unexplained, freedom = totals.unexplained + totals.floor, totals.freedom - totals.count
    verdicts.unexplained[target], charged = totals.unexplained, 0.0
    for row in range(totals.count):
        # A term too weak to be a link may be fitting noise, which costs the others some freedom.
        is_weak = evidence(gain_of(model, row), unexplained, freedom) < chosen[row].price + cut
        charges[row] = _CHARGE * chosen[row].price * is_weak
        charged += charges[row]
    for source in range(len(verdicts.evidence)):
        size = strongest = 0
        prices, left = -PLAIN_PRICE, freedom - charged
        for row in range(totals.count):
            if source != target and (chosen[row].owner == source or chosen[row].partner == source):
                if size == 0 or gain_of(model, row) > gain_of(model, strongest):
                    strongest = row
                group[size] = row
                size += 1
                prices += chosen[row].price
                left += charges[row]
        left, novelty, found = max(left, 3.0), max(model.novelty[source], 0.0), 0.0
        if size:
            novelty = 1 / model.inverse[strongest, strongest]
            found = evidence(gain_of(model, strongest), unexplained, left)
            if found - prices > cut or size > 1:
                found = weigh_news(news, model, whitener, group[:size], left)
            if found - prices > cut and chosen[strongest].term != NOBODY:
                found = _cross_examine(model, terms, rivals, strongest, target, found, cut + prices)
            found -= prices
        elif novelty > REDUNDANT:  # No link, but a score to rank it by.
            gain = model.matches[source] * model.matches[source] / novelty
            found = min(evidence(gain, max(unexplained - gain, totals.floor), left), cut)
        verdicts.evidence[source, target] = found
        verdicts.precision[source, target] = novelty * left / unexplained
        verdicts.back[source, target] = chosen[strongest].back


@subroutine
def _cross_examine(
    model: Regression, terms: Terms, rivals: Rivals, row: int, target: int, found: float, cut: float
) -> float:
    """What is left of the evidence for a source whose strongest term is in ``row``."""
    kept = max(1 - model.chosen[row].doubt, 0.0)
    found *= kept * kept
    swings = max(terms.swings[model.chosen[row].owner], terms.swings[target])
    coarse = _SWING * max(swings - _CHANCE_SWINGS, 0)
    if coarse < cut:
        found = min(found, coarse + fine_evidence(rivals.contrasts, model, terms, row))
    return min(found, cut - 1e-9) if has_equal(rivals, model, terms, row) else found
