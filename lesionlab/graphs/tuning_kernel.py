"""Raise the modularity of a partition by moving single nodes, also through worse partitions.

Leiden stops where no single move gains, which on small dense graphs is too soon. This tabu search
always makes the best move, and a node that has moved rests for a while so that it cannot go back.
"""

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.jit import inline, kernel

Whole = int | np.int64

_BARRED = -(2**61)
_PATIENCE = 120  # The search ends after this many moves without a new best.


@kernel
def fine_tune(links: Array, best: Indices) -> None:
    """Replace ``best``, each node's module, with the best partition met.

    ``links`` holds truths or whole weights, so all sums are exact.
    """
    size, n_links, n_modules = len(links), np.int64(0), np.int64(0)
    module, rests_until = np.empty(size, np.int64), np.empty(size, np.int64)
    outgoing, incoming = np.empty(size, np.int64), np.empty(size, np.int64)
    outgoing.fill(0)
    incoming.fill(0)
    for node in range(size):
        module[node], rests_until[node] = best[node], 0
        for other in range(size):
            outgoing[node] += links[node, other]
            incoming[other] += links[node, other]
        n_links += outgoing[node]
        n_modules = max(n_modules, best[node] + 1)
    n_modules += n_modules < size  # One to spare.
    # What each module adds to the modularity by holding each node, times the links squared.
    # The last row is no module: it is where the nodes first come from.
    pull, is_open = np.empty((n_modules + 1, size), np.int64), np.empty(n_modules, np.bool_)
    pull.fill(0)
    is_open.fill(True)
    strongest = np.empty(size, np.int64)
    for node in range(size):
        _move(links, outgoing, incoming, n_links, node, pull, n_modules, module[node])
        if outgoing[node] + incoming[node] == 0:  # An isolated node stays alone.
            is_open[module[node]], rests_until[node] = False, -_BARRED
    step = last_gain = height = 0
    while step < last_gain + _PATIENCE:
        step += 1
        _strongest_offers(pull, is_open, module, strongest)
        node, gain = -1, _BARRED // 2
        for mover in range(size):
            change = strongest[mover] - pull[np.uint64(module[mover]), mover]
            # A resting node may still move to a new best.
            if (change > gain) & ((rests_until[mover] <= step) | (height + change > 0)):
                node, gain = mover, change
        if node < 0:
            continue
        into = np.int64(0)
        while into == module[node] or not is_open[into] or pull[into, node] != strongest[node]:
            into += 1
        _move(links, outgoing, incoming, n_links, node, pull, module[node], into)
        # Rests of unequal length keep the search from going round in a circle.
        module[node], rests_until[node] = into, step + size // 6 + 2 + step % 11
        height += gain
        if height > 0:
            height, last_gain = 0, step
            for node in range(size):
                best[node] = module[node]


@inline
def _move(
    links: Array,
    outgoing: Indices,
    incoming: Indices,
    n_links: Whole,
    node: Whole,
    pull: Indices,
    old: Whole,
    new: Whole,
) -> None:
    """A node takes along its links to each other node, less those that their degrees would give."""
    leaving, reaching = outgoing[node], incoming[node]
    for other in range(len(links)):
        expected = leaving * incoming[other] + reaching * outgoing[other]
        excess = n_links * (links[node, other] + links[other, node]) - expected
        pull[np.uint64(old), other] -= excess * (other != node)
        pull[np.uint64(new), other] += excess * (other != node)


@inline
def _strongest_offers(pull: Indices, is_open: Mask, module: Indices, strongest: Indices) -> None:
    """For each node, the largest pull of a module other than its own."""
    strongest.fill(_BARRED)
    for other in range(len(is_open)):
        for node in range(len(module) if is_open[other] else 0):
            offer = pull[other, node]
            strongest[node] = max(strongest[node], _BARRED if module[node] == other else offer)
