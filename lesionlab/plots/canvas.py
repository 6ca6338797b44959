"""What every figure needs: axes, labelled ticks, legends, and data of the right shape."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.inputs import align_labels, as_dataset, require
from lesionlab.plots.style import literal, time_label
from lesionlab.schema import Labelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Data: TypeAlias = xr.Dataset | xr.DataArray
Panels: TypeAlias = "Axes | Sequence[Axes] | NDArray[Any]"

PAGE_WIDTH, PAGE_HEIGHT = 7.2, 9.0
MAX_PANELS = 24
REPEAT_DIMS = ("repeat", "resample")
_offscreen = ContextVar("offscreen", default=False)
_notes: "WeakKeyDictionary[Any, list[str]]" = WeakKeyDictionary()


@contextmanager
def offscreen() -> Iterator[None]:
    """Make figures that pyplot never learns of, so that they open no window and need no closing."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


def panels(
    axes: "Panels | None", count: int, *, columns: int = 1, width: float = PAGE_WIDTH, height: float
) -> list["Axes"]:
    """The caller's axes, or new ones in rows of this height, in inches, each with its letter."""
    if axes is not None:
        given = list(np.ravel(np.array(axes, object)))
        if len(given) != count:
            raise InputError(f"This figure has {count} panels, but {len(given)} axes were given.")
        return given
    if count > MAX_PANELS:
        raise InputError(
            f"This figure would have {count} panels, and the limit is {MAX_PANELS}. "
            "Select fewer with sel() or isel()."
        )
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = _new_figure(figsize=(width, 0.4 + rows * height), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)  # type: ignore[union-attr, call-arg]
    made = [figure.add_subplot(rows, columns, position + 1) for position in range(count)]
    for ax, letter in zip(made, ascii_lowercase, strict=False):
        if count > 1:
            corner: Any = {"xycoords": "axes fraction", "textcoords": "offset points"}
            ax.annotate(letter, (0, 1), (-7, 6), ha="right", weight="bold", **corner)
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_in_layout(False)  # Measuring a spine works out all its ticks again.
        ax.tick_params(labelsize="small")
    return made


def panel(ax: "Axes | None", *, width: float = 5.4, height: float = 3.2) -> "Axes":
    return panels(ax, 1, width=width, height=height)[0]


def returned(axes: Sequence["Axes"]) -> Any:
    """One Axes, or an array of several, as `matplotlib.pyplot.subplots` gives them."""
    return axes[0] if len(axes) == 1 else np.array(axes, object)


def note(ax: "Axes", sentence: str) -> None:
    """Add to the figure's caption. Said where a thing is drawn, it names nothing that is absent."""
    _notes.setdefault(ax.figure, []).append(sentence)


def caption(axes: Panels) -> str:
    """What a figure's marks mean, in sentences for its caption.

    Parameters
    ----------
    axes
        What any of the figures returned.

    Returns
    -------
    The text. It covers all that lesionlab drew on that figure, and only that.
    """
    return " ".join(dict.fromkeys(_notes.get(figure_of(axes), [])))


def _new_figure(**options: Any) -> "Figure":
    if _offscreen.get():
        from matplotlib.figure import Figure

        return Figure(**options)
    from matplotlib import pyplot

    return pyplot.figure(**options)


def legend(
    ax: "Axes", handles: Sequence[Any] = (), *, shared: bool = False, **options: Any
) -> None:
    """A legend clear of the data: beside the axes, or if ``shared``, below their whole figure."""
    handles = list(handles) or ax.get_legend_handles_labels()[0]
    options |= {"handles": handles, "frameon": False, "fontsize": "small"}
    if shared:
        widest = max(len(str(handle.get_label())) for handle in handles)
        columns = max(
            1, min(len(handles), int(ax.figure.bbox.width / ax.figure.dpi * 14) // (widest + 7))
        )
        ax.figure.legend(loc="outside lower center", ncols=columns, **options)
        figure = figure_of(ax)
        figure.set_figheight(figure.get_figheight() + 0.17 * ((len(handles) - 1) // columns))
    else:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), title_fontsize="small", **options)


def key(label: str, **style: Any) -> Any:
    """An entry for a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], label=label, **style)


def line(ax: "Axes", x: Floats, y: Floats, **look: Any) -> None:
    """A line that bridges missing values, or a dot if there is only one value."""
    known = ~np.isnan(y)
    if known.sum() == 1 and not look.get("marker"):
        look |= {"marker": "o", "markersize": 3}
    ax.plot(x[known], y[known], **look)


def band(ax: "Axes", x: Floats, low: Floats, high: Floats, colour: str, **look: Any) -> None:
    ax.fill_between(x, low, high, color=colour, alpha=0.17, linewidth=0, **look)


def title(ax: "Axes", text: str) -> None:
    ax.set_title(text, fontsize="small", loc="left")


def time_axis(ax: "Axes", birth: xr.DataArray, ticks: int) -> None:
    from matplotlib.ticker import EngFormatter

    ax.set_xlabel(time_label(birth), fontsize="small")
    ax.locator_params(axis="x", nbins=ticks, integer=np.nanmax(birth) - np.nanmin(birth) >= 2)
    if np.nanmax(birth) >= 10_000:
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def colour_bar(image: Any, axes: Sequence["Axes"], label: str, **options: Any) -> None:
    bar = axes[0].figure.colorbar(image, ax=list(axes), aspect=28, **options)
    bar.ax.tick_params(labelsize="small")
    bar.set_label(label, fontsize="small")


def birth_bar(image: Any, ax: "Axes", birth: xr.DataArray) -> None:
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True)
    colour_bar(image, [ax], time_label(birth), ticks=ticks)


def round_step(count: int, most: int) -> int:
    """The least of 1, 2, 5, 10, 20, ... that cuts ``count`` things into at most ``most`` lots."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return next(step for step in steps if count <= step * most)


def figure_of(axes: Any) -> "Figure":
    return np.ravel(np.array(axes, object))[0].figure


def name_ticks(axis: Any, labels: Sequence[object] | NDArray[Any], most: int) -> None:
    """Label positions 0, 1, ... along an axis, or every n-th if there are more than ``most``."""
    step = round_step(len(labels), most)
    names = [literal(label, 24) for label in labels[::step]]
    crowded = axis.axis_name == "x" and len(names) * (1 + max(map(len, names))) > 2 * most
    axis.set_ticks(range(0, len(labels), step), names, rotation=90 if crowded else 0)
    if len(names) > 20:
        axis.set_tick_params(labelsize="x-small")


def narrowed(data: Labelled, keep: Collection[str], *, spare: int = 0) -> Labelled:
    """The data in memory, with the dimensions ``keep`` and at most ``spare`` others."""
    if any(size == 0 for size in data.sizes.values()):
        raise UndefinedError("There is nothing to draw: the data is empty.")
    data = data.squeeze([dim for dim, size in data.sizes.items() if size == 1 and dim not in keep])
    others = [dim for dim in data.dims if dim not in keep]
    if len(others) > spare:
        raise InputError(
            f"The data also runs along {' and '.join(map(repr, others))}, which is more than this "
            f"figure can show. Select first, as in .isel({others[0]}=-1)."
        )
    return own_labels(data.compute())


def as_data(data: Any, name: str) -> Data:
    """A dataset or a labelled array. Anything unlabelled stands for the variable ``name``."""
    if isinstance(data, xr.DataArray):
        return data
    return (
        with_status(data) if isinstance(data, xr.Dataset | xr.DataTree) else require(data, name)[0]
    )


def with_status(data: xr.Dataset | xr.DataTree) -> xr.Dataset:
    """With ``status`` as a coordinate, so that a variable without values can say why."""
    data = as_dataset(data)
    return data.set_coords("status") if "status" in data else data


def mean_of_repeats(data: Labelled) -> Labelled:
    return data.mean([dim for dim in REPEAT_DIMS if dim in data.dims], keep_attrs=True)


def first_repeat(data: Labelled) -> Labelled:
    return data.isel(dict.fromkeys(REPEAT_DIMS, 0), missing_dims="ignore")


def own_labels(data: Labelled) -> Labelled:
    """The data by its own ids for neurons and elements, where it has any."""
    has_ids = any(f"{dim}_id" in data.coords for dim in ("neuron", *data.dims))
    return align_labels(data) if has_ids else data


def without_padding(array: xr.DataArray, *dims: str) -> xr.DataArray:
    """The array without the labels along ``dims`` that hold only NaN. Infinities become NaN."""
    known = np.isfinite(array.values)
    if not known.any():
        reasons = sorted(set(np.ravel(array.coords.get("status", ""))) - {"", "ok"})
        problem = f"There is nothing to draw: {array.name or 'the data'} has no values."
        raise UndefinedError(" ".join([problem, *reasons[:1]]))
    if not known.all():
        array = array.copy(data=np.where(known, array.values, np.nan))
    for dim in dims:
        array = array.assign_coords({dim: array[dim]}).dropna(dim, how="all")
    return array


def series(array: xr.DataArray, *keep: str) -> list[tuple[str, xr.DataArray]]:
    """The array for each combination of the labels of its other dimensions, and their names."""
    others = [dim for dim in array.dims if dim not in keep]
    found = []
    for index in np.ndindex(*(array.sizes[dim] for dim in others)):
        labels = [array[dim].values[at] for dim, at in zip(others, index, strict=True)]
        names = [
            label if isinstance(label, str) else f"{dim} {label}"
            for dim, label in zip(others, labels, strict=True)
        ]
        found.append((", ".join(names), array.isel(dict(zip(others, index, strict=True)))))
    return [(name, part) for name, part in found if not np.isnan(part.values).all()]
