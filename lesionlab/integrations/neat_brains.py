"""neat-python's genomes as the variables of the data model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import neat
import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.padding import stack_padded
from lesionlab.schema import described

Play = Callable[[Any], object]

# Kept on each genome, since a checkpoint holds the genomes but not the table of their ancestors.
_PARENTS = "lesionlab_parents"
_NEURON_TYPES = {
    "neuron_id": np.float64,
    "role": object,
    "input_lag": np.float32,
    "bias": np.float64,
    "response": np.float64,
    "activation_function": object,
    "aggregation": object,
}


@dataclass
class Record:
    """One genome's network. A neuron is a row of `_NEURON_TYPES`, and a link joins positions."""

    key: int
    fitness: float
    parents: Sequence[int]
    neurons: list[tuple[Any, ...]]
    links: list[tuple[int, int, float]]
    activation: Array | None
    species: float = np.nan

    @classmethod
    def of(cls, genome: Any, config: Any, recurrent: bool | None, play: Play | None) -> Self:
        if recurrent is None:
            recurrent = not config.genome_config.feed_forward
        kind = neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork
        net = kind.create(genome, config)
        incoming = {evaluation[0]: evaluation[-1] for evaluation in net.node_evals}
        used = {source for links in incoming.values() for source, _ in links}.union(incoming)
        hidden = sorted(used.difference(net.input_nodes, net.output_nodes))
        neurons = [(key, "input", 0, 0.0, 1.0, "", "") for key in net.input_nodes]
        for role, keys in (("output", net.output_nodes), ("internal", hidden)):
            for key in keys:
                gene = genome.nodes[key]
                function = gene.activation if key in incoming else ""
                parts = (gene.bias, gene.response, function, gene.aggregation)
                neurons.append((key, role, int(recurrent), *parts))
        place = {neuron[0]: position for position, neuron in enumerate(neurons)}
        links = [
            (place[source], place[target], weight)
            for target, sources in incoming.items()
            for source, weight in sources
        ]
        activation = None if play is None else _Watched(net, list(place)).during(play)
        fitness = np.nan if genome.fitness is None else float(genome.fitness)
        return cls(genome.key, fitness, getattr(genome, _PARENTS, ()), neurons, links, activation)

    @property
    def size(self) -> int:
        """Roughly the values that it holds, to which the other agents of a dataset are padded."""
        return len(self.neurons) ** 2 + (1000 if self.activation is None else self.activation.size)


class _Watched:
    """A network that notes its neurons' values at each step."""

    def __init__(self, net: Any, keys: list[int]) -> None:
        self._net, self._keys = net, keys
        self._is_recurrent = isinstance(net, neat.nn.RecurrentNetwork)
        self._trials: list[list[list[float]]] = [[]]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._net, name)

    def activate(self, inputs: Sequence[float]) -> Any:
        outputs = self._net.activate(inputs)
        values = self._net.values[self._net.active] if self._is_recurrent else self._net.values
        self._trials[-1].append([values.get(key, 0.0) for key in self._keys])
        return outputs

    def reset(self) -> None:
        if self._is_recurrent:
            self._net.reset()
        self._trials.append([])

    def during(self, play: Play) -> Array:
        """Activation over (trial, time, neuron)."""
        play(self)
        if not any(self._trials):
            raise InputError("play must call activate() on the network that it is given.")
        return stack_padded([np.array(trial, np.float32) for trial in self._trials if trial])


def keep_parents(population: Any, fitness: Mapping[int, float]) -> None:
    """Note each new genome's parents, first the fitter one, whose structure it inherits."""
    ancestors = getattr(population.reproduction, "ancestors", {})
    for key, genome in population.population.items():
        is_new = key not in fitness if fitness else not hasattr(genome, _PARENTS)
        if is_new and key in ancestors:
            # neat-python gives a tie to the second parent.
            parents = sorted(ancestors[key], key=lambda parent: fitness.get(parent, 0))
            setattr(genome, _PARENTS, tuple(reversed(parents)))


def as_dataset(records: Sequence[Record]) -> xr.Dataset:
    sizes = np.array([len(record.neurons) for record in records])
    exists = np.arange(sizes.max()) < sizes[:, None]
    columns = zip(*(neuron for record in records for neuron in record.neurons), strict=True)
    variables: dict[str, Any] = {}
    for (name, dtype), column in zip(_NEURON_TYPES.items(), columns, strict=True):
        values = np.full(exists.shape, "" if dtype is object else np.nan, dtype)
        values[exists] = column
        variables[name] = (("agent", "neuron"), values)

    weight = np.where(exists[:, :, None] & exists[:, None, :], 0.0, np.nan)
    wiring = weight.astype(np.float32)
    links = np.array([link for record in records for link in record.links]).reshape(-1, 3)
    owners = np.repeat(np.arange(len(records)), [len(record.links) for record in records])
    places = (owners, *links[:, :2].astype(np.intp).T)
    wiring[places], weight[places] = 1, links[:, 2]

    parents = [(*record.parents, np.nan, np.nan)[:2] for record in records]
    variables |= {
        "wiring": (("agent", "source", "target"), wiring),
        "weight": (("agent", "source", "target"), weight),
        "genome_id": ("agent", [record.key for record in records]),
        "fitness": ("agent", [record.fitness for record in records]),
        "parents": (("agent", "parent"), np.array(parents, float)),
    }
    if any(record.activation is not None for record in records):
        blank = np.empty((0, 0, sizes.max()))
        lives = [blank if each.activation is None else each.activation for each in records]
        activation = stack_padded(lives)
        variables["activation"] = (("agent", "trial", "time", "neuron"), activation)
    return described(xr.Dataset(variables).set_coords(["neuron_id", "genome_id"]))


def as_generations(records: Mapping[int, list[Record]]) -> xr.Dataset:
    agents = [record for generation in records.values() for record in generation]
    sizes = [len(generation) for generation in records.values()]
    scores = np.full((len(records), max(sizes)), np.nan)
    scores[np.arange(max(sizes)) < np.array(sizes)[:, None]] = [each.fitness for each in agents]
    return (
        as_dataset(agents)
        .drop_vars("agent")
        .assign(population_fitness=(("generation", "individual"), scores))
        .assign_coords(
            generation=list(records),
            birth=("agent", np.repeat(list(records), sizes), {"units": "generation"}),
            species=("agent", np.array([each.species for each in agents], float)),
        )
    )
