"""The rules of the world, in scenes small enough to work out by hand."""

import math

import numpy as np
import pytest

from lesionlab.worlds.ecology import body_kernel, world_kernel
from lesionlab.worlds.ecology.records import AGENT, FIGHT, MATING, THING, empty_habitat
from lesionlab.worlds.ecology.settings import EcologySettings
from lesionlab.worlds.ecology.world import World

BODY = {
    **{"kind": AGENT, "x": 10, "y": 50, "forward_x": 1, "radius": 1, "size": 2, "top_speed": 1},
    **{"strength": 2, "capacity": 1000, "energy": 800, "reserve": 800, "share": 0.25},
}


def scene(*bodies, food=0):
    habitat = empty_habitat(EcologySettings(food_pieces=food), len(bodies))
    slots = 2 + food + np.arange(len(bodies))
    for slot, body in zip(slots, bodies, strict=True):
        habitat.things[slot] = tuple((BODY | body).get(name, 0) for name in THING.names)
    return habitat, slots


def test_an_agent_moves_then_turns_and_pays():
    habitat, (slot,) = scene({})
    habitat.laws["effort"], habitat.laws["crowding"] = 0.5, 0.002
    body = habitat.things[slot]
    body_kernel.act(body, np.array([1, 1, 0.2, 0.5, 0.75, 1, 0.3]), habitat)
    assert (body["x"], body["y"], body["age"]) == (10.5, 50, 1)
    assert body["heading"] == pytest.approx(math.radians(10))
    base = 0.05 + 0.01 + 0.1 + 0.2 + 0.01 + 0.1 * 10 * (0.5 + 0.5)
    assert body["energy"] == body["reserve"] == pytest.approx(800 - base * 2 * 0.5 - 2)
    assert (body["colour"], body["nose"], body["focus"]) == (0x3300FF, 0xFFFFFF, 0.3)


@pytest.mark.parametrize(
    ("x", "y", "reached"), [(32, 50, 33.33 - 1.01), (32, 5, 33), (99.5, 50, 100)]
)
def test_walls_and_edges_stop_an_agent_and_the_corridor_does_not(x, y, reached):
    habitat, (slot,) = scene({"x": x, "y": y})
    body_kernel.act(habitat.things[slot], np.array([0, 0, 0, 1, 0.5, 0, 0.0]), habitat)
    assert habitat.things[slot]["x"] == pytest.approx(reached)


@pytest.mark.parametrize(
    ("eating", "energy", "meal"), [(0.5, 800, 50), (0.2, 800, 0), (1, 990, 10)]
)
def test_a_meal_comes_from_the_leftmost_piece(eating, energy, meal):
    habitat, slots = scene({"eating": eating, "energy": energy}, food=2)
    food = habitat.things[2:4]
    food["x"], food["y"], food["radius"], food["energy"] = (10.5, 9.5), 50, 0.5, 400
    world_kernel.interact(habitat, slots, 1, np.zeros(1, MATING))
    assert food["energy"].tolist() == [400, 400 - meal]
    assert habitat.things[slots[0]]["energy"] == energy + meal


def test_food_grows_in_its_patches():
    habitat, _ = scene(food=2000)
    body_kernel.grow_food(habitat, 1)
    food = habitat.things[2:]
    assert ((food["y"] >= 90) | (food["y"] <= 40)).all()
    assert (food["y"] >= 90).mean() == pytest.approx(0.2, abs=0.03)
    assert 200 <= food["energy"].min() < 210 < 990 < food["energy"].max() <= 1000


@pytest.mark.parametrize(
    ("change", "population", "expected"),
    [
        ({}, 2, 1),
        ({}, 300, 0),
        ({"mating": 0.5}, 2, 0),
        ({"energy": 500}, 2, 0),
        ({"mate_ready": 1}, 2, 0),
        ({"x": 12.01}, 2, 0),
    ],
)
def test_mating_needs_two_who_are_willing_fed_rested_and_touching(change, population, expected):
    habitat, slots = scene({"mating": 1}, {"mating": 1, "x": 12, "energy": 600} | change)
    matings = np.zeros(1, MATING)
    assert world_kernel.interact(habitat, slots, population, matings) == expected
    assert matings["energy"] == 350 * expected
    assert habitat.things[slots[0]]["energy"] == 800 - 200 * expected


def test_both_blows_are_struck_before_either_lands():
    habitat, slots = scene({"fighting": 1}, {"fighting": 0.5, "energy": 8})
    world_kernel.interact(habitat, slots, 2, np.zeros(1, MATING))
    winner, loser = habitat.things[slots]
    assert loser["fate"] == FIGHT
    assert winner["energy"] == pytest.approx(800 - 2.5 * 2 * 2.5 * 0.5 * 0.008)
    assert winner["reserve"] == 800


def test_agents_are_created_at_the_floor():
    settings = EcologySettings(founders=40, min_population=40, world_size=10, damage_rate=1000)
    world = World(settings, seed=0)
    world.populate()
    for _ in range(60):
        world.advance()
        assert len(world.living) >= 40
    world.finish()
    created = [life for life in world.recorder.ended if life.birth_cause == "created"]
    assert len(created) == world.creator.n_created > 100
    assert np.isnan([life.parents for life in created]).all()
