"""Give each Dask task its own piece of a small array, without a task to hold the piece."""

from typing import Any

from dask.layers import ArrayBlockwiseDep, ArraySliceDep
from dask.tokenize import tokenize
from numpy.typing import NDArray


# Not a subclass of ArraySliceDep, since Dask takes any two of those with equal chunks to be one.
class Pieces(ArrayBlockwiseDep):
    """An argument for `dask.array.blockwise`, which then needs ``align_arrays=False``."""

    def __init__(self, values: NDArray[Any], chunks: tuple[tuple[int, ...], ...]) -> None:
        super().__init__(chunks)
        self._values = values
        self._slices = ArraySliceDep(chunks)
        self._token = tokenize(values, chunks)

    def __getitem__(self, index: tuple[int, ...]) -> Any:
        return self._values[(*self._slices[index], ...)]

    def __dask_tokenize__(self) -> str:
        return self._token
