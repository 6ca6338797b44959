"""Read a lesion table from one file or two."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.errors import InputError, check_choice
from lesionlab.inputs.stacking import stack_agents
from lesionlab.lesions.table import lesion_table
from lesionlab.readers.lesion_tables import columns
from lesionlab.readers.lesion_tables.columns import named
from lesionlab.readers.sheet import Sheet, Source, read_sheet
from lesionlab.schema import described, with_provenance

Names = str | Sequence[str] | None


def read_lesion_table(
    path: Source,
    *,
    ones: Literal["intact", "lesioned"] | None = None,
    intact: Names | Mapping[str, str] = None,
    performance: Names = None,
    scores: Source | None = None,
    deficit: bool = False,
    elements: Names = None,
    configuration: str | None = None,
    covariates: Names = None,
    ignore: Names = None,
    agent: str | None = None,
    birth: str | None = None,
    percent: bool | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> xr.Dataset:
    """Read a CSV, TSV or Excel file, or a data frame, that has a row for each experiment.

    Parameters
    ----------
    ones
        What 1 (or 100%) means in the file. It is never guessed, because it reverses every sign.
    intact
        In place of ``ones``, for elements written as two words or letters: the intact one. Give
        one for all, one for each element, or a mapping from columns.
    performance
        The column of scores, or one for each task. By default performance, fitness or score.
    scores
        A second file that holds the scores. Rows are matched by an id column if the files share
        one, and else by order. By default each of its measures is a task.
    deficit
        Higher scores are worse, as on the NIH Stroke Scale. They are negated.
    elements, ignore
        The columns that are elements, or some that are not, as names or patterns like ``"pos*"``.
        By default ids, text and numbers out of range are passed over.
    configuration
        A column that holds the whole mask: a string of bits or letters, or a list of the names
        that are 1. ``elements`` then names the places of the string, or all possible names.
    covariates
        Columns that a fit adjusts for, as in `lesion_table`.
    agent, birth
        The columns that tell several agents apart, and that give their evolutionary time.
    percent
        Whether masks run to 100. By default they do if most columns go above 1.
    sheet, decimal
        The sheet of a workbook with several; the decimal mark, where it is unclear.

    Returns
    -------
    As `lesion_table`. The attributes count the incomplete rows as ``dropped_rows``, and name the
    ``ignored_columns``.

    Examples
    --------
    >>> cats = pd.DataFrame({"cat": ["Ada", "Bo"], "V1": [0, 1], "SC": [0, 0], "score": [1.0, 0.1]})
    >>> table = read_lesion_table(cats, ones="lesioned")
    >>> table.intact.values.tolist(), table.ignored_columns
    ([[1.0, 1.0], [0.0, 1.0]], 'cat')
    """
    if (bool(intact), ones) not in ((True, None), (False, "intact"), (False, "lesioned")):
        raise InputError("ones must be 'intact' or 'lesioned'; for letters, give intact instead.")
    check_choice("decimal", decimal, (None, ".", ","))
    rows = read_sheet(path, sheet=sheet, decimal=decimal)
    own = list(rows.cells.columns)
    rows = rows if scores is None else _joined(rows, read_sheet(scores, decimal=decimal))
    facts, keys = named(rows, covariates), [*named(rows, agent), *named(rows, birth)]
    taken = [*facts, *keys, *named(rows, ignore)]
    tasks = named(rows, performance) or columns.scores(rows, own, taken)
    free = [name for name in own if name not in (*taken, *tasks, *named(rows, configuration))]
    if configuration or intact:
        masks = columns.written_masks(rows, free, elements, configuration, intact)
    else:
        masks, percent = columns.numeric_masks(rows, free, elements, percent, ones)
    used = {*masks.columns, *tasks, *facts, *keys, *masks.attrs.get("read_from", ())}
    unused = [name for name in rows.cells.columns if name not in used]
    columns.refuse_pooling(rows, [name for name in unused if name not in taken], masks, keys)
    results = np.column_stack([rows.numbers(name) for name in tasks])
    owners = {name: rows.ids(name) for name in named(rows, agent)}
    owners |= {name: rows.typed(name) for name in named(rows, birth)}
    gaps = masks.isna()
    # An agent lacks an element that none of its rows gives.
    lacking = gaps.groupby(list(owners.values())).transform("all").eq(True) if keys else False
    is_whole = ~(gaps.to_numpy() & ~np.asarray(lacking)).any(axis=1) & ~gaps.to_numpy().all(axis=1)
    kept = is_whole & ~np.isnan(results).all(axis=1)
    if not kept.any():
        raise InputError(f"No row of {rows.path} has both a whole mask and a score.")
    table = lesion_table(
        (1 - masks if ones == "lesioned" else masks).to_numpy()[kept],
        (0 - results if deficit else results)[kept, slice(None) if len(tasks) > 1 else 0],
        elements=list(masks),
        tasks=tasks if len(tasks) > 1 else None,
        covariates={name: rows.typed(name)[kept] for name in facts} or None,
    )
    if keys:
        for name, ids in owners.items():
            rows.refuse(name, pd.isna(ids) & kept, "does not say whose row this is.")
        table = _by_agent(table, pd.DataFrame(owners)[kept].convert_dtypes(), has_birth=bool(birth))
    table.attrs = {
        "score_columns": ", ".join(tasks),
        "ignored_columns": ", ".join(unused),
        "dropped_rows": int((~kept).sum()),
    }
    return with_provenance(table, "read_lesion_table", ones=ones, deficit=deficit, percent=percent)


def _joined(first: Sheet, second: Sheet) -> Sheet:
    """With the columns that only the second file has, in the order of the first file's rows."""
    known = {name.casefold(): name for name in first.cells.columns}
    shared = {
        name: known[name.casefold()] for name in second.cells.columns if name.casefold() in known
    }
    keys = [name for name in shared if columns.is_identifier(first, shared[name])] or list(shared)
    ours, theirs = first.cells[[shared[key] for key in keys]], second.cells[keys]
    lines = second.cells.index
    if keys and not np.array_equal(ours, theirs):
        second.refuse(keys[0], theirs.duplicated(), "stands twice, so rows cannot be matched.")
        found = pd.MultiIndex.from_frame(theirs).get_indexer(pd.MultiIndex.from_frame(ours))
        lines = pd.Index(np.append(lines, -1)[found])
    elif len(lines) != len(ours):
        lines = pd.RangeIndex(lines[0], lines[-1] + 1)  # An empty line may be a missing score.
    if len(lines) != len(ours):
        raise InputError(
            f"{first.path} has {len(ours)} rows but {second.path} has {len(theirs)}. Write NA for "
            "missing scores, or give both files an id column."
        )
    added = [name for name in second.cells.columns if name not in shared]
    places = second.cells.index.get_indexer(lines)
    for name in added:
        second.typed(name)  # A cell that is no number is blamed on its own file and line.
        first.cells[name] = np.append(second.cells[name], "")[places]
        first.values[name] = np.append(second.values[name], np.nan)[places]
        first.is_text[name] = np.append(second.is_text[name], False)[places]
    return first


def _by_agent(table: xr.Dataset, owners: pd.DataFrame, *, has_birth: bool) -> xr.Dataset:
    """Rows with the same agent and birth are one agent's."""
    groups = owners.groupby(list(owners), sort=False).ngroup()
    table = table.drop_vars("configuration")
    parts = [table.isel(configuration=rows) for rows in groups.groupby(groups).indices.values()]
    agents = owners.drop_duplicates()
    ids = agents.iloc[:, 0]
    ids = ids if ids.is_unique else agents.astype(str).agg(" at ".join, axis=1)
    births = {"birth": ("agent", agents.iloc[:, -1].tolist())} if has_birth else {}
    return described(stack_agents(parts).assign_coords({"agent": ids.tolist(), **births}))
