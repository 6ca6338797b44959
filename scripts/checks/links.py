"""Error rates and power of the pairwise test, and the summary's freedom from length of life.

Run as ``python -m scripts.checks.links``. It takes about two minutes.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.random import Generator
from scipy.special import expit

import lesionlab as ll
from lesionlab.core.aliases import Array, Floats
from lesionlab.information.labels import label_information
from lesionlab.information.summary import SUMMARY
from lesionlab.testing.activity import autoregressive, labelled
from lesionlab.testing.systems import NULLS, SYSTEMS, System, ar, drive, truth
from scripts.benchmarks.timing import external_data
from scripts.checks.calibration import STUDIES, Row

Maker = Callable[[Generator], System]

_PAIRS = {(0, 1): 1, (2, 3): 1}
_TIME = np.arange(500.0)[:, None]
_RISE = np.linspace(0, 1, 300)[:, None]


def _unlinked(draw: Callable[[Generator], Array]) -> Maker:
    return lambda rng: truth(draw(rng), {})


def _smooth_source(strength: float, *weights: float) -> Maker:
    def make(rng: Generator) -> System:
        values, sources = rng.normal(size=(1000, 8)), ar(rng, (1000, 2), *weights)
        values[:, [0, 2]] = sources / sources.std(axis=0)
        return truth(drive(values, _PAIRS, lambda x: strength * x), _PAIRS, memory=[0, 2])

    return make


def _ragged(n_trials: int, n_steps: int) -> Maker:
    """An evoked response, in trials of a quarter to the whole length, with 2% of steps missing."""

    def make(rng: Generator) -> System:
        steps = np.arange(n_steps)
        values = (
            ar(rng, (n_steps, n_trials, 8), 0.7).swapaxes(0, 1) + 3 * np.sin(steps / 9)[:, None]
        )
        values = drive(values, _PAIRS, lambda x: 0.6 * x)
        values[steps >= rng.integers(n_steps // 4, n_steps, (n_trials, 1))] = np.nan
        values[rng.random((n_trials, n_steps)) < 0.02] = np.nan
        return truth(values, _PAIRS, memory=range(8))

    return make


def _beside_silence(rng: Generator) -> System:
    linked = drive(rng.normal(size=(500, 4)), _PAIRS, lambda x: 0.4 * x)
    return truth(np.hstack([linked, rng.random((500, 20)) < 0.006]), _PAIRS)


def _chaotic_leader(rng: Generator) -> System:
    values = rng.normal(size=(1500, 8))
    for step in range(1, 1500):
        values[step, [0, 2]] = np.cos(3 * values[step - 1, [0, 2]]) + 0.1 * values[step, [0, 2]]
    return truth(drive(values, _PAIRS, lambda x: 3 * x), _PAIRS, memory=[0, 2])


def _evoked_spikes(n_trials: int) -> Maker:
    rate = 0.05 + 0.6 * np.exp(-0.5 * ((_TIME[:100] - 25) / 8) ** 2)
    return _unlinked(lambda rng: rng.random((n_trials, 100, 8)) < rate)


def _rhythms(shape: Callable[[Floats], Floats], noise: float, period: float = 0) -> Maker:
    def draw(rng: Generator) -> Floats:
        cycles = _TIME / (period or rng.uniform(15, 30, 8)) + rng.random(8)
        return shape(cycles) + rng.normal(0, noise, cycles.shape)

    return _unlinked(draw)


def _on_rhythms(rng: Generator) -> System:
    noise = drive(rng.normal(0, 0.3, (500, 8)), _PAIRS, lambda x: 0.6 * x)
    return truth(noise + _sine(_TIME / rng.uniform(15, 30, 8) + rng.random(8)), _PAIRS)


def _sine(cycles: Floats) -> Floats:
    return np.sin(2 * np.pi * cycles)


AWKWARD: dict[str, Maker] = {
    "drifting spike rates": _unlinked(lambda rng: rng.random((300, 8)) < 0.02 + 0.6 * _RISE),
    "spikes after an onset": _unlinked(
        lambda rng: rng.random((500, 8)) < 0.05 + 0.8 * np.exp(-_TIME / 25)
    ),
    "evoked spikes, 4 trials": _evoked_spikes(4),
    "evoked spikes, 20 trials": _evoked_spikes(20),
    "drifting variance": _unlinked(lambda rng: rng.normal(size=(300, 8)) * (0.1 + _RISE)),
    "drift into saturation": _unlinked(lambda rng: expit(rng.normal(size=(300, 8)) + 5 * _RISE)),
    "drift between trials": _unlinked(
        lambda rng: rng.normal(size=(20, 40, 8)) + 3 * _RISE[::15, None]
    ),
    "spike rates that drift between trials": _unlinked(
        lambda rng: rng.random((20, 40, 8)) < 0.05 + 0.5 * _RISE[::15, None]
    ),
    "unequal trials with gaps, 3": _ragged(3, 300),
    "unequal trials with gaps, 20": _ragged(20, 80),
    "beside nearly silent neurons": _beside_silence,
    "slow source": _smooth_source(0.4, 0.95),
    "smooth source, weak": _smooth_source(0.5, 1.94, -0.95),
    "smooth source, strong": _smooth_source(1.5, 1.94, -0.95),
    "chaotic leader": _chaotic_leader,
    "sines of one period": _rhythms(_sine, 0.3, 20),
    "noise-free sines": _rhythms(_sine, 0),
    "sawteeth": _rhythms(lambda cycles: cycles % 1, 0.05),
    "sawteeth of one period": _rhythms(lambda cycles: cycles % 1, 0.05, 23.3),
    "faint sawteeth of one period": _rhythms(lambda cycles: cycles % 1, 0.5, 23.3),
    "noise-free sines of one period": _rhythms(_sine, 0, 23.3),
    "square waves of one period": _rhythms(lambda cycles: cycles % 1 < 0.5, 0.15, 17.7),
    "pacemakers of one period": _rhythms(lambda cycles: cycles % 1 < 0.05, 0, 20.4),
    "links on top of sines": _on_rhythms,
}


def _brains(make: Maker, count: int) -> tuple[xr.DataArray, list[System]]:
    systems = [make(np.random.default_rng([2024, seed])) for seed in range(count)]
    values = np.stack([system.activation for system in systems])
    dims = ("agent", "trial", "time", "neuron")
    return xr.DataArray(values, {"agent": range(count)}, dims), systems


def _scores(brains: xr.DataArray, systems: list[System], **options: Any) -> tuple[float, float]:
    """The share of brains with a false link, and the share of the direct links that are found."""
    links = ll.link_significance(brains, **options).significant.values == 1
    allowed = np.array([system.dependent[options.get("measure", "te")] for system in systems])
    direct = np.array([system.direct for system in systems])
    return (links & ~allowed).any(axis=(1, 2)).mean(), links[direct].sum() / max(direct.sum(), 1)


def error_rates(makers: dict[str, Maker], count: int = STUDIES) -> Iterator[str]:
    yield f"Of {count} brains: % with a false MI link | with a false TE link | % of links TE finds"
    for name, make in makers.items():
        brains, systems = _brains(make, count)
        lag = max(int(systems[0].delays.max()), 1) if name == "delayed_spikes" else 1
        mi, _ = _scores(brains, systems, measure="mi")
        te, found = _scores(brains, systems, lag=lag)
        yield f"| {name} | {100 * mi:.1f} | {100 * te:.1f} | {100 * found:.1f} |"


def calibration(studies: int) -> Iterator[Row]:
    def coupled_at_once(make: Maker) -> xr.DataArray:
        brains, _ = _brains(make, studies)
        return brains + 0.5 * brains[..., 0].values[..., None] * (np.arange(8) == 1)

    kinds = {"white noise": "white", "drift": "drift", "evoked trials": "evoked_short"}
    for data, name in kinds.items():
        brains, systems = _brains(SYSTEMS[name], studies)
        driven = brains.copy(data=drive(brains.values.copy(), {(0, 1): 1}, lambda x: 0.3 * x))
        for measure, correction, planted in [
            ("te", "max", driven),
            ("te", "fdr", driven),
            ("mi", "max", coupled_at_once(SYSTEMS[name])),
        ]:
            options: dict[str, Any] = {"measure": measure, "correction": correction}
            rate, _ = _scores(brains, systems, **options)
            power = float(ll.link_significance(planted, **options).significant[:, 0, 1].mean())
            method = f"`link_significance`: {measure.upper()}, `{correction}`"
            yield Row(method, data, studies, "false positives", rate, power)
    for data, draw in {
        "slow neurons": lambda rng: rng.normal(size=(studies, 40, 30, 8)).cumsum(axis=2) / 3,
        "spike counts": lambda rng: 1.0 * rng.poisson(0.5, (studies, 40, 30, 8)),
    }.items():
        values, side = draw(np.random.default_rng(2024)), np.arange(40) % 2
        coords = {"agent": range(studies), "stimulus": ("trial", side)}
        brains = xr.DataArray(values, coords, ("agent", "trial", "time", "neuron"))
        rate = float(label_information(brains).significant.max(["time", "neuron"]).mean())
        values[:, :, 10:15, 0] += 2 * side[:, None]
        power = float(label_information(brains).significant[:, 10:15, 0].max("time").mean())
        yield Row("`label_information`", data, studies, "false positives", rate, power)


def _mean_summary(lives: xr.Dataset | xr.DataArray, **options: Any) -> str:
    summary = ll.information_summary(lives, **options)
    return " | ".join(f"{float(summary[name].mean()):.3f}" for name in SUMMARY)


def length_of_life() -> Iterator[str]:
    yield f"One slow, coupled brain in 200 lives: {' | '.join(SUMMARY)}"
    slow = autoregressive(np.random.default_rng(0), (200, 900, 9), 0.9)
    values = 0.5 * slow[..., :8]
    values[..., :4] += slow[..., 8:]
    values[:, 1:, 4:] += slow[:, :-1, 8:]
    for corrected in (True, False):
        for steps in (900, 300, 100, 33):
            row = _mean_summary(labelled(values[:, :steps]), corrected=corrected)
            yield f"| corrected={corrected} | {steps} | {row} |"


def real_agents() -> Iterator[str]:
    if (folder := external_data()) is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        archive = ll.import_polyworld(folder / "polyworld/every_150th", Path(scratch, "run.zarr"))
        run = archive[["activation", "role", "input_lag"]].compute()
    lengths = run.activation.notnull().any("neuron").sum("time").values
    sizes = run.activation.notnull().any("time").sum("neuron").values
    yield f"{(lengths >= 300).sum()} Polyworld lives of at least 300 steps, cut short"
    for steps in (300, 100):
        yield f"| {steps} | {_mean_summary(run.isel(agent=lengths >= 300, time=slice(steps)))} |"
    for steps in (60, 200, 400):

        def draw(rng: Generator, steps: int = steps) -> Floats:
            agents = rng.choice(np.flatnonzero(lengths >= steps), 8, replace=False)
            return run.activation.values[agents, :steps, rng.integers(sizes[agents])].T

        yield from error_rates({f"8 neurons of different agents, {steps} steps": _unlinked(draw)})


if __name__ == "__main__":
    linked = {name: make for name, make in SYSTEMS.items() if name not in NULLS}
    unlinked = {name: SYSTEMS[name] for name in NULLS}
    for lines in (*map(error_rates, (unlinked, linked, AWKWARD)), length_of_life(), real_agents()):
        print(*lines, "", sep="\n", flush=True)
