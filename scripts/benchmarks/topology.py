"""Topology of real Polyworld agents, from the stored archive to the computed measures.

The agents are every 150th of one run, with 39 neurons on average. Each has three graphs: its
wiring, and its networks of mutual information and transfer entropy. The two scripts
(`scripts/baselines/polyworld_topology.py`) make such graphs from Polyworld's text files, and
take five of the measures: the usual one with pyinform, bctpy and one start of networkx's Louvain,
and the best one with matrix products and igraph, with as many Leiden starts as lesionlab. Times are
for one agent. The rows on random graphs compare `graph_measures` with those five measures from
bctpy and networkx.
"""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import xarray as xr

import lesionlab as ll
from scripts.baselines import polyworld_topology as scripts
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, external_data, speedup


def run(quick: bool) -> Iterator[Figure]:
    has_peers = all(map(find_spec, ("bct", "networkx", "pyinform")))
    if folder := external_data():
        with tempfile.TemporaryDirectory() as scratch:
            source = folder / "polyworld" / "every_150th"
            ll.import_polyworld(source, Path(scratch, "run.zarr"))
            yield from _real_agents(
                source, Path(scratch, "run.zarr"), 4 if quick else None, has_peers
            )
    if has_peers:
        for size, density, count in [(20, 0.2, 2)] if quick else [(52, 0.2, 64), (1000, 0.02, 1)]:
            yield _random_graphs(size, density, count)


def _real_agents(source: Path, path: Path, limit: int | None, has_peers: bool) -> Iterator[Figure]:
    def topology(**options: int) -> xr.Dataset:
        return ll.topology(ll.open_archive(path).isel(agent=slice(limit)), **options).compute()

    count = topology().sizes["agent"]
    ours = cpu_seconds(topology) / count
    work = "`topology` of an archive"
    best = cpu_seconds(lambda: scripts.best_script(source, limit)) / count
    yield speedup(work, ours, "the best script", best, "2x")
    if has_peers:
        usual = cpu_seconds(lambda: scripts.usual_script(source, limit), repeats=1) / count
        yield speedup(work, ours, "the usual script", usual, "25x")
    with_nulls = cpu_seconds(lambda: topology(nulls=10), repeats=2) / count
    peer, cost = f"without nulls: {duration(ours)}", f"{with_nulls / ours:.1f}x the cost"
    yield Figure("`topology` with ten nulls a graph", duration(with_nulls), peer, cost, "under 12x")


def _random_graphs(size: int, density: float, count: int) -> Figure:
    links = (np.random.default_rng(0).random((count, size, size)) < density) & ~np.eye(
        size, dtype=bool
    )
    graphs = xr.DataArray(links, dims=("agent", "source", "target"))
    ours = cpu_seconds(lambda: ll.graph_measures(graphs, directed=True)) / count
    theirs = cpu_seconds(lambda: scripts.toolbox_measures(links[0], True), repeats=1)
    work = f"`graph_measures`, {size:,} nodes of density {density}"
    return speedup(work, ours, "bctpy and networkx", theirs)
