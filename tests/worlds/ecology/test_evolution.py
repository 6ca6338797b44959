import json

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.cli.evolve_ecology import ecology_command
from lesionlab.core.errors import InputError, StoreError
from lesionlab.readers.polyworld.importing import import_polyworld
from lesionlab.worlds.ecology import archiving
from lesionlab.worlds.ecology.evolution import evolve_ecology
from lesionlab.worlds.ecology.snapshots import ecology_snapshot

SMALL = {
    **{
        "steps": 500,
        "snapshot_every": 200,
        "world_size": 15,
        "food_pieces": 20,
        "mate_energy": 0.1,
        "mate_wait": 10,
    },
    **{"founders": 20, "min_population": 15, "max_population": 35},
    **{"min_lifespan": 40, "max_lifespan": 90, "max_internal_groups": 2, "max_group_neurons": 4},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ecology")


@pytest.fixture(scope="module")
def driven(folder):
    return evolve_ecology(folder / "driven.zarr", seed=3, settings=SMALL).load()


@pytest.fixture(scope="module")
def passive(folder, driven):
    return evolve_ecology(folder / "passive.zarr", passive_of=folder / "driven.zarr").load()


@pytest.mark.parametrize("condition", ["driven", "passive"])
def test_every_life_is_recorded_whole(request, condition):
    run = request.getfixturevalue(condition)
    assert sorted(run.agent.values) == list(range(1, 21 + int(run.births.sum())))
    assert run.sizes["agent"] > 100
    assert (run.n_steps == run.death - run.birth).all()
    assert (run.activation.count(["time", "neuron"]) == run.n_steps * run.n_neurons).all()
    alive = (run.birth <= run.step) & ((run.death > run.step) | (run.death_cause == "survived"))
    assert (alive.sum("agent") == run.population).all()
    children = run.isel(agent=run.parents.notnull().all("parent").values)
    for parent in children.parents.values.T:
        assert (run.birth.sel(agent=parent).values < children.birth.values).all()
        assert (run.death.sel(agent=parent).values >= children.birth.values).all()


def test_weights_wiring_and_synapses_agree(driven):
    life = driven.isel(agent=int(driven.synapse_rate.count("synapse").argmax("agent")))
    synapses = life[["synapse_source", "synapse_target", "synapse_weight"]].dropna("synapse")
    pairs = synapses.synapse_source.values.astype(int), synapses.synapse_target.values.astype(int)
    summed = life.wiring.values * 0
    np.add.at(summed, pairs, synapses.synapse_weight.values)
    np.testing.assert_allclose(life.weight.sel(stage="birth"), summed, atol=1e-5)
    assert life.wiring.sum() == len(set(zip(*pairs, strict=True)))
    assert abs(life.weight.sel(stage="birth") - life.weight.sel(stage="incept")).max() > 0.01


def test_the_schema_is_that_of_an_import(driven, tmp_path):
    (tmp_path / "brain/function").mkdir(parents=True)
    (tmp_path / "brain/function/brainFunction_1.txt").write_text(
        "brainFunction 1 1\nend fitness = 0\n"
    )
    imported = import_polyworld(tmp_path, tmp_path / "run.zarr").drop_vars("skipped")
    for name, variable in imported.variables.items():
        assert (driven[name].dims, driven[name].dtype) == (variable.dims, variable.dtype)


def test_the_twin_keeps_the_schedule_and_loses_selection(driven, passive):
    census = ["population", "births", "deaths"]
    xr.testing.assert_equal(passive[census], driven[census])
    assert (passive.twin_of, passive.seed, passive.condition) == (driven.id, 3, "passive")
    assert set(passive.death_cause.values) == {"lockstep", "survived"}
    assert passive.n_steps.max() > SMALL["max_lifespan"]
    founders = [
        run.weight.sel(agent=[1, 20], stage="birth")[:, :36, :36] for run in (driven, passive)
    ]
    xr.testing.assert_equal(*(each.drop_vars("death_cause") for each in founders))


def test_the_seed_decides_the_archive(driven, tmp_path):
    xr.testing.assert_identical(evolve_ecology(tmp_path / "same", seed=3, **SMALL), driven)
    other = evolve_ecology(tmp_path / "other", seed=4, **SMALL)
    assert not other.population.equals(driven.population)


def test_thinning_changes_only_who_is_recorded(driven, tmp_path):
    thinned = evolve_ecology(tmp_path / "thin", seed=3, settings=SMALL, record_every=7)
    assert sorted(thinned.agent.values) == list(range(1, driven.sizes["agent"] + 1, 7))
    xr.testing.assert_equal(thinned, driven.sel(thinned.indexes))


@pytest.mark.parametrize("condition", ["driven", "passive"])
def test_a_run_that_is_stopped_again_and_again_ends_the_same(
    request, condition, folder, tmp_path, monkeypatch
):
    whole = request.getfixturevalue(condition)
    options = {"seed": 3, **SMALL} | (
        {"passive_of": folder / "driven.zarr"} if condition == "passive" else {}
    )
    append, restore = ArchiveWriter.append, archiving.World.restore
    commits, resumed_at = [], []

    def append_and_stop(writer, dataset, **extra):
        append(writer, dataset, **extra)
        commits.append(dataset is not None)
        if dataset is not None and sum(commits) % 4 == 0:
            raise KeyboardInterrupt

    def watched_restore(world, state):
        restore(world, state)
        resumed_at.append(world.step)

    monkeypatch.setattr(archiving, "_STEPS_BETWEEN_CHECKPOINTS", 40)
    monkeypatch.setattr(ArchiveWriter, "append", append_and_stop)
    monkeypatch.setattr(archiving.World, "restore", watched_restore)
    for _ in range(30):
        try:
            resumed = evolve_ecology(tmp_path / "run.zarr", **options)
            break
        except KeyboardInterrupt:
            continue
    xr.testing.assert_identical(resumed, whole)
    assert resumed_at


def test_replicates_on_workers_equal_single_runs(driven, passive, tmp_path, on_workers):
    runs = evolve_ecology(tmp_path, seed=2, settings=SMALL, replicates=2)
    assert runs.run.values.tolist() == ["driven-2", "passive-2", "driven-3", "passive-3"]
    assert runs.twin_of.values.tolist() == ["", "driven-2", "", "driven-3"]
    for label, single in (("driven-3", driven), ("passive-3", passive)):
        np.testing.assert_array_equal(
            runs.fitness.sel(run=label, agent=single.agent), single.fitness
        )
    again = evolve_ecology(tmp_path, seed=2, settings=SMALL, replicates=2)
    xr.testing.assert_identical(again.population, runs.population)


def test_snapshots_show_the_living(driven):
    assert driven.snapshot.values.tolist() == [0, 200, 400, 500]
    last = ecology_snapshot(driven)
    survivors = driven.agent[driven.death_cause == "survived"]
    assert sorted(last.thing_agent.dropna("thing").values) == sorted(survivors.values)
    np.testing.assert_allclose(last.thing_outline[0, :2], [[4.9995, 15], [4.9995, 1.5]])
    with pytest.raises(InputError, match="nearest is of step 200"):
        ecology_snapshot(driven, step=190)
    with pytest.raises(InputError, match="whole number"):
        ecology_snapshot(driven, step="last")
    xr.testing.assert_identical(ecology_snapshot(driven.isel(snapshot=-1)), last)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 5}, "step is not a setting"),
        ({"founders": 400}, "must be at most max_population"),
        ({"walls": [{"x": 2}]}, "walls: 0: x"),
        ({"seed": -1}, "seed must be"),
        ({"replicates": 0}, "replicates must be"),
        ({"passive_of": "passive.zarr"}, "finished, driven run"),
        ({"passive_of": "driven.zarr", "steps": 9, "seed": 1}, "takes seed and steps from"),
        ({"passive_of": "driven.zarr", "replicates": 2}, "their own twins"),
        ({"passive_of": "new.zarr", "overwrite": True}, "path of its own"),
    ],
)
def test_bad_options_are_refused(folder, passive, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match=message):
        evolve_ecology("new.zarr", **options)
    assert not (folder / "new.zarr").exists()


def test_a_finished_run_is_not_replaced(folder, driven):
    with pytest.raises(StoreError, match="already exists"):
        evolve_ecology(folder / "driven.zarr", seed=3, settings=SMALL)


def test_the_command_reads_a_settings_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "world.toml").write_text("steps = 9\nwalls = []\n[[patches]]\nright = 0.5\n")
    arguments = "a.zarr --settings world.toml --steps 3 --record-every 60 --set food_pieces=7"
    assert "3 steps" in CliRunner().invoke(ecology_command, arguments).output
    assert "3 steps" in CliRunner().invoke(ecology_command, "b.zarr --passive-of a.zarr").output
    settings = json.loads(xr.open_zarr("b.zarr").settings)
    assert (settings["walls"], settings["patches"][0]["right"], settings["food_pieces"]) == (
        [],
        0.5,
        7,
    )
