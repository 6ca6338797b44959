import dask.array
import igraph
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError

DIMS = ("time", "neuron")


def test_axes_are_named_by_the_user_and_put_in_order():
    values = np.arange(24).reshape(2, 3, 4)
    activation = ll.recording(values, dims=("neuron", "trial", "time")).activation
    assert activation.dims == ("trial", "time", "neuron")
    assert activation.sel(neuron=1, trial=2, time=3) == values[1, 2, 3]


def test_a_list_runs_along_the_first_name_or_along_agents():
    parts = [np.ones((2, 1)), np.ones((1, 2))]
    for dims, first in [(DIMS, "agent"), (("trial", *DIMS), "trial")]:
        activation = ll.recording(parts, dims=dims).activation
        assert activation.dims == (first, *DIMS)
        expected = [[[1, np.nan], [1, np.nan]], [[1, 1], [np.nan, np.nan]]]
        np.testing.assert_array_equal(activation, expected)


def test_weights_give_the_wiring_and_labels_reach_the_matrices():
    data = ll.recording(
        np.zeros((5, 2)),
        dims=DIMS,
        weight=[[0, -2], [0, 0]],
        neurons=["a", "b"],
        role=["Input", "output"],
    )
    assert data.wiring.sel(source="a", target="b") == 1
    assert data.wiring.sum() == 1
    assert data.role.values.tolist() == ["input", "output"]


def test_masked_values_are_padding():
    values = np.ma.masked_array([[1, 2]], mask=[[False, True]])
    np.testing.assert_array_equal(ll.recording(values, dims=DIMS).activation, [[1, np.nan]])


def test_lazy_arrays_stay_lazy(never_compute):
    values = dask.array.zeros((6, 10, 3), chunks=(2, -1, -1))
    assert ll.recording(values, dims=("agent", *DIMS)).activation.chunks[0] == (2, 2, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": ("step", "neuron")}, "dims must name 'time' and 'neuron'"),
        ({"dims": ("agent", *DIMS)}, "has 2 axes, but dims names 3"),
        ({"wiring": np.eye(5)}, "Check the order of dims"),
        ({"role": ["sensor"] * 3}, "not 'sensor'"),
        ({"neurons": ["a", "a", "b"]}, "3 different labels"),
        ({"agents": [4, 5]}, "agents must be 1 different"),
        ({"agents": np.nan}, "agents must be 1 different"),
        ({"birth": [1, 2]}, "birth must be one number"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        ll.recording(np.zeros((5, 3)), **({"dims": DIMS} | options))


NAMES = list("abc")
CHAIN = pd.DataFrame(np.eye(3, k=1), NAMES, NAMES)
EDGES = [("b", "c"), ("a", "b")]


@pytest.mark.parametrize(
    "wiring",
    [
        CHAIN[list("cab")],
        CHAIN.loc[list("cab")],
        xr.DataArray(CHAIN, dims=("source", "target")).T,
        CHAIN.rename_axis(index="source", columns="target").T,
        scipy.sparse.csr_array(CHAIN.values),
        CHAIN.values.tolist(),
        EDGES,
        set(EDGES),
        CHAIN.stack(),
        dict.fromkeys(EDGES, -0.5),
        pd.DataFrame(EDGES, columns=["source", "target"]),
        pd.crosstab(*map(list, zip(*EDGES, strict=True))).rename_axis(index=None, columns=None),
        igraph.Graph.TupleList(EDGES, directed=True),
    ],
)
def test_wiring_is_read_by_label(wiring):
    one = ll.recording(np.zeros((5, 3)), dims=DIMS, neurons=NAMES, wiring=wiring)
    two = ll.recording([np.zeros((5, 3))] * 2, dims=DIMS, neurons=NAMES, wiring=[wiring] * 2)
    shared = ll.recording([np.zeros((5, 3))] * 2, dims=DIMS, neurons=NAMES, wiring=wiring)
    np.testing.assert_array_equal(one.wiring, CHAIN)
    np.testing.assert_array_equal(two.wiring, [CHAIN] * 2)
    xr.testing.assert_identical(two, shared)


def test_an_edge_list_leaves_other_neurons_isolated():
    data = ll.recording(np.zeros((5, 4)), dims=DIMS, weight=[(3, 0, -2.0), (3, 0, 0.5)])
    assert data.weight.sel(source=3, target=0) == -1.5 and data.wiring.sum() == 1


def test_frames_keep_their_labels_and_are_matched_by_them():
    first = pd.DataFrame({"a": [1.0] * 5, "b": [2.0] * 5}, np.arange(5) / 10)
    role = pd.Series({"b": "output", "a": "input"})
    for dims in [("trial", *DIMS), DIMS]:
        data = ll.recording([first, first[["b", "a"]]], dims=dims, role=role)
        assert (data.activation.sel(neuron="a") == 1).all()
        assert (data.role.sel(neuron="a") == "input").all()
        np.testing.assert_array_equal(data.time, first.index)
    assert ll.recording(first, neurons=["b", "a"]).activation[0].values.tolist() == [2, 1]


def test_a_labelled_array_is_read_by_its_own_dimensions():
    values = xr.DataArray(np.arange(6).reshape(2, 3), {"neuron": ["x", "y"]}, ("neuron", "time"))
    assert ll.recording(values.rename(time="t"), dims=DIMS).activation.shape == (3, 2)
    for dims in (None, DIMS):
        assert ll.recording(values, dims=dims).activation.sel(neuron="y", time=0) == 3


def test_facts_about_agents_are_matched_by_their_ids():
    data = ll.recording(
        np.zeros((2, 5, 1)),
        dims=("agent", *DIMS),
        agents=[7, 3],
        fitness=pd.Series({3: 0.3, 7: 0.7}),
        parents=[(), (7, 7)],
    )
    assert data.fitness.sel(agent=7) == 0.7
    np.testing.assert_array_equal(data.parents, [[np.nan, np.nan], [7, 7]])


def test_ids_for_each_agent_are_kept_beside_positions():
    data = ll.recording(
        [np.zeros((5, 3)), np.zeros((5, 2))],
        dims=DIMS,
        neurons=[[-1, 0, 57], [0, -1]],
        weight=[{(-1, 57): 2.0}, {(-1, 0): 3.0}],
        input_lag=0,
    )
    np.testing.assert_array_equal(data.neuron_id, [[-1, 0, 57], [0, -1, np.nan]])
    np.testing.assert_array_equal(data.input_lag, [[0, 0, 0], [0, 0, np.nan]])
    assert data.weight[0, 0, 2] == 2 and data.weight[1, 1, 0] == 3
    assert data.weight[1, 2].isnull().all()


def test_wiring_needs_no_activation():
    data = ll.recording(wiring=[np.eye(3, k=1), np.eye(2, k=1)], birth=[0, 1])
    assert "activation" not in data and "neuron_id" not in data.coords
    assert ll.topology(data).n_nodes.values.ravel().tolist() == [3, 2]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["up", "down"], [["up", "down"]] * 2),
        ([[1, 2], [2, 1]], [[1, 2], [2, 1]]),
        (pd.Series(["up", None], [4, 9]), [["up", ""]] * 2),
    ],
)
def test_trials_have_classes(given, expected):
    data = ll.recording(np.zeros((2, 2, 5, 3)), dims=("agent", "trial", *DIMS), stimulus=given)
    assert data.stimulus.values.tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wiring": CHAIN}, "unknown 'a', 'b', 'c'.*neurons="),
        ({"wiring": CHAIN, "neurons": list("abd")}, "lacks 'd' and has the unknown 'c'"),
        ({"wiring": [("a", "z")], "neurons": NAMES}, "links 'z'"),
        ({"stimulus": ["up"]}, "dims must include 'trial'"),
        ({"input_lag": [0, 0.5, 1]}, "whole numbers"),
        ({"neurons": [[1, 2, 3], [1, 2, 3]]}, "an item for 2 agents"),
    ],
)
def test_labels_that_do_not_match_are_listed(options, message):
    with pytest.raises(InputError, match=message):
        ll.recording(np.zeros((5, 3)), dims=DIMS, **options)


def three_agents(**facts):
    return ll.recording(np.zeros((3, 9, 2)), dims=("agent", "time", "neuron"), **facts)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_parents_are_matched_by_name(kind):
    run = three_agents(agents=[5, 6, 7], parents=kind({7: [6], 5: [], 6: [5]}))
    np.testing.assert_equal(run.parents.values[:, 0], [np.nan, 5, 6])


def test_facts_of_unlabelled_agents_are_matched_with_each_other():
    birth, fitness = pd.Series({"x": 1, "y": 2, "z": 3}), pd.Series({"z": 30, "x": 10, "y": 20})
    assert three_agents(birth=birth, fitness=fitness).fitness.values.tolist() == [10, 20, 30]


def test_what_could_be_read_two_ways_is_refused():
    shuffled = pd.Series([3, 1, 2], index=[2, 0, 1])
    with pytest.raises(ll.InputError, match="sort_index"):
        three_agents(fitness=shuffled)
    with pytest.raises(ll.InputError, match="sort_index"):
        ll.recording(np.zeros((3, 9, 2)), dims=("trial", "time", "neuron"), stimulus=shuffled)
    with pytest.raises(ll.InputError, match="below 2"):
        three_agents(parents=[[], [2**60 + 1], [2**60 + 2]])
    with pytest.raises(ll.InputError, match="may be 'w'"):
        ll.recording(weight=pd.DataFrame({"source": ["a"], "target": ["b"], "w": [0.5]}))


@pytest.mark.parametrize("name", ["time", "Time"])
def test_a_column_of_time_orders_the_rows_and_is_no_neuron(name):
    run = ll.recording(pd.DataFrame({name: [2, 0, 1], "a": [0.2, 0.0, 0.1]}))
    assert run.activation.values.tolist() == [[0.0], [0.1], [0.2]]
