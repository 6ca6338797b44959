import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lesionlab.core.errors import UndefinedError
from lesionlab.information.links.moves import Moves
from lesionlab.information.links.pairwise import LinkTest
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.links.whitening import samples_of
from lesionlab.information.options import Estimator
from lesionlab.information.series.life import Life


@st.composite
def lives(draw):
    """Any number of trials in a few classes, with late starts, early ends and gaps."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_trials, n_steps = draw(st.integers(1, 25)), draw(st.sampled_from([2, 9, 40, 170, 450]))
    values = rng.normal(size=(n_trials, n_steps, 3))
    values[..., 2] = values[..., 2] > draw(st.sampled_from([0, 2, 9]))
    ends = rng.random((2, n_trials, 1)) * n_steps * draw(st.sampled_from([0, 0.1, 0.5]))
    steps = np.arange(n_steps)
    values[(steps < ends[0] // 1) | (steps >= n_steps - ends[1] // 1)] = np.nan
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.01, 0.1]))] = np.nan
    stimulus = rng.integers(draw(st.integers(1, 4)), size=n_trials)
    try:
        return Prepared.of(Life.of(values, steps > 0), stimulus)
    except UndefinedError:
        return assume(False)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(lives())
def test_a_surrogate_moves_each_sample_once_in_time_or_within_its_class(prepared):
    rows = prepared.life.samples(0)
    try:
        moves = Moves.drawn(prepared, rows, 25, 19, 0, skip_near=True)
    except UndefinedError:
        return
    orders, places = moves.orders(range(moves.n_draws)), np.arange(len(rows))
    trial, time = prepared.trial[rows], prepared.time[rows]
    assert 20 <= moves.n_draws <= 26
    assert_array_equal(orders[0], places)
    assert (np.sort(orders) == places).all() and (orders[1:] != places).any()
    assert ((trial[orders] == trial) | (time[orders] == time)).all()
    assert (prepared.classes[trial[orders]] == prepared.classes[trial]).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(lives(), st.sampled_from(["mi", "te"]))
def test_any_life_gives_p_values_or_a_reason(prepared, measure):
    tested = ~np.eye(len(prepared.life.neurons), dtype=bool)
    try:
        test = LinkTest(surrogates=20)
        verdict = test.links(prepared, Estimator(), measure, tested, int(measure == "te"), 0)
    except UndefinedError as error:
        reason = str(error)
    else:
        reason = "too short"
        assert (verdict.bits[tested] >= 0).all() and (verdict.p_value[tested] > 0).all()
        assert (verdict.adjusted[tested] <= 1).all()
    assert "too short" in reason


@pytest.mark.parametrize("gap", [slice(0), slice(100, 104)])
def test_innovations_are_the_residuals_of_one_regression(gap):
    values = np.random.default_rng(0).normal(size=(260, 9)).cumsum(axis=0)
    values[gap] = np.nan
    prepared = Prepared.of(Life.of(values, np.arange(260) > 0))
    flow, _, _ = samples_of("te", Estimator(estimator="gaussian"), 1, (), True, 0, prepared)
    rows = prepared.life.samples(12)
    course = prepared.course(rows)
    lagged = np.stack([prepared.values[rows - lag, 8] for lag in range(13)], axis=1)
    course.remove(lagged)
    residual = lagged[:, 0] - lagged[:, 1:] @ np.linalg.lstsq(lagged[:, 1:], lagged[:, 0])[0]
    expected = (residual / np.sqrt(1 - course.leverage))[prepared.life.age[rows] > 12]
    found = flow.target[:, 8]
    assert_allclose(found / found.std(), expected / expected.std(), atol=1e-5)
