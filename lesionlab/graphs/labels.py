"""Find a graph within its padding, with its nodes in the order of their labels."""

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import UndefinedError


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
