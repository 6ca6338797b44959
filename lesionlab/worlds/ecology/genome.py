"""What the genes mean, the seed genome, and how two genomes make a third."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lesionlab.brains.lives import INTERNAL, PAPER_INPUTS, PAPER_OUTPUTS
from lesionlab.core.aliases import Floats
from lesionlab.worlds.ecology.records import AGENT, SIGHT, Record
from lesionlab.worlds.ecology.settings import EcologySettings

Genome = NDArray[np.uint8]

MUTATION_RATE, CROSSOVER_POINTS, LIFESPAN, IDENTITY, STRENGTH, SIZE, TOP_SPEED, SHARE = range(8)
_N_BODY_GENES = 8
_COLOUR_COUNTS, _GROUP_COUNT, _GROUP_SIZES = slice(8, 11), 11, 12

DENSITY, LEARNING_RATE, DISTORTION = range(3)
# A pathway's type names the signs of its source and its target: excitatory or inhibitory.
EE, EI, II, IE = range(4)
MAX_BIAS = 8.0

_FIXED_GROUPS = (*PAPER_INPUTS, *PAPER_OUTPUTS)
# Source, target, type, and the bytes for density and distortion.
_SEED_PATHWAYS = (
    ("green", "eat", EE, 255, 0),
    ("blue", "mate", EE, 255, 0),
    ("red", "fight", EE, 255, 0),
    ("eat", "fight", IE, 255, 0),
    ("mate", "fight", IE, 255, 0),
    ("green", "move", EE, 128, 255),
    ("blue", "move", EE, 128, 255),
    ("red", "move", IE, 128, 255),
    *((colour, "turn", EE, 128, 0) for colour in ("red", "green", "blue")),
    *((colour, "turn", IE, 128, 255) for colour in ("red", "green", "blue")),
)


class Plan(NamedTuple):
    """A brain before it is grown.

    ``counts[group]`` is the number of excitatory and of inhibitory neurons. Inputs and outputs
    have only the first kind, but send synapses of both signs.
    """

    counts: NDArray[np.int64]
    group_bias: Floats
    pathways: NDArray[np.uint8]

    @property
    def neuron_groups(self) -> list[str]:
        names = [*_FIXED_GROUPS, *[INTERNAL] * (len(self.counts) - len(_FIXED_GROUPS))]
        sizes = self.counts.sum(axis=1).tolist()
        return [name for name, size in zip(names, sizes, strict=True) for _ in range(size)]


class Genetics:
    """The layout and meaning of genomes under given settings."""

    def __init__(self, settings: EcologySettings) -> None:
        self.settings = settings
        n_internal = settings.max_internal_groups
        n_targets = len(PAPER_OUTPUTS) + n_internal
        first_bias = _GROUP_SIZES + 2 * n_internal
        self._biases = slice(first_bias, first_bias + n_targets)
        self._pathway_shape = (3, 4, n_targets, len(PAPER_INPUTS) + n_targets)
        self.n_genes = self._biases.stop + math.prod(self._pathway_shape)
        self.max_neurons = (
            len(_FIXED_GROUPS)
            + 3 * (settings.max_colour_neurons - 1)
            + 2 * n_internal * settings.max_group_neurons
        )

    def pathways(self, genome: Genome) -> Genome:
        """A view of the genes by attribute, type, target group and source group."""
        return genome[self._biases.stop :].reshape(self._pathway_shape)

    def seed_genome(self) -> Genome:
        """The founders' genome: approach green and blue, shun red, and do not learn."""
        genome = np.zeros(self.n_genes, np.uint8)
        genome[:_GROUP_COUNT] = genome[self._biases] = 128
        genome[self._biases][PAPER_OUTPUTS.index("mate")] = 255
        for source, target, kind, density, distortion in _SEED_PATHWAYS:
            at = (kind, PAPER_OUTPUTS.index(target), _FIXED_GROUPS.index(source))
            self.pathways(genome)[(DENSITY, *at)] = density
            self.pathways(genome)[(DISTORTION, *at)] = distortion
        return genome

    def random_genome(self, rng: np.random.Generator) -> Genome:
        return np.packbits(rng.random(8 * self.n_genes) < rng.uniform(0.1, 0.6))

    def child_genome(self, mother: Genome, father: Genome, rng: np.random.Generator) -> Genome:
        """Cross the parents' bits, then flip each at the child's own mutation rate."""
        n_bits, n_body_bits = 8 * self.n_genes, 8 * _N_BODY_GENES
        parents = (mother, father) if rng.random() < 0.5 else (father, mother)
        n_cuts = int(_between(2, 8, int(parents[rng.random() < 0.5][CROSSOVER_POINTS])))
        # With cuts to spare, one falls among the body's genes and one parts them from the brain's.
        cuts = [int(rng.random() * n_body_bits), n_body_bits] if n_cuts > 2 else []
        while len(cuts) < n_cuts:
            cut = n_body_bits + int(rng.random() * (n_bits - n_body_bits))
            if cut not in cuts:
                cuts.append(cut)
        bits, other = np.unpackbits(parents[0]), np.unpackbits(parents[1])
        edges = [*sorted(cuts), n_bits]
        for start, stop in zip(edges[::2], edges[1::2], strict=False):
            bits[start:stop] = other[start:stop]
        rates = self.settings.min_mutation_rate, self.settings.max_mutation_rate
        rate = _between(*rates, int(np.packbits(bits[:8])[MUTATION_RATE]))
        bits[rng.choice(n_bits, rng.binomial(n_bits, rate), replace=False, shuffle=False)] ^= 1
        return np.packbits(bits)

    def plan(self, genome: Genome) -> Plan:
        settings, genes = self.settings, genome[: self._biases.start].tolist()
        colours = [_nearest(1, settings.max_colour_neurons, gene) for gene in genes[_COLOUR_COUNTS]]
        counts = [(size, 0) for size in (1, 1, *colours, *[1] * len(PAPER_OUTPUTS))]
        sizes = [_nearest(1, settings.max_group_neurons, gene) for gene in genes[_GROUP_SIZES:]]
        for group in range(_nearest(0, settings.max_internal_groups, genes[_GROUP_COUNT])):
            counts.append((sizes[group], sizes[settings.max_internal_groups + group]))
        bias = genome[self._biases] * (2 * MAX_BIAS / 255) - MAX_BIAS
        return Plan(np.array(counts), bias, self.pathways(genome))

    def embody(self, body: Record, genome: Genome) -> None:
        """Give an agent's record the traits that its genes set."""
        genes = genome[:_N_BODY_GENES].tolist()
        size, top_speed = _between(0.5, 2, genes[SIZE]), _between(0.5, 1.5, genes[TOP_SPEED])
        width, length = size / math.sqrt(top_speed), size * math.sqrt(top_speed)
        lifespans = self.settings.min_lifespan, self.settings.max_lifespan
        body["kind"], body["sight"] = AGENT, SIGHT[AGENT]
        body["size"], body["top_speed"] = size, top_speed
        body["width"], body["length"], body["radius"] = width, length, math.hypot(width, length) / 2
        body["capacity"] = 500 + 500 * (size - 0.5) / 1.5
        body["lifespan"] = int(_between(*lifespans, genes[LIFESPAN]))
        body["identity"] = _between(0, 1, genes[IDENTITY])
        body["strength"] = _between(0.5, 2, genes[STRENGTH])
        body["share"] = _between(0.2, 0.8, genes[SHARE])


def _between(low: float, high: float, gene: int) -> float:
    return low + (high - low) * gene / 255


def _nearest(low: int, high: int, gene: int) -> int:
    return int(_between(low, high, gene) + 0.5)
