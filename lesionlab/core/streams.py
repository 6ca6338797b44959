"""Seeds for independent random streams."""

from hashlib import blake2b


def derive_seed(seed: int, *keys: object) -> int:
    """A 63-bit seed that depends only on ``seed`` and on how the keys print.

    Keying a stream on an agent's id makes its results independent of chunks and workers.
    """
    text = "\0".join(map(str, (seed, *keys)))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little") >> 1
