"""Matrices over neurons or elements, as images."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.inputs.ids import with_ids
from lesionlab.plots import canvas, style
from lesionlab.plots.activity import (
    MOST_ROWS,
    MOST_TICKS,
    last_stage,
    name_groups,
    named_groups,
    neuron_names,
    roles_of,
    tiled,
)
from lesionlab.plots.canvas import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MATRIX_COLOURS = {
    "mutual_information": style.NETWORK_COLOURS["mi"],
    "transfer_entropy": style.NETWORK_COLOURS["te"],
    "wiring": style.NETWORK_COLOURS["structural"],
}
_MATRIX_DIMS = (("source", "target"), ("element", "partner"))


def matrix(
    values: Data,
    name: str | None = None,
    *,
    agent: xr.Dataset | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One agent's matrix of information, weights or interactions, as an image.

    Parameters
    ----------
    values
        An array over ``source, target`` or ``element, partner``, or a dataset that holds one.
    name
        The dataset's variable to show. By default it is the first such matrix of numbers.
    agent
        The agent that was measured, for its ``role`` and ``neuron_group``. Neurons then run from
        inputs to outputs, and information is shown only for links that can exist.
    ax
        Where to draw.

    Returns
    -------
    The axes. Sources are in rows.
    """
    values = canvas.as_data(values, name or "weight")
    array = with_ids(_matrix_in(values, name), values)
    dims = next(dims for dims in _MATRIX_DIMS if set(dims) <= set(array.dims))
    array = canvas.narrowed(last_stage(array), dims).transpose(*dims)
    array = array.assign_coords({dim: array[dim] for dim in dims})
    if agent is None:
        agent = values if isinstance(values, xr.Dataset) else xr.Dataset()
    agent = canvas.own_labels(agent)
    if array.name in ("mutual_information", "transfer_entropy"):
        # A neuron's information about itself is its entropy, which would drown the links.
        possible = array["source"] != array["target"]
        array = array.where(possible & (roles_of(agent, array["target"].values) != "input"))
    array = canvas.without_padding(array)
    colours = None
    if array.name in _MATRIX_COLOURS or array.min() >= 0:
        colours = ["white", _MATRIX_COLOURS.get(str(array.name), style.POSITIVE), style.INK]
    ax = canvas.panel(ax, width=5.2, height=3.9)
    image, label = draw_matrix(ax, array, agent, colours)
    extend = "min" if array.min() < image.norm.vmin else "neither"
    canvas.colour_bar(image, [ax], label, cax=ax.inset_axes((1.04, 0, 0.04, 1)), extend=extend)
    return ax


def draw_matrix(
    ax: "Axes", array: xr.DataArray, agent: Data, colours: list[str] | None
) -> tuple[Any, str]:
    """Draw from 0 through these colours, or else with signs. Returns the image and its label."""
    from matplotlib.colors import LinearSegmentedColormap

    array, dims = _by_role(array.astype(float), agent), array.dims
    limit = float(abs(array).max()) or 1
    scale: style.Look = {"cmap": style.SIGNED, "vmin": -limit}
    if colours:
        scale = {"cmap": LinearSegmentedColormap.from_list("strength", colours), "vmin": 0}
    tiles = tiled(array.values, MOST_ROWS, MOST_ROWS)
    high, low = (extreme.reduce(tiles, axis=(1, 3)) for extreme in (np.fmax, np.fmin))
    shown = high if colours else np.where(-low > high, low, high)
    n_rows, height, n_columns, width = tiles.shape
    extent = (-0.5, n_columns * width - 0.5, n_rows * height - 0.5, -0.5)
    aspect = "equal" if array.shape[0] == array.shape[1] else "auto"
    scale |= {"vmax": limit, "interpolation": "nearest", "extent": extent, "aspect": aspect}
    image = ax.imshow(shown, **scale)
    ax.set_facecolor(style.FAINT)
    ax.spines[:].set_visible(True)
    for axis, rule, dim in ((ax.yaxis, ax.axhline, dims[0]), (ax.xaxis, ax.axvline, dims[1])):
        labels = array[dim].values
        of_neurons = dim in ("source", "target")
        roles = roles_of(agent, labels) if of_neurons else np.full(len(labels), "")
        for edge in np.flatnonzero(roles[1:] != roles[:-1]):
            rule(edge + 0.5, color=style.INK, linewidth=0.6)
        if of_neurons and len(labels) > MOST_TICKS and (groups := named_groups(agent, labels)):
            name_groups(axis, groups, len(labels), 26)
            for (_, start, stop), (_, _, end) in pairwise(groups):
                if max(stop - start, end - stop) > 1:
                    rule(stop - 0.5, color=style.INK, linewidth=0.5, linestyle=":")
            canvas.note(ax, "Dotted lines divide groups of neurons.")
        else:
            names = neuron_names(agent, labels) if of_neurons else labels
            canvas.name_ticks(axis, names, 20 if len(labels) <= 40 else 14)
        kinds = ", ".join(filter(None, dict.fromkeys(roles)))
        axis.set_label_text(f"{dim} ({kinds})" if kinds else str(dim), fontsize="small")
        if len(set(roles)) > 1:
            canvas.note(ax, "Lines divide the neurons by role, in the order that each axis names.")
    if np.isnan(array.values).any():
        canvas.note(ax, "Grey cells have no value.")
    label = style.axis_label(array, 40)
    if height * width > 1:
        label += f"\n(the largest of {height} by {width} cells)"
        canvas.note(ax, f"Each cell is the largest of {height} by {width}.")
    return image, label


def _by_role(array: xr.DataArray, agent: Data) -> xr.DataArray:
    """A matrix without padding, from inputs to outputs, and with no empty columns for inputs."""
    rows, columns = array.notnull().values.any(axis=1), array.notnull().values.any(axis=0)
    if np.array_equal(array[array.dims[0]], array[array.dims[1]]):
        rows = columns = rows | columns
    array = array[rows, columns]
    if array.dims != ("source", "target"):
        return array
    sources, targets = (roles_of(agent, array[dim].values) for dim in array.dims)
    order = [
        np.argsort(np.select([roles == "input", roles == "output"], [0, 2], 1), kind="stable")
        for roles in (sources, targets)
    ]
    # An undirected link between an input and another neuron still shows, in the input's row.
    values, is_input = array.fillna(0).values, targets == "input"
    symmetric = values.shape[0] == values.shape[1] and np.array_equal(values, values.T)
    into_inputs = values[sources == "input"] if symmetric else values
    if not is_input.all() and not into_inputs[:, is_input].any():
        order[1] = order[1][~is_input[order[1]]]
    return array[order[0], order[1]]


def _matrix_in(values: Data, name: str | None) -> xr.DataArray:
    arrays = [values] if isinstance(values, xr.DataArray) else list(values.values())
    for array in arrays:
        square = any(set(dims) <= set(array.dims) for dims in _MATRIX_DIMS)
        if square and array.dtype.kind in "biuf" and name in (None, array.name):
            return array
    called = f" called {name!r}" if name else ""
    raise InputError(
        f"There is no matrix{called} to draw: an array of numbers over "
        "source and target, or over element and partner, such as a result of transfer_entropy()."
    )
