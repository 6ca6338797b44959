"""Evolve foragers into an archive.

With several starts there are two passes. The first runs every start and keeps only populations.
The second runs the winner again, which gives the same generations, and records it. So the archive
is one history, and neither memory nor a checkpoint grows with the length of the run. To record
the last champion's line, a pass between the two finds its ancestors.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from os import PathLike
from typing import Any, Literal

import numpy as np
import xarray as xr

from lesionlab.archive.opening import open_archive
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.core.aliases import Array
from lesionlab.core.errors import check_count
from lesionlab.core.parallel import run_in_order
from lesionlab.core.progress import progress_bar
from lesionlab.core.streams import derive_seed
from lesionlab.schema import described, to_json
from lesionlab.worlds.forager.agents import anatomy
from lesionlab.worlds.forager.experiments import lesion_foragers
from lesionlab.worlds.forager.genetics import Lineage, count_lives
from lesionlab.worlds.forager.settings import ForagerSettings, gather_settings
from lesionlab.worlds.forager.simulation import draw_worlds, mean_fitness, recorded
from lesionlab.worlds.options import SettingsSource

# A checkpoint follows each stretch of about this many agent-steps, which take a few seconds.
_STEPS_A_STRETCH = 10**9
_MOST_SCORES_A_STRETCH = 2**22
_SELECTION_WORLDS = 5000

Stretch = tuple[range, Array, Array | None, Array]


def evolve_forager(
    path: str | PathLike[str],
    *,
    seed: int = 0,
    settings: SettingsSource = None,
    preset: Literal["tuned", "paper"] = "tuned",
    overwrite: bool = False,
    **overrides: Any,
) -> xr.Dataset:
    """Evolve foragers, and archive every generation's fitness and champions along the way.

    The world is that of Segev, Aharonov, Meilijson and Ruppin, "High-dimensional analysis of
    evolutionary autonomous agents", section 2. The same call resumes a run that was stopped, and
    the result depends neither on that nor on the number of workers.

    Parameters
    ----------
    path
        Where to write the archive.
    seed
        For the founders, the worlds and the breeding.
    preset
        ``"tuned"``, a recipe that reliably reaches the paper's fitness, or ``"paper"``.
    settings, **overrides
        Changes to the preset: a mapping or a TOML file, and single settings, which win.
    overwrite
        Whether to replace what is at ``path``.

    Returns
    -------
    The archive, opened lazily. Its last agent is the champion of the last generation.

    Examples
    --------
    >>> sizes = {"generations": 10, "population": 20, "champions": 2, "lesion_worlds": 10}
    >>> run = evolve_forager("run.zarr", **sizes)
    >>> run.birth.values.tolist(), run.population_fitness.shape
    ([0, 9], (10, 20))
    """
    chosen = gather_settings(preset, settings, overrides)
    check_count("seed", seed, minimum=0)
    attrs = {"model": "forager", "settings": to_json(chosen.model_dump()), "seed": int(seed)}
    lineages = [Lineage(chosen, derive_seed(seed, "start", n)) for n in range(chosen.starts)]
    with JobWriter(path, attrs, overwrite=overwrite) as writer:
        state = writer.checkpoint or {}
        if "winner" not in state:
            state = _search(writer, lineages, state, seed)
        winner = lineages[int(state["winner"])]
        if chosen.record == "line" and "line" not in state:
            state = _trace(writer, winner, state)
        _record(writer, winner, state, attrs)
        writer.update_attrs(start=int(state["winner"]))
        if len(lineages) > 1:
            writer.update_attrs(start_fitness=to_json(state["start_fitness"]))
    return open_archive(path)


def champion_generations(settings: ForagerSettings) -> list[int]:
    """The generations whose champions are kept: closer together early, when change is fastest."""
    count = min(settings.champions, settings.generations)
    share = np.linspace(1, 0, count)[::-1]
    extra = np.round(share**2 * (settings.generations - count)).astype(int)
    return (np.arange(count) + extra).tolist()


def _stretches(settings: ForagerSettings, start: int, stop: int) -> Iterator[range]:
    while start < stop:
        steps = settings.population * count_lives(settings, start) * settings.steps
        length = max(
            1, min(_STEPS_A_STRETCH // steps, _MOST_SCORES_A_STRETCH // settings.population)
        )
        yield range(start, min(start + length, stop))
        start += length


def _search(
    writer: ArchiveWriter, lineages: list[Lineage], state: dict[str, Array], seed: int
) -> dict[str, Array]:
    """Run every start to its last generation, and return the state that names the best."""
    settings, last = lineages[0].settings, lineages[0].settings.generations - 1
    fitness = np.zeros(1)
    if len(lineages) > 1:
        done = int(state.get("generation", 0))
        populations = list(state["populations"]) if state else [n.founders() for n in lineages]
        with progress_bar("trying starts", total=last, unit="generations", done=done) as bar:
            for stretch in _stretches(settings, done, last):
                starts = list(zip(lineages, populations, strict=True))
                populations = list(run_in_order(partial(_advance, generations=stretch), starts))
                state = {"populations": np.array(populations), "generation": np.array(stretch.stop)}
                writer.append(None, checkpoint=state)
                bar.update(len(stretch))
        champions = [p[n.champion(p, last)] for n, p in zip(lineages, populations, strict=True)]
        contest = derive_seed(seed, "contest")
        fitness = mean_fitness(np.array(champions), settings, contest, _SELECTION_WORLDS)
    return {"winner": np.array(fitness.argmax()), "start_fitness": fitness}


def _advance(start: tuple[Lineage, Array], *, generations: range) -> Array:
    return start[0].advance(start[1], generations)[0]


def _trace(writer: ArchiveWriter, lineage: Lineage, state: dict[str, Array]) -> dict[str, Array]:
    """Add the ``line``: which individual of each kept generation the last champion comes from."""
    settings = lineage.settings
    kept, done = champion_generations(settings), int(state.get("generation", 0))
    population = state["population"] if done else lineage.founders()
    # For each individual of a kept generation, its ancestor in the one kept before.
    everyone = np.arange(settings.population, dtype=np.int32)
    ancestors = np.array(state["ancestors"] if done else [everyone] * len(kept))
    with progress_bar("tracing the line", total=kept[-1], unit="generations", done=done) as bar:
        for stretch in _stretches(settings, done, kept[-1]):
            cuts = sorted({stretch.start, stretch.stop, *filter(stretch.__contains__, kept)})
            for start, stop in pairwise(cuts):
                population, earlier = lineage.descend(population, range(start, stop))
                row = bisect_left(kept, stop)
                ancestors[row] = ancestors[row][earlier]
            reached = {"population": population, "ancestors": ancestors, "generation": stop}
            writer.append(None, checkpoint=state | {n: np.array(v) for n, v in reached.items()})
            bar.update(len(stretch))
    line = [lineage.champion(population, kept[-1])]
    for row in ancestors[:0:-1]:
        line.append(row[line[-1]])
    return {name: state[name] for name in ("winner", "start_fitness")} | {"line": np.flip(line)}


def _record(
    writer: ArchiveWriter, lineage: Lineage, state: dict[str, Array], attrs: dict[str, Any]
) -> None:
    """Evolve one lineage here, while workers study its champions."""
    done, total = writer.sizes.get("generation", 0), lineage.settings.generations
    history = _history(lineage, state["population"] if done else lineage.founders(), done)
    with progress_bar("recording", total=total, unit="generations", done=done) as bar:
        describe = partial(_describe, lineage, state.get("line"), attrs)
        for block, population in run_in_order(describe, history):
            writer.append(block, checkpoint=state | {"population": population})
            bar.update(block.sizes["generation"])


def _history(lineage: Lineage, population: Array, done: int) -> Iterator[Stretch]:
    """Generations, their fitness, the last of them if its champion is kept, and the next one."""
    settings = lineage.settings
    kept = [generation for generation in champion_generations(settings) if generation >= done]
    for previous, generation in pairwise([done - 1, *kept]):
        for stretch in _stretches(settings, previous + 1, generation + 1):
            last, earlier = lineage.advance(population, stretch[:-1])
            population, latest = lineage.advance(last, stretch[-1:])
            rivals = last if stretch[-1] == generation else None
            yield stretch, np.concatenate([earlier, latest]), rivals, population


def _describe(
    lineage: Lineage, line: Array | None, attrs: dict[str, Any], stretch: Stretch
) -> tuple[xr.Dataset, Array]:
    generations, fitness, rivals, population = stretch
    block = xr.Dataset(
        {"population_fitness": (("generation", "individual"), fitness)},
        {"generation": np.array(generations)},
    )
    if rivals is not None:
        generation = generations[-1]
        number = champion_generations(lineage.settings).index(generation)
        chosen = lineage.champion(rivals, generation) if line is None else line[number]
        agent = _champion(rivals[chosen], lineage.settings, attrs)
        if line is not None:
            agent["parents"] = (("agent", "parent"), [[number - 1.0 if number else np.nan]])
        birth = ("agent", [generation], {"units": "generation"})
        block = block.merge(agent.assign_coords(agent=[number], birth=birth))
    return described(block).drop_attrs(deep=False), population


def _champion(weights: Array, settings: ForagerSettings, attrs: dict[str, Any]) -> xr.Dataset:
    """All that the archive holds of one agent. Every champion is tested on the same worlds."""
    seed = attrs["seed"]
    agent = anatomy(weights[None]).assign_attrs(attrs)
    worlds = draw_worlds(settings, derive_seed(seed, "trials"), settings.trials)
    activation = recorded(weights, worlds)[None].astype(np.float32)
    fitness = mean_fitness(weights[None], settings, derive_seed(seed, "test"), settings.test_worlds)
    table = lesion_foragers(agent, seed=seed)
    return agent.assign(table.drop_vars("status").data_vars).assign(
        activation=xr.Variable(
            ("agent", "trial", "time", "neuron"), activation, encoding={"dtype": "int8"}
        ),
        fitness=("agent", fitness),
        n_neurons=("agent", [agent.sizes["neuron"]]),
        n_steps=("agent", [settings.steps]),
    )
