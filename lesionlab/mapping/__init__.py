"""Map a per-agent kernel over padded, chunked arrays. Every analysis goes through here."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import with_ids
from lesionlab.mapping.blocks import OK, BlockJob, Kernel, Lock
from lesionlab.schema import VARIABLES

__all__ = ["OK", "Kernel", "Lock", "map_agents", "map_to_array"]

Inputs = Mapping[str, tuple[xr.DataArray, Sequence[str]]]
_Variables = dict[Hashable, xr.Variable]


def map_agents(
    kernel: Kernel,
    inputs: Inputs,
    outputs: Mapping[str, Sequence[str]],
    *,
    coords: Mapping[str, Any] | None = None,
    seed: int | None = None,
    lock: Lock = "released",
    declared: bool = True,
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
    lock
        Whether Python's global lock is mostly ``"released"`` while the kernel runs. If it is
        ``"shared"`` between Python and compiled code, or mostly ``"held"``, threads get helper
        processes, so the kernel must be lesionlab's own. Without those they take turns at the last
        kind, which is slower on two threads than on one.
    declared
        Whether the schema declares the outputs. If not, they are floats.

    Returns
    -------
    The outputs and ``status``, lazily if any input is lazy.
    """
    variables, labels, indexes = _mapped(
        kernel, inputs, outputs, coords or {}, seed, lock, declared
    )
    result = xr.Dataset(variables, xr.Coordinates(labels, indexes))
    return with_ids(result, *(array for array, _ in inputs.values()))


def map_to_array(
    kernel: Kernel,
    inputs: Inputs,
    outputs: Mapping[str, Sequence[str]],
    *,
    coords: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> xr.DataArray:
    """As `map_agents`, but gives the first output, which carries the others as coordinates."""
    variables, labels, indexes = _mapped(
        kernel, inputs, outputs, coords or {}, seed, "released", True
    )
    name = next(iter(outputs))
    # xarray's checks of these parts would take longer than the analysis of a small brain.
    result = xr.DataArray(
        variables.pop(name), labels | variables, name=name, indexes=indexes, fastpath=True
    )
    return with_ids(result, *(array for array, _ in inputs.values()))


def _mapped(
    kernel: Kernel,
    inputs: Inputs,
    outputs: Mapping[str, Sequence[str]],
    coords: Mapping[str, Any],
    seed: int | None,
    lock: Lock,
    declared: bool,
) -> tuple[_Variables, _Variables, dict[Hashable, xr.Index]]:
    """The results, their coordinates, and the indexes of those."""
    if seed is not None:
        check_count("seed", seed, minimum=0)
    outputs = {**outputs, "status": outputs.get("status", [])}
    arrays = [array for array, _ in inputs.values()]
    sizes = {dim: len(labels) for dim, labels in coords.items()} | _common_sizes(inputs)
    batch = _batch_dims(inputs)
    known = _coordinates(arrays)
    operands = {name: array.variable for name, (array, _) in inputs.items()}
    if "present" in known and set(known["present"].dims).issubset(batch):
        operands["_present"] = known["present"]
    if seed is not None and "agent" in known and set(known["agent"].dims).issubset(batch):
        operands["_agent"] = known["agent"].to_base_variable()
    elif seed is not None and "agent" in batch:
        operands["_agent"] = xr.Variable("agent", np.arange(sizes["agent"]))
    job = BlockJob(
        kernel,
        batch,
        stored_dims={name: variable.dims for name, variable in operands.items()},
        core_dims={name: tuple(dims) for name, (_, dims) in inputs.items()},
        outputs={
            name: (tuple(sizes[dim] for dim in dims), _dtype(name, declared))
            for name, dims in outputs.items()
        },
        seed=seed,
        lock=lock,
    )
    if any(hasattr(variable.data, "dask") for variable in operands.values()):
        from lesionlab.mapping.graph import lazily

        results = lazily(job, list(operands.values()), sizes)
    else:
        results = job(*(variable.values for variable in operands.values()))
    variables: _Variables = {
        # xarray would hand text to pandas, which guesses at dates in it.
        name: xr.Variable((*batch, *dims), results[name], _attrs(name), fastpath=True)
        for name, dims in outputs.items()
    }
    kept = {dim: sizes[dim] for variable in variables.values() for dim in variable.dims}
    known = {name: v for name, v in known.items() if name not in variables and name not in coords}
    return variables, *_labels(kept, known, coords, arrays)


def _labels(
    sizes: Mapping[Hashable, int],
    known: _Variables,
    given: Mapping[Any, Any],
    arrays: Sequence[xr.DataArray],
) -> tuple[_Variables, dict[Hashable, xr.Index]]:
    """The coordinates that lie along these dimensions, with an index for each dimension."""
    labels = {name: v.copy(deep=False) for name, v in known.items() if sizes.keys() >= set(v.dims)}
    indexes = {name: a.xindexes[name] for a in arrays for name in labels if name in a.xindexes}
    for dim in (*given, *(dim for dim in sizes if dim not in labels and dim not in given)):
        values = np.asarray(given[dim]) if dim in given else np.arange(sizes[dim])
        indexes[dim], variable = _index(dim, tuple(values.tolist()), values.dtype)
        labels[dim] = variable.copy(deep=False)
    for name, variable in labels.items():
        variable.attrs = _attrs(name) | variable.attrs
    return labels, indexes


@lru_cache(32)
def _index(dim: Hashable, labels: tuple[Any, ...], dtype: Any) -> tuple[xr.Index, xr.Variable]:
    """Making an index takes a tenth of the time of a small analysis."""
    index = xr.indexes.PandasIndex(np.fromiter(labels, dtype, len(labels)), dim, dtype)
    return index, index.create_variables()[dim]


def _attrs(name: Hashable) -> dict[str, str]:
    return VARIABLES[str(name)].attrs if name in VARIABLES else {}


def _dtype(name: str, declared: bool) -> str:
    if not declared and name != "status":
        return "float64"
    return "object" if VARIABLES[name].dtype == "str" else VARIABLES[name].dtype


def _common_sizes(inputs: Inputs) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {}
    indexes: dict[Hashable, Any] = {}
    for array, _ in inputs.values():
        differing = [dim for dim, n in array.sizes.items() if sizes.setdefault(dim, n) != n] + [
            dim
            for dim, index in array.xindexes.items()
            if indexes.setdefault(dim, index) is not index and not index.equals(indexes[dim])
        ]
        if differing:
            raise InputError(
                f"The labels of {' and '.join(inputs)} differ along {differing[0]!r}. "
                "Select the same ones in each, or use xarray.align."
            )
    return sizes


def _batch_dims(inputs: Inputs) -> tuple[Hashable, ...]:
    """The dimensions that the kernel leaves alone."""
    consumed = {dim for _, dims in inputs.values() for dim in dims}
    for name, (array, dims) in inputs.items():
        if stray := consumed.intersection(map(str, array.dims)).difference(dims):
            raise InputError(
                f"{array.name or name} should not have the dimension {stray.pop()!r}. where() on a "
                "whole dataset spreads dimensions: use isel or sel, or mask just one variable."
            )
    dims_in_order = (dim for array, _ in inputs.values() for dim in array.dims)
    return tuple(dict.fromkeys(dim for dim in dims_in_order if dim not in consumed))


def _coordinates(arrays: Sequence[xr.DataArray]) -> dict[Hashable, xr.Variable]:
    """Those of all the arrays. The first array that has a name decides its values."""
    return {name: v for array in reversed(arrays) for name, v in array.coords.variables.items()}
