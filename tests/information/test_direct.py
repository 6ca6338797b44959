import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import lesionlab as ll
from lesionlab.information.links.direct.fitting import Fitting
from lesionlab.information.links.time_course import TimeCourse
from lesionlab.testing.hard_systems import HARD_SYSTEMS
from lesionlab.testing.systems import SYSTEMS, ar, drive
from scripts.checks.direct import rates

PAIRS = {(0, 1): 1, (2, 3): 4}


def delays(values, options=None, **variables):
    dims = ("trial", "time", "neuron")[-values.ndim :]
    brain = ll.recording(values, dims=dims).assign(variables)
    found = ll.networks(brain, only="direct", **options or {})
    assert_array_equal(found.adjacency[0], found.delay.notnull())
    return found.delay.to_series().dropna().to_dict()


def linked(*shape, seed=0):
    return drive(np.random.default_rng(seed).normal(size=(*shape, 5)), PAIRS, lambda x: 0.6 * x)


@pytest.mark.parametrize("name", SYSTEMS)
def test_known_systems(name):
    found = rates(SYSTEMS[name], 8)
    assert found.brains_with_a_false_link <= 0.25
    assert not found.found < 0.85 and not found.delays_right < 0.95


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"{kind}_siblings"
            for kind in ("saturating", "rectified", "threshold", "staircase", "four")
        ),
        "siblings_of_a_sum",
        "square_waves",
        "very_short_square_waves",
        "short_sawteeth",
        "steep_drift",
        "rare_spikes",
        "fading_noise",
    ],
)
def test_lookalikes_are_not_linked(name):
    found = rates(HARD_SYSTEMS[name], 12)
    assert found.brains_with_a_false_link <= 0.25 and not found.found < 0.9


@pytest.mark.parametrize("name", ["rectified", "leaky", "threshold"])
def test_networks_without_noise(name):
    found = rates(HARD_SYSTEMS[name], 4)
    assert found.precision > 0.95 and found.found > 0.7


def test_a_sibling_that_is_also_a_source_stays():
    rng = np.random.default_rng(0)
    values = drive(rng.normal(0, 0.5, (1000, 4)), {(0, 1): 1, (0, 2): 3}, lambda x: np.tanh(6 * x))
    assert delays(drive(values, {(1, 2): 2}, lambda x: 0.5 * x)) == {
        (0, 1): 1,
        (0, 2): 3,
        (1, 2): 2,
    }


def test_a_source_that_swings_only_a_few_times_is_linked_by_its_fluctuations():
    values = np.random.default_rng(0).normal(0, 0.3, (60, 4))
    values[:, [0, 2]] += np.sign(np.sin((np.arange(60)[:, None] + [0, 3]) / 6))
    values[1:, 1] = values[:-1, 0] + 0.3 * values[1:, 1]
    assert delays(values) == {(0, 1): 1}


def test_a_near_copy_that_fits_as_well_leaves_the_source_unknown():
    values = linked(500)
    values[:, 4] = values[:, 0] + 0.01 * values[:, 4]
    assert delays(values) == {(2, 3): 4}


def test_the_regression_is_least_squares():
    values = ar(np.random.default_rng(0), (300, 6), 0.9)
    values[2:, 5] += values[1:-1, :3].sum(axis=1) + values[:-2, 3]
    course = TimeCourse.of(np.zeros(297, int), np.arange(297))
    every = np.ones(6, bool)
    fitting = Fitting.of(values, np.arange(300), 3, course, every, np.ones(6, int), 12.0)
    fitting.weigh(every, ~every)
    model = fitting.model
    count = model.totals["count"][0]
    slopes, (unexplained,), *_ = np.linalg.lstsq(model.series[:count].T, model.target)
    assert count >= 5
    assert_allclose(model.slopes[:count], slopes, atol=1e-9)
    assert_allclose(model.totals["unexplained"], unexplained)


def test_max_lag_bounds_the_delays():
    assert delays(linked(500)) == PAIRS
    assert delays(linked(500), {"max_lag": 3}) == {(0, 1): 1}
    late = drive(np.random.default_rng(0).normal(size=(500, 3)), {(0, 1): 12}, lambda x: x)
    assert delays(late, {"max_lag": 12}) == {(0, 1): 12}


def test_unequal_trials_and_gaps():
    rng, values = np.random.default_rng(1), linked(6, 200)
    values += 3 * np.sin(np.arange(200) / 9)[:, None]
    values[np.arange(200) >= rng.integers(20, 200, (6, 1))] = np.nan
    values[rng.random(values.shape) < 0.005] = np.nan
    assert delays(values) == PAIRS


def test_no_link_reaches_across_trials():
    values = np.random.default_rng(0).normal(size=(300, 6, 2))
    values[1:, 0, 1] = values[:-1, -1, 0]
    assert delays(values) == {}


def test_classes_of_trial_are_no_link():
    rng, stimulus = np.random.default_rng(0), np.arange(40) % 2
    values = linked(40, 50) + 2 * rng.normal(size=(2, 50, 5))[stimulus]
    assert len(delays(values)) > 5
    assert delays(values, stimulus=("trial", stimulus)) == PAIRS


def test_order_units_and_silent_neurons_change_nothing():
    values = linked(5, 100)
    assert (
        delays(values[[3, 0, 4, 2, 1]]) == delays(values * 1e-150) == delays(values + 1e6) == PAIRS
    )
    reversed_links = {(5 - source, 5 - target): lag for (source, target), lag in PAIRS.items()}
    assert delays(np.dstack([values, np.ones((5, 100))])[..., ::-1]) == reversed_links


def test_neither_of_two_exact_copies_is_called_the_source():
    values = linked(500)
    values[:, 4] = 1 - values[:, 0]
    assert delays(values) == {(2, 3): 4}


def test_a_neuron_is_not_read_before_it_can_act():
    assert delays(linked(500), input_lag=("neuron", [2, 1, 3, 1, 1])) == {(2, 3): 4}


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0]])
def test_a_feed_forward_network_is_ordered_from_its_inputs(order):
    values = np.random.default_rng(0).normal(size=(400, 6))
    values[:, 3] = np.tanh(values[:, 0] + values[:, 1])
    values[:, 4] = expit(3 * values[:, 3] - values[:, 2])
    values[:, 5] = np.tanh(3 * values[:, 4] - 1.5 + values[:, 0])
    role = np.array(["input"] * 3 + ["internal"] * 3)[order]
    found = delays(values[:, order], role=("neuron", role), input_lag=("neuron", [0] * 6))
    expected = [(0, 3), (1, 3), (3, 4), (2, 4), (4, 5), (0, 5)]
    assert found == {(order[source], order[target]): 0 for source, target in expected}


def test_a_chain_of_relays_within_one_step_has_no_known_order():
    values = np.random.default_rng(0).normal(size=(300, 5))
    values[:, 2:4] = np.tanh(values[:, :2])
    values[:, 4] = expit(-2 * values[:, 2])
    role = ("neuron", ["input"] * 2 + ["internal"] * 3)
    assert delays(values, role=role, input_lag=("neuron", [0] * 5)) == {(1, 3): 0}


def test_a_steep_relay_is_not_given_the_sources_of_its_source():
    values = np.random.default_rng(0).normal(size=(300, 6))
    values[:, 3] = np.tanh(values[:, :2].sum(axis=1))
    values[:, 4] = np.tanh(values[:, 2] + values[:, 3])
    values[:, 5] = np.tanh(7 * values[:, 4])
    role = ("neuron", ["input"] * 3 + ["internal"] * 3)
    found = delays(values, role=role, input_lag=("neuron", [0] * 6))
    assert set(found) == {(0, 3), (1, 3), (2, 4), (3, 4), (4, 5)}


def test_noisy_neurons_within_one_step_get_no_direction():
    values = linked(500)
    values[:, 4] += values[:, 0]
    assert delays(values, input_lag=("neuron", [0] * 5)) == PAIRS


def test_looser_corrections_find_more():
    rng = np.random.default_rng(0)
    links = {(source, source + 15): 1 for source in range(15)}
    values = drive(rng.normal(size=(300, 30)), links, lambda x: 0.24 * x)
    strict, shared, alone = (set(delays(values, {"correction": c})) for c in ("max", "fdr", None))
    assert len(strict) < len(shared) < len(alone)
    assert len(shared - set(links)) <= 2 and len(alone - set(links)) < 0.05 * 30 * 29


def test_a_short_life_has_a_status():
    values = np.stack([linked(100), linked(100)])
    values[1, 9:] = np.nan
    found = ll.networks(xr.DataArray(values, dims=("agent", "time", "neuron")), only="direct")
    assert found.status[0] == "ok" and "too short" in found.status[1].item()


def test_a_driver_that_matches_no_term_still_unmasks_its_stand_in():
    assert rates(HARD_SYSTEMS["wavy_siblings"], 8).brains_with_a_false_link <= 0.25
