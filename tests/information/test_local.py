import xarray as xr
from numpy.testing import assert_allclose

from lesionlab.information.local import local_transfer_entropy
from lesionlab.information.measures import transfer_entropy
from lesionlab.testing.activity import coupled


def test_local_values_average_to_the_transfer_entropy():
    activation = coupled(0, 120, 4, [(0, 2)]).drop_isel(time=50)
    ends = {"source": [1, 0], "target": [2, 3]}
    local = local_transfer_entropy(activation, **ends, history=2, lag=3)
    assert_allclose(local.mean("time"), transfer_entropy(activation, history=2, lag=3).sel(ends))
    assert local.time[local[0, 0].isnull()].values.tolist() == [0, 1, 2, 51, 52, 53]
    lazy = local_transfer_entropy(activation.chunk(time=30), **ends, history=2, lag=3)
    assert lazy.chunks
    xr.testing.assert_identical(lazy.compute(), local)
