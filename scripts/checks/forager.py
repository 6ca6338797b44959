"""Default forager runs reach the paper's fitness, and reference agents give their lesion tables.

Run with ``python -m scripts.checks.forager``. It takes about five CPU minutes.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lesionlab as ll
from lesionlab.worlds.forager.experiments import lesion_agents

REFERENCE = Path(__file__).parents[2] / "tests/data/forager"
SEEDS = range(5)


def check_evolution(preset: str, target: str) -> None:
    champions, starts = [], []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            # What is recorded has no effect on evolution, so one champion is enough.
            run = ll.evolve(
                "forager", Path(folder) / "run.zarr", seed=seed, preset=preset, champions=1
            )
            champions.append(float(run.fitness[-1]))
            starts += json.loads(run.attrs.get("start_fitness", "[]"))
            command = ll.command_neurons(run).command_neuron.values[-1] or "none"
        print(f"{preset}, seed {seed}: {champions[-1]:.3f}, command neuron {command}", flush=True)
    print(f"{preset}: median champion on 5,000 new worlds {np.median(champions):.3f} ({target})")
    if starts:
        print(f"{preset}: {sum(np.greater_equal(starts, 0.4))} of {len(starts)} starts reach 0.40")


def check_table(number: int) -> None:
    agent = ll.forager_agent(pd.read_csv(REFERENCE / f"weights_{number}.csv", index_col=0))
    expected = pd.read_csv(REFERENCE / f"lesions_{number}.csv").performance.to_numpy()
    ours, again = (lesion_agents(agent, worlds=5000, seed=s).performance.values for s in (0, 1))
    apart, noise = (np.sqrt(np.mean((ours - other) ** 2)) for other in (expected, again))
    print(
        f"agent {number}: root mean square difference from its reference table {apart:.4f} "
        f"(target: sampling error; two seeds of lesionlab differ by {noise:.4f})"
    )


if __name__ == "__main__":
    check_table(1)
    check_table(4)
    check_evolution("tuned", "target: at least 0.40")
    check_evolution("paper", "the paper's agent: close to 0.4")
