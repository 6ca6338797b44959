"""Small seeded recordings, for tests and examples."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Floats

Link = tuple[int, int]

PLANTED = [(0, 7), (3, 12), (20, 5), (14, 29), (25, 26)]


def labelled(values: ArrayLike) -> xr.DataArray:
    """An array over [agent], time, neuron."""
    array = xr.DataArray(values, dims=("agent", "time", "neuron")[-np.ndim(values) :])
    return array.assign_coords({dim: np.arange(size) for dim, size in array.sizes.items()})


def autoregressive(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> Floats:
    """Independent stationary series over [..., time, neuron]."""
    values = rng.normal(size=shape)
    values[..., 0, :] /= np.sqrt(1 - memory**2)
    for step in range(1, shape[-2]):
        values[..., step, :] += memory * values[..., step - 1, :]
    return values


def coupled(
    seed: int,
    n_steps: int,
    n_neurons: int,
    links: Iterable[Link],
    memory: float = 0.0,
    strength: float = 1.0,
) -> xr.DataArray:
    """A linear process in which each (source, target) acts after one step."""
    weights = np.eye(n_neurons) * memory
    for link in links:
        weights[link] = strength
    values = np.random.default_rng(seed).normal(size=(n_steps, n_neurons))
    for step in range(1, n_steps):
        values[step] += values[step - 1] @ weights
    return labelled(values)


def noisy_copies(seed: int, n_steps: int, links: Iterable[Link]) -> xr.DataArray:
    """Three binary neurons. The first keeps its state, and a tenth of all copies are flipped."""
    flips = np.random.default_rng(seed).random((n_steps, 3)) < 0.1
    values = np.logical_xor.accumulate(flips)
    for source, target in links:
        values[1:, target] = values[:-1, source] ^ flips[1:, target]
    return labelled(values)


def links_of(found: xr.Dataset, network: str = "te") -> set[Link]:
    """The (source, target) positions of one of the networks that `networks` found."""
    sources, targets = np.nonzero(found.adjacency.sel(network=network).values == 1)
    return set(zip(sources.tolist(), targets.tolist(), strict=True))
