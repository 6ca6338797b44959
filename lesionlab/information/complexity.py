"""Neural complexity, as Polyworld computes it."""

from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import UndefinedError, check_choice, check_count
from lesionlab.information.series.inputs import life_inputs, role_input
from lesionlab.information.series.life import Life, by_content
from lesionlab.information.series.life_stretches import STRETCH, stretches_of
from lesionlab.inputs import Data, as_dataset
from lesionlab.mapping import map_to_array
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance
from lesionlab.schema.recordings import ROLES

_LAST_STEPS = 500
_JITTER = 1e-5
_BLOCK_VALUES = 1 << 18


@measure(name="complexity", reads=["activation"], optional=["role"], seconds=0.0005)
def neural_complexity(
    activation: Data,
    *,
    nodes: Literal["processing", "all", "input", "internal", "output"] = "processing",
    last: int | None = None,
    corrected: bool = True,
    stretch: int = STRETCH,
    seed: int = 0,
) -> xr.DataArray:
    """How far a brain's activity is both integrated and differentiated.

    With I the integration of the n neurons, after each is made Gaussian rank for rank, this is
    (n - 1) / n I(all) - mean I(all but one).

    Parameters
    ----------
    activation
        An array over ``[trial], time, neuron``, or a dataset that holds it and perhaps ``role``.
    nodes
        ``"processing"`` (all but known inputs), ``"all"``, or one role, such as ``"output"``.
    last
        Only this many steps at the end of life count. By default all do, or, as in Polyworld, 500
        if not ``corrected``.
    corrected
        Average over stretches of equal length, and subtract what each neuron shares with the others
        when it is run backwards. Polyworld does neither, and its values rise as lives shorten.
    stretch
        The steps in a stretch, or twice the number of neurons if that is more. A life shorter than
        the latter is undefined. Lengthen it to see slower activity.
    seed
        For the noise that breaks ties, and the Gaussian scores.

    Returns
    -------
    Bits, with the coordinates ``n_samples`` and ``status``.

    References
    ----------
    Tononi, Sporns and Edelman (1994), A measure for brain complexity. doi:10.1073/pnas.91.11.5033

    Yaeger, Griffith and Sporns (2008), Passive and driven trends in the evolution of complexity.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> values = rng.normal(size=(500, 8)) + rng.normal(size=(500, 1))
    >>> round(float(neural_complexity(xr.DataArray(values, dims=("time", "neuron")))), 1)
    0.1
    """
    name = "neural_complexity"
    check_choice("nodes", nodes, ("processing", "all", *ROLES))
    check_choice("corrected", corrected, (True, False))
    check_count("stretch", stretch, minimum=4)
    if last is not None:
        check_count("last", last, minimum=3)
    data = as_dataset(activation, "activation")
    is_input, dims = role_input(data, required=nodes in ROLES)["is_input"]
    chosen = data["role"] == nodes if nodes in ROLES else ~is_input | (nodes == "all")
    inputs = life_inputs(data) | {"chosen": (chosen, dims)}
    kernel = partial(_neural_complexity, last=last, stretch=stretch if corrected else None)
    bits = map_to_array(kernel, inputs, {name: [], "n_samples": []}, seed=seed)
    arguments = {"nodes": nodes, "last": last, "corrected": corrected, "stretch": stretch}
    return with_provenance(bits, name, **arguments, seed=seed)


def _neural_complexity(
    activation: Array, follows: Mask, chosen: Mask, seed: int, last: int | None, stretch: int | None
) -> dict[str, Any]:
    return complexity_of(Life.of(activation, follows), chosen, stretch, seed, last)


def complexity_of(
    life: Life, chosen: Mask, stretch: int | None, seed: int, last: int | None = None
) -> dict[str, Any]:
    """Of the neurons that the padded mask ``chosen`` marks; uncorrected without a ``stretch``."""
    columns = chosen[life.neurons].nonzero()[0]
    if len(columns) < 2:
        raise UndefinedError("neural complexity needs two neurons")
    if last or not stretch:
        life = life.of_rows(life.samples(0)[-(last or _LAST_STEPS) :])
    n_steps = len(life.samples(0))
    needed = 2 * len(columns) if stretch else max(len(life.neurons), len(columns) + 2)
    if n_steps < needed:
        raise UndefinedError(
            "neural complexity needs more steps than the brain has neurons"
            if not stretch
            else "neural complexity needs twice as many steps as it has neurons"
        )
    rows = stretches_of(life, 0, max(stretch, needed), seed) if stretch else life.samples(0)[None]
    # Polyworld's activations span 0 to 1. Smaller units must not drown in the jitter.
    jitter = _JITTER * (min(1.0, float(np.nanmax(life.values) - np.nanmin(life.values))) or 1.0)
    values = life.values[:, columns].astype(np.float64)
    series = values.T[by_content(values[rows[0]]).argsort()]
    rng, bits = np.random.default_rng(seed), 0.0
    size = max(1, _BLOCK_VALUES // (len(columns) * rows.shape[1]))
    for first in range(0, len(rows), size):
        scores = _scores(series[:, rows[first : first + size]].swapaxes(0, 1), jitter, rng)
        bits += _complexities(scores, corrected=bool(stretch)).sum()
    return {"neural_complexity": bits / len(rows), "n_samples": n_steps}


def _scores(values: Floats, jitter: float, rng: np.random.Generator) -> Floats:
    """Normal numbers in the order of each series, with a mean of 0 and a length of 1."""
    noise, normal = rng.standard_normal((2, *values.shape))
    normal.sort()
    normal -= normal.mean(axis=-1, keepdims=True)
    normal /= np.sqrt(np.einsum("...j,...j->...", normal, normal))[..., None]
    scores = np.empty(values.shape)
    np.put_along_axis(scores, np.argsort(values + jitter * noise), normal, axis=-1)
    return scores


def _complexities(scores: Floats, corrected: bool) -> Floats:
    """Bits for each stretch of scores over [stretch, neuron, sample].

    Complexity is the mean of what a neuron shares with all others, less what it shares with those
    before it. Chance is the same for that neuron run backwards, which leaves a slow one smooth.
    """
    from scipy.linalg.lapack import dpotrf, dtrtri

    correlations = scores @ scores.swapaxes(1, 2)
    factors, failures = zip(
        *(dpotrf(each.T, overwrite_a=True) for each in correlations), strict=True
    )
    if any(failures):
        raise UndefinedError("neural complexity needs neurons that are not exact copies")
    # With R = U'U, row k of the inverse of U' makes what neuron k adds to those before it.
    inverses = np.array([dtrtri(factor, overwrite_c=True)[0].T for factor in factors])
    precisions = np.einsum("kji,kji->ki", inverses, inverses)
    bits = np.log2(precisions / inverses.diagonal(axis1=1, axis2=2) ** 2)
    if corrected:
        fits = inverses @ (scores @ np.ascontiguousarray(scores[..., ::-1]).swapaxes(1, 2))
        by_itself = np.einsum("kji,kji->ki", inverses, fits) ** 2 / precisions
        by_others, by_earlier = (
            (fits**2).sum(axis=1) - by_itself,
            (np.triu(fits, 1) ** 2).sum(axis=1),
        )
        bits -= np.log2((1 - by_earlier) / (1 - by_others))
    return bits.mean(axis=1) / 2
