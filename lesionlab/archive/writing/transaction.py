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

from lesionlab.archive.format.catalogue import Catalogue, is_ours
from lesionlab.archive.format.codec import encode_json
from lesionlab.archive.format.location import (
    DELETING_PREFIX,
    LOCK_KEY,
    ROOT_KEY,
    SPARE_KEY,
    Location,
)
from lesionlab.archive.format.nodes import Node, has_our_arrays, parsed
from lesionlab.archive.writing.edits import notice_edits, own_metadata, take_in
from lesionlab.archive.writing.locking import sole_writer
from lesionlab.archive.writing.sweeping import TEMPORARY, sweep
from lesionlab.core.errors import InputError, StoreError

Checkpoint = Mapping[str, NDArray[Any]]

# A rename for each array at each commit would take a fifth of a fast simulator's time.
_SECONDS_BETWEEN_PUBLICATIONS = 2.0
_LEFT_BY_A_WRITER = re.compile(rf"{LOCK_KEY}|{TEMPORARY.pattern}|{DELETING_PREFIX}[0-9a-f]{{32}}")


class LockedStore:
    """A store that this process alone may change, and its catalogue as last committed."""

    def __init__(self, location: Location, *, foreign: bool = False) -> None:
        self.catalogue = Catalogue()
        self._published: dict[str, Node] = {}
        self._next_publication = 0.0
        self._has_strays = False
        self._noticed: list[str] | None = None  # Edits found on loading, until they are taken in.
        self._release = ExitStack()
        if not foreign:
            _refuse_foreign(location)
        self.location = self._release.enter_context(sole_writer(location))

    def load(self, catalogue: Catalogue | None = None) -> None:
        self.catalogue = catalogue or Catalogue.read(self.location)
        # Ledgers tell a writer of failed writes in a finished store, so it need not be searched.
        self._has_strays = not self.catalogue.finished or self.catalogue.version == 1
        metadata = own_metadata(self.location, self.catalogue)
        self._published = {path: parsed(content) or {} for path, content in metadata.items()}
        self._noticed = notice_edits(self.location, self.catalogue, metadata)

    def take_in_edits(self) -> list[str]:
        """Commit what other programs added, and the current format. Says what changed."""
        draft = self.catalogue.copy()
        changes = [*(self._noticed or ()), *take_in(self.location, draft)]
        if changes:
            self.commit(draft)
        self._noticed = None
        return changes

    def start_afresh(self, attrs: dict[str, Any], made_by: str = "") -> None:
        """Begin an empty store, in the place of the one that is loaded."""
        old = self.catalogue
        draft = Catalogue(made_by=made_by, former=[*old.former, *old.nodes(), *old.added])
        draft.attrs.update(attrs, state="unfinished")
        self._published, self._noticed = {}, None
        self.commit(draft)
        self.sweep()

    @contextmanager
    def draft(self) -> Iterator[Catalogue]:
        """A catalogue to change and `commit`. If anything fails, the last commit stands."""
        self.location.check_lease()
        if self._has_strays:
            self.sweep()
        if self._noticed is not None:
            self.take_in_edits()
        self._has_strays, before = True, self.catalogue
        yield before.copy()
        self._has_strays = False
        if _was_widened(before, self.catalogue):
            self.sweep()

    def commit(self, draft: Catalogue, checkpoint: Checkpoint | None = None) -> None:
        if checkpoint is not None:
            content = _encode_checkpoint(checkpoint)
            draft.checkpoint = _checkpoint_key(content)
            self.location.write({draft.checkpoint: content})
        if draft.finished and not self.catalogue.finished:
            self.publish()  # No writer may come after this one to do it.
        content = draft.encode()
        is_new = not (self.catalogue.attrs or self.catalogue.former)  # It has nothing to lose yet.
        self.location.write({ROOT_KEY: content}, flush=not is_new)
        before, self.catalogue = self.catalogue, draft.copy()
        if not is_new:
            self.location.write({SPARE_KEY: content})
        if before.checkpoint and before.checkpoint != draft.checkpoint:
            self.location.delete(before.checkpoint)
        is_due = draft.finished or time.monotonic() >= self._next_publication
        if is_due or _arrays(before) != _arrays(draft):
            self.publish()

    def publish(self) -> list[str]:
        """Renew each array's own metadata, for readers that ignore the catalogue."""
        nodes = self.catalogue.nodes() | self.catalogue.guest_nodes()
        changed = {f"{k}/{ROOT_KEY}": v for k, v in nodes.items() if self._published.get(k) != v}
        self.location.write({key: encode_json(node) for key, node in changed.items()})
        self._published = nodes
        self._next_publication = time.monotonic() + _SECONDS_BETWEEN_PUBLICATIONS
        return list(changed)

    def sweep(self) -> None:
        sweep(self.location, self.catalogue)
        self.catalogue.former, self._has_strays = [], False

    def become_copy_of(self, other: "LockedStore") -> None:
        """Replace this store. The other stays whole, so a kill meanwhile loses nothing."""
        self.start_afresh({"id": "replacing"}, other.catalogue.made_by)
        with self.draft():
            for key in other.catalogue.file_keys():
                if content := other.location.read(key):
                    self.location.write({key: content})
            unfinished = other.catalogue.copy()
            unfinished.attrs["state"] = "unfinished"
            self.commit(unfinished)
            self.commit(other.catalogue)

    def close(self) -> None:
        self._release.close()

    def remove(self) -> None:
        with suppress(StoreError, OSError):
            self.start_afresh({"id": "removing"}, self.catalogue.made_by)
            self.location.delete(SPARE_KEY)
            self.location.delete(ROOT_KEY)
            self.close()
            if not self.location.remote:
                Path(self.location.address, LOCK_KEY).unlink(missing_ok=True)
                Path(self.location.address).rmdir()


def _refuse_foreign(location: Location) -> None:
    if is_ours(location):
        return
    for folder in () if location.remote else Path(location.address).parents:
        if (folder / ROOT_KEY).is_file() and is_ours(Location(str(folder))):
            raise StoreError(f"{location} lies inside the store {folder}. Choose another path.")
    if has_our_arrays(location):
        raise StoreError(f"{location} has lost its catalogue. Run `lesionlab repair` first.")
    folders, names = location.entries()
    files = [name for name in names if not _LEFT_BY_A_WRITER.fullmatch(name)]
    # A power cut can leave the first catalogue empty.
    is_vacant = not folders and all(
        n in (ROOT_KEY, SPARE_KEY) and not location.read(n) for n in files
    )
    if not is_vacant or Path(location.address).is_file():
        raise StoreError(
            f"{location} exists and is not a lesionlab store, so it is never overwritten. "
            "Choose another path, or remove it yourself."
        )


def _arrays(catalogue: Catalogue) -> dict[tuple[str, str], str]:
    groups = catalogue.groups.items()
    return {(path, name): array.dtype for path, g in groups for name, array in g.arrays.items()}


def _was_widened(before: Catalogue, after: Catalogue) -> bool:
    """Whether an array has moved to other keys, and left its old chunks behind."""
    old = _arrays(before)
    return any(
        old.get((path, name), None if array.bare_keys else array.dtype) != array.dtype
        for path, group in after.groups.items()
        for name, array in group.arrays.items()
    )


def _encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    buffer = io.BytesIO()
    try:
        np.savez(buffer, allow_pickle=False, **checkpoint)
    except (TypeError, ValueError) as error:
        raise InputError(f"A checkpoint holds arrays of numbers or text by name: {error}") from None
    return buffer.getvalue()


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
