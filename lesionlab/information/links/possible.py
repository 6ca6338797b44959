"""Which links can exist."""

import numpy as np

from lesionlab.core.aliases import Mask


def possible_links(can_receive: Mask, directed: bool) -> Mask:
    """No link joins a node to itself or ends at an input; an undirected one may end either way."""
    nodes = np.arange(len(can_receive))
    possible = can_receive & (nodes[:, None] != nodes)
    return possible if directed else possible | possible.T


def candidate_links(can_receive: Mask, directed: bool) -> Mask:
    """The possible links, with an undirected one listed once, in a direction that can exist."""
    if directed:
        return possible_links(can_receive, directed)
    nodes = np.arange(len(can_receive))
    return can_receive & ((nodes[:, None] < nodes) | ~can_receive[:, None])
