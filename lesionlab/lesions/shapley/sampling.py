"""Sample Shapley values from a function."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import check_count
from lesionlab.lesions.designs import check_design_size
from lesionlab.lesions.experiments.elements import ElementChoice
from lesionlab.lesions.experiments.running import Evaluate, element_labels, run_lesions
from lesionlab.lesions.shapley.errors import widening
from lesionlab.schema import described, with_provenance

# From scores over (..., order, configuration) and a sample's number, the effects that it shows.
_Effects = Callable[[Floats, int], Floats]


def sample_shapley(
    evaluate: Evaluate,
    elements: int | Sequence[Any] | ElementChoice = None,
    *,
    samples: int = 100,
    pairs: bool = False,
    repeats: int = 1,
    store: str | PathLike[str] | None = None,
    name: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
) -> xr.Dataset:
    """Unbiased Shapley values, with standard errors, for a system too large to lesion in full.

    Parameters
    ----------
    evaluate, elements, store, name, overwrite
        As for `run_lesions`. A labelled output, such as an image, gets values for each entry.
    samples
        Each restores the N elements in a random order and in its reverse, which takes 2N
        evaluations. No configuration is evaluated twice.
    pairs
        Also sample the pair interactions, at about N^2 more evaluations a sample.
    repeats
        For a noisy model, how often to score each configuration. The errors then include the noise.
    seed
        Seeds the orders and the repeats.

    Returns
    -------
    ``shapley`` and ``shapley_se``, and with ``pairs``, ``shapley_interaction`` and
    ``shapley_interaction_se``. The attribute ``evaluations`` counts the configurations.

    Examples
    --------
    >>> sample_shapley(lambda mask: mask[0] * mask[1], 4).shapley.values
    array([0.5, 0.5, 0. , 0. ])
    """
    n = len(element_labels(evaluate, elements))
    check_count("samples", samples, minimum=2)
    check_count("seed", seed, minimum=0)
    check_design_size(n, 2 * samples * (n + 1 + pairs * (1 + n * (n + 1) // 2)))
    rng = np.random.default_rng(seed)
    rank = rng.permuted(np.tile(np.arange(n), (samples, 1)), axis=1)
    rank = np.stack([rank, n - 1 - rank], axis=1)
    masks = rank[:, :, None] < np.arange(n + 1)[:, None]
    if pairs:
        base = rng.random((samples, n)) < rng.random((samples, 1))
        base = np.stack([base, ~base], axis=1)
        masks = np.concatenate([masks, base[:, :, None] ^ _flips(n)], axis=2)
    design, rows = _distinct(masks)
    storing: dict[str, Any] = {"store": store, "name": name, "overwrite": overwrite}
    table = run_lesions(evaluate, elements, design=design, repeats=repeats, seed=seed, **storing)

    variables = _averaged("shapley", table, rows[..., : n + 1], partial(_effects, rank))
    coords = {**table["performance"].isel(configuration=0, drop=True).coords}
    coords |= {"element": table["element"].values, "shapley_method": np.array("sampled", object)}
    if pairs:
        effects = partial(_pair_effects, base)
        variables |= _averaged("shapley_interaction", table, rows[..., n + 1 :], effects)
        coords["partner"] = table["element"].values
    result = described(xr.Dataset(variables, coords, {"evaluations": len(design)}))
    arguments = {"samples": samples, "pairs": pairs, "repeats": repeats, "seed": seed}
    return with_provenance(result, "sample_shapley", **arguments)


def _flips(n: int) -> Mask:
    """No element, each element, and each pair."""
    single, (first, second) = np.eye(n, dtype=bool), np.triu_indices(n, 1)
    return np.concatenate([np.zeros((1, n), bool), single, single[first] | single[second]])


def _distinct(masks: Mask) -> tuple[Mask, Indices]:
    """The distinct masks, and where each of these stands among them."""
    listed = masks.reshape(-1, masks.shape[-1])
    packed = np.packbits(listed, axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return listed[first], inverse.reshape(masks.shape[:-1])


def _effects(rank: Indices, scores: Floats, sample: int) -> Floats:
    return np.diff(scores)[..., [[0], [1]], rank[sample]].mean(axis=-2)


def _pair_effects(bases: Mask, scores: Floats, sample: int) -> Floats:
    """Second differences about configurations of a uniform lesion rate have the index as mean."""
    base, n = bases[sample], bases.shape[-1]
    first, second = np.triu_indices(n, 1)
    none, single, double = np.split(scores, [1, n + 1], axis=-1)
    sign = np.where(base[:, first] == base[:, second], 1, -1)
    differences = sign * (double - single[..., first] - single[..., second] + none)
    effects = np.zeros((*scores.shape[:-2], n, n))
    effects[..., first, second] = effects[..., second, first] = differences.mean(axis=-2)
    return effects


def _averaged(name: str, table: xr.Dataset, rows: Indices, effects: _Effects) -> dict[str, Any]:
    """The mean effects and their errors, as variables."""
    performance = table["performance"].transpose(..., "configuration")
    mean, variance = _mean_and_variance(performance.values, rows, effects)
    variance *= widening(len(rows) - 1) ** 2
    if "repeat_performance" in table:
        repeats = table["repeat_performance"].transpose("repeat", *performance.dims).values
        means = np.array([_mean_and_variance(one, rows, effects)[0] for one in repeats])
        variance += means.var(axis=0, ddof=1) / len(means) * widening(len(means) - 1) ** 2
    dims = (*performance.dims[:-1], "element", "partner")[: mean.ndim]
    return {name: (dims, mean), f"{name}_se": (dims, np.sqrt(variance))}


def _mean_and_variance(
    scores: NDArray[Any], rows: Indices, effects: _Effects
) -> tuple[Floats, Floats]:
    """Of the samples' mean, one sample at a time (Welford), so that the scores are never copied."""
    mean: Any = 0.0
    squares: Any = 0.0
    for sample, own in enumerate(rows):
        step = effects(scores[..., own].astype(np.float64), sample) - mean
        mean += step / (sample + 1)
        squares += step**2 * (sample / (sample + 1))
    return mean, squares / (len(rows) * (len(rows) - 1))
