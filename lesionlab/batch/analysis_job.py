"""Fill a results store, and refuse to mix in the results of other input."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.codec import digest, digest_of_values
from lesionlab.archive.format.layout import TEXT
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.identity import holds, mark_of, shared_digest
from lesionlab.archive.packing import PACK_PREFIX, stored_results
from lesionlab.archive.writing.filling import Filling
from lesionlab.archive.writing.jobs import JobWriter, refuse_as_output
from lesionlab.batch.passes import Pass, packed_filling
from lesionlab.batch.sources import reference
from lesionlab.core.files import exists_error
from lesionlab.schema import to_json

Names = Mapping[str, str]

_MOST_RUNS_KEPT_APART = 32
_MOST_AGENTS_OF_A_PACKED_RUN = 512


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
        identity = {"operation": "analyse", "arguments": to_json(self.arguments)}
        with JobWriter(out, identity, overwrite=overwrite, extend=True, along=["agent"]) as writer:
            earlier = Catalogue.read(location)
            slots = self._slots(location, earlier.attrs)
            packs = json.loads(earlier.attrs.get("packs", "null"))
            packs = self._packs() if packs is None else packs
            # This refuses the results of other agents, before any are dropped.
            fillings = list(self._fillings(location, earlier, slots, packs))
            if outdated := self._outdated(earlier.attrs, slots, packs):
                writer.drop_groups(outdated)
                earlier = Catalogue.read(location)
                fillings = list(self._fillings(location, earlier, slots, packs))
            sources = self._sources(location) | {"slots": to_json(slots), "packs": to_json(packs)}
            sources["surveys"] = to_json(
                {_name(one, slots): _survey(one, len(one.positions)) for one in self.passes}
            )
            if any(earlier.attrs.get(name) != value for name, value in sources.items()):
                writer.update_attrs(**sources)
            left = sum(len(filling.items) - writer.done(filling) for filling in fillings)
            writer.fill_groups(fillings, description="analysing")
        return left > 0 or not earlier.finished

    def _sources(self, location: Location) -> dict[str, str]:
        # Unsorted, since this is the order of the run dimension.
        sources = {"runs": json.dumps({run: g.layout.attrs for run, g in self.archives.items()})}
        for kind, places, groups in [
            ("archive", "archives", self.archives),
            ("lesion", "lesion_stores", self.lesions),
        ]:
            sources[places] = to_json(
                {r: reference(g.location, location) for r, g in groups.items()}
            )
            sources[f"{kind}_ids"] = to_json({r: g.layout.attrs["id"] for r, g in groups.items()})
            sources[f"{kind}_marks"] = to_json({r: mark_of(g) for r, g in groups.items()})
        return sources

    def _slots(self, location: Location, earlier: Mapping[str, Any]) -> dict[str, str]:
        """Each run's name inside the store. Runs are known by content, whatever their label."""
        if "slots" not in earlier:
            return {run: run for run in self.archives}
        marks, lesion_marks = (json.loads(earlier[f"{k}_marks"]) for k in ("archive", "lesion"))
        free = json.loads(earlier["slots"])

        def is_same(run: str, old: str) -> bool:
            lesions = self.lesions.get(run)
            if (lesions is None) != (old not in lesion_marks):
                return False
            same_lesions = lesions is None or holds(lesions, lesion_marks[old], same_variables=True)
            return same_lesions and holds(self.archives[run], marks[old], same_variables=True)

        slots = {run: free.pop(run) for run in self.archives if run in free and is_same(run, run)}
        for run in self.archives:
            if run not in slots and (old := next((o for o in free if is_same(run, o)), None)):
                slots[run] = free.pop(old)
        if unmatched := [*(run for run in self.archives if run not in slots), *free]:
            reason = f" and was made with other settings or input (the data of {unmatched[0]})"
            raise exists_error(location, reason)
        return slots

    def _outdated(self, earlier: Mapping[str, Any], slots: Names, packs: Names) -> set[str]:
        """The groups of the passes whose old agents' survey has changed with the new ones."""
        surveys = json.loads(earlier.get("surveys", "{}"))
        return {
            name + _suffix(one, slots, packs)
            for one in self.passes
            if (old := surveys.get(_name(one, slots))) and _survey(one, old[0]) != old
            for name in one.analyses
        }

    def _packs(self) -> dict[str, str]:
        """The pack of each small run among many. Runs share one if their results will be alike."""
        if len(self.archives) <= _MOST_RUNS_KEPT_APART:
            return {}
        kinds: dict[str, list[Any]] = defaultdict(list)
        for one in self.passes:
            kinds[one.run] += [list(one.analyses), _kind(one.source)]
        large = {
            one.run for one in self.passes if len(one.positions) > _MOST_AGENTS_OF_A_PACKED_RUN
        }
        return {
            run: PACK_PREFIX + digest([kind, _kind(self.archives[run])])
            for run, kind in kinds.items()
            if run not in large
        }

    def _fillings(
        self, location: Location, earlier: Catalogue, slots: Names, packs: Names
    ) -> Iterator[Filling]:
        done = stored_results(location, earlier, slots)
        packed: dict[tuple[str, ...], list[tuple[Pass, str, int]]] = defaultdict(list)
        for one in self.passes:
            slot, suffix = slots[one.run], _suffix(one, slots, packs)
            count = _agents_done(location, done.get(next(iter(one.analyses)), {}).get(one.run), one)
            if slot in packs:
                packed[suffix, *one.analyses].append((one, slot, count))
            else:
                yield one.filling(suffix)
        for (suffix, *_), members in packed.items():
            yield packed_filling(members, suffix)


def _suffix(one: Pass, slots: Names, packs: Names) -> str:
    """What turns the name of an analysis into the path of this run's group."""
    slot = slots[one.run]
    return f"/{packs.get(slot, slot)}" if len(slots) > 1 else ""


def _name(one: Pass, slots: Names) -> str:
    return f"{next(iter(one.analyses))}/{slots[one.run]}"


def _survey(one: Pass, count: int) -> list[Any] | None:
    columns = [values[:count] for values in one.surveyed.values()]
    return [count, digest_of_values(columns)] if columns else None


def _kind(group: StoredGroup) -> Sequence[Any]:
    arrays = group.layout.arrays.items()
    variables = sorted((name, array.dims, array.dtype == TEXT) for name, array in arrays)
    return variables, shared_digest(group), group.layout.attrs.get("model")


def _agents_done(location: Location, results: StoredGroup | None, one: Pass) -> int:
    if results is None:
        return 0
    done = results.column("agent")
    if not np.array_equal(done, one.source.column("agent")[one.positions[: len(done)]]):
        raise exists_error(location, f" and holds other agents than those of {one.source.location}")
    return len(done)
