"""Networks, with their nodes on a circle so that panels can be compared link by link."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.inputs import require
from lesionlab.lesions.fca.readings import compounds
from lesionlab.plots import canvas, style
from lesionlab.plots.activity import last_stage, neuron_names
from lesionlab.plots.canvas import Data, Panels
from lesionlab.plots.contributions import REPEAT_DIMS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ARROW = "->"
_MOST_ARROWS = 1000
_MOST_LINKS = 20_000
_MOST_LABELS = 50
_MOST_UPRIGHT_LABELS = 16
# In points: the widths of all signed links together, and half a panel at full scale.
_TOTAL_WIDTH, _HALF_WIDTH = 22.0, 130.0


def networks(graphs: Data, *, axes: "Panels | None" = None) -> Any:
    """One agent's structural and functional networks, a panel for each.

    Parameters
    ----------
    graphs
        A result of `lesionlab.networks`, or a recording with ``wiring``. If it has ``role``, the
        nodes show it. Over 1,000 links are drawn without arrowheads, and over 20,000 are refused.
    """
    wiring_only = (
        isinstance(graphs, xr.Dataset) and "adjacency" not in graphs and "wiring" in graphs
    )
    (adjacency,) = require(graphs, "wiring" if wiring_only else "adjacency")
    adjacency = canvas.narrowed(adjacency, ["network", "source", "target"])
    if "network" not in adjacency.dims:
        label = adjacency.coords.get("network", "structural" if wiring_only else "links")
        adjacency = adjacency.expand_dims(network=[np.asarray(label).item()])
    adjacency = canvas.without_padding(adjacency, "network", "source", "target")
    nodes = list(dict.fromkeys([*adjacency["source"].values, *adjacency["target"].values]))
    adjacency = adjacency.reindex(source=nodes, target=nodes).transpose(..., "source", "target")
    roles = np.full(len(nodes), "")
    if isinstance(graphs, xr.Dataset) and "role" in graphs:
        roles = canvas.narrowed(graphs["role"], ["neuron"]).sel(neuron=nodes).values
    names, count = neuron_names(graphs, np.array(nodes)), len(adjacency)
    columns = min(count, 3 if len(nodes) <= _MOST_UPRIGHT_LABELS else 2)
    size = min(4, canvas.PAGE_WIDTH / columns)
    if (most := int((adjacency > 0).sum(["source", "target"]).max())) > _MOST_LINKS:
        raise UndefinedError(
            f"{most:,} links would fill the figure, and the limit is {_MOST_LINKS:,}. "
            "Draw the network with plot.matrix()."
        )
    drawn = canvas.panels(axes, count, columns=columns, width=size * columns, height=size + 0.65)
    for ax, graph in zip(drawn, adjacency, strict=True):
        label = graph["network"].item()
        links = (graph.values > 0) & ~np.eye(len(nodes), dtype=bool)
        directed = bool(graph.coords.get("directed", True))
        pairs = np.argwhere(links if directed else np.triu(links | links.T))
        colour = style.NETWORK_COLOURS.get(label, style.INK)
        places = _draw_nodes(ax, names, roles, size / 4)
        strength = float(np.clip(6 / np.sqrt(len(pairs) + 1), 0.06, 1))
        widths = np.full(len(pairs), 0.2 + strength * size / 4)
        _draw_links(ax, places, pairs, widths, size / 4, directed, color=colour, alpha=strength)
        ax.set_title(
            f"{style.series_name(label)}\n{style.count(len(pairs), 'link')}", fontsize="medium"
        )
    keys = [
        canvas.key(role, marker=marker, mfc=fill, mec=style.INK, ls="")
        for role, (marker, fill) in style.ROLE_STYLES.items()
        if role in roles
    ]
    if keys:
        canvas.legend(drawn[-1], keys, shared=axes is None)
    return canvas.returned(drawn)


def interaction_network(
    fit: xr.Dataset, *, top: int = 8, nodes: Sequence[Any] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The largest contributions of pairs, as links (Segev et al., fig. 7A).

    Parameters
    ----------
    fit
        One fit of order 2 or more. Repeats are averaged.
    top
        How many links to draw. Their widths are in proportion, and negative ones are dashed.
    nodes
        The elements to show, in order. By default they are those that the links join.
    """
    values = _averaged(compounds(fit), "compound")
    # Labels may themselves hold " & ", so pairs are found by name and not by splitting.
    elements = list(map(str, fit["element"].values))
    pairs = {f"{a} & {b}": (a, b) for at, a in enumerate(elements) for b in elements[at + 1 :]}
    links = {pairs[name]: value for name, value in values.items() if name in pairs}
    return _signed_network(_table(links, elements), nodes, top, False, "pair contributions", ax)


def synapse_network(
    fit: Data, *, top: int = 8, nodes: Sequence[Any] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The largest contributions of synapses, as arrows (Segev et al., fig. 7B).

    The fit's elements are named as in ``"n5->n2"``. The options are those of `interaction_network`.
    """
    net = isinstance(fit, xr.Dataset) and "net_contribution" in fit
    (array,) = require(fit, "net_contribution" if net else "contribution")
    values = _averaged(array, "element")
    links = {tuple(name.split(ARROW, 1)): v for name, v in values.items() if ARROW in name}
    if not links:
        raise UndefinedError(
            f"No element is a synapse, named as in 'n5{ARROW}n2'. "
            "Lesion them with `lesionlab lesion ARCHIVE --elements synapses`."
        )
    ends = [link[end] for end in (1, 0) for link in links]
    return _signed_network(_table(links, ends), nodes, top, True, "synaptic contributions", ax)


def weight_network(
    agent: Data, *, top: int = 8, nodes: Sequence[Any] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """One agent's largest weights, at the last recorded stage, as arrows (Segev et al., fig. 7C).

    The options are those of `interaction_network`.
    """
    weight = canvas.narrowed(last_stage(*require(agent, "weight")), ["source", "target"])
    # Nodes that the caller names go by their own labels.
    named = agent if nodes is None else weight
    sources, targets = (neuron_names(named, weight[dim].values) for dim in ("source", "target"))
    table = pd.DataFrame(weight.transpose("source", "target").values, sources, targets)
    names = list(dict.fromkeys(targets + sources))
    table = table.reindex(index=names, columns=names)
    return _signed_network(table, nodes, top, True, "synaptic weights", ax)


def _averaged(values: xr.DataArray, along: str) -> dict[str, float]:
    values = canvas.narrowed(values, [along, *REPEAT_DIMS])
    means = values.mean([dim for dim in REPEAT_DIMS if dim in values.dims]).to_series().dropna()
    return {str(label): value for label, value in means.items()}


def _table(links: dict[Any, float], nodes: list[str]) -> pd.DataFrame:
    names = pd.Index(nodes).unique()
    table = np.zeros((len(names), len(names)))
    for (source, target), value in links.items():
        table[names.get_loc(source), names.get_loc(target)] = value
    return pd.DataFrame(table, names, names)


def _signed_network(
    table: pd.DataFrame,
    nodes: Sequence[Any] | None,
    top: int,
    directed: bool,
    heading: str,
    ax: "Axes | None",
) -> "Axes":
    """The largest links of a square table of sources by targets."""
    check_count("top", top, maximum=_MOST_ARROWS)
    names = list(table.index if nodes is None else dict.fromkeys(map(str, nodes)))
    if unknown := [name for name in names if name not in table.index]:
        raise InputError(f"nodes names {unknown[0]!r}, which is not in the data.")
    links = np.nan_to_num(table.loc[names, names].to_numpy(float), posinf=0, neginf=0)
    np.fill_diagonal(links, 0)
    if not links.any():
        raise UndefinedError(f"There is nothing to draw: no {heading} join two of these nodes.")
    largest = pd.Series(np.abs(links).ravel()).nlargest(min(top, int((links != 0).sum()))).index
    values, pairs = links.ravel()[largest], np.stack(np.divmod(largest.to_numpy(), len(names)), 1)
    if nodes is None:
        joined, pairs = np.unique(pairs, return_inverse=True)
        names = [names[at] for at in joined]
    widths = np.abs(values) / np.abs(values).sum() * _TOTAL_WIDTH
    widths = np.maximum(widths * min(1, 5 / widths.max()), 0.4)
    signs: dict[str, style.Look] = {
        "positive": {"color": style.POSITIVE, "linestyle": "-"},
        "negative": {"color": style.NEGATIVE, "linestyle": (0, (2.5, 1.2))},
    }
    ax = canvas.panel(ax, width=4, height=3.8)
    places = _draw_nodes(ax, names, np.full(len(names), ""), 1)
    for chosen, look in zip((values > 0, values < 0), signs.values(), strict=True):
        _draw_links(ax, places, pairs[chosen], widths[chosen], 1, directed, **look)
    ax.set_title(f"{heading}\n(widest: {abs(values[0]):.3g})", fontsize="medium")
    keys = [canvas.key(sign, linewidth=2, **look) for sign, look in signs.items()]
    below: style.Look = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2}
    ax.legend(handles=keys, frameon=False, fontsize="small", columnspacing=1, **below)
    return ax


def _draw_nodes(ax: "Axes", names: Sequence[Any], roles: NDArray[Any], scale: float) -> Floats:
    """Put the nodes clockwise from the top, and return their places."""
    angles = np.pi / 2 - np.linspace(0, 2 * np.pi, len(names), endpoint=False)
    places = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    diameter = min(10, 420 / len(names)) * scale
    for role in set(roles):
        marker, fill = style.ROLE_STYLES.get(role, style.ROLE_STYLES["internal"])
        look: style.Look = {"mfc": fill, "mec": style.INK, "mew": min(0.8, diameter / 8)}
        ax.plot(*places[roles == role].T, ls="", marker=marker, ms=diameter, zorder=3, **look)
    step = canvas.round_step(len(names), _MOST_LABELS)
    labels = {at: style.literal(names[at], 16) for at in range(0, len(names) - step + 1, step)}
    radial = len(labels) > _MOST_UPRIGHT_LABELS or max(map(len, labels.values())) > 6
    size = 5.8 if len(labels) > _MOST_UPRIGHT_LABELS else 8 if scale > 0.8 else 7
    for at, label in labels.items():
        x, y = places[at]
        ha, va, turn = "left" if x > -1e-9 else "right", "center", 0
        if radial:
            turn = np.degrees(angles[at]) + 180 * (ha == "right")
        else:
            ha = ha if abs(x) > 0.3 else "center"
            va = "bottom" if y > 0.3 else "top" if y < -0.3 else "center"
        placing: style.Look = {"ha": ha, "va": va, "rotation": turn, "rotation_mode": "anchor"}
        ax.text(1.12 * x, 1.12 * y, label, fontsize=size, **placing)
    # The share of the panel's half-width that a label takes.
    share = 0.6 * size * max(2, *map(len, labels.values())) / (_HALF_WIDTH * scale)
    reach = 1.14 / (1 - min(share, 0.65))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    return places


def _draw_links(
    ax: "Axes",
    places: Floats,
    pairs: Indices,
    widths: Floats,
    scale: float,
    directed: bool,
    **look: Any,
) -> None:
    """All links as one collection and their heads as another, which is far faster than patches."""
    from matplotlib.collections import LineCollection, PolyCollection

    if len(pairs) > _MOST_ARROWS:
        ax.add_collection(LineCollection(list(places[pairs]), lw=widths, rasterized=True, **look))
        return
    point = ax.get_xlim()[1] / (_HALF_WIDTH * scale)
    start, end = (places @ (1, 1j))[pairs].T[..., None]
    span = end - start

    def along(share: Floats) -> NDArray[np.complex128]:
        """Arrows bend, so that those between the same two nodes stay apart."""
        return start + span * (share - 0.26j * directed * share * (1 - share))

    gap = np.minimum(min(7, 200 / len(places)) * scale * point / abs(span), 0.25)
    head = np.minimum((3.5 + 2 * widths[:, None]) * point / abs(span), 0.4) * directed
    curves = along(gap + (1 - 2 * gap - 0.9 * head) * np.linspace(0, 1, 12))
    ax.add_collection(LineCollection(_points(curves), lw=widths, capstyle="butt", **look))
    if directed:
        tip, base = along(1 - gap), along(1 - gap - head)
        corners = base + (tip - base) * np.array([1, 0.5j, -0.5j])
        look |= {"linestyle": "-", "linewidth": 0}
        ax.add_collection(PolyCollection(_points(corners), **look))


def _points(places: NDArray[np.complex128]) -> list[Floats]:
    return list(np.stack([places.real, places.imag], axis=-1))
