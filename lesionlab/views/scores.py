"""What weights, centrality and information each say about the elements of one brain.

Every view gives each link a value. An element's score is the sum over the links that its lesion
disturbs, so neurons, groups, synapses and bundles of synapses are all on one scale.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.graphs.graph import Graph
from lesionlab.information.flow import Series
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import Life
from lesionlab.information.surrogates import estimate

# Each view's family, and the variables that it needs.
VIEWS = {
    "weight": ("weights", {"weight"}),
    "drive": ("weights", {"weight", "activation"}),
    "degree": ("centrality", {"wiring"}),
    "betweenness": ("centrality", {"wiring"}),
    "mutual_information": ("information", {"activation"}),
    "transfer_entropy": ("information", {"activation"}),
}


def available_views(variables: Collection[str]) -> list[str]:
    return [view for view, (_, needs) in VIEWS.items() if needs.issubset(variables)]


@dataclass(frozen=True)
class Scorer:
    views: list[str]
    estimator: Estimator

    def score(
        self,
        element_member: Array,
        is_input: Mask,
        seed: int,
        element_source: Array | None = None,
        element_target: Array | None = None,
        wiring: Array | None = None,
        weight: Array | None = None,
        activation: Array | None = None,
        follows: Mask | None = None,
        input_lag: Array | None = None,
    ) -> dict[str, Floats]:
        values = {} if wiring is None else _structure(wiring, weight)
        if activation is not None and follows is not None:
            with suppress(UndefinedError):  # A life too short for some views still has the others.
                series = self.estimator.prepared(activation, follows, seed)
                values |= _drive(series.life, weight)
                values |= self._information(series, is_input, input_lag, seed)
        members = element_member == 1
        sources = targets = np.zeros_like(members)
        if element_source is not None and element_target is not None:
            sources, targets = element_source == 1, element_target == 1
        is_link = sources.any(axis=1)
        scores = np.full((len(self.views), len(members)), np.nan)
        for row, view in zip(scores, self.views, strict=True):
            if view in values:
                links = values[view]
                wired = links if wiring is None else np.where(np.abs(wiring) > 0, links, np.nan)
                row[~is_link] = _sums(links, members[~is_link], np.ones_like(members[~is_link]))
                row[is_link] = _sums(wired, sources[is_link], targets[is_link])
        return {"view_score": scores}

    def _information(
        self, series: Series, is_input: Mask, input_lag: Array | None, seed: int
    ) -> dict[str, Floats]:
        life = series.life
        flows = {
            "mutual_information": series.flow(0, 0),
            "transfer_entropy": self.estimator.transfer(series, is_input, input_lag),
        }
        targets = np.flatnonzero(~is_input[life.neurons])
        values = {}
        for view, flow in flows.items() if len(targets) else ():
            bits = values[view] = np.full((len(is_input),) * 2, np.nan)
            measured = estimate(flow.into(targets), self.estimator.corrected, seed)
            bits[np.ix_(life.neurons, life.neurons[targets])] = measured.T
            np.fill_diagonal(bits, np.nan)
        return values


def _structure(wiring: Array, weight: Array | None) -> dict[str, Floats]:
    # A synapse can have the weight 0, and then lies on no path.
    strength = np.abs(np.sign(wiring) if weight is None else weight).astype(np.float64)
    links = np.isfinite(strength) & (strength > 0)
    np.fill_diagonal(links, False)
    graph = Graph(links, directed=True)
    betweenness = np.where(np.isnan(strength), np.nan, 0.0)
    if links.any():
        lengths = strength[links].max() / strength[links]
        betweenness[links] = graph.igraph.edge_betweenness(weights=lengths.tolist())
    return {"weight": strength, "degree": np.abs(np.sign(wiring)), "betweenness": betweenness}


def _drive(life: Life, weight: Array | None) -> dict[str, Floats]:
    if weight is None:
        return {}
    variation = np.full(len(weight), np.nan)
    variation[life.neurons] = life.values[life.samples(0)].std(axis=0, dtype=np.float64)
    return {"drive": np.abs(weight) * variation[:, None]}


def _sums(links: Floats, sources: Mask, targets: Mask) -> Floats:
    """For each element, the sum from its sources to its targets; NaN if no value is known."""
    known = links == links
    totals, counts = (
        ((sources @ part) * targets).sum(axis=1)
        for part in (np.where(known, links, 0), 1.0 * known)
    )
    return np.where(counts > 0, totals, np.nan)
