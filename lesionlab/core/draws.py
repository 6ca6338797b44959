"""Counter-based random numbers for kernels: a draw is a pure function of a key and a counter."""

import numpy as np

from lesionlab.core.jit import inline


@inline
def random_bits(key: int | np.uint64, counter: int) -> np.uint64:
    """Output number ``counter`` of the SplitMix64 generator that starts at ``key``."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def random_unit(key: int | np.uint64, counter: int) -> float:
    """Uniform on [0, 1)."""
    return float(random_bits(key, counter) >> np.uint64(11)) * 2.0**-53


@inline
def random_below(key: int | np.uint64, counter: int, bound: int) -> np.int64:
    """Uniform on 0 .. bound - 1, for bounds far below 2**32."""
    high = random_bits(key, counter) >> np.uint64(32)
    return np.int64((high * np.uint64(bound)) >> np.uint64(32))
