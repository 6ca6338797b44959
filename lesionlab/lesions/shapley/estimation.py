"""Estimate Shapley values from a table that lacks configurations.

The values are linear in performance, so they add up over three parts: the mean of a few FCAs with
pairs, a Gaussian process through the residuals, and what is left at the observed configurations.
"""

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.designs import full_design
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.model_choice import held_out_predictions, select
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.fca.solver import converged
from lesionlab.lesions.observations import Sample
from lesionlab.lesions.shapley.errors import design_variance, gap_variance, shared_variance
from lesionlab.lesions.shapley.exact import weighted_sums, without_diagonal

_MOST_LISTED = 16
_MOST_PROCESS_ROWS = 1200
_DECAYS = (2.0, 6.0)
_NUGGETS = np.geomspace(1e-3, 1e3, 13)


def estimate(sample: Sample, seed: int, *, pairs: bool) -> tuple[Floats, Floats]:
    """The values and their variances."""
    options = FcaOptions(order=2)
    selection = select(sample, options, seed)
    held_out = held_out_predictions(sample, selection, options, seed)
    if sample.nmse(held_out) >= 1:
        raise UndefinedError(
            "The model behind an estimate of Shapley values predicts held-out configurations no "
            "better than their mean does. Add configurations, or use sample_shapley."
        )
    # A part of a table leaves the pairs in doubt, and the mean of several choices errs less.
    largest = selection.trials[-1].models if selection.trials else []
    models = [selection.model, *(converged(sample, model) for model in largest)]
    # The most and least lesioned configurations weigh most in Shapley values.
    extremity = np.abs(sample.intact.mean(axis=0) - 0.5)
    order = np.argsort(-extremity, kind="stable")
    parts = np.split(order, range(_MOST_PROCESS_ROWS, len(order), _MOST_PROCESS_ROWS))
    kept, centres = parts[0], sample.intact[:, parts[0]]
    residual = sample.target[kept] - _mean_prediction(models, centres)
    relevance = np.mean([_relevance(model, sample) for model in models], axis=0)
    decay, smoother = _gaussian_process(centres, residual, relevance)

    def values_of(table: Sample, fits: list[Model], observed: list[Indices]) -> Floats:
        residual = table.target - _mean_prediction(fits, table.intact)
        amounts = smoother @ residual[kept]
        values = _of_models(fits, sample.n_elements, seed, pairs=pairs)
        for rows in observed:
            masks = sample.intact[:, rows]
            left = residual[rows] - np.exp(-_distances(masks, centres, decay)) @ amounts
            binary = (masks % 1 == 0).all(axis=0)
            values += weighted_sums(masks[:, binary], left[binary], pairs=pairs)
        return values + _of_process(centres, decay, amounts, pairs=pairs)

    def roughly(table: Sample) -> Floats:
        return values_of(table, [converged(table, selection.model)], [kept])

    misses = sample.target - held_out
    least = 0 if pairs else design_variance(sample, misses)
    gaps = np.maximum(gap_variance(sample, misses, 2 if pairs else 1), least)
    return values_of(sample, models, parts), gaps + shared_variance(sample, roughly)


def _mean_prediction(models: list[Model], intact: Floats) -> Floats:
    return np.mean([model.predict(intact) for model in models], axis=0)


def _of_models(models: list[Model], n: int, seed: int, *, pairs: bool) -> Floats:
    if n <= _MOST_LISTED:
        masks = np.ascontiguousarray(full_design(n).T, np.float64)
        return weighted_sums(masks, _mean_prediction(models, masks), pairs=pairs)
    rng = np.random.default_rng(seed)
    count = int(np.clip(2**24 // n ** (1 + pairs), 512, 16384)) // len(models)
    return np.mean([_sampled(model, n, count, rng, pairs=pairs) for model in models], axis=0)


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


def _sampled(model: Model, n: int, count: int, rng: np.random.Generator, *, pairs: bool) -> Floats:
    """The same integral for a model with pairs, from configurations at evenly spaced chances."""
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
