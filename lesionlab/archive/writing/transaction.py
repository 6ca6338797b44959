"""The commit protocol: hold the lock, write chunks, then replace the catalogue."""

import io
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.archive.format.catalogue import Catalogue, encode_json, is_ours
from lesionlab.archive.format.location import ROOT_KEY, Location
from lesionlab.archive.writing.locking import LOCK_KEY, sole_writer
from lesionlab.core.errors import StoreError

Checkpoint = Mapping[str, NDArray[Any]]

# Users' own files inside a store are never touched.
_OUR_FILES = re.compile(r".+/(c(\.\d+)*|zarr\.json)|.*\.partial|checkpoint-[0-9a-f]+\.npz")
# A rename for each array at each commit would take a fifth of a fast simulator's time.
_SECONDS_BETWEEN_PUBLICATIONS = 2.0


class LockedStore:
    """A store that this process alone may change, and its catalogue as last committed."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.catalogue = Catalogue()
        self._published: dict[str, dict[str, Any]] = {}
        self._next_publication = 0.0
        self._has_strays = False
        self._release = ExitStack()
        self._refuse_foreign()
        self._check_lock = self._release.enter_context(sole_writer(location))

    def _refuse_foreign(self) -> None:
        location = self.location
        if is_ours(location):
            return
        for folder in () if location.remote else Path(location.address).parents:
            if (folder / ROOT_KEY).is_file() and is_ours(Location(str(folder))):
                raise StoreError(f"{location} lies inside the store {folder}. Choose another path.")
        others = (
            key for key in location.files() if key != LOCK_KEY and not key.endswith(".partial")
        )
        if Path(location.address).is_file() or any(others):
            raise StoreError(
                f"{location} exists and is not a lesionlab store, so it is never overwritten. "
                "Choose another path, or remove it yourself."
            )

    def load(self) -> None:
        self.catalogue = Catalogue.read(self.location)
        self._has_strays = True

    def start_afresh(self, attrs: dict[str, Any]) -> None:
        self.catalogue = Catalogue()
        self.catalogue.attrs.update(attrs, state="unfinished")
        self.location.write({ROOT_KEY: self.catalogue.encode()})
        self._sweep()

    @contextmanager
    def draft(self) -> Iterator[Catalogue]:
        """A catalogue to change and `commit`. If anything fails, the last commit stands."""
        self._check_lock()
        if self._has_strays:
            self._sweep()
        self._has_strays = True
        yield self.catalogue.copy()
        self._has_strays = False

    def commit(self, draft: Catalogue, checkpoint: Checkpoint | None = None) -> None:
        if checkpoint is not None:
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **checkpoint)
            draft.checkpoint = _checkpoint_key(buffer.getvalue())
            self.location.write({draft.checkpoint: buffer.getvalue()})
        self._check_lock()
        self.location.write({ROOT_KEY: draft.encode()})
        outdated, self.catalogue = self.catalogue.checkpoint, draft.copy()
        if outdated and outdated != draft.checkpoint:
            self.location.delete(outdated)
        if draft.finished or time.monotonic() >= self._next_publication:
            self._publish()

    def _publish(self) -> None:
        """Renew each array's own metadata, for readers that ignore the catalogue."""
        nodes = self.catalogue.nodes()
        changed = [path for path, node in nodes.items() if self._published.get(path) != node]
        self.location.write({f"{path}/{ROOT_KEY}": encode_json(nodes[path]) for path in changed})
        self._published = nodes
        self._next_publication = time.monotonic() + _SECONDS_BETWEEN_PUBLICATIONS

    def become_copy_of(self, other: "LockedStore") -> None:
        """Replace this store. The other stays whole, so a kill meanwhile loses nothing."""
        self.start_afresh({"id": "replacing"})
        with self.draft():
            for key in other.catalogue.chunk_keys():
                self.location.write({key: other.location.read(key) or b""})
            self.commit(other.catalogue)

    def release(self) -> None:
        self._release.close()

    def remove(self) -> None:
        with suppress(StoreError, OSError):
            self._check_lock()
            self.catalogue = Catalogue()
            self._sweep()
            self.location.delete(ROOT_KEY)
            self.release()
            if not self.location.remote:
                Path(self.location.address, LOCK_KEY).unlink(missing_ok=True)
                Path(self.location.address).rmdir()

    def _sweep(self) -> None:
        """Delete what was written but never committed: plain Zarr would later read it as data."""
        catalogue = self.catalogue
        keep = {catalogue.checkpoint, *(f"{path}/{ROOT_KEY}" for path in catalogue.nodes())}
        keep.update(catalogue.chunk_keys())
        for key in list(self.location.files()):
            if key not in keep and _OUR_FILES.fullmatch(key):
                self.location.delete(key)
        if not self.location.remote:
            for folder in sorted(Path(self.location.address).glob("*/**/"), reverse=True):
                with suppress(OSError):
                    folder.rmdir()


def read_checkpoint(location: Location, key: str) -> dict[str, NDArray[Any]]:
    content = location.read(key)
    if content is None or _checkpoint_key(content) != key:
        raise StoreError(
            f"The checkpoint {location}/{key} is missing or corrupt, so the run cannot resume. "
            "Restore it from a copy, or start again with --overwrite."
        )
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


def _checkpoint_key(content: bytes) -> str:
    return f"checkpoint-{blake2b(content, digest_size=8).hexdigest()}.npz"
