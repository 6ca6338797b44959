"""`analyse` computes the topology of synthetic archives on local worker processes that are already
warm. These are wall times, so they need an idle machine. The agents are small (10 to 20 neurons, 50
to 100 steps), which makes the overheads as large a share as they can be. The last row has agents of
up to 160 neurons and 1,000 steps. Memory is a worker's peak resident size. The smallest archive
costs most an agent, because its fixed costs are shared among the fewest."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from distributed import get_client

import lesionlab as ll
from lesionlab.batch.analysing import plan_analysis
from lesionlab.batch.cluster import cluster
from scripts.benchmarks.inputs import synthetic_agents
from scripts.benchmarks.timing import Figure, duration, peak_bytes

SMALL, LARGE = (20, 100), (160, 1000)


def make_archive(folder: Path, count: int, largest: tuple[int, int]) -> Path:
    path = folder / f"{count}-{largest[0]}.zarr"
    with ll.ArchiveWriter(path, tiles={"neuron": largest[0], "time": largest[1]}) as writer:
        writer.fill(partial(synthetic_agents, largest), range(count))
    return path


def seconds_to_analyse(archive: Path) -> float:
    out = archive.with_name("results.zarr")
    start = time.perf_counter()
    ll.analyse(archive, out, only=["topology"])
    seconds = time.perf_counter() - start
    shutil.rmtree(out)
    return seconds


def seconds_to_plan(archive: Path) -> tuple[float, float]:
    """For the job, and for the lazy function's graph as Dask sends it to a scheduler."""
    start = time.perf_counter()
    plan_analysis(archive, only=["topology"], options={})
    middle = time.perf_counter()
    lazy = ll.topology(ll.open_archive(archive)).clustering.data
    dict(lazy.__dask_optimize__(lazy.__dask_graph__(), lazy.__dask_keys__()))
    return middle - start, time.perf_counter() - middle


def peak_memory() -> str:
    return f"{max(get_client().run(peak_bytes).values()) / 1e6:.0f} MB"


def run(quick: bool) -> Iterator[Figure]:
    counts = (70, 140) if quick else (3_000, 30_000, 300_000)
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), {}
        with cluster(workers=2):
            seconds_to_analyse(warm_up := make_archive(folder, 60 if quick else 1_000, SMALL))
            archives = {count: make_archive(folder, count, SMALL) for count in counts}
            for count, archive in archives.items():
                seconds[count] = seconds_to_analyse(archive)
                rate = (seconds[count] / count) / (seconds[counts[0]] / counts[0])
                yield Figure(
                    f"{count:,} agents, two workers",
                    f"{duration(seconds[count])}, {peak_memory()}",
                    f"time an agent at {counts[0]:,}",
                    f"{rate:.2f}x",
                    "0.8x to 1.2x; under 1 GB",
                )
            job, graph = seconds_to_plan(archives[counts[-1]])
            for work, spent in {"Planning the job": job, "Building the lazy graph": graph}.items():
                share = f"{spent / seconds[counts[-1]]:.1%}"
                title = f"{work}, {counts[-1]:,} agents"
                yield Figure(title, duration(spent), "the analysis", share, "under 5%")
            count, largest = (3, SMALL) if quick else (1_000, LARGE)
            spent = seconds_to_analyse(make_archive(folder, count, largest))
            large = Figure(
                f"{count:,} large agents",
                f"{duration(spent)}, {peak_memory()}",
                "",
                "",
                "under 1 GB",
            )
        with cluster(workers=1):
            seconds_to_analyse(warm_up)
            alone, together = seconds_to_analyse(archives[counts[1]]), seconds[counts[1]]
        yield Figure(
            f"{counts[1]:,} agents, two workers",
            duration(together),
            f"one worker: {duration(alone)}",
            f"{alone / together:.2f}x",
            "1.7x",
        )
        yield large
