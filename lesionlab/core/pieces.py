"""Give each Dask task its own piece of something, without a task to hold the piece."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dask.layers import ArrayBlockwiseDep, ArraySliceDep
from dask.tokenize import tokenize
from numpy.typing import NDArray

Chunks = tuple[tuple[int, ...], ...]


# Not a subclass of ArraySliceDep, since Dask takes any two of those with equal chunks to be one.
class Lookup(ArrayBlockwiseDep):
    """An argument for `dask.array.blockwise`, which then needs ``align_arrays=False``.

    Each task gets what ``find`` gives for the slices of its chunk.
    """

    def __init__(
        self, find: Callable[[tuple[slice, ...]], Any], chunks: Chunks, token: str
    ) -> None:
        super().__init__(chunks)
        self._find, self._slices, self._token = find, ArraySliceDep(chunks), token

    def __getitem__(self, index: tuple[int, ...]) -> Any:
        return self._find(self._slices[index])

    def __dask_tokenize__(self) -> str:
        return self._token


class Pieces(Lookup):
    """Each task gets its own part of a small array."""

    def __init__(self, values: NDArray[Any], chunks: Chunks) -> None:
        super().__init__(partial(_part, values), chunks, tokenize(values, chunks))


def _part(values: NDArray[Any], slices: tuple[slice, ...]) -> NDArray[Any]:
    index: Any = (*slices, ...)
    return values[index]
