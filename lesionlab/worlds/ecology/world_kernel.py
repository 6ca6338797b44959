"""The stages of a step of the ecology, each over the whole population."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Singles
from lesionlab.core.draws import random_bits, random_unit
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.body_kernel import (
    FIGHT_THRESHOLD,
    MATE_THRESHOLD,
    act,
    eat,
    express,
    face,
    spend,
    touching,
)
from lesionlab.worlds.ecology.brain_kernel import make_scratch, think
from lesionlab.worlds.ecology.chart_kernel import survey
from lesionlab.worlds.ecology.records import (
    ALIVE,
    FIGHT,
    N_PIXELS,
    OLD_AGE,
    STARVATION,
    Brain,
    Habitat,
    Record,
    Records,
    Rule,
)
from lesionlab.worlds.ecology.vision_kernel import look, make_retina, sense


@kernel
def gestate(body: Record, brain: Brain, rule: Rule, n_steps: int, key: int) -> None:
    """Let a new brain learn from noise."""
    colours = np.empty(N_PIXELS, np.int32)
    scratch = make_scratch(len(brain.source), len(brain.ends))
    for neuron in range(len(brain.ends)):
        brain.activation[neuron] = 0.1
    for step in range(n_steps):
        counter = step * (N_PIXELS + 2)
        for pixel in range(N_PIXELS):
            colours[pixel] = random_bits(key, counter + 2 + pixel) >> np.uint64(40)
        noise, energy = random_unit(key, counter), random_unit(key, counter + 1)
        sense(body, colours, noise, energy, brain.activation)
        think(brain, body.n_inputs, rule, scratch)
    face(body, body.heading)
    express(body, brain.activation[body.n_inputs :])


@kernel
def see_and_think(
    things: Records,
    living: NDArray[np.int64],
    brains: Brain,
    rule: Rule,
    key: int,
    tape: Singles,
    row: int,
) -> None:
    """Update each brain, and write the activations of those recorded to a row of ``tape[slot]``."""
    retina = make_retina(len(things))
    scratch = make_scratch(2 * brains.ends.shape[1] ** 2, brains.ends.shape[1])
    chart, colours = survey(things), retina.colours
    for slot in living:
        body = things[slot]
        first, n_neurons = body.first_synapse, body.n_neurons
        activation = brains.activation[slot]
        synapses = brains.source[first:], brains.weight[first:], brains.rate[first:]
        brain = Brain(*synapses, brains.ends[slot, :n_neurons], brains.bias[slot], activation)
        look(things, chart, slot, retina)
        noise = random_unit(key, body.agent << 24 | body.age)
        sense(body, colours, noise, body.energy / body.capacity, activation)
        think(brain, body.n_inputs, rule, scratch)
        if body.recorded:
            for neuron in range(n_neurons):
                tape[slot, np.uint64(row * n_neurons + neuron)] = activation[neuron]


@kernel
def act_and_age(habitat: Habitat, living: NDArray[np.int64], brains: Brain) -> int:
    """Move everyone, sort them by their left edges, and return how many outlive that."""
    things, laws = habitat.things, habitat.laws[0]
    for slot in living:
        act(things[slot], brains.activation[slot, things[slot].n_inputs :], habitat)
    # The order changes little from step to step, which suits an insertion sort.
    for rank in range(1, len(living)):
        slot = living[rank]
        while rank > 0 and _left_edge(things[living[rank - 1]]) > _left_edge(things[slot]):
            living[rank] = living[rank - 1]
            rank -= 1
        living[rank] = slot
    population = len(living)
    for slot in living:
        body = things[slot]
        worn_out = body.energy <= 0 or body.age >= body.lifespan
        if laws.driven and worn_out and population > laws.min_population:
            body.fate = OLD_AGE if body.age >= body.lifespan else STARVATION
            population -= 1
    return population


@kernel
def interact(habitat: Habitat, living: NDArray[np.int64], population: int, matings: Records) -> int:
    """Let each agent mate with and fight those that it touches, then eat. Returns the matings."""
    things, laws = habitat.things, habitat.laws[0]
    chart = survey(things[: laws.n_walls + laws.n_food])
    n_matings = 0
    for rank in range(len(living)):
        body = things[living[rank]]
        for later in range(rank + 1, len(living)):
            other = things[living[later]]
            if body.fate != ALIVE or _left_edge(other) > body.x + body.radius:
                break
            if not touching(body, other) or other.fate != ALIVE:
                continue
            if _willing(body, laws) and _willing(other, laws) and population < laws.max_population:
                mating = matings[n_matings]
                mating.mother, mating.father = living[rank], living[later]
                mating.energy = _give_share(body, laws) + _give_share(other, laws)
                n_matings += laws.driven
                population += laws.driven
            blow, riposte = _blow(body, laws), _blow(other, laws)
            population -= _wound(other, blow, laws) + _wound(body, riposte, laws)
        if body.fate == ALIVE:
            eat(body, body.capacity - body.energy, things, chart)
            weaned = body.age >= body.mate_ready or body.matings > 0
            if laws.driven and (body.energy <= 0 or (weaned and body.reserve <= 0)):
                body.fate = STARVATION
                population -= 1
    return n_matings


@inline
def _left_edge(body: Record) -> float:
    return body.x - body.radius


@inline
def _willing(body: Record, laws: Record) -> bool:
    rested = body.age >= body.mate_ready
    return (
        rested & (body.mating > MATE_THRESHOLD) & (body.energy > laws.mate_energy * body.capacity)
    )


@inline
def _give_share(parent: Record, laws: Record) -> float:
    gift = parent.share * parent.energy
    spend(parent, gift)
    parent.matings += 1
    parent.mate_ready = parent.age + laws.mate_wait
    return gift


@inline
def _blow(body: Record, laws: Record) -> float:
    if body.fighting <= FIGHT_THRESHOLD:
        return 0.0
    power = body.strength * (body.size + 0.5) * body.fighting * body.energy / body.capacity
    return laws.damage_rate * laws.harm * power


@inline
def _wound(body: Record, damage: float, laws: Record) -> int:
    """Returns 1 if it kills."""
    body.energy = max(body.energy - damage, 0.0)
    if laws.driven and damage > 0 and body.energy <= 0:
        body.fate = FIGHT
        return 1
    return 0
