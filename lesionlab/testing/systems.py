"""Seeded systems whose links are known, against which to score a method of inference.

A time course that neurons merely have in common (a drift, an onset, an evoked response) is no link.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.signal import lfilter
from scipy.special import expit

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import check_choice

Delays = dict[tuple[int, int], int]  # Of each link, by (source, target).

_PAIRS: Delays = {(0, 1): 1, (2, 3): 1}
_TIME = np.arange(500.0)[:, None]
_WARM_UP = 500
_LONGEST_PATH = 20


@dataclass(frozen=True)
class System:
    """A recording and its truth. Matrices are [source, target], with empty diagonals.

    Attributes
    ----------
    activation
        Over [trial, time, neuron].
    direct, delays
        The links, and the steps that each takes; 0 where there is none.
    dependent
        The pairs that may show ``"mi"`` (at lag 0) or ``"te"``, directly or not.
    confounded
        The pairs with an unrecorded common cause, on which no method is scored.
    """

    activation: Floats
    direct: Mask
    delays: Indices
    dependent: dict[str, Mask]
    confounded: Mask

    @property
    def recording(self) -> xr.DataArray:
        """The activation with its dimensions named."""
        return xr.DataArray(self.activation, dims=("trial", "time", "neuron"), name="activation")


def known_system(name: str, *, seed: int = 0) -> System:
    """Simulate a small brain whose links are known.

    Parameters
    ----------
    name
        A key of ``lesionlab.testing.systems.SYSTEMS``, such as ``"drift"`` (no links),
        ``"chain"`` or ``"mute"``.
    seed
        Each seed gives another brain of that kind.

    Returns
    -------
    A `System`, with its ``recording``, its ``direct`` links and their ``delays``.

    Examples
    --------
    >>> np.argwhere(known_system("chain").direct).tolist()
    [[0, 1], [1, 2], [2, 3]]
    """
    check_choice("name", name, SYSTEMS)
    return SYSTEMS[name](np.random.default_rng(seed))


def truth(values: Array, links: Delays, memory: ArrayLike = (), hidden: ArrayLike = ()) -> System:
    """Derive the truth. ``memory`` neurons depend on their past; ``hidden`` ones share a cause."""
    size = values.shape[-1]
    delays, same = np.zeros((size, size), np.int64), np.eye(size, dtype=bool)
    for pair, delay in links.items():
        delays[pair] = delay
    direct, unseen = delays > 0, np.isin(range(size), hidden)
    confounded = np.outer(unseen, unseen) & ~same
    steps = delays + np.diag(np.isin(range(size), memory))
    reach = [same]  # reach[k][a, b]: a at step t - k affects b at step t.
    for k in range(1, _LONGEST_PATH):
        reach.append(np.any([reach[k - d] @ (steps == d) for d in range(1, k + 1)], axis=0))
    mi, te = np.any([each.T @ each for each in reach], axis=0), np.zeros((size, size), bool)
    for target in range(size):  # A source may tell of a parent, other than through the target.
        ancestor = np.linalg.matrix_power(direct & ~same[:, [target]] | same, size)
        te[:, target] = ancestor.T @ ancestor @ direct[:, target]
    dependent = {"mi": (mi | confounded) & ~same, "te": (te | confounded) & ~same}
    activation = values.reshape(-1, *values.shape[-2:]).astype(float)
    return System(activation, direct, delays, dependent, confounded)


def ar(rng: Generator, shape: tuple[int, ...], *weights: float) -> Floats:
    """Stationary autoregressive series along the first axis, with unit innovations."""
    noise = rng.normal(size=(shape[0] + _WARM_UP, *shape[1:]))
    return lfilter([1], [1, *-np.array(weights)], noise, axis=0)[_WARM_UP:]


def drive(values: Floats, links: Delays, effect: Callable[[Floats], Array]) -> Floats:
    """Add each source's delayed effect to its target, in the order given."""
    for (source, target), delay in links.items():
        values[..., delay:, target] += effect(values[..., :-delay, source])
    return values


def _evoked(rng: Generator, n_trials: int, n_steps: int) -> Floats:
    bump = np.exp(-0.5 * ((np.arange(n_steps)[:, None] - rng.uniform(12, 25, 8)) / 5) ** 2)
    return rng.normal(size=(n_trials, n_steps, 8)) + 3 * bump


def _oscillators(rng: Generator) -> Floats:
    noise = rng.normal(0, 0.3, (500, 8))
    return noise + np.sin(2 * np.pi * (_TIME / rng.uniform(15, 30, 8) + rng.random(8)))


def _plain(rng: Generator) -> System:
    """Many neurons and a short life."""
    links = {(source, source + 1): 1 for source in range(0, 20, 2)}
    return truth(drive(rng.normal(size=(200, 40)), links, lambda source: 0.7 * source), links)


def _outlier(rng: Generator) -> System:
    """One artefact in a source, and one in a target."""
    values = drive(rng.normal(size=(500, 8)), _PAIRS, lambda source: 0.6 * source)
    values[250, 0] = values[100, 3] = 30
    return truth(values, _PAIRS)


def _lognormal(rng: Generator) -> System:
    values = drive(ar(rng, (500, 8), 0.5), _PAIRS, lambda source: 0.5 * source)
    return truth(np.exp(values), _PAIRS, memory=range(8))


def _saturating(rng: Generator) -> System:
    values = drive(ar(rng, (500, 8), 0.5), _PAIRS, lambda source: 0.8 * np.tanh(3 * source))
    return truth(expit(3 * values), _PAIRS, memory=range(8))


def _poisson(rng: Generator) -> System:
    counts = rng.poisson(1.5, (500, 8)).astype(float)
    return truth(drive(counts, _PAIRS, lambda source: rng.poisson(0.6 * source)), _PAIRS)


def _beside_rhythm(rng: Generator) -> System:
    values = drive(rng.normal(size=(3000, 8)), _PAIRS, lambda source: 0.3 * source)
    values[:, 4:6] += 3 * np.sin(2 * np.pi * np.arange(3000)[:, None] / 20 + [0, 1])
    return truth(values, _PAIRS, hidden=[4, 5])


def _beside_smooth(rng: Generator) -> System:
    linked = drive(rng.normal(size=(1200, 4)), _PAIRS, lambda source: 0.25 * source)
    return truth(np.hstack([linked, ar(rng, (1200, 4), 1.94, -0.95)]), _PAIRS, memory=range(4, 8))


def _follower(rng: Generator) -> System:
    """Nothing flows back to the slow leaders."""
    values = rng.normal(size=(2000, 8))
    values[:, [0, 2]] = ar(rng, (2000, 2), 0.95)
    return truth(drive(values, _PAIRS, lambda source: source), _PAIRS, memory=[0, 2])


def _chain(rng: Generator) -> System:
    links = {(0, 1): 1, (1, 2): 1, (2, 3): 1}
    values = drive(ar(rng, (1000, 8), 0.5), links, lambda source: 0.8 * source)
    return truth(values, links, memory=range(8))


def _common_driver(rng: Generator) -> System:
    links, values = {(0, 1): 1, (0, 2): 1}, rng.normal(size=(1000, 8))
    values[:, 0] = ar(rng, (1000,), 0.8)
    return truth(drive(values, links, lambda source: source), links, memory=[0])


def _delayed_spikes(rng: Generator) -> System:
    links, spikes = {(0, 1): 3, (2, 3): 3}, (rng.random((2000, 8)) < 0.05).astype(float)
    drive(spikes, links, lambda source: source * (rng.random(source.shape) < 0.5))
    return truth(spikes.clip(0, 1), links)


def _xor(rng: Generator) -> System:
    """Neither source alone tells anything about the target."""
    bits = rng.random((500, 8)) < 0.5
    bits[1:, 2] = bits[:-1, 0] ^ bits[:-1, 1] ^ (rng.random(499) < 0.1)
    return truth(bits, {(0, 2): 1, (1, 2): 1})


def _mute(rng: Generator) -> System:
    """The nonlinear network with which Montalto et al. (2014) test their toolbox, MuTE."""
    x, turn = rng.normal(size=(1100, 5, 5)), 0.25 * 2**0.5  # Over [time, neuron, trial].
    for t in range(3, 1100):
        x[t, 0] += 0.95 * 2**0.5 * x[t - 1, 0] - 0.9025 * x[t - 2, 0]
        x[t, 1] += 0.5 * x[t - 2, 0] ** 2
        x[t, 2] += -0.4 * x[t - 3, 0]
        x[t, 3] += -0.5 * x[t - 2, 0] ** 2 + turn * x[t - 1, 3] + turn * x[t - 1, 4]
        x[t, 4] += -turn * x[t - 1, 3] + turn * x[t - 1, 4]
    links = {(0, 1): 2, (0, 2): 3, (0, 3): 2, (3, 4): 1, (4, 3): 1}
    return truth(x[100:].transpose(2, 0, 1), links, memory=[0, 3, 4])


def _noise_free(rng: Generator) -> System:
    """Eight random inputs and twelve recurrent sigmoid neurons."""
    values, weight = expit(ar(rng, (300, 20), 0.7)), np.zeros((20, 20))
    for target in range(8, 20):
        sources = rng.choice(np.delete(range(20), target), 4, replace=False)
        weight[sources, target] = rng.choice([-1, 1], 4) * rng.uniform(2, 5, 4)
    for step in range(1, 300):
        values[step, 8:] = expit((values[step - 1] - 0.5) @ weight[:, 8:])
    links = dict.fromkeys(map(tuple, np.argwhere(weight)), 1)
    return truth(values, links, memory=range(8))


def _unlinked(draw: Callable[[Generator], Floats]) -> Callable[[Generator], System]:
    return lambda rng: truth(draw(rng), {})


NULLS: dict[str, Callable[[Generator], Floats]] = {
    "white": lambda rng: rng.normal(size=(500, 8)),
    "slow": lambda rng: ar(rng, (500, 8), 0.95),
    "drift": lambda rng: rng.normal(size=(500, 8)) + _TIME / 500 * rng.uniform(2, 4, 8),
    "random_walk": lambda rng: rng.normal(size=(500, 8)).cumsum(axis=0),
    "onset": lambda rng: ar(rng, (500, 8), 0.5) + rng.uniform(4, 10, 8) * np.exp(-_TIME / 15),
    "oscillators": _oscillators,
    "evoked_short": lambda rng: _evoked(rng, 20, 40),
    "evoked_long": lambda rng: _evoked(rng, 10, 400),
    "binary_markov": lambda rng: (rng.random((500, 8)) < 0.08).cumsum(axis=0) % 2.0,
    "heavy_tails": lambda rng: rng.standard_t(1.5, (500, 8)),
}
SYSTEMS: dict[str, Callable[[Generator], System]] = {
    **{name: _unlinked(draw) for name, draw in NULLS.items()},
    "plain": _plain,
    "outlier": _outlier,
    "lognormal": _lognormal,
    "saturating": _saturating,
    "poisson": _poisson,
    "beside_rhythm": _beside_rhythm,
    "beside_smooth": _beside_smooth,
    "follower": _follower,
    "chain": _chain,
    "common_driver": _common_driver,
    "delayed_spikes": _delayed_spikes,
    "xor": _xor,
    "mute": _mute,
    "noise_free": _noise_free,
}
