"""What groups of neurons share: redundancy, synergy and O-information."""

from lesionlab.schema.variable import Variable

_TRIPLETS = "agent, source, partner, target"

VARIABLES = tuple(
    Variable(name, dims, label, meaning, units="bits")
    for name, dims, label, meaning in [
        ("redundancy", _TRIPLETS, "redundancy", "What either of two neurons tells of the target."),
        ("unique", _TRIPLETS, "unique information", "What the source tells, but not its partner."),
        ("synergy", _TRIPLETS, "synergy", "What two neurons tell of the target only together."),
        (
            "total_correlation",
            "agent",
            "total correlation",
            "The neurons' own entropies, less their joint entropy.",
        ),
        (
            "dual_total_correlation",
            "agent",
            "dual total correlation",
            "The joint entropy, less what each neuron holds alone.",
        ),
        (
            "o_information",
            "agent",
            "O-information",
            "Positive where redundancy prevails in a group, and negative where synergy does.",
        ),
        (
            "chance_o_information",
            "agent",
            "O-information by chance",
            "The mean O-information of surrogates in which the neurons are independent.",
        ),
        ("mean_redundancy", "agent", "mean redundancy", "Redundancy above chance, for a triplet."),
        (
            "mean_unique",
            "agent",
            "mean unique information",
            "One source's unique information above chance, for a triplet.",
        ),
        ("mean_synergy", "agent", "mean synergy", "Synergy above chance, for a triplet."),
        (
            "mean_o_information",
            "agent",
            "mean O-information",
            "O-information above chance, for a triplet within one step.",
        ),
    ]
)
