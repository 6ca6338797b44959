"""Keep users' labels from being run as formulas when a table is opened in a spreadsheet."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with an apostrophe before each cell, row or column label that opens a formula."""
    frame = frame.rename(index=_quoted, columns=_quoted).rename_axis(index=_quoted)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            frame.isetitem(position, frame.iloc[:, position].map(_quoted).array)
    return frame


def _quoted(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
