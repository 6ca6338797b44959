"""The structural and functional networks of one agent."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.graphs.labels import among, unpadded
from lesionlab.graphs.rules import Rule, against_wiring
from lesionlab.graphs.stretches import shortened
from lesionlab.information.flow import Series
from lesionlab.information.links.direct import DirectLinks, direct_links
from lesionlab.information.links.pairwise import LinkTest
from lesionlab.information.links.possible import candidate_links
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import Life
from lesionlab.information.surrogates import estimate

Kind = Literal["structural", "mi", "te", "direct"]
DIRECTED = {"structural": True, "mi": False, "te": True, "direct": True}


class Network(NamedTuple):
    """Links among ``nodes``, which are positions in the padded arrays."""

    nodes: Indices
    links: Mask
    facts: dict[str, float]
    delay: Indices | None = None


@dataclass(frozen=True)
class Inference:
    """The options of `networks`, checked once. ``order`` lists positions by rising label."""

    estimator: Estimator
    rule: Rule
    test: LinkTest
    max_lag: int
    inputs_receive: bool
    keeps_inputs: bool
    requires_stretch: bool
    kinds: tuple[Kind, ...]
    order: Indices

    def can_receive(self, is_input: Mask) -> Mask:
        return np.ones_like(is_input) if self.inputs_receive else ~is_input

    def networks(
        self,
        is_input: Mask,
        seed: int,
        wiring: Array | None = None,
        activation: Array | None = None,
        follows: Mask | None = None,
        input_lag: Array | None = None,
        stimulus: Array | None = None,
        stretch: float = np.nan,
    ) -> tuple[list[Network | str], float]:
        """For each kind, the network or the reason that there is none; and the steps used."""
        order = self.order[self.order < len(is_input)]
        order = order if self.keeps_inputs else order[~is_input[order]]
        found: dict[str, Network | str] = {}
        structure, activity = None, None
        if wiring is not None:
            try:
                found["structural"] = structure = Network(*unpadded(wiring, order), {})
                order = structure.nodes
            except UndefinedError as error:
                found["structural"] = str(error)
        for kind in self.kinds:
            if kind == "structural" or activation is None or follows is None:
                continue
            try:
                if activity is None:
                    life = _of_nodes(Life.of(activation, follows), order, len(is_input))
                    life = shortened(life, float(stretch), self.requires_stretch)
                    activity = _Activity(self, life, is_input, input_lag, stimulus, seed)
                found[kind] = activity.network(kind, structure)
            except UndefinedError as error:
                found[kind] = str(error)
        n_steps = np.nan if activity is None else len(activity.life.steps)
        return [found[kind] for kind in self.kinds], n_steps


def _of_nodes(life: Life, order: Indices, n_positions: int) -> Life:
    if np.array_equal(life.neurons, order):
        return life
    column = np.full(n_positions, -1)
    column[life.neurons] = np.arange(len(life.neurons))
    nodes = order[column[order] >= 0]
    if not len(nodes):
        raise UndefinedError("no activation was recorded for any node")
    return life.of_columns(column[nodes])


@dataclass
class _Activity:
    """One agent's life, and the work on it that its functional networks share."""

    options: Inference
    life: Life
    is_input: Mask
    input_lag: Array | None
    stimulus: Array | None
    seed: int
    prepared: Prepared | None = None
    series: Series | None = None
    direct: DirectLinks | None = None

    def network(self, kind: Literal["mi", "te", "direct"], structure: Network | None) -> Network:
        nodes, rule, directed = self.life.neurons, self.options.rule, DIRECTED[kind]
        wiring = None if structure is None else structure.links
        if structure is not None and len(nodes) < len(structure.nodes):
            wiring = among(structure.links, np.isin(structure.nodes, nodes).nonzero()[0])
        can_receive = self.options.can_receive(self.is_input[nodes])
        candidates = candidate_links(can_receive, directed)
        links, delay = np.zeros_like(candidates), None
        facts: dict[str, float] = {}
        if not candidates.any():
            return Network(nodes, links, {"n_tied": 0, "shortfall": 0})
        if kind == "direct" or (kind == "te" and rule.rule == "conditional"):
            links, scores, delay = self._direct(can_receive)
        elif rule.tests_links:
            lags = self._lags(self.options.estimator) if directed else 0
            verdict = self.options.test.links(
                self._prepared(), self.options.estimator, kind, candidates, lags, self.seed
            )
            links, scores = verdict.significant, verdict.score
        else:
            scores = self._bits(directed, can_receive)
            # Transposed, a target's candidates stand together, which is the order of the lot.
            bits = scores.T[candidates.T]
            links.T[candidates.T], facts = rule.choose(bits, can_receive, wiring, self.seed)
        if wiring is not None:
            wired = wiring if directed else wiring | wiring.T
            facts |= against_wiring(scores[candidates], links[candidates], wired[candidates])
        return Network(nodes, links if directed else links | links.T, facts, delay)

    def _lags(self, estimator: Estimator) -> Indices:
        return estimator.source_lags(self.life.neurons, self.is_input, self.input_lag)

    def _prepared(self) -> Prepared:
        self.prepared = self.prepared or Prepared.of(self.life, self.stimulus)
        return self.prepared

    def _direct(self, can_receive: Mask) -> DirectLinks:
        options, test = self.options, self.options.test
        self.direct = self.direct or direct_links(
            self._prepared(),
            can_receive,
            self._lags(replace(options.estimator, lag=1)),
            options.max_lag,
            test.alpha,
            test.correction,
        )
        return self.direct

    def _bits(self, directed: bool, can_receive: Mask) -> Floats:
        """The plain estimates over [source, target], for the targets that can receive."""
        estimator = self.options.estimator
        series = self.series = self.series or estimator.series(self.life, self.seed)
        if directed:
            flow = estimator.transfer(series, self.is_input, self.input_lag)
        else:
            flow = series.flow(0, 0)
        targets = can_receive.nonzero()[0]
        bits = np.empty((len(can_receive),) * 2)
        # Rounding makes ties of values that are equal but come from different counts.
        bits[targets] = estimate(flow.into(targets), estimator.corrected, self.seed).round(12)
        return bits.T
