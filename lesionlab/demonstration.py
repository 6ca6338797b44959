"""The demo: both worlds, from evolution to a report."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.catalogue import is_finished
from lesionlab.archive.format.location import Location
from lesionlab.core.files import refuse_existing
from lesionlab.core.parallel import run_in_order

_FULL: dict[str, dict[str, Any]] = {
    "forager": {},
    "ecology": {"steps": 4000, "record_every": 5},
    "lesion": {"sample": 12, "budget": 128, "worlds": 6},
}
_QUICK: dict[str, dict[str, Any]] = {
    "forager": {
        "generations": 150,
        "population": 200,
        "starts": 1,
        "champions": 4,
        "lesion_worlds": 50,
        "test_worlds": 500,
    },
    "ecology": {"steps": 600, "record_every": 6},
    "lesion": {"sample": 3, "budget": 40, "worlds": 2},
}
_WORLDS = ("forager", "ecology")


def demonstrate(folder: Path, *, seed: int, quick: bool, overwrite: bool) -> Iterator[str]:
    """Do the demo's steps, and yield what each found. A stopped demo resumes."""
    reports = {world: folder / f"{world}-report.html" for world in _WORLDS}
    refuse_existing(reports[_WORLDS[-1]], overwrite=overwrite)
    sizes = _QUICK if quick else _FULL
    make = partial(_make, overwrite=overwrite)
    forager, driven, passive, lesions = (
        folder / f"{name}.zarr" for name in ("forager", "driven", "passive", "driven-lesions")
    )
    results = {world: folder / f"{world}-results.zarr" for world in _WORLDS}

    yield "1/5 Evolving foragers, and lesioning their champions"
    make(partial(ll.evolve, "forager"), forager, seed=seed, **sizes["forager"])
    yield "2/5 Analysing the foragers"
    ll.analyse(forager, results["forager"], overwrite=overwrite)
    yield from _about_foragers(ll.open_archive(forager))

    yield "3/5 Running an ecology, and its twin without selection"
    make(partial(ll.evolve, "ecology"), driven, seed=seed, **sizes["ecology"])
    make(partial(ll.evolve, "ecology"), passive, seed=seed, passive_of=driven)
    yield "4/5 Lesioning and analysing the ecology's brains"
    make(partial(ll.lesion, driven), lesions, **sizes["lesion"])
    found = ll.analyse([driven, passive], results["ecology"], lesions=lesions, overwrite=overwrite)
    yield from _about_ecology(found["topology"].to_dataset())

    yield "5/5 Drawing the figures"
    drawings = [(results[w], reports[w], folder / f"{w}-figures") for w in _WORLDS]
    list(run_in_order(_draw, drawings))
    yield f"\nThe archives and figures are in {folder}. Open the reports in a browser:"
    yield from (f"    {report}" for report in reports.values())


def _make(job: Callable[..., object], path: Path, *, overwrite: bool, **options: Any) -> None:
    if overwrite or not is_finished(Location.of(path)):
        job(path, overwrite=overwrite, **options)


def _draw(paths: tuple[Path, Path, Path]) -> None:
    results, report, figures = paths
    with dask.config.set(scheduler="synchronous"):
        ll.report(results, report, figures=figures, overwrite=True)


def _about_foragers(run: xr.Dataset) -> Iterator[str]:
    champion = run.isel(agent=-1).compute()
    yield (
        f"    Fitness rose from {float(run.fitness[0]):.2f} to {float(champion.fitness):.2f} in "
        f"{run.sizes['generation']:,} generations."
    )
    single, paired = ll.fca(champion), ll.fca(champion, order=2)
    largest = single.contribution.to_series().nlargest(4)
    listed = ", ".join(f"{name} ({value:.2f})" for name, value in largest.items())
    yield f"    The last champion relies most on the neurons {listed}."
    yield (
        f"    Contributions explain {1 - float(single.nmse):.1%} of the variance among "
        f"{int(single.n_configurations):,} lesions, and {1 - float(paired.nmse):.1%} with "
        f"{int(paired.compound_contribution.count())} pairs of neurons."
    )
    if command := ll.command_neurons(champion).command_neuron.item():
        yield f"    {command} is a command neuron: it switches between exploring and grazing."


def _about_ecology(topology: xr.Dataset) -> Iterator[str]:
    structural = topology[["clustering", "closeness"]].sel(network="structural")
    quarter = int(topology.present.sum("agent").min()) // 4
    means = ll.trend(structural, block=quarter).sel(statistic="mean").compute()
    for name, label in {"clustering": "clustering", "closeness": "mean distance"}.items():
        first, last = means[name].isel(period=0), means[name].isel(period=3)
        changes = ", ".join(
            f"{float(first.sel(run=run)):.2f} to {float(last.sel(run=run)):.2f} {words}"
            for run, words in {"driven": "with selection", "passive": "by drift alone"}.items()
        )
        yield f"    From the first quarter of agents to the last, {label} went from {changes}."
    yield "    One pair of runs cannot tell selection from chance: see --replicates and compare()."
