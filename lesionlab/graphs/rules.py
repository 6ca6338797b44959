"""Rules that turn information between neurons into links, and scores against the wiring."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.graphs.graph import ratio
from lesionlab.information.flow import Flow
from lesionlab.information.links.conditional import direct_links
from lesionlab.information.links.possible import candidate_links
from lesionlab.information.options import Estimator
from lesionlab.information.surrogates import LinkTest, estimate

RULES = ("match-wiring", "density", "threshold", "significance", "conditional")
WIRING_SCORES = ("overlap", "overlap_chance", "recall", "recall_chance", "auc", "auc_chance")


@dataclass(frozen=True)
class Rule:
    """How links are chosen; see `networks`."""

    rule: str
    density: float | None
    threshold: float | None
    test: LinkTest
    estimator: Estimator

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, RULES)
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

    def infer(
        self,
        flow: Flow,
        directed: bool,
        can_receive: Mask,
        wiring: Mask | None,
        seed: int,
        finer: Flow | None = None,
    ) -> tuple[Mask, dict[str, float]]:
        """Links over [source, target], and facts about their choice.

        With ``finer``, as in `direct_links`, significant links that are indirect are dropped.
        """
        if self.rule == "match-wiring" and wiring is None:
            raise UndefinedError("there is no wiring to match")
        candidates = candidate_links(can_receive, directed)
        links = np.zeros(candidates.shape, bool)
        targets = can_receive.nonzero()[0]
        if not len(targets) or len(links) == 1:
            return links, {"n_tied": 0, "shortfall": 0}
        tested = candidates.T[targets]
        bits, chosen = self._weigh(flow.into(targets), tested, finer, seed)
        facts: dict[str, float] = {}
        if chosen is None:
            density = self.density or 0.0
            if wiring is not None and self.rule == "match-wiring":
                n_possible = len(targets) * (len(wiring) - 1)
                density = np.count_nonzero(wiring & can_receive) / n_possible
            chosen, facts = _strongest(bits, int(density * len(bits) + 0.5), seed)
        # Transposed, the candidates come in the order of the tested links.
        links.T[candidates.T] = chosen
        if wiring is not None:
            wired = (wiring.T if directed else wiring | wiring.T)[candidates.T]
            facts |= _against_wiring(bits, chosen, wired)
        return (links if directed else links | links.T), facts

    def _weigh(
        self, flow: Flow, tested: Mask, finer: Flow | None, seed: int
    ) -> tuple[Floats, Mask | None]:
        """Each candidate's strength, and whether it is a link, unless a count decides that."""
        if self.tests_links:
            n_levels = self.estimator.n_levels
            verdict = self.test.judge(flow, tested, n_levels, seed)
            linked = tested & (verdict.adjusted <= self.test.alpha) & (verdict.bits > 0)
            if finer is not None:
                linked = direct_links(flow, finer, linked, self.test, n_levels, seed)
            return verdict.corrected[tested], linked[tested]
        # Rounding makes ties of values that are equal but come from different counts.
        bits = estimate(flow, self.estimator.corrected, seed)[tested].round(12)
        return bits, None if self.threshold is None else bits > self.threshold


def _strongest(bits: Floats, wanted: int, seed: int) -> tuple[Mask, dict[str, float]]:
    """The largest positive values, with a tie at the cut settled by lot."""
    from lesionlab.graphs.kernels import choose_strongest

    count = min(wanted, int(np.count_nonzero(bits > 0)))
    cut, chosen = np.partition(bits, -count)[-count] if count else np.inf, np.empty(len(bits), bool)
    n_tied = choose_strongest(bits, cut, count, seed, chosen)
    return chosen, {"n_tied": n_tied, "shortfall": wanted - count}


def _against_wiring(bits: Floats, chosen: Mask, wired: Mask) -> dict[str, float]:
    from lesionlab.graphs.kernels import count_wins

    n_chosen, n_wired, n_hits = map(np.count_nonzero, (chosen, wired, chosen & wired))
    n_pairs = n_wired * (len(bits) - n_wired)
    # A chance level is undefined where its score is, so that both average the same agents.
    return {
        "overlap": ratio(n_hits, n_chosen),
        "overlap_chance": n_wired / len(bits) if n_chosen else np.nan,
        "recall": ratio(n_hits, n_wired),
        "recall_chance": n_chosen / len(bits) if n_wired else np.nan,
        "auc": ratio(count_wins(np.sort(bits[wired]), np.sort(bits[~wired])), n_pairs),
        "auc_chance": 0.5 if n_pairs else np.nan,
    }
