"""A figure's time includes writing a PNG. Two times in a cell are for a small and a large input:
20 and 30,000 agents, 10 and 100 neurons or elements, or 2 and 30 runs of 1,000 agents. A report is
set against the time that Matplotlib takes to save its finished figures."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab import plots
from lesionlab.plots import canvas, files
from lesionlab.plots.catalogue import supported_figures
from lesionlab.plots.courses import PAPER_MEASURES
from lesionlab.plots.stores import Store
from lesionlab.reporting.page import DOTS_PER_INCH
from scripts.benchmarks.timing import Figure, cpu_seconds, duration
from scripts.benchmarks.trends import cost, results

Drawings = dict[Callable[..., Any], tuple[Any, ...]]


def run(quick: bool) -> Iterator[Figure]:
    yield _against_matplotlib(results(300 if quick else 30_000).isel(run=0, drop=True))
    if quick:
        return
    sizes = {_of_agents: (20, 30_000), _of_one_brain: (10, 100), _of_runs: (2, 30)}
    for prepare, both in sizes.items():
        small, large = map(prepare, both)
        yield from (_row(draw, small[draw], large[draw]) for draw in small)
    with tempfile.TemporaryDirectory() as folder:
        yield from (_row(draw, data) for draw, data in _of_worlds(Path(folder)).items())
        for n_runs, n_agents, n_neurons in ((1, 20, 8), (1, 20, 100), (30, 20, 8), (1, 30_000, 6)):
            yield _report(Path(tempfile.mkdtemp(dir=folder)), n_runs, n_agents, n_neurons)


def brains(n_agents: int, n_neurons: int, seed: int = 0) -> xr.Dataset:
    """A line of descent with weights, lesions of each neuron and, if it is short, activity."""
    random = np.random.default_rng(seed)
    shape = (n_agents, n_neurons, n_neurons)
    weight = random.normal(size=shape) * (random.random(shape) < 3 / n_neurons)
    parents = [(), *((agent,) for agent in range(n_agents - 1))]
    run = ll.recording(weight=weight, birth=np.arange(n_agents), parents=parents)
    if n_agents <= 100:
        lives = random.normal(size=(n_agents, 200, n_neurons))
        for step in range(1, 200):
            lives[:, step] += np.tanh(np.einsum("ai,aij->aj", lives[:, step - 1], weight))
        run["activation"] = (("agent", "time", "neuron"), lives)
    drawn = random.random((6 * n_neurons, n_neurons)) < random.random((6 * n_neurons, 1))
    intact = np.vstack([np.ones(n_neurons), 1 - np.eye(n_neurons), np.zeros(n_neurons), drawn])
    scores = intact @ random.exponential(size=n_neurons) + 3 * intact[:, 0] * intact[:, 1]
    run["intact"] = (("configuration", "element"), intact)
    run["performance"] = (
        ("agent", "configuration"),
        random.normal(scores, 0.1, (n_agents, len(scores))),
    )
    return run.assign_coords(element=np.arange(n_neurons))


def _of_agents(count: int) -> Drawings:
    few = brains(20, 8)

    def repeated(result: xr.Dataset) -> xr.Dataset:
        many = result.isel(agent=np.arange(count) % 20)
        return many.assign_coords(agent=range(count), birth=("agent", np.arange(count)))

    fits = repeated(ll.fca(few))
    return {
        plots.contribution_history: (fits,),
        plots.descent: (fits, repeated(ll.lesion_effects(few))),
        plots.held_out_errors: (fits,),
        plots.robustness: (repeated(ll.robustness(few)),),
        plots.views: (repeated(ll.compare_views(few, ll.fca(few))),),
    }


def _of_one_brain(n_neurons: int) -> Drawings:
    brain = brains(1, n_neurons).isel(agent=0)
    fit = ll.fca(brain, order=2, compounds=8)
    synapses = fit.contribution.assign_coords(element=[f"{n}->{n + 1}" for n in range(n_neurons)])
    lives = np.random.default_rng(0).random((60, 200, n_neurons))
    trials = ll.recording(lives, dims=("trial", "time", "neuron"), stimulus=np.arange(60) % 2)
    sizes = [2 * n_neurons, 3 * n_neurons]
    return {
        plots.compound_contributions: (fit,),
        plots.contribution_parts: (fit,),
        plots.contributions: (fit,),
        plots.interaction_network: (fit,),
        plots.label_information: (ll.label_information(trials),),
        plots.learning_curves: (ll.learning_curve(brain, sizes=sizes, repeats=1),),
        plots.matrix: (ll.transfer_entropy(brain),),
        plots.networks: (ll.networks(brain),),
        plots.prediction_curve: (fit, brain),
        plots.raster: (brain,),
        plots.selection_errors: (fit,),
        plots.synapse_network: (synapses,),
        plots.weight_network: (brain,),
    }


def _of_runs(count: int) -> Drawings:
    pairs = results(1000, n_pairs=count // 2)
    scores = np.random.default_rng(0).random((count, 1000, 100))
    return {
        plots.comparison: (pairs,),
        plots.fitness: (xr.DataArray(scores, dims=("run", "generation", "individual")),),
        plots.population: (xr.DataArray(scores.reshape(count, -1), dims=("run", "step")),),
        plots.trends: (pairs,),
    }


def _of_worlds(folder: Path) -> Drawings:
    forager = ll.forager_agent(np.ones((15, 10)))
    world = ll.evolve("ecology", folder / "ecology.zarr", steps=200, record_every=50)
    return {plots.forager_world: (ll.forager_life(forager),), plots.ecology_map: (world,)}


def _row(draw: Callable[..., Any], *inputs: tuple[Any, ...]) -> Figure:
    times = (duration(_drawn(partial(draw, *data))) for data in inputs)
    return Figure(f"`plots.{draw.__name__}`", ", ".join(times), "", "")


def _drawn(draw: Callable[[], Any]) -> float:
    with canvas.offscreen():
        return cpu_seconds(
            lambda: files.render(canvas.figure_of(draw()), io.BytesIO(), "png"), repeats=1
        )


def _report(folder: Path, n_runs: int, n_agents: int, n_neurons: int) -> Figure:
    for number in range(n_runs):
        path, attrs = folder / "runs" / f"{number}.zarr", {"condition": "ab"[number % 2]}
        with ll.ArchiveWriter(path, attrs=attrs) as writer:
            writer.append(brains(n_agents, n_neurons, number))
    only = ["topology", "fca", "lesion_effects"] if n_agents > 100 else None
    ll.analyse(folder / "runs", store := folder / "results.zarr", only=only, topology={"nulls": 2})
    figures = [figure for _, figure in supported_figures(Store(store))]
    options: dict[str, Any] = {"format": "png", "dpi": DOTS_PER_INCH}
    floor = cpu_seconds(
        lambda: [one.savefig(io.BytesIO(), **options) for one in figures], repeats=1
    )
    ours = cpu_seconds(lambda: ll.report(store, folder / "a.html", overwrite=True), repeats=1)
    size = f"{n_runs} x {n_agents:,} agents of {n_neurons} neurons"
    return cost(f"`report` of {size}, {len(figures)} figures", ours, "saving them", floor)


def _against_matplotlib(data: xr.Dataset) -> Figure:
    data = data[list(PAPER_MEASURES)]
    course = ll.trend(data, block=max(data.sizes["agent"] // 30, 1))
    time, tables = course.birth.values, [measure.values for measure in course.values()]

    def bare() -> None:
        figure = matplotlib.figure.Figure((7.2, 5.4), layout="constrained")
        for ax, name, table in zip(figure.subplots(2, 2).flat, course, tables, strict=True):
            for network, (mean, error, *_) in enumerate(table.transpose(1, 2, 0)):
                ax.plot(time, mean, marker="o", label=f"network {network}")
                ax.fill_between(time, mean - error, mean + error, alpha=0.2)
            ax.set(xlabel="time of birth (step)", ylabel=name)
        figure.legend(handles=ax.lines, loc="outside lower center", ncols=3)
        figure.savefig(io.BytesIO(), format="png", dpi=files.DOTS_PER_INCH)

    work = f"The figure of trends, from {data.sizes['agent']:,} agents"
    return cost(work, _drawn(data.lesionlab.plot.trends), "bare Matplotlib", cpu_seconds(bare))
