"""Check every file of a store."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import islice

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.chunks import chunk_fault
from lesionlab.archive.format.location import ROOT_KEY, Location, StorePath
from lesionlab.archive.writing.transaction import read_checkpoint
from lesionlab.core.errors import StoreError
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar

_CHUNKS_A_TASK = 64


@dataclass(frozen=True)
class Verification:
    """How many chunks were read, what is wrong with the store, and whether it is finished."""

    chunks: int
    faults: list[str]
    finished: bool

    def __bool__(self) -> bool:
        return self.finished and not self.faults


def verify(path: StorePath) -> Verification:
    """Check that every chunk of an archive or results store is there and matches its checksum.

    The answer is true if the store is whole and finished.
    """
    location = Location.of(path)
    catalogue = Catalogue.read(location)
    keys = catalogue.chunk_keys()
    remaining = iter(keys)
    batches = iter(lambda: list(islice(remaining, _CHUNKS_A_TASK)), [])
    faults = _metadata_faults(location, catalogue)
    with progress_bar("verifying", total=len(keys), unit="chunks") as progress:
        for found in run_in_order(partial(_chunk_faults, location), batches):
            faults += found
            progress.update(min(_CHUNKS_A_TASK, progress.total - progress.n))
    return Verification(len(keys), faults, catalogue.finished)


def _chunk_faults(location: Location, keys: list[str]) -> list[str]:
    faults = map(chunk_fault, location.read_many(keys))
    return [f"{key} is {fault}" for key, fault in zip(keys, faults, strict=True) if fault]


def _metadata_faults(location: Location, catalogue: Catalogue) -> list[str]:
    if catalogue.finished:
        return [
            f"{path}/{ROOT_KEY} is missing or differs from the store's catalogue"
            for path, node in catalogue.nodes().items()
            if not _holds(location.read(f"{path}/{ROOT_KEY}"), node)
        ]
    # The arrays' own metadata may trail an interrupted commit; the next writer renews it.
    try:
        if catalogue.checkpoint:
            read_checkpoint(location, catalogue.checkpoint)
    except StoreError:
        return [f"{catalogue.checkpoint} is missing or corrupt"]
    return []


def _holds(content: bytes | None, node: object) -> bool:
    try:
        return json.dumps(json.loads(content or b""), sort_keys=True) == json.dumps(
            node, sort_keys=True
        )
    except ValueError:
        return False
