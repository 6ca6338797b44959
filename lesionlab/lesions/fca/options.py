"""The options that every FCA shares."""

from dataclasses import dataclass
from math import comb
from numbers import Real
from typing import Literal, get_args

from lesionlab.core.errors import InputError, check_choice, check_count

CompoundCount = int | Literal["auto", "all"]
SelectionRule = Literal["score", "linear-cere", "cere", "greedy", "highest", "random"]
Recipe = Literal["default", "paper"]

SELECTIONS, RECIPES = get_args(SelectionRule), get_args(Recipe)
ALPHA = 0.05
Z_95 = 1.959964
MAX_AUTO_COMPOUNDS = 32
FEWEST_TO_HOLD_OUT = 9
MAX_TERMS = 4096
N_KNOTS = 201


def count_candidates(n_elements: int, order: int) -> int:
    return sum(comb(n_elements, size) for size in range(2, min(order, n_elements) + 1))


@dataclass(frozen=True)
class FcaOptions:
    """See `fca`."""

    order: int = 1
    compounds: CompoundCount = "auto"
    selection: SelectionRule = "score"
    target_error: float | None = None
    recipe: Recipe = "default"

    def check(self, n_elements: int) -> None:
        check_count("order", self.order)
        check_choice("selection", self.selection, SELECTIONS)
        check_choice("recipe", self.recipe, RECIPES)
        if isinstance(self.compounds, str):
            check_choice("compounds, if not a number,", self.compounds, ("auto", "all"))
        else:
            check_count("compounds", self.compounds, minimum=0)
        if self.order == 1 and self.compounds not in ("auto", "all", 0):
            raise InputError("Compounds need an order of at least 2.")
        target = self.target_error
        if target is not None and not (isinstance(target, Real) and 0 < target < 1):
            raise InputError(f"target_error must lie between 0 and 1, not {target!r}.")
        tried = self.fitted_at_once(n_elements)
        if n_elements + tried > MAX_TERMS:
            raise InputError(
                f"This would fit {n_elements:,} elements and {tried:,} compounds, and the limit is "
                f"{MAX_TERMS:,} in all. Use selection='score' with compounds='auto', or group the "
                "elements."
            )

    def fitted_at_once(self, n_elements: int) -> int:
        """The compounds that one step of the selection may have to fit."""
        exhaustive = self.selection in ("greedy", "highest")
        return count_candidates(n_elements, self.order) if exhaustive else self.slots(n_elements)

    def slots(self, n_elements: int) -> int:
        """The most compounds that a fit can hold."""
        possible = count_candidates(n_elements, self.order)
        if isinstance(self.compounds, str):
            return possible if self.compounds == "all" else min(possible, MAX_AUTO_COMPOUNDS)
        return min(possible, self.compounds)
