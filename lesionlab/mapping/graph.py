"""A block job as a Dask graph.

`xarray.apply_ufunc` would copy each input block, and make about three times the tasks. Here one
task reads a block and runs the kernel, and one more for each output picks its part.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.core import flatten
from dask.tokenize import tokenize
from dask.utils import funcname

from lesionlab.core.cutting import offer_of
from lesionlab.core.pieces import Pieces
from lesionlab.mapping.blocks import BlockJob, Dims
from lesionlab.schema import NEURON_DIMS

_Chunks = dict[Hashable, tuple[int, ...]]

_MOST_BYTES_IN_EACH_TASK = 2048
_CUT_TOGETHER = (("time",), NEURON_DIMS)


def lazily(
    job: BlockJob, operands: Sequence[xr.Variable], sizes: Mapping[Hashable, int]
) -> dict[str, Any]:
    """Each output as a Dask array, chunked along the batch like the first lazy operand."""
    batch = job.batch_dims
    # Dask fuses reading into a task only if its output has all the dimensions of its inputs.
    dims = list(dict.fromkeys([*batch, *(dim for operand in operands for dim in operand.dims)]))
    chunks: _Chunks = {dim: (sizes[dim],) for dim in dims}
    for operand in reversed(operands):
        chunks |= {dim: lengths for dim, lengths in operand.chunksizes.items() if dim in batch}
    arrays = [_chunked(operand, chunks) for operand in operands]
    cut = [family for family in _CUT_TOGETHER if _can_cut(family, operands, arrays, batch)]
    job, cut_dims = replace(job, cut=cut), {dim for family in cut for dim in family}
    arguments = []
    for operand, array in zip(operands, arrays, strict=True):
        if cut_dims.intersection(operand.dims) and (offer := offer_of(array)):
            array = offer.make(cut_dims)
        arguments += [array, [dims.index(dim) for dim in operand.dims]]
    token = tokenize(job, arguments)
    packed = dask.array.blockwise(
        job,
        range(len(dims)),
        *arguments,
        name=f"{funcname(job.kernel).strip('_')}-{token}",
        align_arrays=False,
        meta=np.empty([0] * len(dims), object),
    )
    results = {}
    for name, (shape, dtype) in job.outputs.items():
        own = dict(enumerate(shape, start=len(dims)))
        results[name] = dask.array.blockwise(
            _pick,
            [*range(len(batch)), *own],
            packed,
            range(len(dims)),
            variable=name,
            new_axes=own,
            name=f"{name}-{tokenize(token, name)}",
            align_arrays=False,
            meta=np.empty([0] * (len(batch) + len(own)), dtype),
        )
    return results


def _can_cut(
    family: Sequence[str], operands: Sequence[xr.Variable], arrays: Sequence[Any], batch: Dims
) -> bool:
    """Whether all values along these dimensions come straight from one store.

    A mask along one of them, such as which neurons are inputs, only describes those values.
    """
    stores = set()
    for operand, array in zip(operands, arrays, strict=True):
        dims, offer = set(family).intersection(operand.dims), offer_of(array)
        is_mask = operand.dtype == bool and len(set(operand.dims).difference(batch)) == 1
        if dims and not is_mask:
            stores.add(offer.store if offer and dims <= offer.dims else None)
    return len(stores) == 1 and None not in stores and not set(family).intersection(batch)


def _chunked(operand: xr.Variable, chunks: _Chunks) -> Any:
    wanted = tuple(chunks[dim] for dim in operand.dims)
    if operand.chunks is not None:
        return operand.data if operand.chunks == wanted else operand.data.rechunk(wanted)
    is_shared = all(len(lengths) == 1 for lengths in wanted)
    if is_shared and operand.nbytes > _MOST_BYTES_IN_EACH_TASK:
        return dask.array.from_array(operand.values, wanted)
    return Pieces(operand.values, wanted)


def _pick(packed: Any, variable: str) -> Any:
    """Dask wraps the block in a list for each dimension that the output lacks."""
    return next(flatten([packed]))[variable]
