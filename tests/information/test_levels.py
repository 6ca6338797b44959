import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from lesionlab.core.errors import UndefinedError
from lesionlab.information.series.levels import discretise
from lesionlab.testing.activity import labelled
from tests.information.cases import REFERENCE, from_trials


def levels_of(values, **options):
    return discretise(labelled(np.array(values)[:, None]), **options).values[:, 0]


@pytest.mark.parametrize(
    "case", [case for case in REFERENCE if "binning" in case], ids=lambda case: case["id"]
)
def test_binning_matches_jidt(case):
    found = discretise(from_trials(case["trials"]), bins=case["levels"], binning="width")
    assert_array_equal(found, from_trials(case["binning"]["symbols"]))


@pytest.mark.parametrize("options", [{}, {"bins": None}, {"bins": [0, 2, 9]}, {"binning": "width"}])
def test_nan_is_no_level_and_moves_none(options):
    values = np.array([[1.5, 0], [np.nan, 0], [7, 0], [0.25, 0], [3, 0]])
    found = discretise(labelled(values), **options).values[:, 0]
    assert_array_equal(found, np.insert(levels_of([1.5, 7, 0.25, 3], **options), 1, np.nan))


def test_edges_include_the_outer_ones():
    assert_array_equal(levels_of(np.float32([0, 0.69, 0.7, 1]), bins=[0, 0.7, 1]), [0, 0, 1, 1])
    assert_array_equal(levels_of([-5, 25], bins=[-np.inf, 0, np.inf]), [0, 1])
    with pytest.raises(UndefinedError, match="outer bin edges"):
        levels_of([0, 25], bins=[0, 0.5, 1])


def test_quantiles_are_equally_common_and_keep_rare_values_apart():
    found = levels_of(np.random.default_rng(0).exponential(size=100), binning="quantile")
    assert np.bincount(found.astype(int)).tolist() == [25] * 4
    assert_array_equal(levels_of([0] * 96 + [1, 2, 3, 4]), [1] * 96 + [3] * 4)


def test_a_neuron_with_few_values_keeps_them():
    assert_array_equal(levels_of([0] * 97 + [0.5, 2, 1e9]), [0] * 97 + [1, 2, 3])


def test_an_outlier_moves_no_other_level():
    values = np.random.default_rng(0).normal(size=100)
    assert_array_equal(levels_of(np.where(values == values.max(), 1e9, values)), levels_of(values))


@given(st.lists(st.integers(0, 12), min_size=1, max_size=40), st.integers(2, 9))
def test_quantiles_go_by_middle_ranks(values, bins):
    few = len(set(values)) <= bins
    expected = (
        rankdata(values, "dense") - 1 if few else (rankdata(values) - 0.5) * bins // len(values)
    )
    assert_array_equal(levels_of(values, bins=bins), expected)


def test_symbols():
    assert_array_equal(levels_of([-1, 1000, 0.5, -1], bins=None), [0, 2, 1, 0])
    assert_array_equal(levels_of([-1, 1, 0, -1], bins=None), [0, 2, 1, 0])
    assert_array_equal(levels_of([True, False], bins=None), [1, 0])
    with pytest.raises(UndefinedError, match="number of bins"):
        levels_of(np.linspace(0, 1, 300), bins=None)
