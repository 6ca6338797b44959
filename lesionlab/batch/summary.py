"""Describe a store in a few lines of text."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from lesionlab.archive.format.catalogue import FORMAT_VERSION, Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import holds_results


def describe(path: StorePath) -> str:
    location = Location.of(path)
    catalogue = Catalogue.read(location)
    kind = "results" if holds_results(catalogue) else "archive"
    state = "finished" if catalogue.finished else "UNFINISHED (being written, or stopped early)"
    lines = [f"{location}", f"{kind}, format {FORMAT_VERSION}, {state}", ""]
    lines += [
        _fact(name, value)
        for name, value in catalogue.attrs.items()
        if name != "state" and value not in ("", "{}")
    ]
    for layout in catalogue.groups.values():
        if layout.arrays:
            lines += ["", *_group_lines(StoredGroup(location, layout))]
    return "\n".join(lines)


def _fact(name: str, value: Any) -> str:
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, dict):
        value = ", ".join(value if name == "runs" else (f"{k}={v}" for k, v in value.items()))
    return textwrap.fill(f"{name}: {value}", 100, subsequent_indent="  ", max_lines=8)


def _group_lines(group: StoredGroup) -> Iterator[str]:
    layout = group.layout
    sizes = ", ".join(f"{dim} {size:,}" for dim, size in layout.sizes.items())
    yield f"{layout.path or 'dimensions'}: {sizes}"
    if "birth" in layout.names_along("agent"):
        births = group.column("birth")
        if np.isfinite(births).any():
            units = layout.arrays["birth"].attrs.get("units", "time")
            yield f"  born from {units} {np.nanmin(births):,g} to {np.nanmax(births):,g}"
    names = [name for name in layout.arrays if name not in layout.sizes]
    for name in names:
        array = layout.arrays[name]
        yield f"  {name:<{max(map(len, names))}}  {array.dtype:<7}  {', '.join(array.dims)}"
