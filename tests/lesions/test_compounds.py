from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.lesions.designs import full_design
from lesionlab.testing.lesions import planted_lesions, random_rows, table_error
from scripts.checks import lesions as checks


def names(pairs):
    return {f"{i} & {j}" for i, j in pairs}


@pytest.mark.parametrize("curve", checks.SMOOTH_CURVES)
def test_planted_pairs_are_found_and_typed_and_none_is_invented(curve):
    found, typed = checks.recovery(curve, seeds=4)
    assert found == 1 and typed >= 0.95
    assert checks.share_without_pairs(curve, seeds=4) == 1


@pytest.mark.parametrize("selection", ["score", "linear-cere", "cere", "greedy", "highest"])
def test_each_method_finds_planted_pairs_in_any_units(selection):
    table, _, pairs = planted_lesions(0)
    table["performance"] = table.performance * 0.004
    fit = ll.fca(table, order=2, compounds=3, selection=selection)
    assert set(ll.compounds(fit).compound.values) == names(pairs)
    assert (fit.path_nmse.diff("n_compounds") < 0).all()


def test_random_selection_follows_the_seed():
    table = planted_lesions(0)[0]
    fits = [ll.fca(table, order=2, compounds=4, selection="random", seed=s) for s in (0, 0, 1)]
    first, again, other = (set(ll.compounds(fit).compound.values) for fit in fits)
    assert first == again != other and len(first) == 4


@pytest.mark.parametrize(("number", "whole", "part"), [(1, 0.002, 0.003), (4, 0.005, 0.011)])
def test_eight_pairs_describe_a_forager(number, whole, part):
    table = checks.forager_table(number)
    fit = ll.fca(table, order=2, compounds=8)
    assert fit.nmse <= whole
    assert table_error(fit, table) == pytest.approx(fit.nmse.item(), rel=0.02)
    assert checks.error_from_200_rows(table, 8) <= part


@pytest.mark.parametrize("compounds", [8, "all"])
def test_the_search_leaves_the_shallow_minima_of_a_hard_forager(compounds):
    """Those lie at 0.011 and above. In the deep ones, essential neurons alone count as harmful."""
    scores = np.loadtxt(Path(__file__).with_name("hard_forager.txt"))
    table = ll.lesion_table(full_design(10), scores)
    parts = (random_rows(table, 1020, seed) for seed in range(5))
    assert np.median([ll.fca(part, order=2, compounds=compounds).nmse for part in parts]) < 0.008


def test_net_contributions_keep_the_one_dimensional_picture():
    table = checks.forager_table(1)
    fit = ll.fca(table, order=2, compounds=8)
    changes = abs(fit[["net_contribution", "corrected_contribution"]] - ll.fca(table).contribution)
    assert changes.net_contribution.max() < min(0.08, changes.corrected_contribution.max() / 2)


def test_a_triple_is_found_and_credited_by_equation_9():
    m = full_design(7)
    c = np.array([1.0, 0.8, 0.7, 0.45, 0.3, 0.2, 0.1])
    table = ll.lesion_table(m, m @ c - 2 * m[:, :3].prod(axis=1))
    fit = ll.fca(table, order=3)
    assert ll.compounds(fit).to_series().to_dict() == pytest.approx(
        {"0 & 1 & 2": -2 / 5.55}, abs=0.01
    )
    corrected = c - [0.5, 0.5, 0.5, 0, 0, 0, 0]
    np.testing.assert_allclose(fit.corrected_contribution, corrected / corrected.sum(), atol=0.01)
    assert (ll.interactions(fit).interaction_type == "").all()
    assert ll.dimensionality(table, max_order=4).dimensionality == 3


def test_pairs_are_found_among_many_elements():
    table, _, pairs = planted_lesions(0, n_elements=60, rows=1200, noise=0.05)
    assert set(ll.compounds(ll.fca(table, order=2)).compound.values) == names(pairs)


@pytest.mark.parametrize("compounds", [8, "auto"])
def test_a_target_error_stops_the_search(compounds):
    fit = ll.fca(checks.forager_table(1), order=2, compounds=compounds, target_error=0.002)
    path = (fit.path_cv_nmse if compounds == "auto" else fit.path_nmse).dropna("n_compounds")
    assert path[-1] <= 0.002 < path[-2]
    assert fit.compound_contribution.count() == len(path) - 1


def test_of_all_pairs_only_the_supported_are_interactions():
    table, _, pairs = planted_lesions(3)
    fit = ll.fca(table, order=2, compounds="all")
    assert ll.compounds(fit).size == 45
    assert set(
        zip(*np.nonzero(np.triu(ll.interactions(fit).pair_contribution)), strict=True)
    ) == set(pairs)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("n_elements", [2, 3, 4, 6, 8])
def test_the_sprague_effect_is_paradoxical(n_elements, repeats):
    """Losing the cortex is ruinous, and then losing the colliculus as well restores most."""
    rng = np.random.default_rng(0)
    m = np.tile(full_design(n_elements), (repeats, 1))
    scores = np.array([0.8, 0.9, 0.1, 1.0])[(m[:, :2] @ [1, 2]).astype(int)]
    scores += m[:, 2:] @ rng.uniform(0, 0.1, n_elements - 2) + rng.normal(0, 0.01, len(m))
    types = ll.interactions(ll.fca(ll.lesion_table(m, scores), order=2)).interaction_type
    assert types.sel(element=1, partner=0) == "paradoxical"


def test_an_effect_that_is_merely_switched_off_is_no_reversal():
    m = full_design(8)
    noise = np.random.default_rng(0).normal(0, 0.05, 256)
    table = ll.lesion_table(m, m[:, 0] * m[:, 1] + m[:, 2:] @ np.linspace(0.1, 0.9, 6) + noise)
    types = ll.interactions(ll.fca(table, order=2)).interaction_type.values
    assert types[0, 1] == types[1, 0] == "modulating"


def test_one_extreme_configuration_invents_no_compound():
    """The only row that differs is missed in its fold, by an amount that varies by chance."""
    tables = [ll.run_lesions(rule, n) for rule in (np.min, np.max) for n in (4, 6, 8)]
    fits = [ll.fca(table, order=2, seed=seed) for table in tables for seed in range(6)]
    assert not any(fit.compound_contribution.count() for fit in fits)


def test_compounds_are_aligned_by_name_across_fits():
    (first, _, ours), (second, _, theirs) = planted_lesions(0), planted_lesions(1)
    both = first.assign(performance=xr.concat([first.performance, second.performance], "task"))
    named = ll.compounds(ll.fca(both, order=2, compounds=3)).to_pandas()
    for task, pairs in enumerate([ours, theirs]):
        expected = dict.fromkeys(named, 0) | {f"{i} & {j}": v for (i, j), v in pairs.items()}
        assert named.loc[task].to_dict() == pytest.approx(expected, abs=0.01)


def test_localisation_and_specialisation():
    m = full_design(4)
    scores = np.c_[m[:, 0], m.sum(axis=1)]
    fit = ll.fca(ll.lesion_table(m, scores, tasks=["local", "spread"]))
    np.testing.assert_allclose(ll.localisation(fit), [1, 0], atol=0.01)
    np.testing.assert_allclose(ll.specialisation(fit), [0.75, 0.25, 0.25, 0.25], atol=0.01)
    with pytest.raises(InputError, match="at least two"):
        ll.specialisation(fit.isel(task=0))


def test_refusals():
    table = random_rows(planted_lesions(0)[0], 30, 0)
    with pytest.raises(InputError, match="too few for 10 elements and 45 compounds"):
        ll.fca(table, order=2, compounds="all")
    with pytest.raises(InputError, match="order=2"):
        ll.interactions(ll.fca(table))
