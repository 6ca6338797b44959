"""The importer on output of Polyworld itself."""

import json

import numpy as np
import pytest

from lesionlab.readers.polyworld.importing import SkippedWarning, import_polyworld


@pytest.fixture(scope="module")
def sample(external, tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "run.zarr"
    return import_polyworld(external / "polyworld/sample_run", path).load()


@pytest.fixture(scope="module")
def expected(external):
    return json.loads((external / "polyworld/sample_run.expected.json").read_text())


@pytest.fixture
def stock(external, tmp_path):
    def imported(name, **options):
        return import_polyworld(
            external / "polyworld/stock_runs" / name, tmp_path / name, **options
        )

    return imported


def test_the_run_has_the_expected_agents(sample, expected):
    run = expected["run"]
    assert sample.agent.values.tolist() == run["sample_agents"]
    assert (
        sample.agent[sample.death_cause == "survived"].values.tolist() == run["sample_incomplete"]
    )
    assert sample.agent[sample.n_steps == 0].values.tolist() == run["sample_zero_length"]
    assert sample.activation.notnull().any("neuron").sum() == run["sample_total_rows"]
    assert (sample.n_steps == sample.death - sample.birth).all()
    assert sample.step[-1] == run["end_step"]
    assert json.loads(sample.settings)["LogisticSlope"] == run["logistic_slope"]
    assert sample.genome.notnull().all("gene").sum() == 5
    assert not sample.skipped.any()


def test_each_life_has_the_expected_values(sample, expected):
    for agent, right in expected["agents"].items():
        life = sample.sel(agent=int(agent))
        assert (life.birth, life.death) == (right["birth_step"], right["death_step"])
        assert (life.n_neurons, life.n_steps) == (right["n_neurons"], right["n_steps"])
        counts = [(life.role == role).sum() for role in ("input", "output", "internal")]
        assert counts == [right["n_inputs"], right["n_outputs"], right["n_internal"]]
        np.testing.assert_array_equal(life.parents, right["parents"] or np.nan)
        np.testing.assert_array_equal(life.fitness, right["fitness"] or np.nan)
        assert (
            life.birth_cause == {"SIMINIT": "founder", "NATURAL": "mating"}[right["birth_reason"]]
        )
        for colour, (first, last) in zip(
            ("red", "green", "blue"), right["rgb_ranges_inclusive"], strict=True
        ):
            assert np.flatnonzero(life.neuron_group == colour).tolist() == [*range(first, last + 1)]
        for cell in right["activations"]:
            assert life.activation[cell["row"], cell["neuron"]] == np.float32(cell["value"])
        assert life.activation.astype(float).sum() == pytest.approx(right["activation_sum"])


def test_each_brain_has_the_expected_weights(sample, expected):
    for agent, right in expected["agents"].items():
        life = sample.sel(agent=int(agent))
        assert life.synapse_source.count() == right["n_synapses_header"]
        assert {*life.weight.dropna("stage", how="all").stage.values} == {*right["stages"]}
        for stage, anatomy in right["stages"].items():
            weight = life.weight.sel(stage=stage)
            assert life.wiring.sum() == anatomy["connected_pairs"]
            assert (abs(weight) > 0).sum() == anatomy["nonzero_cells_without_bias"]
            for cell in anatomy["weights"]:
                assert float(weight[cell["from"], cell["to"]]) == pytest.approx(cell["weight"])
        for cell in right["stages"]["birth"]["weights"]:
            pair = (life.synapse_source == cell["from"]) & (life.synapse_target == cell["to"])
            np.testing.assert_allclose(
                life.synapse_weight[pair], cell["synapse_file_weights"], 1e-6
            )
        mate = right["stages"]["birth"]["bias_of_mate_neuron"]
        assert life.neuron_group[mate["neuron"]] == "mate"
        assert float(life.bias[mate["neuron"]]) == pytest.approx(mate["bias"])


def test_todays_defaults_have_eight_outputs_and_a_lockstep_twin(stock, tmp_path):
    driven = stock("plain")
    passive = stock("lockstep", passive_of=tmp_path / "plain")
    assert driven.neuron_group.values[0, 33:37].tolist() == [
        "turn",
        "counter-turn",
        "light",
        "focus",
    ]
    assert (driven.condition, passive.condition) == ("driven", "passive")
    assert passive.twin_of == driven.id
    np.testing.assert_array_equal(passive.population, driven.population)


def test_without_learning_only_birth_has_weights(stock):
    known = stock("nolearn").weight.notnull().any(["agent", "source", "target"])
    assert known.values.tolist() == [False, True, False]


def test_spikes_are_kept_as_recorded(stock):
    assert stock("spiking").activation.max() == 25


def test_empty_brains_keep_their_rows(stock):
    assert stock("sheets").n_neurons.values.tolist() == [0] * 14


def test_a_killed_run_keeps_whole_rows_and_says_what_it_lost(stock):
    with pytest.warns(SkippedWarning, match="19 of the 32 agents"):
        run = stock("killed").load()
    assert "cut off" in run.skipped.sel(agent=73).item()
    assert "empty" in run.skipped.sel(agent=126).item()
    assert run.n_steps.sel(agent=73) == 381
    assert (run.activation.count(["time", "neuron"]) == run.n_steps * run.n_neurons).all()
    assert (run.wiring.count(["source", "target"]) == run.n_neurons**2).all()
    assert ((run.role == "output").sum("neuron") == 8).all()
    assert run.parents.sel(agent=143).isnull().all()
