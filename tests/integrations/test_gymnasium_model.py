import random
from functools import partial

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lesionlab as ll
from lesionlab.brains.network import AGGREGATIONS, FUNCTIONS, Network
from lesionlab.lesions.experiments.agents import each_agent
from lesionlab.lineages.descent import line_of_descent

gym = pytest.importorskip("gymnasium")
neat = pytest.importorskip("neat")
from lesionlab.integrations.gymnasium import GymnasiumModel  # noqa: E402
from lesionlab.integrations.neat import ArchiveReporter, brains  # noqa: E402
from scripts.baselines import neat_lesions as plain  # noqa: E402


def mutants(config, count, mutations=12):
    random.seed(1)
    genomes = dict(list(neat.Population(config).population.items())[:count])
    for genome in genomes.values():
        for _ in range(mutations):
            genome.mutate(config.genome_config)
    return genomes


@pytest.mark.parametrize("recurrent", [False, True])
def test_every_function_gives_the_outputs_of_neat_python(recurrent):
    config = plain.configuration(recurrent=recurrent)
    genes = config.genome_config
    genes.activation_options = list(genes.activation_defs.functions)
    genes.aggregation_options = list(genes.aggregation_function_defs.functions)
    genes.activation_mutate_rate = genes.aggregation_mutate_rate = genes.node_add_prob = 0.7
    genes.response_mutate_rate = genes.response_mutate_power = 0.2
    genomes, inputs = mutants(config, 20), np.random.default_rng(0).normal(size=(4, 3, 4))
    agents = brains(genomes, config)
    assert set(agents.activation_function.values.flat) >= set(list(FUNCTIONS)[:-2])
    assert set(agents.aggregation.values.flat) >= set(AGGREGATIONS)
    for genome, agent in zip(genomes.values(), each_agent(agents), strict=True):
        ours, theirs = Network(agent), [plain.network(genome, config) for _ in range(3)]
        for step in inputs:
            expected = [net.activate(row.tolist()) for net, row in zip(theirs, step, strict=True)]
            assert_allclose(ours.step(step), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("environment", "recurrent", "elements"),
    [
        ("CartPole-v1", False, "synapses"),
        ("CartPole-v1", True, "neurons"),
        (partial(gym.make, "CartPole-v1"), True, "synapses"),
    ],
)
def test_returns_equal_those_of_a_plain_loop(environment, recurrent, elements):
    config = plain.configuration(recurrent=recurrent)
    genomes = mutants(config, 4)
    model = GymnasiumModel(environment, episodes=3, copies=7)
    table = ll.lesion(brains(genomes, config), model=model, elements=elements, budget=12, seed=2)
    assert len(np.unique(table.repeat_performance)) > 10
    for number, genome in enumerate(genomes.values()):
        own = table.isel(agent=number).dropna("element", how="all", subset=["intact"])
        own = own.dropna("configuration", subset=["performance"])
        expected = plain.sweep(genome, config, "CartPole-v1", own, seeds=[6, 7, 8])
        assert_array_equal(own.repeat_performance, expected)


def linear(weights):
    inputs, outputs = np.shape(weights)
    return xr.Dataset(
        {
            "weight": (("source", "target"), np.pad(weights, ((0, outputs), (inputs, 0)))),
            "role": ("neuron", ["input"] * inputs + ["output"] * outputs),
            "activation_function": ("neuron", ["identity"] * (inputs + outputs)),
            "input_lag": ("neuron", [0] * (inputs + outputs)),
        }
    )


def test_continuous_actions_and_observations_of_your_own():
    world, expected = gym.make("Pendulum-v1"), 0
    seen, _ = world.reset(seed=0)
    for _ in range(20):
        seen, reward, *_ = world.step(np.float32([np.clip(-9.0 * float(seen[2]), -2, 2)]))
        expected += reward
    model = GymnasiumModel("Pendulum-v1", episodes=1, steps=20, observe=lambda seen: seen[:, 2:])
    found = ll.lesion(linear([[-9.0]]), model=model, design="intact")
    assert found.performance.item() == pytest.approx(expected)


def test_an_environment_may_ignore_its_seed():
    def make():
        return gym.wrappers.TransformObservation(
            gym.make("CartPole-v1"), lambda seen: seen + noise.normal(0, 1e-4, 4), None
        )

    noise, brain = np.random.default_rng(0), linear([[0, 0], [0, 0], [0, 1.0], [0, 1.0]])
    scores = ll.lesion(brain, model=GymnasiumModel(make, episodes=2, steps=50), elements=[2, 3])
    assert scores.performance[0] < 15 and scores.performance[-1] == 50


def test_the_line_of_each_run_is_lesioned_on_workers(tmp_path, on_workers):
    def evaluate(genomes, config):
        for _, genome in genomes:
            genome.fitness = plain.episode(plain.network(genome, config), world, 0)

    world, paths = gym.make("CartPole-v1", max_episode_steps=40), []
    for seed in (0, 1):
        random.seed(seed)
        population = neat.Population(plain.configuration())
        paths.append(tmp_path / f"{seed}.zarr")
        with ArchiveReporter(population, paths[-1]):
            population.run(evaluate, 3)
    lines = line_of_descent(ll.open_archive(paths))
    model = GymnasiumModel("CartPole-v1", episodes=1, steps=40)
    table = ll.lesion(paths, tmp_path / "lesions", model=model, agents=lines, design="single")
    assert_array_equal(table.present, lines.present)
    assert_array_equal(table.performance.isel(configuration=0), lines.fitness.where(lines.present))


@pytest.mark.parametrize(
    ("brain", "environment", "message"),
    [
        (linear(np.ones((4, 1))), "CartPole-v1", "action=lambda"),
        (linear(np.ones((3, 2))), "CartPole-v1", "has 3 inputs"),
        (linear(np.ones((4, 2))), "CartPole-v9", "cannot make"),
        (linear(np.ones((48, 4))), "CliffWalking-v1", "no time limit"),
        (linear([[1]]).assign(activation_function=("neuron", ["", "own"])), "CartPole-v1", "'own'"),
        (linear([[1]]).assign(weight=lambda brain: brain.weight + 1), "CartPole-v1", "form a loop"),
    ],
)
def test_refusals(brain, environment, message):
    with pytest.raises(ll.InputError, match=message):
        ll.lesion(brain, model=GymnasiumModel(environment), design="intact")
