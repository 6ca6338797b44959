"""Contributions of elements and compounds: as bars, and over evolutionary time."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import require
from lesionlab.lesions.fca.readings import compounds
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data, Panels
from lesionlab.trends.averages import is_trend, trend
from lesionlab.trends.measures import mean_and_error
from lesionlab.trends.periods import births

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REPEAT_DIMS = ("repeat", "resample")
_FEWEST_ROWS, _MOST_ROWS = 10, 40
_ROW_HEIGHT = 0.145
_MOST_COLUMNS = 30
_MOST_GROUPS = 12


def contributions(fit: Data, *, top: int | None = None, ax: "Axes | None" = None) -> Any:
    """Each element's contribution as a bar, or for many agents, `contribution_history`.

    Parameters
    ----------
    fit
        A result of `fca` or `uncertainty`, or any array over ``element``, such as Shapley values.
        A fit with compounds shows its net contributions. One further dimension, such as
        ``task`` or ``order``, gives grouped bars. The lines are bootstrap intervals, or the
        standard deviation over repeats, or else 1.96 standard errors.
    top
        Of more elements than this, show the largest. By default, as many as fit a page, up to 40.
    """
    name = _shown(fit)
    if fit.sizes.get("agent", 1) > 1 or is_trend(fit):
        return contribution_history(fit, top=top, axes=ax)
    return _bars(_with_limits(fit, name), top, "element", ax)


def compound_contributions(
    fit: xr.Dataset, *, top: int | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The contributions of the elements and of the selected compounds (Segev et al., fig. 6).

    Over repeats, a compound counts as 0 where it was not selected. One further dimension gives
    grouped bars (their fig. 8).
    """
    simple = _with_limits(fit, "contribution")
    named = compounds(fit).to_dataset()
    repeated = any(dim in fit.dims for dim in REPEAT_DIMS)
    for limit in ("compound_low", "compound_high", "compound_se"):
        if limit in fit and not repeated:
            values = fit[limit].fillna(0).where(fit["compound_contribution"].notnull())
            named[limit] = compounds(fit.assign(compound_contribution=values))
    if named.sizes["compound"]:
        joint = _with_limits(named.rename(compound="element"), "compound_contribution")
        simple = xr.concat([simple, joint], "element", coords="minimal", compat="override")
    return _bars(simple, top, "element or compound", ax)


def contribution_history(
    fits: Data, *, block: int | None = None, top: int | None = None, axes: "Panels | None" = None
) -> Any:
    """Contributions over evolutionary time as a heat map, with a panel for each run and task.

    Parameters
    ----------
    fits
        Fits over ``agent``, any array over ``agent`` and ``element``, or a `trend` of either.
    block
        Agents averaged in each column. By default there are at most 30 columns.
    top
        As in `contributions`. Elements are ranked by their mean size.
    """
    values = fits[_shown(fits)] if isinstance(fits, xr.Dataset) else fits
    if not is_trend(values):
        block = readable_block(values, _MOST_COLUMNS) if block is None else block
        values = trend(values, block=block)
    means = values.sel(statistic="mean", drop=True).compute()
    means = means.mean([dim for dim in REPEAT_DIMS if dim in means.dims], keep_attrs=True)
    means = canvas.without_padding(means, "element")
    n_panels = len(canvas.series(means, "period", "element"))
    columns = min(n_panels, 2)
    room = (canvas.PAGE_HEIGHT / -(-n_panels // 2) - 1.1) / _ROW_HEIGHT
    means, row_label = _largest(means, top, room, "element")
    parts = canvas.series(means, "period", "element")
    height = 1.1 + _ROW_HEIGHT * max(means.sizes["element"], 12)
    drawn = canvas.panels(axes, len(parts), columns=columns, height=height)
    undefined = any(part.where(part["n_agents"] > 0, 0).isnull().any() for _, part in parts)
    label = style.axis_label(means) + "\n(grey: no value)" * undefined
    # Contributions are shares, but other values have the units of their own task.
    shared = "contribution" in str(means.name) or "task" not in means.dims
    for ax, (name, part) in zip(drawn, parts, strict=True):
        limit = float(abs(means if shared else part).max()) or 1
        image = _heat_map(ax, part, limit, _MOST_COLUMNS if columns == 1 else 12)
        ax.set_ylabel(row_label)
        canvas.title(ax, style.literal(name))
        if not shared:
            canvas.colour_bar(image, [ax], label)
    if shared:
        canvas.colour_bar(image, drawn, label)
    return canvas.returned(drawn)


def _heat_map(ax: "Axes", means: xr.DataArray, limit: float, most_times: int) -> Any:
    means = means.isel(period=means["n_agents"].values > 0).transpose("element", "period")
    scale: style.Look = {"cmap": style.SIGNED, "vmin": -limit, "vmax": limit}
    image = ax.imshow(means, aspect="auto", interpolation="nearest", **scale)
    ax.set(facecolor=style.GREY, xlabel=style.time_label(means["birth"]))
    canvas.name_ticks(ax.xaxis, [style.number(time) for time in means["birth"].values], most_times)
    canvas.name_ticks(ax.yaxis, means["element"].values, means.sizes["element"])
    return image


def readable_block(results: Data, points: int) -> int:
    """A round number of agents for a block, so that no run gives more than ``points`` blocks."""
    return canvas.round_step(np.isfinite(births(results).values).sum(axis=-1).max(), points)


def _shown(fit: Data) -> str:
    if isinstance(fit, xr.DataArray):
        require(fit, "contribution")
        return str(fit.name or "contribution")
    if "contribution" not in fit and "shapley" in fit:
        return "shapley"
    require(fit, "contribution")
    # A trend no longer tells whether there were compounds. Without any, the two are equal.
    net = "net_contribution" in fit and ("slot" in fit.dims or is_trend(fit))
    return "net_contribution" if net else "contribution"


def _with_limits(fit: Data, name: str) -> xr.Dataset:
    """``value``, ``low`` and ``high``, and as an attribute what those limits are."""
    fit = fit.to_dataset(name=name) if isinstance(fit, xr.DataArray) else fit
    prefix = name.removesuffix("_contribution")
    low, high, error = (f"{prefix}_{suffix}" for suffix in ("low", "high", "se"))
    fit = fit.set_coords(["status"] * ("status" in fit))
    fit = fit.reset_coords([name for name in (error,) if name in fit.coords])
    fit = fit[[variable for variable in (name, low, high, error) if variable in fit]]
    fit = canvas.narrowed(fit, ["element", *REPEAT_DIMS], spare=1)
    value = fit[name]
    if repeats := [dim for dim in REPEAT_DIMS if dim in value.dims]:
        pooled = value.stack(pooled=repeats, create_index=False)
        value, spread, count = xr.apply_ufunc(
            mean_and_error, pooled, input_core_dims=[["pooled"]], output_core_dims=[[]] * 3
        )
        margin, meaning = spread * count**0.5, f"standard deviation over {repeats[0]}s"
    elif low in fit:
        margin, meaning = None, "bootstrap interval"
    elif error in fit:
        margin, meaning = 1.96 * fit[error], "±1.96 standard errors"
    else:
        margin, meaning = value * np.nan, ""
    limits = (fit[low], fit[high]) if margin is None else (value - margin, value + margin)
    bars = xr.Dataset({"value": value, "low": limits[0], "high": limits[1]})
    return bars.assign_attrs(name=name, label=style.axis_label(fit[name], 60), limits=meaning)


def _largest(
    values: xr.DataArray, top: int | None, room: float, noun: str
) -> tuple[xr.DataArray, str]:
    """The largest elements, as many as were asked for or have room, and their axis's label."""
    top = int(np.clip(room, _FEWEST_ROWS, _MOST_ROWS)) if top is None else top
    check_count("top", top)
    count = values.sizes["element"]
    if count <= top:
        return values, noun
    size = abs(values).mean([dim for dim in values.dims if dim != "element"])
    order = np.argsort(-size.values, kind="stable")[:top]
    return values.isel(element=order), f"{noun}\n(the {top} largest of {count:,})"


def _bars(bars: xr.Dataset, top: int | None, noun: str, ax: "Axes | None") -> "Axes":
    values = bars.set_coords(["low", "high"])["value"]
    values = canvas.without_padding(values.rename(bars.attrs["name"]), "element")
    n_groups = len(canvas.series(values, "element"))
    if n_groups > _MOST_GROUPS:
        raise InputError(
            f"{n_groups} bars for each element are too many to read. "
            f"Select at most {_MOST_GROUPS} with sel() or isel()."
        )
    row_height = 0.1 + 0.06 * n_groups
    values, row_label = _largest(values, top, (canvas.PAGE_HEIGHT - 1) / row_height, noun)
    groups, rows = canvas.series(values, "element"), np.arange(values.sizes["element"])
    ax = canvas.panel(ax, width=6, height=0.9 + max(rows.size * row_height, 1.3))
    thickness = 0.8 / len(groups)
    looks = style.series_styles(name for name, _ in groups)
    for position, ((name, group), look) in enumerate(zip(groups, looks, strict=True)):
        at = rows + (position + 0.5) * thickness - 0.4
        by_sign = np.where(group < 0, style.NEGATIVE, style.POSITIVE)
        colour = look["color"] if len(groups) > 1 else by_sign
        ax.barh(at, group, thickness, color=colour, label=style.literal(name))
        ax.hlines(at, group["low"], group["high"], color=style.INK, linewidth=1)
    ax.axvline(0, color=style.INK, linewidth=0.6)
    canvas.name_ticks(ax.yaxis, values["element"].values, rows.size)
    limits = f"\n(lines: {bars.attrs['limits']})" if values["low"].notnull().any() else ""
    ax.set(xlabel=bars.attrs["label"] + limits, ylabel=row_label, ylim=(rows.size - 0.4, -0.6))
    if len(groups) > 1:
        canvas.legend(ax)
    return ax
