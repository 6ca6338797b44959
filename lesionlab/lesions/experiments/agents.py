"""Carry whole agents through the mapper, and hand each to a model as a dataset."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Indices
from lesionlab.core.errors import InputError
from lesionlab.mapping.positions import real_positions
from lesionlab.schema import NEURON_DIMS

_BATCH = ("run", "agent")


@dataclass(frozen=True)
class AgentReader:
    """All that is the same for every agent. It holds no data of theirs."""

    dims: Mapping[str, tuple[str, ...]]
    telling: frozenset[str]  # The variables whose padding shows the size of an agent.
    coords: frozenset[str]
    indexes: Mapping[Any, xr.Variable]
    neurons: Array
    attrs: Mapping[Hashable, Any]

    @classmethod
    def of(cls, agents: xr.Dataset) -> Self:
        nodes = [agents.get_index(dim) for dim in NEURON_DIMS if dim in agents.dims]
        if not all(index.equals(nodes[0]) for index in nodes):
            raise InputError(
                "A brain needs the same labels along neuron, source and target, in the same order. "
                "Select agents only, and name the neurons to study in `elements`."
            )
        indexes = {n: v for n, v in agents.variables.items() if v.dims == (n,) and n not in _BATCH}
        variables = {str(n): v for n, v in agents.variables.items() if n not in indexes}
        own = {name for name, v in variables.items() if set(v.dims).intersection(_BATCH)}
        return cls(
            {name: _own_dims(variable) for name, variable in variables.items()},
            frozenset(own or variables),
            frozenset(variables.keys() & agents.coords.keys()),
            indexes,
            nodes[0].to_numpy() if nodes else np.arange(0),
            agents.attrs,
        )

    def inputs(self, agents: xr.Dataset) -> dict[str, tuple[xr.DataArray, list[str]]]:
        """The agents' dimensions get other names, so that scores are free to use the same."""
        facts = agents.coords.to_dataset()
        facts = facts.drop_dims(facts.sizes.keys() - set(_BATCH))
        inputs: dict[str, Any] = {}
        for name, own in self.dims.items():
            variable = agents.variables[name]
            dims = [dim if dim in _BATCH else f"own {dim}" for dim in variable.dims]
            array = xr.DataArray(xr.Variable(dims, variable.data, fastpath=True))
            inputs[name] = (array, [f"own {dim}" for dim in own])
        batch = {dim: agents.sizes[dim] for dim in _BATCH if dim in agents.dims}
        labels = xr.DataArray(np.zeros([*batch.values()]), facts.coords, list(batch))
        return {"labels of agents": (labels, [])} | inputs

    def agent(self, arrays: Mapping[str, Array]) -> tuple[xr.Dataset, Indices]:
        """One agent without its padding, and where its neurons were."""
        real = real_positions((self.dims[name], arrays[name]) for name in self.telling)
        variables = {}
        for name, dims in self.dims.items():
            values = np.array(arrays[name])
            for axis, dim in enumerate(dims):
                if dim in real and len(real[dim]) < values.shape[axis]:
                    values = values.take(real[dim], axis)
            variables[name] = xr.Variable(dims, values, fastpath=True)
        coords = {name: variables.pop(name) for name in self.coords}
        labels = {dim: v[real[dim]] if dim in real else v for dim, v in self.indexes.items()}
        neurons = real.get("neuron", np.arange(len(self.neurons)))
        return xr.Dataset(variables, coords | labels, dict(self.attrs)), neurons


def _own_dims(variable: xr.Variable) -> tuple[str, ...]:
    """Those of one agent. Matrices end in (source, target), so that they line up with masks."""
    dims = [str(dim) for dim in variable.dims if dim not in _BATCH]
    if "source" in dims and "target" in dims:
        return (*(dim for dim in dims if dim not in ("source", "target")), "source", "target")
    return tuple(dims)


def each_agent(agents: xr.Dataset) -> Iterator[xr.Dataset]:
    """The agents of a block one by one, as a model gets them."""
    reader, loaded = AgentReader.of(agents), agents.compute().variables
    batch = [dim for dim in _BATCH if dim in agents.dims]
    for index in np.ndindex(*(agents.sizes[dim] for dim in batch)):
        at = dict(zip(batch, index, strict=True))
        arrays = {
            n: loaded[n].isel(at, "ignore").transpose(*d).values for n, d in reader.dims.items()
        }
        if arrays.get("present", True):
            yield reader.agent(arrays)[0]
