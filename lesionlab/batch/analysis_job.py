"""Fill a results store, and refuse to mix in the results of other input."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import Paths, stored_archives
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.batch.passes import Pass
from lesionlab.batch.sources import reference, refuse_as_output
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.files import exists_error
from lesionlab.schema import to_json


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


def match_lesions(runs: dict[str, StoredGroup], lesions: Paths) -> dict[str, StoredGroup]:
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
