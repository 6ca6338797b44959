import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.trends import averages
from lesionlab.trends.averages import trend


def results(n_agents=50, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_agents, 2))
    values[random.random(values.shape) < 0.2] = np.nan
    return xr.Dataset(
        {
            "clustering": (("agent", "network"), values, {"long_name": "clustering"}),
            "status": ("agent", np.full(n_agents, "ok", object)),
            "compound_contribution": (("agent", "slot"), values),
        },
        {
            "agent": random.permutation(n_agents),
            "birth": ("agent", random.integers(0, 30, n_agents), {"units": "step"}),
            "network": ["mi", "te"],
            "directed": ("network", [False, True]),
        },
    )


def two_runs():
    runs = [
        results(n, seed)
        .sortby("agent")
        .reset_coords("birth")
        .assign(present=lambda d: d.birth >= 0)
        for seed, n in enumerate((50, 23))
    ]
    joined = xr.concat(runs, "run", join="outer", fill_value={"present": False}, data_vars="all")
    return joined.set_coords(["birth", "present"]).assign_coords(run=["a", "b"])


@given(st.integers(1, 80), st.integers(1, 90), st.booleans())
def test_agrees_with_pandas(n_agents, width, by_window):
    data = results(n_agents, seed=width)
    frame = data.clustering.sel(network="te").to_dataframe().sort_values(["birth", "agent"])
    keys = frame.birth // width if by_window else np.arange(n_agents) // width
    groups = frame.groupby(keys)
    expected = groups.clustering.agg(["mean", "sem", "count", lambda v: v.isna().sum()])

    course = trend(data, window=width) if by_window else trend(data, block=width)

    course = course.isel(period=course.n_agents > 0)
    np.testing.assert_allclose(course.clustering.sel(network="te"), expected, atol=1e-12)
    np.testing.assert_allclose(course.birth, groups.birth.mean())


def test_keeps_labels_and_drops_what_has_no_mean():
    course = trend(results())
    assert list(course) == ["clustering"]
    assert course.clustering.dims == ("period", "network", "statistic")
    assert course.clustering.long_name == "clustering"
    assert course.birth.units == "step"
    assert course.directed.values.tolist() == [False, True]
    xr.testing.assert_equal(trend(results().clustering), course.clustering)


@pytest.mark.parametrize("options", [{"block": 10}, {"window": [0, 10, 20, 29]}])
def test_padding_is_neither_counted_nor_undefined(options):
    course = trend(two_runs(), **options).sel(run="b")
    alone = trend(results(23, seed=1), **options)
    np.testing.assert_allclose(course.clustering[: alone.sizes["period"]], alone.clustering)
    assert (course.clustering.sel(statistic=["count", "undefined"]).sum(axis=(0, 2)) == 23).all()


def test_edges_close_the_last_window_and_leave_out_the_rest():
    size = xr.DataArray([1.0, 2, 3, 4, np.inf], {"birth": ("agent", [0, 5, 10, 11, 6])}, "agent")
    course = trend(size, window=[1, 6, 10])
    assert course.sel(statistic="mean").values.tolist() == [2, 3]
    assert course.sel(statistic="undefined").values.tolist() == [0, 1]


def test_ids_stand_in_only_if_no_birth_is_known():
    size = xr.DataArray(
        [3.0, 1, 2], {"agent": [30, 10, 20], "birth": ("agent", [np.nan] * 3)}, "agent"
    )
    course = trend(size, block=1)
    assert course.sel(statistic="mean").values.tolist() == [1, 2, 3]
    assert course.birth.units == "agent id"
    assert trend(size.assign_coords(birth=("agent", [5, np.nan, 1]))).n_agents.item() == 2


def test_large_offsets_do_not_spoil_the_error():
    size = xr.DataArray(1e9 + np.array([0.0, 1, 2]), dims="agent")
    assert trend(size).sel(statistic="standard_error").item() == pytest.approx(3**-0.5)


@pytest.mark.parametrize("options", [{"block": 7}, {"window": 0.5}])
@pytest.mark.parametrize("values_per_task", [10**6, 8])
def test_chunks_and_turns_change_no_bit(monkeypatch, options, values_per_task):
    expected = trend(two_runs(), **options)
    monkeypatch.setattr(averages, "_VALUES_PER_TASK", values_per_task)
    lazy = two_runs().assign(
        clustering=lambda d: d.clustering.variable.chunk({"agent": 6, "run": 1})
    )
    xr.testing.assert_identical(trend(lazy, **options).compute(), expected)
    split = lazy.assign(clustering=lazy.clustering.variable.chunk({"network": 1}))
    xr.testing.assert_identical(trend(split, **options).compute(), expected)


@pytest.mark.parametrize("options", [{"block": 30}, {"window": 11}])
def test_the_order_of_storage_and_of_dimensions_changes_no_bit(monkeypatch, options):
    data = results(200)
    expected = trend(data, **options)
    monkeypatch.setattr(averages, "_CELLS_AT_ONCE", 2)
    shuffled = data.isel(agent=np.random.default_rng(0).permutation(200)).transpose(..., "agent")
    xr.testing.assert_identical(trend(shuffled, **options), expected)


def test_a_run_without_agents_and_a_measure_that_all_runs_share():
    data = two_runs().assign(shared=("agent", np.ones(50, int)))
    course = trend(data.assign_coords(present=data.present & (data.run == "b")), block=20)
    assert course.n_agents.values.tolist() == [[0, 0], [20, 3]]
    assert course.period_end.sel(run="a").isnull().all()
    np.testing.assert_array_equal(course.shared.sel(statistic="mean"), [[np.nan] * 2, [1, 1]])


def test_on_workers(on_workers):
    xr.testing.assert_identical(trend(results().chunk(agent=9)).compute(), trend(results()))


def test_adds_two_tasks_and_computes_nothing(never_compute):
    size = xr.DataArray(np.zeros(300_000), dims="agent").chunk(640)
    size = size.assign_coords(birth=("agent", np.arange(300_000)))
    assert len(trend(size).data.dask) - len(size.data.dask) == 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (results(), {"block": 0}, "block must be"),
        (results(), {"block": 2, "window": 2}, "not both"),
        (results(), {"window": -1}, "positive width"),
        (results(), {"window": "long"}, "positive width"),
        (results(), {"window": [3, 2]}, "increasing edges"),
        (results(), {"window": 1e-9}, "wider"),
        (results(), {"window": [100, 200]}, "No agent was born"),
        (results().isel(agent=0), {}, "dimension 'agent'"),
        (results().isel(agent=[]), {}, "no agents"),
        ([1, 2], {}, "xarray object or a data frame"),
        (results().rename(clustering="n_agents"), {}, "its own 'n_agents'"),
        (results().compound_contribution, {}, r"compounds\(fit\)"),
        (xr.DataArray([1], {"agent": ["a"]}), {}, "time of birth"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(InputError, match=message):
        trend(data, **options)


def lives(end):
    birth = np.arange(0, 1000, 5)
    length = np.random.default_rng(0).uniform(10, 200, (2, birth.size))
    length[1] /= 4
    dims = ("run", "agent")
    cause = np.where(birth + length > end, "survived", "fight").astype(object)
    return xr.Dataset(
        {"n_steps": (dims, np.minimum(length, end - birth)), "n_neurons": (dims, length)},
        {"birth": ("agent", birth), "death_cause": (dims, cause)},
    )


@pytest.mark.parametrize("options", [{"window": 5}, {"window": 100}, {"block": 7}])
def test_a_cohort_that_has_not_finished_dying_has_no_length_of_life(options):
    truth, cut = (trend(lives(end), **options) for end in (2000, 1000))
    xr.testing.assert_equal(cut.n_neurons, truth.n_neurons)
    known = cut.n_steps.sel(statistic="mean").notnull()
    xr.testing.assert_allclose(cut.n_steps.where(known), truth.n_steps.where(known))
    assert known.where(cut.birth < 750, True).all() and not known[:, -1].any()
    assert known[0].sum() <= known[1].sum() and (known.astype(int).diff("period") <= 0).all()
    assert (cut.n_steps.sel(statistic="undefined") == cut.n_agents.where(~known, 0)).all()
    for form in (lives(1000).n_steps.chunk(agent=9), lives(1000).reset_coords("death_cause")):
        found = trend(form, **options)
        xr.testing.assert_equal(getattr(found, "n_steps", found), cut.n_steps)


@pytest.mark.parametrize("options", [{"window": 20}, {"window": [0, 50, 700, 900]}, {"block": 7}])
def test_one_immortal_founder_blanks_only_its_own_period(options):
    usual = lives(1000)
    odd = usual.copy(deep=True)
    odd["death_cause"][:, 0], odd["n_steps"][:, 0] = "survived", 1000
    found, expected = (
        trend(each.n_steps, **options).sel(statistic="mean") for each in (odd, usual)
    )
    assert found[:, 0].isnull().all() and found[:, 1].notnull().all()
    xr.testing.assert_equal(found[:, 1:], expected[:, 1:])


def test_fitness_stays_in_runs_whose_survivors_have_one():
    runs = lives(1000)
    runs["fitness"] = runs.n_neurons.copy()
    runs["fitness"][1] = runs.fitness[1].where(runs.death_cause[1] != "survived")
    for form in (runs, runs.chunk(agent=50)):
        course = trend(form, window=100)
        np.testing.assert_array_equal(course.fitness[0], course.n_neurons[0])
        np.testing.assert_array_equal(course.fitness[1].isnull(), course.n_steps[1].isnull())


def test_survivors_in_a_store_do_not_count_as_short_lives(tmp_path):
    run = ll.recording(np.ones((3, 5, 2)), dims=("agent", "time", "neuron"), birth=[0, 50, 116])
    causes = np.array(["fight", "fight", "survived"], object)
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(run.assign(n_steps=("agent", [5, 5, 5]), death_cause=("agent", causes)))
    results = ll.analyse(tmp_path / "run.zarr", tmp_path / "results.zarr", only=["agents"])
    for agents in (ll.open_archive(tmp_path / "run.zarr"), results["agents"].to_dataset()):
        course = trend(agents.n_steps, window=100).sel(statistic=["mean", "undefined"])
        np.testing.assert_array_equal(course, [[5, 0], [np.nan, 1]])


def test_neurons_with_ids_of_their_own_are_followed_by_those():
    ids = (("agent", "neuron"), [[3.0, 7], [7, 9]])
    rate = xr.DataArray([[1.0, 2], [4, 8]], {"neuron_id": ids}, ("agent", "neuron"))
    means = trend(rate).sel(statistic="mean", period=0)
    assert means.to_series().to_dict() == {3: 1, 7: 3, 9: 8}


def test_a_data_frame_of_agents():
    frame = pd.DataFrame({"birth": [0, 1, 2, 3], "genome_id": 5, "size": [1, 3, 5, 9]})
    course = trend(frame, block=2)
    assert list(course) == ["size"]
    assert course["size"].sel(statistic="mean").values.tolist() == [2, 7]
