"""Line up ``neuron``, ``source`` and ``target`` by label, and find a graph within its padding."""

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.series.inputs import Inputs
from lesionlab.inputs.values import listed
from lesionlab.schema import NEURON_DIMS


def on_shared_nodes(inputs: Inputs) -> tuple[Inputs, Array]:
    """The inputs on the labels of their shortest node dimension, in one order; and the labels.

    Selecting along one of the dimensions therefore selects along all.
    """
    axes = [(array, dim) for array, dims in inputs.values() for dim in dims if dim in NEURON_DIMS]
    indexes = [array.get_index(dim) for array, dim in axes]
    labels = indexes[0]
    if not all(index.is_unique for index in indexes):
        raise InputError(
            "A label of 'neuron', 'source' or 'target' occurs twice; make them unique."
        )
    if all(index.equals(labels) for index in indexes):
        return inputs, labels.to_numpy()
    if any(dim not in array.coords for array, dim in axes):
        raise InputError(
            "'neuron', 'source' and 'target' differ, and have no labels to align them by. "
            "Give them the same labels with assign_coords()."
        )
    fewest = min(indexes, key=len)
    for index, (_, dim) in zip(indexes, axes, strict=True):
        if len(unmatched := fewest[~fewest.isin(index)]):
            raise InputError(
                f"The labels of 'neuron', 'source' and 'target' do not match: {dim!r} lacks "
                f"{listed(unmatched)}. Give them the same labels, or select along only one."
            )
    labels = labels[labels.isin(fewest)]
    shared = {
        name: (array.sel({dim: labels.to_numpy() for dim in dims if dim in NEURON_DIMS}), dims)
        for name, (array, dims) in inputs.items()
    }
    return shared, labels.to_numpy()


def label_order(labels: Array) -> Indices:
    """Positions by rising label. Kernels work in this order, so reordering changes no draw."""
    return np.argsort(labels if labels.dtype.kind in "iuf" else labels.astype(str))


def unpadded(matrix: Array, order: Indices) -> tuple[Indices, Mask]:
    """Those positions of ``order`` at which a node exists; and their links, without loops."""
    known = matrix == matrix
    nodes = order[(known.any(axis=0) | known.any(axis=1))[order]]
    if not len(nodes):
        raise UndefinedError("the graph has no nodes")
    values = among(matrix, nodes)
    np.fill_diagonal(values, 0)
    if np.isnan(values).any():
        raise UndefinedError("a link between two existing nodes is NaN; use 0 for no link")
    return nodes, values != 0


def among(matrix: Array, nodes: Indices) -> Array:
    return matrix.take(nodes, axis=0).take(nodes, axis=1)
