"""The evidence for each source in a target's regression, given all the other terms."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.jit import kernel
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import (
    add_scaled,
    dot,
    multiply,
    row_dots,
    set_scaled,
    subtract_rows,
)
from lesionlab.information.links.direct.compiling import subroutine
from lesionlab.information.links.direct.regression import (
    PLAIN_PRICE,
    REDUNDANT,
    Regression,
    evidence,
)
from lesionlab.information.links.direct.search import Search, begin, select
from lesionlab.information.links.direct.terms import Strip, Terms
from lesionlab.information.links.direct.whitening import Whitener, whiten


class Verdicts(NamedTuple):
    """Results over [target, source], and working space.

    Attributes
    ----------
    evidence
        For the source, less the prices of its terms beyond that of one plain value.
    precision
        How well a plain value's slope is measured: 1 over its variance.
    back
        How many steps beyond its first lag the source's strongest term lies.
    unexplained
        The share of each target's variance that its regression leaves.
    """

    evidence: Floats
    precision: Floats
    back: Indices
    unexplained: Floats
    leverage: Floats
    errors: Floats
    contribution: Floats
    gains: Floats
    charges: Floats
    group: Indices
    directions: Floats
    projected: Floats

    @classmethod
    def of(cls, terms: Terms, model: Regression, leverage: Floats) -> Self:
        n_neurons, length = terms.plain.shape
        return cls(
            evidence=np.zeros((n_neurons, n_neurons)),
            precision=np.zeros((n_neurons, n_neurons)),
            back=np.zeros((n_neurons, n_neurons), np.intp),
            unexplained=np.ones(n_neurons),
            leverage=leverage,
            errors=np.zeros(length),
            contribution=np.empty(length),
            gains=np.empty(len(model.chosen)),
            charges=np.empty(len(model.chosen)),
            group=np.empty(len(model.chosen), np.intp),
            directions=np.empty_like(model.inverse),
            projected=np.empty_like(model.series),
        )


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
    verdicts: Verdicts,
) -> None:
    """Fill the verdicts of some targets. A ``barred`` neuron is not read within the step."""
    n_neurons, width = len(lags), terms.base.shape[1]
    for at in range(len(targets)):
        target = targets[at]
        for term in range(0, len(model.novelty), WIDTH):
            store(model.novelty, term, 1.0)
        for source in range(n_neurons):
            too_soon = (
                int(barred[source]) if source == target else max(lags[source] - 1, barred[source])
            )
            for back in range(min(too_soon, len(terms.factors))):
                for column in range(source, 3 * n_neurons, n_neurons):
                    model.novelty[back * width + column] = -1.0
        begin(model, terms, strip, search, scales[at])
        select(model, terms, strip, search, target, target + width * (lags[target] == 0), cut)
        verdicts.unexplained[target] = model.totals[0].unexplained
        _weigh(model, terms, whitener, verdicts, target, cut)


@subroutine
def _weigh(
    model: Regression, terms: Terms, whitener: Whitener, verdicts: Verdicts, target: int, cut: float
) -> None:
    totals, chosen, group = model.totals[0], model.chosen, verdicts.group
    gains, charges = verdicts.gains, verdicts.charges
    unexplained, freedom = totals.unexplained + totals.floor, totals.freedom - totals.count
    charged = 0.0
    for row in range(totals.count):
        gains[row] = model.slopes[row] ** 2 / model.inverse[row, row]
        # A term too weak to be a link may be fitting noise, so it costs its price.
        is_weak = evidence(gains[row], unexplained, freedom) < chosen[row].price + cut
        charges[row] = chosen[row].price * is_weak
        charged += charges[row]
    _jackknife(model, verdicts)
    for source in range(len(terms.plain)):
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
                found = _robust_evidence(model, terms, whitener, verdicts, size, left) - prices
        elif novelty > REDUNDANT:
            gain = model.matches[source] ** 2 / novelty
            found = min(evidence(gain, max(unexplained - gain, totals.floor), left), cut)
        verdicts.evidence[target, source] = found
        verdicts.precision[target, source] = novelty * left / unexplained
        verdicts.back[target, source] = max(chosen[strongest].term, 0) // terms.base.shape[1]


@subroutine
def _jackknife(model: Regression, verdicts: Verdicts) -> None:
    """Each sample's squared error when the regression is fitted without it."""
    count, errors, length = model.totals[0].count, verdicts.errors, len(verdicts.errors)
    multiply(model.inverse, count, count, model.series, verdicts.projected, 0)
    for at in range(0, length, WIDTH):
        store(errors, at, 0.0)
        for row in range(at, count * length, length):
            store(
                errors,
                at,
                load(errors, at) + load(model.series, row) * load(verdicts.projected, row),
            )
    for sample in range(len(verdicts.leverage)):
        free = 1 - verdicts.leverage[sample]
        errors[sample] = free * (model.residual[sample] / max(free - errors[sample], 0.02)) ** 2


@subroutine
def _robust_evidence(
    model: Regression, terms: Terms, whitener: Whitener, verdicts: Verdicts, size: int, left: float
) -> float:
    """The evidence for what is new, at each step, in the contribution of a group of terms.

    A slow or rhythmic source resembles a target by chance far more often than its news does. The
    variance is the larger of the usual one and the jackknife's, which allows for uneven noise.
    """
    totals, group, directions = model.totals[0], verdicts.group, verdicts.directions
    news, weights, length = verdicts.contribution, model.weights, len(verdicts.contribution)
    for at in range(0, length, WIDTH):
        store(news, at, 0.0)
    for row in group[:size]:
        slot = whiten(whitener, model.series[row], model.chosen[row].term)
        add_scaled(news, whitener.whitened[slot], model.slopes[row])
    # Regress it on all chosen terms, and then take the group's own terms out of that regression.
    row_dots(model.series, totals.count, news, model.dots)
    row_dots(model.inverse, totals.count, model.dots, weights)
    for at in range(size):
        direction, row = directions[at], group[at]
        set_scaled(direction, model.inverse[row], 1.0)
        for earlier in range(at):
            pivot = group[earlier]
            add_scaled(
                direction, directions[earlier], -direction[pivot] / directions[earlier, pivot]
            )
        add_scaled(weights, direction, -weights[row] / direction[row])
    subtract_rows(news, weights, model.series, totals.count)
    gain = max(dot(news, 0, model.target, 0, length), 0.0) ** 2
    square = dot(news, 0, news, 0, length) + 1e-300
    for at in range(0, length, WIDTH):
        store(news, at, load(news, at) * load(news, at))
    uneven = dot(news, 0, verdicts.errors, 0, length) / square * (totals.freedom - totals.count)
    unexplained = max(totals.unexplained, uneven) + totals.floor * left / totals.freedom
    return evidence(gain / square, unexplained, left)
