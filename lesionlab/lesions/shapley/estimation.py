"""Estimate Shapley values from a table that lacks configurations.

The values are linear in performance, so they add up over three parts: an FCA with pairs, a
Gaussian process through its residuals, and what is left at the observed configurations.
"""

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.designs import full_design
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.model_choice import held_out_predictions, select
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.fca.solver import converged
from lesionlab.lesions.observations import Sample
from lesionlab.lesions.shapley.errors import gap_variance, shared_variance
from lesionlab.lesions.shapley.exact import weighted_sums, without_diagonal

_MOST_LISTED = 16
_MOST_PROCESS_ROWS = 1200
_DECAYS = (2.0, 6.0)
_NUGGETS = np.geomspace(1e-3, 1e3, 13)


def estimate(sample: Sample, seed: int, *, pairs: bool) -> tuple[Floats, Floats]:
    """The values and their variances."""
    options = FcaOptions(order=2)
    selection = select(sample, options, seed)
    model = selection.model
    held_out = held_out_predictions(sample, selection, options, seed)
    if sample.nmse(held_out) >= 1:
        raise UndefinedError(
            "The model behind an estimate of Shapley values predicts held-out configurations no "
            "better than their mean does. Add configurations, or use sample_shapley."
        )
    # The most and least lesioned configurations weigh most in Shapley values.
    extremity = np.abs(sample.intact.mean(axis=0) - 0.5)
    kept = np.argsort(-extremity, kind="stable")[:_MOST_PROCESS_ROWS]
    centres, binary = sample.intact[:, kept], (sample.intact % 1 == 0).all(axis=0)
    residual = sample.target - model.predict(sample.intact)
    decay, smoother = _gaussian_process(centres, residual[kept], _relevance(model, sample))
    nearness = np.exp(-_distances(sample.intact, centres, decay))

    def values_of(table: Sample) -> Floats:
        fit = model if table is sample else converged(table, model)
        residual = table.target - fit.predict(table.intact)
        amounts = smoother @ residual[kept]
        left = (residual - nearness @ amounts)[binary]
        return (
            _of_model(fit, sample.n_elements, seed, pairs=pairs)
            + _of_process(centres, decay, amounts, pairs=pairs)
            + weighted_sums(sample.intact[:, binary], left, pairs=pairs)
        )

    values = values_of(sample)
    variance = gap_variance(sample, sample.target - held_out, 2 if pairs else 1)
    return values, variance + shared_variance(sample, values, values_of)


def _of_model(model: Model, n: int, seed: int, *, pairs: bool) -> Floats:
    if n > _MOST_LISTED:
        return _sampled(model, n, np.random.default_rng(seed), pairs=pairs)
    masks = np.ascontiguousarray(full_design(n).T, np.float64)
    return weighted_sums(masks, model.predict(masks), pairs=pairs)


def _relevance(model: Model, sample: Sample) -> Floats:
    sizes = np.abs(model.c)
    relevance = sizes[: sample.n_elements].copy()
    for members, size in zip(model.compounds, sizes[sample.n_elements :], strict=True):
        relevance[list(members)] += size
    relevance += 0.05 * relevance.mean()
    return relevance / relevance.sum()


def _distances(first: Floats, second: Floats, decay: Floats) -> Floats:
    return (decay @ first**2)[:, None] + decay @ second**2 - 2 * (first.T * decay) @ second


def _gaussian_process(
    centres: Floats, residual: Floats, relevance: Floats
) -> tuple[Floats, Floats]:
    """Each element's rate of decay, and the matrix from residuals to the centres' coefficients.

    Both are those of the least leave-one-out error.
    """
    distances = _distances(centres, centres, relevance)
    fits = []
    for decay in _DECAYS:
        values, vectors = np.linalg.eigh(np.exp(-decay * distances))
        inverse = 1 / (values[:, None] + _NUGGETS)
        amounts = vectors @ (inverse * (residual @ vectors)[:, None])
        errors = ((amounts / (vectors**2 @ inverse)) ** 2).sum(axis=0)
        fits.append((errors.min(), decay, vectors, inverse[:, errors.argmin()]))
    _, decay, vectors, inverse = min(fits, key=lambda fit: fit[0])
    return decay * relevance, (vectors * inverse) @ vectors.T


def _of_process(centres: Floats, decay: Floats, amounts: Floats, *, pairs: bool) -> Floats:
    """A Shapley value is an element's mean effect when each other is intact with chance q,
    integrated over q (Owen 1972). The kernel is a product over elements, so the mean is too."""
    intact, lesioned = (np.exp(-decay[:, None] * (state - centres) ** 2) for state in (1, 0))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    total = np.zeros((len(decay),) * (1 + pairs))
    for chance, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        factors = lesioned + chance * (intact - lesioned)
        effects, means = (intact - lesioned) / factors, weight * amounts * factors.prod(axis=0)
        total += (effects * means) @ effects.T if pairs else effects @ means
    return without_diagonal(total) if pairs else total


def _sampled(model: Model, n: int, rng: np.random.Generator, *, pairs: bool) -> Floats:
    """The same integral for a model with pairs, from configurations at evenly spaced chances."""
    count = int(np.clip(2**24 // n ** (1 + pairs), 512, 16384))
    intact = (rng.random((n, count)) < (np.arange(count) + 0.5) / count).astype(np.float64)
    coupling = np.zeros((n, n))
    for members, value in zip(model.compounds, model.c[n:], strict=True):
        coupling[members] = coupling[members[::-1]] = value
    curve, sign, position = model.curve, 1 - 2 * intact, model.position(intact)
    shift = sign * (model.c[:n, None] + coupling @ intact)
    change = curve(position + shift) - curve(position)
    if not pairs:
        values = (sign * change).mean(axis=1)
        gap = np.diff(model.predict(np.tile([0.0, 1.0], (n, 1)))) - values.sum()
        return values + gap * np.abs(values) / (np.abs(values).sum() or 1)
    index = np.zeros((n, n))
    for element in range(1, n):
        others = slice(element)
        signs = sign[element] * sign[others]
        both = position + shift[element] + shift[others] + signs * coupling[others, [element]]
        joint = curve(both) - curve(position) - change[element] - change[others]
        index[element, others] = (signs * joint).mean(axis=1)
    return index + index.T
