"""Rules that choose the most informative configurations to run next."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.lesions.designs import full_design, random_design
from lesionlab.lesions.fca.compound_ranking import extensions
from lesionlab.lesions.fca.model import Model, ramps, term_states
from lesionlab.lesions.fca.model_choice import select
from lesionlab.lesions.fca.options import FcaOptions
from lesionlab.lesions.fca.solver import RIDGE
from lesionlab.lesions.fca.solver_kernels import N_RISES, ROUGHNESS
from lesionlab.lesions.observations import Cleaner, Sample, configuration_keys

_MOST_LISTED = 12
_DRAWN = 1000
# An early fit is overconfident. These floors keep the design exploring where f looks flat.
_LEAST_SLOPE = 0.05
_LEAST_NOISE = 0.1


class _Variances:
    """The variance of a linear model's prediction for each column of a pool, as they are run."""

    def __init__(self, information: Floats, pool: Floats) -> None:
        self._pool, self._covariance = pool, np.linalg.inv(information)
        self._variances = np.einsum("ij,ij->j", self._covariance @ pool, pool)

    def _observe(self, index: int) -> tuple[Floats, Floats]:
        """The vector whose outer product the covariance loses, and its image in the pool."""
        lost = self._covariance @ self._pool[:, index]
        lost /= np.sqrt(1 + lost @ self._pool[:, index])
        shared = lost @ self._pool
        self._covariance -= lost[:, None] * lost
        self._variances -= shared**2
        return lost, shared


class _Coverage(_Variances):
    """Before any fit: both extremes, and then what a linear model would know least about."""

    def __init__(self, intact: Floats, pool: Floats) -> None:
        seen, rows = (np.vstack([masks.T - 0.5, np.ones(len(masks))]) for masks in (intact, pool))
        super().__init__(seen @ seen.T + 0.01 * np.eye(len(seen)), rows)
        totals = pool.sum(axis=1)
        self._first = np.zeros(len(pool))
        self._first[[totals.argmin(), totals.argmax()]] = 1e9, 2e9

    def gains(self) -> Floats:
        return self._first + self._variances

    def add(self, index: int) -> None:
        self._observe(index)


class _IOptimal(_Variances):
    """The fall in the variance of the predictions, summed over the pool."""

    def __init__(self, sample: Sample, model: Model, pool: Floats, order: int) -> None:
        # The likeliest compounds that the model lacks count as unknowns too, so they can be found.
        likely = extensions(sample, [model], order, sample.n_elements // 2) if order > 1 else []
        compounds = (*model.compounds, *(start.model.compounds[-1] for start in likely))

        def gradients(intact: Floats) -> Floats:
            position = np.clip(model.position(intact), 0, 1)
            slope = model.slope(position) + _LEAST_SLOPE
            return np.concatenate([term_states(intact, compounds) * slope, ramps(position)])

        seen, rows = gradients(sample.intact), gradients(pool)
        n_terms, noise = len(seen) - N_RISES, max(model.noise, _LEAST_NOISE)
        information = (seen * sample.count) @ seen.T
        information[:n_terms, :n_terms] += noise * RIDGE * n_terms * np.eye(n_terms)
        information[n_terms:, n_terms:] += noise * ROUGHNESS
        super().__init__(information, rows)
        self._moments, solved = rows @ rows.T, self._covariance @ rows
        self._explained = np.einsum("ij,ij->j", self._moments @ solved, solved)

    def gains(self) -> Floats:
        return self._explained / (1 + self._variances)

    def add(self, index: int) -> None:
        lost, shared = self._observe(index)
        image = self._moments @ lost
        remaining = self._covariance @ image @ self._pool
        self._explained -= shared * (2 * remaining + shared * (lost @ image))


class _Distance:
    """Equation 3: how far each prediction is from the nearest known performance."""

    def __init__(self, sample: Sample, model: Model, pool: Floats, order: int) -> None:
        self._predicted = model.predict(pool)
        known = np.concatenate([[-np.inf], np.sort(sample.target), [np.inf]])
        above = np.searchsorted(known, self._predicted)
        self._gaps = np.minimum(known[above] - self._predicted, self._predicted - known[above - 1])

    def gains(self) -> Floats:
        return self._gaps

    def add(self, index: int) -> None:
        self._gaps = np.minimum(self._gaps, np.abs(self._predicted - self._predicted[index]))


def candidate_pool(n_elements: int, n_wanted: int, n_tried: int, seed: int) -> Floats:
    """Every configuration of a small system, or else a fresh draw with mixed lesion rates."""
    if n_elements <= _MOST_LISTED:
        return full_design(n_elements).astype(np.float64)
    size = max(_DRAWN, 4 * n_wanted, 2 * n_elements, n_tried + n_wanted)
    return random_design(n_elements, size, seed=seed).astype(np.float64)


def choose(
    intact: Floats,
    performance: Floats,
    pool: Floats,
    *,
    n: int,
    design: str,
    options: FcaOptions,
    seed: int,
) -> list[int]:
    """The indices of up to ``n`` rows of the pool that ``intact`` does not hold yet.

    ``performance`` is over (configuration, task). Until some task can be fitted, the choice is
    the least and most lesioned configurations, and then ones that vary every element.
    """
    order = np.random.default_rng(seed).permutation(len(pool))  # It breaks ties.
    pool = pool[order]
    unused = ~np.isin(configuration_keys(pool), configuration_keys(intact))
    rule = _Distance if design == "paper" else _IOptimal
    rules: list[Any] = [
        rule(
            sample, select(sample, options, seed).model, np.ascontiguousarray(pool.T), options.order
        )
        for sample in fittable_samples(intact, performance)
    ] or [_Coverage(intact, pool)]
    chosen = []
    for _ in range(min(n, unused.sum())):
        index = int(np.where(unused, sum(rule.gains() for rule in rules), -np.inf).argmax())
        unused[index] = False
        chosen.append(int(order[index]))
        for each in rules:
            each.add(index)
    return chosen


def fittable_samples(intact: Floats, performance: Floats) -> list[Sample]:
    """A sample for each task whose performance varies over more configurations than elements."""
    clean = Cleaner(np.arange(intact.shape[1]))
    scored = [scores for scores in performance.T if not np.isnan(scores).all()]
    samples = [clean(intact, scores) for scores in scored]
    return [sample for sample in samples if sample.spread and sample.size > sample.n_elements]


def next_batch(n_done: int, n_elements: int) -> int:
    """First enough for a fit. Then one at a time, and a twentieth more once the table is long."""
    return max(n_elements + 2 - n_done, n_done // 20, 1)


def replay(
    sample: Sample, design: str, sizes: Sequence[int], options: FcaOptions, seed: int
) -> list[float]:
    """Run a design with a finished table in place of experiments, and score it at each size."""
    pool, scores = np.ascontiguousarray(sample.intact.T), sample.target[:, None]
    shuffled = np.random.default_rng(seed).permutation(sample.size).tolist()
    taken: list[int] = []
    errors = []
    for size in (size for size in sizes if size <= sample.size):
        taken = shuffled[:size] if design == "random" else taken
        while len(taken) < size:
            n = min(next_batch(len(taken), sample.n_elements), size - len(taken))
            taken += choose(
                pool[taken],
                scores[taken],
                pool,
                n=n,
                design=design,
                options=options,
                seed=seed + len(taken),
            )
        model = select(sample.take(np.array(taken)), options, seed).model
        errors.append(sample.nmse(model.predict(sample.intact)))
    return errors
