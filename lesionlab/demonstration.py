"""The demo: both worlds, from evolution to a report."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from textwrap import TextWrapper
from typing import Any

import dask

import lesionlab as ll
from lesionlab.archive.format.catalogue import is_finished
from lesionlab.archive.format.location import Location
from lesionlab.core.files import refuse_existing
from lesionlab.core.parallel import run_in_order
from lesionlab.reporting.page import write_report

_FULL: dict[str, dict[str, Any]] = {
    "forager": {},
    "ecology": {"steps": 4000, "record_every": 5},
    "lesion": {"sample": 8, "budget": 128, "worlds": 24},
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
_BULLET = TextWrapper(88, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)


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

    yield "3/5 Running an ecology, and its twin without selection"
    make(partial(ll.evolve, "ecology"), driven, seed=seed, **sizes["ecology"])
    make(partial(ll.evolve, "ecology"), passive, seed=seed, passive_of=driven)
    yield "4/5 Lesioning and analysing the ecology's brains"
    make(partial(ll.lesion, driven), lesions, **sizes["lesion"])
    ll.analyse([driven, passive], results["ecology"], lesions=lesions, overwrite=overwrite)

    yield "5/5 Drawing the figures"
    drawings = [(results[w], reports[w], folder / f"{w}-figures") for w in _WORLDS]
    for world, findings in zip(_WORLDS, run_in_order(_report, drawings), strict=True):
        yield f"\nFindings in the {world} world"
        for text in findings:
            yield _BULLET.fill(text)
    yield f"\nThe archives and figures are in {folder}. Open the reports in a browser:"
    yield from (f"    {report}" for report in reports.values())


def _make(job: Callable[..., object], path: Path, *, overwrite: bool, **options: Any) -> None:
    if overwrite or not is_finished(Location.of(path)):
        job(path, overwrite=overwrite, **options)


def _report(paths: tuple[Path, Path, Path]) -> list[str]:
    results, report, figures = paths
    with dask.config.set(scheduler="synchronous"):
        return [one.text for one in write_report(results, report, figures=figures, overwrite=True)]
