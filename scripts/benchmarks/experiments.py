"""Lesion sweeps of evolved NEAT champions in Gymnasium.

The peer is `scripts/baselines/neat_lesions.py`, a plain loop over neat-python's networks and one
environment. Both sides run the same configurations from the same ten seeds, and must give the same
returns. lesionlab's time is that of a whole call of `lesion`. CartPole steps in Gymnasium's array
form; the last row gives it as a function, so that it runs in separate environments, as others do.
"""

import random
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import lesionlab as ll
from scripts.benchmarks.timing import Figure, cpu_seconds, speedup

PEER = "neat-python and Gymnasium"
CARTPOLE = "CartPole-v1"


def run(quick: bool) -> Iterator[Figure]:
    if not (find_spec("neat") and find_spec("gymnasium")):
        return
    import gymnasium as gym

    generations, episodes = (1, 1) if quick else (12, 10)
    forward = _champion(False, generations)
    yield _sweep("neurons", forward, CARTPOLE, episodes, "10x")
    if not quick:
        yield _sweep("synapses", forward, CARTPOLE, episodes, "10x")
        yield _sweep("neurons", _champion(True, generations), CARTPOLE, episodes, "10x")
        yield _sweep("neurons", forward, partial(gym.make, CARTPOLE), episodes)


def _champion(recurrent: bool, generations: int) -> tuple[Any, Any]:
    import gymnasium as gym
    import neat

    from scripts.baselines import neat_lesions as plain

    def evaluate(genomes: Any, config: Any) -> None:
        for _, genome in genomes:
            genome.fitness = plain.episode(
                plain.network(genome, config), world, random.randrange(999)
            )

    random.seed(0)
    world, config = gym.make(CARTPOLE), plain.configuration(recurrent=recurrent)
    population = neat.Population(config)
    population.run(evaluate, generations)
    evaluate(last := list(population.population.items()), config)
    return max((genome for _, genome in last), key=lambda genome: genome.fitness), config


def _sweep(
    elements: str, champion: tuple[Any, Any], environment: Any, episodes: int, target: str = ""
) -> Figure:
    from lesionlab.integrations.gymnasium import GymnasiumModel
    from lesionlab.integrations.neat import brains
    from scripts.baselines import neat_lesions as plain

    genome, config = champion
    agent = brains({genome.key: genome}, config).isel(agent=0)
    model = GymnasiumModel(environment, episodes=episodes)
    lesion = partial(ll.lesion, agent, model=model, elements=elements)
    table, returns = lesion(), list[Any]()
    loop = partial(plain.sweep, genome, config, CARTPOLE, table, range(episodes))
    theirs = cpu_seconds(lambda: returns.append(loop()), repeats=1)
    np.testing.assert_array_equal(np.mean(returns[0], axis=1), table["performance"])
    kind = "feed-forward" if config.genome_config.feed_forward else "recurrent"
    work = (
        f"CartPole champion ({kind}, best return {table['performance'].max().item():.0f}), "
        f"{table.sizes['configuration']} configurations of {table.sizes['element']} {elements}"
        f"{'' if isinstance(environment, str) else ', separate environments'}"
    )
    return speedup(work, cpu_seconds(lesion), PEER, theirs, target)
