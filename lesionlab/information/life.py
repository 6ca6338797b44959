"""One agent's recording without its padding, and the labelled inputs that it comes from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.schema import require

Data = xr.Dataset | xr.DataArray
Inputs = dict[str, tuple[xr.DataArray, list[str]]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Life:
    """The steps and neurons that hold any value, with trials laid end to end.

    ``steps`` and ``neurons`` are their positions in the padded array. ``age`` counts the complete
    steps that lead up to each one without a break, and is -1 where some neuron lacks a value.
    """

    values: NDArray[Any]
    steps: Indices
    neurons: Indices
    age: Indices

    @classmethod
    def of(cls, activation: NDArray[Any], follows: Mask) -> Self:
        from lesionlab.information.life_kernels import count_back, survey

        if not activation.size:
            raise UndefinedError("no activation was recorded")
        values = as_floats(activation).reshape(-1, activation.shape[-1])
        filled, seen = np.empty(len(values), np.int32), np.zeros(values.shape[1], np.int32)
        if not survey(values, filled, seen):
            raise UndefinedError("the activation holds an infinite value")
        steps, neurons = filled.nonzero()[0], seen.nonzero()[0]
        if not len(steps):
            raise UndefinedError("no activation was recorded")
        age = np.empty(len(values), np.int64)
        count_back(filled, len(neurons), follows.copy(), age)
        if len(steps) * len(neurons) < values.size:
            values, age = cut(values, steps, neurons), age[steps]
        return cls(values, steps, neurons, age)

    def of_columns(self, columns: Indices) -> Self:
        """The life of some neurons, in the given order."""
        values = as_floats(self.values.take(columns, axis=1))
        return replace(self, values=values, neurons=self.neurons[columns])

    def until(self, row: int) -> Self:
        return replace(self, values=self.values[:row], steps=self.steps[:row], age=self.age[:row])

    def columns_of(self, positions: list[int]) -> list[int]:
        """The columns of ``values`` for some positions in the padded array."""
        recorded = self.neurons.tolist()
        if not set(positions).issubset(recorded):
            raise UndefinedError("a neuron that the options name was not recorded")
        return [recorded.index(position) for position in positions]

    def samples(self, reach: int) -> Indices:
        """The rows of ``values`` from which a sample can look ``reach`` steps back."""
        rows = (self.age >= reach).nonzero()[0]
        if len(rows) < 2:
            raise UndefinedError(
                f"the life is too short: two samples take {reach + 2} steps without a gap"
            )
        return rows


def cut(values: NDArray[Any], rows: Indices, columns: Indices) -> NDArray[Any]:
    """The given rows and columns, whose positions rise."""
    return as_floats(values[_as_slice(rows)][:, _as_slice(columns)])


def _as_slice(positions: Indices) -> slice | Indices:
    return slice(len(positions)) if positions[-1] == len(positions) - 1 else positions


def as_floats(values: NDArray[Any]) -> NDArray[Any]:
    """Contiguous, read-only floats, so that kernels compile for few types."""
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    values = np.ascontiguousarray(values, dtype).view()
    values.flags.writeable = False
    return values


def spread(values: NDArray[Any], *positions: Indices) -> NDArray[Any]:
    """Put ``values`` back at their rising ``positions`` along each axis, with NaN between."""
    shape = tuple(at[-1] + 1 if len(at) else 0 for at in positions)
    if shape == values.shape:
        return values
    padded = np.full(shape, np.nan)
    padded[np.ix_(*positions)] = values
    return padded


def activation_input(data: Data) -> tuple[xr.DataArray, list[str]]:
    (activation,) = require(data, "activation")
    return activation, [dim for dim in ("trial", "time", "neuron") if dim in activation.dims]


def life_inputs(data: Data, *, needs_roles: bool = False) -> Inputs:
    """What `map_agents` takes for a kernel of ``activation``, ``follows`` and ``is_input``."""
    require(data, "activation", *["role"] * needs_roles)
    activation, dims = activation_input(data)
    follows = xr.DataArray(_follows(activation["time"].values), dims="time")
    inputs: Inputs = {"activation": (activation, dims), "follows": (follows, ["time"])}
    return inputs | role_input(data, activation["neuron"])


def role_input(data: Data, nodes: xr.DataArray) -> Inputs:
    """Which neurons are inputs; none of ``nodes``, if there are no roles."""
    if isinstance(data, xr.Dataset) and "role" in data:
        return {"is_input": (require(data, "role")[0] == "input", ["neuron"])}
    return {"is_input": (nodes.copy(data=np.zeros(len(nodes), bool)), [str(nodes.dims[0])])}


def _follows(times: NDArray[Any]) -> Mask:
    """Whether each step comes straight after the one before it, going by their labels."""
    follows = np.arange(len(times)) > 0
    if len(times) < 2 or times.dtype.kind not in "iufmM":
        return follows
    if not (times[1:] > times[:-1]).all():
        raise InputError(
            "The labels of 'time' must rise. Use sortby('time') to put the steps in order, "
            "drop_vars('time') to take them as they stand, or a 'trial' dimension for "
            "separate recordings."
        )
    strides = np.diff(times)
    # Clock times may jitter; numbered steps do not.
    follows[1:] = (
        strides / strides.min() < 1.5 if times.dtype.kind in "fmM" else strides == strides.min()
    )
    return follows


def link_labels(inputs: Inputs) -> dict[str, NDArray[Any]]:
    labels = inputs["activation"][0]["neuron"].values
    return {"source": labels, "target": labels}


def neuron_positions(inputs: Inputs, labels: Any, option: str) -> list[int]:
    """Where the neurons with one or several labels stand along ``neuron``."""
    known = inputs["activation"][0]["neuron"].values.tolist()
    wanted = np.atleast_1d(np.asarray(labels, object)).tolist()
    for label in wanted:
        if known.count(label) != 1:
            raise InputError(
                f"{option} names {label!r}, which is not the label of exactly one neuron. "
                f"The labels begin {known[:8]}."
            )
    return [known.index(label) for label in dict.fromkeys(wanted)]


def as_array(results: xr.Dataset, name: str) -> xr.DataArray:
    """One variable, which carries the others as coordinates."""
    return results.set_coords([other for other in results.data_vars if other != name])[name]
