import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.groups import decomposition, triplets
from lesionlab.information.groups.decomposition import decompose, synergy_summary
from lesionlab.information.groups.o_information import o_information
from lesionlab.information.measures import mutual_information
from lesionlab.testing.activity import coupled, labelled

DIT = json.loads((Path(__file__).parents[1] / "data" / "decomposition.json").read_text())
PARTS = ["redundancy", "unique", "synergy"]
MEANS = ["mean_redundancy", "mean_unique", "mean_synergy", "mean_o_information"]
MEASURES = [decompose, o_information, synergy_summary]


def gates(gate, n_agents, n_steps, n_gates=1):
    """Brains in which each third neuron is a noisy gate of the two before it, a step later."""
    rng = np.random.default_rng(n_steps)
    values = rng.integers(2, size=(n_agents, n_steps, 3 * n_gates))
    flipped = rng.random((n_agents, n_steps - 1, n_gates)) < 0.05
    values[:, 1:, 2::3] = gate(values[:, :-1, ::3], values[:, :-1, 1::3]) ^ flipped
    return labelled(values)


@pytest.mark.parametrize("redundancy", ["imin", "mmi"])
def test_parts_match_dit(redundancy):
    for case in DIT["pid"]:
        found = decompose(
            labelled(np.array(case["samples"])), lag=0, bins=None, redundancy=redundancy
        )
        for source in (0, 1):
            expected = case[redundancy] | {"unique": case[redundancy][f"unique_{source}"]}
            for name in PARTS:
                assert_allclose(
                    found[name][source, 1 - source, 2], expected[name], rtol=0, atol=1e-11
                )


def test_o_information_matches_dit():
    for case in DIT["multivariate"]:
        found = o_information(labelled(np.array(case["samples"])))
        for name in ("total_correlation", "dual_total_correlation", "o_information"):
            assert_allclose(found[name], case[name], rtol=0, atol=1e-11)


@pytest.mark.parametrize("estimator", ["discrete", "gaussian", "copula"])
def test_parts_add_up_in_every_triplet(estimator, monkeypatch):
    monkeypatch.setattr(triplets, "_BLOCK_VALUES", 1)
    activation = coupled(0, 200, 7, [(0, 1), (2, 1), (3, 6)])
    options = {"lag": 2, "estimator": estimator}
    parts = decompose(activation, redundancy="mmi", **options)
    assert parts.synergy.count() == 7 * 6 * 5
    whole = parts[PARTS].to_dataarray().sum("variable") + parts.unique.values.swapaxes(0, 1)
    expected = mutual_information(activation, joined_with=4, **options).values.copy()
    np.fill_diagonal(expected, np.nan)
    assert_allclose(whole.sel(partner=4), expected, atol=1e-10)


def test_gaussian_o_information_of_a_triplet_is_its_co_information():
    activation = labelled(np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=1))
    plain, given = (
        mutual_information(activation, estimator="copula", condition_on=on)[0, 1] for on in ([], 2)
    )
    padded = activation.reindex(neuron=range(4), fill_value=1.0)
    assert_allclose(o_information(padded, estimator="copula").o_information, plain - given)


def test_correction_removes_what_noise_shows():
    noise = labelled(np.random.default_rng(0).random((20, 80, 5)))
    assert decompose(noise).synergy.mean() > 0.3
    assert abs(decompose(noise, corrected=True)[PARTS].mean().to_dataarray()).max() < 0.01
    plain = o_information(noise).mean()
    assert plain.o_information < -1 and abs(plain.o_information - plain.chance_o_information) < 0.15
    assert abs(o_information(noise, corrected=True).o_information.mean()) < 0.15


def test_the_summary_tells_synergy_from_redundancy_at_any_length_of_life():
    short, long = (synergy_summary(gates(np.bitwise_xor, n, 4000 // n)).mean() for n in (80, 8))
    assert short.mean_synergy > 0.15 and abs(short.mean_redundancy) < 0.01
    assert_allclose(short.mean_synergy, long.mean_synergy, atol=0.03)
    slow = coupled(0, 500, 1, [], memory=0.8).values
    copies = synergy_summary(labelled(slow.repeat(4, axis=1)))
    assert copies.mean_o_information > 0.3 and copies.mean_redundancy > 0.05
    assert abs(copies.mean_synergy) < 1e-9


@pytest.mark.parametrize(("n_steps", "n_neurons"), [(40, 4), (40, 12), (300, 4)])
def test_the_summary_of_noise_is_zero(n_steps, n_neurons):
    noise = labelled(np.random.default_rng(0).random((30, n_steps, n_neurons)))
    assert abs(synergy_summary(noise)[MEANS].mean().to_dataarray()).max() < 0.015


@pytest.mark.parametrize("drift", [0, 1])
def test_the_summary_of_slow_or_drifting_independent_neurons_is_zero(drift):
    steps = np.random.default_rng(0).normal(drift, size=(40, 200, 4))
    means = synergy_summary(labelled(steps.cumsum(axis=1)))[MEANS].mean()
    assert abs(means.to_dataarray()).max() < 0.008


def test_the_summary_counts_what_varies_only_between_trials():
    first, second = np.random.default_rng(0).integers(2, size=(2, 40))
    values = np.stack([first, second, first ^ second], axis=1)[:, None].repeat(50, axis=1)
    assert (
        synergy_summary(xr.DataArray(values, dims=("trial", "time", "neuron"))).mean_synergy > 0.6
    )


def test_the_summary_reads_roles_and_lags():
    first, second = np.random.default_rng(0).integers(2, size=(2, 200))
    data = labelled(np.stack([first, second, first ^ second], axis=1)).to_dataset(name="activation")
    data["role"] = "neuron", ["input", "input", "output"]
    assert synergy_summary(data).mean_synergy < 0.05
    data["input_lag"] = "neuron", [0, 0, 1]
    assert synergy_summary(data).mean_synergy > 0.8
    assert decompose(data, input_lag="stored").synergy[0, 1, 2] > 0.95


@pytest.mark.parametrize("measure", MEASURES)
def test_order_padding_and_workers_change_nothing(measure, on_workers):
    values = np.random.default_rng(0).poisson(2, (2, 3, 20, 4)).astype(float)
    coords = {"agent": [5, 6], "trial": range(3), "time": range(20), "neuron": list("abcd")}
    data = xr.DataArray(values, coords)
    options = {} if measure is synergy_summary else {"corrected": True}
    expected = measure(data, **options)
    mixed = data.reindex(trial=[2, 9, 0, 1], time=range(25), neuron=list("dxbac")).chunk(agent=1)
    found = measure(mixed, **options)
    assert found.chunks
    xr.testing.assert_allclose(found.compute().reindex_like(expected), expected, atol=1e-12)


@pytest.mark.parametrize("measure", MEASURES)
def test_too_few_neurons_have_no_answer(measure):
    with pytest.raises(UndefinedError, match="neurons"):
        measure(labelled(np.arange(50.0)[:, None]))


@pytest.mark.parametrize(
    ("n_neurons", "options", "message"),
    [
        (301, {}, "at most 300"),
        (3, {"estimator": "copula"}, "mmi"),
        (3, {"estimator": "ksg"}, "one of"),
        (3, {"redundancy": "broja"}, "one of"),
    ],
)
def test_what_cannot_be_done_is_refused(n_neurons, options, message, never_compute):
    with pytest.raises(InputError, match=message):
        decompose(labelled(np.zeros((10, n_neurons))).chunk(), **options)


def test_large_brains_are_decomposed_a_few_at_a_time(never_compute):
    parts = decompose(labelled(np.zeros((64, 10, 100))).chunk())
    assert parts.synergy.data.chunksize == (4, 100, 100, 100)


def test_a_large_brain_is_summarised_from_a_sample_of_its_pairs(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 60))
    values[:, :30] += 2 * rng.normal(size=(200, 1))
    brain = labelled(values)
    sampled = synergy_summary(brain)[MEANS].to_dataarray()
    shuffled = synergy_summary(brain.isel(neuron=rng.permutation(60)))[MEANS].to_dataarray()
    monkeypatch.setattr(decomposition, "_MOST_PAIRS", 10_000)
    whole = synergy_summary(brain)[MEANS].to_dataarray()
    assert 0 < abs(sampled - whole).max() < 0.03 * whole[-1]
    xr.testing.assert_allclose(sampled, shuffled)
