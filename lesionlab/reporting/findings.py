"""What the results show, in sentences.

Several runs are tested with the run as the unit. One run's agents are related, so what happened in
it is only described, and only where it stands far out of the scatter among its agents.
"""

import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import pandas as pd

from lesionlab.core.aliases import Floats
from lesionlab.plots import style
from lesionlab.plots.catalogue import SECTIONS, own_figure
from lesionlab.plots.courses import MAIN_MEASURES, chance_level
from lesionlab.plots.following import ALL_RUNS
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count, listed, number
from lesionlab.reporting.changes import Change, Difference, Line
from lesionlab.reporting.evidence import DESCRIBED, Evidence, Finding, corrected, short_of
from lesionlab.reporting.graph_findings import graph_findings
from lesionlab.reporting.lesion_findings import lesion_findings
from lesionlab.trends.periods import births

Row = TypeVar("Row", Change, Difference)

_LEAST_CORRELATION = 0.3
_FEWEST_AGENTS, _MOST_AGENTS = 8, 2000
_FIGURES = {"robustness": "robustness-trend", "topology": "trends"}


def findings_of(evidence: Evidence) -> list[Finding]:
    store, changes, levels = evidence.store, evidence.changes, evidence.levels
    if "trends" in levels:
        found = list(_tested_changes(changes, levels["trends"]))
    else:
        found = list(_single_runs(store, changes))
    found += _differences(store, evidence.differences, levels.get("differences"))
    if "lesions" in levels:
        found += lesion_findings(store, levels["lesions"])
    found += graph_findings(store)
    found = found or [
        Finding("These results hold nothing to test or to follow over time.", "", False)
    ]
    return [one._replace(text=one.text[0].upper() + one.text[1:]) for one in found]


def _figure(line: Line, compared: bool = False) -> str:
    if line.analysis == "topology" and line.name == "density":
        return "density"
    if line.analysis == "topology" and line.name not in MAIN_MEASURES:
        return "normalised-comparison" if compared else "normalised"
    if line.analysis == "topology" and compared:
        return "comparison"
    if line.analysis in SECTIONS:
        return _FIGURES.get(line.analysis, line.analysis)
    return own_figure(line.analysis)


def _leading(rows: Iterable[Row]) -> list[Row]:
    """The first row of each figure, so that many like measures do not crowd out the others."""
    leading: dict[str, Row] = {}
    # What happened under selection comes before what happened by drift.
    for row in sorted(rows, key=lambda row: isinstance(row, Change) and row.condition == "passive"):
        leading.setdefault(_figure(row.line), row)
    return list(leading.values())


def _from_to(change: Change) -> str:
    text = "from {} to {}".format(*map(number, change.ends))
    if not np.isnan(change.nulls).any():
        moved, null_moved = (ends[1] - ends[0] for ends in (change.ends, change.nulls))
        alike = abs(moved - null_moved) < abs(moved) / 2
        nulls = "{} to {}".format(*map(number, change.nulls))
        return f"{text} ({'much as in ' if alike else ''}null graphs: {nulls})"
    chance = chance_level(change.line.name)
    return text if chance is None else f"{text} (chance: {chance:g})"


def _where(change: Change) -> str:
    if change.condition in ("", ALL_RUNS):
        return f"on average over all {len(change.runs)} runs" if change.runs[1:] else "in one run"
    runs = f"{len(change.runs)} runs" if change.runs[1:] else "run"
    return f"in the {runs} “{change.condition}”"


def _rival(change: Change, changes: list[Change]) -> str:
    """The same line in the other condition, if there are two."""
    same = [one for one in changes if one.line == change.line and one.condition != ALL_RUNS]
    if len(same) != 2 or change.condition == ALL_RUNS:
        return ""
    (other,) = (one for one in same if one is not change)
    return " In “{}” it went from {} to {}.".format(other.condition, *map(number, other.ends))


def _tested_changes(changes: list[Change], level: float) -> Iterator[Finding]:
    tested = sorted((one for one in changes if one.p_value >= 0), key=lambda one: one.p_value)
    clear = [one for one in tested if one.p_value <= level]
    for change in _leading(clear):
        agrees = (change.ends[1] - change.ends[0]) * change.slope > 0
        size = _from_to(change) if agrees else f"by {number(abs(change.slope))} a unit of time"
        yield Finding(
            f"{change.line.words} {'rose' if change.slope > 0 else 'fell'} {size} "
            f"{_where(change)}, with {corrected(change.p_value)}.{_rival(change, changes)}",
            _figure(change.line),
        )
    if not clear:
        yield _nothing("No trend over evolution is clearly beyond chance", tested, level)
    elif len(clear) > len(_leading(clear)):
        yield Finding(
            f"In all, {len(clear)} of {len(tested)} trends pass the test: see the tables."
        )


def _nothing(verdict: str, tested: list[Row], level: float) -> Finding:
    """The verdict, with the evidence for the first of the rows, which is the clearest."""
    line, p_value = tested[0].line, tested[0].p_value
    text = f"{verdict}, in {count(len(tested), 'test')} (least {corrected(p_value)})."
    figure = _figure(line, compared=isinstance(tested[0], Difference))
    return Finding(text + short_of(level, p_value, line.words), figure, False)


def _agents(store: Store, line: Line, run: int) -> tuple[Floats, Floats]:
    """The times and values of an even sample of one run's agents, as far as its trend goes."""
    one = {"run": run}
    results = store.following.measures(line.analysis).isel(one, missing_dims="ignore")
    course = store.following.course(line.analysis).isel(one, missing_dims="ignore")
    time, values = births(results).values, results[line.name].sel(line.at).values.astype(float)
    means = course[line.name].sel(line.at).sel(statistic="mean")
    known = np.isfinite(values) & (time <= course["period_end"][means.notnull()].values.max())
    step = -(-known.sum() // _MOST_AGENTS)
    return time[known][::step], values[known][::step]


def _steadiness(store: Store, change: Change, n_tests: int) -> float:
    """The size of the rank correlation with birth, or 0 if unrelated agents could give it."""
    from scipy.special import stdtr

    time, values = _agents(store, change.line, change.runs[0])
    if time.size < 5 or not np.ptp(time) or np.ptp(values) <= 1e-6 * np.abs(values).max():
        return 0
    ranks = [pd.Series(each).rank() for each in (time, values)]
    rho = float(np.corrcoef(ranks)[0, 1])
    t = abs(rho) * math.sqrt((time.size - 2) / max(1 - rho**2, 1e-12))
    # Few agents have few orders, which the t distribution does not know.
    p_value = max(2 * stdtr(time.size - 2, -t), 2 / math.factorial(min(time.size, 20)))
    agrees = rho * (change.ends[1] - change.ends[0]) > 0
    is_clear = abs(rho) > _LEAST_CORRELATION and p_value * n_tests < DESCRIBED
    return abs(rho) if agrees and is_clear else 0


def _single_runs(store: Store, changes: list[Change]) -> Iterator[Finding]:
    if not (changes := [one for one in changes if len(one.runs) == 1]):
        return
    scored = [(_steadiness(store, one, len(changes)), one) for one in changes]
    clear = [one for score, one in sorted(scored, key=lambda pair: -pair[0]) if score]
    for change in _leading(clear):
        moved = "rose" if change.ends[1] > change.ends[0] else "fell"
        where = f" {_where(change)}" if len(store.runs) > 1 else ""
        text = f"{change.line.words} {moved} {_from_to(change)}{where}.{_rival(change, changes)}"
        yield Finding(text, _figure(change.line))
    if clear:
        text = (
            "Such changes far exceed the scatter among agents. But the agents of a run are "
            "related, so one run cannot tell selection from drift, and they have no p-value."
        )
    elif (most := _most_agents(store)) < _FEWEST_AGENTS:
        text = f"With {most} agents a run, there are too few to tell a trend from scatter."
    else:
        text = (
            "No measure rose or fell steadily by much more than the scatter among agents. One run "
            "cannot test a trend: that takes replicate runs."
        )
    yield Finding(text, "" if clear else _figure(changes[0].line), False)


def _most_agents(store: Store) -> int:
    courses = map(store.following.course, store.following.keys)
    return max(int(course["n_agents"].sum("period").max()) for course in courses)


def _differences(
    store: Store, differences: list[Difference], level: float | None
) -> Iterator[Finding]:
    if not differences:
        if store.by is None and store.varied:
            names = listed(store.varied[:4])
            yield Finding(
                f"The runs differ in {names}. Name one with --by to compare them.", "", False
            )
        return
    paired = store.following.compared_by is None
    subject = "the conditions" if store.by == "condition" else f"the values of {store.by}"
    subject = "driven runs and their passive twins" if paired else subject
    if level is None:
        advice = "it takes six pairs" if paired else "two conditions take four runs each"
        text = f"These results cannot tell {subject} apart: with so few runs, no p can be small"
        yield Finding(f"{text} enough ({advice}).", "", False)
        return
    tested = [one for one in differences if one.p_value >= 0]
    tested.sort(key=lambda one: (one.p_value, one.standard_error / (abs(one.difference) + 1e-300)))
    clear = [one for one in tested if one.p_value <= level]
    for one in _leading(clear):
        birth = store.following.course(one.line.analysis)["birth"]
        when = style.moment(birth, round(one.time) if abs(one.time) > 2 else one.time)
        runs = count(int(one.count), "pair" if paired else "run")
        yield Finding(
            f"{one.line.words} {_gap(one)} on average, with the clearest difference near "
            f"{when} ({runs}, {corrected(one.p_value)}).",
            _figure(one.line, compared=True),
        )
    if not clear:
        yield _nothing(f"No measure clearly differs between {subject}", tested, level)
    elif len(clear) > len(_leading(clear)):
        yield Finding(f"In all, {len(clear)} of {len(tested)} differences pass the test.")


def _gap(one: Difference) -> str:
    gap = f"was {number(abs(one.difference))} {'higher' if one.difference > 0 else 'lower'}"
    if len(sides := one.contrast.split(" - ")) == 2:
        return f"{gap} in “{sides[0]}” than in “{sides[1]}”"
    return f"{gap} {one.contrast}"
