"""Run lesion experiments on one model, which needs no archive."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from hashlib import blake2b
from os import PathLike
from time import perf_counter
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.identity import fingerprint
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.lesions.experiments.elements import ElementChoice, Elements
from lesionlab.lesions.experiments.experiment import Evaluator, Experiment
from lesionlab.lesions.experiments.logbook import Logbook, StoredLogbook, check_same_model
from lesionlab.lesions.experiments.model import FunctionModel, LesionModel, model_name
from lesionlab.lesions.experiments.rounds import Design, DesignChoice
from lesionlab.lesions.experiments.scores import Scores
from lesionlab.lesions.experiments.tables import Layout
from lesionlab.lesions.fca.options import CompoundCount, FcaOptions, Recipe, SelectionRule
from lesionlab.lesions.table import labels_of
from lesionlab.schema import to_json

Evaluate = Callable[..., Any] | LesionModel

_BATCH = 64  # Few enough to show progress.
_SECONDS_A_TASK = 0.05
_WORK_OVER_START = 5
_GROWTH = 16
_MANY_TASKS = 2000


def run_lesions(
    evaluate: Evaluate,
    elements: int | Sequence[Any] | ElementChoice = None,
    *,
    design: DesignChoice | None = None,
    budget: int | None = None,
    tolerance: float | None = None,
    batch: int | None = None,
    lesion_rate: float | None = None,
    strength: float = 1.0,
    repeats: int = 1,
    store: str | PathLike[str] | None = None,
    name: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
) -> xr.Dataset:
    """Lesion your own model, and collect a table for `fca` or `shapley`.

    Parameters
    ----------
    evaluate
        Takes one mask, a float array with 1 for intact and 0 for lesioned, and perhaps ``seed``.
        Returns the performance (higher is better, NaN if missing), a dict or sequence with one for
        each task, or a labelled array. It runs on the active Dask client or scheduler, one call at
        a time in each process. A `LesionModel` can stand in its place.
    elements
        Their names, or how many there are. For a `LesionModel`, by default all of its elements;
        or a list of some, or a mapping from names of your own to such lists.
    design, budget, lesion_rate, strength, repeats, name, seed
        As in `lesion`. The default design is ``"full"``, or with a budget ``"adaptive"``.
    tolerance
        Stop early once the error has settled: when, twice running, a quarter more rows lower the
        cross-validated error by less than this share, such as 0.05.
    batch
        Configurations chosen at a time by the adaptive designs, and so run in parallel. The
        default is one, or a twentieth of those done.
    store, overwrite
        An archive that keeps evaluations as they finish. The same call resumes it, and a larger
        budget extends it. A few stored configurations are first evaluated again, and a store that
        another model filled is refused. ``overwrite`` starts it afresh.
    order, compounds, selection, target_error, recipe
        As in `fca`, for the fits that steer and stop the run.

    Returns
    -------
    ``intact`` and ``performance``, and with repeats ``repeat_performance``.

    Examples
    --------
    >>> def reach(mask):
    ...     return mask[0] * (0.5 + 0.5 * mask[1])
    >>> run_lesions(reach, ["M1", "S1"]).performance.values
    array([0. , 0.5, 0. , 1. ])
    """
    model, choice = _model(evaluate, elements, repeats)
    vouched, name = name is not None, model_name(evaluate, name)
    signature = "" if store is None else fingerprint(evaluate)
    design = ("full" if budget is None else "adaptive") if design is None else design
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    plan = Design(design, budget, lesion_rate, strength, seed, tolerance, batch, options)
    experiment = Experiment(model, choice, plan, repeats)
    chosen = experiment.elements(xr.Dataset())
    labels = Layout.of([chosen]).labels
    options.check(len(labels))
    plan = plan.for_elements(labels)
    fixed = plan.fixed(np.arange(len(labels)))
    size = plan.size(len(labels), fixed)
    arguments = asdict(options) | {
        "evaluate": name,
        "elements": labels,
        "design": _design_name(plan, len(labels)),
        "batch": batch,
        "lesion_rate": lesion_rate,
        "strength": strength,
        "repeats": repeats,
        "seed": seed,
    }
    attrs = {"operation": "run_lesions", "arguments": to_json(arguments)}
    scores = _scoring(experiment, chosen, one_by_one=store is not None)
    with ExitStack() as stack:
        log = Logbook(size, len(labels))
        if store is not None:
            from lesionlab.archive.writing.jobs import JobWriter

            chunking: Any = {"along": ("configuration",), "block_size": 1024}
            writer = JobWriter(store, attrs, overwrite=overwrite, extend=True, **chunking)
            log = StoredLogbook(size, labels, stack.enter_context(writer), store)
            stack.callback(log.commit)  # What has finished is kept, even after an error.
            if log.stored is None:
                writer.update_attrs(fingerprint=signature)
            elif not vouched:
                check_same_model(scores, log.stored, signature, name)
        progress = stack.enter_context(progress_bar("lesioning", total=size, unit="configurations"))

        def score(intact: Array) -> None:
            for found in scores(intact):
                log.add(intact[: len(found.values)], found)
                intact = intact[len(found.values) :]
                progress.update(log.count - progress.n)

        return log.table(labels, plan.run(fixed, log, score)).assign_attrs(attrs)


def element_labels(evaluate: Evaluate, elements: Any) -> Array:
    """The labels of the elements that `run_lesions` would lesion."""
    experiment = Experiment(*_model(evaluate, elements, 1), Design("auto"))
    return Layout.of([experiment.elements(xr.Dataset())]).labels


def _model(evaluate: Any, elements: Any, repeats: int) -> tuple[LesionModel, ElementChoice]:
    if isinstance(evaluate, Evaluator) and repeats != 1:
        raise InputError("An evaluator keeps its own repeats. Make it with more worlds instead.")
    if hasattr(evaluate, "scorer") and not isinstance(elements, int):
        return evaluate, elements
    if elements is None or isinstance(elements, Mapping):
        raise InputError("Give the names of the mask's elements, or how many there are.")
    return FunctionModel(evaluate, repeats, labels_of("element", elements).tolist()), None


def _design_name(plan: Design, n_elements: int) -> str:
    """It tells apart any two designs of which one does not extend the other."""
    if plan.name == "given":
        return f"own {blake2b(np.ascontiguousarray(plan.choice).data, digest_size=8).hexdigest()}"
    return plan.settled(n_elements)[0]


def _scoring(
    experiment: Experiment, elements: Elements, *, one_by_one: bool
) -> Callable[[Array], Iterator[Scores]]:
    """A function that yields the scores of masks in batches: from here, or from Dask's workers."""
    import dask.base

    if dask.base.get_scheduler() is not None:
        return _Tasks(experiment, elements)
    scorer = experiment.scorer(xr.Dataset(), elements)
    return lambda intact: map(scorer, scorer.batches(intact, 1 if one_by_one else _BATCH))


class _Tasks:
    """Scores masks on the active scheduler: one a task at first, and more if they prove quick."""

    def __init__(self, experiment: Experiment, elements: Elements) -> None:
        self._task, self._size = partial(_timed_scores, experiment, elements), 1

    def __call__(self, intact: Array) -> Iterator[Scores]:
        for scores, fitting in run_in_order(self._task, self._batches(intact)):
            # It grows by steps, as some configurations may be far quicker than the rest.
            self._size = max(int(min(fitting, _GROWTH * len(scores.values))), 1)
            yield scores

    def _batches(self, intact: Array) -> Iterator[Array]:
        most = max(len(intact) // _MANY_TASKS, _BATCH)
        while len(intact):
            size = min(self._size, most)
            yield intact[:size]
            intact = intact[size:]


def _timed_scores(
    experiment: Experiment, elements: Elements, intact: Array
) -> tuple[Scores, float]:
    """The scores, and how many masks would make a task that is worth its start."""
    with experiment.turn():
        start = perf_counter()
        scorer = experiment.scorer(xr.Dataset(), elements)
        ready = perf_counter()
        scores = scorer(intact)
        scoring = perf_counter() - ready
    wanted = max(_SECONDS_A_TASK, _WORK_OVER_START * (ready - start))
    return scores, len(intact) * wanted / max(scoring, 1e-9)
