import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from lesionlab.worlds.forager import encoding as code
from lesionlab.worlds.forager.settings import ForagerSettings
from lesionlab.worlds.forager.simulation import draw_worlds, live, mean_fitness, recorded, trace
from scripts.baselines import numpy_forager as plain
from tests.worlds.forager.oracle import plain_worlds

PAPER = ForagerSettings()
CRAMPED = ForagerSettings(world_size=5, zone_size=3, food=6, poison=9, steps=40)


def test_worlds_hold_what_the_settings_say():
    world = plain_worlds(draw_worlds(PAPER, 0, 2000))
    inside = world.grids[:, 1:-1, 1:-1]
    assert ((world.grids == plain.WALL).sum((1, 2)) == 32**2 - 30**2).all()
    assert ((inside[:, :10, :10] == plain.FOOD).sum((1, 2)) == 30).all()
    assert ((inside == plain.FOOD).sum((1, 2)) == 30).all()
    assert ((inside == plain.POISON).sum((1, 2)) == 250).all()
    for counts in (
        (inside[:, :10, :10] == plain.FOOD).sum(0),
        (inside[:, 10:] == plain.POISON).sum(0),
        np.bincount(world.starts // 32)[1:],
        np.bincount(world.starts % 32)[1:],
        np.bincount(world.headings),
        np.bincount(world.smells.ravel() > 0),
    ):
        assert counts.size in (2, 4, 30, 100, 600)
        assert chisquare(counts.ravel()).pvalue > 0.001


def test_a_full_world_can_be_drawn():
    full = ForagerSettings(world_size=4, zone_size=2, food=4, poison=12)
    assert (plain_worlds(draw_worlds(full, 0, 5)).grids != plain.EMPTY).all()


def test_a_world_depends_only_on_its_seed_and_number():
    whole, part = draw_worlds(PAPER, 3, 10), draw_worlds(PAPER, 3, 4, first=6)
    assert_array_equal(whole.cells[6:], part.cells)
    assert_array_equal(whole.noise[6:], part.noise)
    assert (whole.cells != draw_worlds(PAPER, 4, 10).cells).any()


@pytest.mark.parametrize(("start", "share"), [("inside", 1), ("outside", 0)])
def test_starts(start, share):
    worlds = draw_worlds(PAPER, 0, 200, start=start)
    assert np.mean(worlds.cells[0, worlds.poses[:, 0]] & code.ZONE > 0) == share


@pytest.mark.parametrize("neurons", [4, 10, 40, 64])
@given(brains=st.integers(1, 40), lives=st.integers(1, 40), seed=st.integers(0, 1000))
def test_lives_equal_the_plain_simulators(neurons, brains, lives, seed):
    # Small weights make many sums exactly zero, which must not fire.
    weights = np.random.default_rng(seed).integers(-3, 4, (brains, neurons + 6, neurons))
    worlds = draw_worlds(CRAMPED, seed, lives)
    expected = plain.simulate(weights, plain_worlds(worlds))
    assert_array_equal(live(weights, worlds)[:, 0], expected.sum(axis=1))


@pytest.mark.parametrize("lives", [1, 3])
def test_private_worlds(lives):
    weights = np.random.default_rng(0).integers(-127, 128, (70, 16, 10))
    worlds = draw_worlds(CRAMPED, 0, 70 * lives)
    everywhere = plain.simulate(weights, plain_worlds(worlds)).reshape(70, 70, lives)
    assert_array_equal(live(weights, worlds, shared=False)[:, 0], np.einsum("iij->i", everywhere))


def test_recordings_and_arrival_equal_the_plain_simulators(reference_weights):
    weights, worlds, history = reference_weights[1], draw_worlds(PAPER, 0, 50), []
    plain.simulate(weights[None], plain_worlds(worlds), history=history)
    inputs, cells = (np.stack(part, axis=2)[0] for part in zip(*history, strict=True))
    assert_array_equal(recorded(weights, worlds), inputs[..., :-1])
    assert_array_equal(trace(weights, worlds)[..., code.POSITION], cells)
    arrived = np.maximum.accumulate((cells // 32 <= 10) & (cells % 32 <= 10), axis=1)
    assert live(weights[None], worlds)[0, 1] == arrived.sum()


@pytest.mark.parametrize(
    ("motors", "eats"),
    [((3,), True), ((1, 2, 3), True), ((), False), ((1, 3), False), ((0, 3), False)],
)
def test_eating_needs_an_open_mouth_and_no_move(motors, eats):
    larder = ForagerSettings(world_size=3, zone_size=3, food=9, poison=0)
    weights = np.zeros((1, 16, 10))
    weights[0, -1, motors] = 1
    assert mean_fitness(weights, larder, 0, 600) == pytest.approx(eats / 9)
