"""Analyse whole archives into a results store."""

import inspect
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import Paths, open_results, stored_archives
from lesionlab.archive.runs import check_same_units
from lesionlab.batch.analyses import Analysis, Measure, Options, built_in_measures, choose_analyses
from lesionlab.batch.analysis_job import AnalysisJob
from lesionlab.batch.passes import Pass, with_surveys
from lesionlab.batch.selection import Agents, positions_of
from lesionlab.batch.sources import match_lesions
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError, StoreError, UndefinedError, check_count
from lesionlab.core.identity import fingerprint
from lesionlab.mapping.measures import declaration_of

Measures = str | Measure | Sequence[str | Measure]


def analyse(
    archives: Paths,
    out: StorePath,
    *,
    lesions: Paths | None = None,
    only: Measures | None = None,
    add: Measures | None = None,
    agents: Agents | None = None,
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
        One path, or several, as for `open_archive`. Several give the results a ``run`` dimension.
    out
        The results store.
    lesions
        Lesion stores of these archives, from `lesion` or your own. They replace the archives' own.
    only
        The analyses to run in place of the usual ones: names, or functions made with `measure`.
    add
        Analyses to run as well. Results of a function that has changed since are refused.
    agents
        Analyse only these: ids, a selection of the archive, or a function that makes one from
        each run, such as `line_of_descent`.
    every
        Analyse every n-th agent's activity and wiring. Lesioned agents are all analysed.
    seed
        Seeds every analysis that draws random numbers.
    overwrite
        Replace earlier results.
    **options
        Arguments for an analysis, by its name, as in ``fca={"order": 2}``. Naming an analysis that
        is not among the usual ones adds it, as in ``networks={}``.

    Returns
    -------
    The results, as `open_results` gives them.
    """
    job = plan_analysis(
        archives,
        lesions=lesions,
        only=only,
        add=add,
        agents=agents,
        every=every,
        seed=seed,
        options=options,
        resuming=None if overwrite else out,
    )
    job.run(out, overwrite=overwrite)
    return open_results(out)


def plan_analysis(
    archives: Paths,
    *,
    lesions: Paths | None = None,
    only: Measures | None = None,
    add: Measures | None = None,
    agents: Agents | None = None,
    every: int = 1,
    seed: int = 0,
    options: Mapping[str, Mapping[str, Any]],
    resuming: StorePath | None = None,
) -> AnalysisJob:
    check_count("every", every)
    check_count("seed", seed, minimum=0)
    runs = stored_archives(archives)
    check_same_units(archive.layout for archive in runs.values())
    lesion_stores = match_lesions(runs, lesions) if lesions else {}
    for archive in runs.values():
        if not archive.layout.sizes.get("agent"):
            raise UndefinedError(
                f"{archive.location} holds no agents yet, so there is nothing to do."
            )
    positions = {run: positions_of(archive, agents, run) for run, archive in runs.items()}
    n_agents = sum(map(len, positions.values())) // every
    defaults = partial(
        _defaults,
        seed=seed,
        n_agents=n_agents,
        options=options,
        earlier=_earlier_arguments(resuming),
    )
    passes: list[Pass] = []
    for run, archive in runs.items():
        lesioned = lesion_stores.get(run, archive)
        chosen = choose_analyses(
            archive,
            lesioned,
            only=_listed(only),
            add=_listed(add),
            options=options,
            defaults=defaults,
        )
        passes += _passes(archive, lesioned, chosen, positions[run], every, run)
    passes = [one.rehearsed() for one in with_surveys(passes)]
    _check_same_arguments(passes)
    used = {name: _identity(name, each) for one in passes for name, each in one.analyses.items()}
    # Which agents they are is checked when the job resumes.
    selected = {} if agents is None else {"selection": getattr(agents, "__name__", "listed agents")}
    arguments = {"every": every, "seed": seed, **selected, **used}
    return AnalysisJob(runs, lesion_stores, passes, arguments)


def _listed(measures: Measures | None) -> Sequence[str | Measure]:
    return [measures] if isinstance(measures, str) or callable(measures) else measures or []


def _earlier_arguments(results: StorePath | None) -> Options:
    with suppress(StoreError):
        if results is not None:
            return json.loads(Catalogue.read(Location.of(results)).attrs.get("arguments", "{}"))
    return {}


def _defaults(
    function: Measure, *, seed: int, n_agents: int, options: Mapping[str, Any], earlier: Options
) -> dict[str, Any]:
    """Options that suit the size of the job stay as they were when its archives grow."""
    declared = declaration_of(function)
    sized = (
        declared.usual_options(n_agents, options.get(declared.name, {}))
        if declared.usual_options
        else {}
    )
    seeded = {"seed": seed} if "seed" in inspect.signature(function).parameters else {}
    return seeded | {key: earlier.get(declared.name, {}).get(key, sized[key]) for key in sized}


def _identity(name: str, analysis: Analysis) -> dict[str, Any]:
    """The arguments and, for a user's function, its code. What cannot be hashed never matches."""
    if name in built_in_measures():
        return analysis.arguments
    code = fingerprint([analysis.function, analysis.arguments]) or uuid.uuid4().hex
    return {**analysis.arguments, "<code>": code}


def _passes(
    archive: StoredGroup,
    lesioned: StoredGroup,
    analyses: dict[str, Analysis],
    chosen: Indices,
    every: int,
    run: str,
) -> Iterator[Pass]:
    of_lesions = {name: one for name, one in analyses.items() if one.of_lesions}
    of_activity = {name: one for name, one in analyses.items() if not one.of_lesions}
    if of_activity:
        yield Pass(archive, archive, chosen[::every], of_activity, run, chosen[::every])
    if of_lesions:
        in_archive = archive.positions_of(lesioned.column("agent"))
        rows = np.flatnonzero(np.isin(in_archive, chosen))
        if not len(rows):
            raise InputError(f"{lesioned.location} has lesions of none of these agents.")
        yield Pass(lesioned, archive, rows, of_lesions, run, in_archive[rows])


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
