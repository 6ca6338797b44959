import os
import time

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import lesionlab as ll
from lesionlab.cli.lesion import lesion_command
from lesionlab.core.errors import InputError, StoreError, UndefinedError
from lesionlab.lesions.experiments.model import LesionModel

SIZES = [3, 5, 4, 5, 3]
SHARED = np.zeros((5, 5))


def brain(number, ids=None):
    rng, n = np.random.default_rng(number), SIZES[number]
    weight = rng.integers(1, 9, (n, n)) * np.triu(np.ones((n, n)), 1)
    variables = {
        "weight": (("source", "target"), weight),
        "activation": (("time", "neuron"), rng.random((20 + number, n))),
        "role": ("neuron", ["input", *["internal"] * (n - 2), "output"]),
        "neuron_group": ("neuron", ["eye", *["core"] * (n - 2), "hand"]),
    }
    coords = {"agent": number, "birth": number}
    own = {} if ids is None else {"neuron_id": (("agent", "neuron"), np.float64([ids]))}
    agent = xr.Dataset(variables, coords)
    return (
        agent.expand_dims("agent").assign_coords(**own, birth=("agent", [number])) if own else agent
    )


def write(path, agents, **attrs):
    with ll.ArchiveWriter(path, attrs=attrs) as writer:
        for agent in agents:
            writer.append(agent)
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write(tmp_path_factory.mktemp("own") / "run.zarr", map(brain, range(5)))


def total(agent, kept):
    return (agent.weight.values * kept).sum()


def test_each_agent_comes_without_padding_and_views_read_the_store(run, tmp_path):
    def evaluate(agent, kept):
        assert dict(agent.sizes) == dict(brain(int(agent.agent)).sizes)
        return total(agent, kept)

    table = ll.lesion(run, tmp_path / "lesions.zarr", evaluate=evaluate).compute()
    assert table.performance.count("configuration").values.tolist() == [2**n for n in SIZES]
    for number, n in enumerate(SIZES):
        values = ll.shapley(table.sel(agent=number))[:n]
        assert_allclose(values, brain(number).weight.sum("target"), atol=1e-9)
    ll.analyse(run, tmp_path / "results.zarr", lesions=tmp_path / "lesions.zarr", only=["views"])
    views = ll.open_results(tmp_path / "results.zarr")["views"]
    assert_allclose(views.view_correlation.sel(view="weight", agent=[1, 3]), 1)


@pytest.mark.parametrize(
    ("elements", "losses"),
    [
        ("synapses", [2, 3, 5]),
        ("recurrent-synapses", [5]),
        ("groups", [5, 5, 0]),
        (["eye->hand", 1], [3, 5]),
        ({"front": ["eye", "1->2"], "back": "hand"}, [10, 0]),
    ],
)
def test_every_kind_of_element_cuts_what_it_names(elements, losses):
    agent = brain(0).assign(weight=(("source", "target"), [[0, 2, 3], [0, 0, 5], [0, 0, 0.0]]))
    scores = ll.lesion(agent, evaluate=total, elements=elements, design="single").performance
    assert_array_equal(scores[0] - scores[1:], losses)


def test_matrices_line_up_with_the_mask_however_they_are_stored():
    agent = brain(1)
    expected = ll.lesion(agent, evaluate=total).performance
    for turned in (agent.transpose("target", ...), agent.weight.T):
        assert_array_equal(ll.lesion(turned, evaluate=total).performance, expected)


def test_an_element_that_an_agent_lacks_is_nan(run):
    table = ll.lesion(ll.open_archive(run), evaluate=total, elements=["core->core", 4, "eye"])
    assert table.performance.chunks
    assert table.intact.count("element").max("configuration").values.tolist() == [1, 3, 2, 3, 1]


def test_an_agent_that_diverges_does_not_stop_the_others(run):
    def evaluate(agent, kept):
        return -np.inf if agent.agent in (0, 3) else total(agent, kept)

    status = ll.lesion(ll.open_archive(run), evaluate=evaluate, design="single").status.values
    assert ["infinite" in each for each in status] == [True, False, False, True, False]


def test_adaptive_designs_and_own_masks(run):
    agents = ll.open_archive(run).compute()
    chosen = ll.lesion(agents, evaluate=total, design="adaptive", budget=12, strength=0.5)
    assert chosen.performance.count("configuration").values.tolist() == [8, 12, 12, 12, 8]
    expected = (chosen.intact.rename(element="source") * agents.weight).sum(["source", "target"])
    assert_allclose(chosen.performance.fillna(0), expected)
    masks = pd.DataFrame({"hand": [1, 0], "core": [0, 0], "eye": [1, 0.5]})
    own = ll.lesion(agents, evaluate=total, elements="groups", design=masks)
    assert_allclose(own.performance, agents.weight[:, 0].sum("target").values[:, None] * [1, 0.5])


def test_ids_of_an_agents_own_reach_its_elements(tmp_path):
    path = write(tmp_path / "run.zarr", [brain(0, [-1, 70, 0]), brain(2, [-1, 9, 70, 0])])
    neurons = ll.lesion(path, tmp_path / "neurons.zarr", evaluate=total, design="intact")
    assert_array_equal(neurons.element_id, [[-1, 70, 0, np.nan], [-1, 9, 70, 0]])
    links = ll.lesion(path, tmp_path / "links.zarr", evaluate=total, elements="synapses", budget=4)
    assert links.element_id.values[0].tolist() == ["-1->70", "-1->0", "70->0", "", "", ""]
    named = ll.lesion(path, tmp_path / "named.zarr", evaluate=total, elements=[9, "70->0"])
    assert named.performance.count("configuration").values.tolist() == [2, 4]


def in_place(agent, kept):
    agent["weight"] *= kept
    SHARED[: len(kept), : len(kept)] = agent.weight
    time.sleep(1e-4)
    return {"total": SHARED[: len(kept), : len(kept)].sum(), "process": os.getpid()}


@pytest.mark.parametrize("scheduler", [None, "threads", "workers"])
def test_a_model_may_lesion_itself_in_place(run, tmp_path, request, scheduler):
    expected = ll.lesion(ll.open_archive(run).compute(), evaluate=total).performance
    if scheduler == "workers":
        scheduler = request.getfixturevalue("on_workers")
    with dask.config.set(scheduler=scheduler, num_workers=4):
        found = ll.lesion(run, tmp_path / "a.zarr", evaluate=in_place).performance.compute()
    assert_array_equal(found.sel(task="total"), expected)
    assert (found.sel(task="process") == os.getpid()).any() == (scheduler in (None, "threads"))


def test_a_stopped_job_resumes_but_not_with_another_function(run, tmp_path):
    def make(gain, fails=None):
        def evaluate(agent, kept):
            seen.add(int(agent.agent))
            if agent.agent == fails:
                raise KeyboardInterrupt
            return gain * total(agent, kept)

        return evaluate

    seen, out = set(), tmp_path / "a.zarr"
    with pytest.raises(KeyboardInterrupt):
        ll.lesion(run, out, evaluate=make(1, fails=3))
    with pytest.raises(StoreError, match="another model"):
        ll.lesion(run, out, evaluate=make(2))
    resumed = ll.lesion(run, out, evaluate=make(1))
    whole = ll.lesion(run, tmp_path / "b.zarr", evaluate=total)
    xr.testing.assert_equal(resumed, whole)
    with pytest.raises(StoreError, match="another model"):
        ll.lesion(run, out, evaluate=make(2))


def test_repeats_share_a_seed_between_configurations(run, tmp_path):
    def noisy(agent, kept, seed):
        return total(agent, kept) + np.random.default_rng(seed).normal()

    table = ll.lesion(run, tmp_path / "a.zarr", evaluate=noisy, agents=[0], repeats=4).compute()
    noise = (table.repeat_performance - table.performance)[0]
    assert_allclose(noise, np.tile(noise[0], (8, 1)))
    assert len(np.unique(noise[0])) == 4
    assert_allclose(noise.mean("repeat"), 0, atol=1e-12)


def test_a_function_of_masks_keeps_repeats_and_labelled_outputs_in_its_store(tmp_path):
    def evaluate(mask, seed=0):
        values = np.float32(np.outer(mask, [1, 2, 3]) + seed % 7)
        return xr.DataArray(values, {"side": ["l", "r"], "time": [0.1, 0.2, 0.4]})

    options = {"design": "random", "repeats": 3, "store": tmp_path / "a.zarr"}
    ll.run_lesions(evaluate, 2, budget=3, **options)
    table = ll.run_lesions(evaluate, 2, budget=4, **options)
    xr.testing.assert_identical(table, ll.run_lesions(evaluate, 2, design="random", repeats=3))
    assert table.repeat_performance.dims == ("configuration", "side", "time", "repeat")
    assert table.performance.dtype == np.float32
    assert_array_equal(table.repeat_performance[0, 0, :, 0], [1, 2, 3])


def test_tasks_are_read_by_name():
    table = ll.run_lesions(lambda m: pd.Series({"l": m[0], "r": 9 * m[1]}).sort_values(), 2)
    assert table.performance.values.tolist() == [[0, 0], [1, 0], [0, 9], [1, 9]]


class Rows(LesionModel):
    def elements(self, agent):
        return [f"row {n}" for n in range(agent.sizes["neuron"])]

    def scorer(self, agent, seed):
        if agent.agent == 0:
            raise UndefinedError("it is too young")
        return lambda masks: {"sum": masks @ agent.weight.values.sum(axis=1)}


def test_a_model_names_its_own_elements(run, tmp_path):
    out = tmp_path / "a.zarr"
    result = CliRunner().invoke(
        lesion_command, f"{run} --out {out} --model {__name__}:Rows --workers 0 --design single"
    )
    assert "1 agent(s) could not be lesioned: it is too young" in result.output
    table = ll.open_archive(out).sel(agent=2, task="sum").dropna("configuration", how="all")
    assert table.element.values.tolist() == [f"row {n}" for n in range(5)]
    assert_array_equal(table.performance[0] - table.performance[1:], brain(2).weight.sum("target"))


def test_several_runs_and_a_selection_of_each(run, tmp_path):
    other = write(tmp_path / "other.zarr", [brain(1), brain(2)], condition="small", rate=0.5)
    table = ll.lesion(
        [run, other], tmp_path / "lesions", evaluate=total, agents=lambda run: run.tail(agent=1)
    )
    assert table.status.values.tolist() == [["", "ok"], ["ok", ""]]
    assert table.condition.values.tolist() == ["", "small"]
    assert table.rate[1] == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "evaluate= or model="),
        ({"evaluate": total, "model": Rows()}, "no further option 'model'"),
        ({"evaluate": total, "worlds": 3}, "no further option 'worlds'"),
        ({"evaluate": lambda mask: 1}, r"called as evaluate\(agent, kept\)"),
        ({"evaluate": total, "elements": [[0, 1], [2]]}, "groups as a mapping"),
        ({"model": total}, "method scorer"),
        ({"evaluate": total, "elements": ["eye", "ear"]}, "'ear' is no part"),
        ({"evaluate": total, "design": [[1, 0]]}, "there are 5"),
        ({"evaluate": total, "design": "full", "budget": 9}, "more than the budget"),
        ({"evaluate": total, "agents": []}, "empty"),
        ({"evaluate": lambda agent, kept: None}, "returned None"),
        ({"model": Rows(), "agents": [0]}, "too young"),
    ],
)
def test_bad_requests_write_nothing(run, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ll.lesion(run, tmp_path / "a.zarr", **options)
    assert not (tmp_path / "a.zarr").exists()
