"""Read a lesion table from one file or two."""

from collections.abc import Sequence
from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, check_choice
from lesionlab.lesions.table import lesion_table
from lesionlab.readers.lesion_tables import columns as roles
from lesionlab.readers.lesion_tables.sheet import Column, read_sheet
from lesionlab.schema import with_provenance

Names = str | Sequence[str] | None


def read_lesion_table(
    path: str | PathLike[str],
    *,
    ones: str,
    performance: Names = None,
    scores: str | PathLike[str] | None = None,
    deficit: bool = False,
    elements: Names = None,
    ignore: Names = None,
    percent: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> xr.Dataset:
    """Read a CSV, TSV or Excel table with a row for each experiment and a column for each element.

    Parameters
    ----------
    ones
        What 1 (or 100%) means in the file: ``"intact"`` or ``"lesioned"``. It is never guessed,
        because it reverses every sign.
    performance
        The column of scores, or one for each task. The default is the column named performance,
        fitness or score, or else the only measure that cannot be an element.
    scores
        A second file that holds the scores. Rows are matched by an id column if the files share
        one, and else by order. By default each of its measures is a task.
    deficit
        Higher scores are worse, as on the NIH Stroke Scale. They are negated.
    elements, ignore
        The columns that are elements, or some that are not. By default ids, text and numbers out of
        range are passed over.
    percent
        Whether masks run to 100. By default they do if most columns go above 1.
    sheet
        The sheet of ``path``, if it is a workbook with several.
    decimal
        ``"."`` or ``","``, for a file whose numbers could be read either way.

    Returns
    -------
    ``intact`` and ``performance``, with a ``task`` dimension if there are several scores. Rows with
    no score or an incomplete mask are dropped and counted in the attribute ``dropped_rows``.
    ``ignored_columns`` names the columns that were passed over.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("cats.csv")
    >>> _ = path.write_text("cat;cortex;colliculus;score\\nAda;0;0;1,0\\nBo;1;0;0,1\\nCy;1;1;\\n")
    >>> table = read_lesion_table(path, ones="lesioned")
    >>> table.intact.values, table.dropped_rows, table.ignored_columns
    (array([[1., 1.],
           [0., 1.]]), 1, 'cat')
    """
    check_choice("ones", ones, ("intact", "lesioned"))
    check_choice("decimal", decimal, (None, ".", ","))
    columns = read_sheet(path, sheet=sheet, decimal=decimal)
    others = [] if scores is None else read_sheet(scores, sheet=None, decimal=decimal)
    ignored = roles.named([*others, *_unshared(columns, others)], ignore)
    skipped = {column.name for column in ignored}
    chosen = roles.named(columns, elements)
    measures = _unshared(others, columns) or others or roles.without(columns, chosen)
    usable = [column for column in measures if column.name not in skipped]
    tasks = roles.named(others or columns, performance) or roles.score_columns(
        usable or measures or columns, own_file=bool(others)
    )
    if not chosen:
        rest = roles.without(_unshared(columns, others), [*tasks, *ignored])
        chosen, percent = roles.element_columns(rest, ones=ones, percent=percent)
    percent = roles.in_percent(chosen) if percent is None else percent

    intact = np.column_stack([_mask(column, percent) for column in chosen])
    values = np.column_stack([_numbers(column) for column in tasks])
    if others:
        values = _matched(values, columns, others)
    kept = ~np.isnan(intact).any(axis=1) & ~np.isnan(values).all(axis=1)
    if not kept.any():
        raise InputError(f"No row of {path} has both a whole mask and a score.")
    several = len(tasks) > 1
    table = lesion_table(
        (intact if ones == "intact" else 1 - intact)[kept],
        (0 - values if deficit else values)[kept, slice(None) if several else 0],
        elements=[column.name for column in chosen],
        tasks=[column.name for column in tasks] if several else None,
    )
    passed_over = roles.without([*others, *_unshared(columns, others)], [*chosen, *tasks])
    table.attrs = {
        "score_columns": roles.listed(tasks),
        "ignored_columns": roles.listed(passed_over),
        "dropped_rows": int((~kept).sum()),
    }
    return with_provenance(table, "read_lesion_table", ones=ones, deficit=deficit, percent=percent)


def _unshared(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    names = {column.name.casefold() for column in others}
    return [column for column in columns if column.name.casefold() not in names]


def _numbers(column: Column) -> Floats:
    wrong = column.is_text | np.isinf(column.values)
    column.refuse(wrong, "is not a number. Correct it, or empty the cell to drop the row.")
    return column.values


def _mask(column: Column, percent: bool) -> Floats:
    values = _numbers(column) / np.where(percent | column.is_percent, 100, 1)
    column.refuse(
        (values < 0) | (values > 1 + 1e-9),
        f"is not between 0 and {100 if percent else 1}. Correct it, say with percent whether masks "
        "are percentages, or leave the column out with ignore.",
    )
    return np.minimum(values, 1)


def _matched(values: Floats, columns: Sequence[Column], others: Sequence[Column]) -> Floats:
    """The second file's scores in the order of the first file's rows."""
    by_name = {column.name.casefold(): column for column in columns if column.name}
    for theirs in others:
        ours = by_name.get(theirs.name.casefold())
        if ours is None or np.array_equal(ours.cells, theirs.cells):
            continue
        if (
            roles.is_identifier(ours)
            or roles.is_identifier(theirs)
            or len(set(ours.cells)) == len(ours.cells)
        ):
            keys = pd.Index(theirs.cells)
            theirs.refuse(keys.duplicated(), "stands twice, so the two files cannot be matched.")
            return np.vstack([values, values[0] * np.nan])[keys.get_indexer(pd.Index(ours.cells))]
    wanted, lines = len(columns[0].lines), others[0].lines
    if len(values) == wanted:
        return values
    if lines[-1] - lines[0] + 1 == wanted:  # In a single column, a missing score is an empty line.
        spread = np.full((wanted, values.shape[1]), np.nan)
        spread[lines - lines[0]] = values
        return spread
    raise InputError(
        f"{columns[0].path} has {wanted} rows but {others[0].path} has {len(values)}. Write NA for "
        "missing scores, or give both files an id column."
    )
