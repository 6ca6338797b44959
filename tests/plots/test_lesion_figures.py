import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import lesionlab as ll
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
    fit = ll.fca(table)
    ax = fit.lesionlab.plot.contributions()
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], fit.contribution)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(np.diff(ends)[:, 0], 2 * 1.96 * fit.contribution_se)
    assert ticks(ax.yaxis) == list(fit.element.values)
    assert not faults(ax)


def test_bootstrap_intervals_win_over_standard_errors(table):
    fit = ll.uncertainty(table, resamples=20)
    ax = fit.lesionlab.plot.contributions()
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends.T, [fit.contribution_low, fit.contribution_high])
    assert "bootstrap" in ax.get_xlabel()


def test_repeats_give_a_mean_and_a_standard_deviation():
    values = xr.DataArray([[1.0, 0], [3, 0], [5, 0]], dims=("repeat", "element"))
    ax = values.lesionlab.plot.contributions()
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == pytest.approx([1, 5])


def test_a_fit_with_compounds_shows_net_contributions_or_all_terms(pairs):
    ax = pairs.lesionlab.plot.contributions()
    np.testing.assert_allclose([b.get_width() for b in ax.patches], pairs.net_contribution)
    ax = pairs.lesionlab.plot.compound_contributions()
    widths = dict(zip(ticks(ax.yaxis), (bar.get_width() for bar in ax.patches), strict=True))
    assert widths["n0 & n1"] == ll.compounds(pairs).sel(compound="n0 & n1")
    assert len(widths) == 13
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
    np.testing.assert_allclose(ax.images[0].get_array(), values[::-1].T)
    assert ticks(ax.xaxis)[:2] == ["0", "170"]
    assert ax.get_xlabel() == "generation"


@pytest.mark.parametrize(
    "values",
    [history(20, 10), history(5000, 150), history(50, 13, task=4), history(50, 104, run=6)],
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
