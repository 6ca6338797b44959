"""The test of a chosen source, by what is new at each step in its contribution to the target.

A slow or rhythmic source resembles a target by chance far more often than its news does.
"""

from typing import NamedTuple, Self

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, aligned, load, store
from lesionlab.information.links.direct.algebra import (
    add_scaled,
    clear,
    dot,
    lagged_dot,
    multiply,
    row_dots,
    set_scaled,
    subtract_rows,
    zeros,
)
from lesionlab.information.links.direct.regression import Regression, evidence
from lesionlab.information.links.direct.whitening import Whitener, best_echo, whiten

# A sample with this much leverage is fitted whatever its value, and so its residual says nothing.
_ALONE = 0.9
# How quickly the allowance for a few large samples fades as a source explains more.
_FADING = 8.0
# The lags at which errors may be correlated.
_MEMORY = 3


class News(NamedTuple):
    """
    Attributes
    ----------
    leverage
        Each sample's, from the time course.
    errors, is_alone
        Each sample's squared error when it is left out of the fit, and 1 where that is unknown.
    persistence
        The autocorrelation of the residual.
    """

    leverage: Floats
    errors: Floats
    is_alone: Floats
    persistence: Floats
    series: Floats
    rest: Floats
    directions: Floats
    projected: Floats

    @classmethod
    def of(cls, model: Regression, leverage: Floats) -> Self:
        errors, is_alone, series, rest = zeros(4, len(model.target))
        spaces = np.empty_like(model.inverse), aligned(model.series.shape)
        return cls(leverage, errors, is_alone, np.empty(_MEMORY + 1), series, rest, *spaces)


@subroutine
def study_errors(news: News, model: Regression) -> None:
    """Find the ``errors`` of a finished regression, and their ``persistence``."""
    for lag in range(1, _MEMORY + 1):
        product = lagged_dot(model.residual, lag)
        news.persistence[lag] = product / (model.totals[0].unexplained + 1e-300)
    count, errors, length = model.totals[0].count, news.errors, len(news.errors)
    multiply(model.inverse, count, count, model.series, news.projected, 0)
    clear(errors)
    for first in range(0, count * length, length):
        for at in range(0, length, WIDTH):
            leverage = load(model.series, first + at) * load(news.projected, first + at)
            store(errors, at, load(errors, at) + leverage)
    for sample in range(len(news.leverage)):
        free = 1 - news.leverage[sample]
        news.is_alone[sample] = errors[sample] > _ALONE * free
        error = model.residual[sample] / max(free - errors[sample], 0.02)
        errors[sample] = free * error * error


@subroutine
def weigh_news(
    news: News, model: Regression, whitener: Whitener, group: Indices, freedom: float
) -> float:
    """The evidence for a source whose chosen terms are in the rows ``group``."""
    totals, series, length = model.totals[0], news.series, len(news.series)
    clear(series)
    is_rhythmic = False
    for at in range(len(group)):
        row, direction = group[at], news.directions[at]
        slot = whiten(whitener, model.series[row], model.chosen[row].term)
        add_scaled(series, whitener.whitened[slot], model.slopes[row])
        is_rhythmic |= whitener.is_rhythmic[slot]
        set_scaled(direction, model.inverse[row], 1.0)
        _leave_out(direction, news.directions, group[:at])
    _given_others(series, news, model, group)
    match = dot(series, model.target)
    if is_rhythmic:
        # What a shared period makes comes back a period later, and what a link makes does not.
        set_scaled(news.rest, model.target, 1.0)
        _given_others(news.rest, news, model, group)
        match -= max(best_echo(whitener, series, news.rest), best_echo(whitener, news.rest, series))
    square = dot(series, series) + 1e-300
    # Bartlett's formula: where both the news and the errors persist, chance matches are larger.
    persistence = 0.0
    for lag in range(1, _MEMORY + 1):
        persistence += 2 * lagged_dot(series, lag) / square * news.persistence[lag]
    gain = max(match, 0.0) * match / square / (1 + max(persistence, 0.0))

    # Noise may be uneven, so each sample's error counts by its share of the news.
    shares = series
    for at in range(0, length, WIDTH):
        store(shares, at, load(series, at) * load(series, at) * (1 / square))
    # Where a few samples hold most of it, the fit has hidden their errors in the gain.
    peaked = max(dot(shares, shares) - 3 / len(news.leverage), 0.0)
    hidden = peaked * (totals.unexplained / (totals.unexplained + gain + 1e-300)) ** _FADING
    alone = dot(shares, news.is_alone)
    hidden += alone * alone
    uneven = dot(shares, news.errors) + gain * hidden
    unexplained = max(totals.unexplained, uneven * (totals.freedom - totals.count))
    return evidence(gain, unexplained + totals.floor * freedom / totals.freedom, freedom)


@subroutine
def _given_others(series: Floats, news: News, model: Regression, group: Indices) -> None:
    """Subtract from a series what the chosen terms outside the group explain."""
    count = model.totals[0].count
    row_dots(model.series, count, series, model.dots)
    row_dots(model.inverse, count, model.dots, model.weights)
    _leave_out(model.weights, news.directions, group)
    subtract_rows(series, model.weights, model.series, count)


@subroutine
def _leave_out(slopes: Floats, directions: Floats, rows: Indices) -> None:
    """Turn a regression's slopes into those that it has without the terms in some rows."""
    for at in range(len(rows)):
        add_scaled(slopes, directions[at], -slopes[rows[at]] / directions[at, rows[at]])
