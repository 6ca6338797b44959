"""Seeds for independent random streams."""

from hashlib import blake2b

import numpy as np


def derive_seed(seed: int, *keys: object) -> int:
    """A 63-bit seed that depends only on ``seed`` and on how the keys print.

    Keying a stream on an agent's id makes its results independent of chunks and workers.
    """
    text = "\0".join(map(_printed, (seed, *keys)))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little") >> 1


def _printed(key: object) -> str:
    """An id stays the same id when padding or a file format turns it into a float."""
    return str(int(key) if isinstance(key, float | np.floating) and key.is_integer() else key)
