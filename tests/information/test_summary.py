import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from lesionlab.information import measures
from lesionlab.information.complexity import neural_complexity
from lesionlab.information.summary import SUMMARY, information_summary
from lesionlab.testing.activity import autoregressive, coupled, labelled


def test_the_summary_averages_the_measures_over_what_can_exist():
    role = ("neuron", ["input"] * 2 + ["output"] * 3)
    data = xr.Dataset({"activation": coupled(0, 200, 5, [(0, 3)]), "role": role})
    found = information_summary(data, corrected=False)
    shared = measures.mutual_information(data)
    expected = [
        measures.entropy(data).mean(),
        measures.active_information_storage(data).mean(),
        shared.where(shared.source < shared.target)[:, 2:].mean(),
        measures.transfer_entropy(data)[:, 2:].mean(),
        neural_complexity(data, corrected=False),
    ]
    assert_allclose([found[name] for name in SUMMARY], expected)


def test_a_stretch_is_measured_as_a_life_of_its_own():
    life = coupled(0, 192, 5, [(0, 3)]) + coupled(1, 192, 1, []).values
    parts = labelled(life.values.reshape(6, 32, 5))
    both_ways = labelled(np.dstack([parts, parts[:, ::-1]]))
    shared = measures.mutual_information(both_ways).values
    expected = (shared[:, :5, :5] - shared[:, 5:, :5])[:, ~np.eye(5, dtype=bool)].mean()
    assert_allclose(information_summary(life).mean_mutual_information, expected, atol=1e-6)


@pytest.mark.parametrize("drift", [0, 1])
def test_slow_or_drifting_independent_neurons_share_nothing(drift):
    steps = np.random.default_rng(0).normal(drift, size=(40, 200, 6))
    means = information_summary(labelled(steps.cumsum(axis=1))).mean()
    assert abs(means[list(SUMMARY[2:])].to_dataarray()).max() < 0.01


def test_falling_length_of_life_makes_no_trend():
    noise = labelled(np.random.default_rng(0).normal(size=(60, 600, 12)))

    def change(**options):
        long, short = (
            information_summary(life, **options)[list(SUMMARY)] for life in (noise, noise[:, :50])
        )
        return (short - long).mean().to_dataarray()

    assert (change(corrected=False)[1:] > 0.05).all()
    assert (abs(change()) < 0.012).all()


@pytest.mark.parametrize(
    "options", [{}, {"history": 2}, {"binning": "width"}, {"estimator": "gaussian"}]
)
def test_a_slow_coupled_brain_reads_the_same_in_short_lives(options):
    slow = autoregressive(np.random.default_rng(0), (8, 960, 9), 0.9)
    values = 0.5 * slow[..., :8]
    values[..., :4] += slow[..., 8:]
    values[:, 1:, 4:] += slow[:, :-1, 8:]
    long, short = (
        information_summary(labelled(lives), **options)[list(SUMMARY)].mean().to_dataarray()
        for lives in (values, values.reshape(-1, 96, 8))
    )
    assert_allclose(short, long, atol=0.015, rtol=0.05)
    assert long[1] > 0.25 and long[2] > 0.1 and long[3] > 0.01


def test_sharing_a_signal_transfers_nothing():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(10, 640, 8)) + 2 * rng.normal(size=(10, 640, 1))
    assert abs(information_summary(labelled(values)).mean_transfer_entropy.mean()) < 0.02


@pytest.mark.parametrize("n_steps", [1, 10, 32, 33, 200])
def test_what_varies_between_trials_counts(n_steps):
    bits = np.random.default_rng(0).integers(2, size=(128, 1, 3))[..., [0, 0, 1, 2]]
    latched = xr.DataArray(np.repeat(bits, n_steps, 1), dims=("trial", "time", "neuron"))
    found = information_summary(latched)
    assert_allclose(found.mean_entropy, 1, atol=0.04)
    assert_allclose(found.mean_mutual_information, 1 / 6, atol=0.03)  # One pair of six are copies.
    assert n_steps == 1 or found.mean_storage > 0.9


def test_the_order_of_trials_and_neurons_changes_nothing():
    values = np.random.default_rng(0).normal(size=(5, 40, 4)).cumsum(axis=1)
    values[1, 25:] = np.nan
    brain = xr.DataArray(values, dims=("trial", "time", "neuron"))
    other = brain[[3, 0, 4, 2, 1], :, [2, 0, 3, 1]]
    xr.testing.assert_allclose(information_summary(other), information_summary(brain))


@pytest.mark.parametrize("estimator", ["discrete", "copula", "ksg"])
def test_each_neuron_is_read_when_it_acts(estimator):
    values = np.random.default_rng(0).normal(size=(2000, 2))
    values[:, 1] += 2 * values[:, 0]
    data = xr.Dataset({"activation": labelled(values), "input_lag": ("neuron", [0, 1])})
    at_once, late = (information_summary(x, estimator=estimator) for x in (data, data.activation))
    assert at_once.mean_transfer_entropy > 0.06 > late.mean_transfer_entropy


def test_no_stretch_takes_a_sample_across_trials():
    # Each trial of two steps flips its neuron, and the next trial starts from a coin.
    coins = np.random.default_rng(0).integers(2, size=(400, 1, 1))
    trials = xr.DataArray(np.hstack([coins, 1 - coins]), dims=("trial", "time", "neuron"))
    assert_allclose(information_summary(trials).mean_storage, 0.95, atol=0.04)


def test_window_and_minimum_life():
    values = np.random.default_rng(0).random((3, 100, 4))
    values[1, 60:], values[2, 30:] = np.nan, np.nan
    lives = labelled(values)
    windowed = information_summary(lives, window=50)
    xr.testing.assert_equal(windowed, information_summary(lives[:, :50], min_steps=50))
    assert windowed.mean_entropy.notnull().values.tolist() == [True, True, False]
    assert "shorter than 80" in information_summary(lives, min_steps=80).status.values[1]


def test_one_undefined_measure_spares_the_others():
    found = information_summary(labelled(np.random.default_rng(0).random((40, 50))))
    assert "neural complexity" in found.status.item()
    assert [bool(found[name].notnull()) for name in SUMMARY] == [True] * 4 + [False]


def test_padding_chunks_and_workers_change_nothing(on_workers):
    lives = labelled(np.random.default_rng(0).random((3, 80, 4)))
    lazy = information_summary(lives.reindex(time=range(99), neuron=range(-1, 6)).chunk(agent=2))
    assert lazy.mean_storage.chunks
    xr.testing.assert_identical(lazy.compute(), information_summary(lives))
