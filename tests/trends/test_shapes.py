import numpy as np
import pytest
import xarray as xr
from scipy import stats

from lesionlab.core.errors import InputError
from lesionlab.testing.trends import drifting_runs
from lesionlab.trends.averages import trend
from lesionlab.trends.shapes import plateau, slopes
from scripts.checks.trends import multiplying_drift, neutral_allele

TIME = np.arange(1000.0)


def noisy(curve, noise=0.05, n_runs=50):
    values = curve + np.random.default_rng(0).normal(0, noise, (n_runs, TIME.size))
    return xr.DataArray(values, {"birth": ("agent", TIME)}, ("run", "agent"))


@pytest.fixture(scope="module")
def trait():
    return drifting_runs(4, 1, seed=0, population=10, generations=12).isel(trait=0)


def test_slopes_of_runs_that_do_not_wander_match_scipy(trait):
    rates = np.random.default_rng(0).normal(0.5, 1, (8, 1))
    trait = trait.copy(data=rates * trait.birth.values + 0.01 * trait.values)
    each = [stats.linregress(trait.birth, run).slope for run in trait.values.astype(float)]
    test = stats.ttest_1samp(each[4:], 0)
    expected = [np.mean(each[4:]), stats.sem(each[4:]), *test.confidence_interval(), test.pvalue, 4]
    np.testing.assert_allclose(slopes(trait[4:], window=1, by=None), [*expected, test.pvalue])
    both = slopes(trait, window=1)
    interval = both.sel(condition="passive", statistic=["low", "high"])
    np.testing.assert_allclose(interval, test.confidence_interval(0.975))
    least, most = np.sort(both.sel(statistic="p_uncorrected"))
    holm = np.minimum([2 * least, max(2 * least, most)], 1)
    np.testing.assert_allclose(np.sort(both.sel(statistic="p_value")), holm)
    by_run = slopes(trait, window=1, by="run")
    np.testing.assert_allclose(by_run.sel(statistic="slope"), each)
    assert by_run.condition.equals(trait.condition)


@pytest.mark.parametrize("drifting", [neutral_allele, multiplying_drift])
def test_intervals_hold_the_mean_when_most_runs_fall_and_a_few_rise_far(drifting):
    paths = drifting(np.random.default_rng(1), 6 * 500).reshape(500, 6, -1)
    runs = xr.DataArray(paths, dims=("study", "run", "agent"))
    assert (stats.ttest_1samp(slopes(runs, by="run")[..., 0], 0).pvalue < 0.05).mean() > 0.15
    result = slopes(runs, by=None).to_dataset("statistic")
    assert (result.p_uncorrected < 0.05).mean() < 0.1
    assert ((result.low > 0) | (result.high < 0)).mean() < 0.01
    course = trend(runs[:20].where(runs.agent // 3 % 2 == 0), window=3)
    xr.testing.assert_allclose(slopes(course, by=None), slopes(course[:, ::2], by=None))


def test_one_run_or_copies_of_it_get_no_p_value(trait):
    for runs in (0, [0], [0, 0, 0]):
        result = slopes(trait.isel(run=runs))
        assert result.sel(statistic="slope").notnull().all()
        assert result.sel(statistic="p_value").isnull().all()


def test_rounding_is_no_slope():
    birth = np.random.default_rng(0).uniform(0, 100, (8, 500))
    size = xr.DataArray(birth * 0 + 0.1, {"birth": (("run", "agent"), birth)}, ("run", "agent"))
    result = slopes(size.assign_coords(condition=("run", [np.nan] * 8))).squeeze().to_series()
    assert (result["slope"], result["n_runs"]) == (0, 8)
    assert np.isnan(result["p_value"])


def test_each_cell_has_the_plateau_that_it_has_alone():
    cells = noisy(np.minimum(TIME, 300) / 300, n_runs=4).rename(run="element")
    cells[1, :100] = cells[2, 800:] = cells[3, 200:] = np.nan
    alone = [plateau(cell) for cell in cells]
    np.testing.assert_allclose(plateau(cells), alone)
    np.testing.assert_allclose(plateau(cells)[:, 0], [300, 300, 300, np.nan], atol=15)


def test_agents_born_together_have_no_slope():
    size = xr.DataArray(np.arange(9.0), {"birth": ("agent", [0.1] * 9)}, "agent")
    assert slopes(size).sel(statistic="slope").isnull()
    assert slopes(trend(size, block=2)).sel(statistic="slope").isnull()


def test_plateau_finds_a_planted_bend():
    found = plateau(noisy(2 - np.minimum(TIME, 300) / 300))
    np.testing.assert_allclose(found.sel(statistic="time"), 300, atol=15)
    np.testing.assert_allclose(found.sel(statistic="level"), 1, atol=0.01)


def test_plateau_of_a_saturating_curve_is_near_two_time_constants():
    found = plateau(noisy(1 - np.exp(-TIME / 100))).sel(statistic="time")
    assert ((found > 150) & (found < 300)).all()


@pytest.mark.parametrize("curve", [0 * TIME, TIME / 1000, np.sqrt(TIME / 1000), np.sin(TIME / 200)])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_plateau_is_rarely_claimed_for_what_does_not_level_off(curve, noise):
    assert plateau(noisy(curve + 0.1, noise)).sel(statistic="time").notnull().mean() <= 0.1


@pytest.mark.parametrize("function", [slopes, plateau])
def test_lazy_equals_eager(function, trait, on_workers):
    data = trait.to_dataset(name="trait")
    lazy = function(data.chunk(run=1, agent=25).assign_coords(data.coords))
    assert lazy.trait.chunks
    xr.testing.assert_identical(lazy.compute(), function(data))


def test_bad_input(trait):
    with pytest.raises(InputError, match="no coordinate 'diet'"):
        slopes(trait, by="diet")
    with pytest.raises(InputError, match="trend already"):
        slopes(trend(trait), window=3)
    with pytest.raises(InputError, match="tolerance"):
        plateau(trait, tolerance=0)
