"""Sample Shapley values from a function."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.errors import check_count
from lesionlab.lesions.designs import check_design_size
from lesionlab.lesions.experiments.running import Evaluate, run_lesions
from lesionlab.lesions.table import labels_of
from lesionlab.schema import described, with_provenance


def sample_shapley(
    evaluate: Evaluate,
    elements: int | Sequence[Any],
    *,
    samples: int = 100,
    pairs: bool = False,
    store: str | PathLike[str] | None = None,
    name: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
) -> xr.Dataset:
    """Unbiased Shapley values, with standard errors, for a system too large to lesion in full.

    Each sample restores the N elements in a random order and in its reverse, which takes 2N
    evaluations. No configuration is evaluated twice.

    Parameters
    ----------
    evaluate, elements, store, name, overwrite
        As for `run_lesions`.
    pairs
        Also sample the pair interactions, at about N^2 more evaluations a sample.

    Returns
    -------
    ``shapley`` and ``shapley_se``, and with ``pairs``, ``shapley_interaction`` and
    ``shapley_interaction_se``. The attribute ``evaluations`` counts the configurations.

    Examples
    --------
    >>> sample_shapley(lambda mask: mask[0] * mask[1], 4).shapley.values
    array([0.5, 0.5, 0. , 0. ])
    """
    labels = labels_of("element", elements)
    n = len(labels)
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

    packed = np.packbits(masks.reshape(-1, n), axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    design = masks.reshape(-1, n)[first]
    table = run_lesions(
        evaluate, list(labels), design=design, store=store, name=name, overwrite=overwrite
    )
    performance = table["performance"].transpose(..., "configuration")
    scores = performance.values[..., inverse.reshape(masks.shape[:-1])]

    steps = np.diff(scores[..., : n + 1])
    effects = np.take_along_axis(steps, np.broadcast_to(rank, steps.shape), axis=-1)
    tasks = performance.dims[:-1]
    variables = _mean_and_error("shapley", (*tasks, "element"), effects.mean(axis=-2), axis=-2)
    coords = {dim: table[dim].values for dim in (*tasks, "element")}
    if pairs:
        effects = _pair_effects(scores[..., n + 1 :], base).mean(axis=-3)
        dims = (*tasks, "element", "partner")
        variables |= _mean_and_error("shapley_interaction", dims, effects, axis=-3)
        coords["partner"] = labels
    coords["shapley_method"] = np.array("sampled", object)
    result = described(xr.Dataset(variables, coords, {"evaluations": len(design)}))
    return with_provenance(result, "sample_shapley", samples=samples, pairs=pairs, seed=seed)


def _flips(n: int) -> Mask:
    """No element, each element, and each pair."""
    single, (first, second) = np.eye(n, dtype=bool), np.triu_indices(n, 1)
    return np.concatenate([np.zeros((1, n), bool), single, single[first] | single[second]])


def _pair_effects(scores: Floats, base: Mask) -> Floats:
    """Second differences about configurations of a uniform lesion rate have the index as mean."""
    n = base.shape[-1]
    first, second = np.triu_indices(n, 1)
    none, single, double = np.split(scores, [1, n + 1], axis=-1)
    sign = np.where(base[..., first] == base[..., second], 1, -1)
    differences = sign * (double - single[..., first] - single[..., second] + none)
    effects = np.zeros((*single.shape, n))
    effects[..., first, second] = effects[..., second, first] = differences
    return effects


def _mean_and_error(name: str, dims: tuple[Any, ...], draws: Floats, axis: int) -> dict[str, Any]:
    error = draws.std(axis=axis, ddof=1) / np.sqrt(draws.shape[axis])
    return {name: (dims, draws.mean(axis=axis)), f"{name}_se": (dims, error)}
