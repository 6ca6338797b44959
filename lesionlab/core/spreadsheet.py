"""Keep users' labels from being run as formulas when a table is opened in a spreadsheet."""

import re
from typing import TypeVar

import pandas as pd

Value = TypeVar("Value")

FORMULA_START = r"[=+\-@\t\r]"


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with every cell, row label and column label `quoted`."""
    frame = frame.rename(index=quoted, columns=quoted).rename_axis(index=quoted)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            frame.isetitem(position, frame.iloc[:, position].map(quoted).array)
    return frame


def quoted(value: Value) -> Value | str:
    """Text that would open a formula, behind an apostrophe. Anything else as it is."""
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA_START, value) else value
