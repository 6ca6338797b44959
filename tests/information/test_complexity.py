import json

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from lesionlab.core.errors import UndefinedError
from lesionlab.information.complexity import neural_complexity
from lesionlab.readers.polyworld.importing import import_polyworld
from lesionlab.testing.activity import autoregressive, labelled

MIXING = np.random.default_rng(1).normal(size=(6, 6)) + 2 * np.eye(6)


def exact(covariance):
    def integration(matrix):
        return (np.log2(matrix.diagonal()).sum() - np.log2(np.linalg.det(matrix))) / 2

    size = len(covariance)
    parts = [integration(np.delete(np.delete(covariance, i, 0), i, 1)) for i in range(size)]
    return (size - 1) / size * integration(covariance) - np.mean(parts)


def test_a_known_covariance_through_any_rising_function():
    values = np.random.default_rng(0).normal(size=(20_000, 6)) @ MIXING
    found = neural_complexity(labelled(np.exp(values / 4)), last=20_000, corrected=False)
    assert_allclose(found, exact(MIXING.T @ MIXING), rtol=0.03)
    in_stretches = neural_complexity(labelled(np.exp(values / 4)), stretch=500)
    assert_allclose(in_stretches, exact(MIXING.T @ MIXING), rtol=0.1)


@pytest.mark.parametrize(("n_steps", "bias"), [(100, 0.18), (500, 0.03)])
def test_noise_has_polyworlds_bias_until_corrected(n_steps, bias):
    noise = labelled(np.random.default_rng(0).random((20, n_steps, 36)))
    assert_allclose(neural_complexity(noise, corrected=False).mean(), bias, atol=0.015)
    assert abs(neural_complexity(noise).mean()) < 0.006


def test_the_correction_holds_for_series_with_memory():
    slow = labelled(autoregressive(np.random.default_rng(0), (60, 150, 10), 0.9))
    assert neural_complexity(slow).mean() < 0.2 * neural_complexity(slow, corrected=False).mean()


def test_the_last_steps_of_the_chosen_neurons_count():
    activation = labelled(np.random.default_rng(0).normal(size=(700, 6)) @ MIXING)
    data = xr.Dataset(
        {"activation": activation, "role": ("neuron", ["input"] * 2 + ["output"] * 4)}
    )
    for corrected, last in ((False, None), (True, 500)):
        found = neural_complexity(data, corrected=corrected, last=last)
        assert found == neural_complexity(activation[200:, 2:], corrected=corrected)
    assert neural_complexity(data) == neural_complexity(data, nodes="output")
    assert neural_complexity(data, nodes="all") == neural_complexity(activation)
    assert_allclose(neural_complexity(activation * 1e-9), neural_complexity(activation), atol=0.01)
    with pytest.raises(UndefinedError, match="more steps"):
        neural_complexity(data.isel(time=slice(5)), corrected=False)
    with pytest.raises(UndefinedError, match="twice as many"):
        neural_complexity(data.isel(time=slice(7)))


def test_constants_and_copies_are_finite():
    values = np.random.default_rng(0).random((100, 1)) * [0, 0, 1, 1]
    assert np.isfinite(neural_complexity(labelled(values)))


def test_real_lives_have_the_complexity_that_polyworld_gives_them(external, tmp_path):
    run = import_polyworld(external / "polyworld/sample_run", tmp_path / "run.zarr")
    agents = json.loads((external / "polyworld/sample_run.expected.json").read_text())["agents"]
    right = {
        int(agent): facts["polyworld_complexity"]
        for agent, facts in agents.items()
        if facts["n_steps"] > facts["n_neurons"]
    }
    lives = run[["activation", "role"]].sel(agent=list(right)).load()
    assert len(right) == 5
    for letter, nodes in {"A": "all", "P": "processing", "I": "input", "B": "output"}.items():
        draws = [neural_complexity(lives, nodes=nodes, corrected=False, seed=n) for n in range(10)]
        # Each of Polyworld's values is one draw, with a standard deviation of up to 0.015.
        assert_allclose(np.mean(draws, 0), [each[letter] for each in right.values()], atol=0.03)
