"""The genetic algorithm. A generation is a pure function of the one before it and of the seed."""

from dataclasses import dataclass

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.core.streams import derive_seed
from lesionlab.worlds.forager.encoding import SENSORS
from lesionlab.worlds.forager.settings import ForagerSettings
from lesionlab.worlds.forager.simulation import batches, draw_worlds, live, mean_fitness

# A generation's own scores rest on a few lives, so its champion is found by heats on new worlds:
# (worlds, how many go through).
_HEATS = ((64, 6), (1000, 1))


@dataclass(frozen=True)
class Lineage:
    """One start of a run. Populations are int8 weights over (individual, source, neuron)."""

    settings: ForagerSettings
    seed: int

    def founders(self) -> Array:
        settings = self.settings
        shape = (settings.population, settings.neurons + len(SENSORS) + 1, settings.neurons)
        rng = np.random.default_rng(derive_seed(self.seed, "founders"))
        limit = settings.initial_weight
        population = rng.integers(-limit, limit, shape, np.int8, endpoint=True)
        population[:, -1] *= settings.bias
        return population

    def advance(self, population: Array, generations: range) -> tuple[Array, Array]:
        """The population after these generations, and the fitness of everyone in them."""
        fitness = np.empty((len(generations), len(population)), np.float32)
        for row, generation in zip(fitness, generations, strict=True):
            scores = self.scores(population, generation)
            row[:] = scores / (count_lives(self.settings, generation) * self.settings.food)
            population, _ = self.offspring(population, scores, generation)
        return population, fitness

    def descend(self, population: Array, generations: range) -> tuple[Array, Array]:
        """The population after these generations, and each one's ancestor by first parents."""
        ancestors = np.arange(len(population), dtype=np.int32)
        for generation in generations:
            scores = self.scores(population, generation)
            population, firsts = self.offspring(population, scores, generation)
            ancestors = ancestors[firsts]
        return population, ancestors

    def scores(self, population: Array, generation: int) -> Array:
        """Each individual's net items over the generation's worlds."""
        settings, lives = self.settings, count_lives(self.settings, generation)
        seed = derive_seed(self.seed, "worlds", generation)
        if settings.shared_worlds:
            return live(population, draw_worlds(settings, seed, lives))[:, 0]
        totals = [
            live(
                population[first : first + size],
                draw_worlds(settings, seed, size * lives, first=first * lives),
                shared=False,
            )
            for first, size in batches(settings, len(population), worlds_each=lives)
        ]
        return np.concatenate(totals)[:, 0]

    def offspring(self, population: Array, scores: Array, generation: int) -> tuple[Array, Array]:
        """The children, and the first parent of each."""
        from lesionlab.worlds.forager.breeding_kernels import breed

        settings = self.settings
        parents = np.require(population, np.int8, ["C", "W"]).reshape(len(population), -1)
        children, firsts = np.empty_like(parents), np.empty(len(parents), np.int32)
        proportional = settings.selection == "proportional"
        if proportional:
            scores = np.cumsum(np.maximum(scores, 0) if scores.max() > 0 else np.ones_like(scores))
        breed(
            derive_seed(self.seed, "breeding", generation),
            parents,
            np.ascontiguousarray(scores),
            0 if proportional else settings.tournament,
            settings.crossover,
            settings.mutation_rate,
            settings.mutation_size,
            parents.shape[1] - (0 if settings.bias else settings.neurons),
            children,
            firsts,
        )
        return children.reshape(population.shape), firsts

    def champion(self, population: Array, generation: int) -> int:
        rivals = np.arange(len(population))
        for worlds, places in _HEATS:
            seed = derive_seed(self.seed, "heat", generation, worlds)
            fitness = mean_fitness(population[rivals], self.settings, seed, worlds)
            rivals = rivals[np.argsort(-fitness, kind="stable")[:places]]
        return int(rivals[0])


def count_lives(settings: ForagerSettings, generation: int) -> int:
    late = settings.generations - generation <= round(settings.late_share * settings.generations)
    return settings.late_worlds if late else settings.worlds
