"""Whether errors cover where the score is itself sampled: `python -m scripts.checks.calibration`.

A study is one seed's table of an agent. The truth is what the mean of all that agent's tables
gives, for which they share one design.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.lesions.designs import covering_design
from scripts.checks.calibration import Row

WEIGHTS = Path(__file__).parents[2] / "tests/data/forager"
_LARGE = 0.1


def calibration(studies: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run = ll.evolve("ecology", f"{folder}/run.zarr", seed=1, steps=2000, record_every=60)
        agents = run.isel(agent=slice(-4, None)).compute()
    arena = partial(ll.lesion_brains, agents, design=covering_design(13, 128, 0))
    yield from _rows("the arena, four agents and tasks", arena, studies, agents=4)

    weights = [pd.read_csv(WEIGHTS / f"weights_{number}.csv", index_col=0) for number in (1, 4)]
    foragers = partial(
        ll.lesion_foragers,
        ll.forager_agent(np.array(weights)),
        worlds=100,
        design=covering_design(10, 256, 0),
    )
    yield from _rows("two foragers in 100 worlds", foragers, studies, agents=2)

    own = partial(ll.run_lesions, _lucky, 6, repeats=10)
    yield from _rows("a model whose weights vary with the seed, 10 repeats", own, studies, agents=1)


def _lucky(mask: Floats, seed: int) -> float:
    weights = np.random.default_rng(seed).normal([1, 0.7, 0.4, -0.3, 0, 0], 0.4)
    return float(np.tanh(mask @ weights - 0.5))


def _rows(data: str, table: Callable[..., xr.Dataset], studies: int, agents: int) -> Iterator[Row]:
    tables = [table(seed=seed) for seed in range(-(-studies // agents))]
    count = len(tables) * agents
    mean = sum(each["performance"] for each in tables) / len(tables)
    pooled = tables[0].drop_dims("repeat").assign(performance=mean)

    fits = xr.concat([ll.fca(each).drop_dims("knot") for each in tables], "seed")
    truth, margin = ll.fca(pooled)["contribution"], 1.96 * fits["contribution_se"]
    intervals = {
        "`fca`'s limits": (fits["contribution_low"], fits["contribution_high"]),
        "`contribution_se`": (fits["contribution"] - margin, fits["contribution"] + margin),
    }
    for method, (low, high) in intervals.items():
        power = _share((low * truth > 0) & (high * truth > 0), abs(truth) > _LARGE)
        covered = _share((low <= truth) & (truth <= high), (low + truth).notnull())
        yield Row(method, data, count, "coverage", covered, power)

    effects = xr.concat([ll.lesion_effects(each) for each in tables], "seed")
    miss = abs(effects["lesion_effect"] - ll.lesion_effects(pooled)["lesion_effect"])
    margin = stats.t.ppf(0.975, tables[0].sizes["repeat"] - 1) * effects["lesion_effect_se"]
    covered = _share(miss <= margin, miss > 0)
    yield Row("`lesion_effects`: `lesion_effect_se`", data, count, "coverage", covered)


def _share(hits: xr.DataArray, among: xr.DataArray) -> float:
    return float(hits.where(among).mean())
