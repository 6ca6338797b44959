"""Each function that maps over agents, to show what an interface adds to the kernels. Brains have
20 to 40 neurons and 100 to 200 steps, and lesion tables have 8 elements. Such small agents make the
overheads as large a share as they can be. The first column gives CPU times in memory, for one
agent, the usual number, and ten times that. The second is for the large input read lazily from an
archive, and counts every thread and process, the scheduler too. It is a multiple of the floor: the
time in memory, plus the time that the same scheduler takes to read the input and sum it. The
multiple of the time in memory alone is in brackets."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask
import xarray as xr

import lesionlab as ll
from lesionlab.batch.cluster import cluster
from scripts.benchmarks import inputs
from scripts.benchmarks.timing import Figure, all_cpu_seconds, duration
from scripts.benchmarks.workloads import WORKLOADS, Workload

_MAKERS: dict[str, Callable[[range], xr.Dataset]] = {
    "brains": partial(inputs.synthetic_agents, (40, 200)),
    "tables": partial(inputs.lesion_tables, 8),
    "fits": partial(inputs.two_tasks, 8),
    "lesioned brains": inputs.lesioned_brains,
}


def make_archive(kind: str, count: int, path: Path) -> xr.Dataset:
    if kind == "foragers":
        brief = {"starts": 1, "population": 100, "lesion_worlds": 2, "test_worlds": 2}
        return ll.evolve("forager", path, generations=10 * count, champions=count, **brief)
    if kind == "ecology":
        return ll.evolve("ecology", path, steps=200, record_every=5)
    with ll.ArchiveWriter(path, tiles={"neuron": 40, "time": 200}) as writer:
        writer.fill(_MAKERS[kind], range(count))
    if kind == "fits":
        results = ll.analyse(path, f"{path}-results", only=["fca"], fca=inputs.THREE_PAIRS)
        return results["fca"].to_dataset()
    return ll.open_archive(path)


def computed(call: Callable[[xr.Dataset], Any], data: xr.Dataset) -> list[Any]:
    """Only sums are fetched, since users do not move whole archives to the client."""
    result = call(data)
    arrays = result.values() if isinstance(result, xr.Dataset) else [result]
    lazy = [array.data for array in arrays if array.chunks and array.dtype.kind == "f"]
    dask.compute([array.sum() for array in lazy])
    return lazy


def lazy_seconds(work: Workload, archive: xr.Dataset) -> tuple[float, float]:
    """For the large input: the function, and reading just what it reads."""
    large = archive.isel(agent=slice(10 * work.usual))
    results = computed(work.call, large)
    layers = {layer.rsplit("-", 1)[0] for result in results for layer in result.dask.layers}
    reads = [name for name in large if layers & {f"read-{name}", f"read-cut-{name}"}]
    return (
        all_cpu_seconds(partial(computed, work.call, large)),
        all_cpu_seconds(partial(computed, lambda data: data[reads], large)),
    )


def run(quick: bool) -> Iterator[Figure]:
    workloads = {"entropy": Workload("brains", 1, ll.entropy)} if quick else WORKLOADS
    counts = {w.takes: 10 * w.usual for w in sorted(workloads.values(), key=lambda w: w.usual)}
    with tempfile.TemporaryDirectory() as folder:
        archives = {kind: make_archive(kind, n, Path(folder, kind)) for kind, n in counts.items()}
        lazy = {}
        for scheduler, workers in {"threads": 0, "workers": 0 if quick else 2}.items():
            with cluster(workers=workers):
                lazy[scheduler] = {
                    name: lazy_seconds(work, archives[work.takes])
                    for name, work in workloads.items()
                }
        for name, work in workloads.items():
            loaded = archives[work.takes].compute()
            tiny, usual, large = (
                all_cpu_seconds(partial(work.call, loaded.isel(agent=slice(count))))
                for count in (1, work.usual, 10 * work.usual)
            )
            multiples = (
                f"{scheduler} {spent / (large + reading):.1f}x ({spent / large:.1f}x)"
                for scheduler, seconds in lazy.items()
                for spent, reading in [seconds[name]]
            )
            yield Figure(
                f"`{name}`, {work.usual} of {work.takes}",
                ", ".join(map(duration, (tiny, usual, large))),
                ", ".join(multiples),
                f"large is {large / usual:.1f}x usual",
                "2x",
            )
