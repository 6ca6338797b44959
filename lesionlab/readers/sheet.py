"""Read a CSV, TSV or Excel file as named columns of text and numbers."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from statistics import median_high

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import InputError

Source = str | PathLike[str] | pd.DataFrame

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014", ".", "?")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "median")
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SAMPLED_ROWS = 200


@dataclass
class Sheet:
    """``cells`` is indexed by line. ``values`` is NaN where a cell is missing or is text."""

    path: Path
    cells: pd.DataFrame
    values: dict[str, Floats]
    is_text: dict[str, Mask]

    def numbers(self, name: str) -> Floats:
        values, is_text = self.values[name], self.is_text[name]
        self.refuse(name, is_text | np.isinf(values), "is not a number. Correct it, or empty it.")
        return values

    def typed(self, name: str) -> Array:
        """Numbers with NaN if most cells are numbers, and else text with None."""
        is_numeric = np.isfinite(self.values[name]).sum() > self.is_text[name].sum()
        return self.numbers(name) if is_numeric else self.text(name)

    def ids(self, name: str) -> Array:
        """Numbers if they keep the cells apart, as they would not 1.1 and 1.10, and else text."""
        values, text = self.values[name], self.text(name)
        is_exact = not (self.is_text[name] | (abs(values) >= 2**53)).any()
        return values if is_exact and len(pd.unique(values)) == len(pd.unique(text)) else text

    def text(self, name: str) -> Array:
        return self.cells[name].where(self.is_text[name] | ~np.isnan(self.values[name])).to_numpy()

    def refuse(self, name: str, wrong: ArrayLike, problem: str) -> None:
        """Name the first wrong cell, if there is one."""
        for row in np.flatnonzero(wrong).tolist():
            line, cell = self.cells.index[row], self.cells[name].iloc[row]
            raise InputError(f"{self.path}, line {line}, column {name!r}: {cell!r:.60} {problem}")


def read_sheet(source: Source, *, sheet: str | None = None, decimal: str | None) -> Sheet:
    """The columns under the header, without titles, notes, totals, and empty rows or columns."""
    if not isinstance(source, str | PathLike | pd.DataFrame):
        raise InputError(f"Expected a file or a data frame, not {type(source).__name__}.")
    path = Path("the data frame" if isinstance(source, pd.DataFrame) else source)
    is_workbook = path.suffix.lower() in _WORKBOOKS
    rows = list(_workbook_rows(path, sheet) if is_workbook else _text_rows(source, path))
    widths = np.array([len(row) for row in rows], int)
    grid = np.full((len(rows), widths.max(initial=1)), "", object)
    grid[np.arange(grid.shape[1]) < widths[:, None]] = np.fromiter(chain(*rows), object)
    # Each distinct text is looked at once.
    flat, distinct = pd.factorize(grid.ravel())
    texts, codes = np.array([text.strip() for text in distinct], object), flat.reshape(grid.shape)
    has_content = np.array([bool(text.strip(" ,;\t\u00a0")) for text in texts], bool)
    lines = np.flatnonzero(has_content[codes].any(axis=1))
    if len(lines) < 2:
        raise InputError(f"{path} holds no table: it needs a header and rows of numbers.")
    codes, (values, is_text) = codes[lines], _parse(texts, path, decimal)
    cells, values, is_text = texts[codes], values[codes], is_text[codes]
    filled, numeric = (texts != "")[codes], (~np.isnan(values)).mean(axis=0) > 0.4
    top = slice(_SAMPLED_ROWS)
    header = _header_row(filled[top], is_text[top], values[top], numeric, path)
    notes = (filled.sum(axis=1) == 1) & is_text[:, 0] & (filled[header].sum() > 2)
    firsts = cells[np.arange(len(cells)), filled.argmax(axis=1)]
    words = [cell.lower().rstrip(":") for cell in firsts]
    totals = _totals(words)
    body = ~(totals | notes) & (codes != codes[header]).any(axis=1)
    body[:header] = totals[: header + 1] = False
    for row in np.flatnonzero(totals & ~notes):
        # In a row of data, "mean" may be the method of a lesion, and "total" its extent.
        given = values[row, numeric]
        is_sum = words[row] != "total" or np.isnan(given).any()
        is_sum = is_sum or np.allclose(given, np.nansum(values[body], axis=0)[numeric], 0.02, 0.05)
        if body[row:].any() or words[row] in words[row + 1 :] or not is_sum:
            raise InputError(
                f"{path}, line {lines[row] + 1} begins like a row of totals, but may be data. "
                "Delete it if it is one, and else put another column first."
            )
    named, needed = np.flatnonzero(filled[header])[-1] + 1, np.flatnonzero(numeric)[-1] + 1
    shifted = body & ((widths[lines] < needed) | filled[:, named:].any(axis=1))
    for line in () if is_workbook else lines[shifted]:
        raise InputError(
            f"{path}, line {line + 1}: there are {widths[line]} cells under {named} names. Give "
            "each column a name, and put quotes around cells that hold the separator."
        )
    used = np.flatnonzero(filled[header] | filled[body].any(axis=0))
    names = pd.Index([cells[header, column] or f"(column {column + 1})" for column in used])
    for name in names[names.duplicated()]:
        raise InputError(f"{path} has two columns named {name!r}. Rename one.")
    frame = pd.DataFrame(cells[body].T[used].T, lines[body] + 1, names, object, copy=False)
    numbers, marks = (zip(names, each[body].T[used], strict=True) for each in (values, is_text))
    return Sheet(path, frame, dict(numbers), dict(marks))


def _totals(words: list[str]) -> Mask:
    totals = np.array([word in _TOTALS for word in words])
    # Anywhere but under a mean or a total, SD is somebody's initials.
    totals[1:] |= totals[:-1] & [word in ("sd", "std", "se", "sem") for word in words[1:]]
    return totals


def _workbook_rows(path: Path, sheet: str | None) -> Iterable[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
            widths = {name: load(name).width for name in workbook.sheet_names}
            # Beside a table, a sheet of one column holds notes.
            names = [name for name in widths if widths[name] >= min(2, max(widths.values()))]
            if sheet not in widths and (sheet is not None or len(names) != 1):
                raise InputError(f"{path} has the sheets {', '.join(names)}. Name one with sheet.")
            cells = load(sheet or names[0]).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None
    return (
        [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for row in cells
    )


def _text_rows(source: Source, path: Path) -> Iterable[list[str]]:
    try:
        if isinstance(source, pd.DataFrame):
            text = source.to_csv(sep="\t", index=any(source.index.names))
        else:
            text = path.read_text(encoding="utf-8-sig")
        yield from csv.reader(io.StringIO(text), delimiter=_separator(text), skipinitialspace=True)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}") from None


def _separator(text: str) -> str:
    """The first separator that splits most lines. The comma is last, as it may mark decimals."""
    lines = [line for line in text.split("\n", _SAMPLED_ROWS)[:_SAMPLED_ROWS] if line.strip()]
    # One column of decimal commas also splits in two, but its header does not.
    others = [line for line in lines if not re.fullmatch(r"[ +-]*\d+,\d+\s*", line)]
    for separator in "\t;|,":
        width = median_high([1, *map(len, csv.reader(lines, delimiter=separator))])
        if width > 1 and any(len(row) >= width for row in csv.reader(others, delimiter=separator)):
            return separator
    return "\t"


def _parse(texts: Array, path: Path, decimal: str | None) -> tuple[Floats, Mask]:
    """Each distinct cell's number, and whether it is text."""
    cells = pd.Series(texts, dtype="string[pyarrow]").str.lower().replace(_TRUTH)
    digits = cells.str.replace("[%'\u2019 \u00a0\u202f]", "", regex=True).str.replace("\u2212", "-")
    has_commas = digits.str.contains(",", regex=False).any()
    decimal = decimal or (_decimal_mark(digits, path) if has_commas else ".")
    group = "," if decimal == "." else r"\."
    grouped = digits.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?")
    digits = digits.mask(grouped, digits.str.replace(group, "", regex=True))
    valid = digits.str.fullmatch(rf"[+-]?(\d+[{decimal}]?\d*|[{decimal}]\d+)(e[+-]?\d+)?")
    values = digits.where(valid).str.replace(",", ".").astype("float64[pyarrow]")
    is_text = ~valid.to_numpy(bool) & ~cells.isin(_MISSING).to_numpy(bool)
    return np.asarray(values.to_numpy(float, na_value=np.nan), np.float64), is_text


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


def _header_row(filled: Mask, is_text: Mask, values: Floats, numeric: Mask, path: Path) -> int:
    """The row that names the numeric columns, above their first numbers."""
    if not numeric.any():
        raise InputError(f"{path} has no column of numbers between commas, semicolons or tabs.")
    words, numbers = is_text[:, numeric].sum(axis=1), (~np.isnan(values[:, numeric])).sum(axis=1)
    named = filled[:, numeric].sum(axis=1) >= max(numeric.sum() - 1, min(numeric.sum(), 2))
    # Elements may be named by numbers, but a mask never counts upwards.
    counting = (np.diff(values[:, numeric], axis=1) == 1).sum(axis=1) >= np.maximum(numbers - 1, 2)
    is_header = named & ((words > numbers / 2) | counting | ((words > 0) & (numbers <= 2)))
    headers = np.flatnonzero(is_header & ((named & ~is_header).cumsum() == 0))
    if not len(headers):
        raise InputError(f"{path} needs a header row that names its columns, and numbers under it.")
    return int(headers[-1] if numeric.sum() == 1 else headers[filled[headers].sum(axis=1).argmax()])
