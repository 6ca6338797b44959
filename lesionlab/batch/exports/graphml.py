"""One GraphML file for each graph of each agent.

igraph's writer is not used, because it ends the process when a write fails.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.batch.exports.source import Source
from lesionlab.core.errors import InputError
from lesionlab.core.files import replacing

_LINK = ("source", "target")
_NEURON_VARIABLES = ("role", "neuron_group", "bias", "neuron_id")
_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")

_Attributes = Mapping[str, NDArray[Any]]


def write_graphml(
    source: Source, names: list[str], stem: Path, *, every: int, overwrite: bool
) -> list[Path]:
    provenance = json.loads(source.provenance)
    written = []
    for run in source.runs:
        folder = stem / run if len(source.runs) > 1 else stem
        facts = json.dumps(provenance | {"runs": {run: provenance["runs"][run]}, "variables": {}})
        for block in source.blocks(run, [*names, "weight", "delay", *_NEURON_VARIABLES], every):
            for label, text in _graphs(block, names[0], facts):
                written.append(folder / f"{quote(label, safe='')}.graphml")
                with replacing(written[-1], overwrite=overwrite) as path:
                    path.write_text(text, encoding="utf-8")
    # Left from an earlier export, they would pass for part of this one.
    for stale in set(stem.rglob("agent_*.graphml") if overwrite else ()) - set(written):
        stale.unlink()
    return written


def _graphs(block: xr.Dataset, name: str, provenance: str) -> Iterator[tuple[str, str]]:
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
    of_links = {key: over_batch(weight, *_LINK) for key, weight in _of_links(block).items()}
    for index in np.ndindex(*batch.values()):
        real = np.flatnonzero(~np.isnan(matrices[index]).all(axis=1))
        if not len(real):
            continue
        links = matrices[index][np.ix_(real, real)] > 0
        edges = np.argwhere(links if directed[index] else np.triu(links))
        of_graph = {key: values[(*index, None)] for key, values in facts.items()}
        text = _document(
            edges,
            bool(directed[index]),
            graph=of_graph | {"provenance": np.array([provenance], object)},
            node={"name": nodes[real].astype(str)}
            | {key: values[index][real] for key, values in of_nodes.items()},
            edge={key: values[index][tuple(real[edges].T)] for key, values in of_links.items()},
        )
        yield "_".join(["agent", *(str(of_graph[dim][0]) for dim in batch)]), text


def _of_links(block: xr.Dataset) -> dict[str, xr.DataArray]:
    found = {name: block[name] for name in ("weight", "delay") if name in block}
    if "weight" in found and "stage" in found["weight"].dims:
        weight = found.pop("weight")
        found |= {f"weight_{stage}": weight.sel(stage=stage) for stage in weight["stage"].values}
    return found


def _document(edges: NDArray[np.intp], directed: bool, **attributes: _Attributes) -> str:
    """``attributes`` has those of the ``graph``, of each ``node`` and of each ``edge``."""
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
    ]
    data = {}
    for scope, columns in attributes.items():
        cells = []
        for name, values in columns.items():
            key, kind = f"{scope[0]}_{name}", _TYPES.get(values.dtype.kind, "string")
            lines.append(
                f'<key id={quoteattr(key)} for="{scope}" attr.name={quoteattr(name)} '
                f'attr.type="{kind}"/>'
            )
            cells.append(_cells(quoteattr(key), values, kind))
        data[scope] = list(map("".join, zip(*cells, strict=True))) or [""] * len(edges)
    lines.append(f'<graph edgedefault="{"directed" if directed else "undirected"}">')
    lines += data["graph"]
    lines += [f'<node id="n{node}">{text}</node>' for node, text in enumerate(data["node"])]
    lines += [
        f'<edge source="n{source}" target="n{target}">{text}</edge>'
        for source, target, text in zip(*edges.T.tolist(), data["edge"], strict=True)
    ]
    return "\n".join([*lines, "</graph>", "</graphml>", ""])


def _cells(key: str, values: NDArray[Any], kind: str) -> list[str]:
    items = values.tolist()
    if kind == "string":
        items = [escape(str(item)) for item in items]
        if unfit := [item for item in items if _CONTROL_CHARACTER.search(item)]:
            raise InputError(
                f"GraphML cannot hold the control character in {unfit[0]!r}. "
                "Change the label, or export to Parquet."
            )
    return [f"<data key={key}>{item}</data>" if item == item else "" for item in items]
