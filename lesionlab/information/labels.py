"""What each neuron tells, at each step, about the class of the trial."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.flow import Flow
from lesionlab.information.links.pairwise import LinkTest
from lesionlab.information.links.ranking import Correction, Ranking
from lesionlab.information.series.inputs import activation_input
from lesionlab.information.series.levels import MAX_LEVELS, Binning, BinningRule, Bins
from lesionlab.information.series.life import Life, as_floats
from lesionlab.inputs import Data, as_dataset
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_RESULTS = ("information", "chance_information", "p_value", "significant")


@measure(reads=["activation", "stimulus"], seconds=0.01)
def label_information(
    data: Data,
    *,
    label: str = "stimulus",
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    alpha: float = 0.05,
    correction: Correction = "max",
    surrogates: int | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """How much each neuron tells about a trial's label at each step, counted across trials.

    The test shuffles the labels among the trials, so it assumes that trials are alike but for
    their label. The order of the trials and the names of the classes change no result.

    Parameters
    ----------
    data
        Holds ``activation`` over ``trial, time, neuron``, and the label. Trials may differ in
        length.
    label
        The name of a variable or coordinate over ``trial`` that gives each trial's class, as text
        or numbers. A trial whose label is missing or empty is left out.
    bins, binning
        As in `discretise`, but each step of each neuron is binned on its own, across the trials.
    alpha
        The error rate that the correction controls, for each agent.
    correction
        ``"max"`` controls the chance of any false finding among all steps and neurons, and
        ``"fdr"`` the expected share of false ones. None leaves each on its own.
    surrogates
        How many shuffles to draw. The default is that of `link_significance`.
    seed
        Picks the shuffles.

    Returns
    -------
    Over ``time, neuron``: ``information`` in bits, from which ``chance_information`` (the mean of
    the shuffles) has been subtracted; ``p_value``, after the correction; and ``significant``.
    ``n_samples`` counts the trials at each step. A step with only one class is NaN.

    Examples
    --------
    >>> values, side = np.random.default_rng(0).normal(size=(60, 5, 3)), np.arange(60) % 2
    >>> values[:, 3, 1] += 4 * side
    >>> brain = xr.DataArray(values, {"stimulus": ("trial", side)}, ("trial", "time", "neuron"))
    >>> np.argwhere(label_information(brain).significant.values == 1).tolist()
    [[3, 1]]
    """
    rule, test = Binning(bins, binning), LinkTest("surrogates", surrogates, alpha, correction)
    data = as_dataset(data, "activation")
    activation, dims = activation_input(data)
    if "trial" not in dims:
        raise InputError("label_information counts across trials, so it needs a 'trial' dimension.")
    by_trial = [name for name, each in data.variables.items() if _is_by_trial(each.dims)]
    if label not in by_trial:
        raise InputError(
            f"label={label!r} must name a variable with one class for each trial. The data has "
            f"{by_trial}. Add one with assign_coords({label}=('trial', classes))."
        )
    inputs = {"activation": (activation, dims), "labels": (data[label], ["trial"])}
    outputs = dict.fromkeys(_RESULTS, ("time", "neuron")) | {"n_samples": ("time",)}
    results = map_agents(partial(_decode, rule=rule, test=test), inputs, outputs, seed=seed)
    arguments = {"alpha": alpha, "correction": correction, "surrogates": surrogates, "seed": seed}
    return with_provenance(results, "label_information", label=label, **asdict(rule), **arguments)


def _is_by_trial(dims: tuple[Any, ...]) -> bool:
    return "trial" in dims and not {"time", "neuron"}.intersection(dims)


def _decode(
    activation: Array, labels: Array, seed: int, rule: Binning, test: LinkTest
) -> dict[str, Any]:
    life = Life.of(activation, np.ones(activation.shape[1], bool))
    complete = np.zeros(activation.shape[:2], bool)
    complete.flat[life.steps[life.age >= 0]] = True
    trials, classes = _ordered_trials(life, labels, complete)
    complete = complete[trials].T
    lowest = np.where(complete, classes, len(classes)).min(axis=1)
    times = (np.where(complete, classes, 0).max(axis=1) > lowest).nonzero()[0]
    if not len(times):
        raise UndefinedError("no step was recorded in trials of two classes")
    complete, tested = complete[times], np.ones((len(times), len(life.neurons)), bool)
    places = np.tile(np.arange(len(trials)), (1 + test.count(tested.size), 1))
    places[1:] = np.random.default_rng(seed).permuted(places[1:], axis=1)
    values = activation[np.ix_(trials, times, life.neurons)]
    draws = partial(_draws, values, complete, classes, places, rule)
    ranking = Ranking(draws, len(places), tested, len(trials))
    bits, corrected, _, adjusted, _ = ranking.columns(test.correction)
    counts = complete.sum(axis=1)
    share = counts[:, None] / len(trials)
    columns = corrected / share, (bits - corrected) / share, adjusted, adjusted <= test.alpha
    laid_out = np.full((len(_RESULTS), *activation.shape[1:]), np.nan)
    laid_out[:, times[:, None], life.neurons] = columns
    n_samples = np.full(activation.shape[1], np.nan)
    n_samples[times] = counts
    return dict(zip(_RESULTS, laid_out, strict=True)) | {"n_samples": n_samples}


def _ordered_trials(life: Life, labels: Array, complete: Mask) -> tuple[Indices, Indices]:
    """The labelled trials in an order that only their content decides, and their classes."""
    trials = (complete.any(axis=1) & ~pd.isna(labels) & (labels.astype(str) != "")).nonzero()[0]
    classes, names = pd.factorize(labels[trials])
    if not 2 <= len(names) <= min(len(trials) - 1, MAX_LEVELS):
        raise UndefinedError(
            f"the label has {len(names)} classes in {len(trials)} trials, but needs 2 to "
            f"{MAX_LEVELS} that repeat; cut a continuous label into a few classes"
        )
    keys, class_keys = life.trial_keys()[trials], np.zeros(len(names), np.uint64)
    np.add.at(class_keys, classes, keys)
    order = np.lexsort([keys, class_keys[classes]])
    return trials[order], classes[order]


def _draws(
    values: Array,
    complete: Mask,
    classes: Indices,
    places: Indices,
    rule: Binning,
    draws: range,
    times: slice,
) -> Floats:
    """Bits over [draw, time, neuron], times the share of the trials that each step has."""
    values, complete, places = values[:, times], complete[times], places[draws]
    bits = np.empty((len(places), *values.shape[1:]))
    patterns, pattern_at = np.unique(complete, axis=0, return_inverse=True)
    for number, present in enumerate(patterns):
        steps, taken = pattern_at.ravel() == number, places[:, present]
        # A shuffle passes over an absent trial, so that the step keeps its own mix of classes.
        while (absent := ~present[taken]).any():
            taken[absent] = places[absent.nonzero()[0], taken[absent]]
        levels = rule.levels(as_floats(values[present][:, steps].reshape(present.sum(), -1)))
        n_levels = max(int(levels.max()), classes.max()) + 1
        found = Flow(levels, classes[taken.T].astype(np.uint8), (), int(n_levels)).bits()[0]
        bits[:, steps] = found.reshape(len(places), -1, values.shape[2]) * present.mean()
    return bits
