"""An mkdocs hook that writes the table of variables from their declarations."""

from typing import Any

from lesionlab.schema import TOPICS


def on_page_markdown(markdown: str, **_: Any) -> str:
    lines = []
    for topic in TOPICS:
        lines += ["", f"## {(topic.__doc__ or '').splitlines()[0].rstrip('.')}", ""]
        lines += ["| Variable | Dimensions | Units | Meaning |", "|---|---|---|---|"]
        for variable in topic.VARIABLES:
            cells = (f"`{variable.name}`", variable.dims, variable.units or "", variable.meaning)
            lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
    return markdown.replace("<!-- variables -->", "\n".join(lines))
