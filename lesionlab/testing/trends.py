"""Simulated evolution with a known answer, for tests of trends."""

import numpy as np
import xarray as xr


def drifting_runs(
    n_pairs: int,
    n_traits: int = 1,
    *,
    seed: int = 0,
    selection: float = 0,
    population: int = 100,
    generations: int = 150,
) -> xr.DataArray:
    """Heritable traits in pairs of runs: each agent is a random parent's value plus a mutation.

    Parameters
    ----------
    n_pairs, n_traits
        The driven runs, each with a passive twin; and the traits, which evolve independently.
    seed
        For parents and mutations.
    selection
        In driven runs a parent's chance is proportional to ``exp(selection * value)``.
    population, generations
        The agents in a generation, and the generations of a run.

    Returns
    -------
    Values over ``trait, run, agent``, with ``birth``, ``condition`` and ``twin_of``.

    Examples
    --------
    >>> drifting_runs(6, population=10, generations=5).shape
    (1, 12, 50)
    """
    random = np.random.default_rng(seed)
    trait = np.zeros((n_traits, 2 * n_pairs, population), np.float32)
    history = []
    for _ in range(generations):
        parents = random.integers(population, size=trait.shape)
        if selection:
            weights = np.exp(selection * trait[:, :n_pairs].astype(float))
            counts = random.multinomial(population, weights / weights.sum(-1, keepdims=True))
            chosen = np.repeat(np.indices(counts.shape)[-1], counts.ravel())
            parents[:, :n_pairs] = chosen.reshape(counts.shape)
        mutation = random.standard_normal(trait.shape, np.float32)
        trait = np.take_along_axis(trait, parents, -1) + mutation
        history.append(trait)
    driven = [f"driven{pair}" for pair in range(n_pairs)]
    coords = {
        "run": driven + [f"passive{pair}" for pair in range(n_pairs)],
        "condition": ("run", ["driven"] * n_pairs + ["passive"] * n_pairs),
        "twin_of": ("run", [""] * n_pairs + driven),
        "birth": ("agent", np.repeat(np.arange(generations), population)),
    }
    return xr.DataArray(np.concatenate(history, -1), coords, ("trait", "run", "agent"))
