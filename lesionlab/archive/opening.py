"""Open archives and results lazily."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr

from lesionlab.archive.format.catalogue import Catalogue, NotOursError, holds_results
from lesionlab.archive.format.location import ROOT_KEY, SPARE_KEY, Location, StorePath
from lesionlab.archive.format.stored import StoredGroup, lacks_input_lag
from lesionlab.archive.identity import refuse_copies
from lesionlab.archive.joining import join_runs
from lesionlab.archive.packing import stored_results
from lesionlab.archive.plain import plain_archive
from lesionlab.archive.runs import run_labels
from lesionlab.core.errors import InputError, StoreError, UnfinishedWarning

Paths = StorePath | Iterable[StorePath]


def open_archive(paths: Paths) -> xr.Dataset:
    """Open one archive, or several along ``run``, as a lazy dataset.

    The data equals that of `xarray.open_zarr`, but a chunk that is missing, corrupt or not the one
    that was committed raises an error that names it.

    Parameters
    ----------
    paths
        An archive, or a plain Zarr or NetCDF dataset that uses the names of the data model. Give a
        list of them, or a folder of ``*.zarr`` stores, for several runs.

    Returns
    -------
    The dataset. Several runs have their attributes as coordinates along ``run``, and ``present``,
    which is false where a run lacks an agent.

    Warns
    -----
    UnfinishedWarning
        If the archive is still being written. It opens with all that is committed.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> for rate in (0.1, 0.5):
    ...     with ll.ArchiveWriter(f"sweep/{rate}.zarr", attrs={"mutation_rate": rate}) as writer:
    ...         writer.append(ll.recording(np.full((20, 3), rate), dims=("time", "neuron")))
    >>> ll.open_archive("sweep").mutation_rate.values.tolist()
    [0.1, 0.5]
    """
    archives = stored_archives(paths)
    first = next(iter(archives.values()))
    opened = first.location.address
    if isinstance(paths, str | os.PathLike) and opened == Location.of(paths).address:
        return first.lazy()
    return join_runs(archives, {label: group.layout.attrs for label, group in archives.items()})


def open_results(path: StorePath, *, allow_unfinished: bool = False) -> xr.DataTree:
    """Open the store that `analyse` wrote.

    Parameters
    ----------
    path
        The results store.
    allow_unfinished
        Give the agents that are done so far, where an unfinished store would be refused.

    Returns
    -------
    A lazy tree with one dataset for each analysis. The results of several archives have a ``run``
    dimension, with the coordinates that `open_archive` gives.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> with ll.ArchiveWriter("run.zarr") as writer:
    ...     writer.append(ll.recording(np.eye(3), dims=("time", "neuron"), fitness=2))
    >>> _ = ll.analyse("run.zarr", "results.zarr", only=["agents"])
    >>> ll.open_results("results.zarr")["agents"].fitness.values.tolist()
    [2.0]
    """
    location = Location.of(path)
    catalogue = Catalogue.read(location)
    if not holds_results(catalogue.attrs):
        raise StoreError(
            f"{location} is an archive, not results. Open it with open_archive, "
            f"or make results with `lesionlab analyse {location} --out RESULTS.zarr`."
        )
    if not allow_unfinished:
        check_finished(location, catalogue.attrs)
    facts = json.loads(catalogue.attrs.get("runs", "{}"))
    if partial := [run for run, attrs in facts.items() if attrs["state"] != "finished"]:
        message = f"{location} has results of runs that were unfinished: {', '.join(partial)}."
        warnings.warn(message, UnfinishedWarning, stacklevel=2)
    nodes = {"/": xr.Dataset(attrs=catalogue.attrs)}
    for analysis, runs in stored_results(location, catalogue).items():
        nodes[analysis] = join_runs(runs, facts) if len(facts) > 1 else runs.popitem()[1].lazy()
    return xr.DataTree.from_dict(nodes)


def locations_of(paths: Paths) -> list[Location]:
    """A folder that is no store stands for the ``*.zarr`` stores in it."""
    is_one = isinstance(paths, str | Mapping) or not isinstance(paths, Iterable)
    listed: list[Any] = [paths] if is_one else list(paths)  # type: ignore[arg-type]
    if not listed:
        raise InputError("No store was named. Give at least one path.")
    return [found for path in listed for found in _stores_at(Location.of(path))]


def _stores_at(location: Location) -> list[Location]:
    if location.address.endswith(".zarr"):
        return [location]
    folders, files = location.entries()
    names = [name for name in sorted(folders + files) if name.endswith(".zarr")]
    if not names or {ROOT_KEY, SPARE_KEY, ".zgroup"} & set(files):
        return [location]
    return [Location.of(location.path(name)) for name in names]


def stored_archives(paths: Paths) -> dict[str, StoredGroup]:
    """The archives at these paths, by the label of their run."""
    locations = locations_of(paths)
    archives = dict(zip(run_labels(locations), map(stored_archive, locations), strict=True))
    refuse_copies(archives)
    return archives


def stored_archive(location: Location) -> StoredGroup:
    """An archive of any format, or a plain Zarr or NetCDF dataset."""
    group = root_group(location)
    if holds_results(group.layout.attrs):
        raise StoreError(f"{location} holds results, not an archive. Open it with open_results.")
    if group.layout.attrs["state"] != "finished":
        warnings.warn(
            f"{location} is unfinished: it is still being written, or its writer was stopped.",
            UnfinishedWarning,
            stacklevel=4,
        )
    return group


def root_group(location: Location) -> StoredGroup:
    """The root of a store of any kind, finished or not."""
    try:
        group = Catalogue.read(location).stored(location)
    except NotOursError:
        if (plain := plain_archive(location)) is None:
            raise
        group = plain
    return group.with_input_lag() if lacks_input_lag(group.layout) else group


def store_attrs(location: Location) -> dict[str, Any]:
    return root_group(location).layout.attrs


def check_finished(location: Location, attrs: dict[str, Any]) -> None:
    if attrs["state"] != "finished":
        raise StoreError(
            f"{location} is unfinished: it is still being written, or its job was stopped. "
            "Run the command that made it again, and it resumes."
        )
