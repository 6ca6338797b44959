"""Contributions of elements and compounds, as bars."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.inputs import require
from lesionlab.lesions.fca.options import ALPHA
from lesionlab.lesions.fca.readings import compounds
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import REPEAT_DIMS, Data
from lesionlab.plots.history import contribution_history, largest, shown_name
from lesionlab.trends.averages import is_trend
from lesionlab.trends.measures import mean_and_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_GROUPS = 12
_MOST_NAMED_COMPOUNDS = 7
_UNSEEN = 0.01  # A part of this share of the longest bar would be too thin to have a colour.


def contributions(
    fit: Data, *, top: int | None = None, sort: bool = True, ax: "Axes | None" = None
) -> Any:
    """Each element's contribution as a bar, or for many agents, `contribution_history`.

    Parameters
    ----------
    fit
        A result of `fca`, `uncertainty`, `shapley` or `lesion_effects`, or any array over
        ``element``. A fit with compounds shows its net contributions. One further dimension, such
        as ``task``, gives grouped bars.
    top
        Of more elements than this, show the largest. By default, as many as fit a page, up to 40.
    sort
        Order the bars by value. False keeps the order of the elements, as suits layers.
    ax
        Where to draw.

    Returns
    -------
    The axes. Lines are intervals, and the axis says of which kind.
    """
    fit = canvas.as_data(fit, "contribution")
    name = shown_name(fit)
    if fit.sizes.get("agent", 1) > 1 or is_trend(fit):
        return contribution_history(fit, top=top, axes=ax)
    ax = _bars(_with_limits(fit, name), top, sort, "element", ax)
    title_with_errors(ax, fit)
    return ax


def compound_contributions(
    fit: xr.Dataset, *, top: int | None = None, sort: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """The terms of a fit with compounds: of elements, and of compounds (Segev et al., fig. 6).

    Parameters
    ----------
    fit
        A fit of order 2 or more. Over repeats, a compound counts as 0 where it was not selected.
        One further dimension gives grouped bars (their fig. 8).
    top, sort, ax
        As in `contributions`.

    Returns
    -------
    The axes. `contribution_parts` shows how the terms add up to each element's net contribution.
    """
    fit = canvas.own_labels(canvas.with_status(fit))
    simple = _with_limits(fit, "contribution").drop_vars(["p_value", "n_lesioned"], errors="ignore")
    named = compounds(fit).to_dataset()
    repeated = any(dim in fit.dims for dim in REPEAT_DIMS)
    for limit in ("compound_low", "compound_high", "compound_se"):
        if limit in fit and not repeated:
            values = fit[limit].fillna(0).where(fit["compound_contribution"].notnull())
            named[limit] = compounds(fit.assign(compound_contribution=values))
    if named.sizes["compound"]:
        joint = _with_limits(named.rename(compound="element"), "compound_contribution")
        simple = simple.assign_coords(element=simple["element"].astype(str).astype(object))
        simple = xr.concat([simple, joint], "element", coords="minimal", compat="override")
    simple.attrs["label"] = "term in the fit with compounds"
    ax = _bars(simple, top, sort, "element or compound", ax)
    title_with_errors(ax, fit)
    if named.sizes["compound"]:
        canvas.note(
            ax,
            "An element's own term is its effect with its partners lesioned, and can differ in "
            "sign from its net contribution.",
        )
    return ax


def contribution_parts(
    fit: xr.Dataset, *, top: int | None = None, ax: "Axes | None" = None
) -> "Axes":
    """How each element's own term and its compounds add up to its net contribution.

    Parameters
    ----------
    fit
        One fit of order 2 or more. Of several repeats the first is shown.
    top, ax
        As in `contributions`.

    Returns
    -------
    The axes. Parts that help are stacked to the right and parts that harm to the left.
    """
    names = ["net_contribution", "compound_credit", "compound_member"]
    require(fit, *names)
    fit = canvas.first_repeat(canvas.with_status(fit))
    fit = canvas.narrowed(fit[names], ["slot", "element"]).transpose("slot", "element")
    net = canvas.without_padding(fit["net_contribution"], "element")
    net, row_label = largest(net, top, (canvas.PAGE_HEIGHT - 1) / 0.2)
    credit = fit["compound_credit"].sel(element=net["element"]).fillna(0).values
    labels = fit["element"].values.astype(str)
    sizes = np.abs(credit).sum(axis=1)
    slots = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    n_seen = int(np.count_nonzero(sizes > _UNSEEN * np.abs(net.values).max()))
    named, others = np.split(slots, [min(n_seen, _MOST_NAMED_COMPOUNDS)])
    parts = [("own term", net.values - credit.sum(axis=0), style.GREY)]
    for slot, colour in zip(named, style.SERIES_COLOURS, strict=False):
        parts.append((" & ".join(labels[fit["compound_member"][slot] == 1]), credit[slot], colour))
    if others.size:
        parts.append((style.count(others.size, "other"), credit[others].sum(axis=0), style.FAINT))
    rows = np.arange(net.size)
    ax = canvas.panel(ax, width=6.6, height=0.9 + max(0.2 * rows.size, 1.6))
    right, left = np.zeros((2, rows.size))
    for name, part, colour in parts:
        start = np.where(part > 0, right, left)
        look: style.Look = {"color": colour, "edgecolor": "white", "linewidth": 0.5}
        ax.barh(rows, part, 0.8, start, label=style.literal(name), **look)
        right, left = right + part.clip(min=0), left + part.clip(max=0)
    ax.plot(net, rows, "D", ms=5, mfc="white", mec=style.INK, label="net contribution")
    ax.use_sticky_edges = False
    _name_rows(ax, net, row_label, "part of the net contribution")
    canvas.legend(ax)
    canvas.note(
        ax,
        "A compound is credited to each member as far as its partners are intact where that "
        "matters for performance. The diamond is the sum of an element's parts.",
    )
    return ax


def title_with_errors(ax: "Axes", fit: Data) -> None:
    """Say how well one fit predicts lesions that it has not seen, beside the simplest rival."""
    labels = {"cv_nmse": "held-out error", "baseline_nmse": "lesion size alone"}
    if not isinstance(fit, xr.Dataset) or "cv_nmse" not in fit:
        return
    errors = {label: fit[name] for name, label in labels.items() if name in fit}
    if all(set(one.squeeze().dims) <= set(REPEAT_DIMS) and one.count() for one in errors.values()):
        canvas.title(ax, "; ".join(f"{k} {float(one.mean()):.2g}" for k, one in errors.items()))
        canvas.note(ax, "Errors are mean squares over the variance, so guessing the mean gives 1.")


def _with_limits(fit: Data, name: str) -> xr.Dataset:
    """``value``, ``low`` and ``high``, and as an attribute what those limits are."""
    arguments = json.loads(fit.attrs.get("arguments", "{}"))
    fit = fit.to_dataset(name=name) if isinstance(fit, xr.DataArray) else fit
    prefix = name.removesuffix("_contribution")
    low, high, error, p_value = (f"{prefix}_{end}" for end in ("low", "high", "se", "p_value"))
    fit = fit.reset_coords(error) if error in fit.coords else fit
    fit = fit[[one for one in (name, low, high, error, p_value, "n_lesioned") if one in fit]]
    fit = canvas.narrowed(fit, ["element", *REPEAT_DIMS], spare=1)
    value = fit[name]
    if repeats := [dim for dim in REPEAT_DIMS if dim in value.dims]:
        pooled = value.stack(pooled=repeats, create_index=False)
        value, spread, count = xr.apply_ufunc(
            mean_and_error, pooled, input_core_dims=[["pooled"]], output_core_dims=[[]] * 3
        )
        margin, meaning = spread * count**0.5, f"standard deviations over {repeats[0]}s"
        fit = fit.drop_vars([p_value, "n_lesioned"], errors="ignore")
    elif low in fit:
        kind = "bootstrap intervals" if "resamples" in arguments else "intervals"
        margin, meaning = None, f"{100 * arguments.get('confidence', 0.95):g}% {kind}"
    elif error in fit:
        margin, meaning = 1.96 * fit[error], "95% intervals (1.96 standard errors)"
    else:
        margin, meaning = value * np.nan, ""
    limits = (fit[low], fit[high]) if margin is None else (value - margin, value + margin)
    bars = xr.Dataset({"value": value, "low": limits[0], "high": limits[1]})
    extras = {"p_value": p_value, "n_lesioned": "n_lesioned"}
    bars = bars.assign({key: fit[source] for key, source in extras.items() if source in fit})
    return bars.assign_attrs(name=name, label=style.axis_label(fit[name], 60), limits=meaning)


def _bars(bars: xr.Dataset, top: int | None, sort: bool, noun: str, ax: "Axes | None") -> "Axes":
    values = bars.set_coords([name for name in bars if name != "value"])["value"]
    values = canvas.without_padding(values.rename(bars.attrs["name"]), "element")
    n_groups = len(canvas.series(values, "element"))
    if n_groups > _MOST_GROUPS:
        raise InputError(
            f"{n_groups} bars for each element are too many to read. "
            f"Select at most {_MOST_GROUPS} with sel() or isel()."
        )
    row_height = 0.1 + 0.06 * n_groups
    room = (canvas.PAGE_HEIGHT - 1) / row_height
    values, row_label = largest(values, top, room, noun, sort=sort)
    groups, rows = canvas.series(values, "element"), np.arange(values.sizes["element"])
    ax = canvas.panel(ax, width=6, height=0.9 + max(rows.size * row_height, 1.3))
    thickness, keys = 0.8 / len(groups), []
    looks = style.series_styles(name for name, _ in groups)
    for position, ((name, group), look) in enumerate(zip(groups, looks, strict=True)):
        at = rows + (position + 0.5) * thickness - 0.4
        by_sign = np.where(group < 0, style.NEGATIVE, style.POSITIVE)
        drawn = ax.barh(at, group, thickness, color=look["color"] if len(groups) > 1 else by_sign)
        keys.append(canvas.key(style.literal(name), color=look["color"], linewidth=6))
        ax.hlines(at, group["low"], group["high"], color=style.INK, linewidth=1)
        for row in np.flatnonzero(group.coords.get("p_value", 0) > ALPHA):
            drawn[row].set_alpha(0.3)
            canvas.note(ax, f"Pale bars may be 0 (p > {ALPHA}, corrected over the elements).")
    label = bars.attrs["label"]
    if values["low"].notnull().any():
        label += f"\nlines: {bars.attrs['limits']}"
        canvas.note(ax, f"Lines are {bars.attrs['limits']}, each for its own bar alone.")
        if (values["low"].isnull() & values.notnull()).any():
            canvas.note(ax, "A bar without one has no reliable error, and may be an artefact.")
    _name_rows(ax, values, row_label, label)
    if len(groups) > 1:
        canvas.legend(ax, keys)
    elif "n_lesioned" in values.coords:
        _count_rows(ax, groups[0][1]["n_lesioned"].values)
    return ax


def _name_rows(ax: "Axes", values: xr.DataArray, row_label: str, label: str) -> None:
    count = values.sizes["element"]
    ax.axvline(0, color=style.INK, linewidth=0.6)
    canvas.name_ticks(ax.yaxis, values["element"].values, count)
    ax.set(xlabel=label, ylabel=row_label, ylim=(count - 0.4, -0.6))


def _count_rows(ax: "Axes", counts: Any) -> None:
    """Where elements were lesioned unequally often, as in patients, say what each bar rests on."""
    if counts.min() < 0.7 * counts.max():
        side = ax.secondary_yaxis("right", ylabel="rows with a lesion there")
        side.set_ticks(range(len(counts)), [style.number(count) for count in counts])
        side.tick_params(length=0, labelsize="x-small")
        side.spines[:].set_visible(False)
        canvas.note(ax, "On the right is the number of rows, such as patients, with that lesion.")
