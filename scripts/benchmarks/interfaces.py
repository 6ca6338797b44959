"""Each analysis through each interface, to show what the interface adds to the kernels. The usual
input is 128 agents of 20 to 40 neurons and 100 to 200 steps, or 16 lesion tables of 8 elements. The
tiny one is a single agent, and the large one has ten times the agents. The first column gives CPU
times in memory. The second gives the CPU time of the large input when it is read lazily from an
archive, as a multiple of that in memory; it counts every thread and process, the scheduler too.
Commands run in a fresh process, start-up included, on the large input."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import psutil
import xarray as xr
from distributed import get_client

import lesionlab as ll
from lesionlab.batch.cluster import cluster
from scripts.benchmarks.scaling import synthetic_agents
from scripts.benchmarks.timing import Figure, duration

Analysis = Callable[[xr.Dataset], Any]

ON_BRAINS: dict[str, Analysis] = {
    "discretise": ll.discretise,
    "entropy": ll.entropy,
    "active_information_storage": ll.active_information_storage,
    "mutual_information": ll.mutual_information,
    "transfer_entropy": ll.transfer_entropy,
    "local_transfer_entropy": partial(ll.local_transfer_entropy, source=0, target=1),
    "link_significance": partial(ll.link_significance, surrogates=20),
    "neural_complexity": ll.neural_complexity,
    "information_summary": ll.information_summary,
    "networks": ll.networks,
    "topology": ll.topology,
    "graph_measures": lambda brains: ll.graph_measures(brains.wiring, directed=True),
    "node_measures": lambda brains: ll.node_measures(brains.wiring, directed=True),
    "triad_census": lambda brains: ll.triad_census(brains.wiring, directed=True),
    "trend": lambda brains: ll.trend(brains.wiring.mean(["source", "target"])),
}
ON_TABLES: dict[str, Analysis] = {
    "fca": ll.fca,
    "fca, three pairs": partial(ll.fca, order=2, compounds=3),
    "fca, then predict": lambda tables: ll.predict(ll.fca(tables), tables.intact),
    "cross_validate": ll.cross_validate,
    "uncertainty": partial(ll.uncertainty, resamples=20),
    "shapley": ll.shapley,
    "shapley_interactions": ll.shapley_interactions,
}
COMMANDS = (
    "info brains.zarr",
    "verify brains.zarr",
    "analyse brains.zarr --out results.zarr --workers 0",
    "export results.zarr --out tables",
    "plot results.zarr --out trends.png",
    "report results.zarr --out report.html",
)


def synthetic_tables(ids: range) -> xr.Dataset:
    rng = np.random.default_rng(ids.start)
    intact = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float)
    scores = np.tanh(rng.random((len(ids), 8)) @ intact.T - 2) + rng.normal(
        0, 0.05, (len(ids), 256)
    )
    variables = {
        "intact": (("configuration", "element"), intact),
        "performance": (("agent", "configuration"), scores),
    }
    return xr.Dataset(variables, {"agent": list(ids)})


def spent(work: Callable[[], object]) -> float:
    """CPU seconds of this process and of its children, living or ended."""

    def total() -> float:
        me = psutil.Process()
        children = sum(sum(child.cpu_times()[:2]) for child in me.children(recursive=True))
        return time.process_time() + children + sum(me.cpu_times()[2:4])

    before = total()
    work()
    return total() - before


def computed(analysis: Analysis, data: xr.Dataset, scheduler: Any = None) -> None:
    """Means are fetched, since users do not move whole archives to the client."""
    result = analysis(data)
    arrays = list(result.values()) if isinstance(result, xr.Dataset) else [result]
    if data.chunks:
        dask.compute([a.data.mean() for a in arrays if a.dtype.kind == "f"], scheduler=scheduler)


def in_memory(analyses: dict[str, Analysis], path: Path) -> dict[str, list[float]]:
    large = ll.open_archive(path).compute()
    count = large.sizes["agent"]
    inputs = [large.isel(agent=slice(n)) for n in (1, 1, count // 10, count)]
    return {
        name: [spent(partial(computed, analysis, data)) for data in inputs][1:]
        for name, analysis in analyses.items()
    }


def lazily(analyses: dict[str, Analysis], path: Path, scheduler: Any) -> dict[str, float]:
    run, seconds = ll.open_archive(path), {}
    for name, analysis in analyses.items():
        computed(analysis, run.isel(agent=slice(None, None, run.sizes["agent"] // 4)), scheduler)
        seconds[name] = spent(partial(computed, analysis, run, scheduler))
    return seconds


def run(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        brains, tables = Path(name, "brains.zarr"), Path(name, "tables.zarr")
        with ll.ArchiveWriter(brains, tiles={"neuron": 40, "time": 200}) as writer:
            writer.fill(partial(synthetic_agents, (40, 200)), range(10 if quick else 1280))
        with ll.ArchiveWriter(tables, block_size=16) as writer:
            writer.fill(synthetic_tables, range(10 if quick else 160))
        cases = [({"entropy": ll.entropy} if quick else ON_BRAINS, brains), (ON_TABLES, tables)]
        cases = cases[: 1 if quick else None]
        memory = {k: v for case in cases for k, v in in_memory(*case).items()}
        threads = {k: v for case in cases for k, v in lazily(*case, "threads").items()}
        with cluster(workers=0 if quick else 2):
            scheduler = "threads" if quick else get_client()
            workers = {k: v for case in cases for k, v in lazily(*case, scheduler).items()}
        for work, (tiny, usual, large) in memory.items():
            yield Figure(
                f"`{work}`",
                f"tiny {duration(tiny)}, usual {duration(usual)}, large {duration(large)}",
                f"threads {threads[work] / large:.1f}x, workers {workers[work] / large:.1f}x",
                f"large is {large / usual:.1f}x usual",
            )
        for words in COMMANDS[: 1 if quick else None]:
            program = [sys.executable, "-c", "from lesionlab.cli import main; main()"]
            call = partial(subprocess.check_output, [*program, *words.split()], cwd=name)
            yield Figure(f"`lesionlab {words.split()[0]}`", duration(spent(call)), "", "")
