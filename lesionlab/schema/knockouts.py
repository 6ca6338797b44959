"""Results of `lesion_effects` and `robustness`."""

from lesionlab.schema.variable import Variable

_EACH = "[agent], [task]"

VARIABLES = (
    Variable("intact_performance", _EACH, "intact performance", "The score with no lesion."),
    Variable(
        "lesion_effect",
        f"{_EACH}, element",
        "loss",
        "The intact performance less that with this element alone lesioned.",
    ),
    Variable(
        "lesion_effect_se",
        f"{_EACH}, element",
        "standard error",
        "Of that loss, across repeats. NaN without them.",
    ),
    Variable(
        "relative_effect",
        f"{_EACH}, element",
        "share lost",
        "That loss over the size of the intact performance.",
    ),
    Variable(
        "lesioned_performance",
        f"{_EACH}, lesion_size",
        "performance",
        "The mean score of the configurations with this many elements lesioned.",
    ),
    Variable(
        "robustness_area",
        _EACH,
        "area under the lesion curve",
        "The mean of that curve from no lesion to all lesioned, in the units of performance.",
    ),
    Variable(
        "robustness",
        _EACH,
        "robustness",
        "That area on a scale from all lesioned (0) to intact (1). It is 0.5 if losses add up.",
    ),
)
