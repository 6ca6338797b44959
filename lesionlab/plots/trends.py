"""Measures over evolutionary time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data, Panels
from lesionlab.plots.contributions import readable_block
from lesionlab.schema import require
from lesionlab.trends.averages import STATISTICS, as_trend, is_trend, trend
from lesionlab.trends.comparison import compare, twins_of
from lesionlab.trends.measures import mean_and_error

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
        Bands are one standard error: over agents for one run, and over runs for several that share
        windows of time. Runs in blocks are not aligned, so each has its own line.
    measures
        The variables to show. By default they are the paper's four, or all if those are absent.
    """
    chosen = _chosen(results, measures)
    if not is_trend(chosen):
        several = chosen.sizes.get("run", 1) > 1
        block = readable_block(chosen, _MOST_POINTS)
        chosen = as_trend(chosen, None) if several else trend(chosen, block=block)
    course = _defined(chosen)
    columns = 3 if len(course) in (3, 6, 9) else 2
    width = canvas.PAGE_WIDTH if len(course) > 1 else 5.4
    drawn = canvas.panels(axes, len(course), columns=columns, width=width, height=2.5)
    keys: dict[str, Any] = {}
    for ax, measure in zip(drawn, course.values(), strict=True):
        keys |= _draw_measure(ax, measure)
    conditions = _conditions(course)
    if len(conditions) > 1:
        for label, dashes in conditions.items():
            keys[label] = canvas.key(
                style.literal(label or "unlabelled"), color=style.INK, ls=dashes
            )
    if keys:
        canvas.legend(drawn[-1], list(keys.values()), shared=axes is None)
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
    course = _defined(as_trend(_chosen(results, measures), None))
    tests = compare(course)
    twins = twins_of(course)
    sides = {"driven": list(twins), "passive": [run for runs in twins.values() for run in runs]}
    parts = [
        (
            label,
            part,
            tests[name].sel({dim: part[dim] for dim in tests[name].dims if dim != "statistic"}),
        )
        for name, measure in course.items()
        for label, part in canvas.series(measure.sel(statistic="mean", drop=True), "run", "period")
    ]
    columns = 3 if len(parts) % 3 == 0 else 2
    width = canvas.PAGE_WIDTH if len(parts) > 1 else 5.4
    drawn = canvas.panels(axes, len(parts), columns=columns, width=width, height=2.15)
    for ax, (label, part, test) in zip(drawn, parts, strict=True):
        colour = style.NETWORK_COLOURS.get(label, style.SERIES_COLOURS[0])
        for side, runs in sides.items():
            look: style.Look = {"color": colour} if side == "driven" else _PASSIVE
            means = part.isel(run=runs).transpose("run", "period")
            for run in means:
                ax.plot(*_known(run["birth"].values, run.values), lw=0.5, alpha=0.45, **look)
            ax.plot(*_known(*_over_runs(means)[:2]), linewidth=1.8, **look)
        p_value = style.p_value_text(test.sel(statistic="p_value").item())
        heading = ", ".join(filter(None, [style.series_name(label), p_value]))
        ax.set_title(heading, fontsize="small", loc="left")
        _label(ax, part, 24)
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
    course = course.compute()
    if "network" in course.coords and "network" not in course.dims:
        course = course.expand_dims("network", axis=-1)
    defined = [name for name in course if course[name].sel(statistic="mean").notnull().any()]
    if not defined:
        raise UndefinedError(
            f"There is nothing to draw: no agent has {', '.join(map(str, course))}."
        )
    return course[defined]


def _conditions(course: Data) -> dict[str, str]:
    """Each condition's dashes."""
    labelled = "run" in course.dims and "condition" in course.coords
    labels = sorted(set(map(str, np.ravel(course["condition"])))) if labelled else [""]
    return {label: _DASHES[position % len(_DASHES)] for position, label in enumerate(labels)}


def _draw_measure(ax: "Axes", measure: xr.DataArray) -> dict[str, Any]:
    defined = measure.where(measure.sel(statistic="mean", drop=True).notnull())
    lines = canvas.series(defined, "run", "period", "statistic")
    conditions = _conditions(measure)
    marked = measure.sizes["period"] <= _MOST_MARKERS and len(conditions) == 1
    keys = {}
    for (label, line), look in zip(lines, style.series_styles(n for n, _ in lines), strict=True):
        look |= {"markersize": 3.5, "linewidth": 1.3} | ({} if marked else {"marker": ""})
        for condition, dashes in conditions.items():
            runs = (
                line.isel(run=line["condition"].astype(str) == condition)
                if len(conditions) > 1
                else line
            )
            for time, mean, error in _curves(runs):
                ax.plot(time, mean, ls=dashes, **look)
                band = {"color": look["color"], "alpha": 0.18, "linewidth": 0}
                ax.fill_between(time, mean - error, mean + error, **band)
        if label:
            keys[label] = canvas.key(style.series_name(label), **look)
    _label(ax, measure, 28)
    return keys


def _curves(line: xr.DataArray) -> list[list[Any]]:
    """The time, mean and standard error of each curve that stands for these runs."""
    if line.sizes.get("run", 1) > 1 and "run" not in line["period_start"].dims:
        return [_known(*_over_runs(line.sel(statistic="mean")))]
    runs = line.transpose("run", ...) if "run" in line.dims else [line]
    return [
        _known(run["birth"].values, *(run.sel(statistic=name).values for name in STATISTICS[:2]))
        for run in runs
    ]


def _over_runs(means: xr.DataArray) -> tuple[Any, Any, Any]:
    means = means.transpose("period", "run")
    time = means["birth"].broadcast_like(means).where(means.notnull())
    return mean_and_error(time.values)[0], *mean_and_error(means.values)[:2]


def _known(time: Any, mean: Any, *others: Any) -> list[Any]:
    """Only the periods with a value, so that a line bridges those without agents."""
    return [values[~np.isnan(mean)] for values in (time, mean, *others)]


def _label(ax: "Axes", measure: xr.DataArray, width: int) -> None:
    from matplotlib.ticker import EngFormatter

    ax.set_xlabel(style.time_label(measure["birth"]), fontsize="small")
    ax.set_ylabel(style.axis_label(measure, width), fontsize="small")
    ax.locator_params(axis="x", nbins=4)
    if measure["birth"].max() >= 10_000:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
