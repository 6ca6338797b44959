"""The structural and functional networks of one agent."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.graphs.labels import among, unpadded
from lesionlab.graphs.rules import Rule
from lesionlab.information.flow import Series
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import Life

DIRECTED = {"structural": True, "mi": False, "te": True}


class Network(NamedTuple):
    """Links among ``nodes``, which are positions in the padded arrays."""

    nodes: Indices
    links: Mask
    facts: dict[str, float]


@dataclass(frozen=True)
class Inference:
    """The options of `networks`, checked once. ``order`` lists positions by rising label."""

    estimator: Estimator
    rule: Rule
    recipe: str
    nodes: str
    kinds: tuple[str, ...]
    order: Indices

    def can_receive(self, is_input: Mask) -> Mask:
        return np.ones_like(is_input) if self.recipe == "paper" else ~is_input

    def networks(
        self,
        is_input: Mask,
        seed: int,
        wiring: Array | None = None,
        activation: Array | None = None,
        follows: Mask | None = None,
    ) -> list[Network | str]:
        """For each kind, the network or the reason that there is none."""
        order = self.order if self.nodes == "all" else self.order[~is_input[self.order]]
        found: dict[str, Network | str] = {}
        structure = None
        if wiring is not None:
            try:
                found["structural"] = structure = Network(*unpadded(wiring, order), {})
                order = structure.nodes
            except UndefinedError as error:
                found["structural"] = str(error)
        if activation is not None and follows is not None:
            series = None
            for kind in ("mi", "te"):
                try:
                    series = series or self._series(Life.of(activation, follows), order)
                    found[kind] = self._functional(kind, series, is_input, structure, seed)
                except UndefinedError as error:
                    found[kind] = str(error)
        return [found[kind] for kind in self.kinds]

    def _series(self, life: Life, order: Indices) -> Series:
        if np.array_equal(life.neurons, order):
            return self.estimator.series(life)
        column = np.full(len(self.order), -1)
        column[life.neurons] = np.arange(len(life.neurons))
        nodes = order[column[order] >= 0]
        if not len(nodes):
            raise UndefinedError("no activation was recorded for any node")
        return self.estimator.series(life.of_columns(column[nodes]))

    def _functional(
        self, kind: str, series: Series, is_input: Mask, structure: Network | None, seed: int
    ) -> Network:
        nodes = series.life.neurons
        wiring = None if structure is None else structure.links
        if structure is not None and len(nodes) < len(structure.nodes):
            wiring = among(structure.links, np.isin(structure.nodes, nodes).nonzero()[0])
        flow = self.estimator.transfer(series, is_input) if kind == "te" else series.flow(0, 0)
        can_receive = self.can_receive(is_input[nodes])
        finer = None
        if kind == "te" and self.rule.rule == "conditional":
            finer = self.estimator.transfer(self.estimator.finer().series(series.life), is_input)
        links, facts = self.rule.infer(flow, DIRECTED[kind], can_receive, wiring, seed, finer)
        return Network(nodes, links, facts)
