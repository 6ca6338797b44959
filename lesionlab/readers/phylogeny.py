"""Read the phylogeny tables of the ALife Data Standards."""

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.errors import InputError
from lesionlab.readers.sheet import Sheet, Source, read_sheet
from lesionlab.schema import VARIABLES, described

_TIMES = {"origin_time": "birth", "destruction_time": "death"}
_ANCESTRY = ("ancestor_list", "ancestor_id")
_LARGEST_ID = 2**53  # Ids are padded as floats, which round above this.


def read_phylogeny(
    path: Source, *, units: str = "generation", decimal: str | None = None
) -> xr.Dataset:
    """Read who descends from whom, from a table in the ALife Data Standards.

    Parameters
    ----------
    path
        A CSV, TSV or Excel file, or a data frame. It needs the columns ``id`` and
        ``ancestor_list``, whose cells look like ``[3]``, ``[3, 7]`` or, for a founder, ``[NONE]``.
        A column ``ancestor_id``, in which a founder has its own id or -1, may replace the list.
    units
        What ``origin_time`` counts.
    decimal
        ``"."`` or ``","``, for a file whose numbers could be read either way.

    Returns
    -------
    ``parents`` for each ``agent``; ``birth`` and ``death`` from ``origin_time`` and
    ``destruction_time``; and the other columns, such as ``fitness``, under their own names.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [1, 2], "ancestor_list": ["[NONE]", "[1]"]})
    >>> read_phylogeny(table).parents.values.tolist()
    [[nan], [1.0]]
    """
    sheet = read_sheet(path, decimal=decimal)
    columns = {name.casefold().replace(" ", "_"): name for name in sheet.cells.columns}
    if "id" not in columns or not columns.keys() & set(_ANCESTRY):
        raise InputError(
            f"{sheet.path} needs the columns id and ancestor_list, not {list(sheet.cells)[:20]}."
        )
    ids = sheet.numbers(columns["id"])
    sheet.refuse(columns["id"], ~_is_id(ids), "is no id, which is a whole number below 2**53.")
    sheet.refuse(columns["id"], pd.Index(ids).duplicated(), "stands twice.")
    if "ancestor_list" in columns:
        parents = _listed_parents(sheet, columns["ancestor_list"])
    else:
        given = sheet.numbers(columns["ancestor_id"])
        parents = np.where((given == ids) | (given < min(ids.min(), 0)), np.nan, given)[:, None]
    variables = {"parents": xr.Variable(("agent", "parent"), parents)}
    for key, name in columns.items():
        if key in _TIMES:
            # Some programs give the living a time of destruction that is infinite.
            is_alive = sheet.cells[name].str.lower().isin(["inf", "infinity"])
            sheet.is_text[name] &= ~is_alive.to_numpy()
            variables[_TIMES[key]] = xr.Variable("agent", sheet.numbers(name), {"units": units})
        elif key not in ("id", *_ANCESTRY) and not key.startswith("(column"):
            # As numbers, bit strings would lose their leading zeros, and hashes their last digits.
            is_code = (
                sheet.cells[name].astype("string[pyarrow]").str.fullmatch(r"0\d+|\d{16,}").any()
            )
            values = sheet.text(name) if is_code else sheet.typed(name)
            values = np.where(pd.isna(values), "", values) if values.dtype == object else values
            variables[_own_name(name)] = xr.Variable("agent", values)
    dataset = xr.Dataset(variables, {"agent": ids.astype(np.int64)})
    return described(dataset.set_coords("birth") if "birth" in dataset else dataset)


def _listed_parents(sheet: Sheet, name: str) -> Floats:
    cells = sheet.cells[name].astype("string[pyarrow]")
    lists = cells.str.replace(r"(?i)none|null|[\[\]\"']", "", regex=True).str.strip()
    is_list = lists.str.fullmatch(r"(\d{1,16}([,; ]+\d{1,16})*)?")
    sheet.refuse(name, ~is_list, "is no list of ids, such as [3, 7] or [NONE].")
    parts = lists.str.split("[,; ]+", regex=True, expand=True)
    return parts.where(parts != "").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


def _own_name(name: str) -> str:
    """A column cannot pose as a variable of the data model that means something else."""
    if name.casefold() == "fitness":
        return "fitness"
    is_scalar = name in VARIABLES and not VARIABLES[name].required_dims
    is_reserved = name in ("agent", "parent", "generation", "genome_id", *_TIMES.values())
    return f"{name}_column" if is_reserved or (name in VARIABLES and not is_scalar) else name


def _is_id(values: Floats) -> Mask:
    return (values % 1 == 0) & (np.abs(values) < _LARGEST_ID)
