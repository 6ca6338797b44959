import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lesionlab as ll
from lesionlab.lesions.knockouts import lesion_effects, robustness

WEIGHTS = np.arange(20.0) - 3


def additive(mask):
    return 100 + mask @ WEIGHTS


@pytest.mark.parametrize("design", ["single", "auto"])
@pytest.mark.parametrize("strength", [1, 0.25])
def test_an_additive_model_loses_its_weights(design, strength):
    effects = lesion_effects(ll.run_lesions(additive, 20, design=design, strength=strength))
    assert_allclose(effects.lesion_effect, strength * WEIGHTS, atol=1e-9)
    assert_allclose(effects.relative_effect, strength * WEIGHTS / 230, atol=1e-9)
    assert effects.intact_performance == 230
    assert effects.lesion_effect_se.isnull().all()


def test_errors_leave_out_the_luck_that_configurations_share():
    def noisy(mask, seed):
        shared, own = np.random.default_rng(seed).normal(size=2)
        return 50 * shared + mask[0] * (1 + own) + mask[1]

    effects = lesion_effects(table := ll.run_lesions(noisy, 2, repeats=400))
    assert_allclose(effects.lesion_effect_se, [1 / 20, 0], atol=0.006)
    rescaled = lesion_effects(table.assign(performance=100 * table.performance + 3))
    assert_allclose(rescaled.lesion_effect_se, 100 * effects.lesion_effect_se, atol=1e-9)


def test_robustness_ignores_the_units_and_the_order_of_rows():
    table = ll.run_lesions(lambda mask: min(mask.sum(), 2), 4)
    found = robustness(table)
    assert_array_equal(found.lesioned_performance, [2, 2, 2, 1, 0])
    assert (found.robustness_area, found.robustness) == (1.5, 0.75)
    other = table.assign(performance=7 * table.performance - 90)
    assert robustness(other.isel(configuration=slice(None, None, -1))).robustness == 0.75


def test_a_random_design_gives_the_area_of_an_additive_model():
    found = robustness(ll.run_lesions(additive, 20, design="random", budget=2000))
    assert found.robustness.item() == pytest.approx(0.5, abs=0.02)


def test_what_a_table_cannot_tell_is_nan():
    assert robustness(ll.run_lesions(additive, 20, design="single")).robustness_area.isnull()
    noise = ll.run_lesions(
        lambda mask, seed: np.random.default_rng([seed, int(mask.sum())]).normal(), 3, repeats=10
    )
    assert robustness(noise).robustness.isnull()
    with pytest.raises(ll.InputError, match="single lesions"):
        lesion_effects(ll.lesion_table([[1, 1], [0, 0]], [1, 0]))
    with pytest.raises(ll.InputError, match="infinite"):
        robustness(noise.assign(performance=noise.performance + np.inf))


@pytest.mark.parametrize(("n", "budget"), [(3, None), (7, None), (20, 100), (40, 20)])
def test_noise_has_no_robustness(n, budget):
    table, rng = ll.run_lesions(sum, n, design="auto", budget=budget), np.random.default_rng(n)
    shape = 100, table.sizes["configuration"]
    for noise in (rng.normal(size=shape), rng.standard_t(1.5, shape)):
        found = robustness(table.assign(performance=(("agent", "configuration"), noise)))
        assert found.robustness.count() <= 8 and found.robustness_area.notnull().all()


@pytest.mark.parametrize(
    ("evaluate", "expected"),
    [
        (lambda m: m[0], 0.5),
        (lambda m: m @ [3, -2, 1, 0, 0, 0], 0.5),
        (lambda m: m[0] * m[1], 1 / 3),
        (lambda m: m.mean() + np.random.default_rng(m.astype(int)).normal(0, 0.03), 0.5),
    ],
)
def test_structure_is_not_taken_for_noise(evaluate, expected):
    assert robustness(ll.run_lesions(evaluate, 6)).robustness == pytest.approx(expected, abs=0.06)


def test_agents_of_different_sizes(on_workers):
    tables = [ll.run_lesions(np.sum, n) for n in (2, 3)]
    agents = xr.concat(tables, "agent", join="outer").chunk(agent=1)
    assert_array_equal(lesion_effects(agents).lesion_effect, [[1, 1, np.nan], [1, 1, 1]])
    assert_array_equal(robustness(agents).robustness, [0.5, 0.5])
