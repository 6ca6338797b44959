"""Foragers as datasets: from weights to labelled variables, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError, check_choice
from lesionlab.inputs import require
from lesionlab.mapping import Inputs
from lesionlab.schema import NEURON_DIMS, described, to_json
from lesionlab.worlds.forager.encoding import MAX_NEURONS, MOTORS, SENSORS
from lesionlab.worlds.forager.settings import ForagerSettings
from lesionlab.worlds.options import SettingsSource, recorded_settings


def neuron_names(neurons: int) -> list[str]:
    return [f"n{number}" for number in range(1, neurons + 1)]


def source_names(neurons: int) -> list[str]:
    """The labels of ``neuron``, ``source`` and ``target``: the neurons, then the sensors."""
    return [*neuron_names(neurons), *SENSORS]


def neuron_groups(neurons: int) -> list[str]:
    return [*MOTORS, *["internal"] * (neurons - len(MOTORS)), *["vision"] * 4, "smell"]


def text(labels: Any) -> Array:
    return np.array(labels, object)


def forager_agent(
    weights: ArrayLike | pd.DataFrame, *, settings: SettingsSource = None, **overrides: Any
) -> xr.Dataset:
    """Make a forager from a weight matrix, ready for experiments.

    Parameters
    ----------
    weights
        Real numbers over (source, neuron), or (agent, source, neuron). The columns are the neurons
        ``n1``, ``n2``, ..., of which the first four drive forward, left, right and the mouth. The
        rows are the neurons, the sensors ``here``, ``left``, ``front``, ``right`` and ``smell``,
        and optionally ``bias``. A labelled `pandas.DataFrame` or `xarray.DataArray`
        may list them in any order.
    settings, **overrides
        The world that the agent lives in: a mapping or a TOML file, and single settings.

    Returns
    -------
    ``weight``, ``bias``, ``wiring``, ``role`` and ``neuron_group``, as an archive holds them.

    Examples
    --------
    >>> weights = np.zeros((9, 4))
    >>> weights[8, 3] = 1  # Smell opens the mouth.
    >>> forager_agent(weights).weight.sel(source="smell", target="n4").item()
    1.0
    """
    matrix = _weight_matrix(weights)
    size = {"neurons": matrix.shape[-1]}
    chosen = ForagerSettings.gather(size, settings, overrides)
    if chosen.neurons != matrix.shape[-1]:
        raise InputError(f"The weights have {size['neurons']} neurons, not {chosen.neurons}.")
    attrs = {"model": "forager", "settings": to_json(chosen.model_dump())}
    return described(anatomy(matrix)).assign_attrs(attrs)


def _in_order(weights: Any) -> Any:
    """The weights with their last two axes in the kernels' order, where those have names."""
    if not isinstance(weights, pd.DataFrame | xr.DataArray) or weights.ndim < 2:
        return weights
    array = xr.DataArray(weights)
    rows, columns = array.dims[-2:]
    neurons = array.sizes[columns]
    sources = source_names(neurons)
    if array.sizes[rows] > len(sources):
        sources.append("bias")
    for dim, wanted in ((columns, neuron_names(neurons)), (rows, sources)):
        found = array.get_index(dim).tolist()
        if any(isinstance(label, str) for label in found):
            if sorted(map(str, found)) != sorted(wanted):
                raise InputError(
                    f"The weights are labelled {', '.join(map(str, found))}, where "
                    f"{', '.join(wanted)} are expected. Rename them, or pass .to_numpy()."
                )
            array = array.sel({dim: wanted})
    return array


def _weight_matrix(weights: ArrayLike | pd.DataFrame) -> Array:
    weights = _in_order(weights)
    try:
        matrix = np.asarray(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights must be a matrix of numbers: {error}") from None
    extra = matrix.shape[-2] - matrix.shape[-1] - len(SENSORS) if matrix.ndim in (2, 3) else None
    if extra not in (0, 1) or not len(MOTORS) <= matrix.shape[-1] <= MAX_NEURONS:
        raise InputError(
            f"The weights have shape {matrix.shape}. A brain of N neurons, from {len(MOTORS)} to "
            f"{MAX_NEURONS}, needs N columns and N + 5 rows, or N + 6 with a bias."
        )
    if not (np.abs(matrix) < 1e30).all():
        raise InputError("The weights must be finite numbers, with 0 where there is no synapse.")
    return np.pad(matrix, [(0, 0)] * (matrix.ndim - 2) + [(0, 1 - extra), (0, 0)])


def anatomy(weights: Array) -> xr.Dataset:
    """The archive's variables for weights over ([agent], source, neuron)."""
    neurons, lead = weights.shape[-1], ["agent"] if weights.ndim == 3 else []
    names = text(source_names(neurons))
    square = np.zeros((*weights.shape[:-1], len(names)), np.float32)
    square[..., :neurons] = weights
    roles = ["output"] * len(MOTORS) + ["internal"] * (neurons - len(MOTORS))
    labels = {"role": roles + ["input"] * len(SENSORS), "neuron_group": neuron_groups(neurons)}
    variables = {
        "weight": ((*lead, "source", "target"), square[..., :-1, :]),
        "wiring": ((*lead, "source", "target"), (square[..., :-1, :] != 0).astype(np.float32)),
        "bias": ((*lead, "neuron"), square[..., -1, :]),
    } | {
        name: ((*lead, "neuron"), np.tile(text(values), (*weights.shape[:-2], 1)))
        for name, values in labels.items()
    }
    return xr.Dataset(variables, dict.fromkeys(NEURON_DIMS, names))


def settings_of(agents: xr.Dataset) -> list[ForagerSettings]:
    return [ForagerSettings.gather(each) for each in recorded_settings(agents, "forager")]


def unpack(agents: xr.Dataset) -> tuple[ForagerSettings, Inputs]:
    """The agents' world, and their weights and biases as inputs for `map_agents`."""
    weight, bias = require(agents, "weight", "bias")
    settings, *others = settings_of(agents)
    if others:
        raise InputError("These runs have different settings. Select one, as in isel(run=0).")
    sources, neurons = source_names(settings.neurons), neuron_names(settings.neurons)
    try:
        weight, bias = weight.sel(source=sources, target=neurons), bias.sel(neuron=neurons)
    except KeyError:
        raise InputError(
            f"A forager needs its whole brain to live: {', '.join(sources)}. Select agents only, "
            "and name the neurons to study in `elements`."
        ) from None
    # The result's own `neuron` dimension may be longer than the one that the bias has here.
    bias = bias.rename(neuron="target")
    return settings, {"weight": (weight, ("source", "target")), "bias": (bias, ("target",))}


def join(weight: Array, bias: Array) -> Array:
    """One agent's (source, neuron) weights, with the bias as the last source."""
    weights = np.vstack([weight, bias], dtype=np.float32)
    if not np.isfinite(weights).all():
        raise UndefinedError("The agent has missing weights.")
    return weights


def clamp_neurons(agents: xr.Dataset, states: Mapping[str, int]) -> xr.Dataset:
    """Foragers with some neurons held firing (1) or silent (0), whatever they receive.

    Clamping is the test by which Aharonov-Barki, Beker and Ruppin (2001, Neural Computation 13,
    691-716) identified command neurons. Unlike a lesion, it also reaches a motor neuron's motor.

    Parameters
    ----------
    agents
        A forager archive, a selection of its agents, or the result of `forager_agent`.
    states
        The state of each clamped neuron, such as ``{"n5": 1}``.

    Returns
    -------
    The altered brains, without what was recorded from the unaltered ones.

    Examples
    --------
    >>> walker = clamp_neurons(forager_agent(np.zeros((9, 4))), {"n1": 1})
    >>> walker.bias.sel(neuron="n1").item()
    1.0
    """
    settings, _ = unpack(agents)
    if not isinstance(states, Mapping):
        raise InputError(f"Give clamps as a mapping, such as {{'n5': 1}}, not {states!r}.")
    brain = agents[[n for n in ("weight", "bias", "role", "neuron_group") if n in agents]]
    for neuron, state in states.items():
        check_choice("A clamped neuron", neuron, neuron_names(settings.neurons))
        check_choice(f"The state of {neuron}", state, (0, 1))
        brain["weight"] = brain.weight.where(brain.target != neuron, brain.weight * 0)
        brain["bias"] = brain.bias.where(brain.neuron != neuron, brain.bias * 0 + int(state))
    return described(brain.assign(wiring=abs(np.sign(brain.weight)).drop_attrs(deep=False)))
