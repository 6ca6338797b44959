import json

import dask
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.core.errors import InputError, StoreError
from lesionlab.worlds.forager import evolution
from lesionlab.worlds.forager.evolution import champion_generations, evolve_forager
from lesionlab.worlds.forager.experiments import lesion_foragers
from lesionlab.worlds.forager.settings import ForagerSettings

TINY = {
    "generations": 12,
    "population": 40,
    "starts": 3,
    "champions": 3,
    "trials": 2,
    "lesion_worlds": 8,
    "lesion_budget": 16,
    "test_worlds": 5000,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return evolve_forager(tmp_path_factory.mktemp("forager") / "run.zarr", seed=1, **TINY).load()


def test_what_the_archive_holds(run):
    assert run.birth.values.tolist() == [0, 3, 11]
    assert run.birth.attrs["units"] == "generation"
    assert run.population_fitness.shape == (12, 40)
    assert run.activation.shape == (3, 2, 150, 15)
    assert run.performance.shape == (3, 300)
    assert run.role[0].values.tolist() == ["output"] * 4 + ["internal"] * 6 + ["input"] * 5
    assert_array_equal(run.wiring, run.weight != 0)
    assert_array_equal(run.element_member, np.eye(10, 15))


def test_activations_follow_from_the_archived_weights(run):
    field = xr.dot(run.activation.rename(neuron="source"), run.weight, dim="source")
    fired = (field.rename(target="neuron") + run.bias > 0).transpose(*run.activation.dims)
    assert_array_equal(fired[:, :, :-1, :10], run.activation[:, :, 1:, :10])


def test_the_archive_can_be_lesioned_again(run):
    assert_array_equal(lesion_foragers(run, seed=1).performance, run.performance)


def test_the_archive_is_the_history_of_the_best_start(run, tmp_path):
    scores = json.loads(run.attrs["start_fitness"])
    assert run.attrs["start"] == np.argmax(scores) > 0
    assert float(run.fitness[-1]) == pytest.approx(max(scores), abs=0.008)
    lineage = evolution.Lineage(
        ForagerSettings(**TINY), evolution.derive_seed(1, "start", run.attrs["start"])
    )
    population, fitness = lineage.advance(lineage.founders(), range(11))
    assert_array_equal(run.population_fitness[:11], fitness)
    assert (population[:, :15] == run.weight.values[-1, :, :10]).all(axis=(1, 2)).any()


def test_workers_change_nothing(run, tmp_path, on_workers):
    xr.testing.assert_identical(evolve_forager(tmp_path / "a.zarr", seed=1, **TINY).load(), run)


@pytest.mark.parametrize("commits", [1, 3, 4, 6, 7])
def test_a_resumed_run_equals_an_unbroken_one(run, tmp_path, monkeypatch, commits):
    append, calls = ArchiveWriter.append, []

    def stop_once(*arguments, **options):
        append(*arguments, **options)
        calls.append(options)
        if len(calls) == commits:
            raise KeyboardInterrupt

    monkeypatch.setattr(evolution, "_STEPS_A_STRETCH", 4 * 40 * 4 * 150)
    monkeypatch.setattr(ArchiveWriter, "append", stop_once)
    with dask.config.set(scheduler="synchronous"):
        with pytest.raises(KeyboardInterrupt):
            evolve_forager(tmp_path / "a.zarr", seed=1, **TINY)
        resumed = evolve_forager(tmp_path / "a.zarr", seed=1, **TINY)
    xr.testing.assert_identical(resumed.load(), run)
    assert len(calls) == 3 + 4  # Nothing was done twice.


def test_fitness_rises(tmp_path):
    changes = {"generations": 80, "population": 300, "starts": 1}
    run = evolve_forager(tmp_path / "a.zarr", settings=TINY, **changes)
    assert run.fitness[0] < 0.15
    assert run.fitness[-1] > 0.25


@pytest.mark.parametrize(
    "changes",
    [
        {"preset": "paper", "starts": 1},
        {"neurons": 4, "generations": 1, "steps": 1, "population": 2},
        {"neurons": 40, "world_size": 12, "zone_size": 4, "food": 5, "poison": 0, "champions": 1},
    ],
)
def test_other_sizes(tmp_path, changes):
    run = evolve_forager(tmp_path / "a.zarr", settings=TINY, **changes)
    assert run.sizes["neuron"] == changes.get("neurons", 10) + 5
    assert run.birth[-1] == run.generation[-1] == changes.get("generations", 12) - 1
    assert np.isfinite(run.performance).all()


def test_an_archive_is_replaced_only_on_request(tmp_path):
    small = TINY | {"generations": 1, "starts": 1}
    first = evolve_forager(tmp_path / "a.zarr", **small).load()
    with pytest.raises(StoreError, match="exists"):
        evolve_forager(tmp_path / "a.zarr", seed=2, **small)
    second = evolve_forager(tmp_path / "a.zarr", seed=2, overwrite=True, **small)
    assert (first.weight != second.weight).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generation": 5}, "generation is not a setting"),
        ({"neurons": 3}, "neurons"),
        ({"food": 101}, "do not fit the zone"),
        ({"world_size": 8}, "exceeds world_size"),
        ({"world_size": 12}, "lower poison"),
        ({"population": 100_000, "neurons": 64}, "limit"),
        ({"preset": "best"}, "preset"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        evolve_forager(tmp_path / "a.zarr", **changes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("generations", "champions"), [(1, 20), (20, 20), (21, 20), (3400, 1)])
def test_champions_are_distinct_and_end_the_run(generations, champions):
    kept = champion_generations(ForagerSettings(generations=generations, champions=champions))
    assert kept == sorted(set(kept))
    assert (len(kept), kept[-1]) == (min(generations, champions), generations - 1)


def test_the_line_holds_the_last_champions_ancestors(run, tmp_path, monkeypatch):
    line = evolve_forager(tmp_path / "a.zarr", seed=1, record="line", **TINY)
    assert_array_equal(line.weight[-1], run.weight[-1])
    assert_array_equal(line.parents[:, 0], [np.nan, 0, 1])

    # Without crossover, a child is its parent but for a few mutations.
    options = TINY | {"record": "line", "crossover": 0, "champions": 12, "starts": 1}
    every = evolve_forager(tmp_path / "b.zarr", **options).load()
    changed = (every.weight.diff("agent") != 0).sum(["source", "target"])
    assert 0 < changed.max() < 12

    append, calls = ArchiveWriter.append, []

    def stop_once(*arguments, **given):
        append(*arguments, **given)
        calls.append(given)
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(evolution, "_STEPS_A_STRETCH", 4 * 40 * 4 * 150)
    monkeypatch.setattr(ArchiveWriter, "append", stop_once)
    with pytest.raises(KeyboardInterrupt):
        evolve_forager(tmp_path / "c.zarr", **options | {"champions": 4})
    some = evolve_forager(tmp_path / "c.zarr", **options | {"champions": 4})
    assert_array_equal(some.weight, every.weight[some.birth.values])
