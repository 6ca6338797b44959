import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.lesions.designs import random_design
from lesionlab.testing.lesions import planted_lesions
from scripts.checks import lesions as checks


def test_intervals_and_standard_errors_cover_the_truth():
    assert all(0.9 <= share < 0.99 for share in checks.coverage(seeds=20, rows=200))


def test_held_out_error_is_that_of_its_predictions_and_near_the_noise():
    table = planted_lesions(0, n_pairs=0)[0]
    table["performance"][3] = np.nan
    result = ll.cross_validate(table)
    squares = (result.held_out_performance - table.performance) ** 2
    assert squares.count() == 1023
    assert result.cv_nmse == pytest.approx((squares.mean() / table.performance.var()).item())
    assert ll.fca(table).nmse < result.cv_nmse == pytest.approx(0.01, rel=0.15)


def test_repeats_of_a_configuration_do_not_leak_between_folds():
    masks, scores = random_design(12, 30), np.random.default_rng(0).normal(size=30)
    table = ll.lesion_table(np.tile(masks, (8, 1)), np.tile(scores, 8))
    assert ll.cross_validate(table).cv_nmse > 1


def test_true_pairs_are_always_selected_and_a_forced_one_is_not():
    table, _, pairs = planted_lesions(0, n_elements=8, n_pairs=2)
    options = {"order": 2, "compounds": 3, "resamples": 20}
    result = ll.uncertainty(table, **options)
    fit = ll.fca(table, order=2, compounds=3)
    shared = [name for name in fit if not name.endswith(("low", "high"))]
    xr.testing.assert_equal(result[shared], fit[shared])
    frequency = (ll.compounds(ll.bootstrap(table, **options)) != 0).mean("resample")
    assert set(frequency.compound[frequency == 1].values) == {f"{i} & {j}" for i, j in pairs}
    assert sorted(result.selection_frequency == 1) == [False, True, True]
    assert (
        (result.compound_low * result.compound_high > 0) == (result.selection_frequency == 1)
    ).all()


@pytest.mark.parametrize(("n_pairs", "expected"), [(0, 1), (2, 2)])
def test_dimensionality(n_pairs, expected):
    result = ll.dimensionality(planted_lesions(0, n_pairs=n_pairs, n_elements=7)[0])
    assert result.dimensionality == expected
    assert result.order_cv_nmse.order.values.tolist() == [1, 2, 3]


def test_single_lesions_alone_give_wide_intervals():
    table = ll.run_lesions(lambda mask: mask @ [3, 2, 1], 3, design="single")
    result = ll.uncertainty(table, resamples=50)
    assert (result.contribution_high - result.contribution_low > 0.5).all()
    assert result.contribution_se.isnull().all() and result.cv_nmse > 0.5


def test_a_resample_of_constant_performance_is_drawn_again():
    both_needed = ll.run_lesions(np.prod, 2)
    draws = ll.bootstrap(both_needed, resamples=50).contribution
    np.testing.assert_allclose(abs(draws).sum("element"), 1)
    assert draws.min() > -0.01


def test_bad_options():
    table = planted_lesions(0)[0]
    with pytest.raises(InputError, match="confidence"):
        ll.uncertainty(table, confidence=95)
    with pytest.raises(InputError, match="selection"):
        ll.cross_validate(table, selection="best")
