"""An mkdocs hook that lists the public names and the declared variables in the reference pages."""

from collections.abc import Iterator
from typing import Any

import lesionlab as ll
from lesionlab.batch.analyses import built_in_measures
from lesionlab.mapping.measures import declaration_of
from lesionlab.schema import TOPICS

_SECTIONS = {
    "Archives": ("archive", "inputs", "readers", "lineages", "core"),
    "Jobs": ("batch", "mapping", "reporting"),
    "Lesions": ("lesions",),
    "Information": ("information",),
    "Graphs": ("graphs", "views"),
    "Trends": ("trends",),
    "Worlds": ("worlds",),
}
_ADAPTERS = (
    "neat.ArchiveReporter",
    "neat.archive_population",
    "neat.brains",
    "gymnasium.GymnasiumModel",
    "torch.TorchModel",
)


def on_page_markdown(markdown: str, **_: Any) -> str:
    markdown = markdown.replace("<!-- variables -->", "\n".join(_variables()))
    markdown = markdown.replace("<!-- analyses -->", "\n".join(_analyses()))
    return markdown.replace("<!-- functions -->", "\n\n".join(_functions()))


def _variables() -> Iterator[str]:
    for topic in TOPICS:
        yield f"\n## {(topic.__doc__ or '').splitlines()[0].rstrip('.')}\n"
        yield "| Variable | Dimensions | Units | Meaning |\n|---|---|---|---|"
        for variable in topic.VARIABLES:
            cells = (f"`{variable.name}`", variable.dims, variable.units or "", variable.meaning)
            yield f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |"


def _analyses() -> Iterator[str]:
    yield "| Name | Function | Usual | Gives |\n|---|---|---|---|"
    for name, function in sorted(built_in_measures().items()):
        called = f"`{function.__name__}`" if function.__name__ in ll.__all__ else ""
        usual = "yes" if declaration_of(function).usual else ""
        yield f"| `{name}` | {called} | {usual} | {str(function.__doc__).splitlines()[0]} |"


def _functions() -> Iterator[str]:
    public = [getattr(ll, name) for name in sorted(ll.__all__) if name not in ("plots", "testing")]
    for title, packages in _SECTIONS.items():
        yield f"## {title}"
        yield from (_entry(one) for one in public if one.__module__.split(".")[1] in packages)
    yield "## Adapters"
    yield from (f"::: lesionlab.integrations.{name}" for name in _ADAPTERS)
    yield "## Test data"
    makers = [getattr(ll.testing, name) for name in sorted(ll.testing.__all__)]
    yield from (_entry(one) for one in makers if callable(one))
    yield "## Figures"
    yield from (_entry(getattr(ll.plots, name)) for name in ll.plots.__all__)


def _entry(documented: Any) -> str:
    return f"::: {documented.__module__}.{documented.__name__}"
