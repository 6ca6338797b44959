import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mannwhitneyu

import lesionlab as ll
from lesionlab.core.errors import UndefinedError
from lesionlab.graphs.measures import graph_measures
from lesionlab.graphs.networks import networks, topology
from lesionlab.information.links.significance import link_significance
from lesionlab.information.measures import mutual_information, transfer_entropy
from lesionlab.information.summary import information_summary
from lesionlab.testing.activity import PLANTED, coupled, labelled, links_of, noisy_copies
from tests.graphs.cases import random_matrix


def brain(seed=0, size=12, n_inputs=4, n_steps=200):
    wiring = random_matrix(seed, size, 0.3)
    wiring[:, :n_inputs] = 0
    np.fill_diagonal(wiring.values, 0)
    links = map(tuple, np.argwhere(wiring.values))
    activation = coupled(seed, n_steps, size, links, strength=0.25)
    role = np.array(["input"] * n_inputs + ["internal"] * (size - n_inputs), object)
    return xr.Dataset({"activation": activation, "wiring": wiring, "role": ("neuron", role)})


def population(*brains):
    agents = xr.DataArray(np.arange(len(brains)) + 10, dims="agent", name="agent")
    return xr.concat(brains, agents, join="outer", fill_value={"role": ""})


@pytest.mark.parametrize(("recipe", "first_target"), [("default", 4), ("paper", 0)])
def test_the_strongest_candidates_match_the_wiring_in_proportion(recipe, first_target):
    data = brain()
    found, wiring = networks(data, recipe=recipe, rule="match-wiring"), data.wiring.values == 1
    assert_array_equal(found.adjacency.sel(network="structural"), wiring)
    possible = ~np.eye(12, dtype=bool) & (np.arange(12) >= first_target)
    binning = "width" if recipe == "paper" else "quantile"
    for kind, bits, candidates, wired in [
        ("te", transfer_entropy(data, binning=binning).values, possible, wiring),
        (
            "mi",
            mutual_information(data, binning=binning).values,
            np.triu(possible | possible.T),
            wiring | wiring.T,
        ),
    ]:
        count = int(wiring.sum() / possible.sum() * candidates.sum() + 0.5)
        chosen = candidates & (bits >= np.sort(bits[candidates])[-count])
        own = found.sel(network=kind)
        assert_array_equal(own.adjacency, chosen if kind == "te" else chosen | chosen.T)
        assert_allclose(own.overlap, wired[chosen].mean())
        assert_allclose(own.overlap_chance, wired[candidates].mean())
        assert_allclose(own.recall, chosen[wired & candidates].mean())
        assert_allclose(own.recall_chance, chosen[candidates].mean())
        real, others = bits[candidates & wired], bits[candidates & ~wired]
        assert_allclose(own.auc, mannwhitneyu(real, others).statistic / len(real) / len(others))


def test_inputs_are_read_when_the_data_says_that_they_act():
    data = brain(size=6, n_inputs=2)
    data["activation"] = labelled(np.random.default_rng(0).random((200, 6)))
    data.activation[:, 3] = data.activation.values[:, 0]
    data.activation[1:, 5] = data.activation.values[:-1, 4]
    world = data.assign(input_lag=(data.role != "input").astype(int))
    assert links_of(networks(world, threshold=1)) == {(0, 3), (4, 5)}
    for literal in ({"input_lag": 1}, {"recipe": "paper"}):
        assert links_of(networks(world, threshold=1, **literal)) == {(4, 5)}
    assert links_of(networks(data, threshold=1)) == {(4, 5)}
    for function in (topology, link_significance, information_summary):
        xr.testing.assert_equal(function(world), function(data, input_lag=0))
    assert networks(world).delay.to_series().dropna().to_dict() == {(0, 3): 0, (4, 5): 1}


def test_analyse_reads_inputs_as_topology_does(tmp_path):
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(population(brain(0), brain(1)).assign_attrs(model="polyworld"))
    stored = ll.analyse(tmp_path / "run.zarr", tmp_path / "results.zarr", only=["topology"])
    expected = topology(ll.open_archive(tmp_path / "run.zarr"), input_lag=0)
    assert_array_equal(stored["topology"].auc, expected.auc)


def test_noise_makes_no_network_however_dense_the_wiring():
    data = brain()
    data["activation"] = labelled(np.random.default_rng(0).random((200, 12)))
    assert topology(data).n_links.values.tolist() == [data.wiring.sum(), 0, 0, 0]
    assert topology(data, recipe="paper").n_links.sel(network="te") == data.wiring.sum()


def test_the_wiring_is_measured_by_the_size_of_its_weights():
    data = brain()
    data["weight"] = data.wiring * np.random.default_rng(0).normal(size=(12, 12))
    expected = graph_measures(abs(data.weight), directed=True)
    found = topology(data, weighted=True)
    assert_allclose(found.clustering[0], expected.clustering)
    assert_allclose(found.efficiency[0], expected.efficiency)
    xr.testing.assert_equal(found.clustering[1:], topology(data).clustering[1:])
    assert topology(data[["weight"]], weighted=True).clustering == found.clustering[0]


def test_zero_makes_no_link():
    data = brain()
    data["activation"][:, 2:10] = 0.5
    found = networks(data, density=1).sel(network="te")
    assert found.adjacency.sum() == 6 and found.shortfall == 8 * 11 - 6


def test_ties_are_settled_by_lot():
    activation = labelled(np.tile(np.random.default_rng(0).random((50, 1)), (300, 1, 4)))
    found = networks(activation, density=0.5).sel(network="mi")
    assert (found.n_tied == 3).all()
    assert_allclose(found.adjacency.mean("agent"), 0.5 * (1 - np.eye(4)), atol=0.1)


def test_threshold_and_processing_nodes():
    data = brain()
    found = networks(data, threshold=0.12, nodes="processing").adjacency.sel(network="te")
    assert_array_equal(found[4:, 4:], transfer_entropy(data)[4:, 4:] > 0.12)
    assert found.count() == 64 and 0 < found.sum() < 56


@pytest.mark.parametrize("rule", ["match-wiring", "significance"])
def test_neurons_align_by_label(rule):
    data, chosen = brain(), [9, 2, 5, 11, 0, 7, 8]
    data["activation"] = data.activation.round()
    everywhere = dict.fromkeys(("neuron", "source", "target"), sorted(chosen))
    expected = topology(data.isel(everywhere), rule=rule)
    adjacency = networks(data.isel(everywhere), rule=rule).adjacency
    for selection in ({"neuron": chosen}, {"source": chosen, "target": chosen[::-1]}):
        xr.testing.assert_identical(topology(data.isel(selection), rule=rule), expected)
        found = networks(data.isel(selection), rule=rule).adjacency
        xr.testing.assert_identical(found.sortby(["source", "target"]), adjacency)


def test_padding_changes_nothing_and_topology_is_the_two_steps():
    batch = population(brain(0), brain(1, size=20, n_steps=300))
    found = topology(batch, nulls=2)
    alone = topology(brain(0).assign_coords(agent=10), nulls=2)
    xr.testing.assert_identical(found.sel(agent=10), alone)
    stepwise = graph_measures(networks(batch), nulls=2)
    xr.testing.assert_equal(found[list(stepwise)], stepwise)


def test_each_network_that_can_be_measured_is():
    whole = brain()
    unborn = whole.assign(activation=whole.activation * np.nan)
    unwired = whole.assign(wiring=whole.wiring * np.nan)
    empty = unborn.assign(wiring=unwired.wiring)
    batch = population(whole, whole.isel(time=[0, 1]), unborn, unwired, empty)
    found = topology(batch, rule="match-wiring")
    expected = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0] * 4], bool)
    assert_array_equal(found.status == "ok", expected)
    assert_array_equal(found.clustering.notnull(), expected)
    assert "too short" in found.status.values[1, 2] and "no wiring" in found.status.values[3, 2]
    assert topology(batch, density=0.2).status.values[3, 2] == "ok"
    assert topology(unborn).clustering[0] == found.clustering[0, 0]
    with pytest.raises(UndefinedError, match="no nodes"):
        topology(empty)
    nothing = dict.fromkeys(("neuron", "source", "target"), slice(0))
    for brainless in (batch.isel(nothing), batch.isel(nothing).chunk()):
        assert topology(brainless).clustering.isnull().all()
        assert graph_measures(networks(brainless)).clustering.isnull().all()


def test_an_unrecorded_neuron_is_only_in_the_structural_graph():
    data = brain()
    found = topology(data.assign(activation=data.activation.where(data.neuron != 6)))
    assert found.n_nodes.values.tolist() == [12, 11, 11, 11]
    without = topology(data.drop_sel(neuron=6))
    xr.testing.assert_equal(found.sel(network=["mi", "te"]), without.sel(network=["mi", "te"]))


def test_networks_follow_the_data_that_there_is():
    data = brain()
    assert topology(data[["wiring"]]).network.values.tolist() == ["structural"]
    assert topology(data[["wiring", "role"]], nodes="processing").n_nodes == 8
    assert networks(data.activation).directed.values.tolist() == [False, True, True]
    assert networks(data, recipe="paper").network.values.tolist() == ["structural", "mi", "te"]
    xr.testing.assert_equal(networks(data, only="te").adjacency, networks(data).adjacency[[2]])


@pytest.mark.parametrize("options", [{}, {"correction": "fdr"}, {"estimator": "gaussian"}])
@pytest.mark.parametrize("memory", [0, 0.7])
def test_planted_links_are_found(options, memory):
    found = links_of(networks(coupled(0, 500, 30, PLANTED, memory), **options))
    assert found >= set(PLANTED) and len(found) <= 6


@pytest.mark.parametrize(
    ("links", "indirect"),
    [([(0, 1), (1, 2)], (0, 2)), ([(0, 1), (0, 2)], (1, 2))],
    ids=["chain", "driver"],
)
def test_the_conditional_rule_gives_the_direct_links(links, indirect):
    values = noisy_copies(0, 3000, links)
    found = networks(values)
    assert indirect in links_of(found)
    assert links_of(found, "direct") == links_of(networks(values, rule="conditional")) == set(links)


@pytest.mark.parametrize(
    "options",
    [
        {"rule": "best"},
        {"rule": "density"},
        {"rule": "significance", "threshold": 0.1},
        {"density": 1.5},
        {"density": 0.1, "threshold": 0.1},
        {"alpha": 0.001, "surrogates": 99},
        {"nodes": "inputs"},
        {"recipe": "mine"},
        {"nulls": -1},
        {"corrected": "no"},
        {"pooled": "no"},
        {"only": "wiring"},
        {"only": []},
        {"max_lag": 0},
        {"stretch": "equal"},
        {"weighted": True},
    ],
)
def test_bad_options_are_refused_before_any_work(options, never_compute):
    with pytest.raises(ll.LesionlabError):
        topology(brain().chunk(), **options)


@pytest.mark.parametrize("function", [networks, topology])
def test_laziness(function, never_compute):
    assert function(population(brain(0), brain(1)).chunk(agent=1)).overlap.chunks


@pytest.mark.parametrize("function", [networks, topology])
def test_chunks_and_workers_change_nothing(function, on_workers):
    batch = population(*(brain(seed, size=8 + seed) for seed in range(5)))
    chunked = batch.chunk(agent=2, time=64, neuron=5, source=5)
    xr.testing.assert_identical(function(chunked).compute(), function(batch))
