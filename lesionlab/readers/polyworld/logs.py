"""The run-level logs: who was born to whom, when and why each died, and the population."""

import csv
import io
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.schema import described

_WORDS = ("event", "origin", "reason")
_OPTIONAL = ("mother", "father")
_EVENTS = ("BIRTH", "VIRTUAL", "DEATH", "CREATION")
_BIRTH_CAUSES = {"SIMINIT": "founder", "NATURAL": "mating", "CREATE": "created"}


class Logs:
    """Whichever logs a run has. Those of an unfinished run can stop in mid-line.

    ``facts`` holds fields of the `Life` of each agent asked for, and ``notes`` what is lacking.
    """

    def __init__(self, run_dir: Path, agents: Collection[int], *, finished: bool) -> None:
        self._run_dir, self._finished = run_dir, finished
        self.notes: list[str] = []
        self.facts: dict[int, dict[str, Any]] = {agent: {} for agent in agents}
        events = self._table("BirthsDeaths.log", "step event agent mother father", "the parents")
        for step, event, agent, mother, father in self._rows_of_interest(events):
            if event == "BIRTH":
                self.facts[agent].update(birth=step, parents=(mother, father))
            elif event == "CREATION":
                self.facts[agent].update(birth=step, birth_cause="created")
            elif event == "DEATH":
                self.facts[agent]["death"] = step
        lives = self._table(
            "lifespans.txt", "agent birth origin death reason", "the causes of birth and death"
        )
        for agent, birth, origin, death, reason in self._rows_of_interest(lives):
            self.facts[agent].update(
                birth=birth,
                birth_cause=_BIRTH_CAUSES.get(origin, origin.lower()),
                death=death,
                death_cause="survived" if reason == "SIMEND" else reason.lower(),
            )
        self.lockstep = any((lives[name] == "LOCKSTEP").any() for name in ("origin", "reason"))
        named = pd.Index(np.concatenate([events["agent"], lives["agent"]])).unique()
        self.n_others = int((~named.isin([0, *agents])).sum())
        self._census = self._table("population.txt", "step population", "the population")

    def census(self) -> xr.Dataset | None:
        """The population at each step, if it was logged."""
        steps, population = self._census.drop_duplicates("step", keep="last").to_numpy(np.int64).T
        variables = {"population": ("step", population.astype(np.float32))}
        return described(xr.Dataset(variables, {"step": steps})) if len(steps) else None

    def _rows_of_interest(self, table: pd.DataFrame) -> list[list[Any]]:
        return table[table["agent"].isin(self.facts)].to_numpy(object).tolist()

    def _table(self, name: str, header: str, gives: str) -> pd.DataFrame:
        path, text = self._run_dir / name, ""
        if not path.is_file():
            self.notes.append(f"There is no {name}, which gives {gives}.")
        elif not (text := path.read_text("utf-8-sig", errors="replace")).strip():
            self.notes.append(f"{name}, which gives {gives}, is empty.")
        if not self._finished:
            text, _, last = text.rpartition("\n")
            if last.strip():
                self.notes.append(f"The last line of {name} is cut off, and was skipped.")
        table, n_malformed = _parse(text, header.split())
        if n_malformed:
            self.notes.append(f"Lines of {name} that are malformed were skipped: {n_malformed:,}.")
        return table


def _parse(text: str, columns: list[str]) -> tuple[pd.DataFrame, int]:
    """The lines that have a whole number or a known word in each column, and a count of others."""
    # A crash can leave null bytes, at which pandas would end a number.
    text = f"{' '.join(columns)} surplus\n{text}".replace("%", "#").replace("\0", "?")
    table = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+",
        comment="#",
        quoting=csv.QUOTE_NONE,
        usecols=range(len(columns) + 1),
        index_col=False,
        dtype=dict.fromkeys(_WORDS, "category"),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    ).dropna(how="all")
    good = table.pop("surplus").isna().to_numpy(copy=True)
    for name in columns:
        given = table[name]
        if name in _WORDS:
            capitals = [word for word in given.cat.categories if word.isalpha() and word.isupper()]
            good &= given.isin(_EVENTS if name == "event" else capitals).to_numpy()
            continue
        table[name] = numbers = pd.to_numeric(given, errors="coerce").to_numpy(float)
        whole = (numbers >= 0) & (numbers < 1e15) & (numbers == np.floor(numbers))
        optional = name in _OPTIONAL and given.isna() & (table["event"] != "BIRTH")
        good &= whole | np.asarray(optional)
    return table[good], int((~good).sum())
