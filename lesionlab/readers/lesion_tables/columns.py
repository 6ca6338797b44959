"""Say which columns are which. A column is passed over only if it clearly is no element."""

import re
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import compress
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from lesionlab.core.aliases import Floats, Mask
from lesionlab.core.errors import InputError
from lesionlab.readers.sheet import Sheet

_SCORE = re.compile("performance|fitness|score", re.I)
_PATIENT = "patient|subject|participant|animal|case"
_ID = re.compile(
    rf"(.*[ _-])?(id|index)|\(column \d+\)|({_PATIENT}|sample|row|configuration)(id)?", re.I
)
_OWNER = "agent|organism|individual|genome|network|brain|champion|lineage|run|gen|generation|birth"
_AGENT = re.compile(rf"({_OWNER})([ _]?(id|name|no|number))?", re.I)
_REPEAT = "rep|trial|session|block|batch|day"
_POOLED = re.compile(rf"(?<![a-z])({_REPEAT}|age(?!n)|sex|gender|hemisph|note|comment)", re.I)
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
    values = sheet.values[name][~np.isnan(sheet.values[name])]
    counts = len(values) > 3 and values[0] < 2 and (np.diff(values) == 1).all()
    is_named = _ID.fullmatch(name) and not np.isin(values, (0, 1)).all()
    return bool(len(values) <= sheet.is_text[name].sum() or counts or is_named)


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
    columns = zip(sheet.cells.columns, sheet.cells.to_numpy().T.tolist(), strict=True)
    texts = {name: "\n".join(set(cells)) for name, cells in columns}
    bits = [name for name in free if _BITS.match(texts[name]) and _NO_PERCENT.search(texts[name])]
    others = [name for name in free if not (_SCORE.fullmatch(name) or _AGENT.fullmatch(name))]
    others = [name for name in others if name not in bits and not is_identifier(sheet, name)]
    names = named(sheet, elements) or others
    values = np.reshape([sheet.values[name] for name in names], (len(names), len(sheet.cells)))
    signed = np.array(["%" in texts[name] for name in names], bool)
    if percent is None:
        # One value above 1 in a long column of masks is a typing error, and gets its own message.
        slips = (np.isfinite(values).sum(axis=1) > 7) & (values == 1).any(axis=1)
        votes = signed | ((values > 1).sum(axis=1) > slips)
        votes = votes[(_share_within(values, 100) >= 0.75) & (abs(values) > 0).any(axis=1)]
        percent = bool(votes.sum() > len(votes) / 2)
    chosen = np.ones(len(names), bool) if elements else _alike(sheet, names, values, ones, percent)
    if not chosen.any() and len(bits) == 1:
        return written_masks(sheet, free, None, bits[0], None), False
    if not chosen.any():
        raise InputError(
            f"No column of {sheet.path} holds masks. Give each element a column of numbers, or say "
            "how they are written with intact or configuration."
        )
    names = list(compress(names, chosen))
    scales = np.where(percent | signed, 100, 1)[chosen, None]
    masks = np.array(list(map(sheet.numbers, names))) / scales
    advice = "Correct it, settle the scale with percent, or name the column with ignore."
    for name, wrong in zip(names, (masks < 0) | (masks > 1 + 1e-9), strict=True):
        sheet.refuse(name, wrong, f"is not between 0 and {100 if percent else 1}. {advice}")
    return pd.DataFrame(masks.clip(max=1).T, columns=names, copy=False), percent


def _alike(sheet: Sheet, names: list[str], values: Floats, ones: str | None, percent: bool) -> Mask:
    """Which columns, here the rows of ``values``, are in a mask's range. All are of one kind."""
    top = 100 if percent else 1
    share, is_whole = _share_within(values, top), (values > np.floor(values)).sum(axis=1) == 0
    # Among fractions, a column that is only partly in range may be percentages.
    found = share > 0 if not (percent or is_whole[share == 1].all()) else share >= 0.75
    highest = np.fmax.reduce(values, axis=1)
    varied = (share == 1) & (highest > np.fmin.reduce(values, axis=1))
    if not varied.any():
        return found
    values, is_whole, highest = values[varied], is_whole[varied], highest[varied]
    is_designed = not percent and is_whole.mean() <= 0.5 and len(np.unique(values)) <= 12
    kinds = np.select(
        [~is_whole | is_designed, highest == 1, highest <= 10],
        ["is graded", "holds only 0 and 1", "is a small count"],
        "holds whole numbers",
    ).astype(object)
    is_ever_intact = (values == (top if ones == "intact" else 0)).any(axis=1)
    kinds[~is_ever_intact & (is_ever_intact.mean() >= 0.5)] += " and is never wholly intact"
    if len(counts := Counter(kinds)) > 1:
        owners = zip(compress(names, varied), kinds, strict=True)
        odd, kind = min(owners, key=lambda owner: counts[owner[1]])
        raise InputError(
            f"{sheet.path}: column {odd!r} {kind}, unlike the others, so it may not be an element. "
            "Name it with ignore or covariates, or name the elements with elements."
        )
    return found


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
        is_text = np.array([sheet.is_text[name].any() for name in free], bool)
        shared = known.isin(states if len(states) == 1 else []).any()
        usual = shared if shared.any() else known.nunique().le(2) & is_text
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


def refuse_pooling(sheet: Sheet, unused: list[str], masks: pd.DataFrame, keys: list[str]) -> None:
    """Stop at a column that is named for agents, or whose groups could each be an agent's table."""
    cells = sheet.cells
    has_patients = any(cells[n].is_unique for n in cells.columns if re.match(_PATIENT, n, re.I))
    for name in unused:
        # Of cells that are merged in a spreadsheet, only the first is filled.
        labels = cells[name].mask(cells[name] == "").ffill() if cells[name].iloc[0] else cells[name]
        splits = not keys or labels.groupby([cells[key] for key in keys]).nunique().max() > 1
        if not splits or not 1 < labels.nunique() <= len(labels) / 2:
            continue
        is_fact = has_patients or _POOLED.search(name) or set(labels) == {"0", "1"}
        if _AGENT.fullmatch(name) or (not is_fact and _are_designs(labels, masks)):
            raise InputError(
                f"{sheet.path}: column {name!r} seems to tell {labels.nunique()} agents apart. "
                "Name it with agent or birth to fit each, or with ignore or covariates to pool."
            )


def _are_designs(labels: "pd.Series[str]", masks: pd.DataFrame) -> bool:
    """Whether most labels go with several masks, and do not merely give the size of the lesion."""
    rows, sizes = pd.Series(map(bytes, masks.to_numpy()), labels.index), masks.sum(axis=1)
    if len(set(zip(labels, sizes, strict=True))) == labels.nunique() == sizes.nunique():
        return False
    return median_low(rows.groupby(labels).nunique()) >= min(3, rows.nunique())


def _share_within(values: Floats, top: float) -> Floats:
    return ((values >= 0) & (values <= top)).sum(axis=1) / np.isfinite(values).sum(axis=1).clip(1)


def _as_list(names: Any) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(map(str, names))
