"""The nearest-neighbour (KSG) estimator, with four neighbours and default options.

The neurons are autoregressive, and the first drives the second. Each peer that is installed is
timed on up to six pairs and scaled to the number that we compute, which for TE is both directions
and for MI one. The fastest is shown.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.testing.activity import coupled
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, speedup

_FUNCTIONS: dict[str, Callable[..., xr.DataArray]] = {
    "TE": ll.transfer_entropy,
    "MI": ll.mutual_information,
}


def run(quick: bool) -> Iterator[Figure]:
    sizes = [(500, 52, "80x", "30x"), (100_000, 2, "10x", "5x"), (5000, 20, "", "")]
    for n_steps, n_neurons, *targets in [(60, 3, "", "")] if quick else sizes:
        brain = coupled(0, n_steps, n_neurons, [(0, 1)], memory=0.5)
        for measure, target in zip(_FUNCTIONS, targets, strict=True):
            yield _against_peers(measure, brain, {} if quick else _PEERS[measure], target)
    yield _memory(100 if quick else 100_000)


def _ennemi(sources: Floats, target: Floats, **options: Any) -> object:
    from ennemi import estimate_mi

    return estimate_mi(target, sources, k=4, max_threads=1, **options)


def _infomeasure(name: str, sources: Floats, target: Floats) -> object:
    import infomeasure

    return [getattr(infomeasure, name)(each, target, approach="ksg", k=4) for each in sources.T]


def _sklearn(sources: Floats, target: Floats) -> object:
    from sklearn.feature_selection import mutual_info_regression

    return mutual_info_regression(sources, target, n_neighbors=4)


_Peers = dict[str, Callable[[Floats, Floats], object]]
_PEERS: dict[str, _Peers] = {
    "TE": {
        "ennemi": lambda sources, target: _ennemi(sources, target, lag=1, cond=target, cond_lag=1),
        "infomeasure": partial(_infomeasure, "transfer_entropy"),
    },
    "MI": {
        "ennemi": _ennemi,
        "infomeasure": partial(_infomeasure, "mutual_information"),
        "sklearn": _sklearn,
    },
}


def _against_peers(measure: str, brain: xr.DataArray, peers: _Peers, target: str) -> Figure:
    n_steps, n_neurons = brain.shape
    n_pairs = n_neurons * (n_neurons - 1) / (2 if measure == "MI" else 1)
    sources, driven = np.delete(brain.values, 1, axis=1)[:, :6], brain.values[:, 1]
    ours = cpu_seconds(lambda: _FUNCTIONS[measure](brain, estimator="ksg"))
    times = {
        name: cpu_seconds(partial(peer, sources, driven), repeats=1 if n_steps > 500 else 5)
        for name, peer in peers.items()
        if find_spec(name)
    }
    work = f"KSG {measure}, {n_neurons} neurons x {n_steps:,} steps"
    if not times:
        return Figure(work, duration(ours), "", "", target)
    fastest = min(times, key=times.__getitem__)
    return speedup(work, ours, fastest, times[fastest] * n_pairs / sources.shape[1], target)


def _memory(n_steps: int) -> Figure:
    peaks = []
    for length in (n_steps, 4 * n_steps):
        pair = xr.DataArray(np.random.default_rng(0).random((length, 2)), dims=("time", "neuron"))
        tracemalloc.start()
        ll.transfer_entropy(pair, estimator="ksg")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    work = f"KSG TE, peak memory at {n_steps:,} steps and four times as many"
    sizes = " and ".join(f"{peak / 1e6:.0f} MB" for peak in peaks)
    return Figure(work, sizes, "", f"{peaks[1] / peaks[0]:.1f}x", "linear")
