"""How an output relates to the archives that it came from."""

import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.identity import holds, ids_of
from lesionlab.archive.opening import Paths, stored_archive, stored_archives
from lesionlab.core.errors import InputError, StoreError


def reference(source: Location, results: Location) -> str:
    """An address that stays right when both stores move together, and names no one's home."""
    if source.remote:
        return source.address
    with suppress(ValueError):  # On Windows there is no path from one drive to another.
        if not results.remote:
            return Path(os.path.relpath(source.address, results.address)).as_posix()
    return source.stem


def match_lesions(runs: dict[str, StoredGroup], lesions: Paths) -> dict[str, StoredGroup]:
    """The lesion stores, by the label of the run whose agents they hold."""
    matched = {}
    for label, store in stored_archives(lesions).items():
        found = _runs_of(store, label, runs) if "performance" in store.layout.arrays else []
        if len(found) > 1:
            raise InputError(
                f"{store.location} could hold the lesions of {' or '.join(found[:3])}. Give it the "
                "name of its archive, or that archive's id as the attribute archive_id."
            )
        if not found or found[0] in matched:
            raise InputError(
                f"{store.location} is not the one lesion store of any of these archives. Give each "
                "archive at most one store, with the performance of agents that it has now."
            )
        if store.layout.attrs["state"] != "finished":
            raise StoreError(f"{store.location} is unfinished. Run `lesionlab lesion` again first.")
        matched[found[0]] = store
    return matched


def _runs_of(store: StoredGroup, label: str, runs: dict[str, StoredGroup]) -> list[str]:
    attrs = store.layout.attrs
    made_from = attrs.get("archive_id", attrs.get("source_id"))
    by_id = [run for run, archive in runs.items() if made_from in ids_of(archive)]
    if "archive_mark" in attrs:
        found = [run for run in by_id or runs if holds(runs[run], attrs["archive_mark"])]
    elif by_id or "archive_id" in attrs or "agent" not in store.layout.extents:
        found = by_id
    else:
        agents = store.column("agent")
        found = [run for run in runs if np.isin(agents, runs[run].column("agent")).all()]
    return [label] if label in found else found


def source_archives(results: StorePath, *, lesions: bool = False) -> dict[str, xr.Dataset]:
    """The archives, or their lesion stores, that are still in place, by the label of their run."""
    location = Location.of(results)
    attrs = Catalogue.read(location).attrs
    ids = json.loads(attrs["lesion_ids" if lesions else "archive_ids"])
    marks = json.loads(attrs.get("lesion_marks" if lesions else "archive_marks", "{}"))
    found = {}
    for run, address in json.loads(attrs["lesion_stores" if lesions else "archives"]).items():
        with suppress(StoreError):
            source = stored_archive(
                Location.of(address if "://" in address else Path(location.address, address))
            )
            # To check a plain dataset's mark, all of it would have to be read.
            by_mark = run in marks and not source.guests
            if holds(source, marks[run]) if by_mark else source.layout.attrs["id"] == ids[run]:
                found[run] = source.lazy()
    return found
