"""Recordings with known answers, and a direct evaluation of the definitions."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import xarray as xr

REFERENCE = json.loads((Path(__file__).parents[1] / "data" / "information.json").read_text())[
    "cases"
]


def from_trials(trials):
    """Trials of [neuron][time], padded with NaN."""
    values = np.full((len(trials), max(len(trial[0]) for trial in trials), len(trials[0])), np.nan)
    for index, trial in enumerate(trials):
        values[index, : len(trial[0])] = np.array(trial).T
    return xr.DataArray(values, dims=("trial", "time", "neuron"))


def joint_entropy(*columns):
    counts = np.array(list(Counter(zip(*columns, strict=True)).values()))
    return -(counts / counts.sum() * np.log2(counts / counts.sum())).sum() if columns else 0.0


def by_definition(levels, history, lag, shift=0):
    """I(source; target | the target's past) over [source, target]."""
    times = np.arange(max(history, lag), len(levels))
    bits = np.empty((levels.shape[1],) * 2)
    for source, target in np.ndindex(bits.shape):
        cause, effect = np.roll(levels[times - lag, source], shift), levels[times, target]
        past = [levels[times - back, target] for back in range(1, history + 1)]
        bits[source, target] = (
            joint_entropy(cause, *past)
            + joint_entropy(effect, *past)
            - joint_entropy(cause, effect, *past)
            - joint_entropy(*past)
        )
    return bits
