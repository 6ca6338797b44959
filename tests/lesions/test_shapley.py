import json

import numpy as np
import pytest

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.lesions.designs import full_design, random_design
from lesionlab.lesions.shapley import estimation
from lesionlab.testing.lesions import planted_lesions, random_rows
from scripts.checks import lesions as checks


def test_exact_values_match_shapiq(reference):
    recorded = json.loads((reference / "shapley.json").read_text())
    for game in recorded["games"]:
        table = ll.lesion_table(full_design(game["n_elements"]), game["performance"])
        table = random_rows(table, 2 ** game["n_elements"], seed=0)
        values, pairs = ll.shapley(table), ll.shapley_interactions(table)
        assert values.shapley_method == pairs.shapley_method == "exact"
        close = {"abs": recorded["absolute_tolerance"], "rel": 0}
        assert values.values == pytest.approx(game["shapley"], **close)
        found = [pairs.values[j, i] for i, j in game["pairs"]]
        assert found == pytest.approx(game["pair_interaction"], **close)


def test_repeats_are_averaged_and_partial_lesions_are_not_extrapolated():
    masks = np.tile(full_design(2), (2, 1))
    table = ll.lesion_table(0.5 + masks / 2, masks @ [3, 1] + np.repeat([-1, 1], 4))
    values = ll.shapley(table)
    assert values.shapley_method == "exact"
    np.testing.assert_allclose(values, [3, 1])


@pytest.mark.parametrize(("number", "regression_msr"), [(1, 0.0043), (4, 0.0088)])
def test_estimates_from_200_rows_beat_regression_msr(number, regression_msr):
    """The bounds are the median errors of shapiq 1.8.0, from scripts/checks/lesions.py."""
    table, errors = checks.forager_table(number), []
    for seed in range(7):
        rows = (random_design(10, 200, seed=seed) @ 2 ** np.arange(10)).astype(int)
        values = ll.shapley(table.isel(configuration=rows))
        assert values.shapley_method == "estimated"
        errors.append(checks.shapley_error(values.values, table))
    assert np.median(errors) <= regression_msr


@pytest.mark.parametrize("listed", [16, 0])
def test_estimates_of_values_and_pairs_with_and_without_listing(monkeypatch, listed):
    monkeypatch.setattr(estimation, "_MOST_LISTED", listed)
    table = planted_lesions(0, noise=0)[0]
    part = table.isel(configuration=(random_design(10, 400) @ 2 ** np.arange(10)).astype(int))
    for analysis in (ll.shapley, ll.shapley_interactions):
        exact = analysis(table)
        assert np.linalg.norm(analysis(part) - exact) < 0.04 * np.linalg.norm(exact)


def test_the_closed_form_for_the_gaussian_process_is_exact():
    rng = np.random.default_rng(0)
    centres, decay, amounts = rng.random((5, 9)), rng.random(5), rng.normal(size=9)
    masks = full_design(5)
    scores = np.exp(-(decay[:, None] * (masks[:, :, None] - centres) ** 2).sum(axis=1)) @ amounts
    for pairs, analysis in ((False, ll.shapley), (True, ll.shapley_interactions)):
        closed = estimation._of_process(centres, decay, amounts, pairs=pairs)
        np.testing.assert_allclose(closed, analysis(ll.lesion_table(masks, scores)), atol=1e-12)


@pytest.mark.parametrize("analysis", [ll.shapley, ll.shapley_interactions])
@pytest.mark.parametrize(("option", "row"), [("all_lesioned", 0), ("all_intact", 15)])
def test_a_missing_extreme_may_hide_a_cliff_so_it_must_be_given(analysis, option, row):
    masks = full_design(4)
    scores = masks @ [1, 2, 3, 4]
    scores[row] = 50
    whole = ll.lesion_table(masks, scores).assign_coords(configuration=range(16))
    part = whole.drop_isel(configuration=row)
    with pytest.raises(InputError, match=f"give its performance as {option}"):
        analysis(part)
    for table in (part, whole.assign(performance=whole.performance.where(scores != 50, 7))):
        np.testing.assert_allclose(analysis(table, **{option: 50}), analysis(whole), atol=1e-12)
    with pytest.raises(InputError, match="one finite number"):
        analysis(part, **{option: np.nan})


def test_given_extremes_serve_a_padded_lazy_batch():
    masks = full_design(6)[1:-1:2, 1:]
    masks = np.delete(masks, [0, 9, 20], axis=0)
    table = ll.lesion_table(masks, masks @ [1, 2, 3, 4, 5]).reindex(element=range(6))
    batch = table.assign(performance=table.performance.expand_dims(agent=[3, 4])).chunk(agent=1)
    assert all("no all-lesioned row" in status for status in ll.shapley(batch).status.values)
    values = ll.shapley(batch, all_lesioned=0, all_intact=15)
    assert values.chunks and (values.shapley_method == "estimated").all()
    np.testing.assert_allclose(values, [[1, 2, 3, 4, 5, np.nan]] * 2, atol=0.01)


def test_mild_lesions_alone_say_nothing_of_severe_ones():
    masks = full_design(8)
    whole = ll.lesion_table(masks, masks @ np.arange(1, 9))
    size = 8 - masks.sum(axis=1)
    mild = whole.isel(configuration=size <= 2)
    for analysis in (ll.shapley, ll.shapley_interactions):
        with pytest.raises(InputError, match="none between 2 and 8"):
            analysis(mild, all_lesioned=0)
    fit = ll.fca(mild)
    with pytest.raises(InputError, match="far outside"):
        ll.predict(fit, masks[0])
    predicted = ll.predict(fit, whole).values
    assert np.isnan(predicted[0]) and not np.isnan(predicted[size <= 4]).any()
    assert np.nanmax(np.abs(predicted - whole.performance.values)) < 0.05


def test_a_floor_is_not_extrapolated_through():
    masks = full_design(6)
    table = ll.lesion_table(masks, np.maximum(masks @ [1, 1.2, 1.4, 1.6, 1.8, 2] - 4, 0))
    assert ll.predict(ll.fca(table.isel(configuration=slice(1, None))), masks[0]) > -0.05


def test_too_small_a_table_gets_no_estimate():
    with pytest.raises(InputError, match="too few to estimate"):
        ll.shapley(ll.run_lesions(sum, 10, design="single"))


def test_sampled_values_are_within_their_standard_errors():
    table, calls = planted_lesions(0)[0], []

    def evaluate(mask):
        calls.append(int(mask @ 2 ** np.arange(10)))
        return {"up": table.performance.values[calls[-1]], "count": mask.sum()}

    result = ll.sample_shapley(evaluate, 10, samples=300, pairs=True)
    assert len(set(calls)) == len(calls) == result.evaluations
    np.testing.assert_allclose(result.shapley.sel(task="count"), 1)
    up = result.sel(task="up")
    assert up.shapley.sum() == pytest.approx(ll.shapley(table).sum().item())
    for name, exact in (("shapley", ll.shapley), ("shapley_interaction", ll.shapley_interactions)):
        errors, expected = up[name].values - exact(table).values, up[f"{name}_se"].values
        assert 0.5 < (errors[expected > 0] / expected[expected > 0]).std() < 1.5


def test_too_many_samples_are_refused():
    with pytest.raises(InputError, match="exceed the limit"):
        ll.sample_shapley(sum, 500, pairs=True)
