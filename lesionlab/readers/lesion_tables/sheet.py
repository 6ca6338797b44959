"""Read a CSV, TSV or Excel file as named columns of text and numbers."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014", ".", "?")
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "median", "sd", "std")
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class Column:
    """``values`` is NaN where a cell is missing or is text, and ``is_text`` tells those apart."""

    name: str
    cells: NDArray[Any]
    values: Floats
    is_text: Mask
    is_percent: Mask
    lines: Indices
    path: Path

    @cached_property
    def numbers(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) > self.is_text.sum()

    def refuse(self, wrong: Mask, problem: str) -> None:
        """Name the first wrong cell, if there is one."""
        if wrong.any():
            row = wrong.argmax()
            raise InputError(
                f"{self.path}, line {self.lines[row]}, column {self.name!r}: "
                f"{self.cells[row]!r:.60} {problem}"
            )


def read_sheet(
    source: str | PathLike[str], *, sheet: str | None, decimal: str | None
) -> list[Column]:
    """The columns under the header, without titles, comments, and empty rows or columns."""
    path = Path(source)
    is_workbook = path.suffix.lower() in _WORKBOOKS
    texts, codes, widths = _encoded(
        _workbook_rows(path, sheet) if is_workbook else _text_rows(path)
    )
    has_content = np.array([bool(text.strip(" ,;\t\u00a0")) for text in texts])
    rows = np.flatnonzero(has_content[codes].any(axis=1))
    if len(rows) < 2:
        raise InputError(f"{path} holds no table: it needs a header and rows of numbers.")
    codes, lines = codes[rows], np.flatnonzero(widths)[rows] + 1
    values, is_text, is_percent, is_summary = _parse(texts, path, decimal)
    filled = (texts != "")[codes]
    numeric = (~np.isnan(values))[codes].mean(axis=0) > 0.4
    header = _header_row(filled, is_text[codes], values[codes], numeric, path)
    # Pass over notes, which are one cell of text, rows of totals, and repeats of the header.
    notes = (filled.sum(axis=1) == 1) & is_text[codes[:, 0]] & (filled[header].sum() > 2)
    notes |= is_summary[codes[np.arange(len(codes)), filled.argmax(axis=1)]]
    body = ~notes & (codes != codes[header]).any(axis=1) & (lines > lines[header])
    lines = lines[body]
    if not is_workbook:
        _check_widths(path, lines, widths[lines - 1], filled[header], filled[body], numeric)
    used = filled[header] | filled[body].any(axis=0)
    return [
        Column(texts[name], texts[own], values[own], is_text[own], is_percent[own], lines, path)
        for name, own in zip(codes[header, used], codes[body].T[used], strict=True)
    ]


def _encoded(rows: Iterable[list[str]]) -> tuple[NDArray[Any], Indices, Indices]:
    """The distinct texts, their indices for each row that has cells, and every row's width."""
    cells, widths = [""], []  # The first is for the cells that a short row lacks.
    for row in rows:
        cells += row
        widths.append(len(row))
    flat, distinct = pd.factorize(np.array(cells, object))
    counts = np.array(widths, np.intp)
    codes = np.zeros((np.count_nonzero(counts), counts.max(initial=0)), np.intp)
    codes[np.arange(codes.shape[1]) < counts[counts > 0, None]] = flat[1:]
    return np.array([text.strip() for text in distinct], object), codes, counts


def _workbook_rows(path: Path, sheet: str | None) -> Iterable[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False)
                for name in workbook.sheet_names
            }
            names = [name for name in sheets if sheets[name].height] or list(sheets)
            if sheet not in sheets and (sheet is not None or len(names) != 1):
                raise InputError(f"{path} has the sheets {', '.join(names)}. Name one with sheet.")
            cells = sheets[sheet or names[0]].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None
    return (
        [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for row in cells
    )


def _text_rows(path: Path) -> Iterable[list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    try:
        yield from csv.reader(io.StringIO(text), delimiter=_separator(text), skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}") from None


def _separator(text: str) -> str:
    """The first separator that splits most lines. The comma is last, as it may mark decimals."""
    lines = [line for line in islice(io.StringIO(text), _SAMPLED_ROWS) if line.strip()]
    for separator in "\t;|,":
        rows = list(csv.reader(lines, delimiter=separator))
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        # One column of decimal commas also splits in two, but its header does not.
        split_header = any(
            len(row) >= width and not (row[0].lstrip(" +-").isdigit() and row[1].strip().isdigit())
            for row in rows
            if len(row) > 1
        )
        if width > 2 or (width == 2 and split_header):
            return separator
    return "\t"


def _parse(texts: NDArray[Any], path: Path, decimal: str | None) -> tuple[Floats, Mask, Mask, Mask]:
    """Each distinct cell's number, and whether it is text, a percentage or a word like 'total'."""
    cells = pd.Series(texts, dtype="string[pyarrow]").str.lower().replace(_TRUTH)
    is_percent = cells.str.endswith("%").to_numpy(bool)
    digits = cells.str.replace("[%'\u2019 \u00a0\u202f]", "", regex=True).str.replace("\u2212", "-")
    decimal = decimal or _decimal_mark(digits, path)
    group = "," if decimal == "." else r"\."
    grouped = digits.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?")
    digits = digits.mask(grouped, digits.str.replace(group, "", regex=True))
    valid = digits.str.fullmatch(rf"[+-]?(\d+[{decimal}]?\d*|[{decimal}]\d+)(e[+-]?\d+)?")
    values = digits.where(valid).str.replace(",", ".").astype("float64[pyarrow]")
    is_text = ~valid.to_numpy(bool) & ~cells.isin(_MISSING).to_numpy(bool)
    is_summary = cells.str.rstrip(":").isin(_SUMMARIES).to_numpy(bool)
    numbers = np.asarray(values.to_numpy(float, na_value=np.nan), np.float64)
    return numbers, is_text, is_percent, is_summary


def _decimal_mark(digits: "pd.Series[str]", path: Path) -> str:
    """The mark that most numbers use, not counting those like 1,234 that read either way."""
    numbers = digits[digits.str.fullmatch(r"[+-]?[\d.,]*\d(e[+-]?\d+)?")]
    either = numbers.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    commas, points = (
        (numbers.str.contains(rf"^[^{mark}]*[{mark}][^.,]*$") & ~either).sum() for mark in ",."
    )
    unclear = numbers[either & numbers.str.contains(",")]
    if len(unclear) and not (commas or points):
        raise InputError(
            f"{path}: the comma in {unclear.iloc[0]} may mark decimals or thousands. "
            "Say which with decimal (',' or '.')."
        )
    return "," if commas > points else "."


def _header_row(
    filled: Mask,
    is_text: Mask,
    values: Floats,
    numeric: Mask,
    path: Path,
) -> int:
    """The row that names the numeric columns, above their first numbers."""
    if not numeric.any():
        raise InputError(
            f"{path} has no column of numbers. Separate cells by commas, semicolons or tabs."
        )
    words, numbers = is_text[:, numeric].sum(axis=1), (~np.isnan(values[:, numeric])).sum(axis=1)
    named = filled[:, numeric].sum(axis=1) >= max(numeric.sum() - 1, min(numeric.sum(), 2))
    # Elements may be named by numbers, but a mask never counts upwards.
    counting = (np.diff(values[:, numeric], axis=1) == 1).sum(axis=1) >= np.maximum(numbers - 1, 2)
    is_header = named & ((words > numbers / 2) | counting | ((words > 0) & (numbers <= 2)))
    headers = np.flatnonzero(is_header[: (named & ~is_header).argmax()])
    if not len(headers):
        raise InputError(f"{path} needs a header row that names its columns, and numbers under it.")
    return int(headers[-1] if numeric.sum() == 1 else headers[filled[headers].sum(axis=1).argmax()])


def _check_widths(
    path: Path, lines: Indices, widths: Indices, is_named: Mask, filled: Mask, numeric: Mask
) -> None:
    """A row with a cell too many or too few would put its numbers under the wrong names."""
    named, needed = np.flatnonzero(is_named)[-1] + 1, np.flatnonzero(numeric)[-1] + 1
    if (wrong := (widths < needed) | filled[:, named:].any(axis=1)).any():
        raise InputError(
            f"{path}, line {lines[wrong][0]}: there are {widths[wrong][0]} cells under {named} "
            "names. Give each column a name, and put quotes around cells that hold the separator."
        )
