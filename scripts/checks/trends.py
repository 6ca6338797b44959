"""False positives, coverage and power of the tests on trends, in simulated populations.

``python -m scripts.checks.calibration trends`` prints them. Running this module shows what happens
without the precautions.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import xarray as xr
from scipy.stats import linregress

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.testing.activity import autoregressive
from lesionlab.testing.trends import drifting_runs
from lesionlab.trends.replicates import bands
from scripts.checks.calibration import Row

ALPHA = 0.05
SELECTION = 0.3
STUDIES_A_UNIT = 3  # These studies are cheap, so there are more than other topics have.

evolve = partial(drifting_runs, population=20, generations=40)


def drift(traits: xr.DataArray, seed: int) -> xr.DataArray:
    return traits


def skewed(traits: xr.DataArray, seed: int) -> xr.DataArray:
    """Values with a long tail and some outliers, of which a third are missing."""
    lot = np.random.default_rng(seed).random(traits.shape)
    return (np.logaddexp(0, traits) + 30 * (lot < 0.005)).where(lot < 0.67)


Kind = Callable[[xr.DataArray, int], xr.DataArray]
KINDS: list[tuple[str, int, int, Kind]] = [
    ("1 drifting measure", 6, 1, drift),
    ("24 drifting measures", 6, 24, drift),
    ("24 skewed measures with outliers and gaps", 10, 24, skewed),
]


def _p_values(traits: xr.DataArray, has_slopes: bool) -> dict[str, xr.DataArray]:
    course = ll.trend(traits, window=2)
    driven = (course.condition == "driven").values
    # Passive runs have the rate 0, and the driven ones 1 or 2.
    rate = driven * (1 + np.arange(len(driven)) % 2)
    apart = course.drop_vars("twin_of").assign_coords(rate=("run", rate))
    tests = {
        "`compare`, twins": ll.compare(course),
        "`compare(by=)`, two conditions": ll.compare(apart, by="condition", flips=500),
        "`compare(by=)`, a number": ll.compare(apart, by="rate", flips=500),
    }
    if has_slopes:
        tests["`slopes`"] = ll.slopes(course).transpose("trait", ...)
    return {name: test.sel(statistic="p_value") for name, test in tests.items()}


def calibration(studies: int) -> Iterator[Row]:
    studies *= STUDIES_A_UNIT
    for data, n_pairs, n_traits, kind in KINDS:
        # A skewed function of a drifting trait really rises, so only drift has no true slope.
        has_slopes = kind is drift
        false, found, covered = [], [], []
        for seed in range(studies):
            traits = evolve(n_pairs, n_traits, seed=seed)
            null = _p_values(kind(traits, seed), has_slopes)
            false.append([(p <= ALPHA).any().item() for p in null.values()])
            if has_slopes:
                rates, band = ll.slopes(traits), bands(traits[0]).isel(period=-1, condition=0)
                covered.append([_holds_zero(rates), _holds_zero(band)])
            if seed % STUDIES_A_UNIT == 0:
                traits[0] = evolve(n_pairs, seed=studies + seed, selection=SELECTION)[0]
                planted = _p_values(kind(traits, seed), has_slopes)
                found.append([p.values.flat[0] <= ALPHA for p in planted.values()])
        described = f"{data}, {n_pairs} + {n_pairs} runs"
        for test, rate, power in zip(null, np.mean(false, 0), np.mean(found, 0), strict=True):
            yield Row(f"{test}: `p_value`", described, studies, "false positives", rate, power)
        if covered:
            all_slopes, one_band = np.mean(covered, 0)
            yield Row("`slopes`: all intervals at once", described, studies, "coverage", all_slopes)
            if n_traits == 1:
                yield Row("`bands`: one period", described, studies, "coverage", one_band)
    yield _slopes_of_skewed_runs(studies)
    yield from _slopes_of_lopsided_drift(studies)


def _slopes_of_skewed_runs(studies: int) -> Row:
    """Traits that wander about an optimum have no direction, whatever is measured of them."""
    traits, found = evolve(6, 24), []
    for seed in range(studies):
        rng = np.random.default_rng(seed)
        wandering = autoregressive(rng, (24, 140, 12), 0.9)[:, -40:].swapaxes(1, 2)
        runs = traits.copy(data=wandering.repeat(20, axis=2) + rng.normal(size=traits.shape))
        planted = runs.copy()
        planted[0, :6] += 0.4 * runs.birth
        tests = [ll.slopes(skewed(each, seed)).sel(statistic="p_value") for each in (runs, planted)]
        found.append([tests[0].min() <= ALPHA, tests[1].values.flat[0] <= ALPHA])
    data = "24 skewed measures that wander, with outliers and gaps, 6 + 6 runs"
    return Row("`slopes`: `p_value`", data, studies, "false positives", *np.mean(found, axis=0))


def neutral_allele(rng: np.random.Generator, n_runs: int, advantage: float = 0) -> Floats:
    """Its frequency, from 10%. Most runs lose it and a few gain much, so the mean stays."""
    shares = [np.full(n_runs, 0.1)]
    for _ in range(59):
        chance = shares[-1] * (1 + advantage) / (1 + advantage * shares[-1])
        shares.append(rng.binomial(50, chance) / 50)
    return np.transpose(shares)


def multiplying_drift(rng: np.random.Generator, n_runs: int, advantage: float = 0) -> Floats:
    """A size that is multiplied by a random factor, of mean 1, in each generation."""
    sizes = rng.lognormal(-(0.17**2) / 2, 0.17, (n_runs, 60)).cumprod(axis=1)
    return sizes + advantage * np.linspace(0, 15, 60)


def _slopes_of_lopsided_drift(studies: int) -> Iterator[Row]:
    for data, drifting in (
        ("a neutral allele at 10%", neutral_allele),
        ("a size that drifts by factors", multiplying_drift),
    ):
        for n_runs in (6, 12):
            rng, covered, found = np.random.default_rng(0), [], []
            for _ in range(studies):
                for advantage, outcomes in ((0, covered), (0.2, found)):
                    runs = xr.DataArray(drifting(rng, n_runs, advantage), dims=("run", "agent"))
                    outcomes.append(_holds_zero(ll.slopes(runs, by=None)))
            rates = float(np.mean(covered)), 1 - float(np.mean(found))
            yield Row(
                "`slopes`: one interval", f"{data}, {n_runs} runs", studies, "coverage", *rates
            )


def _holds_zero(interval: xr.DataArray) -> bool:
    low, high = (interval.sel(statistic=end).values for end in ("low", "high"))
    return bool(((low <= 0) & (high >= 0)).all())


def without_precautions() -> Iterator[str]:
    runs = evolve(250)[0]
    naive = np.mean([linregress(runs.birth, run).pvalue <= ALPHA for run in runs.values])
    yield f"Least squares on the agents of one drifting run finds a trend in {naive:.0%} of 500"
    tests = (ll.compare(evolve(6, 24, seed=seed)) for seed in range(200))
    anywhere = np.mean([test.sel(statistic="p_uncorrected").min() <= ALPHA for test in tests])
    yield f"Some p_uncorrected of 24 drifting measures is at most 0.05 in {anywhere:.0%} of 200"


if __name__ == "__main__":
    for line in without_precautions():
        print(line, flush=True)
