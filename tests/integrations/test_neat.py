import random
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import lesionlab as ll

neat = pytest.importorskip("neat")
from lesionlab.integrations.neat import ArchiveReporter, archive_population, brains  # noqa: E402

INPUTS = np.random.default_rng(0).normal(size=(6, 4))


def population(recurrent=False, seed=0):
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
    path = Path(__file__).parents[1] / "data" / "cartpole.cfg"
    config = neat.Config(*kinds, neat.DefaultStagnation, str(path))
    config.genome_config.feed_forward = not recurrent
    config.genome_config.node_add_prob = 0.6
    random.seed(seed)
    return neat.Population(config)


def create(genome, config):
    forward = config.genome_config.feed_forward
    return (neat.nn.FeedForwardNetwork if forward else neat.nn.RecurrentNetwork).create(
        genome, config
    )


def play(net):
    random.random()
    return [net.activate(row) for row in INPUTS]


def evaluate(genomes, config):
    for _, genome in genomes:
        genome.fitness = float(np.sum(play(create(genome, config)))) + len(genome.nodes)


def outputs(agent):
    """What the stored variables say that a brain of tanh neurons does."""
    agent = agent.isel(dict.fromkeys(["neuron", "source", "target"], agent.role.values != ""))
    weight, bias, lag = agent.weight.values, agent.bias.values, agent.input_lag.values
    computed, state, found = agent.activation_function.values != "", np.zeros(len(bias)), []
    for row in INPUTS:
        now = np.concatenate([row, state[4:]])
        for _ in bias:
            drive = bias + agent.response.values * (np.where(lag == 0, now, state) @ weight)
            now = np.where(computed, np.tanh(2.5 * drive), now)
        state = now
        found.append(now[agent.role.values == "output"])
    return found


@pytest.mark.parametrize("recurrent", [False, True])
def test_stored_brains_give_the_outputs_of_neat_python(tmp_path, recurrent):
    evolving, expected = population(recurrent), []

    def noting(genomes, config):
        evaluate(genomes, config)
        expected.extend(play(create(genome, config)) for _, genome in genomes)

    with ArchiveReporter(evolving, tmp_path / "run.zarr", play=play, recorded=2):
        evolving.run(noting, 12)
    run = ll.open_archive(tmp_path / "run.zarr").compute()
    assert run.sizes["agent"] == len(expected) and run.sizes["neuron"] > 8
    for position in range(len(expected) - 30, len(expected)):
        np.testing.assert_allclose(outputs(run.isel(agent=position)), expected[position], atol=1e-9)
    recorded = run.activation.notnull().any(["trial", "time", "neuron"]).values
    assert np.bincount(run.birth[recorded]).tolist() == [2] * 12
    assert recorded[run.fitness.argmax("agent")]
    np.testing.assert_allclose(
        run.activation[recorded, 0, :, 4:6], np.array(expected)[recorded], atol=1e-6
    )
    np.testing.assert_array_equal(
        run.population_fitness.max("individual"), run.fitness.groupby("birth").max()
    )


def test_recording_leaves_evolution_alone_and_the_line_passes_every_generation(tmp_path):
    plain = population().run(evaluate, 8)
    evolving = population()
    with ArchiveReporter(evolving, tmp_path / "run.zarr", play=play):
        evolving.run(evaluate, 8)
    run = ll.open_archive(tmp_path / "run.zarr").compute()
    line = ll.line_of_descent(run)
    assert line.birth.values.tolist() == list(range(8)) and line.reaches_founder
    assert (line.genome_id[-1], line.fitness[-1]) == (plain.key, plain.fitness)
    assert len(set(run.genome_id.values)) < run.sizes["agent"]
    fitness = dict(zip(run.genome_id.values, run.fitness.values, strict=True))
    assert all(
        fitness[first] >= fitness[second] for first, second in run.parents.dropna("agent").values
    )


@pytest.mark.parametrize("stop", [4, 5])
def test_a_restored_checkpoint_carries_on_the_archive(tmp_path, stop):
    first = population()
    first.add_reporter(neat.Checkpointer(4, filename_prefix=str(tmp_path / "saved-")))
    with ArchiveReporter(first, tmp_path / "run.zarr"):
        first.run(evaluate, stop)
    second = neat.Checkpointer.restore_checkpoint(tmp_path / "saved-4")
    with ArchiveReporter(second, tmp_path / "run.zarr", mode="append"):
        second.run(evaluate, 3)
    line = ll.line_of_descent(ll.open_archive(tmp_path / "run.zarr"))
    assert line.birth.values.tolist() == list(range(7)) and line.reaches_founder
    other = population(seed=1)
    with (
        pytest.raises(ll.StoreError, match="another path"),
        ArchiveReporter(other, tmp_path / "run.zarr", mode="append"),
    ):
        other.run(evaluate, 1)


def test_an_interrupted_run_keeps_its_generations(tmp_path):
    evolving = population()
    with pytest.raises(KeyboardInterrupt), ArchiveReporter(evolving, tmp_path / "run.zarr"):
        evolving.run(evaluate, 2)
        raise KeyboardInterrupt
    with pytest.warns(ll.UnfinishedWarning):
        assert ll.open_archive(tmp_path / "run.zarr").sizes["generation"] == 2
    assert not evolving.reporters.reporters


def test_a_loaded_population_is_archived_and_a_file_is_never_opened(tmp_path):
    evolving = population()
    evolving.run(evaluate, 2)

    def twice(net):
        for _ in range(2):
            net.reset()
            play(net)

    run = archive_population(evolving, tmp_path / "run.zarr", evaluate=evaluate, play=twice)
    assert run.sizes["trial"] == 2 and set(run.birth.values) == {2} and run.fitness.notnull().all()
    xr.testing.assert_equal(run.weight.variable, brains(evolving, evolving.config).weight.variable)
    with pytest.raises(ll.InputError, match="restore_checkpoint"):
        archive_population("neat-checkpoint-4", tmp_path / "other.zarr")
