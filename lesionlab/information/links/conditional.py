"""Greedy conditional transfer entropy, which tells direct links from indirect ones."""

from dataclasses import dataclass, replace

import numpy as np

from lesionlab.core.aliases import Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.information.flow import Flow
from lesionlab.information.surrogates import LinkTest


@dataclass
class _Conditioned(Flow):
    """A flow whose context has ``surplus`` times the states that the declared levels would give."""

    surplus: float = 1

    def degrees_of_freedom(self, n_levels: int | None) -> float:
        return super().degrees_of_freedom(n_levels) * self.surplus


def direct_links(
    flow: Flow, finer: Flow, linked: Mask, test: LinkTest, n_levels: int | None, seed: int
) -> Mask:
    """Those of ``linked[target, source]`` that the target's other sources do not explain.

    ``finer`` is the same flow with more levels, which a source has once it is in the condition.
    Coarse levels hold too little of a source to explain what passes through it.
    """
    direct = linked.copy()
    test = replace(test, correction="max")
    for target in np.flatnonzero(linked.sum(axis=1) > 1):
        # A random order settles exact ties, as between duplicates, without regard to position.
        sources = np.random.default_rng([seed, int(target)]).permutation(
            np.flatnonzero(linked[target])
        )
        own = replace(flow.into(slice(target, target + 1)), source=flow.source[:, sources])
        conditions = replace(finer, source=finer.source[:, sources])
        direct[target] = False
        direct[target, sources[_select(own, conditions, test, n_levels, seed)]] = True
    return direct


def _select(flow: Flow, finer: Flow, test: LinkTest, n_levels: int | None, seed: int) -> list[int]:
    """Add the strongest source while it is significant; then drop any that later ones explain."""

    def best(candidates: list[int], given: list[int]) -> tuple[int, bool]:
        rest = _Conditioned(
            flow.source[:, candidates],
            flow.target,
            (*flow.context, *(finer.source[:, [at]] for at in given)),
            finer.n_levels if given else flow.n_levels,
            surplus=((finer.n_levels or 1) / (flow.n_levels or 1)) ** len(given),
        )
        try:
            verdict = test.judge(rest, np.ones((1, len(candidates)), bool), n_levels, seed)
        except UndefinedError:  # The life cannot support a larger condition.
            return candidates[0], False
        top = int(verdict.corrected.argmax())
        return candidates[top], bool(verdict.adjusted[0, top] <= test.alpha)

    left = list(range(flow.source.shape[1]))
    chosen: list[int] = []
    while left:
        source, significant = best(left, chosen)
        if chosen and not significant:
            break
        chosen.append(source)
        left.remove(source)
    for source in chosen[:-1]:
        others = [other for other in chosen if other != source]
        if not best([source], others)[1]:
            chosen = others
    return chosen
