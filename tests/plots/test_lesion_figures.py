import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import lesionlab as ll
from lesionlab import plots
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.plots import style
from lesionlab.plots.files import save_contributions
from tests.plots.legibility import drawn_texts, faults

AWKWARD = ["$x^$", "_hidden", r"a \$ & b", "<b>", "a very long name " * 5]


def planted(n_elements, labels=None, n_rows=600):
    random = np.random.default_rng(0)
    masks = random.integers(0, 2, (n_rows, n_elements))
    score = masks @ np.linspace(1, -0.3, n_elements) + 2 * masks[:, 0] * masks[:, 1]
    labels = labels or [f"n{i}" for i in range(n_elements)]
    return ll.lesion_table(masks, score + random.normal(0, 0.05, n_rows), elements=labels)


@pytest.fixture(scope="module")
def table():
    return planted(10)


@pytest.fixture(scope="module")
def pairs(table):
    return ll.fca(table, order=2, compounds=3)


def history(n_agents, n_elements, **more):
    sizes = {**more, "agent": n_agents, "element": n_elements}
    values = np.random.default_rng(0).normal(size=list(sizes.values()))
    birth = ("agent", np.arange(n_agents)[::-1] * 170, {"units": "generation"})
    return xr.DataArray(values, {"birth": birth}, list(sizes), "contribution")


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_bars_are_the_contributions_with_their_errors(table):
    fit = ll.fca(table).isel(element=np.random.default_rng(0).permutation(10))
    fit = fit.drop_vars(["contribution_low", "contribution_high"], errors="ignore")
    assert ticks(plots.contributions(fit, sort=False).yaxis) == list(fit.element.values)
    ax, fit = fit.lesionlab.plot.contributions(), fit.sortby(-fit.contribution)
    assert ax.get_title("left") == (
        f"held-out error {fit.cv_nmse:.2g}; lesion size alone {fit.baseline_nmse:.2g}"
    )
    assert "95% intervals" in plots.caption(ax)
    assert not ax.child_axes
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], fit.contribution)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(np.diff(ends)[:, 0], 2 * 1.96 * fit.contribution_se)
    assert ticks(ax.yaxis) == list(fit.element.values)
    assert not faults(ax)


def test_bootstrap_intervals_win_over_standard_errors(table):
    fit = ll.uncertainty(table, resamples=20, confidence=0.9)
    ax = fit.lesionlab.plot.contributions(sort=False)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends.T, [fit.contribution_low, fit.contribution_high])
    assert "90% bootstrap" in ax.get_xlabel()


def test_repeats_give_a_mean_and_a_standard_deviation():
    values = xr.DataArray([[1.0, 0], [3, 0], [5, 0]], dims=("repeat", "element"))
    ax = values.lesionlab.plot.contributions()
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == pytest.approx([1, 5])


def test_a_fit_with_compounds_shows_net_contributions_or_all_terms(pairs):
    ax = pairs.lesionlab.plot.contributions(sort=False)
    assert ax.get_xlabel().startswith("net contribution")
    np.testing.assert_allclose([b.get_width() for b in ax.patches], pairs.net_contribution)
    ax = pairs.lesionlab.plot.compound_contributions()
    widths = dict(zip(ticks(ax.yaxis), (bar.get_width() for bar in ax.patches), strict=True))
    assert widths["n0 & n1"] == ll.compounds(pairs).sel(compound="n0 & n1")
    assert len(widths) == 13
    assert not ax.get_xlabel().startswith(("contribution", "net"))
    assert not faults(ax)


def test_150_elements_show_the_largest_and_say_so():
    fit = ll.fca(planted(150))
    ax = fit.lesionlab.plot.contributions()
    assert ticks(ax.yaxis)[0] == abs(fit.contribution).idxmax().item()
    assert "40 largest of 150" in ax.get_ylabel()
    assert not faults(ax)


@pytest.mark.parametrize("n_groups", [3, 9])
def test_groups_of_many_elements_fit_a_page(n_groups):
    values = history(1, 150, task=n_groups)
    assert not faults(values.lesionlab.plot.contributions())


def test_labels_stay_text():
    fit = ll.fca(planted(5, AWKWARD), order=2, compounds=4)
    tasks = xr.concat([fit.contribution] * 2, xr.Variable("task", AWKWARD[:2]))
    plot = fit.lesionlab.plot
    for ax in (
        plot.compound_contributions(),
        plot.interaction_network(),
        tasks.lesionlab.plot.contributions(),
    ):
        texts = [text for text, _ in drawn_texts(ax.figure)]
        shown = [text._preprocess_math(text.get_text()) for text in texts]
        assert ("$x^$", False) in shown
        assert not any(is_math for _, is_math in shown)
        assert not faults(ax)
    assert len(ax.get_legend().get_texts()) == 2


def test_history_runs_in_order_of_birth():
    values = history(20, 10)
    ax = values.lesionlab.plot.contributions()
    rows = list(map(int, ticks(ax.yaxis)))
    np.testing.assert_allclose(ax.collections[0].get_array(), values[::-1, rows].T)
    assert ax.get_xlabel() == "generation"


@pytest.mark.parametrize(
    ("times", "is_linear"), [([0, 10, 20, 50], True), ([0, 10, 39, 87, 900, 3399], False)]
)
def test_columns_lie_at_their_times(times, is_linear):
    ax = plots.contribution_history(history(len(times), 3).assign_coords(birth=("agent", times)))
    edges = ax.collections[0].get_coordinates()[0, :, 0]
    assert ((edges[:-1] < times) & (times < edges[1:])).all()
    assert ("square-root" not in ax.get_xlabel()) == is_linear
    assert ax.lines[0].get_xdata().tolist() == times
    assert not faults(ax)


def test_parts_add_up_to_the_net_contribution(pairs):
    ax = plots.contribution_parts(pairs)
    parts = np.array([[bar.get_width() for bar in bars] for bars in ax.containers])
    np.testing.assert_allclose(parts.sum(0), pairs.net_contribution.sel(element=ticks(ax.yaxis)))
    assert ax.containers[1].get_label() == "n0 & n1"
    assert not faults(ax)


def test_patients_are_counted_beside_each_region_and_doubtful_bars_are_pale():
    random = np.random.default_rng(0)
    intact = random.random((300, 3)) > [0.1, 0.5, 0.3]
    table = ll.lesion_table(intact, intact @ [1, 2, 0] + random.normal(0, 0.3, 300))
    ax = plots.contributions(ll.fca(table), sort=False)
    assert ticks(ax.child_axes[0].yaxis) == list(map(str, (~intact).sum(0)))
    assert [bar.get_alpha() for bar in ax.patches] == [None, None, 0.3]
    assert not faults(ax)


def test_fits_without_contributions_keep_their_errors_and_give_their_reason(table):
    noise = table.performance.copy(data=np.random.default_rng(1).normal(size=600))
    fits = ll.fca(table.assign(performance=xr.concat([noise, table.performance, noise], "agent")))
    ax = plots.held_out_errors(fits)
    points = {line.get_label(): line.get_ydata() for line in ax.lines}
    np.testing.assert_allclose(points["no contributions"], fits.cv_nmse[::2])
    np.testing.assert_allclose(points["lesion size alone"], fits.baseline_nmse)
    assert "2 of 3" in plots.caption(ax)
    assert "Grey" in plots.caption(plots.contributions(fits))
    for draw, agents in ((plots.contributions, [0, 2]), (plots.prediction_curve, 0)):
        with pytest.raises(UndefinedError, match="no better than chance"):
            draw(fits.isel(agent=agents))


def test_descent_follows_ids_and_marks_the_last_time_that_an_element_became_essential():
    ids = [[5, 7, np.nan], [7, 5, np.nan], [7, 5, 9], [9, 5, 7]]
    lost = [[0.9, 0.6, np.nan], [0.1, 0.9, np.nan], [0.8, 0.9, 0.1], [0.6, 0.9, 0.7]]
    cells = ("agent", "element")
    coords = {"element_id": (cells, ids), "birth": ("agent", [0, 10, 20, 30])}
    effects = xr.Dataset({"relative_effect": (cells, lost)}, coords)
    effects["lesion_effect"] = effects.relative_effect
    effects["lesion_effect_se"] = 0.1 + 0.3 * (effects.element_id == 9)
    axes = plots.descent(effects.relative_effect.rename("contribution"), effects)
    assert ticks(axes[1].yaxis) == ["5", "7", "9"]
    assert axes[1].lines[0].get_xydata().tolist() == [[0, 0], [20, 1]]
    assert axes[0].collections[0].get_array()[1].tolist() == [0.6, 0.1, 0.8, 0.7]
    assert not faults(axes)


def test_robustness_has_a_curve_for_each_agent():
    tables = xr.concat([ll.run_lesions(f, 3) for f in (min, max)], "agent", data_vars="all")
    ax = plots.robustness(ll.robustness(tables))
    curves = [points[:, 1].tolist() for points in ax.collections[0].get_segments()]
    assert curves == [[1, 0, 0, 0], [1, 1, 1, 0]]
    assert not faults(ax)


@pytest.mark.parametrize(
    "values",
    [history(20, 10), history(2000, 150), history(50, 13, task=4), history(50, 104, run=6)],
)
def test_history_is_legible(values):
    assert not faults(values.lesionlab.plot.contributions())


def test_prediction_curve_lies_over_its_data(table, pairs):
    ax = pairs.lesionlab.plot.prediction_curve(table, chosen=table.isel(configuration=range(9)))
    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(y, table.performance)
    np.testing.assert_allclose(np.interp(x, *ax.lines[0].get_data()), ll.predict(pairs, table))
    assert len(ax.collections[1].get_offsets()) == 9
    assert not faults(ax)


def test_error_lines(table, pairs):
    errors = ll.learning_curve(table, sizes=[15, 30], repeats=3)
    ax = errors.lesionlab.plot.learning_curves(levels={"whole table": 0.01})
    expected = errors.table_nmse.sel(design="random").median("repeat")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected)
    assert ax.lines[0].get_color() == style.GREY
    assert not faults(ax)
    ax = pairs.lesionlab.plot.selection_errors()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), pairs.path_nmse)


def test_signed_networks_keep_the_largest_links_and_dash_negative_ones():
    values = xr.DataArray(
        [0.5, -0.25, 0.01, 0.9, 0.9], {"element": ["a->b", "b->c", "c->d", "a->a", "lone"]}
    )
    ax = values.lesionlab.plot.synapse_network(top=2)
    assert sorted(text.get_text() for text in ax.texts) == ["a", "b", "c"]
    positive, _, negative, _ = ax.collections
    assert positive.get_linewidth() == 2 * negative.get_linewidth()
    assert positive.get_linestyle()[0][1] is None is not negative.get_linestyle()[0][1]
    assert len(values.lesionlab.plot.synapse_network(nodes=list("cd")).texts) == 2
    with pytest.raises(InputError, match="'z'"):
        values.lesionlab.plot.synapse_network(nodes=["z"])


def test_draws_on_the_axes_given(pairs):
    ax = Figure().add_subplot()
    assert pairs.lesionlab.plot.interaction_network(ax=ax) is ax
    with pytest.raises(InputError, match="4 panels, but 1"):
        history(5, 3, task=4).lesionlab.plot.contribution_history(axes=ax)


def test_bad_input(table):
    with pytest.raises(InputError, match="no variable 'contribution'"):
        table.lesionlab.plot.contributions()
    with pytest.raises(InputError, match=r"isel\(run=-1\)"):
        history(1, 3, run=2, task=2).lesionlab.plot.contributions()
    with pytest.raises(InputError, match="order=2"):
        ll.fca(table).lesionlab.plot.compound_contributions()
    with pytest.raises(UndefinedError, match="nothing to draw"):
        (history(3, 3) * np.nan).lesionlab.plot.contributions()


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")]
)
def test_save_contributions(tmp_path, pairs, name, start):
    first = save_contributions(pairs, tmp_path / name).read_bytes()
    assert first.startswith(start)
    with pytest.raises(ll.LesionlabError, match="already exists"):
        save_contributions(pairs, tmp_path / name)
    assert save_contributions(pairs, tmp_path / name, overwrite=True).read_bytes() == first


def test_figures_take_a_node_of_results_and_plain_values(table):
    fit = ll.fca(table, order=2, compounds=2)
    for draw in (plots.contributions, plots.compound_contributions, plots.contribution_parts):
        widths = [[bar.get_width() for bar in draw(one).patches] for one in (fit, xr.DataTree(fit))]
        assert widths[0] == widths[1]
    assert plots.prediction_curve(xr.DataTree(fit), xr.DataTree(table)).collections
    assert plots.interaction_network(xr.DataTree(fit)).collections
    assert [bar.get_width() for bar in plots.contributions({"a": 1, "b": 3}).patches] == [3, 1]
    assert plots.matrix(np.eye(2)).images[0].get_array().tolist() == [[1, 0], [0, 1]]


def test_thousands_of_errors_are_points_on_a_scale_that_shows_them():
    errors = xr.DataArray(np.geomspace(1e-9, 0.5, 3000), dims="agent")
    fits = xr.Dataset({"cv_nmse": errors, "baseline_nmse": errors + 0.5})
    ax = plots.held_out_errors(fits.assign(contribution=errors.expand_dims(element=2)))
    assert (ax.get_yscale(), len(ax.collections)) == ("log", 0)
    assert "below 0.000001" in plots.caption(ax)
    assert not faults(ax)
