"""One agent's life, and the dataset of many. Imported and simulated runs share both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.padding import stack_padded
from lesionlab.schema import NEURON_DIMS, VARIABLES, described
from lesionlab.schema.recordings import ROLES, STAGES

COLOURS = ("red", "green", "blue")
PAPER_INPUTS = ("random", "energy", *COLOURS)
PAPER_OUTPUTS = ("eat", "mate", "fight", "move", "turn", "light", "focus")
INTERNAL = "internal"
SYNAPSE_VARIABLES = ("synapse_source", "synapse_target", "synapse_weight", "synapse_rate")

# Most lives are far shorter, and most brains far smaller, than the largest of their block.
TILES = {"time": 512, "neuron": 56, "synapse": 2048, "gene": 2560, "step": 32768}

_PADDED = {
    "genome": ("gene",),
    **dict.fromkeys(("role", "neuron_group", "bias"), ("neuron",)),
    "activation": ("time", "neuron"),
    "wiring": ("source", "target"),
    "weight": ("stage", "source", "target"),
    **dict.fromkeys(SYNAPSE_VARIABLES, ("synapse",)),
}


def _absent(*shape: int) -> Callable[[], Array]:
    return partial(np.empty, shape, np.float32)


@dataclass
class Life:
    """The variables of one agent, named as in the schema. What is unknown is NaN or empty."""

    agent: int
    birth: float = np.nan
    death: float = np.nan
    birth_cause: str = ""
    death_cause: str = ""
    parents: tuple[float, float] = (np.nan, np.nan)
    fitness: float = np.nan
    genome: Array = field(default_factory=_absent(0))
    role: Sequence[str] = ()
    neuron_group: Sequence[str] = ()
    bias: Array = field(default_factory=_absent(0))
    activation: Array = field(default_factory=_absent(0, 0))
    wiring: Array = field(default_factory=_absent(0, 0))
    weight: Array = field(default_factory=_absent(len(STAGES), 0, 0))
    synapse_source: Array = field(default_factory=_absent(0))
    synapse_target: Array = field(default_factory=_absent(0))
    synapse_weight: Array = field(default_factory=_absent(0))
    synapse_rate: Array = field(default_factory=_absent(0))


def neuron_roles(n_neurons: int, n_inputs: int, n_outputs: int) -> list[str]:
    """Polyworld orders neurons by role."""
    counts = (n_inputs, n_outputs, n_neurons - n_inputs - n_outputs)
    return [role for role, count in zip(ROLES, counts, strict=True) for _ in range(count)]


def summed_by_pair(source: Array, target: Array, values: Array | None, n_neurons: int) -> Array:
    """The ``[source, target]`` matrix of summed values, or of the number of synapses."""
    cells = source.astype(np.intp) * n_neurons + target.astype(np.intp)
    return np.bincount(cells, values, n_neurons**2).reshape(n_neurons, n_neurons)


def lives_dataset(lives: Sequence[Life], **texts: Sequence[str]) -> xr.Dataset:
    """The lives as one block of an archive, padded to the largest, with any further texts."""

    def gathered(name: str) -> list[Any]:
        return [getattr(life, name) for life in lives]

    n_neurons = np.array([len(life.role) for life in lives])
    n_steps = np.array([len(life.activation) for life in lives])
    variables: dict[str, Any] = {
        "death": ("agent", np.array(gathered("death"), float)),
        "birth_cause": ("agent", np.array(gathered("birth_cause"), object)),
        "death_cause": ("agent", np.array(gathered("death_cause"), object)),
        "parents": (("agent", "parent"), np.array(gathered("parents"), float)),
        "fitness": ("agent", np.array(gathered("fitness"), float)),
        "n_neurons": ("agent", n_neurons),
        "n_steps": ("agent", n_steps),
    } | {name: ("agent", np.array(text, object)) for name, text in texts.items()}
    for name, dims in _PADDED.items():
        fill, dtype = ("", object) if VARIABLES[name].dtype == "str" else (np.nan, np.float32)
        # An agent may have neurons but no matrices, so a blank sets the common width.
        blank = np.full([n_neurons.max() if dim in NEURON_DIMS else 0 for dim in dims], fill, dtype)
        arrays = [*(np.asarray(each, dtype) for each in gathered(name)), blank]
        variables[name] = (("agent", *dims), stack_padded(arrays, fill=fill, dtype=dtype)[:-1])
    role = variables["role"][1]
    # Inputs reach their targets within the step.
    lag = np.where(role == "", np.nan, role != "input").astype(np.float32)
    variables["input_lag"] = (("agent", "neuron"), lag)
    coords = {
        "agent": np.array(gathered("agent"), np.int64),
        "birth": ("agent", np.array(gathered("birth"), float), {"units": "step"}),
        "stage": np.array(STAGES, object),
    }
    return described(xr.Dataset(variables, coords))
