"""How an output relates to the archives that it came from."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

import xarray as xr

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import stored_archive
from lesionlab.core.errors import InputError, StoreError


def reference(source: Location, results: Location) -> str:
    """An address that stays right when both stores move together, and names no one's home."""
    if source.remote:
        return source.address
    return source.stem if results.remote else os.path.relpath(source.address, results.address)


def refuse_as_output(out: Location, inputs: Iterable[StoredGroup]) -> None:
    for source in (PurePath(group.location.address) for group in inputs):
        if source.is_relative_to(out.address) or PurePath(out.address).is_relative_to(source):
            raise InputError(f"The output {out} would overlap the input. Choose another path.")


def source_archives(results: StorePath, *, lesions: bool = False) -> dict[str, xr.Dataset]:
    """The archives, or their lesion stores, that are still in place, by the label of their run."""
    location = Location.of(results)
    attrs = Catalogue.read(location).attrs
    ids = json.loads(attrs["lesion_ids" if lesions else "archive_ids"])
    found = {}
    for run, address in json.loads(attrs["lesion_stores" if lesions else "archives"]).items():
        with suppress(StoreError):
            source = stored_archive(
                Location.of(address if "://" in address else Path(location.address, address))
            )
            if source.layout.attrs["id"] == ids[run]:
                found[run] = source.lazy()
    return found
