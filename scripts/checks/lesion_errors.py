"""Error rates of the lesion analyses: python -m scripts.checks.calibration lesion_errors."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.lesions.designs import full_design, random_design
from lesionlab.testing.lesions import planted_lesions
from scripts.checks.calibration import Row

# From a seed, a table and each element's true value.
Study = Callable[[int], tuple[xr.Dataset, Floats]]


def batch(study: Study, studies: int) -> tuple[xr.Dataset, Floats]:
    """The studies as the agents of one dataset, and their truths."""
    tables, truths = zip(*map(study, range(studies)), strict=True)
    variables = {
        name: (("agent", *array.dims), np.array([table[name].values for table in tables]))
        for name, array in tables[0].items()
    }
    return xr.Dataset(variables, tables[0].coords), np.array(truths)


def planted(seed: int, **kind: object) -> tuple[xr.Dataset, Floats]:
    return planted_lesions(seed, n_pairs=0, **kind)[:2]  # type: ignore[arg-type]


def noise(seed: int, *, signal: float, rows: int, tails: float) -> tuple[xr.Dataset, Floats]:
    """Student's t noise with these degrees of freedom, on a signal of so many deviations."""
    table, c = planted(seed, rows=rows, noise=0)
    draws = np.random.default_rng([seed, 1]).standard_t(tails, rows)
    clean = table["performance"]
    return table.assign(performance=signal * clean / clean.std() + draws), c


def patients(seed: int, *, signal: float = 1) -> tuple[xr.Dataset, Floats]:
    """Strokes that spread over neighbours among 20 regions, of which three matter.

    Age lowers the score, and older patients have more damage in regions that do not matter.
    """
    rng = np.random.default_rng(seed)
    age = rng.normal(65, 10, 150)
    centre = rng.beta(1.5, 2, 150) * 21 - 1 + (age - 65) / 3
    reach = rng.gamma(3, 0.8, (150, 1))
    damage = 1.2 - abs(np.arange(20) - centre[:, None]) / reach + rng.normal(0, 0.25, (150, 20))
    intact = 1 - np.where(damage > 0, damage, 0).clip(0, 1)
    c = np.zeros(20)
    c[[3, 6, 9]] = 0.4, 0.35, 0.25
    deficit = np.tanh(2 * (1 - intact @ c))
    score = -signal * deficit / deficit.std() - 0.08 * age - rng.gamma(2, 0.4, 150)
    table = ll.lesion_table(intact, score)
    return table.assign(covariate_value=(("configuration", "covariate"), age[:, None])), c


def sampled(
    seed: int, *, repeats: int, shared: float, signal: float = 1
) -> tuple[xr.Dataset, Floats]:
    """A score from several worlds, in each of which the elements have effects of their own."""
    rng = np.random.default_rng(seed)
    masks, c = full_design(7), np.array([0.4, 0.3, -0.2, 0.1, 0, 0, 0])
    effects = signal * c[:, None] + shared * rng.normal(size=(7, repeats)) * rng.random((7, 1))
    scores = masks @ effects + rng.normal(0, 0.2, (len(masks), repeats))
    table = ll.lesion_table(masks, scores.mean(axis=1))
    return table.assign(repeat_performance=(("configuration", "repeat"), scores)), c


NULLS: dict[str, Callable[..., tuple[xr.Dataset, Floats]]] = {
    "Noise, 256 rows": partial(noise, rows=256, tails=1000),
    "Noise, 40 rows": partial(noise, rows=40, tails=1000),
    "Noise with outliers, 100 rows": partial(noise, rows=100, tails=1.5),
    "Patients, with age": patients,
    "12 worlds that differ": partial(sampled, repeats=12, shared=0.4),
}
KINDS: dict[str, Study] = {
    "Noise equal to signal, 100 rows": partial(planted, rows=100, noise=1, n_idle=3),
    "Saturating, 30 rows": partial(
        planted, curve="saturating", rows=30, noise=0.3, n_elements=6, n_idle=2
    ),
    "Two of 12 elements matter": partial(
        planted, curve="straight", rows=100, noise=0.2, n_elements=12, n_idle=10
    ),
    "Three of 30 elements matter": partial(planted, rows=200, noise=0.5, n_elements=30, n_idle=27),
    "Patients, with age": patients,
    "12 worlds that differ": partial(sampled, repeats=12, shared=0.4),
    "3 noisy repeats": partial(sampled, repeats=3, shared=0),
}
RESAMPLED = (
    "Noise equal to signal, 100 rows",
    "Two of 12 elements matter",
    "Patients, with age",
    "12 worlds that differ",
)


def chance_rows(studies: int) -> Iterator[Row]:
    for data, study in NULLS.items():
        fits = (ll.fca(batch(partial(study, signal=size), studies)[0]) for size in (0, 1))
        null, real = (float((fit["status"] == "ok").mean()) for fit in fits)
        yield Row("`fca` gives contributions", data, studies, "false positives", null, real)


def element_rows(studies: int) -> Iterator[Row]:
    limits, intervals = [], []
    for data, study in KINDS.items():
        tables, c = batch(study, studies)
        fit = ll.fca(tables)
        found = fit["contribution_p_value"].values < 0.05
        false, power = (found & (c == 0)).any(axis=1).mean(), found[c != 0].mean()
        yield Row("`contribution_p_value`", data, studies, "false positives", false, power)
        value, margin = fit["contribution"].values, 1.96 * fit["contribution_se"].values
        intervals.append(covering("`contribution_se`", data, value - margin, value + margin, c))
        low, high = fit["contribution_low"].values, fit["contribution_high"].values
        limits.append(covering("`fca`'s limits", data, low, high, c))
    yield from limits + intervals


def robustness_rows(studies: int) -> Iterator[Row]:
    for data in ("Noise, 40 rows", "Noise with outliers, 100 rows"):
        found = (ll.robustness(batch(partial(NULLS[data], signal=s), studies)[0]) for s in (0, 10))
        null, real = (float(each["robustness"].notnull().mean()) for each in found)
        yield Row("`robustness` is defined", data, studies, "false positives", null, real)


def bootstrap_rows(studies: int) -> Iterator[Row]:
    for data in RESAMPLED:
        tables, c = batch(KINDS[data], studies)
        fit = ll.uncertainty(tables)
        low, high = fit["contribution_low"].values, fit["contribution_high"].values
        yield covering("`uncertainty`", data, low, high, c)


def covering(method: str, data: str, low: Floats, high: Floats, truth: Floats) -> Row:
    """The worse of the coverages among elements that matter and among idle ones."""
    defined, matters = ~np.isnan(low), abs(truth) > 1e-9
    holds = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
    coverage = min(
        holds[part].mean() for part in (defined & matters, defined & ~matters) if part.any()
    )
    power = ((low > 0) | (high < 0))[matters].mean()
    return Row(method, data, len(truth), "coverage", float(coverage), float(power))


def with_pairs(seed: int, n_pairs: int, **kind: object) -> tuple[xr.Dataset, Floats]:
    table, c, pairs = planted_lesions(seed, n_pairs=n_pairs, **kind)  # type: ignore[arg-type]
    truth = np.zeros((len(c), len(c)))
    for pair, value in pairs.items():
        truth[pair] = truth[pair[::-1]] = value
    return table, truth


def sprague(seed: int, n_pairs: int) -> tuple[xr.Dataset, Floats]:
    """A second lesion restores what the first took, among four elements; or they just add."""
    rng, masks, truth = np.random.default_rng(seed), full_design(4), np.zeros((4, 4))
    truth[0, 1] = truth[1, 0] = 0.8 * n_pairs
    score = masks @ [0.1, -0.7, *rng.uniform(0, 0.1, 2)] + truth[0, 1] * masks[:, 0] * masks[:, 1]
    return ll.lesion_table(masks, score + rng.normal(0, 0.02, 16)), truth


PAIRED: dict[str, Callable[..., tuple[xr.Dataset, Floats]]] = {
    "Sigmoid, 256 rows": partial(with_pairs, n_elements=8),
    "Saturating and noisy, 100 rows": partial(with_pairs, curve="saturating", rows=100, noise=0.3),
    "Sharp threshold, 256 rows": partial(with_pairs, curve="threshold", n_elements=8),
    "Sprague effect, 16 rows": sprague,
}


def pair_rows(studies: int) -> Iterator[Row]:
    for data, study in PAIRED.items():
        null = ll.fca(batch(partial(study, n_pairs=0), studies)[0], order=2)
        false = (ll.interactions(null)["interaction_type"] != "").any(["element", "partner"]).mean()
        tables, truth = batch(partial(study, n_pairs=1), studies)
        found = ll.interactions(ll.fca(tables, order=2))["interaction_type"].values != ""
        power = found[truth != 0].mean()
        yield Row("`interactions`", data, studies, "false positives", float(false), power)


def drawn(
    seed: int, *, game: Callable[[int], Floats], rows: int, noise: float = 0
) -> tuple[xr.Dataset, Floats]:
    """A random design's rows of a whole table of scores, and that table's exact values."""
    scores = game(seed)
    n = len(scores).bit_length() - 1
    masks = random_design(n, rows, seed=seed)
    known = scores[masks.astype(int) @ 2 ** np.arange(n)]
    known = known + np.random.default_rng(seed).normal(0, noise * scores.std(), rows)
    return ll.lesion_table(masks, known), ll.shapley(ll.lesion_table(full_design(n), scores)).values


def smooth(seed: int, n_elements: int = 10) -> Floats:
    table = planted_lesions(seed, noise=0, n_elements=n_elements, n_idle=2).table
    return table["performance"].values


def cliff(seed: int) -> Floats:
    return (full_design(10).sum(axis=1) >= 6 + seed % 4).astype(np.float64)


def circuits(seed: int) -> Floats:
    """The best of three circuits, each of which needs all of its three elements."""
    rng = np.random.default_rng(seed)
    members = [rng.choice(10, 3, replace=False) for _ in range(3)]
    return (full_design(10)[:, members].prod(axis=2) * rng.uniform(0.5, 1, 3)).max(axis=1)


def lopsided(seed: int) -> tuple[xr.Dataset, Floats]:
    """Of two idle elements, one is seldom lesioned, and one seldom without the strongest."""
    rng = np.random.default_rng(seed)
    masks = np.vstack([random_design(8, 2), rng.random((118, 8)) < rng.random((118, 1))])
    masks[2:, 7] = np.arange(118) >= 2
    masks[6:, 6] = masks[6:, 0]
    masks[2:6, 6] = 1 - masks[2:6, 0]
    effects = np.array([2, 1, 1, 0.5, 0.5, 0.5, 0, 0])
    return ll.lesion_table(masks, masks @ effects + rng.normal(0, 0.3, 120)), effects


GAMES: dict[str, Study] = {
    "Smooth with pairs, 100 of 1,024 rows": partial(drawn, game=smooth, rows=100),
    "The same with noise": partial(drawn, game=smooth, rows=100, noise=0.3),
    "A cliff, 100 of 1,024 rows": partial(drawn, game=cliff, rows=100),
    "Redundant circuits, 100 of 1,024 rows": partial(drawn, game=circuits, rows=100),
    "Elements seldom lesioned alone, 120 rows": lopsided,
    "12 worlds that differ, whole table": KINDS["12 worlds that differ"],
}


def shapley_rows(studies: int) -> Iterator[Row]:
    for data, study in GAMES.items():
        tables, truth = batch(study, studies)
        values = ll.shapley(tables)
        value, margin = values.values, 1.96 * values["shapley_se"].values
        yield covering("`shapley`", data, value - margin, value + margin, truth)


def other_rows(studies: int) -> Iterator[Row]:
    fit = ll.fca(batch(patients, studies)[0])
    value, margin = fit["covariate_effect"].values, 1.96 * fit["covariate_se"].values
    truth = np.full(value.shape, -0.08)
    yield covering("`covariate_se`", "Patients, with age", value - margin, value + margin, truth)

    study = partial(with_pairs, n_elements=6, noise=0.2)
    orders = (ll.dimensionality(batch(partial(study, n_pairs=n), studies)[0]) for n in (0, 1))
    null, real = (float((found["dimensionality"] > 1).mean()) for found in orders)
    data = "Sigmoid, 64 rows"
    yield Row("`dimensionality` above 1", data, studies, "false positives", null, real)

    wholes = [ll.lesion_table(full_design(10), circuits(seed)) for seed in range(studies)]
    data, upper = "Redundant circuits, 100 of 1,024 rows", np.triu_indices(10, 1)
    pairs = ll.shapley_interactions(batch(GAMES[data], studies)[0])
    value, error = (v.values[:, *upper] for v in (pairs, pairs["shapley_interaction_se"]))
    truth = np.array([ll.shapley_interactions(whole).values[upper] for whole in wholes])
    yield covering(
        "`shapley_interactions`", data, value - 1.96 * error, value + 1.96 * error, truth
    )

    found = []
    for seed, whole in enumerate(wholes):
        score = partial(looked_up, whole["performance"].values)
        sample = ll.sample_shapley(score, 10, seed=seed)
        found.append([sample["shapley"], 1.96 * sample["shapley_se"], ll.shapley(whole)])
    value, margin, truth = np.array(found).swapaxes(0, 1)
    data = "Redundant circuits, 100 orders"
    yield covering("`sample_shapley`", data, value - margin, value + margin, truth)


def looked_up(scores: Floats, mask: Floats) -> float:
    return float(scores[int(mask @ 2 ** np.arange(len(mask)))])


PARTS = (
    chance_rows,
    robustness_rows,
    element_rows,
    bootstrap_rows,
    pair_rows,
    shapley_rows,
    other_rows,
)


def calibration(studies: int) -> Iterator[Row]:
    for part in PARTS:
        yield from part(studies)
