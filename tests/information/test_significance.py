import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2, false_discovery_control

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.estimators import plug_in
from lesionlab.information.links import pairwise, ranking
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.links.significance import link_significance
from lesionlab.information.options import Estimator
from lesionlab.information.series.levels import discretise
from lesionlab.information.series.life import Life
from lesionlab.information.surrogates import circular_shifts
from lesionlab.testing.activity import autoregressive, coupled, labelled
from lesionlab.testing.systems import ar, known_system
from tests.information.cases import by_definition


def trials(values, **coords):
    return xr.DataArray(values, coords, ("agent", "trial", "time", "neuron")[-np.ndim(values) :])


def linked(found):
    return np.argwhere(found.significant.values == 1).tolist()


def with_any_link(found):
    return float((found.significant == 1).any(["source", "target"]).mean())


def ragged_brain(n_trials, spikes=False):
    """Unequal trials with gaps and an evoked response, in which neuron 0 drives neuron 1."""
    rng = np.random.default_rng(n_trials)
    steps = 100 + 600 // n_trials
    values = rng.normal(size=(n_trials, steps, 5))
    values[:, 1:, 1] += values[:, :-1, 0]
    values += np.sin(np.arange(steps) / 20)[:, None]
    values = 1.0 * (values > 0.5) if spikes else values
    values[np.arange(steps) >= rng.integers(steps // 2, steps, (n_trials, 1))] = np.nan
    values[rng.random(values.shape) < 0.002] = np.nan
    return trials(values)


def test_p_values_rank_each_link_among_all_its_shifts():
    activation = coupled(0, 41, 3, [(0, 1)])
    levels, tested = discretise(activation).values, ~np.eye(3, dtype=bool)
    drawn = np.array([by_definition(levels, 1, 1, shift)[tested] for shift in range(40)])
    prepared = Prepared.of(Life.of(activation.values, np.arange(41) > 0))
    found = pairwise.LinkTest(whiten=False).links(prepared, Estimator(), "te", tested, 1, seed=0)
    p_values = (drawn >= drawn[0] - 1e-12).mean(axis=0)
    assert_allclose(found.bits[tested], drawn[0])
    assert_allclose(found.corrected[tested], drawn[0] - drawn[1:].mean(axis=0))
    assert_allclose(found.p_value[tested], p_values)
    roots = np.sqrt(2 * 40 * np.log(2) * drawn)
    order = -circular_shifts(40, 39, 0) % 40
    scores = np.empty(roots.shape)
    for group in order.reshape(4, 10).T:
        others = np.delete(roots, group, axis=0)
        variance = np.maximum(others.var(axis=0) - np.sqrt(2 / 36), 0.5)
        scores[group] = (roots[group] - others.mean(axis=0)) / np.sqrt(variance)
    beaten = scores.max(axis=1)[:, None] >= scores[0] - 1e-12
    assert_allclose(found.adjusted[tested], np.maximum(beaten.mean(axis=0), p_values))


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize(("measure", "correction"), [("te", "max"), ("mi", "fdr")])
def test_false_positive_rates(measure, correction, memory):
    activation = labelled(autoregressive(np.random.default_rng(0), (200, 100, 6), memory))
    found = link_significance(activation, measure=measure, correction=correction)
    assert 0.03 < (found.link_p_value <= 0.05).sum() / found.link_p_value.count() < 0.07
    assert with_any_link(found) < 0.11


@pytest.mark.parametrize("measure", ["te", "mi"])
@pytest.mark.parametrize("kind", ["level", "rate", "variance", "evoked", "trials", "trials' rates"])
def test_a_common_time_course_is_no_link(kind, measure):
    rng, rising = np.random.default_rng(0), np.linspace(0.05, 0.7, 300)[:, None]
    noise = rng.normal(size=(40, 1, 300, 8))
    values = {
        "level": noise + 6 * rising,
        "rate": 1.0 * (rng.random(noise.shape) < rising),
        "variance": noise * rising,
        "evoked": 1.0 * (rng.random((40, 10, 30, 8)) < rising[::10]),
        "trials' rates": 1.0 * (rng.random(noise.shape) < rising).reshape(40, 10, 30, 8),
        "trials": (noise + 6 * rising).reshape(40, 10, 30, 8),
    }[kind]
    assert with_any_link(link_significance(trials(values), measure=measure)) <= 0.2


@pytest.mark.parametrize("name", ["outlier", "saturating", "poisson", "beside_rhythm", "follower"])
def test_known_links_are_found(name):
    assert linked(link_significance(known_system(name).recording, alpha=0.01)) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("estimator", ["discrete", "gaussian", "copula"])
def test_smooth_or_silent_neurons_hide_no_link(estimator):
    rng = np.random.default_rng(0)
    pair = coupled(0, 1200, 2, [(0, 1)], strength=0.25).values
    values = np.hstack([pair, ar(rng, (1200, 2), 1.94, -0.95)])
    if estimator == "discrete":
        values = np.hstack([values, rng.random((1200, 20)) < 0.003])
    assert [0, 1] in linked(link_significance(labelled(values), estimator=estimator))


def test_a_smooth_source_is_found():
    rng = np.random.default_rng(0)
    values, source = rng.normal(size=(1000, 4)), ar(rng, (1000,), 1.94, -0.95)
    values[:, 0] = source / source.std()
    values[1:, 1] += values[:-1, 0]
    assert linked(link_significance(labelled(values))) == [[0, 1]]


def test_nearest_neighbours_find_a_link_without_correlation():
    values = np.random.default_rng(0).normal(size=(200, 2))
    values[1:, 1] = 0.3 * values[1:, 1] + values[:-1, 0] ** 2
    assert [0, 1] in linked(link_significance(labelled(values), estimator="ksg", surrogates=19))
    with pytest.raises(InputError, match="no chi-square"):
        link_significance(labelled(values), estimator="ksg", test="chi2")


@pytest.mark.parametrize("measure", ["te", "mi"])
@pytest.mark.parametrize("spikes", [False, True])
@pytest.mark.parametrize("n_trials", [1, 3, 12])
def test_the_order_of_trials_and_neurons_changes_nothing(n_trials, spikes, measure):
    brain, order = ragged_brain(n_trials, spikes), [3, 1, 4, 0, 2]
    found = link_significance(brain, measure=measure)
    other = link_significance(brain[::-1, :, order], measure=measure)
    for name in ("information", "link_p_value", "adjusted_p_value"):
        assert_allclose(other[name], found[name][order, order], atol=1e-12)
    assert measure == "mi" or [0, 1] in linked(found)


@pytest.mark.parametrize("n_trials", [3, 12])
def test_counting_sample_by_sample_agrees_with_the_bit_planes(n_trials, monkeypatch):
    expected = link_significance(ragged_brain(n_trials), surrogates=30)
    monkeypatch.setattr(plug_in, "_planes_are_faster", lambda *_: False)
    xr.testing.assert_allclose(link_significance(ragged_brain(n_trials), surrogates=30), expected)


@pytest.mark.parametrize("spikes", [False, True])
def test_trials_are_compared_within_their_class(spikes):
    rng, stimulus = np.random.default_rng(0), np.arange(30) % 3
    values = rng.normal(size=(30, 40, 4))
    values[:, 1:, 1] += values[:, :-1, 0]
    values += 1.5 * rng.normal(size=(3, 40, 1))[stimulus]
    brain = trials(1.0 * (values > 0) if spikes else values, stimulus=("trial", stimulus))
    assert linked(link_significance(brain)) == [[0, 1]]
    assert linked(link_significance(brain, measure="mi")) == []
    assert len(linked(link_significance(brain.drop_vars("stimulus"), measure="mi"))) == 12


def test_each_neuron_is_read_when_it_acts():
    values = np.random.default_rng(0).normal(size=(300, 3))
    values[:, 2] += values[:, 0] + np.roll(values[:, 1], 1)
    data = xr.Dataset({"activation": labelled(values), "input_lag": ("neuron", [0, 1, 1])})
    assert linked(link_significance(data)) == [[0, 2], [1, 2]]
    assert linked(link_significance(data.activation)) == [[1, 2]]


def test_a_condition_explains_an_indirect_link():
    chain = coupled(0, 1000, 3, [(0, 1), (0, 2), (0, 0)], strength=0.8)
    assert [1, 2] in linked(link_significance(chain, estimator="gaussian"))
    assert linked(link_significance(chain, estimator="gaussian", condition_on=0)) == []


def test_trials_of_two_steps_are_enough_if_they_are_many():
    values = np.random.default_rng(0).normal(size=(200, 2, 3))
    values[:, 1, 2] += values[:, 0, 0]
    assert linked(link_significance(trials(values))) == [[0, 2]]


def test_storage_is_tested_against_shuffles():
    white = labelled(np.random.default_rng(0).random((30, 200, 40)))
    found = link_significance(white, measure="storage", correction=None)
    assert 0.03 < found.significant.mean() < 0.07
    slow = coupled(0, 200, 4, [], memory=0.8)
    assert link_significance(slow, measure="storage").significant.all()


def test_false_discovery_control_finds_one_link_among_thousands():
    found = link_significance(coupled(0, 300, 60, [(3, 40)]), correction="fdr")
    assert found.significant.sel(source=3, target=40) == 1 and found.significant.sum() <= 2


def test_chi_square_corrections():
    activation, tested = coupled(0, 500, 5, [(0, 1)], strength=0.4), ~np.eye(5, dtype=bool)
    for correction, adjust in [
        ("fdr", false_discovery_control),
        ("max", lambda p: np.minimum(20 * p, 1)),
    ]:
        found = link_significance(activation, test="chi2", correction=correction)
        assert_allclose(
            found.adjusted_p_value.values[tested], adjust(found.link_p_value.values[tested])
        )


def test_own_surrogates_replace_the_sources():
    activation = coupled(0, 30, 3, [(0, 1)])
    rolled = xr.concat(
        [activation.roll(time=shift, roll_coords=False) for shift in range(1, 30)], "surrogate"
    )
    given, drawn = (
        link_significance(activation, measure="mi", surrogates=each, whiten=False)
        for each in (rolled, None)
    )
    for name in ("corrected_information", "link_p_value"):
        assert_allclose(given[name], drawn[name])
    with pytest.raises(UndefinedError, match="lacks a value"):
        link_significance(activation, surrogates=rolled.where(rolled.time > 0))
    with pytest.raises(InputError, match="surrogate"):
        link_significance(activation, surrogates=activation)


def test_surrogates_that_equal_the_data_or_each_other_are_refused():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 40, 3))
    values[:, 1:, 1] += values[:, :-1, 0]
    brain = trials(values, trial=range(12))
    orders = [brain.isel(trial=rng.permutation(12)) for _ in range(19)]
    for data in (brain, brain[::-1]):
        with pytest.raises(UndefinedError, match="equal the data"):
            link_significance(data, surrogates=xr.concat(orders, "surrogate", join="outer"))
    unlabelled = xr.concat([each.drop_vars("trial") for each in orders], "surrogate")
    assert linked(link_significance(brain, surrogates=unlabelled)) == [[0, 1]]


def test_a_test_that_could_never_succeed_says_so():
    with pytest.raises(InputError, match="at least 19"):
        link_significance(coupled(0, 100, 3, []), surrogates=18)
    with pytest.raises(UndefinedError, match="too short"):
        link_significance(coupled(0, 20, 3, []))


def test_a_long_life_resolves_a_small_alpha():
    found = link_significance(coupled(0, 3000, 2, [(0, 1)]), alpha=0.001)
    assert linked(found) == [[0, 1]]


def test_only_links_that_can_exist_are_tested():
    data = xr.Dataset(
        {"activation": coupled(0, 50, 3, []), "role": ("neuron", ["input", "output", "input"])}
    )
    assert_array_equal(
        link_significance(data).link_p_value.notnull(), [[0, 1, 0], [0, 0, 0], [0, 1, 0]]
    )
    shared = link_significance(data, measure="mi")
    assert_array_equal(shared.link_p_value.notnull(), [[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("correction", ["max", "fdr"])
def test_blocks_of_targets_change_nothing(correction, monkeypatch):
    activation = coupled(0, 100, 10, [(0, 9)])
    expected = link_significance(activation, correction=correction)
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 1)
    xr.testing.assert_allclose(link_significance(activation, correction=correction), expected)


@pytest.mark.parametrize(
    "options", [{}, {"measure": "mi"}, {"measure": "storage"}, {"estimator": "gaussian"}]
)
def test_stopping_early_changes_no_link(options):
    values = np.random.default_rng(0).normal(size=(60, 300, 4))
    values[30:, 1:, :2] += 0.15 * values[30:, :-1, :1]
    values[30:, :, 2] += 0.2 * values[30:, :, 3]
    brains = labelled(values)
    usual, full = (link_significance(brains, surrogates=n, **options) for n in (None, 199))
    assert_array_equal(usual.significant, full.significant)
    links = [dim for dim in full.dims if dim != "agent"]
    stopped = (usual.link_p_value.fillna(0) != full.link_p_value.fillna(0)).any(links)
    assert stopped[:30].mean() > 0.5 and full.significant.any(links).sum() > 3
    assert_allclose((50 * usual.link_p_value[stopped].fillna(0) + 0.5) % 1, 0.5)
    xr.testing.assert_equal(usual.sel(agent=~stopped), full.sel(agent=~stopped))


def test_the_second_round_is_not_drawn_once_no_link_can_pass():
    asked = []

    def columns(observed):
        def draws(drawn, _):
            asked.append(drawn)
            return np.array([observed if draw == 0 else draw % 7 for draw in drawn], float)[
                :, None, None
            ]

        return ranking.Ranking(draws, 200, np.ones((1, 1), bool), 10).columns("max", 0.05)

    assert columns(observed=5)[3].item() == 15 / 50 and asked == [range(50)]
    assert columns(observed=99)[3].item() == 1 / 200 and asked[2:] == [range(50, 200)]


@pytest.mark.parametrize(
    "step",
    [
        lambda last, _, noise: np.cos(3 * last) + 0.1 * noise,
        lambda last, _, noise: 2 * np.tanh(2 * last) + noise,
        lambda last, _, noise: 3.99 * last * (1 - last),
        lambda last, before, noise: 1.4 - last**2 + 0.3 * before,
    ],
    ids=["noisy cosine", "bistable", "logistic", "Henon"],
)
def test_a_follower_does_not_seem_to_drive_its_nonlinear_leader(step):
    rng = np.random.default_rng(0)
    values, noise = rng.uniform(0.1, 0.3, (30, 1500, 2)), rng.normal(size=(2, 30, 1500))
    leader = values[..., 0]
    for time in range(2, 1500):
        leader[:, time] = step(leader[:, time - 1], leader[:, time - 2], noise[0, :, time])
    values[:, 1:, 1] = leader[:, :-1] + 0.3 * leader.std() * noise[1, :, 1:]
    found = link_significance(labelled(values)).significant.mean("agent")
    assert found[0, 1] == 1 and found[1, 0] < 0.15


def test_workers_change_nothing(on_workers):
    activation = labelled(np.random.default_rng(0).random((3, 300, 4)))
    lazy = link_significance(activation.chunk(agent=1))
    assert lazy.significant.chunks
    xr.testing.assert_identical(lazy.compute(), link_significance(activation))


def test_gaussian_storage_has_a_degree_of_freedom_for_each_step_of_history():
    values = labelled(np.random.default_rng(0).normal(size=(300, 2)))
    options = {"measure": "storage", "estimator": "gaussian", "history": 3, "test": "chi2"}
    alone, together = (link_significance(each, **options) for each in (values[:, :1], values))
    expected = chi2.sf(2 * 297 * np.log(2) * float(alone.information[0]), 3)
    np.testing.assert_allclose([alone.link_p_value[0], together.link_p_value[0]], expected)


@pytest.mark.parametrize("measure", ["mi", "te"])
def test_a_gaussian_test_of_short_slow_lives_has_even_p_values(measure):
    walks = labelled(np.random.default_rng(0).normal(size=(60, 80, 8)).cumsum(axis=1))
    options = {"measure": measure, "surrogates": 39, "correction": None}
    found = link_significance(walks, estimator="gaussian", **options).significant
    assert found.sum() < 0.075 * 60 * 8 * 7
