"""A recorded brain made ready to run again."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.brains.lives import INTERNAL, SYNAPSE_VARIABLES
from lesionlab.brains.worldfile import input_groups, output_groups
from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.worlds.ecology.records import Brain, Rule
from lesionlab.worlds.options import recorded_settings

NEURON_VARIABLES = ("role", "neuron_group", "bias")


@dataclass(frozen=True)
class Species:
    """What all the brains of a run share."""

    rule: Rule
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def groups(self) -> tuple[str, ...]:
        return (*self.inputs, *self.outputs, INTERNAL)


def species_of(agents: xr.Dataset, slope: float | None) -> list[Species]:
    """That of each run, from the settings of an ecology or of Polyworld."""
    return [_species(each, slope) for each in recorded_settings(agents, "ecology", "polyworld")]


def _species(settings: Mapping[str, Any], slope: float | None) -> Species:
    if settings.get("NeuronModel", "F") != "F":
        raise InputError(
            f"This run has NeuronModel {settings['NeuronModel']}. Only firing-rate brains (F) can "
            "be run again, because the brain files lack the other models' parameters."
        )
    slope = (
        settings.get("logistic_slope", settings.get("LogisticSlope")) if slope is None else slope
    )
    if not isinstance(slope, Real) or not 0 < float(slope) < np.inf:
        raise InputError(
            f"The logistic slope must be a positive number, not {slope!r}. No brain file holds it, "
            "so a run without normalized.wf needs the option slope: 0.5 in runs of the paper's "
            "time, and 1.0 by today's default."
        )
    usual = Rule(float(slope))
    rule = usual._replace(
        max_weight=_positive(settings, "MaxSynapseWeight", usual.max_weight),
        decay=_positive(settings, "SynapseWeightDecayRate", usual.decay),
        learning=settings.get("LearningMode", "All") == "All",
    )
    return Species(rule, input_groups(settings), output_groups(settings))


def _positive(settings: Mapping[str, Any], name: str, default: float) -> float:
    value = settings.get(name, default)
    if not isinstance(value, int | float) or value <= 0:
        raise InputError(
            f"This run's {name} is {value!r}, and its brains need a positive number. "
            "Put one in normalized.wf, and import the run again."
        )
    return float(value)


class Subject:
    """One agent's brain at birth, from the arrays of an archive."""

    def __init__(self, species: Species, arrays: Mapping[str, Array]) -> None:
        self.species = species
        self.n_neurons = int(np.isfinite(arrays["bias"]).sum())
        listed = np.isfinite(arrays["synapse_source"])
        if not self.n_neurons or not listed.any():
            raise UndefinedError("no synapses and biases were recorded at birth")
        source, target, weight, rate = (arrays[name][listed] for name in SYNAPSE_VARIABLES)
        self.groups = arrays["neuron_group"][: self.n_neurons]
        self.n_inputs = int((arrays["role"] == "input").sum())
        self.motors = self.n_inputs + np.arange(len(species.outputs))
        named = tuple(self.groups[self.n_inputs :][: len(species.outputs)]) == species.outputs
        if not named or not (self.n_inputs <= target.min() <= target.max() < self.n_neurons):
            raise UndefinedError("its neurons are not the whole brain that the settings describe")
        if not 0 <= source.min() <= source.max() < self.n_neurons:
            raise UndefinedError("its synapses leave neurons that it does not have")
        order = np.argsort(target, kind="stable")
        self.wiring = np.zeros((self.n_neurons, self.n_neurons), bool)
        self.wiring[source.astype(int), target.astype(int)] = True
        self.whole = np.ones(self.wiring.shape)
        self.brain = Brain(
            source[order].astype(np.uint16),
            weight[order].astype(np.float32),
            rate[order].astype(np.float32),
            target[order].searchsorted(np.arange(self.n_neurons), "right").astype(np.uint32),
            arrays["bias"][: self.n_neurons].astype(float),
            np.zeros(0),
        )
