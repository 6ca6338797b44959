"""Trends are of eight measures on three networks, with 2% of the values missing and the agents
stored in order of death. Each side starts from the same dataset, sorts it, and gives the mean,
standard error and count. The pandas peer is the fastest that we know: it joins the measures into
one table, groups that, and returns no labels. Stored agents are read lazily."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import lesionlab as ll
from lesionlab.plots.courses import PAPER_MEASURES
from scripts.benchmarks.scaling import make_archive
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, speedup

BLOCK = 100
MEASURES = [*PAPER_MEASURES, "density", "reachable_fraction", "efficiency", "overlap"]


def run(quick: bool) -> Iterator[Figure]:
    for count in [300] if quick else [3_000, 30_000, 300_000]:
        yield from _in_memory(results(count).isel(run=0, drop=True))
    yield from _tests(results(300 if quick else 30_000, n_pairs=6))
    with tempfile.TemporaryDirectory() as name:
        store = Path(name, "results.zarr")
        archive = make_archive(Path(name), 20 if quick else 10_000, (10, 80))
        ll.analyse(archive, store, only=["topology"])
        yield from _lazily(ll.open_results(store)["topology"].to_dataset()[MEASURES])


def results(count: int, n_pairs: int = 1) -> xr.Dataset:
    random = np.random.default_rng(0)
    ids = np.argsort(np.arange(count) + random.uniform(0, 1000, count))
    values = random.normal(size=(len(MEASURES), 2 * n_pairs, count, 3))
    values[random.random(values.shape) < 0.02] = np.nan
    runs = list(range(2 * n_pairs))
    coords = {
        "run": runs,
        "condition": ("run", ["driven"] * n_pairs + ["passive"] * n_pairs),
        "twin_of": ("run", [-1] * n_pairs + runs[:n_pairs]),
        "agent": ids,
        "birth": ("agent", ids // 2, {"units": "step"}),
        "network": ["structural", "mi", "te"],
    }
    dims = ("run", "agent", "network")
    return xr.Dataset({n: (dims, one) for n, one in zip(MEASURES, values, strict=True)}, coords)


def with_pandas(data: xr.Dataset) -> tuple[pd.DataFrame, ...]:
    rank = np.argsort(np.lexsort((data.agent.values, data.birth.values)))
    table = pd.DataFrame(np.hstack([measure.values for measure in data.values()]), copy=False)
    groups = table.groupby(rank // BLOCK)
    return groups.mean(), groups.sem(), groups.count()


@np.errstate(all="ignore")
def with_coarsen(data: xr.Dataset) -> tuple[xr.Dataset, ...]:
    blocks: Any = data.sortby(["birth", "agent"]).coarsen(agent=BLOCK, boundary="pad")
    count = blocks.count()
    return dask.compute(blocks.mean(), blocks.std() / (count - 1) ** 0.5, count)


@np.errstate(all="ignore")
def with_flox(data: xr.Dataset, window: int) -> tuple[xr.Dataset, ...]:
    groups = data.groupby((data.birth // window).rename("window"))
    count = groups.count()
    return dask.compute(groups.mean(), groups.std(ddof=1) / count**0.5, count)


def _in_memory(data: xr.Dataset) -> Iterator[Figure]:
    timed = partial(cpu_seconds, repeats=9)
    work, ours = f"`trend` of {data.sizes['agent']:,} agents", timed(lambda: ll.trend(data))
    yield speedup(work, ours, "pandas", timed(lambda: with_pandas(data)), "2x")
    if data.sizes["agent"] <= 30_000:
        yield speedup(work, ours, "xarray's coarsen", timed(lambda: with_coarsen(data)), "2x")


def _lazily(data: xr.Dataset) -> Iterator[Figure]:
    work = f"`trend` of {data.sizes['agent']:,} stored agents"
    ours = cpu_seconds(lambda: ll.trend(data).compute())
    yield speedup(work, ours, "xarray's coarsen", cpu_seconds(lambda: with_coarsen(data)), "2x")
    if find_spec("flox"):
        by_time = cpu_seconds(lambda: ll.trend(data, window=BLOCK).compute())
        theirs = cpu_seconds(lambda: with_flox(data, BLOCK))
        yield speedup(f"{work}, in windows", by_time, "groupby with flox", theirs, "2x")
    tasks = len(ll.trend(data).__dask_graph__())
    yield cost(f"{work}, {tasks} tasks", ours, "reading them", cpu_seconds(data.compute))


def _tests(pairs: xr.Dataset) -> Iterator[Figure]:
    size = f"six pairs of {pairs.sizes['agent']:,} agents"
    theirs = cpu_seconds(lambda: _with_scipy(pairs))
    ours = cpu_seconds(lambda: ll.compare(pairs))
    yield speedup(f"`compare`, {size}", ours, "pandas and SciPy's permutation test", theirs, "2x")
    unpaired = cpu_seconds(lambda: ll.compare(pairs, by="condition"))
    yield Figure(f"`compare(by=...)`, {size}", duration(unpaired), "", "")
    for function in (ll.bands, ll.slopes, ll.plateau):
        seconds = cpu_seconds(partial(function, pairs))
        yield Figure(f"`{function.__name__}`, {size}", duration(seconds), "", "")


def _with_scipy(pairs: xr.Dataset) -> Any:
    windows = pd.cut(pairs.birth.values, 20)
    tables = [np.hstack([one.values[run] for one in pairs.values()]) for run in pairs.run.values]
    means = np.array(
        [pd.DataFrame(t, copy=False).groupby(windows, observed=True).mean() for t in tables]
    )
    driven, passive = np.split(means.T, 2, axis=-1)

    def largest(differences: Any, axis: int) -> Any:
        return np.abs(stats.ttest_1samp(differences, 0, axis=axis).statistic).max(-1)

    options = {"permutation_type": "samples", "alternative": "greater", "axis": -1}
    return stats.permutation_test([driven - passive], largest, **options).pvalue


def cost(work: str, ours: float, floor: str, least: float) -> Figure:
    return Figure(
        work, duration(ours), f"{floor}: {duration(least)}", f"{ours / least:.1f}x its time"
    )
