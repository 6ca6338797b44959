"""Choose compounds, and how many."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.fca.compound_search import Search
from lesionlab.lesions.fca.held_out import Folds, stepped
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.options import FEWEST_TO_HOLD_OUT, FcaOptions
from lesionlab.lesions.fca.solver import converged
from lesionlab.lesions.observations import Sample

LEAST_FALL = 0.02
ERROR_FLOOR = 1e-3  # Falls far below this are the spline's own error, not the data's.
PATIENCE = 3
MAX_STATES = 2**27
BEAM_WIDTH = 5


@dataclass(frozen=True)
class Trial:
    """How the models with some number of compounds do on held-out configurations."""

    models: list[Model]  # One for each fold.
    predicted: Floats
    shares: Floats  # Of the normalised error, with f smooth or in steps, whichever errs less.
    is_sharp: bool  # The steps err less.

    @property
    def is_threshold(self) -> bool:
        """Whether f makes nine tenths of its rise within a fifth of its range."""
        heights = np.array([model.curve(np.linspace(0, 1, 21)) for model in self.models])
        steepest = (heights[:, 4:] - heights[:, :-4]).max(axis=1)
        return bool(steepest.sum() > 0.9 * np.ptp(heights, axis=1).sum())


@dataclass(frozen=True)
class Selection:
    """The chosen model, the errors by number of compounds on the way, and any trials that chose."""

    model: Model
    errors: dict[int, float]
    trials: list[Trial]


def select(sample: Sample, options: FcaOptions, seed: int) -> Selection:
    search = Search(options, np.random.default_rng(seed))
    wanted = options.slots(sample.n_elements)
    trials: list[Trial] = []
    if wanted and options.compounds == "auto":
        wanted, trials = _cross_validated_count(sample, search, seed)
    models: Iterator[Model]
    if wanted and options.compounds == "all":
        models = search.none_and_all(sample, BEAM_WIDTH)
    else:
        models = islice(search.path(sample, BEAM_WIDTH), wanted + 1)
    errors = {}
    for model in models:
        is_last = len(model.compounds) == wanted > 0
        if is_last and options.recipe != "paper" and options.compounds != "all":
            model = converged(sample, model)
        error = errors[len(model.compounds)] = sample.nmse(model.predict(sample.intact))
        if options.compounds != "auto" and error <= (options.target_error or -1):
            break
    return Selection(model, errors, trials)


def held_out_predictions(
    sample: Sample, selection: Selection, options: FcaOptions, seed: int
) -> Floats:
    """From the folds that chose the number of compounds, if any did."""
    if selection.trials:
        return selection.trials[len(selection.model.compounds)].predicted
    folds = Folds.drawn(sample, seed)
    return folds.predictions(fold_models(folds, options, seed))


def fold_models(folds: Folds, options: FcaOptions, seed: int) -> list[Model]:
    """A model for each fold, with the whole selection run inside it."""
    return [select(training, options, seed).model for training in folds.training]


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


def _cross_validated_count(sample: Sample, search: Search, seed: int) -> tuple[int, list[Trial]]:
    """Add compounds while each lowers the held-out error by 2%, selecting inside every fold.

    The folds settle only how many, and do that as well without a beam.
    """
    if sample.size < FEWEST_TO_HOLD_OUT:
        return _count_at_face_value(sample, search), []
    options, folds = search.options, Folds.drawn(sample, seed)
    room = min(training.size for training in folds.training) - sample.n_elements - 1
    most = max(min(options.slots(sample.n_elements), room), 0)
    paths = [islice(search.path(training, width=1), most + 1) for training in folds.training]
    trials: list[Trial] = []
    best = 0
    for count, models in enumerate(zip(*paths, strict=False)):
        trials.append(_trial(folds, list(models)))
        if _beats(trials[count], trials[best], count - best):
            best = count
        if count - best >= PATIENCE or trials[best].shares.sum() <= (options.target_error or -1):
            break
    return best, trials


def _trial(folds: Folds, models: list[Model]) -> Trial:
    predicted, sample = folds.predictions(models), folds.sample
    smooth, steps = map(sample.squares, (predicted, folds.predictions(models, stepped)))
    is_sharp = bool(steps.sum() < smooth.sum())
    return Trial(models, predicted, (steps if is_sharp else smooth) / sample.count.sum(), is_sharp)


def _beats(larger: Trial, smaller: Trial, added: int) -> bool:
    falls = smaller.shares - larger.shares
    needed = added * LEAST_FALL * (smaller.shares.sum() + ERROR_FLOOR)
    # One extreme configuration can hold most of the error, and be predicted better by luck.
    is_shared = falls.sum() - falls.max() > needed / 2
    if not (falls.sum() > needed and is_shared and larger.shares.sum() < 1):
        return False
    # At a step the error is a few configurations on the wrong side, which is luck too.
    if smaller.is_threshold and _t_value(falls) < 2.5:
        return False
    is_halved = falls.sum() > smaller.shares.sum() / 2 and not larger.is_sharp
    nearer = np.sqrt(smaller.shares) - np.sqrt(larger.shares)
    return bool(not smaller.is_sharp or is_halved or _t_value(nearer) > 2)


def _t_value(values: Floats) -> float:
    return float(values.mean() * np.sqrt(len(values)) / values.std())


def _count_at_face_value(sample: Sample, search: Search) -> int:
    """A tiny table has nothing to hold out, so there a compound must halve the training error."""
    most = min(search.options.slots(sample.n_elements), sample.size - sample.n_elements - 1)
    models = islice(search.path(sample, width=1), max(most, 0) + 1)
    errors = [sample.nmse(model.predict(sample.intact)) for model in models]
    best = 0
    for count, error in enumerate(errors):
        if errors[best] - error > (count - best) * (errors[best] + ERROR_FLOOR) / 2:
            best = count
    return best
