"""Figures as files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from lesionlab.archive.format.location import StorePath
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.plots import canvas
from lesionlab.plots.bars import compound_contributions, contributions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg")
DOTS_PER_INCH = 200


def save_figures(
    store: StorePath,
    out: str | os.PathLike[str],
    *,
    figure: str | None = None,
    block: int | None = None,
    by: str | None = None,
    format: str = "png",
    overwrite: bool = False,
) -> list[Path]:
    """Draw figures of results or of an archive, and return the paths written.

    Parameters
    ----------
    store
        Results or an archive. Of an archive, about 3,000 agents at most are analysed.
    out
        A file that ends in .png, .pdf or .svg, or a folder, which gets every figure that the store
        has the data for.
    figure
        One figure's name. By default a file gets the main figure: contributions if the archive
        holds its own lesions, and otherwise the trends of topology.
    block
        Agents averaged in each point of a trend. By default there are 20 windows of time.
    by
        The attribute of the runs that tells their conditions apart, as in `report`.
    format
        The type of the files in a folder.
    """
    from lesionlab.plots.catalogue import figures_of, main_figures, supported_figures
    from lesionlab.plots.stores import Store

    check_choice("format", format, FORMATS)
    check_count("block", 1 if block is None else block)
    source, target = Store(store, block, by), Path(out)
    figures = figures_of(source)
    check_choice("figure", figure or next(iter(figures)), figures)
    is_folder = target.is_dir() or not target.suffix or os.fspath(out).endswith(("/", os.sep))
    paths = {name: target / f"{name}.{format}" if is_folder else target for name in figures}
    for path in {paths[figure]} if figure else sorted(set(paths.values())):
        check_figure_path(path, overwrite=overwrite)
    if figure:
        try:
            drawn = iter([(figure, figures[figure].figure(source))])
        except UndefinedError as error:
            raise InputError(f"Cannot draw {figure!r}. {error}") from None
    else:
        drawn = supported_figures(source, main_figures(source))
    written = []
    for name, picture in drawn:
        written.append(save_figure(picture, paths[name], overwrite=overwrite))
        if not is_folder:
            break
    if not written:
        raise InputError(f"{store} has no data that a figure could show.")
    return written


def save_contributions(
    fit: xr.Dataset, path: str | os.PathLike[str], *, overwrite: bool = False
) -> Path:
    """Write one table's contributions as bars, with its compounds if it has any."""
    check_figure_path(path, overwrite=overwrite)
    has_compounds = "compound_contribution" in fit and fit["compound_contribution"].notnull().any()
    draw = compound_contributions if has_compounds else contributions
    with canvas.offscreen():
        axes = draw(fit)
    return save_figure(canvas.figure_of(axes), Path(path), overwrite=overwrite)


def check_figure_path(path: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Refuse a path that a figure cannot be written to, before any work is done."""
    if Path(path).suffix[1:].lower() not in FORMATS:
        raise InputError(f"Cannot write a figure to {path}. End its name in .png, .pdf or .svg.")
    refuse_existing(Path(path), overwrite=overwrite)


def render(figure: "Figure", file: Any, format: str, dpi: int = DOTS_PER_INCH) -> None:
    """Write a figure with no date in it, and with fonts that journals accept."""
    from matplotlib import rc_context

    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    layout, own_dpi = figure.get_layout_engine(), figure.dpi
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "lesionlab"}):
        try:
            # Left to itself, savefig draws the whole figure once more to lay it out.
            if layout and format == "png":
                figure.set_dpi(dpi)
                layout.execute(figure)
                figure.set_layout_engine(None)
            figure.savefig(file, format=format, dpi=dpi, metadata=undated)
        finally:
            figure.set_layout_engine(layout)
            figure.set_dpi(own_dpi)


def save_figure(figure: "Figure", path: Path, *, overwrite: bool = False) -> Path:
    with replacing(path, overwrite=overwrite) as temporary:
        render(figure, temporary, path.suffix[1:].lower())
    return path
