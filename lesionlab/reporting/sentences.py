"""A finding, and the words that all findings share."""

from typing import NamedTuple

from lesionlab.plots.style import p_value_text

# What is only described must pass this level, after correction, as if agents were unrelated.
CLEAR = 0.002


class Finding(NamedTuple):
    """A sentence and its figure's name. Unless ``positive``, it says that nothing was found."""

    text: str
    figure: str = ""
    positive: bool = True


def corrected(p_value: float) -> str:
    return f"corrected {p_value_text(p_value)}"
