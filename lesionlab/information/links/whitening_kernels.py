"""Autoregressions of eight neurons at a time, one in each lane of a vector."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Singles
from lesionlab.core.jit import kernel
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import LANES, load_half, store

# Of a neuron's whole energy. It outweighs the rounding left by removing a large time course.
_LEAST_RIDGE = 1e-12


@kernel
def innovate(
    values: Floats,
    rows: Indices,
    left: Indices,
    weight: Floats,
    scale: Floats,
    below: Floats,
    order: int,
    ridges: Floats,
    innovations: Floats,
) -> None:
    """Fill ``innovations[sample, (ridge, neuron)]`` with what ``order`` steps back do not predict.

    ``values[row, neuron]`` has whole blocks of neurons. The regression also holds a `TimeCourse`,
    whose arrays follow ``rows``; that part of the fit is left for the caller to subtract.
    """
    width, size = values.shape[1], order + 1
    gram, system = np.empty((size, size, LANES)), np.empty((size, size, LANES))
    fits, slopes = np.empty((len(scale), size, LANES)), np.empty((size, LANES))
    floor = np.empty(LANES)
    for block in range(0, width, LANES):
        gram.fill(0)
        fits.fill(0)
        _sum_products(values, block, rows, left, weight, gram, fits)
        store(floor, 0, load_half(gram, 0) * _LEAST_RIDGE + 1e-300)
        _take_out_course(scale, below, fits, gram)
        for ridge in range(len(ridges)):
            _solve(gram, ridges[ridge], floor, system, slopes)
            for sample in range(len(rows)):
                now = rows[sample] * width + block
                rest = load_half(values, now)
                for lag in range(1, size):
                    before = load_half(values, now - lag * width)
                    rest = rest - before * load_half(slopes, lag * LANES)
                store(innovations, (sample * len(ridges) + ridge) * width + block, rest)


@subroutine
def _sum_products(
    values: Floats,
    block: int,
    rows: Indices,
    left: Indices,
    weight: Floats,
    gram: Floats,
    fits: Floats,
) -> None:
    """Sum the products of each lag with later lags (``gram``) and with the basis (``fits``)."""
    width, size = values.shape[1], len(gram)
    for sample in range(len(rows)):
        now, share = rows[sample] * width + block, weight[sample]
        present, fit = load_half(values, now), left[sample] * size * LANES
        for lag in range(size):
            past, at = load_half(values, now - lag * width), lag * LANES
            store(gram, at, load_half(gram, at) + past * present)
            store(fits, fit + at, load_half(fits, fit + at) + past * (1 - share))
            at += fit + size * LANES
            store(fits, at, load_half(fits, at) + past * share)
        # One lag further back, a sum gains the step before each run and loses the run's last.
        if sample == 0 or rows[sample - 1] + 1 < rows[sample]:
            _add_products(values, now - width, -width, 1.0, 1, gram)
        if sample == len(rows) - 1 or rows[sample] + 1 < rows[sample + 1]:
            _add_products(values, now, -width, -1.0, 1, gram)
    for first in range(1, size):
        for at in range(first * (size + 1) * LANES, (first + 1) * size * LANES, LANES):
            store(gram, at, load_half(gram, at) + load_half(gram, at - (size + 1) * LANES))


@subroutine
def _add_products(
    entries: Floats, start: int, stride: int, sign: float, skip: int, gram: Floats
) -> None:
    """Add an outer product to the upper triangle of ``gram[skip:, skip:]``."""
    size = len(gram)
    for first in range(skip, size):
        factor = load_half(entries, start + (first - skip) * stride) * sign
        for second in range(first, size):
            at = (first * size + second) * LANES
            product = factor * load_half(entries, start + (second - skip) * stride)
            store(gram, at, load_half(gram, at) + product)


@subroutine
def _take_out_course(scale: Floats, below: Floats, fits: Floats, gram: Floats) -> None:
    length = len(gram) * LANES
    for column in range(len(scale) - 1):
        for at in range(column * length, (column + 1) * length, LANES):
            along = load_half(fits, at) * scale[column]
            store(fits, at, along)
            store(fits, at + length, load_half(fits, at + length) - along * below[column])
        _add_products(fits, column * length, LANES, -1.0, 0, gram)


@subroutine
def _solve(gram: Floats, ridge: float, floor: Floats, system: Floats, slopes: Floats) -> None:
    """Regress lag 0 on the others, with ``ridge`` times its variance added to theirs."""
    size = len(gram)
    for at in range(0, size * size * LANES, LANES):
        store(system, at, load_half(gram, at))
    for lag in range(1, size):
        for lane in range(LANES):
            system[lag, lag, lane] += ridge * abs(gram[0, 0, lane]) + floor[lane]
            slopes[lag, lane] = gram[0, lag, lane]
    for lag in range(1, size):
        for lane in range(LANES):
            system[lag, lag, lane] = 1 / system[lag, lag, lane]
        row = lag * size * LANES
        for later in range(lag + 1, size):
            factor = load_half(system, row + later * LANES) * load_half(system, row + lag * LANES)
            for column in range(later, size):
                at, above = (later * size + column) * LANES, row + column * LANES
                store(system, at, load_half(system, at) - factor * load_half(system, above))
            at = later * LANES
            store(slopes, at, load_half(slopes, at) - factor * load_half(slopes, lag * LANES))
    for lag in range(size - 1, 0, -1):
        rest, row = load_half(slopes, lag * LANES), lag * size * LANES
        for at in range((lag + 1) * LANES, size * LANES, LANES):
            rest = rest - load_half(system, row + at) * load_half(slopes, at)
        store(slopes, lag * LANES, rest * load_half(system, row + lag * LANES))


@kernel
def rescale(innovations: Floats, leverage: Floats, rounding: Floats, scaled: Singles) -> None:
    """Make up for the variance that the time course took from each sample, and drop rounding."""
    for sample in range(len(innovations)):
        gain = 1 / np.sqrt(max(1 - leverage[sample], 1e-9))
        for ridge in range(innovations.shape[1]):
            row, out = innovations[sample, ridge], scaled[sample, ridge]
            for neuron in range(len(out)):
                value = row[neuron]
                out[neuron] = value * gain if abs(value) > rounding[neuron] else 0.0


@kernel
def explain_by_bins(
    values: Floats, rows: Indices, edges: Floats, innovations: Floats, share: Floats
) -> None:
    """The ``share`` of each neuron's innovations that follows from the bin of its last value."""
    n_edges, n_neurons = edges.shape
    # The number and the sum of the samples above each edge. The first row has all, the last none.
    counts, sums = np.empty((n_edges + 2, n_neurons)), np.empty((n_edges + 2, n_neurons))
    counts.fill(0)
    sums.fill(0)
    share.fill(1e-300)
    for sample in range(len(rows)):
        before, row = values[rows[sample] - 1], innovations[sample]
        for neuron in range(n_neurons):
            share[neuron] += row[neuron] * row[neuron]
            sums[0, neuron] += row[neuron]
        for edge in range(n_edges):
            bound, count, total = edges[edge], counts[edge + 1], sums[edge + 1]
            for neuron in range(n_neurons):
                count[neuron] += 1.0 if before[neuron] > bound[neuron] else 0.0
                total[neuron] += row[neuron] if before[neuron] > bound[neuron] else 0.0
    for neuron in range(n_neurons):
        counts[0, neuron], explained = len(rows), 0.0
        for edge in range(n_edges + 1):
            inside = sums[edge, neuron] - sums[edge + 1, neuron]
            explained += inside * inside / max(counts[edge, neuron] - counts[edge + 1, neuron], 1.0)
        share[neuron] = explained / share[neuron]
