"""The run-level logs: who was born to whom, when and why each died, and the population."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.schema import described

_EVENT = re.compile(r"(\d+)\s+(?:(BIRTH|VIRTUAL)\s+(\d+)\s+(\d+)\s+(\d+)|(DEATH|CREATION)\s+(\d+))")
_LIFESPAN = re.compile(r"(\d+)\s+(\d+)\s+([A-Z]+)\s+(\d+)\s+([A-Z]+)")
_POPULATION = re.compile(r"(\d+)\s+(\d+)")
_BIRTH_CAUSES = {"SIMINIT": "founder", "NATURAL": "mating", "CREATE": "created"}


@dataclass
class Logs:
    """``facts`` holds fields of each agent's `Life`, and ``notes`` what could not be read."""

    facts: dict[int, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    population: dict[int, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def lockstep(self) -> bool:
        causes = ("birth_cause", "death_cause")
        return any(facts.get(key) == "lockstep" for facts in self.facts.values() for key in causes)

    def census(self) -> xr.Dataset:
        """The population at each step."""
        steps = np.fromiter(self.population, np.int64)
        population = np.fromiter(self.population.values(), np.float32)
        return described(xr.Dataset({"population": ("step", population)}, {"step": steps}))


def read_logs(run_dir: Path, *, finished: bool) -> Logs:
    """Read whichever logs there are. Those of an unfinished run can stop in mid-line."""
    logs = Logs()

    def rows(name: str, pattern: re.Pattern[str], gives: str) -> list[tuple[str, ...]]:
        if not (run_dir / name).is_file():
            logs.notes.append(f"There is no {name}, which gives {gives}.")
            return []
        *lines, last = (run_dir / name).read_text("utf-8-sig", errors="replace").split("\n")
        if finished:
            lines.append(last)
        elif last.strip():
            logs.notes.append(f"The last line of {name} is cut off, and was skipped.")
        matches = [
            pattern.fullmatch(line) for line in map(str.strip, lines) if line[:1] not in "#%"
        ]
        if n_bad := matches.count(None):
            logs.notes.append(f"Lines of {name} that are malformed were skipped: {n_bad:,}.")
        return [match.groups() for match in matches if match]

    for step, mating, child, mother, father, event, agent in rows(
        "BirthsDeaths.log", _EVENT, "the parents"
    ):
        if mating == "BIRTH":
            logs.facts[int(child)].update(birth=int(step), parents=(int(mother), int(father)))
        elif event == "CREATION":
            logs.facts[int(agent)].update(birth=int(step), birth_cause="created")
        elif event == "DEATH":
            logs.facts[int(agent)]["death"] = int(step)
    for agent, birth, origin, death, reason in rows(
        "lifespans.txt", _LIFESPAN, "the causes of birth and death"
    ):
        logs.facts[int(agent)].update(
            birth=int(birth),
            birth_cause=_BIRTH_CAUSES.get(origin, origin.lower()),
            death=int(death),
            death_cause="survived" if reason == "SIMEND" else reason.lower(),
        )
    counts = rows("population.txt", _POPULATION, "the population over time")
    logs.population = {int(step): int(count) for step, count in counts}
    return logs
