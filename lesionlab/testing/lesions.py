"""Seeded lesion tables whose contributions and pairs are known."""

from collections.abc import Callable
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import check_choice
from lesionlab.lesions.designs import full_design, random_design
from lesionlab.lesions.fca.prediction import predict
from lesionlab.lesions.table import lesion_table

Curve = Literal["sigmoid", "saturating", "straight", "threshold"]

CURVES: dict[Curve, Callable[[Floats], Floats]] = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-2 * z)),
    "saturating": lambda z: 1 - np.exp(-0.7 * (z - z.min())),
    "straight": lambda z: z,
    "threshold": lambda z: (z > 0.1).astype(np.float64),
}


class PlantedLesions(NamedTuple):
    """A lesion table and its truth. The sizes of the contributions and pairs sum to 1."""

    table: xr.Dataset
    contribution: Floats
    pairs: dict[tuple[int, int], float]


def planted_lesions(
    seed: int = 0,
    curve: Curve = "sigmoid",
    *,
    n_pairs: int = 3,
    noise: float = 0.1,
    n_elements: int = 10,
    n_idle: int = 0,
    rows: int | None = None,
) -> PlantedLesions:
    """A lesion table drawn from the FCA model itself.

    Parameters
    ----------
    seed
        Seeds the contributions, the design and the noise.
    curve
        The shape of f.
    n_pairs
        How many pairs have a contribution of their own.
    noise
        The standard deviation of the noise, over that of the clean performance.
    n_elements, n_idle
        How many elements there are, and how many of the last ones have no contribution.
    rows
        The size of a random design. By default the table holds every configuration.

    Returns
    -------
    The ``table``, each element's true ``contribution``, and the ``pairs`` by their members.

    Examples
    --------
    >>> table, contribution, pairs = planted_lesions(n_elements=4, n_pairs=1)
    >>> table.sizes["configuration"], len(contribution), len(pairs)
    (16, 4, 1)
    """
    check_choice("curve", curve, CURVES)
    rng = np.random.default_rng(seed)
    masks = full_design(n_elements) if rows is None else random_design(n_elements, rows, seed=seed)
    c = rng.uniform(0.2, 1, n_elements) * rng.choice([1, 1, 1, -1], n_elements)
    c[n_elements - n_idle :] = 0
    possible = list(combinations(range(n_elements - n_idle), 2))
    chosen = [possible[index] for index in rng.choice(len(possible), n_pairs, replace=False)]
    size = max(1, n_elements / 30)
    pairs = {pair: size * rng.uniform(0.5, 1.5) * rng.choice([-1, 1]) for pair in chosen}
    z = masks @ c + sum(value * masks[:, i] * masks[:, j] for (i, j), value in pairs.items())
    clean = CURVES[curve]((z - z.mean()) / z.std())
    table = lesion_table(masks, clean + noise * clean.std() * rng.normal(size=len(masks)))
    total = np.abs([*c, *pairs.values()]).sum()
    return PlantedLesions(table, c / total, {pair: value / total for pair, value in pairs.items()})


def random_rows(table: xr.Dataset, size: int, seed: int) -> xr.Dataset:
    """So many of a table's rows, in a random order."""
    order = np.random.default_rng(seed).permutation(table.sizes["configuration"])
    return table.isel(configuration=order[:size])


def table_error(fit: xr.Dataset, table: xr.Dataset) -> float:
    """A fit's normalised error on every row of a table."""
    truth = table["performance"]
    return float(((predict(fit, table) - truth) ** 2).mean(skipna=False) / truth.var())
