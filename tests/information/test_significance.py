import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2, false_discovery_control

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information import surrogates
from lesionlab.information.links.significance import link_significance
from lesionlab.information.series.levels import discretise
from lesionlab.testing.activity import autoregressive, coupled, labelled
from tests.information.cases import by_definition


def test_p_values_rank_each_link_among_all_its_shifts():
    activation = coupled(0, 41, 3, [(0, 1)])
    levels = discretise(activation).values
    drawn = np.array([by_definition(levels, 1, 1, shift) for shift in range(40)])
    drawn[:, range(3), range(3)] = np.nan
    centred, tested = drawn - drawn.mean(axis=0), ~np.eye(3, dtype=bool)
    found = link_significance(activation)
    assert_allclose(found.corrected_information, drawn[0] - drawn[1:].mean(axis=0))
    assert_allclose(found.link_p_value.values[tested], (drawn >= drawn[0] - 1e-12).mean(0)[tested])
    beaten = np.nanmax(centred, axis=(1, 2))[:, None] >= centred[0, tested] - 1e-12
    assert_allclose(found.adjusted_p_value.values[tested], beaten.mean(axis=0))


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize("measure", ["te", "mi"])
def test_false_positive_rates(measure, memory):
    activation = labelled(autoregressive(np.random.default_rng(0), (300, 100, 6), memory))
    for correction in ("max", "fdr"):
        found = link_significance(activation, measure=measure, correction=correction)
        assert 0.03 < (found.link_p_value <= 0.05).sum() / found.link_p_value.count() < 0.07
        assert (found.significant == 1).any(["source", "target"]).mean() < 0.09


def test_storage_is_tested_against_shuffles():
    white = labelled(np.random.default_rng(0).random((80, 300, 40)))
    assert (
        0.03
        < link_significance(white, measure="storage", correction=None).significant.mean()
        < 0.07
    )
    assert link_significance(
        coupled(0, 200, 4, [], memory=0.8), measure="storage"
    ).significant.all()


def test_false_discovery_control_finds_one_link_among_thousands():
    found = link_significance(coupled(0, 300, 60, [(3, 40)]), correction="fdr")
    assert found.significant.sel(source=3, target=40) == 1 and found.significant.sum() <= 2


def test_chi_square_corrections():
    activation, tested = coupled(0, 500, 5, [(0, 1)], strength=0.4), ~np.eye(5, dtype=bool)
    for correction, adjust in [
        ("fdr", false_discovery_control),
        ("max", lambda p: np.minimum(20 * p, 1)),
    ]:
        found = link_significance(activation, test="chi2", correction=correction)
        assert_allclose(
            found.adjusted_p_value.values[tested], adjust(found.link_p_value.values[tested])
        )


def test_own_surrogates_replace_the_sources():
    activation = coupled(0, 30, 3, [(0, 1)])
    rolled = xr.concat(
        [activation.roll(time=shift, roll_coords=False) for shift in range(1, 30)], "surrogate"
    )
    given = link_significance(activation, measure="mi", surrogates=rolled)
    xr.testing.assert_allclose(given, link_significance(activation, measure="mi"))
    with pytest.raises(UndefinedError, match="lacks a value"):
        link_significance(activation, surrogates=rolled.where(rolled.time > 0))
    with pytest.raises(InputError, match="surrogate"):
        link_significance(activation, surrogates=activation)


def test_a_test_that_could_never_succeed_says_so():
    with pytest.raises(InputError, match="at least 19"):
        link_significance(coupled(0, 100, 3, []), surrogates=18)
    with pytest.raises(UndefinedError, match="too short"):
        link_significance(coupled(0, 20, 3, []))


def test_only_links_that_can_exist_are_tested():
    data = xr.Dataset(
        {"activation": coupled(0, 50, 3, []), "role": ("neuron", ["input", "output", "input"])}
    )
    assert_array_equal(
        link_significance(data).link_p_value.notnull(), [[0, 1, 0], [0, 0, 0], [0, 1, 0]]
    )
    shared = link_significance(data, measure="mi")
    assert_array_equal(shared.link_p_value.notnull(), [[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("correction", ["max", "fdr"])
def test_blocks_of_targets_change_nothing(correction, monkeypatch):
    activation = coupled(0, 100, 10, [(0, 9)])
    expected = link_significance(activation, correction=correction)
    monkeypatch.setattr(surrogates, "_BLOCK_VALUES", 1)
    xr.testing.assert_allclose(link_significance(activation, correction=correction), expected)


def test_workers_change_nothing(on_workers):
    activation = labelled(np.random.default_rng(0).random((3, 300, 4)))
    lazy = link_significance(activation.chunk(agent=1))
    assert lazy.significant.chunks
    xr.testing.assert_identical(lazy.compute(), link_significance(activation))


def test_gaussian_storage_has_a_degree_of_freedom_for_each_step_of_history():
    values = labelled(np.random.default_rng(0).normal(size=(300, 2)))
    options = {"measure": "storage", "estimator": "gaussian", "history": 3, "test": "chi2"}
    alone, together = (link_significance(each, **options) for each in (values[:, :1], values))
    expected = chi2.sf(2 * 297 * np.log(2) * float(alone.information[0]), 3)
    np.testing.assert_allclose([alone.link_p_value[0], together.link_p_value[0]], expected)
