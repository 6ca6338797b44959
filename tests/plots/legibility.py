"""What a reader would object to in a figure."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D


def drawn_texts(figure):
    """Each text that is really drawn, and the outline of its letters, turned as they are."""
    found = []
    draw = Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            found.append(text)
        draw(text, renderer)

    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    Text.draw = record
    try:
        FigureCanvasAgg(figure).draw()
    finally:
        Text.draw = draw
    return [(text, outline(text)) for text in dict.fromkeys(found)]


def outline(text):
    angle = text.get_rotation()
    centre = text.get_window_extent().get_points().mean(axis=0)
    text.set_rotation(0)
    width, height = text.get_window_extent().size
    text.set_rotation(angle)
    box = Affine2D().translate(-0.5, -0.5).scale(width - 1, height - 3).rotate_deg(angle)
    return Path.unit_rectangle().transformed(box.translate(*centre))


def is_labelled(ax):
    """In a grid, one label serves a row or a column."""
    place = ax.get_subplotspec()
    others = [one for one in ax.figure.axes if one.get_label() != "<colorbar>"]
    in_row = (one for one in others if one.get_subplotspec().rowspan == place.rowspan)
    in_column = (one for one in others if one.get_subplotspec().colspan == place.colspan)
    return any(one.get_ylabel() for one in in_row) and any(one.get_xlabel() for one in in_column)


def faults(axes):
    figure = np.ravel(axes)[0].figure
    texts = drawn_texts(figure)
    extents = {text: box.get_extents() for text, box in texts}
    found = [
        f"{a.get_text()!r} overlaps {b.get_text()!r}"
        for (a, one), (b, other) in combinations(texts, 2)
        if extents[a].overlaps(extents[b]) and one.intersects_path(other)
    ]
    for text, box in texts:
        if not all(figure.bbox.padded(1).contains(*corner) for corner in box.vertices):
            found.append(f"{text.get_text()!r} is cut off")
        if text.get_fontsize() < 5.5:
            found.append(f"{text.get_text()!r} is too small")
    for ax in figure.axes:
        if not (ax.lines or ax.patches or ax.images or ax.collections):
            found.append("a panel is empty")
        if ax.axison and ax.get_label() != "<colorbar>" and not is_labelled(ax):
            found.append("an axis has no label")
    if figure.get_figwidth() > 7.3 or figure.get_figheight() > 9.7:
        found.append(f"{figure.get_size_inches()} inches do not fit a page")
    return found
