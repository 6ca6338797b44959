"""The report's tables, as rows of text."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesionlab.core.errors import UndefinedError
from lesionlab.mapping import OK
from lesionlab.plots.canvas import mean_of_repeats
from lesionlab.plots.catalogue import OWN_SECTION, SECTIONS
from lesionlab.plots.history import ESSENTIAL
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count, number
from lesionlab.reporting.changes import Change, Difference, Line
from lesionlab.reporting.evidence import Evidence
from lesionlab.reporting.lesion_findings import onsets

_MOST_ROWS, _MOST_REASONS = 40, 10
_NO_VALUE = "\N{EN DASH}"

Columns = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Table:
    """The first ``n_labels`` columns hold text, and the others numbers."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1


def cell(value: Any) -> str:
    if not isinstance(value, int | float | np.number):
        return str(value)
    return _NO_VALUE if np.isnan(value) else number(float(value))


def _table(title: str, labels: Columns, numbers: Columns, notes: Mapping[str, str]) -> Table:
    """Columns without any value are left out, and so is the note on each of them."""
    labels, numbers = (
        {
            name: cells
            for name, values in columns.items()
            if set(cells := list(map(cell, values))) - {"", _NO_VALUE}
        }
        for columns in (labels, numbers)
    )
    header = [*labels, *numbers]
    rows = [list(row) for row in zip(*labels.values(), *numbers.values(), strict=True)]
    caption = " ".join(note for name, note in notes.items() if name in ("", *header))
    return Table(title, caption, header, rows, len(labels))


def runs_table(store: Store) -> Table:
    if store.is_table:
        return _table("Runs", {}, {}, {})
    agents = store.results("agents" if "agents" in store.analyses else store.analyses[0])
    counts = agents["present"].sum("agent").to_series() if "run" in agents.dims else None
    names = dict.fromkeys(["model", "condition", store.by or "condition", "seed"])
    labels = {
        "run": list(store.runs),
        **{name: [str(facts.get(name, "")) for facts in store.runs.values()] for name in names},
        "twin of": store.coordinates["twin_of"].values.tolist(),
    }
    if store.by is not None:
        labels[store.by] = list(map(str, store.coordinates[store.by].values))
    sizes = [agents.sizes["agent"] if counts is None else counts.get(run, 0) for run in store.runs]
    return _table("Runs", labels, {"agents analysed": sizes}, {})


def section_tables(evidence: Evidence, section: str) -> list[Table]:
    store, changes, differences = evidence.store, evidence.changes, evidence.differences

    def belongs(line: Line) -> bool:
        return SECTIONS.get(line.analysis, OWN_SECTION) == section

    tables = []
    for write in (_contributions, _essentials) if section == "Lesions" else ():
        with suppress(UndefinedError):
            tables.append(write(store))
    if shown := [one for one in changes if belongs(one.line)]:
        tables.append(_changes(store, shown, _n_tests(changes)))
    if compared := [one for one in differences if belongs(one.line)]:
        tables.append(_differences(store, compared, _n_tests(differences)))
    return [table for table in tables if table.rows]


def undefined_table(store: Store) -> Table:
    rows = []
    for analysis in store.analyses if store.is_results else ():
        status = store.results(analysis).get("status")
        if status is not None:
            values = status.transpose(*(dim for dim in ("run", "agent") if dim in status.dims), ...)
            by_agent = values.values.reshape(status.sizes["agent"] * status.sizes.get("run", 1), -1)
            lacking = (by_agent != OK) & (by_agent != "")
            once = dict.fromkeys(zip(lacking.nonzero()[0], by_agent[lacking], strict=True))
            reasons = Counter(reason for _, reason in once).most_common()
            rows += [[analysis, reason, cell(n)] for reason, n in reasons[:_MOST_REASONS]]
            if rarer := {reason for reason, _ in reasons[_MOST_REASONS:]}:
                others = {agent for agent, reason in once if reason in rarer}
                rows.append([analysis, "other reasons", cell(len(others))])
    caption = "A value that an agent lacks is left out of the means. Its other values still count."
    return Table("Agents that lack some values", caption, ["analysis", "reason", "agents"], rows, 2)


def settings_tables(store: Store) -> Iterator[Table]:
    """The arguments of each analysis, and each distinct set of the runs' settings."""
    for analysis in store.analyses:
        yield _settings(f"Analysis: {analysis}", store.arguments(analysis))
    for run, lesions in store.lesion_stores.items():
        yield _settings(f"Lesions: {run}", json.loads(lesions.attrs.get("arguments", "{}")))
    runs_of: dict[str, list[str]] = {}
    for run, facts in store.runs.items():
        runs_of.setdefault(str(facts.get("settings", "{}")), []).append(run)
    for text, runs in runs_of.items():
        try:
            settings = dict(json.loads(text))
        except (ValueError, TypeError):  # A user's own archive may hold any text.
            settings = {"settings": text}
        yield _settings(f"Model: {', '.join(runs)}", settings)


def _settings(title: str, values: Mapping[str, Any]) -> Table:
    rows = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in values.items()
    ]
    return Table(title, "", ["name", "value"], rows, 2)


def _contributions(store: Store) -> Table:
    examples = store.examples
    fit = mean_of_repeats(examples.fit.drop_vars("status"))
    paired = "slot" in fit.dims and fit["compound_contribution"].count() > 0
    names = {"net contribution": "net_contribution"} if paired else {}
    names |= {
        "own term" if paired else "contribution": "contribution",
        "standard error": "contribution_se",
        "lower limit": "contribution_low",
        "upper limit": "contribution_high",
        "p": "contribution_p_value",
        "rows with a lesion": "n_lesioned",
    }
    columns = {label: fit[name] for label, name in names.items() if name in fit}
    if "n_lesioned" in fit and fit["n_lesioned"].min() == fit["n_lesioned"].max():
        del columns["rows with a lesion"]
    for label, analysis, name in (
        ("Shapley value", "shapley", "shapley"),
        ("loss to a single lesion", "lesion_effects", "lesion_effect"),
    ):
        with suppress(UndefinedError):
            columns[label] = examples.lesioned(analysis)[name].reindex(element=fit["element"])
    values = np.array([one for label, one in columns.items() if label != "rows with a lesion"])
    sizes = np.abs(next((row for row in values if np.isfinite(row).any()), values[0]))
    order = np.argsort(-sizes, kind="stable")[: min(_MOST_ROWS, np.isfinite(sizes).sum())]
    numbers: dict[str, Any] = {label: one.values[order] for label, one in columns.items()}
    numbers["p"] = list(map(_p_value, numbers.get("p", sizes[order] * np.nan)))
    subject = examples.named(fit, examples.lesioned_runs[0])
    shown = (
        "The elements" if np.isfinite(sizes).sum() <= _MOST_ROWS else f"The {_MOST_ROWS} largest"
    )
    notes = {
        "": f"{shown} of {subject}.",
        "own term": "Errors and p-values are those of the element's own term, without compounds.",
        "p": "p is corrected over the elements. It tests only for a difference from 0, so it can "
        "be small while the share itself is uncertain.",
        "Shapley value": "Shapley values are in the units of performance.",
    }
    elements = list(map(str, fit["element"].values[order]))
    return _table("Contributions", {"element": elements}, numbers, notes)


def _essentials(store: Store) -> Table:
    runs = list(store.examples.lines)
    rows = ["; ".join(onsets(store, run).values()) or "none" for run in runs]
    labels = {"run": runs, "essential elements": rows}
    note = f"From that ancestor on, the element's lesion always costs {ESSENTIAL:.0%} or more."
    return _table("Essential elements along each line of descent", labels, {}, {"": note})


def _n_tests(rows: Sequence[Change | Difference]) -> str:
    return count(sum(not np.isnan(row.p_value) for row in rows), "test")


def _line_labels(lines: list[Line]) -> dict[str, list[str]]:
    part = " or ".join(dict.fromkeys(dim for line in lines for dim in line.at))
    return {
        "measure": [line.quantity for line in lines],
        part: [line.part.replace(" ", "\N{NO-BREAK SPACE}") for line in lines],
    }


def _changes(store: Store, changes: list[Change], n_tests: str) -> Table:
    birth = store.following.course(changes[0].line.analysis)["birth"]
    units = birth.attrs.get("units", "unit")
    per = 1000 if birth.max() >= 1000 else 1
    slope = f"slope per {count(per, units.removesuffix('s')).removeprefix('1 ')}"
    bends = [
        cell(np.median(one.bends))
        + (f" ({len(one.bends)} of {len(one.runs)})" if one.runs[1:] else "")
        if one.bends
        else _NO_VALUE
        for one in changes
    ]
    labels = _line_labels([one.line for one in changes])
    labels["condition"] = [one.condition for one in changes]
    numbers: Columns = {
        "first": [one.ends[0] for one in changes],
        "last": [one.ends[1] for one in changes],
        "null, first": [one.nulls[0] for one in changes],
        "null, last": [one.nulls[1] for one in changes],
        slope: [per * one.slope for one in changes],
        "p": [_p_value(one.p_value) for one in changes],
        "levels off": bends,
    }
    notes = {
        "": "First and last are the means in the first and last period of the figures.",
        "p": f"p tests the runs' slopes, and allows for all {n_tests} of slopes in this report.",
        "levels off": "The last column is the time at which the measure levels off"
        + (": the median of the runs that do." if any(one.runs[1:] for one in changes) else "."),
    }
    return _table("Change over evolution", labels, numbers, notes)


def _differences(store: Store, differences: list[Difference], n_tests: str) -> Table:
    labels = _line_labels([one.line for one in differences])
    contrasts = [one.contrast.replace(" - ", " \N{MINUS SIGN} ") for one in differences]
    if len(set(contrasts)) > 1:
        labels["contrast"] = contrasts
    numbers: Columns = {
        "difference" if "contrast" in labels else contrasts[0]: [
            one.difference for one in differences
        ],
        "standard error": [one.standard_error for one in differences],
        "pairs" if store.following.compared_by is None else "runs": [
            one.count for one in differences
        ],
        "p": [_p_value(one.p_value) for one in differences],
    }
    notes = {
        "": "The mean difference over the windows of time that all runs share.",
        "p": f"p tests for a difference in any window, and allows for all {n_tests} of "
        "differences in this report.",
    }
    return _table("Conditions compared", labels, numbers, notes)


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else _NO_VALUE if np.isnan(p) else f"{p:.2g}"
