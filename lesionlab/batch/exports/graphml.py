"""One GraphML file for each graph of each agent."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import igraph
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.batch.exports.source import Source
from lesionlab.core.files import replacing

_LINK = ("source", "target")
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
    """Selecting each graph through xarray would take longer than writing it."""
    batch = {str(dim): size for dim, size in block[name].sizes.items() if dim not in _LINK}
    nodes = block["source"].values
    block = block.reindex({dim: nodes for dim in ("target", "neuron") if dim in block.dims})

    def over_batch(array: xr.DataArray, *dims: str) -> NDArray[Any]:
        return array.variable.set_dims(batch | {dim: len(nodes) for dim in dims}).values

    matrices = over_batch(block[name], *_LINK)
    directed = over_batch(block.get("directed", xr.DataArray(True)))
    facts = {key: over_batch(block[key]) for key in (*batch, "birth") if key in block.coords}
    of_nodes = {key: over_batch(block[key], "neuron") for key in _NEURON_VARIABLES if key in block}
    of_links = {key: over_batch(weight, *_LINK) for key, weight in _weights(block).items()}
    for index in np.ndindex(*batch.values()):
        real = np.flatnonzero(~np.isnan(matrices[index]).all(axis=1))
        if not len(real):
            continue
        links = matrices[index][np.ix_(real, real)] > 0
        edges = np.argwhere(links if directed[index] else np.triu(links))
        graph = igraph.Graph(n=len(real), edges=edges.tolist(), directed=bool(directed[index]))
        graph.vs["name"] = list(map(str, nodes[real]))
        for key, values in of_nodes.items():
            graph.vs[key] = values[index][real].tolist()
        for key, values in of_links.items():
            graph.es[key] = values[index][tuple(real[edges].T)].tolist()
        for key, values in facts.items():
            graph[key] = values.item(index)
        yield "_".join(["agent", *(str(graph[dim]) for dim in batch)]), graph


def _weights(block: xr.Dataset) -> dict[str, xr.DataArray]:
    if "weight" not in block:
        return {}
    weight = block["weight"]
    if "stage" not in weight.dims:
        return {"weight": weight}
    return {f"weight_{stage}": weight.sel(stage=stage) for stage in weight["stage"].values}
