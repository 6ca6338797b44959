import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import digamma

from lesionlab.core.errors import UndefinedError
from lesionlab.information.estimators import ksg
from lesionlab.information.measures import (
    active_information_storage,
    mutual_information,
    transfer_entropy,
)
from lesionlab.testing.activity import coupled, labelled
from tests.information.cases import from_trials

JIDT = json.loads((Path(__file__).parents[1] / "data" / "ksg.json").read_text())
MEASURES = [active_information_storage, mutual_information, transfer_entropy]


@pytest.fixture(params=["scan", "tree"])
def each_search(request, monkeypatch):
    monkeypatch.setattr(ksg, "_scan_is_faster", lambda *_: request.param == "scan")


def as_jidt_gives(case, trials):
    """In nats, and with digamma(n) in place of the mean over each sample's eligible neighbours."""
    source, *partners = np.atleast_1d(case.get("source", case["target"])).tolist()
    used = {source, case["target"], *partners, *case.get("condition_on", [])}
    options = {name: case[name] for name in ("history", "lag", "condition_on") if name in case}
    options |= {"joined_with": partners} if partners else {}
    name = case["measure"].removeprefix("conditional_")
    found = {measure.__name__: measure for measure in MEASURES}[name](
        trials.sel(neuron=list(used)),
        estimator="ksg",
        neighbours=case["k"],
        theiler=case["theiler"],
        scale="standard" if case["normalise"] else None,
        **options,
    )
    assert found.n_samples == case["n_samples"]
    ends = {"source": source, "target": case["target"], "neuron": source}
    nats = float(found.sel({dim: ends[dim] for dim in found.dims})) * np.log(2)
    if case["measure"] not in ("mutual_information", "active_information_storage"):
        return nats
    lengths = trials.count("time").values[:, 0] - case.get("lag", case.get("history"))
    steps = [np.arange(length) for length in lengths]
    windows = np.concatenate([(abs(t[:, None] - t) <= case["theiler"]).sum(1) for t in steps])
    return nats + digamma(len(windows)) - digamma(len(windows) - windows + 1).mean()


@pytest.mark.parametrize("name", JIDT["inputs"])
def test_values_match_jidt(name, each_search):
    trials = from_trials([np.transpose(trial) for trial in JIDT["inputs"][name]])
    trials["neuron"] = trials.neuron
    cases = [case for case in JIDT["cases"] if case["input"] == name]
    found = [as_jidt_gives(case, trials) for case in cases]
    assert_allclose(found, [case["value"] for case in cases], rtol=0, atol=1e-11)


def by_definition(source, target, context, neighbours, eligible):
    def distances(*variables):
        apart = [abs(values[:, None] - values) for values in variables]
        return np.where(eligible, np.max([0 * eligible, *apart], axis=0), np.inf)

    radii = np.sort(distances(source, *target, *context))[:, [neighbours - 1]]

    def term(*variables):
        return digamma((distances(*variables) < radii).sum(axis=1) + 1).mean()

    nats = digamma(neighbours) + term(*context) - term(source, *context) - term(*target, *context)
    return nats / np.log(2)


@pytest.mark.parametrize("scans", [True, False])
@given(
    n_samples=st.sampled_from([15, 16, 17, 33, 100]),
    n_target=st.integers(1, 2),
    n_context=st.integers(0, 3),
    neighbours=st.sampled_from([1, 4, 9]),
    theiler=st.integers(0, 2),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 99),
)
def test_both_searches_follow_the_definition(
    scans, n_samples, n_target, n_context, neighbours, theiler, dtype, seed
):
    rng = np.random.default_rng(seed)
    # Ranks make many distances equal, which must not be counted.
    points = rng.permuted(np.tile(np.arange(n_samples, dtype=dtype), (11, 1)), axis=1)
    sources, target, context = points[:6], points[6 : 6 + n_target], points[8 : 8 + n_context]
    trial, age = np.divmod(np.arange(n_samples), 13)
    eligible = (trial[:, None] != trial) | (abs(age[:, None] - age) > theiler)
    shifts = np.array([0, 1, n_samples - 1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ksg, "_scan_is_faster", lambda *_: scans)
        found = ksg.Search.of(age, neighbours, theiler, False).with_each(
            ksg.Sources(sources), [*target], [*context], shifts
        )
    for shift, source in [(0, 0), (1, 3), (2, 5)]:
        rolled = np.roll(sources[source], shifts[shift])
        expected = by_definition(rolled, target, context, neighbours, eligible)
        assert_allclose(found[shift, source], expected, atol=1e-12)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("scale", ["normal-scores", "standard"])
@pytest.mark.parametrize(
    "tie",
    [np.sign, lambda x: x > 1.6, np.rint, lambda x: np.float32(1 / (1 + np.exp(-40 * x)))],
    ids=["binary", "sparse", "counts", "saturated"],
)
def test_independent_tied_neurons_share_nothing(measure, scale, tie):
    values = tie(np.random.default_rng(0).normal(size=(400, 12)))
    bits = measure(labelled(values), estimator="ksg", scale=scale)
    assert abs(bits.mean()) < 0.04 and abs(bits).max() < 0.2


def test_twins_share_their_entropy_and_constants_nothing():
    coin = np.random.default_rng(0).integers(2, size=1000)
    bits = mutual_information(
        labelled(np.stack([coin, coin, 0 * coin, 0 * coin], 1)), estimator="ksg"
    )
    assert_allclose(bits[0, 1], 1, atol=0.06)
    assert bits[0, 2] == bits[2, 3] == 0


@pytest.mark.parametrize("estimator", ["ksg", "copula"])
def test_a_known_dependence_survives_saturation_and_an_outlier(estimator):
    values = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000)
    plain = mutual_information(labelled(values), estimator=estimator)
    assert_allclose(plain[0, 1], -np.log2(1 - 0.8**2) / 2, atol=0.06)
    values[:, 0] = 1 / (1 + np.exp(-6 * values[:, 0]))
    values[values[:, 1].argmax(), 1] = 1e9
    assert_array_equal(mutual_information(labelled(values), estimator=estimator), plain)


def test_a_window_leaves_white_noise_at_zero_and_helps_slow_noise():
    white, slow = (coupled(0, 300, 16, [], memory=memory) for memory in (0, 0.97))
    assert abs(mutual_information(white, estimator="ksg", theiler=40).mean()) < 0.02
    without, within = (mutual_information(slow, estimator="ksg", theiler=w).mean() for w in (0, 20))
    assert abs(within) < without / 3
    with pytest.raises(UndefinedError, match="4 neighbours more than 148 steps away"):
        mutual_information(white, estimator="ksg", theiler=148)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("estimator", ["ksg", "copula", "discrete"])
def test_the_order_of_trials_and_neurons_changes_nothing(measure, estimator):
    values = np.random.default_rng(0).poisson(1, (4, 25, 4)).astype(float)
    values[1, 20:], values[2, 7, 1] = np.nan, np.nan
    trials = xr.DataArray(values, {"neuron": list("abcd")}, ("trial", "time", "neuron"))
    mixed = trials.isel(trial=[2, 0, 3, 1], neuron=[3, 1, 0, 2])
    found, expected = (measure(x, estimator=estimator, corrected=True) for x in (mixed, trials))
    xr.testing.assert_allclose(found.reindex_like(expected), expected, atol=1e-12)


@pytest.mark.parametrize("estimator", ["discrete", "gaussian", "copula", "ksg"])
def test_conditioning_removes_a_common_cause_and_joining_adds_up(estimator):
    cause, first, second = np.random.default_rng(0).normal(size=(3, 2000))
    cause = np.sign(cause) if estimator == "discrete" else cause
    values = labelled(np.stack([cause, cause + first, cause + second], axis=1))
    plain = mutual_information(values, estimator=estimator)
    given = mutual_information(values, estimator=estimator, condition_on=0)
    assert plain[1, 2] > 0.1 and abs(given[1, 2]) < 0.04 and given[0].isnull().all()
    joined = mutual_information(values, estimator=estimator, joined_with=0)
    assert_allclose(joined[1, 2], plain[0, 2], atol=0.06)


def test_workers_give_the_same_numbers(on_workers):
    values = labelled(np.random.default_rng(0).integers(3, size=(3, 60, 4)))
    lazy = transfer_entropy(values.chunk(agent=1), estimator="ksg")
    xr.testing.assert_identical(lazy.compute(), transfer_entropy(values, estimator="ksg"))
