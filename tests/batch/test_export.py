import json
import resource
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import xarray as xr
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.cli import main
from tests.archive.agents import life, make_agents, write_agents


@pytest.fixture
def archive(tmp_path):
    return write_agents(tmp_path / "run.zarr", range(10), attrs={"seed": 5, "condition": "driven"})


@pytest.mark.parametrize(("kind", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_tables_are_tidy_and_hold_no_padding(archive, tmp_path, kind, read):
    ll.export(archive, tmp_path / "out", format=kind)
    table = read(tmp_path / "out" / f"run_by_agent_time_neuron.{kind}")
    assert list(table) == ["run", "condition", "agent", "time", "neuron", "birth", "activation"]
    assert len(table) == sum(life(agent).size for agent in range(10))
    seventh = table[table.agent == 7]
    assert set(seventh.birth) == {70}
    values = seventh.pivot(index="time", columns="neuron", values="activation")
    np.testing.assert_array_equal(values.to_numpy(np.float32), life(7))


def test_every_format_carries_its_provenance(archive, tmp_path):
    out = tmp_path / "out"
    for kind in ("csv", "parquet", "netcdf", "graphml"):
        ll.export(archive, out, format=kind, only=["wiring"])
    texts = [
        (out / "run_by_agent_source_target.json").read_text(),
        pyarrow.parquet.read_schema(out / "run_by_agent_source_target.parquet").metadata[
            b"lesionlab"
        ],
        xr.load_dataset(out / "run.nc").provenance,
        nx.read_graphml(out / "run" / "agent_3.graphml").graph["provenance"],
    ]
    for text in texts:
        facts = json.loads(text)["runs"]["run"]
        assert (facts["id"], facts["seed"]) == (ll.open_archive(archive).id, 5)


def test_netcdf_keeps_the_dataset(archive, tmp_path, on_workers):
    (path,) = ll.export(archive, tmp_path, format="netcdf")
    xr.testing.assert_equal(xr.load_dataset(path), make_agents(range(10)))


def test_graphml_keeps_direction_and_roles(archive, tmp_path):
    written = ll.export(archive, tmp_path, format="graphml", every=3)
    assert [path.name for path in written] == [f"agent_{i}.graphml" for i in (0, 3, 6, 9)]
    graph, neurons = nx.read_graphml(written[1]), life(3).shape[1]
    assert list(graph.edges) == [(f"n{i}", f"n{i + 1}") for i in range(neurons - 1)]
    assert graph.nodes["n0"] == {"name": "0", "role": "input"}


def test_a_phylogeny_reads_back(tmp_path):
    run = xr.Dataset(
        {"parents": (("agent", "parent"), [[np.nan], [4], [5]])},
        {"agent": [4, 5, 6], "birth": ("agent", [0, 1, 2])},
    )
    with ll.ArchiveWriter(tmp_path / "a.zarr") as writer:
        writer.append(run)
    read = ll.read_phylogeny(*ll.export(tmp_path / "a.zarr", tmp_path, format="phylogeny"))
    np.testing.assert_array_equal(read.parents, run.parents)


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    with ll.ArchiveWriter(tmp_path / "a.zarr") as writer:
        writer.append(ll.recording([[-1.0, 2]], dims=("time", "neuron"), neurons=["=1+1", "b"]))
    table = pd.read_csv(ll.export(tmp_path / "a.zarr", tmp_path)[0])
    assert table.neuron.tolist() == ["'=1+1", "b"]
    assert table.activation.tolist() == [-1, 2]


def test_failures_are_listed_and_stop_nothing_else(archive, tmp_path):
    (archive / "activation" / "c.2.0.0").unlink()
    out = tmp_path / "out"
    result = CliRunner().invoke(main, ["export", str(archive), "absent.zarr", "--out", str(out)])
    assert result.exit_code == 1
    assert "2 export(s) failed" in result.output
    assert "c.2.0.0 is missing" in result.output
    assert "absent.zarr is not a lesionlab store" in result.output
    stems = {path.stem for path in out.iterdir()}
    assert stems == {"run_by_agent_neuron", "run_by_agent_source_target"}


@pytest.mark.parametrize(
    ("kind", "room"),
    [("graphml", 500), ("netcdf", 500), ("netcdf", 30_000), ("csv", 500), ("parquet", 500)],
)
def test_a_full_disk_is_listed_and_leaves_no_partial_file(tmp_path, kind, room):
    values = np.random.default_rng(0).random((4, 500, 30))
    with ll.ArchiveWriter(tmp_path / "a.zarr", block_size=1) as writer:
        writer.append(
            ll.recording(
                values, dims=("agent", "time", "neuron"), wiring=np.eye(30)[None].repeat(4, 0)
            )
        )
    words = ["export", "a.zarr", "--out", "out", "--format", kind]
    result = subprocess.run(
        [sys.executable, "-B", "-c", "from lesionlab.cli import main; main()", *words],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "export(s) failed" in result.stderr and "File too large" in result.stderr
    assert "Traceback" not in result.stderr
    assert [path for path in tmp_path.glob("out/**/*") if path.is_file()] == []


def test_graphml_escapes_labels_and_refuses_what_xml_cannot_hold(tmp_path):
    for name, label in {"good": "<a & é>", "bad": "bell\a"}.items():
        with ll.ArchiveWriter(tmp_path / f"{name}.zarr") as writer:
            brain = {"neurons": [label, "b"], "weight": [[0, -0.5], [0, 0]]}
            writer.append(ll.recording(np.eye(2), dims=("time", "neuron"), **brain))
    with pytest.raises(ll.ExportError, match="bad: GraphML cannot hold the control") as failure:
        ll.export([tmp_path / "bad.zarr", tmp_path / "good.zarr"], tmp_path, format="graphml")
    graph = nx.read_graphml(*failure.value.written)
    assert graph.nodes["n0"]["name"] == "<a & é>"
    assert list(graph.edges(data="weight")) == [("n0", "n1", -0.5)]


def test_nothing_is_overwritten_unasked(archive, tmp_path):
    (tmp_path / "run.nc").write_text("mine")
    with pytest.raises(ll.LesionlabError, match=r"run\.nc already exists"):
        ll.export(archive, tmp_path, format="netcdf")
    assert (tmp_path / "run.nc").read_text() == "mine"
    ll.export(archive, tmp_path, format="netcdf", overwrite=True)
    assert xr.load_dataset(tmp_path / "run.nc").sizes["agent"] == 10
