"""Networks, with their nodes on a circle so that panels can be compared link by link."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, UndefinedError, check_count
from lesionlab.lesions.readings import compounds
from lesionlab.plots import canvas, style
from lesionlab.plots.activity import last_stage, neuron_names
from lesionlab.plots.canvas import Data, Panels
from lesionlab.plots.contributions import REPEAT_DIMS
from lesionlab.schema import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ARROW = "->"
_MOST_ARROWS = 250
_MOST_LABELS = 50
_MOST_UPRIGHT_LABELS = 16
_TOTAL_WIDTH = 22.0


def networks(graphs: Data, *, axes: "Panels | None" = None) -> Any:
    """One agent's structural and functional networks, a panel for each.

    Parameters
    ----------
    graphs
        A result of `lesionlab.networks`, or a recording with ``wiring``. If it has ``role``, the
        nodes show it. Over 250 links are drawn without arrowheads.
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
    drawn = canvas.panels(axes, count, columns=columns, width=size * columns, height=size + 0.65)
    for ax, graph in zip(drawn, adjacency, strict=True):
        label = graph["network"].item()
        links = (graph.values > 0) & ~np.eye(len(nodes), dtype=bool)
        directed = bool(graph.coords.get("directed", True))
        pairs = np.argwhere(links if directed else np.triu(links | links.T))
        colour = style.NETWORK_COLOURS.get(label, style.INK)
        places = _draw_nodes(ax, names, roles, size / 4)
        strength = float(np.clip(6 / np.sqrt(len(pairs) + 1), 0.12, 1))
        look = {"color": colour, "linewidth": 0.2 + strength * size / 4, "alpha": strength}
        _draw_links(ax, places[pairs], [look] * len(pairs), directed, len(nodes))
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
    return _signed_network(links, elements, nodes, top, False, "pair contributions", ax)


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
    return _signed_network(links, ends, nodes, top, True, "synaptic contributions", ax)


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
    values = np.nan_to_num(weight.transpose("source", "target").values)
    links = {
        (sources[row], targets[column]): values[row, column] for row, column in np.argwhere(values)
    }
    return _signed_network(links, targets + sources, nodes, top, True, "synaptic weights", ax)


def _averaged(values: xr.DataArray, along: str) -> dict[str, float]:
    values = canvas.narrowed(values, [along, *REPEAT_DIMS])
    means = values.mean([dim for dim in REPEAT_DIMS if dim in values.dims]).to_series().dropna()
    return {str(label): value for label, value in means.items()}


def _signed_network(
    links: dict[Any, float],
    known: list[str],
    nodes: Sequence[Any] | None,
    top: int,
    directed: bool,
    heading: str,
    ax: "Axes | None",
) -> "Axes":
    check_count("top", top)
    names = list(dict.fromkeys(known if nodes is None else map(str, nodes)))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"nodes names {unknown[0]!r}, which is not in the data.")
    allowed = set(names)
    among = [(a, b) for (a, b), value in links.items() if a != b and value and {a, b} <= allowed]
    shown = sorted(among, key=lambda link: -abs(links[link]))[:top]
    if not shown:
        raise UndefinedError(f"There is nothing to draw: no {heading} join two of these nodes.")
    if nodes is None:
        names = [name for name in names if any(name in link for link in shown)]
    values = np.array([links[link] for link in shown])
    widths = np.abs(values) / np.abs(values).sum() * _TOTAL_WIDTH
    widths *= min(1, 5 / widths.max())
    signs: dict[str, style.Look] = {
        "positive": {"color": style.POSITIVE, "linestyle": "-"},
        "negative": {"color": style.NEGATIVE, "linestyle": (0, (2.5, 1.2))},
    }
    looks = [
        signs["positive" if value > 0 else "negative"] | {"linewidth": max(width, 0.4)}
        for value, width in zip(values, widths, strict=True)
    ]
    ax = canvas.panel(ax, width=4, height=3.8)
    places = _draw_nodes(ax, names, np.full(len(names), ""), 1)
    ends = places[[[names.index(name) for name in link] for link in shown]]
    _draw_links(ax, ends, looks, directed, len(names))
    ax.set_title(f"{heading}\n(widest: {abs(values[0]):.3g})", fontsize="medium")
    keys = [canvas.key(sign, linewidth=2, **look) for sign, look in signs.items()]
    below: style.Look = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "ncols": 2,
        "columnspacing": 1,
    }
    ax.legend(handles=keys, frameon=False, fontsize="small", **below)
    return ax


def _draw_nodes(
    ax: "Axes", names: Sequence[Any], roles: NDArray[Any], scale: float
) -> NDArray[np.float64]:
    """Put the nodes clockwise from the top, and return their places."""
    angles = np.pi / 2 - np.linspace(0, 2 * np.pi, len(names), endpoint=False)
    places = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    diameter = min(10, 420 / len(names)) * scale
    for role in set(roles):
        marker, fill = style.ROLE_STYLES.get(role, style.ROLE_STYLES["internal"])
        look: style.Look = {
            "mfc": fill,
            "mec": style.INK,
            "mew": min(0.8, diameter / 8),
            "ms": diameter,
        }
        ax.plot(*places[roles == role].T, ls="", marker=marker, zorder=3, **look)
    step = canvas.round_step(len(names), _MOST_LABELS)
    labels = {at: style.literal(names[at], 16) for at in range(0, len(names) - step + 1, step)}
    radial = len(labels) > _MOST_UPRIGHT_LABELS or max(map(len, labels.values())) > 6
    size = 5.8 if len(labels) > _MOST_UPRIGHT_LABELS else 8 if scale > 0.8 else 7
    for at, label in labels.items():
        x, y = places[at]
        if radial:
            turn = np.degrees(angles[at]) + 180 * (x < -1e-9)
            placing: style.Look = {
                "rotation": turn,
                "ha": "right" if x < -1e-9 else "left",
                "va": "center",
            }
        else:
            placing = {
                "ha": "left" if x > 0.3 else "right" if x < -0.3 else "center",
                "va": "bottom" if y > 0.3 else "top" if y < -0.3 else "center",
            }
        ax.text(1.12 * x, 1.12 * y, label, fontsize=size, rotation_mode="anchor", **placing)
    # The share of the panel's half-width, about 130 points at full scale, that a label takes.
    share = 0.6 * size * max(2, *map(len, labels.values())) / (130 * scale)
    reach = 1.14 / (1 - min(share, 0.65))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    return places


def _draw_links(
    ax: "Axes", ends: NDArray[np.float64], looks: list[style.Look], directed: bool, n_nodes: int
) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import FancyArrowPatch

    if len(ends) > _MOST_ARROWS:
        ax.add_collection(LineCollection(list(ends), rasterized=True, **looks[0]))
        return
    gap = min(7, 200 / n_nodes)
    for (start, end), look in zip(ends, looks, strict=True):
        # Arrows bend, so that those between the same two nodes stay apart.
        path = look | {"connectionstyle": f"arc3,rad={0.13 * directed}", "shrinkA": gap}
        head = 7 + 3 * look["linewidth"]
        line: style.Look = path | {"arrowstyle": "-", "shrinkB": gap + 0.3 * head * directed}
        ax.add_artist(FancyArrowPatch(start, end, capstyle="butt", **line))
        if directed:
            # The head is drawn apart, since a dashed line would break up its outline too.
            tip: style.Look = path | {"arrowstyle": "-|>", "linewidth": 0, "linestyle": "-"}
            ax.add_artist(FancyArrowPatch(start, end, shrinkB=gap, mutation_scale=head, **tip))
