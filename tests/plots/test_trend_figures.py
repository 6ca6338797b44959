import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import lesionlab as ll
from lesionlab import plots
from lesionlab.core.errors import InputError
from lesionlab.plots import style
from lesionlab.plots.courses import MAIN_MEASURES
from lesionlab.schema import described
from lesionlab.testing.trends import drifting_runs
from tests.plots.legibility import faults


@pytest.fixture(scope="module")
def runs():
    trait = drifting_runs(6, 4, seed=0, selection=1, population=10, generations=40)
    trait = trait.rename(trait="network").assign_coords(network=list(style.NETWORK_COLOURS))
    trait = trait.assign_coords(birth=(trait.birth * 750).assign_attrs(units="step"))
    return described(xr.Dataset({name: trait + at for at, name in enumerate(MAIN_MEASURES)}))


def test_the_four_usual_panels(runs):
    course = ll.trend(runs.isel(run=0).assign(density=lambda d: d.clustering), block=100)
    axes = course.lesionlab.plot.trends()
    assert [ax.get_ylabel().split()[0] for ax in axes] == [*MAIN_MEASURES[:3], "global"]
    assert [ax.texts[0].get_text() for ax in axes] == list("abcd")
    assert "standard deviation of its agents" in plots.caption(axes)
    assert "null" not in plots.caption(axes)
    assert [line.get_color() for line in axes[2].lines] == list(style.NETWORK_COLOURS.values())
    expected = course.clustering.sel(network="te", statistic="mean")
    np.testing.assert_allclose(axes[2].lines[2].get_data(), [course.birth, expected])
    assert axes[0].get_xlabel() == "time of birth (step)"
    assert not faults(axes)


def test_each_measure_stands_beside_its_null(runs):
    one = runs.isel(run=0).sel(network="te")
    ax = plots.trends(one.assign(null_clustering=one.clustering - 5), "clustering")
    measure, null = ax.lines
    np.testing.assert_allclose(null.get_ydata(), measure.get_ydata() - 5, atol=1e-5)
    assert null.get_linestyle() == ":"
    assert "null graphs" in plots.caption(ax)


def test_the_caption_names_no_band_where_there_is_none():
    assert plots.caption(plots.trends(xr.DataArray([1.0, 3, 2], dims="agent"))) == (
        "Each point is one agent."
    )


def test_a_last_period_of_stragglers_is_left_out():
    values = xr.DataArray(np.r_[np.ones(190), 9, np.full(9, np.nan)], dims="agent")
    ax = plots.trends(values)
    assert ax.lines[0].get_ydata().tolist() == [1] * 19
    assert "left out" in plots.caption(ax)


def test_a_network_keeps_its_colour_when_alone(runs):
    ax = runs.clustering.isel(run=0).sel(network="te").lesionlab.plot.trends()
    assert ax.lines[0].get_color() == style.NETWORK_COLOURS["te"]


def test_bands_of_several_runs_are_intervals_over_runs(runs):
    course = ll.trend(runs.clustering.sel(network="mi"), window=7500)
    ax = course.lesionlab.plot.trends()
    driven = course.sel(statistic="mean")[:6]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), driven.mean("run"))
    top = driven.mean("run") + 2.5706 * driven.std("run", ddof=1) / 6**0.5
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        top.max().item(), 1e-4
    )
    assert "95%" in plots.caption(ax)
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--"]
    assert len(ll.trend(runs.clustering.sel(network="mi")).lesionlab.plot.trends().lines) == 12


def test_comparison_shows_the_test(runs):
    axes = runs.lesionlab.plot.comparison()
    assert axes[2].get_title("left") == "transfer entropy\np = 0.031"
    assert "allows for 16 comparisons" in plots.caption(axes)
    assert axes[6].get_title("left") == "p = 0.031"
    assert len({ax.get_xlim() for ax in axes}) == 1
    assert not faults(axes)
    assert not faults(runs.lesionlab.plot.trends())
    one_pair = runs.sel(run=["driven0", "passive0"]).lesionlab.plot.comparison("clustering")
    assert one_pair[0].get_title("left") == "structural"
    assert "Each p" not in plots.caption(one_pair)
    unpaired = runs.clustering.drop_vars("twin_of")
    p_value = ll.compare(unpaired, by="condition").sel(network="mi", statistic="p_value").item()
    assert (
        plots.comparison(unpaired, by="condition")[1].get_title("left").endswith(f"{p_value:.2g}")
    )


def test_every_condition_gets_a_colour(runs):
    labelled = runs.assign_coords(condition=("run", [f"${run // 2}$" for run in range(12)]))
    axes = labelled.lesionlab.plot.trends("clustering")
    assert axes[1].get_title("left") == "mutual information"
    assert len({line.get_color() for line in axes[1].lines}) == 6
    assert not faults(axes)


def test_runs_without_a_label_come_last(runs):
    labels = np.array([np.nan, "b", "a"] * 4, object)
    ax = plots.trends(runs.clustering[0].assign_coords(condition=("run", labels)))
    names = [text.get_text() for text in ax.figure.legends[0].texts]
    assert names[:3] == ["a (4 runs)", "b (4 runs)", "unlabelled (4 runs)"]


def test_each_value_of_a_long_sweep_has_its_own_colour(runs):
    sweep = runs.clustering[0].drop_vars("twin_of").assign_coords(rate=("run", np.arange(12) / 3))
    ax = plots.comparison(sweep, by="rate")
    assert len({line.get_color() for line in ax.lines}) == 12
    assert ax.figure.legends[0].texts[1].get_text() == "rate = 0.333333 (1 run)"


def test_a_lone_point_is_seen_and_lines_need_no_labels(runs):
    first = runs.clustering.isel(agent=[0]).drop_vars("network")
    for axes in (first.lesionlab.plot.comparison(), first.lesionlab.plot.trends()):
        assert {line.get_marker() for line in np.ravel(axes)[0].lines} == {"o"}


def test_twenty_runs_are_coloured_by_condition():
    conditions = {"condition": ("run", ["large", "small"] * 10)}
    counts = xr.DataArray(np.arange(20.0)[:, None] + np.zeros(1000), conditions, ("run", "step"))
    ax = counts.lesionlab.plot.population()
    assert [text.get_text() for text in ax.get_legend().texts][1] == "small, 10 runs"
    assert sorted(line.get_ydata()[-1] for line in ax.lines) == list(range(20))
    assert not faults(ax)


def test_a_measure_without_values_gets_no_panel(runs):
    assert len(plots.trends(runs.assign(modularity=runs.modularity * np.nan).isel(run=0))) == 3


def test_a_restart_is_marked_but_not_a_founder_that_lives_on():
    parents = [(), (), (0,), (), (), (), (4,), (5,)]
    run = ll.recording(wiring=np.zeros((8, 2, 2)), parents=parents, birth=np.arange(8) // 2)
    run["population_fitness"] = (("generation", "individual"), np.arange(8.0).reshape(4, 2))
    assert "generation 2 marks: restart" in plots.caption(plots.fitness(run))
    run["genome_id"] = ("agent", [0, 1, 2, 1, 1, 0, 6, 7])
    assert "restart" not in plots.caption(plots.fitness(run))


def test_views_show_the_mean_of_each():
    values = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    array = xr.DataArray(values, {"view": ["weight", "degree"]}, ("agent", "view"))
    ax = array.lesionlab.plot.views()
    np.testing.assert_allclose(
        [bar.get_width() for bar in ax.patches], sorted(values.mean(0))[::-1]
    )
    assert not faults(ax)


def test_given_axes_get_everything(runs):
    figure = Figure()
    axes = figure.subplots(2, 2)
    assert list(runs.lesionlab.plot.trends(axes=axes)) == list(axes.flat)
    assert not figure.legends


def test_bad_input(runs):
    with pytest.raises(InputError, match="'clustering'"):
        runs.lesionlab.plot.trends("clusterin")
    with pytest.raises(InputError, match="passive twins"):
        runs.isel(run=0).lesionlab.plot.comparison()
    with pytest.raises(InputError, match="over 16 lines"):
        xr.DataArray(np.zeros((5, 20)), dims=("agent", "neuron")).lesionlab.plot.trends()
