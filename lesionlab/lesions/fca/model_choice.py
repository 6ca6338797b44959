"""Choose compounds, and how many."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.core.progress import progress_bar
from lesionlab.lesions.fca.compound_ranking import all_candidates
from lesionlab.lesions.fca.compound_search import Search
from lesionlab.lesions.fca.model import Model
from lesionlab.lesions.fca.options import FEWEST_TO_HOLD_OUT, FcaOptions
from lesionlab.lesions.fca.solver import converged
from lesionlab.lesions.observations import Sample

N_FOLDS = 5
LEAST_FALL = 0.02
ERROR_FLOOR = 1e-3  # Falls far below this are the spline's own error, not the data's.
PATIENCE = 3
MAX_STATES = 2**27
BEAM_WIDTH = 5


@dataclass(frozen=True)
class Selection:
    """The chosen model, and the errors by number of compounds on the way to it."""

    model: Model
    errors: dict[int, float]
    held_out_errors: list[float]


def select(sample: Sample, options: FcaOptions, seed: int) -> Selection:
    search = Search(options, np.random.default_rng(seed))
    wanted = options.slots(sample.n_elements)
    held_out: list[float] = []
    if wanted and options.compounds == "auto":
        wanted, held_out = _cross_validated_count(sample, search)
    if wanted and options.compounds == "all":
        everything = all_candidates(sample.n_elements, options.order)
        models = iter([simple := search.fit(sample), search.fit(sample, everything, simple)])
    else:
        models = islice(search.path(sample, BEAM_WIDTH), wanted + 1)
    errors = {}
    for model in models:
        if len(model.compounds) == wanted > 0 and options.recipe != "paper":
            model = converged(sample, model)
        error = errors[len(model.compounds)] = sample.nmse(model.predict(sample.intact))
        if options.compounds != "auto" and error <= (options.target_error or -1):
            break
    return Selection(model, errors, held_out)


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


def held_out_predictions(sample: Sample, options: FcaOptions, n_folds: int, seed: int) -> Floats:
    """Predict each configuration from the other folds, with the whole selection run inside them."""
    predicted = np.empty(sample.size)
    folds = _folds(sample, n_folds, np.random.default_rng(seed))
    with progress_bar("cross-validating", total=len(folds), unit="folds") as progress:
        for held in folds:
            model = select(sample.take(~held), options, seed).model
            predicted[held] = model.predict(sample.intact[:, held])
            progress.update()
    return predicted


def _folds(sample: Sample, n_folds: int, rng: np.random.Generator) -> list[Mask]:
    fold = rng.permutation(sample.size) % n_folds
    return [fold == index for index in range(min(n_folds, sample.size))]


def _cross_validated_count(sample: Sample, search: Search) -> tuple[int, list[float]]:
    """Add compounds while each lowers the held-out error by 2%, selecting inside every fold.

    The folds settle only how many, and do that as well without a beam. A tiny table has nothing to
    hold out, so there a compound must halve the training error.
    """
    options, tiny = search.options, sample.size < FEWEST_TO_HOLD_OUT
    folds = _folds(sample, N_FOLDS, search.rng)
    parts = [(sample, sample)] if tiny else [(sample.take(~f), sample.take(f)) for f in folds]
    room = min(training.size for training, _ in parts) - sample.n_elements - 1
    most = max(min(options.slots(sample.n_elements), room), 0)
    paths = [islice(search.path(training, width=1), most + 1) for training, _ in parts]
    shares: list[Floats] = []  # Of the normalised error, by count and then configuration.
    best = 0
    for count, models in enumerate(zip(*paths, strict=False)):
        pairs = zip(models, parts, strict=True)
        squares = [held.squares(model.predict(held.intact)) for model, (_, held) in pairs]
        shares.append(np.concatenate(squares) / sample.count.sum())
        falls, error = shares[best] - shares[count], shares[best].sum()
        needed = (count - best) * (0.5 if tiny else LEAST_FALL) * (error + ERROR_FLOOR)
        # One extreme configuration can hold most of the error, and be predicted better by luck.
        is_shared = tiny or falls.sum() - falls.max() > needed / 2
        beats_the_mean = shares[count].sum() < 1
        if falls.sum() > needed and is_shared and beats_the_mean:
            best = count
        if count - best >= PATIENCE or shares[best].sum() <= (options.target_error or -1):
            break
    return best, [] if tiny else [float(share.sum()) for share in shares]
