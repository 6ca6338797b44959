"""Agents whose values follow from their ids, so that any store can be checked against them."""

import numpy as np
import xarray as xr

import lesionlab as ll


def life(agent):
    rng = np.random.default_rng(agent)
    return rng.random((rng.integers(1, 40), rng.integers(1, 9)), dtype=np.float32)


def make_agents(ids):
    lives = [life(agent) for agent in ids]
    return ll.recording(
        lives,
        dims=("time", "neuron"),
        wiring=[np.eye(one.shape[1], k=1) for one in lives],
        role=[["input"] + ["internal"] * (one.shape[1] - 1) for one in lives],
        agents=list(ids),
        birth=[10 * agent for agent in ids],
    )


def write_agents(path, ids, **options):
    options = {"block_size": 4, "tiles": {"time": 16, "neuron": 4}} | options
    with ll.ArchiveWriter(path, **options) as writer:
        writer.append(make_agents(ids))
    return path


def assert_holds(path, ids):
    """Both lesionlab and plain xarray read exactly these agents."""
    expected = make_agents(ids)
    xr.testing.assert_equal(ll.open_archive(path).compute(), expected)
    xr.testing.assert_equal(plain(path), expected)


def plain(path, **options):
    dataset = xr.open_zarr(path, chunks=None, **options).load()
    text = [name for name, array in dataset.variables.items() if array.dtype.kind == "T"]
    return dataset.assign({name: dataset[name].variable.astype(object) for name in text})
