"""The brain and the eye against direct transcriptions of their rules."""

import numpy as np
import pytest

from lesionlab.worlds.ecology.brain_kernel import make_scratch, think
from lesionlab.worlds.ecology.chart_kernel import survey
from lesionlab.worlds.ecology.records import FOOD, THING, Brain, Rule
from lesionlab.worlds.ecology.settings import EcologySettings
from lesionlab.worlds.ecology.snapshots import take_snapshot
from lesionlab.worlds.ecology.vision_kernel import look, make_retina, sense
from lesionlab.worlds.ecology.world import World


@pytest.mark.parametrize("learning", [True, False])
def test_thinking_follows_the_equations(learning):
    rng = np.random.default_rng(0)
    brain = Brain.blank(200, 12)
    target = np.sort(rng.integers(4, 12, 200))
    brain.ends[:] = target.searchsorted(np.arange(12), side="right")
    brain.source[:], brain.bias[:] = rng.integers(0, 12, 200), rng.normal(size=12)
    brain.weight[:] = rng.uniform(-8, 8, 200) * rng.choice([0.01, 1], 200)
    brain.rate[:] = np.sign(brain.weight) * rng.random(200)
    weight, state = brain.weight.astype(float), brain.activation.copy()
    for _ in range(20):
        brain.activation[:4] = state[:4] = rng.random(4)
        think(brain, 4, Rule(0.1, learning=learning), make_scratch(200, 12))
        before = state[brain.source]
        state[4:] = 1 / (1 + np.exp(-0.1 * (brain.bias + np.bincount(target, weight * before))))[4:]
        if learning:
            weight += brain.rate * (state[target] - 0.5) * (before - 0.5)
            strong = np.clip(weight * (1 - 0.01 * (abs(weight) - 4) / 4), -8, 8)
            weak = np.where(brain.rate >= 0, np.maximum(weight, 0), np.minimum(weight, -1e-10))
            weight = np.where(abs(weight) > 4, strong, weak)
        np.testing.assert_allclose(brain.activation, state, atol=1e-5)
        np.testing.assert_allclose(brain.weight, weight, atol=1e-4)


def cast_rays(things, outlines, viewer):
    eye = things[viewer]
    forward = np.array([eye["forward_x"], eye["forward_y"]])
    origin = np.array([eye["x"], eye["y"]]) + forward * eye["length"] / 2
    half_width = np.tan(np.radians(5)) * (20 + 120 * eye["focus"]) / 10
    offsets = half_width * ((2 * np.arange(22) + 1) / 22 - 1)
    rays = forward + offsets[:, None] * (forward[1], -forward[0])
    nearest, retina = np.full(22, np.inf), np.zeros(22, int)
    for index, (thing, corners) in enumerate(zip(things, outlines, strict=True)):
        corners = corners[~np.isnan(corners[:, 0])] - origin
        for edge, (start, end) in enumerate(zip(corners, np.roll(corners, -1, 0), strict=True)):
            run = end - start
            crossing = rays[:, 0] * run[1] - rays[:, 1] * run[0]
            depth = (start[0] * run[1] - start[1] * run[0]) / crossing
            along = (start[0] * rays[:, 1] - start[1] * rays[:, 0]) / crossing
            hit = (along >= 0) & (along <= 1) & (depth > 0.01) & (depth <= thing["sight"])
            hit &= (depth < nearest) & (index != viewer)
            nearest[hit], retina[hit] = depth[hit], thing["nose" if edge < 3 else "colour"]
    return retina


@pytest.mark.parametrize(("side", "n_food"), [(40, 25), (200, 200)])
def test_the_retina_equals_brute_force_ray_casting(side, n_food):
    settings = EcologySettings(world_size=side, food_pieces=n_food, founders=30, min_population=30)
    world = World(settings, seed=1)
    world.populate()
    for _ in range(5):
        world.advance()
    things = world.things[world.things["kind"] > 0]
    things["focus"] = np.random.default_rng(0).random(len(things))
    # One agent looks out from inside a piece of food.
    things[-1]["x"], things[-1]["y"], things[-1]["length"] = things[5]["x"], things[5]["y"], 0.01
    assert things[5]["kind"] == FOOD
    outlines = take_snapshot(things, 0).thing_outline.values[0].astype(float)
    chart = survey(things)
    retina, seen = make_retina(len(things)), set()
    for viewer in range(len(things) - 30, len(things)):
        look(things, chart, viewer, retina)
        np.testing.assert_array_equal(retina.colours, cast_rays(things, outlines, viewer))
        seen.update(retina.colours)
    assert len(seen) > (10 if side < 100 else 2)


@pytest.mark.parametrize("counts", [(1, 22, 16), (9, 3, 40)])
def test_colour_neurons_are_area_weighted_means(counts):
    body = np.zeros(1, THING)[0]
    body["n_red"], body["n_green"], body["n_blue"] = counts
    levels = np.random.default_rng(0).integers(0, 256, (3, 22))
    inputs = np.empty(2 + sum(counts))
    sense(body, np.int32(levels[0] << 16 | levels[1] << 8 | levels[2]), 0.25, 0.5, inputs)
    means = [
        row.repeat(n).reshape(n, 22).mean(1) / 255 for row, n in zip(levels, counts, strict=True)
    ]
    np.testing.assert_allclose(inputs, np.concatenate([[0.25, 0.5], *means]))
