import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab import plots
from lesionlab.core.errors import InputError
from lesionlab.plots import style
from tests.plots.legibility import faults


def brain(n_neurons, n_steps=200, **options):
    random = np.random.default_rng(0)
    weight = random.normal(size=(n_neurons,) * 2) * (random.random((n_neurons,) * 2) < 0.2)
    role = np.where(np.arange(n_neurons) < n_neurons // 3, "input", "internal")
    activity = random.random((n_steps, n_neurons))
    return ll.recording(activity, dims=("time", "neuron"), weight=weight, role=role, **options)


@pytest.mark.parametrize(("n_neurons", "named"), [(10, True), (150, False), (150, True)])
def test_legible(n_neurons, named):
    agent = brain(n_neurons, neurons=[f"cortex {i}" for i in range(n_neurons)] if named else None)
    plot = agent.lesionlab.plot
    for axes in (
        plot.raster(),
        plot.matrix("weight"),
        plot.weight_network(),
        ll.transfer_entropy(agent).lesionlab.plot.matrix(agent=agent),
        plots.networks(ll.networks(agent, only=["structural", "te"]).assign(role=agent.role)),
    ):
        assert not faults(axes)


def test_an_array_reaches_the_right_transfer_entropy_network():
    activity = np.random.default_rng(0).random((300, 4))
    activity[1:, 1] = activity[:-1, 0]
    found = ll.recording(activity, dims=("time", "neuron")).lesionlab.networks()
    ax = found.sel(network="te").lesionlab.plot.networks()
    assert ax.get_title("left") == "transfer entropy: 1 link"
    assert plots.networks(found)[-1].get_title("left") == "direct: 1 link, delay 1"
    # Node 0 is at the top and node 1 on the right.
    (link,), (head,) = (collection.get_paths() for collection in ax.collections)
    np.testing.assert_allclose([link.vertices[0], head.vertices[0]], [[0, 1], [1, 0]], atol=0.1)


def test_many_signed_links_keep_their_signs():
    weight = brain(60).weight
    positive, _, negative, _ = weight.lesionlab.plot.weight_network(top=1000).collections
    links = weight.values[~np.eye(60, dtype=bool)]
    assert len(positive.get_paths()) == (links > 0).sum()
    assert len(negative.get_paths()) == (links < 0).sum()


def test_arrows_that_would_fill_the_figure_are_refused():
    with pytest.raises(InputError, match="layout='matrix'"):
        plots.networks(brain(400, n_steps=2), layout="diagram")


def layered(weight):
    """Stored as output, internal, input, so that order by role is no accident."""
    role = np.repeat(["output", "internal", "input"], len(weight) // 3)
    activity = np.random.default_rng(0).random((200, len(weight)))
    activity[1:, -1] = activity[:-1, -2]
    names = [f"{kind[:3]}{at}" for at, kind in enumerate(role)]
    return ll.recording(activity, dims=("time", "neuron"), weight=weight, role=role, neurons=names)


def test_a_sparse_network_runs_from_inputs_to_outputs():
    ax = plots.networks(layered(np.eye(6, k=-2)))
    left_to_right = sorted(ax.texts, key=lambda text: text.get_position()[0])
    assert [text.get_text()[:3] for text in left_to_right[::2]] == ["inp", "int", "out"]
    assert not faults(ax)


def test_a_dense_network_is_a_named_matrix_in_order_of_role():
    weight = np.ones((12, 12)) * (np.arange(12) < 8)
    weight[11, 0] = 0
    ax = plots.networks(layered(weight))
    rows, columns = ([one.get_text() for one in a.get_ticklabels()] for a in (ax.yaxis, ax.xaxis))
    assert [name[:3] for name in rows[::4]] == ["inp", "int", "out"]
    assert columns == rows[4:]
    absent = np.argwhere(ax.images[0].get_array().filled(1) == 0)
    assert [(rows[i], columns[j]) for i, j in absent] == [("inp11", "out0")]


def test_information_is_not_shown_for_links_that_cannot_exist():
    agent = layered(np.zeros((6, 6)))
    bits = ll.transfer_entropy(agent)
    assert bits.sel(source="inp4", target="inp5") > 1
    shown = plots.matrix(bits, agent=agent).images[0].get_array()
    assert shown.shape == (6, 4)
    assert shown.max() < 0.5


def test_an_agent_goes_by_its_own_ids():
    run = ll.recording(weight=[{(-1, 0): 0.5}, {(-1, 7): 1.0, (7, 0): 2.0}])
    for draw in (plots.networks, plots.weight_network):
        assert {text.get_text() for text in draw(run.isel(agent=1)).texts} == {"-1", "0", "7"}


def test_label_information_marks_the_cell_that_tells():
    values, side = np.random.default_rng(0).normal(size=(60, 5, 3)), np.arange(60) % 2
    values[:, 3, 1] += 4 * side
    trials = ll.recording(values, dims=("trial", "time", "neuron")).assign(stimulus=("trial", side))
    ax = ll.label_information(trials).lesionlab.plot.label_information()
    assert ax.lines[0].get_xydata().tolist() == [[3.5, 1]]
    assert "the 1 of 15 cells" in plots.caption(ax)
    assert not faults(ax)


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
    assert len(ll.networks(small, only="te").lesionlab.plot.networks().texts) == 4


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
