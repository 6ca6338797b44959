"""Genomes, and the brains that they grow."""

import numpy as np
import pytest

from lesionlab.readers.polyworld import brain_files
from lesionlab.worlds.ecology.genome import DENSITY, DISTORTION, EE, Genetics
from lesionlab.worlds.ecology.growth_kernel import grow
from lesionlab.worlds.ecology.records import Brain
from lesionlab.worlds.ecology.settings import EcologySettings

GENETICS = Genetics(EcologySettings())


def grown(genome, key=0):
    """The plan, the brain, and each synapse's source, target and rate."""
    plan = GENETICS.plan(genome)
    n_neurons = int(plan.counts.sum())
    brain = Brain.blank(2 * n_neurons**2, n_neurons)
    count = grow(plan, 0.1, key, brain)
    target = brain.ends.searchsorted(np.arange(count), side="right")
    return plan, brain, (brain.source[:count], target, brain.rate[:count])


def test_the_seed_genome_grows_the_founders_brain():
    plan, brain, (source, _, rate) = grown(GENETICS.seed_genome())
    assert (GENETICS.n_genes, len(brain.ends), len(source)) == (2482, 36, 74)
    assert brain.bias[plan.neuron_groups.index("mate")] == 8
    assert abs(rate).max() <= np.float32(1e-10)


def test_an_undistorted_pathway_is_a_topographic_map():
    genome = np.zeros(GENETICS.n_genes, np.uint8)
    # Six red neurons, and one internal group of three excitatory neurons and one inhibitory.
    genome[8], genome[11], genome[12] = 85, 51, 34
    GENETICS.pathways(genome)[DENSITY, EE, 7, 2] = 85
    _, _, (source, target, _) = grown(genome)
    assert (source - 2).tolist() == [0, 1, 1, 2, 3, 4]
    assert (target - 17).tolist() == [0, 0, 1, 1, 2, 2]
    GENETICS.pathways(genome)[DISTORTION, EE, 7, 2] = 255
    assert len({tuple(grown(genome, key)[2][0]) for key in range(10)}) > 5


@pytest.mark.parametrize("seed", range(5))
def test_any_genome_grows_a_lawful_brain(seed):
    genome = np.random.default_rng(seed).integers(0, 256, GENETICS.n_genes, np.uint8)
    plan, brain, (source, target, rate) = grown(genome if seed else np.full_like(genome, 255))
    n_inputs = plan.neuron_groups.index("eat")
    assert (source != target).all()
    assert target.min() >= n_inputs
    assert len(set(zip(source, target, rate < 0, strict=True))) == len(source)
    assert ((brain.weight[: len(rate)] < 0) == (rate < 0)).all()
    internal = source >= n_inputs + 7
    assert not set(source[internal & (rate < 0)]) & set(source[internal & (rate >= 0)])


@pytest.mark.parametrize("agent", [1, 3317, 13677, 26740, 33288])
def test_polyworlds_genomes_grow_polyworlds_pathways(external, agent):
    run = external / "polyworld/sample_run"
    genome = brain_files.read_genome(f"{run}/genome/agents/genome_{agent}.txt.gz").astype(np.uint8)
    _, real = brain_files.read_synapses(f"{run}/brain/synapses/synapses_{agent}_incept.txt.gz")
    _, _, bias = brain_files.read_anatomy(f"{run}/brain/anatomy/brainAnatomy_{agent}_birth.txt.gz")
    plan, brain, ours = grown(genome)
    group = np.repeat(np.arange(len(plan.counts)), plan.counts.sum(axis=1))

    def pathways(source, target, rate):
        return sorted(zip(target, group[source.astype(int)], rate, strict=True))

    np.testing.assert_allclose(pathways(*ours), pathways(*real[[0, 1, 3]]), rtol=1e-5)
    np.testing.assert_allclose(brain.bias, bias, atol=5e-4)
    assert agent > 1 or (genome == GENETICS.seed_genome()).all()


def test_children_are_mosaics_of_their_parents():
    genetics = Genetics(EcologySettings(min_mutation_rate=0, max_mutation_rate=0))
    mother, father = np.zeros(genetics.n_genes, np.uint8), np.full(genetics.n_genes, 255, np.uint8)
    rng = np.random.default_rng(0)
    children = np.unpackbits(
        [genetics.child_genome(mother, father, rng) for _ in range(200)], axis=1
    )
    cuts = children[:, 1:] != children[:, :-1]
    # The mother's gene asks for 2 cuts and the father's for 8, of which one can precede bit 0.
    assert {2, 8} <= set(cuts.sum(axis=1)) <= {2, 7, 8}
    assert cuts[cuts.sum(axis=1) > 2, 63].all()
    assert children.mean() == pytest.approx(0.5, abs=0.06)


def test_bits_flip_at_the_childs_own_rate():
    rng = np.random.default_rng(0)
    for gene, rate in ((0, 0.01), (255, 0.05)):
        parent = np.full(GENETICS.n_genes, gene, np.uint8)
        flips = [
            np.unpackbits(GENETICS.child_genome(parent, parent, rng) ^ parent) for _ in range(20)
        ]
        assert np.mean(flips) == pytest.approx(rate, rel=0.05)
