"""The ecology with the paper's settings, and lesions of its brains.

The driven run and its passive twin each take 30,000 steps and record every agent, in a fresh
process whose CPU time and peak memory count from its start, with the kernels already compiled.
Polyworld was not run beside them: its figures are from one run with recording on the same class of
machine, with its own software renderer and with a ray-cast retina put in its place. Lesions use the
default design on agents from across the driven run. The larger world has ten times the area, food
and agents, and is timed over 1,000 steps. Its agents see twice as many things, and in those steps
they have more children.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import lesionlab as ll
from lesionlab.worlds.ecology.settings import EcologySettings
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, peak_bytes

_POLYWORLD_RATE, _POLYWORLD_RAY_CAST_RATE = 860, 16_400


def run(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ll.evolve("ecology", folder / "warm.zarr", steps=2, record_every=90)
        for label, options in (
            ("driven", {"steps": 20, "record_every": 20} if quick else {}),
            ("passive", {"passive_of": folder / "driven.zarr"}),
        ):
            if quick:
                rate, peak = _evolve(folder / f"{label}.zarr", options)
            else:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    rate, peak = pool.submit(_evolve, folder / f"{label}.zarr", options).result()
            yield Figure(
                f"Ecology, {label}: agent-steps a second",
                f"{rate:,.0f}",
                f"Polyworld: {_POLYWORLD_RATE}, or {_POLYWORLD_RAY_CAST_RATE:,} with ray casting",
                f"{rate / _POLYWORLD_RATE:,.0f}x, or {rate / _POLYWORLD_RAY_CAST_RATE:.1f}x",
                "100,000" if label == "driven" else "",
            )
            yield Figure(f"Ecology, {label}: peak memory", f"{peak:.2f} GB", "", "", "under 1.5 GB")
        yield from _lesions(folder / "driven.zarr", quick)
        yield _larger_world(folder / "sized.zarr", *((2, 1) if quick else (10, 1000)))


def _evolve(path: Path, options: dict[str, Any]) -> tuple[float, float]:
    agent_steps = float(ll.evolve("ecology", path, **options).population.sum())
    return agent_steps / time.process_time(), peak_bytes() / 1e9


def _larger_world(path: Path, scale: int, steps: int) -> Figure:
    def seconds_an_agent_step(times: int) -> float:
        usual = EcologySettings()
        counts = ("min_population", "founders", "max_population", "food_pieces")
        options = {name: times * getattr(usual, name) for name in counts}
        options |= {"world_size": usual.world_size * times**0.5, "steps": steps}
        evolve = partial(ll.evolve, "ecology", path, overwrite=True, **options)
        return cpu_seconds(evolve, repeats=1) / float(ll.open_archive(path).population.sum())

    usual, larger = seconds_an_agent_step(1), seconds_an_agent_step(scale)
    return Figure(
        "Ecology, a world ten times larger: an agent-step",
        f"{larger * 1e6:.1f} µs",
        f"the usual world: {usual * 1e6:.1f} µs",
        f"{larger / usual:.1f}x the cost",
    )


def _lesions(path: Path, quick: bool) -> Iterator[Figure]:
    archive, n_agents = ll.open_archive(path), 1 if quick else 5
    spread = slice(None, None, -(-archive.sizes["agent"] // n_agents))
    agents = archive.isel(agent=spread).load()
    for experiment in ("arena", "replay"):
        options = {"experiment": experiment, "budget": 4 if quick else 256, "worlds": 12}
        seconds = cpu_seconds(partial(ll.lesion_brains, agents, **options), repeats=1)
        work = f"{options['budget']} lesions of one agent's groups, {experiment}"
        work += " of 12 worlds" if experiment == "arena" else ""
        yield Figure(work, duration(seconds / n_agents), "", "")
