"""Put figures, tables, methods and settings on one page."""

import base64
import io
import os
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.location import StorePath
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.plots.canvas import caption
from lesionlab.plots.catalogue import Entry, figures_of
from lesionlab.plots.files import render
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count
from lesionlab.reporting import tables
from lesionlab.reporting.evidence import Evidence, Finding
from lesionlab.reporting.findings import findings_of
from lesionlab.reporting.methods import cited, methods

DOTS_PER_INCH = 160
_CSS_PIXELS_PER_INCH = 104


class _Image(NamedTuple):
    name: str
    number: int
    entry: Entry
    caption: str
    png: bytes
    width: int

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


def report(
    results: StorePath | xr.Dataset,
    out: str | os.PathLike[str],
    *,
    by: str | None = None,
    figures: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one self-contained HTML page that says what the results show.

    The page opens with its `findings`. Then come every figure that there is the data for, tables of
    the main numbers, a methods text with citations, and all settings. It holds no script and
    fetches nothing. Figures of single agents need the archives to be where `analyse` found them,
    relative to the results.

    Parameters
    ----------
    results
        The store that `analyse` wrote, or one lesion table.
    out
        The page to write. Its name ends in .html.
    by
        The attribute of the runs that tells their conditions apart. By default it is
        ``condition``, or else the only attribute of which each value has replicates.
    figures
        A folder that also gets each figure of the page, as a PNG file.
    overwrite
        Replace files that exist.

    Returns
    -------
    The path of the page.
    """
    write_report(results, out, by=by, figures=figures, overwrite=overwrite)
    return Path(out)


def findings(results: StorePath | xr.Dataset, *, by: str | None = None) -> list[Finding]:
    """The sentences with which a `report` opens, without drawing anything.

    The chance that any of them is a false finding is at most 5%.

    Parameters
    ----------
    results, by
        As in `report`.

    Returns
    -------
    For each sentence its ``text``, the name of its ``figure``, and ``positive``, which is false if
    it says that nothing was found or that nothing can be told.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> noise = ll.lesion_table(rng.integers(0, 2, (60, 5)), rng.normal(size=60))
    >>> [finding.positive for finding in findings(noise)]
    [False]
    """
    return findings_of(Evidence(_store(results, by)))


def write_report(
    results: StorePath | xr.Dataset,
    out: str | os.PathLike[str],
    *,
    by: str | None = None,
    figures: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> list[Finding]:
    """`report`, which returns its findings for commands to print."""
    import jinja2

    target = Path(out)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end its name in .html, unlike {target}.")
    store = _store(results, by)
    copies = {name: Path(figures, f"{name}.png") for name in figures_of(store) if figures}
    for path in (target, *copies.values()):
        refuse_existing(path, overwrite=overwrite)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    contents = _contents(store)
    page = environment.get_template("page.html").render(contents)
    for name in contents["images"].keys() & copies.keys():
        with replacing(copies[name], overwrite=overwrite) as temporary:
            temporary.write_bytes(contents["images"][name].png)
    with replacing(target, overwrite=overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return contents["findings"]


def _store(results: StorePath | xr.Dataset, by: str | None) -> Store:
    store = Store(results, by=by)
    if not (store.is_results or store.is_table):
        advice = f"Make results with `lesionlab analyse {results} --out RESULTS.zarr`."
        if isinstance(results, xr.Dataset):
            advice = "Pass the path of the store that `analyse` wrote."
        raise InputError(f"A report needs whole results or one lesion table. {advice}")
    return store


def _images(store: Store, is_tested: bool) -> tuple[dict[str, _Image], dict[str, list[str]]]:
    """The figures that can be drawn, and the names of the others by the reason why not."""
    images: dict[str, _Image] = {}
    left_out: dict[str, list[str]] = {}
    for name, entry in figures_of(store).items():
        try:
            if name.endswith("comparison") and not is_tested and store.by is not None:
                raise UndefinedError("Without replicates to test, it would repeat the trends.")
            figure = entry.figure(store)
        except InputError as error:
            if entry.section == "Lesions" or not store.is_table:
                left_out.setdefault(str(error), []).append(name)
            continue
        shown = entry.shown(store)
        words = [entry.lead, f"It shows {shown}." if shown else "", caption(figure.axes)]
        render(figure, buffer := io.BytesIO(), "png", DOTS_PER_INCH)
        width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
        text = " ".join(filter(None, words))
        images[name] = _Image(name, len(images) + 1, entry, text, buffer.getvalue(), width)
    return images, left_out


def _contents(store: Store) -> dict[str, Any]:
    evidence = Evidence(store)
    images, left_out = _images(store, any(one.p_value >= 0 for one in evidence.differences))
    sections = [
        {
            "title": title,
            "figures": [image for image in images.values() if image.entry.section == title],
            "tables": tables.section_tables(evidence, title),
        }
        for title in dict.fromkeys(entry.section for entry in figures_of(store).values())
    ]
    paragraphs = list(filter(None, [*methods(store), evidence.rule]))
    reasons = [[", ".join(names), reason] for reason, names in left_out.items()]
    size, analyses = count(len(store.runs), "run"), ", ".join(store.analyses).replace("_", " ")
    if store.is_table:
        sizes = store.examples.table.sizes
        size = f"{count(sizes['configuration'], 'row')} and {count(sizes['element'], 'element')}"
    return {
        "title": store.name,
        "summary": f"{size}." if store.is_table else f"{size}. Analyses: {analyses}.",
        "version": store.attrs["version"] if store.is_results else ll.__version__,
        "findings": findings_of(evidence),
        "rule": evidence.rule,
        "images": images,
        "unfinished": [
            run for run, facts in store.runs.items() if facts.get("state", "finished") != "finished"
        ],
        "absent": [run for run in store.runs if run not in store.archives],
        "overview": [tables.runs_table(store), tables.undefined_table(store)],
        "sections": [section for section in sections if section["figures"] or section["tables"]],
        "methods": paragraphs,
        "references": cited(paragraphs),
        "left_out": tables.Table("Figures left out", "", ["figures", "reason"], reasons, 2),
        "settings": [table for table in tables.settings_tables(store) if table.rows],
    }
