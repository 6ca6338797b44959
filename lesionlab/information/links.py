"""Which links can exist."""

import numpy as np

from lesionlab.information.life import Mask


def possible_links(can_receive: Mask, directed: bool) -> Mask:
    """No link joins a node to itself or ends at an input; an undirected one may end either way."""
    possible = can_receive & ~np.eye(len(can_receive), dtype=bool)
    return possible if directed else possible | possible.T


def candidate_links(can_receive: Mask, directed: bool) -> Mask:
    """The possible links, with an undirected one listed once, in a direction that can exist."""
    possible = possible_links(can_receive, directed=True)
    return possible if directed else possible & ~np.tril(possible.T)
