"""Where each run's results lie in a results store.

One run has the groups ``ANALYSIS``, and several have ``ANALYSIS/RUN``. Many small runs would make
a file for every variable of every run, so they share *packs*: groups whose rows are the agents of
several runs, which the coordinates ``run_slot`` and ``agent_id`` tell apart.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.stored import StoredGroup

PACK_PREFIX = "pack-"
SLOT, AGENT_ID = "run_slot", "agent_id"
# The attributes by which a job knows its runs again.
BOOKKEEPING = ("slots", "packs", "surveys", "archive_marks", "lesion_marks", "archive_mark")


def stored_results(
    location: Location, catalogue: Catalogue, slots: Mapping[str, str] | None = None
) -> dict[str, dict[str, StoredGroup]]:
    """The groups of a results store, by analysis and then by run.

    A run's slot is the label that it had at first. Its archive may have been renamed since.
    """
    if slots is None:
        renamed = json.loads(catalogue.attrs.get("slots", "{}"))
        slots = {
            run: renamed.get(run, run) for run in json.loads(catalogue.attrs.get("runs", "{}"))
        }
    by_slot: dict[str, dict[str, StoredGroup]] = {}
    for path, layout in catalogue.groups.items():
        analysis, _, slot = path.partition("/")
        if analysis:
            group = catalogue.stored(location, path)
            slot = slot or next(iter(slots.values()))
            found = _unpacked(group) if SLOT in layout.arrays else [(slot, group)]
            by_slot.setdefault(analysis, {}).update(found)
    return {
        analysis: {run: groups[slot] for run, slot in slots.items() if slot in groups}
        for analysis, groups in by_slot.items()
    }


def packed(results: xr.Dataset, slot: str) -> xr.Dataset:
    """One run's results as rows of a pack."""
    ids = results["agent"].variable.to_base_variable()
    slots = xr.Variable("agent", np.full(ids.size, slot, object), fastpath=True)
    return results.drop_vars("agent").assign_coords({AGENT_ID: ids, SLOT: slots})


def _unpacked(pack: StoredGroup) -> Iterator[tuple[str, StoredGroup]]:
    ids, slots = pack.column(AGENT_ID), pack.column(SLOT)
    layout = pack.layout.copy()
    layout.arrays["agent"] = layout.arrays[AGENT_ID]
    layout.remove(AGENT_ID)
    layout.remove(SLOT)
    guests = {**pack.guests, "agent": xr.Variable("agent", ids, fastpath=True)}
    for slot, rows in pd.Series(slots).groupby(slots).indices.items():
        own = replace(layout, sizes=layout.sizes | {"agent": len(rows)})
        yield str(slot), StoredGroup(pack.location, own, guests, np.asarray(rows))
