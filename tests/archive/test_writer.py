import errno
import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import lesionlab as ll
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.core.errors import InputError, StoreError, UnfinishedWarning
from tests.archive.agents import assert_holds, make_agents, plain, write_agents

SMALL = {"block_size": 4, "tiles": {"time": 16, "neuron": 4}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


def files(path):
    found = (file for file in path.rglob("*") if file.is_file() and file.name != "writer.lock")
    return {str(file.relative_to(path)): file.read_bytes() for file in found}


@pytest.mark.filterwarnings("ignore:Object at (writer.lock|lesionlab.json)")
@settings(max_examples=8)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(1, 5))
def test_any_series_of_appends_reads_back(tmp_path_factory, batches, block_size):
    path = tmp_path_factory.mktemp("appends") / "run.zarr"
    ends = np.cumsum(batches)
    with ll.ArchiveWriter(path, block_size=block_size, tiles=SMALL["tiles"]) as writer:
        for size, end in zip(batches, ends, strict=True):
            writer.append(make_agents(range(end - size, end)))
    assert_holds(path, range(ends[-1]))
    xr.testing.assert_equal(plain(path, consolidated=False), make_agents(range(ends[-1])))


def test_generations_and_shared_variables(path):
    intact = xr.DataArray([[1, 0], [0, 1]], dims=["configuration", "element"])
    with ll.ArchiveWriter(path, attrs={"seed": np.int64(3)}) as writer:
        for start in (0, 3):
            fitness = np.arange(start, start + 3.0)[:, None] * [1, 2]
            writer.append(
                xr.Dataset({"population_fitness": (["generation", "individual"], fitness)})
            )
            writer.append(make_agents([start]).assign(intact=intact, note=xr.Variable((), "a")))
        with pytest.raises(InputError, match="'intact' differs"):
            writer.append(make_agents([9]).assign(intact=1 - intact))
    run = ll.open_archive(path)
    assert run.generation.values.tolist() == list(range(6))
    assert run.population_fitness.sel(individual=1).values.tolist() == [0, 2, 4, 6, 8, 10]
    assert run.intact.values.tolist() == [[1, 0], [0, 1]]
    assert (run.seed, run.state, run.note.item()) == (3, "finished", "a")
    xr.testing.assert_equal(plain(path), run.compute())


def test_labels_align_and_grow(path):
    with ll.ArchiveWriter(path) as writer:
        writer.append(ll.recording([[1.0, 2]], dims=("time", "neuron"), neurons=["a", "b"]))
        writer.append(ll.recording([[3.0, 4]], dims=("time", "neuron"), neurons=["long name", "a"]))
    activation = ll.open_archive(path).activation.squeeze("time")
    assert activation.neuron.values.tolist() == ["a", "b", "long name"]
    np.testing.assert_array_equal(activation, [[1, 2, np.nan], [4, np.nan, 3]])


def test_whole_numbers_pad_with_nan_not_zero(path):
    with ll.ArchiveWriter(path) as writer:
        writer.append(xr.Dataset({"count": (["agent", "slot"], np.uint8([[255]]))}))
        writer.append(xr.Dataset({"count": (["agent", "slot"], np.uint8([[0, 1]]))}))
    np.testing.assert_array_equal(plain(path)["count"], [[255, np.nan], [0, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign_coords(agent=[1]), "agent 1 would be in .* twice"),
        (lambda d: d.drop_vars("birth"), "'birth' is missing"),
        (lambda d: d.assign(role=d.activation.isel(time=0, drop=True)), "cannot take float"),
        (lambda d: d.rename(time="step"), "lacks the dimension 'time'"),
        (lambda d: d.assign(activation=d.activation.expand_dims(trial=2)), "is stored over"),
        (lambda d: d.assign_coords(birth=d.birth.assign_attrs(units="step")), "in units of"),
        (lambda d: d.assign_attrs(condition="passive"), "holds one run"),
        (lambda d: d.assign_coords(time=d.time * 2 + 0.5), "labels of 'time' differ"),
        (lambda d: d.assign_coords(neuron=list("abcdefgh")[: d.neuron.size]), "with text in every"),
        (lambda d: d.stack(pair=["source", "target"]), "stacked dimension"),
        (lambda d: d.activation.values, "Append an xarray Dataset"),
    ],
)
def test_a_refused_append_changes_nothing(path, change, message):
    with ll.ArchiveWriter(path, **SMALL) as writer:
        writer.append(make_agents([0, 1]).assign_attrs(condition="driven"))
        with pytest.raises(InputError, match=message):
            writer.append(change(make_agents([7])))
        writer.append(make_agents([2]))
    assert_holds(path, range(3))


def test_the_types_of_pandas_are_stored_as_plain_ones(path):
    columns = {"kind": pd.Categorical(["a", None]), "age": pd.array([1, None], "Int64")}
    with ll.ArchiveWriter(path, along="agent") as writer:
        writer.append(pd.DataFrame(columns).rename_axis("agent").to_xarray())
    assert plain(path).kind.values.tolist() == ["a", ""]
    np.testing.assert_array_equal(plain(path).age, [1, np.nan])


def test_modes(path):
    write_agents(path, range(3))
    with pytest.raises(StoreError, match=r"run\.zarr already exists"):
        ll.ArchiveWriter(path)
    write_agents(path, range(3, 6), mode="append")
    assert_holds(path, range(6))
    with pytest.raises(StoreError, match="lies inside the store"):
        ll.ArchiveWriter(path / "inner.zarr")
    (path / "notes.txt").write_text("mine")
    write_agents(path, [11], mode="overwrite")
    assert_holds(path, [11])
    assert (path / "notes.txt").read_text() == "mine"


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for target in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(StoreError, match="never overwritten"):
            ll.ArchiveWriter(target, mode="overwrite")
    assert files(tmp_path) == {"thesis.txt": b"years of work"}


def test_a_failed_start_leaves_nothing(path):
    with pytest.raises(InputError), ll.ArchiveWriter(path) as writer:
        writer.append(make_agents([1, 2]).assign_coords(agent=[1, 1]))
    assert not path.exists()


def test_a_second_writer_is_refused_and_a_reader_is_not(path):
    with ll.ArchiveWriter(path, **SMALL) as writer:
        writer.append(make_agents(range(3)))
        code = f"import lesionlab as ll; ll.ArchiveWriter({str(path)!r}, mode='overwrite')"
        other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert "Another writer holds" in other.stderr
        with pytest.warns(UnfinishedWarning):
            early = ll.open_archive(path)
        writer.append(make_agents(range(3, 9)))
    assert early.state == "unfinished"
    xr.testing.assert_equal(early.compute(), make_agents(range(3)))


@pytest.mark.parametrize("room", [0, 3, 11, 25])
def test_a_full_disk_leaves_the_last_commit(path, monkeypatch, room):
    write_agents(path, range(3))
    real_write, writes = Path.write_bytes, iter(range(10_000))

    def write_until_full(file, content):
        if next(writes) >= room:
            real_write(file, content[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        real_write(file, content)

    writer = ll.ArchiveWriter(path, mode="append")
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="No space left"), writer:
        patch.setattr(Path, "write_bytes", write_until_full)
        writer.append(make_agents(range(20, 40)))
    assert_holds(path, range(3))
    write_agents(path, range(3, 12), mode="append")
    assert_holds(path, range(12))
    assert not list(path.rglob("*.partial"))


def test_a_job_resumes_from_its_checkpoint_and_only_as_itself(path):
    attrs = {"settings": json.dumps({"size": 1, "rate": 2})}
    with pytest.raises(KeyboardInterrupt), JobWriter(path, attrs) as writer:
        writer.append(make_agents([0]), checkpoint={"step": np.array(5)})
        writer.append(make_agents([1]))
        raise KeyboardInterrupt
    with pytest.raises(StoreError, match=r"other settings or input \(rate\)"):
        JobWriter(path, {"settings": json.dumps({"size": 1, "rate": 3})})
    with JobWriter(path, attrs) as writer:
        assert (writer.sizes["agent"], writer.checkpoint["step"]) == (2, 5)
    assert not list(path.glob("checkpoint*"))
    with pytest.raises(StoreError, match="already exists"):
        JobWriter(path, attrs)


def test_fill_writes_the_same_bytes_on_every_scheduler(tmp_path, worker_pool):
    stores = []
    for scheduler in ("synchronous", "threads", worker_pool):
        path = tmp_path / f"{len(stores)}.zarr"
        with dask.config.set(scheduler=scheduler), JobWriter(path, {}, **SMALL) as writer:
            writer.fill(make_agents, range(23))
        stores.append(files(path))
    assert stores[0] == stores[1] == stores[2]
    assert_holds(path, range(23))


def test_fill_skips_what_is_committed(path):
    built = []

    def build(ids):
        built.extend(ids)
        return make_agents(ids)

    for count in (6, 13):
        with JobWriter(path, {}, extend=True, **SMALL) as writer:
            writer.fill(build, range(count))
    assert sorted(built) == list(range(13))
    assert_holds(path, range(13))


def test_dimensions_may_start_empty(path):
    with ll.ArchiveWriter(path) as writer:
        writer.append(ll.recording(np.zeros((0, 0)), dims=("time", "neuron")))
        assert writer.sizes == {"agent": 1, "time": 0, "neuron": 0}
        writer.append(ll.recording(np.ones((1, 2)), dims=("time", "neuron")))
    np.testing.assert_array_equal(plain(path).activation, [[[np.nan, np.nan]], [[1, 1]]])


def test_an_archive_can_be_rewritten_from_itself(path):
    old = ll.open_archive(write_agents(path, range(9)))
    with pytest.raises(InputError), ll.ArchiveWriter(path, mode="overwrite") as writer:
        writer.append(np.zeros(3))
    assert_holds(path, range(9))
    with ll.ArchiveWriter(path, mode="overwrite") as writer:
        for agent in range(8, -1, -1):
            writer.append(old.sel(agent=[agent]))
    assert_holds(path, range(8, -1, -1))
    assert ll.open_archive(path).source_id == old.id
    assert ll.verify(path)
    assert [entry.name for entry in path.parent.iterdir()] == [path.name]


def test_an_overwrite_leaves_its_neighbours_alone(path):
    write_agents(path, range(3))
    mine = write_agents(f"{path}.replacement", [7])
    with (
        pytest.raises(KeyError, match=r"appended is in .*replacement-2"),
        ll.ArchiveWriter(path, mode="overwrite") as writer,
    ):
        writer.append(make_agents([8]))
        raise KeyError
    write_agents(path, [9], mode="overwrite")
    assert ll.repair(path, keep_changes=True)
    assert_holds(path, [9])
    assert_holds(mine, [7])
    assert plain(f"{mine}-2").agent.values.tolist() == [8]
    assert len(list(path.parent.iterdir())) == 3


def test_a_refused_append_leaves_a_finished_archive_finished(path):
    write_agents(path, range(3))
    with pytest.raises(InputError, match="twice"):
        write_agents(path, [2], mode="append")
    assert ll.verify(path)


def test_attributes_keep_their_meaning(path):
    attrs = {"day": date(2020, 1, 2), "file": Path("a.toml"), "tags": {"b", "a"}, "id": "mine"}
    stored = ll.open_archive(write_agents(path, [1], attrs=attrs))
    assert (stored.day, stored.file, stored.tags) == ("2020-01-02", "a.toml", ["a", "b"])
    assert stored.source_id == "mine"


def test_whole_numbers_that_a_float_would_round_are_refused(path):
    with pytest.raises(InputError, match="cannot hold"), ll.ArchiveWriter(path) as writer:
        writer.append(xr.Dataset({"seeds": (["agent", "trial"], [[2**60 + 1]])}))


def test_a_second_fill_is_refused_not_skipped(path):
    with ll.ArchiveWriter(path) as writer:
        writer.fill(make_agents, [0, 1])
        with pytest.raises(InputError, match="all of an archive's items"):
            writer.fill(make_agents, [5, 6, 7])
