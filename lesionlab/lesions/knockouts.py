"""The plain questions of a lesion table: what one lesion costs, and what many do."""

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.errors import UndefinedError
from lesionlab.inputs import Data, as_dataset
from lesionlab.lesions.observations import configuration_keys, scale_of_repeats
from lesionlab.lesions.per_table import table_inputs
from lesionlab.mapping import Inputs, map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_CHANCE = 0.005  # Strict, as a ratio to a doubtful drop can be any number.
_MOST_COMPARED = 256


@measure(
    reads=["performance", "intact"], optional=["repeat_performance"], seconds=0.001, usual=True
)
def lesion_effects(table: Data) -> xr.Dataset:
    """How much performance each element's lesion costs, with all the others intact.

    Unlike `fca` and `shapley`, this gives no credit to an element that another can stand in for.

    Parameters
    ----------
    table
        A lesion table with the all-intact configuration, and single lesions. The ``"single"``,
        ``"full"`` and ``"auto"`` designs have them. Of partial lesions, the deepest counts.

    Returns
    -------
    ``lesion_effect``, the loss in the units of performance; ``lesion_effect_se``, if the table has
    repeats; ``relative_effect``, the loss over the size of ``intact_performance``; and ``status``.
    An element that was never lesioned alone has NaN.

    Examples
    --------
    >>> import lesionlab as ll
    >>> table = ll.run_lesions(lambda m: 2 * m[0] * max(m[1], m[2]), 3)
    >>> lesion_effects(table).lesion_effect.values
    array([2., 0., 0.])
    """
    outputs = dict.fromkeys(("lesion_effect", "lesion_effect_se", "relative_effect"), ("element",))
    result = map_agents(_effects, _inputs(table), {**outputs, "intact_performance": ()})
    return with_provenance(result, "lesion_effects")


@measure(
    reads=["performance", "intact"], optional=["repeat_performance"], seconds=0.001, usual=True
)
def robustness(table: Data) -> xr.Dataset:
    """Performance against the number of elements lesioned, and the area under that curve.

    Parameters
    ----------
    table
        A lesion table. The configurations of each size should be all of that size or a random
        sample, as in the ``"full"``, ``"random"`` and ``"auto"`` designs.

    Returns
    -------
    ``lesioned_performance`` over ``lesion_size``; ``robustness_area``, its mean from no lesion to
    all lesioned; ``robustness``, that mean on a scale from all lesioned (0) to intact (1); and
    ``status``. Robustness is 0.5 if losses add up, more if elements stand in for each other, and
    less if they need each other. It is NaN unless the intact agent beats the all-lesioned one by
    more than noise could. Without repeats, the noise is judged from the other rows.

    Examples
    --------
    >>> import lesionlab as ll
    >>> [robustness(ll.run_lesions(f, 4)).robustness.item() for f in (min, sum, max)]
    [0.125, 0.5, 0.875]
    """
    inputs = _inputs(table)
    outputs = {"lesioned_performance": ["lesion_size"], "robustness_area": [], "robustness": []}
    coords = {"lesion_size": np.arange(inputs["intact"][0].sizes["element"] + 1)}
    return with_provenance(map_agents(_curve, inputs, outputs, coords=coords), "robustness")


def _inputs(table: Data) -> Inputs:
    return table_inputs(as_dataset(table).drop_vars("covariate_value", errors="ignore"))


def _rows(intact: Array, performance: Array, repeats: Array | None) -> tuple[Floats, Floats]:
    """How deep each lesion is, NaN for absent elements; and the score followed by its repeats."""
    present = ~np.isnan(intact).all(axis=0)
    whole = ~np.isnan(intact[:, present]).any(axis=1) & ~np.isnan(performance)
    if not (present.any() and whole.any()):
        raise UndefinedError("it has no scores")
    scores = np.column_stack([performance] if repeats is None else [performance, repeats])
    scores = scores[whole].astype(float)
    if np.isinf(scores).any():
        raise UndefinedError("performance holds infinite values. Set them to NaN to drop them.")
    sampled = scores[np.isfinite(scores[:, 1:]).any(axis=1)]
    if len(sampled) and np.ptp(sampled[:, 0]):
        scores[:, 1:] *= scale_of_repeats(np.nanmean(sampled[:, 1:], axis=1), sampled[:, 0])
    return 1 - intact[whole], scores


def _standard_error(differences: Floats) -> float:
    known = differences[~np.isnan(differences)]
    return known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan


def _effects(intact: Array, performance: Array, repeats: Array | None = None) -> dict[str, Array]:
    depth, scores = _rows(intact, performance, repeats)
    count = (depth > 0).sum(axis=1)
    if not ((count == 0).any() and (count == 1).any()):
        raise UndefinedError("it lacks the all-intact configuration, or single lesions")
    whole, depth, scores = scores[count == 0].mean(axis=0), depth[count == 1], scores[count == 1]
    loss, error = np.full((2, depth.shape[1]), np.nan)
    for element in np.flatnonzero((depth > 0).any(axis=0)):
        lost = whole - scores[depth[:, element] == depth[:, element].max()].mean(axis=0)
        loss[element], error[element] = lost[0], _standard_error(lost[1:])
    return {
        "lesion_effect": loss,
        "lesion_effect_se": error,
        "relative_effect": loss / (abs(whole[0]) or np.nan),
        "intact_performance": whole[0],
    }


def _curve(intact: Array, performance: Array, repeats: Array | None = None) -> dict[str, Array]:
    depth, scores = _rows(intact, performance, repeats)
    depth = depth[:, ~np.isnan(depth[0])]
    n = depth.shape[1]
    size = np.rint(depth.sum(axis=1) / (depth.max() or 1)).astype(int)
    sizes = np.unique(size)
    means = np.array([scores[size == each].mean(axis=0) for each in sizes])
    curve = np.full(n + 1, np.nan)
    curve[sizes] = means[:, 0]
    result = {"lesioned_performance": curve}
    # Mild lesions say nothing of severe ones, so no wide gap is bridged.
    if sizes[0] == 0 and sizes[-1] == n and np.diff(sizes).max() <= max(1, n / 2):
        result["robustness_area"] = area = np.trapezoid(means[:, 0], sizes / n)
        drop = means[0] - means[-1]
        if drop[0] > 1e-9 * abs(curve[0]) and _is_clear(drop, depth, size, scores[:, 0]):
            result["robustness"] = (area - curve[n]) / drop[0]
    return result


def _is_clear(drop: Floats, depth: Floats, size: Indices, scores: Floats) -> bool:
    """Whether the drop from intact to all lesioned, followed by its repeats, is more than noise.

    Without repeats, what a simple model of the table leaves unexplained must count as noise.
    """
    drop, scores = drop / drop[0], scores / drop[0]  # Squares in extreme units would overflow.
    if (repeats := np.isfinite(drop[1:]).sum()) > 1:
        return _exceeds(drop[0], _standard_error(drop[1:]), repeats - 1)
    _, group, count = np.unique(size, return_inverse=True, return_counts=True)

    def within_sizes(values: Floats) -> Floats:
        return values - (np.bincount(group, values) / count)[group]

    def stands_out(left: Floats, freedom: int) -> bool:
        variance = left @ left / max(freedom, 1) * (1 / count[0] + 1 / count[-1])
        return freedom > 0 and _exceeds(drop[0], np.sqrt(variance), freedom)

    left, freedom = within_sizes(scores), len(scores) - len(count)
    if stands_out(left, freedom) or _never_rises(depth, scores):
        return True
    elements = np.column_stack([within_sizes(column) for column in depth.T])
    effects, _, rank, _ = np.linalg.lstsq(elements, left)
    return stands_out(left - elements @ effects, freedom - int(rank))


def _exceeds(difference: float, error: float, freedom: int) -> bool:
    from scipy.special import stdtrit

    return bool(difference > stdtrit(freedom, 1 - _CHANCE) * error)


def _never_rises(depth: Floats, scores: Floats) -> bool:
    """Whether no further lesion ever raises the score, as noise would soon make it do."""
    # The keys pick rows as if at random, but whatever their order.
    rows = np.argsort(configuration_keys(depth))[:_MOST_COMPARED]
    depth, scores = depth[rows], scores[rows]
    return not any(
        (depth[scores > score] >= row).all(axis=1).any()
        for row, score in zip(depth, scores, strict=True)
    )
