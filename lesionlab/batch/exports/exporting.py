"""Export many stores at once."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from lesionlab.archive.opening import Paths, locations_of
from lesionlab.archive.runs import run_labels
from lesionlab.batch.exports.source import Source, sources_in
from lesionlab.core.errors import InputError, LesionlabError, check_choice, check_count
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.lineages.phylogeny import write_phylogeny

Format = Literal["csv", "parquet", "netcdf", "graphml", "phylogeny"]
_NEEDS = {"graphml": ("adjacency", "wiring"), "phylogeny": ("parents",)}
_Writer = Callable[..., list[Path]]


class ExportError(LesionlabError):
    """Some exports failed. ``written`` has the files of the others."""

    def __init__(self, failures: list[str], written: list[Path]) -> None:
        super().__init__(failures, written)
        self.failures, self.written = failures, written

    def __str__(self) -> str:
        summary = (
            f"{len(self.failures)} export(s) failed; {len(self.written)} file(s) were written."
        )
        return "\n".join([summary, *self.failures])


def export(
    stores: Paths,
    out: str | os.PathLike[str],
    *,
    format: Format = "csv",
    only: Sequence[str] | None = None,
    every: int = 1,
    overwrite: bool = False,
) -> list[Path]:
    """Write results or archives as files for other programs, each with its provenance.

    Data streams a block at a time, and a file appears only when it is whole. One failure does not
    stop the other exports: an `ExportError` at the end lists them all.

    Parameters
    ----------
    stores
        One path, or several.
    out
        The folder to write in.
    format
        ``"csv"`` and ``"parquet"`` give a tidy table for each set of dimensions, ``"netcdf"`` a
        file for each analysis, ``"graphml"`` a file for each agent's wiring or networks, and
        ``"phylogeny"`` a table of each run's ancestry in the ALife Data Standards.
    only
        The analyses or variables to export. By default, all.
    every
        Export every n-th agent.
    overwrite
        Replace files that exist.

    Returns
    -------
    The files written.
    """
    check_choice("format", format, get_args(Format))
    check_count("every", every)
    if format == "phylogeny" and every > 1:
        raise InputError("A phylogeny needs every agent. Leave out every.")
    if "://" in os.fspath(out):
        raise InputError(f"Exports go to a folder, not to {out}. Upload them afterwards.")
    folder = Path(out).resolve()
    only = [only] if isinstance(only, str) else only
    locations = locations_of(stores)
    tasks, failures, written = [], [], []
    for location, label in zip(locations, run_labels(locations), strict=True):
        try:
            chosen = _chosen(sources_in(location, label), only, format)
        except LesionlabError as error:
            failures.append(f"{label}: {error}")
            continue
        for write, source, names, stem in _files(chosen, format):
            task = partial(write, source, names, folder / stem, every=every, overwrite=overwrite)
            tasks.append((stem, task))
    with progress_bar("exporting", total=len(tasks), unit="exports") as progress:
        for files, failure in run_in_order(_attempt, tasks):
            written += files
            failures += failure
            progress.update()
    if failures:
        raise ExportError(failures, written)
    return written


def _chosen(
    sources: dict[str, Source], only: Sequence[str] | None, format: str
) -> list[tuple[Source, list[str]]]:
    known = [*sources, *(name for source in sources.values() for name in source.variables)]
    if unknown := [name for name in only or () if name not in known]:
        raise InputError(f"There is no {unknown[0]!r}. It has {', '.join(dict.fromkeys(known))}.")
    chosen = []
    for analysis, source in sources.items():
        names = [n for n in source.variables if not only or analysis in only or n in only]
        if format in _NEEDS:
            names = [name for name in names if name in _NEEDS[format]][:1]
        if names:
            chosen.append((source, names))
    if not chosen:
        raise InputError(
            "There is nothing to export. GraphML needs an archive with wiring, or the results "
            "of `lesionlab analyse --add networks`. A phylogeny needs an archive with parents."
        )
    return chosen


def _files(
    chosen: list[tuple[Source, list[str]]], format: str
) -> Iterator[tuple[_Writer, Source, list[str], str]]:
    for source, names in chosen:
        if format == "netcdf":
            from lesionlab.batch.exports.netcdf import write_netcdf

            yield write_netcdf, source, names, source.name
        elif format == "graphml":
            from lesionlab.batch.exports.graphml import write_graphml

            yield write_graphml, source, names, source.name
        elif format == "phylogeny":
            yield _write_phylogenies, source, names, f"{source.name}_phylogeny.csv"
        else:
            from lesionlab.batch.exports.tables import tables_of, write_csv, write_parquet

            for stem, columns in tables_of(source, names).items():
                yield write_csv if format == "csv" else write_parquet, source, columns, stem


def _write_phylogenies(
    source: Source, _: list[str], path: Path, *, every: int, overwrite: bool
) -> list[Path]:
    """Only an archive has parents, and an archive is one run."""
    return [write_phylogeny(run.lazy(), path, overwrite=overwrite) for run in source.runs.values()]


def _attempt(task: tuple[str, Callable[[], list[Path]]]) -> tuple[list[Path], list[str]]:
    stem, write = task
    try:
        return write(), []
    except (LesionlabError, OSError) as error:
        return [], [f"{stem}: {error}"]
