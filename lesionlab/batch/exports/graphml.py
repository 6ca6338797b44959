"""One GraphML file for each graph of each agent."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import igraph
import numpy as np
import xarray as xr

from lesionlab.batch.exports.source import Source
from lesionlab.core.files import replacing

_NEURON_VARIABLES = ("role", "neuron_group", "bias")


def write_graphml(
    source: Source, names: list[str], stem: Path, *, every: int, overwrite: bool
) -> list[Path]:
    provenance = json.loads(source.provenance)
    written = []
    for run in source.runs:
        folder = stem / run if len(source.runs) > 1 else stem
        facts = json.dumps(provenance | {"runs": {run: provenance["runs"][run]}, "variables": {}})
        for block in source.blocks(run, [*names, "weight", *_NEURON_VARIABLES], every):
            for label, graph in _graphs(block, names[0]):
                graph["provenance"] = facts
                written.append(folder / f"{quote(label, safe='')}.graphml")
                with replacing(written[-1], overwrite=overwrite) as path:
                    graph.write_graphml(str(path), prefixattr=False)
    # Left from an earlier export, they would pass for part of this one.
    for stale in set(stem.rglob("agent_*.graphml") if overwrite else ()) - set(written):
        stale.unlink()
    return written


def _graphs(block: xr.Dataset, name: str) -> Iterator[tuple[str, Any]]:
    others = [dim for dim in block[name].dims if dim not in ("source", "target")]
    block = block.reindex(target=block.source.values)
    for index in np.ndindex(*(block.sizes[dim] for dim in others)):
        one = block.isel(dict(zip(others, index, strict=True)))
        labels = {str(dim): one[dim].item() for dim in others}
        graph = _graph(one, name)
        if graph.vcount():
            for key, value in labels.items():
                graph[key] = value
            if "birth" in one.coords:
                graph["birth"] = one.birth.item()
            yield "_".join(["agent", *map(str, labels.values())]), graph


def _graph(one: xr.Dataset, name: str) -> Any:
    matrix = one[name].transpose("source", "target").values
    real = np.flatnonzero(~np.isnan(matrix).all(axis=1))
    directed = bool(one.coords.get("directed", True))
    links = matrix[np.ix_(real, real)] > 0
    edges = np.argwhere(links if directed else np.triu(links))
    graph = igraph.Graph(n=len(real), edges=edges.tolist(), directed=directed)
    neurons = one.source.values[real]
    graph.vs["name"] = list(map(str, neurons))
    for variable in (variable for variable in _NEURON_VARIABLES if variable in one):
        graph.vs[variable] = one[variable].reindex(neuron=neurons).values.tolist()
    if "weight" in one:
        weight = one.weight if "stage" in one.weight.dims else one.weight.expand_dims(stage=[""])
        for stage in weight.stage.values:
            values = weight.sel(stage=stage).transpose("source", "target").values
            graph.es[f"weight_{stage}".rstrip("_")] = values[tuple(real[edges].T)].tolist()
    return graph
