"""Seeded systems that tempt a search for direct links into false ones."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from lesionlab.core.aliases import Array, Floats
from lesionlab.testing.systems import Delays, System, ar, drive, truth


def _siblings(
    rng: Generator,
    effect: Callable[[Floats], Array],
    delays: tuple[int, ...] = (1, 3),
    n_drivers: int = 1,
) -> System:
    """The sum of some drivers reaches several neurons through one curve, each at its own delay."""
    values = rng.normal(0, 0.2, (1000, 8))
    values[:, :n_drivers] = ar(rng, (1000, n_drivers), 0.5)
    links: Delays = {}
    shared = effect(values[:, :n_drivers].sum(axis=1))
    for target, delay in enumerate(delays, start=n_drivers):
        values[delay:, target] += shared[:-delay]
        links |= {(source, target): delay for source in range(n_drivers)}
    return truth(values, links, memory=range(n_drivers))


def _square_waves(rng: Generator, n_periods: int, n_steps: int = 500) -> System:
    """Eight oscillators, with a period each or with one for all."""
    phase = np.arange(n_steps)[:, None] / rng.uniform(15, 30, n_periods) + rng.random(8)
    return truth(np.sign(phase % 1 - 0.5) + rng.normal(0, 0.3, phase.shape), {})


def _short_sawteeth(rng: Generator) -> System:
    phase = np.arange(60)[:, None] / rng.uniform(20, 40) + rng.random(8)
    return truth(phase % 1 + rng.normal(0, 0.1, phase.shape), {})


def _steep_drift(rng: Generator) -> System:
    links = {(0, 1): 1, (2, 3): 1}
    values = drive(rng.normal(size=(500, 8)), links, lambda source: 0.3 * source)
    return truth(values + np.linspace(0, rng.uniform(20, 60, 8), 500), links)


def _noise_free(rng: Generator, step: Callable[[Floats, Floats], Array]) -> System:
    """Eight random inputs, and twelve neurons that ``step`` updates from their state and drive."""
    values, weight = expit(ar(rng, (300, 20), 0.7)), np.zeros((20, 20))
    for target in range(8, 20):
        sources = rng.choice(np.delete(range(20), target), 4, replace=False)
        weight[sources, target] = rng.choice([-1, 1], 4) * rng.uniform(2, 5, 4)
    for time in range(1, 300):
        values[time, 8:] = step(values[time - 1, 8:], (values[time - 1] - 0.5) @ weight[:, 8:])
    return truth(values, dict.fromkeys(map(tuple, np.argwhere(weight)), 1), memory=range(20))


def _fading_noise(rng: Generator) -> System:
    return truth(rng.normal(size=(500, 8)) * (1 + 6 * np.exp(-np.arange(500)[:, None] / 30)), {})


def _smooth_sources(rng: Generator) -> System:
    links, values = {(0, 1): 1, (2, 3): 1}, rng.normal(size=(1000, 8))
    smooth = ar(rng, (1000, 2), 1.94, -0.95)
    values[:, [0, 2]] = smooth / smooth.std(axis=0)
    return truth(drive(values, links, lambda source: 0.5 * source), links, memory=[0, 2])


HARD_SYSTEMS: dict[str, Callable[[Generator], System]] = {
    "saturating_siblings": partial(_siblings, effect=lambda source: np.tanh(3 * source)),
    "rectified_siblings": partial(_siblings, effect=lambda source: np.maximum(source, 0)),
    "threshold_siblings": partial(_siblings, effect=lambda source: source > 0.7),
    "staircase_siblings": partial(_siblings, effect=np.round),
    "four_siblings": partial(_siblings, effect=np.sign, delays=(1, 1, 2, 4)),
    "siblings_of_a_sum": partial(_siblings, effect=lambda sum_: np.tanh(2 * sum_), n_drivers=3),
    "siblings_of_a_sum_at_a_threshold": partial(
        _siblings, effect=lambda sum_: sum_ > 0.5, n_drivers=3
    ),
    "wavy_siblings": partial(_siblings, effect=lambda source: np.sin(3 * source)),
    "square_waves": partial(_square_waves, n_periods=8),
    "square_waves_of_one_period": partial(_square_waves, n_periods=1),
    "short_square_waves": partial(_square_waves, n_periods=1, n_steps=80),
    "very_short_square_waves": partial(_square_waves, n_periods=1, n_steps=50),
    "short_sawteeth": _short_sawteeth,
    "steep_drift": _steep_drift,
    "rare_spikes": lambda rng: truth(rng.random((500, 20)) < 0.006, {}),
    "fading_noise": _fading_noise,
    "short_and_slow": lambda rng: truth(ar(rng, (50, 40), 0.8), {}),
    "smooth_sources": _smooth_sources,
    "rectified": partial(_noise_free, step=lambda _, drive: np.clip(0.15 * drive + 0.3, 0, 5)),
    "leaky": partial(_noise_free, step=lambda state, drive: 0.7 * state + 0.3 * expit(drive)),
    "threshold": partial(_noise_free, step=lambda _, drive: drive > 0),
}
