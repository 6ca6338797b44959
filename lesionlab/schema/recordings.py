"""What an archive holds."""

from lesionlab.schema.variable import Variable

ROLES = ("input", "output", "internal")
STAGES = ("incept", "birth", "death")

VARIABLES = (
    Variable("agent", "agent", "agent", "Unique id. Agents may be appended in any order."),
    Variable("birth", "agent", "birth", "Evolutionary time: a generation or step, with `units`."),
    Variable("death", "agent", "death", "The last step of life, or of the run for a survivor."),
    Variable("death_cause", "agent", "cause of death", "Why the life ended.", dtype="str"),
    Variable(
        "parents",
        "agent, parent",
        "parents",
        "The parents' `agent`, or their `genome_id` where there is one. NaN for a founder.",
    ),
    Variable(
        "genome_id",
        "agent",
        "genome",
        "The simulator's own number for the individual. It repeats where an elite lives on.",
    ),
    Variable("fitness", "agent", "fitness", "The model's own score of the agent."),
    Variable("genome", "agent, gene", "genome", "The genes.", stored="int16"),
    Variable("n_neurons", "agent", "neurons", "Neurons as recorded, to select agents by."),
    Variable("n_steps", "agent", "steps", "Steps of life as recorded, to select agents by."),
    Variable("role", "agent, neuron", "role", "`input`, `output` or `internal`.", dtype="str"),
    Variable(
        "neuron_group",
        "agent, neuron",
        "neuron group",
        "What the neuron senses or drives, such as `red` or `eat`.",
        dtype="str",
    ),
    Variable(
        "input_lag",
        "agent, neuron",
        "lag",
        "Steps until the neuron acts on others: 0 for inputs that act at once. By default 1.",
        stored="int8",
    ),
    Variable("stimulus", "agent, trial", "stimulus", "The class of each trial.", dtype="str"),
    Variable("bias", "agent, neuron", "bias", "Each neuron's bias, in the model's units."),
    Variable(
        "response", "agent, neuron", "response", "The gain on a neuron's input. By default 1."
    ),
    Variable(
        "activation_function",
        "agent, neuron",
        "activation function",
        "Its name, as in neat-python. Empty for a neuron that is never computed, such as an input.",
        dtype="str",
    ),
    Variable(
        "aggregation",
        "agent, neuron",
        "aggregation",
        "How a neuron combines its weighted inputs, as in neat-python. By default `sum`.",
        dtype="str",
    ),
    *(
        Variable(f"{dim}_id", f"agent, {dim}", f"{dim} id", meaning, dtype="str")
        for dim, meaning in {
            "neuron": "The agent's own label for each neuron, as numbers or text.",
            "element": "The agent's own label for each element.",
            "source": "In results: the `neuron_id` of each source.",
            "target": "In results: the `neuron_id` of each target.",
            "partner": "In results: the `element_id` or `neuron_id` of each partner.",
        }.items()
    ),
    Variable("activation", "agent, [trial], time, neuron", "activation", "Activity at each step."),
    Variable(
        "wiring",
        "agent, source, target",
        "wiring",
        "1 where a synapse exists at any stage of life, else 0.",
        stored="int8",
    ),
    Variable(
        "weight",
        "agent, [stage], source, target",
        "weight",
        "Signed weights in the model's units, with parallel synapses summed.",
    ),
    Variable(
        "synapse_source",
        "agent, synapse",
        "source",
        "The neuron that each synapse leaves.",
        stored="int16",
    ),
    Variable(
        "synapse_target",
        "agent, synapse",
        "target",
        "The neuron that each synapse reaches.",
        stored="int16",
    ),
    Variable("synapse_weight", "agent, synapse", "weight", "Each synapse's weight at birth."),
    Variable("synapse_rate", "agent, synapse", "learning rate", "Each synapse's learning rate."),
    Variable(
        "population_fitness",
        "generation, individual",
        "fitness",
        "Every individual of every generation, in generational runs.",
    ),
    Variable(
        "intact",
        "[agent], configuration, element",
        "intact",
        "Lesion masks: 1 is intact, 0 is lesioned, and between is a partial lesion.",
    ),
    Variable(
        "performance",
        "[agent], configuration, [task]",
        "performance",
        "The score under each configuration. Higher is better.",
    ),
    Variable(
        "element_member",
        "[agent], element, neuron",
        "member",
        "1 for the neurons that an element stands for.",
        stored="int8",
    ),
    Variable(
        "status",
        "agent",
        "status",
        "In results: `ok`, or why the agent's values are NaN. Empty for padding.",
        dtype="str",
    ),
)
