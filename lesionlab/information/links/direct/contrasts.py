"""Checks of a link that assume no shape, since they compare samples that are alike in some way.

Whatever two such samples share drops out of their difference. A true link still has its slope in
what is left, and a link that stood for the shared part loses it.
"""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, load, store
from lesionlab.information.links.direct.algebra import add_scaled, clear, dot, zeros
from lesionlab.information.links.direct.regression import NOBODY, Regression
from lesionlab.information.links.direct.terms import Terms

# Neighbouring differences share a sample, which raises the variance of their sum by this factor.
_OVERLAP = 1.5
# A change from one step to the next is a jump if its square is this many times the mean.
_JUMP = 4.0


class Contrasts(NamedTuple):
    """
    Attributes
    ----------
    effect
        What the source adds to the fit of each sample.
    probes, effects, residuals
        For each pair of samples, the difference in the source's term (with its time course left
        in), in its effect, and in the residual.
    """

    steps: Indices
    effect: Floats
    probes: Floats
    effects: Floats
    residuals: Floats

    @classmethod
    def of(cls, terms: Terms) -> Self:
        return cls(np.arange(len(terms.base)), *zeros(4, terms.plain.shape[1]))


@subroutine
def lost_along(
    contrasts: Contrasts, model: Regression, terms: Terms, row: int, order: Indices, lag: int
) -> tuple[float, float]:
    """The share of a chosen term's slope that is lost between neighbours, and its error."""
    _compare(contrasts, model, terms, row, order, lag)
    return _lost(contrasts), _error(contrasts, 0.0)


@subroutine
def fine_evidence(contrasts: Contrasts, model: Regression, terms: Terms, row: int) -> float:
    """The evidence for a chosen term in its small changes from step to step, without its jumps."""
    probes = contrasts.probes
    count = _compare(contrasts, model, terms, row, contrasts.steps, 0)
    limit = _JUMP * dot(probes, probes) / count
    for pair in range(count):
        probes[pair] *= probes[pair] * probes[pair] <= limit
    lost = _lost(contrasts)
    deviations = max(1 - lost, 0.0) / _error(contrasts, lost)
    return deviations * deviations if dot(probes, probes) > 0 else 0.0


@subroutine
def _compare(
    contrasts: Contrasts, model: Regression, terms: Terms, row: int, order: Indices, lag: int
) -> int:
    """Pair the samples that come ``lag`` after neighbours in an order of steps. Gives the count."""
    chosen, effect, residual = model.chosen, contrasts.effect, model.residual
    probes, effects, residuals = contrasts.probes, contrasts.effects, contrasts.residuals
    clear(effect)
    for other in range(model.totals[0].count):
        if chosen[other].owner == chosen[row].owner and chosen[other].back == chosen[row].back:
            add_scaled(effect, model.series[other], model.slopes[other])
    clear(probes)
    base, sample_at = terms.base, terms.sample_at
    column, shift = chosen[row].term % base.shape[1], lag - chosen[row].back - 1
    count, last, last_probe = 0, NOBODY, 0.0
    for at in range(len(order)):
        sample = sample_at[order[at] + lag]
        if sample >= 0:
            probe = base[order[at] + shift, column]
            if last >= 0:
                probes[count] = probe - last_probe
                effects[count] = effect[sample] - effect[last]
                residuals[count] = residual[sample] - residual[last]
                count += 1
            last, last_probe = sample, probe
    return count


@subroutine
def _lost(contrasts: Contrasts) -> float:
    probes = contrasts.probes
    return -dot(probes, contrasts.residuals) / (dot(probes, contrasts.effects) + 1e-300)


@subroutine
def _error(contrasts: Contrasts, lost: float) -> float:
    """The standard error of the lost share, if that is truly ``lost``. Noise may be uneven."""
    probes, effects, parts = contrasts.probes, contrasts.effects, contrasts.effect
    for at in range(0, len(probes), WIDTH):
        noise = load(contrasts.residuals, at) + load(effects, at) * lost
        store(parts, at, load(probes, at) * noise)
    return np.sqrt(_OVERLAP * dot(parts, parts) + 1e-300) / (abs(dot(probes, effects)) + 1e-300)
