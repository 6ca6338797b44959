"""An mkdocs hook that lists the public names and the declared variables in the reference pages."""

from collections.abc import Iterator
from typing import Any

import lesionlab as ll
from lesionlab.plot_accessor import PlotAccessor
from lesionlab.schema import TOPICS

_SECTIONS = {
    "Archives": ("archive", "readers", "core"),
    "Jobs": ("batch", "reporting"),
    "Lesions": ("lesions",),
    "Information": ("information",),
    "Graphs": ("graphs", "views"),
    "Trends": ("trends",),
    "Worlds": ("worlds",),
}


def on_page_markdown(markdown: str, **_: Any) -> str:
    markdown = markdown.replace("<!-- variables -->", "\n".join(_variables()))
    return markdown.replace("<!-- functions -->", "\n\n".join(_functions()))


def _variables() -> Iterator[str]:
    for topic in TOPICS:
        yield f"\n## {(topic.__doc__ or '').splitlines()[0].rstrip('.')}\n"
        yield "| Variable | Dimensions | Units | Meaning |\n|---|---|---|---|"
        for variable in topic.VARIABLES:
            cells = (f"`{variable.name}`", variable.dims, variable.units or "", variable.meaning)
            yield f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |"


def _functions() -> Iterator[str]:
    public = [getattr(ll, name) for name in sorted(ll.__all__)]
    for title, packages in _SECTIONS.items():
        yield f"## {title}"
        yield from (_entry(one) for one in public if one.__module__.split(".")[1] in packages)
    yield "## Figures"
    yield from (_entry(one) for name, one in sorted(vars(PlotAccessor).items()) if name[0] != "_")


def _entry(documented: Any) -> str:
    return f"::: {documented.__module__}.{documented.__name__}"
