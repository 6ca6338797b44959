"""Networks: of one brain's links, and of the largest contributions or weights."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.inputs import as_dataset, require
from lesionlab.lesions.fca.readings import compounds
from lesionlab.plots import canvas, style
from lesionlab.plots.activity import last_stage, neuron_names, roles_of
from lesionlab.plots.canvas import REPEAT_DIMS, Data, Panels
from lesionlab.plots.diagrams import MOST_ARROWS, draw_links, draw_nodes, role_keys
from lesionlab.plots.matrices import draw_matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ARROW = "->"
_LABELS = ("role", "neuron_group", "neuron_id")
_MOST_LINKS = 20_000
_READABLE_NODES, _READABLE_LINKS = 30, 40
_TOTAL_WIDTH = 22.0  # In points: the widths of all signed links together.


def networks(
    graphs: Data,
    *,
    layout: Literal["auto", "diagram", "matrix"] = "auto",
    axes: "Panels | None" = None,
) -> Any:
    """One agent's structural and functional networks, a panel for each.

    Parameters
    ----------
    graphs
        A result of `lesionlab.networks`, or a recording with ``wiring``. If it has ``role``, the
        neurons are set out from inputs to outputs.
    layout
        ``"diagram"`` draws nodes and arrows, and ``"matrix"`` a cell for each link. ``"auto"``
        takes the matrix beyond 30 neurons or 40 links, for all panels alike.
    axes
        Where to draw: one for each network.

    Returns
    -------
    The axes.
    """
    check_choice("layout", layout, ("auto", "diagram", "matrix"))
    wiring_only = "adjacency" not in getattr(graphs, "data_vars", ["adjacency"])
    name = "wiring" if wiring_only and "wiring" in graphs else "adjacency"
    graphs = as_dataset(graphs, name)
    names = [one for one in (name, "delay", "can_receive", *_LABELS) if one in graphs]
    require(graphs, name)
    graphs = canvas.narrowed(graphs[names], ["network", "source", "target", "neuron"])
    adjacency = graphs[name]
    if "network" not in adjacency.dims:
        label = adjacency.coords.get("network", "structural" if wiring_only else "links")
        adjacency = adjacency.expand_dims(network=[np.asarray(label).item()])
    adjacency = canvas.without_padding(adjacency, "network", "source", "target")
    nodes = list(dict.fromkeys([*adjacency["source"].values, *adjacency["target"].values]))
    adjacency = adjacency.reindex(source=nodes, target=nodes).transpose(..., "source", "target")
    linked = (adjacency.values > 0) & ~np.eye(len(nodes), dtype=bool)
    directed = [bool(graph.coords.get("directed", True)) for graph in adjacency]
    pairs = [
        np.argwhere(links if arrows else np.triu(links | links.T))
        for links, arrows in zip(linked, directed, strict=True)
    ]
    most = max(map(len, pairs))
    if layout == "auto":
        layout = "matrix" if len(nodes) > _READABLE_NODES or most > _READABLE_LINKS else "diagram"
    if layout == "diagram" and most > _MOST_LINKS:
        raise InputError(f"{most:,} arrows would fill the figure. Pass layout='matrix'.")
    columns = min(len(adjacency), 2)
    size = min(4.6, canvas.PAGE_WIDTH / columns)
    height = size + 0.2 if layout == "matrix" else size * 0.9
    drawn = canvas.panels(
        axes, len(adjacency), columns=columns, width=size * columns, height=height
    )
    roles, labels = roles_of(graphs, nodes), neuron_names(graphs, np.array(nodes))
    for ax, graph, links, arrows in zip(drawn, adjacency, pairs, directed, strict=True):
        network = graph["network"].item()
        colour = style.NETWORK_COLOURS.get(network, style.INK)
        if layout == "matrix":
            cells = graph.where(graph["source"] != graph["target"]).clip(0, 1)
            draw_matrix(ax, cells, graphs, ["white", colour])
            canvas.note(ax, "A coloured cell is a link from its row to its column.")
        else:
            places = draw_nodes(ax, labels, roles, links, size / 4)
            strength = float(np.clip(6 / np.sqrt(len(links) + 1), 0.06, 1))
            widths = np.full(len(links), 0.2 + strength * size / 4)
            draw_links(
                ax, places, links, widths, size / 4, arrows, roles, color=colour, alpha=strength
            )
        heading = f"{style.series_name(network)}: {style.count(len(links), 'link')}"
        if network == "direct" and len(links) and "delay" in graphs:
            ends = dict.fromkeys(f"{int(at)}" for at in graphs["delay"].quantile([0, 1]))
            heading += f", delay {' to '.join(ends)}"
        canvas.title(ax, heading)
    if layout == "diagram" and (keys := role_keys(roles)):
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
    ax
        Where to draw.

    Returns
    -------
    The axes.
    """
    fit = canvas.own_labels(canvas.with_status(fit))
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

    Parameters
    ----------
    fit
        One fit whose elements are named as in ``"n5->n2"``.
    top, nodes, ax
        As in `interaction_network`.

    Returns
    -------
    The axes.
    """
    fit = canvas.as_data(fit, "contribution")
    net = isinstance(fit, xr.Dataset) and "net_contribution" in fit
    (array,) = require(fit, "net_contribution" if net else "contribution")
    values = _averaged(array, "element")
    links = {tuple(name.split(ARROW, 1)): v for name, v in values.items() if ARROW in name}
    if not links:
        raise UndefinedError(f"No lesioned element is a synapse, named as in 'n5{ARROW}n2'.")
    ends = [link[end] for end in (1, 0) for link in links]
    return _signed_network(_table(links, ends), nodes, top, True, "synaptic contributions", ax)


def weight_network(
    agent: Data, *, top: int = 8, nodes: Sequence[Any] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """One agent's largest weights, at the last recorded stage, as arrows (Segev et al., fig. 7C).

    Parameters
    ----------
    agent
        A dataset with ``weight`` and perhaps ``role``, or that array.
    top, nodes, ax
        As in `interaction_network`.

    Returns
    -------
    The axes.
    """
    agent = as_dataset(agent, "weight")
    require(agent, "weight")
    names = [name for name in ("weight", *_LABELS) if name in agent]
    agent = canvas.narrowed(agent[names], ["stage", "source", "target", "neuron"])
    weight = last_stage(agent["weight"])
    # Nodes that the caller names go by their own labels.
    named = agent if nodes is None else weight
    sources, targets = (neuron_names(named, weight[dim].values) for dim in ("source", "target"))
    table = pd.DataFrame(weight.transpose("source", "target").values, sources, targets)
    names = list(dict.fromkeys(targets + sources))
    table = table.reindex(index=names, columns=names)
    roles = dict(zip(sources, roles_of(agent, weight["source"].values), strict=True))
    return _signed_network(table, nodes, top, True, "synaptic weights", ax, roles)


def _averaged(values: xr.DataArray, along: str) -> dict[str, float]:
    values = canvas.narrowed(values, [along, *REPEAT_DIMS])
    means = canvas.mean_of_repeats(values).to_series().dropna()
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
    roles: dict[str, str] | None = None,
) -> "Axes":
    """The largest links of a square table of sources by targets."""
    check_count("top", top, maximum=MOST_ARROWS)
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
    ax = canvas.panel(ax, width=4, height=4.4)
    kinds: NDArray[Any] = np.array([(roles or {}).get(name, "") for name in names])
    places = draw_nodes(ax, names, kinds, pairs, 1)
    for chosen, look in zip((values > 0, values < 0), signs.values(), strict=True):
        draw_links(ax, places, pairs[chosen], widths[chosen], 1, directed, kinds, **look)
    ax.set_title(f"{heading}\n(widest: {abs(values[0]):.3g})", fontsize="medium")
    shown = "all" if len(values) == (links != 0).sum() else f"the {len(values)} largest of"
    canvas.note(ax, f"Widths show the size of {shown} {(links != 0).sum():,} non-zero {heading}.")
    present = {"positive": values.max() > 0, "negative": values.min() < 0}
    keys = [canvas.key(sign, linewidth=2, **look) for sign, look in signs.items() if present[sign]]
    below: style.Look = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3}
    handles = [*keys, *role_keys(kinds)]
    ax.legend(handles=handles, frameon=False, fontsize="small", columnspacing=1, **below)
    return ax
