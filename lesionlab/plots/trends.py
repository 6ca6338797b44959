"""Measures over evolutionary time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.inputs import require
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data, Panels
from lesionlab.plots.contributions import readable_block
from lesionlab.trends.averages import as_trend, is_trend, trend
from lesionlab.trends.comparison import compare, paired_trend, twins_of
from lesionlab.trends.measures import mean_and_error, positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAPER_MEASURES = ("assortativity", "modularity", "clustering", "closeness")
_MOST_POINTS = 30
_MOST_MARKERS = 60
_MOST_LINES = 16
_PASSIVE: style.Look = {"color": style.GREY, "linestyle": "--"}
_DASHES = ("-", "--", ":", "-.")


def trends(
    results: Data, measures: str | Sequence[str] | None = None, *, axes: "Panels | None" = None
) -> Any:
    """A panel for each measure, with a line for each network (Lizier et al., fig. 1).

    Parameters
    ----------
    results
        A `trend`, or results over ``agent``, which are averaged into a readable number of points.
        Runs of one ``condition`` that share windows of time are averaged. Bands are one standard
        error: over those runs, or else over agents. Runs in blocks each have their own line.
    measures
        The variables to show. By default they are the paper's four, or all if those are absent.
    """
    chosen = _chosen(results, measures)
    if not is_trend(chosen) and chosen.sizes.get("run", 1) == 1:
        chosen = trend(chosen, block=readable_block(chosen, _MOST_POINTS))
    course = _defined(as_trend(chosen, None))
    labels = course["condition"].values if "condition" in course.coords else ""
    conditions = positions(np.broadcast_to(labels, course.sizes["run"]).astype(str).tolist())
    conditions = dict(sorted(conditions.items()))
    # Dashes tell a few conditions apart. More need the colours, and so a panel for each line.
    coloured = len(conditions) > len(_DASHES)
    looks: list[style.Look] = (
        style.series_styles(conditions)
        if coloured
        else [{"linestyle": dashes} for dashes in _DASHES[: len(conditions)]]
    )
    marked = course.sizes["period"] <= _MOST_MARKERS and (coloured or len(conditions) == 1)
    parts = [_lines(measure) for measure in course.values()]
    parts = [[line] for lines in parts for line in lines] if coloured else parts
    drawn = _panels(axes, len(parts), 2.5 if len(parts) <= 9 else 2.1)
    names = list(dict.fromkeys(label for lines in parts for label, _ in lines))
    colours = dict(zip(names, style.series_styles(names), strict=True))
    shape: style.Look = {"markersize": 3.5, "linewidth": 1.3} | ({} if marked else {"marker": ""})
    for ax, lines in zip(drawn, parts, strict=True):
        for label, line in lines:
            for runs, own in zip(conditions.values(), looks, strict=True):
                look = colours[label] | own | shape
                for time, mean, error in _curves(line, runs):
                    canvas.line(ax, time, mean, **look)
                    canvas.band(ax, time, mean - error, mean + error, look["color"])
        _label(ax, line, style.series_name(label) * coloured, 28)
    keys = [
        canvas.key(style.series_name(label), **look | shape)
        for label, look in colours.items()
        if label and not coloured
    ] + [
        canvas.key(style.literal(label or "unlabelled"), **{"color": style.INK} | look | shape)
        for label, look in zip(conditions, looks, strict=True)
        if len(conditions) > 1
    ]
    if keys:
        canvas.legend(drawn[-1], keys, shared=axes is None)
    return canvas.returned(drawn)


def comparison(
    results: Data, measures: str | Sequence[str] | None = None, *, axes: "Panels | None" = None
) -> Any:
    """Driven runs against their passive twins, with the p-value of `compare` over each panel.

    Each measure has a row, and each network a column. Thin lines are runs, and thick ones means.

    Parameters
    ----------
    results
        Results of paired runs, or a `trend` of them over windows of time.
    measures
        As in `trends`.
    """
    course = _defined(paired_trend(_chosen(results, measures)))
    p_values = compare(course).sel(statistic="p_value", drop=True)
    twins = twins_of(course)
    sides = {"driven": list(twins), "passive": [run for runs in twins.values() for run in runs]}
    parts = [line for measure in course.values() for line in _lines(measure)]
    drawn = _panels(axes, len(parts), 2.15)
    for ax, (label, line) in zip(drawn, parts, strict=True):
        colour = style.NETWORK_COLOURS.get(label, style.SERIES_COLOURS[0])
        time, means = _times(line), line.values[..., 0]
        for runs, look in zip(sides.values(), ({"color": colour}, _PASSIVE), strict=True):
            for run in runs:
                canvas.line(ax, time[run], means[run], linewidth=0.5, alpha=0.45, **look)
            canvas.line(ax, *_curves(line, runs)[0][:2], linewidth=1.8, **look)
        test = p_values[line.name]
        p_value = style.p_value_text(test.sel({dim: line[dim] for dim in test.dims}).item())
        _label(ax, line, ", ".join(filter(None, [style.series_name(label), p_value])), 24)
    keys = [
        canvas.key(f"driven ({len(sides['driven'])}, in colour)", color=style.INK),
        canvas.key(f"passive ({len(sides['passive'])})", **_PASSIVE),
    ]
    canvas.legend(drawn[-1], keys, shared=axes is None)
    return canvas.returned(drawn)


def views(results: Data, *, block: int | None = None, ax: "Axes | None" = None) -> "Axes":
    """How well each view of a brain predicts the contributions that lesions find.

    Parameters
    ----------
    results
        A result of `compare_views`. Each point is an agent, lower and darker the later it was born,
        and each bar is the mean.
    block
        Average this many agents into each point. By default there are at most 50 for each run.
    """
    (values,) = require(results, "view_correlation")
    values = canvas.narrowed(values, ["run", "agent", "view"])
    values = canvas.without_padding(values, "view")
    rows = np.arange(values.sizes["view"])
    ax = canvas.panel(ax, width=6.4, height=1 + 0.3 * max(rows.size, 5))
    means = values.mean([dim for dim in values.dims if dim != "view"])
    ax.barh(rows, means, 0.8, color=style.FAINT if "agent" in values.dims else style.GREY)
    if "agent" in values.dims:
        course = trend(values, block=block or readable_block(values, 50)).sel(statistic="mean")
        time = course["birth"].broadcast_like(course)
        spread = (time - time.min()) / (float(time.max() - time.min()) or 1) - 0.5
        heights = course.copy(data=0.6 * spread.values) + xr.DataArray(rows, dims="view")
        points = ax.scatter(course, heights, c=time, cmap="cividis_r", s=10, linewidths=0)
        canvas.colour_bar(points, [ax], style.time_label(course["birth"]))
    ax.axvline(0, color=style.INK, linewidth=0.6)
    canvas.name_ticks(ax.yaxis, [str(view).replace("_", " ") for view in values["view"].values], 40)
    ax.set(xlim=(-1.03, 1.03), ylim=(rows.size - 0.4, -0.6), ylabel="view")
    ax.set_xlabel(style.axis_label(values, 60))
    return ax


def _chosen(results: Data, measures: str | Sequence[str] | None) -> xr.Dataset:
    if isinstance(results, xr.DataArray):
        return results.to_dataset(name=results.name or "value")
    if not isinstance(results, xr.Dataset):
        raise InputError("Pass one analysis, as in results['topology'].to_dataset().")
    if measures is None:
        papers = [name for name in PAPER_MEASURES if name in results]
        return results[papers] if papers else results
    names = [measures] if isinstance(measures, str) else list(measures)
    for name in names:
        check_choice("A measure", name, list(results))
    return results[names]


def _defined(course: xr.Dataset) -> xr.Dataset:
    """The measures that have any value, in memory. Their size is checked before they are read."""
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
    course = course if "run" in course.dims else course.expand_dims("run")
    course = course.transpose("run", "period", ..., "statistic")
    defined = [name for name in course if not np.isnan(course[name].values[..., 0]).all()]
    if not defined:
        raise UndefinedError(
            f"There is nothing to draw: no agent has {', '.join(map(str, course))}."
        )
    return course[defined]


def _lines(measure: xr.DataArray) -> list[tuple[str, xr.DataArray]]:
    """Each named part of a measure that has any mean, over ``run, period, statistic``."""
    return canvas.series(measure[..., :2], "run", "period", "statistic")


def _times(line: xr.DataArray) -> Floats:
    return np.broadcast_to(line["birth"].values, line.shape[:2])


def _curves(line: xr.DataArray, runs: list[int]) -> list[Floats]:
    """The time, mean and standard error of each curve that stands for these runs."""
    time, mean, error = _times(line)[runs], *np.moveaxis(line.values[runs], -1, 0)
    curves = np.stack([time, mean, error], 1)
    if len(runs) > 1 and "run" not in line["period_start"].dims:
        time = mean_and_error(np.where(np.isnan(mean), np.nan, time), 0)[0]
        curves = np.array([[time, *mean_and_error(mean, 0)[:2]]])
    return [curve[:, ~np.isnan(curve[1])] for curve in curves]


def _panels(axes: "Panels | None", count: int, height: float) -> list["Axes"]:
    width = canvas.PAGE_WIDTH if count > 1 else 5.4
    return canvas.panels(axes, count, columns=2 + (count % 3 == 0), width=width, height=height)


def _label(ax: "Axes", measure: xr.DataArray, heading: str, width: int) -> None:
    from matplotlib.ticker import EngFormatter

    ax.set_title(heading, fontsize="small", loc="left")
    ax.set_xlabel(style.time_label(measure["birth"]), fontsize="small")
    ax.set_ylabel(style.axis_label(measure, width), fontsize="small")
    ax.locator_params(axis="x", nbins=4)
    if np.nanmax(measure["birth"].values) >= 10_000:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
