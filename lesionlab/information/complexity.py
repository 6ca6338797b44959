"""Neural complexity, as Polyworld computes it."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import UndefinedError, check_choice, check_count
from lesionlab.information.series.inputs import Data, as_array, life_inputs, role_input
from lesionlab.information.series.life import Life
from lesionlab.information.surrogates import circular_shifts
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance
from lesionlab.schema.recordings import ROLES

LAST_STEPS = 500
_JITTER = 1e-5
_SURROGATES = 10


@measure(name="complexity", reads=["activation"], optional=["role", "input_lag"], seconds=0.003)
def neural_complexity(
    activation: Data,
    *,
    nodes: str = "processing",
    last: int = LAST_STEPS,
    corrected: bool = True,
    seed: int = 0,
) -> xr.DataArray:
    """How far a brain's activity is both integrated and differentiated.

    With I the integration of the n neurons, after each is made Gaussian rank for rank, this is
    (n - 1) / n I(all) - mean I(all but one). It is undefined for fewer steps than the brain has
    neurons.

    Parameters
    ----------
    activation
        An array over ``[trial], time, neuron``, or a dataset that holds it and perhaps ``role``.
    nodes
        ``"processing"`` (all but known inputs), ``"all"``, or one role, such as ``"output"``.
    last
        Only this many steps at the end of life count.
    corrected
        Subtract the complexity that remains when each neuron is shifted in time on its own.
        Polyworld does not, and its values rise as lives shorten.
    seed
        For the noise that breaks ties, the Gaussian scores and the shifts.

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
    check_count("last", last, minimum=3)
    inputs = life_inputs(activation)
    is_input, dims = role_input(activation, required=nodes in ROLES)["is_input"]
    chosen = activation["role"] == nodes if nodes in ROLES else ~is_input | (nodes == "all")
    inputs["chosen"] = (chosen, dims)
    kernel = partial(_neural_complexity, last=last, corrected=corrected)
    results = map_agents(kernel, inputs, {name: [], "n_samples": []}, seed=seed)
    arguments = {"nodes": nodes, "last": last, "corrected": corrected, "seed": seed}
    return with_provenance(as_array(results, name), name, **arguments)


def _neural_complexity(
    activation: Array, follows: Mask, chosen: Mask, seed: int, last: int, corrected: bool
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    bits = complexity_of(life, chosen, last, corrected, seed)
    return {"neural_complexity": bits, "n_samples": min(last, len(life.samples(0)))}


def complexity_of(life: Life, chosen: Mask, last: int, corrected: bool, seed: int) -> float:
    """The complexity of the neurons that the padded mask ``chosen`` marks."""
    recent = life.values[life.samples(0)[-last:]]
    values = recent.T[chosen[life.neurons]]
    n_neurons, n_steps = values.shape
    if n_neurons < 2:
        raise UndefinedError("neural complexity needs two neurons")
    if n_steps < max(len(life.neurons), n_neurons + 2):
        raise UndefinedError("neural complexity needs more steps than the brain has neurons")
    rng = np.random.default_rng(seed)
    # Polyworld's activations span 0 to 1. Smaller units must not drown in the jitter.
    jitter = _JITTER * (min(1.0, float(np.ptp(recent))) or 1.0)
    order = np.argsort(values + jitter * rng.standard_normal(values.shape))
    normal = np.sort(rng.standard_normal(values.shape))
    normal -= normal.mean(axis=1, keepdims=True)
    normal /= np.sqrt(np.einsum("ij,ij->i", normal, normal))[:, None]
    # Each neuron's scores stand twice in a row, so that any circular shift is a window of them.
    neurons, twice = np.arange(n_neurons), np.empty((n_neurons, 2 * n_steps))
    twice[neurons[:, None], order] = normal
    twice[:, n_steps:] = scores = twice[:, :n_steps]
    correlations = [scores @ scores.T]
    rolls = np.lib.stride_tricks.sliding_window_view(twice, n_steps, axis=1)
    for key in rng.integers(2**63, size=_SURROGATES * corrected).tolist():
        shifted = rolls[neurons, circular_shifts(n_steps, n_neurons - 1, key)]
        correlations.append(shifted @ shifted.T)
    bits = _complexities(correlations)
    return bits[0] - bits[1:].mean() if corrected else bits[0]


def _complexities(correlations: list[Floats]) -> Floats:
    """Leaving neuron i out multiplies the determinant by entry (i, i) of the inverse."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    factors, failures = zip(
        *(dpotrf(each.T, overwrite_a=True) for each in correlations), strict=True
    )
    if any(failures):
        raise UndefinedError("neural complexity needs neurons that are not exact copies")
    # With R = U'U, the integration is -sum(log U_ii), and the inverse's diagonal is that of VV',
    # where V is the inverse of U.
    inverses = np.array([dtrtri(factor, overwrite_c=True)[0].T for factor in factors])
    precisions = np.einsum("kji,kji->ki", inverses, inverses)
    return np.log2(precisions / inverses.diagonal(axis1=1, axis2=2) ** 2).mean(axis=1) / 2
