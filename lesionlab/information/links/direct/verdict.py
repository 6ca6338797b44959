"""The evidence for each source in a target's regression, given all the other terms."""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.jit import kernel
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import (
    add_scaled,
    aligned,
    clear,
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
    bar,
    evidence,
)
from lesionlab.information.links.direct.scales import begin
from lesionlab.information.links.direct.search import Search, select
from lesionlab.information.links.direct.terms import Strip, Terms
from lesionlab.information.links.direct.whitening import Whitener, best_echo, whiten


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
    alone: Indices
    n_alone: Indices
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
            errors=aligned(length),
            alone=np.empty(length, np.intp),
            n_alone=np.zeros(1, np.intp),
            contribution=aligned(length),
            gains=np.empty(len(model.chosen)),
            charges=np.empty(len(model.chosen)),
            group=np.empty(len(model.chosen), np.intp),
            directions=np.empty_like(model.inverse),
            projected=aligned(*model.series.shape),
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
        begin(model, terms, strip, search.forms, scales[at])
        for source in range(n_neurons):
            too_soon = 0 if source == target else min(lags[source] - 1, len(terms.factors))
            for back in range(max(too_soon, int(barred[source]))):
                bar(model, terms, source, back)
        select(model, terms, strip, search, target + width * (lags[target] == 0), cut)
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
    verdicts.n_alone[0] = 0
    for sample in range(len(verdicts.leverage)):
        free = 1 - verdicts.leverage[sample]
        if errors[sample] > 0.9 * free:
            verdicts.alone[verdicts.n_alone[0]] = sample
            verdicts.n_alone[0] += 1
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
    clear(news)
    is_rhythmic = False
    for row in group[:size]:
        slot = whiten(whitener, model.series[row], model.chosen[row].term)
        add_scaled(news, whitener.whitened[slot], model.slopes[row])
        is_rhythmic |= whitener.is_rhythmic[slot]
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
    match = dot(news, 0, model.target, 0, length)
    if is_rhythmic:
        # What a shared period makes comes back a period later, and what a link makes does not.
        rest = verdicts.projected[0]
        set_scaled(rest, model.target, 1.0)
        set_scaled(weights, model.slopes, 1.0)
        for at in range(size):
            add_scaled(weights, directions[at], -weights[group[at]] / directions[at, group[at]])
        subtract_rows(rest, weights, model.series, totals.count)
        shortest = len(terms.factors) + 1
        match -= max(best_echo(whitener, news, rest, shortest), best_echo(whitener, rest, news, shortest))
    gain = max(match, 0.0) ** 2
    square = dot(news, 0, news, 0, length) + 1e-300
    for at in range(0, length, WIDTH):
        store(news, at, load(news, at) * load(news, at))
    uneven = dot(news, 0, verdicts.errors, 0, length)
    peaked = max(dot(news, 0, news, 0, length) / square**2 - 3 / len(verdicts.leverage), 0.0)
    uneven += gain * peaked * (totals.unexplained / (totals.unexplained + gain / square)) ** 8
    for sample in verdicts.alone[: verdicts.n_alone[0]]:
        uneven += gain * (news[sample] / square) ** 2
    uneven *= (totals.freedom - totals.count) / square
    unexplained = max(totals.unexplained, uneven) + totals.floor * left / totals.freedom
    return evidence(gain / square, unexplained, left)
