"""Default forager runs reach the paper's fitness, and reference agents give their lesion tables.

Run with ``python -m scripts.checks.forager``. It takes about three CPU minutes.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lesionlab as ll

REFERENCE = Path(__file__).parents[2] / "tests/data/forager"
SEEDS = range(5)


def check_evolution() -> None:
    champions, starts = [], []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            # What is recorded has no effect on evolution, so one champion is enough.
            run = ll.evolve("forager", Path(folder) / "run.zarr", seed=seed, champions=1)
            champions.append(float(run.fitness[-1]))
            starts += json.loads(run.attrs["start_fitness"])
        print(f"seed {seed}: {champions[-1]:.3f}", flush=True)
    print(f"median champion on 5,000 new worlds: {np.median(champions):.3f} (target: 0.40 or more)")
    print(f"{sum(np.greater_equal(starts, 0.4))} of {len(starts)} single starts reach 0.40")


def check_table(number: int) -> None:
    agent = ll.forager_agent(pd.read_csv(REFERENCE / f"weights_{number}.csv", index_col=0))
    expected = pd.read_csv(REFERENCE / f"lesions_{number}.csv").performance.to_numpy()
    ours, again = (
        ll.lesion_foragers(agent, worlds=5000, seed=s).performance.values for s in (0, 1)
    )
    apart, noise = (np.sqrt(np.mean((ours - other) ** 2)) for other in (expected, again))
    print(
        f"agent {number}: root mean square difference from its reference table {apart:.4f} "
        f"(target: sampling error; two seeds of lesionlab differ by {noise:.4f})"
    )


if __name__ == "__main__":
    check_table(1)
    check_table(4)
    check_evolution()
