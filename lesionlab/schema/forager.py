"""What experiments on foragers return."""

from lesionlab.schema.variable import Variable

VARIABLES = (
    Variable("resource", "y, x", "resource", "A forager's world: 1 is food and -1 is poison."),
    Variable("food_zone", "y, x", "food zone", "1 for the cells where food can lie."),
    Variable("path_x", "agent, time", "x", "The forager's column as a step begins.", "cells"),
    Variable("path_y", "agent, time", "y", "The forager's row as a step begins.", "cells"),
    Variable("path_heading", "agent, time", "heading", "Clockwise from increasing `y`.", "degrees"),
    Variable("path_eaten", "agent, time", "eaten", "1 if the step ate food, and -1 if poison."),
    Variable(
        "command_neuron",
        "agent",
        "command neuron",
        "The neuron that best switches between exploring and grazing; empty if none does.",
        dtype="str",
    ),
    Variable("is_command", "agent, neuron", "command", "1 for every neuron that is such a switch."),
    Variable(
        "command_score",
        "agent, neuron",
        "command score",
        "Turn rate clamped on minus off, times firing rate inside the zone minus outside.",
    ),
    Variable(
        "clamped_turn_rate",
        "agent, neuron, clamp",
        "turn rate",
        "Share of steps outside the food zone with a turn, with the interneuron `off` or `on`.",
    ),
    Variable(
        "clamped_fitness",
        "agent, neuron, clamp",
        "fitness",
        "Fitness with the interneuron clamped `off` or `on`.",
    ),
    Variable(
        "turn_rate",
        "agent, place",
        "turn rate",
        "Share of steps with a turn, `outside` and `inside` the food zone.",
    ),
    Variable(
        "firing_rate",
        "agent, neuron, place",
        "firing rate",
        "Share of steps on which the neuron fires, `outside` and `inside` the food zone.",
    ),
)
