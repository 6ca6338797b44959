"""Lesions as a user of neat-python and Gymnasium would loop over them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import neat
import xarray as xr

CONFIG = Path(__file__).parents[2] / "tests/data/cartpole.cfg"


def configuration(*, recurrent: bool = False) -> Any:
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
    config = neat.Config(*kinds, neat.DefaultStagnation, str(CONFIG))
    config.genome_config.feed_forward = not recurrent
    return config


def network(genome: Any, config: Any, lesioned: Sequence[Any] = ()) -> Any:
    """``lesioned`` holds nodes, and connections as "source->target". They send 0."""
    forward = config.genome_config.feed_forward
    net = (neat.nn.FeedForwardNetwork if forward else neat.nn.RecurrentNetwork).create(
        genome, config
    )
    for target, *_, links in net.node_evals:
        links[:] = [
            (source, 0.0 if source in lesioned or f"{source}->{target}" in lesioned else weight)
            for source, weight in links
        ]
    return net


def episode(net: Any, world: Any, seed: int, silent: Sequence[int] = ()) -> float:
    """The return of one episode, in which the ``silent`` outputs read 0."""
    if hasattr(net, "reset"):
        net.reset()
    seen, total, ended = world.reset(seed=seed)[0], 0.0, False
    while not ended:
        outputs = net.activate(seen.tolist())
        for output in silent:
            outputs[output] = 0.0
        seen, reward, terminated, truncated, _ = world.step(outputs.index(max(outputs)))
        total, ended = total + reward, terminated or truncated
    return total


def sweep(
    genome: Any, config: Any, environment: str, table: xr.Dataset, seeds: Sequence[int]
) -> list[list[float]]:
    """The returns of each of one agent's configurations, for each seed."""
    world, ids, returns = gym.make(environment), table["element_id"].values, []
    for mask in table["intact"].values:
        lesioned = ids[mask == 0].tolist()
        net = network(genome, config, lesioned)
        silent = [key for key in net.output_nodes if key in lesioned]
        returns.append([episode(net, world, seed, silent) for seed in seeds])
    return returns
