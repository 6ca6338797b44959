"""Accuracy of the lesion analyses, printed beside each target: python -m scripts.checks.lesions.

The public tables need LESIONLAB_EXTERNAL_DATA. The comparison with RegressionMSR needs Python 3.12
or later, and `pip install "shapiq>=1.8" xgboost`.
"""

import sys
from collections.abc import Iterator
from math import comb
from pathlib import Path

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.lesions.fca.solver import fit_model
from lesionlab.lesions.observations import Cleaner
from lesionlab.testing.lesions import Curve, planted_lesions, random_rows, table_error
from scripts.baselines import literal_fca
from scripts.benchmarks.timing import external_data

SMOOTH_CURVES: tuple[Curve, ...] = ("sigmoid", "saturating")


def forager_table(number: int) -> xr.Dataset:
    path = Path(__file__).parents[2] / "tests" / "data" / "forager" / f"lesions_{number}.csv"
    return ll.read_lesion_table(path, ones="intact")


def recovery(curve: Curve, seeds: int) -> tuple[float, float]:
    """The shares of planted pairs found and of directions typed rightly, in changing units."""
    found, typed = [], []
    for seed in range(seeds):
        table, c, pairs = planted_lesions(seed, curve)
        table["performance"] = table["performance"] * [1, 0.4, 1e4, 1e-6][seed % 4] - seed % 3
        types = ll.interactions(ll.fca(table, order=2))["interaction_type"].values
        for (i, j), value in pairs.items():
            found.append(types[i, j] != "")
            reversal = "paradoxical" if value > 0 else "inverse paradoxical"
            typed += [
                types[a, b] == (reversal if c[a] * (c[a] + value) < 0 else "modulating")
                for a, b in ((i, j), (j, i))
            ]
    return float(np.mean(found)), float(np.mean(typed))


def share_without_pairs(curve: Curve, seeds: int) -> float:
    fits = (ll.fca(planted_lesions(seed, curve, n_pairs=0)[0], order=2) for seed in range(seeds))
    return float(np.mean([not fit["compound_contribution"].count() for fit in fits]))


def error_from_200_rows(table: xr.Dataset, compounds: int | str, draws: int = 10) -> float:
    parts = (random_rows(table, 200, seed) for seed in range(draws))
    fits = (ll.fca(part, order=2, compounds=compounds) for part in parts)
    return float(np.median([table_error(fit, table) for fit in fits]))


def coverage(seeds: int, rows: int) -> tuple[float, float]:
    """How often bootstrap intervals, and 1.96 standard errors, hold the true contribution."""
    in_limits, in_errors = [], []
    for seed in range(seeds):
        table, c, _ = planted_lesions(seed, n_pairs=0, noise=0.2)
        fit = ll.uncertainty(random_rows(table, rows, seed))
        in_limits.append((fit["contribution_low"] <= c) & (fit["contribution_high"] >= c))
        in_errors.append(abs(fit["contribution"] - c) <= 1.96 * fit["contribution_se"])
    return float(np.mean(in_limits)), float(np.mean(in_errors))


def public_tables(folder: Path) -> Iterator[tuple[str, xr.Dataset]]:
    for path in sorted(folder.glob("lesion-tables/landscapes/*.csv")):
        yield path.stem, ll.read_lesion_table(path, ones="intact")
    masks, scores = (folder / f"lesion-tables/stroke/{n}.csv" for n in ("roi_data", "nihss_scores"))
    yield "stroke", ll.read_lesion_table(masks, ones="lesioned", scores=scores, deficit=True)


def error_against_literal(table: xr.Dataset, splits: int = 3) -> float:
    """Our held-out error over the literal algorithm's, on 5-fold splits by configuration."""
    masks, scores = table["intact"].values, table["performance"].values
    group = np.unique(masks, axis=0, return_inverse=True)[1]
    ours = theirs = 0.0
    for seed in range(splits):
        fold = (np.random.default_rng(seed).permutation(group.max() + 1) % 5)[group]
        for held in (fold == index for index in range(5)):
            # The solver alone, since `fca` would refuse some parts of the Diaz-Colunga table.
            sample = Cleaner(table["element"].values)(masks[~held], scores[~held])
            predicted = sample.in_units(fit_model(sample).predict(masks[held].T))
            literal = literal_fca.fit(masks[~held], scores[~held], seed)[1](masks[held])
            ours += ((predicted - scores[held]) ** 2).sum()
            theirs += ((literal - scores[held]) ** 2).sum()
    return ours / theirs


def shapley_error(values: Floats, table: xr.Dataset) -> float:
    exact = ll.shapley(table).values
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def against_regression_msr(table: xr.Dataset, *, uniform: bool) -> Floats:
    """Our median error and RegressionMSR's, on the 200 rows that it chose."""
    from shapiq.approximator import RegressionMSR

    sizes = np.array([comb(10, size) for size in range(11)], float) if uniform else None
    rows: list[int] = []

    def game(coalitions: Floats) -> Floats:
        rows[:] = coalitions.astype(int) @ 2 ** np.arange(10)
        return table["performance"].values[rows]

    errors = []
    for seed in range(20):
        peer = RegressionMSR(10, "SV", sampling_weights=sizes, random_state=seed)
        theirs = peer.approximate(200, game)
        ours = ll.shapley(table.isel(configuration=rows)).values
        errors.append([shapley_error(v, table) for v in (ours, [theirs[i,] for i in range(10)])])
    return np.median(errors, axis=0)


def check_planted() -> None:
    for curve in SMOOTH_CURVES:
        found, typed = recovery(curve, 50)
        print(f"{curve}: pairs found {found:.1%}, directions typed {typed:.1%} (target 95%)")
        print(f"{curve}: no pair invented in {share_without_pairs(curve, 50):.0%} (target 90%)")
    for rows in (100, 1024):
        limits, errors = coverage(50, rows)
        print(f"95% coverage, {rows} rows: bootstrap {limits:.1%}, standard errors {errors:.1%}")


def check_foragers() -> None:
    print(f"forager 1, order 1: {ll.fca(forager_table(1))['nmse']:.4f} (target 0.015)")
    for number, whole, part in ((1, 0.002, 0.003), (4, 0.005, 0.011)):
        table = forager_table(number)
        for selection in ("score", "greedy", "highest", "cere", "linear-cere", "random"):
            error = ll.fca(table, order=2, compounds=8, selection=selection)["nmse"]
            target = f" (target {whole})" if selection == "score" else ""
            print(f"forager {number}, 8 pairs by {selection}: {error:.5f}{target}")
        for compounds in (8, "auto"):
            error = error_from_200_rows(table, compounds)
            print(f"forager {number}, 200 rows, compounds={compounds}: {error:.4f} (target {part})")
    curve = ll.learning_curve(forager_table(1), sizes=[40], repeats=50)
    print("forager 1, 40 rows (target: adaptive <= paper, and <= half of random)")
    print(curve["table_nmse"].median(["repeat", "size"]).to_series().round(4).to_dict())


def check_public_tables() -> None:
    if (folder := external_data()) is None:
        print("public tables: skipped, as LESIONLAB_EXTERNAL_DATA is not set")
        return
    ratios = []
    for name, table in public_tables(folder):
        ratios.append(error_against_literal(table))
        target = " (target 1.05)" if table.sizes["configuration"] > 600 else ""
        print(f"{name}: {ratios[-1]:.3f} of the literal algorithm's held-out error{target}")
    print(f"geometric mean: {np.exp(np.log(ratios).mean()):.3f} (target 0.95)")


def check_shapley() -> None:
    try:
        for number, uniform in ((1, False), (4, False), (1, True), (4, True)):
            ours, theirs = against_regression_msr(forager_table(number), uniform=uniform)
            rows = "uniform rows" if uniform else "its own rows"
            print(f"Shapley, forager {number}: {ours:.4f} (RegressionMSR {theirs:.4f}, {rows})")
    except ImportError as error:
        print(f"RegressionMSR: skipped; it needs Python 3.12+, shapiq>=1.8 and xgboost ({error})")


CHECKS = {
    "planted": check_planted,
    "foragers": check_foragers,
    "public": check_public_tables,
    "shapley": check_shapley,
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or CHECKS:
        CHECKS[chosen]()
