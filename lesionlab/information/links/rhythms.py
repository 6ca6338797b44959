"""A second test, for links between two neurons that each repeat a cycle.

Such neurons keep their phases for a whole life, so one predicts the other whether or not they are
linked. Only a link also carries a neuron's *departures* from its cycle, and only at its own lag.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lesionlab.core.aliases import Array, Floats, Indices, Mask, Singles
from lesionlab.information.links.preparation import Prepared

# A cycle is sought at multiples of its period that exceed an eighth of the trial, kept within these
# bounds. A resonance that has lost its phase by then does no harm.
_LEAST_LAGS = 12, 60
# The whitened autocorrelation that makes a rhythm: this much, and this many times 1 / sqrt(steps).
_LEAST_RETURN, _DEVIATIONS = 0.12, 3.0
_IF_SHARED = 0.5  # This share of it will do at the lags at which two others repeat.
# A short life is also rhythmic if its own autocorrelation falls this low and then returns so high.
_SHORT, _TURN, _PLAIN_RETURN = 200, -0.25, 0.65
_NEIGHBOURS = np.array([-2, -1, 1, 2])  # The cycles that say what is usual in this one.
_EXACT = 0.04  # A cycle is exact if timing explains all but this share of the departures from it.
_ORDER = 4  # Of the autoregression that whitens departures.
_POWERS = (1, 1), (2, 1), (1, 2)  # Of source and target. Squares show links that are U-shaped.
_LEAST_EVENTS = 9  # So many departures can coincide by chance, if there are no others.
_NEAR = 8  # Lags closer than this to a link's own may belong to it, or to the link back.
_MARGIN = 1.4  # Over the best match at the other lags.


def only_in_step(prepared: Prepared, links: Mask, lags: Indices) -> Mask:
    """Those of ``links[source, target]`` that are no more than two rhythms keeping step.

    ``lags`` broadcasts against the links.
    """
    in_step = np.zeros(links.shape, bool)
    if not links.any():
        return in_step
    if _Cycles not in prepared.shared:
        prepared.shared[_Cycles] = _Cycles(prepared)
    cycles: _Cycles = prepared.shared[_Cycles]
    if np.count_nonzero(cycles.periods) > 1:
        is_rhythmic, lags = cycles.periods > 0, np.broadcast_to(lags, links.shape)
        for pair in zip(*np.nonzero(links & is_rhythmic & is_rhythmic[:, None]), strict=True):
            series = (map(cycles.departures, pair, powers) for powers in _POWERS)
            in_step[pair] = not any(_agree(source, target, lags[pair]) for source, target in series)
    return in_step


class _Cycles:
    """Each neuron's period, or 0 if it has none, and its departures from its cycle."""

    def __init__(self, prepared: Prepared) -> None:
        complete = prepared.life.samples(0)
        values = prepared.values[complete]
        values /= np.abs(values).max(axis=0) + 1e-300
        trial, time = prepared.trial[complete], prepared.time[complete]
        self._is_known = np.zeros((len(prepared.classes), prepared.time.max() + 1), bool)
        self._is_known[trial, time] = True
        self._values = np.zeros((values.shape[1], *self._is_known.shape))
        self._values[:, trial, time] = (values - values.mean(axis=0)).T
        self._departures: dict[tuple[int, int], Floats] = {}
        self.periods = _periods(self._values.astype(np.float32), len(complete))

    def departures(self, neuron: int, power: int) -> Floats:
        if (neuron, power) not in self._departures:
            values = np.where(self._is_known, self._values[neuron] ** power, np.nan)
            self._departures[neuron, power] = _departures(values, self.periods[neuron])
        return self._departures[neuron, power]


def _periods(values: Singles, n_steps: int) -> Indices:
    """The lag at which each of the centred ``values[neuron, trial, time]`` best repeats, or 0."""
    n_neurons, _, n_times = values.shape
    first, stop = np.clip(n_times // 8, *_LEAST_LAGS), n_times // 2
    if stop <= first:
        return np.zeros(n_neurons, np.intp)
    # Whitening brings out the sharp edges of a rhythm, and hides chance returns of a slow neuron.
    now, before = values[..., 1:], values[..., :-1]
    product, square = (np.einsum("ijk,ijk->i", each, before) for each in (now, before))
    own = _autocorrelation(now - (product / (square + 1e-30))[:, None, None] * before, 2 * stop)
    once, twice = own[:, first:stop], own[:, 2 * first :: 2]
    # A drift raises all lags alike.
    returns = (once + twice) / 2 - np.maximum(once.mean(axis=1, keepdims=True), 0)
    least = max(_LEAST_RETURN, _DEVIATIONS / np.sqrt(n_steps))
    is_rhythmic = returns.max(axis=1) > least
    shared = returns[:, returns[is_rhythmic].argmax(axis=1)]
    is_rhythmic |= (shared > _IF_SHARED * least).sum(axis=1) > 1
    if n_steps < _SHORT:  # A few cycles do not stand so far above chance.
        own = _autocorrelation(values, stop)
        plain = (own * (np.minimum.accumulate(own, axis=1) < _TURN))[:, first:]
        overlap = 1 - np.arange(first, stop) / n_times
        returns = np.where(is_rhythmic[:, None], returns, plain)
        is_rhythmic |= (plain > _PLAIN_RETURN * overlap).any(axis=1)
    return np.where(is_rhythmic, first + returns.argmax(axis=1), 0)


def _autocorrelation(series: Singles, n_lags: int) -> Array:
    """Over [neuron, lag], of ``series[neuron, trial, time]``."""
    # NumPy takes several rows at once only if they come padded, and keeps to singles if it scales.
    padded = np.zeros((*series.shape[:2], _quick_length(series.shape[2] + n_lags)), np.float32)
    padded[..., : series.shape[2]] = series
    spectra = np.fft.rfft(padded, norm="ortho")
    sums = np.fft.irfft((spectra * spectra.conj()).sum(axis=1))
    return sums[:, :n_lags] / (sums[:, :1] + 1e-30)


def _quick_length(least: int) -> int:
    """For a Fourier transform: 4, 5, 6 or 7 times a power of two."""
    unit = 1 << (least.bit_length() - 3)
    return -(-least // unit) * unit


def _departures(values: Floats, period: int) -> Floats:
    """How ``values[trial, time]`` differ from the median of nearby cycles, as whitened ranks."""
    reach = period * _NEIGHBOURS.max()
    padded = np.full((len(values), values.shape[1] + 2 * reach), np.nan)
    padded[:, reach:-reach] = values
    nearby = padded[:, np.arange(values.shape[1])[:, None] + reach + period * _NEIGHBOURS]
    nearby.sort()  # Missing values come last.
    count = np.isfinite(nearby).sum(axis=2, keepdims=True)
    low, high = (np.take_along_axis(nearby, at // 2, axis=2)[..., 0] for at in (count - 1, count))
    rest = values - (low + high) / 2
    # A cycle seldom lasts a whole number of steps, so even exact ones differ in timing.
    lowest = np.minimum(np.minimum(low[:, :-2], low[:, 2:]), low[:, 1:-1])
    highest = np.maximum(np.maximum(high[:, :-2], high[:, 2:]), high[:, 1:-1])
    beyond = values[:, 1:-1] - values[:, 1:-1].clip(lowest, highest)
    is_exact = np.nansum(np.abs(beyond)) <= _EXACT * np.nansum(np.abs(rest))
    departs = np.isfinite(rest) & (not is_exact)
    ordered = np.sort(rest[departs])
    ranks = ordered.searchsorted(rest) + ordered.searchsorted(rest, "right") - len(ordered)
    windows = sliding_window_view(np.where(departs, ranks, 0.0), _ORDER + 1, axis=1)
    gram = np.einsum("ijk,ijl", windows, windows)
    slopes = np.linalg.solve(gram[:-1, :-1] + np.eye(_ORDER), gram[:-1, -1])
    return windows @ np.append(-slopes, 1)


def _agree(source: Floats, target: Floats, lag: int) -> bool:
    """Whether two series over [trial, time] match clearly better at a lag than at distant ones."""
    n_times = source.shape[1]
    products = source[:, : max(n_times - lag, 0)] * target[:, lag:]
    match = abs(products.sum())
    if match**2 <= _LEAST_EVENTS * (products**2).sum():
        return False
    spectra = np.fft.rfft([source, target], _quick_length(2 * n_times))
    echoes = np.fft.irfft((spectra[0].conj() * spectra[1]).sum(axis=0))
    echoes[np.arange(lag + 1 - _NEAR, lag + _NEAR)] = 0
    return bool(match > _MARGIN * np.abs(echoes).max())
