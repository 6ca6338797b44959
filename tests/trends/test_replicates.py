import numpy as np
import xarray as xr
from scipy import stats

from lesionlab.testing.trends import drifting_runs
from lesionlab.trends.replicates import ACROSS_RUNS, OF_AGENTS, bands


def test_several_runs_give_an_interval_and_one_gives_the_spread_of_its_agents(on_workers):
    trait = drifting_runs(4, population=10, generations=6)[0, :5].astype(float)
    found = bands(trait, window=3)
    assert found.band.to_series().to_dict() == {"driven": ACROSS_RUNS, "passive": OF_AGENTS}
    np.testing.assert_allclose(found.birth, [[1, 4], [1, 4]])
    periods = trait.values.reshape(5, 2, 30)
    means = periods[:4].mean(-1)
    interval = stats.ttest_1samp(means, 0).confidence_interval()
    np.testing.assert_allclose(found[0].T, [means.mean(0), *interval, [4, 4]])
    mean, spread = periods[4].mean(-1), periods[4].std(-1, ddof=1)
    np.testing.assert_allclose(found[1].T, [mean, mean - spread, mean + spread, [1, 1]])
    np.testing.assert_allclose(bands(trait[4], window=3), found[1])
    xr.testing.assert_identical(bands(trait.chunk(run=2), window=3).compute(), found)


def test_bands_cover_under_drift():
    found = bands(drifting_runs(3, 200, population=5, generations=10), by=None, window=5)
    covered = (found.sel(statistic="low") < 0) & (found.sel(statistic="high") > 0)
    assert 0.91 < covered.mean() < 0.99


def test_a_period_that_only_one_of_several_runs_reaches_has_no_band():
    trait = drifting_runs(2, population=5, generations=4)[0, :2]
    found = bands(trait.where((trait.run == "driven0") | (trait.birth < 2)), window=2)
    assert found[0, 1].notnull().values.tolist() == [True, False, False, True]
