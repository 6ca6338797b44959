"""Analyse whole archives into a results store."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.archive.format.location import StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import Paths, open_results, stored_archives
from lesionlab.archive.runs import check_same_units
from lesionlab.batch.analyses import ANALYSES, Options, choose_analyses
from lesionlab.batch.analysis_job import AnalysisJob, match_lesions
from lesionlab.batch.passes import Pass
from lesionlab.core.errors import InputError, check_count


def analyse(
    archives: Paths,
    out: StorePath,
    *,
    lesions: Paths | None = None,
    only: Sequence[str] | None = None,
    every: int = 1,
    seed: int = 0,
    overwrite: bool = False,
    **options: Mapping[str, Any],
) -> xr.DataTree:
    """Run every usual analysis that the archives have the data for, and store the results.

    The work runs on the active Dask client, whose workers read and write their own chunks, or else
    on threads. Called again, it resumes after an interruption, and does only the new agents of an
    archive that has grown. Results of other settings or other input are refused, never mixed in.

    Parameters
    ----------
    archives
        One path, or several. Several give the results a ``run`` dimension.
    out
        The results store.
    lesions
        Stores that `lesion` made from these archives. They replace the archives' own lesions.
    only
        The analyses to run, in place of the usual ones.
    every
        Analyse every n-th agent's activity and wiring. Lesioned agents are all analysed.
    **options
        Arguments for an analysis, by its name, as in ``fca={"order": 2}``. Naming an analysis that
        is not among the usual ones adds it, as in ``networks={}``.

    Returns
    -------
    The results, as `open_results` gives them.
    """
    job = plan_analysis(
        archives, lesions=lesions, only=only, every=every, seed=seed, options=options
    )
    job.run(out, overwrite=overwrite)
    return open_results(out)


def plan_analysis(
    archives: Paths,
    *,
    lesions: Paths | None = None,
    only: Sequence[str] | None = None,
    every: int = 1,
    seed: int = 0,
    options: Mapping[str, Mapping[str, Any]],
) -> AnalysisJob:
    check_count("every", every)
    check_count("seed", seed, minimum=0)
    runs = stored_archives(archives)
    check_same_units(archive.layout for archive in runs.values())
    lesion_stores = match_lesions(runs, lesions) if lesions else {}
    passes: list[Pass] = []
    for run, archive in runs.items():
        if not archive.layout.sizes.get("agent"):
            raise InputError(f"{archive.location} holds no agents yet, so there is nothing to do.")
        lesioned = lesion_stores.get(run, archive)
        chosen = choose_analyses(archive, lesioned, only=only, options=options, seed=seed)
        passes += _passes(archive, lesioned, chosen, every, f"/{run}" if len(runs) > 1 else "")
    passes = [one.rehearsed() for one in passes]
    _check_same_arguments(passes)
    used = {name: given for one in passes for name, given in one.options.items()}
    return AnalysisJob(runs, lesion_stores, passes, {"every": every, "seed": seed, **used})


def _passes(
    archive: StoredGroup, lesioned: StoredGroup, options: Options, every: int, suffix: str
) -> Iterator[Pass]:
    of_lesions = {name: given for name, given in options.items() if ANALYSES[name].of_lesions}
    of_activity = {name: given for name, given in options.items() if name not in of_lesions}
    if of_activity:
        positions = np.arange(0, archive.layout.sizes["agent"], every)
        yield Pass(archive, archive, positions, of_activity, suffix, positions)
    if of_lesions:
        in_archive = archive.positions_of(lesioned.column("agent"))
        yield Pass(lesioned, archive, np.arange(len(in_archive)), of_lesions, suffix, in_archive)


def _check_same_arguments(passes: list[Pass]) -> None:
    """Defaults can depend on the data, and runs that share a result must share its arguments."""
    settled: dict[str, dict[str, Any]] = {}
    for one in passes:
        for name, arguments in one.settled.items():
            first = settled.setdefault(name, arguments)
            if differing := [key for key in first if first[key] != arguments.get(key)]:
                key = differing[0]
                raise InputError(
                    f"The runs would get different values of {key} in {name} ({first[key]} and "
                    f"{arguments.get(key)}). Choose one for all: --set {name}.{key}=VALUE."
                )
