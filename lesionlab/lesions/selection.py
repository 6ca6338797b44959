"""Choose compounds, and how many."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.errors import UndefinedError
from lesionlab.core.progress import progress_bar
from lesionlab.lesions import candidates
from lesionlab.lesions.model import N_RISES, Model
from lesionlab.lesions.options import FEWEST_TO_HOLD_OUT, FcaOptions, count_candidates
from lesionlab.lesions.paper import paper_fit
from lesionlab.lesions.sample import Array, Compound, Sample
from lesionlab.lesions.solver import fit_model

Fitter = Callable[[Sample, tuple[Compound, ...], Model | None], Model]

N_FOLDS = 5
LEAST_FALL = 0.02
ERROR_FLOOR = 1e-3  # Falls far below this are the spline's own error, not the data's.
PATIENCE = 3
BEAM_WIDTH = 5
MAX_STATES = 2**27

_BEAM_WORK = 2e7  # Multiplications in one step of a fit, for the whole beam.
_LOSS = attrgetter("loss")


@dataclass(frozen=True)
class Selection:
    """The chosen model, and the errors by number of compounds on the way to it."""

    model: Model
    errors: dict[int, float]
    held_out_errors: list[float]


def select(sample: Sample, options: FcaOptions, seed: int) -> Selection:
    rng = np.random.default_rng(seed)
    fitter: Fitter = fit_model if options.selection == "score" else _fit_warm_and_afresh
    if options.recipe == "paper":
        fitter = partial(paper_fit, rng=rng)
    wanted = options.slots(sample.n_elements)
    held_out: list[float] = []
    if wanted and options.compounds == "auto":
        wanted, held_out = _cross_validated_count(sample, options, fitter, rng)
    if wanted and options.compounds == "all":
        everything = tuple(candidates.all_candidates(sample.n_elements, options.order))
        fitter = _fit_warm_and_afresh if fitter is fit_model else fitter
        models = iter([simple := fitter(sample, (), None), fitter(sample, everything, simple)])
    else:
        models = islice(_path(sample, options, fitter, rng), wanted + 1)
    errors = {}
    for model in models:
        error = errors[len(model.compounds)] = sample.nmse(model.predict(sample.intact))
        if options.compounds != "auto" and error <= (options.target_error or -1):
            break
    return Selection(model, errors, held_out)


def _fit_warm_and_afresh(
    sample: Sample, compounds: tuple[Compound, ...], start: Model | None
) -> Model:
    fresh = fit_model(sample, compounds)
    return fresh if start is None else min(fresh, fit_model(sample, compounds, start), key=_LOSS)


def check_room(sample: Sample, options: FcaOptions) -> None:
    """Refuse a number of compounds that the configurations cannot determine, or memory hold."""
    wanted = options.slots(sample.n_elements)
    terms = sample.n_elements + options.fitted_at_once(sample.n_elements)
    if sample.size * terms > MAX_STATES:
        raise UndefinedError(
            f"{sample.size:,} configurations of {terms:,} elements and compounds exceed the limit "
            f"of {MAX_STATES:,} values. Use fewer compounds, or a random part of the table."
        )
    if options.compounds != "auto" and sample.size <= sample.n_elements + wanted:
        raise UndefinedError(
            f"{sample.size} distinct configurations are too few for {sample.n_elements} elements "
            f"and {wanted} compounds. Ask for fewer compounds, or for 'auto'."
        )


def held_out_predictions(sample: Sample, options: FcaOptions, n_folds: int, seed: int) -> Array:
    """Predict each configuration from the other folds, with the whole selection run inside them."""
    predicted = np.empty(sample.size)
    folds = _folds(sample, n_folds, np.random.default_rng(seed))
    with progress_bar("cross-validating", total=len(folds), unit="folds") as progress:
        for held in folds:
            model = select(sample.take(~held), options, seed).model
            predicted[held] = model.predict(sample.intact[:, held])
            progress.update()
    return predicted


def _folds(sample: Sample, n_folds: int, rng: np.random.Generator) -> list[NDArray[np.bool_]]:
    fold = rng.permutation(sample.size) % n_folds
    return [fold == index for index in range(min(n_folds, sample.size))]


def _cross_validated_count(
    sample: Sample, options: FcaOptions, fitter: Fitter, rng: np.random.Generator
) -> tuple[int, list[float]]:
    """Add compounds while each lowers the held-out error by 2%, selecting inside every fold.

    A tiny table has nothing to spare, so there a compound must halve the training error.
    """
    tiny = sample.size < FEWEST_TO_HOLD_OUT
    parts = [(sample.take(~held), sample.take(held)) for held in _folds(sample, N_FOLDS, rng)]
    parts = [(sample, sample)] if tiny else parts
    room = min(training.size for training, _ in parts) - sample.n_elements - 1
    most = max(min(options.slots(sample.n_elements), room), 0)
    paths = [islice(_path(training, options, fitter, rng), most + 1) for training, _ in parts]
    errors: list[float] = []
    best = 0
    for count, models in enumerate(zip(*paths, strict=False)):
        squares = sum(
            held.error(model.predict(held.intact))
            for model, (_, held) in zip(models, parts, strict=True)
        )
        errors.append(squares / sample.count.sum())
        needed = (count - best) * (0.5 if tiny else LEAST_FALL) * (errors[best] + ERROR_FLOOR)
        if errors[best] - errors[count] > needed:
            best = count
        if count - best >= PATIENCE or errors[best] <= (options.target_error or -1):
            break
    return best, [] if tiny else errors


def _path(
    sample: Sample, options: FcaOptions, fitter: Fitter, rng: np.random.Generator
) -> Iterator[Model]:
    """The best model found with no compound, with one, with two, and so on."""
    model = fitter(sample, (), None)
    yield model
    if options.selection == "score":
        yield from _beam_search(sample, model, options.order, fitter)
        return
    propose = _proposals(sample, model, options, fitter, rng)
    while proposed := propose(model):
        fits = [fitter(sample, (*model.compounds, compound), model) for compound in proposed]
        model = min(fits, key=_LOSS)
        yield model


def _beam_search(sample: Sample, start: Model, order: int, fitter: Fitter) -> Iterator[Model]:
    """Keep several models, because the best pair alone is often not among the best few together.

    Large tables get a narrower beam: fits cost more there, and the score test errs less.
    """
    width = int(
        np.clip(_BEAM_WORK // (sample.size * (sample.n_elements + N_RISES) ** 2), 1, BEAM_WIDTH)
    )
    beam, from_above = [start], iter(_pruned_starts(sample, start))
    while trials := _likeliest_extensions(sample, beam, order, 2 * width):
        # A warm start stays in its parent's local minimum, and a model without a paradoxical pair
        # hides the misfit where its f is flat. So two more children come from elsewhere.
        gains = candidates.straight_scores(sample, beam[0])
        straight = candidates.best_candidates(sample, beam[0], order, gains, keep=1)
        trials += [((*beam[0].compounds, compound), None) for compound in straight]
        trials += [(model.compounds, model) for model in islice(from_above, 1)]
        children: dict[frozenset[Compound], Model] = {}
        for child in sorted((fitter(sample, *trial) for trial in trials), key=_LOSS):
            children.setdefault(frozenset(child.compounds), child)
        beam = list(children.values())[:width]
        yield beam[0]


def _likeliest_extensions(
    sample: Sample, beam: list[Model], order: int, count: int
) -> list[tuple[tuple[Compound, ...], Model | None]]:
    expected = sorted(
        (model.loss - gain, rank, (*model.compounds, compound))
        for rank, model in enumerate(beam)
        for compound, gain in candidates.score_test(sample, model, order).items()
    )
    trials: dict[frozenset[Compound], tuple[tuple[Compound, ...], Model | None]] = {}
    for _, rank, compounds in expected:
        if len(trials) < count:
            trials.setdefault(frozenset(compounds), (compounds, beam[rank]))
    return list(trials.values())


def _pruned_starts(sample: Sample, start: Model) -> list[Model]:
    """Where a fit of every pair is cheap and well determined, that fit pruned to each size."""
    terms = sample.n_elements + count_candidates(sample.n_elements, 2)
    if sample.size < 2 * terms or sample.size * terms**2 > 10 * _BEAM_WORK:
        return []
    pairs = tuple(candidates.all_candidates(sample.n_elements, 2))
    return candidates.pruned(sample, _fit_warm_and_afresh(sample, pairs, start))


def _proposals(
    sample: Sample, start: Model, options: FcaOptions, fitter: Fitter, rng: np.random.Generator
) -> Callable[[Model], list[Compound]]:
    """For the paper's methods, what to try next on a model."""
    if options.selection in ("linear-cere", "cere"):
        gains = candidates.cere if options.selection == "cere" else candidates.linear_cere
        return lambda model: candidates.best_candidates(
            sample, model, options.order, gains(sample, model), keep=1
        )
    if options.selection == "random":
        return lambda model: candidates.best_candidates(
            sample,
            model,
            options.order,
            lambda states, _: rng.random((len(states), sample.n_elements)),
            keep=1,
        )
    listed = candidates.all_candidates(sample.n_elements, options.order)
    if options.selection == "greedy":
        return lambda model: [compound for compound in listed if compound not in model.compounds]
    size = np.abs(fitter(sample, tuple(listed), start).c[sample.n_elements :])
    ranked = [listed[index] for index in np.argsort(-size, kind="stable")]
    return lambda model: ranked[len(model.compounds) :][:1]
