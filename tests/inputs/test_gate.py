import igraph
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.inputs import as_dataset, is_graph, labelled, require

EDGES = [("in", "a"), ("a", "b"), ("b", "c"), ("c", "a"), ("c", "out")]
FRAME = pd.DataFrame(EDGES, columns=["source", "target"])
CROSSED = pd.crosstab(FRAME.source, FRAME.target)
GRAPH = igraph.Graph.TupleList(EDGES, directed=True)
MATRIX = np.array(GRAPH.get_adjacency().data)


@pytest.mark.parametrize(
    "graph",
    [
        EDGES,
        FRAME,
        FRAME.value_counts(),
        FRAME.set_axis(["From", "To"], axis=1),
        CROSSED.stack(),
        CROSSED.to_dict("index"),
        FRAME.values,
        CROSSED,
        CROSSED.T,
        xr.DataArray(CROSSED),
        xr.Dataset({"adjacency": xr.DataArray(CROSSED)}),
        dict.fromkeys(EDGES, 1),
        GRAPH,
        GRAPH.get_edgelist(),
        MATRIX,
        MATRIX.tolist(),
        np.ma.masked_array(MATRIX),
        scipy.sparse.coo_array(MATRIX),
        pd.DataFrame(MATRIX, columns=list("01234"))[list("43210")],
    ],
)
def test_a_graph_is_the_same_in_every_form(graph):
    nodes = ll.node_measures(graph, directed=True)
    degrees = sorted(zip(nodes.in_degree.values, nodes.out_degree.values, strict=True))
    assert degrees == [(0, 1), (1, 0), (1, 1), (1, 2), (2, 1)]


def test_a_node_that_only_sends_is_kept_but_a_selection_holds_for_both_axes():
    crossed = xr.DataArray(pd.crosstab(FRAME.source[:-1], FRAME.target[:-1]))
    assert ll.graph_measures(crossed, directed=True).n_nodes == 4
    wiring = ll.recording(wiring=EDGES).wiring
    assert ll.graph_measures(wiring.sel(source=list("abc")), directed=True).n_nodes == 3


def test_graphs_of_networkx_bring_their_direction_weights_and_isolated_nodes():
    networkx = pytest.importorskip("networkx")
    graph = networkx.MultiGraph([("a", "b", {"weight": 2}), ("b", "a", {"weight": 0.5})])
    graph.add_node("z")
    (matrix,) = require(graph, "adjacency")
    assert matrix.values.tolist() == [[0, 2.5, 0], [2.5, 0, 0], [0, 0, 0]] and not matrix.directed
    assert ll.triad_census(networkx.DiGraph(EDGES[1:4])).idxmax() == "030C"


def test_a_graph_survives_the_trip_through_igraph():
    (matrix,) = require({(7, 3): 0.5, (3, 9): 2.0}, "adjacency")
    (back,) = require(ll.to_igraph(matrix, directed=True), "adjacency")
    xr.testing.assert_equal(back.drop_vars("directed"), matrix)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (FRAME.set_axis(["u", "v"], axis=1).map(len), "columns 'source' and 'target'"),
        (np.ones((3, 4)), "square matrix"),
        (np.eye(5, 2, dtype=int), "square matrix"),
        ({"a": ["b"], "b": []}, "neither of equal columns nor of links"),
        ([("a", "b", 1.0), ("b", "c")], "Only some links"),
        ([("a", None)], "lacks its source or its target"),
        (FRAME.assign(agent=[0, 0, 0, 1, 1]), "Select one agent"),
        (scipy.sparse.coo_array((10**6, 10**6)), "dense array"),
        ("edges.csv", "open_archive"),
    ],
)
def test_what_is_no_graph_is_refused(graph, message):
    with pytest.raises(InputError, match=message):
        ll.graph_measures(graph, directed=True)


ACTIVITY = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (60, 3)), columns=list("xyz"))
LONG = ACTIVITY.reset_index(names="time").melt("time", var_name="neuron")


@pytest.mark.parametrize(
    "data",
    [
        ACTIVITY,
        ACTIVITY.values,
        ACTIVITY.to_dict("list"),
        ACTIVITY.reset_index(names="time"),
        ACTIVITY.rename_axis(index="time", columns="neuron").T,
        LONG.sort_values(["neuron", "value"]),
        xr.DataArray(ACTIVITY),
    ],
)
def test_activity_is_the_same_in_every_form(data):
    (activation,) = require(data, "activation")
    np.testing.assert_array_equal(activation.transpose("time", "neuron"), ACTIVITY)
    assert not is_graph(data)


def test_a_column_of_trials_is_a_dimension():
    frame = ACTIVITY.assign(trial=np.arange(60) // 40, time=np.arange(60) % 40)
    (activation,) = require(frame, "activation")
    assert activation.count(["time", "neuron"]).values.tolist() == [120, 60]
    assert require(frame.drop(columns="time"), "activation")[0].identical(activation)
    np.testing.assert_array_equal(activation.sel(trial=1, time=0), ACTIVITY.loc[40])


@pytest.mark.parametrize("shape", [(3, 60), (2, 60, 3)])
def test_the_axes_of_a_doubtful_array_are_not_guessed(shape):
    with pytest.raises(InputError, match="Name its axes"):
        require(np.zeros(shape), "activation")


@pytest.mark.parametrize(
    "mask",
    [
        pd.Series({"c": 1, "a": 0, "b": 0}),
        {"c": 1, "b": 0, "a": 0},
        [0, 0, 1],
        pd.Series([0, 0, 1]),
    ],
)
def test_labels_go_before_positions(mask):
    assert labelled(mask, "intact", labels={"element": list("abc")}).values.tolist() == [[0, 0, 1]]


def test_a_frame_of_agents_becomes_a_dataset_of_runs():
    frame = pd.DataFrame({"run": list("aab"), "condition": list("uuv"), "birth": 0, "x": [1, 2, 3]})
    runs = as_dataset(frame)
    assert runs.condition.values.tolist() == ["u", "v"] and list(runs.data_vars) == ["x"]
    assert runs.present.values.tolist() == [[True, True], [True, False]]
