"""Take one agent's lesion table from a store, and say in words what a file or store held."""

import json
from pathlib import Path

import xarray as xr

from lesionlab.core.errors import InputError


def read_lesion_store(path: Path) -> xr.Dataset:
    """The table in a store of one agent, in memory and without padding."""
    from lesionlab.archive.opening import open_archive

    store = open_archive(path)
    if not {"intact", "performance"} <= set(store.data_vars):
        raise InputError(
            f"{path} holds no lesion experiments. Make some with `lesionlab lesion` or run_lesions."
        )
    if (agents := store.sizes.get("agent", 1)) != 1:
        raise InputError(
            f"{path} holds {agents:,} agents, and this command fits one. Lesion a single agent, or "
            "fit them all in Python with fca(open_archive(path))."
        )
    table = store[["intact", "performance"]].isel(agent=0, missing_dims="ignore").compute()
    return table.dropna("element", how="all", subset=["intact"])


def describe(table: xr.Dataset) -> str:
    """The table's size and, if it came from a file, how that was understood."""
    is_row = table["intact"].notnull().any("element")
    size = f"Read {int(is_row.sum()):,} rows of {table.sizes['element']:,} elements"
    if table.attrs.get("operation") != "read_lesion_table":
        return f"{size}."
    read = json.loads(table.attrs["arguments"])
    better = "lower" if read["deficit"] else "higher"
    lines = [
        f"{size}, where {'100%' if read['percent'] else '1'} is {read['ones'] or 'intact'}.",
        f"Score: {table.attrs['score_columns']} ({better} is better).",
    ]
    if table.attrs["ignored_columns"]:
        lines.append(f"Columns not used: {table.attrs['ignored_columns']}.")
    if table.attrs["dropped_rows"]:
        lines.append(f"Rows dropped for a missing value: {table.attrs['dropped_rows']:,}.")
    if gaps := int((table["performance"].isnull() & is_row).sum()):
        lines.append(f"Scores missing from single tasks, and left out of them: {gaps:,}.")
    return "\n".join(lines)
