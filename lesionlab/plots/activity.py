"""A brain's activity over time, and the names and roles of its neurons."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import check_count
from lesionlab.inputs import require
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TICKS = 24
# An image with more cells than pixels would lose some, so cells are pooled first.
MOST_ROWS, _MOST_COLUMNS = 300, 800


def raster(agent: Data, *, trial: int = 0, ax: "Axes | None" = None) -> "Axes":
    """One agent's activations, with a row for each neuron.

    Parameters
    ----------
    agent
        A dataset with ``activation``, or that array. Unnamed neurons go by ``neuron_group``.
    trial
        The position of the trial to show, if there are several.
    ax
        Where to draw.

    Returns
    -------
    The axes.
    """
    agent = canvas.as_data(agent, "activation")
    (activation,) = require(agent, "activation")
    n_trials = activation.sizes.get("trial", 1)
    check_count("trial", trial, minimum=0, maximum=max(n_trials - 1, 0))
    activation = activation.isel(trial=trial, missing_dims="ignore")
    activation = canvas.narrowed(activation, ["time", "neuron"]).transpose("neuron", "time")
    activation = canvas.without_padding(activation, "neuron")
    activation = activation[:, : np.flatnonzero(activation.notnull().any("neuron"))[-1] + 1]
    ax = canvas.panel(ax, width=canvas.PAGE_WIDTH, height=3.6)
    tiles = tiled(activation.values, MOST_ROWS, _MOST_COLUMNS)
    with np.errstate(invalid="ignore"):
        shown = np.nansum(tiles, axis=(1, 3)) / np.isfinite(tiles).sum(axis=(1, 3))
    n_rows, n_neurons, _, n_steps = tiles.shape
    time, time_label = _clock(activation["time"])
    edges = np.append(time[:-1:n_steps], time[-1]), np.arange(n_rows + 1) * n_neurons - 0.5
    image = ax.pcolorfast(*edges, shown, cmap="cividis")
    ax.set(xlabel=time_label, ylabel="neuron", ylim=(len(activation) - 0.5, -0.5))
    neurons = activation["neuron"].values
    if groups := named_groups(agent, neurons):
        name_groups(ax.yaxis, groups, len(neurons), 36)
        ax.hlines(
            [start - 0.5 for _, start, _ in groups[1:]], *ax.get_xlim(), color="white", lw=0.4
        )
    else:
        canvas.name_ticks(ax.yaxis, neurons, MOST_TICKS)
    pooled = [
        style.count(n, noun) for n, noun in ((n_neurons, "neuron"), (n_steps, "step")) if n > 1
    ]
    note = f"\n(means of {' by '.join(pooled)})" if pooled else ""
    if n_trials > 1:
        canvas.note(ax, f"This is trial {trial + 1} of {n_trials:,}.")
    canvas.colour_bar(image, [ax], style.axis_label(activation.rename("activation")) + note)
    return ax


def label_information(results: xr.Dataset, *, ax: "Axes | None" = None) -> "Axes":
    """What each neuron tells about the trial's label at each step.

    Parameters
    ----------
    results
        One agent's result of `lesionlab.label_information`.
    ax
        Where to draw.

    Returns
    -------
    The axes. A dot marks each step and neuron that is significant.
    """
    require(results, "information", "significant")
    results = canvas.with_status(results)[["information", "significant"]]
    results = canvas.narrowed(results, ["time", "neuron"])
    values = results.set_coords("significant")["information"].transpose("neuron", "time")
    values = canvas.without_padding(values, "neuron", "time")
    ax = canvas.panel(ax, width=canvas.PAGE_WIDTH, height=3.2)
    time, time_label = _clock(values["time"])
    limit = max(float(values.max()), 0.01)
    rows = np.arange(len(values) + 1) - 0.5
    scale: style.Look = {"cmap": "cividis", "vmin": 0, "vmax": limit, "rasterized": True}
    image = ax.pcolormesh(time, rows, values.values, **scale)
    neurons, steps = np.nonzero(values["significant"].values == 1)
    size = float(np.clip(250 / max(values.shape), 1, 4))
    look: style.Look = {"ms": size, "mfc": "white", "mec": style.INK, "mew": size / 8}
    ax.plot((time[steps] + time[steps + 1]) / 2, neurons, "o", **look)
    ax.set(xlabel=time_label, ylabel="neuron", ylim=rows[[-1, 0]])
    canvas.name_ticks(ax.yaxis, values["neuron"].values, MOST_TICKS)
    extend = "min" if values.min() < 0 else "neither"
    canvas.colour_bar(
        image, [ax], "information about the label,\nless chance (bits)", extend=extend
    )
    marked = (
        f"Dots mark the {neurons.size:,} of {int(values.count()):,} cells that are significant."
    )
    canvas.note(ax, marked if neurons.size else "No cell is significant.")
    return ax


def roles_of(agent: Data, neurons: Any) -> NDArray[Any]:
    """Each neuron's role, or "". In a result of `networks`, an input is what cannot receive."""
    if isinstance(agent, xr.Dataset) and "role" in agent:
        roles = canvas.narrowed(agent["role"], ["neuron"]).to_series()
    elif isinstance(agent, xr.Dataset) and "can_receive" in agent:
        roles = agent["can_receive"].to_series().map({0: "input"})
    else:
        return np.full(len(neurons), "")
    return np.array(roles.reindex(neurons).fillna("").tolist(), str)


def tiled(values: NDArray[Any], most_rows: int, most_columns: int) -> Floats:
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
    units = time.attrs.get("units") or ("steps" if step == 1 else "")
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


def name_groups(axis: Any, groups: list[tuple[str, int, int]], n_neurons: int, most: int) -> None:
    """Name the groups, the largest first, as long as a name has room."""
    ticks: dict[float, str] = {}
    for name, start, stop in sorted(groups, key=lambda group: group[1] - group[2]):
        middle = (start + stop - 1) / 2
        if all(abs(middle - other) >= n_neurons / most for other in ticks):
            ticks[middle] = style.literal(name)
    turn = 90 if axis.axis_name == "x" else 0
    axis.set_ticks(list(ticks), list(ticks.values()), fontsize="xx-small", rotation=turn)
