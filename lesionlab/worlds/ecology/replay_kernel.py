"""Drive a brain with the inputs that it had in life."""

import numpy as np

from lesionlab.core.aliases import Floats, Singles
from lesionlab.core.jit import inline, kernel
from lesionlab.worlds.ecology.brain_kernel import make_scratch, think
from lesionlab.worlds.ecology.records import Brain, Rule
from lesionlab.worlds.ecology.subject import Lesion


@kernel
def replay(
    brain: Brain,
    n_inputs: int,
    rule: Rule,
    lesion: Lesion,
    recorded: Singles,
    stand_ins: Singles,
    trace: Singles,
) -> None:
    """Fill ``trace[time]`` with the activations."""
    n_steps, n_neurons = recorded.shape
    activation = brain.activation
    scratch = make_scratch(len(brain.source), n_neurons)
    for step in range(n_steps):
        for neuron in range(n_inputs if step else n_neurons):
            activation[neuron] = recorded[step, neuron]
        blend(lesion, stand_ins, step, activation)
        think(brain, n_inputs, rule, scratch)
        if step == 0:
            # The state before the first row was not recorded. That step only stands in for the
            # learning that it did, and the replay goes on from the row itself.
            for neuron in range(n_neurons):
                activation[neuron] = recorded[0, neuron]
        for neuron in range(n_neurons):
            trace[step, neuron] = activation[neuron]


@inline
def blend(lesion: Lesion, stand_ins: Singles, step: int, activation: Floats) -> None:
    """Set what the lesioned synapses carry in this step."""
    for at in range(len(lesion.blended)):
        neuron, kept = lesion.blended[at], lesion.kept[at]
        mixed = kept * activation[neuron] + (1 - kept) * stand_ins[step, neuron]
        activation[np.uint64(stand_ins.shape[1] + at)] = mixed
