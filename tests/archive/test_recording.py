import dask.array
import numpy as np
import pytest

import lesionlab as ll
from lesionlab.core.errors import InputError

DIMS = ("time", "neuron")


def test_axes_are_named_by_the_user_and_put_in_order():
    values = np.arange(24).reshape(2, 3, 4)
    activation = ll.recording(values, dims=("neuron", "trial", "time")).activation
    assert activation.dims == ("trial", "time", "neuron")
    assert activation.sel(neuron=1, trial=2, time=3) == values[1, 2, 3]


def test_a_list_runs_along_the_first_name_or_along_agents():
    parts = [np.ones((2, 1)), np.ones((1, 2))]
    for dims, first in [(DIMS, "agent"), (("trial", *DIMS), "trial")]:
        activation = ll.recording(parts, dims=dims).activation
        assert activation.dims == (first, *DIMS)
        expected = [[[1, np.nan], [1, np.nan]], [[1, 1], [np.nan, np.nan]]]
        np.testing.assert_array_equal(activation, expected)


def test_weights_give_the_wiring_and_labels_reach_the_matrices():
    data = ll.recording(
        np.zeros((5, 2)),
        dims=DIMS,
        weight=[[0, -2], [0, 0]],
        neurons=["a", "b"],
        role=["Input", "output"],
    )
    assert data.wiring.sel(source="a", target="b") == 1
    assert data.wiring.sum() == 1
    assert data.role.values.tolist() == ["input", "output"]


def test_masked_values_are_padding():
    values = np.ma.masked_array([[1, 2]], mask=[[False, True]])
    np.testing.assert_array_equal(ll.recording(values, dims=DIMS).activation, [[1, np.nan]])


def test_lazy_arrays_stay_lazy(never_compute):
    values = dask.array.zeros((6, 10, 3), chunks=(2, -1, -1))
    assert ll.recording(values, dims=("agent", *DIMS)).activation.chunks[0] == (2, 2, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": ("step", "neuron")}, "dims must name 'time' and 'neuron'"),
        ({"dims": ("agent", *DIMS)}, "has 2 axes, but dims names 3"),
        ({"wiring": np.eye(5)}, "Check the order of dims"),
        ({"role": ["sensor"] * 3}, "not 'sensor'"),
        ({"neurons": ["a", "a", "b"]}, "3 different labels"),
        ({"birth": [1, 2]}, "birth must be one number"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        ll.recording(np.zeros((5, 3)), **({"dims": DIMS} | options))
