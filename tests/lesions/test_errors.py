"""Noise gives no finding, and errors cover. Full rates are in scripts/checks/lesion_errors.py."""

import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.special import ndtri

import lesionlab as ll
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.lesions.designs import full_design, single_design
from lesionlab.lesions.fca.errors import holm
from lesionlab.testing.lesions import planted_lesions
from scripts.checks import lesion_errors as studies


def noisy(masks, scores, noise, count, seed=0):
    table = ll.lesion_table(masks, scores)
    draws = np.random.default_rng(seed).normal(0, noise, (count, len(masks)))
    return table.assign(performance=xr.Variable(("agent", "configuration"), scores + draws))


def test_noise_has_no_contributions_but_keeps_its_errors():
    tables = noisy(full_design(7), np.zeros(128), 1, 30)
    fits = ll.fca(tables)
    failed = fits.where(fits.status != "ok", drop=True)
    assert failed.sizes["agent"] >= 27 and failed.contribution.isnull().all()
    assert failed.cv_nmse.mean() > 1 and failed.baseline_nmse.mean() == pytest.approx(1, abs=0.05)
    for analysis in (ll.fca, ll.uncertainty, ll.bootstrap):
        with pytest.raises(UndefinedError, match=r"than chance.*held out error"):
            analysis(tables.isel(agent=0))


@pytest.mark.parametrize("rule", [np.min, np.max])
def test_one_odd_row_in_its_place_is_no_noise(rule):
    np.testing.assert_allclose(ll.fca(ll.run_lesions(rule, 4)).contribution, 0.25, atol=0.02)


def test_the_baseline_is_the_error_of_lesion_size_alone():
    masks = full_design(9)
    fit = ll.fca(ll.lesion_table(masks, np.c_[masks.sum(axis=1) ** 2, masks[:, 0]]))
    np.testing.assert_allclose(fit.baseline_nmse, [0, 8 / 9], atol=0.02)


@pytest.mark.parametrize("rows", [100, 1024])
def test_a_fit_carries_the_error_of_cross_validation(rows):
    table = planted_lesions(n_pairs=0, noise=0.5, rows=rows).table
    assert ll.fca(table).cv_nmse == pytest.approx(ll.cross_validate(table).cv_nmse.item(), rel=0.03)


@pytest.mark.parametrize("kind", studies.KINDS)
def test_standard_errors_cover_and_idle_elements_are_no_finding(kind):
    tables, truth = studies.batch(studies.KINDS[kind], 15)
    fit = ll.fca(tables)
    assert (abs(fit.contribution - truth) <= 1.96 * fit.contribution_se).mean() > 0.85
    assert ((fit.contribution_low <= truth) & (truth <= fit.contribution_high)).mean() > 0.85
    found = fit.contribution_p_value.values < 0.05
    assert (found & (truth == 0)).any(axis=1).sum() <= 3 and found[truth != 0].mean() > 0.35


def test_intervals_hold_two_halves_among_ten_idle_elements():
    masks = np.random.default_rng(0).integers(0, 2, (100, 12))
    fit = ll.uncertainty(noisy(masks, masks[:, :2].mean(axis=1), 0.07, 5), resamples=60)
    real = fit.isel(element=[0, 1])
    assert ((real.contribution_low > 0.3) & (real.contribution_high > 0.5)).sum() >= 9


def test_the_limits_of_damaged_regions_exclude_zero():
    tables, truth = studies.batch(studies.patients, 10)
    assert (ll.fca(tables).contribution_low.values[truth > 0] > 0).mean() > 0.85


def test_the_test_of_a_straight_table_is_that_of_a_regression():
    rng = np.random.default_rng(0)
    masks = rng.integers(0, 2, (2000, 20))
    scores = masks[:, :4] @ [0.4, 0.35, 0.3, 0.2] + rng.normal(size=2000)
    predictors = np.c_[masks, np.ones(2000)]
    slopes, (squares,), *_ = np.linalg.lstsq(predictors, scores)
    errors = np.sqrt(np.linalg.inv(predictors.T @ predictors).diagonal() * squares / 1979)
    least = ll.fca(ll.lesion_table(masks, scores)).contribution_p_value.min().item()
    assert -ndtri(least / 40) == pytest.approx((slopes / errors)[:20].max(), rel=0.05)


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_luck_that_every_row_shares_is_no_contribution():
    tables = studies.batch(partial(studies.sampled, repeats=12, shared=0.4, signal=0), 20)[0]
    assert (ll.fca(tables).status == "ok").sum() <= 4
    assert (ll.fca(tables.drop_vars("repeat_performance")).status == "ok").sum() >= 16


def test_repeats_give_single_lesions_errors_and_follow_a_change_of_units():
    masks = single_design(3)
    scores = (masks @ [3, 2, 1])[:, None] + np.random.default_rng(0).normal(0, 0.1, (4, 8))
    table = ll.lesion_table(masks, scores.mean(axis=1))
    table["repeat_performance"] = ("configuration", "repeat"), scores
    fit = ll.fca(table)
    assert (fit.contribution_se < 0.03).all() and (fit.contribution_p_value < 0.01).all()
    again = ll.fca(table.assign(performance=100 * table.performance + 5))
    np.testing.assert_allclose(again.contribution_se, fit.contribution_se, rtol=1e-4)
    with pytest.raises(InputError, match="drop repeat_performance"):
        ll.fca(table.assign(performance=("configuration", [0, 0, 1, -1])))


def test_age_is_adjusted_for_and_patients_are_counted():
    rng = np.random.default_rng(0)
    age = rng.normal(65, 10, 300)
    intact = rng.random((300, 4)) > 0.3
    intact[:, 3] = age + rng.normal(0, 8, 300) < 70
    score = intact @ [2, 1, 0, 0] - 0.1 * age + rng.normal(0, 0.3, 300)
    age[0] = np.nan
    table = ll.lesion_table(intact, score, covariates={"age": age})
    fit = ll.fca(table)
    assert (fit.contribution_p_value < 0.05).values.tolist() == [True, True, False, False]
    assert ll.fca(table[["intact", "performance"]]).contribution_p_value[3] < 0.05
    assert abs(fit.covariate_effect.sel(covariate="age") + 0.1) < 3 * fit.covariate_se < 0.01
    np.testing.assert_array_equal(fit.n_lesioned, (~intact[1:]).sum(axis=0))
    assert (ll.cross_validate(table).held_out_performance - score).std() < 0.35
    np.testing.assert_allclose(ll.shapley(table), [2, 1, 0, 0], atol=0.3)
    with pytest.raises(InputError, match="follows from the lesions"):
        ll.fca(ll.lesion_table(intact, score, covariates={"volume": 4 - intact.sum(axis=1)}))


@pytest.mark.parametrize(("n", "other"), [(3, 0.2), (6, 0.2), (6, 2), (8, 1)])
def test_interchangeable_elements_get_no_opposite_signs(n, other):
    masks = full_design(n)
    fits = ll.fca(noisy(masks, (masks[:, 0] == masks[:, 1]) + other * masks[:, 2], 0.01, 4))
    assert all("order" in status for status in fits.status.values)


@pytest.mark.parametrize(("noise", "compounds"), [(0, "auto"), (0.1, "auto"), (0.02, 3)])
def test_a_majority_vote_has_no_pairs(noise, compounds):
    masks = full_design(9)
    fit = ll.fca(noisy(masks, masks.sum(axis=1) > 4, noise, 1), order=2, compounds=compounds)
    assert (fit.status == "ok").all() and (ll.interactions(fit).interaction_type == "").all()


def test_the_sprague_effect_is_found_in_sixteen_rows():
    tables = studies.batch(partial(studies.sprague, n_pairs=1), 10)[0]
    assert (ll.interactions(ll.fca(tables, order=2)).interaction_type[:, 1, 0] != "").sum() >= 9


def test_all_pairs_fit_no_worse_than_eight():
    table = ll.lesion_table(
        full_design(10), np.loadtxt(Path(__file__).with_name("hard_forager.txt"))
    )
    assert ll.fca(table, order=2, compounds="all").nmse <= ll.fca(table, order=2, compounds=8).nmse


def test_a_net_contribution_is_the_elements_own_and_its_credits():
    fit = ll.fca(planted_lesions(n_elements=6).table, order=2)
    own = fit.net_contribution - fit.compound_credit.sum("slot")
    np.testing.assert_allclose(own / abs(own).sum(), fit.contribution / abs(fit.contribution).sum())


def test_estimates_at_a_cliff_lie_within_their_errors_and_noise_gets_none():
    tables, truth = studies.batch(studies.GAMES["A cliff, 100 of 1,024 rows"], 6)
    values = ll.shapley(tables)
    assert (abs(values - truth) < 2 * values.shapley_se).mean() > 0.8
    tables["performance"][:] = np.random.default_rng(0).normal(size=(6, 100))
    assert sum("no better" in status for status in ll.shapley(tables).status.values) >= 5


def test_an_element_that_is_seldom_lesioned_has_a_wider_error():
    errors = ll.shapley(studies.batch(studies.lopsided, 5)[0]).shapley_se
    assert errors[:, 7].min() > 0.3 / np.sqrt(3) > errors[:, 1].median()


@pytest.mark.parametrize("analysis", [ll.shapley, ll.shapley_interactions])
def test_exact_values_have_the_errors_of_their_repeats(analysis):
    table = studies.sampled(0, repeats=12, shared=0.4)[0]
    values = analysis(table)
    apart = analysis(
        table[["intact"]].assign(performance=table.repeat_performance.rename(repeat="x"))
    )
    expected = 2.200985 / 1.959964 * apart.std("x", ddof=1) / np.sqrt(12)
    np.testing.assert_allclose(values[f"{values.name}_se"], expected, rtol=1e-5, atol=1e-12)
    assert (apart[f"{values.name}_se"] == 0).all()


def test_repeated_rows_give_exact_values_errors():
    values = ll.shapley(noisy(np.tile(full_design(4), (3, 1)), np.zeros(48), 1, 200))
    assert values.std() / values.shapley_se.mean() == pytest.approx(0.96, abs=0.1)


def image(mask):
    pixels = np.add.outer(np.arange(64) * mask[0] * mask[1], np.arange(48) * mask[2])
    return xr.DataArray(pixels.astype(np.float32), {"y": np.arange(64) / 2}, ("y", "x"))


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_an_image_gets_values_for_each_pixel_in_little_memory(method, monkeypatch):
    monkeypatch.setattr("lesionlab.lesions.shapley.one_table._BLOCK", 2**14)
    tracemalloc.start()
    if method == "exact":
        values = ll.shapley(ll.run_lesions(image, 9))
    else:
        values = ll.sample_shapley(image, 9, samples=200).shapley
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.dims == ("y", "x", "element") and peak < 2.5 * 512 * 64 * 48 * 4
    np.testing.assert_allclose(values.sel(y=5, x=7), [5, 5, 7] + [0] * 6, atol=1e-9)


def test_pixels_with_gaps_are_estimated_and_chunks_change_nothing():
    table = ll.run_lesions(image, 5).isel(y=slice(3), x=slice(2))
    table["performance"][9, :2, 0] = np.nan
    values = ll.shapley(table)
    assert (values.shapley_method == "estimated").sum() == 2 and (values[0, 0] == 0).all()
    xr.testing.assert_allclose(ll.shapley(table.chunk(y=2)).compute(), values)


def test_noisy_groups_of_animals_with_single_lesions_are_tested_by_their_rows():
    masks = np.repeat(single_design(3), 30, axis=0)
    fit = ll.fca(noisy(masks, masks @ [2, 0, 0], 1, 1)).isel(agent=0)
    assert fit.nmse > 0.5 and fit.fit_p_value < 1e-6
    assert (fit.contribution_p_value < 0.05).values.tolist() == [True, False, False]


@pytest.mark.parametrize("n", [2, 3])
def test_a_tiny_table_can_still_have_a_curve(n):
    assert ll.fca(ll.run_lesions(np.prod, n)).nmse < 0.05


def test_four_rows_that_reverse_ask_for_a_pair():
    with pytest.raises(UndefinedError, match="Use order=2"):
        ll.fca(ll.lesion_table([[1, 1], [0, 1], [1, 0], [0, 0]], [1, 0.1, 0.5, 0.8]))
