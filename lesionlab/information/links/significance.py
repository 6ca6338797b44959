"""Which links carry more information than chance would give them."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.information.flow import Flow
from lesionlab.information.links.possible import candidate_links
from lesionlab.information.options import Estimator
from lesionlab.information.series.inputs import (
    Data,
    Inputs,
    life_inputs,
    link_labels,
    neuron_positions,
    role_input,
)
from lesionlab.information.series.levels import Bins
from lesionlab.information.series.life import Life, cut, spread
from lesionlab.information.surrogates import LinkTest
from lesionlab.inputs import require
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_RESULTS = (
    "information",
    "corrected_information",
    "link_p_value",
    "adjusted_p_value",
    "significant",
)


@measure(
    name="significance",
    reads=["activation"],
    optional=["role", "input_lag", "stimulus"],
    seconds=0.03,
)
def link_significance(
    activation: Data,
    *,
    measure: str = "te",
    alpha: float = 0.05,
    correction: str | None = "max",
    test: str = "surrogates",
    surrogates: int | xr.DataArray = 200,
    bins: Bins = 4,
    binning: str = "width",
    estimator: str = "discrete",
    history: int = 1,
    lag: int | None = None,
    input_lag: int | None = None,
    condition_on: Hashable | Sequence[Hashable] = (),
    seed: int = 0,
) -> xr.Dataset:
    """Test every link against the hypothesis that its source is independent of its target.

    Parameters
    ----------
    activation
        An array over ``[trial], time, neuron``, or a dataset that holds it. If that has ``role``,
        links that cannot exist are not tested.
    measure
        ``"te"``, ``"mi"``, or ``"storage"``, which tests each neuron against its own past.
    alpha
        The error rate that the correction controls, for each agent.
    correction
        ``"max"`` controls the chance of any false link, by the maximum statistic. ``"fdr"``
        controls the expected share of false links. None leaves each link on its own.
    test
        ``"surrogates"``, or ``"chi2"``, which is quick but holds only for long series without
        memory. With it, ``"max"`` is Bonferroni's correction.
    surrogates
        How many circular shifts of the sources to draw. Or your own: arrays like the activation,
        along a dimension ``surrogate``, which replace the sources while the targets stay.
    lag
        By default 1 for transfer entropy and 0 for mutual information.
    input_lag
        The lag of neurons whose ``role`` is input. By default it is ``lag``, or one less in
        Polyworld and ecology archives, whose inputs act within the step that records them.
    bins, binning, estimator, history, condition_on, seed
        As in `transfer_entropy`.

    Returns
    -------
    ``information``, ``corrected_information``, ``link_p_value``, ``adjusted_p_value`` and
    ``significant``, over ``source, target`` (``neuron`` for storage). For an untested link
    the last is 0 and the others are NaN, so ``significant`` is an adjacency matrix.

    References
    ----------
    Nichols and Holmes (2002), Nonparametric permutation tests for functional neuroimaging.
    doi:10.1002/hbm.1058

    Examples
    --------
    >>> values = np.random.default_rng(0).random((300, 3))
    >>> values[1:, 2] = values[:-1, 0]
    >>> tests = link_significance(xr.DataArray(values, dims=("time", "neuron")))
    >>> np.argwhere(tests.significant.values == 1).tolist()
    [[0, 2]]
    """
    check_choice("measure", measure, ("te", "mi", "storage"))
    lag = int(measure == "te") if lag is None else lag
    options = Estimator(bins, binning, estimator, history, lag, input_lag)
    inputs = life_inputs(activation) | role_input(activation, required=input_lag is not None)
    given = neuron_positions(inputs, condition_on, "condition_on")
    if measure != "te" and (given or input_lag is not None):
        raise InputError("condition_on and input_lag belong to measure='te'.")
    options = options.suited_to(activation) if measure == "te" else options
    if isinstance(surrogates, xr.DataArray):
        inputs |= _own_surrogates(surrogates, inputs, test)
        surrogates = surrogates.sizes["surrogate"]
    question = _Question(measure, options, given, LinkTest(test, surrogates, alpha, correction))
    coords = {} if measure == "storage" else link_labels(inputs)
    outputs = dict.fromkeys(_RESULTS, tuple(coords) or ("neuron",)) | {"n_samples": ()}
    results = map_agents(question.answer, inputs, outputs, coords=coords, seed=seed)
    arguments = (
        options.recorded("corrected") | asdict(question.test) | {"condition_on": condition_on}
    )
    null = "given" if "surrogates" in inputs else "drawn"
    return with_provenance(
        results, "link_significance", **arguments, measure=measure, null=null, seed=seed
    )


def _own_surrogates(surrogates: xr.DataArray, inputs: Inputs, test: str) -> Inputs:
    dims = ["surrogate", *inputs["activation"][1]]
    if test != "surrogates" or not set(dims).issubset(require(surrogates, "activation")[0].dims):
        raise InputError(f"Your own surrogates need test='surrogates' and the dimensions {dims}.")
    # Steps count by position: labels that were shuffled with them must not undo the shuffle.
    return {"surrogates": (surrogates.drop_vars(["time", "trial"], errors="ignore"), dims)}


@dataclass(frozen=True)
class _Question:
    measure: str
    options: Estimator
    given: list[int]
    test: LinkTest

    def answer(
        self,
        activation: Array,
        follows: Mask,
        is_input: Mask,
        seed: int,
        surrogates: Array | None = None,
    ) -> dict[str, Any]:
        life = Life.of(activation, follows)
        flow = self._flow(life, is_input)
        draws = None
        if surrogates is not None:
            stand_ins = [self._flow(_with_values(life, each), is_input) for each in surrogates]
            draws = partial(_draw_from, [flow, *stand_ins])
        tested = self._tested(life, is_input)
        verdict = self.test.judge(flow, tested, self.options.n_levels, seed, draws)
        significant = 1.0 * (tested & (verdict.adjusted <= self.test.alpha))
        columns = [np.where(tested, column, np.nan) for column in verdict]
        results: dict[str, Any] = {"n_samples": len(flow.source)}
        for name, column in zip(_RESULTS, [*columns, significant], strict=True):
            results[name] = self._laid_out(column.T, life)
        return results

    @property
    def _directed(self) -> bool:
        return self.measure == "te" or self.options.lag > 0

    def _flow(self, life: Life, is_input: Mask) -> Flow:
        series = self.options.series(life)
        if self.measure == "storage":
            return series.storage(self.options.history)
        if self.measure == "mi":
            return series.flow(0, int(self.options.lag))
        return self.options.transfer(series, is_input).given(life.columns_of(self.given))

    def _tested(self, life: Life, is_input: Mask) -> Mask:
        if self.measure == "storage":
            return np.ones((len(life.neurons), 1), bool)
        links = candidate_links(~is_input[life.neurons], self._directed)
        for neuron in life.columns_of(self.given):
            links[neuron] = links[:, neuron] = False
        return links.T

    def _laid_out(self, values: Floats, life: Life) -> Floats:
        if self.measure == "storage":
            return spread(values[0], life.neurons)
        mirrored = values if self._directed else np.fmax(values, values.T)
        return spread(mirrored, life.neurons, life.neurons)


def _with_values(life: Life, surrogate: Array) -> Life:
    values = cut(surrogate.reshape(-1, surrogate.shape[-1]), life.steps, life.neurons)
    if not np.isfinite(values[life.age >= 0]).all():
        raise UndefinedError("a surrogate lacks a value where the activation has one")
    return life._replace(values=values)


def _draw_from(flows: list[Flow], targets: slice) -> Floats:
    """The first flow's targets, against the sources of each flow."""
    observed = flows[0].into(targets)
    n_levels = observed.n_levels and max(flow.n_levels or 0 for flow in flows)
    swapped = (
        replace(observed, source=flow.into(targets).source, n_levels=n_levels) for flow in flows
    )
    return np.concatenate([flow.bits() for flow in swapped])
