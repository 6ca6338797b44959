"""Give a plain NumPy function one agent at a time, without padding, and label what it returns."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, UndefinedError, check_keywords
from lesionlab.inputs import require
from lesionlab.mapping import map_agents
from lesionlab.mapping.nodes import on_shared_nodes
from lesionlab.mapping.positions import real_positions
from lesionlab.schema import NEURON_DIMS, VARIABLES, with_provenance

Dims = Mapping[str, Sequence[str]]


def labelled(
    function: Callable[..., Any],
    name: str,
    reads: Dims,
    gives: Dims,
    coords: Mapping[str, Any],
    units: Mapping[str, str],
) -> Callable[..., xr.Dataset]:
    reads, gives = _as_tuples(reads), _as_tuples(gives)
    _check_declaration(function, name, reads, gives, coords)
    signature = _signature(function, reads)
    # A user's result may share a name with one of ours, and mean something else.
    declared = function.__module__.startswith("lesionlab.") and VARIABLES.keys() >= gives.keys()

    @wraps(function)
    def analysis(data: Any, **options: Any) -> xr.Dataset:
        check_keywords(name, options, signature)
        seed = options.pop("seed", 0) if "seed" in signature.parameters else None
        inputs, labels = _inputs(data, reads), dict(coords)
        if read := {dim for dims in reads.values() for dim in dims}.intersection(NEURON_DIMS):
            inputs, neurons = on_shared_nodes(inputs)
            # A function of neurons may give a matrix over source and target, and the reverse.
            others = {dim for dims in gives.values() for dim in dims}.intersection(NEURON_DIMS)
            labels = dict.fromkeys(sorted(others - read), neurons) | labels
        kernel = _Kernel(function, name, reads, gives, options, tuple(coords.items()))
        result = map_agents(kernel, inputs, gives, coords=labels, seed=seed, declared=declared)
        for given in () if declared else gives:
            result[given].attrs = {"long_name": given.replace("_", " ")}
        for given, unit in units.items():
            result[given].attrs["units"] = unit
        return with_provenance(result, name, **options, **({} if seed is None else {"seed": seed}))

    analysis.__signature__ = signature  # type: ignore[attr-defined]
    analysis.__annotations__ = {"data": xr.Dataset, "return": xr.Dataset}
    return analysis


@dataclass(frozen=True)
class _Kernel:
    function: Callable[..., Any]
    name: str
    reads: Dims
    gives: Dims
    options: Mapping[str, Any]
    coords: tuple[tuple[str, Any], ...]

    def __call__(self, **arguments: Any) -> dict[str, Any]:
        real = {dim: np.arange(len(labels)) for dim, labels in self.coords}
        for name, dims in self.reads.items():
            # The first variable to have a dimension decides its positions.
            real = real_positions([(dims, arguments[name])]) | real
            if not all(len(real[dim]) for dim in dims):
                raise UndefinedError(f"no {name} was recorded")
            arguments[name] = arguments[name][np.ix_(*(real[dim] for dim in dims))]
        results = self.function(**arguments, **self.options)
        if not isinstance(results, Mapping):
            results = dict.fromkeys(list(self.gives)[:1], results)
        if results.keys() != self.gives.keys():
            raise InputError(
                f"{self.name} must return a dict of {list(self.gives)}, not of {list(results)}."
            )
        return {
            name: self._padded(name, results[name], [real[dim] for dim in dims])
            for name, dims in self.gives.items()
        }

    def _padded(self, name: str, values: Any, positions: list[NDArray[np.intp]]) -> NDArray[Any]:
        shape = tuple(map(len, positions))
        if np.shape(values) != shape or np.asarray(values).dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} must return {name!r} as numbers of shape {shape}, for the dimensions "
                f"{self.gives[name]}, not as {np.asarray(values).dtype} of {np.shape(values)}."
            )
        padded = np.full([along[-1] + 1 for along in positions], np.nan)
        padded[np.ix_(*positions)] = np.ma.filled(np.asanyarray(values, float), np.nan)
        return padded


def _inputs(data: Any, reads: Dims) -> dict[str, tuple[xr.DataArray, Sequence[str]]]:
    inputs = {}
    for (name, dims), array in zip(reads.items(), require(data, *reads), strict=True):
        if "trial" in dims and "trial" not in array.dims:
            array = array.expand_dims("trial")
        if absent := [dim for dim in dims if dim not in array.dims]:
            raise InputError(f"{name!r} has no dimension {absent[0]!r}, only {array.dims}.")
        inputs[name] = (array, dims)
    return inputs


def _as_tuples(declared: Dims) -> dict[str, tuple[str, ...]]:
    return {name: (d,) if isinstance(d, str) else tuple(d) for name, d in declared.items()}


def _check_declaration(
    function: Callable[..., Any], name: str, reads: Dims, gives: Dims, coords: Mapping[str, Any]
) -> None:
    if absent := [read for read in reads if read not in inspect.signature(function).parameters]:
        raise InputError(f"{name} reads {absent[0]!r}, so it needs a parameter of that name.")
    known = {*coords, *(dim for dims in reads.values() for dim in dims)}
    if known.intersection(NEURON_DIMS):
        known.update(NEURON_DIMS)
    if unknown := [dim for dims in gives.values() for dim in dims if dim not in known]:
        raise InputError(
            f"{name} gives the dimension {unknown[0]!r}, which it does not read. "
            f"Give its labels, as in coords={{{unknown[0]!r}: [...]}}."
        )
    if taken := [given for given in gives if given in {"status", "agent", "birth", *known}]:
        raise InputError(f"{name} cannot give a result called {taken[0]!r}. Choose another name.")


def _signature(function: Callable[..., Any], reads: Dims) -> inspect.Signature:
    """The data, and then the function's options by keyword."""
    parameters = [inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for one in inspect.signature(function).parameters.values():
        if one.name not in reads:
            kind = one.kind if one.kind is one.VAR_KEYWORD else one.KEYWORD_ONLY
            parameters.append(
                one.replace(kind=kind, default=0 if one.name == "seed" else one.default)
            )
    return inspect.Signature(parameters, return_annotation=xr.Dataset)
