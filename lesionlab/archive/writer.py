"""Write archives: every append is one atomic commit."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, Literal, Self, get_args

import xarray as xr

from lesionlab.archive.appending import Receipt, Written, record, write_data
from lesionlab.archive.catalogue import Catalogue, is_ours
from lesionlab.archive.chunks import read_rows
from lesionlab.archive.layout import GroupLayout
from lesionlab.archive.location import Location, StorePath
from lesionlab.archive.planning import Chunking, user_attrs
from lesionlab.archive.transaction import Checkpoint, LockedStore, read_checkpoint
from lesionlab.core.errors import InputError, StoreError, check_choice, check_count
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.schema import to_json

Mode = Literal["create", "append", "overwrite"]
Build = Callable[[Any], xr.Dataset | Mapping[str, xr.Dataset]]

_SECONDS_BETWEEN_COMMITS = 2.0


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
            raise exists_error(self._location)
        self._store.load()
        self._take_over(attrs)
        for path, group in self._store.catalogue.groups.items():
            for dim in group.extents:
                if group.sizes[dim]:
                    labels = read_rows(self._location, group, dim, range(group.sizes[dim]))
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
            receipts = {}
            if dataset is not None:
                groups, receipts = write_data(self._location, self._chunking, draft.groups, dataset)
                draft.groups |= groups
            self._commit(draft, [receipts], checkpoint)

    def fill(
        self,
        build: Build,
        items: Sequence[Any],
        *,
        description: str = "writing",
        group: str = "",
    ) -> None:
        """Append one agent for each item, in parallel, skipping those already committed.

        ``build(items[a:b])`` runs on the active Dask client's workers, or on threads, which write
        their own chunks. It may return datasets by group path, of which ``group`` is one.
        """
        dim = self._chunking.along[0]
        done = self._store.catalogue.groups.get(group, GroupLayout(group)).sizes.get(dim, 0)
        with progress_bar(description, total=len(items), unit=f"{dim}s", done=done) as progress:
            if done == 0 and len(items):
                # One agent settles the layout, which the parallel writers then only read.
                self._fill_spans(build, items, [range(1)], progress, settled=False)
                done = 1
            if done < len(items):
                spans = self._store.catalogue.groups[group].spans(dim, done, len(items))
                self._fill_spans(build, items, spans, progress, settled=True)

    def _fill_spans(
        self,
        build: Build,
        items: Sequence[Any],
        spans: list[range],
        progress: Any,
        *,
        settled: bool,
    ) -> None:
        with self._draft() as draft:
            groups = self._store.catalogue.groups
            write = partial(write_data, self._location, self._chunking, groups, settled=settled)
            task = partial(_build_and_write, write, build)
            tasks = ((rows, items[rows.start : rows.stop]) for rows in spans)
            waiting, last_commit = [], time.monotonic()
            for rows, (new, receipts) in zip(spans, run_in_order(task, tasks), strict=True):
                draft.groups |= new
                waiting.append(receipts)
                progress.update(len(rows))
                if rows is spans[-1] or time.monotonic() - last_commit > _SECONDS_BETWEEN_COMMITS:
                    self._commit(draft, waiting)
                    waiting, last_commit = [], time.monotonic()

    def _draft(self) -> Any:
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
        self._store.commit(draft, checkpoint)
        for key, labels in added.items():
            self._labels[key] |= labels


class JobWriter(ArchiveWriter):
    """The writer of a repeatable job, which ``attrs`` describes in full.

    It starts the store, or resumes an unfinished one of the same job. With ``extend`` it also
    adds to a finished one.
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
        super().__init__(path, mode="overwrite" if overwrite else "append", attrs=attrs, **chunking)

    def _identity(self, attrs: dict[str, Any]) -> str:
        return blake2b(to_json(attrs).encode(), digest_size=8).hexdigest()

    def _take_over(self, attrs: dict[str, Any]) -> None:
        stored = self._store.catalogue
        if stored.attrs["id"] != self._identity(attrs):
            raise exists_error(self._location, _differences(stored.attrs, attrs))
        if stored.finished and not self._extend:
            raise exists_error(self._location)


def exists_error(location: Location, reason: str = "") -> StoreError:
    return StoreError(
        f"{location} already exists{reason}. Choose another path, or replace it with "
        "--overwrite (in Python, overwrite=True or ArchiveWriter's mode)."
    )


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    names = []
    for name, value in wanted.items():
        if name in ("settings", "arguments") and name in stored:
            old, new = json.loads(stored[name]), json.loads(value)
            names += [key for key in old | new if old.get(key) != new.get(key)]
        elif stored.get(name) != value:
            names.append(name)
    return f" and was made with other settings or input ({', '.join(names[:6])})"


def _build_and_write(
    write: Callable[..., Written], build: Build, task: tuple[range, Any]
) -> Written:
    rows, items = task
    return write(build(items), rows=rows)
