"""How often a report has a finding in noise, and how often it finds what is planted."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.reporting.page import findings
from scripts.checks.calibration import Row

_AGENTS, _NEURONS = 60, 5
_LIVES = ("agent", "time", "neuron")
_QUESTIONS = {
    "a trend": " rose | fell ",
    "a difference": " than in ",
    "an element": "beyond chance",
}
_PLANTED = {"slope": 0.04, "gap": 2.5, "effect": 1.5}
DESIGNS: dict[str, Sequence[str]] = {
    "one run": "a",
    "4 + 4 runs": "aaaabbbb",
    "six pairs of twins": ["driven", "passive"] * 6,
}


def study(
    folder: Path,
    conditions: Sequence[Any],
    *,
    seed: int,
    slope: float = 0,
    gap: float = 0,
    effect: float | None = None,
    by: str = "condition",
    brains: bool = False,
) -> Path:
    """Results of runs of noise, but for a ``trait`` with this slope and gap between conditions.

    With ``effect`` the first run's last agent has lesions, and one element is worth that much. A
    passive run is the twin of the run before it.
    """
    random = np.random.default_rng(seed)
    birth, runs = np.arange(_AGENTS), [folder / f"{n}.zarr" for n in range(len(conditions))]
    for number, condition in enumerate(conditions):
        agents = xr.Dataset(coords={"agent": birth, "birth": ("agent", birth)})
        if brains:
            lives = random.random((_AGENTS, 40, _NEURONS))
            wiring = random.random((_AGENTS, _NEURONS, _NEURONS)) < 0.4
            agents = ll.recording(lives, dims=_LIVES, wiring=wiring, birth=birth)
        noise = random.normal(size=(10, _AGENTS))
        noise[0] += slope * birth + gap * sorted(set(conditions)).index(condition)
        for name, row in zip(["trait", *(f"other_{at}" for at in range(9))], noise, strict=True):
            agents[name] = ("agent", row)
        if effect is not None and number == 0:
            intact = random.integers(0, 2, (60, 8))
            scores = np.full((_AGENTS, 60), np.nan)
            scores[-1] = random.normal(size=60) + effect * intact[:, 0]
            agents["intact"] = (("configuration", "element"), intact)
            agents["performance"] = (("agent", "configuration"), scores)
        attrs = {by: condition}
        if condition == "passive":
            attrs["twin_of"] = ll.open_archive(runs[number - 1]).attrs["id"]
        with ll.ArchiveWriter(runs[number], attrs=attrs) as writer:
            writer.append(agents)
    ll.analyse(runs, folder / "results.zarr")
    return folder / "results.zarr"


def _found(seeds: range, conditions: Sequence[str], **planted: Any) -> list[str]:
    """The positive findings of each study, as one text."""
    texts = []
    for seed in seeds:
        with TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
            sentences = findings(study(Path(folder), conditions, seed=seed, **planted))
        texts.append(" ".join(one.text for one in sentences if one.positive))
    return texts


def _share(texts: list[str], pattern: str) -> float:
    return float(np.mean([bool(re.search(pattern, text)) for text in texts]))


def calibration(studies: int) -> Iterator[Row]:
    for design, conditions in DESIGNS.items():
        noise = _found(range(studies), conditions, effect=0)
        planted = _found(range(studies, studies + studies // 4), conditions, **_PLANTED)
        yield Row("`findings`: any at all", design, studies, "false positives", _share(noise, "."))
        for question, pattern in _QUESTIONS.items():
            if len(conditions) > 1 or question != "a difference":
                rates = _share(noise, pattern), _share(planted, pattern)
                yield Row(f"`findings`: {question}", design, studies, "false positives", *rates)
