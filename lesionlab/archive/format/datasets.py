"""Turn the arrays that were read, or ways to read them, into a dataset."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from functools import partial
from operator import call
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.format.codec import digest
from lesionlab.archive.format.layout import ArrayLayout
from lesionlab.core.cutting import Offer

Reader = Callable[[], NDArray[Any]]
# Takes the dimensions to cut, and a chunk's slices along the first axes.
Find = Callable[[Set[str], tuple[slice, ...]], Reader]


def trim(
    values: dict[str, NDArray[Any]], arrays: Mapping[str, ArrayLayout], dims: set[str], width: int
) -> int:
    """Cut off the padding that all the values have along these dimensions. Gives what is left."""
    axes = [
        (name, axis) for name in values for axis, d in enumerate(arrays[name].dims) if d in dims
    ]

    def is_padding(start: int) -> bool:
        for name, axis in axes:
            rest = values[name][(slice(None),) * axis + (slice(start, None),)]
            if not (rest == "" if rest.dtype.hasobject else np.isnan(rest)).all():
                return False
        return True

    if width <= 1 or not is_padding(width - 1):
        return width
    width = 1 + bisect_left(range(1, width), True, key=is_padding)
    for name, axis in axes:
        values[name] = values[name].take(range(min(width, values[name].shape[axis])), axis)
    return width


def lazily(
    find: Find,
    shape: Sequence[int],
    lengths: Sequence[int],
    dtype: np.dtype[Any],
    *,
    name: str,
    store: str,
    cuttable: Set[str],
) -> Any:
    """A Dask array whose first axes have chunks of ``lengths``.

    ``store`` is a token of all the arrays that belong together. The mapper may ask for blocks that
    end, along some of the ``cuttable`` dimensions, where their values do.
    """

    make = partial(_dask_array, find, shape, lengths, dtype, f"{name}-{store}")
    whole = make(set())
    Offer(store, cuttable, make).attach_to(whole)
    return whole


def _dask_array(
    find: Find,
    shape: Sequence[int],
    lengths: Sequence[int],
    dtype: np.dtype[Any],
    token: str,
    cut: Set[str],
) -> Any:
    import dask.array

    from lesionlab.core.pieces import Lookup

    token, split = f"{token}{digest(sorted(cut))}", len(lengths)
    chunks = dask.array.core.normalize_chunks(tuple(lengths), tuple(shape[:split]))
    name, meta = f"read-{token}", np.empty([0] * len(shape), dtype)
    if all(len(along) == 1 for along in chunks):
        # A blockwise layer takes longer to build and optimise than a small chunk takes to read.
        only = tuple(slice(0, length) for length in shape[:split])
        graph = {(name, *[0] * len(shape)): (find(cut, only),)}
        return dask.array.Array(graph, name, [(length,) for length in shape], meta=meta)
    return dask.array.blockwise(
        call,
        range(len(shape)),
        Lookup(partial(find, cut), chunks, token),
        range(split),
        new_axes=dict(enumerate(shape[split:], split)),
        name=name,
        align_arrays=False,
        meta=meta,
    )


def labelled(
    arrays: Mapping[str, ArrayLayout],
    values: Mapping[str, Any],
    coordinates: Collection[str],
    attrs: Mapping[str, Any],
) -> xr.Dataset:
    variables = {}
    for name, layout in arrays.items():
        # xarray would hand text to pandas, which guesses at dates in it.
        variables[name] = xr.Variable(layout.dims, values[name], dict(layout.attrs), fastpath=True)
        if layout.masked:
            variables[name].encoding = {"dtype": layout.dtype, "_FillValue": layout.stored_fill}
    names = [
        name for name, layout in arrays.items() if layout.dims == [name] or name in coordinates
    ]
    coords = {name: variables.pop(name) for name in names}
    return xr.Dataset(variables, coords, dict(attrs))
