import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.plots import style
from tests.plots.legibility import faults


def brain(n_neurons, n_steps=200, **options):
    random = np.random.default_rng(0)
    weight = random.normal(size=(n_neurons,) * 2) * (random.random((n_neurons,) * 2) < 0.2)
    role = np.where(np.arange(n_neurons) < n_neurons // 3, "input", "internal")
    activity = random.random((n_steps, n_neurons))
    return ll.recording(activity, dims=("time", "neuron"), weight=weight, role=role, **options)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("n_neurons", [10, 150])
def test_legible(n_neurons, named):
    agent = brain(n_neurons, neurons=[f"cortex {i}" for i in range(n_neurons)] if named else None)
    plot = agent.lesionlab.plot
    for axes in (
        plot.raster(),
        plot.matrix("weight"),
        plot.weight_network(),
        ll.transfer_entropy(agent).lesionlab.plot.matrix(),
        ll.networks(agent).assign(role=agent.role).lesionlab.plot.networks(),
    ):
        assert not faults(axes)


def test_an_array_reaches_the_right_transfer_entropy_network():
    activity = np.random.default_rng(0).random((300, 4))
    activity[1:, 1] = activity[:-1, 0]
    found = ll.recording(activity, dims=("time", "neuron")).lesionlab.networks()
    ax = found.sel(network="te").lesionlab.plot.networks()
    assert ax.get_title() == "transfer entropy\n1 link"
    # Node 0 is at the top and node 1 on the right.
    np.testing.assert_allclose(ax.patches[0]._posA_posB, [[0, 1], [1, 0]], atol=1e-9)


def test_padding_is_not_drawn():
    lives = [np.random.default_rng(0).random(shape) for shape in ((50, 4), (90, 7))]
    small = ll.recording(lives, dims=("time", "neuron")).isel(agent=0)
    np.testing.assert_allclose(small.lesionlab.plot.raster().images[0].get_array(), lives[0].T)
    assert ll.transfer_entropy(small).lesionlab.plot.matrix().images[0].get_array().shape == (4, 4)
    assert len(ll.networks(small).lesionlab.plot.networks()[0].texts) == 4


def test_matrix_has_sources_in_rows_and_a_scale_centred_on_zero():
    agent = brain(10)
    ax = agent.weight.T.lesionlab.plot.matrix()
    image = ax.images[0]
    np.testing.assert_array_equal(image.get_array(), agent.weight)
    assert (ax.get_ylabel(), image.get_cmap().name) == ("source", style.SIGNED)
    assert image.norm.vmin == -image.norm.vmax


def test_a_survivor_shows_its_weights_at_birth():
    weight = brain(10).weight
    stages = xr.concat([weight * 0, weight, weight * np.nan], "stage")
    np.testing.assert_array_equal(stages.lesionlab.plot.matrix().images[0].get_array(), weight)


def test_a_long_life_keeps_its_time_axis():
    ax = brain(3, n_steps=100_000).lesionlab.plot.raster()
    assert ax.get_xlim()[1] == pytest.approx(100_000, rel=0.01)
    assert ax.images[0].get_array().shape[1] <= 1200


def test_many_agents_are_refused_before_they_are_read(never_compute):
    agents = xr.concat([brain(4)] * 2, "agent").chunk()
    plot = agents.lesionlab.plot
    for draw in (plot.raster, plot.matrix, plot.networks, plot.weight_network):
        with pytest.raises(InputError, match=r"isel\(agent=-1\)"):
            draw()
