import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lesionlab.worlds.forager.agents import forager_agent
from lesionlab.worlds.forager.behaviour import command_neurons, forager_life
from lesionlab.worlds.forager.genetics import Lineage
from lesionlab.worlds.forager.settings import ForagerSettings


@pytest.mark.parametrize("seed", range(4))
def test_a_life_obeys_its_own_map(reference_agent, seed):
    life = forager_life(reference_agent(4), seed=seed)
    resource, x, y = life.resource.values.copy(), life.path_x.values, life.path_y.values
    assert life.resource.where(life.food_zone == 0).max() == 0
    for step in range(150):
        forward, left, right, mouth = life.activation.values[step + 1, :4]
        cell, angle = (int(y[step]), int(x[step])), np.radians(life.path_heading.values[step])
        assert life.activation.values[step, 10] == abs(resource[cell])
        eats = mouth and not forward and left == right
        assert life.path_eaten.values[step] == eats * resource[cell]
        resource[cell] *= not eats
        moved = np.array([x[step], y[step]]) + forward * np.round([np.sin(angle), np.cos(angle)])
        assert_array_equal([x[step + 1], y[step + 1]], moved.clip(0, 29))
    assert life.fitness == pytest.approx(float(life.resource.sum() - resource.sum()) / 30)


@pytest.mark.parametrize(
    ("number", "name", "turn_rates", "fitness"),
    [(1, "n5", [0.29, 0.05], [0.13, 0.25]), (4, "n9", [0.04, 0.42], [0.20, 0.16])],
)
def test_command_neurons_match_the_separate_simulators(
    reference_agent, number, name, turn_rates, fitness
):
    found = command_neurons(reference_agent(number), worlds=2000)
    assert found.command_neuron == name
    assert found.clamped_turn_rate.sel(neuron=name).values == pytest.approx(turn_rates, abs=0.02)
    assert found.clamped_fitness.sel(neuron=name).values == pytest.approx(fitness, abs=0.02)


def test_a_neuron_that_drives_nothing_commands_nothing(reference_weights):
    weights = reference_weights[0].copy()
    weights[4] = 0
    found = command_neurons(forager_agent(weights))
    assert found.command_score.sel(neuron="n5") == 0
    assert found.command_neuron == ""


def test_the_best_of_random_brains_seldom_seem_to_have_one():
    lineages = [Lineage(ForagerSettings(population=100), seed) for seed in range(30)]
    agents = forager_agent([(founders := n.founders())[n.champion(founders, 0)] for n in lineages])
    assert (command_neurons(agents, worlds=300).command_neuron != "").sum() <= 1


def test_a_brain_without_interneurons_has_no_command_neuron():
    assert command_neurons(forager_agent(np.ones((9, 4))), worlds=10).command_neuron == ""
