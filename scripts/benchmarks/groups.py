"""Redundancy, synergy and O-information, on 500 steps of uniform noise in four levels.

dit is timed on three triplets that are already binned, and scaled to all of them.
"""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.testing.activity import labelled
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, speedup


def run(quick: bool) -> Iterator[Figure]:
    brain = labelled(np.random.default_rng(0).random((50, 5) if quick else (500, 52)))
    if find_spec("dit") and not quick:
        yield _against_dit(brain[:, :20])
    calls = {
        "decompose": lambda: ll.decompose(brain),
        "decompose, corrected": lambda: ll.decompose(brain, corrected=True),
        "synergy_summary": lambda: ll.synergy_summary(brain),
        "o_information, copula": lambda: ll.o_information(brain, estimator="copula"),
    }
    for name, call in calls.items():
        yield Figure(f"{name}, {brain.shape[1]} neurons", duration(cpu_seconds(call)), "", "")


def _against_dit(brain: xr.DataArray) -> Figure:
    from dit import Distribution
    from dit.pid import PID_WB

    levels, n_neurons = ll.discretise(brain).values.astype(int), brain.shape[1]

    def synergy(first: int) -> float:
        outcomes, counts = np.unique(levels[:, first : first + 3], axis=0, return_counts=True)
        joint = Distribution([tuple(row) for row in outcomes.tolist()], counts / counts.sum())
        return PID_WB(joint, [[0], [1]], [2]).get_pi(((0, 1),))

    if not np.isclose(synergy(0), ll.decompose(brain, lag=0).synergy[0, 1, 2]):
        raise AssertionError("The two do not compute the same thing.")
    n_triplets = n_neurons * (n_neurons - 1) * (n_neurons - 2) // 2
    theirs = cpu_seconds(lambda: [synergy(first) for first in range(3)], repeats=1) / 3
    ours = cpu_seconds(lambda: ll.decompose(brain), repeats=5)
    work = f"decompose, all {n_triplets:,} triplets of {n_neurons} neurons"
    return speedup(work, ours, "dit", theirs * n_triplets, "10,000x")
