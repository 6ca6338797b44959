import networkx
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from lesionlab.core.errors import InputError
from lesionlab.graphs.measures import graph_measures
from lesionlab.graphs.nodes import node_measures, rich_club, to_igraph, triad_census
from tests.graphs.cases import close, matrix_of, random_matrix, reference_cases


@pytest.mark.parametrize("name", ["topology", "connectomes"])
def test_reference_values(name, request):
    for case in reference_cases(name, request):
        expected, directed = case["expected"], case["directed"]
        found = node_measures(matrix_of(case), directed=directed)
        close(found.node_clustering, expected["clustering"])
        close(found.node_closeness, expected["mean_geodesic_out"])
        close(
            found.node_closeness_in,
            expected["mean_geodesic_in" if directed else "mean_geodesic_out"],
        )
        if not directed:
            local = expected["local_assortativity"] or {}
            close(found.local_assortativity, local.get("corrected_2010"))
            close(found.local_assortativity_2008, local.get("original_2008"))
        if "triad_census" in expected:
            assert (
                triad_census(matrix_of(case), directed=True).to_series().to_dict()
                == expected["triad_census"]
            )


@pytest.mark.parametrize("directed", [True, False])
def test_nodes_agree_with_networkx_and_with_the_whole(directed):
    matrix = random_matrix(0, 25, 0.12)
    np.fill_diagonal(matrix.values, 0)
    peer = networkx.DiGraph(matrix.values) if directed else networkx.Graph(matrix.values)
    found, whole = (
        node_measures(matrix, directed=directed),
        graph_measures(matrix, directed=directed),
    )
    assert_array_equal(found.degree, [degree for _, degree in peer.degree])
    assert_allclose(
        found.betweenness, list(networkx.betweenness_centrality(peer, normalized=False).values())
    )
    assert_allclose(
        [found.local_assortativity.sum(), found.local_assortativity_2008.sum()], whole.assortativity
    )
    modules = [group.neuron.values.tolist() for _, group in found.groupby("module")]
    assert_allclose(networkx.community.modularity(peer, modules), whole.modularity)
    assert triad_census(matrix, directed=directed).to_series().to_dict() == networkx.triadic_census(
        peer.to_directed()
    )


def test_values_follow_their_labels_through_padding():
    matrix = random_matrix(0, 8, 0.3)
    labels = [9, 7, 6, 5, 4, 8, 3, 2, 1, 0]
    found = node_measures(matrix.reindex(source=labels, target=labels).chunk(), directed=True)
    assert found.degree.chunks
    expected = node_measures(matrix, directed=True)
    xr.testing.assert_equal(
        found.drop_vars("status"), expected.drop_vars("status").reindex(neuron=labels)
    )


def test_to_igraph():
    labels = ["eye", "gone", "leg"]
    values = [[1, np.nan, -0.5], [np.nan] * 3, [0, np.nan, 0]]
    matrix = xr.DataArray(values, {"source": labels, "target": labels})
    graph = to_igraph(matrix.expand_dims(agent=1), directed=True)
    assert graph.is_directed() and graph.get_edgelist() == [(0, 1)]
    assert graph.vs["name"] == ["eye", "leg"] and graph.es["weight"] == [-0.5]
    with pytest.raises(InputError, match="one agent"):
        to_igraph(matrix.expand_dims(agent=2), directed=True)


def test_local_assortativity_is_credited_to_both_ends():
    matrix = random_matrix(0, 25, 0.15)
    matrix[:5] = 0
    reversed_links = matrix.rename(source="target", target="source")
    found, mirrored = (node_measures(each, directed=True) for each in (matrix, reversed_links))
    for name in ("local_assortativity", "local_assortativity_2008"):
        close(found[name], mirrored[name])
        assert (found[name][:5] != 0).sum() >= 4


def test_a_planted_rich_club_beats_its_nulls_and_a_random_graph_does_not():
    matrix = random_matrix(0, 60, 0.08)
    assert_allclose(rich_club(matrix, directed=True).normalised_rich_club[:11], 1, atol=0.15)
    matrix[:10, :10] = 1
    found = rich_club(matrix.expand_dims(agent=1).chunk(), directed=True).sel(degree_above=20)
    assert found.rich_club == 1 and found.normalised_rich_club > 2
