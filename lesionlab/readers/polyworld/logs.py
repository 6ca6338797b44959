"""The run-level logs: who was born to whom, when and why each died, and the population."""

import re
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.schema import described


def _row(fields: str) -> re.Pattern[str]:
    """The pattern of a line, in which ``#`` is a number and a space is any run of blanks."""
    # A literal start, and quantifiers that never give back, make the search quicker.
    fields = fields.replace("#", r"(\d{1,15}+)").replace(" ", r"[ \t]++")
    return re.compile(rf"\n[ \t]*+{fields}[ \t]*+$", re.MULTILINE | re.ASCII)


_EVENT = _row("# (BIRTH|VIRTUAL|DEATH|CREATION) #(?: # #)?")
_LIFESPAN = _row("# # ([A-Z]++) # ([A-Z]++)")
_POPULATION = _row("# #")
_DATA_LINE = re.compile(r"\n[ \t]*[^\s#%]")
_BIRTH_CAUSES = {"SIMINIT": "founder", "NATURAL": "mating", "CREATE": "created"}


class Logs:
    """Whichever logs a run has. Those of an unfinished run can stop in mid-line.

    ``facts`` holds fields of the `Life` of each agent asked for, and ``notes`` what is lacking.
    """

    def __init__(self, run_dir: Path, agents: Iterable[int], *, finished: bool) -> None:
        self._run_dir, self._finished = run_dir, finished
        self.notes: list[str] = []
        self.facts: dict[int, dict[str, Any]] = {agent: {} for agent in agents}
        wanted = {str(agent): facts for agent, facts in self.facts.items()}
        events = self._rows("BirthsDeaths.log", _EVENT, "the parents")
        for step, event, agent, mother, father in (row for row in events if row[2] in wanted):
            if event == "BIRTH" and father:
                wanted[agent].update(birth=int(step), parents=(int(mother), int(father)))
            elif event == "CREATION":
                wanted[agent].update(birth=int(step), birth_cause="created")
            elif event == "DEATH":
                wanted[agent]["death"] = int(step)
        lives = self._rows("lifespans.txt", _LIFESPAN, "the causes of birth and death")
        for agent, birth, origin, death, reason in (row for row in lives if row[0] in wanted):
            wanted[agent].update(
                birth=int(birth),
                birth_cause=_BIRTH_CAUSES.get(origin, origin.lower()),
                death=int(death),
                death_cause="survived" if reason == "SIMEND" else reason.lower(),
            )
        self.lockstep = "LOCKSTEP" in chain.from_iterable(lives)
        named = {*map(itemgetter(2), events), *map(itemgetter(0), lives)}
        self.n_others = len(named) - len(named.intersection([*wanted, "0"]))
        self._population = dict(self._rows("population.txt", _POPULATION, "the population"))

    def census(self) -> xr.Dataset | None:
        """The population at each step, if it was logged."""
        if not self._population:
            return None
        steps = np.fromiter(map(int, self._population), np.int64)
        population = np.fromiter(map(int, self._population.values()), np.float32)
        return described(xr.Dataset({"population": ("step", population)}, {"step": steps}))

    def _rows(self, name: str, pattern: re.Pattern[str], gives: str) -> list[Any]:
        if not (self._run_dir / name).is_file():
            self.notes.append(f"There is no {name}, which gives {gives}.")
            return []
        text = "\n" + (self._run_dir / name).read_text("utf-8-sig", errors="replace")
        if text.isspace():
            self.notes.append(f"{name}, which gives {gives}, is empty.")
        if not self._finished:
            text, _, last = text.rpartition("\n")
            if last.strip():
                self.notes.append(f"The last line of {name} is cut off, and was skipped.")
        rows = pattern.findall(text)
        if n_bad := len(_DATA_LINE.findall(text)) - len(rows):
            self.notes.append(f"Lines of {name} that are malformed were skipped: {n_bad:,}.")
        return rows
