"""Trends over evolutionary time."""

from lesionlab.schema.variable import Variable

VARIABLES = (
    Variable(
        "period", "period", "period", "A block of agents in birth order, or a window of time."
    ),
    Variable(
        "period_start",
        "[run], period",
        "start",
        "A window's lower edge, or the first birth in a block.",
    ),
    Variable(
        "period_end", "[run], period", "end", "A window's upper edge, or the last birth in a block."
    ),
    Variable("n_agents", "[run], period", "agents", "Agents born in the period, without padding."),
    Variable(
        "statistic",
        "statistic",
        "statistic",
        "What `trend`, `bands`, `slopes`, `plateau` or `compare` gives for each measure.",
        dtype="str",
    ),
    Variable(
        "band",
        "[condition]",
        "band",
        "What `bands` spans: an interval across runs, or the spread of one run's agents.",
        dtype="str",
    ),
    Variable(
        "contrast",
        "[contrast]",
        "contrast",
        "What the `difference` of `compare` is, such as `driven - passive`.",
        dtype="str",
    ),
)
