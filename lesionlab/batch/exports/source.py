"""One dataset to export: an archive, or one analysis of one run."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from lesionlab import __version__
from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import check_finished, root_group
from lesionlab.archive.packing import BOOKKEEPING, stored_results


@dataclass(frozen=True)
class Source:
    """``runs`` has each run's group, by label; ``facts`` has the attributes of its archive."""

    name: str
    runs: dict[str, StoredGroup]
    facts: dict[str, dict[str, Any]]
    store_attrs: dict[str, Any]

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each data variable."""
        return {
            name: tuple(array.dims)
            for group in self.runs.values()
            for name, array in group.layout.arrays.items()
            if name not in group.layout.sizes and name not in group.layout.coordinates
        }

    @property
    def provenance(self) -> str:
        layouts = [group.layout for group in self.runs.values()]
        store = {k: v for k, v in self.store_attrs.items() if k not in ("runs", *BOOKKEEPING)}
        return json.dumps(
            {
                "exported_by": f"lesionlab {__version__}",
                "store": _unpacked(store),
                "analysis": _unpacked(layouts[0].attrs) if layouts[0].path else None,
                "runs": {run: _unpacked(self.facts[run]) for run in self.runs},
                "variables": {
                    name: array.attrs for layout in layouts for name, array in layout.arrays.items()
                },
            },
            indent=1,
        )

    def blocks(self, run: str, names: Collection[str], every: int = 1) -> Iterator[xr.Dataset]:
        """Variables that lead with one dimension, in memory, a block of rows at a time."""
        group = self.runs[run]
        layout = group.layout
        names = [name for name in names if name in layout.arrays]
        if not names:
            return
        if names[0] in layout.fixed_shapes:
            yield group.lazy()[names]
            return
        dim = layout.arrays[names[0]].dims[0]
        step = every if dim == "agent" else 1
        for rows in layout.spans(dim, 0, layout.sizes[dim]):
            positions = np.arange(rows.start + -rows.start % step, rows.stop, step)
            if len(positions):
                yield group.rows(dim, positions, names)


def sources_in(location: Location, label: str) -> dict[str, Source]:
    """A store's datasets, by analysis. An archive has one, called ``archive``."""
    archive = root_group(location)
    attrs = archive.layout.attrs
    check_finished(location, attrs)
    if attrs.get("operation") != "analyse":
        return {"archive": Source(label, {label: archive}, {label: attrs}, attrs)}
    return {
        analysis: Source(f"{label}_{analysis}", runs, json.loads(attrs["runs"]), attrs)
        for analysis, runs in stored_results(location, Catalogue.read(location)).items()
    }


def _unpacked(attrs: dict[str, Any]) -> dict[str, Any]:
    packed = ("settings", "arguments", "archives", "archive_ids", "lesion_ids", "lesion_stores")
    return {
        name: json.loads(value) if name in packed and str(value).startswith("{") else value
        for name, value in attrs.items()
    }
