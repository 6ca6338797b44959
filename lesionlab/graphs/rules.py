"""Rules that turn information between neurons into links, and scores against the wiring."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.graphs.graph import ratio

RuleName = Literal["significance", "conditional", "match-wiring", "density", "threshold"]
COUNTS = ("n_tied", "shortfall")
WIRING_SCORES = ("overlap", "overlap_chance", "recall", "recall_chance", "auc", "auc_chance")


@dataclass(frozen=True)
class Rule:
    """How links of mutual information and transfer entropy are chosen; see `networks`."""

    rule: RuleName
    density: float | None
    threshold: float | None

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, get_args(RuleName))
        for name, value, top in (
            ("density", self.density, 1),
            ("threshold", self.threshold, np.inf),
        ):
            if (self.rule == name) != (value is not None):
                raise InputError(f"rule={name!r} and a value for {name} go together.")
            if value is not None and not (isinstance(value, Real) and 0 <= value <= top):
                raise InputError(f"{name} must be a number from 0 to {top}, not {value!r}.")

    @property
    def tests_links(self) -> bool:
        return self.rule in ("significance", "conditional")

    @property
    def counts_links(self) -> bool:
        return self.rule in ("match-wiring", "density")

    def choose(
        self, bits: Floats, can_receive: Mask, wiring: Mask | None, seed: int
    ) -> tuple[Mask, dict[str, float]]:
        """Without a test: which candidates are links, and the `COUNTS` of that choice."""
        if self.threshold is not None:
            return bits > self.threshold, {}
        density = self.density
        if density is None:
            if wiring is None:
                raise UndefinedError("there is no wiring to match")
            n_possible = int(np.count_nonzero(can_receive)) * (len(wiring) - 1)
            density = int(np.count_nonzero(wiring & can_receive)) / max(n_possible, 1)
        return _strongest(bits, int(density * len(bits) + 0.5), seed)


def _strongest(bits: Floats, wanted: int, seed: int) -> tuple[Mask, dict[str, float]]:
    """The largest positive values, with a tie at the cut settled by lot."""
    from lesionlab.graphs.kernels import choose_strongest

    count = min(wanted, int(np.count_nonzero(bits > 0)))
    cut, chosen = np.partition(bits, -count)[-count] if count else np.inf, np.empty(len(bits), bool)
    n_tied = choose_strongest(bits, cut, count, seed, chosen)
    return chosen, {"n_tied": n_tied, "shortfall": wanted - count}


def against_wiring(scores: Floats, chosen: Mask, wired: Mask) -> dict[str, float]:
    """The `WIRING_SCORES`, from three arrays over the candidates."""
    from lesionlab.graphs.kernels import count_wins

    n_chosen, n_wired, n_hits = map(np.count_nonzero, (chosen, wired, chosen & wired))
    n_pairs = n_wired * (len(scores) - n_wired)
    # A chance level is undefined where its score is, so that both average the same agents.
    return {
        "overlap": ratio(n_hits, n_chosen),
        "overlap_chance": n_wired / len(scores) if n_chosen else np.nan,
        "recall": ratio(n_hits, n_wired),
        "recall_chance": n_chosen / len(scores) if n_wired else np.nan,
        "auc": ratio(count_wins(np.sort(scores[wired]), np.sort(scores[~wired])), n_pairs),
        "auc_chance": 0.5 if n_pairs else np.nan,
    }
