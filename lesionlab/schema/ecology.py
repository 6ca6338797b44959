"""What only an ecology or Polyworld run holds."""

from lesionlab.schema.variable import Variable

VARIABLES = (
    Variable(
        "birth_cause",
        "agent",
        "cause of birth",
        "`founder`, `mating`, `created` (at the population floor) or `lockstep` (passive runs).",
        dtype="str",
    ),
    Variable(
        "skipped",
        "agent",
        "skipped",
        "In imported runs: which of the agent's files could not be read whole, and why.",
        dtype="str",
    ),
    Variable(
        "replay_error",
        "agent",
        "replay error",
        "The largest difference between a recorded life and the intact brain's replay of it.",
    ),
    Variable(
        "element_source",
        "[agent], element, neuron",
        "source",
        "For an element made of synapses, 1 for the neurons that they leave.",
        stored="int8",
    ),
    Variable(
        "element_target",
        "[agent], element, neuron",
        "target",
        "For an element made of synapses, 1 for the neurons that they reach.",
        stored="int8",
    ),
    Variable("step", "step", "step", "The world's clock; `time` counts from an agent's birth."),
    Variable("population", "step", "population", "Agents alive at the end of each step."),
    Variable("births", "step", "births", "Agents born or created in each step."),
    Variable("deaths", "step", "deaths", "Agents that died in each step."),
    Variable("snapshot", "snapshot", "step", "The steps at which the whole world was saved."),
    Variable("thing_kind", "[snapshot], thing", "kind", "`wall`, `food` or `agent`.", dtype="str"),
    Variable("thing_agent", "[snapshot], thing", "agent", "The id, if the thing is an agent."),
    Variable(
        "thing_outline",
        "[snapshot], thing, corner, axis",
        "position",
        "The `x` and `y` of a thing's corners: two for a wall, four for food and six for an agent.",
    ),
    Variable(
        "thing_colour",
        "[snapshot], thing, channel",
        "colour",
        "Red, green and blue from 0 to 1, as agents see them.",
    ),
)
