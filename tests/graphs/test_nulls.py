from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from lesionlab.core.errors import InputError
from lesionlab.graphs.graph import Graph
from lesionlab.graphs.measures import graph_measures
from lesionlab.graphs.networks import networks
from lesionlab.graphs.nulls import NULL_MODELS, random_graphs, ring_lattice
from lesionlab.information.links.possible import possible_links
from lesionlab.testing.activity import coupled


@pytest.mark.parametrize("model", NULL_MODELS)
@given(
    size=st.integers(1, 20),
    density=st.floats(0, 1),
    directed=st.booleans(),
    seed=st.integers(0, 99),
)
def test_nulls_keep_what_they_promise(model, size, density, directed, seed):
    rng = np.random.default_rng(seed)
    can_receive = rng.random(size) < 0.7
    possible = possible_links(can_receive, directed)
    links = possible & (rng.random((size, size)) < density)
    links = links if directed else links & links.T
    weights = rng.random((size, size))
    graph = Graph(links, directed, weights if directed else weights + weights.T)
    (drawn,) = random_graphs(graph, can_receive, model, 1, seed)
    null, ring = drawn.links, ring_lattice(size, np.ones(graph.igraph.ecount()), directed)
    assert null.sum() == links.sum() == np.count_nonzero(ring)
    assert_array_equal(sorted(drawn.edge_weights or []), sorted(graph.edge_weights or []))
    assert not (null & ~possible).any() and (directed or (null == null.T).all())
    if model != "density":
        assert_array_equal([null.sum(0), null.sum(1)], [links.sum(0), links.sum(1)])


@pytest.mark.parametrize(("directed", "size", "n_graphs"), [(True, 4, 9), (False, 6, 15)])
def test_all_graphs_of_one_degree_sequence_are_equally_likely(directed, size, n_graphs):
    pairs = np.eye(size, dtype=bool)[np.arange(size) ^ 1]
    drawn = random_graphs(Graph(pairs, directed), np.ones(size, bool), "degree", 900, 0)
    counts = Counter(null.links.tobytes() for null in drawn)
    assert len(counts) == n_graphs and chisquare(list(counts.values())).pvalue > 0.01


def test_an_inferred_network_needs_its_possible_links_for_nulls():
    found = networks(coupled(0, 100, 5, [(0, 1)]), density=0.3)
    with pytest.raises(InputError, match="whole result"):
        graph_measures(found.adjacency, nulls=2)
    assert "null_clustering" in graph_measures(found.adjacency.drop_vars("network"), nulls=2)
