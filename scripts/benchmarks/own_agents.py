"""Evolutions of neat-python, whose neurons have ids of their own.

The evolution is CartPole with one episode for each genome, and every genome is archived, with the
activity of each generation's best. Recording is the CPU time spent in the reporter, over that of
the rest of the same run. The large run is archived and analysed in a process of its own, once with
its ids and once with the same agents labelled by position.
"""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd

import lesionlab as ll
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, peak_bytes


def run(quick: bool) -> Iterator[Figure]:
    if not (find_spec("neat") and find_spec("gymnasium")):
        return
    size, generations = (10, 2) if quick else (150, 100)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _recording(folder / "run.zarr", size, generations)
        yield from _ids_against_positions(folder, quick)
        yield from _lineages(folder, 200 if quick else 200_000)


def _recording(path: Path, size: int, generations: int) -> Iterator[Figure]:
    import gymnasium as gym
    import neat

    from lesionlab.integrations.neat import ArchiveReporter
    from scripts.baselines import neat_lesions as plain

    def play(net: Any) -> float:
        return plain.episode(net, world, random.randrange(999))

    def evaluate(genomes: Any, config: Any) -> None:
        for _, genome in genomes:
            genome.fitness = play(plain.network(genome, config))

    def timed(work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.process_time()
        result = work(*arguments)
        spent.append(time.process_time() - start)
        return result

    random.seed(0)
    world, config, spent = gym.make("CartPole-v1"), plain.configuration(), list[float]()
    config.pop_size = size
    start = time.process_time()
    population = neat.Population(config)
    reporter = timed(partial(ArchiveReporter, population, path, play=play))
    for hook in ("start_generation", "post_evaluate", "end_generation"):
        setattr(reporter, hook, partial(timed, getattr(reporter, hook)))
    population.run(evaluate, generations)
    timed(reporter.close)
    evolving = time.process_time() - start - sum(spent)
    yield Figure(
        f"Recording {size} genomes for {generations} generations",
        duration(sum(spent)),
        f"The evolution itself: {duration(evolving)}",
        f"+{sum(spent) / evolving:.1%}",
        "under 10%",
    )


def _ids_against_positions(folder: Path, quick: bool) -> Iterator[Figure]:
    costs = []
    for keeps_ids in (True, False):
        work = partial(_archive_and_analyse, folder, keeps_ids, quick)
        if quick:
            costs.append(work())
            continue
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            costs.append(pool.submit(work).result())
    (seconds, memory, disk), (plain_seconds, plain_memory, plain_disk) = costs
    ids = ll.open_archive(folder / "run.zarr")["neuron_id"].values
    yield Figure(
        f"Archiving and analysing them: {len(np.unique(ids[ids == ids])):,} ids, up to "
        f"{ids.shape[1]} in a brain",
        duration(seconds),
        f"By position: {duration(plain_seconds)}",
        f"{seconds / plain_seconds:.2f} times the cost",
        "at most 2",
    )
    for what, own, plain, target in (
        ("Its peak memory", memory, plain_memory, "under 1 GB"),
        ("Its archive and results on disk", disk, plain_disk, "at most 2"),
    ):
        yield Figure(
            what,
            f"{own / 1e6:.1f} MB",
            f"By position: {plain / 1e6:.1f} MB",
            f"{own / plain:.2f} times the cost",
            target,
        )


def _archive_and_analyse(folder: Path, keeps_ids: bool, quick: bool) -> tuple[float, int, int]:
    """CPU seconds, and bytes of memory and of disk."""
    out = folder / f"ids-{keeps_ids}"
    source = ll.open_archive(folder / "run.zarr").drop_dims("generation").drop_attrs(deep=False)
    source = source if keeps_ids else source.drop_vars("neuron_id")
    start = time.process_time()
    with dask.config.set(scheduler="synchronous"):
        with ll.ArchiveWriter(out / "run.zarr") as writer:
            for first in range(0, source.sizes["agent"], 1500):
                writer.append(source.isel(agent=slice(first, first + 1500)).compute())
        ll.analyse(out / "run.zarr", out / "results.zarr", only="agents" if quick else None)
    seconds = time.process_time() - start
    return seconds, peak_bytes(), sum(f.stat().st_size for f in out.rglob("*") if f.is_file())


def _lineages(folder: Path, count: int) -> Iterator[Figure]:
    run = ll.open_archive(folder / "run.zarr")
    line = ll.line_of_descent(run)
    width = count // 100
    births = np.arange(count) // width
    parents = (births - 1) * width + np.random.default_rng(0).integers(width, size=count)
    lists = np.where(births > 0, [f"[{parent}]" for parent in parents], "[NONE]")
    table = pd.DataFrame({"id": range(count), "ancestor_list": lists, "origin_time": births})
    table.to_csv(folder / "tree.csv", index=False)
    calls = {
        f"`line_of_descent` among {run.sizes['agent']:,} agents": lambda: ll.line_of_descent(run),
        f"`align_labels` of its {line.sizes['agent']} weight matrices": (
            lambda: ll.align_labels(
                line[["weight"]].assign_coords(neuron_id=line.neuron_id)
            ).compute()
        ),
        f"`read_phylogeny`, {count:,} rows": lambda: ll.read_phylogeny(folder / "tree.csv"),
    }
    for work, call in calls.items():
        yield Figure(work, duration(cpu_seconds(call, repeats=1)), "", "")
