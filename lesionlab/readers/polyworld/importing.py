"""Import a Polyworld run directory as an archive."""

import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from lesionlab.archive.format.location import Location
from lesionlab.archive.opening import open_archive, stored_archive
from lesionlab.archive.writing.jobs import JobWriter, refuse_as_output
from lesionlab.brains.lives import TILES
from lesionlab.brains.worldfile import output_groups, read_settings
from lesionlab.core.errors import InputError
from lesionlab.readers.polyworld.assembly import Entry, Run
from lesionlab.readers.polyworld.brain_files import read_function
from lesionlab.readers.polyworld.listing import Listing, fingerprint, list_files, only_in_best_lists
from lesionlab.readers.polyworld.logs import Logs
from lesionlab.schema import to_json


class SkippedWarning(UserWarning):
    """Some files of an imported run could not be read whole."""


def import_polyworld(
    run_dir: str | PathLike[str],
    path: str | PathLike[str],
    *,
    passive_of: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Import a run of Polyworld (Yaeger 1994) as an archive, and open it.

    Each agent that has a brain or genome file gets one row, with whatever could be read. The
    variable ``skipped`` names its damaged files, and the attribute ``notes`` says what the run as
    a whole lacks. Blocks of agents are read in parallel, on the active Dask client if there is
    one. An import that was stopped resumes when it is called again.

    Parameters
    ----------
    run_dir
        The directory that holds ``brain/`` and the logs. Files may be plain or gzipped.
    path
        The archive to write.
    passive_of
        For a lockstep run, the archive of the driven run that it followed. `compare` pairs them.
    overwrite
        Replace an archive that an import made at ``path``.

    Warns
    -----
    SkippedWarning
        If any agent's files were damaged.

    Examples
    --------
    >>> Path("run/brain/function").mkdir(parents=True)
    >>> lines = ["brainFunction 1 2", "0 0.25", "1 0.5", "0 0.75", "1 1", "end fitness = 3", ""]
    >>> _ = Path("run/brain/function/brainFunction_1.txt").write_text("\\n".join(lines))
    >>> import_polyworld("run", "run.zarr").activation.values.tolist()
    [[[0.25, 0.5], [0.75, 1.0]]]
    """
    run_dir = Path(run_dir).resolve()
    listing = list_files(run_dir)
    if not listing:
        raise InputError(
            f"{run_dir} is not a Polyworld run with recorded brains: it has no files such as "
            "brain/function/brainFunction_1.txt.gz. Give the directory that holds brain/, from a "
            "run with RecordBrain True."
        )
    worldfile = run_dir / "normalized.wf"
    settings = read_settings(worldfile) if worldfile.is_file() else {}
    finished = (run_dir / "endStep.txt").is_file()
    logs = Logs(run_dir, listing, finished=finished)
    run = Run(run_dir, settings, finished, _usual_outputs(run_dir, listing, settings))
    if passive_of is not None:
        refuse_as_output(Location.of(path), [stored_archive(Location.of(passive_of))])
    attrs = {
        "model": "polyworld",
        "settings": to_json(settings),
        "files": fingerprint(run_dir, listing),
        "notes": "\n".join(_notes(run, listing, logs)),
        **_experiment(run, logs, passive_of),
    }
    entries = [Entry(agent, files, logs.facts[agent]) for agent, files in listing.items()]
    with JobWriter(
        path, attrs, overwrite=overwrite, tiles=TILES, along=("agent", "step")
    ) as writer:
        writer.fill(run.read_block, entries, description="importing")
        if not writer.sizes.get("step"):
            writer.append(logs.census())
    stored = stored_archive(Location.of(path))
    _warn_of_damage(stored.column("skipped").tolist())
    return stored.lazy()


def _usual_outputs(run_dir: Path, listing: Listing, settings: dict[str, Any]) -> int:
    if not settings:
        for files in listing.values():
            with suppress(KeyError, ValueError, OSError):
                function = read_function(f"{run_dir}/{files['brainFunction'][0]}")
                return function.header.n_outputs or 0
    return len(output_groups(settings))


def _experiment(run: Run, logs: Logs, passive_of: str | PathLike[str] | None) -> dict[str, Any]:
    passive = (
        logs.lockstep
        or run.settings.get("PassiveLockstep") is True
        or (run.folder / "LOCKSTEP-BirthsDeaths.log").is_file()
    )
    attrs: dict[str, Any] = {"condition": "passive" if passive else "driven"}
    seed = run.settings.get("SimulationSeed") or run.settings.get("InitSeed")
    if isinstance(seed, int):
        attrs["seed"] = seed
    if passive_of is not None:
        if not passive:
            raise InputError(f"{run.folder} is not a lockstep run, so it is no run's passive twin.")
        driven = open_archive(passive_of)
        if (driven.attrs.get("model"), driven.attrs.get("condition")) != ("polyworld", "driven"):
            raise InputError(f"{passive_of} is not the archive of a driven Polyworld run.")
        attrs["twin_of"] = driven.attrs["id"]
    return attrs


def _notes(run: Run, listing: Listing, logs: Logs) -> list[str]:
    notes = list(logs.notes)
    if not run.settings:
        notes.append("There is no normalized.wf, so only neurons in their usual places are named.")
    if not run.finished:
        notes.append("There is no endStep.txt, so the run may have been interrupted.")
    counts = {
        "Agents that the logs name, but that have no files and were left out": logs.n_others,
        "Agents without a brainFunction file, and so without activations": sum(
            "brainFunction" not in files for files in listing.values()
        ),
        "Agents found only in the lists of the best, which favour the fit": sum(
            map(only_in_best_lists, listing.values())
        ),
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]


def _warn_of_damage(skipped: list[str]) -> None:
    if damage := [text for text in skipped if text]:
        warnings.warn(
            f"Files of {len(damage):,} of the {len(skipped):,} agents could not be read "
            f"whole, such as {damage[0]}. The variable 'skipped' lists them all.",
            SkippedWarning,
            stacklevel=3,
        )
