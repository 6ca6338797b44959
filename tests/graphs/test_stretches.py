import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lesionlab as ll
from lesionlab.graphs.stretches import matched_lengths
from lesionlab.testing.activity import coupled

LINKS = [(source, (source + step) % 8) for source in range(8) for step in (1, 3)]


def lives(lengths, first_seed=0):
    values = [coupled(first_seed + at, n, 8, LINKS, strength=0.25) for at, n in enumerate(lengths)]
    arrays = [each.values for each in values]
    return ll.recording(arrays, dims=("agent", "time", "neuron"), birth=np.arange(len(lengths)))


def test_lives_that_shorten_make_no_trend():
    run = lives([450] * 20 + [150] * 20)
    whole, matched = (ll.topology(run, stretch=each).n_links for each in (None, "matched"))
    assert (whole[:20].mean("agent") > 1.5 * whole[20:].mean("agent"))[1:].all()
    assert_allclose(matched[:20].mean("agent"), matched[20:].mean("agent"), atol=1.5)
    assert_array_equal(matched, ll.topology(run.isel(time=slice(150))).n_links)


def test_every_period_of_every_run_gets_one_distribution():
    rng, birth = np.random.default_rng(0), np.arange(4000)
    shrinking = 40 + rng.exponential(np.linspace(600, 200, 4000)).round()
    steady = rng.integers(40, 900, 4000)
    matched = matched_lengths([(birth, shrinking, birth < 0), (birth, steady, birth < 0)])
    assert (matched[0] <= shrinking).all() and (matched[1] <= steady).all()
    quartiles = np.quantile(np.reshape(matched, (10, -1)), [0.25, 0.5, 0.75], axis=1)
    assert_allclose(quartiles / quartiles.mean(axis=1, keepdims=True), 1, atol=0.1)


def test_lengths_without_a_trend_are_left_whole():
    lengths = np.random.default_rng(0).integers(40, 900, 300)
    assert np.isnan(matched_lengths([(np.arange(300), lengths, lengths < 0)])).all()
    assert np.isnan(matched_lengths([(np.zeros(300), np.sort(lengths), lengths < 0)])).all()


def test_those_born_just_before_the_end_of_a_run_are_left_out():
    left = 10 * np.arange(60, 0, -1)
    run = lives(np.minimum(60, left))
    run["death_cause"] = "agent", np.where(left <= 60, "survived", "natural")
    found = ll.topology(run, only="te")
    assert_array_equal(found.stretch, np.where(left < 60, np.nan, 60))
    assert "run ended" in found.status[-1].item()


def test_a_given_stretch_leaves_shorter_lives_undefined():
    run = lives([200, 100, 99])
    found = ll.networks(run, stretch=100, only="direct")
    assert "shorter than the stretch" in found.status[2].item()
    expected = ll.networks(run.isel(agent=[0, 1], time=slice(100)), only="direct")
    xr.testing.assert_equal(found.isel(agent=[0, 1]), expected)


def test_trials_are_all_cut_at_one_time():
    values = np.random.default_rng(0).normal(size=(4, 100, 3))
    values[0, 20:] = np.nan
    brain = ll.recording(values, dims=("trial", "time", "neuron"))
    assert ll.topology(brain, stretch=169, only="mi").stretch == 20 + 3 * 50


def test_matching_is_lazy(never_compute):
    assert ll.topology(lives([90, 60, 50]).chunk(agent=1)).stretch.chunks


@pytest.mark.parametrize("n_runs", [1, 2])
def test_analyse_matches_whole_runs_and_not_blocks(n_runs, tmp_path):
    paths = [tmp_path / f"run-{number}.zarr" for number in range(n_runs)]
    for number, path in enumerate(paths):
        with ll.ArchiveWriter(path) as writer:
            writer.append(lives([150] * 10 + [90 - 30 * number] * 10, 100 * number))
    options = {"only": "te", "nulls": 0}
    stored = ll.analyse(paths, tmp_path / "results.zarr", only=["topology"], topology=options)
    expected = ll.topology(ll.open_archive(paths), **options)
    assert (expected.stretch == 120 - 30 * n_runs).all()
    assert_array_equal(stored["topology"].n_links.squeeze(), expected.n_links.squeeze())
