"""Describe a store in a few lines of text."""

import json
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from lesionlab.archive.format.catalogue import Catalogue, holds_results, is_ours
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import root_group
from lesionlab.archive.packing import BOOKKEEPING


def describe(path: StorePath) -> str:
    location = Location.of(path)
    groups = [root_group(location)]
    kind = "a plain dataset, which lesionlab did not write"
    if is_ours(location):
        catalogue = Catalogue.read(location)
        state = "finished" if catalogue.finished else "UNFINISHED (being written, or stopped early)"
        kind = "results" if holds_results(catalogue.attrs) else "archive"
        kind = f"{kind}, format {catalogue.version}, {state}"
        groups += [catalogue.stored(location, name) for name in catalogue.groups if name]
    lines = [f"{location}", kind, ""]
    lines += [
        _fact(name, value)
        for name, value in groups[0].layout.attrs.items()
        if name not in ("state", *BOOKKEEPING) and value not in ("", "{}")
    ]
    for group in groups:
        if group.layout.arrays:
            lines += ["", *_group_lines(group)]
    return "\n".join(lines)


def _fact(name: str, value: Any) -> str:
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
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
