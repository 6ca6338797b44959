"""Mutual information (MI) and transfer entropy (TE) between all pairs of neurons.

Times are for one agent, through the public functions on a batch in memory, binning by
quantiles included on both sides. The activations are uniform noise, which fills every state and so
is the slowest case. The peer is `scripts/baselines/matmul_information.py`, the fastest method that
we know in NumPy alone. It has no longer history, so those rows compare with pyinform,
timed on a few pairs and scaled up.
"""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import xarray as xr

import lesionlab as ll
from scripts.baselines import matmul_information as matmul
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, speedup


def run(quick: bool) -> Iterator[Figure]:
    for shape in [(2, 50, 5)] if quick else [(256, 500, 52), (32, 1000, 159)]:
        yield _against_matmul("TE", _noise(shape), 4, "10x")
        yield _against_matmul("MI", _noise(shape), 4, "3x")
    yield _one_call(_noise((1, 500, 52))[0])
    yield _surrogates(_noise((2, 250, 5) if quick else (256, 500, 52)))
    odd = [((1024, 500, 2), 4), ((1, 500, 1000), 4), ((1, 100_000, 52), 4), ((16, 500, 52), 16)]
    for shape, bins in [] if quick else odd:
        yield _against_matmul("TE", _noise(shape), bins)
    if find_spec("pyinform"):
        yield _long_history(_noise((2, 50, 5) if quick else (16, 500, 52)), history=4)


def _noise(shape: tuple[int, int, int]) -> xr.DataArray:
    values = np.random.default_rng(0).random(shape, np.float32)
    return xr.DataArray(values, dims=("agent", "time", "neuron"))


def _size(batch: xr.DataArray) -> str:
    return f"{batch.sizes['neuron']:,} neurons x {batch.sizes['time']:,} steps"


def _against_matmul(measure: str, batch: xr.DataArray, bins: int, target: str = "") -> Figure:
    name = {"TE": "transfer_entropy", "MI": "mutual_information"}[measure]
    function, peer, few = getattr(ll, name), getattr(matmul, name), batch.values[:32]
    ours = cpu_seconds(lambda: function(batch, bins=bins), repeats=5) / len(batch)
    theirs = cpu_seconds(lambda: [peer(matmul.quantiles(one, bins), bins) for one in few]) / len(
        few
    )
    return speedup(
        f"{measure}, {_size(batch)}, {bins} levels", ours, "matrix products", theirs, target
    )


def _one_call(brain: xr.DataArray) -> Figure:
    ours = cpu_seconds(lambda: [ll.mutual_information(brain) for _ in range(20)], repeats=5) / 20
    theirs = cpu_seconds(lambda: matmul.mutual_information(matmul.quantiles(brain.values)))
    return speedup(f"MI, one call, {_size(brain)}", ours, "matrix products", theirs, "0.25 ms")


def _surrogates(batch: xr.DataArray) -> Figure:
    few = batch[:32]
    one = cpu_seconds(lambda: ll.transfer_entropy(batch), repeats=5) / len(batch)
    tested = cpu_seconds(lambda: ll.link_significance(few, surrogates=200)) / len(few)
    work, cost = f"TE with 200 surrogates, {_size(batch)}", f"{tested / one:.0f}x the cost"
    return Figure(work, duration(tested), f"one TE: {duration(one)}", cost, "under 150x")


def _long_history(batch: xr.DataArray, history: int) -> Figure:
    import pyinform

    first, *others = np.ascontiguousarray(matmul.quantiles(batch.values[0]).T, np.int32)
    ours = cpu_seconds(lambda: ll.transfer_entropy(batch, history=history)) / len(batch)
    row = cpu_seconds(
        lambda: [pyinform.transfer_entropy(first, other, history) for other in others]
    )
    work = f"TE, {_size(batch)}, history {history}"
    return speedup(work, ours, "pyinform", row * batch.sizes["neuron"])
