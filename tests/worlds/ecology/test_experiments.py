import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.brains.lives import (
    PAPER_INPUTS,
    PAPER_OUTPUTS,
    Life,
    lives_dataset,
    neuron_roles,
    summed_by_pair,
)
from lesionlab.core.errors import InputError
from lesionlab.worlds.ecology.evolution import evolve_ecology
from lesionlab.worlds.ecology.experiments import lesion_brains

QUICK = {"worlds": 2, "steps": 30, "budget": 20}


def planted(*synapses, outputs=PAPER_OUTPUTS, biases=(), **settings):
    """An agent with two green neurons, `left` and `right`, and synapses that do not learn."""
    groups = ["random", "energy", "red", "green", "green", "blue", *outputs]
    index = {name: at for at, name in enumerate(groups)} | {"left": 3, "right": 4}
    life = Life(1, 0, role=neuron_roles(len(groups), 6, len(outputs)), neuron_group=groups)
    life.bias = np.array([dict(biases).get(name, 0) for name in groups])
    columns = np.array([(index[a], index[b], w) for a, b, w in synapses]).T
    life.synapse_source, life.synapse_target, life.synapse_weight = columns
    life.synapse_rate = np.sign(columns[2]) * 1e-10
    life.wiring = summed_by_pair(*columns[:2], None, len(groups)) > 0
    settings = {"LogisticSlope": 4, "LearningMode": "None"} | settings
    return lives_dataset([life]).assign_attrs(model="polyworld", settings=json.dumps(settings))


SEEKER = (("left", "turn", 4), ("right", "turn", -4))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("lesions") / "run.zarr"
    evolve_ecology(path, steps=300, record_every=20, min_mutation_rate=0.1, max_mutation_rate=0.2)
    return path


@pytest.fixture(scope="module")
def agents(path):
    run = ll.open_archive(path).load()
    grown = (run.role == "internal").any("neuron") & (run.n_steps > 20)
    return run.sel(agent=[1, *run.agent[grown].values[:2]])


def test_a_planted_food_seeker_needs_its_green_neurons_and_its_turn():
    table = lesion_brains(planted(*SEEKER), design="single", tasks="forage").isel(agent=0)
    loss = 1 - table.performance.values[1:] / table.performance.values[0]
    loss = dict(zip(table.element.values, loss, strict=False))
    assert loss.pop("green") > 0.25
    assert loss.pop("turn") > 0.25
    assert np.isnan(loss.pop("internal"))
    assert set(loss.values()) == {0}


def test_a_still_agent_scores_what_can_be_worked_out():
    agent = planted(("red", "light", 0), biases=dict.fromkeys(PAPER_OUTPUTS, -20) | {"turn": 0})
    scores = lesion_brains(agent, design="intact").performance.values.ravel()
    np.testing.assert_allclose(scores, [0, 0, 0, -0.05 * (0.5 + 1.5 * 128 / 255)], atol=1e-9)


def test_opposed_turn_neurons_steer_like_one():
    outputs = (*PAPER_OUTPUTS[:5], "counter-turn", *PAPER_OUTPUTS[5:])
    mirrored = [(source, "counter-turn", -weight) for source, _, weight in SEEKER]
    opposed = planted(*SEEKER, *mirrored, outputs=outputs, YawEncoding="Oppose")
    scores = [
        lesion_brains(agent, design="intact", steps=40).performance
        for agent in (opposed, planted(*SEEKER))
    ]
    np.testing.assert_allclose(*scores, rtol=0.01)


def test_a_neuron_is_its_outgoing_synapses_and_a_pathway_is_its_synapses():
    agent = planted(*SEEKER, ("random", "move", 1))

    def score(elements, lesioned):
        table = lesion_brains(agent, elements=elements, design="full", worlds=1, steps=80)
        match = (table.intact[0].fillna(1) == 1 - table.element.isin(lesioned)).all("element")
        return table.performance.values[0, match.values].ravel().tolist()

    by_group = score(["green"], ["green"])
    assert by_group == score(["green->turn", "red->eat"], ["green->turn"])
    assert by_group == score("synapses", [1, 2])
    assert by_group != score("synapses", [1])


def test_simulated_lives_replay(agents):
    table = lesion_brains(agents, experiment="replay", design="intact")
    assert table.replay_error.max() < 0.01
    assert table.replay_error.sel(agent=1) < 1e-6
    assert (table.performance == 1).all()


def test_a_replayed_lesion_changes_only_what_it_reaches(agents):
    founder = agents.sel(agent=1)
    options = {"experiment": "replay", "design": "full", "method": "silence"}
    lesioned = lesion_brains(founder, elements="green", **options).performance[0]
    changed = lesioned.task[lesioned < 1].values.tolist()
    assert changed == ["outputs", "eat", "fight", "move", "turn"]
    eating = founder.activation.isel(neuron=29).mean()
    silenced = lesion_brains(founder, elements="eat", tasks="eat", **options).performance[0]
    assert float(silenced) == pytest.approx(1 - float(eating))


def test_a_replay_that_misses_the_recording_gives_no_scores(agents):
    table = lesion_brains(agents, experiment="replay", design="intact", slope=2)
    assert table.performance.isnull().all()
    assert "does not match" in table.status.values[0]


def test_the_kernel_replays_polyworlds_lives(external, tmp_path):
    run = ll.import_polyworld(external / "polyworld/every_150th", tmp_path / "run.zarr")
    error = lesion_brains(run, experiment="replay", design="intact").replay_error
    assert error.fillna(1).compute().median() <= 0.002


@pytest.mark.parametrize("elements", ["groups", "pathways", "neurons", "synapses"])
def test_an_agents_table_does_not_depend_on_its_block(agents, elements):
    options = {"elements": elements, "experiment": "replay", "budget": 10}
    together = lesion_brains(agents, **options).sel(agent=[1])
    alone = lesion_brains(agents.sel(agent=[1]).isel(neuron=slice(36)), **options)
    xr.testing.assert_equal(together.sel(alone.indexes), alone)
    assert together.intact.count() == alone.intact.count()
    assert (alone.element_member.count("neuron") > 0).equals(
        alone.intact.count("configuration") > 0
    )


def test_elements_say_what_they_stand_for(agents):
    groups = lesion_brains(agents, **QUICK)
    assert groups.intact.sel(element="internal").count("configuration").values.tolist() == [
        0,
        20,
        20,
    ]
    assert groups.element_member.sel(agent=1, element="green").sum() == 9
    synapses = lesion_brains(agents, elements="synapses", design="intact", worlds=1, steps=1)
    ends = synapses[["element_source", "element_target"]].fillna(0)
    wiring = ends.element_source.values.swapaxes(1, 2) @ ends.element_target.values
    np.testing.assert_array_equal(wiring, agents.wiring.fillna(0))


def test_a_mapping_lesions_all_its_members_and_masks_are_matched_by_name():
    agent = planted(*SEEKER, ("red", "move", 3))
    options = {"method": "silence", "worlds": 3, "steps": 60}
    eyes = lesion_brains(agent, elements={"eyes": ["red", "green"]}, **options).performance
    masks = pd.DataFrame({"green": [0, 1], "red": [0, 0]})
    both = lesion_brains(agent, elements=["red", "green"], design=masks, **options).performance
    np.testing.assert_array_equal(eyes[0, 0], both[0, 0])
    assert (both[0, 0] != both[0, 1]).any()


def test_a_partly_silenced_neuron_acts_as_one_with_weaker_synapses():
    options = {"method": "silence", "worlds": 2, "steps": 60}
    agent = planted(*SEEKER, ("red", "move", 3), ("red", "eat", 2))
    partial = lesion_brains(agent, elements=["green", "red->move"], design=[[0.25, 0.5]], **options)
    weaker = planted(
        ("left", "turn", 1), ("right", "turn", -1), ("red", "move", 1.5), ("red", "eat", 2)
    )
    expected = lesion_brains(weaker, design="intact", **options)
    np.testing.assert_allclose(partial.performance, expected.performance, rtol=1e-6)
    options["steps"] = 5  # Before it can reach the world's edge.
    still = planted(("red", "light", 0), biases={"move": -1})
    roamed = lesion_brains(
        still, elements="move", design=[[1], [0.5], [0]], tasks="roam", **options
    )
    np.testing.assert_allclose(roamed.performance[0] / roamed.performance[0, 0], [1, 0.5, 0], 1e-4)


def test_a_partly_silenced_output_loses_that_share_in_a_replay(agents):
    options = {"experiment": "replay", "method": "silence", "elements": "eat", "tasks": "eat"}
    whole, part = (
        1 - lesion_brains(agents.sel(agent=1), strength=strength, **options).performance
        for strength in (1, 0.3)
    )
    np.testing.assert_allclose(part, 0.3 * whole, atol=1e-6)


def test_a_list_may_mix_synapses_with_other_elements(path, agents, tmp_path):
    options = {"experiment": "replay", "tasks": "outputs", "design": "single"}
    mixed = ll.lesion(
        path, tmp_path / "a.zarr", agents=agents, elements=["eat", "synapses"], **options
    )
    apart = [lesion_brains(agents, elements=kind, **options) for kind in ("eat", "synapses")]
    for agent in agents.agent.values:
        found, *expected = (
            ll.lesion_effects(table.sel(agent=agent)).lesion_effect.dropna("element").values
            for table in (mixed.compute(), *apart)
        )
        np.testing.assert_array_equal(np.sort(found), np.sort(np.concatenate(expected)))


def test_each_repeat_is_one_world_and_an_adaptive_design_meets_the_same():
    options = {"tasks": "roam", "steps": 40, "method": "silence", "elements": ["green", "move"]}
    three = lesion_brains(planted(*SEEKER), worlds=3, **options)
    one = lesion_brains(planted(*SEEKER), worlds=1, design="adaptive", budget=2, **options)
    assert one.intact[0].values.tolist() == [[1, 1], [0, 0]]
    np.testing.assert_array_equal(one.performance[0], three.repeat_performance[0, [3, 0], 0])
    np.testing.assert_array_equal(three.repeat_performance.mean("repeat"), three.performance)


def test_seeds_agree_within_their_errors():
    agent = planted(*SEEKER, ("red", "move", -3), ("blue", "turn", 1), biases={"move": 0.2})
    options = {"elements": ["green", "red", "blue", "move"], "tasks": "forage", "steps": 100}
    tables = [lesion_brains(agent, seed=seed, worlds=24, **options) for seed in range(12)]
    fits = ll.fca(xr.concat(tables, "run"))
    miss = abs(fits.contribution - fits.contribution.mean("run")) / fits.contribution_se
    assert miss.count() >= 24
    assert (miss > 1.96).sum() <= 0.1 * miss.count()


def test_inputs_are_stored_as_acting_at_once():
    assert planted(*SEEKER).input_lag[0].values.tolist() == [0] * 6 + [1] * 7


def test_it_is_lazy(agents, never_compute):
    assert lesion_brains(agents.chunk(agent=1), **QUICK).performance.chunks


def test_lesion_and_fca_run_on_workers(path, agents, tmp_path, on_workers):
    options = {"worlds": 10, "steps": 20, "budget": 100, "method": "silence"}
    stored = ll.lesion(path, tmp_path / "lesions.zarr", agents=agents, **options)
    direct = lesion_brains(agents, **options)
    xr.testing.assert_equal(stored.performance.sel(agent=agents.agent), direct.performance)
    contribution = ll.fca(stored.sel(task="thrift")).contribution
    assert contribution.sel(agent=agents.agent).count("element").values.tolist() == [12, 13, 13]


def test_an_agent_without_synapses_gets_a_status():
    table = lesion_brains(planted(*SEEKER).isel(synapse=slice(0)), **QUICK)
    assert "no synapses" in table.status.item()


def test_an_agent_with_unnamed_inputs_stays_out_of_the_arena():
    agent = planted(*SEEKER)
    agent["neuron_group"][0, 2:6] = ""
    assert "what each of its inputs senses" in lesion_brains(agent, **QUICK).status.item()


def test_limits_hold_before_memory_runs_out(agents, monkeypatch):
    with pytest.raises(InputError, match="6,000 agents at once"):
        lesion_brains(planted(*SEEKER).isel(agent=[0] * 6000), elements="pathways")
    for module in ("lesions.experiments.elements", "worlds.ecology.experiments"):
        monkeypatch.setattr(f"lesionlab.{module}.MAX_SYNAPSES", 74)
    table = lesion_brains(agents, elements="synapses", experiment="replay", design="intact")
    assert table.status.values.tolist() == [
        "ok",
        *["it has over 74 synapses; lesion its pathways"] * 2,
    ]


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"elements": "purple"}, "The groups are " + ", ".join(PAPER_INPUTS)),
        ({}, {"elements": {"eyes": ["red", "grey"]}}, "'grey' is no part"),
        ({}, {"tasks": "fly"}, "A task must be one of"),
        ({}, {"method": "burn"}, "method must be"),
        ({}, {"elements": "pathways", "design": "full"}, "the limit is"),
        ({"NeuronModel": "S"}, {}, "Only firing-rate brains"),
        ({"LogisticSlope": None}, {}, "needs the option slope"),
        ({"EnableGive": True}, {}, "differs in give"),
    ],
)
def test_bad_requests_are_refused(settings, options, message):
    with pytest.raises(InputError, match=message):
        lesion_brains(planted(*SEEKER, **settings), **options)


@pytest.mark.parametrize("limit", ["OtherSetting", 0])
def test_a_weight_limit_that_is_no_positive_number_is_refused(limit):
    with pytest.raises(InputError, match="MaxSynapseWeight"):
        lesion_brains(planted(*SEEKER, MaxSynapseWeight=limit), **QUICK)
