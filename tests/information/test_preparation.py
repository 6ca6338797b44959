import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lesionlab.core.errors import UndefinedError
from lesionlab.information.links.preparation import Prepared
from lesionlab.information.series.life import Life


def prepare(activation, stimulus=None):
    return Prepared.of(Life.of(activation, np.arange(activation.shape[-2]) > 0), stimulus)


def ragged(lengths, n_neurons=3):
    values = np.random.default_rng(0).normal(size=(len(lengths), max(lengths), n_neurons))
    values[np.arange(max(lengths)) >= np.array(lengths)[:, None]] = np.nan
    return values


@pytest.mark.parametrize("lengths", [[90], [20, 20, 20], [10, 60, 12, 13], [30, 31]])
def test_the_time_course_is_a_least_squares_fit(lengths):
    prepared = prepare(ragged(lengths))
    rows = prepared.life.samples(2)
    course, values = prepared.course(rows), prepared.values[rows]
    basis = np.zeros((len(rows), len(course.scale)))
    basis[range(len(rows)), course.left] = 1 - course.weight
    basis[range(len(rows)), course.left + 1] = course.weight
    projection = basis @ np.linalg.pinv(basis)
    expected = values - projection @ values
    course.remove(values)
    assert_allclose(values, expected, atol=1e-12)
    assert_allclose(course.leverage, projection.diagonal())


def test_each_class_has_its_own_time_course():
    stimulus = np.array(["a", "b", "a", "b", "alone"])
    slopes = np.array([1.0, -2, 1, -2, 5])[:, None, None]
    prepared = prepare(slopes * np.arange(30.0)[:, None], stimulus)
    prepared.course(np.arange(150)).remove(prepared.values)
    assert_allclose(prepared.values, 0, atol=1e-12)


def test_the_order_of_trials_and_neurons_and_the_names_of_classes_do_not_count():
    spikes, stimulus = 1.0 * (ragged([6] * 12) > 0.5), np.arange(12) % 3
    trials = np.random.default_rng(1).permutation(12)
    first = prepare(spikes, stimulus)
    second = prepare(spikes[trials, :, ::-1], np.array(["z", "b", "k"])[stimulus[trials]])
    assert_array_equal(first.life.values, second.life.values[:, ::-1])
    assert_array_equal(first.classes, second.classes)


def test_an_artefact_is_clipped():
    values = ragged([50])
    values[0, 7, 1] = 1e6
    assert prepare(values).values.max() < 10


def test_identical_trials_are_refused():
    with pytest.raises(UndefinedError, match="identical"):
        prepare(np.repeat(ragged([40]), 9, axis=0))
