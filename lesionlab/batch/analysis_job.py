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
            if not self._surveys_stand(earlier.attrs, slots):
                writer.start_again()
                earlier, slots = Catalogue.read(location), {run: run for run in self.archives}
            packs = json.loads(earlier.attrs.get("packs", "null"))
            packs = self._packs() if packs is None else packs
            sources = self._sources(location) | {"slots": to_json(slots), "packs": to_json(packs)}
            sources["surveys"] = to_json(
                {_name(one, slots): _survey(one, len(one.positions)) for one in self.passes}
            )
            done = stored_results(location, earlier, slots)
            fillings = list(self._fillings(location, done, slots, packs))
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

    def _surveys_stand(self, earlier: Mapping[str, Any], slots: Mapping[str, str]) -> bool:
        """What is surveyed depends on all agents, so new ones can change it for the old ones."""
        surveys = json.loads(earlier.get("surveys", "{}"))
        before = ((one, surveys.get(_name(one, slots))) for one in self.passes)
        return all(_survey(one, old[0]) == old for one, old in before if old)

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
        self,
        location: Location,
        done: Mapping[str, Mapping[str, StoredGroup]],
        slots: Mapping[str, str],
        packs: Mapping[str, str],
    ) -> Iterator[Filling]:
        packed: dict[tuple[str, ...], list[tuple[Pass, str, int]]] = defaultdict(list)
        for one in self.passes:
            slot = slots[one.run]
            count = _agents_done(location, done.get(next(iter(one.analyses)), {}).get(one.run), one)
            if slot in packs:
                packed[packs[slot], *one.analyses].append((one, slot, count))
            else:
                yield one.filling(f"/{slot}" if len(slots) > 1 else "")
        for (pack, *_), members in packed.items():
            yield packed_filling(members, f"/{pack}")


def _name(one: Pass, slots: Mapping[str, str]) -> str:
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
