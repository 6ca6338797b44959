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
    (link,), (head,) = (collection.get_paths() for collection in ax.collections)
    np.testing.assert_allclose([link.vertices[0], head.vertices[0]], [[0, 1], [1, 0]], atol=0.1)


def test_many_signed_links_keep_their_signs():
    weight = brain(60).weight
    positive, _, negative, _ = weight.lesionlab.plot.weight_network(top=1000).collections
    links = weight.values[~np.eye(60, dtype=bool)]
    assert len(positive.get_paths()) == (links > 0).sum()
    assert len(negative.get_paths()) == (links < 0).sum()


def test_a_network_that_would_fill_the_figure_is_refused():
    with pytest.raises(InputError, match=r"plot\.matrix"):
        brain(400, n_steps=2).lesionlab.plot.networks()


def test_no_neuron_or_link_falls_between_the_pixels():
    activity = xr.DataArray(np.zeros((10, 1000)), dims=("time", "neuron"))
    activity[:, 5::50] = 1
    ax = activity.lesionlab.plot.raster()
    assert ax.images[0].get_array()[:, 0].tolist().count(0.25) == 20
    assert "means of 4 neurons" in ax.images[0].colorbar.ax.get_ylabel()
    weight = xr.DataArray(np.zeros((1000, 1000)), dims=("source", "target"))
    weight[5, 998], weight[501, 2], weight[0, 0] = -2, 1, np.inf
    image = weight.lesionlab.plot.matrix().images[0]
    shown = image.get_array()
    assert (shown[1, 249], shown[125, 0], np.count_nonzero(shown)) == (-2, 1, 2)
    assert image.norm.vmax == 2


def test_a_raster_keeps_the_labels_of_its_time():
    ax = brain(3).isel(time=slice(100, None, 2)).lesionlab.plot.raster()
    assert (ax.get_xlim(), ax.get_xlabel()) == ((100, 200), "time")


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
    assert ax.images[0].get_array().shape[1] <= 800


def test_many_agents_are_refused_before_they_are_read(never_compute):
    agents = xr.concat([brain(4)] * 2, "agent").chunk()
    plot = agents.lesionlab.plot
    for draw in (plot.raster, plot.matrix, plot.networks, plot.weight_network):
        with pytest.raises(InputError, match=r"isel\(agent=-1\)"):
            draw()
