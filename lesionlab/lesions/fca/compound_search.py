"""Add compounds to a model, one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from lesionlab.lesions.fca import compound_ranking
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.options import FcaOptions, count_candidates
from lesionlab.lesions.fca.paper_solver import paper_fit
from lesionlab.lesions.fca.solver import (
    LOSS,
    Start,
    converged,
    descend,
    fit_model,
    fit_warm_and_afresh,
)
from lesionlab.lesions.fca.solver_kernels import N_RISES
from lesionlab.lesions.observations import Compound, Sample

_FEW = 8
_BEAM_WORK = 2e7  # Multiplications in the Hessians of a whole beam.


@dataclass(frozen=True)
class Search:
    """The solver and the selection that the options name."""

    options: FcaOptions
    rng: np.random.Generator

    def fit(
        self, sample: Sample, compounds: tuple[Compound, ...] = (), start: Model | None = None
    ) -> Model:
        if self.options.recipe == "paper":
            return paper_fit(sample, compounds, self.rng)
        if start is None:
            return fit_model(sample, compounds)
        return fit_warm_and_afresh(sample, compounds, start)

    def path(self, sample: Sample, width: int) -> Iterator[Model]:
        """The best model found with no compound, with one, with two, and so on."""
        model = self.fit(sample)
        yield model
        if self.options.selection == "score":
            yield from self._beam_search(sample, model, width)
            return
        propose = self._proposals(sample, model)
        while proposed := propose(model):
            fits = [self.fit(sample, (*model.compounds, compound), model) for compound in proposed]
            model = min(fits, key=LOSS)
            yield model

    def none_and_all(self, sample: Sample, width: int) -> Iterator[Model]:
        """The model with no compound, and that with every one.

        The deepest minima are found by adding compounds in turn, so the second also starts from
        the first few of two paths, and stays there rather than fit worse.
        """
        everything = compound_ranking.all_candidates(sample.n_elements, self.options.order)
        if self.options.recipe == "paper":
            yield from (self.fit(sample), self.fit(sample, everything))
            return
        yield (simple := self.fit(sample))
        by_size = replace(self, options=replace(self.options, selection="highest"))
        paths = self._beam_search(sample, simple, width), islice(by_size.path(sample, 1), 1, None)
        few = [
            _among(converged(sample, list(islice(path, _FEW))[-1]), everything) for path in paths
        ]
        fits = [self.fit(sample, everything, simple), *(converged(sample, each) for each in few)]

        def error(model: Model) -> float:
            return sample.nmse(model.predict(sample.intact))

        best = min(few, key=error)
        yield min((fit for fit in fits if error(fit) <= error(best)), key=LOSS, default=best)

    def _beam_search(self, sample: Sample, simple: Model, width: int) -> Iterator[Model]:
        """Keep several models, as the best pair alone is often not among the best few together.

        Large tables get a narrower beam: fits cost more there, and the score test errs less.
        """
        order, hessian_work = self.options.order, sample.size * (sample.n_elements + N_RISES) ** 2
        width = int(np.clip(_BEAM_WORK // hessian_work, 1, width))
        straight = compound_ranking.straight_starts(sample, order)
        beam, from_above = [simple], iter(_pruned_starts(sample, simple))
        while starts := compound_ranking.extensions(sample, beam, order, 2 * width):
            # A warm start stays in its parent's local minimum, and a model without a paradoxical
            # pair hides the misfit where its f is flat. So two more children come from elsewhere.
            starts += [straight(beam[0]), *islice(from_above, 1)]
            children: dict[frozenset[Compound], Model] = {}
            for child in sorted((self._fit_from(sample, start) for start in starts), key=LOSS):
                children.setdefault(frozenset(child.compounds), child)
            beam = list(children.values())[:width]
            yield beam[0]

    def _fit_from(self, sample: Sample, start: Start) -> Model:
        if self.options.recipe == "paper":
            return self.fit(sample, start.model.compounds)
        return descend(sample, start)

    def _proposals(self, sample: Sample, simple: Model) -> Callable[[Model], list[Compound]]:
        """For the paper's methods, what to try next on a model."""
        n, order, selection = sample.n_elements, self.options.order, self.options.selection
        gains: dict[str, Callable[[Sample, Model], compound_ranking.Gains]] = {
            "cere": compound_ranking.cere,
            "linear-cere": compound_ranking.linear_cere,
            "random": lambda *_: lambda states, _: self.rng.random((len(states), n)),
        }
        if selection in gains:
            return lambda model: compound_ranking.best_candidates(
                sample, model, order, gains[selection](sample, model), keep=1
            )
        listed = compound_ranking.all_candidates(n, order)
        if selection == "greedy":
            return lambda model: [each for each in listed if each not in model.compounds]
        size = np.abs(self.fit(sample, listed, simple).c[n:])
        ranked = [listed[index] for index in np.argsort(-size, kind="stable")]
        return lambda model: ranked[len(model.compounds) :][:1]


def _among(model: Model, compounds: tuple[Compound, ...]) -> Model:
    """The same model with all these compounds, of which those that it lacks contribute nothing."""
    n = len(model.c) - len(model.compounds)
    own = dict(zip(model.compounds, model.c[n:], strict=True))
    c = np.concatenate([model.c[:n], [own.get(compound, 0.0) for compound in compounds]])
    return model._replace(compounds=compounds, c=c)


def _pruned_starts(sample: Sample, simple: Model) -> list[Start]:
    """Where a fit of every pair is cheap and well determined, that fit pruned to each size."""
    terms = sample.n_elements + count_candidates(sample.n_elements, 2)
    if sample.size < 2 * terms or sample.size * terms**2 > 10 * _BEAM_WORK:
        return []
    pairs = compound_ranking.all_candidates(sample.n_elements, 2)
    return compound_ranking.pruned(sample, fit_warm_and_afresh(sample, pairs, simple))
