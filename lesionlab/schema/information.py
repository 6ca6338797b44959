"""Measures of information."""

from lesionlab.schema.variable import Variable

_LINKS = "agent, [lag], source, target"
_TESTED = "agent, [source], [target], [time], [neuron]"


def _bits(name: str, dims: str, label: str, meaning: str) -> Variable:
    return Variable(name, dims, label, meaning, units="bits")


VARIABLES = (
    Variable(
        "level",
        "agent, [trial], time, neuron",
        "level",
        "The activation in discrete levels.",
        dtype="float32",
    ),
    Variable("n_samples", "agent, [time]", "samples", "How many samples an estimate counted."),
    _bits("entropy", "agent, neuron", "entropy", "The Shannon entropy of a neuron's levels."),
    _bits(
        "active_information_storage",
        "agent, neuron",
        "information storage",
        "What a neuron's past tells about its next step.",
    ),
    _bits("mutual_information", _LINKS, "mutual information", "What two neurons share."),
    _bits(
        "transfer_entropy",
        _LINKS,
        "transfer entropy",
        "What the source tells about the target's next step, beyond the target's own past.",
    ),
    _bits(
        "local_transfer_entropy",
        "agent, [source], [target], [trial], time",
        "local transfer entropy",
        "Transfer entropy at the step that is predicted. Its mean is the transfer entropy.",
    ),
    _bits(
        "information",
        _TESTED,
        "information",
        "The bits that were tested: of a link, uncorrected; about a label, less those of chance.",
    ),
    _bits(
        "chance_information",
        "agent, time, neuron",
        "information by chance",
        "The mean information about a label when the labels are shuffled among the trials.",
    ),
    _bits(
        "corrected_information",
        _TESTED,
        "corrected information",
        "The measure that was tested, less its mean under the null hypothesis.",
    ),
    Variable("link_p_value", _TESTED, "p-value", "The p-value of one link on its own."),
    Variable("adjusted_p_value", _TESTED, "adjusted p-value", "Corrected for the agent's links."),
    Variable(
        "p_value",
        "agent, time, neuron",
        "p-value",
        "Of the information about a label, corrected for all steps and neurons.",
    ),
    Variable(
        "significant",
        _TESTED,
        "significant",
        "1 where the corrected p-value is at most alpha, else 0.",
        dtype="float32",
        stored="int8",
    ),
    _bits(
        "mean_entropy",
        "agent",
        "mean entropy",
        "Entropy, averaged over neurons and stretches of life.",
    ),
    _bits(
        "mean_storage",
        "agent",
        "mean storage",
        "Information storage, averaged over neurons and stretches of life.",
    ),
    _bits(
        "mean_mutual_information",
        "agent",
        "mean mutual information",
        "Mutual information, averaged over the pairs that can be linked and stretches of life.",
    ),
    _bits(
        "mean_transfer_entropy",
        "agent",
        "mean transfer entropy",
        "Transfer entropy, averaged over the links that can exist and stretches of life.",
    ),
    _bits(
        "neural_complexity",
        "agent",
        "neural complexity",
        "Polyworld's form of the complexity of Tononi, Sporns and Edelman.",
    ),
)
