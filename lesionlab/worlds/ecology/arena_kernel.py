"""One brain's trials in the arena."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices, Singles
from lesionlab.core.draws import random_unit
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.body_kernel import MATE_THRESHOLD, act, eat, grow_food, touching
from lesionlab.worlds.ecology.brain_kernel import make_scratch, think
from lesionlab.worlds.ecology.chart_kernel import survey
from lesionlab.worlds.ecology.lesion_kernel import blend, lesioned, sent
from lesionlab.worlds.ecology.records import N_OUTPUTS, Brain, Habitat, Record, Rule
from lesionlab.worlds.ecology.vision_kernel import look, make_retina, sense


@kernel
def run_trial(
    habitat: Habitat,
    brain: Brain,
    rule: Rule,
    kept: Floats,
    motors: Indices,
    keys: NDArray[np.int64],
    stand_ins: Singles,
    trace: Singles,
) -> float:
    """Run the last thing of the habitat, and return what its behaviour cost.

    ``motors`` are the outputs in the body's order. ``keys`` are those of the food, the partners and
    the random input. ``trace[time]`` gets the activations, if it has room for them.
    """
    n_steps, n_neurons = stand_ins.shape
    brain, lesion = lesioned(brain, kept)
    things, activation = habitat.things, brain.activation
    slot, body = len(things) - 1, things[-1]
    retina, outputs = make_retina(len(things)), np.empty(len(motors), np.float64)
    colours, scratch = retina.colours, make_scratch(len(brain.source), n_neurons)
    chart, matings, cost = survey(things), 0, 0.0
    for step in range(n_steps):
        if grow_food(habitat, keys[0]) or body.matings > matings:
            chart, matings = survey(things), body.matings
        look(things, chart, slot, retina)
        noise = random_unit(keys[2], step)
        sense(body, colours, noise, body.energy / body.capacity, activation)
        blend(lesion, stand_ins, step, activation)
        think(brain, body.n_inputs, rule, scratch)
        for at in range(len(motors)):
            outputs[at] = sent(lesion, stand_ins, step, activation, motors[at])
        if len(motors) > N_OUTPUTS:
            outputs[4] = (1 + outputs[4] - outputs[N_OUTPUTS]) / 2
        cost += act(body, outputs, habitat)
        eat(body, np.inf, things, chart)
        _court(body, habitat, keys[1])
        if step < len(trace):
            for neuron in range(n_neurons):
                trace[step, neuron] = activation[neuron]
    return cost


@inline
def _court(body: Record, habitat: Habitat, key: int) -> None:
    """Partners stand still, are always willing, and move elsewhere once they have mated."""
    laws = habitat.laws[0]
    for index in range(laws.n_walls + laws.n_food, len(habitat.things) - 1):
        partner = habitat.things[index]
        if body.mating > MATE_THRESHOLD and touching(body, partner):
            body.matings += 1
            partner.matings += 1
            counter = 2 * (partner.matings * len(habitat.things) + index)
            partner.x = laws.world_size * random_unit(key, counter)
            partner.y = laws.world_size * random_unit(key, counter + 1)
