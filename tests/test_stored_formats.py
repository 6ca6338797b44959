"""What any release wrote must open, whole, in this one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from scripts.make_archives import FOLDER, digest

STORES = sorted(FOLDER.parent.glob("format-*/*.zarr"))
FIRST = FOLDER.with_name("format-1")


@pytest.mark.parametrize("store", STORES, ids=lambda store: f"{store.parent.name}/{store.name}")
def test_a_released_store_keeps_its_values(store: Path):
    expected = json.loads(store.with_name("expected.json").read_text())[store.name]
    assert ll.verify(store)
    if store.stem in ("results", "packed"):
        groups = ll.open_results(store).to_dict()
    else:
        supplied = {"input_lag"} - set(expected["/"])
        groups = {"/": ll.open_archive(store).drop_vars(supplied, errors="ignore")}
    assert {path: digest(dataset) for path, dataset in groups.items()} == expected


def test_the_current_format_has_its_stores():
    assert len(list(FOLDER.glob("*.zarr"))) == 8


def test_values_that_are_known_by_hand():
    counting = ll.open_archive(FIRST / "recordings.zarr").activation
    np.testing.assert_array_equal(counting[0], [[0, 1, np.nan], [2, 3, np.nan], [np.nan] * 3])
    assert ll.open_archive(FIRST / "polyworld.zarr").fitness.values.tolist() == [0.5, 1]
    np.testing.assert_allclose(ll.shapley(ll.open_archive(FIRST / "evaluations.zarr")), 1)


@pytest.mark.parametrize("model", ["forager", "ecology"])
def test_stored_agents_can_be_lesioned_again(model, tmp_path):
    table = ll.lesion(FIRST / f"{model}.zarr", tmp_path / "a.zarr", sample=1, budget=20, worlds=2)
    assert table.status.values.tolist() == ["ok"]
    assert table.performance.notnull().all()


def test_format_1_is_appended_to_and_keeps_its_results(tmp_path):
    path = shutil.copytree(FIRST / "recordings.zarr", tmp_path / "run.zarr")
    before = ll.open_archive(path).compute()
    ll.analyse(path, tmp_path / "results.zarr", only=["entropy"])
    with ll.ArchiveWriter(path, mode="append") as writer:
        writer.append(ll.recording(np.ones((4, 2)), dims=("time", "neuron"), birth=4.5))
    for run in (ll.open_archive(path), xr.open_zarr(path)):
        xr.testing.assert_equal(run.isel(agent=[0, 1], time=slice(3)), before)
        assert run.birth.values.tolist() == [2, 3, 4.5]
    assert ll.verify(path)
    results = ll.analyse(path, tmp_path / "results.zarr", only=["entropy"])
    assert results["entropy"].sizes["agent"] == 3


def test_inputs_of_earlier_polyworld_archives_act_at_once(tmp_path):
    old = FIRST / "polyworld.zarr"
    lags = [0] * 5 + [1] * 7
    assert ll.open_archive(old).input_lag.values.tolist() == [lags, lags]
    with ll.ArchiveWriter(tmp_path / "own.zarr") as writer:
        brain = ll.recording(np.eye(2), dims=("time", "neuron"), role=["input", "output"], agents=1)
        writer.append(brain)
    both = ll.open_archive([old, tmp_path / "own.zarr"]).input_lag.sel(agent=1, neuron=0)
    assert both.values.tolist() == [0, 1]
    stored = ll.analyse(old, tmp_path / "r.zarr", only=["information"])["information"]
    direct = ll.information_summary(ll.open_archive(old))
    np.testing.assert_allclose(stored.mean_transfer_entropy, direct.mean_transfer_entropy)


def test_lesions_and_archives_of_format_1_still_match(tmp_path):
    stores = {"archives": FIRST / "forager.zarr", "lesions": FIRST / "lesions.zarr"}
    assert "shapley" in ll.analyse(out=tmp_path / "r.zarr", only=["shapley"], **stores)
