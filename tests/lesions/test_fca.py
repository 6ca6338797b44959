from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from threadpoolctl import threadpool_info, threadpool_limits

import lesionlab as ll
from lesionlab.core.blas import one_blas_thread
from lesionlab.core.errors import InputError
from lesionlab.lesions.designs import full_design, single_design
from lesionlab.lesions.fca.model import ramps
from lesionlab.lesions.fca.prediction import summed_contribution
from lesionlab.lesions.fca.solver_kernels import N_RISES, _evaluate, solve_rises
from lesionlab.testing.lesions import planted_lesions, random_rows, table_error
from scripts.checks import lesions as checks


def agents(count=4):
    tables = [
        planted_lesions(seed, n_elements=6, n_pairs=1, noise=0.05)[0] for seed in range(count)
    ]
    scores = xr.concat([table.performance for table in tables], "agent")
    return tables[0].assign(performance=scores.assign_coords(agent=np.arange(count) + 10))


@given(st.integers(0, 10**6))
def test_the_curve_solver_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(N_RISES + 1, 60))
    rises = rng.random(N_RISES) * rng.integers(0, 2, N_RISES)
    solve_rises(rows @ rows.T, rises)
    lowest = [-np.inf] + [0] * (N_RISES - 1)
    expected = lsq_linear(rows[:-1].T, rows[-1], (lowest, np.inf), method="bvls")
    np.testing.assert_allclose(rises, expected.x, atol=1e-9)


@given(st.integers(0, 10**6))
def test_the_compiled_loss_and_gradient_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    terms, weight, c = rng.random((3, 40)), rng.uniform(0.5, 2, 40), rng.uniform(0.2, 1, 3)
    target, ridge, noise = np.tanh(terms.sum(axis=0) - 1) + rng.normal(0, 0.1, 40), 0.9, 0.05
    stiffness = 10  # With so large a slight bending, the penalty is as good as quadratic.
    bends = np.sqrt(noise * stiffness) * np.diff(np.eye(N_RISES)[1:], axis=0)

    def loss(c):
        c = c / np.ptp(c @ terms)
        rows = np.vstack([(ramps(c @ terms - min(c @ terms)) * weight**0.5).T, bends])
        wanted = np.r_[target * weight**0.5, np.zeros(len(bends))]
        best = lsq_linear(rows, wanted, ([-np.inf] + [0] * (N_RISES - 1), np.inf), method="bvls")
        return 2 * best.cost + noise * ridge * c @ c

    downhill = np.empty(3)
    quadratic = stiffness * 1e7, 1e7
    found = _evaluate(terms, weight, target, ridge, quadratic, noise, c, np.ones(N_RISES), downhill)
    assert found[0] + noise * found[1] == pytest.approx(loss(c))
    slopes = [(loss(c + step) - loss(c - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(-2 * downhill, slopes, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("curve", checks.SMOOTH_CURVES)
def test_planted_contributions_are_recovered(curve):
    table, c, _ = planted_lesions(1, curve, n_pairs=0)
    fit = ll.fca(table)
    np.testing.assert_allclose(fit.contribution, c, atol=0.004)
    xr.testing.assert_allclose(fit.contribution, fit.corrected_contribution)
    xr.testing.assert_allclose(fit.contribution, fit.net_contribution)
    assert fit.effective_elements == pytest.approx(1 / (c @ c), rel=0.02)


def test_forager_reaches_the_papers_error_and_reports_it_truly():
    table = checks.forager_table(1)
    fit = ll.fca(table)
    assert fit.nmse <= 0.015
    assert table_error(fit, table) == pytest.approx(fit.nmse.item(), rel=1e-3)


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(12, 80), st.booleans())
def test_any_table_gives_a_normalised_monotone_fit(seed, n_elements, rows, graded):
    rng = np.random.default_rng(seed)
    masks = rng.random((rows, n_elements))
    masks = np.vstack([masks if graded else masks.round(), np.tri(n_elements + 1, n_elements, -1)])
    table = ll.lesion_table(masks, masks.sum(axis=1) * 3 + rng.standard_t(2, len(masks)))
    fit = ll.fca(table.expand_dims("agent")).isel(agent=0)
    assert 0 <= fit.nmse <= 1 + 1e-9
    if fit.status != "ok":
        assert fit.contribution.isnull().all()
        return
    assert abs(fit.contribution).sum() == pytest.approx(1)
    assert (fit.curve_performance.diff("knot") >= 0).all()


def test_units_and_row_order_change_nothing():
    table = planted_lesions(2, n_elements=7)[0]
    other = random_rows(table.assign(performance=table.performance * 1e-5 + 3), 128, 0)
    fit, again = ll.fca(table, order=2), ll.fca(other, order=2)
    np.testing.assert_allclose(fit.contribution, again.contribution, atol=1e-6)
    np.testing.assert_allclose(fit.curve_performance * 1e-5 + 3, again.curve_performance)


def test_an_exclusive_or_has_no_linear_effect_but_can_be_fitted():
    table = ll.run_lesions(lambda mask: 1e200 * (mask[0] != mask[1]), 4)
    with pytest.raises(InputError, match="Use order=2"):
        ll.fca(table)
    assert ll.fca(table, order=2).nmse < 1e-3


def test_repeats_count_as_rows_in_the_error():
    masks = np.repeat(full_design(3), 2, axis=0)
    scores = masks @ [3, 2, 1] + np.tile([-1, 1], 8)
    fit = ll.fca(ll.lesion_table(masks, scores))
    assert fit.n_configurations == 8
    assert fit.nmse == pytest.approx(1 / scores.var(), rel=0.01)


def test_padding_changes_nothing():
    table = agents(1).isel(agent=0).assign_coords(element=[0, 2, 3, 4, 5, 6])
    padded = table.reindex(element=range(8), configuration=range(70))
    for analysis in (
        lambda t: ll.interactions(ll.fca(t, order=2)),
        ll.fca,
        ll.shapley_interactions,
    ):
        whole, result = analysis(table), analysis(padded)
        kept = {dim: whole[dim] for dim in ("element", "partner") if dim in whole.dims}
        xr.testing.assert_equal(result.sel(kept), whole)
    fit = ll.fca(padded, order=2)
    assert fit.contribution.sel(element=[1, 7]).isnull().all()
    assert ll.predict(fit, padded).notnull().values.tolist() == [True] * 64 + [False] * 6


def test_one_odd_agent_gets_a_status_and_spares_the_rest():
    table = agents()
    table["performance"][1] = 0.3
    table["performance"][2, :5] = np.nan
    fits = ll.fca(table, order=2)
    assert "constant" in fits.status[1].item()
    for derived in (
        fits.contribution,
        ll.predict(fits, table),
        ll.compounds(fits),
        ll.localisation(fits),
    ):
        assert derived[1].isnull().all() and derived[3].notnull().all()
    assert ll.interactions(fits).status.equals(fits.status)
    for index in (2, 3):
        xr.testing.assert_identical(
            fits.isel(agent=index), ll.fca(table.isel(agent=index), order=2)
        )


def analyses(table):
    fit = ll.fca(table, order=2, compounds=2)
    return [
        fit,
        ll.predict(fit, table),
        ll.interactions(fit),
        ll.localisation(fit),
        ll.shapley(table.isel(configuration=slice(50)), all_intact=1),
        ll.shapley_interactions(table),
        ll.uncertainty(table, resamples=5),
        ll.bootstrap(table, resamples=3),
        ll.learning_curve(table, sizes=[10], repeats=1),
    ]


def test_everything_is_lazy(never_compute):
    table = agents().chunk(agent=1)
    assert all(result.chunks for result in [*analyses(table), ll.dimensionality(table)])


def test_schedulers_and_chunks_change_nothing(on_workers):
    table = agents()
    lazy = analyses(table.chunk(agent=3, configuration=20))
    for expected, result in zip(analyses(table), lazy, strict=True):
        xr.testing.assert_identical(result.compute(), expected)
        xr.testing.assert_identical(result.compute(scheduler="threads"), expected)


def test_blas_gets_its_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    ll.fca(agents(1))
    limit, before = one_blas_thread(), threads()
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(limit.__enter__).result()
        with one_blas_thread():
            other_thread.submit(limit.__exit__, None, None, None).result()
            assert threads() == {1}
        assert threads() == before
        with threadpool_limits(2):
            ll.fca(agents(1))
            assert threads() == {2}


@pytest.mark.parametrize(("n", "doubles", "slack"), [(5, 0, 0.001), (30, 0, 0.001), (30, 3, 0.1)])
def test_mild_lesions_of_an_additive_system_give_its_proportions(n, doubles, slack):
    single, c = single_design(n), np.arange(n, 0, -1) / (n * (n + 1) / 2)
    masks = np.vstack([single, (single[[1, 1, -2]] * single[[2, -1, -1]])[:doubles]])
    fit = ll.fca(ll.lesion_table(masks, masks @ c))
    np.testing.assert_allclose(fit.contribution, c, atol=slack * c.max())


def test_predict_matches_elements_by_name():
    masks = pd.DataFrame(full_design(3), columns=list("abc"))
    table = ll.lesion_table(masks, masks @ [5, 3, 2])
    fit = table.lesionlab.fca()
    for given_as in (masks[list("cab")], table.sel(element=list("bca")), masks.values):
        np.testing.assert_allclose(ll.predict(fit, given_as), table.performance, atol=0.02)
    np.testing.assert_allclose(summed_contribution(fit, [1, 0, 1]), 0.7, atol=0.002)
    with pytest.raises(InputError, match="'c'"):
        ll.predict(fit, masks[["a", "b"]])


def test_the_papers_protocol_gives_ten_agreeing_runs(monkeypatch):
    monkeypatch.setattr("lesionlab.lesions.fca.paper_solver.N_TRIALS", 3)
    table, c, _ = planted_lesions(0, n_elements=5, n_pairs=0, noise=0.02)
    runs = ll.fca(table, recipe="paper")
    assert runs.contribution.dims == ("repeat", "element")
    assert len(np.unique(runs.nmse)) == 10
    np.testing.assert_allclose(runs.contribution.median("repeat"), c, atol=0.02)
    assert ll.predict(runs, table).shape == (10, 32)


MASKS = full_design(4)
SCORES = MASKS @ [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("masks", "scores", "message"),
    [
        (MASKS, SCORES * 0 + 0.1, "constant"),
        (np.tile(MASKS, (2, 1)), np.repeat([0, 1], 16), "same mean performance"),
        (MASKS[[1, 2, 4, 8, 8]], SCORES[:5], "4 distinct configurations are too few"),
        (MASKS[8:], SCORES[8:], "never lesioned.*'3'"),
        (MASKS[:8], SCORES[:8], "always lesioned.*'3'"),
        (MASKS[:, [0, 1, 2, 1]], SCORES, "lesioned together.*'1', '3'"),
        (np.c_[MASKS, 1 - MASKS[:, 0]], SCORES, "follows from the others.*'0', '4'"),
        (MASKS, SCORES * np.nan, "No configuration"),
        (MASKS * 100, SCORES, "percentages"),
        (MASKS, SCORES + np.inf, "infinite"),
        (MASKS, SCORES[1:], "shape"),
        ([["a"]], [1], "numbers"),
    ],
)
def test_bad_tables_name_the_cause(masks, scores, message):
    with pytest.raises(InputError, match=message):
        ll.fca(ll.lesion_table(masks, scores))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "order"),
        ({"compounds": 3}, "order of at least 2"),
        ({"order": 2, "compounds": "some"}, "'auto'"),
        ({"selection": "best"}, "selection"),
        ({"target_error": 5}, "target_error"),
        ({"order": 40, "compounds": "all"}, "limit"),
        ({"order": 3, "selection": "greedy"}, "limit"),
    ],
)
def test_bad_options_are_refused_before_any_work(never_compute, options, message):
    with pytest.raises(InputError, match=message):
        ll.fca(ll.lesion_table(np.eye(40), np.arange(40)).chunk(), **options)


def test_no_worse_than_the_literal_algorithm_on_a_public_table(external):
    table = dict(checks.public_tables(external))["Skwara2023_pyoverdine"]
    assert checks.error_against_literal(table, splits=1) <= 1.05
