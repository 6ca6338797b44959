import numpy as np
import pytest

from lesionlab.testing.systems import NULLS, SYSTEMS, known_system, truth


@pytest.mark.parametrize("name", SYSTEMS)
def test_every_system_is_seeded_and_has_links_unless_it_is_null(name):
    system = known_system(name, seed=3)
    assert np.array_equal(system.activation, known_system(name, seed=3).activation)
    assert system.direct.any() == (name not in NULLS)
    assert system.dependent["te"][system.direct].all()


def test_the_truth_of_a_chain_beside_a_lone_neuron():
    system = truth(np.zeros((5, 4)), {(0, 1): 1, (1, 2): 1})
    assert np.argwhere(system.dependent["te"]).tolist() == [[0, 1], [0, 2], [1, 2]]
    assert not system.dependent["mi"].any()
