"""One generation of selection, crossover and mutation."""

import math

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.core.draws import random_below, random_bits, random_unit
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.forager.encoding import MAX_WEIGHT


@inline
def _choose(key: np.uint64, scores: Array, tournament: int) -> int:
    """The winner of a tournament. With ``tournament`` 0, ``scores`` are cumulative shares."""
    if tournament == 0:
        point, low, high = random_unit(key, 0) * scores[-1], 0, len(scores) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if scores[middle] <= point else (low, middle)
        return low
    best = random_below(key, 0, len(scores))
    for draw in range(1, tournament):
        rival = random_below(key, draw, len(scores))
        best = rival if scores[rival] > scores[best] else best
    return int(best)


@kernel
def breed(
    seed: int,
    parents: Array,
    scores: Array,
    tournament: int,
    crossover: float,
    mutation_rate: float,
    mutation_size: int,
    mutable: int,
    children: Array,
    firsts: Array,
) -> None:
    """Fill ``children`` (individual, gene), and ``firsts`` with their first parents.

    Only the first ``mutable`` genes mutate.
    """
    genes = parents.shape[1]
    for individual in range(len(children)):
        key, child = random_bits(seed, individual), children[individual]
        firsts[individual] = _choose(random_bits(key, 0), scores, tournament)
        first = parents[firsts[individual]]
        for gene in range(genes):
            child[gene] = first[gene]
        if random_unit(key, 1) < crossover:
            second = parents[_choose(random_bits(key, 2), scores, tournament)]
            for start in range(0, genes, 64):
                coins = np.int64(random_bits(random_bits(key, 3), start))
                ours, theirs = child[start:], second[start:]
                for gene in range(min(64, genes - start)):
                    ours[gene] ^= (ours[gene] ^ theirs[gene]) & -((coins >> gene) & 1)
        # The gap between mutations is geometric, which spares a draw for each gene.
        gene, draw = -1, 4
        while mutation_rate > 0:
            gap = math.log1p(-random_unit(key, draw)) / math.log1p(-mutation_rate)
            gene += 1 + int(min(gap, mutable))
            if gene >= mutable:
                break
            change = random_below(key, draw + 1, 2 * mutation_size + 1) - mutation_size
            child[gene] = max(-MAX_WEIGHT, min(MAX_WEIGHT, child[gene] + change))
            draw += 2
