"""Run a stored brain again: many copies at once, each with its own lesions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.errors import InputError, UndefinedError

_NEEDED = ("weight", "role", "activation_function")
_SELU_SCALE, _SELU_DEPTH = 1.0507009873554805, 1.6732632423543772


def _bounded(z: Floats, limit: float = 60.0) -> Floats:
    return np.minimum(np.maximum(z, -limit), limit)  # Far quicker than np.clip on short arrays.


# The names and the scalings are neat-python's, but for the last two.
FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "sigmoid": lambda z: 1 / (1 + np.exp(_bounded(-5 * z))),
    "tanh": lambda z: np.tanh(2.5 * z),
    "sin": lambda z: np.sin(_bounded(5 * z)),
    "gauss": lambda z: np.exp(-5 * _bounded(z, 3.4) ** 2),
    "relu": lambda z: np.maximum(z, 0),
    "elu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "lelu": lambda z: np.where(z > 0, z, 0.005 * z),
    "selu": lambda z: _SELU_SCALE * np.where(z > 0, z, _SELU_DEPTH * np.expm1(z)),
    "softplus": lambda z: 0.2 * np.log(1 + np.exp(_bounded(5 * z))),
    "identity": lambda z: z,
    "clamped": lambda z: _bounded(z, 1),
    "inv": lambda z: np.where(z == 0, 0, 1 / z),
    "log": lambda z: np.log(np.maximum(z, 1e-7)),
    "exp": lambda z: np.exp(_bounded(z)),
    "abs": np.abs,
    "hat": lambda z: np.maximum(1 - np.abs(z), 0),
    "square": np.square,
    "cube": lambda z: z**3,
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "plain_tanh": np.tanh,
}
# Each takes weighted inputs over (synapse, copy).
AGGREGATIONS: dict[str, Callable[[Floats], Any]] = {
    "sum": np.add.reduce,
    "product": np.multiply.reduce,
    "max": np.maximum.reduce,
    "min": np.minimum.reduce,
    "maxabs": lambda terms: np.take_along_axis(terms, abs(terms).argmax(0)[None], 0)[0],
    "median": partial(np.median, axis=0),
    "mean": partial(np.mean, axis=0),
}


@dataclass
class _Neuron:
    index: int
    rows: Indices  # Where its sources' values are: this step's, or further down the last step's.
    weights: Floats  # (synapse, copy)
    aggregate: Callable[[Floats], Floats]
    response: float
    bias: float
    function: Callable[[Floats], Floats]


class Network:
    """One agent's brain, at rest. ``kept`` is over (copy, source, target), with 0 for a lesion.

    A lesioned synapse carries 0, and a lesioned output reads 0.
    """

    def __init__(self, agent: xr.Dataset, kept: Array | None = None) -> None:
        if missing := [name for name in _NEEDED if name not in agent]:
            raise InputError(f"A stored brain cannot be run without {', '.join(missing)}.")
        role, n = agent["role"].values, agent.sizes["neuron"]
        weight = np.nan_to_num(_matrix(agent, "weight").astype(float))
        self.wiring = abs(_matrix(agent, "wiring") if "wiring" in agent else weight) > 0
        self.inputs = np.flatnonzero(role == "input")
        self.outputs = np.flatnonzero(role == "output")
        kept = np.ones((1, n, n)) if kept is None else kept
        self._readout = kept[:, self.outputs].max(axis=2)
        self._values = np.zeros((2 * n, len(kept)))
        lag, bias = _of_neurons(agent, "input_lag", 1), _of_neurons(agent, "bias", 0)
        response, how = _of_neurons(agent, "response", 1), _of_neurons(agent, "aggregation", "sum")
        function = np.where(role == "input", "", agent["activation_function"].values)
        if (lag > 1).any():
            raise InputError("A stored brain can be run only if each input_lag is 0 or 1.")
        self._neurons = []
        for at in _in_order(self.wiring & (lag == 0)[:, None], np.flatnonzero(function != "")):
            sources = np.flatnonzero(self.wiring[:, at])
            if function[at] not in FUNCTIONS or how[at] not in AGGREGATIONS:
                raise UndefinedError(
                    f"it has a neuron that computes {function[at]!r} of {how[at]!r}, and only "
                    "neat-python's own functions can be run"
                )
            aggregate = AGGREGATIONS[how[at] if len(sources) or how[at] == "product" else "sum"]
            weights = weight[sources, at, None] * kept[:, sources, at].T
            rows = sources + n * (lag[sources] != 0)
            self._neurons.append(
                _Neuron(
                    at, rows, weights, aggregate, response[at], bias[at], FUNCTIONS[function[at]]
                )
            )

    @property
    def values(self) -> Floats:
        """Every neuron's latest value, over (copy, neuron)."""
        return self._values[: len(self.wiring)].T.copy()

    def step(self, inputs: Array) -> Floats:
        """The outputs over (copy, output), for inputs over (copy, input)."""
        n = len(self.wiring)
        if self._values.shape[1] != len(inputs):  # Without lesions, any number of copies will do.
            self._values = np.broadcast_to(self._values, (2 * n, len(inputs))).copy()
        values = self._values
        values[n:] = values[:n]
        values[self.inputs] = inputs.T
        with np.errstate(all="ignore"):  # An evolved brain may well overflow.
            for neuron in self._neurons:
                total = neuron.aggregate(values.take(neuron.rows, axis=0) * neuron.weights)
                values[neuron.index] = neuron.function(neuron.bias + neuron.response * total)
            return values.take(self.outputs, axis=0).T * self._readout

    def keep(self, copies: Indices) -> None:
        """Go on with only these copies."""
        self._values, self._readout = self._values.take(copies, axis=1), self._readout[copies]
        for neuron in self._neurons:
            neuron.weights = neuron.weights.take(copies, axis=1)


def _matrix(agent: xr.Dataset, name: str) -> Array:
    variable = agent.variables[name]
    if variable.ndim != 2:
        raise InputError(f"One brain's {name} is over (source, target), not {variable.dims}.")
    return variable.transpose("source", "target").values


def _of_neurons(agent: xr.Dataset, name: str, default: float | str) -> Array:
    values = agent[name].values if name in agent else np.full(agent.sizes["neuron"], default)
    return np.where((values == values) & (values != ""), values, default)


def _in_order(at_once: Array, neurons: Indices) -> list[int]:
    """Each neuron after those that reach it within the step."""
    before = {at: np.flatnonzero(at_once[:, at]).tolist() for at in neurons.tolist()}
    try:
        return [at for at in TopologicalSorter(before).static_order() if at in before]
    except CycleError:
        raise UndefinedError("its neurons with an input_lag of 0 form a loop") from None
