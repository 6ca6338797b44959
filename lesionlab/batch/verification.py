"""Check every file of a store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np

from lesionlab.archive.format.catalogue import Catalogue, is_ours
from lesionlab.archive.format.chunks import checked, read_fixed
from lesionlab.archive.format.layout import ArrayLayout, GroupLayout
from lesionlab.archive.format.ledger import DamageError, Ledger
from lesionlab.archive.format.location import ROOT_KEY, Location, StorePath
from lesionlab.archive.format.nodes import is_unedited, parsed
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import root_group
from lesionlab.archive.writing.transaction import read_checkpoint
from lesionlab.core.errors import StoreError
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar

Found = tuple[int, list[str]]  # How many chunks were read, and the faults among them.


@dataclass(frozen=True)
class Verification:
    """How many chunks were read, what is wrong with the store, and whether it is finished."""

    chunks: int
    faults: list[str]
    finished: bool

    def __bool__(self) -> bool:
        return self.finished and not self.faults


def verify(path: StorePath) -> Verification:
    """Check that every chunk of a store is there, is whole, and is the one that was committed.

    Parameters
    ----------
    path
        An archive or results store. Of a plain Zarr or NetCDF dataset, or a variable that another
        program added, it can only check that all of it can be read.

    Returns
    -------
    The ``faults``, each of which names a file. It is true if the store is whole and finished.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> with ll.ArchiveWriter("run.zarr") as writer:
    ...     writer.append(ll.recording(np.eye(3), dims=("time", "neuron")))
    >>> bool(ll.verify("run.zarr"))
    True
    """
    location = Location.of(path)
    if is_ours(location):
        catalogue = Catalogue.read(location)
        faults, finished = _metadata_faults(location, catalogue), catalogue.finished
        checks = [check for g in catalogue.groups.values() for check in _checks(location, g)]
        views = [catalogue.stored(location, name) for name in catalogue.groups]
    else:
        faults, finished, checks, views = [], True, [], [root_group(location)]
    checks += [partial(_read_guest, view, name) for view in views for name in view.guests]
    chunks = 0
    with progress_bar("verifying", total=len(checks), unit="blocks") as progress:
        for count, found in run_in_order(call, checks):
            chunks, faults = chunks + count, faults + found
            progress.update()
    return Verification(chunks, faults, finished)


def _checks(location: Location, group: GroupLayout) -> Iterator[Callable[[], Found]]:
    yield partial(_check_fixed, location, group)
    for dim, block in group.blocks():
        layouts = {
            k: group.arrays[n] for n in group.names_along(dim) for k in group.tile_keys(n, block)
        }
        stamp = group.stamps[dim][block] if group.sealed else None
        yield partial(_check_block, location, layouts, group.ledger_key(dim, block), stamp)


def _check_block(
    location: Location, layouts: dict[str, ArrayLayout], ledger_key: str, stamp: str | None
) -> Found:
    try:
        ledger = Ledger.read(location, ledger_key, stamp) if stamp else None
    except DamageError as error:
        return 0, [error.fault]
    keys, faults = [key for key in layouts if ledger is None or key in ledger.chunks], []
    for key, content in zip(keys, location.read_many(keys), strict=True):
        try:
            checked(location, key, content, layouts[key], ledger)
        except DamageError as error:
            faults.append(error.fault)
    return len(keys), faults


def _check_fixed(location: Location, group: GroupLayout) -> Found:
    faults = []
    for name in group.fixed_shapes:
        try:
            read_fixed(location, group, name)
        except DamageError as error:
            faults.append(error.fault)
    return sum(len(group.fixed_keys(name)) for name in group.fixed_shapes), faults


def _read_guest(view: StoredGroup, name: str) -> Found:
    layout = view.layout
    try:
        if name in layout.fixed_shapes:
            view.fixed(name)
            return 1, []
        spans = layout.spans(layout.arrays[name].dims[0], 0, layout.shape(name)[0])
        for rows in spans:
            view.unread(name, np.array(rows)).read(layout.shape(name)[1:])
    except StoreError as error:
        return 0, [f"{layout.key(name)} cannot be read ({error.__cause__})"]
    return len(spans), []


def _metadata_faults(location: Location, catalogue: Catalogue) -> list[str]:
    faults = [] if parsed(location.read(ROOT_KEY)) else [f"{ROOT_KEY} is missing or damaged"]
    if catalogue.finished:
        nodes = catalogue.nodes()
        keys = [f"{path}/{ROOT_KEY}" for path in nodes]
        for key, node, content in zip(keys, nodes.values(), location.read_many(keys), strict=True):
            own = parsed(content) or {}
            # Users may add attributes.
            compared = list(node) if is_unedited(content) else ["node_type", "shape", "data_type"]
            if any(own.get(part) != node.get(part) for part in compared if part != "attributes"):
                faults.append(f"{key} is missing or differs from the store's catalogue")
    # Otherwise the arrays' own metadata may trail an interrupted commit; the next writer renews it.
    elif catalogue.checkpoint:
        try:
            read_checkpoint(location, catalogue.checkpoint)
        except StoreError:
            faults.append(f"{catalogue.checkpoint} is missing or corrupt")
    return faults
