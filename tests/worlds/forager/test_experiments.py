import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lesionlab as ll
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.streams import derive_seed
from lesionlab.lesions.experiments.running import run_lesions
from lesionlab.worlds.forager import lesioning
from lesionlab.worlds.forager.agents import clamp_neurons, forager_agent
from lesionlab.worlds.forager.experiments import forager_evaluator, lesion_foragers
from lesionlab.worlds.forager.settings import ForagerSettings
from scripts.baselines import numpy_forager as plain
from tests.worlds.forager.oracle import plain_stand_ins, plain_worlds

QUICK = {"design": "single", "worlds": 40}


@pytest.mark.parametrize("number", [1, 4])
def test_the_reference_tables_are_reproduced(reference, reference_agent, number):
    table = pd.read_csv(reference / f"forager/lesions_{number}.csv").to_numpy()[::7]
    found = lesion_foragers(reference_agent(number), design=table[:, :-1], worlds=5000)
    # Both sides have a standard error of about 0.003.
    errors = found.performance.values - table[:, -1]
    assert np.sqrt(np.mean(errors**2)) < 0.006
    assert abs(errors).max() < 0.017


def lesion_worlds(weights, method="stochastic"):
    settings = ForagerSettings(neurons=weights.shape[1])
    rates = lesioning.intact_rates(weights, settings, 0) if method == "stochastic" else None
    return lesioning._worlds(settings, derive_seed(0, "fitness"), 0, 256, "anywhere", rates, True)


@pytest.mark.parametrize("method", ["stochastic", "silence", "clamp"])
def test_partial_synapse_lesions_equal_the_plain_simulators(reference_weights, method):
    weights = reference_weights[1]
    masks = np.random.default_rng(0).choice([0, 0.25, 1], (6, 150), p=[0.05, 0.1, 0.85])
    options = {"elements": "synapses", "method": method, "worlds": 256}
    worlds = lesion_worlds(weights, method)
    if method == "stochastic":
        stand_ins = plain_stand_ins(worlds, 10)
    else:
        stand_ins = np.full((256, 150, 16), method == "clamp", np.float32)
    intact = np.pad(masks, ((0, 0), (0, 10)), constant_values=1)
    expected = plain.simulate(
        np.tile(weights, (6, 1, 1)), plain_worlds(worlds), intact=intact, stand_ins=stand_ins
    )
    found = lesion_foragers(forager_agent(weights), design=masks, **options)
    assert_allclose(found.performance, expected.mean(axis=1) / 30)
    assert_allclose(found.repeat_performance, expected.reshape(6, -1, 16).mean(axis=1) / 30)


def test_lesions_of_a_larger_brain_equal_the_plain_simulators():
    rng = np.random.default_rng(0)
    weights, intact = rng.integers(-9, 10, (29, 23)), rng.integers(0, 2, (3, 29))
    intact[:, -1] = 1  # The bias is never lesioned.
    agent = forager_agent(weights)
    options = {"elements": agent.neuron.values, "worlds": 256}
    worlds = lesion_worlds(weights)
    expected = plain.simulate(
        np.tile(weights, (3, 1, 1)),
        plain_worlds(worlds),
        intact=intact,
        stand_ins=plain_stand_ins(worlds, 23),
    )
    assert expected.any()
    found = lesion_foragers(agent, design=intact[:, :-1], **options)
    assert_allclose(found.performance, expected.mean(axis=1) / 30)


def test_stand_ins_are_independent_and_have_the_intact_rates(reference_weights):
    history = []
    world = plain.random_worlds(np.random.default_rng(0), 2000)
    plain.simulate(reference_weights[1:], world, history=history)
    real = np.concatenate([inputs[0, :, :-1] for inputs, _ in history[1:]])
    drawn = plain_stand_ins(lesion_worlds(reference_weights[1]), 10)[..., :-1]
    assert not drawn[:, 0, :10].any()
    drawn = drawn[:, 1:].reshape(-1, 15)
    for value in (-1, 1):
        assert_allclose((drawn == value).mean(0), (real == value).mean(0), atol=0.025)
    assert abs(np.corrcoef(drawn.T) - np.eye(15)).max() < 0.025


def test_a_neuron_is_all_of_its_outgoing_synapses(reference_agent):
    groups = {
        "neuron": "n5",
        "synapses": [f"n5 -> n{target}" for target in range(1, 11)],
        "unrelated": ["smell->n9"],
    }
    masks = [[1, 1, 1], [0, 1, 1], [1, 0, 1], [0, 0, 1], [0.5, 0.5, 1], [0.25, 1, 1]]
    table = lesion_foragers(reference_agent(), elements=groups, design=masks, worlds=200)
    intact, neuron, synapses, both, halves, quarter = table.performance.values
    assert neuron == synapses == both < intact / 2
    assert halves == quarter
    assert table.element_member.sum("neuron").values.tolist() == [1, 10, 2]
    assert table.element_target.sum("neuron").values.tolist() == [0, 10, 1]
    assert table.element_source.idxmax("neuron").values[1:].tolist() == ["n5", "smell"]


def test_a_lesion_spares_the_motor():
    weights = np.zeros((10, 4))
    weights[-1, 3] = 1
    eater = forager_agent(weights, world_size=3, zone_size=3, food=9, poison=0)
    assert_allclose(lesion_foragers(eater, method="silence", worlds=10).performance, 1 / 9)


def test_strength_scales_the_masks(reference_agent):
    table = lesion_foragers(reference_agent(), strength=0.25, **QUICK)
    assert set(table.intact.values.ravel()) == {0.75, 1}
    again = lesion_foragers(reference_agent(), design=table.intact[:, ::-1], worlds=40)
    assert_array_equal(again.performance, table.performance)


def test_tasks_separate_the_two_modes(reference_agent):
    options = {"design": [[1] * 10], "tasks": ["exploration", "grazing"], "worlds": 1000}
    grazer, explorer = (
        lesion_foragers(reference_agent(), clamp={"n5": state}, **options).performance[0]
        for state in (0, 1)
    )
    assert explorer.sel(task="exploration") > 2 * grazer.sel(task="exploration")
    assert grazer.sel(task="grazing") > 1.2 * explorer.sel(task="grazing")
    still = lesion_foragers(forager_agent(np.zeros((15, 10))), **options)
    assert not still.performance.any()


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (1024, 10)),
        ({"budget": 100}, (100, 10)),
        ({"elements": "groups"}, (128, 7)),
        ({"elements": "synapses"}, (4500, 150)),
        ({"elements": ["recurrent-synapses", "smell"], "design": "single"}, (102, 101)),
    ],
)
def test_designs(reference_agent, options, shape):
    assert lesion_foragers(reference_agent(), worlds=1, **options).intact.shape == shape


def test_batches_change_nothing(reference_weights, monkeypatch, on_workers):
    agents = forager_agent(reference_weights)
    together = lesion_foragers(agents, **QUICK)
    xr.testing.assert_identical(lesion_foragers(agents.chunk(agent=1), **QUICK).compute(), together)
    monkeypatch.setattr("lesionlab.lesions.experiments.experiment._MASK_VALUES_AT_ONCE", 500)
    xr.testing.assert_identical(
        lesion_foragers(agents.isel(agent=1), **QUICK), together.sel(agent=1)
    )
    assert (lesion_foragers(agents, seed=1, **QUICK).performance != together.performance).any()


def test_lazy_agents_stay_lazy(reference_weights, never_compute):
    agents = forager_agent(reference_weights).chunk(agent=1)
    table = lesion_foragers(agents, clamp={"n6": 0}, find_commands=True)
    assert table.performance.chunks
    assert table.command_neuron.chunks


def test_an_agent_with_missing_weights_gets_a_status(reference_weights):
    agents = forager_agent(reference_weights)
    agents.weight[0, 2, 3] = np.nan
    table = lesion_foragers(agents, **QUICK)
    assert table.status.values.tolist() == ["The agent has missing weights.", "ok"]
    assert table.performance.isnull().all("configuration").values.tolist() == [True, False]


def test_the_evaluator_agrees_with_the_sweep(reference_agent):
    table = lesion_foragers(reference_agent(), tasks=["fitness", "grazing"], **QUICK)
    evaluate = forager_evaluator(reference_agent(), tasks=["fitness", "grazing"], worlds=40)
    evaluate = pickle.loads(pickle.dumps(evaluate))
    assert evaluate.elements == table.element.values.tolist()
    assert evaluate(table.intact.values[5]) == table.performance[5].to_series().to_dict()


def test_a_store_of_evaluations_never_mixes_two_agents(reference_agent, tmp_path):
    def run(number):
        evaluate = forager_evaluator(reference_agent(number), worlds=40)
        return run_lesions(evaluate, evaluate.elements, design="single", store=tmp_path / "a.zarr")

    assert_array_equal(run(1).performance, lesion_foragers(reference_agent(), **QUICK).performance)
    assert run(1).sizes["configuration"] == 11
    with pytest.raises(StoreError, match="evaluate"):
        run(4)


def test_the_evaluator_takes_one_agent(reference_weights):
    with pytest.raises(InputError, match="one agent"):
        forager_evaluator(forager_agent(reference_weights))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"elements": "neuron"}, "no part of this brain"),
        ({"elements": ["n1->smell"]}, "no part of this brain"),
        ({"elements": ["n1", "n1"]}, "only once"),
        ({"elements": {"none": []}}, "empty"),
        ({"elements": "synapses", "design": "full"}, r"2\^150"),
        ({"method": "freeze"}, "method"),
        ({"tasks": ["fitness", "sleep"]}, "sleep"),
        ({"strength": 0}, "strength"),
        ({"design": np.ones((3, 9))}, "there are 10"),
        ({"design": np.full((3, 10), np.nan)}, "from 0"),
        ({"design": np.ones((0, 10))}, "shape"),
        ({"design": "single", "lesion_rate": 0.1}, "with the random design"),
        ({"worlds": 0}, "worlds"),
        ({"clamp": {"n11": 1}}, "n11"),
        ({"clamp": {"n5": 2}}, "state of n5"),
    ],
)
def test_bad_options(reference_agent, options, message):
    with pytest.raises(InputError, match=message):
        lesion_foragers(reference_agent(), **options)


def test_bad_agents(reference_agent):
    with pytest.raises(InputError, match="whole brain"):
        lesion_foragers(reference_agent().isel(source=slice(5)))
    with pytest.raises(InputError, match="model='forager'"):
        clamp_neurons(reference_agent().drop_attrs(), {})


def test_labelled_masks_are_matched_by_name(reference_agent):
    agent, options = reference_agent(), {"elements": ["n1", "n5", "n9"], "worlds": 20}
    masks = pd.DataFrame([[1, 1, 0], [0, 1, 1]], columns=["n9", "n5", "n1"])
    table = lesion_foragers(agent, design=masks, **options)
    assert table.intact.values.tolist() == [[0, 1, 1], [1, 1, 0]]
    assert forager_evaluator(agent, **options)(masks.iloc[0]) == table.performance[0]
    with pytest.raises(InputError, match="lacks 'n9'"):
        lesion_foragers(agent, design=masks.rename(columns={"n9": "n8"}), **options)


def test_a_group_can_be_named_as_a_part(reference_agent):
    by_group, by_name = (
        lesion_foragers(reference_agent(), elements={"eye": parts}, worlds=20)
        for parts in ("vision", ["here", "left", "front", "right"])
    )
    assert by_group.equals(by_name)


def test_runs_with_different_settings_are_lesioned_together(tmp_path):
    tiny = {"generations": 2, "population": 9, "starts": 1, "champions": 2, "trials": 1}
    changes = {"neurons": 5, "lesion_worlds": 20}, {"neurons": 6, "lesion_worlds": 12, "food": 20}
    paths = [tmp_path / "a.zarr", tmp_path / "b.zarr"]
    runs = [ll.evolve("forager", p, **tiny, **c) for p, c in zip(paths, changes, strict=True)]
    joined = lesion_foragers(ll.open_archive(paths)).compute()
    stored = ll.lesion(paths, tmp_path / "lesions").compute()
    for number, run in enumerate(runs):
        for table in (joined, stored):
            own = table.isel(run=number).sel(configuration=run.configuration, element=run.element)
            assert_array_equal(own.performance, run.performance)
            assert (own.intact == run.intact).all()


def test_runs_that_lost_their_settings_are_told_the_way_out(reference_agent):
    agent = reference_agent()
    del agent.attrs["settings"]
    with pytest.raises(InputError, match="keep its attributes"):
        lesion_foragers(agent)
