"""Put figures, tables, methods and settings on one page."""

import base64
import io
import os
from pathlib import Path
from typing import Any, NamedTuple

from lesionlab.archive.format.location import StorePath
from lesionlab.core.errors import InputError
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.plots.catalogue import FIGURES, Entry
from lesionlab.plots.files import render
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count
from lesionlab.reporting import tables
from lesionlab.reporting.methods import cited, methods

DOTS_PER_INCH = 160
_CSS_PIXELS_PER_INCH = 104


class _Image(NamedTuple):
    name: str
    entry: Entry
    png: bytes
    width: int

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


def report(
    results: StorePath,
    out: str | os.PathLike[str],
    *,
    figures: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one self-contained HTML page of a results store, and return its path.

    The page has every figure that the store has the data for, tables of the main numbers, a
    methods text with citations, and all settings. It holds no script and fetches nothing. Figures
    of single agents need the archives to be where `analyse` found them, relative to the results.

    Parameters
    ----------
    results
        The store that `analyse` wrote.
    out
        The page to write. Its name ends in .html.
    figures
        A folder that also gets each figure of the page, as a PNG file.
    """
    import jinja2

    target = Path(out)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end its name in .html, unlike {target}.")
    copies = {} if figures is None else {name: Path(figures, f"{name}.png") for name in FIGURES}
    for path in (target, *copies.values()):
        refuse_existing(path, overwrite=overwrite)
    store = Store(results)
    if not store.is_results:
        raise InputError(
            f"A report needs results, and {store.location} is an archive. "
            f"Make them with `lesionlab analyse {store.location} --out RESULTS.zarr`."
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    images, left_out = _images(store)
    page = environment.get_template("page.html").render(_contents(store, images, left_out))
    for name in images.keys() & copies.keys():
        with replacing(copies[name], overwrite=overwrite) as temporary:
            temporary.write_bytes(images[name].png)
    with replacing(target, overwrite=overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return target


def _images(store: Store) -> tuple[dict[str, _Image], list[list[str]]]:
    """The figures that can be drawn, and for each of the others its name and the reason."""
    images, left_out = {}, []
    for name, entry in FIGURES.items():
        try:
            figure = entry.figure(store)
        except InputError as error:
            left_out.append([name, str(error).replace(str(store.location), store.location.stem)])
            continue
        render(figure, buffer := io.BytesIO(), "png", DOTS_PER_INCH)
        width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
        images[name] = _Image(name, entry, buffer.getvalue(), width)
    return images, left_out


def _contents(store: Store, images: dict[str, _Image], left_out: list[list[str]]) -> dict[str, Any]:
    sections = [
        {
            "title": title,
            "figures": [image for image in images.values() if image.entry.section == title],
            "tables": list(tables.section_tables(store, title)),
        }
        for title in dict.fromkeys(entry.section for entry in FIGURES.values())
    ]
    paragraphs = methods(store)
    return {
        "title": store.location.stem,
        "summary": f"{count(len(store.runs), 'run')}. Analyses: {', '.join(store.analyses)}.",
        "version": store.attrs["version"],
        "unfinished": [run for run, facts in store.runs.items() if facts["state"] != "finished"],
        "absent": [run for run in store.runs if run not in store.archives],
        "overview": [tables.runs_table(store), tables.undefined_table(store)],
        "sections": [section for section in sections if section["figures"] or section["tables"]],
        "methods": paragraphs,
        "references": cited(paragraphs),
        "left_out": tables.Table("Figures left out", "", ["figure", "reason"], left_out, 2),
        "settings": [table for table in tables.settings_tables(store) if table.rows],
    }
