"""The functions that take one table, graph or model, and have no lazy form. Each is timed in CPU
time at a tiny, a usual and a ten-times size. The model that is lesioned costs next to nothing."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import lesionlab as ll
from scripts.benchmarks import inputs
from scripts.benchmarks.timing import Figure, cpu_seconds, duration

Call = Callable[[], object]


def model(intact: NDArray[np.float64]) -> float:
    return float(intact.sum() + intact[0] * intact[1])


def recording(agents: int, _: Path) -> Call:
    lives = [np.zeros((200 - agent % 100, 40), np.float32) for agent in range(agents)]
    return partial(ll.recording, lives, dims=("time", "neuron"))


def _results(agents: int, path: Path) -> Path:
    with ll.ArchiveWriter(path) as writer:
        writer.fill(partial(inputs.synthetic_agents, (4, 20)), range(agents))
    ll.analyse(path, results := path.with_suffix(".results"))
    return results


def open_results(agents: int, path: Path) -> Call:
    results = _results(agents, path)
    return lambda: ll.open_results(results).load()


def findings(agents: int, path: Path) -> Call:
    return partial(ll.findings, _results(agents, path))


def to_igraph(neurons: int, _: Path) -> Call:
    return partial(ll.to_igraph, inputs.even_brains(neurons, 1, range(1)).weight, directed=True)


def lesion_table(elements: int, _: Path) -> Call:
    table = inputs.lesion_tables(elements, range(1))
    return partial(ll.lesion_table, table.intact.values, table.performance.values[0])


def read_lesion_table(elements: int, path: Path) -> Call:
    inputs.write_table(elements, path := path.with_suffix(".csv"))
    return partial(ll.read_lesion_table, path, ones="intact")


def suggest_lesions(elements: int, _: Path) -> Call:
    table = inputs.lesion_tables(elements, range(1)).isel(agent=0, configuration=slice(0, None, 2))
    return partial(ll.suggest_lesions, table)


def run_lesions(elements: int, _: Path) -> Call:
    return partial(ll.run_lesions, model, elements, design="random", budget=2 * elements)


def sample_shapley(elements: int, _: Path) -> Call:
    return partial(ll.sample_shapley, model, elements)


def forager_agent(neurons: int, _: Path) -> Call:
    return partial(ll.forager_agent, np.ones((neurons + 5, neurons)), neurons=neurons)


def forager_evaluator(neurons: int, path: Path) -> Call:
    forager = forager_agent(neurons, path)()
    return lambda: ll.forager_evaluator(forager, worlds=100)(np.ones(neurons))  # type: ignore[arg-type]


def ecology_snapshot(steps: int, path: Path) -> Call:
    return partial(ll.ecology_snapshot, ll.evolve("ecology", path, steps=steps, record_every=100))


_AGENTS, _ELEMENTS = ("agents", (1, 128, 1280)), ("elements", (2, 30, 300))
CALLS: dict[Callable[[int, Path], Call], tuple[str, tuple[int, ...]]] = {
    recording: _AGENTS,
    open_results: _AGENTS,
    findings: _AGENTS,
    to_igraph: ("neurons", (2, 100, 1000)),
    lesion_table: _ELEMENTS,
    read_lesion_table: _ELEMENTS,
    suggest_lesions: _ELEMENTS,
    run_lesions: _ELEMENTS,
    sample_shapley: _ELEMENTS,
    forager_agent: ("neurons", (5, 10, 40)),
    forager_evaluator: ("neurons", (5, 10, 40)),
    ecology_snapshot: ("steps", (1, 100, 1000)),
}


def run(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for prepare, (unit, sizes) in CALLS.items():
            name = prepare.__name__
            calls = (prepare(n, Path(folder, f"{name}-{n}")) for n in sizes[: 1 if quick else None])
            times = ", ".join(duration(cpu_seconds(call, repeats=1)) for call in calls)
            yield Figure(f"`{name}`, {unit} {sizes}", times, "", "")
