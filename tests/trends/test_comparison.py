import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import lesionlab as ll
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.testing.trends import drifting_runs
from lesionlab.trends.averages import trend
from lesionlab.trends.comparison import compare, least_p_value
from lesionlab.trends.shapes import slopes


def study(n_pairs, **options):
    return drifting_runs(n_pairs, 1, seed=1, population=10, generations=12, **options).isel(trait=0)


def test_matches_scipys_permutation_test():
    trait = study(7)
    means = trait.values.astype(float).reshape(14, 4, 30).mean(-1)
    differences = means[:7] - means[7:]
    t = stats.ttest_1samp(differences, 0).statistic

    def largest(signs):
        return np.abs(stats.ttest_1samp(signs[:, None] * differences, 0).statistic).max()

    test = stats.permutation_test(
        [np.ones(7)], largest, permutation_type="samples", alternative="greater"
    )
    peak, overall = np.abs(t).argmax(), differences.mean(1)
    expected = [
        overall.mean(),
        stats.sem(overall),
        t[peak],
        test.pvalue,
        7,
        1.5 + 3 * peak,
        test.pvalue,
    ]
    np.testing.assert_allclose(compare(trait, window=3), expected)
    by_period = compare(trait, window=3, by_period=True)
    np.testing.assert_allclose(by_period.sel(statistic="t"), t)
    assert by_period.sel(statistic="p_value").min() == test.pvalue


def test_false_positives_under_drift():
    trait = drifting_runs(8, 1500, seed=0, population=8, generations=20)
    assert 0.03 < (compare(trait).sel(statistic="p_uncorrected") <= 0.05).mean() < 0.07


def test_finds_selection():
    result = compare(study(6, selection=2)).to_series()
    assert result.p_value == 2 / 64
    assert result["difference"] > 0


def test_pairs_by_twin_and_aligns_on_time():
    trait = study(5)
    random = np.random.default_rng(0)
    shuffled = trait.isel(run=random.permutation(10), agent=random.permutation(120))
    np.testing.assert_allclose(compare(shuffled), compare(trait))


def test_uses_only_the_time_that_all_pairs_share():
    trait = study(5)
    short = trait.where((trait.run != "passive2") | (trait.birth < 6))
    np.testing.assert_allclose(compare(short, window=3), compare(trait[:, :60], window=3))


def test_few_agents_get_windows_that_all_runs_fill():
    trait = study(6).isel(agent=slice(12))
    birth = np.sort(np.random.default_rng(0).uniform(0, 100, trait.shape))
    birth[:, 0] = 0
    # The founders are alike, and in 20 windows only they would have partners in every run.
    sparse = trait.copy(data=(birth > 0) * (np.arange(12) < 6)[:, None] + trait.values / 1000)
    sparse = sparse.assign_coords(birth=(trait.dims, birth))
    assert abs(compare(sparse, window=5).sel(statistic="difference")) < 0.4
    result = compare(sparse).to_series()
    assert result["difference"] > 0.8
    assert result["p_value"] == 2 / 64


def test_a_run_without_values_or_twin_loses_only_its_pair():
    trait = study(5)
    without = compare(trait.drop_sel(run="passive2"))
    assert without.sel(statistic="n_pairs") == 4
    xr.testing.assert_allclose(compare(trait.where(trait.run != "driven2")), without)


def test_two_twins_of_one_run_are_one_pair_and_one_pair_has_no_p_value():
    trait = study(2).assign_coords(twin_of=("run", ["", "", "driven0", "driven0"]))
    result = compare(trait, window=100).to_series()
    assert result["difference"] == pytest.approx(
        float(trait[0].mean() - trait[2:].mean()), abs=1e-6
    )
    assert result["n_pairs"] == 1
    assert np.isnan(result["p_value"])


def test_identical_twins_do_not_differ():
    assert compare(study(6) * 0 + 0.1).sel(statistic="p_value") == 1


def test_drawn_flips_approach_all_flips():
    exact, drawn = (compare(study(14), flips=n).to_series()["p_value"] for n in (10_000, 4000))
    assert drawn != exact
    assert drawn == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("by_period", [False, True])
def test_lazy_equals_eager(by_period, on_workers):
    trait = study(3)
    lazy = compare(trait.copy(data=trait.chunk(run=1, agent=50).data), by_period=by_period)
    assert lazy.chunks
    xr.testing.assert_identical(lazy.compute(), compare(trait, by_period=by_period))


def test_bad_input():
    with pytest.raises(InputError, match="passive twins"):
        compare(study(2).isel(run=0))
    with pytest.raises(InputError, match="not aligned"):
        compare(trend(study(2), block=10))
    with pytest.raises(UndefinedError, match="differ in 'condition'"):
        compare(study(2)[:2], by="condition")
    with pytest.raises(InputError, match="no coordinate 'diet'"):
        compare(study(2), by="diet")
    with pytest.raises(InputError, match="not independent"):
        compare(study(2).assign_coords(diet=("run", [1, 2, 1, 2])), by="diet")


def test_many_measures_rarely_give_any_false_finding():
    found = []
    for seed in range(40):
        course = trend(drifting_runs(7, 12, seed=seed, population=4, generations=8), window=2)
        course = course.to_dataset("trait").rename(dict(enumerate("abcdefghijkl")))
        tests = compare(course), compare(course, by="condition", flips=200), slopes(course)
        least = [
            [test.to_dataarray().sel(statistic=p).min() for p in ("p_value", "p_uncorrected")]
            for test in tests
        ]
        found.append(np.array(least) <= 0.05)
    corrected, uncorrected = np.mean(found, axis=0).T
    assert (corrected <= 0.15).all() and (uncorrected > 0.25).all()


def test_the_correction_is_the_same_over_variables_dimensions_and_chunks():
    traits = drifting_runs(7, 3, population=5, generations=8)
    split = xr.Dataset({"one": traits[0], "others": traits[1:].transpose("agent", "trait", "run")})
    lazy = split.chunk(trait=1).assign_coords(split.coords)
    for test in (compare, slopes):
        whole, parts = test(traits), test(lazy)
        assert parts.one.chunks
        xr.testing.assert_allclose(parts.one, whole.isel(trait=0))
        xr.testing.assert_allclose(parts.others, whole.isel(trait=[1, 2]))


def test_two_conditions_match_welch_and_scipys_permutation_test():
    trait = study(5, selection=0.2).drop_vars("twin_of")[1:]
    means = trait.values.astype(float).reshape(9, 4, 30).mean(-1)

    def welch(first, second):
        return stats.ttest_ind(means[first.astype(int)], means[second.astype(int)], equal_var=False)

    groups = np.arange(4), np.arange(4, 9)
    test = stats.permutation_test(
        groups, lambda *runs: np.abs(welch(*runs).statistic).max(), alternative="greater"
    )
    found = compare(trait[::-1], by="condition", window=3, by_period=True)
    assert found.contrast == "driven - passive"
    np.testing.assert_allclose(found.sel(statistic="t"), welch(*groups).statistic)
    overall = compare(trait, by="condition", window=3).to_series()
    np.testing.assert_allclose(
        overall[["difference", "p_value", "n_runs"]],
        [means[:4].mean() - means[4:].mean(), test.pvalue, 9],
    )


def sweep(effect):
    rng = np.random.default_rng(0)
    rows = [
        {"run": f"{rate}/{seed}", "rate": rate, "birth": birth, "size": effect * rate + noise}
        for rate in (0.1, 0.2, 0.4)
        for seed in range(3)
        for birth, noise in enumerate(rng.normal(size=6 + seed) + rng.normal())
    ]
    return pd.DataFrame(rows)


def test_a_numeric_parameter_of_a_data_frame():
    found = compare(sweep(100), by="rate", window=3)
    assert list(found) == ["size"] and found.contrast == "per unit of rate"
    result = found["size"].to_series()
    assert abs(result["difference"] - 100) < 3 * result["standard_error"] < 15
    assert result["p_value"] == pytest.approx(1 / 1680)
    assert compare(sweep(0), by="rate")["size"].sel(statistic="p_value") > 0.05


def test_several_conditions_are_compared_in_pairs():
    trait = study(8).drop_vars("twin_of")
    trait = trait.assign_coords(diet=("run", [*"abc" * 5, ""]))
    found = compare(trait + 100 * (trait.diet == "c"), by="diet")
    assert found.contrast.values.tolist() == ["a - b", "a - c", "b - c"]
    assert (found.sel(statistic="n_runs") == 10).all()
    np.testing.assert_allclose(found.sel(statistic="p_value")[1:], 3 * 2 / 252)
    assert found.sel(statistic="p_value")[0] > 0.05


def test_a_condition_of_one_run_and_a_constant_measure():
    trait = study(4).drop_vars("twin_of")
    alone = compare(trait[3:], by="condition").to_series()
    assert np.isfinite(alone["difference"]) and np.isnan(alone["p_value"])
    assert compare(trait * 0 + 0.1, by="condition").sel(statistic="p_value") == 1


def test_a_users_measure_is_followed_through_analyse_and_tested_by_an_attribute(tmp_path):
    @ll.measure(reads={"activation": ("time", "neuron")}, gives={"peak": ("neuron",), "busy": ()})
    def rates(activation):
        return {"peak": activation.max(axis=0), "busy": activation.mean()}

    paths = [tmp_path / f"{run}.zarr" for run in range(6)]
    for run, path in enumerate(paths):
        values = np.random.default_rng(run).random((4, 50, 2)) + run // 2
        agents = ll.recording(values, dims=("agent", "time", "neuron"), birth=range(4))
        with ll.ArchiveWriter(path, attrs={"gain": run // 2}) as writer:
            writer.append(agents)
    found = ll.analyse(paths, tmp_path / "results.zarr", only=["entropy"], add=[rates])["rates"]
    tested = compare(found, by="gain")
    np.testing.assert_allclose(tested.peak.sel(statistic="difference"), [1, 1], atol=0.05)
    assert tested.busy.sel(statistic="p_value") == pytest.approx(2 / 90)
    assert slopes(found, by="gain").busy.sizes["gain"] == 3


@pytest.mark.parametrize("rates", ["0011", "00111", "001122", "001133", "aaabbbccc"])
def test_the_least_p_value_is_that_of_an_overwhelming_effect(rates):
    size = np.array([int(rate, 16) for rate in rates])
    labels = size if rates.isdigit() else list(rates)
    noise = np.random.default_rng(0).normal(0, 1e-3, len(size))
    runs = xr.Dataset({"x": (("run", "agent"), (size + noise)[:, None])}, {"rate": ("run", labels)})
    least = compare(runs, by="rate").x.sel(statistic="p_value").min()
    assert least_p_value(runs, "rate") == least
