import numpy as np

import lesionlab as ll


def test_a_jittering_clock_of_whole_numbers_loses_only_its_dropped_frame():
    brain = ll.recording(np.random.default_rng(0).random((300, 2)), dims=("time", "neuron"))
    filmed = brain.assign_coords(time=np.arange(300) * 100 // 3)
    np.testing.assert_array_equal(ll.transfer_entropy(filmed), ll.transfer_entropy(brain))
    assert ll.transfer_entropy(filmed.drop_isel(time=50)).n_samples == 297
