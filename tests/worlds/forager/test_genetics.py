import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from lesionlab.worlds.forager.genetics import Lineage, count_lives
from lesionlab.worlds.forager.settings import ForagerSettings, gather_settings


def children(values, scores, **settings):
    """The offspring of individuals whose weights all equal their entry in ``values``."""
    lineage = Lineage(ForagerSettings(**{"crossover": 0, "mutation_rate": 0} | settings), 0)
    population = np.tile(np.array(values, np.int8)[:, None, None], (1, 16, 10))
    return lineage.offspring(population, np.array(scores), 0)[0]


def test_a_tournament_picks_the_best_of_its_draws():
    kinds = np.tile(np.arange(4), 2000)
    counts = np.bincount(children(kinds, kinds, tournament=3)[:, 0, 0])
    assert chisquare(counts, 8000 * np.diff(np.linspace(0, 1, 5) ** 3)).pvalue > 0.001


@pytest.mark.parametrize(
    ("scores", "shares"), [([-2, 0, 1, 3], [0, 0, 0.25, 0.75]), ([-2, 0, 0, -1], [0.25] * 4)]
)
def test_proportional_selection(scores, shares):
    born = children(np.tile(np.arange(4), 2000), scores * 2000, selection="proportional")
    assert np.bincount(born[:, 0, 0]) / 8000 == pytest.approx(shares, rel=0.06)


def test_crossover_takes_each_weight_from_either_parent():
    born = children([-5, 5] * 2000, [0] * 4000, crossover=0.5).reshape(4000, -1)
    mixed = born[np.ptp(born, axis=1) > 0]
    assert len(mixed) == pytest.approx(1000, rel=0.1)
    assert set(mixed.ravel()) == {-5, 5}
    assert abs(np.corrcoef(mixed.T) - np.eye(160)).max() < 0.15


def test_mutation_has_its_rate_and_size_at_every_weight():
    born = children([0] * 4000, [0] * 4000, mutation_rate=0.1, mutation_size=2)
    assert chisquare((born != 0).sum(axis=0).ravel()).pvalue > 0.001
    shares = np.bincount(born.ravel() + 2) / born.size
    assert shares == pytest.approx([0.02, 0.02, 0.92, 0.02, 0.02], rel=0.04)


def test_mutation_clips():
    born = children([127] * 50, [0] * 50, mutation_rate=1, mutation_size=10)
    assert (born.min(), born.max()) == (117, 127)


def test_the_papers_agents_never_get_a_bias():
    lineage = Lineage(gather_settings("paper"), 0)
    population, _ = lineage.advance(lineage.founders(), range(30))
    assert not population[:, -1].any()


def test_late_generations_meet_more_worlds():
    settings = ForagerSettings(generations=10, late_share=0.2)
    assert [count_lives(settings, generation) for generation in range(10)] == [4] * 8 + [16] * 2


def test_the_champion_is_the_planted_good_agent(reference_weights):
    lineage = Lineage(ForagerSettings(population=50), 0)
    population = lineage.founders()
    population[[7, 31]] = reference_weights
    assert_array_equal(population[lineage.champion(population, 0)], reference_weights[1])
