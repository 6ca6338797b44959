"""Read users' matrices as graphs: their direction, weights and signs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.labels import among, label_order, unpadded
from lesionlab.information.series.inputs import Inputs
from lesionlab.inputs import Data, as_dataset, labelled, matched, require
from lesionlab.mapping.nodes import on_shared_nodes

Negative = Literal["absolute", "drop"]


@dataclass(frozen=True)
class Reader:
    """Makes one padded matrix a graph. ``order`` lists positions by rising label."""

    order: Indices
    weighted: bool | None
    negative: Negative | None

    def __call__(self, adjacency: Array, directed: Mask) -> tuple[Indices, Graph]:
        """The positions of the matrix's nodes, and their graph."""
        nodes, links = unpadded(adjacency, self.order[self.order < len(adjacency)])
        weights = None
        if self.weighted is not False or self.negative == "drop":
            values = among(adjacency, nodes)
            if self.negative == "drop":
                links &= values > 0
            if self.weighted is not False and (values[links] != 1).any():
                weights = self._sizes(np.where(links, values, 0).astype(np.float64), bool(directed))
        return nodes, Graph(links if directed else links | links.T, bool(directed), weights)

    def _sizes(self, weights: Array, directed: bool) -> Array:
        if self.negative is None and (weights < 0).any():
            raise InputError(
                "The matrix has negative weights. Pass negative='absolute' to take their sizes, "
                "negative='drop' to leave them out, or weighted=False to count each as a link."
            )
        if np.isinf(weights).any():
            raise UndefinedError("a weight is infinite")
        if directed:
            return np.abs(weights)
        both_ways = (weights != 0) & (weights.T != 0)
        if (np.abs(weights - weights.T)[both_ways] > 1e-6 * np.abs(weights).max()).any():
            raise InputError(
                "An undirected link has two different weights. Make the matrix symmetric, or pass "
                "directed=True or weighted=False."
            )
        return np.maximum(np.abs(weights), np.abs(weights.T))


def graph_inputs(
    data: Data,
    directed: bool | None,
    weighted: bool | None = False,
    negative: Negative | None = None,
    *,
    modules: Any = None,
    for_nulls: bool = False,
) -> tuple[Inputs, Array, Reader]:
    """The inputs for a kernel of ``adjacency`` and ``directed``, the node labels, and a reader.

    The kernel also gets ``modules`` if given, and for nulls ``can_receive`` if the data has it.
    """
    check_choice("directed", directed, (True, False, None))
    check_choice("weighted", weighted, (True, False, None))
    check_choice("negative", negative, (*get_args(Negative), None))
    data = as_dataset(data, "adjacency")
    (adjacency,) = require(data, "adjacency")
    if directed is None and "directed" not in adjacency.coords:
        raise InputError("Say whether the links have a direction: directed=True or directed=False.")
    given: Inputs = {
        "adjacency": (adjacency, ["source", "target"]),
        "directed": (adjacency["directed"] if directed is None else xr.DataArray(directed), []),
    }
    if for_nulls and "can_receive" in data:
        given["can_receive"] = (data["can_receive"], ["target"])
    elif for_nulls and {"network", "directed"}.issubset(adjacency.coords):
        raise InputError(
            "Null graphs must know which links can exist. Pass the whole result of networks(), "
            "with 'can_receive', or drop_vars('network') to allow them all."
        )
    if directed is not None and "directed" in adjacency.coords:
        given["adjacency"] = (adjacency.assign_coords(directed=directed), ["source", "target"])
    inputs, labels = on_shared_nodes(given)
    if modules is not None:
        inputs = {**inputs, "modules": (_partition(modules, labels), ["neuron"])}
    return inputs, labels, Reader(label_order(labels), weighted, negative)


def _partition(modules: Any, labels: Array) -> xr.DataArray:
    if not isinstance(modules, xr.DataArray | xr.Dataset) and np.ndim(modules) < 2:
        numbered = pd.Series(modules).rank(method="dense")  # Modules may have names.
        modules = numbered if isinstance(modules, Mapping | pd.Series) else numbered.to_numpy()
    partition = labelled(modules, "module")
    # A partition of a whole brain also serves for a selection of its neurons.
    if "neuron" in partition.indexes and np.isin(labels, partition["neuron"]).all():
        partition = partition.isel(neuron=partition.get_index("neuron").isin(labels))
    return matched(partition, "neuron", labels)


def membership(modules: Array) -> list[int]:
    """Each node's module, numbered from 0."""
    if pd.isna(modules).any():
        raise UndefinedError("a node's module is NaN")
    return np.unique(modules, return_inverse=True)[1].tolist()


def receivers(can_receive: Array | None, nodes: Indices) -> Mask:
    return np.ones(len(nodes), bool) if can_receive is None else can_receive[nodes] != 0
