import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import entropy

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.labels import label_information


def brain(values, stimulus):
    dims = ("agent", "trial", "time", "neuron")[-values.ndim :]
    return xr.DataArray(values, {"stimulus": ("trial", stimulus)}, dims)


def ragged(n_classes=3):
    """Neuron 1 follows the class from step 4 on. Class 0 has the shortest trials."""
    rng, classes = np.random.default_rng(0), np.arange(90) % n_classes
    values = rng.normal(size=(90, 12, 3))
    values[:, 4:, 1] += 3 * classes[:, None]
    values[np.arange(12) >= rng.integers(6, 10, 90)[:, None] + 3 * (classes[:, None] > 0)] = np.nan
    return brain(values, classes)


@pytest.mark.parametrize("n_classes", [2, 5, 30])
def test_the_bits_are_those_of_the_table_of_counts(n_classes):
    rng, classes = np.random.default_rng(0), np.arange(120) % n_classes
    symbols = (rng.integers(3, size=(120, 2, 2)) + classes[:, None, None] % 2) % 4
    found = label_information(brain(1.0 * symbols, classes))
    table = np.zeros((n_classes, 4))
    np.add.at(table, (classes, symbols[:, 1, 0]), 1)
    nats = entropy(table.sum(0)) + entropy(table.sum(1)) - entropy(table.ravel())
    assert_allclose((found.information + found.chance_information)[1, 0], nats / np.log(2))


def test_noise_tells_nothing_at_any_step():
    values = np.random.default_rng(0).normal(size=(150, 24, 10, 4)).cumsum(axis=2)
    found = label_information(brain(values, np.arange(24) % 3))
    assert abs(found.information.mean()) < 0.01 and found.chance_information.mean() > 0.15
    assert (found.p_value <= 0.05).any(["time", "neuron"]).mean() < 0.1


def test_unequal_trials_show_when_a_neuron_knows():
    found = label_information(ragged(), alpha=0.01)
    assert found.significant[4:10, 1].all()
    assert found.significant.sum() == found.significant[4:, 1].sum()
    assert found.n_samples[0] == 90 > found.n_samples[8]
    assert abs(found.information[:, [0, 2]].mean()) < 0.03
    assert label_information(ragged(2)).information[9:].isnull().all()


def test_orders_names_and_unlabelled_trials_change_nothing():
    data, order = ragged(), np.random.default_rng(1).permutation(90)
    other = data[order, :, ::-1]
    names = np.array(["z", "a", "k"], object)[other.stimulus.values]
    other = brain(np.concatenate([other, np.full((1, 12, 3), np.nan)]), [*names, ""])
    expected, found = label_information(data), label_information(other)
    assert_allclose(found.p_value[:, ::-1], expected.p_value)
    assert_allclose(found.information[:, ::-1], expected.information, atol=1e-12)
    missing = data.assign_coords(side=data.stimulus.where(data.stimulus > 0))
    assert label_information(missing, label="side").n_samples[0] == 60


def test_unusable_labels_are_explained():
    data = ragged()
    with pytest.raises(InputError, match=r"\['stimulus'"):
        label_information(data, label="side")
    with pytest.raises(InputError, match="'trial' dimension"):
        label_information(data[0])
    with pytest.raises(UndefinedError, match="continuous label"):
        label_information(data.assign_coords(stimulus=("trial", np.linspace(0, 1, 90))))


def test_each_agent_has_its_own_labels_on_workers(on_workers):
    one = ragged()
    labels = xr.DataArray([one.stimulus, np.zeros(90)], dims=("agent", "trial"))
    activation = one.drop_vars("stimulus").expand_dims(agent=[0, 1])
    data = xr.Dataset({"activation": activation, "stimulus": labels})
    lazy = label_information(data.chunk(agent=1))
    assert lazy.information.chunks
    xr.testing.assert_identical(lazy.compute(), label_information(data))
    assert lazy.status.values[0] == "ok" and "1 classes" in lazy.status.values[1]
