"""What any release wrote must open, whole, in this one."""

import json
from pathlib import Path

import numpy as np
import pytest

import lesionlab as ll
from scripts.make_archives import FOLDER, digest

STORES = sorted(FOLDER.parent.glob("format-*/*.zarr"))
FIRST = FOLDER.with_name("format-1")


@pytest.mark.parametrize("store", STORES, ids=lambda store: f"{store.parent.name}/{store.name}")
def test_a_released_store_keeps_its_values(store: Path):
    expected = json.loads(store.with_name("expected.json").read_text())[store.name]
    assert ll.verify(store)
    if store.stem == "results":
        groups = ll.open_results(store).to_dict()
    else:
        supplied = {"input_lag"} - set(expected["/"])
        groups = {"/": ll.open_archive(store).drop_vars(supplied, errors="ignore")}
    assert {path: digest(dataset) for path, dataset in groups.items()} == expected


def test_the_current_format_has_its_stores():
    assert len(list(FOLDER.glob("*.zarr"))) == 7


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
