"""Evolution and lesion sweeps of foragers.

The peer is `scripts/baselines/numpy_forager.py`, which steps thousands of lives at once with
matrix products. For evolution, lesionlab's time is that of a whole run, with breeding and writing
the archive, and the peer's is that of the lives alone. For the sweep, both measure the intact
firing rates, draw the worlds and score every configuration of stochastic neuron lesions.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import lesionlab as ll
from lesionlab.lesions.designs import full_design
from scripts.baselines import numpy_forager
from scripts.benchmarks.timing import Figure, cpu_seconds, speedup

WEIGHTS = Path(__file__).parents[2] / "tests/data/forager/weights_1.csv"
PEER = "batched NumPy simulator"


def run(quick: bool) -> Iterator[Figure]:
    yield _evolution(10, 2 if quick else 500, "8x")
    if not quick:
        yield _evolution(40, 200)
    yield _sweep(2 if quick else 1000)


def _evolution(neurons: int, generations: int, target: str = "") -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        ours = cpu_seconds(
            lambda: ll.evolve(
                "forager",
                Path(folder) / "run.zarr",
                overwrite=True,
                neurons=neurons,
                generations=generations,
                starts=1,
                late_share=0,
                champions=1,
                lesion_worlds=1,
            ),
            repeats=2,
        )
    rng = np.random.default_rng(0)
    population = rng.integers(-32, 33, (1000, neurons + 6, neurons))
    theirs = cpu_seconds(
        lambda: numpy_forager.simulate(population, numpy_forager.random_worlds(rng, 4)), repeats=5
    )
    millions = 1000 * 4 * 150 / 1e6
    return Figure(
        f"Forager evolution, 1,000 brains of {neurons} neurons, agent-steps a second",
        f"{millions * generations / ours:.0f} million",
        f"{PEER}: {millions / theirs:.1f} million",
        f"{theirs * generations / ours:.1f}x",
        target,
    )


def _sweep(worlds: int) -> Figure:
    weights = pd.read_csv(WEIGHTS, index_col=0).to_numpy()
    agent = ll.forager_agent(weights)
    seeds = iter(range(10))  # New seeds defeat the cache of worlds.
    ours = cpu_seconds(lambda: ll.lesion_foragers(agent, worlds=worlds, seed=next(seeds)))
    rng = np.random.default_rng(0)
    theirs = cpu_seconds(
        lambda: numpy_forager.lesion_sweep(weights, full_design(10), rng, worlds), repeats=1
    )
    work = f"Forager lesion sweep, 1,024 configurations x {worlds:,} worlds"
    return speedup(work, ours, PEER, theirs, "15x")
