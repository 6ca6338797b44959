import random
from itertools import product

import dask
import igraph
import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lesionlab as ll
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.measures import graph_measures
from tests.graphs.cases import close, matrix_of, random_matrix, reference_cases


@pytest.fixture(params=["topology", "connectomes"])
def cases(request):
    return reference_cases(request.param, request)


def test_reference_values(cases):
    for case in cases:
        expected, pairs = case["expected"], case["n"] * (case["n"] - 1)
        found = graph_measures(matrix_of(case), directed=case["directed"])
        close(found.n_links, expected["n_edges"])
        close(found.clustering, expected["clustering_mean"])
        close(found.closeness, expected["mean_geodesic_node_average"])
        close(found.path_length, expected["path_length"])
        close(found.efficiency, expected["global_efficiency"])
        close(found.reachable_fraction, expected["reachable_pairs"] / pairs if pairs else None)
        links = expected["n_edges"] * (1 if case["directed"] else 2)
        close(found.density, links / pairs if pairs else None)


def test_reference_assortativities(cases):
    for case in cases:
        matrix, expected = matrix_of(case), case["expected"]["assortativity"]
        if not case["directed"]:
            close(graph_measures(matrix, directed=False).assortativity, expected["undirected"])
            continue
        for kind, values in expected.items():
            for ends, value in values.items():
                options = {"assortativity": ends, "pooled": kind == "pooled"}
                close(graph_measures(matrix, directed=True, **options).assortativity, value)


def test_reference_modularity(cases):
    shares = []
    for case in cases:
        matrix, expected = matrix_of(case), case["expected"]["modularity"]
        found = graph_measures(matrix.expand_dims(agent=range(5)), directed=case["directed"])
        if expected is None:
            assert found.modularity.isnull().all()
            continue
        partitions = [expected["best_membership"], np.arange(case["n"]) % 2]
        modules = xr.DataArray(partitions, dims=("partition", "neuron"))
        scored = graph_measures(matrix, directed=case["directed"], modules=modules)
        close(scored.modularity, [expected["best_q"], expected["q_of_parity_partition"]])
        if expected["exact_q"] is not None:
            assert (found.modularity <= expected["exact_q"] + 1e-9).all()
        if expected["best_q"] > 1e-9:
            shares.append(found.modularity.mean() / expected["best_q"])
    assert np.mean(shares) >= 0.98


@given(
    size=st.integers(2, 30),
    density=st.sampled_from([0.05, 0.2, 0.6, 1]),
    directed=st.booleans(),
    seed=st.integers(0, 99),
)
def test_no_single_move_improves_a_tuned_partition(size, density, directed, seed):
    links = (random_matrix(seed, size, density).values > 0) & ~np.eye(size, dtype=bool)
    graph = Graph(links if directed else links | links.T, directed)
    assume(links.any())
    modules, best = graph.modules(1, seed)
    isolated = np.flatnonzero(graph.degrees("all") == 0)
    assert all(modules.count(modules[node]) == 1 for node in isolated)
    for node, module in product(range(size), set(modules)):
        moved = [module if other == node else own for other, own in enumerate(modules)]
        assert graph.modularity(moved) <= best + 1e-12


def test_padding_and_order_change_nothing():
    matrix = random_matrix(0, 20, 0.2).assign_coords(source=range(0, 40, 2), target=range(0, 40, 2))
    shuffled = np.random.default_rng(0).permutation(20)
    variants = [
        matrix.reindex(source=range(45), target=range(45)),
        matrix.isel(source=shuffled),
        matrix.isel(source=shuffled, target=shuffled).transpose(),
        matrix.astype(bool),
        matrix.where(matrix.source != matrix.target),
    ]
    expected = graph_measures(matrix, directed=True, nulls=2)
    for variant in variants:
        xr.testing.assert_identical(graph_measures(variant, directed=True, nulls=2), expected)
    binarised = graph_measures(matrix * -0.7, directed=True, nulls=2, weighted=False)
    xr.testing.assert_equal(binarised, expected)


def test_every_form_of_a_graph_gives_the_same_and_keeps_a_node_that_only_sends():
    links = [("eye", "a"), ("a", "b"), ("b", "c"), ("c", "a")]
    frame = pd.DataFrame(links, columns=["source", "target"])
    matrix = networkx.to_pandas_adjacency(networkx.DiGraph(links), nodelist=["a", "b", "c", "eye"])
    forms = [
        frame,
        pd.crosstab(frame.source, frame.target),
        matrix.iloc[::-1],
        matrix.to_numpy(),
        scipy.sparse.csr_array(matrix),
    ]
    expected = graph_measures(links, directed=True, nulls=2)
    assert (expected.n_nodes, expected.n_links, expected.reachable_fraction) == (4, 4, 0.75)
    for form in forms:
        xr.testing.assert_equal(graph_measures(form, directed=True, nulls=2), expected)
    for graph in (networkx.DiGraph(links), igraph.Graph.TupleList(links, directed=True)):
        xr.testing.assert_equal(graph_measures(graph, nulls=2).drop_vars("directed"), expected)


def test_modules_are_matched_by_label_and_may_have_names():
    club = networkx.karate_club_graph()
    sides = dict(club.nodes(data="club"))
    groups = [{node for node in club if sides[node] == side} for side in set(sides.values())]
    named = pd.Series(sides)
    labelled = xr.DataArray(named.to_numpy(object), {"neuron": named.index}).isel(
        neuron=slice(None, None, -1)
    )
    for modules in (sides, named[::-1], list(named), labelled):
        found = graph_measures(club, modules=modules).modularity
        close(found, networkx.community.modularity(club, groups))
    with pytest.raises(InputError, match="lacks 33"):
        graph_measures(club, modules=named.rename({33: 99}))


def test_bad_graphs_are_refused():
    matrix = random_matrix(0, 5, 0.5)
    with pytest.raises(InputError, match="directed=True"):
        graph_measures(matrix)
    with pytest.raises(InputError, match="square matrix"):
        graph_measures(matrix.drop_vars(["source", "target"])[:3], directed=True)
    with pytest.raises(InputError, match="occurs twice"):
        graph_measures(matrix[[0, 0, 1]], directed=True)
    matrix[1, 2] = np.nan
    with pytest.raises(UndefinedError, match="NaN"):
        graph_measures(matrix, directed=True)


def test_threads_agree_and_leave_the_users_random_state_alone():
    graphs = xr.concat([random_matrix(seed, 30, 0.15) for seed in range(24)], "agent")
    graphs["agent"] = range(24)
    state = random.getstate()
    expected = graph_measures(graphs, directed=True)
    with dask.config.set(scheduler="threads", num_workers=4):
        found = graph_measures(graphs.chunk(agent=1), directed=True).compute()
    xr.testing.assert_identical(found, expected)
    assert random.getstate() == state


@pytest.mark.parametrize("null_model", ["degree", "density"])
def test_density_alone_gives_no_normalised_trend(null_model):
    sparse, dense = (
        graph_measures(
            xr.concat([random_matrix(seed, 52, density) for seed in range(8)], "agent"),
            directed=True,
            nulls=4,
            null_model=null_model,
        )
        .drop_vars("status")
        .mean()
        for density in (0.1, 0.4)
    )
    for name in ("clustering", "closeness", "modularity", "efficiency"):
        assert abs(np.log(dense[name] / sparse[name])) > 0.3
        assert_allclose([sparse[f"normalised_{name}"], dense[f"normalised_{name}"]], 1, atol=0.08)


@pytest.mark.parametrize("directed", [False, True])
def test_watts_strogatz_is_a_small_world(directed):
    graphs = [networkx.watts_strogatz_graph(100, 8, share, seed=0) for share in (0, 0.08, 1)]
    matrices = xr.DataArray(
        list(map(networkx.to_numpy_array, graphs)), dims=("agent", "source", "target")
    )
    found = graph_measures(matrices, directed=directed, nulls=5)
    for index in (found.small_world_sigma, found.small_world_efficiency):
        assert index[1] > 4 and abs(index[2] - 1) < 0.3
    assert_allclose(found.small_world_omega, [-0.65, 0, 0.9], atol=0.2)


def test_omega_of_triangles_that_share_a_node_is_zero():
    windmill = networkx.windmill_graph(4, 3)
    assert graph_measures(windmill, nulls=10).small_world_omega == 0


@given(
    size=st.integers(2, 20),
    density=st.floats(0, 1),
    directed=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_omega_keeps_to_its_range(size, density, directed, weighted, seed):
    weights = np.random.default_rng(seed).lognormal(size=(size, size))
    matrix = random_matrix(seed, size, density) * (weights + weights.T)
    found = graph_measures(matrix, directed=directed, weighted=weighted, nulls=1)
    assert not abs(found.small_world_omega) > 1


def test_the_excess_over_one_null_is_unbiased_in_sparse_graphs():
    graphs = xr.concat([random_matrix(seed, 25, 0.06) for seed in range(300)], "agent")
    found = graph_measures(graphs.assign_coords(agent=range(300)), directed=True, nulls=1)
    for name in ("assortativity", "modularity", "clustering", "efficiency"):
        excess = found[f"excess_{name}"]
        assert abs(excess.mean()) < 3 * excess.std() / excess.count() ** 0.5


def test_analyse_compares_with_nulls_by_default(tmp_path):
    rng = np.random.default_rng(0)
    wiring = rng.random((40, 25, 25)) < np.linspace(0.1, 0.4, 40)[:, None, None]
    run = ll.recording(rng.random((40, 30, 25)), dims=("agent", "time", "neuron"), wiring=wiring)
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(run)
    results = ll.analyse(tmp_path / "run.zarr", tmp_path / "results.zarr", only=["topology"])
    found = results["topology"].to_dataset().sel(network="structural")
    for name in ("clustering", "efficiency"):
        own, null = (found[key].values.reshape(4, 10).mean(1) for key in (name, f"null_{name}"))
        assert own[-1] > 1.4 * own[0]
        assert_allclose(own, null, rtol=0.15)
