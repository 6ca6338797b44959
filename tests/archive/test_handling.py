"""Everyday handling of stores: copies, moves, renames, overwrites and edits by other programs."""

import errno
import json
import shutil
from pathlib import Path, PureWindowsPath

import filelock
import numpy as np
import pytest
import xarray as xr
import zarr
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.archive.format.location import Location
from lesionlab.archive.opening import stored_archives
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.batch.repairing import repair
from lesionlab.batch.sources import match_lesions, reference
from lesionlab.cli.inspecting import info_command, repair_command
from lesionlab.core import files
from lesionlab.core.errors import InputError, StoreError
from lesionlab.testing.archives import write_polyworld_run
from tests.archive.agents import assert_holds, make_agents, plain, write_agents
from tests.test_stored_formats import FIRST

pytestmark = [
    pytest.mark.filterwarnings("ignore:Object at (writer.lock|lesionlab.json)"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_agents(tmp_path / "run.zarr", range(6), attrs={"seed": 3})


def entropies(archives, out="results.zarr", **options):
    return ll.analyse(archives, out, only=["entropy"], **options)["entropy"].to_dataset()


def test_a_backup_with_chunks_older_than_its_catalogue_is_refused(path):
    shutil.copytree(path / "activation", "early")
    write_agents(path, [6], mode="append")
    shutil.copytree("early", path / "activation", dirs_exist_ok=True)
    for use in (
        lambda: ll.open_archive(path).load(),
        lambda: write_agents(path, [7], mode="append"),
    ):
        with pytest.raises(StoreError, match=r"activation/c\.1\.\d\.\d is from an earlier commit"):
            use()
    assert not repair(path)


def test_a_backup_with_a_catalogue_older_than_its_chunks_is_that_commit(path):
    early = {name: (path / name).read_bytes() for name in ("zarr.json", "lesionlab.json")}
    write_agents(path, range(20, 29), mode="append")
    for name, content in early.items():
        (path / name).write_bytes(content)
    assert_holds(path, range(6))
    for agent in range(6, 14):
        write_agents(path, [agent], mode="append")
    assert_holds(path, range(14))
    assert ll.verify(path)


def test_only_what_lesionlab_wrote_is_deleted(path):
    entropies(path)
    mine = ["notes/c", "notes/c.1", "film.partial", "entropy/plan.txt", "old/0.0"]
    for name in mine:
        Path("results.zarr", name).parent.mkdir(exist_ok=True)
        Path("results.zarr", name).write_text("mine")
    inner = shutil.copytree(path, "results.zarr/entropy/precious.zarr")
    entropies(path, overwrite=True)
    assert_holds(inner, range(6))
    assert all(Path("results.zarr", name).exists() for name in mine)


def test_overwrite_replaces_only_its_own_kind(path):
    ecology = shutil.copytree(FIRST / "ecology.zarr", "ecology.zarr")
    with ll.ArchiveWriter("subset.zarr") as writer:
        writer.append(ll.open_archive(ecology).isel(agent=[0]))
    for other in (path, "subset.zarr", shutil.copytree(FIRST / "polyworld.zarr", "real.zarr")):
        with pytest.raises(InputError, match="store of another kind"):
            JobWriter(other, {"model": "ecology"}, overwrite=True)
    with pytest.raises(InputError, match="store of another kind"):
        ll.ArchiveWriter(ecology, mode="overwrite")
    with pytest.raises(InputError, match="is an input too"):
        JobWriter(
            ecology, {"model": "ecology", "twin_of": ll.open_archive(ecology).id}, overwrite=True
        )
    with pytest.raises(InputError, match="overlap the input"):
        ll.import_polyworld(
            write_polyworld_run(Path("raw")), "real.zarr", passive_of="real.zarr", overwrite=True
        )
    JobWriter(ecology, {"model": "ecology"}, overwrite=True).close()
    assert not list(Path(ecology).glob("*/*"))


def test_a_store_that_cannot_be_read_is_not_overwritten(path):
    (path / "zarr.json").write_text(
        (path / "zarr.json").read_text().replace('"seed":3', '"seed":2')
    )
    with pytest.raises(StoreError, match="is damaged"):
        ll.ArchiveWriter(path, mode="overwrite")
    assert repair(path).changes == ["Restored the catalogue from its spare copy."]
    assert ll.open_archive(path).seed == 3


def test_an_empty_catalogue_is_survived(path):
    (path / "zarr.json").write_bytes(b"")
    assert ll.verify(path).faults == ["zarr.json is missing or damaged"]
    write_agents(path, [6], mode="append")
    assert_holds(path, range(7))
    Path("new.zarr").mkdir()
    Path("new.zarr/zarr.json").touch()
    assert_holds(write_agents("new.zarr", [1]), [1])


def test_an_edit_of_equal_size_makes_results_out_of_date(path):
    run = write_polyworld_run(Path("raw"))
    first = ll.import_polyworld(run, "real.zarr").id
    entropies("real.zarr")
    life = run / "brain/function/brainFunction_1.txt"
    life.write_text(life.read_text().replace("0.5", "0.1"))
    assert ll.import_polyworld(run, "real.zarr", overwrite=True).id != first
    with pytest.raises(StoreError, match="the data of real"):
        entropies("real.zarr")


def test_copies_of_a_run_are_not_replicates(path):
    shutil.copytree(path, "backup.zarr")
    write_agents(path, [6], mode="append")
    write_agents("again.zarr", range(7), attrs={"seed": 3})
    ll.open_archive(path).load().to_netcdf("export.nc", engine="h5netcdf")
    with ll.ArchiveWriter("subset.zarr") as writer:
        writer.append(ll.open_archive(path).isel(agent=[2, 3]))
    for copy in ("backup.zarr", "again.zarr", "export.nc", "subset.zarr"):
        with pytest.raises(InputError, match="hold the same run"):
            ll.open_archive([path, copy])
    with ll.ArchiveWriter("control.zarr") as writer:
        writer.append(
            ll.open_archive(path).pipe(lambda run: run.assign(activation=-run.activation))
        )
    assert ll.open_archive([path, "control.zarr"]).sizes["run"] == 2


def test_renamed_archives_keep_their_results_and_symlinks_their_names(path):
    other = write_agents("other.zarr", range(10, 13))
    before = entropies([path, other]).compute()
    path.rename("moved.zarr")
    Path(other).rename(path)
    Path("link.zarr").symlink_to("moved.zarr")
    write_agents(path, [13], mode="append")
    after = entropies([path, "link.zarr"])
    assert after.run.values.tolist() == ["run", "link"]
    assert after.present.sum("agent").values.tolist() == [4, 6]
    np.testing.assert_array_equal(after.entropy.sel(run="link")[:6], before.entropy[0, :6])


def test_paths_are_stored_in_posix_form(path, monkeypatch):
    monkeypatch.setattr("os.path.relpath", lambda *_: r"..\runs\a.zarr")
    monkeypatch.setattr("lesionlab.batch.sources.Path", PureWindowsPath)
    assert reference(Location("a"), Location("b")) == "../runs/a.zarr"


def test_a_rename_waits_for_a_reader_to_let_go(path, monkeypatch):
    real, refusals = Path.replace, iter([True, True])

    def replace(source, target):
        if next(refusals, False):
            raise PermissionError
        return real(source, target)

    monkeypatch.setattr(files, "_WAITS_FOR_READERS", [0, 0])
    monkeypatch.setattr(Path, "replace", replace)
    assert_holds(write_agents(path, [6], mode="append"), range(7))


def test_a_disk_without_locks_has_a_way_out(path, monkeypatch):
    def unsupported(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", unsupported)
    with pytest.raises(StoreError, match=r"no file locks.*LESIONLAB_FILE_LOCKS=off"):
        ll.ArchiveWriter(path, mode="append")
    monkeypatch.setenv("LESIONLAB_FILE_LOCKS", "off")
    assert_holds(write_agents(path, [6], mode="append"), range(7))


def add_with_xarray(path):
    run = xr.open_zarr(path)
    added = {"rank": run.birth // 10, "peak": run.activation.max("time").compute()}
    xr.Dataset(added, attrs={"lab": "north"}).drop_encoding().to_zarr(path, mode="a")


def rewrite_with_xarray(path):
    run = xr.open_zarr(path).load()
    added = {"rank": run.birth.drop_encoding() // 10, "peak": run.activation.max("time")}
    run.assign(added).assign_attrs(lab="north").to_zarr(path, mode="a")


def add_with_zarr(path):
    peak = ll.open_archive(path).activation.max("time").values
    group = zarr.open_group(path, mode="a", use_consolidated=False)
    group.attrs["lab"] = "north"
    group.create_array("rank", data=np.arange(6), dimension_names=["agent"])
    group.create_array("peak", data=peak.T, dimension_names=["neuron", "agent"])
    zarr.consolidate_metadata(path)


@pytest.mark.parametrize("edit", [add_with_xarray, rewrite_with_xarray, add_with_zarr])
@pytest.mark.parametrize("repaired", [False, True])
def test_additions_lock_nobody_out(path, edit, repaired):
    before = ll.open_archive(path).compute()
    edit(path)
    if repaired:
        said = CliRunner().invoke(repair_command, [str(path)], catch_exceptions=False)
        assert "Took in the variable rank" in said.output
        assert (said.exit_code, repair(path).changes) == (0, [])
    run = ll.open_archive(path)
    assert (run.id, run.seed, run.lab) == (before.id, 3, "north")
    xr.testing.assert_equal(run[list(before)], before)
    assert ll.verify(path)
    assert ll.analyse(path, "r.zarr", only=["agents"])["agents"]["rank"].values.tolist() == [
        *range(6)
    ]
    write_agents(path, [6, 7, 8], mode="append")
    for run in (ll.open_archive(path), plain(path)):
        np.testing.assert_array_equal(run["rank"], [*range(6), *[np.nan] * 3])
        np.testing.assert_array_equal(
            run.peak[:6, : before.sizes["neuron"]], before.activation.max("time")
        )
        assert (run.seed, run.lab) == (3, "north")
    assert ll.verify(path)


def test_edits_that_were_not_consolidated_survive_an_append(path):
    group = zarr.open_group(path, mode="a", use_consolidated=False)
    group["birth"].attrs["note"] = "checked"
    group.create_array("rank", data=np.arange(6.0), dimension_names=["agent"])
    group.create_array("unlabelled", data=np.arange(2))
    assert ll.verify(path)
    write_agents(path, [6], mode="append")
    run = ll.open_archive(path)
    assert (run.birth.note, run["rank"].count()) == ("checked", 6)
    assert zarr.open_array(path / "unlabelled")[:].tolist() == [0, 1]


def test_additions_of_every_kind_survive_an_append(path):
    added = xr.Dataset(
        {
            "score": (("agent", "task"), np.arange(12.0).reshape(6, 2)),
            "spectrum": (("band", "agent"), np.arange(18).reshape(3, 6)),
            "note": ("agent", np.array(list("abcdef"), object)),
            "day": ("agent", np.arange(6).astype("M8[D]").astype("M8[ns]")),
            "hash": ("agent", 2**60 + np.arange(6)),
            "scale": 2.5,
        },
        {"task": np.array(["walk", "run"], object), "family": ("agent", np.arange(6.0))},
    )
    added.to_zarr(path, mode="a")
    write_agents(path, [6, 7, 8], mode="append")
    assert ll.verify(path)
    for run, dropped in ((ll.open_archive(path).compute(), ["day"]), (plain(path), [])):
        first = run.isel(agent=slice(6))[list(added)].drop_vars(
            ["agent", "birth", "band", *dropped]
        )
        xr.testing.assert_equal(first, added.drop_vars(dropped), check_dim_order=False)
        assert run.score[6:].isnull().all()


def test_a_job_does_not_overwrite_a_variable_that_was_added(path):
    entropies(path)
    group = zarr.open_group("results.zarr/entropy", mode="a")
    group.create_array("rank", data=np.arange(6.0), dimension_names=["agent"])
    for _ in ("as added", "as repaired"):
        with pytest.raises(InputError, match="data of your own"):
            entropies(path, overwrite=True)
        assert repair("results.zarr")


def test_an_archive_that_is_replaced_takes_its_additions_with_it(path):
    add_with_zarr(path)
    write_agents(path, [9], mode="overwrite")
    assert_holds(write_agents(path, [10], mode="append"), [9, 10])


def test_a_variable_added_to_results_leaves_them_open(path):
    results = entropies(path)
    extra = xr.Dataset({"mean": results.entropy.mean("neuron").compute()}).drop_encoding()
    extra.to_zarr("results.zarr", group="entropy", mode="a")
    write_agents(path, [6], mode="append")
    assert entropies(path)["mean"].count() == 6


@pytest.mark.parametrize("change", ["values", "rows"])
def test_changes_are_kept_only_when_asked(path, change):
    if change == "values":
        zarr.open_array(path / "birth")[1] = 77
    else:
        xr.open_zarr(path).load().isel(agent=[1]).assign_coords(agent=[9]).to_zarr(
            path, append_dim="agent"
        )
    expected = plain(path).set_coords("birth")
    with pytest.raises(StoreError, match="repair --keep-changes"):
        ll.open_archive(path)
    assert repair(path, keep_changes=True)
    xr.testing.assert_equal(ll.open_archive(path), expected)
    assert ll.open_archive(path).seed == 3
    assert sorted(entry.name for entry in path.parent.iterdir()) == ["run.zarr"]


def test_a_polyworld_archive_that_lost_its_attributes_keeps_its_lags(path):
    stripped = shutil.copytree(FIRST / "polyworld.zarr", "stripped.zarr")
    lags = ll.open_archive(stripped).input_lag.values
    xr.Dataset({"rank": ("agent", [2, 1])}).to_zarr(stripped, mode="a")
    with pytest.warns(UserWarning, match="has lost its attributes"):
        np.testing.assert_array_equal(ll.open_archive(stripped).input_lag, lags)
    restored = shutil.copytree(stripped, "restored.zarr")
    shutil.copy(FIRST / "polyworld.zarr/zarr.json", restored)
    assert repair(stripped) and repair(restored)
    np.testing.assert_array_equal(ll.open_archive(stripped).input_lag, lags)
    run = ll.open_archive(restored)
    assert (run.model, run["rank"].values.tolist()) == ("polyworld", [2, 1])


def test_edits_to_format_1(path):
    noted, stripped = (shutil.copytree(FIRST / "recordings.zarr", name) for name in "ab")
    zarr.open_group(noted, mode="a", use_consolidated=False).attrs["lab"] = "north"
    xr.Dataset({"rank": ("agent", [2, 1])}).to_zarr(stripped, mode="a")
    with pytest.warns(UserWarning, match="has lost its attributes"):
        assert ll.open_archive(stripped)["rank"].values.tolist() == [2, 1]
    with pytest.raises(StoreError, match="Run `lesionlab repair` first"):
        ll.ArchiveWriter(stripped, mode="append")
    for _ in ("as edited", "as repaired"):
        assert ll.open_archive(noted).lab == "north"
        assert repair(noted) and repair(stripped)
    assert ll.open_archive(stripped)["rank"].values.tolist() == [2, 1]
    with ll.ArchiveWriter(stripped, mode="append") as writer:
        assert writer.sizes["agent"] == 2


@pytest.mark.parametrize("kind", ["zarr 2", "zarr 3", "netcdf"])
def test_the_commands_read_plain_datasets(path, kind):
    data = xr.open_zarr(path).load().drop_encoding().transpose("neuron", "time", ...)
    data["role"] = data.role.astype(object)
    if kind == "netcdf":
        data.to_netcdf("plain", engine="h5netcdf")
    else:
        data.to_zarr("plain", zarr_format=int(kind[-1]))
    xr.testing.assert_equal(ll.open_archive("plain"), make_agents(range(6)), check_dim_order=False)
    xr.testing.assert_equal(entropies("plain", "a.zarr"), entropies(path))
    assert ll.verify("plain") and repair("plain").changes == []
    assert "agent 6" in CliRunner().invoke(info_command, ["plain"]).output
    assert ll.export("plain", "tables", only=["wiring"])
    with pytest.raises(StoreError, match="never overwritten"):
        ll.ArchiveWriter("plain", mode="overwrite")


def test_an_edited_plain_dataset_makes_results_out_of_date(path, on_workers):
    make_agents(range(5)).drop_vars("role").to_zarr("plain.zarr")
    entropies("plain.zarr")
    zarr.open_array("plain.zarr/activation")[2, 0, 0] = 9
    with pytest.raises(StoreError, match="the data of plain"):
        entropies("plain.zarr")


def test_attributes_mean_the_same_to_plain_xarray(path):
    agents = make_agents([1, 2])
    agents.activation.attrs |= {"scale_factor": 10, "missing_value": 0, "limit": np.inf}
    agents.birth.attrs["units"] = "steps since birth"
    for ids in ([1, 2], [3, 4]):
        with ll.ArchiveWriter("odd.zarr", mode="append", attrs={"seed": np.nan}) as writer:
            writer.append(agents.assign_coords(agent=ids))
    json.loads(Path("odd.zarr/zarr.json").read_text(), parse_constant=pytest.fail)
    run = ll.open_archive("odd.zarr")
    xr.testing.assert_identical(
        plain("odd.zarr").drop_attrs(deep=False), run.drop_attrs(deep=False)
    )
    np.testing.assert_array_equal(run.activation[:2], agents.activation)
    assert (run.birth.units, run.activation.given_scale_factor) == ("steps after birth", 10)
    assert ll.verify("odd.zarr")


def test_a_users_own_lesion_store_is_matched_when_it_can_be(path):
    table = ll.lesion_table([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3], elements=["a", "b"])
    table.expand_dims(agent=[1, 4]).to_zarr("mine.zarr")
    apart = write_agents("apart.zarr", [7, 8])
    results = match_lesions(stored_archives([path, apart]), "mine.zarr")
    assert list(results) == ["run"]
    values = ll.analyse(path, "r.zarr", lesions="mine.zarr", only=["shapley"])["shapley"].shapley
    np.testing.assert_allclose(values, [[2, 1], [2, 1]])
    with pytest.raises(InputError, match="could hold the lesions of run or alike"):
        ll.analyse([path, write_agents("alike.zarr", [1, 4])], "s.zarr", lesions="mine.zarr")
