"""Write archives: every append is one atomic commit."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from operator import call
from typing import Any, Literal, Self, get_args

import xarray as xr

from lesionlab.archive.format.attributes import check_same_run, given_attrs, plain_attrs
from lesionlab.archive.format.catalogue import Catalogue, holds_results, is_ours
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import lacks_input_lag
from lesionlab.archive.writing.appending import Receipt, record, write_data
from lesionlab.archive.writing.filling import Build, Filling, Items
from lesionlab.archive.writing.ids import Ids, new_ids
from lesionlab.archive.writing.planning import Chunking
from lesionlab.archive.writing.transaction import Checkpoint, LockedStore, read_checkpoint
from lesionlab.core.errors import InputError, StoreError, check_choice, check_count
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.inputs.stacking import stack_agents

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
        it, and ``"overwrite"`` replaces one that an `ArchiveWriter` made, once the new one is
        finished. Until then the new one is at ``path`` + ``.replacement``, or if that is taken,
        at ``.replacement-2`` and so on. It stays there if the writer fails.
    attrs
        Facts about the run, such as ``model``, ``seed``, ``condition`` and ``twin_of``. Numbers and
        text become coordinates when runs are opened together.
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
    >>> with ll.ArchiveWriter("run.zarr") as writer:
    ...     writer.append(ll.recording(np.zeros((50, 3)), dims=("time", "neuron"), birth=0))
    ...     writer.append(ll.recording(np.ones((80, 4)), dims=("time", "neuron"), birth=1))
    >>> ll.open_archive("run.zarr").activation.shape
    (2, 80, 4)
    """

    _made_by = ""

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
        along = (along,) if isinstance(along, str) else tuple(along)
        if not along:
            raise InputError("along must name a dimension, such as 'agent'.")
        self._location = Location.of(path)
        self._chunking = Chunking(along, block_size, dict(tiles or {}))
        self._labels: Ids = {}
        self._closed = False
        self._own_attrs = given_attrs(attrs or {})
        self._appended = self._is_new = False
        self._replaced: LockedStore | None = None
        self._store = LockedStore(self._location)
        try:
            self._open(mode)
        except BaseException:
            self._release()
            raise

    def _open(self, mode: Mode) -> None:
        if is_ours(self._location):
            if mode == "create":
                raise StoreError(
                    f"{self._location} already exists. Choose another path, or pass "
                    'mode="append" or mode="overwrite".'
                )
            self._store.load()
            if mode == "append":
                self._take_over()
                return
            self._refuse_other_kind()
            self._make_way()
        self._is_new = True
        self._store.start_afresh(self._own_attrs | {"id": self._identity()}, self._made_by)

    def _identity(self) -> str:
        return uuid.uuid4().hex[:16]

    def _take_over(self) -> None:
        if holds_results(self._store.catalogue.attrs):
            raise InputError(f"{self._location} holds results, so agents cannot be added to it.")
        check_same_run(self._store.catalogue.attrs, self._own_attrs)

    def _refuse_other_kind(self) -> None:
        """A slip in one path must not turn a long run into its own results."""
        stored = self._store.catalogue
        made_by = "" if stored.added else stored.made_by
        if made_by != self._made_by:
            raise InputError(
                f"{self._location} is a store of another kind ({made_by or 'data of your own'}), "
                "so it is not overwritten. Choose another path, or remove it yourself."
            )

    def _make_way(self) -> None:
        """Write beside the old archive, which may be the very source of what is appended."""
        self._location = self._location.vacant_beside()
        self._replaced, self._store = self._store, LockedStore(self._location)

    def _release(self) -> None:
        self._closed = True
        self._store.close()
        if self._replaced:
            self._replaced.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            self.close()
            return
        catalogue = self._store.catalogue
        is_empty = not (catalogue.checkpoint or any(g.arrays for g in catalogue.groups.values()))
        if self._is_new and is_empty:
            self._store.remove()
        elif self._replaced and not self._closed:
            old = self._replaced.location
            error.add_note(f"{old} is unchanged, and what was appended is in {self._location}.")
        self._release()

    def close(self) -> None:
        """Mark the archive as finished, and let other writers in."""
        if self._closed:
            return
        try:
            stored = self._store.catalogue
            if not stored.finished or stored.attrs != stored.attrs | self._own_attrs:
                with self._draft() as draft:
                    draft.attrs["state"], draft.checkpoint = "finished", None
                    self._store.commit(draft)
            if self._replaced:
                self._replaced.become_copy_of(self._store)
                self._store.remove()
        finally:
            self._release()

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
            draft.attrs.update(given_attrs(attrs))
            self._store.commit(draft)
        self._own_attrs |= given_attrs(attrs)

    def append(
        self,
        dataset: xr.Dataset | Sequence[xr.Dataset] | None,
        *,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """Commit agents, generations or both, and with them any state needed to resume.

        Parameters
        ----------
        dataset
            Rows along ``agent``, ``generation`` or both; one agent; or a list of agents of any
            sizes. Agents without ids are numbered on. Other dimensions align by label and grow
            when they must. A variable that only some appends have is padding in the others, and
            a number's type widens to hold what comes. ``None`` commits a checkpoint alone.
        checkpoint
            Arrays by name, which `checkpoint` gives back after a restart.
        """
        if isinstance(dataset, list | tuple):
            for one in dataset:
                self._check_facts(one, dataset[0])
            dataset = stack_agents(dataset) if dataset else None
        with self._draft() as draft:
            receipts: dict[str, list[Receipt]] = {}
            if dataset is not None:
                self._check_facts(dataset, draft)
                data = _without_supplied(dataset, draft)
                groups, receipts = write_data(
                    self._store.location, self._chunking, draft.groups, data
                )
                draft.groups |= groups
            self._commit(draft, [receipts], checkpoint)
        self._appended |= self._chunking.along[0] in getattr(dataset, "dims", ())

    def _check_facts(self, dataset: object, earlier: object) -> None:
        given = getattr(dataset, "attrs", {})
        if unsettled := {name: given[name] for name in given.keys() - self._own_attrs}:
            check_same_run(plain_attrs(getattr(earlier, "attrs", {})), unsettled)

    def fill(self, build: Build, items: Items, *, description: str = "writing") -> None:
        """Write the whole archive in parallel, one agent for each item.

        Parameters
        ----------
        build
            ``build(items[a:b])`` returns a dataset of those agents. It runs on the active Dask
            client's workers, or on threads, which write their own chunks.
        items
            If the archive has n agents already, they are taken to be the first n items, so the
            same call resumes.
        description
            The title of the progress bar.
        """
        if self._appended:
            raise InputError("fill() takes all of an archive's items at once. Join the lists.")
        self._appended = True
        self.fill_groups([Filling(build, items)], description=description)

    def fill_groups(self, fillings: Sequence[Filling], *, description: str) -> None:
        """Do several fills as one stream of tasks."""
        total, done = sum(len(f.items) for f in fillings), sum(map(self.done, fillings))
        unit = f"{self._chunking.along[0]}s"
        with progress_bar(description, total=total, unit=unit, done=done) as progress:
            # One row settles a group's layout, which the parallel writers then only read.
            left = [(f, self.done(f)) for f in fillings if self.done(f) < len(f.items)]
            self._run([(f, range(row, row + 1)) for f, row in left], progress, settled=False)
            work = [(f, rows) for f, _ in left for rows in self._spans_left(f)]
            while work := work[self._run(work, progress, settled=True) :]:
                # These rows need a new variable, label or type, which one writer alone may add.
                self._run([work.pop(0)], progress, settled=False)

    def done(self, filling: Filling) -> int:
        """How many of the filling's items are committed."""
        group = self._store.catalogue.groups.get(filling.groups[0])
        return group.sizes.get(self._chunking.along[0], 0) if group else 0

    def _spans_left(self, filling: Filling) -> list[range]:
        group = self._store.catalogue.groups[filling.groups[0]]
        return group.spans(self._chunking.along[0], self.done(filling), len(filling.items))

    def _run(self, work: list[tuple[Filling, range]], progress: Any, *, settled: bool) -> int:
        """Do the work in order, as far as it fits the layouts. Says how much that was."""
        if not work:
            return 0
        with self._draft() as draft:
            place = (self._store.location, self._chunking, self._store.catalogue.groups)
            done, fits = 0, True
            wanted = takewhile(lambda _: fits, work)
            tasks = (filling.task(*place, rows, settled=settled) for filling, rows in wanted)
            waiting, last_commit = [], time.monotonic()
            for written in run_in_order(call, tasks):
                fits = fits and written is not None
                if not fits or written is None:
                    continue  # The tasks under way must end before their blocks are written again.
                layouts, receipts = written
                draft.groups |= layouts
                for path in receipts.keys() - layouts.keys():
                    for receipt in receipts[path]:
                        record(self._store.location, draft.groups[path], receipt)
                waiting.append(receipts)
                progress.update(len(work[done][1]))
                done += 1
                if time.monotonic() - last_commit > SECONDS_BETWEEN_COMMITS:
                    self._commit(draft, waiting)
                    waiting, last_commit = [], time.monotonic()
            if waiting:
                self._commit(draft, waiting)
        return done

    @contextmanager
    def _draft(self) -> Iterator[Catalogue]:
        if self._closed:
            raise StoreError(f"The writer of {self._location} is closed. Open one to append.")
        with self._store.draft() as draft:
            draft.attrs.update(self._own_attrs, state="unfinished")
            draft.made_by = draft.made_by if draft.made_by == self._made_by else ""
            yield draft

    def _commit(
        self,
        draft: Catalogue,
        written: Sequence[Mapping[str, list[Receipt]]],
        checkpoint: Checkpoint | None = None,
    ) -> None:
        added = new_ids(self._store, self._labels, written)
        before = self._store.catalogue
        try:
            self._store.commit(draft, checkpoint)
        finally:
            # The tidying that follows a commit can fail too, and the rows are then in the store.
            if self._store.catalogue is not before:
                for key, labels in added.items():
                    self._labels[key] |= labels


def _without_supplied(dataset: Any, catalogue: Catalogue) -> Any:
    """Leave out an ``input_lag`` that the archive's earlier agents are given only on opening."""
    has_lag = isinstance(dataset, xr.Dataset) and "input_lag" in dataset
    if not (has_lag and lacks_input_lag(catalogue.groups[""])):
        return dataset
    if (abs(dataset["input_lag"] - (dataset.get("role", "") != "input")) > 0).any():
        raise InputError(
            "In this archive input_lag is 0 for inputs and 1 for other neurons. For other lags, "
            "give input_lag from the first append on."
        )
    return dataset.drop_vars("input_lag")
