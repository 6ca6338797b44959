"""Measures over evolutionary time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.inputs import as_dataset
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data, Panels
from lesionlab.trends.averages import as_trend, is_trend, trend
from lesionlab.trends.comparison import compare, compared_trend, twins_of
from lesionlab.trends.measures import positions
from lesionlab.trends.periods import births
from lesionlab.trends.replicates import ACROSS_RUNS, bands, run_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAPER_MEASURES = ("assortativity", "modularity", "clustering", "closeness")
MAIN_MEASURES = ("assortativity", "modularity", "clustering", "efficiency")

Groups = dict[str, list[int]]

_MOST_LINES, _MOST_POINTS = 16, 30
_THIN = 0.25
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_NULL: style.Look = {"linestyle": ":", "linewidth": 1.1, "marker": ""}


def trends(
    results: Data,
    measures: str | Sequence[str] | None = None,
    *,
    by: str | None = "condition",
    axes: "Panels | None" = None,
) -> Any:
    """Measures over evolution, each beside its null graphs if it has any (Lizier et al., fig. 1).

    Parameters
    ----------
    results
        Results over ``agent``, or a `trend` of them.
    measures
        The variables to draw. By default, assortativity, modularity, clustering and efficiency,
        or if the results have none of those, all that they have.
    by
        The coordinate along ``run`` that groups replicates, as in `bands`.
    axes
        Where to draw: one for each measure. Several conditions by default get a panel for each
        network too.

    Returns
    -------
    The axes. Bands are 95% intervals across runs, or for one run the spread of its agents.
    """
    chosen, names = _chosen(results, measures)
    course, names = _defined(readable_trend(chosen), names)
    groups = groups_of(course, by if by in course.coords or by != "condition" else None)
    apart = len(groups) > 1 and (axes is None or np.size(np.array(axes, object)) != len(names))
    return canvas.returned([ax for ax, _ in _draw(course, names, groups, apart, axes)])


def comparison(
    results: Data,
    measures: str | Sequence[str] | None = None,
    *,
    by: str | None = None,
    tests: xr.Dataset | None = None,
    axes: "Panels | None" = None,
) -> Any:
    """Driven runs against their twins, or one condition against another, with `compare`'s p-values.

    Parameters
    ----------
    results
        Results of several runs, or a `trend` of them over windows of time.
    measures
        As in `trends`.
    by
        As in `compare`: by default runs are paired with their twins.
    tests
        A result of `compare` that holds these measures and perhaps more, to take p-values from.
    axes
        Where to draw: one for each measure and network.

    Returns
    -------
    The axes. Thin lines are runs, and thick ones their means.
    """
    chosen, names = _chosen(results, measures)
    chosen = chosen.drop_vars([f"null_{name}" for name in names], errors="ignore")
    course, names = _defined(compared_trend(chosen, by), names)
    if by is None:
        twins = twins_of(course)
        groups = {"driven": list(twins), "passive": [at for runs in twins.values() for at in runs]}
    else:
        groups = groups_of(course, by)
    tests = (compare(chosen, by=by) if tests is None else tests).sel(statistic="p_value").compute()
    drawn = _draw(course, names, groups, True, axes, show_runs=True)
    for ax, line in drawn:
        test = tests[line.name]
        test = test.sel({dim: line[dim] for dim in test.dims if dim != "contrast"})
        if p_value := style.p_value_text(np.fmin.reduce(test.values, axis=None)):
            canvas.title(ax, f"{ax.get_title('left')}\n{p_value}".strip())
            tested = style.count(sum(int(each.count()) for each in tests.values()), "comparison")
            canvas.note(ax, f"Each p tests for a difference at any time, and allows for {tested}.")
            if "contrast" in test.dims:
                canvas.note(ax, "It is the least of those between any two conditions.")
        else:
            canvas.note(ax, "A panel without a p has too few runs with values to test.")
    return canvas.returned([ax for ax, _ in drawn])


def readable_trend(results: Any, block: int | None = None) -> Any:
    """The periods of a figure: each agent of one short run, or else 20 windows of time."""
    if block is not None:
        return trend(results, block=block)
    if is_trend(results):
        return as_trend(results, None)
    if results.sizes.get("run", 1) == 1:
        times = births(results).values.ravel()
        if times.size <= _MOST_POINTS and np.unique(times).size == times.size:
            return trend(results, block=1)
    # A window of a few stragglers, as at the end of a run, would pass for a sudden change.
    course = as_trend(results, None)
    count = course.sel(statistic="count", drop=True)
    usual = count.sum("period") / (count > 0).sum("period").clip(min=1)
    return course.where((count == 0) | (count >= _THIN * usual))


def groups_of(course: xr.Dataset, by: str | None) -> Groups:
    """The positions of the runs of each condition, by its name."""
    if by is None or "run" not in course.dims:
        return {"": list(range(course.sizes.get("run", 1)))}
    labels = run_labels(course, by)
    groups = positions(condition_name(by, label) or "unlabelled" for label in labels)
    order = pd.Series([labels[runs[0]] for runs in groups.values()], list(groups)).sort_values()
    return {name: groups[name] for name in order.index}


def condition_name(by: str, label: Any) -> str:
    if isinstance(label, str):
        return label
    return "" if pd.isna(label) else f"{by} = {label:{'g' if isinstance(label, float) else ''}}"


def chance_level(name: str) -> float | None:
    """The value of a measure that says that nothing is there, if it is the same at all times."""
    if name.startswith("excess_") or name == "normalised_assortativity":
        return 0
    if name in ("mean_redundancy", "mean_unique", "mean_synergy", "mean_o_information"):
        return 0
    return 1 if name.startswith("normalised_") else None


def _chosen(results: Data, measures: str | Sequence[str] | None) -> tuple[xr.Dataset, list[str]]:
    """The measures' names, and those variables with their nulls."""
    if isinstance(results, xr.DataArray):
        name = str(results.name or "value")
        return results.to_dataset(name=name), [name]
    results = as_dataset(results)
    if measures is None:
        usual = MAIN_MEASURES if "efficiency" in results else PAPER_MEASURES
        measures = [name for name in usual if name in results] or [
            str(name)
            for name in results
            if not (str(name).startswith("null_") and str(name)[5:] in results)
        ]
    names = [measures] if isinstance(measures, str) else list(measures)
    for name in names:
        check_choice("A measure", name, list(results))
    beside = ["death_cause", *(f"null_{name}" for name in names)]
    return results[[*names, *(name for name in beside if name in results)]], names


def _defined(course: xr.Dataset, names: list[str]) -> tuple[xr.Dataset, list[str]]:
    """The trend in memory, and the measures that have any value. Sizes are checked first."""
    for name, measure in course.items():
        dims = [dim for dim in measure.dims if dim not in ("run", "period", "statistic")]
        if np.prod([measure.sizes[dim] for dim in dims]) > _MOST_LINES:
            raise InputError(
                f"{name} would need over {_MOST_LINES} lines, one for each "
                f"{' and '.join(map(str, dims))}. Select or average first, or name other measures."
            )
    course = course.assign_coords({dim: course[dim] for dim in course.dims}).compute()
    if "network" in course.coords and "network" not in course.dims:
        course = course.expand_dims("network")
    means = course.sel(statistic="mean")
    if not (defined := [name for name in names if name in means and means[name].count()]):
        raise UndefinedError(f"There is nothing to draw: no agent has {', '.join(names)}.")
    return course, defined


def _draw(
    course: xr.Dataset,
    names: list[str],
    groups: Groups,
    apart: bool,
    axes: "Panels | None",
    show_runs: bool = False,
) -> list[tuple["Axes", xr.DataArray]]:
    """A panel for each measure or, if ``apart``, each of its lines, with a line that it shows."""
    means = course.sel(statistic="mean", drop=True)
    rows = [canvas.series(means[name], "run", "period") for name in names]
    parts = [[line] for row in rows for line in row] if apart else rows
    labels = list(dict.fromkeys(label for row in rows for label, _ in row))
    is_grid = apart and 1 < len(labels) <= 4 and all(len(row) == len(labels) for row in rows)
    columns = len(labels) if is_grid else 2 if len(parts) in (1, 2, 4, 8) else 3
    width = canvas.PAGE_WIDTH if len(parts) > 1 else 5.4
    height = min(2.4, 8.4 / -(-len(parts) // columns))
    drawn = canvas.panels(axes, len(parts), columns=columns, width=width, height=max(height, 1.4))
    looks, keys = _looks(labels, groups, apart)
    faintness = min(0.45, 5 / course.sizes.get("run", 1))
    curves = {name: banded(course, runs) for name, runs in groups.items()}
    for ax, lines in zip(drawn, parts, strict=True):
        for label, line in lines:
            for group, runs in groups.items():
                look = looks[label, group]
                if show_runs and len(runs) > 1:
                    for run in (line.isel(run=at) for at in runs):
                        thin = look | {"linewidth": 0.5, "alpha": faintness, "marker": ""}
                        canvas.line(ax, run["birth"].values, run.values, **thin)
                    canvas.note(ax, "Thin lines are runs, and thick ones their means.")
                with_band = not show_runs and len(curves[group]) == 1
                for curve in curves[group]:
                    keys |= _draw_curve(ax, curve, line, look, with_band)
        if (chance := chance_level(str(line.name))) is not None:
            ax.axhline(chance, color=style.INK, linewidth=0.6)
            canvas.note(ax, "The black line is the chance level.")
        elif line.name == "robustness":
            ax.axhline(0.5, color=style.INK, linewidth=0.6)
            canvas.note(ax, "On the black line, losses add up.")
        if min(map(len, groups.values())) > 1 and "run" not in course["period_start"].dims:
            _cut_bands(ax, np.array([values for _, values in lines]))
        canvas.title(ax, style.series_name(label) if apart else "")
        canvas.time_axis(ax, line["birth"], 7 - max(columns, 2))
        ax.set_ylabel(style.axis_label(line, int(11 * height) + 2), fontsize="small")
    if is_grid and axes is None:
        _label_once(drawn, columns)
    _describe_periods(drawn[0], course, names)
    if keys:
        canvas.legend(drawn[-1], list(keys.values()), shared=axes is None)
    return [(ax, lines[0][1]) for ax, lines in zip(drawn, parts, strict=True)]


def _label_once(grid: list["Axes"], columns: int) -> None:
    """Name a grid's measures on the left, its lines at the top, and its one time axis below."""
    limits = np.array([ax.get_xlim() for ax in grid])
    for position, ax in enumerate(grid):
        ax.set_xlim(limits.min(), limits.max())
        if position % columns:
            ax.set_ylabel("")
        if position >= columns:
            canvas.title(ax, "")
        if position < len(grid) - columns:
            ax.set_xlabel("")
            ax.tick_params(labelbottom=False)


def _cut_bands(ax: "Axes", run_means: Floats) -> None:
    """Where only two runs have a value the interval is vast, and would flatten all else."""
    drawn = np.concatenate([run_means.ravel(), *(np.ravel(line.get_ydata()) for line in ax.lines)])
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    bottom, top = ax.get_ylim()
    if high > low and ax.collections and top - bottom > 2 * (high - low):
        ax.set_ylim(max(bottom, low - (high - low) / 2), min(top, high + (high - low) / 2))
        canvas.note(ax, "The widest bands are cut off.")


def _looks(
    labels: list[str], groups: Groups, apart: bool
) -> tuple[dict[tuple[str, str], style.Look], dict[str, Any]]:
    """The look of each line in each condition, and the legend's entries."""
    shape: style.Look = {"markersize": 3, "linewidth": 1.3}
    by_line = dict(zip(labels, style.series_styles(labels), strict=True))
    by_group = dict(zip(groups, style.series_styles(groups), strict=True))
    for position, name in enumerate(sorted(groups, key=lambda name: name == "passive")):
        dashes = "--" if name == "passive" else _DASHES[position % len(_DASHES)]
        by_group[name] = (by_group[name] | {"marker": ""} if apart else {}) | {"linestyle": dashes}
    looks = {
        (label, name): by_line[label] | by_group[name] | shape
        for label in labels
        for name in groups
    }
    keys = {
        f"line {label}": canvas.key(style.series_name(label), **look | shape)
        for label, look in by_line.items()
        if label and not apart
    }
    for name, runs in groups.items():
        if len(groups) > 1:
            label = f"{style.literal(name)} ({style.count(len(runs), 'run')})"
            keys[f"group {name}"] = canvas.key(label, **{"color": style.INK} | by_group[name])
    return looks, keys


def banded(course: xr.Dataset, runs: list[int]) -> list[xr.Dataset]:
    """One curve for these runs or, since blocks are not aligned in time, one for each."""
    if "run" not in course.dims:
        return [bands(course, by=None)]
    parts = [[run] for run in runs] if "run" in course["period_start"].dims else [runs]
    return [bands(course.isel(run=part), by=None) for part in parts]


def _draw_curve(
    ax: "Axes", curve: xr.Dataset, line: xr.DataArray, look: style.Look, with_band: bool
) -> dict[str, Any]:
    """Draw one mean with its band and its null, and return the legend's entries for those."""
    from matplotlib.patches import Patch

    at = {dim: line[dim].item() for dim in curve[line.name].dims[:-1] if dim != "period"}
    mean, low, high, _ = curve[line.name].sel(at).values.T
    time, known, keys = curve["birth"].values, ~np.isnan(mean), {}
    canvas.line(ax, time, mean, **look | ({"marker": ""} if known.sum() > _MOST_POINTS else {}))
    if with_band and (high > low).any():
        canvas.band(ax, time[known], low[known], high[known], look["color"])
        kind = curve["band"].item()
        keys[kind] = Patch(color=style.GREY, alpha=0.3, linewidth=0, label=kind)
        if kind == ACROSS_RUNS:
            canvas.note(ax, "Bands of several runs are 95% intervals of their mean.")
        else:
            canvas.note(ax, "A band of one run is the standard deviation of its agents.")
    if (name := f"null_{line.name}") in curve:
        null = curve[name].sel(at).values[:, 0]
        if not np.isnan(null).all():
            canvas.line(ax, time, null, **look | _NULL)
            keys["null"] = canvas.key("null graphs", color=style.INK, **_NULL)
            canvas.note(ax, "Dotted lines are the same measure in randomly rewired null graphs.")
    return keys


def _describe_periods(ax: "Axes", course: xr.Dataset, names: list[str]) -> None:
    counts = course["n_agents"].values
    if counts.max() == 1 and "run" not in course.dims:
        canvas.note(ax, "Each point is one agent.")
    else:
        periods = style.count(int(np.atleast_2d(counts).any(axis=0).sum()), "period")
        canvas.note(ax, f"Agents are averaged over {periods} of birth.")
    if any(one.sel(statistic="count").isnull().any() for one in course[names].values()):
        canvas.note(ax, "Periods with under a quarter of a run's usual agents are left out.")
