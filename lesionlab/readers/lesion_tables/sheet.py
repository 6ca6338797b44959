"""Read a CSV, TSV or Excel file as named columns of text and numbers."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
    values: NDArray[np.float64]
    is_text: NDArray[np.bool_]
    is_percent: NDArray[np.bool_]
    lines: NDArray[np.intp]
    path: Path

    @property
    def numbers(self) -> NDArray[np.float64]:
        return self.values[~np.isnan(self.values)]

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) > self.is_text.sum()

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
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
    rows = _workbook_rows(path, sheet) if is_workbook else _text_rows(path)
    rows = {line: row for line, row in rows.items() if "".join(row).strip(" ,;\t\u00a0")}
    if len(rows) < 2:
        raise InputError(f"{path} holds no table: it needs a header and rows of numbers.")
    lines = np.array(list(rows))
    widest = max(map(len, rows.values()))
    grid = np.array([row + [""] * (widest - len(row)) for row in rows.values()], object)
    flat_codes, distinct = pd.factorize(grid.ravel())
    codes = flat_codes.reshape(grid.shape)
    texts = np.array([text.strip() for text in distinct], object)
    values, is_text, is_percent = _parse(texts, path, decimal)
    filled = (texts != "")[codes]
    numeric = (~np.isnan(values))[codes].mean(axis=0) > 0.4
    header = _header_row(filled, is_text[codes], values[codes], numeric, path)
    body = np.arange(header + 1, len(codes))
    # Pass over notes, which are one cell of text, rows of totals, and repeats of the header.
    notes = (filled[body].sum(axis=1) == 1) & is_text[codes[body, 0]] & (filled[header].sum() > 2)
    first = texts[codes[body, filled[body].argmax(axis=1)]]
    notes |= np.array([text.lower().rstrip(":") in _SUMMARIES for text in first], bool)
    body = body[~notes & (codes[body] != codes[header]).any(axis=1)]
    if not is_workbook:
        _check_widths(path, texts[codes[header]], {n: rows[n] for n in lines[body]}, numeric)
    return [
        Column(
            texts[name], texts[own], values[own], is_text[own], is_percent[own], lines[body], path
        )
        for name, own in zip(codes[header], codes[body].T, strict=True)
        if (texts[own] != "").any() or texts[name]
    ]


def _workbook_rows(path: Path, sheet: str | None) -> dict[int, list[str]]:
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
    return {
        line: [
            str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row
        ]
        for line, row in enumerate(cells, 1)
    }


def _text_rows(path: Path) -> dict[int, list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    try:
        reader = csv.reader(io.StringIO(text), delimiter=_separator(text), skipinitialspace=True)
        return dict(enumerate(reader, 1))
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}") from None


def _separator(text: str) -> str:
    """The first separator that splits most lines. The comma is last, as it may mark decimals."""
    lines = [line for line in text.splitlines()[:_SAMPLED_ROWS] if line.strip()]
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


def _parse(
    texts: NDArray[Any], path: Path, decimal: str | None
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """Each distinct cell's number, whether it is text, and whether it has a percent sign."""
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
    return np.asarray(values.to_numpy(float, na_value=np.nan), np.float64), is_text, is_percent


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
    filled: NDArray[np.bool_],
    is_text: NDArray[np.bool_],
    values: NDArray[np.float64],
    numeric: NDArray[np.bool_],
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
    path: Path, names: NDArray[Any], rows: dict[int, list[str]], numeric: NDArray[np.bool_]
) -> None:
    """A row with a cell too many or too few would put its numbers under the wrong names."""
    named = int(np.flatnonzero(names != "")[-1]) + 1
    needed = int(np.flatnonzero(numeric)[-1]) + 1
    for line, row in rows.items():
        if len(row) < needed or any(map(str.strip, row[named:])):
            raise InputError(
                f"{path}, line {line}: there are {len(row)} cells under {named} names. Give each "
                "column a name, and put quotes around cells that hold the separator."
            )
