"""Drive a brain with the inputs that it had in life."""

from lesionlab.core.aliases import Floats, Singles
from lesionlab.core.jit import kernel
from lesionlab.worlds.ecology.brain_kernel import make_scratch, think
from lesionlab.worlds.ecology.lesion_kernel import blend, lesioned, sent
from lesionlab.worlds.ecology.records import Brain, Rule


@kernel
def replay(
    brain: Brain,
    n_inputs: int,
    rule: Rule,
    kept: Floats,
    recorded: Singles,
    stand_ins: Singles,
    trace: Singles,
) -> None:
    """Fill ``trace[time]`` with what the body would get from each neuron, under a mask."""
    n_steps, n_neurons = recorded.shape
    brain, lesion = lesioned(brain, kept)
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
            trace[step, neuron] = sent(lesion, stand_ins, step, activation, neuron)
