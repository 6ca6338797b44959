"""The labelled arrays that go into the kernels of a life, and the array that comes out."""

from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Mask
from lesionlab.core.errors import InputError
from lesionlab.inputs import Data, as_dataset, require

# Whole numbers this far apart are taken for clock times, such as milliseconds.
_LEAST_CLOCK_STRIDE = 10

Inputs = dict[str, tuple[xr.DataArray, list[str]]]


def activation_input(data: Data) -> tuple[xr.DataArray, list[str]]:
    is_node = isinstance(data, xr.DataTree)
    (activation,) = require(as_dataset(data) if is_node else data, "activation")
    return activation, [dim for dim in ("trial", "time", "neuron") if dim in activation.dims]


def life_inputs(data: Data) -> Inputs:
    """What `map_agents` takes for a kernel of ``activation`` and ``follows``."""
    activation, dims = activation_input(data)
    times = _labels(activation, "time")
    if times.dtype.kind not in "iufmM":
        times = np.arange(len(times))
    follows = _along_time(times.tobytes(), times.dtype)
    return {"activation": (activation, dims), "follows": (follows, ["time"])}


def role_input(data: Data, *, required: bool = False) -> Inputs:
    """``is_input`` for each neuron. Without roles, none is an input."""
    data = as_dataset(data, "activation")
    if "role" in data:
        return {"is_input": (require(data, "role")[0] == "input", ["neuron"])}
    if required:
        raise InputError("These options need a dataset whose 'role' says which neurons are inputs.")
    nodes = data["neuron" if "activation" in data else "source"]
    return {"is_input": (nodes.copy(data=np.zeros(len(nodes), bool)), [str(nodes.dims[0])])}


def lag_input(data: Data) -> Inputs:
    """``input_lag`` for each neuron, if the data has it."""
    data = as_dataset(data, "activation")
    return {"input_lag": (require(data, "input_lag")[0], ["neuron"])} if "input_lag" in data else {}


def _labels(array: xr.DataArray, dim: str) -> Array:
    """As ``array[dim].values``, which takes a tenth of the time of a small analysis."""
    return (
        array.coords.variables[dim].values if dim in array.coords else np.arange(array.sizes[dim])
    )


@lru_cache(8)
def _along_time(times: bytes, dtype: np.dtype[Any]) -> xr.DataArray:
    return xr.DataArray(_follows(np.frombuffer(times, dtype)), dims="time")


def _follows(times: Array) -> Mask:
    """Whether each step comes straight after the one before it, going by their labels."""
    follows = np.arange(len(times)) > 0
    if len(times) < 2:
        return follows
    if not (times[1:] > times[:-1]).all():
        raise InputError(
            "The labels of 'time' must rise. Use sortby('time') to put the steps in order, "
            "drop_vars('time') to take them as they stand, or a 'trial' dimension for "
            "separate recordings."
        )
    strides = np.diff(times)
    shortest = strides.min()
    # Clock times may jitter; numbered steps do not.
    is_clock = times.dtype.kind in "fmM" or shortest >= _LEAST_CLOCK_STRIDE
    follows[1:] = strides / shortest < 1.5 if is_clock else strides == shortest
    return follows


def link_labels(inputs: Inputs) -> dict[str, Array]:
    labels = _labels(inputs["activation"][0], "neuron")
    return {"source": labels, "target": labels}


def neuron_positions(inputs: Inputs, labels: Any, option: str) -> list[int]:
    """Where the neurons with one or several labels stand along ``neuron``."""
    wanted = np.atleast_1d(np.asarray(labels, object)).tolist()
    known = _labels(inputs["activation"][0], "neuron").tolist() if wanted else []
    for label in wanted:
        if known.count(label) != 1:
            raise InputError(
                f"{option} names {label!r}, which is not the label of exactly one neuron. "
                f"The labels begin {known[:8]}."
            )
    return [known.index(label) for label in dict.fromkeys(wanted)]
