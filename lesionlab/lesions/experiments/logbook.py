"""The evaluations of a run, in memory and, if asked, in an archive."""

import time
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UnfinishedWarning
from lesionlab.lesions.table import lesion_table

_SECONDS_BETWEEN_COMMITS = 0.5  # Slower evaluations are committed one by one.


class Logbook:
    """Leaving the ``with`` block commits what has finished, even after an error."""

    def __init__(
        self,
        elements: NDArray[Any],
        attrs: Mapping[str, str],
        store: str | PathLike[str] | None,
        *,
        overwrite: bool,
    ) -> None:
        self._elements, self._attrs = list(elements), attrs
        self._masks: list[Floats] = []
        self._scores: list[Floats] = []
        self._tasks: list[Any] | None = None
        self._writer: Any = None
        self.fingerprint = ""  # Of the function that began the store.
        self._committed, self._last_commit = 0, time.monotonic()
        with ExitStack() as stack:
            if store is not None:
                self._open(store, overwrite, stack)
            self._stack = stack.pop_all()

    def _open(self, store: str | PathLike[str], overwrite: bool, stack: ExitStack) -> None:
        from lesionlab.archive.opening import open_archive
        from lesionlab.archive.writing.jobs import JobWriter

        self._writer = stack.enter_context(
            JobWriter(
                store,
                self._attrs,
                overwrite=overwrite,
                extend=True,
                along=("configuration",),
                block_size=1024,
            )
        )
        if self._writer.sizes.get("configuration"):
            with warnings.catch_warnings(action="ignore", category=UnfinishedWarning):
                stored = open_archive(store).compute(scheduler="synchronous")
            self._masks, self._scores = (
                list(stored["intact"].values),
                list(stored["performance"].values),
            )
            self._tasks = stored["task"].values.tolist() if "task" in stored.dims else None
            self._committed, self.fingerprint = len(self), stored.attrs.get("fingerprint", "")
        stack.callback(self._commit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def __len__(self) -> int:
        return len(self._masks)

    def sign(self, fingerprint: str) -> None:
        self._writer.update_attrs(fingerprint=fingerprint)

    def add(self, mask: Floats, result: Any) -> None:
        self._scores.append(self.checked(result))
        self._masks.append(mask)
        if self._writer and time.monotonic() - self._last_commit > _SECONDS_BETWEEN_COMMITS:
            self._commit()

    def arrays(self, end: int) -> tuple[Floats, Floats]:
        """The first masks, and their scores over (configuration, task)."""
        return (
            np.reshape(self._masks[:end], (end, len(self._elements))),
            np.reshape(self._scores[:end], (end, -1 if end else 0)),
        )

    def table(self, end: int, start: int = 0) -> xr.Dataset:
        masks, scores = self._masks[start:end], self._scores[start:end]
        table = lesion_table(masks, scores, elements=self._elements, tasks=self._tasks)
        return table.assign_coords(configuration=np.arange(start, end)).assign_attrs(self._attrs)

    def _commit(self) -> None:
        start, self._committed = self._committed, len(self)
        if start < len(self):
            self._writer.append(self.table(len(self), start).drop_attrs(deep=False))
        self._last_commit = time.monotonic()

    def checked(self, result: Any) -> Floats:
        values = result
        if isinstance(result, Mapping):
            named = {str(task): value for task, value in result.items()}
            self._tasks = self._tasks if self._masks else list(named)
            same = named.keys() == set(self._tasks or ())
            values = [named[task] for task in self._tasks or ()] if same else None
        scores = np.asarray(values)
        if (
            scores.dtype.kind not in "biuf"
            or scores.ndim > 1
            or np.isinf(scores).any()
            or (self._scores and scores.shape != np.shape(self._scores[0]))
        ):
            raise InputError(
                f"evaluate returned {result!r:.80} for configuration {len(self)}. It must return a "
                "finite number or NaN, or a dict or sequence of them with the same tasks each time."
            )
        return scores.astype(np.float64)
