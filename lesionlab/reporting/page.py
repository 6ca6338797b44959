"""Put figures, tables, methods and settings on one page."""

import base64
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionlab.archive.location import StorePath
from lesionlab.core.errors import InputError
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.plots.catalogue import FIGURES
from lesionlab.plots.files import render
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count
from lesionlab.reporting import tables
from lesionlab.reporting.methods import cited, methods

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 160
_CSS_PIXELS_PER_INCH = 104


def report(results: StorePath, out: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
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
    """
    import jinja2

    target = Path(out)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end its name in .html, unlike {target}.")
    refuse_existing(target, overwrite=overwrite)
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
    page = environment.get_template("page.html").render(_contents(store))
    with replacing(target, overwrite=overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return target


def _contents(store: Store) -> dict[str, Any]:
    figures: dict[str, list[dict[str, Any]]] = {entry.section: [] for entry in FIGURES.values()}
    left_out = []
    for name, entry in FIGURES.items():
        try:
            image = _image(entry.figure(store))
        except InputError as error:
            left_out.append([name, str(error).replace(str(store.location), store.location.stem)])
        else:
            figures[entry.section].append({"name": name, "entry": entry, **image})
    sections = [
        {"title": title, "figures": shown, "tables": list(tables.section_tables(store, title))}
        for title, shown in figures.items()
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


def _image(figure: "Figure") -> dict[str, Any]:
    buffer = io.BytesIO()
    render(figure, buffer, "png", _DOTS_PER_INCH)
    return {
        "png": base64.b64encode(buffer.getvalue()).decode(),
        "width": round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH),
    }
