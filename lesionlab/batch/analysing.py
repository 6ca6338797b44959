"""Analyse whole archives into a results store."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.archive.catalogue import Catalogue
from lesionlab.archive.jobs import JobWriter
from lesionlab.archive.location import Location, StorePath
from lesionlab.archive.reading import Paths, open_results, stored_archives
from lesionlab.archive.runs import check_same_units
from lesionlab.archive.stored import StoredGroup
from lesionlab.batch.analyses import ANALYSES, Options, choose_analyses
from lesionlab.batch.passes import Pass
from lesionlab.batch.sources import reference, refuse_as_output
from lesionlab.core.errors import InputError, StoreError, check_count
from lesionlab.core.files import exists_error
from lesionlab.schema import to_json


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


@dataclass(frozen=True)
class AnalysisJob:
    """A checked request to `analyse`, which has not started."""

    archives: dict[str, StoredGroup]
    lesions: dict[str, StoredGroup]
    passes: list[Pass]
    arguments: dict[str, Any]

    @property
    def cpu_seconds(self) -> float:
        """A rough estimate, to choose between this process and workers."""
        return sum(len(one.positions) * one.seconds_an_agent for one in self.passes)

    @property
    def summary(self) -> str:
        counts: Counter[str] = Counter()
        for one in self.passes:
            counts[", ".join(one.options)] += len(one.positions)
        return "; ".join(f"{names} for {count:,} agents" for names, count in counts.items())

    def run(self, out: StorePath, *, overwrite: bool = False) -> bool:
        """Do what is left of the job. Says whether there was anything."""
        location = Location.of(out)
        refuse_as_output(location, [*self.archives.values(), *self.lesions.values()])
        identity = {
            "operation": "analyse",
            "arguments": to_json(self.arguments),
            "archive_ids": to_json({run: g.layout.attrs["id"] for run, g in self.archives.items()}),
            "lesion_ids": to_json({run: g.layout.attrs["id"] for run, g in self.lesions.items()}),
        }
        fillings = [one.filling() for one in self.passes]
        with JobWriter(out, identity, overwrite=overwrite, extend=True, along=["agent"]) as writer:
            earlier = Catalogue.read(location)
            for one in self.passes:
                _check_same_agents(location, earlier, one)
            _check_same_revisions(location, earlier, self.archives)
            sources = {
                # Unsorted, since this is the order of the run dimension.
                "runs": json.dumps({run: g.layout.attrs for run, g in self.archives.items()}),
                "archives": _references(self.archives, location),
                "lesion_stores": _references(self.lesions, location),
            }
            if any(earlier.attrs.get(name) != value for name, value in sources.items()):
                writer.update_attrs(**sources)
            left = sum(len(filling.items) - writer.done(filling) for filling in fillings)
            writer.fill_groups(fillings, description="analysing")
        return left > 0 or not earlier.finished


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
    lesion_stores = _match_lesions(runs, lesions) if lesions else {}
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


def _match_lesions(runs: dict[str, StoredGroup], lesions: Paths) -> dict[str, StoredGroup]:
    run_of = {archive.layout.attrs["id"]: run for run, archive in runs.items()}
    matched = {}
    for store in stored_archives(lesions).values():
        run = run_of.get(store.layout.attrs.get("archive_id"))
        if run is None or run in matched:
            raise InputError(
                f"{store.location} is not the one lesion store of any of these archives. "
                "Give each archive at most one store that `lesionlab lesion` made from it."
            )
        if store.layout.attrs["state"] != "finished":
            raise StoreError(f"{store.location} is unfinished. Run `lesionlab lesion` again first.")
        matched[run] = store
    return matched


def _check_same_agents(location: Location, earlier: Catalogue, one: Pass) -> None:
    layout = earlier.groups.get(next(iter(one.options)) + one.suffix)
    if layout is not None:
        done = StoredGroup(location, layout).column("agent")
        if not np.array_equal(done, one.source.column("agent")[one.positions[: len(done)]]):
            raise exists_error(location, f" and holds other agents than {one.source.location}")


def _check_same_revisions(
    location: Location, earlier: Catalogue, archives: Mapping[str, StoredGroup]
) -> None:
    for run, attrs in json.loads(earlier.attrs.get("runs", "{}")).items():
        revisions = archives[run].layout.attrs.get("revisions", "")
        if not revisions.startswith(attrs.get("revisions", "")):
            raise exists_error(location, f" and was made from another copy of {run}")


def _references(groups: Mapping[str, StoredGroup], results: Location) -> str:
    return to_json({run: reference(group.location, results) for run, group in groups.items()})
