import threading
from contextlib import suppress
from functools import partial

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import lesionlab as ll
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.mapping import map_agents


def mean_activity(activation, seed, *, scale):
    real = ~np.isnan(activation).all(axis=0)
    if not real.any():
        raise UndefinedError("no steps")
    return {"bias": scale * activation[:, real].mean(axis=0), "fitness": seed % 1000}


def mapped(activation):
    return map_agents(
        partial(mean_activity, scale=2),
        {"activation": (activation, ["time", "neuron"])},
        {"bias": ["neuron"], "fitness": []},
        seed=1,
    )


@pytest.fixture
def activation():
    values = np.arange(24.0).reshape(4, 2, 3)
    values[1, :, 2] = values[2] = np.nan
    coords = {"agent": [7, 8, 9, 10], "birth": ("agent", [0, 0, 5, 6], {"units": "step"})}
    return xr.DataArray(values, dims=["agent", "time", "neuron"], coords=coords)


def test_short_results_are_padded_and_undefined_agents_get_a_status(activation):
    result = mapped(activation)
    np.testing.assert_array_equal(result.bias[:2], [[3, 5, 7], [15, 17, np.nan]])
    assert result.bias[2].isnull().all()
    assert result.status.values.tolist() == ["ok", "ok", "no steps", "ok"]
    assert result.birth.attrs["units"] == "step"


def test_a_single_undefined_agent_raises(activation):
    with pytest.raises(UndefinedError, match="no steps"):
        mapped(activation.sel(agent=9))


def test_an_absent_agent_is_not_reported(activation):
    result = mapped(activation.assign_coords(present=("agent", [True, True, False, True])))
    assert result.status.values.tolist() == ["ok", "ok", "", "ok"]


def test_seeds_follow_the_agent(activation):
    seeds = mapped(activation).fitness
    assert seeds.sel(agent=10) == mapped(activation.sel(agent=10)).fitness
    assert seeds.sel(agent=10) != seeds.sel(agent=7)


def test_stays_lazy(activation, never_compute):
    assert mapped(activation.chunk(agent=2)).bias.chunks == ((2, 2), (3,))


def test_chunks_and_workers_change_nothing(activation, on_workers):
    chunked = activation.chunk(agent=3, time=1, neuron=2).transpose("neuron", "agent", "time")
    xr.testing.assert_identical(mapped(chunked).compute(), mapped(activation))


def test_inputs_with_different_labels_are_refused(activation):
    inputs = {"a": (activation, ["time"]), "b": (activation[:2], ["time"])}
    with pytest.raises(InputError, match="labels of a and b differ"):
        map_agents(dict, inputs, {"fitness": []})


@pytest.mark.parametrize("dim", ["time", "neuron"])
def test_empty_brains_and_lives_are_undefined_when_lazy_too(activation, dim):
    empty = activation.isel({dim: slice(0)})
    assert set(mapped(empty).status.values) == {"no steps"}
    inputs = {"activation": (empty, ["time", "neuron"]), "seed": (activation.birth.chunk(2), [])}
    lazy = map_agents(partial(mean_activity, scale=2), inputs, {"bias": ["neuron"], "fitness": []})
    xr.testing.assert_identical(lazy.compute(), mapped(empty))


def test_each_block_costs_one_task_and_one_for_each_output(tmp_path, activation):
    with ll.ArchiveWriter(tmp_path / "run.zarr", block_size=2) as writer:
        writer.append(activation.to_dataset(name="activation"))
    (result,) = dask.optimize(mapped(ll.open_archive(tmp_path / "run.zarr").activation))
    assert len(dict(result.__dask_graph__())) == 2 * (1 + len(result.data_vars))


@pytest.fixture(scope="module")
def one_giant(tmp_path_factory):
    """Two blocks, of which the second has a long life and a large brain."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("giant") / "run.zarr"
    with ll.ArchiveWriter(path, block_size=2) as writer:
        for steps, size in (50, 4), (45, 5), (500, 12), (60, 3):
            brain = ll.recording(rng.random((steps, size)), dims=("time", "neuron"))
            brain["wiring"] = ("source", "target"), 1.0 * (rng.random((size, size)) < 0.5)
            brain["role"] = "neuron", np.where(np.arange(size) < 2, "input", "internal")
            writer.append(brain)
    return path


def shapes_given(run):
    def kernel(activation, wiring):
        return {"shape": [*activation.shape, *wiring.shape]}

    inputs = {
        "activation": (run.activation, ["time", "neuron"]),
        "wiring": (run.wiring, ["source", "target"]),
    }
    found = map_agents(
        kernel, inputs, {"shape": ["axis"]}, coords={"axis": range(4)}, declared=False
    )
    return found["shape"].values[::2].tolist()


def test_a_lazy_block_is_padded_only_to_its_own_longest_life_and_largest_brain(one_giant):
    run = ll.open_archive(one_giant)
    assert shapes_given(run.copy(deep=True)) == [[50, 5, 5, 5], [500, 12, 12, 12]]
    assert shapes_given(run.assign(wiring=run.wiring.fillna(0)))[0] == [50, 12, 12, 12]
    run.activation.data[0, 100] = 1
    assert shapes_given(run)[0] == [500, 12, 12, 12]


@ll.measure(
    reads={"role": ("neuron",), "activation": ("time", "neuron")},
    gives={"size": (), "last": ("neuron",)},
)
def last_values(role, activation):
    return {"size": len(role), "last": activation[-1]}


@pytest.mark.parametrize(
    "analysis",
    [
        ll.discretise,
        ll.information_summary,
        ll.link_significance,
        ll.neural_complexity,
        ll.networks,
        last_values,
        partial(ll.topology, nodes="processing", nulls=1),
        partial(ll.transfer_entropy, input_lag=0, condition_on=4),
        partial(ll.local_transfer_entropy, source=0, target=4),
        lambda run: ll.node_measures(run.wiring, directed=True),
        lambda run: ll.entropy(run.transpose("neuron", ...)),
    ],
)
def test_cut_blocks_give_what_whole_ones_do(one_giant, analysis):
    run = ll.open_archive(one_giant)
    xr.testing.assert_identical(analysis(run).compute(), analysis(run.compute()))


@pytest.mark.parametrize("finish", [xr.Dataset.compute, xr.Dataset.persist, dask.compute])
def test_the_kernel_runs_once_for_all_outputs(activation, finish):
    calls = []
    kernel = lambda activation: calls.append(1) or {}  # noqa: E731
    inputs = {"activation": (activation.chunk(agent=2), ["time", "neuron"])}
    finish(map_agents(kernel, inputs, {"bias": ["neuron"], "fitness": []}))
    assert len(calls) == 4


def weighted(activation, weights):
    return {"fitness": (activation * weights).sum()}


@given(st.data())
def test_inputs_broadcast_in_any_order_and_chunking(data):
    rng = np.random.default_rng(0)
    sizes = {"run": 2, "agent": 5, "task": 3, "neuron": 300}

    def drawn(dims):
        order = data.draw(st.permutations(dims))
        array = xr.DataArray(rng.random([sizes[dim] for dim in order]), dims=order)
        lengths = {dim: st.integers(sizes[dim] // 3 + 1, sizes[dim]) for dim in dims}
        chunks = data.draw(st.none() | st.fixed_dictionaries(lengths))
        return array if chunks is None else array.chunk(chunks)

    activation = drawn(["run", "agent", "neuron"])
    weights = drawn(data.draw(st.sampled_from([["neuron"], ["task", "agent", "neuron"]])))
    inputs = {"activation": (activation, ["neuron"]), "weights": (weights, ["neuron"])}
    result = map_agents(weighted, inputs, {"fitness": []}).fitness
    expected = (activation.compute() * weights.compute()).sum("neuron")
    np.testing.assert_allclose(result, expected.transpose(*result.dims))


def test_small_inputs_of_one_shape_are_told_apart(activation):
    def total(**inputs):
        return {"fitness": inputs["tens"] + inputs["ones"]}

    ones = activation.birth.copy(data=[1, 2, 3, 4])
    inputs = {"tens": (10 * ones, []), "ones": (ones, []), "lazy": (ones.chunk(2), [])}
    assert map_agents(total, inputs, {"fitness": []}).fitness.values.tolist() == [11, 22, 33, 44]


@pytest.mark.parametrize("in_turn", [True, False])
def test_threads_take_turns_only_if_asked_and_blas_has_one(activation, in_turn):
    meeting = threading.Barrier(2)

    def meet(birth):
        blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        with suppress(threading.BrokenBarrierError):
            meeting.wait(timeout=0.2 if in_turn else 60)
        return {"fitness": blas}

    inputs = {"birth": (activation.birth.chunk(2), [])}
    result = map_agents(meet, inputs, {"fitness": []}, lock="held" if in_turn else "shared")
    assert set(result.fitness.compute(scheduler="threads", num_workers=2).values) == {1}
    assert meeting.broken == in_turn
