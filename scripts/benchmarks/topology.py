"""Networks and topology of real Polyworld agents, from the stored archive to the computed result.

The agents are every 150th of one run, with 39 neurons on average, and times are for one agent. The
prototype (`scripts/baselines/inference_prototype.py`) is a first version of the same tests of links
in NumPy and Numba, and is given its arrays in memory. The two scripts
(`scripts/baselines/polyworld_topology.py`) make the three graphs of Lizier et al. from Polyworld's
text files, and take five of the measures: the usual one with pyinform, bctpy and one start of
networkx's Louvain, and the best one with matrix products and two starts of igraph's Leiden. The
rows on random graphs compare `graph_measures` with those five measures from bctpy and networkx.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from timeit import repeat

import numpy as np
import xarray as xr

import lesionlab as ll
from scripts.baselines import polyworld_topology as scripts
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, external_data, speedup


def run(quick: bool) -> Iterator[Figure]:
    has_peers = all(map(find_spec, ("bct", "networkx", "pyinform")))
    if folder := external_data():
        with tempfile.TemporaryDirectory() as scratch:
            source, path = folder / "polyworld" / "every_150th", Path(scratch, "run.zarr")
            ll.import_polyworld(source, path)
            if not quick:  # The prototype takes half a minute to compile.
                yield from _tested_networks(path)
                yield from _two_threads(path)
            yield from _paper_recipe(source, path, 4 if quick else None, has_peers)
    if has_peers:
        for size, density, count in [(20, 0.2, 2)] if quick else [(52, 0.2, 64), (1000, 0.02, 1)]:
            yield _random_graphs(size, density, count)


def _tested_networks(path: Path) -> Iterator[Figure]:
    from scripts.baselines import inference_prototype as prototype

    run = ll.open_archive(path)
    run = run.isel(agent=np.flatnonzero(run.n_steps >= 40))
    held = run[["activation", "role", "input_lag", "n_steps", "n_neurons"]].compute()
    lives = [
        (values[None, :steps, :size].astype(float), role[:size] == "input")
        for values, role, steps, size in zip(
            held.activation.values,
            held.role.values,
            held.n_steps.values,
            held.n_neurons.values,
            strict=True,
        )
    ]

    def each(work: Callable[[], object]) -> float:
        return cpu_seconds(work, repeats=2) / len(lives)

    ours = each(lambda: ll.networks(held, only="direct"))
    direct = each(lambda: [prototype.direct(*life, input_lag=0) for life in lives])
    yield speedup("`networks`: direct", ours, "the prototype", direct)
    both = direct + each(lambda: [prototype.pairwise(*life, input_lag=0) for life in lives])
    ours = each(lambda: ll.networks(held))
    yield speedup("`networks`: MI, TE and direct", ours, "the prototype", both, "3x")
    out, ids = path.with_name("results.zarr"), run.agent.values
    ours = each(lambda: ll.analyse(path, out, agents=ids, overwrite=True))
    work = "The default `analyse`, with nulls and the information summary"
    yield speedup(work, ours, "the prototype's inference alone", both, "2x; aim 4x")


def _two_threads(path: Path) -> Iterator[Figure]:
    """The same agents eight times over. The first call counts the start of its helper process."""
    agents, longer = ll.open_archive(path).compute(), path.with_name("longer.zarr")
    with ll.ArchiveWriter(longer) as writer:
        for copy in range(8):
            writer.append(agents.assign_coords(agent=agents.agent + copy * 10**6))
    compute = ll.open_archive(longer).lesionlab.topology().compute
    one = min(repeat(partial(compute, num_workers=1), number=1, repeat=2))
    first, *later = repeat(partial(compute, num_workers=2), number=1, repeat=3)
    work = f"`topology` of {8 * agents.sizes['agent']:,} agents on two threads, wall time"
    yield speedup(f"{work}, first call", first, "one thread", one, "1.6x")
    yield speedup(f"{work}, later calls", min(later), "one thread", one, "1.6x")


def _paper_recipe(source: Path, path: Path, limit: int | None, has_peers: bool) -> Iterator[Figure]:
    def topology(nulls: int = 0) -> xr.Dataset:
        run = ll.open_archive(path).isel(agent=slice(limit))
        return ll.topology(run, recipe="paper", nulls=nulls).compute()

    count = topology().sizes["agent"]
    ours = cpu_seconds(topology) / count
    work = '`topology` of an archive, `recipe="paper"`'
    best = cpu_seconds(lambda: scripts.best_script(source, limit)) / count
    yield speedup(work, ours, "the best script", best, "4x")
    if has_peers:
        usual = cpu_seconds(lambda: scripts.usual_script(source, limit), repeats=1) / count
        yield speedup(work, ours, "the usual script", usual, "25x")
    with_nulls = cpu_seconds(lambda: topology(nulls=10), repeats=2) / count
    peer, cost = f"without nulls: {duration(ours)}", f"{with_nulls / ours:.1f}x the cost"
    yield Figure("The same with ten nulls a graph", duration(with_nulls), peer, cost, "under 12x")


def _random_graphs(size: int, density: float, count: int) -> Figure:
    links = (np.random.default_rng(0).random((count, size, size)) < density) & ~np.eye(
        size, dtype=bool
    )
    graphs = xr.DataArray(links, dims=("agent", "source", "target"))
    ours = cpu_seconds(lambda: ll.graph_measures(graphs, directed=True)) / count
    theirs = cpu_seconds(lambda: scripts.toolbox_measures(links[0], True), repeats=1)
    work = f"`graph_measures`, {size:,} nodes of density {density}"
    return speedup(work, ours, "bctpy and networkx", theirs)
