"""What a brain does: its activity over time, and matrices over its neurons."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import require
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MATRIX_COLOURS = {
    "mutual_information": style.NETWORK_COLOURS["mi"],
    "transfer_entropy": style.NETWORK_COLOURS["te"],
    "wiring": style.NETWORK_COLOURS["structural"],
}
_MATRIX_DIMS = (("source", "target"), ("element", "partner"))
_MOST_TICKS = 24
# An image with more cells than pixels would lose some, so cells are pooled first.
_MOST_ROWS, _MOST_COLUMNS = 300, 800


def raster(agent: Data, *, trial: int = 0, ax: "Axes | None" = None) -> "Axes":
    """One agent's activations, with a row for each neuron.

    Parameters
    ----------
    agent
        A dataset with ``activation``, or that array. Unnamed neurons go by ``neuron_group``.
    trial
        The position of the trial to show, if there are several.
    """
    (activation,) = require(agent, "activation")
    check_count("trial", trial, minimum=0, maximum=max(activation.sizes.get("trial", 1) - 1, 0))
    activation = activation.isel(trial=trial, missing_dims="ignore")
    activation = canvas.narrowed(activation, ["time", "neuron"]).transpose("neuron", "time")
    activation = canvas.without_padding(activation, "neuron")
    activation = activation[:, : np.flatnonzero(activation.notnull().any("neuron"))[-1] + 1]
    ax = canvas.panel(ax, width=canvas.PAGE_WIDTH, height=3.6)
    tiles = _tiles(activation.values, _MOST_ROWS, _MOST_COLUMNS)
    with np.errstate(invalid="ignore"):
        shown = np.nansum(tiles, axis=(1, 3)) / np.isfinite(tiles).sum(axis=(1, 3))
    n_rows, n_neurons, _, n_steps = tiles.shape
    time, time_label = _clock(activation["time"])
    edges = np.append(time[:-1:n_steps], time[-1]), np.arange(n_rows + 1) * n_neurons - 0.5
    image = ax.pcolorfast(*edges, shown, cmap="cividis")
    ax.set(xlabel=time_label, ylabel="neuron", ylim=(len(activation) - 0.5, -0.5))
    neurons = activation["neuron"].values
    if groups := named_groups(agent, neurons):
        _name_groups(ax, groups, len(neurons))
    else:
        canvas.name_ticks(ax.yaxis, neurons, _MOST_TICKS)
    pooled = [
        style.count(n, noun) for n, noun in ((n_neurons, "neuron"), (n_steps, "step")) if n > 1
    ]
    note = f"\n(means of {' by '.join(pooled)})" * bool(pooled)
    canvas.colour_bar(image, [ax], style.axis_label(activation.rename("activation")) + note)
    return ax


def matrix(values: Data, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """One agent's matrix of information, weights or interactions, as an image.

    Parameters
    ----------
    values
        An array over ``source, target`` or ``element, partner``, or a dataset that holds one.
    name
        The dataset's variable to show. By default it is the first such matrix of numbers.
    """
    from matplotlib.colors import LinearSegmentedColormap

    array = _matrix_in(values, name)
    dims = next(dims for dims in _MATRIX_DIMS if set(dims) <= set(array.dims))
    array = canvas.narrowed(last_stage(array), dims).transpose(*dims)
    array = canvas.without_padding(array).assign_coords({dim: array[dim] for dim in dims})
    rows, columns = (array.notnull().any(other).values for other in dims[::-1])
    if rows.shape == columns.shape:
        rows = columns = rows | columns
    array = array[rows, columns].astype(float)
    limit = float(abs(array).max()) or 1
    if array.name in _MATRIX_COLOURS or array.min() >= 0:
        hue = _MATRIX_COLOURS.get(str(array.name), style.POSITIVE)
        colours = LinearSegmentedColormap.from_list("strength", ["white", hue, style.INK])
        scale: dict[str, Any] = {"cmap": colours, "vmin": 0}
    else:
        scale = {"cmap": style.SIGNED, "vmin": -limit}
    tiles = _tiles(array.values, _MOST_ROWS, _MOST_ROWS)
    high, low = (extreme.reduce(tiles, axis=(1, 3)) for extreme in (np.fmax, np.fmin))
    shown = np.where(-low > high, low, high) if scale["vmin"] else high
    n_rows, height, n_columns, width = tiles.shape
    extent = (-0.5, n_columns * width - 0.5, n_rows * height - 0.5, -0.5)
    ax = canvas.panel(ax, width=5.2, height=3.9)
    image = ax.imshow(shown, vmax=limit, interpolation="nearest", extent=extent, **scale)
    ax.set_facecolor(style.FAINT)
    ax.spines[:].set_visible(True)
    canvas.name_ticks(ax.yaxis, array[dims[0]].values, 16)
    canvas.name_ticks(ax.xaxis, array[dims[1]].values, 16)
    ax.set(ylabel=dims[0], xlabel=dims[1])
    extend = "min" if array.min() < scale["vmin"] else "neither"
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.04, 1)), extend=extend)
    note = f"\n(the largest of {height} by {width} cells)" * (height * width > 1)
    bar.set_label(style.axis_label(array, 40) + note)
    bar.ax.tick_params(labelsize="small")
    return ax


def _tiles(values: NDArray[Any], most_rows: int, most_columns: int) -> Floats:
    """A table cut into at most so many tiles, over ``row, height, column, width``."""
    sizes = -(-np.array(values.shape) // (most_rows, most_columns))
    padding = [(0, extra) for extra in -np.array(values.shape) % sizes]
    padded = np.pad(values.astype(float), padding, constant_values=np.nan)
    return padded.reshape(len(padded) // sizes[0], sizes[0], -1, sizes[1])


def _clock(time: xr.DataArray) -> tuple[Floats, str]:
    """The edges of the samples in time, and their axis's label."""
    if time.dtype.kind not in "iuf" or not (np.diff(time) > 0).all():
        return np.arange(time.size + 1.0), "time (steps)"
    step = np.median(np.diff(time)) if time.size > 1 else 1
    units = time.attrs.get("units") or "steps" * int(step == 1)
    label = style.literal(f"time ({units})") if units else "time"
    return np.append(time, time.values[-1] + step), label


def last_stage(array: xr.DataArray) -> xr.DataArray:
    """Weights at the last stage of life that has any: a survivor has none at death."""
    if "stage" not in array.dims:
        return array
    array = canvas.narrowed(array, ["stage", "source", "target"])
    return canvas.without_padding(array, "stage").isel(stage=-1)


def named_groups(agent: Data, neurons: Any) -> list[tuple[str, int, int]]:
    """Each stretch of numbered neurons that share a ``neuron_group``: its name, start and stop."""
    if (
        not isinstance(agent, xr.Dataset)
        or "neuron_group" not in agent
        or neurons.dtype.kind != "i"
    ):
        return []
    names = canvas.narrowed(agent["neuron_group"], ["neuron"]).sel(neuron=neurons).values
    starts = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1)]
    stretches = zip(starts, [*starts[1:], len(names)], strict=True)
    return [(names[start], start, stop) for start, stop in stretches] if any(names) else []


def neuron_names(agent: Data, neurons: Any) -> list[str]:
    """The neurons' labels, or for numbered ones their groups, as in ``eat`` and ``red 2``."""
    groups = [
        name for name, start, stop in named_groups(agent, neurons) for _ in range(start, stop)
    ]
    sizes = Counter(groups)
    return [
        group if group and sizes[group] == 1 else f"{group} {neuron}".strip()
        for group, neuron in zip(groups or [""] * len(neurons), neurons, strict=True)
    ]


def _name_groups(ax: "Axes", groups: list[tuple[str, int, int]], n_neurons: int) -> None:
    """Name the groups, the largest first, as long as a name has room."""
    ticks: dict[float, str] = {}
    for name, start, stop in sorted(groups, key=lambda group: group[1] - group[2]):
        middle = (start + stop - 1) / 2
        if all(abs(middle - other) >= n_neurons / 36 for other in ticks):
            ticks[middle] = style.literal(name)
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize="xx-small")
    ax.hlines([start - 0.5 for _, start, _ in groups[1:]], *ax.get_xlim(), color="white", lw=0.4)


def _matrix_in(values: Data, name: str | None) -> xr.DataArray:
    arrays = [values] if isinstance(values, xr.DataArray) else list(values.values())
    for array in arrays:
        square = any(set(dims) <= set(array.dims) for dims in _MATRIX_DIMS)
        if square and array.dtype.kind in "biuf" and name in (None, array.name):
            return array
    raise InputError(
        f"There is no matrix{f' called {name!r}' * bool(name)} to draw: an array of numbers over "
        "source and target, or over element and partner, such as a result of transfer_entropy()."
    )
