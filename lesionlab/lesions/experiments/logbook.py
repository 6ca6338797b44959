"""One agent's scores so far, in memory and, if asked, in an archive."""

import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats
from lesionlab.core.errors import StoreError, UnfinishedWarning
from lesionlab.core.identity import is_same_model
from lesionlab.lesions.experiments.scores import Axes, Scores, read_scores, score_dims
from lesionlab.schema import described

_SECONDS_BETWEEN_COMMITS = 0.5  # Slower evaluations are committed one by one.


class Logbook:
    """Room for ``size`` configurations, which is made when the first scores show their shape."""

    def __init__(self, size: int, n_elements: int) -> None:
        self.intact = np.empty((size, n_elements))
        self.values: Array = np.empty((0, 0))
        self.axes: Axes = {}
        self.count = 0

    def add(self, intact: Array, scores: Scores) -> None:
        if not self.count:
            self.values = np.empty(
                (len(self.intact), *scores.values.shape[1:]), scores.values.dtype
            )
            self.axes = scores.axes
        rows = slice(self.count, self.count + len(intact))
        self.intact[rows], self.values[rows] = intact, scores.over(self.axes)
        self.count = rows.stop

    def arrays(self, end: int) -> tuple[Floats, Floats]:
        """The first masks, and their mean scores over (configuration, task)."""
        means = self.values[:end].mean(axis=-1, dtype=float) if end else self.values[:0]
        return self.intact[:end], means.reshape(end, -1 if end else 0)

    def table(self, labels: Array, end: int, start: int = 0) -> xr.Dataset:
        dims = score_dims(self.axes)
        scores = Scores(self.values[start:end], self.axes).variables()
        variables = {"intact": (("configuration", "element"), self.intact[start:end])} | {
            name: (dims[name], values) for name, values in scores.items()
        }
        coords = {"configuration": np.arange(start, end), "element": labels} | self.axes
        return described(xr.Dataset(variables, coords))


class StoredLogbook(Logbook):
    """Starts with what a writer's store holds, and commits what is added."""

    def __init__(self, size: int, labels: Array, writer: Any, store: Any) -> None:
        super().__init__(size, len(labels))
        self._labels, self._writer = labels, writer
        self.stored = None
        if writer.sizes.get("configuration"):
            stored = open_unfinished(store).head(configuration=size)
            self.stored = stored.compute(scheduler="synchronous")
            super().add(self.stored["intact"].values, stored_scores(self.stored))
        self._committed, self._last_commit = self.count, time.monotonic()

    def add(self, intact: Array, scores: Scores) -> None:
        super().add(intact, scores)
        if time.monotonic() - self._last_commit > _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def commit(self) -> None:
        start, self._committed = self._committed, self.count
        if start < self.count:
            self._writer.append(self.table(self._labels, self.count, start))
        self._last_commit = time.monotonic()


def open_unfinished(store: Any) -> xr.Dataset:
    from lesionlab.archive.opening import open_archive

    with warnings.catch_warnings(action="ignore", category=UnfinishedWarning):
        return open_archive(store)


def stored_scores(table: xr.Dataset) -> Scores:
    scores = table.get("repeat_performance", table["performance"])
    return read_scores(scores, table.sizes["configuration"])


def check_same_model(
    score: Callable[[Array], Iterable[Scores]], table: xr.Dataset, fingerprint: str, name: str
) -> None:
    """Refuse to add to a stored table unless ``score`` gives some of its scores again."""
    stored = stored_scores(table)

    def flat(intact: Array) -> Iterable[Floats]:
        return (row.ravel() for scores in score(intact) for row in scores.over(stored.axes))

    rows = stored.values.reshape(len(stored.values), -1)
    unchanged = bool(fingerprint) and fingerprint == table.attrs.get("fingerprint")
    if not is_same_model(flat, table["intact"].values, rows, unchanged=unchanged):
        raise StoreError(
            "The store seems to hold another model's scores: evaluate gives different ones for "
            "the same lesions. Choose another path, or replace it with overwrite=True. If this is "
            f"the same model and its scores are noisy, say so with name={name!r}."
        )
