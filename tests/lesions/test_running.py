import os

import dask
import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError, StoreError
from lesionlab.lesions.designs import full_design
from lesionlab.lesions.experiments import running
from lesionlab.testing.lesions import planted_lesions, random_rows, table_error
from scripts.checks import lesions as checks

WEIGHTS = np.array([1.0, 0.7, 0.5, 0.3, -0.2, 0.1, 0.05, 0.0])


class Model:
    def __init__(self, fails_after=None):
        self.calls, self.fails_after = 0, fails_after

    def __call__(self, mask):
        if self.calls == self.fails_after:
            raise KeyboardInterrupt
        self.calls += 1
        return {"see": np.tanh(mask @ WEIGHTS), "move": mask @ WEIGHTS[::-1]}


def test_adaptive_choice_beats_random_choice_and_the_papers_rule():
    curve = ll.learning_curve(checks.forager_table(1), sizes=[40, 2000], repeats=10).table_nmse
    error = curve.sel(size=40).median("repeat").to_series()
    assert error["adaptive"] <= error["paper"] < error["random"] / 2
    assert curve.sel(size=2000).isnull().all()


def test_forty_adaptive_evaluations_nearly_match_the_whole_table():
    table = checks.forager_table(1)
    scores = table.performance.values
    run = ll.run_lesions(
        lambda mask: scores[int(mask @ 2 ** np.arange(10))], table.element.values, budget=40
    )
    assert run.intact[0].all() and not run.intact[1].any()
    assert len(np.unique(run.intact, axis=0)) == 40
    assert table_error(ll.fca(run), table) < 0.02


def test_adaptive_runs_handle_many_elements_and_compounds():
    c = np.random.default_rng(0).uniform(0, 1, 30)
    run = ll.run_lesions(
        lambda m: np.tanh(m @ c / 10 + m[3] * m[8] - 1), 30, budget=130, order=2, batch=16
    )
    assert "3 & 8" in ll.compounds(ll.fca(run, order=2)).compound


def test_the_papers_rule_is_equation_3():
    table = planted_lesions(n_elements=6, n_pairs=0)[0]
    known = random_rows(table, 15, seed=0)
    rest = table.drop_sel(configuration=known.configuration)
    predicted = ll.predict(ll.fca(known), rest).values
    best = np.abs(predicted[:, None] - known.performance.values).min(axis=1).argmax()
    np.testing.assert_array_equal(ll.suggest_lesions(known, design="paper")[0], rest.intact[best])


def test_suggestions_are_new_distinct_and_among_the_candidates():
    table = planted_lesions(n_elements=5)[0]
    known = random_rows(table, 12, seed=0)
    known["performance"][0] = np.nan
    suggested = ll.suggest_lesions(known, 100)
    assert len(suggested) == 20
    assert len(np.unique(np.vstack([known.intact, suggested]), axis=0)) == 32
    mild = full_design(5)[full_design(5).sum(axis=1) >= 3]
    assert (ll.suggest_lesions(known, 4, candidates=mild).sum("element") >= 3).all()


def test_a_run_stops_once_its_error_settles():
    rng = np.random.default_rng(0)
    run = ll.run_lesions(lambda m: m @ WEIGHTS + rng.normal(0, 0.1), 8, budget=250, tolerance=0.05)
    assert 24 < run.sizes["configuration"] < 150


def test_constant_and_missing_scores_do_not_stop_a_run():
    for evaluate in (lambda m: 0, lambda m: np.nan, lambda m: m.sum() if m[0] else np.nan):
        assert ll.run_lesions(evaluate, 5, budget=20).sizes["configuration"] == 20


@pytest.mark.parametrize("design", ["random", "adaptive"])
@pytest.mark.parametrize("fails_after", [3, 17])
def test_a_store_keeps_what_finished_and_resumes(tmp_path, design, fails_after):
    options = {"design": design, "budget": 24, "store": tmp_path / "run.zarr"}
    with pytest.raises(KeyboardInterrupt):
        ll.run_lesions(Model(fails_after), 8, **options)
    model = Model()
    resumed = ll.run_lesions(model, 8, **options)
    assert model.calls == 24 - fails_after + min(fails_after, 8)  # Some are checked again.
    xr.testing.assert_identical(resumed, ll.run_lesions(Model(), 8, design=design, budget=24))
    longer = ll.run_lesions(model := Model(), 8, name="Model", **options | {"budget": 30})
    assert model.calls == 6
    xr.testing.assert_equal(ll.open_archive(options["store"]).compute(), longer)
    with pytest.raises(StoreError, match="seed"):
        ll.run_lesions(model, 8, seed=1, **options)


def test_evaluations_run_on_the_workers(on_workers):
    run = ll.run_lesions(lambda mask: [mask @ [1, 2, 4, 8], os.getpid()], 4)
    assert run.performance[:, 0].values.tolist() == list(range(16))
    assert os.getpid() not in run.performance[:, 1]


@pytest.mark.parametrize(("seconds_a_mask", "largest"), [(1e-6, 64), (1, 1)])
def test_quick_masks_share_tasks_and_slow_ones_do_not(monkeypatch, seconds_a_mask, largest):
    class Counted(ll.LesionModel):
        def elements(self, agent):
            return range(9)

        def scorer(self, agent, seed):
            return lambda masks: sizes.append(len(masks)) or masks @ 2 ** np.arange(9)

    sizes = []
    monkeypatch.setattr(running, "perf_counter", lambda: sum(sizes) * seconds_a_mask)
    with dask.config.set(scheduler="threads"):
        assert ll.run_lesions(Counted()).performance.values.tolist() == list(range(512))
    assert max(sizes) == largest


def test_a_function_may_change_its_mask():
    run = ll.run_lesions(lambda mask: mask.fill(7) or 1.0, 3, design="single")
    assert run.intact.sum() == 9


@pytest.mark.parametrize(
    ("evaluate", "elements", "options", "message"),
    [
        (sum, 40, {}, r"2\^40"),
        (sum, 4, {"design": "adaptive"}, "needs a budget"),
        (sum, ["a", "a"], {}, "named 'a'"),
        (sum, 4, {"tolerance": 0.1}, "tolerance"),
        (sum, 4, {"design": [[1, 0]]}, "there are 4"),
        (print, 2, {}, "returned None"),
        (lambda mask: {mask.sum(): 1}, 2, {}, "same tasks"),
        (3, 2, {}, "must be a function"),
    ],
)
def test_refusals(evaluate, elements, options, message):
    with pytest.raises(InputError, match=message):
        ll.run_lesions(evaluate, elements, **options)
