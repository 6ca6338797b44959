"""Line up ``neuron``, ``source`` and ``target`` by label."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.inputs.values import listed
from lesionlab.schema import NEURON_DIMS

Dims = TypeVar("Dims", bound=Sequence[str])


def on_shared_nodes(
    inputs: Mapping[str, tuple[xr.DataArray, Dims]],
) -> tuple[dict[str, tuple[xr.DataArray, Dims]], Array]:
    """The inputs on the labels of their shortest node dimension, in one order; and the labels.

    Selecting along one of the dimensions therefore selects along all.
    """
    axes = [(array, dim) for array, dims in inputs.values() for dim in dims if dim in NEURON_DIMS]
    indexes = [array.get_index(dim) for array, dim in axes]
    labels = indexes[0]
    if not all(index.is_unique for index in indexes):
        raise InputError(
            "A label of 'neuron', 'source' or 'target' occurs twice; make them unique."
        )
    if all(index.equals(labels) for index in indexes):
        return dict(inputs), labels.to_numpy()
    if any(dim not in array.coords for array, dim in axes):
        raise InputError(
            "'neuron', 'source' and 'target' differ, and have no labels to align them by. "
            "Give them the same labels with assign_coords()."
        )
    fewest = min(indexes, key=len)
    for index, (_, dim) in zip(indexes, axes, strict=True):
        if len(unmatched := fewest[~fewest.isin(index)]):
            raise InputError(
                f"The labels of 'neuron', 'source' and 'target' do not match: {dim!r} lacks "
                f"{listed(unmatched)}. Give them the same labels, or select along only one."
            )
    labels = labels[labels.isin(fewest)]
    shared = {
        name: (array.sel({dim: labels.to_numpy() for dim in dims if dim in NEURON_DIMS}), dims)
        for name, (array, dims) in inputs.items()
    }
    return shared, labels.to_numpy()
