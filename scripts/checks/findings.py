"""How often a report has a finding in noise."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import lesionlab as ll
from lesionlab.reporting.page import findings
from scripts.checks.calibration import Row

_AGENTS, _NEURONS = 60, 5


def study(
    folder: Path,
    conditions: Sequence[Any],
    *,
    seed: int,
    slope: float = 0,
    gap: float = 0,
    by: str = "condition",
    brains: bool = False,
) -> Path:
    """Results of runs of noise, but for a ``trait`` with this slope and gap between conditions."""
    random = np.random.default_rng(seed)
    birth = np.arange(_AGENTS)
    for number, condition in enumerate(conditions):
        agents = ll.recording(
            wiring=random.random((_AGENTS, _NEURONS, _NEURONS)) < 0.4, birth=birth
        )
        if brains:
            lives = random.random((_AGENTS, 40, _NEURONS))
            agents["activation"] = (("agent", "time", "neuron"), lives)
        noise = random.normal(size=(10, _AGENTS))
        noise[0] += slope * birth + gap * sorted(set(conditions)).index(condition)
        names = ["trait", *(f"other_{at}" for at in range(9))]
        agents = agents.assign(
            {name: ("agent", row) for name, row in zip(names, noise, strict=True)}
        )
        if brains and number == 0:
            agents["intact"] = (("configuration", "element"), random.integers(0, 2, (60, 8)))
            agents["performance"] = (("agent", "configuration"), random.normal(size=(_AGENTS, 60)))
        with ll.ArchiveWriter(folder / "runs" / f"{number}.zarr", attrs={by: condition}) as writer:
            writer.append(agents)
    runs = sorted((folder / "runs").iterdir())
    ll.analyse(runs, folder / "results.zarr", only=None if brains else ["agents"])
    return folder / "results.zarr"


def _found(studies: int, conditions: str, **planted: Any) -> list[str]:
    """The positive findings of each study, as one text."""
    texts = []
    for seed in range(studies):
        with TemporaryDirectory() as folder:
            sentences = findings(study(Path(folder), conditions, seed=seed, **planted))
        texts.append(" ".join(one.text for one in sentences if one.positive))
    return texts


def _share(texts: list[str], pattern: str) -> float:
    return float(np.mean([bool(re.search(pattern, text)) for text in texts]))


def calibration(studies: int) -> Iterator[Row]:
    alone, runs = _found(studies, "a"), _found(studies, "aaaabbbb")
    for method, data, rate in (
        ("a change in one run", "one run", _share(alone, " rose | fell ")),
        ("a trend", "4 + 4 runs", _share(runs, " rose | fell ")),
        ("a difference", "4 + 4 runs", _share(runs, " than in ")),
    ):
        yield Row(f"`findings`: {method}", f"{data}, 10 measures", studies, "false positives", rate)
