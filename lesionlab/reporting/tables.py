"""The report's tables, as rows of text."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.archive.runs import run_coordinates
from lesionlab.core.errors import UndefinedError
from lesionlab.information.summary import SUMMARY
from lesionlab.mapping import OK
from lesionlab.plots.catalogue import NORMALISED
from lesionlab.plots.stores import Store
from lesionlab.plots.style import NETWORK_NAMES, number, quantity
from lesionlab.plots.trends import PAPER_MEASURES
from lesionlab.trends.averages import as_trend
from lesionlab.trends.comparison import compare, twins_of
from lesionlab.trends.measures import positions
from lesionlab.trends.shapes import SLOPE_STATISTICS, plateau, slopes

FOLLOWED = {
    "Topology": (
        "topology",
        (*PAPER_MEASURES, "density", "overlap", "overlap_chance", *NORMALISED),
    ),
    "Information": ("information", SUMMARY),
}
_MOST_ROWS, _MOST_REASONS = 40, 10
_UNBROKEN = "\N{NO-BREAK SPACE}"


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
    if np.isnan(value):
        return "\N{EN DASH}"
    return number(round(float(value), 12) + 0).replace("-", "\N{MINUS SIGN}")


def runs_table(store: Store) -> Table:
    agents = store.results(store.analyses[0])
    counts = agents["present"].sum("agent").to_series() if "run" in agents.dims else None
    columns = {
        "run": list(store.runs),
        **{
            name: [str(facts.get(name, "")) for facts in store.runs.values()]
            for name in ("model", "condition", "seed")
        },
        "twin of": list(run_coordinates(store.runs)["twin_of"][1]),
        "agents analysed": [
            cell(agents.sizes["agent"] if counts is None else counts.get(run, 0))
            for run in store.runs
        ],
    }
    columns = {name: values for name, values in columns.items() if any(values)}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table("Runs", "", list(columns), rows, len(columns) - 1)


def section_tables(store: Store, section: str) -> Iterator[Table]:
    with suppress(UndefinedError):
        if section == "Lesions":
            yield _contributions(store)
        elif section in FOLLOWED:
            results = store.measures(*FOLLOWED[section])
            course = as_trend(results, None)
            tables = [
                _changes(course),
                *([_differences(results, course)] if twins_of(course) else []),
            ]
            yield from (table for table in tables if table.rows)


def undefined_table(store: Store) -> Table:
    rows = []
    for analysis in store.analyses:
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
    caption = "These agents lack some values. They are left out of those means, never set to zero."
    return Table("Undefined values", caption, ["analysis", "reason", "agents"], rows, 2)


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
    fit = store.fit
    names = ["net_contribution"] * ("slot" in fit.dims)
    names += ["contribution", "contribution_se", "contribution_low", "contribution_high"]
    # As in the figures, repeats are averaged.
    fit = fit[[name for name in (*names, "nmse", "n_configurations") if name in fit]]
    fit = fit.mean("repeat", keep_attrs=True) if "repeat" in fit.dims else fit
    columns = [fit[name] for name in names if name in fit]
    if "shapley" in store.analyses:
        at = {dim: fit[dim].item() for dim in ("run", "agent", "task") if dim in fit.coords}
        columns.append(store.results("shapley")["shapley"].sel(at))
    values = np.array(columns).T
    order = np.argsort(-np.abs(values[:, 0]), kind="stable")[:_MOST_ROWS]
    rows = [
        [str(fit["element"].values[at]), *map(cell, values[at])]
        for at in order
        if not np.isnan(values[at, 0])
    ]
    error, n_rows = (cell(fit[name].item()) for name in ("nmse", "n_configurations"))
    caption = (
        f"The largest contributions of {store.subject('table')}. The fit to "
        f"{n_rows} configurations has a normalised MSE of {error}."
    )
    return Table("Contributions", caption, ["element", *map(quantity, columns)], rows)


def _lines(course: xr.Dataset) -> Iterator[tuple[list[str], Hashable, Any]]:
    """Each measure and network that has values: its labels, its name and how to index it."""
    for name, measure in course.items():
        for position, network in enumerate(measure.indexes.get("network", [None])):
            at = (..., slice(None)) if network is None else (..., position, slice(None))
            if not np.isnan(measure.values[at][..., 0]).all():
                words = [] if network is None else [NETWORK_NAMES.get(network, network)]
                yield [quantity(measure), *(w.replace(" ", _UNBROKEN) for w in words)], name, at


def _changes(course: xr.Dataset) -> Table:
    several = "run" in course.dims
    if not several:
        course = course.expand_dims(run=[""]).assign_coords(condition=("run", [""]))
    rates, bends = slopes(course), plateau(course)
    rows = []
    for labels, name, at in _lines(course):
        conditions = positions(course["condition"].values).items()
        for (condition, runs), rate in zip(conditions, rates[name].values[at], strict=True):
            tested = dict(zip(SLOPE_STATISTICS, rate, strict=True))
            known = [run[~np.isnan(run)] for run in course[name].values[at][runs, :, 0]]
            ends = np.array([run[[0, -1]] for run in known if run.size] or [[np.nan] * 2])
            times = bends[name].values[at][runs, 0]
            times = times[~np.isnan(times)]
            bend = cell(np.median(times) if times.size else np.nan)
            row = list(map(cell, [*ends.mean(0), 1000 * tested["slope"]]))
            if several:
                bend += f" ({times.size} of {len(runs)})" * bool(times.size)
                row = [condition, *row, _p_value(tested["p_value"])]
            rows.append([*labels, *row, bend])
    labels = ["measure", *["network"] * ("network" in course.dims), *["condition"] * several]
    units = course["birth"].attrs.get("units", "unit")
    units += "s" * (units in ("step", "generation", "agent id", "unit"))
    header = [*labels, "first", "last", f"slope per 1,000 {units}", *["p"] * several, "levels off"]
    caption = "Means in the first and last window, and the time at which the measure levels off"
    caption += ": the median of the runs that do." if several else ". One run gets no p-value."
    return Table("Change over evolution", caption, header, rows, len(labels))


def _differences(results: xr.Dataset, course: xr.Dataset) -> Table:
    tests = compare(results).sel(statistic=["difference", "standard_error", "n_pairs", "p_value"])
    rows = []
    for labels, name, at in _lines(course):
        *numbers, p_value = tests[name].values[at]
        rows.append([*labels, *map(cell, numbers), _p_value(p_value)])
    labels = ["measure", *["network"] * ("network" in course.dims)]
    caption = "The mean over the windows that all pairs share. p tests for a difference in any one."
    if (n_pairs := len(twins_of(course))) < 6:
        caption += f" It takes six pairs to reach p < 0.05, and these results have {n_pairs}."
    header = [*labels, "driven less passive", "standard error", "pairs", "p"]
    return Table("Selection against drift", caption, header, rows, len(labels))


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else cell(p)
