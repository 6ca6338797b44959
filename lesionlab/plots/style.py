"""Colours and wording. Each colour has one meaning, and a shape or dash repeats it.

The hues are from the colour-blind-safe sets of Okabe and Ito, ColorBrewer and Paul Tol.
"""

import textwrap
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

Look = dict[str, Any]

INK, GREY, FAINT = "#222222", "#8A8A8A", "#DDDDDD"
POSITIVE, NEGATIVE, SIGNED = "#01857A", "#BF812D", "BrBG"
NETWORK_COLOURS = {"structural": "#D55E00", "mi": "#CC79A7", "te": "#0072B2", "direct": "#009E73"}
NETWORK_NAMES = {"mi": "mutual information", "te": "transfer entropy"}
ROLE_STYLES = {"input": ("s", "#F0E442"), "internal": ("o", "white"), "output": ("D", "#56B4E9")}
SERIES_COLOURS = ("#332288", "#CC6677", "#44AA99", "#999933", "#882255", "#88CCEE", "#117733", INK)

_MARKERS = "oxs^Dv+P"
_FIXED_COLOURS = NETWORK_COLOURS | {"random": GREY, "passive": GREY}
_LONGEST_LABEL = 32
# These stand side by side in a report, where their short names would be taken for one another.
_QUANTITIES = {
    "contribution": "contribution (a share: sizes sum to 1)",
    "net_contribution": "net contribution (compounds included)",
    "corrected_contribution": "corrected contribution (the paper's equation 9)",
    "shapley": "Shapley value (units of performance)",
    "lesion_effect": "performance lost to a single lesion",
    "relative_effect": "share of performance lost to a single lesion",
    "n_steps": "steps of life",
    "n_neurons": "number of neurons",
}


def series_styles(labels: Iterable[Hashable]) -> list[Look]:
    """A colour and a marker for each series. Networks and controls keep their own."""
    names = list(map(str, labels))
    free = iter(_colours(sum(name not in _FIXED_COLOURS for name in names)))
    styles = []
    for position, name in enumerate(names):
        place = list(NETWORK_COLOURS).index(name) if name in NETWORK_COLOURS else position
        colour = _FIXED_COLOURS.get(name) or next(free)
        styles.append({"color": colour, "marker": _MARKERS[place % len(_MARKERS)]})
    return styles


def _colours(count: int) -> Sequence[str]:
    """Distinct hues or, for too many, a scale in the order of the series."""
    if count <= len(SERIES_COLOURS):
        return SERIES_COLOURS
    from matplotlib import colormaps, colors

    return [colors.to_hex(each) for each in colormaps["viridis"](np.linspace(0, 0.9, count))]


def literal(label: object, longest: int = _LONGEST_LABEL) -> str:
    """A label that Matplotlib shows as it is, not as mathematics, cut short in the middle."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    # A legend skips any label that begins with an underscore.
    return (f" {text}" if text.startswith("_") else text).replace("$", r"\$")


def series_name(label: object) -> str:
    return literal(NETWORK_NAMES.get(str(label), label))


def quantity(array: xr.DataArray) -> str:
    """A variable's name for people, with its units."""
    if array.name in _QUANTITIES:
        return _QUANTITIES[str(array.name)]
    name = array.attrs.get("long_name", str(array.name or "value").replace("_", " "))
    return f"{name} ({array.attrs['units']})" if array.attrs.get("units") else str(name)


def axis_label(array: xr.DataArray, width: int = 30) -> str:
    return wrapped(quantity(array), width)


def wrapped(text: str, width: int) -> str:
    """Literal text in lines, which break before a parenthesis if they must break at all."""
    parts = text.replace(" (", "\n(").splitlines() if len(text) > width else [text]
    return "\n".join(literal(line, width) for part in parts for line in textwrap.wrap(part, width))


def time_label(birth: xr.DataArray) -> str:
    units = birth.attrs.get("units")
    if units in ("generation", "agent id"):
        return str(units)
    return literal(f"time of birth ({units})") if units else "time of birth"


def number(value: float) -> str:
    """A time or a count, short enough for a tick."""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{round(float(value), 12):z.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def moment(birth: xr.DataArray, time: float) -> str:
    """A time with its unit, as in "generation 40"."""
    return f"{birth.attrs.get('units', 'time')} {number(time)}"


def listed(words: Iterable[object]) -> str:
    *others, last = map(str, words)
    return f"{', '.join(others)} and {last}" if others else last


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def p_value_text(p: float) -> str:
    return "" if np.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
