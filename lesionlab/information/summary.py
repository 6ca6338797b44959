"""A few numbers for each agent's information, fit to compare across lives of unequal length."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError, check_count
from lesionlab.information.complexity import complexity_of
from lesionlab.information.estimators.ksg import Search
from lesionlab.information.estimators.plug_in import (
    column_entropy,
    joint_states,
    plane_bits,
    rolled,
)
from lesionlab.information.flow import Flow, Storage
from lesionlab.information.links.possible import possible_links
from lesionlab.information.options import Estimator, EstimatorName, Scale
from lesionlab.information.series.inputs import lag_input, life_inputs, role_input
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.information.series.life import Life, as_floats
from lesionlab.information.series.life_stretches import STRETCH, stretches_of
from lesionlab.information.surrogates import circular_shifts
from lesionlab.inputs import Data, as_dataset
from lesionlab.mapping import OK, map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

SUMMARY = (
    "mean_entropy",
    "mean_storage",
    "mean_mutual_information",
    "mean_transfer_entropy",
    "neural_complexity",
)
_SHUFFLES = 2
_SAMPLES_IN_A_CELL = 4
_BLOCK_VALUES = 1 << 18

_Encoded = tuple[Array, int | None]


@measure(
    name="information",
    reads=["activation"],
    optional=["role", "input_lag"],
    seconds=0.0015,
    usual=True,
)
def information_summary(
    dataset: Data,
    *,
    corrected: bool = True,
    window: int | None = None,
    min_steps: int | None = None,
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    neighbours: int = 4,
    theiler: int = 0,
    scale: Scale = "normal-scores",
    history: int = 1,
    lag: int = 1,
    input_lag: int | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Each agent's mean entropy, storage, mutual information and transfer entropy, and complexity.

    Estimates change with the length of life, which can pass for a trend in evolution. By default
    each is therefore a mean over stretches of equal length, less what chance gives in them.

    Parameters
    ----------
    dataset
        Holds ``activation``, and perhaps ``role``, which limits the means to links that can exist
        and the complexity to processing neurons.
    corrected
        Average over stretches of ``min_steps`` steps, and subtract surrogates. False gives the raw
        estimates of the whole life.
    window
        Measure only the first so many steps of each life, as one stretch, and leave out shorter
        lives. This also removes any effect of age.
    min_steps
        The length of a stretch. Shorter lives are left out. By default the window, or else 32.
    input_lag
        As in `link_significance`.
    bins, binning, estimator, neighbours, theiler, scale, history, lag, seed
        As in `transfer_entropy`. Entropy is always that of levels. Corrected transfer entropy
        takes no more bins than a stretch can fill: two at 32 steps, and four from 256.

    Returns
    -------
    ``mean_entropy``, ``mean_storage``, ``mean_mutual_information``, ``mean_transfer_entropy`` and
    ``neural_complexity`` in bits, ``n_samples`` (the steps used), and ``status``, which says why
    any of them is NaN.

    Examples
    --------
    >>> noise = xr.DataArray(np.random.default_rng(0).random((60, 20)), dims=("time", "neuron"))
    >>> round(float(information_summary(noise, corrected=False).mean_transfer_entropy), 1)
    0.6
    >>> abs(float(information_summary(noise).mean_transfer_entropy)) < 0.02
    True
    """
    options = Estimator(
        bins, binning, estimator, history, lag, input_lag, corrected, neighbours, theiler, scale
    )
    for name, steps in (("window", window), ("min_steps", min_steps)):
        if steps is not None:
            check_count(name, steps, minimum=4)
    shortest = max(window or 0, min_steps or 0) or STRETCH
    settings: dict[str, Any] = {"window": window, "min_steps": shortest}
    data = as_dataset(dataset, "activation")
    inputs = life_inputs(data) | role_input(data, required=input_lag is not None) | lag_input(data)
    outputs = dict.fromkeys([*SUMMARY, "n_samples"], ())
    kernel = partial(_summary, options=options, **settings)
    results = map_agents(kernel, inputs, outputs, seed=seed, lock="shared")
    arguments = options.recorded() | settings
    return with_provenance(results, "information_summary", **arguments, seed=seed)


def _summary(
    activation: Array,
    follows: Mask,
    is_input: Mask,
    seed: int,
    options: Estimator,
    window: int | None,
    min_steps: int,
    input_lag: Array | None = None,
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    complete = np.flatnonzero(life.age >= 0)
    if len(complete) < min_steps:
        raise UndefinedError(f"the life is shorter than {min_steps} steps")
    if window:
        life = life.until(complete[window - 1] + 1)
    size = (window or min_steps) if options.corrected else None
    lags = options.source_lags(life.neurons, is_input, input_lag)
    links, history = 1.0 * possible_links(~is_input[life.neurons], True), int(options.history)
    still = _Stretches(life, options, size, seed, [0])
    backs = list(range(history + 1))
    moving = _Stretches(life, _coarser(options, size), size, seed, sorted({*backs, *lags.tolist()}))
    measures = (
        still.entropy,
        _Stretches(life, options, size, seed, backs).storage,
        # A pair that can be linked both ways counts half each way.
        lambda: still.over_links(links / np.maximum(links + links.T, 1), 0, np.zeros_like(lags)),
        lambda: moving.over_links(links, history, lags),
        lambda: complexity_of(life, ~is_input, size, seed)["neural_complexity"],
    )
    results: dict[str, Any] = {"n_samples": window or len(complete)}
    reasons = []
    for name, compute in zip(SUMMARY, measures, strict=True):
        try:
            results[name] = compute()
        except UndefinedError as error:
            reasons.append(str(error))
    return results | {"status": "; ".join(dict.fromkeys(reasons)) or OK}


def _coarser(options: Estimator, size: int | None) -> Estimator:
    """With no more bins than transfer entropy can fill in a stretch; more would add only noise."""
    if size is None or not isinstance(options.bins, Integral):
        return options
    most = int((size / _SAMPLES_IN_A_CELL) ** (1 / (options.history + 2)) + 1e-9)
    return replace(options, bins=min(int(options.bins), max(most, 2)))


@dataclass
class _Stretches:
    """A life in stretches of ``size`` samples, or whole. A sample looks ``backs`` steps back."""

    life: Life
    options: Estimator
    size: int | None
    seed: int
    backs: list[int]

    @cached_property
    def rows(self) -> Indices:
        if self.size is None:
            return self.life.samples(self.backs[-1])[None]
        return stretches_of(self.life, self.backs[-1], self.size, self.seed)

    @cached_property
    def encoded(self) -> _Encoded:
        """Over [back, sample, stretch, neuron], and the number of levels."""
        return self._in_stretches(partial(self.options.encoded, seed=self.seed))

    def _in_stretches(self, encode: Callable[[Array], _Encoded]) -> _Encoded:
        steps = self.rows.T - np.array(self.backs)[:, None, None]
        if self.size is None:
            values, n_levels = encode(self.life.values)
            return values.take(steps, axis=0), n_levels
        # A longer life shows more of a neuron's range, so each stretch has levels of its own.
        taken = self.life.values.take(steps, axis=0)
        values, n_levels = encode(as_floats(taken.reshape(steps[..., 0].size, -1)))
        return values.reshape(taken.shape), n_levels

    def entropy(self) -> float:
        levels, n_levels = self.encoded
        if n_levels is None:
            levels, _ = self._in_stretches(lambda values: (self.options.levels(values), None))
        bits = column_entropy(levels.reshape(self.rows.shape[1], -1), self.options.corrected)
        # Quantiles are equally common by design, which leaves no bias to correct.
        return min(bits.mean(), math.log2(self.options.n_levels or math.inf))

    def storage(self) -> float:
        values, n_levels = self.encoded
        present, latest, *earlier = values.reshape(*values.shape[:2], -1)
        flow = Storage(present, latest, tuple(earlier), n_levels, self._search(0))
        bits = flow.bits(circular_shifts(len(present), _SHUFFLES if self.size else 0, self.seed))
        return bits[0].mean() - bits[1:].mean() if self.size else bits.mean()

    def over_links(self, weights: Array, history: int, lags: Indices) -> float:
        """Transfer entropy, or with no history MI, averaged by ``weights[source, target]``."""
        targets = np.flatnonzero(weights.any(axis=0))
        if not len(targets):
            raise UndefinedError("no two neurons can be linked")
        values = self.encoded[0].swapaxes(1, 2)
        source = values[0]
        for place, back in enumerate(self.backs[1:], 1):
            source = np.where(lags == back, values[place], source)
        own, weights = values[: history + 1].take(targets, axis=-1), weights.T[targets]
        n_values = len(source) * weights.sum()
        if self.size:
            # Chance is each source run backwards. A circular shift would put a jump into a slow
            # one, which would then match an unrelated target less well than it does itself.
            source = np.concatenate([source, source[:, ::-1]], axis=-1)
            weights = np.hstack([weights, -weights])
        if history and self.size and (n_levels := self.encoded[1]):
            # In so few samples, a source that resembles the target's past has less bias than it
            # does backwards. A present that is shuffled within each past has that same bias.
            own = np.concatenate([own, _shuffled_given_past(own, n_levels, self.seed)], axis=-1)
            weights = np.vstack([weights, -weights])
        count, total = max(1, _BLOCK_VALUES // weights.size), 0.0
        for first in range(0, len(source), count):
            part = slice(first, first + count)
            bits = self._bits(source[part], own[:, part], first)
            total += (bits.reshape(len(bits), -1) @ weights.ravel()).sum()
        return total / n_values

    def _bits(self, source: Array, own: Array, first: int) -> Floats:
        """Over [stretch, 1, target, source]. ``own`` has the targets' present and past."""
        if n_levels := self.encoded[1]:
            pieces = rolled(np.zeros(len(source), np.intp), source.shape[1])
            if (bits := plane_bits(source, own[0], list(own[1:]), n_levels, pieces, 1)) is not None:
                return bits
        flows = (
            Flow(source[at], own[0, at], tuple(own[1:, at]), n_levels, self._search(first + at))
            for at in range(len(source))
        )
        return np.array([flow.bits() for flow in flows])

    def _search(self, stretch: int) -> Search | None:
        return self.options.search(self.life.steps[self.rows[stretch]] % self.life.n_times)


def _shuffled_given_past(own: Array, n_levels: int, seed: int) -> Array:
    """Of levels over [back, stretch, sample, neuron]: the present, moved among equal pasts."""
    lots = np.random.default_rng(seed).permutation(own.shape[2])
    past = joint_states(list(own[1:]), n_levels)
    places, origins = (np.argsort(each, axis=1, kind="stable") for each in (past, past[:, lots]))
    shuffled = own.copy()
    np.put_along_axis(shuffled[0], places, np.take_along_axis(own[0], lots[origins], 1), axis=1)
    return shuffled
