import numpy as np
import pandas as pd
import pytest
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.worlds.forager.agents import clamp_neurons, forager_agent
from lesionlab.worlds.forager.behaviour import forager_life


def test_labels_may_come_in_any_order_and_the_bias_is_optional(reference, reference_agent):
    frame = pd.read_csv(reference / "forager/weights_1.csv", index_col=0)
    assert reference_agent().weight.sel(source="smell", target="n4") == frame.loc["smell", "n4"]
    for weights in (frame.iloc[::-1, ::-1], frame.drop("bias"), frame.to_numpy()[:-1]):
        xr.testing.assert_identical(forager_agent(weights), reference_agent())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.zeros((10, 16)), "shape"),
        (np.zeros((8, 3)), "from 4 to 64"),
        (np.zeros(160), "shape"),
        (np.full((9, 4), np.nan), "finite"),
        ([["a"]], "numbers"),
        (pd.DataFrame(np.zeros((9, 4)), list("abcdefghi")), "right, smell are expected"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        forager_agent(weights)


def test_settings_must_agree_with_the_weights():
    with pytest.raises(InputError, match="4 neurons, not 10"):
        forager_agent(np.zeros((9, 4)), neurons=10)


def test_clamped_neurons_hold_their_state(reference_agent):
    agent = reference_agent()
    life = forager_life(clamp_neurons(agent, {"n1": 0, "n7": 1}))
    assert (life.activation.sel(neuron=["n1", "n7"])[1:] == [0, 1]).all()
    assert np.ptp(life.path_x.values) == np.ptp(life.path_y.values) == 0
    xr.testing.assert_identical(agent, reference_agent())


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda frame: frame.reset_index(drop=True).iloc[:, ::-1],
        lambda frame: xr.DataArray(frame.iloc[::-1, ::-1]),
    ],
    ids=["only columns", "data array"],
)
def test_whatever_is_labelled_is_matched_by_name(shuffled):
    names = ["n1", "n2", "n3", "n4", "here", "left", "front", "right", "smell"]
    frame = pd.DataFrame(np.arange(36).reshape(9, 4), names, names[:4])
    assert forager_agent(shuffled(frame)).equals(forager_agent(frame.to_numpy()))
