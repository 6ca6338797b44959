"""Mend a store that another program has edited."""

from contextlib import closing, suppress
from dataclasses import dataclass

from lesionlab.archive.format.attributes import plain_attrs
from lesionlab.archive.format.catalogue import Catalogue, RewrittenError, is_ours
from lesionlab.archive.format.guests import read_plain
from lesionlab.archive.format.location import ROOT_KEY, SPARE_KEY, Location, StorePath
from lesionlab.archive.format.nodes import has_our_arrays, is_unedited, parsed
from lesionlab.archive.writing.transaction import LockedStore
from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.batch.verification import verify
from lesionlab.core.errors import InputError, StoreError

_APPENDED_IN_FORMAT_1 = ("agent", "generation", "step", "snapshot")


@dataclass(frozen=True)
class Repair:
    """What was done, and the faults that are left. It is true if there are none."""

    changes: list[str]
    faults: list[str]

    def __bool__(self) -> bool:
        return not self.faults


def repair(path: StorePath, *, keep_changes: bool = False) -> Repair:
    """Mend a store's metadata after another program has edited it, or a power cut has emptied it.

    It takes in the attributes and variables that were added, puts back what xarray dropped, and
    brings a store of an earlier format up to date. A chunk that is lost or not the committed one
    cannot be mended.

    Parameters
    ----------
    path
        An archive or results store.
    keep_changes
        Write the archive anew as plain xarray reads it now. Use it after you changed values or
        added agents with another program. It cannot tell your changes from damage.

    Returns
    -------
    The ``changes`` made, in words, and the ``faults`` that `verify` still finds.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np, pathlib
    >>> with ll.ArchiveWriter("run.zarr") as writer:
    ...     writer.append(ll.recording(np.eye(3), dims=("time", "neuron")))
    >>> _ = pathlib.Path("run.zarr/zarr.json").write_text("")
    >>> ll.repair("run.zarr").changes
    ['Restored the catalogue from its spare copy.']
    """
    location = Location.of(path)
    changes = []
    if is_ours(location) and keep_changes:
        changes = [*_accepted(location), *_write_anew(location)]
    elif is_ours(location):
        changes = _mend(location)
    elif has_our_arrays(location):
        changes = _write_anew(location)
        changes.append("xarray had dropped its attributes, such as id and model. Set them again.")
    return Repair(changes, verify(path).faults)


def _accepted(location: Location) -> list[str]:
    """A lost chunk becomes padding, so the user must see what was taken for a change."""
    with suppress(StoreError):
        return [f"Taken as your change: {fault}." for fault in verify(location.address).faults]
    return []


def _mend(location: Location) -> list[str]:
    with closing(LockedStore(location)) as store:
        root, changes = location.read(ROOT_KEY), []
        try:
            store.load()
            is_damaged = parsed(root) is None
        except StoreError as error:
            if isinstance(error, RewrittenError) or not (spare := Catalogue.read_spare(location)):
                raise
            store.load(spare)
            is_damaged = True
        if is_damaged:
            changes.append("Restored the catalogue from its spare copy.")
        elif not is_unedited(root):
            changes.append("Wrote the catalogue again, with what another program added or dropped.")
        elif store.catalogue.version > 1 and location.read(SPARE_KEY) != root:
            changes.append("Renewed the spare copy of the catalogue.")
        store.sweep()
        changes += store.take_in_edits()
        changes += [f"Renewed {key}." for key in store.publish()]
        if changes:
            store.commit(store.catalogue)
    return changes


def _write_anew(location: Location) -> list[str]:
    with closing(LockedStore(location, foreign=True)) as store:
        beside = location.vacant_beside()
        old = Catalogue.read_spare(location) or Catalogue()
        with suppress(StoreError):
            old = Catalogue.read(location)
        dataset = read_plain(location, consolidated=False)
        if dataset is None or not dataset.data_vars or old.checkpoint:
            raise InputError(f"{location} is not a finished archive. Run its job again instead.")
        # An archive holds no dates, so those that another program added stay as they are.
        dates = [
            n for n in old.added if n in dataset and "since" in str(dataset[n].attrs.get("units"))
        ]
        dataset = dataset.drop_vars(dates)
        along = list(old.groups[""].extents) or [
            d for d in _APPENDED_IN_FORMAT_1 if d in dataset.dims
        ]
        tiles = {
            str(dim): length
            for name in dataset.data_vars
            for dim, length in dataset[name].encoding["preferred_chunks"].items()
            if name in old.groups[""].arrays or not old.attrs
        }
        dataset = dataset.set_coords([n for n in old.groups[""].coordinates if n in dataset])
        attrs = plain_attrs(old.attrs | dataset.attrs)
        with ArchiveWriter(
            beside.address, attrs=attrs, tiles=tiles, along=along or ["configuration"]
        ) as writer:
            writer.append(dataset.drop_attrs(deep=False))
        with closing(LockedStore(beside)) as new:
            new.load()
            new.catalogue.attrs["id"] = old.attrs.get("id", new.catalogue.attrs["id"])
            new.catalogue.guests = {k: v for k, v in old.guests.items() if k not in dataset}
            store.catalogue = Catalogue(former=list(map(str, dataset.variables)))
            store.become_copy_of(new)
            new.remove()
    return ["Wrote the archive anew, as plain xarray read it."]
