"""What igraph lacks: the choice of links, and clustering that follows their direction."""

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.draws import random_below
from lesionlab.core.jit import kernel


@kernel
def choose_strongest(bits: Floats, cut: float, count: int, seed: int, chosen: Mask) -> int:
    """Mark the ``count`` largest values, down to ``cut``. Returns how many won a tie by lot."""
    n_level = 0
    for link in range(len(bits)):
        chosen[link] = bits[link] > cut
        count -= bits[link] > cut
        n_level += bits[link] == cut
    n_tied = count if count < n_level else 0
    for link in range(len(bits)):
        if bits[link] == cut:
            chosen[link] = random_below(seed, link, n_level) < count
            count -= chosen[link]
            n_level -= 1
    return n_tied


@kernel
def count_wins(values: Floats, rivals: Floats) -> float:
    """The pairs in which a value exceeds a rival, and half of the ties. Both are sorted."""
    twice = n_below = n_level = 0
    for value in values:
        while n_below < len(rivals) and rivals[n_below] < value:
            n_below += 1
        while n_level < len(rivals) and rivals[n_level] <= value:
            n_level += 1
        twice += n_below + n_level
    return twice / 2


@kernel
def binary_clustering(links: Mask, shares: Floats) -> None:
    """Each node's share of its possible triangles, or 0, by Fagiolo (2007)."""
    size = len(links)
    both = np.empty((size, (size + 31) // 32 * 32), np.uint8)  # Whole vectors in each row.
    both.fill(0)
    for node in range(size):
        for other in range(size):
            both[node, other] = links[node, other] + links[other, node]
    for node in range(size):
        triangles = degree = returns = np.int64(0)
        for other in range(size):
            if both[node, other]:
                paths = np.int32(0)
                for third in range(both.shape[1]):
                    paths = np.int32(paths + np.uint8(both[node, third] * both[other, third]))
                ways = np.int64(both[node, other])
                triangles, degree, returns = (
                    triangles + ways * paths,
                    degree + ways,
                    returns + ways**2,
                )
        shares[node] = triangles / (2 * (degree**2 - returns)) if triangles else 0
