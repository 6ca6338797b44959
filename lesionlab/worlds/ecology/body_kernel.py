"""What one body does: move, pay, eat. The ecology and the arena share these rules."""

import math

from lesionlab.core.aliases import Floats
from lesionlab.core.draws import random_unit
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.chart_kernel import Chart, entries_between
from lesionlab.worlds.ecology.records import FOOD, Habitat, Record, Records

EAT_THRESHOLD, MATE_THRESHOLD, FIGHT_THRESHOLD = 0.2, 0.5, 0.2
_BITE = 100.0
_MAX_TURN = math.radians(20)
_WALL_MARGIN = 1.01


@kernel
def act(body: Record, outputs: Floats, habitat: Habitat) -> float:
    """Move, turn, pay, recolour and age. Returns what the behaviour costs before any scaling."""
    laws = habitat.laws[0]
    move, turn, light = outputs[3], 2 * outputs[4] - 1, outputs[5]
    stride = min(move * body.top_speed, 1.0)
    x = min(max(body.x + stride * body.forward_x, 0.0), laws.world_size)
    y = min(max(body.y + stride * body.forward_y, 0.0), laws.world_size)
    margin = _WALL_MARGIN * body.radius
    for index in range(laws.n_walls):
        wall = habitat.things[index]
        side = 1.0 if body.x > wall.x else -1.0
        if abs(y - wall.y) < wall.radius + margin and (x - wall.x) * side < margin:
            x = wall.x + side * margin
    body.travelled += abs(x - body.x) + abs(y - body.y)
    body.x, body.y = x, y
    face(body, body.heading + _MAX_TURN * body.top_speed * turn)
    express(body, outputs)

    bulk = body.top_speed * 10 * (body.size - 0.5) / 1.5
    cost = 0.05 + 0.01 * (body.eating + light) + 0.1 * body.mating + body.fighting
    cost = (cost + 0.1 * bulk * (move + abs(turn))) * body.strength
    spend(body, cost * laws.effort + laws.crowding * body.capacity)
    body.age += 1
    return cost


@inline
def face(body: Record, heading: float) -> None:
    body.heading = heading
    body.forward_x, body.forward_y = math.cos(heading), math.sin(heading)


@inline
def express(body: Record, outputs: Floats) -> None:
    """Take on the urges, colours and focus that the outputs set."""
    body.eating, body.mating, body.fighting = outputs[0], outputs[1], outputs[2]
    body.colour = _level(body.fighting) << 16 | _level(body.identity) << 8 | _level(body.mating)
    body.nose = _level(outputs[5]) * 0x010101
    body.focus = outputs[6]


@inline
def _level(brightness: float) -> int:
    return int(255 * brightness + 0.5)


@inline
def spend(body: Record, energy: float) -> None:
    body.energy = max(body.energy - energy, 0.0)
    body.reserve = max(body.reserve - energy, 0.0)


@inline
def touching(one: Record, other: Record) -> bool:
    return (one.x - other.x) ** 2 + (one.y - other.y) ** 2 <= (one.radius + other.radius) ** 2


@kernel
def eat(body: Record, appetite: float, things: Records, chart: Chart) -> None:
    """Take at most ``appetite`` from the leftmost piece of food that the body overlaps."""
    chosen, leftmost = -1, math.inf
    start, stop = entries_between(chart, FOOD, body.x - body.radius, body.x + body.radius)
    for entry in range(start, stop):
        index = chart.thing[entry]
        food = things[index]
        edge = food.x - food.radius
        near = max(abs(food.x - body.x), abs(food.y - body.y)) < food.radius + body.radius
        if near and food.energy > 0 and (edge < leftmost or (edge == leftmost and index < chosen)):
            chosen, leftmost = index, edge
    if chosen >= 0 and body.eating > EAT_THRESHOLD:
        meal = min(_BITE * body.eating, min(things[chosen].energy, appetite))
        _stock(things[chosen], things[chosen].energy - meal)
        body.eaten += meal
        body.energy = min(body.energy + meal, body.capacity)
        body.reserve = min(body.reserve + meal, body.capacity)


@kernel
def grow_food(habitat: Habitat, key: int) -> int:
    """Replace and count the pieces that are gone. A slot's n-th piece depends on the key alone."""
    laws, n_grown = habitat.laws[0], 0
    for index in range(laws.n_walls, laws.n_walls + laws.n_food):
        food = habitat.things[index]
        if food.energy <= 0:
            counter = 4 * (food.age * laws.n_food + index)
            food.age += 1
            n_grown += 1
            choice, lot = 0, random_unit(key, counter)
            while habitat.patches[choice].up_to < lot:
                choice += 1
            patch = habitat.patches[choice]
            food.x = patch.left + (patch.right - patch.left) * random_unit(key, counter + 1)
            food.y = patch.bottom + (patch.top - patch.bottom) * random_unit(key, counter + 2)
            spread = laws.max_food_energy - laws.min_food_energy
            _stock(food, laws.min_food_energy + spread * random_unit(key, counter + 3))
    return n_grown


@inline
def _stock(food: Record, energy: float) -> None:
    food.energy = energy
    food.width = food.length = 0.75 * energy / 400
    food.radius = food.width / math.sqrt(2)
