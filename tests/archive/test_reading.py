import json

import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.chunks import Rows
from lesionlab.archive.format.location import Location
from lesionlab.archive.opening import stored_archive
from lesionlab.core.errors import InputError, StoreError
from tests.archive.agents import make_agents, write_agents

DIMS = ("time", "neuron")


@pytest.fixture
def path(tmp_path):
    return write_agents(tmp_path / "run.zarr", range(10))


def test_opening_is_lazy_with_one_chunk_a_block(path, never_compute):
    run = ll.open_archive(path)
    assert run.activation.chunks[0] == (4, 4, 2)
    assert run.birth.attrs["units"] == "generation"


@ll.measure(
    reads={"activation": ("time", "neuron"), "role": ("neuron",), "wiring": ("source", "target")},
    gives={"total": (), "last": ("neuron",)},
)
def last_values(activation, role, wiring):
    return {"total": np.nansum(wiring) + len(role), "last": activation[-1]}


@pytest.mark.parametrize("odd", ["", "labels", "no wiring"])
def test_joined_runs_are_read_without_each_others_padding(path, odd, monkeypatch):
    options = {"neurons": np.arange(12)[::-1]} if odd == "labels" else {}
    options |= {} if odd == "no wiring" else {"wiring": np.eye(12, k=2)}
    giant = ll.recording(np.ones((90, 12)), dims=("time", "neuron"), role="internal", **options)
    with ll.ArchiveWriter(path.with_name("giant.zarr")) as writer:
        writer.append(giant.expand_dims(agent=[20]))
    runs = ll.open_archive(path.parent)
    expected, shapes, read = last_values(runs.compute()), set(), Rows.read
    monkeypatch.setattr(Rows, "read", lambda r, shape: shapes.add(tuple(shape)) or read(r, shape))
    xr.testing.assert_identical(last_values(runs).compute(), expected)
    assert any(len(shape) == 2 and 12 < shape[0] < 40 for shape in shapes)
    assert odd or any(len(shape) == 2 and 1 < shape[0] == shape[1] < 12 for shape in shapes)


@pytest.mark.parametrize("way", ["list", "appends", "wiring later", "fill", "runs", "names"])
def test_the_largest_agent_keeps_its_neurons_if_it_has_no_wiring(tmp_path, way):
    life = np.random.default_rng(0).random((60, 5))
    names = list("abcde" if way == "names" else range(5))
    small = ll.recording(life[:, :2], dims=DIMS, wiring=np.eye(2, k=1), neurons=names[:2], agents=0)
    large = ll.recording(life, dims=DIMS, neurons=names, agents=1)
    appends = {"list": [[small, large]], "wiring later": [large, small], "fill": []}
    for agents in appends.get(way, [small, large]):
        path = tmp_path / f"runs/{way == 'runs' and agents is large}.zarr"
        with ll.ArchiveWriter(path, mode="append") as writer:
            writer.append(agents)
    if way == "fill":
        with ll.ArchiveWriter(path := tmp_path / "runs/run.zarr") as writer:
            writer.fill(lambda items: items[0], [small, large])
    paths = path.parent if way == "runs" else path
    lazily = ll.topology(ll.open_archive(paths), only="mi")
    stored = ll.analyse(paths, tmp_path / "results.zarr", only=["topology"])["topology"]
    for results in (lazily, stored):
        assert results.n_nodes.sel(network="mi", agent=1).max().compute() == 5


def test_workers_read_their_own_chunks(path, on_workers):
    xr.testing.assert_equal(ll.open_archive(path).compute(), make_agents(range(10)))


def test_a_few_agents_load_without_the_archives_padding(path):
    chosen = stored_archive(Location.of(path)).agents(np.array([1, 3, 8]), ["activation"])
    expected = make_agents([1, 3, 8]).activation
    xr.testing.assert_equal(
        chosen.activation.dropna("time", how="all").dropna("neuron", how="all"), expected
    )


def test_several_runs(tmp_path):
    driven = write_agents(tmp_path / "a.zarr", [5, 1, 2], attrs={"seed": 4, "condition": "driven"})
    twin = {"seed": 4, "condition": "passive", "twin_of": ll.open_archive(driven).id}
    passive = write_agents(tmp_path / "b.zarr", [2, 7], attrs=twin)
    runs = ll.open_archive([driven, passive])
    assert runs.run.values.tolist() == ["a", "b"]
    assert runs.twin_of.values.tolist() == ["", "a"]
    assert runs.condition.values.tolist() == ["driven", "passive"]
    assert runs.agent.values.tolist() == [1, 2, 5, 7]
    assert runs.present.values.tolist() == [[True, True, True, False], [False, True, False, True]]
    assert runs.birth.attrs["units"] == "generation"
    np.testing.assert_array_equal(runs.birth[1], [np.nan, 20, np.nan, 70])
    assert runs.activation.sel(run="b", agent=5).isnull().all()
    assert (runs.role.sel(run="b", agent=5) == "").all()
    seventh = runs.activation.sel(run="b", agent=7).compute()
    np.testing.assert_array_equal(
        seventh.dropna("time", how="all").dropna("neuron"), make_agents([7]).activation[0]
    )


def test_runs_of_one_name_are_told_apart_by_folder(tmp_path):
    paths = [write_agents(tmp_path / name / "run.zarr", [ord(name)]) for name in "xy"]
    assert ll.open_archive(paths).run.values.tolist() == ["x-run", "y-run"]
    with pytest.raises(InputError, match="listed twice"):
        ll.open_archive([paths[0], paths[0]])


def test_paths_that_are_no_archive(tmp_path):
    (tmp_path / "file.txt").write_text("hello")
    for name in ("absent", "."):
        with pytest.raises(StoreError, match="is not a lesionlab store"):
            ll.open_archive(tmp_path / name)
    assert not (tmp_path / "absent").exists()
    with pytest.raises(StoreError, match="cannot be read as Zarr or NetCDF"):
        ll.open_archive(tmp_path / "file.txt")


def test_an_open_dataset_never_reads_the_store_that_replaced_it(path):
    run = ll.open_archive(path)
    write_agents(path, range(20, 30), mode="overwrite")
    with pytest.raises(StoreError, match="was replaced"):
        run.compute()


def test_a_newer_format_is_refused(path):
    root = json.loads((path / "zarr.json").read_text())
    root["attributes"]["lesionlab_format"] = 3
    (path / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(StoreError, match=r"format version 3.*Upgrade"):
        ll.open_archive(path)


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "flipped"])
def test_a_damaged_chunk_is_named(path, damage):
    chunk = path / "activation" / "c.1.0.0"
    content = chunk.read_bytes()
    chunk.unlink()
    if damage != "missing":
        flipped = content[:20] + bytes([content[20] ^ 1]) + content[21:]
        chunk.write_bytes({"empty": b"", "cut": content[:-9], "flipped": flipped}[damage])
    with pytest.raises(StoreError, match=r"activation/c\.1\.0\.0 is (missing|corrupt)"):
        ll.open_archive(path).compute()


def test_one_giant_agent_does_not_make_every_chunk_giant(path, monkeypatch):
    monkeypatch.setattr("lesionlab.archive.format.stored._MOST_BYTES_AT_ONCE", 3000)
    run = ll.open_archive(path)
    assert run.activation.chunks[0] == (2,) * 5
    xr.testing.assert_equal(run.compute(), make_agents(range(10)))


def write_one(path, dataset):
    with ll.ArchiveWriter(path) as writer:
        writer.append(dataset)
    return path


def test_runs_on_different_clocks_are_refused(tmp_path):
    brain = ll.recording(np.ones((5, 2)), dims=("time", "neuron"))
    paths = [
        write_one(tmp_path / f"{stride}.zarr", brain.assign_coords(time=brain.time * stride))
        for stride in (30, 40)
    ]
    with pytest.raises(InputError, match="labels of 'time' differ"):
        ll.open_archive(paths)


def test_subsets_stay_twins_and_own_conditions_survive(path, tmp_path):
    twin = write_agents(tmp_path / "b.zarr", [1], attrs={"twin_of": ll.open_archive(path).id})
    subsets = [
        ll.open_archive(source).sel(agent=[1]).assign_coords(condition=("agent", [dose]))
        for source, dose in {path: "low", twin: "high"}.items()
    ]
    runs = ll.open_archive([write_one(tmp_path / f"{i}.zarr", s) for i, s in enumerate(subsets)])
    assert runs.twin_of.values.tolist() == ["", "0"]
    assert runs.condition.values.tolist() == [["low"], ["high"]]
