"""How well a fit predicts performance, and how that depends on the method."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lesionlab.inputs import require
from lesionlab.lesions.fca.prediction import summed_contribution
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data
from lesionlab.plots.contributions import REPEAT_DIMS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_ERROR = 1e-6


def prediction_curve(
    fit: xr.Dataset,
    table: xr.Dataset | None = None,
    *,
    chosen: xr.Dataset | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The prediction function f over the data that it was fitted to (Segev et al., fig. 2B).

    Parameters
    ----------
    fit
        One fit. Of several repeats the first is shown, since each has its own m.c.
    table
        Its lesion table, drawn as points.
    chosen
        A table of configurations to mark, such as those of an adaptive design (their fig. 4).
    """
    require(fit, "curve_input", "curve_performance")
    fit = fit.isel({dim: 0 for dim in REPEAT_DIMS if dim in fit.dims})
    fit = canvas.narrowed(fit, ["element", "knot", "slot", "n_compounds", "configuration"])
    curve = canvas.without_padding(fit["curve_performance"])
    ax = canvas.panel(ax, width=6)
    faint: style.Look = {"color": style.GREY, "s": 8, "alpha": 0.5, "lw": 0, "rasterized": True}
    ringed: style.Look = {"edgecolors": style.INK, "facecolors": "none", "s": 22, "zorder": 3}
    for rows, label, look in ((table, "measured", faint), (chosen, "chosen", ringed)):
        if rows is not None:
            require(rows, "intact", "performance")
            rows = canvas.narrowed(rows[["intact", "performance"]], ["configuration", "element"])
            ax.scatter(summed_contribution(fit, rows), rows["performance"], label=label, **look)
    ax.plot(fit["curve_input"], curve, color=style.SERIES_COLOURS[0], linewidth=2, label="f")
    ax.set(xlabel="summed contribution of what is intact, m·c", ylabel="performance")
    if "nmse" in fit:
        canvas.title(ax, f"normalised MSE {fit['nmse'].item():.2g}")
    canvas.legend(ax)
    return ax


def learning_curves(
    errors: Data, *, levels: Mapping[str, float] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Error against the number of lesions, for each way to choose them (Segev et al., fig. 3).

    Parameters
    ----------
    errors
        A result of `learning_curve`. Lines are medians over the repeats, and bands quartiles.
    levels
        Errors to draw across the figure, by name, as in ``{"whole table": fit.nmse}``.
    """
    (values,) = require(errors, "table_nmse")
    label = "configurations in the training set"
    return _error_lines(values, "size", label, "normalised MSE on the whole table", levels, ax)


def selection_errors(
    fits: Data, *, levels: Mapping[str, float] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Error against the number of compounds (Segev et al., fig. 5).

    Parameters
    ----------
    fits
        A fit with compounds, or several joined along one dimension, such as ``selection``.
    levels
        Errors to draw across the figure, by name, as in ``{"all pairs": fit.nmse}``.
    """
    (values,) = require(fits, "path_nmse")
    if isinstance(fits, xr.Dataset) and "path_cv_nmse" in fits and values.squeeze().ndim == 1:
        rows = xr.Variable("rows", np.array(["fitted rows", "held-out rows"], object))
        values = xr.concat([values, fits["path_cv_nmse"]], rows)
    return _error_lines(values, "n_compounds", "compounds", "normalised MSE", levels, ax)


def _error_lines(
    errors: xr.DataArray,
    along: str,
    xlabel: str,
    ylabel: str,
    levels: Mapping[str, float] | None,
    ax: "Axes | None",
) -> "Axes":
    from matplotlib.ticker import LogLocator

    errors = canvas.narrowed(errors, [along, "repeat"], spare=1).clip(min=_SMALLEST_ERROR)
    lines = canvas.series(canvas.without_padding(errors, along), along, "repeat")
    ax = canvas.panel(ax, width=6.4)
    looks = style.series_styles(name for name, _ in lines)
    for (name, line), look in zip(lines, looks, strict=True):
        line = line.dropna(along, how="all").transpose(along, ...)
        repeats = line.values.reshape(len(line), -1)
        low, median, high = np.nanquantile(repeats, [0.25, 0.5, 0.75], axis=1)
        ax.plot(line[along], median, markersize=4, label=style.literal(name or "error"), **look)
        canvas.band(ax, line[along].values, low, high, look["color"])
    for position, (name, level) in enumerate((levels or {}).items()):
        dashes = ("--", ":", "-.")[position % 3]
        level = max(float(level), _SMALLEST_ERROR)
        ax.axhline(level, color=style.INK, ls=dashes, linewidth=1, label=style.literal(name))
    ax.set(xlabel=xlabel, ylabel=ylabel, yscale="log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.locator_params(axis="x", integer=True)
    repeated = errors.sizes.get("repeat", 1) > 1
    canvas.legend(ax, title="median and quartiles" if repeated else None)
    return ax
