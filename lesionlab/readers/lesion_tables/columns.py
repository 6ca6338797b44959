"""Tell elements and scores from a file's other columns."""

import re
from collections.abc import Sequence

import numpy as np

from lesionlab.core.errors import InputError
from lesionlab.readers.lesion_tables.sheet import Column

_SCORE_NAMES = ("performance", "fitness", "score")
_IDENTIFIER = re.compile(
    r"(.*[ _-])?(id|index)|(patient|subject|participant|animal|sample|case|row|configuration)(id)?",
    re.IGNORECASE,
)


def named(columns: Sequence[Column], names: str | Sequence[str] | None) -> list[Column]:
    """The columns of these names. Letter case counts only where it tells two apart."""
    found = []
    for name in [names] if isinstance(names, str) else dict.fromkeys(names or ()):
        matches = [column for column in columns if column.name == name] or [
            column for column in columns if column.name.casefold() == str(name).casefold()
        ]
        if len(matches) != 1:
            raise InputError(
                f"{columns[0].path} has {'more than one' if matches else 'no'} column {name!r}. "
                f"Its columns are {listed(columns)}."
            )
        found += matches
    return found


def listed(columns: Sequence[Column], most: int = 40) -> str:
    names = ", ".join(column.name or "(unnamed)" for column in columns[:most])
    return names + (f" and {len(columns) - most} more" if columns[most:] else "")


def without(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    taken = set(map(id, others))
    return [column for column in columns if id(column) not in taken]


def is_identifier(column: Column) -> bool:
    """Text, a row counter, or numbers other than 0 and 1 under no name or the name of an id."""
    values = column.values
    if column.is_numeric and _is_named_as_score(column):
        return False
    if not column.is_numeric or (
        len(values) > 3 and values[0] < 2 and (np.diff(values) == 1).all()
    ):
        return True
    return bool(_IDENTIFIER.fullmatch(column.name or "id")) and not np.isin(values, (0, 1)).all()


def score_columns(columns: Sequence[Column], *, own_file: bool) -> list[Column]:
    """In a file of scores, every measure. Else one named like a score, or the only graded one."""
    found = [column for column in columns if not is_identifier(column)]
    by_name = [column for column in found if _is_named_as_score(column)]
    if not own_file:
        found = [column for column in found if not _is_binary(column) and not _is_code(column)]
    found = by_name or found
    if len(found) == 1 or (found and own_file):
        return found
    raise InputError(
        f"{columns[0].path}: cannot tell which column holds the performance"
        f"{f' among {listed(found, 8)}' if found else ''}. Name it with performance, or name a "
        "second file with scores."
    )


def element_columns(
    columns: Sequence[Column], *, ones: str, percent: bool | None
) -> tuple[list[Column], bool]:
    """The columns that hold masks, and whether they are percentages.

    A column is passed over only if it clearly is no mask. A doubtful one is an error.
    """
    numeric = [c for c in columns if not is_identifier(c) and not _is_named_as_score(c)]
    guessed = percent is None
    percent = in_percent(numeric) if percent is None else percent
    top = 100 if percent else 1
    found = [column for column in numeric if _share_within(column, top) >= 0.75]
    if not found:
        raise InputError(
            f"No column holds masks, which are numbers from 0 to {top}. Give each element a column."
        )
    loads = [c for c in without(numeric, found) if _share_within(c, 100) == 1 and 0 in c.numbers]
    if guessed and loads and not all(map(_is_binary, found)):
        raise InputError(
            f"{loads[0].path}: most columns look like fractions, but {loads[0].name!r} looks like "
            "percentages. Say which they are with percent, or leave it out with ignore."
        )
    whole = top if ones == "intact" else 0
    traits = [
        ("is graded, unlike the masks", _is_binary, not percent),
        (
            "holds only 0 and 1, unlike the percentages",
            lambda c: not _is_binary(c) or not np.ptp(c.numbers),
            percent,
        ),
        ("is never wholly intact, unlike the masks", lambda c: whole in c.numbers, True),
    ]
    for problem, usual, applies in traits:
        odd = [column for column in found if not usual(column)]
        if applies and 0 < len(odd) < len(found) / 2 and np.ptp(odd[0].numbers):
            raise InputError(
                f"{odd[0].path}: column {odd[0].name!r} {problem}, so it may not be an element. "
                "Leave it out with ignore, or list the elements with elements."
            )
    return found, percent


def in_percent(columns: Sequence[Column]) -> bool:
    """Whether most columns that could be masks carry percent signs or go above 1."""
    possible = [c for c in columns if _share_within(c, 100) >= 0.75 and c.numbers.any()]
    votes = [
        c.is_percent.any() or (_share_within(c, 1) < 1 and not _is_binary(c)) for c in possible
    ]
    return bool(sum(votes) > len(votes) / 2)


def _is_named_as_score(column: Column) -> bool:
    return column.name.casefold() in _SCORE_NAMES


def _share_within(column: Column, top: float) -> float:
    return float(
        ((column.numbers >= 0) & (column.numbers <= top)).sum() / max(len(column.numbers), 1)
    )


def _is_binary(column: Column) -> bool:
    """A stray value does not count, so that it gets its own error and its line is named."""
    numbers = column.numbers
    others = numbers[(numbers != 0) & (numbers != 1)]
    if len(others) == 1 and len(numbers) > 7:
        return 1 in numbers and not 0 < others[0] < 1
    return not len(others)


def _is_code(column: Column) -> bool:
    """The whole configuration, written as a string of bits."""
    return all(set(cell) <= {"0", "1"} for cell in column.cells)
