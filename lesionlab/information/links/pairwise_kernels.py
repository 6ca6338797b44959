"""Kernels that draw the surrogates of the pairwise test, and rank the links among them."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.draws import random_below
from lesionlab.core.jit import kernel

# Those of the root of a chi-square variable with one degree of freedom. Pairs of nearly silent
# neurons have far less, and without a floor their chance coincidences would outscore real links.
_LEAST_MEAN, _LEAST_VARIANCE = 0.8, 0.36


@kernel
def draw_pieces(
    trial: Indices,
    time: Indices,
    sample_at: Indices,
    classes: Indices,
    firsts: Indices,
    swaps: Mask,
    stretches: Indices,
    offsets: Indices,
    seed: int,
    bounds: Indices,
    pieces: Indices,
) -> None:
    """Fill the ``bounds`` of `Moves`, and as many of its ``pieces`` as there is room for.

    ``firsts`` has the first trial of each class, and ``swaps[class, time]`` says where samples
    change trials. Elsewhere they rotate by one of ``offsets``.
    """
    n_trials, n_times = sample_at.shape
    # For how many steps from here on a trial is recorded, or is not, and moves in the same way.
    span = np.empty((n_trials, n_times), np.int64)
    for each in range(n_trials):
        group, run = classes[each], 0
        for step in range(n_times - 1, -1, -1):
            run += 1
            if run > 1 and (
                (sample_at[each, step] < 0) != (sample_at[each, step + 1] < 0)
                or swaps[group, step] != swaps[group, step + 1]
                or stretches[group, step, 1] != stretches[group, step + 1, 1]
            ):
                run = 1
            span[each, step] = run
    partner = np.empty(n_trials, np.int64)
    pieces[0, 0], pieces[0, 1] = 0, len(trial)
    bounds[1] = n_pieces = 1
    for draw in range(len(bounds) - 2):
        offset = offsets[draw % len(offsets)]
        for each in range(n_trials):
            first = firsts[classes[each]]
            other = first + random_below(seed + 1, draw * n_trials + each, each + 1 - first)
            partner[each] = partner[other]
            partner[other] = each
        sample = 0
        while sample < len(trial):
            each, step = trial[sample], time[sample]
            group, length = classes[each], span[each, step]
            swapping = swaps[group, step]
            start, stop = stretches[group, step, 0], stretches[group, step, 1]
            while True:
                if swapping:
                    each = partner[each]
                else:
                    step = start + (step - start + offset) % (stop - start)
                length = min(length, span[each, step])
                if sample_at[each, step] >= 0 and swaps[group, step] == swapping:
                    break
            if n_pieces < len(pieces):
                pieces[n_pieces, 0], pieces[n_pieces, 1] = sample_at[each, step], length
            sample, n_pieces = sample + length, n_pieces + 1
        bounds[draw + 2] = n_pieces


@kernel
def standardise(
    drawn: Floats, groups: Indices, tested: Mask, n_samples: int, tie: float, sums: Floats
) -> None:
    """Turn the bits in ``drawn[draw, link]`` into scores that compare between links.

    A score says how many standard deviations the root of a draw lies above the link's draws in
    other ``groups``, which rise from 0. An untested link scores minus infinity. Each link's bits
    are added up in ``sums[0]``, and its draws that reach those of draw 0 in ``sums[1]``.
    """
    (n_draws, n_links), n_groups = drawn.shape, groups[-1] + 1
    total, reached, to_chi_square = sums[0], sums[1], 2 * n_samples * np.log(2)
    # The last row holds the sums over all groups.
    roots, squares = np.empty((n_groups + 1, n_links)), np.empty((n_groups + 1, n_links))
    bar, sizes = np.empty(n_links), np.empty(n_groups, np.int64)
    roots.fill(0)
    squares.fill(0)
    sizes.fill(0)
    for link in range(n_links):
        bar[link] = drawn[0, link] - tie
    for draw in range(n_draws):
        row, root, square = drawn[draw], roots[groups[draw]], squares[groups[draw]]
        sizes[groups[draw]] += 1
        for link in range(n_links):
            total[link] += row[link]
            reached[link] += 1.0 if row[link] >= bar[link] else 0.0
        for link in range(n_links):
            value = row[link] * to_chi_square if row[link] > 0 else 0.0
            row[link] = np.sqrt(value)
            root[link] += row[link]
            square[link] += value
    for group in range(n_groups):
        for link in range(n_links):
            roots[n_groups, link] += roots[group, link]
            squares[n_groups, link] += squares[group, link]
    for group in range(n_groups):
        share, root, square = 1 / (n_draws - sizes[group]), roots[group], squares[group]
        for link in range(n_links):
            mean = (roots[n_groups, link] - root[link]) * share
            variance = (squares[n_groups, link] - square[link]) * share - mean * mean
            root[link] = max(mean, _LEAST_MEAN) if tested[link] else np.inf
            square[link] = 1 / np.sqrt(max(variance, _LEAST_VARIANCE))
    for draw in range(n_draws):
        row, mean_of, scale_of = drawn[draw], roots[groups[draw]], squares[groups[draw]]
        for link in range(n_links):
            row[link] = (row[link] - mean_of[link]) * scale_of[link]
