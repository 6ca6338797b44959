"""Map a per-agent kernel over padded, chunked arrays. Every analysis goes through here."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.schema import VARIABLES, described

Kernel = Callable[..., Mapping[str, Any]]
_Layout = dict[str, tuple[tuple[int, ...], str]]

OK = "ok"


def map_agents(
    kernel: Kernel,
    inputs: Mapping[str, tuple[xr.DataArray, Sequence[str]]],
    outputs: Mapping[str, Sequence[str]],
    *,
    coords: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> xr.Dataset:
    """Call ``kernel`` for each agent, and for each label of any other dimension it leaves alone.

    Parameters
    ----------
    kernel
        Takes one read-only NumPy array for each input, by keyword and with its padding, and
        returns arrays by output name. Outputs that it leaves out, or returns short, are padded
        with NaN. It raises `UndefinedError` for data that has no answer. Bind options with
        `functools.partial`, so that it can travel to worker processes.
    inputs
        Each keyword's array, and the dimensions that the kernel consumes, in its order.
    outputs
        Each declared variable's own dimensions. ``status`` is always an output; name it to give it
        dimensions, and return it from the kernel, if only parts of an answer can be undefined.
    coords
        Labels of the output dimensions that no input has.
    seed
        If given, the kernel also gets ``seed``, derived from this one and the agent's id.

    Returns
    -------
    The outputs and ``status``, lazily if any input is lazy.
    """
    coords = coords or {}
    outputs = {**outputs, "status": outputs.get("status", [])}
    arrays = [_whole_along(array, dims) for array, dims in inputs.values()]
    try:
        arrays = list(xr.align(*arrays, join="exact", copy=False))
    except ValueError as error:
        raise InputError(f"The labels of {' and '.join(inputs)} differ: {error}") from None
    sizes: dict[Hashable, int] = {dim: n for array in arrays for dim, n in array.sizes.items()}
    sizes = {dim: len(labels) for dim, labels in coords.items()} | sizes
    layout = {
        name: (tuple(sizes[dim] or 1 for dim in dims), _dtype(name))
        for name, dims in outputs.items()
    }
    core_dims = [list(dims) for _, dims in inputs.values()]
    consumed = {dim for dims in core_dims for dim in dims}
    for name, (array, dims) in inputs.items():
        if stray := consumed.intersection(map(str, array.dims)).difference(dims):
            raise InputError(
                f"{array.name or name} should not have the dimension {stray.pop()!r}. where() on a "
                "whole dataset spreads dimensions: use isel or sel, or mask just one variable."
            )
    if seed is not None:
        check_count("seed", seed, minimum=0)
    results = xr.apply_ufunc(
        _map_block,
        *map(_never_empty, arrays, core_dims),
        _coordinate(arrays, "agent", consumed, default=0),
        _coordinate(arrays, "present", consumed, default=True),
        kwargs={
            "kernel": kernel,
            "core_shapes": {
                name: [sizes[dim] for dim in dims] for name, (_, dims) in inputs.items()
            },
            "layout": layout,
            "seed": seed,
        },
        input_core_dims=[*core_dims, [], []],
        output_core_dims=[list(dims) for dims in outputs.values()],
        dask="parallelized",
        output_dtypes=[dtype for _, dtype in layout.values()],
        dask_gufunc_kwargs={"output_sizes": {dim: sizes[dim] or 1 for dim in coords}},
        keep_attrs=False,
    )
    empty = {dim: slice(0) for dim, size in sizes.items() if not size}
    variables = {
        name: result.isel(empty, missing_dims="ignore")
        for name, result in zip(outputs, results, strict=True)
    }
    kept_dims = {dim for variable in variables.values() for dim in variable.dims}
    kept = {
        name: coordinate
        for array in reversed(arrays)
        for name, coordinate in array.coords.variables.items()
        if kept_dims.issuperset(coordinate.dims) and name not in variables
    }
    return described(xr.Dataset(variables, kept | dict(coords)))


def _dtype(name: str) -> str:
    return "object" if VARIABLES[name].dtype == "str" else VARIABLES[name].dtype


def _whole_along(array: xr.DataArray, dims: Sequence[str]) -> xr.DataArray:
    chunks = array.variable.chunksizes
    split = {dim: -1 for dim in dims if len(chunks.get(dim, ())) > 1}
    return array.chunk(split) if split else array


def _never_empty(array: xr.DataArray, dims: Sequence[str]) -> xr.Variable:
    """Dask cannot map over an empty dimension, so it gets one place, which no kernel sees."""
    if all(array.sizes[dim] for dim in dims):
        return array.variable
    shape = [size or int(dim in dims) for dim, size in array.sizes.items()]
    return xr.Variable(array.dims, np.zeros(shape, array.dtype))


def _coordinate(
    arrays: Sequence[xr.DataArray], name: str, consumed: set[str], default: object
) -> xr.Variable:
    for array in arrays:
        if name in array.coords and consumed.isdisjoint(array.coords.variables[name].dims):
            labels = array.coords.variables[name].to_base_variable()
            # Dask cannot choose chunks for text by itself.
            lazy = any(other.chunks for other in arrays)
            return labels.chunk() if lazy and labels.dtype.kind == "O" else labels
    return xr.Variable((), default)


def _map_block(
    *blocks: NDArray[Any],
    kernel: Kernel,
    core_shapes: Mapping[str, Sequence[int]],
    layout: _Layout,
    seed: int | None,
) -> tuple[NDArray[Any], ...]:
    shapes = [*core_shapes.values(), (), ()]
    cores: list[Any] = [(..., *map(slice, shape)) for shape in shapes]
    blocks = tuple(np.asarray(block)[core] for block, core in zip(blocks, cores, strict=True))
    splits = [block.ndim - len(shape) for block, shape in zip(blocks, shapes, strict=True)]
    batch = np.broadcast_shapes(*(b.shape[:at] for b, at in zip(blocks, splits, strict=True)))
    *arrays, agents, present = (
        np.broadcast_to(b, batch + b.shape[at:]) for b, at in zip(blocks, splits, strict=True)
    )
    results = {
        name: np.full(batch + shape, "" if dtype == "object" else np.nan, dtype)
        for name, (shape, dtype) in layout.items()
    }
    status = results["status"]
    for index in np.ndindex(batch):
        if not present[index]:
            continue
        arguments: dict[str, Any] = {
            name: array[(*index, ...)] for name, array in zip(core_shapes, arrays, strict=True)
        }
        if seed is not None:
            arguments["seed"] = derive_seed(seed, agents[index])
        try:
            values = kernel(**arguments)
        except UndefinedError as error:
            if not batch:
                raise
            status[index] = str(error)
            continue
        status[index] = OK
        for name, result in results.items():
            if name in values:
                result[(*index, *map(slice, np.shape(values[name])))] = values[name]
    return tuple(results.values())
