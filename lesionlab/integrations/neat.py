"""Archive the evolutions of neat-python."""

import atexit
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from types import TracebackType
from typing import Any, Self

import neat
import numpy as np
import xarray as xr

from lesionlab.archive.opening import open_archive
from lesionlab.archive.writing.writer import ArchiveWriter, Mode
from lesionlab.core.errors import InputError, StoreError, check_count
from lesionlab.integrations.neat_brains import (
    Play,
    Record,
    as_dataset,
    as_generations,
    keep_parents,
)
from lesionlab.lesions.experiments.logbook import open_unfinished
from lesionlab.schema import to_json

# A commit costs as much as a generation of a quick task, so several generations share one.
_SECONDS_BETWEEN_COMMITS = 10.0
_MOST_VALUES_WAITING = 2**23
# Brains are small and many, so fewer and smaller chunks than usual are quicker to write.
_AGENTS_A_BLOCK = 128
_SPARE_NEURONS = 16


def brains(
    genomes: Any, config: Any, *, recurrent: bool | None = None, play: Play | None = None
) -> xr.Dataset:
    """The networks that neat-python makes of some genomes, as a dataset.

    Disabled connections, and nodes that neat-python leaves out of the network, are left out.

    Parameters
    ----------
    genomes
        One genome, a list or mapping of them, a list of ``(key, genome)``, or a ``Population``.
    config
        Their ``neat.Config``.
    recurrent
        Whether they run as ``RecurrentNetwork`` or as ``FeedForwardNetwork``. By default the
        config's ``feed_forward`` decides.
    play
        A function that runs the network that it is given, whose activity is then recorded. Each
        ``net.reset()`` begins a new trial.

    Returns
    -------
    Over ``agent``: ``wiring``, ``weight``, each neuron's ``neuron_id``, ``role``, ``bias``,
    ``response``, ``activation_function``, ``aggregation`` and ``input_lag``, and ``genome_id``,
    ``fitness`` and ``parents``. Neurons come in the order of inputs, outputs and hidden nodes.
    """
    genomes = getattr(genomes, "population", genomes)
    genomes = [genomes] if hasattr(genomes, "connections") else genomes
    genomes = list(genomes.values() if isinstance(genomes, Mapping) else genomes)
    genomes = [each[1] if isinstance(each, tuple) else each for each in genomes]
    if not genomes or not all(hasattr(each, "connections") for each in genomes):
        raise InputError("genomes must be neat-python genomes, or a Population.")
    with _own_randomness():
        return as_dataset([Record.of(each, config, recurrent, play) for each in genomes])


class ArchiveReporter(neat.reporting.BaseReporter):  # type: ignore[misc]
    """Archive every generation of a population, while it runs within a ``with`` block.

    Each genome of each generation becomes an agent, with what `brains` gives, its generation as
    ``birth``, and its ``species``. Generations are committed every ten seconds, after each of
    neat-python's checkpoints, and at the end of the block, even if that is an error.

    Parameters
    ----------
    population
        A ``neat.Population``. The reporter adds itself to it.
    path
        Where to write the archive.
    play
        A function that runs the network that it is given, as your fitness function does. Each
        ``net.reset()`` begins a new trial. Without it no activity is recorded.
    recorded
        How many of each generation's fittest are given to ``play``. None means all.
    recurrent
        As for `brains`.
    mode
        As for `ArchiveWriter`. Use ``"append"`` for a population restored from a checkpoint.
    attrs
        Facts about the run, such as ``condition`` and ``seed``. The config is kept as ``settings``.

    Examples
    --------
    ::

        with ArchiveReporter(population, "run.zarr", play=balance):
            population.run(eval_genomes, 50)
    """

    def __init__(
        self,
        population: Any,
        path: str | PathLike[str],
        *,
        play: Play | None = None,
        recorded: int | None = 1,
        recurrent: bool | None = None,
        mode: Mode = "create",
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(population, neat.Population):
            raise InputError(f"Expected a neat.Population, not {type(population).__name__}.")
        if recorded is not None:
            check_count("recorded", recorded, minimum=0)
        self._population, self._path = population, path
        self._play, self._recorded, self._recurrent = play, recorded, recurrent
        layout = population.config.genome_config
        neurons = layout.num_inputs + layout.num_outputs + layout.num_hidden + _SPARE_NEURONS
        self._writer = ArchiveWriter(
            path,
            mode=mode,
            attrs=_facts(population.config, attrs),
            block_size=_AGENTS_A_BLOCK if neurons <= 64 else None,
            tiles={"neuron": neurons},
        )
        self._stored = _stored_fitness(path) if self._writer.sizes else {}
        self._waiting: dict[int, list[Record]] = {}
        self._fitness: dict[int, float] = {}
        self._last_generation = -1
        self._last_commit = time.monotonic()
        # First in line, so that a checkpoint of the same generation holds the genomes' parents.
        population.reporters.reporters.insert(0, self)
        atexit.register(self._commit)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        atexit.unregister(self._commit)
        reporters = self._population.reporters.reporters
        reporters[:] = [each for each in reporters if each is not self]
        with self._writer:
            self._commit()
            if error is not None:
                raise error  # The writer then leaves the archive marked as unfinished.

    def close(self) -> None:
        """Commit what is waiting and finish the archive, as the end of a ``with`` block does."""
        self.__exit__(None, None, None)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # neat-python pickles its reporters into checkpoints, which must not hold an open archive.
        return neat.reporting.BaseReporter, ()

    def start_generation(self, generation: int) -> None:
        reporters = self._population.reporters.reporters
        if any(getattr(r, "last_generation_checkpoint", -1) >= generation - 1 for r in reporters):
            self._commit()

    def post_evaluate(self, config: Any, population: Any, species: Any, best_genome: Any) -> None:
        self._add(self._population)

    def end_generation(self, config: Any, population: Any, species_set: Any) -> None:
        keep_parents(self._population, self._fitness)

    def _add(self, population: Any) -> None:
        generation, genomes = population.generation, list(population.population.values())
        # After a solution, neat-python does not count on, and another run repeats its generation.
        if generation <= self._last_generation:
            return
        keep_parents(population, {})
        fitness = np.array([genome.fitness for genome in genomes], float)
        self._fitness = dict(zip(population.population, fitness, strict=True))
        if generation <= max(self._stored, default=-1):
            self._check_same_course(generation, fitness)
            return
        fittest = set(np.argsort(-fitness, kind="stable")[: self._recorded].tolist())
        with _own_randomness():
            records = [
                Record.of(
                    genome, population.config, self._recurrent, self._play if n in fittest else None
                )
                for n, genome in enumerate(genomes)
            ]
        for record in records:
            record.species = population.species.genome_to_species.get(record.key, np.nan)
        self._waiting[generation], self._last_generation = records, generation
        is_due = time.monotonic() - self._last_commit > _SECONDS_BETWEEN_COMMITS
        largest = max(record.size for record in records)
        if is_due or largest * sum(map(len, self._waiting.values())) >= _MOST_VALUES_WAITING:
            self._commit()

    def _check_same_course(self, generation: int, fitness: Any) -> None:
        stored = self._stored.get(generation, np.empty(0))
        if not np.array_equal(stored[~np.isnan(stored)], fitness[~np.isnan(fitness)]):
            raise StoreError(
                f"{self._path} holds generations up to {max(self._stored)}, and this population's "
                f"generation {generation} is not among them. Restore a later checkpoint, or "
                "archive this course of evolution under another path."
            )

    def _commit(self) -> None:
        if self._waiting:
            self._writer.append(as_generations(self._waiting))
        self._waiting, self._last_commit = {}, time.monotonic()


def archive_population(
    population: Any,
    path: str | PathLike[str],
    *,
    evaluate: Callable[[list[tuple[int, Any]], Any], object] | None = None,
    play: Play | None = None,
    recorded: int | None = None,
    recurrent: bool | None = None,
    mode: Mode = "create",
    attrs: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """Archive populations that you have loaded, such as neat-python's checkpoints.

    A checkpoint is a pickle, which can run any code, so lesionlab never opens one: load those that
    you trust with ``neat.Checkpointer.restore_checkpoint``.

    Parameters
    ----------
    population
        A ``neat.Population``, or a list of them from different generations of one run.
    path
        Where to write the archive.
    evaluate
        Your fitness function, as for ``Population.run``. A checkpoint is saved before its genomes
        are scored, so without it most have no fitness.
    play, recorded, recurrent, mode, attrs
        As for `ArchiveReporter`, but by default ``play`` is given every genome.

    Returns
    -------
    The archive, opened lazily.
    """
    populations = list(population) if isinstance(population, Sequence) else [population]
    if not populations or not all(isinstance(each, neat.Population) for each in populations):
        raise InputError(
            "Expected a neat.Population or a list of them. Load a checkpoint that you trust with "
            "neat.Checkpointer.restore_checkpoint."
        )
    if len({each.generation for each in populations}) < len(populations):
        raise InputError("Two populations are of the same generation. Give each run its archive.")
    with ArchiveReporter(
        populations[0],
        path,
        play=play,
        recorded=recorded,
        recurrent=recurrent,
        mode=mode,
        attrs=attrs,
    ) as reporter:
        for each in sorted(populations, key=lambda each: each.generation):
            if evaluate is not None:
                evaluate(list(each.population.items()), each.config)
            reporter._add(each)
    return open_archive(path)


def _stored_fitness(path: str | PathLike[str]) -> dict[int, Any]:
    archive = open_unfinished(path)
    if "population_fitness" not in archive:
        raise StoreError(f"{path} does not hold generations. Choose another path.")
    scores = archive["population_fitness"]
    return dict(zip(scores["generation"].values.tolist(), scores.values, strict=True))


def _facts(config: Any, attrs: Mapping[str, Any] | None) -> dict[str, Any]:
    parts = ("genome", "species_set", "stagnation", "reproduction")
    sections = [config, *(getattr(config, f"{part}_config") for part in parts)]
    settings = {
        name: value
        for section in sections
        for name, value in vars(section).items()
        if isinstance(value, int | float | str) and not name.startswith("_")
    }
    seed = {"seed": settings.pop("seed")} if "seed" in settings else {}
    return {"model": "neat", "settings": to_json(settings), **seed, **(attrs or {})}


@contextmanager
def _own_randomness() -> Iterator[None]:
    """Recording must not change the course of evolution by drawing from its generators."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
