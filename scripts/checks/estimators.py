"""The measured tables of the manual's pages on estimators and on synergy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Array, Floats
from lesionlab.testing.activity import autoregressive, labelled
from scripts.checks.calibration import Row

MEANS = ["mean_redundancy", "mean_unique", "mean_synergy", "mean_o_information"]
# How each kind of neuron comes from Gaussian noise with some memory.
KINDS: dict[str, tuple[float, Callable[[Floats], Array]]] = {
    "white": (0, np.asarray),
    "binary": (0, np.sign),
    "rare spikes": (0, lambda values: values > 1.64),
    "saturated": (0, lambda values: np.tanh(20 * values).astype(np.float32)),
    "slow": (0.9, np.asarray),
    "slow and binary": (0.9, np.sign),
    "very slow": (0.99, np.asarray),
}


def neurons(kind: str, seed: int, shape: tuple[int, ...], drive: float = 0) -> xr.DataArray:
    """Independent neurons, but for a drive of the third by the product of the first two."""
    memory, output = KINDS[kind]
    values = autoregressive(np.random.default_rng(seed), shape, memory) * np.sqrt(1 - memory**2)
    values[..., 1:, 2] += drive * values[..., :-1, 0] * values[..., :-1, 1]
    return labelled(output(values))


def independent_neurons() -> None:
    """The mean KSG estimate for neurons that share nothing."""
    ways: list[dict[str, Any]] = [{}, {"theiler": 20}, {"corrected": True}]
    print("| Neurons |", " | ".join(f"{m} {way}" for m in ("MI", "TE") for way in ways), "|")
    for kind in KINDS:
        brains = neurons(kind, 0, (12, 500, 8))
        means = [
            measure(brains, estimator="ksg", **way).mean().item()
            for measure in (ll.mutual_information, ll.transfer_entropy)
            for way in ways
        ]
        print(f"| {kind} |", " | ".join(f"{mean:.3f}" for mean in means), "|")


def lengths_of_life() -> None:
    """The summary of fixed brains, and the mean of all their triplets, by length of life."""
    print("| Brain | Steps | Plain synergy | Corrected |", " | ".join(MEANS), "|")
    for kind, drive in [("white", 0), ("slow", 0), ("white", 3), ("slow", 3)]:
        for n_steps, n_agents in [(50, 1000), (1000, 200)]:
            brains = neurons(kind, n_steps, (n_agents, n_steps, 3), drive)
            means = [ll.decompose(brains, corrected=c).synergy.mean() for c in (False, True)]
            means += ll.synergy_summary(brains)[MEANS].mean().values()
            cells = " | ".join(f"{mean.item():.3f}" for mean in means)
            print(f"| {kind}, drive {drive} | {n_steps:,} | {cells} |")


def _finds_a_trend(kind: str, seed: int, first_drive: float) -> bool:
    """Five runs of eight agents whose lives shorten threefold, and whose drive may grow."""
    lengths, drives = np.linspace(120, 40, 8), np.linspace(first_drive, 3, 8)
    agents = [neurons(kind, 8 * seed + at, (5, 120, 3), drive) for at, drive in enumerate(drives)]
    runs = xr.concat([agent.rename(agent="run") for agent in agents], "agent")
    runs = runs.where(runs.time < xr.DataArray(lengths, dims="agent"))
    means = ll.synergy_summary(runs.assign_coords(birth=("agent", range(8))), seed=seed)[MEANS]
    p_values = ll.slopes(means, by=None, window=1).sel(statistic="p_value")
    return bool((p_values.to_dataarray() <= 0.05).any())


def calibration(studies: int) -> Iterator[Row]:
    for kind in ("white", "slow"):
        false, found = (
            np.mean([_finds_a_trend(kind, seed, first) for seed in range(studies)]).item()
            for first in (3, 0)
        )
        data = f"{kind} neurons, lives that shorten"
        yield Row("`slopes` of `synergy_summary`", data, studies, "false positives", false, found)
    for estimator in ("ksg", "copula"):
        for kind in ("slow", "slow and binary", "saturated"):
            brains = neurons(kind, 0, (studies, 200, 4))
            linked = brains.copy()
            copied = np.random.default_rng(1).random((studies, 199)) < 0.4
            linked[:, 1:, 1] = np.where(copied, brains[:, :-1, 0], brains[:, 1:, 1])
            null, planted = (
                ll.link_significance(data, estimator=estimator).significant
                for data in (brains, linked)
            )
            false, found = null.any(["source", "target"]).mean(), planted[:, 0, 1].mean()
            method = f'`link_significance(estimator="{estimator}")`'
            yield Row(
                method, f"{kind} neurons", studies, "false positives", *map(float, (false, found))
            )


if __name__ == "__main__":
    independent_neurons()
    lengths_of_life()
