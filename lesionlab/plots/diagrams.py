"""Nodes and arrows. Where roles are known, inputs stand on the left and outputs on the right."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices
from lesionlab.plots import canvas, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ARROWS = 1000
_MOST_LABELS = 50
_MOST_UPRIGHT_LABELS = 16
_SIDES = {
    (0, 1): {"ha": "center", "va": "bottom"},
    (0, -1): {"ha": "center", "va": "top"},
    (-1, 0): {"ha": "right", "va": "center"},
    (1, 0): {"ha": "left", "va": "center"},
}
_HALF_WIDTH = 130.0  # In points: half a panel at full scale.


def role_keys(roles: NDArray[Any]) -> list[Any]:
    return [
        canvas.key(role, marker=marker, mfc=fill, mec=style.INK, ls="")
        for role, (marker, fill) in style.ROLE_STYLES.items()
        if role in roles
    ]


def draw_nodes(
    ax: "Axes", names: Sequence[Any], roles: NDArray[Any], pairs: Indices, scale: float
) -> Floats:
    """Draw and name the nodes, and return their places."""
    by_role = bool(np.isin(roles, ("input", "output")).any())
    places = _by_role(roles) if by_role else _on_circle(len(names))
    diameter = min(10, 420 / len(names)) * max(scale, 0.7)
    for role in set(roles):
        marker, fill = style.ROLE_STYLES.get(role, style.ROLE_STYLES["internal"])
        look: style.Look = {"mfc": fill, "mec": style.INK, "mew": min(0.8, diameter / 8)}
        ax.plot(*places[roles == role].T, ls="", marker=marker, ms=diameter, zorder=3, **look)
    step = canvas.round_step(len(names), _MOST_LABELS)
    labels = {at: style.literal(names[at], 16) for at in range(0, len(names) - step + 1, step)}
    crowded, longest = len(labels) > _MOST_UPRIGHT_LABELS, max(map(len, labels.values()))
    size = 5.8 if crowded else 8 if scale > 0.8 else 7
    for at, label in labels.items():
        x, y = places[at]
        placing: style.Look = {"ha": "left" if x > -1e-9 else "right", "va": "center"}
        if by_role:
            if roles[at] in ("input", "output"):
                x += np.copysign(0.1, x)
            else:
                neighbours = pairs[:, ::-1][pairs == at]
                (across, up), placing = _free_side(places[neighbours] - places[at])
                x, y = x + 0.09 * across, y + 0.09 * up
            placing["bbox"] = {"fc": "white", "ec": "none", "pad": 0.5, "alpha": 0.8}
        else:
            if crowded or longest > 6:
                turn = np.degrees(np.arctan2(y, x)) + (0 if x > -1e-9 else 180)
                placing |= {"rotation": turn, "rotation_mode": "anchor"}
            else:
                placing["ha"] = placing["ha"] if abs(x) > 0.3 else "center"
                placing["va"] = "bottom" if y > 0.3 else "top" if y < -0.3 else "center"
            x, y = 1.12 * x, 1.12 * y
        ax.text(x, y, label, fontsize=size, zorder=4, **placing)
    # The share of the panel's half-width that a label takes.
    share = 0.6 * size * max(2, longest) / (_HALF_WIDTH * scale)
    reach = 1.14 / (1 - min(share, 0.65))
    places_high = 1.22 if by_role else reach
    ax.set(xlim=(-reach, reach), ylim=(-places_high, places_high), aspect="equal")
    ax.set_axis_off()
    if by_role:
        canvas.note(ax, "Inputs are on the left and outputs on the right.")
    return places


def _free_side(links: Floats) -> tuple[tuple[int, int], style.Look]:
    """The side of a node that is furthest from its links, and how to align a name there."""
    directions = links / np.linalg.norm(links, axis=1, keepdims=True)
    side = min(_SIDES, key=lambda side: (directions @ side).max(initial=-1))
    return side, dict(_SIDES[side])


def _on_circle(count: int) -> Floats:
    """Clockwise from the top."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.stack([np.sin(angles), np.cos(angles)], axis=1)


def _by_role(roles: NDArray[Any]) -> Floats:
    """Three columns. The outer ones bow and the middle one zigzags, so that links miss nodes."""
    side = np.select([roles == "input", roles == "output"], [-1, 1], 0)
    places = np.zeros((len(roles), 2))
    for column in np.unique(side):
        count = int((side == column).sum())
        y = np.linspace(1, -1, count) * min(1, (count - 1) / 2)
        x = column * (1 - 0.22 * y**2)
        if column == 0 and count > 2:
            x = (-1) ** np.arange(count) * (0.3 - 0.15 * y**2)
        places[side == column] = np.column_stack([x, y])
    return places


def draw_links(
    ax: "Axes",
    places: Floats,
    pairs: Indices,
    widths: Floats,
    scale: float,
    directed: bool,
    roles: NDArray[Any],
    **look: Any,
) -> None:
    """All links as one collection and their heads as another, which is far faster than patches."""
    from matplotlib.collections import LineCollection, PolyCollection

    if len(pairs) > MOST_ARROWS:
        ax.add_collection(LineCollection(list(places[pairs]), lw=widths, rasterized=True, **look))
        return
    point = ax.get_xlim()[1] / (_HALF_WIDTH * scale)
    start, end = (places @ (1, 1j))[pairs].T[..., None]
    span = end - start
    # Arrows bend, so that those between two nodes stay apart, and inward along an outer column.
    first, second = roles[pairs].T[..., None]
    inward = -np.sign(start.real * span.imag) * np.where(span.imag > 0, 0.9, 1.4)
    bend = np.where(
        (first == second) & np.isin(first, ("input", "output")), inward, 0.36 * directed
    )

    def along(share: Floats) -> NDArray[np.complex128]:
        return start + span * (share - 1j * bend * share * (1 - share))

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
