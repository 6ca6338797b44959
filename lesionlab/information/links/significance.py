"""Which links carry more information than chance would give them."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.information.links.pairwise import LinkTest, TestName
from lesionlab.information.links.possible import candidate_links
from lesionlab.information.links.preparation import Prepared, stimulus_input
from lesionlab.information.links.ranking import Correction
from lesionlab.information.links.whitening import Tested
from lesionlab.information.options import Estimator, EstimatorName, Scale
from lesionlab.information.series.inputs import (
    Inputs,
    lag_input,
    life_inputs,
    link_labels,
    neuron_positions,
    role_input,
)
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.information.series.life import Life, as_floats, spread
from lesionlab.inputs import Data, as_dataset, require
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_VALUES = ("information", "corrected_information", "link_p_value", "adjusted_p_value")


@measure(
    name="significance",
    reads=["activation"],
    optional=["role", "input_lag", "stimulus"],
    seconds=0.002,
)
def link_significance(
    activation: Data,
    *,
    measure: Tested = "te",
    alpha: float = 0.05,
    correction: Correction = "max",
    test: TestName = "surrogates",
    surrogates: int | xr.DataArray | None = None,
    whiten: bool = True,
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    estimator: EstimatorName = "discrete",
    neighbours: int = 4,
    theiler: int = 0,
    scale: Scale = "normal-scores",
    history: int = 1,
    lag: int | None = None,
    input_lag: int | None = None,
    condition_on: Hashable | Sequence[Hashable] = (),
    seed: int = 0,
) -> xr.Dataset:
    """Test every link against the hypothesis that its source is independent of its target.

    A time course that neurons merely have in common, such as a drift or an evoked response, is no
    link. The order of trials and of neurons changes no result.

    Parameters
    ----------
    activation
        An array over ``[trial], time, neuron``, or a dataset that holds it. If that has ``role``,
        links that cannot exist are not tested. If it has ``stimulus``, trials are compared only
        within a class.
    measure
        ``"te"``, ``"mi"``, or ``"storage"``, which tests each neuron against its own past.
    alpha
        The error rate that the correction controls, for each agent.
    correction
        ``"max"`` controls the chance of any false link, by the maximum statistic. ``"fdr"``
        controls the expected share of false links. None leaves each link on its own.
    test
        ``"surrogates"``, or ``"chi2"``, which is quick but holds only for long, steady series.
        With it, ``"max"`` is Bonferroni's correction.
    surrogates
        How many to draw. By default 199, or 99 for over 200 links, and more for a smaller
        ``alpha``; but only a quarter of them if no link could pass after those. Or your own: arrays
        like the activation, along a dimension ``surrogate``, which replace the sources while the
        targets stay.
    whiten
        Test *innovations*: what neither a neuron's time course nor its own past predicts. False
        tests the activation itself, as do levels that are not quantiles, and storage.
    bins, binning
        As in `discretise`. Innovations are not cut at their median, so four bins make three levels.
    estimator, neighbours, theiler, scale, history, condition_on
        As in `transfer_entropy`.
    lag
        By default 1 for transfer entropy and 0 for mutual information.
    input_lag
        The lag of neurons whose ``role`` is input. By default each neuron is read when the data's
        variable ``input_lag`` says that it acts, or else at ``lag``.
    seed
        Picks the surrogates.

    Returns
    -------
    ``information`` (the bits that were tested), ``corrected_information``, ``link_p_value``,
    ``adjusted_p_value`` and ``significant``, over ``source, target`` (``neuron`` for storage). For
    an untested link the last is 0 and the others are NaN, so it is an adjacency matrix.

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
    check_choice("measure", measure, get_args(Tested))
    lag = int(measure == "te") if lag is None else lag
    options = Estimator(
        bins, binning, estimator, history, lag, input_lag, False, neighbours, theiler, scale
    )
    data = as_dataset(activation, "activation")
    inputs = life_inputs(data) | role_input(data, required=input_lag is not None)
    inputs |= stimulus_input(data) | (lag_input(data) if measure == "te" else {})
    given = neuron_positions(inputs, condition_on, "condition_on")
    if measure != "te" and (given or input_lag is not None):
        raise InputError("condition_on and input_lag belong to measure='te'.")
    if isinstance(surrogates, xr.DataArray):
        inputs |= _own_surrogates(surrogates, inputs, test)
        surrogates = surrogates.sizes["surrogate"]
    link_test = LinkTest(test, surrogates, alpha, correction, whiten)
    link_test.check_fits(options)
    coords = {} if measure == "storage" else link_labels(inputs)
    outputs = dict.fromkeys([*_VALUES, "significant"], tuple(coords) or ("neuron",))
    kernel = _Question(measure, options, given, link_test).answer
    outputs["n_samples"] = ()
    results = map_agents(kernel, inputs, outputs, coords=coords, seed=seed, lock="shared")
    arguments = options.recorded("corrected") | asdict(link_test) | {"condition_on": condition_on}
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
    measure: Tested
    options: Estimator
    given: list[int]
    test: LinkTest

    def answer(
        self,
        activation: Array,
        follows: Mask,
        is_input: Mask,
        seed: int,
        input_lag: Array | None = None,
        stimulus: Array | None = None,
        surrogates: Array | None = None,
    ) -> dict[str, Any]:
        prepared = Prepared.of(Life.of(activation, follows), stimulus)
        neurons, given = prepared.life.neurons, prepared.life.columns_of(self.given)
        lags = self.options.source_lags(neurons, is_input, input_lag)
        tested = self._tested(~is_input[neurons], given)
        stand_ins = [] if surrogates is None else self._stand_ins(prepared, surrogates)
        verdict = self.test.links(
            prepared, self.options, self.measure, tested, lags, seed, given, stand_ins
        )
        values = verdict.bits, verdict.corrected, verdict.p_value, verdict.adjusted
        results = {
            name: self._laid_out(np.where(tested, each, np.nan), neurons)
            for name, each in zip(_VALUES, values, strict=True)
        }
        significant = self._laid_out(verdict.significant.astype(float), neurons)
        return results | {"significant": significant, "n_samples": verdict.n_samples}

    @property
    def _directed(self) -> bool:
        return self.measure == "te" or self.options.lag > 0

    def _tested(self, can_receive: Mask, given: list[int]) -> Mask:
        if self.measure == "storage":
            return np.ones((1, len(can_receive)), bool)
        links = candidate_links(can_receive, self._directed)
        links[given] = links[:, given] = False
        return links

    def _laid_out(self, values: Floats, neurons: Indices) -> Floats:
        if self.measure == "storage":
            return spread(values[0], neurons)
        return spread(values if self._directed else np.fmax(values, values.T), neurons, neurons)

    def _stand_ins(self, prepared: Prepared, surrogates: Array) -> list[Prepared]:
        life = prepared.life
        rows = surrogates.reshape(len(surrogates), -1, surrogates.shape[-1])
        values = rows[:, life.steps[:, None], life.neurons]
        complete = values[:, life.age >= 0]
        if not np.isfinite(complete).all():
            raise UndefinedError("a surrogate lacks a value where the activation has one")
        n_equal = (complete == life.values[life.age >= 0]).all(axis=(1, 2)).sum()
        n_distinct = len({hash(each.tobytes()) for each in complete})
        if (
            1 + n_equal > self.test.alpha * (1 + len(values)) + 1e-9
            or n_distinct < self.test.fewest
        ):
            raise UndefinedError(
                "too many of the surrogates equal the data or each other. xarray.concat puts "
                "reordered trials back by their labels, so use drop_vars('trial') on each first"
            )
        return [replace(prepared, life=life._replace(values=as_floats(each))) for each in values]
