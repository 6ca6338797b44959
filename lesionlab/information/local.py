"""Transfer entropy step by step."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError
from lesionlab.information.estimators.plug_in import few_states, joint_states
from lesionlab.information.options import Estimator
from lesionlab.information.series.inputs import life_inputs, neuron_positions
from lesionlab.information.series.levels import BinningRule, Bins
from lesionlab.information.series.life import Life
from lesionlab.inputs import Data
from lesionlab.mapping import map_to_array
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance


@measure(reads=["activation"], seconds=0.05)
def local_transfer_entropy(
    activation: Data,
    *,
    source: Hashable | Sequence[Hashable],
    target: Hashable | Sequence[Hashable],
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    history: int = 1,
    lag: int = 1,
) -> xr.DataArray:
    """When a source informs a target, and when it misleads, which makes the value negative.

    Parameters
    ----------
    source, target
        The label of a neuron, or several labels, which make a dimension.
    activation, bins, binning, history, lag
        As in `transfer_entropy`.

    Returns
    -------
    Bits over ``[trial], time``, at the step that is predicted, and NaN at steps without a full
    history. Their mean is the transfer entropy.

    References
    ----------
    Lizier, Prokopenko and Zomaya (2008), Local information transfer as a spatiotemporal filter
    for complex systems. doi:10.1103/PhysRevE.77.026110

    Examples
    --------
    >>> activation = xr.DataArray([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]], dims=("neuron", "time"))
    >>> local_transfer_entropy(activation, source=0, target=1).values
    array([nan,  1.,  1.,  1.,  1.])
    """
    name = "local_transfer_entropy"
    options = Estimator(bins, binning, history=history, lag=lag)
    inputs = life_inputs(activation)
    array, dims = inputs["activation"]
    ends = {"source": source, "target": target}
    for end, labels in ends.items():
        positions = neuron_positions(inputs, labels, end)
        if not positions:
            raise InputError(f"{end} must name at least one neuron.")
        chosen = xr.DataArray(positions, {end: array["neuron"].values[positions]})
        inputs[end] = (chosen if np.ndim(labels) else chosen[0], [])  # type: ignore[arg-type]
    outputs = {name: dims[:-1], "n_samples": []}
    bits = map_to_array(partial(_local, options=options), inputs, outputs)
    arguments = options.recorded("estimator", "input_lag", "corrected")
    return with_provenance(bits, name, **ends, **arguments)


def _local(
    activation: Array,
    follows: Mask,
    source: Array,
    target: Array,
    options: Estimator,
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    pair = life.of_columns(np.array(life.columns_of([int(source), int(target)])))
    flow = options.series(pair).flow(options.history, int(options.lag))
    cause, effect = flow.source[None, :, 0], flow.target[None, :, 1]
    past = [part[None, :, 1] for part in flow.context]

    def count(*parts: Array) -> Indices:
        states = few_states(joint_states([*past, *parts], flow.n_levels or 1))[0].astype(np.intp)
        return np.bincount(states)[states]

    bits = np.full(activation.shape[:-1], np.nan)
    steps = life.steps[life.samples(max(options.history, options.lag))]
    bits.flat[steps] = np.log2(count(cause, effect) * count() / (count(cause) * count(effect)))
    return {"local_transfer_entropy": bits, "n_samples": len(steps)}
