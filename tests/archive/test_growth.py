"""Appends that outgrow the first one, and costs that must follow the data."""

import tracemalloc
import warnings

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import lesionlab as ll
from lesionlab.archive.format.location import Location
from lesionlab.archive.opening import stored_archive
from lesionlab.core.errors import InputError, StoreError
from lesionlab.mapping.measures import measure
from tests.archive.agents import make_agents, plain, write_agents


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


def write(path, *datasets, **options):
    with ll.ArchiveWriter(path, **options) as writer:
        for dataset in datasets:
            writer.append(dataset)
    return path


def both_readings(path):
    assert ll.verify(path)
    return ll.open_archive(path).compute(), plain(path)


NUMBERS = [True, np.int8(-128), np.uint8(255), 70_000, np.float32(0.25), 1 / 3, np.nan]


@settings(max_examples=12)
@given(st.lists(st.sampled_from(NUMBERS), min_size=2, max_size=5))
def test_a_type_widens_to_hold_what_comes(tmp_path_factory, numbers):
    rows = [
        xr.Dataset({"score": ("agent", [n]), "genome": (("agent", "gene"), [[n] * (at + 1)])})
        for at, n in enumerate(numbers)
    ]
    path = write(tmp_path_factory.mktemp("wide") / "run.zarr", *rows, block_size=2)
    for run in both_readings(path):
        np.testing.assert_array_equal(run.score, np.array(numbers, float))
        np.testing.assert_array_equal(run.genome[:, 0], np.array(numbers, float))
        assert run.genome[0, 1:].isnull().all()
    assert len(list((path / "score").iterdir())) == 1 + -(-len(numbers) // 2)


def test_a_refused_append_undoes_its_widening(path):
    write_agents(path, range(6))
    late = make_agents([1]).assign_coords(birth=("agent", [0.5]))
    with pytest.raises(InputError, match="twice"):
        write(path, late, mode="append")
    write_agents(path, [6, 7, 8], mode="append")
    write(path, late.assign_coords(agent=[9]), mode="append")
    for run in both_readings(path):
        assert run.birth.values.tolist() == [*range(0, 90, 10), 0.5]


def test_a_dataset_that_was_opened_before_a_widening_says_so(path):
    early = ll.open_archive(write_agents(path, [1]))
    write(path, make_agents([2]).pipe(lambda one: one.assign(wiring=one.wiring / 2)), mode="append")
    with pytest.raises(StoreError, match="Reopen it"):
        early.load()


def test_parallel_blocks_may_outgrow_the_first(path):
    def build(ids):
        rows = xr.Dataset(
            {"score": ("agent", [i / 2 if i > 8 else i for i in ids])}, {"agent": ids}
        )
        return rows.assign(late=("agent", ids)) if ids[0] >= 16 else rows

    with ll.ArchiveWriter(path, block_size=4) as writer:
        writer.fill(build, list(range(40)))
    for run in both_readings(path):
        assert run.score.values.tolist() == [i / 2 if i > 8 else i for i in range(40)]
        np.testing.assert_array_equal(run.late, [np.nan] * 16 + [*range(16, 40)])


def test_activation_may_come_late_and_be_left_out(path):
    agents = make_agents(range(3))
    wired = agents.drop_dims("time")
    write(path, wired.isel(agent=[0]), agents.isel(agent=[1]), wired.isel(agent=[2]), block_size=1)
    for run in both_readings(path):
        xr.testing.assert_equal(run.activation, agents.activation.where(agents.agent == 1))
    results = ll.analyse(path, path.with_name("r.zarr"), only=["entropy"])["entropy"]
    assert results.entropy.notnull().any("neuron").values.tolist() == [False, True, False]


def brain(labels, **facts):
    size = len(labels)
    return ll.recording(
        np.eye(3, size), dims=("time", "neuron"), weight=np.eye(size), neurons=labels, **facts
    )


def test_agents_with_labels_of_their_own_are_stored_by_position(path):
    write(path, [brain([-1, 0, 500]), brain([-1, 900])], brain([-1, 7, 8, 9]), [])
    for run in both_readings(path):
        assert run.weight.shape == (3, 4, 4)
        np.testing.assert_array_equal(run.coords["neuron_id"][1], [-1, 900, np.nan, np.nan])
        assert run.neuron_id[2].values.tolist() == [-1, 7, 8, 9]


def test_labels_that_never_repeat_are_refused_before_they_fill_the_disk(path):
    with pytest.raises(InputError, match="store them by position"):
        write(path, *(brain(list(range(start, start + 10))) for start in range(1, 100, 10)))


def test_a_users_variable_may_share_a_results_name(path):
    own = {
        "clustering": ("agent", ["kmeans"]),
        "entropy": ("agent", [2.5]),
        "status": ("agent", [1]),
    }
    run = ll.open_archive(write(path, make_agents([1]).assign(own)))
    assert (run.clustering.values.tolist(), run.entropy.attrs) == (["kmeans"], {})
    results = ll.analyse(path, path.with_name("r.zarr"), only=["agents", "entropy"])
    assert results["agents"].entropy.values.tolist() == [2.5]


def test_a_small_append_after_a_giant_writes_only_its_own_tiles(path, monkeypatch):
    small, written, real = brain(range(10)), [], Location.write
    with ll.ArchiveWriter(path) as writer:
        writer.append(small)
        writer.append(brain(range(300)))
        monkeypatch.setattr(
            Location, "write", lambda s, c, **k: written.extend(c) or real(s, c, **k)
        )
        writer.append(small)
    assert [key for key in written if key.startswith("weight/c")] == ["weight/c.0.0.0"]
    block = stored_archive(Location.of(path)).agents(np.array([0, 2]), ["activation", "weight"])
    assert dict(block.sizes) == {"agent": 2, "time": 3, "neuron": 10, "source": 10, "target": 10}
    np.testing.assert_array_equal(block.weight[1], np.eye(10))


def sweep(folder, count, size):
    for run in range(count):
        ids = run * size + np.arange(size)
        rows = xr.Dataset({"fitness": ("agent", ids / 2)}, {"agent": ids, "birth": ("agent", ids)})
        attrs = {"rate": run / 10, "settings": f'{{"size": {run % 2}, "steps": 5}}'}
        write(folder / f"{run:02}.zarr", rows, attrs=attrs)
    return folder


def test_runs_with_ids_of_their_own_open_without_spreading(tmp_path, monkeypatch):
    monkeypatch.setattr("lesionlab.archive.joining._MOST_VALUES_OF_A_LOADED_COORDINATE", 1000)
    ll.open_archive(sweep(tmp_path, 20, 256))
    tracemalloc.start()
    runs = ll.open_archive(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * runs.fitness.nbytes
    assert runs.fitness.sel(run="03", agent=[0, 800]).fillna(-1).values.tolist() == [-1, 400]
    assert runs.birth.sel(run="03", agent=800) == 800


def test_many_small_runs_share_their_results_files(tmp_path):
    runs, out = sweep(tmp_path / "sweep", 34, 2), tmp_path / "results.zarr"
    ll.analyse(runs, out)
    assert len(list(out.rglob("*"))) < 34
    extra = xr.Dataset({"fitness": ("agent", [9.0])}, {"agent": [100], "birth": ("agent", [1])})
    write(runs / "05.zarr", extra, mode="append")
    (runs / "00.zarr").rename(runs / "zz.zarr")
    results = ll.analyse(runs, out)["agents"].to_dataset()
    xr.testing.assert_equal(results, ll.open_archive(runs))
    assert results.rate.values.tolist() == [run / 10 for run in [*range(1, 34), 0]]
    assert results["size"].values.tolist()[:2] == [1, 0] and "steps" not in results.coords
    assert '"size": 1' in results.settings.values[0]
    assert ll.export(out, tmp_path)[0].read_text().count("\n") == 1 + 69


def test_runs_with_other_labels_and_variables_join_as_xarray_joins_them(tmp_path):
    first = brain(["a", "b"], birth=1).expand_dims(agent=[2]).assign(count=("agent", [3]))
    second = brain(["c", "a", "d"], birth=2, fitness=5).expand_dims(agent=[1])
    paths = [write(tmp_path / f"{n}.zarr", one) for n, one in enumerate([first, second])]
    joined = ll.open_archive(paths).compute()
    assert joined.neuron.values.tolist() == ["a", "b", "c", "d"]
    apart = [ll.open_archive(path).compute().reset_coords() for path in paths]
    expected = xr.concat(apart, "run", join="outer", data_vars="all", coords="minimal")
    for name in expected:
        np.testing.assert_array_equal(joined[name], expected[name], name)


def test_chosen_agents_are_analysed(path):
    write_agents(path, range(8))
    out = path.with_name("r.zarr")
    chosen = ll.analyse(path, out, only=["entropy"], agents=lambda run: run.isel(agent=[5, 2]))
    assert chosen["entropy"].agent.values.tolist() == [2, 5]
    with pytest.raises(StoreError, match="holds other agents"):
        ll.analyse(path, out, only=["entropy"], agents=lambda run: [2, 6])


def test_results_start_again_when_new_agents_change_what_was_surveyed(path):
    seen = []

    def latest(runs, _):
        return [{"end": np.full(run.sizes["agent"], run.birth.max().item())} for run in runs]

    @measure(reads=["activation"], survey=latest)
    def age(data):
        seen.extend([] if data.chunks else data.agent.values.tolist())
        return xr.Dataset({"age": data.end - data.birth})

    def ages():
        seen.clear()
        with dask.config.set(scheduler="synchronous"):
            return ll.analyse(path, path.with_name("r.zarr"), only=[age])["age"].age.values.tolist()

    write_agents(path, [0, 3])
    assert ages() == [30, 0]
    write_agents(path, [1], mode="append")
    assert (ages(), seen) == ([30, 0, 20], [1])
    write_agents(path, [4], mode="append")
    assert (ages(), seen) == ([40, 10, 30, 0], [0, 3, 1, 4])


def _count(runs, _):
    return [{"end": np.full(run.sizes["agent"], run.sizes["agent"])} for run in runs]


@measure(reads=["activation"], survey=_count)
def counted(data):
    return xr.Dataset({"count": data.end + 0})


@measure(reads=["activation"], survey=lambda runs, _: [{"end": -r["end"]} for r in _count(runs, _)])
def negated(data):
    return xr.Dataset({"count": data.end + 0})


def test_two_surveys_of_one_name_stay_apart(path):
    write_agents(path, [0, 1])
    results = ll.analyse(path, path.with_name("r.zarr"), only=[counted, negated])
    assert [results[name]["count"].values[0] for name in ("counted", "negated")] == [2, -2]


def test_only_the_runs_whose_survey_changed_are_dropped(path, monkeypatch):
    runs, out = [path, path.with_name("other.zarr")], path.with_name("r.zarr")
    write_agents(runs[0], [0, 1])
    write_agents(runs[1], [5])
    ll.analyse(runs, out, only=[counted])
    write_agents(runs[0], [2], mode="append")
    with monkeypatch.context() as patch:
        patch.setattr(ll.ArchiveWriter, "fill_groups", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ll.analyse(runs, out, only=[counted])
    with pytest.raises(StoreError, match="unfinished"):
        ll.open_results(out)
    assert ll.open_results(out, allow_unfinished=True)["counted"].agent.values.tolist() == [5]
    counts = ll.analyse(runs, out, only=[counted])["counted"]["count"]
    assert counts.max("agent").values.tolist() == [3, 1]
    assert ll.verify(out)


def test_a_changed_survey_drops_neither_other_agents_nor_a_users_variable(path):
    out = path.with_name("r.zarr")
    write_agents(path, [0, 1, 2])
    ll.analyse(path, out, only=[counted], agents=[0, 1])
    with pytest.raises(StoreError, match="holds other agents"):
        ll.analyse(path, out, only=[counted], agents=[2])
    with warnings.catch_warnings(action="ignore"):
        xr.Dataset({"note": ("agent", [7.0, 8.0])}).to_zarr(out, group="counted", mode="a")
    with pytest.raises(ll.InputError, match="variables of your own"):
        ll.analyse(path, out, only=[counted], agents=[0, 1, 2])
    assert ll.open_results(out)["counted"].note.values.tolist() == [7, 8]


def test_lists_and_single_agents_keep_their_labels_in_either_order(path):
    def agent(*labels):
        return ll.recording(np.tile(labels, (9, 1)), dims=("time", "neuron"), neurons=labels)

    appends = [agent(5, 7), [agent(7, 5), agent(5, 9)], agent(0, 1)]
    for name, order in {"a.zarr": appends, "b.zarr": appends[1:]}.items():
        with ll.ArchiveWriter(path.with_name(name)) as writer:
            for each in order:
                writer.append(each)
        archive = ll.open_archive(path.with_name(name))
        assert archive.sizes["neuron"] == (5 if order is appends else 2)
        values = ll.align_labels(archive).activation.isel(time=0).compute()
        assert (values == values.neuron).sum("neuron").values.tolist() == [2] * len(values.agent)


def test_the_same_values_are_one_run_however_they_are_stored(path):
    lives = np.random.default_rng(0).random((5, 9, 2))
    run = ll.recording(lives, dims=("agent", "time", "neuron"))
    with ll.ArchiveWriter(path, block_size=2) as writer:
        writer.append(run)
    run.transpose().to_netcdf(copy := path.with_name("copy.nc"))
    with pytest.raises(ll.InputError, match="the same run"):
        ll.open_archive([path, copy])
    run["activation"][2, 0, 0] = 0
    run.to_netcdf(other := path.with_name("other.nc"))
    assert ll.open_archive([path, other]).sizes["run"] == 2


def test_keeping_changes_names_a_lost_chunk_and_leaves_dates_alone(path):
    write_agents(path, [0, 1])
    dates = np.array(["2020-01-01", "2020-01-03"], "datetime64[ns]")
    with warnings.catch_warnings(action="ignore"):
        xr.Dataset({"when": ("agent", dates)}).to_zarr(path, mode="a")
    (path / "birth/c.0").unlink()
    repaired = ll.repair(path, keep_changes=True)
    assert repaired
    assert "birth/c.0" in repaired.changes[0]
    np.testing.assert_array_equal(xr.open_zarr(path)["when"], dates)


def test_data_in_place_of_a_path_is_named():
    with pytest.raises(ll.InputError, match="path of a store, not Dataset"):
        ll.verify(xr.Dataset())
