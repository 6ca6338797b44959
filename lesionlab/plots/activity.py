"""What a brain does: its activity over time, and matrices over its neurons."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError, check_count
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data
from lesionlab.schema import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MATRIX_COLOURS = {
    "mutual_information": style.NETWORK_COLOURS["mi"],
    "transfer_entropy": style.NETWORK_COLOURS["te"],
    "wiring": style.NETWORK_COLOURS["structural"],
}
_MATRIX_DIMS = (("source", "target"), ("element", "partner"))
_MOST_TICKS = 24
_MOST_COLUMNS = 1200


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
    n_steps = np.flatnonzero(activation.notnull().any("neuron"))[-1] + 1
    ax = canvas.panel(ax, width=canvas.PAGE_WIDTH, height=3.6)
    # Matplotlib's own smoothing of a long life would also blur one neuron into the next.
    stride = -(-n_steps // _MOST_COLUMNS)
    shown = activation[:, :n_steps].coarsen(time=stride, boundary="trim").mean()  # type: ignore[attr-defined]
    extent = (0, shown.sizes["time"] * stride, len(shown) - 0.5, -0.5)
    image = ax.imshow(shown, cmap="cividis", aspect="auto", interpolation="nearest", extent=extent)
    neurons = activation["neuron"].values
    if groups := named_groups(agent, neurons):
        _name_groups(ax, groups, len(neurons))
    else:
        canvas.name_ticks(ax.yaxis, neurons, _MOST_TICKS)
    ax.set(xlabel="time (steps)", ylabel="neuron")
    canvas.colour_bar(image, [ax], style.axis_label(activation.rename("activation")))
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
    array = array[rows, columns]
    limit = float(abs(array).max()) or 1
    if array.name in _MATRIX_COLOURS or array.min() >= 0:
        hue = _MATRIX_COLOURS.get(str(array.name), style.POSITIVE)
        colours = LinearSegmentedColormap.from_list("strength", ["white", hue, style.INK])
        scale: dict[str, Any] = {"cmap": colours, "vmin": 0}
    else:
        scale = {"cmap": style.SIGNED, "vmin": -limit}
    ax = canvas.panel(ax, width=5.2, height=3.9)
    image = ax.imshow(array, vmax=limit, interpolation="nearest", **scale)
    ax.set_facecolor(style.FAINT)
    ax.spines[:].set_visible(True)
    canvas.name_ticks(ax.yaxis, array[dims[0]].values, 16)
    canvas.name_ticks(ax.xaxis, array[dims[1]].values, 16)
    ax.set(ylabel=dims[0], xlabel=dims[1])
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.04, 1)))
    bar.set_label(style.axis_label(array, 40))
    bar.ax.tick_params(labelsize="small")
    return ax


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
    return [
        group if group and groups.count(group) == 1 else f"{group} {neuron}".strip()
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
