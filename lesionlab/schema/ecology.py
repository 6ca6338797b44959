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
    Variable("step", "step", "step", "The world's clock; `time` counts from an agent's birth."),
    Variable("population", "step", "population", "Agents alive at the end of each step."),
    Variable("births", "step", "births", "Agents born or created in each step."),
    Variable("deaths", "step", "deaths", "Agents that died in each step."),
)
