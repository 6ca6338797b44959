"""The last resort of population control: agents made from nothing, or from the best of the dead."""

import numpy as np

from lesionlab.worlds.ecology.genome import Genetics, Genome
from lesionlab.worlds.ecology.records import Record

_N_BEST = 30
_TOURNAMENT = 3


def heuristic_fitness(body: Record) -> float:
    """Polyworld's score of a life. It selects nothing unless agents have to be created."""
    deeds = 0.1 * body["eaten"] + 2500 * body["matings"] + 25 * body["age"]
    deeds += 0.1 * body["travelled"] / body["top_speed"]
    return float(deeds / body["lifespan"] + 5 * body["energy"] / body["capacity"])


class Creator:
    """Remembers the fittest of the dead, and makes the genomes of created agents."""

    def __init__(self, genetics: Genetics) -> None:
        self._genetics = genetics
        self.fitness = np.full(_N_BEST, -np.inf)
        self.genomes = np.zeros((_N_BEST, genetics.n_genes), np.uint8)
        self.n_created = np.zeros(1, np.int64)

    def remember(self, fitness: float, genome: Genome) -> None:
        worst = self.fitness.argmin()
        if fitness > self.fitness[worst]:
            self.fitness[worst], self.genomes[worst] = fitness, genome

    def next_genome(self, rng: np.random.Generator) -> Genome:
        self.n_created += 1
        if np.isinf(self.fitness).any() or self.n_created[0] % 2:
            return self._genetics.random_genome(rng)
        if self.n_created[0] % 100 == 0:
            return self.genomes[self.fitness.argmax()]
        tournaments = rng.choice(_N_BEST, (2, _TOURNAMENT), replace=False)
        mother, father = (
            self.genomes[rivals[self.fitness[rivals].argmax()]] for rivals in tournaments
        )
        return self._genetics.child_genome(mother, father, rng)
