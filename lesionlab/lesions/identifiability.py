"""Refuse lesion tables that cannot tell the elements' effects apart."""

import numpy as np

from lesionlab.core.aliases import Mask
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.observations import LEAST_RANGE, Sample, per_design


def check_identifiable(sample: Sample) -> None:
    """Refuse a table from which some element's effect cannot be told."""
    if not sample.spread:
        raise UndefinedError(
            f"Performance is constant ({sample.mean:g}), so no element contributes to it."
        )
    if sample.size > 1 and np.ptp(sample.target) < LEAST_RANGE:
        raise UndefinedError(
            f"Every configuration has the same mean performance ({sample.mean:g}), so no element "
            "contributes to it."
        )
    _check_design(sample)


@per_design
def _check_design(sample: Sample) -> None:
    if sample.size <= sample.n_elements:
        raise UndefinedError(
            f"{sample.size} distinct configurations are too few for {sample.n_elements} elements. "
            f"Run at least {sample.n_elements + 1}, or group the elements."
        )

    def names(chosen: Mask) -> str:
        listed = [repr(str(label)) for label in sample.labels[sample.columns[chosen]]]
        return ", ".join(listed[:8]) + (f" and {len(listed) - 8} more" if listed[8:] else "")

    lowest, highest = sample.intact.min(axis=1), sample.intact.max(axis=1)
    for cause, chosen in (
        ("never lesioned", lowest == 1),
        ("always lesioned, and to the same degree", lowest == highest),
    ):
        if chosen.any():
            raise UndefinedError(
                f"These elements are {cause}, so their effect is unknown: {names(chosen)}. "
                "Leave them out, or add configurations that vary them."
            )
    centred = sample.intact - sample.intact.mean(axis=1, keepdims=True)
    covariance = centred @ centred.T
    scale = np.sqrt(covariance.diagonal())
    correlation = covariance / scale / scale[:, None]
    twins = correlation > 1 - 1e-10
    if twins.sum() > sample.n_elements:
        raise UndefinedError(
            "These elements are always lesioned together, so their effects cannot be told apart: "
            f"{names(twins[twins.sum(axis=1).argmax()])}. Keep one to stand for the group."
        )
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 1e-10:
        raise UndefinedError(
            "The state of one of these elements always follows from the others, so their effects "
            f"cannot be told apart: {names(np.abs(vectors[:, 0]) > 1e-6)}. Leave one out, or add "
            "configurations."
        )
