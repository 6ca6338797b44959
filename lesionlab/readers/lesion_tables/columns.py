"""Say which columns are which. A column is passed over only if it clearly is no element."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from lesionlab.core.errors import InputError
from lesionlab.readers.sheet import Sheet

_SCORE = re.compile("performance|fitness|score", re.I)
_SUBJECT = "patient|subject|participant|animal|sample|case|row|configuration"
_ID = re.compile(rf"(.*[ _-])?(id|index)|\(column \d+\)|({_SUBJECT})(id)?", re.I)
_AGENT = re.compile(r"(agent|organism|individual|genome|run|gen|generation|birth)([ _]?id)?", re.I)
_REPEAT = re.compile("rep|trial|session|block|batch|seed|day", re.I)
_BITS, _NO_PERCENT = re.compile(r"[01\n]+\Z"), re.compile(r"^0.|....|101|11.", re.M)
_UNKNOWN = ("", "NA", "N/A", "NaN", "?")


def named(sheet: Sheet, names: Any) -> list[str]:
    """The columns of these names or patterns. Letter case counts only where it tells two apart."""
    found: list[str] = []
    for name in _as_list(names):
        alike = [own for own in sheet.cells.columns if fnmatchcase(own.casefold(), name.casefold())]
        if not alike and name not in sheet.cells:
            raise InputError(f"{sheet.path} has no column {name!r}, only {list(sheet.cells)[:40]}.")
        found += [name] if name in sheet.cells else alike
    return list(dict.fromkeys(found))


def is_identifier(sheet: Sheet, name: str) -> bool:
    """Text, a row counter, or numbers other than 0 and 1 under no name or the name of an id."""
    values = sheet.values[name].to_numpy()
    values = values[~np.isnan(values)]
    counts = len(values) > 3 and values[0] < 2 and (np.diff(values) == 1).all()
    is_named = _ID.fullmatch(name) and not np.isin(values, (0, 1)).all()
    return bool(len(values) <= sheet.is_text[name].to_numpy().sum() or counts or is_named)


def scores(sheet: Sheet, own: list[str], taken: list[str]) -> list[str]:
    """The column named like a score, or every measure of a second file."""
    second = [name for name in sheet.cells.columns if name not in own]
    names = [name for name in second or own if name not in taken]
    found = list(filter(_SCORE.fullmatch, names))
    found = found or [name for name in names if second and not is_identifier(sheet, name)]
    if len(found) != 1 and not (found and second):
        raise InputError(
            f"{sheet.path}: cannot tell which column holds the performance, among {names[-12:]}. "
            "Name it with performance, or name a second file with scores."
        )
    return found


def numeric_masks(
    sheet: Sheet, free: list[str], elements: Any, percent: bool | None, ones: str | None
) -> tuple[pd.DataFrame, bool]:
    """The masks as the file has them, from 0 to 1; and whether they were percentages."""
    texts = {name: "\n".join(set(sheet.cells[name].to_numpy())) for name in sheet.cells.columns}
    bits = [name for name in free if _BITS.match(texts[name]) and _NO_PERCENT.search(texts[name])]
    others = [name for name in free if not (_SCORE.fullmatch(name) or _AGENT.fullmatch(name))]
    others = [name for name in others if name not in bits and not is_identifier(sheet, name)]
    values = sheet.values[named(sheet, elements) or others]
    signed = pd.Series({name: "%" in texts[name] for name in values.columns}, dtype=bool)
    if percent is None:
        # One value above 1 in a long column of masks is a typing error, and gets its own message.
        votes = signed | (values.gt(1).sum() > (values.count() > 7) * values.eq(1).any())
        percent = bool(votes[(_share_within(values, 100) >= 0.75) & values.any()].mean() > 0.5)
    names = list(values.columns) if elements else _alike(values, sheet, ones, percent)
    if not names and len(bits) == 1:
        return written_masks(sheet, free, None, bits[0], None), False
    if not names:
        raise InputError(
            f"No column of {sheet.path} holds masks. Give each element a column of numbers, or say "
            "how they are written with intact or configuration."
        )
    masks = {name: sheet.numbers(name) / (100 if percent or signed[name] else 1) for name in names}
    advice = "Correct it, settle the scale with percent, or name the column with ignore."
    for name, mask in masks.items():
        wrong = (mask < 0) | (mask > 1 + 1e-9)
        sheet.refuse(name, wrong, f"is not between 0 and {100 if percent else 1}. {advice}")
    return pd.DataFrame(masks).clip(upper=1), percent


def _alike(values: pd.DataFrame, sheet: Sheet, ones: str | None, percent: bool) -> list[str]:
    """The columns in the range of a mask. They must all be of one kind."""
    top = 100 if percent else 1
    share, has_decimals = _share_within(values, top), values.gt(np.floor(values)).any()
    # Among fractions, a column that is only partly in range may be percentages.
    found = share > 0 if not percent and has_decimals[share == 1].any() else share >= 0.75
    varied = values.loc[:, (share == 1) & (values.max() > values.min())]
    is_whole, highest = ~has_decimals[varied.columns], varied.max()
    is_designed = not percent and is_whole.mean() <= 0.5 and len(np.unique(varied)) <= 12
    kinds = pd.Series("is graded", varied.columns, object).mask(is_whole, "holds whole numbers")
    kinds[is_whole & (highest <= 10)] = "is a small count"
    kinds[is_whole & (highest == 1)] = "is graded" if is_designed else "holds only 0 and 1"
    is_ever_intact = varied.eq(top if ones == "intact" else 0).any()
    kinds[~is_ever_intact & (is_ever_intact.mean() >= 0.5)] += " and is never wholly intact"
    if kinds.nunique() > 1:
        odd = str(kinds.map(kinds.value_counts()).idxmin())
        raise InputError(
            f"{sheet.path}: column {odd!r} {kinds[odd]}, unlike the others, so it may not be an "
            "element. Name it with ignore or covariates, or name the elements with elements."
        )
    return list(values.columns[found])


def written_masks(
    sheet: Sheet, free: list[str], elements: Any, configuration: str | None, intact: Any
) -> pd.DataFrame:
    """From bits, lists of names or letters: 1 for a 1, a listed name or the intact state."""
    names = _as_list(intact if isinstance(intact, Mapping) else elements)
    states = _as_list(intact.values() if isinstance(intact, Mapping) else intact)
    if configuration:
        cells = _split(sheet, named(sheet, configuration)[0], names, "." if states else "[01]")
    else:
        known = sheet.cells[free].mask(sheet.cells[free].isin(_UNKNOWN))
        shared = known.isin(states if len(states) == 1 else []).any()
        usual = shared if shared.any() else known.nunique().le(2) & sheet.is_text[free].any()
        cells = sheet.cells[named(sheet, names) or known.columns[usual]]
    if len(states) < 2:
        is_shared = not states or cells.eq(states[0]).any(axis=None)
        states = (states or ["1"]) * cells.shape[1] if is_shared else list(states[0])
    if len(states) != cells.shape[1] or cells.empty:
        raise InputError(f"intact must name a state of each of {list(cells) or free}, or of all.")
    missing = cells.isin(_UNKNOWN)
    for name, others in cells.mask(missing | cells.eq(states)).items():
        if len(seen := others.dropna().unique()) > 1:
            raise InputError(f"An element has two states, but {name!r} also has {list(seen[:5])}.")
    masks = cells.eq(states).astype(float).mask(missing)
    masks.attrs["read_from"] = named(sheet, configuration)
    return masks


def _split(sheet: Sheet, name: str, elements: list[str], letter: str) -> pd.DataFrame:
    """A column for each element, from strings with a character for each, or lists of names."""
    cells = sheet.cells[name]
    unknown = cells.isin(_UNKNOWN)
    if elements and not (unknown | cells.str.fullmatch(f"{letter}+")).all():
        lists = [set(re.split(r"\s*[,;+|]\s*", cell)) - {"", "-", "none", "None"} for cell in cells]
        sheet.refuse(name, [not own <= set(elements) for own in lists], "is not in elements.")
        return pd.DataFrame([{each: str(int(each in own)) for each in elements} for own in lists])
    width = len(elements) or cells.str.len().max()
    # Spreadsheets drop leading zeros, which only a list of the elements can safely restore.
    cells = cells.str.zfill(width) if elements and letter != "." else cells
    problem = "is no mask. For lost leading zeros or a list give elements; for letters, intact."
    sheet.refuse(name, ~(unknown | cells.str.fullmatch(letter * width)), problem)
    names = elements or [f"{name}_{place + 1}" for place in range(width)]
    return pd.DataFrame(map(list, cells.mask(unknown, "?" * width)), columns=names)


def refuse_pooling(sheet: Sheet, free: list[str], masks: pd.DataFrame, keys: list[str]) -> None:
    """Stop at a column that is named for agents, or whose groups each repeat the whole design."""
    rows = pd.util.hash_pandas_object(masks, index=False)
    for name in (name for name in free if name not in masks):
        groups = rows.groupby(sheet.cells[name].to_numpy()).nunique()
        is_plain = _REPEAT.search(name) or set(groups.index) == {"0", "1"}
        is_suspect = _AGENT.fullmatch(name) or (not is_plain and (groups == rows.nunique()).all())
        splits = not keys or sheet.cells.groupby(keys)[name].nunique().max() > 1
        if is_suspect and splits and 1 < len(groups) <= len(rows) / 2:
            raise InputError(
                f"{sheet.path}: column {name!r} seems to tell {len(groups)} agents apart. Name it "
                "with agent or birth to fit each, or with ignore to pool them."
            )


def _share_within(values: pd.DataFrame, top: float) -> "pd.Series[float]":
    return (values.ge(0) & values.le(top)).sum() / values.count()


def _as_list(names: Any) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(map(str, names))
