"""Set the ecology beside a real Polyworld run, and test selection in the arena.

    python -m scripts.checks.ecology FOLDER

It runs six driven and passive pairs into FOLDER, unless they are there, and prints the tables of
docs/methods/ecology.md. With LESIONLAB_EXTERNAL_DATA it also tests real Polyworld brains.
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import lesionlab as ll
from scripts.benchmarks.timing import external_data

N_PAIRS, RECORD_EVERY = 6, 10
EDGES = (0, 1, 1000, 3000, 6000, 12_000, 20_000, 30_001)
LATE = 27_000
COLUMNS = ("born", "population", "neurons", "synapses", "life", "density", "clustering", "path")

# One run of Polyworld (commit eb7e6bb) with its ALife XI settings and seed 42, in the same periods.
# Its graph measures are means over 80 agents. Its lockstep twin was run for 6,000 steps.
POLYWORLD = {
    "driven": [
        (180, 180, 36.0, 74, 181, 0.05, 0.00, 2.14),
        (553, 184, 37.8, 128, 359, 0.08, 0.25, 2.06),
        (1020, 189, 39.1, 252, 376, 0.11, 0.46, 1.89),
        (2290, 221, 40.8, 367, 289, 0.13, 0.51, 1.84),
        (5804, 245, 37.4, 396, 254, 0.15, 0.58, 1.76),
        (10075, 266, 35.7, 518, 211, 0.19, 0.65, 1.66),
        (13639, 274, 37.0, 581, 198, 0.22, 0.67, 1.63),
    ],
    "passive": [
        (np.nan,) * len(COLUMNS),
        (553, 184, 37.2, 106, 367, 0.07, 0.18, 2.13),
        (1020, 189, 41.0, 210, 370, 0.09, 0.33, 1.98),
        (2290, 221, 46.5, 430, 255, 0.13, 0.43, 1.83),
    ],
}


def agent_measures(run: xr.Dataset) -> pd.DataFrame:
    """As for the real run: the links that an anatomy file would print at death, made undirected."""
    weight = run.weight.sel(stage="death", drop=True)
    links = abs(weight) >= 0.0004
    either = (links | links.rename(source="target", target="source")).where(weight.notnull())
    graphs = ll.graph_measures(either, directed=False)
    measures = {
        "neurons": run.n_neurons,
        "synapses": run.synapse_source.count("synapse"),
        "life": run.n_steps,
        "density": (links.sum(["source", "target"]) / (run.n_neurons * (run.n_neurons - 1))).where(
            run.death_cause != "survived"
        ),
        "clustering": graphs.clustering,
        "path": graphs.path_length,
    }
    return xr.Dataset(measures).compute().to_dataframe()


def by_period(run: xr.Dataset) -> pd.DataFrame:
    agents, census = agent_measures(run), run[["births", "population"]].to_dataframe()
    table = agents.groupby(np.digitize(agents["birth"], EDGES)).mean()
    periods = census.groupby(np.digitize(census.index, EDGES))
    table["born"], table["population"] = periods["births"].sum(), periods["population"].mean()
    return table[list(COLUMNS)].fillna({"born": 180, "population": 180})


def print_comparison(condition: str, tables: list[pd.DataFrame]) -> None:
    print(f"\n{condition}: mean (lowest to highest seed) / Polyworld")
    for period, (start, stop) in enumerate(pairwise(EDGES)):
        ours = np.array([table.iloc[period] for table in tables])
        real = [*POLYWORLD[condition], *[(np.nan,) * len(COLUMNS)] * len(EDGES)][period]
        cells = [
            f"{name} {mine.mean():.{digits}f} ({mine.min():.{digits}f} to {mine.max():.{digits}f})"
            f" / {theirs:.{digits}f}"
            for name, mine, theirs in zip(COLUMNS, ours.T, real, strict=True)
            for digits in [2 if mine.max() < 5 else 0]
        ]
        print(f"{start}-{stop - 1}: {'; '.join(cells)}")


def foraging(run: xr.Dataset, chosen: xr.DataArray) -> float:
    agents = run.isel(agent=chosen.values)
    table = ll.lesion_brains(agents, design="intact", tasks="forage", worlds=12)
    return float(table.performance.mean())


def check_pair(driven: xr.Dataset, passive: xr.Dataset, table: pd.DataFrame) -> None:
    n_born = 180 + int(driven.births.sum())
    population, causes = driven.population.values, driven.death_cause.to_series()
    shares = causes[causes != "survived"].value_counts(normalize=True).round(3).to_dict()
    # Agents are created only when the population would otherwise end a step below the floor.
    print(
        f"seed {driven.seed}: {n_born:,} agents; population {population.min():.0f} to "
        f"{population.max():.0f} (target: about 200 to 300, and above the floor of "
        f"90); neurons {int(driven.n_neurons.min())} to {int(driven.n_neurons.max())} (about 13 "
        f"to 150); clustering {table.clustering.iloc[[1, -1]].round(2).tolist()} (rising); path "
        f"{table.path.iloc[[1, -1]].round(2).tolist()} (falling); deaths {shares}; twin's "
        f"population equal: {passive.population.equals(driven.population)}\n"
        f"  foraging: founders {foraging(driven, driven.birth == 0):.1f}, late driven "
        f"{foraging(driven, driven.birth > LATE):.1f} (target: the highest), late passive "
        f"{foraging(passive, passive.birth > LATE):.1f}"
    )


def check_real_brains(run_dir: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = ll.import_polyworld(run_dir, Path(folder) / "run.zarr").load()
    error = ll.lesion_brains(run, experiment="replay", design="intact").replay_error.fillna(np.inf)
    print(
        f"\nreplay of {error.size} real lives: median worst error {float(error.median()):.5f} "
        f"(target 0.002); {int((error > 0.01).sum())} above 0.01; {int(np.isinf(error).sum())} "
        f"refused\nforaging of real agents born after step {LATE:,}: "
        f"{foraging(run, run.birth > LATE):.1f} (n = {int((run.birth > LATE).sum())})"
    )


def main(folder: Path) -> None:
    ll.evolve("ecology", folder, replicates=N_PAIRS, record_every=RECORD_EVERY)
    tables: dict[str, list[pd.DataFrame]] = {"driven": [], "passive": []}
    for seed in range(N_PAIRS):
        pair = [ll.open_archive(folder / f"{condition}-{seed}.zarr") for condition in tables]
        for run in pair:
            tables[run.condition].append(by_period(run))
        check_pair(*pair, tables["driven"][-1])
    for condition, of_seeds in tables.items():
        print_comparison(condition, of_seeds)
    if external := external_data():
        check_real_brains(external / "polyworld/every_150th")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
