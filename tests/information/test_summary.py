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
    corrected = measures.transfer_entropy(data, corrected=True)[:, 2:].mean()
    assert_allclose(information_summary(data).mean_transfer_entropy, corrected)


def test_falling_length_of_life_makes_no_trend():
    noise = labelled(np.random.default_rng(0).normal(size=(60, 600, 12)))

    def change(**options):
        long, short = (
            information_summary(life, **options)[list(SUMMARY)] for life in (noise, noise[:, :50])
        )
        return (short - long).mean().to_dataarray()

    assert (change(corrected=False) > 0.05).all()
    assert (abs(change()) < 0.012).all()


@pytest.mark.parametrize("options", [{}, {"history": 2}, {"estimator": "gaussian"}])
def test_slow_neurons_keep_their_entropy_and_storage_in_short_lives(options):
    slow = autoregressive(np.random.default_rng(0), (20, 800, 12), 0.9)
    long, short = (
        information_summary(labelled(lives), **options)[list(SUMMARY[:2])].mean().to_dataarray()
        for lives in (slow, slow.reshape(-1, 50, 12))
    )
    assert_allclose(short, long, atol=0.015)
    assert long[1] > 0.25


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
