"""The bias of a flow, from surrogates whose sources are independent of the targets."""

from collections.abc import Iterator

import numpy as np

from lesionlab.core.aliases import Floats, Indices
from lesionlab.information.flow import Flow

BIAS_SURROGATES = 20
_BLOCK_VALUES = 1 << 18


def circular_shifts(n_samples: int, count: int, seed: int) -> Indices:
    """Zero, then up to ``count`` distinct shifts. A minimum shift would make a test too liberal."""
    from lesionlab.information.series.life_kernels import draw_steps

    return draw_steps(n_samples, int(count), seed)


def estimate(flow: Flow, corrected: bool, seed: int, surrogates: int = BIAS_SURROGATES) -> Floats:
    """Bits over [target, source], less the mean of a few surrogates if ``corrected``."""
    if not corrected:
        return flow.bits()[0]
    shifts = circular_shifts(len(flow.source), surrogates, seed)
    blocks = (flow.into(block).bits(shifts) for block in _blocks(flow, len(shifts)))
    return np.concatenate([(bits[0] - bits[1:]).mean(axis=0) for bits in blocks])


def _blocks(flow: Flow, n_draws: int) -> Iterator[slice]:
    """Slices of the targets, so that memory does not grow with surrogates times links."""
    size = max(4, _BLOCK_VALUES // (n_draws * flow.source.shape[1]))
    return (slice(first, first + size) for first in range(0, flow.target.shape[1], size))
