"""Rank the compounds that could join a model."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg.lapack import dposv

from lesionlab.lesions.model import Model, compound_states, slopes
from lesionlab.lesions.options import count_candidates
from lesionlab.lesions.sample import Array, Compound, Sample
from lesionlab.lesions.solver import Problem, linearised

# From some compounds' states and their order, the gain of extending each by each element.
Gains = Callable[[Array, int], Array]

SHORTLIST = 48
_CERE_OFFSETS = np.outer([-1, 1], np.geomspace(0.002, 0.5, 16)).ravel()


def all_candidates(n_elements: int, order: int) -> list[Compound]:
    sizes = range(2, min(order, n_elements) + 1)
    return [members for size in sizes for members in combinations(range(n_elements), size)]


def best_candidates(
    sample: Sample, model: Model, order: int, gains: Gains, keep: int
) -> list[Compound]:
    """The ``keep`` new compounds of the highest gain.

    Each order extends the model's compounds and the best of the order below. That covers every
    pair, and in small systems every compound.
    """
    n = sample.n_elements
    breadth = max(keep, min(512, 2**27 // (n * sample.size)))
    stems: list[Compound] = [(element,) for element in range(n)]
    found: dict[Compound, float] = {}
    for size in range(2, min(order, n) + 1):
        states = sample.intact if size == 2 else compound_states(sample.intact, stems)
        grid = gains(states, size)
        np.put_along_axis(grid, np.array(stems), -np.inf, axis=1)
        wanted = size * (breadth if size < order else keep + len(model.compounds))
        level: dict[Compound, float] = {}
        for index in np.argsort(-grid, axis=None, kind="stable")[:wanted].tolist():
            stem, element = stems[index // n], index % n
            if element not in stem:
                level.setdefault(tuple(sorted((*stem, element))), grid.flat[index])
        found |= level
        stems = sorted({*list(level)[:breadth], *(c for c in model.compounds if len(c) == size)})
    fresh = [compound for compound in found if compound not in model.compounds]
    return sorted(fresh, key=lambda compound: -found[compound])[:keep]


def score_test(sample: Sample, model: Model, order: int) -> dict[Compound, float]:
    """How far the loss should fall when a compound joins and everything is refitted."""
    if count_candidates(sample.n_elements, order) <= SHORTLIST:
        listed = [c for c in all_candidates(sample.n_elements, order) if c not in model.compounds]
    else:
        position = model.position(sample.intact)
        residual, slope = sample.target - model.curve(position), slopes(position, model.rises)
        gains = _rough_scores(sample, residual, slope)
        listed = best_candidates(sample, model, order, gains, SHORTLIST)
    _, hessian, descent = linearised(sample, model, tuple(listed))
    new = slice(len(model.c), len(model.c) + len(listed))
    old = np.r_[: new.start, new.stop : len(hessian)]
    shared = hessian[old]
    projection = dposv(shared[:, old], shared[:, new])[1]
    pull = descent[new] - descent[old] @ projection
    curvature = hessian.diagonal()[new] - (shared[:, new] * projection).sum(axis=0)
    return dict(zip(listed, (pull**2 / curvature).tolist(), strict=True))


def pruned(sample: Sample, rich: Model) -> list[Model]:
    """Starts with 1, 2, ... of a model's compounds, left by dropping the least needed in turn."""
    _, hessian, _ = linearised(sample, rich)
    n, c = sample.n_elements, rich.c.copy()
    inverse = dposv(hessian, np.eye(len(hessian)))[1][: len(c), : len(c)]
    kept, starts = list(range(n, len(c))), []
    while kept:
        compounds = tuple(rich.compounds[term - n] for term in kept)
        starts.append(replace(rich, compounds=compounds, c=c[[*range(n), *kept]]))
        dropped = kept.pop(int((c[kept] ** 2 / inverse.diagonal()[kept]).argmin()))
        shift = inverse[dropped] / inverse[dropped, dropped]
        c = c - shift * c[dropped]
        inverse = inverse - np.outer(shift, inverse[dropped])
    return starts[::-1]


def straight_scores(sample: Sample, model: Model) -> Gains:
    """Rough scores for the model's terms with a straight f, which has no flat part to hide in."""
    problem = Problem(sample, model.compounds)
    residual = sample.target - problem.linear_start()[0] @ problem.terms
    residual -= np.average(residual, weights=sample.count)
    return _rough_scores(sample, residual, np.ones(sample.size))


def _rough_scores(sample: Sample, residual: Array, slope: Array) -> Gains:
    """The score test, with centring in place of the projection."""
    pull = residual * slope * sample.count
    weight = slope**2 * sample.count + 1e-12

    def deviations(states: Array) -> Array:
        return (states - (states @ weight / weight.sum())[:, None]) ** 2

    weighted, pulled = deviations(sample.intact) * weight, sample.intact * pull
    return lambda states, _: (states @ pulled.T) ** 2 / (deviations(states) @ weighted.T + 1e-9)


def linear_cere(sample: Sample, model: Model) -> Gains:
    """Equations 7 and 8, on the residual p - f(m.c), which has no units of its own."""
    residual = sample.target - model.predict(sample.intact)
    return lambda states, size: (
        2.0**-size * _mean_where_intact(sample, states, residual[None])[0] ** 2
    )


def cere(sample: Sample, model: Model) -> Gains:
    """Equation 4, at the best of a grid of contributions."""
    position = model.position(sample.intact)
    errors = [(model.curve(position + at) - sample.target) ** 2 for at in (0, *_CERE_OFFSETS)]
    falls = errors[0] - np.array(errors[1:])
    return lambda states, size: 2.0**-size * _mean_where_intact(sample, states, falls).max(axis=0)


def _mean_where_intact(sample: Sample, states: Array, values: Array) -> Array:
    """Each row of ``values``, averaged where each extended compound is intact."""
    weighted = sample.intact * sample.count
    matches = np.maximum(states @ weighted.T, 1e-12)
    return np.array([states @ (weighted * row).T for row in values]) / matches
