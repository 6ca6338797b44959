"""Lesion designs: float32 masks over (configuration, element), where 1 is intact and 0 lesioned."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, check_count

Masks = NDArray[np.float32]

MAX_LISTED_ELEMENTS = 20
MAX_MASK_VALUES = 2**28


def make_design(
    design: str,
    n_elements: int,
    *,
    budget: int | None = None,
    seed: int = 0,
    lesion_rate: float | None = None,
) -> Masks:
    """The design of that name. ``budget`` is the size of a random design and caps the others."""
    if design == "random":
        return random_design(n_elements, budget or 0, seed=seed, lesion_rate=lesion_rate)
    if design == "auto":
        return covering_design(n_elements, budget or 0, seed)
    if design == "intact":
        return np.ones((1, n_elements), np.float32)
    masks = full_design(n_elements) if design == "full" else single_design(n_elements)
    if budget is not None and len(masks) > budget:
        raise InputError(
            f"The {design} design of {n_elements} elements has {len(masks):,} configurations, more "
            f"than the budget of {budget:,}. Raise the budget or use the random design."
        )
    return masks


def full_design(n_elements: int) -> Masks:
    """Every configuration. Element i is intact in row k when bit i of k is 1."""
    check_count("The number of elements", n_elements)
    if n_elements > MAX_LISTED_ELEMENTS:
        raise InputError(
            f"The full design of {n_elements} elements has 2^{n_elements} configurations, and the "
            f"limit is 2^{MAX_LISTED_ELEMENTS}. Use the random design with a budget."
        )
    codes = np.arange(2**n_elements, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(codes, axis=1, count=n_elements, bitorder="little").astype(np.float32)


def single_design(n_elements: int) -> Masks:
    """All intact, and then each element lesioned alone."""
    check_design_size(n_elements, n_elements + 1)
    return 1 - np.eye(n_elements + 1, n_elements, k=-1, dtype=np.float32)


def random_design(
    n_elements: int, budget: int, *, seed: int = 0, lesion_rate: float | None = None
) -> Masks:
    """All intact, all lesioned, and then distinct random configurations: ``budget`` at most.

    Each element is lesioned with probability ``lesion_rate``. By default every configuration draws
    its own rate, because half of a large system lesioned nearly always performs at its floor.
    """
    budget = min(budget, 2 ** min(n_elements, 62))
    check_design_size(n_elements, budget)
    rng = np.random.default_rng(seed)
    ends = np.repeat([[True], [False]], n_elements, axis=1)
    rows = dict.fromkeys(map(bytes, np.packbits(ends, axis=1)))
    draws = 256  # Whatever the budget, so that a larger budget extends a smaller one.
    while len(rows) < budget:
        rates = rng.random((draws, 1)) if lesion_rate is None else lesion_rate
        drawn = rng.random((draws, n_elements)) >= rates
        before = len(rows)
        rows |= dict.fromkeys(map(bytes, np.packbits(drawn, axis=1)))
        if len(rows) - before < draws / 20:  # The likely configurations have run out.
            lesion_rate = 0.5 if lesion_rate is None else 0.9 * lesion_rate + 0.05
    packed = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)[:budget]
    return np.unpackbits(packed, axis=1, count=n_elements).astype(np.float32)


def covering_design(n_elements: int, budget: int, seed: int) -> Masks:
    """Both extremes, each element lesioned alone, and then the rest of the random design."""
    drawn = random_design(n_elements, budget, seed=seed)
    others = drawn[2:][drawn[2:].sum(axis=1) != n_elements - 1]
    return np.concatenate([drawn[:2], single_design(n_elements)[1:], others])[:budget]


def check_design_size(n_elements: int, n_configurations: int) -> None:
    check_count("The number of elements", n_elements)
    if n_elements * n_configurations > MAX_MASK_VALUES:
        raise InputError(
            f"{n_configurations:,} configurations of {n_elements:,} elements exceed the limit of "
            f"{MAX_MASK_VALUES:,} mask values. Lower the budget or group the elements."
        )
