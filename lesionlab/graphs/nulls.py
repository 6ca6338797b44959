"""Graphs to compare a network with: random ones, and a lattice."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from lesionlab.core.aliases import Mask
from lesionlab.core.streams import derive_seed
from lesionlab.information.links.possible import possible_links

NullModel = Literal["degree", "density"]
NULL_MODELS = get_args(NullModel)
_SWAPS_PER_LINK = 10


def usual_nulls(n_agents: int) -> int:
    """Nulls for each graph of an archive. A mean over many agents averages their nulls too."""
    if n_agents <= 20:
        return 10
    return 3 if n_agents <= 100 else 1


def random_graphs(
    links: Mask, directed: bool, can_receive: Mask, model: str, count: int, seed: int
) -> Iterator[Mask]:
    """Graphs with the same degrees, or only as many links, among the links that can exist."""
    allowed = possible_links(can_receive, directed) | links
    draw = _same_degrees if model == "degree" else _same_density
    for index in range(count):
        yield draw(links, allowed, directed, derive_seed(seed, "null", index))


def _same_degrees(links: Mask, allowed: Mask, directed: bool, seed: int) -> Mask:
    from lesionlab.graphs.kernels import swap_ends

    # Few swaps succeed in a dense graph. Its absent links have fixed degrees too, and move freely.
    dense = 2 * np.count_nonzero(links) > np.count_nonzero(allowed)
    moving = np.ascontiguousarray(allowed ^ links) if dense else links.copy()
    edges = np.ascontiguousarray(np.argwhere(moving if directed else np.triu(moving)))
    attempts = _SWAPS_PER_LINK * len(edges)
    swap_ends(moving, np.ascontiguousarray(allowed), edges, directed, attempts, seed)
    return allowed ^ moving if dense else moving


def _same_density(links: Mask, allowed: Mask, directed: bool, seed: int) -> Mask:
    places = allowed if directed else np.triu(allowed)
    drawn = np.zeros_like(links)
    drawn[places] = np.random.default_rng(seed).permutation(links[places])
    return drawn if directed else drawn | drawn.T


def ring_lattice(links: Mask, directed: bool) -> Mask:
    """As many links, between the nearest nodes of a ring."""
    size = len(links)
    count = np.count_nonzero(links) // (1 if directed else 2)
    laps, sources = np.divmod(np.arange(count), size)
    # A directed ring gains its neighbours to the right and to the left in turn.
    reach = (laps // 2 + 1) * (1 - 2 * (laps % 2)) if directed else laps + 1
    lattice = np.zeros_like(links)
    lattice[sources, (sources + reach) % size] = True
    return lattice if directed else lattice | lattice.T
