"""How well a fit predicts performance, and how that depends on the method."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lesionlab.inputs import as_dataset, require
from lesionlab.lesions.fca.prediction import summed_contribution
from lesionlab.plots import canvas, style
from lesionlab.plots.bars import title_with_errors
from lesionlab.plots.canvas import Data
from lesionlab.trends.periods import births

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_ERROR = 1e-6
_MOST_STEMS = 100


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
    ax
        Where to draw.

    Returns
    -------
    The axes, with the held-out error in their title.
    """
    require(fit, "curve_input", "curve_performance")
    fit = canvas.first_repeat(canvas.with_status(fit))
    own_dims = ["element", "knot", "slot", "n_compounds", "configuration", "covariate"]
    fit = canvas.narrowed(fit, own_dims)
    curve = canvas.without_padding(fit["curve_performance"])
    ax = canvas.panel(ax, width=6)
    faint: style.Look = {"color": style.GREY, "s": 8, "alpha": 0.5, "lw": 0, "rasterized": True}
    ringed: style.Look = {"edgecolors": style.INK, "facecolors": "none", "s": 22, "zorder": 3}
    ax.set(xlabel="summed contribution of what is intact, m·c", ylabel="performance")
    for rows, label, look in ((table, "measured", faint), (chosen, "chosen", ringed)):
        if rows is not None:
            require(rows, "intact", "performance")
            names = [name for name in ("intact", "performance", "covariate_value") if name in rows]
            rows = canvas.narrowed(as_dataset(rows)[names], own_dims)
            score = rows["performance"]
            if "covariate_effect" in fit and "covariate_value" in rows:
                centred = rows["covariate_value"] - rows["covariate_value"].mean("configuration")
                score = score - xr.dot(centred, fit["covariate_effect"].fillna(0), dim="covariate")
                ax.set_ylabel("performance at the mean of the covariates")
            ax.scatter(summed_contribution(fit, rows), score, label=label, **look)
            canvas.note(ax, "Each point is one configuration of lesions.")
    colour = style.SERIES_COLOURS[0]
    ax.plot(fit["curve_input"], curve, color=colour, linewidth=2, label="fitted curve f")
    title_with_errors(ax, fit)
    canvas.legend(ax)
    return ax


def held_out_errors(fits: xr.Dataset, *, ax: "Axes | None" = None) -> "Axes":
    """Each fit's error on lesions that it has not seen, beside that of the lesion's size alone.

    Parameters
    ----------
    fits
        Fits over ``agent``, which are set out by birth, or along one other dimension such as
        ``task``. Repeats are averaged.
    ax
        Where to draw.

    Returns
    -------
    The axes. A hollow point is a fit that has no contributions.
    """
    fits = as_dataset(fits)
    require(fits, "cv_nmse", "baseline_nmse", "contribution")
    errors = fits[["cv_nmse", "baseline_nmse"]].assign(kept=fits["contribution"].count("element"))
    by_birth = errors.sizes.get("agent", 1) > 1
    errors = canvas.mean_of_repeats(errors)
    errors = canvas.narrowed(errors, ["run", "agent"] if by_birth else [], spare=int(not by_birth))
    canvas.without_padding(errors["cv_nmse"])
    ax = canvas.panel(ax, width=6.6, height=2.7 if by_birth else 3.1)
    if by_birth:
        birth = xr.DataArray(births(errors))
        x = birth.broadcast_like(errors["cv_nmse"]).values.ravel()
        canvas.time_axis(ax, birth, 6)
    else:
        dim = next(iter(errors.dims), "fit")
        labels = errors[dim].values if errors.dims else [""]
        x = np.arange(len(labels))
        canvas.name_ticks(ax.xaxis, labels, 40)
        ax.set(xlabel=str(dim), xlim=(-0.5, len(labels) - 0.5))
    error, baseline, kept = (one.values.ravel() for one in errors.broadcast_like(errors).values())
    n_fits, n_kept = np.isfinite(error).sum(), (np.isfinite(error) & (kept > 0)).sum()
    error, is_crowded = error.clip(min=_SMALLEST_ERROR), n_fits > _MOST_STEMS
    look: style.Look = {"ms": 2, "alpha": 0.5, "rasterized": True} if is_crowded else {"ms": 5}
    if not is_crowded:
        ax.vlines(x, error, baseline, color=style.FAINT, linewidth=1)
    ax.plot(x, baseline, "x", color=style.GREY, label="lesion size alone", **look)
    colour = style.SERIES_COLOURS[0]
    for shown, fill, label in ((kept > 0, colour, "fit"), (kept == 0, "none", "no contributions")):
        if np.isfinite(error[shown]).any():
            ax.plot(x[shown], error[shown], "o", color=colour, mfc=fill, label=label, **look)
    ax.axhline(1, color=style.INK, linewidth=0.6, label="guessing the mean")
    ax.set_ylabel("held-out error\n(mean square over variance)")
    if np.nanmax(error) > 3 or np.nanmedian(error) < 0.1:
        _log_scale(ax)
    else:
        ax.set_ylim(-0.03, None)
    canvas.legend(ax)
    canvas.note(ax, "Lower is better.")
    if np.nanmin(error) == _SMALLEST_ERROR:
        canvas.note(ax, f"Errors below {_SMALLEST_ERROR:f} are drawn at that.")
    if n_kept < n_fits:
        canvas.note(
            ax,
            f"Hollow points are fits without contributions: {n_fits - n_kept:,} of {n_fits:,}. "
            "Even one that predicts well has none if its repeats disagree, or it needs compounds.",
        )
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
        Errors to draw across the figure, by name, as in ``{"whole table": fit.cv_nmse}``.
    ax
        Where to draw.

    Returns
    -------
    The axes.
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
    ax
        Where to draw.

    Returns
    -------
    The axes. One fit that chose its number of compounds also shows its held-out error.
    """
    fits = canvas.as_data(fits, "path_nmse")
    (values,) = require(fits, "path_nmse")
    label = "normalised MSE on the fitted rows"
    if isinstance(fits, xr.Dataset) and "path_cv_nmse" in fits and values.squeeze().ndim == 1:
        label = "normalised MSE"
        rows = xr.Variable("rows", np.array(["fitted rows", "held-out rows"], object))
        values = xr.concat([values, fits["path_cv_nmse"]], rows)
    return _error_lines(values, "n_compounds", "compounds", label, levels, ax)


def _log_scale(ax: "Axes") -> None:
    from matplotlib.ticker import LogLocator

    ax.set_yscale("log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1e4 * low else (1,)))
    ax.yaxis.set_major_formatter(lambda x, _: f"{x:f}".rstrip("0").rstrip("."))
    ax.minorticks_off()


def _error_lines(
    errors: xr.DataArray,
    along: str,
    xlabel: str,
    ylabel: str,
    levels: Mapping[str, float] | None,
    ax: "Axes | None",
) -> "Axes":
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
    ax.set(xlabel=xlabel, ylabel=ylabel)
    _log_scale(ax)
    ax.locator_params(axis="x", integer=True)
    repeated = errors.sizes.get("repeat", 1) > 1
    if repeated:
        canvas.note(ax, f"Lines are medians of {errors.sizes['repeat']} repeats, bands quartiles.")
    canvas.legend(ax, title="median and quartiles" if repeated else None)
    return ax
