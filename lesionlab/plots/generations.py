"""Lesion results of many agents in one panel, each coloured by its time of birth."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lesionlab.inputs import require
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data
from lesionlab.trends.averages import trend
from lesionlab.trends.periods import births

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 40


def robustness(results: Data, *, ax: "Axes | None" = None) -> "Axes":
    """Performance against the number of elements lesioned, with a curve for each agent.

    Parameters
    ----------
    results
        A result of `lesionlab.robustness`, for one task. Of over 40 agents, 40 are drawn, spread
        evenly over the order of birth.
    ax
        Where to draw.

    Returns
    -------
    The axes. Later agents are darker.
    """
    from matplotlib.collections import LineCollection

    (curves,) = require(results, "lesioned_performance")
    curves = canvas.without_padding(canvas.narrowed(curves, ["run", "agent", "lesion_size"]))
    sizes = curves["lesion_size"].values
    rows = curves.transpose(..., "lesion_size").values.reshape(-1, sizes.size)
    known = np.flatnonzero(np.isfinite(rows).any(axis=1))
    ax = canvas.panel(ax, width=6)
    if known.size == 1:
        canvas.line(ax, sizes, rows[known[0]], color=style.SERIES_COLOURS[0], marker="o", ms=3)
    else:
        birth = xr.DataArray(births(curves))
        time = birth.broadcast_like(curves.isel(lesion_size=0)).values.ravel()
        picks = np.unique(np.linspace(0, known.size - 1, _MOST_CURVES).round().astype(int))
        shown = known[np.argsort(time[known], kind="stable")][picks]
        points = [np.column_stack([sizes, row])[np.isfinite(row)] for row in rows[shown]]
        lines = LineCollection(points, array=time[shown], cmap="cividis_r", linewidths=1)
        ax.add_collection(lines)
        ax.autoscale_view()
        canvas.birth_bar(lines, ax, birth)
        if any((np.diff(curve[:, 0]) > 1).any() for curve in points):
            times = np.repeat(time[shown], list(map(len, points)))
            x, y = np.concatenate(points).T
            ax.scatter(x, y, s=5, c=times, cmap="cividis_r", zorder=3)
            canvas.note(ax, "Dots mark the sizes that were measured.")
        some = f"{shown.size} of " if shown.size < known.size else ""
        canvas.note(ax, f"There is a curve for each of {some}{known.size:,} agents.")
    ax.set(xlabel="size of the lesion (elements)", ylabel="mean performance")
    ax.locator_params(axis="x", integer=True)
    return ax


def views(results: Data, *, block: int | None = None, ax: "Axes | None" = None) -> "Axes":
    """How well each view of a brain predicts the contributions that lesions find.

    Parameters
    ----------
    results
        A result of `compare_views`, for one task.
    block
        Average this many agents into each point. By default there are at most 50 for each run.
    ax
        Where to draw.

    Returns
    -------
    The axes. Each bar is a mean, and each point an agent, lower and darker the later it was born.
    """
    (values,) = require(results, "view_correlation")
    values = canvas.narrowed(values, ["run", "agent", "view"])
    values = canvas.without_padding(values, "view")
    means = values.mean([dim for dim in values.dims if dim != "view"])
    order = np.argsort(-means.values, kind="stable")
    values, rows = values.isel(view=order), np.arange(order.size)
    ax = canvas.panel(ax, width=6.4, height=1 + 0.3 * max(rows.size, 5))
    ax.barh(rows, means[order], 0.8, color=style.FAINT if "agent" in values.dims else style.GREY)
    if "agent" in values.dims:
        block = block or canvas.round_step(np.isfinite(births(values).values).sum(-1).max(), 50)
        course = trend(values, block=block).sel(statistic="mean")
        time = course["birth"].broadcast_like(course)
        spread = (time - time.min()) / (float(time.max() - time.min()) or 1) - 0.5
        heights = course.copy(data=0.6 * spread.values) + xr.DataArray(rows, dims="view")
        points = ax.scatter(course, heights, c=time, cmap="cividis_r", s=10, linewidths=0)
        canvas.birth_bar(points, ax, course["birth"])
        point = "one agent" if block == 1 else f"the mean of {block:,} agents"
        canvas.note(
            ax, f"Bars are means. Each point is {point}, and later ones lie lower in a row."
        )
    ax.axvline(0, color=style.INK, linewidth=0.6)
    canvas.note(ax, "Chance is 0.")
    canvas.name_ticks(ax.yaxis, [str(view).replace("_", " ") for view in values["view"].values], 40)
    ax.set(xlim=(-1.03, 1.03), ylim=(rows.size - 0.4, -0.6), ylabel="view")
    ax.set_xlabel(style.axis_label(values, 60))
    return ax
