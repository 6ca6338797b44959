"""Open archives and results lazily."""

import json
import os
import warnings
from collections.abc import Iterable

import xarray as xr

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.runs import join_runs, run_labels
from lesionlab.core.errors import InputError, StoreError, UnfinishedWarning

Paths = StorePath | Iterable[StorePath]


def open_archive(paths: Paths) -> xr.Dataset:
    """Open one archive, or a list of them along ``run``, as a lazy dataset.

    The data equals that of `xarray.open_zarr`, but a missing or corrupt chunk raises an error that
    names it. Several runs get the coordinates ``seed``, ``condition`` and ``twin_of``, and
    ``present``, which is false where a run lacks an agent.

    An unfinished archive opens with all that is committed, with a warning, and with
    ``attrs["state"] == "unfinished"``.
    """
    archives = stored_archives(paths)
    if isinstance(paths, str | os.PathLike):
        return next(iter(archives.values())).lazy()
    return join_runs(archives, {label: group.layout.attrs for label, group in archives.items()})


def open_results(path: StorePath, *, allow_unfinished: bool = False) -> xr.DataTree:
    """Open the store that `analyse` wrote, as a lazy tree with one dataset for each analysis.

    The results of several archives have a ``run`` dimension. An unfinished store is refused, unless
    ``allow_unfinished`` asks for the agents that are done.
    """
    location = Location.of(path)
    catalogue = Catalogue.read(location)
    if not holds_results(catalogue):
        raise StoreError(
            f"{location} is an archive, not results. Open it with open_archive, "
            f"or make results with `lesionlab analyse {location} --out RESULTS.zarr`."
        )
    if not allow_unfinished:
        check_finished(location, catalogue)
    facts = json.loads(catalogue.attrs.get("runs", "{}"))
    if partial := [run for run, attrs in facts.items() if attrs["state"] != "finished"]:
        message = f"{location} has results of runs that were unfinished: {', '.join(partial)}."
        warnings.warn(message, UnfinishedWarning, stacklevel=2)
    nodes = {"/": xr.Dataset(attrs=catalogue.attrs)}
    for analysis, runs in stored_results(location, catalogue).items():
        nodes[analysis] = join_runs(runs, facts) if len(facts) > 1 else runs.popitem()[1].lazy()
    return xr.DataTree.from_dict(nodes)


def locations_of(paths: Paths) -> list[Location]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise InputError("No store was named. Give at least one path.")
    return [Location.of(path) for path in listed]


def stored_archives(paths: Paths) -> dict[str, StoredGroup]:
    """The archives at these paths, by the label of their run."""
    locations = locations_of(paths)
    return dict(zip(run_labels(locations), map(stored_archive, locations), strict=True))


def stored_archive(location: Location) -> StoredGroup:
    catalogue = Catalogue.read(location)
    if holds_results(catalogue):
        raise StoreError(f"{location} holds results, not an archive. Open it with open_results.")
    if not catalogue.finished:
        warnings.warn(
            f"{location} is unfinished: it is still being written, or its writer was stopped.",
            UnfinishedWarning,
            stacklevel=4,
        )
    return catalogue.stored(location)


def stored_results(location: Location, catalogue: Catalogue) -> dict[str, dict[str, StoredGroup]]:
    """The groups of a results store, by analysis and then by run."""
    only_run = next(iter(json.loads(catalogue.attrs.get("runs", "{}"))), "")
    found: dict[str, dict[str, StoredGroup]] = {}
    for path in catalogue.groups:
        analysis, _, run = path.partition("/")
        if analysis:
            found.setdefault(analysis, {})[run or only_run] = catalogue.stored(location, path)
    return found


def holds_results(catalogue: Catalogue) -> bool:
    return catalogue.attrs.get("operation") == "analyse"


def check_finished(location: Location, catalogue: Catalogue) -> None:
    if not catalogue.finished:
        raise StoreError(
            f"{location} is unfinished: it is still being written, or its job was stopped. "
            "Run the command that made it again, and it resumes."
        )
