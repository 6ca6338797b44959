import numpy as np
import pytest

import lesionlab as ll

SHAPES = {
    "sawtooth": lambda cycles: cycles % 1,
    "square": lambda cycles: 1.0 * (cycles % 1 < 0.5),
    "sine": lambda cycles: np.sin(2 * np.pi * cycles),
}


def rhythms(shape, noise, n_steps, n_trials=1, coupling=0.0):
    """Twenty brains of six neurons with one period, in which 0 may pass its noise on to 1."""
    rng = np.random.default_rng(7)
    periods, phases = rng.uniform(15, 30, (20, 1, 1, 1)), rng.random((20, n_trials, 1, 6))
    values = rng.normal(0, noise, (20, n_trials, n_steps, 6))
    values[:, :, 1:, 1] += coupling * values[:, :, :-1, 0]
    return values + SHAPES[shape](np.arange(n_steps)[:, None] / periods + phases)


def links_of(values):
    found = ll.networks(ll.recording(values, dims=("agent", "trial", "time", "neuron")))
    return found.adjacency.sel(network=["mi", "te", "direct"]) == 1


@pytest.mark.parametrize(
    ("shape", "noise", "n_steps"),
    [("sawtooth", 0.05, 500), ("square", 0.15, 80), ("square", 0, 500), ("sine", 0, 500)],
)
def test_rhythms_that_only_keep_step_are_not_linked(shape, noise, n_steps):
    with_a_link = links_of(rhythms(shape, noise, n_steps)).any(["source", "target"])
    assert with_a_link.sum("agent").max() <= 2


def test_a_link_on_top_of_a_rhythm_is_found_in_unequal_trials_with_gaps():
    values = rhythms("sawtooth", 0.2, 400, n_trials=2, coupling=1.0)
    values[:, 0, 300:] = values[:, :, 100:103] = np.nan
    links = links_of(values).sel(network=["te", "direct"])
    real = links.sel(source=0, target=1).sum("agent")
    assert real.min() >= 15
    assert (links.sum(["agent", "source", "target"]) - real).max() <= 2


def test_a_rhythm_is_linked_to_a_neuron_that_follows_its_square():
    values = rhythms("sine", 0.3, 500)
    values[:, :, 1:, 1] = values[:, :, :-1, 0] ** 2 + 0.1 * values[:, :, 1:, 1]
    assert links_of(values).sel(network="direct", source=0, target=1).sum() >= 19


def test_a_link_that_is_set_aside_has_no_small_p_value():
    values = rhythms("sawtooth", 0.05, 500)
    tests = ll.link_significance(ll.recording(values, dims=("agent", "trial", "time", "neuron")))
    assert ((tests.adjusted_p_value <= 0.05) == (tests.significant == 1)).all()
