"""Rank the compounds that could join a model."""

from collections.abc import Callable, Sequence
from itertools import combinations
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.lesions.fca.model import Model, compound_states
from lesionlab.lesions.fca.options import MAX_AUTO_COMPOUNDS, count_candidates
from lesionlab.lesions.fca.solver import Start, StraightFits, Tangent, descend
from lesionlab.lesions.observations import Compound, Sample

# From some compounds' states and their order, the gain of extending each by each element.
Gains = Callable[[Floats, int], Floats]

SHORTLIST = 48
_PRUNING_DAMPING = 0.2
_COST_BEFORE_REFIT = 0.05
_CERE_OFFSETS = np.outer([-1, 1], np.geomspace(0.002, 0.5, 16)).ravel()


def all_candidates(n_elements: int, order: int) -> tuple[Compound, ...]:
    sizes = range(2, min(order, n_elements) + 1)
    return tuple(members for size in sizes for members in combinations(range(n_elements), size))


def best_candidates(
    sample: Sample, model: Model, order: int, gains: Gains, keep: int
) -> list[Compound]:
    """The ``keep`` new compounds of the highest gain.

    Each order extends the model's compounds and the best of the order below. That covers every
    pair, and in small systems every compound.
    """
    n = sample.n_elements
    breadth = max(keep, min(512, 2**27 // (n * sample.size)))
    stems = np.arange(n)[:, None]
    found: dict[Compound, float] = {}
    for size in range(2, min(order, n) + 1):
        states = sample.intact if size == 2 else compound_states(sample.intact, stems.tolist())
        grid = gains(states, size)
        np.put_along_axis(grid, stems, -np.inf, axis=1)
        # A compound turns up once for each of its stems, and counts with its highest gain.
        wanted = size * (breadth if size < order else keep + len(model.compounds))
        top = _highest(grid.ravel(), min(wanted, len(stems) * (n + 1 - size)))
        members = np.sort(np.column_stack([stems[top // n], top % n]))
        level: dict[Compound, float] = {}
        for compound, gain in zip(members.tolist(), grid.ravel()[top].tolist(), strict=True):
            level.setdefault(tuple(compound), gain)
        found |= level
        if size < order:
            own = (compound for compound in model.compounds if len(compound) == size)
            stems = np.array(sorted({*list(level)[:breadth], *own}))
    fresh = [compound for compound in found if compound not in model.compounds]
    return sorted(fresh, key=found.__getitem__, reverse=True)[:keep]


def _highest(values: Floats, count: int) -> Indices:
    """The indices of the highest values, from the top down."""
    cut = max(len(values) - count, 0)
    top = (values >= np.partition(values, cut)[cut]).nonzero()[0]
    return top[(-values[top]).argsort(kind="stable")[:count]]


def extensions(sample: Sample, models: Sequence[Model], order: int, keep: int) -> list[Start]:
    """The ``keep`` likeliest models with one compound more than one of these, by a score test."""
    scored = []
    for model in models:
        tangent = Tangent(sample, model)
        if count_candidates(sample.n_elements, order) <= SHORTLIST:
            listed = [
                c for c in all_candidates(sample.n_elements, order) if c not in model.compounds
            ]
        else:
            gains = _RoughScores(sample, tangent.slope).of(tangent.residual)
            listed = best_candidates(sample, model, order, gains, SHORTLIST)
        if listed:
            falls, borders = tangent.score(compound_states(sample.intact, listed))
            scored += [
                (model.loss - falls[i], model, listed[i], tangent.inverse_on_c, borders[i])
                for i in _highest(falls, keep).tolist()
            ]
    starts: dict[frozenset[Compound], Start] = {}
    for _, model, compound, parent_inverse, border in sorted(scored, key=itemgetter(0)):
        compounds = (*model.compounds, compound)
        if len(starts) < keep and frozenset(compounds) not in starts:
            inverse = border[:, None] * border
            inverse[:-1, :-1] += parent_inverse
            starts[frozenset(compounds)] = Start(model.with_compounds(compounds), inverse)
    return list(starts.values())


def pruned(sample: Sample, model: Model) -> list[Start]:
    """Starts with 1, 2, ... of a model's compounds, left by dropping the least needed in turn.

    The other terms make up for each loss by a damped linear step, because a long one lands in a
    worse minimum. Once those steps have cost enough, the model is fitted again.
    """
    n, starts, cost = sample.n_elements, [], 0.0
    inverse = Tangent(sample, model, _PRUNING_DAMPING).inverse_on_c
    while model.compounds:
        if cost > _COST_BEFORE_REFIT * model.loss:
            model, cost = descend(sample, Start(model, inverse)), 0.0
            inverse = Tangent(sample, model, _PRUNING_DAMPING).inverse_on_c
        compounds, c = model.compounds, model.c
        if len(compounds) <= MAX_AUTO_COMPOUNDS:
            starts.append(Start(model, inverse))
        costs = (c**2 / inverse.diagonal())[n:]
        weakest = int(costs.argmin())
        cost += costs[weakest]
        compounds, term = compounds[:weakest] + compounds[weakest + 1 :], n + weakest
        kept, shift = np.arange(len(c)) != term, inverse[term] / inverse[term, term]
        model = model._replace(compounds=compounds, c=(c - shift * c[term])[kept])
        inverse = (inverse - shift[:, None] * inverse[term])[kept][:, kept]
    return starts[::-1]


def straight_starts(sample: Sample, order: int) -> Callable[[Model], Start]:
    """Extends a model as is best under a straight f, which has no flat part to hide a misfit in."""
    fits, scores = StraightFits(sample), _RoughScores(sample, np.ones(sample.size))

    def start(model: Model) -> Start:
        residual = sample.target - fits.start(model.compounds).model.position(sample.intact)
        residual -= residual @ sample.weight / sample.size
        best = best_candidates(sample, model, order, scores.of(residual), keep=1)
        return fits.start((*model.compounds, *best))

    return start


class _RoughScores:
    """The score test, with centring in place of the projection. It only ranks, so in float32."""

    def __init__(self, sample: Sample, slope: Floats) -> None:
        self._intact, self._slope = sample.intact.astype(np.float32), slope * sample.weight
        self._weight = (slope * self._slope + 1e-12).astype(np.float32)
        self._spread = self._weighted_squares(self._intact)
        self._of_pairs = self._spread @ self._spread.T

    def _weighted_squares(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        squares = states - (states @ self._weight / self._weight.sum())[:, None]
        squares *= squares
        squares *= np.sqrt(self._weight)
        return squares

    def of(self, residual: Floats) -> Gains:
        pulled = self._intact * (residual * self._slope).astype(np.float32)

        def gains(states: Floats, size: int) -> Floats:
            if size == 2:
                return (self._intact @ pulled.T) ** 2 / (self._of_pairs + 1e-9)
            stems = states.astype(np.float32)
            return (stems @ pulled.T) ** 2 / (self._weighted_squares(stems) @ self._spread.T + 1e-9)

        return gains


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


def _mean_where_intact(sample: Sample, states: Floats, values: Floats) -> Floats:
    """Each row of ``values``, averaged where each extended compound is intact."""
    weighted = sample.intact * sample.count
    matches = np.maximum(states @ weighted.T, 1e-12)
    return np.array([states @ (weighted * row).T for row in values]) / matches
