"""Kernels that draw the surrogates of the pairwise test, and rank the links among them."""

import numpy as np

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.draws import random_below
from lesionlab.core.jit import kernel

# That of the root of a chi-square variable with one degree of freedom. Pairs of nearly silent
# neurons have far less, and without a floor their chance coincidences would outscore real links.
_LEAST_MEAN = 0.8
# Such a root has about this variance at any degrees of freedom. A noisy estimate of it would cost
# power, so a link gets more only as far as its draws show that beyond so many standard errors.
_VARIANCE, _DOUBT = 0.5, 2.0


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
def fit_scales(
    drawn: Floats, unit: float, groups: Indices, tested: Mask, means: Floats, scales: Floats
) -> None:
    """From the bits in ``drawn[draw, link]``, find what `standardise` needs over [group, link].

    That is the mean root of the draws in other groups, and one over its deviation. ``unit`` turns
    bits into chi-square. Both arrays start as zeros, with a last row to spare for their sums.
    """
    n_draws, n_links = drawn.shape
    for draw in range(n_draws):
        row, root, square = drawn[draw], means[groups[draw]], scales[groups[draw]]
        for link in range(n_links):
            value = row[link] * unit if row[link] > 0 else 0.0
            root[link] += np.sqrt(value)
            square[link] += value
    roots, squares = means[-1], scales[-1]
    for group in range(len(means) - 1):
        root, square = means[group], scales[group]
        for link in range(n_links):
            roots[link] += root[link]
            squares[link] += square[link]
    for group in range(len(means) - 1):
        root, square, n_others = means[group], scales[group], n_draws
        for draw in range(n_draws):
            n_others -= groups[draw] == group
        share, doubt = 1 / n_others, _DOUBT * _VARIANCE * np.sqrt(2 / n_others)
        for link in range(n_links):
            mean = (roots[link] - root[link]) * share
            variance = (squares[link] - square[link]) * share - mean * mean
            root[link] = max(mean, _LEAST_MEAN) if tested[link] else np.inf
            square[link] = 1 / np.sqrt(max(variance - doubt, _VARIANCE))


@kernel
def standardise(
    drawn: Floats,
    unit: float,
    groups: Indices,
    means: Floats,
    scales: Floats,
    bar: Floats,
    total: Floats,
    reached: Floats,
) -> None:
    """Turn the bits in ``drawn[draw, link]`` into scores that compare between links.

    An untested link scores minus infinity. Each link's bits are added to ``total``, and its draws
    that reach its ``bar`` are counted in ``reached``.
    """
    for draw in range(len(drawn)):
        row, mean, scale = drawn[draw], means[groups[draw]], scales[groups[draw]]
        for link in range(len(row)):
            total[link] += row[link]
            reached[link] += 1.0 if row[link] >= bar[link] else 0.0
        for link in range(len(row)):
            root = np.sqrt(row[link] * unit if row[link] > 0 else 0.0)
            row[link] = (root - mean[link]) * scale[link]
