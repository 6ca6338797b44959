"""What the findings rest on, and how strong it must be for the whole report to hold 5%.

Each question's p-values already allow for all its measures. The questions share the 5% between
them, in shares that depend on the design of the study alone (a weighted Bonferroni correction).
"""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.fca.options import ALPHA
from lesionlab.plots.stores import Store
from lesionlab.plots.style import listed, p_value_text
from lesionlab.reporting.changes import Difference, changes_of, differences_of

# Changes in one run, and graphs against chance, are only described. Each kind must pass this
# level, after correction, as if agents were unrelated.
DESCRIBED = 0.001
TESTED = ALPHA - 2 * DESCRIBED


class Finding(NamedTuple):
    """A sentence and its figure's name. Unless ``positive``, it says that nothing was found."""

    text: str
    figure: str = ""
    positive: bool = True


class Evidence:
    def __init__(self, store: Store) -> None:
        self.store, self.changes = store, changes_of(store)
        self.differences: list[Difference] = []
        with suppress(UndefinedError):
            self.differences = differences_of(store)

    @cached_property
    def levels(self) -> dict[str, float]:
        """For each question that can be answered, the corrected p that makes a finding."""
        if self.store.is_table:
            return {"lesions": ALPHA}
        is_compared = any(one.p_value >= 0 for one in self.differences)
        least = self.store.following.least_p_value if is_compared else 1
        can_ask = {
            "trends": any(one.p_value >= 0 for one in self.changes),
            "differences": least <= TESTED,
            "lesions": "fca" in self.store.analyses,
        }
        asked = [question for question, can in can_ask.items() if can]
        if can_ask["differences"] and least > TESTED / len(asked):
            # Few runs have few arrangements, so an equal share could never give a finding.
            others = (TESTED - least) / (len(asked) - 1)
            return dict.fromkeys(asked, others) | {"differences": least}
        return {question: TESTED / len(asked) for question in asked}

    @property
    def rule(self) -> str:
        """The levels in words, or nothing where there is only one."""
        if self.store.is_table or not self.levels:
            return ""
        shares = listed(f"{level:.2g} for {question}" for question, level in self.levels.items())
        return (
            f"The chance of any false finding in this report is at most {ALPHA:.0%}. Each p is "
            f"corrected within its own question, and a finding needs one of at most {shares}."
        )


def corrected(p_value: float) -> str:
    return f"corrected {p_value_text(p_value)}"


def short_of(level: float, p_value: float, subject: str) -> str:
    """A sentence on what would have been a finding, had the report asked nothing else."""
    if not p_value <= ALPHA:
        return ""
    return (
        f" The nearest is {subject}: it would pass if nothing else were asked, but here a finding "
        f"needs p ≤ {level:.2g}."
    )
