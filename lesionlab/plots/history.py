"""Each element's part over evolutionary time, as heat maps."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.inputs import as_dataset, require
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import REPEAT_DIMS, Data, Panels
from lesionlab.trends.averages import is_trend, trend
from lesionlab.trends.periods import births, equal_windows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ESSENTIAL = 0.5
_FEWEST_ROWS, _MOST_ROWS = 8, 40
_ROW_HEIGHT = 0.145
_MOST_AGENTS, _WINDOWS = 60, 30
_SLIVER = 0.02
_NO_VALUE = "#B4B4B4"


def contribution_history(
    fits: Data, *, block: int | None = None, top: int | None = None, axes: "Panels | None" = None
) -> Any:
    """Contributions over evolutionary time as a heat map, with a panel for each run and task.

    Parameters
    ----------
    fits
        Fits over ``agent``, any array over ``agent`` and ``element``, or a `trend` of either.
    block
        Agents averaged in each column. By default each has its own, or beyond 60 agents there are
        30 windows of time.
    top
        Of more elements than this, show those of the largest mean size. By default, as many as
        fit a page, up to 40.
    axes
        Where to draw: one for each run and task.

    Returns
    -------
    The axes. Each column is as wide as the time that it stands for.
    """
    values = shown_values(fits)
    runs = [
        (run, _over_time(one, block).dropna("element", how="all")) for run, one in _runs(values)
    ]
    runs = [(run, means) for run, means in runs if means.size]
    if not runs:
        canvas.without_padding(values.compute())
        raise UndefinedError("There is nothing to draw: no agent with values has a time of birth.")
    n_panels = sum(len(canvas.series(means, "birth", "element")) for _, means in runs)
    columns = 1 if n_panels == 1 else 2 if n_panels <= 8 else 3
    parts = []
    for run, means in runs:  # The tasks of a run share their rows.
        means, row_label = largest(means, top, _room(-(-n_panels // columns)))
        for name, part in canvas.series(means, "birth", "element"):
            parts.append((", ".join(filter(None, [run, name])), part, row_label))
    height = 1.1 + _ROW_HEIGHT * max(_FEWEST_ROWS, *(part.sizes["element"] for _, part, _ in parts))
    drawn = canvas.panels(axes, len(parts), columns=columns, height=height)
    label = style.axis_label(values)
    # Contributions are shares, but other values have the units of their own task.
    shared = "contribution" in str(values.name) or "task" not in values.dims
    largest_size = max(float(abs(part).max()) for _, part, _ in parts)
    for ax, (name, part, row_label) in zip(drawn, parts, strict=True):
        limit = largest_size if shared else float(abs(part).max())
        image = _heat_map(ax, part, limit or 1, row_label)
        canvas.title(ax, style.literal(name, 80 // columns))
        if not shared:
            canvas.colour_bar(image, [ax], label)
    if shared:
        canvas.colour_bar(image, drawn, label)
    return canvas.returned(drawn)


def descent(
    fits: Data,
    effects: xr.Dataset,
    *,
    threshold: float = ESSENTIAL,
    top: int | None = None,
    axes: "Panels | None" = None,
) -> Any:
    """Contributions along a line of descent, and when each element became essential.

    Parameters
    ----------
    fits
        The result of `fca` or `shapley` for the agents of a `line_of_descent`.
    effects
        The result of `lesion_effects` for the same agents.
    threshold
        An element is essential from the ancestor on which its lesion always costs this share of
        performance, and more than two standard errors where there are repeats.
    top
        Of more elements than this, show the essential ones and then the largest.
    axes
        Where to draw: two for each run.

    Returns
    -------
    The axes: contributions on the left, and the cost of single lesions on the right.
    """
    effects = as_dataset(effects)
    require(effects, "relative_effect")
    runs = list(zip(_runs(shown_values(fits)), _runs(effects), strict=True))
    count = _row_count(top, _room(len(runs)) - 2)
    lines = [_line(name, values, effect, threshold, count) for (name, values), (_, effect) in runs]
    n_rows = max(line.lost.sizes["element"] for line in lines)
    height = 0.9 + _ROW_HEIGHT * n_rows + 0.8 / len(lines)
    drawn = canvas.panels(axes, 2 * len(lines), columns=2, height=height)
    most = max(float(abs(line.values).fillna(0).max()) for line in lines) or 1
    most_lost = min(max(float(abs(line.lost).fillna(0).max()) for line in lines) or 1, 1)
    for left, right, line in zip(drawn[::2], drawn[1::2], lines, strict=True):
        shares = _heat_map(left, line.values, most, line.row_label)
        losses = _heat_map(right, line.lost, most_lost, line.row_label)
        canvas.title(left, style.literal(line.name, 40))
        if len(line.since):
            rows = np.arange(len(line.since))
            right.hlines(rows, line.since, line.lost["birth"][-1], color="white", linewidth=0.8)
            right.plot(line.since, rows, ">", mfc="white", mec=style.INK, mew=0.6, clip_on=False)
            canvas.note(
                right,
                "A triangle marks where an element became essential: from that ancestor on, its "
                f"lesion alone always costs at least {threshold:.0%} of performance.",
            )
    if not any(len(line.since) for line in lines):
        canvas.note(right, f"In the last agent no single lesion clearly costs {threshold:.0%}.")
    _bar_below(shares, drawn[::2], line.values, "neither")
    _bar_below(losses, drawn[1::2], line.lost, "both" if most_lost == 1 else "neither")
    return canvas.returned(drawn)


class _Line(NamedTuple):
    name: str
    values: xr.DataArray
    lost: xr.DataArray
    since: "pd.Series[float]"
    row_label: str


def _line(
    name: str, values: xr.DataArray, effects: xr.Dataset, threshold: float, count: int
) -> _Line:
    """One run's first ``count`` elements: the essential ones, and then the costliest."""
    effects = canvas.narrowed(effects, ["agent", "element"])
    values = _over_time(canvas.narrowed(values, ["agent", "element", *REPEAT_DIMS]), 1)
    lost = canvas.without_padding(_over_time(effects["relative_effect"], 1), "element")
    since = essential_since(effects, threshold)
    by_size = abs(lost).sum("birth").to_series().sort_values(ascending=False, kind="stable")
    order = list(dict.fromkeys([*since.index, *by_size.index]))
    label = "element" if len(order) <= count else f"element ({count} of {len(order):,})"
    rows = {"element": order[:count]}
    return _Line(name, values.reindex(rows), lost.reindex(rows), since.iloc[:count], label)


def _bar_below(image: Any, axes: list["Axes"], values: xr.DataArray, extend: str) -> None:
    end = float(f"{0.8 * image.norm.vmax:.1g}")
    look: style.Look = {"location": "bottom", "pad": 0.02, "ticks": [-end, 0, end]}
    canvas.colour_bar(image, axes, style.axis_label(values, 45), extend=extend, **look)


def essential_since(effects: xr.Dataset, threshold: float = ESSENTIAL) -> "pd.Series[float]":
    """The birth since which each element has been essential along one line, earliest first."""
    if not threshold > 0:
        raise InputError(f"threshold must be a share above 0, such as 0.5, not {threshold!r}.")
    time = births(effects).values
    order = np.argsort(time, kind="stable")[: np.isfinite(time).sum()]
    line = canvas.own_labels(effects.isel(agent=order)).transpose("agent", "element")
    essential = line["relative_effect"] >= threshold
    if "lesion_effect_se" in line:
        essential &= line["lesion_effect"] > 2 * line["lesion_effect_se"].fillna(0)
    lasting = essential.values[::-1].cumprod(axis=0).sum(axis=0)
    since = pd.Series(time[order][-lasting], line["element"].values)
    return since[lasting > 0].sort_values(kind="stable")


def shown_name(fit: Data) -> str:
    """The variable that stands for each element's part."""
    if isinstance(fit, xr.DataArray):
        require(fit, "contribution")
        return str(fit.name or "contribution")
    for name in ("shapley", "lesion_effect"):
        if name in fit and "contribution" not in fit:
            return name
    require(fit, "contribution")
    # A trend no longer tells whether there were compounds. Without any, the two are equal.
    net = "net_contribution" in fit and ("slot" in fit.dims or is_trend(fit))
    return "net_contribution" if net else "contribution"


def shown_values(fit: Data) -> xr.DataArray:
    fit = canvas.as_data(fit, "contribution")
    name = shown_name(fit)
    return fit.rename(name) if isinstance(fit, xr.DataArray) else fit[name]


def largest(
    values: xr.DataArray, top: int | None, room: float, noun: str = "element", *, sort: bool = True
) -> tuple[xr.DataArray, str]:
    """The largest elements, as many as were asked for or have room, and their axis's label."""
    top, count = _row_count(top, room), values.sizes["element"]
    others = [dim for dim in values.dims if dim != "element"]
    kept = np.sort(np.argsort(-abs(values).fillna(0).mean(others).values, kind="stable")[:top])
    if sort:
        kept = kept[np.argsort(-values.fillna(0).mean(others).values[kept], kind="stable")]
    label = noun if count <= top else f"{noun}\n(the {top} largest of {count:,})"
    return values.isel(element=kept), label


def _row_count(top: int | None, room: float) -> int:
    top = int(np.clip(room, _FEWEST_ROWS, _MOST_ROWS)) if top is None else top
    check_count("top", top)
    return top


def _room(n_rows: int) -> float:
    return ((canvas.PAGE_HEIGHT - 0.5) / n_rows - 1.1) / _ROW_HEIGHT


def _runs(data: Any) -> list[tuple[str, Any]]:
    """Each run's own agents, under its name and condition."""
    found = []
    for at in range(data.sizes.get("run", 1)):
        one = data.isel(run=at, missing_dims="ignore")
        if "present" in one.coords and "agent" in one.dims:
            one = one.isel(agent=one["present"].values.astype(bool))
        run, condition = (
            str(one[name].item()) if name in one.coords and not one[name].ndim else ""
            for name in ("run", "condition")
        )
        if one.sizes.get("agent", 1):
            is_named = not run or condition in ("", run, *re.split(r"[\W_]", run))
            found.append((run if is_named else f"{condition}, run {run}", one))
    if not found:
        raise UndefinedError("There is nothing to draw: the data is empty.")
    return found


def _over_time(values: xr.DataArray, block: int | None) -> xr.DataArray:
    """One run's means over ``birth``, with one column for each time."""
    if not is_trend(values):
        birth = births(values)
        if block is None and birth.size > _MOST_AGENTS:
            values = trend(values, window=equal_windows(birth, _WINDOWS))
        elif block in (None, 1):
            times = np.unique(birth.values[np.isfinite(birth.values)])
            values = trend(values, window=np.append(times, times[-1] + 1))
        else:
            values = trend(values, block=block)
    means = canvas.mean_of_repeats(values.sel(statistic="mean", drop=True).compute())
    means = means.assign_coords(element=means["element"]).isel(period=means["n_agents"].values > 0)
    if np.unique(means["birth"]).size == means["birth"].size:
        return means.swap_dims(period="birth")
    return means.groupby("birth").mean(keep_attrs=True)


def _heat_map(ax: "Axes", means: xr.DataArray, limit: float, row_label: str) -> Any:
    means, time = means.transpose("element", "birth"), means["birth"].values
    canvas.time_axis(ax, means["birth"], 5)
    if _is_uneven(time):
        ax.set_xscale(
            "function", functions=(lambda x: np.sign(x) * np.sqrt(abs(x)), _signed_square)
        )
        ax.set_xlabel(f"{ax.get_xlabel()} (square-root scale)")
        ticks = [float(f"{share * time[-1]:.1g}") for share in (0, 0.06, 0.3, 0.85)]
        ax.set_xticks(ticks, [style.number(tick) for tick in ticks])
        edges = _signed_square(_edges(np.sqrt(time)))
    else:
        edges = _edges(time)
    rows = np.arange(len(means) + 1) - 0.5
    scale: style.Look = {"cmap": style.SIGNED, "vmin": -limit, "vmax": limit}
    image = ax.pcolormesh(edges, rows, means.values, rasterized=True, **scale)
    ax.set(facecolor=_NO_VALUE, xlim=edges[[0, -1]], ylim=rows[[-1, 0]])
    ax.set_ylabel(row_label, fontsize="small")
    canvas.name_ticks(ax.yaxis, means["element"].values, len(means))
    if len(time) > 2 and np.diff(time).max() > 1.5 * np.diff(time).min():
        ax.plot(time, np.full(len(time), -0.5), ls="", marker=2, ms=3, c=style.INK, clip_on=False)
        canvas.note(ax, "Ticks along the top mark the times that were measured.")
    if means.isnull().any():
        canvas.note(ax, "Grey marks an element that an agent lacks, or for which it has no value.")
    return image


def _is_uneven(time: Floats) -> bool:
    """Whether early columns would be slivers on a linear axis, and are not on a square-root one."""
    if len(time) < 3 or time[0] < 0:
        return False
    even = np.linspace(0, 1, len(time))
    linear, rooted = (abs((at - at[0]) / np.ptp(at) - even).max() for at in (time, np.sqrt(time)))
    return bool(np.diff(time).min() < _SLIVER * np.ptp(time) and rooted < linear - 0.1)


def _signed_square(values: Floats) -> Floats:
    return values * abs(values)


def _edges(time: Floats) -> Floats:
    """Halfway between neighbours. The ends get a usual step, lest they be slivers."""
    reach = np.median(np.diff(time)) / 2 if len(time) > 1 else 0.5
    return np.concatenate([[time[0] - reach], (time[1:] + time[:-1]) / 2, [time[-1] + reach]])
