"""False positives and power of the tests on trends, in simulated populations.

Run as ``python -m scripts.checks.trends``.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.stats import linregress

from lesionlab.trends.averages import trend
from lesionlab.trends.comparison import compare
from lesionlab.trends.shapes import slopes

ALPHA = 0.05


def simulate(
    n_pairs: int,
    n_studies: int,
    *,
    seed: int,
    selection: float = 0,
    population: int = 100,
    generations: int = 150,
) -> xr.DataArray:
    """A heritable trait in pairs of runs: each agent is a random parent's value plus a mutation.

    In driven runs a parent's chance is proportional to ``exp(selection * trait)``.
    """
    random = np.random.default_rng(seed)
    trait = np.zeros((n_studies, 2 * n_pairs, population), np.float32)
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
    return xr.DataArray(np.concatenate(history, -1), coords, ("study", "run", "agent"))


def rejections(n_pairs: int, n_studies: int, selection: float = 0) -> dict[str, float]:
    """The share of studies in which each test gives p <= 0.05."""
    found: dict[str, list[float]] = {"compare": [], "slopes": [], "regression on one run": []}
    for seed in range(n_studies // 20):
        trait = simulate(n_pairs, 20, seed=seed + 1000 * n_pairs, selection=selection)
        course = trend(trait, window=10)
        found["compare"] += list(compare(course).sel(statistic="p_value").values)
        found["slopes"] += list(slopes(course).sel(statistic="p_value", condition="driven").values)
        found["regression on one run"] += [
            linregress(trait.birth, run).pvalue for run in trait.isel(run=0).values
        ]
    return {test: float(np.mean(np.array(p) <= ALPHA)) for test, p in found.items()}


def report() -> Iterator[str]:
    for n_pairs, target in ((6, "3-7%; exactly 2/64 expected"), (10, "3-7%")):
        shares = rejections(n_pairs, 3000)
        yield f"Drift, {n_pairs} pairs, 3,000 studies (target for compare: {target})"
        yield from (f"  {test}: {share:.1%} false positives" for test, share in shares.items())
    power = rejections(6, 200, selection=0.02)["compare"]
    yield f"Selection of 0.02 a unit, 6 pairs, 200 studies: compare finds it in {power:.1%}"


if __name__ == "__main__":
    for line in report():
        print(line, flush=True)
