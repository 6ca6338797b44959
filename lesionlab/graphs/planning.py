"""From the arguments of `networks` and `topology` to a kernel over agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.graphs.inference import DIRECTED, Inference, Kind
from lesionlab.graphs.labels import label_order
from lesionlab.graphs.rules import COUNTS, WIRING_SCORES, Rule, RuleName
from lesionlab.graphs.stretches import Stretch, stretch_input
from lesionlab.information.links.direct import MAX_LAG
from lesionlab.information.links.pairwise import LinkTest
from lesionlab.information.links.preparation import stimulus_input
from lesionlab.information.options import Estimator
from lesionlab.information.series.inputs import Inputs, lag_input, life_inputs, role_input
from lesionlab.inputs import Data, as_dataset, is_graph, require
from lesionlab.mapping import OK, Kernel, Lock, map_agents
from lesionlab.mapping.nodes import on_shared_nodes

Recipe = Literal["default", "paper"]
Nodes = Literal["all", "processing"]

_BRIEF_LIFE = 10_000  # Up to here, counting takes less time than the graphs do.


@dataclass(frozen=True)
class Plan:
    """Checked options, the arrays that they need, and the ``arguments`` to record."""

    inference: Inference
    inputs: Inputs
    labels: Array
    arguments: dict[str, Any]

    @classmethod
    def of(
        cls,
        data: Data,
        estimator: Estimator,
        test: LinkTest,
        *,
        only: Kind | Sequence[Kind] | None,
        rule: RuleName | None,
        density: float | None,
        threshold: float | None,
        recipe: Recipe,
        nodes: Nodes,
        max_lag: int,
        stretch: Stretch,
        weighted: bool = False,
        stage: str = "birth",
    ) -> Self:
        check_choice("recipe", recipe, get_args(Recipe))
        check_choice("nodes", nodes, get_args(Nodes))
        check_choice("weighted", weighted, (True, False))
        check_count("max_lag", max_lag, maximum=MAX_LAG)
        test.check_fits(estimator)
        dataset = as_dataset(data, "wiring" if is_graph(data) else "activation")
        is_paper = recipe == "paper"
        stretch = None if is_paper and stretch == "matched" else stretch
        inputs: Inputs = {}
        if weighted:
            inputs["weight"] = inputs["wiring"] = matrix_input(dataset, "weight", stage)
        if "wiring" in dataset:
            inputs["wiring"] = matrix_input(dataset, "wiring", stage)
        has_life = "activation" in dataset or not inputs
        kinds = _kinds(only, "wiring" in inputs, has_life, is_paper)
        if kinds != ("structural",):
            inputs = life_inputs(dataset) | inputs | stimulus_input(dataset)
            inputs |= stretch_input(dataset, stretch) | ({} if is_paper else lag_input(dataset))
        needs_roles = nodes != "all" or estimator.input_lag not in (None, "stored")
        inputs, labels = on_shared_nodes(inputs | role_input(dataset, required=needs_roles))

        if rule == "match-wiring" and "wiring" not in inputs:
            raise InputError("rule='match-wiring' needs the variable 'wiring'; try 'significance'.")
        rule = rule or _implied_rule(density, threshold, is_paper and "wiring" in inputs)
        chooser = Rule(rule, density, threshold)
        inference = Inference(
            estimator,
            chooser,
            test,
            max_lag,
            inputs_receive=is_paper,
            keeps_inputs=nodes == "all",
            requires_stretch=stretch not in (None, "matched"),
            kinds=kinds,
            order=label_order(labels),
        )
        arguments: dict[str, Any] = {
            "only": only,
            "recipe": recipe,
            "nodes": nodes,
            "max_lag": max_lag,
        }
        arguments |= {"stretch": stretch, **vars(chooser), **vars(test), **estimator.recorded()}
        return cls(inference, inputs, labels, arguments)

    def run(self, kernel: Kernel, outputs: Mapping[str, Sequence[str]], seed: int) -> xr.Dataset:
        """Map a kernel that gives these outputs, and the facts of each network."""
        inputs, kinds, rule = self.inputs, self.inference.kinds, self.inference.rule
        facts, steps = ["status"], 0
        if "activation" in inputs:
            outputs, steps = {**outputs, "stretch": ()}, inputs["activation"][0].sizes["time"]
            if "wiring" in inputs:
                facts += WIRING_SCORES
            if rule.counts_links:
                facts += COUNTS
        coords = {"network": np.array(kinds, object)}
        if "wiring" not in inputs and "adjacency" in outputs:
            coords |= {"source": self.labels, "target": self.labels}
        is_brief = steps <= _BRIEF_LIFE and not rule.tests_links and "direct" not in kinds
        outputs = {**outputs, **dict.fromkeys(facts, ("network",))}
        lock: Lock = "held" if is_brief else "shared"
        results = map_agents(kernel, inputs, outputs, coords=coords, seed=seed, lock=lock)
        results = results.set_coords(["stretch"] if "stretch" in outputs else [])
        return results.assign_coords(directed=("network", [DIRECTED[kind] for kind in kinds]))


def matrix_input(dataset: xr.Dataset, name: str, stage: str) -> tuple[xr.DataArray, list[str]]:
    """A variable over ``source, target``, at one stage of life if it has several."""
    (matrix,) = require(dataset, name)
    if "stage" in matrix.dims:
        check_choice("stage", stage, matrix["stage"].values.tolist())
        matrix = matrix.sel(stage=stage, drop=True)
    return matrix, ["source", "target"]


def _kinds(
    only: Kind | Sequence[Kind] | None, has_wiring: bool, has_life: bool, is_paper: bool
) -> tuple[Kind, ...]:
    possible = [
        kind for kind in get_args(Kind) if (has_wiring if kind == "structural" else has_life)
    ]
    if only is None:
        return tuple(kind for kind in possible if not (is_paper and kind == "direct"))
    asked = np.atleast_1d(np.asarray(only, object)).tolist()
    for kind in asked or [None]:
        check_choice("With these variables, a network in only", kind, possible)
    return tuple(kind for kind in possible if kind in asked)


def _implied_rule(density: float | None, threshold: float | None, matches: bool) -> RuleName:
    if density is not None:
        return "density"
    if threshold is not None:
        return "threshold"
    return "match-wiring" if matches else "significance"


def by_network(rows: Sequence[dict[str, float] | str]) -> dict[str, Any]:
    """Columns from each network's values, or from the reason that it has none."""
    status = [row if isinstance(row, str) else OK for row in rows]
    if OK not in status:
        raise UndefinedError("; ".join(dict.fromkeys(status)))
    values = [{} if isinstance(row, str) else row for row in rows]
    names = set().union(*values)
    table = np.array([[row.get(name, np.nan) for row in values] for name in names])
    return dict(zip(names, table, strict=True)) | {"status": np.array(status, object)}
