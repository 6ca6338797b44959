"""How often a report has a finding in noise."""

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
            random.random((_AGENTS, 40, _NEURONS)),
            dims=("agent", "time", "neuron"),
            wiring=random.random((_AGENTS, _NEURONS, _NEURONS)) < 0.4,
            birth=birth,
        )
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


def _rate(studies: int, conditions: str, words: Sequence[str], **planted: float) -> list[float]:
    found = []
    for seed in range(studies):
        with TemporaryDirectory() as folder:
            sentences = findings(study(Path(folder), conditions, seed=seed, **planted))
        text = " ".join(one.text for one in sentences if one.positive)
        found.append([any(word in text for word in kind.split("|")) for kind in words])
    return list(np.mean(found, axis=0))


def calibration(studies: int) -> Iterator[Row]:
    trend, difference = " rose | fell ", " than in "
    (alone,) = _rate(studies, "a", [trend])
    yield Row(
        "`findings`: a change", "one run, 10 measures", studies, "false positives", alone, None
    )
    rates = _rate(studies, "aaaabbbb", [trend, difference])
    for name, rate in zip(("a trend", "a difference"), rates, strict=True):
        yield Row(
            f"`findings`: {name}", "4 + 4 runs, 10 measures", studies, "false positives", rate, None
        )
