"""Join several runs along a labelled ``run`` dimension."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import InputError
from lesionlab.core.padding import check_one_clock
from lesionlab.schema.models import joint_model


def run_labels(locations: Sequence[Location]) -> list[str]:
    """The stores' names, with as many of their folders as it takes to tell them apart."""
    paths = [place.address.removesuffix(".zarr").replace(os.sep, "/") for place in locations]
    for depth in range(1, max(path.count("/") for path in paths) + 2):
        labels = ["-".join(path.split("/")[-depth:]) for path in paths]
        if len(set(labels)) == len(labels):
            return labels
    raise InputError(f"A store is listed twice in {', '.join(map(str, locations))}.")


def run_coordinates(facts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """``run``, ``seed``, ``condition`` and ``twin_of``, from each run's attributes."""
    label_of = {
        attrs.get(name, label): label
        for name in ("source_id", "id")
        for label, attrs in facts.items()
    } | {label: label for label in facts}
    runs = facts.values()
    return {
        "run": np.array(list(facts), object),
        "seed": ("run", np.array([attrs.get("seed", np.nan) for attrs in runs])),
        "condition": ("run", np.array([str(attrs.get("condition", "")) for attrs in runs], object)),
        "twin_of": ("run", np.array([label_of.get(a.get("twin_of"), "") for a in runs], object)),
    }


def check_same_units(layouts: Iterable[GroupLayout]) -> None:
    units = {one.arrays["birth"].attrs.get("units") for one in layouts if "birth" in one.arrays}
    if len(units) > 1:
        raise InputError(
            f"The runs count time in different units ({', '.join(sorted(map(str, units)))}). "
            "Open and analyse each kind of run on its own."
        )


def join_runs(
    groups: Mapping[str, StoredGroup], facts: Mapping[str, Mapping[str, Any]]
) -> xr.Dataset:
    """One dataset in which ``present`` tells each run's agents from padding."""
    layouts = [group.layout for group in groups.values()]
    check_same_units(layouts)
    widths = {
        dim: max(other.sizes.get(dim, 0) for other in layouts)
        for layout in layouts
        for dim in layout.positional
    }
    ids = {run: g.column("agent") for run, g in groups.items() if "agent" in g.layout.extents}
    if len({column.dtype.hasobject for column in ids.values()}) > 1:
        raise InputError(
            "Some of the runs number their agents and some name them. Open them apart."
        )
    agents = np.unique(np.concatenate(list(ids.values()))) if ids else np.empty(0, int)
    runs = [
        group.lazy(widths, agents).assign_coords(
            present=("agent", np.isin(agents, ids.get(run, [])))
        )
        for run, group in groups.items()
    ]
    clocks = [run.indexes["time"] for run in runs if "time" in run.indexes]
    if clocks:
        check_one_clock(reduce(pd.Index.union, clocks), clocks)
    # As data, coordinates that belong to agents are padded and stacked like everything else.
    own = sorted(
        {str(n) for run in runs for n, c in run.coords.items() if "agent" in c.dims} - {"agent"}
    )
    text = {name: "" for layout in layouts for name, a in layout.arrays.items() if a.padding == ""}
    joined = xr.concat(
        [run.reset_coords([name for name in own if name in run.coords]) for run in runs],
        "run",
        data_vars="all",
        coords="minimal",
        compat="override",
        join="outer",
        fill_value=text | {"input_lag": 1},
        combine_attrs="drop_conflicts",
    )
    for dim, labels in runs[0].indexes.items():
        # An outer join sorts, which would scramble text labels such as incept, birth, death.
        if labels.dtype.kind == "O" and not joined.indexes[dim].equals(labels):
            order = dict.fromkeys(label for run in runs for label in run.indexes.get(dim, ()))
            joined = joined.sel({dim: list(order)})
    for name in ("seed", "condition", "twin_of"):
        joined.attrs.pop(name, None)
    joined.attrs |= joint_model(layout.attrs for layout in layouts)
    coords = run_coordinates({label: facts[label] for label in groups})
    # A variable of the user's own, such as a condition for each agent, keeps its name.
    coords = {name: labels for name, labels in coords.items() if name not in joined.variables}
    return joined.set_coords(own).assign_coords(coords)
