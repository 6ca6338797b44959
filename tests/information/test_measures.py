import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.estimators import plug_in as counting
from lesionlab.information.flow import Flow
from lesionlab.information.measures import (
    active_information_storage,
    entropy,
    mutual_information,
    transfer_entropy,
)
from lesionlab.information.options import Estimator
from lesionlab.information.series.levels import discretise
from lesionlab.information.series.life import Life
from lesionlab.testing.activity import coupled, labelled
from tests.information.cases import by_definition, from_trials

MEASURES = [entropy, active_information_storage, mutual_information, transfer_entropy]


@pytest.fixture
def noise():
    return labelled(np.random.default_rng(0).random((92, 5)))


@pytest.mark.parametrize("planes", [True, False])
@given(
    n_steps=st.sampled_from([9, 64, 65, 66, 130, 257]),
    n_neurons=st.sampled_from([1, 3, 9]),
    n_levels=st.integers(2, 5),
    history=st.integers(0, 2),
    lag=st.integers(0, 3),
    seed=st.integers(0, 99),
)
def test_both_kernels_follow_the_definition(
    planes, n_steps, n_neurons, n_levels, history, lag, seed
):
    rng = np.random.default_rng(seed)
    levels = rng.integers(n_levels, size=(n_steps, n_neurons))
    life = Life.of(levels, np.arange(n_steps) > 0)
    flow = Estimator(bins=None).series(life).flow(history, lag)
    shifts = np.array([0, rng.integers(len(flow.source)), len(flow.source) - 1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_planes_are_faster", lambda *_: planes)
        found = flow.bits(shifts)
    for bits, shift in zip(found, shifts, strict=True):
        assert_allclose(bits.T, by_definition(levels, history, lag, shift), atol=1e-12)


@pytest.mark.parametrize(("bins", "history"), [(16, 1), (16, 4), (256, 1), (2, 20)])
def test_large_state_spaces(bins, history):
    activation = coupled(1, 400, 3, [(0, 1)], memory=0.9)
    expected = by_definition(discretise(activation, bins=bins).values, history, 1)
    np.fill_diagonal(expected, np.nan)
    assert_allclose(transfer_entropy(activation, bins=bins, history=history), expected, atol=1e-12)


@pytest.mark.parametrize(("bins", "history"), [(2, 1), (3, 2), (16, 3), (16, 4), (2, 20)])
def test_storage_follows_the_definition(bins, history):
    levels = discretise(coupled(1, 300, 3, [], memory=0.9), bins=bins).values
    windows = np.lib.stride_tricks.sliding_window_view(levels, history + 1, axis=0)

    def bits(rows):
        shares = np.unique(rows, axis=0, return_counts=True)[1] / len(rows)
        return -(shares * np.log2(shares)).sum()

    expected = [bits(own[:, :-1]) + bits(own[:, -1]) - bits(own) for own in windows.swapaxes(0, 1)]
    found = active_information_storage(labelled(levels), bins=None, history=history)
    assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("n_samples", [2, 63, 64, 65, 128, 150])
def test_every_shift_rolls_the_sources(n_samples):
    source, target = np.random.default_rng(0).integers(4, size=(2, n_samples, 9), dtype=np.uint8)
    shifts = np.arange(n_samples)
    expected = [Flow(np.roll(source, shift, 0), target, (), 4).bits()[0] for shift in shifts]
    assert_array_equal(Flow(source, target, (), 4).bits(shifts), expected)


def test_values_that_must_be_zero_or_equal_are_exactly_so(noise):
    noise[:, 0], noise[:, 1] = 3.0, -noise[:, 2].values
    transfer, shared = transfer_entropy(noise).values, mutual_information(noise).values
    assert not transfer[0, 1:].any() and not transfer[1:, 0].any() and transfer[1, 2] == 0
    assert transfer[1, 3] == transfer[2, 3] > 0
    assert_array_equal(shared, shared.T)


@pytest.mark.parametrize("measure", MEASURES)
def test_padding_anywhere_changes_nothing(measure, noise):
    noise = noise.assign_coords(neuron=[1, 2, 4, 5, 7])
    padded = noise.reindex(time=range(-3, 100), neuron=range(9)).expand_dims(trial=[1])
    found, expected = measure(padded.reindex(trial=range(3))), measure(noise)
    xr.testing.assert_identical(found.sel(dict.fromkeys(found.dims, noise.neuron.values)), expected)
    assert found.count() == expected.count()


@pytest.mark.parametrize("measure", MEASURES)
def test_selected_neurons_keep_their_values(measure, noise):
    whole = measure(noise)
    expected = whole.isel({dim: [4, 0, 2] for dim in whole.dims})
    xr.testing.assert_allclose(measure(noise.isel(neuron=[4, 0, 2])), expected, atol=1e-14)


@pytest.mark.parametrize("measure", MEASURES)
def test_no_sample_bridges_a_gap(measure, noise):
    noise = discretise(noise).drop_vars("status")
    expected = measure(from_trials([noise.values[:30].T, noise.values[31:].T]), bins=None)
    cut = noise.drop_isel(time=30)
    one_missing = noise.where((noise.time != 30) | (noise.neuron != 2))
    seconds = cut.assign_coords(time=cut.time * 0.1)
    dates = cut.assign_coords(time=cut.time.values.astype("datetime64[s]"))
    for broken in (cut, noise.where(noise.time != 30), one_missing, seconds, dates):
        xr.testing.assert_equal(measure(broken, bins=None), expected)


def test_a_regular_stride_is_subsampling(noise):
    strided = noise.isel(time=slice(None, None, 3))
    xr.testing.assert_equal(transfer_entropy(strided), transfer_entropy(labelled(strided.values)))
    assert transfer_entropy(strided.drop_isel(time=7)).n_samples == 28


@pytest.mark.parametrize("steps", [slice(None, None, -1), [0, 1, 1, 2]])
def test_steps_out_of_order_are_refused(noise, steps):
    with pytest.raises(InputError, match="must rise"):
        transfer_entropy(noise.isel(time=steps))


def test_odd_agents_get_a_status_in_a_batch_and_an_error_alone():
    values = np.random.default_rng(0).random((4, 20, 3))
    values[1], values[2, 2:], values[3, 5, 1] = np.nan, np.nan, np.inf
    found = transfer_entropy(labelled(values))
    assert found.count(["source", "target"]).values.tolist() == [6, 0, 0, 0]
    for agent, reason in enumerate(["no activation", "too short", "infinite"], 1):
        assert reason in found.status.values[agent]
        with pytest.raises(UndefinedError, match=reason):
            transfer_entropy(labelled(values[agent]))
    for shape in [(2, 0, 3), (2, 5, 0)]:
        assert "no activation" in transfer_entropy(labelled(np.empty(shape))).status.values[0]


def test_a_scan_finds_the_lag(noise):
    noise[3:, 1] = noise[:-3, 0].values
    scan = transfer_entropy(noise, lag=range(1, 6))
    assert scan.sel(source=0, target=1).idxmax() == 3
    xr.testing.assert_equal(scan.sel(lag=2).drop_vars("lag"), transfer_entropy(noise, lag=2))


def test_inputs_can_act_at_once(noise):
    data = xr.Dataset({"activation": noise, "role": ("neuron", ["input"] * 2 + ["output"] * 3)})
    mixed = transfer_entropy(data, input_lag=0)
    assert_array_equal(mixed[:2], transfer_entropy(noise, lag=0)[:2])
    assert_array_equal(mixed[2:], transfer_entropy(noise)[2:])
    with pytest.raises(InputError, match="role"):
        transfer_entropy(noise, input_lag=0)


def test_conditioning_reveals_exclusive_or():
    first, second = np.random.default_rng(0).integers(2, size=(2, 2000))
    activation = labelled(np.stack([first, second, np.roll(first ^ second, 1)], axis=1))
    activation["neuron"] = ["left", "right", "out"]
    link = {"source": "left", "target": "out"}
    assert transfer_entropy(activation).sel(link) < 0.01
    assert transfer_entropy(activation, condition_on="right").sel(link) > 0.99


@pytest.mark.parametrize("measure", MEASURES[1:])
@pytest.mark.parametrize("estimator", ["discrete", "gaussian"])
def test_correction_removes_the_bias_of_a_short_life(measure, estimator):
    activation = labelled(np.random.default_rng(0).random((40, 40, 12)))
    corrected = measure(activation, estimator=estimator, corrected=True)
    plain = measure(activation, estimator=estimator).where(corrected.notnull())
    assert abs(corrected.mean()) < 0.15 * plain.mean()


def test_gaussian_storage_of_a_known_process():
    activation = coupled(0, 80_000, 2, [], memory=0.8)
    found = active_information_storage(activation, estimator="gaussian", history=3)
    assert_allclose(found, -np.log2(1 - 0.8**2) / 2, atol=0.03)


def test_gaussian_estimates_survive_constants_and_copies(noise):
    noise[:, 0], noise[:, 1] = 0.1, noise[:, 2].values
    shared = mutual_information(noise, estimator="gaussian").values
    transfer = transfer_entropy(noise, estimator="gaussian").values
    assert not shared[0, 1:].any() and 19 < shared[1, 2] < 21
    assert transfer[1, 2] == transfer[0, 3] == transfer[3, 0] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 1},
        {"bins": 2.5},
        {"bins": 257},
        {"bins": [0, 1]},
        {"bins": [0, 2, 1]},
        {"history": 0},
        {"lag": -1},
        {"lag": []},
        {"lag": 1.5},
        {"estimator": "kernel"},
        {"theiler": 5},
        {"estimator": "ksg", "neighbours": 0},
        {"estimator": "ksg", "scale": "ranks"},
        {"input_lag": "own"},
        {"condition_on": ["absent"]},
        {"binning": "equal"},
    ],
)
def test_bad_options_are_refused_before_any_work(options, noise, never_compute):
    with pytest.raises(InputError):
        transfer_entropy(noise.chunk(), **options)


@pytest.mark.parametrize("measure", [*MEASURES, discretise])
def test_measures_are_lazy(measure, noise, never_compute):
    assert measure(noise.chunk(time=10)).chunks


@pytest.mark.parametrize("measure", MEASURES)
def test_chunks_and_workers_change_nothing(measure, on_workers):
    activation = labelled(np.random.default_rng(0).random((5, 70, 4)))
    chunked = activation.chunk(agent=2, time=30, neuron=3)
    expected = measure(activation, corrected=True)
    xr.testing.assert_identical(measure(chunked, corrected=True).compute(), expected)


def test_each_neuron_is_read_when_the_data_says_that_it_acts(noise):
    data = xr.Dataset({"activation": noise, "input_lag": ("neuron", [0, 1, np.nan, 0, 1])})
    mixed = transfer_entropy(data, input_lag="stored")
    assert_array_equal(mixed[[0, 3]], transfer_entropy(noise, lag=0)[[0, 3]])
    assert_array_equal(mixed[[1, 2, 4]], transfer_entropy(data)[[1, 2, 4]])
    with pytest.raises(UndefinedError, match="input_lag must hold whole numbers"):
        transfer_entropy(data.assign(input_lag=data.input_lag - 1), input_lag="stored")


@pytest.mark.parametrize("measure", [*MEASURES, discretise])
def test_frames_and_plain_arrays_are_recordings(measure, noise):
    for given_as in (noise.to_pandas(), noise.values, noise.to_series()):
        assert_array_equal(measure(given_as), measure(noise))
