import shutil

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.batch import passes
from lesionlab.batch.analyses import built_in_measures
from lesionlab.batch.cluster import cluster
from lesionlab.batch.sources import source_archives
from lesionlab.cli import main
from lesionlab.core.errors import InputError, StoreError, UnfinishedWarning
from lesionlab.testing.archives import growing_agents as agents
from scripts.checks import storage

# Matching the lengths of lives reads all agents first, and new agents change it.
WHOLE_LIVES = {"topology": {"stretch": None, "nulls": 0}}


def write(path, ids, **options):
    with ll.ArchiveWriter(path, **({"block_size": 4} | options)) as writer:
        writer.append(agents(ids))
    return path


def datasets(results):
    return {name: node.to_dataset().compute() for name, node in results.children.items()}


def assert_same(results, expected):
    results, expected = datasets(results), datasets(expected)
    assert results.keys() == expected.keys()
    for name in results:
        xr.testing.assert_identical(results[name], expected[name])


@pytest.fixture
def archive(tmp_path):
    return write(tmp_path / "run.zarr", range(14))


@pytest.fixture
def analysed(monkeypatch):
    """The ids of the agents that reach the analyses in memory."""
    seen, real = [], passes.apply_analyses

    def spy(options, block):
        if not block.chunks:
            seen.extend(block.agent.values.tolist())
        return real(options, block)

    monkeypatch.setattr(passes, "apply_analyses", spy)
    return seen


def test_the_store_holds_what_the_functions_give(archive, tmp_path):
    results = ll.analyse(
        archive, tmp_path / "r.zarr", seed=3, networks={"bins": 3}, topology={"nulls": 0}
    )
    run = ll.open_archive(archive)
    assert set(results.children) == {"topology", "information", "networks"}
    xr.testing.assert_identical(datasets(results)["topology"], ll.topology(run, seed=3).compute())
    xr.testing.assert_equal(datasets(results)["networks"], ll.networks(run, bins=3, seed=3))
    xr.testing.assert_equal(
        xr.open_zarr(tmp_path / "r.zarr", group="information").mean_transfer_entropy,
        ll.information_summary(run, seed=3).mean_transfer_entropy,
    )
    assert source_archives(tmp_path / "r.zarr")["run"].id == run.id


def test_schedulers_and_chunks_change_nothing(archive, tmp_path, worker_pool):
    other = write(tmp_path / "other.zarr", range(14), block_size=5, tiles={"time": 8, "neuron": 2})
    with dask.config.set(scheduler="synchronous"):
        expected = ll.analyse(archive, tmp_path / "a.zarr")
    assert_same(ll.analyse(other, tmp_path / "b.zarr"), expected)
    with dask.config.set(scheduler=worker_pool):
        assert_same(ll.analyse(archive, tmp_path / "c.zarr"), expected)


def test_a_grown_archive_costs_only_its_new_agents(archive, tmp_path, analysed):
    ll.analyse(archive, tmp_path / "r.zarr", every=2, **WHOLE_LIVES)
    write(archive, range(14, 25), mode="append")
    analysed.clear()
    results = ll.analyse(archive, tmp_path / "r.zarr", every=2, **WHOLE_LIVES)
    assert sorted(analysed) == list(range(14, 25, 2))
    assert_same(results, ll.analyse(archive, tmp_path / "fresh.zarr", every=2, **WHOLE_LIVES))


def test_other_settings_or_input_are_never_mixed_in(archive, tmp_path):
    out = tmp_path / "r.zarr"
    before = datasets(ll.analyse(archive, out, only=["topology"]))
    with pytest.raises(StoreError, match=r"r\.zarr already exists.*other settings.*topology"):
        ll.analyse(archive, out, only=["topology"], topology={"bins": 3})
    with pytest.raises(InputError, match="alpha"):
        ll.analyse(archive, out, topology={"alpha": 7}, overwrite=True)
    with pytest.raises(InputError, match="overlap the input"):
        ll.analyse(archive, archive, overwrite=True)
    write(archive, range(1, 15), mode="overwrite")
    with pytest.raises(StoreError, match="other settings or input"):
        ll.analyse(archive, out, only=["topology"])
    assert datasets(ll.open_results(out))["topology"].identical(before["topology"])
    assert source_archives(out) == {}


def test_a_stopped_analysis_says_so_and_resumes(archive, tmp_path, analysed, monkeypatch):
    monkeypatch.setattr("lesionlab.archive.writing.writer.SECONDS_BETWEEN_COMMITS", 0)
    chunk, out = archive / "activation" / "c.2.0.0", tmp_path / "r.zarr"
    content = chunk.read_bytes()
    chunk.unlink()
    with pytest.raises(StoreError, match=r"c\.2\.0\.0 is missing"):
        ll.analyse(archive, out, **WHOLE_LIVES)
    with pytest.raises(StoreError, match="is unfinished"):
        ll.open_results(out)
    assert not ll.verify(out)
    assert ll.open_results(out, allow_unfinished=True)["topology"].sizes["agent"] == 8
    chunk.write_bytes(content)
    analysed.clear()
    results = ll.analyse(archive, out, **WHOLE_LIVES)
    assert sorted(analysed) == list(range(8, 14))
    assert_same(results, ll.analyse(archive, tmp_path / "fresh.zarr", **WHOLE_LIVES))


def test_a_killed_analysis_resumes(tmp_path):
    storage.append_agents(tmp_path / "agents.zarr")
    job = storage.partial(storage.analyse_into, tmp_path / "agents.zarr")
    assert storage.kill_many(job, 1, tmp_path).total() == 1


def test_several_runs_keep_their_own_agents(archive, tmp_path):
    twin = {"condition": "passive", "twin_of": ll.open_archive(archive).id}
    passive = write(tmp_path / "drift.zarr", range(10, 20), attrs=twin)
    both = ll.analyse([archive, passive], tmp_path / "r.zarr", topology={"nulls": 0})
    both = both["topology"].to_dataset()
    assert both.run.values.tolist() == ["run", "drift"]
    assert both.twin_of.values.tolist() == ["", "run"]
    assert both.present.sum("agent").values.tolist() == [14, 10]
    assert both.clustering.sel(run="drift", agent=range(10)).isnull().all()
    xr.testing.assert_equal(both.compute(), ll.topology(ll.open_archive([archive, passive])))
    table = pd.read_csv(ll.export(tmp_path / "r.zarr", tmp_path, only=["clustering"])[0])
    assert table.groupby("run").agent.nunique().to_dict() == {"run": 14, "drift": 10}


def test_every_analysis_runs_on_foragers_and_their_new_lesions(tmp_path):
    run, lesions = tmp_path / "run.zarr", tmp_path / "lesions.zarr"
    sizes = {"population": 100, "champions": 3, "lesion_worlds": 20, "test_worlds": 200}
    ll.evolve("forager", run, generations=60, starts=1, **sizes)
    table = ll.lesion(run, lesions, sample=2, worlds=30, tasks=["fitness", "grazing"])
    assert table.agent.values.tolist() == ll.open_archive(run).agent.values[[0, -1]].tolist()
    names = [name for name in built_in_measures() if name != "label_information"]  # No stimuli.
    results = ll.analyse(
        run,
        tmp_path / "r.zarr",
        lesions=lesions,
        only=names,
        uncertainty={"resamples": 20},
        local_transfer_entropy={"source": "smell", "target": "n4"},
    )
    assert set(results.children) == set(names)
    xr.testing.assert_equal(results["fca"].contribution, ll.fca(table).contribution)
    assert ll.export(tmp_path / "r.zarr", tmp_path, format="graphml")
    for kind in ("parquet", "netcdf"):
        assert len(ll.export(tmp_path / "r.zarr", tmp_path, format=kind)) >= len(names)


def test_local_workers_listen_on_loopback_and_one_may_die(tmp_path):
    from distributed import get_client

    archive = write(tmp_path / "run.zarr", range(60))
    with cluster(workers=2):
        client, me = get_client(), psutil.Process()
        processes = [me, *map(psutil.Process, client.run(lambda: psutil.Process().pid).values())]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        marker = tmp_path / "killed"
        client.run(die_on_first_block_after, 20, marker)
        results = ll.analyse(archive, tmp_path / "r.zarr")
    assert marker.exists()
    assert_same(results, ll.analyse(archive, tmp_path / "fresh.zarr"))


def die_on_first_block_after(agent, marker):
    """In a worker: be killed half-way through writing a block's results, once."""
    from lesionlab.archive.writing import appending

    real = appending.write_rows

    def write_or_die(location, group, dim, start, values):
        stamp = real(location, group, dim, start, values)
        if start > agent and not marker.exists():
            marker.touch()
            psutil.Process().kill()
        return stamp

    appending.write_rows = write_or_die


def test_the_command_takes_a_scheduler_address_or_file(archive, tmp_path, worker_pool):
    worker_pool.write_scheduler_file(tmp_path / "scheduler.json")
    for name, scheduler in {
        "a": worker_pool.scheduler.address,
        "b": tmp_path / "scheduler.json",
    }.items():
        out = tmp_path / f"{name}.zarr"
        words = ["analyse", archive, "--out", out, "--scheduler", scheduler, "--nulls", 2]
        result = CliRunner().invoke(main, list(map(str, words)))
        assert "information, topology for 14 agents" in result.output
        assert "normalised_clustering" in ll.open_results(out)["topology"]
    assert "is up to date" in CliRunner().invoke(main, list(map(str, words))).output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("analyse absent.zarr --out r.zarr", "absent.zarr is not a lesionlab store"),
        ("analyse run.zarr --out r.zarr --only fca", "has no performance"),
        ("analyse run.zarr --out r.zarr --add spectrum", "not 'spectrum'"),
        ("analyse run.zarr --out r.zarr --set information.bin=3", "no option 'bin'"),
        ("analyse run.zarr --out r.zarr --set topology.bin=3", "bin"),
        ("analyse run.zarr --out r.zarr --set bins=3", "Name the analysis too"),
        ("analyse run.zarr --out r.zarr --lesions run.zarr", "is not the one lesion store"),
        ("analyse run.zarr --out r.zarr --scheduler nowhere.json", "neither a scheduler file"),
        ("lesion run.zarr --out r.zarr", "cannot run its agents"),
        ("info .", "is not a lesionlab store"),
    ],
)
def test_bad_commands_get_a_message_and_write_nothing(archive, monkeypatch, words, message):
    monkeypatch.chdir(archive.parent)
    result = CliRunner().invoke(main, words.split(), catch_exceptions=False)
    assert result.exit_code != 0
    assert message in result.output
    assert not (archive.parent / "r.zarr").exists()


def test_info_and_verify(archive):
    runner = CliRunner()
    assert "agent 14" in runner.invoke(main, ["info", str(archive)]).output
    assert runner.invoke(main, ["verify", str(archive)]).exit_code == 0
    (archive / "wiring" / "c.3.0.0").write_bytes(b"junk and more junk")
    (archive / "wiring" / "zarr.json").unlink()
    result = runner.invoke(main, ["verify", str(archive)])
    assert result.exit_code == 1
    assert "wiring/c.3.0.0 is corrupt" in result.output
    assert "wiring/zarr.json is missing" in result.output


def test_runs_that_would_get_different_rules_are_refused(archive, tmp_path):
    with ll.ArchiveWriter(tmp_path / "unwired.zarr") as writer:
        writer.append(agents(range(3)).drop_dims(["source", "target"]))
    both = [archive, tmp_path / "unwired.zarr"]
    with pytest.raises(InputError, match=r"different values of rule.*topology\.rule=VALUE"):
        ll.analyse(both, tmp_path / "r.zarr", topology={"recipe": "paper"})
    assert ll.analyse(both, tmp_path / "r.zarr", topology={"recipe": "paper", "density": 0.5})


def test_copies_that_grew_apart_are_not_confused(archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "other" / archive.name)
    write(archive, range(14, 16), mode="append")
    with ll.ArchiveWriter(copy, mode="append") as writer:
        writer.append(agents(range(16, 18)).assign_coords(agent=[14, 15]))
    ll.analyse(archive, tmp_path / "r.zarr", only=["entropy"])
    with pytest.raises(StoreError, match="the data of run"):
        ll.analyse(copy, tmp_path / "r.zarr", only=["entropy"])


def test_named_agents_may_bring_new_neurons(tmp_path):
    values = np.random.default_rng(0).random((50, 2))
    for name, neurons in {"ann": ["a", "b"], "bob": ["c", "a"]}.items():
        with ll.ArchiveWriter(tmp_path / "run.zarr", mode="append") as writer:
            writer.append(
                ll.recording(values, dims=("time", "neuron"), neurons=neurons, agents=name)
            )
        results = ll.analyse(tmp_path / "run.zarr", tmp_path / "r.zarr", only=["entropy"])
    entropy = results["entropy"].entropy
    assert entropy.sel(agent="ann", neuron="a") == entropy.sel(agent="bob", neuron="c")
    assert entropy.isnull().values.tolist() == [[False, False, True], [False, True, False]]


def test_results_of_an_unfinished_run_say_so_until_it_is_finished(tmp_path):
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer, pytest.warns(UnfinishedWarning):
        writer.append(agents(range(2)))
        ll.analyse(tmp_path / "run.zarr", tmp_path / "r.zarr", only=["entropy"])
    with pytest.warns(UnfinishedWarning, match="runs that were unfinished: run"):
        ll.open_results(tmp_path / "r.zarr")
    ll.analyse(tmp_path / "run.zarr", tmp_path / "r.zarr", only=["entropy"])


def test_overwrite_never_turns_an_archive_into_results(archive, tmp_path):
    other = write(tmp_path / "other.zarr", range(2))
    with pytest.raises(InputError, match="store of another kind"):
        ll.analyse(archive, other, overwrite=True)
    assert ll.open_archive(other).sizes["agent"] == 2


def test_where_on_a_whole_dataset_gets_advice(archive):
    run = ll.open_archive(archive)
    with pytest.raises(InputError, match="use isel or sel"):
        ll.topology(run.where(run.time < 10))
