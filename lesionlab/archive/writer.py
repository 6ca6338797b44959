"""Write archives: every append is one atomic commit."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from hashlib import blake2b
from operator import call
from typing import Any, Literal, Self, get_args

import xarray as xr

from lesionlab import __version__
from lesionlab.archive.appending import Receipt, record, write_data
from lesionlab.archive.catalogue import Catalogue, is_ours
from lesionlab.archive.filling import Build, Filling, Items
from lesionlab.archive.location import Location, StorePath
from lesionlab.archive.planning import Chunking, user_attrs
from lesionlab.archive.transaction import Checkpoint, LockedStore, read_checkpoint
from lesionlab.core.errors import InputError, StoreError, check_choice, check_count
from lesionlab.core.files import exists_error
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.schema import to_json

Mode = Literal["create", "append", "overwrite"]

SECONDS_BETWEEN_COMMITS = 2.0


class ArchiveWriter:
    """Write an archive from any simulator, as a context manager.

    A crash, a kill or a full disk leaves the last commit whole, and readers may open the archive
    meanwhile. It is marked as finished when the ``with`` block ends without an error.

    Parameters
    ----------
    path
        A folder, or an ``s3://`` URL.
    mode
        What to do if there is an archive at ``path``. ``"create"`` refuses, ``"append"`` adds to
        it and ``"overwrite"`` replaces it.
    attrs
        Facts about the run, such as ``model``, ``seed``, ``condition`` and ``twin_of``.
    block_size
        Agents in a chunk. By default 64, or as many as fit in 32 MB.
    tiles
        Chunk lengths along padded dimensions, such as ``{"time": 1000, "neuron": 80}``. By default
        the sizes of the first append. Larger agents take several tiles, and are kept whole.
    along
        The dimensions that appends extend.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> path = getfixture("tmp_path") / "run.zarr"
    >>> with ll.ArchiveWriter(path) as writer:
    ...     writer.append(ll.recording(np.zeros((50, 3)), dims=("time", "neuron"), birth=0))
    ...     writer.append(ll.recording(np.ones((80, 4)), dims=("time", "neuron"), birth=1))
    >>> ll.open_archive(path).activation.shape
    (2, 80, 4)
    """

    def __init__(
        self,
        path: StorePath,
        *,
        mode: Mode = "create",
        attrs: Mapping[str, Any] | None = None,
        block_size: int | None = None,
        tiles: Mapping[str, int] | None = None,
        along: Sequence[str] = ("agent", "generation"),
    ) -> None:
        check_choice("mode", mode, get_args(Mode))
        for name, length in {"block_size": block_size, **(tiles or {})}.items():
            if length is not None:
                check_count(name, length)
        self._location = Location.of(path)
        self._chunking = Chunking(tuple(along), block_size, dict(tiles or {}))
        self._labels: dict[tuple[str, str], set[Any]] = defaultdict(set)
        self._closed = False
        self._store = LockedStore(self._location)
        try:
            self._open(mode, user_attrs(attrs or {}))
        except BaseException:
            self._store.release()
            raise

    def _open(self, mode: Mode, attrs: dict[str, Any]) -> None:
        if mode == "overwrite" or not is_ours(self._location):
            self._store.start_afresh(attrs | {"id": self._identity(attrs)})
            return
        if mode == "create":
            raise StoreError(
                f"{self._location} already exists. Choose another path, or pass "
                'mode="append" or mode="overwrite".'
            )
        self._store.load()
        self._take_over(attrs)
        for path, group in self._store.catalogue.groups.items():
            for dim in group.extents:
                labels = self._store.catalogue.stored(self._location, path).column(dim)
                self._labels[path, dim] = set(labels.tolist())

    def _identity(self, attrs: dict[str, Any]) -> str:
        return uuid.uuid4().hex[:16]

    def _take_over(self, attrs: dict[str, Any]) -> None:
        self.update_attrs(**attrs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
            return
        self._closed = True
        catalogue = self._store.catalogue
        if not catalogue.checkpoint and not any(g.arrays for g in catalogue.groups.values()):
            self._store.remove()
        self._store.release()

    def close(self) -> None:
        """Mark the archive as finished, and let other writers in."""
        if self._closed:
            return
        self._closed = True
        try:
            with self._store.draft() as draft:
                draft.attrs["state"], draft.checkpoint = "finished", None
                self._store.commit(draft)
        finally:
            self._store.release()

    @property
    def sizes(self) -> dict[str, int]:
        """The committed length of each dimension."""
        return dict(self._store.catalogue.groups[""].sizes)

    @property
    def checkpoint(self) -> dict[str, Any] | None:
        """The arrays that were last committed as a checkpoint, until the archive is finished."""
        key = self._store.catalogue.checkpoint
        return read_checkpoint(self._location, key) if key else None

    def update_attrs(self, **attrs: Any) -> None:
        """Commit facts about the run."""
        with self._draft() as draft:
            draft.attrs.update(user_attrs(attrs))
            self._store.commit(draft)

    def append(self, dataset: xr.Dataset | None, *, checkpoint: Checkpoint | None = None) -> None:
        """Commit agents, generations or both, and with them any state needed to resume.

        A dataset with neither dimension is one agent. Agents without ids are numbered on. Other
        dimensions align by label and grow when they must. ``None`` commits a checkpoint alone.
        """
        with self._draft() as draft:
            receipts: dict[str, list[Receipt]] = {}
            if dataset is not None:
                groups, receipts = write_data(self._location, self._chunking, draft.groups, dataset)
                draft.groups |= groups
            self._commit(draft, [receipts], checkpoint)

    def fill(self, build: Build, items: Items, *, description: str = "writing") -> None:
        """Append one agent for each item, in parallel, skipping those already committed.

        ``build(items[a:b])`` returns a dataset of those agents. It runs on the active Dask client's
        workers, or on threads, which write their own chunks.
        """
        self.fill_groups([Filling(build, items)], description=description)

    def fill_groups(self, fillings: Sequence[Filling], *, description: str) -> None:
        """Do several fills as one stream of tasks."""
        total, done = sum(len(f.items) for f in fillings), sum(map(self.done, fillings))
        unit = f"{self._chunking.along[0]}s"
        with progress_bar(description, total=total, unit=unit, done=done) as progress:
            # One row settles a group's layout, which the parallel writers then only read.
            firsts = [(f, range(1)) for f in fillings if len(f.items) and not self.done(f)]
            self._run(firsts, progress)
            self._run([(f, rows) for f in fillings for rows in self._spans_left(f)], progress)

    def done(self, filling: Filling) -> int:
        """How many of the filling's items are committed."""
        group = self._store.catalogue.groups.get(filling.groups[0])
        return group.sizes.get(self._chunking.along[0], 0) if group else 0

    def _spans_left(self, filling: Filling) -> list[range]:
        if self.done(filling) >= len(filling.items):
            return []
        group = self._store.catalogue.groups[filling.groups[0]]
        return group.spans(self._chunking.along[0], self.done(filling), len(filling.items))

    def _run(self, work: list[tuple[Filling, range]], progress: Any) -> None:
        if not work:
            return
        with self._draft() as draft:
            groups = self._store.catalogue.groups
            tasks = (f.task(self._location, self._chunking, groups, rows) for f, rows in work)
            waiting, last_commit = [], time.monotonic()
            for step, (layouts, receipts) in zip(work, run_in_order(call, tasks), strict=True):
                draft.groups |= layouts
                waiting.append(receipts)
                progress.update(len(step[1]))
                if step is work[-1] or time.monotonic() - last_commit > SECONDS_BETWEEN_COMMITS:
                    self._commit(draft, waiting)
                    waiting, last_commit = [], time.monotonic()

    def _draft(self) -> AbstractContextManager[Catalogue]:
        if self._closed:
            raise StoreError(f"The writer of {self._location} is closed. Open one to append.")
        if self._store.catalogue.finished:
            with self._store.draft() as draft:
                draft.attrs["state"] = "unfinished"
                self._store.commit(draft)
        return self._store.draft()

    def _commit(
        self,
        draft: Catalogue,
        written: Sequence[Mapping[str, list[Receipt]]],
        checkpoint: Checkpoint | None = None,
    ) -> None:
        added: dict[tuple[str, str], set[Any]] = defaultdict(set)
        for path, receipt in ((p, r) for part in written for p in part for r in part[p]):
            key = (path, receipt.dim)
            for label in receipt.labels:
                if label in self._labels[key] or label in added[key]:
                    raise InputError(
                        f"{receipt.dim} {label!r} would be in {self._location} twice. "
                        f"Give each {receipt.dim} its own id."
                    )
                added[key].add(label)
            record(self._location, draft.groups[path], receipt)
        before = self._store.catalogue
        try:
            self._store.commit(draft, checkpoint)
        finally:
            # The tidying that follows a commit can fail too, and the rows are then in the store.
            if self._store.catalogue is not before:
                for key, labels in added.items():
                    self._labels[key] |= labels


class JobWriter(ArchiveWriter):
    """The writer of a repeatable job, which ``attrs`` describes in full.

    It starts the store, or resumes an unfinished one of the same job and version. With
    ``extend`` it also adds to a finished one.
    """

    def __init__(
        self,
        path: StorePath,
        attrs: Mapping[str, Any],
        *,
        overwrite: bool = False,
        extend: bool = False,
        **chunking: Any,
    ) -> None:
        self._extend = extend
        attrs = {**attrs, "version": __version__}
        super().__init__(path, mode="overwrite" if overwrite else "append", attrs=attrs, **chunking)

    def _identity(self, attrs: dict[str, Any]) -> str:
        return blake2b(to_json(attrs).encode(), digest_size=8).hexdigest()

    def _take_over(self, attrs: dict[str, Any]) -> None:
        stored = self._store.catalogue
        if stored.attrs["id"] != self._identity(attrs):
            raise exists_error(self._location, _differences(stored.attrs, attrs))
        if stored.finished and not self._extend:
            raise exists_error(self._location)


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    names = []
    for name, value in wanted.items():
        if name in ("settings", "arguments") and name in stored:
            old, new = json.loads(stored[name]), json.loads(value)
            names += [key for key in old | new if old.get(key) != new.get(key)]
        elif stored.get(name) != value:
            names.append(name)
    return f" and was made with other settings or input ({', '.join(names[:6])})"
