import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.measures import graph_measures
from lesionlab.graphs.nodes import node_measures, rich_club
from lesionlab.graphs.nulls import random_graphs
from tests.graphs.cases import close, reference_cases


@pytest.fixture
def cases(request):
    return [
        (np.array(case["weight"]), case["directed"], case["modules"], case["values"])
        for case in reference_cases("weighted_graphs", request)
    ]


def random_weights(seed, size=30, density=0.3):
    rng = np.random.default_rng(seed)
    return rng.lognormal(size=(size, size)) * (rng.random((size, size)) < density)


def test_reference_values_of_graphs(cases):
    for weight, directed, modules, expected in cases:
        found = graph_measures(weight, directed=directed, modules=modules)
        close(found.clustering, expected["mean_clustering"])
        close(found.path_length, expected["mean_distance"])
        for name in ("efficiency", "reachable_fraction", "modularity"):
            close(found[name], expected[name])
        for ends in ("out_in", "in_out", "out_out", "in_in"):
            found = graph_measures(weight, directed=directed, assortativity=ends).assortativity
            close(found, expected["strength_assortativity" + (f"_{ends}" if directed else "")])
        club = rich_club(weight, directed=directed, nulls=0).rich_club[1:]
        close(club[: len(expected["rich_club"])], expected["rich_club"])
        assert club[len(expected["rich_club"]) :].isnull().all()


def test_reference_values_of_nodes(cases):
    for weight, directed, modules, expected in cases:
        found = node_measures(weight, directed=directed, modules=modules)
        close(found.node_clustering, expected["clustering"])
        for name in ("in_strength", "out_strength", "core_number"):
            close(found[name], expected[name])
        for way in ("in", "out"):
            key = f"participation_{way}" if directed else "participation"
            close(found[f"{way}_participation"], expected[key])
        ordered_pairs = 1 if directed else 2
        close(found.betweenness * ordered_pairs, expected["betweenness"])
        binary = node_measures(weight, directed=directed, weighted=False)
        close(binary.betweenness * ordered_pairs, expected["betweenness_binary"])
        whole = graph_measures(weight, directed=directed)
        close(found.local_assortativity.sum(), whole.assortativity)
        close(found.node_closeness.mean(), whole.closeness)
        close(found.node_closeness_in, node_measures(weight.T, directed=directed).node_closeness)


@pytest.mark.parametrize("directed", [True, False])
def test_modules_that_only_the_weights_show(directed):
    side = np.arange(20) // 10
    weight = np.where(side[:, None] == side, 1, 0.03)
    found = node_measures(weight, directed=directed)
    assert (found.module == side).all() or (found.module == 1 - side).all()
    measures = graph_measures(weight, directed=directed, nulls=5)
    close(measures.modularity, 9 / 9.3 - 0.5)
    assert measures.normalised_modularity > 2
    close(graph_measures(weight, directed=directed, weighted=False).modularity, 0)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
@pytest.mark.parametrize("equal", [True, False])
def test_the_unit_of_weight_only_scales_distances(unit, equal):
    weight = random_weights(0) > 0 if equal else random_weights(0)
    for function in (graph_measures, node_measures):
        plain, scaled = (function(weight * each, directed=True) for each in (1, unit))
        for name in plain.keys() - {"status"}:
            power = ("strength" in name or name == "efficiency") - (
                "closeness" in name or name == "path_length"
            )
            assert_allclose(scaled[name] / unit**power, plain[name], atol=1e-9, err_msg=name)


def test_equal_strengths_have_no_assortativity():
    ring = sum(weight * np.roll(np.eye(9), k, 1) for k, weight in enumerate([0.1, 0.7, 0.2], 1))
    assert graph_measures(ring, directed=True).assortativity.isnull()
    assert node_measures(ring, directed=True).local_assortativity.isnull().all()


def test_negative_weights_need_a_choice():
    weight = random_weights(0) * np.random.default_rng(1).choice([-1, 1], (30, 30))
    batch = xr.DataArray([weight], dims=("agent", "source", "target"))
    for data in (weight, batch, np.sign(weight)):
        with pytest.raises(InputError, match="negative='absolute'"):
            graph_measures(data, directed=True)
    for weighted in (None, False):
        for choice, same in (("absolute", abs(weight)), ("drop", weight.clip(0))):
            xr.testing.assert_equal(
                graph_measures(weight, directed=True, weighted=weighted, negative=choice),
                graph_measures(same, directed=True, weighted=weighted),
            )


def test_an_undirected_link_has_one_finite_weight():
    weight = random_weights(0)
    upper = np.triu(weight, 1)
    xr.testing.assert_equal(*(graph_measures(w, directed=False) for w in (upper, upper + upper.T)))
    with pytest.raises(InputError, match="two different weights"):
        graph_measures(weight, directed=False)
    weight[0, 1] = np.inf
    with pytest.raises(UndefinedError, match="infinite"):
        graph_measures(weight, directed=True)


@pytest.mark.parametrize("directed", [True, False])
def test_uneven_strengths_alone_do_not_beat_the_nulls_that_keep_them(directed):
    size = np.random.default_rng(0).lognormal(0, 0.7, 50)
    weight = np.outer(size, size) * random_weights(1, 50, 0.5) ** 0.5
    weight = weight if directed else np.triu(weight) + np.triu(weight).T
    np.fill_diagonal(weight, 0)
    graph = Graph(weight > 0, directed, weight)
    (null,) = random_graphs(graph, np.ones(50, bool), "strength", 1, 0)
    for mode in ("in", "out"):
        assert np.corrcoef(graph.strengths(mode), null.strengths(mode))[0, 1] > 0.97
    found = graph_measures(weight, directed=directed, nulls=5, null_model="strength")
    assert_allclose([found.normalised_clustering, found.normalised_efficiency], 1, atol=0.07)


def test_random_weights_have_no_excess_over_the_default_nulls():
    weights = [random_weights(seed, 20) for seed in range(200)]
    batch = xr.DataArray(weights, {"agent": range(200)}, ("agent", "source", "target"))
    found = graph_measures(batch, directed=True, nulls=1)
    for name in ("assortativity", "modularity", "clustering", "efficiency"):
        excess = found[f"excess_{name}"]
        assert abs(excess.mean()) < 3 * excess.std() / 200**0.5


def test_lazy_equals_eager(on_workers):
    weights = xr.DataArray(list(map(random_weights, range(4))), dims=("agent", "source", "target"))
    lazy = graph_measures(weights.chunk(agent=1), directed=True, nulls=1)
    xr.testing.assert_identical(lazy.compute(), graph_measures(weights, directed=True, nulls=1))
