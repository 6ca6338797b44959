import inspect
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.cli import main

LIFE = {"activation": ("time", "neuron")}


@ll.measure(reads=LIFE, gives={"mean_rate": (), "peak": ("neuron",)}, units={"peak": "Hz"})
def rates(activation, scale=1):
    """The mean and the peaks."""
    if len(activation) < 2:
        raise ll.UndefinedError("too short")
    return {"mean_rate": scale * activation.mean(), "peak": activation.max(axis=0)}


@ll.measure(reads=LIFE, gives={"draw": ()})
def draws(activation, seed):
    return np.random.default_rng(seed).random()


@pytest.fixture
def run():
    lives = [np.full((4, 3), 1.0), np.full((2, 2), 3.0), np.ones((1, 3))]
    return ll.recording(lives, dims=("agent", "time", "neuron"), birth=[0, 1, 2])


@pytest.fixture
def archive(run, tmp_path):
    with ll.ArchiveWriter(tmp_path / "run.zarr", block_size=2) as writer:
        writer.append(run.assign(height=("agent", [5.0, 6, 7])))
    return tmp_path / "run.zarr"


def test_the_function_sees_no_padding_and_its_results_get_it_back(run):
    result = rates(run, scale=2)
    np.testing.assert_array_equal(result.mean_rate, [2, 6, np.nan])
    np.testing.assert_array_equal(result.peak[1], [3, 3, np.nan])
    assert result.status.values.tolist() == ["ok", "ok", "too short"]
    assert result.peak.attrs == {"long_name": "peak", "units": "Hz"}
    assert str(inspect.signature(rates)).startswith("(data, *, scale=1)")


def test_a_neuron_that_an_agent_lacks_is_left_out_but_a_gap_in_time_stays():
    values = np.array([[1, np.nan, 2], [np.nan] * 3, [3, np.nan, 4], [np.nan] * 3])

    @ll.measure(reads=LIFE, gives={"steps": (), "product": ("source", "target")})
    def products(activation):
        return {"steps": len(activation), "product": np.outer(activation[0], activation[2])}

    result = products(ll.recording(values, dims=("time", "neuron"), neurons=list("abc")))
    assert result.steps == 3
    assert result.product.sel(source="a", target="c") == 4
    assert result.product.sel(source="b").isnull().all()


def test_results_may_have_a_dimension_of_their_own_and_a_declared_name(run):
    @ll.measure(reads=LIFE, gives={"role": ("end",)}, coords={"end": ["first", "last"]})
    def ends(activation):
        return activation[[0, -1], 0]

    assert ends(run).role.sel(end="last").values.tolist() == [1, 3, 1]


def test_it_stays_lazy(run, never_compute):
    assert rates(run.chunk(agent=1)).peak.chunks == ((1, 1, 1), (3,))


def test_each_agent_has_a_stream_of_its_own_whatever_its_id_looks_like(run):
    drawn = draws(run).draw.values
    assert len(set(drawn)) == 3
    for same in (run.assign_coords(agent=[0, 1, 2]), run.assign_coords(agent=[0.0, 1.0, 2.0])):
        np.testing.assert_array_equal(draws(same.chunk(agent=2)).draw, drawn)
    assert not set(draws(run, seed=1).draw.values) & set(drawn)


@pytest.mark.parametrize(
    ("declared", "result", "message"),
    [
        ({"gives": {"a": ("band",)}}, 0, "Give its labels"),
        ({"gives": {"status": ()}}, 0, "another name"),
        ({"gives": {"a": ()}, "reads": ["activation"]}, 0, "each variable's dimensions"),
        ({"gives": {"a": ()}, "reads": {"weight": ()}}, 0, "needs a parameter"),
        ({"gives": {"a": ("neuron",)}}, [1, 2], r"of shape \(3,\)"),
        ({"gives": {"a": ()}}, {"b": 1}, r"dict of \['a'\]"),
    ],
)
def test_mistakes_are_named(run, declared, result, message):
    def mine(activation):
        return result

    with pytest.raises(ll.InputError, match=message):
        ll.measure(**{"reads": LIFE} | declared)(mine)(run)


@pytest.mark.parametrize("scheduler", ["threads", "processes", "workers"])
def test_analyse_stores_it_like_any_other(archive, run, tmp_path, scheduler, request):
    chosen = request.getfixturevalue("worker_pool") if scheduler == "workers" else scheduler
    with dask.config.set(scheduler=chosen, num_workers=1):
        results = ll.analyse(
            archive, tmp_path / "r.zarr", only=[rates, "agents"], rates={"scale": 2}
        )
    xr.testing.assert_equal(results["rates"].to_dataset().compute(), rates(run, scale=2))
    assert results["agents"].height.values.tolist() == [5, 6, 7]
    table, _ = ll.export(tmp_path / "r.zarr", tmp_path, only=["mean_rate"])
    assert pd.read_csv(table).mean_rate.dropna().tolist() == [2, 6]


def test_a_changed_function_is_not_up_to_date(archive, tmp_path):
    def scaled_by(factor):
        @ll.measure(reads=LIFE, gives={"total": ()})
        def totals(activation):
            return factor * activation.sum()

        return totals

    ll.analyse(archive, tmp_path / "r.zarr", only=scaled_by(1))
    ll.analyse(archive, tmp_path / "r.zarr", only=scaled_by(1))
    with pytest.raises(ll.StoreError, match=r"other settings.*totals"):
        ll.analyse(archive, tmp_path / "r.zarr", only=scaled_by(2))


def test_a_labelled_function_can_build_on_another_measure(archive, tmp_path):
    @ll.measure(reads=["height"], builds_on=rates)
    def rate_by_height(agents, found):
        return found.mean_rate / agents.height

    results = ll.analyse(archive, tmp_path / "r.zarr", only=rate_by_height)
    assert set(results.children) == {"rates", "rate_by_height"}
    np.testing.assert_allclose(results["rate_by_height"].rate_by_height, [0.2, 0.5, np.nan])


def test_a_plain_function_or_a_taken_name_is_refused(archive, tmp_path):
    with pytest.raises(ll.InputError, match="len is not a measure"):
        ll.analyse(archive, tmp_path / "r.zarr", add=[len])
    with pytest.raises(ll.InputError, match="Two measures are called 'fca'"):
        ll.analyse(archive, tmp_path / "r.zarr", add=ll.measure(name="fca")(lambda data: data))


def test_options_that_suit_the_size_stay_when_the_archive_grows(archive, run, tmp_path):
    @ll.measure(reads=LIFE, gives={"size": ()}, usual_options=lambda count, _: {"count": count})
    def sizes(activation, count):
        return count

    ll.analyse(archive, tmp_path / "r.zarr", only=sizes)
    with ll.ArchiveWriter(archive, mode="append") as writer:
        writer.append(run.assign_coords(agent=[3, 4, 5]))
    assert set(ll.analyse(archive, tmp_path / "r.zarr", only=sizes)["sizes"]["size"].values) == {3}


def test_a_survey_tells_each_block_about_the_whole_run(archive, tmp_path):
    def shares(runs, options):
        return [{"share": (run.height / run.height.sum()).values} for run in runs]

    @ll.measure(reads=["height"], survey=shares)
    def part(agents):
        return agents.share

    found = ll.analyse(archive, tmp_path / "r.zarr", only=part)["part"]
    np.testing.assert_allclose(found.share, np.array([5, 6, 7]) / 18)


def test_a_measure_gets_what_opening_supplies_to_an_old_archive(tmp_path):
    @ll.measure(reads=["activation"], optional=["input_lag"])
    def at_once(agents):
        return (agents.input_lag == 0).sum("neuron")

    old = Path(__file__).parents[1] / "archives" / "format-1" / "polyworld.zarr"
    found = ll.analyse(old, tmp_path / "r.zarr", only=at_once)["at_once"].input_lag
    np.testing.assert_array_equal(found, (ll.open_archive(old).role == "input").sum("neuron"))
    assert found.min() > 0


def test_the_command_lists_the_analyses_and_names_what_it_cannot_load(archive):
    assert "transfer_entropy" in CliRunner().invoke(main, ["analyse", "--list"]).output
    words = ["analyse", str(archive), "--out", "r.zarr", "--add", "no_such_module:rates"]
    assert "Cannot load no_such_module:rates" in CliRunner().invoke(main, words).output


def test_neurons_and_their_wiring_are_matched_by_label():
    @ll.measure(
        reads={"activation": ("time", "neuron"), "wiring": ("source", "target")},
        gives={"drive": ("neuron",)},
    )
    def drive(activation, wiring):
        return activation[0] @ wiring

    brain = ll.recording([[1.0, 10, 100]], dims=("time", "neuron"), wiring=np.tri(3, k=-1))
    assert drive(brain).drive.values.tolist() == [110, 100, 0]
    assert drive(brain.isel(neuron=[2, 0, 1])).drive.sel(neuron=1) == 100
    assert drive(brain.sel(source=[0, 1])).drive.values.tolist() == [10, 0]
