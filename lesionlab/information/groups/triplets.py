"""The parts of what each pair of sources tells about each target."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.information.flow import Flow

Redundancy = Literal["imin", "mmi"]

_BLOCK_VALUES = 1 << 19


class Parts(NamedTuple):
    """Bits over [pair, target], for the pairs of sources ``first`` and ``second``."""

    first: Indices
    second: Indices
    redundancy: Floats
    unique_to_first: Floats
    unique_to_second: Floats
    synergy: Floats


def parts_of(
    flow: Flow, pairs: Indices, redundancy: Redundancy, shifts: Indices
) -> Iterator[Parts]:
    """For ``pairs[2, pair]``, a block at a time, less the mean over any shifts after the first.

    A shift rolls the targets, so that two sources keep what they share with each other.
    """
    weights = np.full(len(shifts), -1 / max(len(shifts) - 1, 1))
    weights[0] = 1
    alone = Flow(flow.target, flow.source, (), flow.n_levels).bits(shifts)
    specific = _specific(flow, shifts) if redundancy == "imin" else alone[:, None]
    alone = np.tensordot(weights, alone, 1)
    size = max(8, _BLOCK_VALUES // max(len(flow.source), len(shifts) * flow.target.shape[1]))
    for start in range(0, pairs.shape[1], size):
        first, second = pairs[:, start : start + size]
        given, added = flow.source.take(first, axis=1), flow.source.take(second, axis=1)
        beyond_first = Flow(flow.target, added, (given,), flow.n_levels).bits(shifts)
        shared = np.zeros(beyond_first.shape[1:])
        for weight, by_level in zip(weights, specific, strict=True):
            shared += weight * np.minimum(by_level[:, first], by_level[:, second]).sum(axis=0)
        to_second = alone[second] - shared
        synergy = np.tensordot(weights, beyond_first, 1) - to_second
        yield Parts(first, second, shared, alone[first] - shared, to_second, synergy)


def _specific(flow: Flow, shifts: Indices) -> Floats:
    from lesionlab.information.groups.specific_kernel import specific_bits

    n_levels = flow.n_levels or 1
    source, target = np.ascontiguousarray(flow.source), np.ascontiguousarray(flow.target)
    bits = np.empty((len(shifts), n_levels, source.shape[1], target.shape[1]))
    specific_bits(source, target, n_levels, shifts, bits)
    return bits
